import type { SessionDetail } from "../../../model/answers/sessions.js";
import { OutcomeCounts } from "../../components/cells.js";
import { Icon } from "../../components/icon.js";
import { count, plural } from "../../lib/format.js";
import { hrefWith } from "../../lib/navigation.js";
import { SEVERITY_TERMS } from "../../lib/words.js";
import { NO_SELECTION } from "./selection.js";

export function Held({ session }: { session: SessionDetail }) {
  const { outcomes, steps, failures, reported_failures, findings, severity } = session;
  return (
    <section class="card question">
      <h2>Did the decisions hold?</h2>
      <div class="row">
        <OutcomeCounts outcomes={outcomes} />
        <span class="badge plain">
          {count(outcomes.decided)} of {count(steps)} decided
        </span>
        {severity && (
          <a class={`badge ${SEVERITY_TERMS[severity].tone}`} href={hrefWith(NO_SELECTION)}>
            <Icon name="flag" /> {plural(findings.length, "finding")}
          </a>
        )}
      </div>
      <p class="muted">
        {reported_failures === null
          ? "The agent reported no totals, so its failures are unmeasurable: there may be more than are recorded."
          : `Decision failures: ${count(failures)} recorded, ${count(reported_failures)} by the agent's totals.`}
      </p>
    </section>
  );
}
