import { chart, dashboard, stat, table } from "./parts.js";
import {
  AGENT,
  CHOSEN,
  COUNTS,
  COUNTS_BY_AGENT,
  COUNTS_BY_HOST,
  IN_PERIOD,
  INTERVAL,
  outline,
  overTime,
  ratio,
  SESSIONS,
  sum,
  TOOL,
  total,
} from "./sql.js";

const FAILURE_RATE = ratio("sum(failures)");
const BYPASS_RATE = ratio("sum(failed_open)");

const rateBy = (title: string, key: string, from = COUNTS) =>
  table(
    `By ${title.toLowerCase()}`,
    {
      sql: `select ${key} as "${title}", sum(failures) as "Failures", sum(failed_open) as "Open",
  sum(steps) as "Steps", ${FAILURE_RATE} as "Rate"
from ${from} group by 1 having sum(failures) > 0 order by "Failures" desc limit 50`,
    },
    { description: "A rate far above the overall one points at the cause.", width: 8 },
  );

const BY_CLASS = `select at as time, failure_class as metric, sum(failures) as value
from ${outline(INTERVAL)} where failures > 0 group by 1, 2 order by 1`;

const UNGUARDED = `select method as "Method", tool as "Tool", sum(failed_open) as "Failed open",
  ${sum("failed_open", "ran = 'yes'")} as "Known to have run", ${sum("failed_open", "decision = 'deny'")} as "Voided a deny"
from ${COUNTS} where failed_open > 0 group by 1, 2 order by 3 desc limit 50`;

const LATEST = `select at as "Time", session_id as "Session", request_id as "Request", class as "Class",
  outcome as "Outcome", ran as "Ran", decision as "Voided", agent_id as "Agent", method as "Method", tool as "Tool"
from acs.failures where ${IN_PERIOD} and ${CHOSEN} order by at desc limit 100`;

export const failures = dashboard({
  name: "failures",
  title: "ACS failure correlation",
  description: "When no decision came, what those steps have in common, and what ran meanwhile.",
  consolePath: "/failures",
  choices: [AGENT, TOOL],
  panels: [
    stat("Failures", total(sum("failures")), {
      description: "A lower bound: a failure that neither party recorded is not counted.",
    }),
    stat("Failed open", total(sum("failed_open")), { alarmAt: 1 }),
    stat("Failed closed", total(sum("failed_closed"))),
    stat("Failure rate", total(FAILURE_RATE), { unit: "percentunit" }),
    stat("Bypass rate", total(BYPASS_RATE), {
      description: "The share of steps that failed open.",
      unit: "percentunit",
    }),
    stat(
      "Unmeasurable sessions",
      { sql: `select count(*) as value from ${SESSIONS} where not measurable` },
      { description: "They reported no totals, so their failures are unknown, not zero. Of every tool." },
    ),
    chart("Failures by class", [{ sql: BY_CLASS }]),
    chart("Share of steps", [overTime(`${FAILURE_RATE} as "failed"`, `${BYPASS_RATE} as "failed open"`)], {
      unit: "percentunit",
    }),
    rateBy("Agent", "agent_id", COUNTS_BY_AGENT),
    { ...rateBy("Host", "host", COUNTS_BY_HOST), title: "By host, of every agent" },
    rateBy("Method", "method"),
    rateBy("Tool", "tool"),
    rateBy("Payload size", "payload_size"),
    // A step with no answer names no policy, so the others would seem never to fail beside it.
    rateBy("Policy version", "concat_ws(' ', policy_id, policy_version)", `${COUNTS} where policy_version is not null`),
    table("What went ahead unguarded", { sql: UNGUARDED }, { width: 24 }),
    table("Latest failures", { sql: LATEST }, { width: 24 }),
  ],
});
