import { z } from "zod";
import { CHECKS } from "../verdict.js";
import { count, pageOf, paging, time } from "./common.js";
import { sessionQuery } from "./sessions.js";

const instant = time.nullable();

export const bundleQuery = sessionQuery.extend({
  subagents: z.stringbool().default(false).describe("Include its subagents' sessions, at any depth"),
  partial: z.stringbool().default(false).describe("Give what is still proven, even if the ledger is broken"),
});

const fault = z.object({
  code: z.string(),
  message: z.string(),
  check: z.enum(CHECKS),
  verdict: z.string(),
  count,
  request_id: z.string().nullable(),
  record: count.optional().describe("The record's number in its session's trail"),
  file: z.string().optional(),
  line: count.nullable(),
  stream: z.string().optional(),
  position: count.optional(),
});

export const verificationAnswer = z.object({
  passed: z.boolean().describe("`verify --session` would exit 0: the session is verified, and the log has no fault"),
  session: z.object({
    session_id: z.string(),
    verdict: z.string().describe("As `verify` gives it, such as verified, incomplete, unverifiable, broken or erased"),
    steps: count,
    checks: z.record(z.enum(CHECKS), z.string()).describe("A verdict for each check, or not_checked"),
    faults: z.array(fault).describe("The first explains the verdict"),
    agent_id: z.string().nullable(),
    entries: count,
    chain_head: z.string().nullable(),
    signatures: z.object({ present: count, valid: count }),
    outcomes: z.record(z.string(), count),
    coverage: z
      .object({
        records: count,
        anchored: count,
        first_received_at: instant,
        last_received_at: instant,
        first_anchored_at: instant,
        last_anchored_at: instant,
      })
      .optional(),
    notes: z.array(z.string()),
  }),
  log: z.object({
    origin: z.string().nullable(),
    batches: count,
    signed: count,
    countersigned: z.boolean(),
    extends: z.array(z.object({ size: count, source: z.string() })),
    faults: z.array(fault),
    notes: z.array(z.string()),
  }),
  limits: z.array(z.string()).describe("What a pass does not prove"),
});
export type Verification = z.infer<typeof verificationAnswer>;

const checkpoint = z.object({
  origin: z.string(),
  size: count.describe("The batches that it covers"),
  note: z.string().describe("The signed C2SP note"),
  trusted: z.boolean().nullable().describe("Whether this worker's keys signed it; null if the worker has none"),
});

/** Each has its signatures checked, so pages are small. */
export const checkpointsQuery = z.object({ ...paging(10), limit: z.coerce.number().int().min(1).max(100).default(10) });
export type CheckpointsQuery = z.infer<typeof checkpointsQuery>;

/** Its items are those that were sent to the sinks, newest first. */
export const checkpointsAnswer = pageOf(checkpoint).extend({
  newest: checkpoint.extend({ signed_at: instant }).nullable(),
});
export type Checkpoints = z.infer<typeof checkpointsAnswer>;
