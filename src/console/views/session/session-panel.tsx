import type { SessionDetail } from "../../../model/answers/sessions.js";
import { Badge } from "../../components/badge.js";
import { SessionLink } from "../../components/cells.js";
import { Text } from "../../components/text.js";
import { plural } from "../../lib/format.js";
import { hrefWith } from "../../lib/navigation.js";
import { verdictTerm } from "../../lib/words.js";
import { FindingNote } from "./finding-note.js";

/** What is beside the waterfall while no step is open. */
export const SessionPanel = ({ session: { findings, subagents } }: { session: SessionDetail }) => (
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
