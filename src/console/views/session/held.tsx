import type { SessionDetail } from "../../../model/answers/sessions.js";
import { OutcomeCounts } from "../../components/cells.js";
import { count, plural } from "../../lib/format.js";

export function Held({ session: { outcomes, steps, failures, reported_failures } }: { session: SessionDetail }) {
  return (
    <section class="card question">
      <h2>Did the decisions hold?</h2>
      <div class="row">
        <OutcomeCounts outcomes={outcomes} />
        <span>
          {count(outcomes.decided)} of {plural(steps, "step")} decided, with nothing against{" "}
          {outcomes.decided === 1 ? "it" : "them"}
        </span>
      </div>
      <p class="muted">
        {reported_failures === null
          ? "The agent reported no totals, so unrecorded failures are unmeasurable."
          : `The agent reported ${plural(reported_failures, "failure")} in all; the ledger holds ${count(failures)}.`}
      </p>
    </section>
  );
}
