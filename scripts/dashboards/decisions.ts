import { DECISIONS } from "../../src/acs/protocol.js";
import { chart, dashboard, stat, table } from "./parts.js";
import { AGENT, COUNTS, COUNTS_BY_AGENT, latestFindings, overTime, ratio, sum, TOOL, total } from "./sql.js";

const DENIED = sum("steps", "decision = 'deny'");
const withOutcome = (outcome: string) => sum("steps", `outcome = '${outcome}'`);
const NOT_DECIDED = ["violated", "failed_open", "failed_closed", "ungoverned", "unresolved"];

const mostDenied = (keys: Record<string, string>, from = COUNTS) => ({
  sql: `select ${Object.entries(keys)
    .map(([title, column]) => `${column} as "${title}"`)
    .join(", ")},
  sum(steps) as "Steps", ${DENIED} as "Denied", ${ratio(DENIED)} as "Share",
  ${sum("steps", "decision in ('ask', 'defer')")} as "Held", ${withOutcome("violated")} as "Violated"
from ${from} where steps > 0 and ${Object.values(keys)[0]} is not null
group by ${Object.values(keys).join(", ")} order by "Denied" desc, "Steps" desc limit 50`,
});

export const decisions = dashboard({
  name: "decisions",
  title: "ACS decisions",
  description: "What the Guardians decided, and what is known of whether it held.",
  consolePath: "/",
  choices: [AGENT, TOOL],
  panels: [
    stat("Steps", total(sum("steps")), { description: "Without handshakes, pings and rejected requests." }),
    stat("Denied", total(DENIED)),
    stat("Violated", total(withOutcome("violated")), {
      description: "Denied, or held and refused, yet it ran.",
      alarmAt: 1,
    }),
    stat("Ungoverned", total(withOutcome("ungoverned")), {
      description: "Not evaluated, in shadow mode, or in a session that ran unguarded.",
    }),
    stat("Unresolved", total(withOutcome("unresolved")), {
      description: "An ask, a defer or a request with no recorded end.",
    }),
    stat("Rejected requests", total(sum("requests", "type = 'rejected'")), {
      description: "Refused before they were trusted. They are not steps.",
    }),
    chart("Decisions", [overTime(...DECISIONS.map((name) => `${sum("steps", `decision = '${name}'`)} as "${name}"`))], {
      description: "A decision is a verdict, not proof that it held.",
    }),
    chart("Steps with another outcome than decided", [
      overTime(...NOT_DECIDED.map((name) => `${withOutcome(name)} as "${name}"`)),
    ]),
    table("By tool", mostDenied({ Tool: "tool" })),
    table("By agent", mostDenied({ Agent: "agent_id" }, COUNTS_BY_AGENT)),
    table("By policy", mostDenied({ Policy: "policy_id", Rule: "rule_id" })),
    table("By reason", mostDenied({ Reason: "reason" }, `${COUNTS}, unnest(reason_codes) as reason`), {
      description: "A step counts once for each of its reason codes.",
    }),
    table("Latest high and critical findings", latestFindings("severity in ('high', 'critical')"), {
      description: "Of every tool.",
      width: 24,
    }),
  ],
});
