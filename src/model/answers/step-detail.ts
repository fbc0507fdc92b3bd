import { z } from "zod";
import { decision, outcome, ran, term, time } from "./common.js";
import { failureReport } from "./steps.js";

export const stepQuery = z.object({ session: term, request: term });
export type StepQuery = z.infer<typeof stepQuery>;

const text = z.string().optional();
const texts = z.array(z.string()).optional();
const amount = z.number().optional();
const record = z.int().describe("The number, in the session's trail, of the first record that names it");

const verdict = z.object({
  decision,
  reasoning: text.describe("Without credentials, and without what it quotes of the request"),
  reason_codes: texts,
  policy_references: z
    .array(z.object({ policy_id: text, policy_version: text, policy_name: text, rule_id: text }))
    .optional(),
  cited_provenance_ids: texts,
  chain_hash: text,
  ask: z
    .object({ timeout_disposition: z.enum(["allow", "deny"]), timeout_seconds: amount, approver_type: text })
    .optional(),
  metadata: z
    .object({
      evaluator: text,
      evaluator_version: text,
      evaluation_duration_ms: amount,
      model_id: text,
      confidence: amount,
    })
    .optional(),
});

const attempt = z.object({
  record,
  time,
  method: z.string().nullable(),
  tool: z.string().nullable(),
  outcome: outcome.nullable(),
  ran,
  signature: z.string().nullable(),
  error_code: z.int().nullable(),
  decision: decision.nullable(),
  verdict: verdict.nullable().describe("Null with no decision, or if its record is gone or out of reach"),
  details: z
    .record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.array(z.string())]))
    .describe("The request's span attributes"),
});

const lineageNode = z.object({
  provenance_id: z.string().nullable(),
  origin: z.string().nullable(),
  source_id: z.string().nullable(),
  derived_from: z.array(z.string()),
  depth: z.int().describe("0 for the step's own provenance, 1 for what that derives from, and so on"),
  request_id: z.string().nullable().describe("The step that brought it"),
  method: z.string().nullable(),
  tool: z.string().nullable(),
  record,
});
export type LineageNode = z.infer<typeof lineageNode>;

const lineage = z.object({
  nodes: z.array(lineageNode).describe("By depth"),
  missing: z.array(z.string()).describe("Ids that are derived from, and were not found"),
  truncated: z.boolean().describe("The search stopped at a limit, so what is missing may yet be in the session"),
});
export type Lineage = z.infer<typeof lineage>;

export const stepDetailAnswer = z.object({
  session_id: z.string(),
  request_id: z.string(),
  attempts: z.array(attempt).describe("More than one only if the request id was used again"),
  failures: z.array(failureReport),
  lineage,
});
export type StepDetail = z.infer<typeof stepDetailAnswer>;

export const stepContentAnswer = z.object({
  session_id: z.string(),
  request_id: z.string(),
  attempts: z.array(
    z.object({
      record,
      json: z.string().nullable().describe("Prompts, arguments and outputs as JSON text, with credentials masked"),
      redacted: z.boolean().describe("The Guardian's modifications are applied"),
      truncated_from_bytes: z.int().nullable().describe("If set, `json` is cut short and no longer parses"),
      withheld: z
        .string()
        .nullable()
        .describe("Why `json` is null: not_in_ledger, answer_unknown, ambiguous or redaction_failed"),
    }),
  ),
});
export type StepContent = z.infer<typeof stepContentAnswer>;
