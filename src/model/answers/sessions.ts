import { z } from "zod";
import { count, outcome, pageOf, paging, period, severity, storedVerdict, term, text, time } from "./common.js";
import { finding } from "./findings.js";

export const session = z.object({
  session_id: z.string(),
  agent_id: text,
  first_at: time.nullable(),
  last_at: time.nullable(),
  verdict: storedVerdict.nullable().describe("As of ingest. Null if only pings, rejected requests or a parent name it"),
  sealed: z.boolean(),
  steps: count,
  records: count,
  outcomes: z.record(outcome, count),
  failures: count.describe("Failed pairs: a lower bound"),
  reported_failures: count.nullable().describe("The sum of sessionEnd's totals. Null is unmeasurable, not zero"),
  measurable: z.boolean(),
  findings: count,
  severity: severity.nullable().describe("Of its worst finding"),
});
const listed = session.extend({ request_id: text.describe("The `id` asked for, if it is one of its requests") });
export type SessionItem = z.infer<typeof listed>;

/** Those active in the period, the latest to start first. */
export const sessionsQuery = z.object({
  ...period,
  id: term.optional().describe("A session id, the start of one, or a request id"),
  agent: term.optional(),
  verdict: storedVerdict.optional(),
  tool: term.optional(),
  host: term.optional(),
  outcome: outcome.optional().describe("With tool and host, all must hold of one step in the period"),
  ...paging(50),
});
export type SessionsQuery = z.input<typeof sessionsQuery>;
export const sessionsPage = pageOf(listed);

const relative = z.object({
  session_id: z.string(),
  request_id: text.describe("The parent's subagentStart"),
  at: time,
  agent_id: text,
  verdict: storedVerdict.nullable(),
  steps: count,
});

export const sessionQuery = z.object({ session: term });

export const sessionDetail = session.extend({
  chain_head: text,
  rows: count.describe("How many rows its list of steps has, with handshakes, pings and rejected requests"),
  parent: relative.nullable(),
  subagents: z.array(relative),
  findings: z.array(finding),
});
export type SessionDetail = z.infer<typeof sessionDetail>;
