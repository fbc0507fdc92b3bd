import { chart, dashboard, stat, table } from "./parts.js";
import { ledgerWide } from "./promql.js";
import { AGENT, INTERVAL, latestFindings, notices, OF_AGENT, PERIOD, SESSIONS, sum, WHOLE } from "./sql.js";

const VERDICTS = {
  broken: "The evidence contradicts itself.",
  unverifiable: "A key, the signatures, the heads or the entries are not available.",
  incomplete: "What is there checks out, but something is missing. Every session is so until it ends.",
  verified: "As of ingest. Only acs-trail verify shows that the stored records have not changed since.",
};
const RULES = "'chain_broken', 'signature_invalid', 'head_conflict', 'replay', 'source_gap'";

const withVerdict = (verdict: string) => `count(*) filter (where verdict = '${verdict}')`;

const STARTED = `select date_bin(${INTERVAL}, first_at, 'epoch') as time,
  ${Object.keys(VERDICTS)
    .map((verdict) => `${withVerdict(verdict)} as "${verdict}"`)
    .join(",\n  ")}
from ${SESSIONS} where first_at >= $__timeFrom() group by 1 order by 1`;

const SIGNATURES = `select agent_id as "Agent",
  ${["valid", "invalid", "missing", "unchecked"].map((status) => `${sum("steps", `signature = '${status}'`)} as "${status}"`).join(",\n  ")}
from acs.agent_step_counts(${PERIOD}, ${WHOLE}) where steps > 0 and ${OF_AGENT}
group by 1 order by invalid desc, missing desc, unchecked desc, valid desc limit 50`;

const BROKEN = `select first_at as "Started", session_id as "Session", agent_id as "Agent", steps as "Steps",
  sealed as "Sealed", chain_head as "Chain head"
from ${SESSIONS} where verdict = 'broken' order by first_at desc limit 100`;

export const integrity = dashboard({
  name: "integrity",
  title: "ACS chain integrity",
  description: "Whether the sessions' records are intact, and under a signed checkpoint.",
  consolePath: "/sessions",
  choices: [AGENT],
  panels: [
    ...Object.entries(VERDICTS).map(([verdict, description]) =>
      stat(
        `Sessions: ${verdict}`,
        { sql: `select ${withVerdict(verdict)} as value from ${SESSIONS}` },
        { description, alarmAt: verdict === "broken" ? 1 : undefined },
      ),
    ),
    stat("Checkpoint age", ledgerWide("checkpoint_age_seconds"), {
      description: "It grows on an idle ledger, which needs no new checkpoint.",
      unit: "s",
    }),
    stat("Oldest unanchored batch", ledgerWide("unanchored_age_seconds"), { unit: "s", alarmAt: 60 }),
    chart("Sessions by start and verdict", [{ sql: STARTED }]),
    chart("Wait for a checkpoint", [{ ...ledgerWide("unanchored_age_seconds"), legend: "oldest batch" }], {
      unit: "s",
    }),
    table("Broken sessions", { sql: BROKEN }),
    table("Signatures of steps", { sql: SIGNATURES }),
    table("Latest findings about the record", latestFindings(`rule in (${RULES})`), { width: 24 }),
    table("Alarms, reads of content and erasures", notices("true"), { width: 24 }),
  ],
});
