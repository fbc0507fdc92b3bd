import { z } from "zod";
import { count, period, rate, term, text, time, verdict } from "./common.js";
import { failureCounts } from "./failures.js";

export const ACS_RELEASE = "0.1.5";

export const reportQuery = z.object({ ...period, agent: term.optional() });
export type ReportQuery = z.input<typeof reportQuery>;

const status = z.enum(["met", "partly_observed", "not_observable", "not_applicable", "not_met"]);
export type Status = z.infer<typeof status>;

/** Each of these counts sessions. */
const requirement = z.object({
  name: z.string(),
  says: z.string(),
  status,
  met: count,
  not_met: count,
  not_observable: count,
  not_applicable: count.describe("Nothing in the session calls for it"),
  examples: z.array(z.string()).describe("The first few sessions, by id, that do not meet it"),
});
export type RequirementResult = z.infer<typeof requirement>;

const profile = z.object({
  profile: z.string(),
  offered: count.describe("Sessions whose ClientHello supports it"),
  accepted: count.describe("Sessions whose ServerHello accepts it"),
  judged: count.describe("The sessions that accepted it; for acs-core, which is mandatory, all"),
  status: status.nullable().describe("Null if no session accepted it"),
  requirements: z.array(requirement),
});
export type ProfileResult = z.infer<typeof profile>;

const milliseconds = z.number().nullable();

const method = z.object({
  method: text,
  implemented: count.describe("Sessions whose ClientHello lists it"),
  evaluated: count.describe("Sessions whose ServerHello lists it"),
  observed: count.describe("Its requests in the period, but for those that were rejected or have a wrong signature"),
  timeouts: count.describe("Those that failed by timeout, as either party tells"),
  timeout_ms: z.object({ min: count, max: count }).nullable().describe("What the sessions negotiated for it"),
  latency: z
    .object({ measured: count, p50: milliseconds, p95: milliseconds, p99: milliseconds, max: milliseconds })
    .describe("Of the answers that give evaluation_duration_ms, by nearest rank"),
});
export type MethodResult = z.infer<typeof method>;

export const APPROVERS = ["human", "agent", "service", "unstated"] as const;
const asks = z.object({ asked: count, granted: count, refused: count, unresolved: count });

export const agentReport = failureCounts.extend({
  agent_id: text,
  sessions: count.describe("Active in the period. Each is judged whole"),
  handshakes: count.describe("Sessions with a completed handshake"),
  unmeasurable_sessions: count.describe("Those that reported no totals of their failures"),
  verdicts: z.record(verdict, count),
  posture: z.object({ fail_open: count, fail_closed: count, unstated: count }).describe("Sessions"),
  violated: count,
  ungoverned: count,
  signatures: z.object({
    valid: count,
    unchecked: count,
    invalid: count,
    missing: count,
    signed_share: rate.describe("Of the recorded steps, those whose request and answer are both signed"),
    valid_share: rate,
    algorithms: z.array(z.string()),
  }),
  approvals: z.record(z.enum(APPROVERS), asks),
  profiles: z.array(profile),
  methods: z.array(method),
  methods_omitted: count.describe("Methods past the 200 most observed"),
});
export type AgentReport = z.infer<typeof agentReport>;

export const report = z.object({
  acs_release: z.string(),
  notice: z.string(),
  generator: z.string(),
  generated_at: time,
  since: time.nullable(),
  until: time.nullable(),
  rejected_requests: count.describe("Refused before trust, so counted against no agent"),
  erased_sessions: count.describe("In the whole ledger. They have no times and no agent, and are in no figure"),
  agents: z.array(agentReport),
});
export type ConformanceReport = z.infer<typeof report>;
