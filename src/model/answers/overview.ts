import { z } from "zod";
import { count, interval, period, severity, term, time, verdict } from "./common.js";
import { coverage, failureCounts } from "./failures.js";
import { decisionCounts } from "./steps.js";

/** With no `since`, it starts at the first step. With no `interval`, one is chosen that gives at most 120 points. */
export const overviewQuery = z.object({ ...period, agent: term.optional(), interval });
export type OverviewQuery = z.input<typeof overviewQuery>;

const figures = failureCounts.extend({
  ...decisionCounts,
  violated: count,
  ungoverned: count,
  unresolved: count,
  rejected: count.describe("Requests refused before trust. They are not steps"),
});
export type Figures = z.infer<typeof figures>;

export const overview = z.object({
  interval_seconds: count,
  total: figures,
  series: z.array(figures.extend({ at: time })).describe("In the order of time, with no interval left out"),
  coverage,
  verdicts: z.record(verdict, count),
  findings: z.record(severity, count),
  latest_at: time.nullable().describe("Of the ledger's latest step, in the period or not"),
});
export type Overview = z.infer<typeof overview>;
