import { label, MAX_PROSE_LENGTH, printable } from "../../model/text.js";

/** Text that an agent or a producer wrote, on one line. It cannot reorder, hide or overflow what is around it. */
export function Text({ value, mono, wrap }: { value?: string | null; mono?: boolean; wrap?: boolean }) {
  if (value === undefined || value === null) return <span class="muted">–</span>;
  const shown = printable(label(value, MAX_PROSE_LENGTH));
  return (
    <bdi class={`text${mono ? " mono" : ""}${wrap ? " wrap" : ""}`} title={wrap ? undefined : shown}>
      {shown}
    </bdi>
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
