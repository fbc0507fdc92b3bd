import { useState } from "preact/hooks";
import { label, MAX_PROSE_LENGTH, printable } from "../../model/text.js";

const MOST_AT_FIRST = 400;

/** Text that an agent or a producer wrote. It cannot reorder, hide or overflow what is around it. */
export function Text({ value, mono, wrap }: { value?: string | null; mono?: boolean; wrap?: boolean }) {
  if (value === undefined || value === null) return <span class="muted">–</span>;
  const shown = printable(label(value, MAX_PROSE_LENGTH));
  if (wrap && shown.length > MOST_AT_FIRST) return <LongText text={shown} mono={mono} />;
  return (
    <bdi class={`text${mono ? " mono" : ""}${wrap ? " wrap" : ""}`} title={wrap ? undefined : shown}>
      {shown}
    </bdi>
  );
}

function LongText({ text, mono }: { text: string; mono?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  return (
    <span>
      <bdi class={mono ? "text wrap mono" : "text wrap"}>{isWhole ? text : label(text, MOST_AT_FIRST / 2)}</bdi>{" "}
      <button type="button" class="link" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
        {isWhole ? "Show less" : "Show more"}
      </button>
    </span>
  );
}

const MAX_SHOWN_CONTENT = 200_000;

/** The same for a document of many lines. */
export function Preformatted({ value, name }: { value: string; name: string }) {
  return (
    <>
      <section class="preformatted" tabIndex={0} aria-label={name}>
        <pre>{label(value, MAX_SHOWN_CONTENT).split("\n").map(printable).join("\n")}</pre>
      </section>
      {value.length > MAX_SHOWN_CONTENT && <p class="muted">This is only the start. The bundle holds all of it.</p>}
    </>
  );
}
