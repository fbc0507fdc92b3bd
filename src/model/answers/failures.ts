import { z } from "zod";
import {
  count,
  decision,
  failureClass,
  interval,
  pageOf,
  paging,
  period,
  ran,
  rate,
  term,
  text,
  time,
} from "./common.js";
import { FAILURE_GROUPINGS } from "./names.js";
import { failureReport } from "./steps.js";

const failedOutcome = z.enum(["failed_open", "failed_closed"]);

/** One failed pair, however many parties reported it and however often its request was sent. */
export const failure = z.object({
  session_id: z.string(),
  request_id: text,
  class: failureClass,
  outcome: failedOutcome,
  decision: decision.nullable().describe("The verdict that it voids"),
  ran,
  at: time,
  agent_id: text,
  host: text,
  method: text,
  tool: text,
  policy_id: text,
  policy_version: text,
  posture: failureReport.shape.posture,
  reported_by: failureReport.shape.reported_by.describe("The agent, if both parties did"),
  detail: text,
  error_code: z.number().nullable(),
  timeout_ms: z.number().nullable(),
  elapsed_ms: z.number().nullable(),
  payload_bytes: z.number().nullable(),
});
export type FailureItem = z.infer<typeof failure>;

export const failureFilters = z.object({
  ...period,
  session: term.optional(),
  agent: term.optional(),
  host: term.optional(),
  method: term.optional(),
  tool: term.optional(),
  policy: term.optional(),
  class: failureClass.optional(),
  outcome: failedOutcome.optional(),
});
export type FailureFilters = z.infer<typeof failureFilters>;

/** Newest first. */
export const failuresQuery = failureFilters.extend(paging(100));
export type FailuresQuery = z.input<typeof failuresQuery>;
export const failuresPage = pageOf(failure);

export const failureGroupsQuery = failureFilters.extend({ by: z.enum(FAILURE_GROUPINGS), interval, ...paging(100) });
export type FailureGroupsQuery = z.input<typeof failureGroupsQuery>;

export const failureCounts = z.object({
  failures: count.describe("A lower bound: a failure that neither party recorded is not counted"),
  failed_open: count,
  failed_closed: count,
  steps: count.describe("Failed or not"),
  rate: rate.describe("failures / steps"),
  bypass_rate: rate.describe("failed_open / steps"),
});
export type FailureCounts = z.infer<typeof failureCounts>;

export const failureGroup = z.object({
  key: text.describe("Null for the failures that have no such value. By time, the start of the interval"),
  ...failureCounts.shape,
});
export type FailureGroup = z.infer<typeof failureGroup>;

export const coverage = z.object({
  sessions: count,
  unmeasurable: count.describe("Sessions that reported no totals: their failures are unknown, not zero"),
  reported_failures: count.describe("The sum of the other sessions' totals"),
});
export type Coverage = z.infer<typeof coverage>;

/** Groups with a failure, the largest first or in the order of time. */
export const failureGroupsPage = pageOf(failureGroup).extend({ total: failureCounts, coverage });
export type FailureGroupsPage = z.infer<typeof failureGroupsPage>;
export type FailureTotals = Pick<FailureGroupsPage, "total" | "coverage">;

const windowKind = z.enum(["outage", "scattered"]);

export const incidentsQuery = failureFilters.extend({
  kind: windowKind.optional().describe("Only windows of this kind"),
  gap: interval.describe("A longer pause between failures ends a window. Whole minutes; 5m unless given"),
  ...paging(20),
});
export type IncidentsQuery = z.input<typeof incidentsQuery>;

const named = z.object({ key: text, failures: count });

export const trait = z.object({
  dimension: z.enum(["agent", "tool", "payload_size", "policy_version"]),
  value: z.string(),
  steps: count,
  share: z.number().describe("Of the window's steps that have a value in this dimension"),
  normal_share: z.number().nullable().describe("The same, of the period's steps that did not fail"),
  stands_out: z.boolean(),
});
export type Trait = z.infer<typeof trait>;

export const incident = z.object({
  kind: windowKind.describe("An outage is well above the period's usual rate of failures"),
  first_at: time,
  last_at: time.describe("Of its last failure. To list the failures, give an `until` 1 ms later"),
  ...failureCounts.shape,
  sessions: count,
  agents: count,
  hosts: count,
  classes: z.array(named),
  top_agents: z.array(named),
  unguarded: z
    .array(z.object({ method: text, tool: text, steps: count, ran: count, denied: count }))
    .describe("What failed open most often: how much of it is known to have run, and how much voids a deny"),
  in_common: z.array(trait).describe("Of the steps that failed open; if none did, of those that failed closed"),
});
export type Incident = z.infer<typeof incident>;

/** Newest first. */
export const incidentsPage = pageOf(incident);
