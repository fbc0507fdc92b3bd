import { z } from "zod";
import {
  count,
  decision,
  failureClass,
  interval,
  outcome,
  pageOf,
  paging,
  period,
  ran,
  rate,
  severity,
  term,
  text,
  time,
} from "./common.js";
import { STEP_GROUPINGS } from "./names.js";

export const failureReport = z.object({
  class: failureClass,
  posture: z.enum(["fail_open", "fail_closed"]),
  reported_by: z.enum(["observed_agent", "guardian"]),
  detail: z.string().optional(),
  error_code: z.number().optional(),
  timeout_ms: z.number().optional(),
  elapsed_ms: z.number().optional(),
  payload_bytes: z.number().optional(),
});

export const step = z.object({
  session_id: z.string(),
  request_id: text,
  attempt: count.describe("Above 0 when the request id was used again"),
  at: time,
  record: count.describe("The number, in the session's trail, of the first record that names it"),
  type: z.enum(["step", "handshake", "ping", "rejected"]).describe("Only `step` counts as a step"),
  method: text,
  agent_id: text,
  host: text,
  turn_id: text,
  tool: text,
  ref: text.describe("The call that a result reports on or an approval submits again, or the subagent's session"),
  decision: decision.nullable().describe("The Guardian's verdict"),
  outcome,
  ran,
  approver: text.describe("The type of approver"),
  approval: z.enum(["granted", "refused"]).nullable().describe("How an ask or a defer ended"),
  policy_id: text,
  policy_version: text,
  rule_id: text,
  reason_codes: z.array(z.string()),
  error_code: z.number().nullable(),
  elapsed_ms: z.number().nullable().describe("How long the Guardian says that it took"),
  payload_bytes: z.number().nullable(),
  signature: z.enum(["valid", "invalid", "missing", "unchecked"]).nullable(),
  failure: failureReport.nullable(),
  findings: z.array(z.object({ rule: z.string(), severity })),
});
export type Step = z.infer<typeof step>;

export const sessionStepsQuery = z.object({
  session: term,
  ...paging(200),
  offset: z.coerce.number().int().min(0).optional().describe("Start at this row, counted from 0"),
  around: term.optional().describe("Give the page that holds this request id. Its offset is a multiple of limit"),
});
export type SessionStepsQuery = z.input<typeof sessionStepsQuery>;

/** In the order of time, then of the trail. */
export const sessionStepsPage = pageOf(step).extend({ offset: count.describe("How many rows come before these") });
export type SessionStepsPage = z.infer<typeof sessionStepsPage>;

export const actionQuery = z.object({ session: term, request: term.describe("The request id of any part of it") });
export type ActionQuery = z.input<typeof actionQuery>;

/** A call, the requests that submitted it again with an approval, and their results, in the order of time. */
export const action = z.object({ steps: z.array(step) });
export type Action = z.infer<typeof action>;

export const stepFilters = z.object({
  ...period,
  session: term.optional(),
  agent: term.optional(),
  host: term.optional(),
  method: term.optional(),
  tool: term.optional(),
  decision: decision.optional(),
  outcome: outcome.optional(),
  ran: ran.optional(),
  policy: term.optional(),
  rule: term.optional().describe("The policy's rule"),
  reason: term.optional().describe("A reason code"),
});
export type StepFilters = z.infer<typeof stepFilters>;

/** Newest first. Handshakes and pings are listed only by `method`, and rejected requests only by `outcome`. */
export const stepsQuery = stepFilters.extend(paging(100));
export type StepsQuery = z.input<typeof stepsQuery>;
export const stepsPage = pageOf(step);

export const stepGroupsQuery = stepFilters.extend({ by: z.enum(STEP_GROUPINGS), interval, ...paging(100) });
export type StepGroupsQuery = z.input<typeof stepGroupsQuery>;

export const decisionCounts = { allow: count, deny: count, modify: count, ask: count, defer: count };

export const stepGroup = z.object({
  key: text.describe("Null for the steps that have no such value. By time, the start of the interval"),
  steps: count,
  share: rate.describe("Of all the steps that match"),
  ...decisionCounts,
  failures: count,
  violated: count,
});
export type StepGroup = z.infer<typeof stepGroup>;

/** Largest first, or in the order of time. */
export const stepGroupsPage = pageOf(stepGroup).extend({ steps: count.describe("All the steps that match") });
export type StepGroupsPage = z.infer<typeof stepGroupsPage>;
