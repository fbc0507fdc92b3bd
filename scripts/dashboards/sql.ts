import { choice, variable } from "./parts.js";

export const PERIOD = "$__timeFrom(), $__timeTo()";
export const IN_PERIOD = "at >= $__timeFrom() and at < $__timeTo()";
export const INTERVAL = "interval '$__interval_ms milliseconds'";
/** For totals. Any whole number of hours is answered from the stored counts. */
export const WHOLE = "interval '365 days'";

// Agents choose these names, and Grafana expands its macros after its variables, even inside quotes. So a variable's
// value is the name in hex.
const hex = (column: string) => `encode(convert_to(${column}, 'utf8'), 'hex')`;
const isIn = (value: string, name: string) => `${value} in (${variable(`${name}:sqlstring`)})`;
const isAll = (name: string) => isIn("'all'", name);
const matches = (name: string, column: string) => `(${isAll(name)} or ${isIn(hex(column), name)})`;

export const OF_AGENT = matches("agent", "agent_id");
const OF_TOOL = matches("tool", "tool");
export const CHOSEN = `${OF_AGENT} and ${OF_TOOL}`;

const commonest = (column: string, counts: string) =>
  `select ${column} as __text, ${hex(column)} as __value from acs.${counts}(${PERIOD}, ${WHOLE})
where ${column} is not null group by ${column} order by sum(requests) desc limit 500`;

export const AGENT = choice("agent", "Agent", commonest("agent_id", "agent_step_counts"));
export const TOOL = choice("tool", "Tool", commonest("tool", "step_counts"));

/** Counts by agent are stored by the hour, so choosing an agent widens the bars. */
function chosenCounts(width: string): string {
  const hours = width === WHOLE ? width : `greatest(${width}, interval '1 hour')`;
  return `select * from acs.step_counts(${PERIOD}, ${width}) where ${isAll("agent")} and ${OF_TOOL}
  union all select * from acs.agent_step_counts(${PERIOD}, ${hours}) where not ${isAll("agent")} and ${CHOSEN}`;
}

export const COUNTS = `(${chosenCounts(WHOLE)}) counts`;
export const COUNTS_BY_AGENT = `(select * from acs.agent_step_counts(${PERIOD}, ${WHOLE}) where ${CHOSEN}) counts`;
/** No stored count has both the host and the agent. */
export const COUNTS_BY_HOST = `(select * from acs.host_step_counts(${PERIOD}, ${WHOLE}) where ${OF_TOOL}) counts`;

const NOTHING_CHOSEN = `${isAll("agent")} and ${isAll("tool")}`;

/** Quicker than `COUNTS`, for figures that need only a step's type, decision, outcome and class of failure. */
export const outline = (width = WHOLE) => `(
  select * from acs.counts(${PERIOD}, ${width}, 'outline', null) where ${NOTHING_CHOSEN}
  union all select * from (${chosenCounts(width)}) chosen where not (${NOTHING_CHOSEN})
) counts`;

export const SESSIONS = `(select * from acs.active_sessions(${PERIOD}) where ${OF_AGENT}) sessions`;

export const sum = (column: string, condition?: string) =>
  `coalesce(sum(${column})${condition ? ` filter (where ${condition})` : ""}, 0)`;
export const ratio = (part: string, whole = "sum(steps)") => `${part}::float8 / nullif(${whole}, 0)`;
export const total = (figure: string) => ({ sql: `select ${figure} as value from ${outline()}` });

export const overTime = (...columns: string[]) => ({
  sql: `select at as time, ${columns.join(",\n  ")}\nfrom ${outline(INTERVAL)} group by 1 order by 1`,
});

export const latestFindings = (condition: string) => ({
  sql: `select at as "Time", severity as "Severity", rule as "Rule", session_id as "Session", request_id as "Request",
  agent_id as "Agent", count as "Count", description as "What was seen"
from acs.findings_between(${PERIOD}) where ${condition} and ${OF_AGENT} order by at desc limit 100`,
});

export const notices = (condition: string) => ({
  sql: `select at as "Time", severity as "Severity", name as "Name", message as "Message"
from acs.notices where ${IN_PERIOD} and ${condition} order by at desc limit 100`,
});
