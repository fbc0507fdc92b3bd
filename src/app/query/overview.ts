import { DECISIONS } from "../../acs/protocol.js";
import { extentOf, type Point, series } from "../../ledger/query/counts.js";
import { findingsBySeverity } from "../../ledger/query/findings.js";
import { sessionsByVerdict } from "../../ledger/query/sessions.js";
import { MAX_PAGE, verdict } from "../../model/answers/common.js";
import { type Overview, overviewQuery } from "../../model/answers/overview.js";
import { UserError } from "../../model/errors.js";
import { SEVERITIES } from "../../model/event.js";
import { parseInterval } from "../../model/period.js";
import { query, selectionOf } from "./ask.js";
import { coverageOf, forEvery, intervalFor, spanOf, sumOf, withRates } from "./figures.js";

const COUNTS = [
  ...(["steps", "failures", "failed_open", "failed_closed"] as const),
  ...DECISIONS,
  ...(["violated", "ungoverned", "unresolved", "rejected"] as const),
];

const totalOf = (points: Point[]) => withRates(forEvery(COUNTS, (name) => sumOf(points, name)));

export const getOverview = query(overviewQuery, async (sql, input): Promise<Overview> => {
  const selection = await selectionOf(sql, input);
  const { since, until, agent } = selection;
  const span = await spanOf(sql, selection);
  const intervalMs = input.interval === undefined ? intervalFor(span, selection) : parseInterval(input.interval);
  const starts = span ? startsIn(span, intervalMs) : [];
  const points = await series(sql, selection, intervalMs);
  const byStart = new Map(points.map((point) => [point.at, [point]]));
  const sessions = await sessionsByVerdict(sql, selection);
  const findings = await findingsBySeverity(sql, { since, until, agent });
  return {
    interval_seconds: intervalMs / 1000,
    total: totalOf(points),
    series: starts.map((at) => ({ at, ...totalOf(byStart.get(at) ?? []) })),
    coverage: coverageOf(sessions),
    verdicts: forEvery(verdict.options, (name) => sessions.find((row) => row.verdict === name)?.sessions ?? 0),
    findings: forEvery(SEVERITIES, (name) => findings.find((row) => row.severity === name)?.count ?? 0),
    latest_at: (await extentOf(sql, {})).last,
  };
});

function startsIn([since, until]: [number, number], intervalMs: number): string[] {
  const first = Math.floor(since / intervalMs);
  const length = Math.ceil(until / intervalMs) - first;
  if (length > MAX_PAGE) throw new UserError(`That is over ${MAX_PAGE} points. Give a longer interval.`);
  return Array.from({ length }, (_, index) => new Date((first + index) * intervalMs).toISOString());
}
