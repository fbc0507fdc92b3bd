import { useState } from "preact/hooks";
import type { StepContent } from "../../../model/answers/step-detail.js";
import type { Step } from "../../../model/answers/steps.js";
import { Await } from "../../components/states.js";
import { Preformatted } from "../../components/text.js";
import { useMayReadContent } from "../../lib/access.js";
import { api } from "../../lib/api.js";
import { bytes, indentJson, inWords } from "../../lib/format.js";
import { useLoad } from "../../lib/use-load.js";

const WITHHELD: Record<string, string> = {
  not_in_ledger: "The ledger holds no content for this request: it was never recorded, or has been erased.",
  ambiguous: "The record repeats a key, so readers can disagree on its content. The bundle holds its bytes.",
  redaction_failed: "The Guardian's redactions could not be applied, so the content is withheld.",
};

/** A read is recorded in the ledger, so it takes a click, and no address can cause one. */
export function Content({ step, requestId }: { step: Step; requestId: string }) {
  const mayRead = useMayReadContent();
  const [isAsked, setAsked] = useState(false);
  const content = useLoad(isAsked ? api.content(step.session_id, requestId) : undefined);
  if (!mayRead) return <span class="muted">Its content needs a token with the content right.</span>;
  return (
    <>
      <div class="row">
        <button type="button" class="small" aria-expanded={isAsked} onClick={() => setAsked(!isAsked)}>
          {isAsked ? "Hide content" : "Show content"}
        </button>
        <span class="muted">Each read is recorded.</span>
      </div>
      {isAsked && (
        <Await loading={content}>
          {({ attempts }) => <Shown attempt={attempts.find(({ record }) => record === step.record)} />}
        </Await>
      )}
    </>
  );
}

function Shown({ attempt }: { attempt?: StepContent["attempts"][number] }) {
  if (!attempt || attempt.json === null) {
    const reason = attempt?.withheld ?? "not_in_ledger";
    return <p class="muted">{WITHHELD[reason] ?? `${inWords(reason)}.`}</p>;
  }
  return (
    <>
      <Preformatted name={`Content of record ${attempt.record}`} value={indentJson(attempt.json)} />
      <p class="muted">
        Credentials are masked.
        {attempt.redacted && " The Guardian's modifications are applied."}
        {attempt.truncated_from_bytes !== null && ` Cut short from ${bytes(attempt.truncated_from_bytes)}.`}
      </p>
    </>
  );
}
