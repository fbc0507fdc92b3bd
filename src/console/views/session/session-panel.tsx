import type { SessionDetail } from "../../../model/answers/sessions.js";
import { Badge } from "../../components/badge.js";
import { SessionLink } from "../../components/cells.js";
import { Text } from "../../components/text.js";
import { clock, count, plural } from "../../lib/format.js";
import { hrefWith } from "../../lib/navigation.js";
import { outcomeTerm, stepName, verdictTerm } from "../../lib/words.js";
import { FindingFlag, FindingNote } from "./finding-note.js";
import type { OutlineState } from "./use-outline.js";

const MOST_LISTED = 12;

interface Props {
  session: SessionDetail;
  outline: OutlineState;
}

/** What is beside the waterfall while no step is open. */
export const SessionPanel = ({ session: { findings, subagents }, outline: { attention, hrefOf } }: Props) => (
  <section class="card panel" tabIndex={0} aria-label="About the session">
    <div class="part">
      <h2>Findings</h2>
      {findings.length === 0 && <p class="muted">No rule found anything in this session.</p>}
      <ul>
        {findings.map((finding) => (
          <FindingNote
            key={`${finding.rule} ${finding.episode}`}
            finding={finding}
            href={finding.request_id === null ? undefined : hrefWith({ step: finding.request_id })}
          />
        ))}
      </ul>
    </div>
    {attention.length > 0 && (
      <div class="part">
        <h2>Steps to look at</h2>
        {attention.slice(0, MOST_LISTED).map((row) => (
          <div key={row.key} class="row">
            <time class="muted">{clock(row.step.at)}</time>
            <a href={hrefOf(row)}>
              <Text value={stepName(row.step)} />
            </a>
            {row.step.outcome === "decided" ? (
              <FindingFlag findings={row.step.findings} />
            ) : (
              <Badge term={outcomeTerm(row.step)} />
            )}
          </div>
        ))}
        {attention.length > MOST_LISTED && (
          <a href={hrefWith({ show: "attention" })}>Show all {count(attention.length)} in the waterfall</a>
        )}
      </div>
    )}
    {subagents.length > 0 && (
      <div class="part">
        <h2>Subagents</h2>
        {subagents.map(({ session_id, agent_id, verdict, steps }, index) => (
          <div key={index} class="row">
            <SessionLink id={session_id} short />
            <Text value={agent_id} />
            <span class="muted">{plural(steps, "step")}</span>
            <Badge term={verdictTerm(verdict)} />
          </div>
        ))}
      </div>
    )}
    <p class="part muted">Choose a step to see its story and where its data came from.</p>
  </section>
);
