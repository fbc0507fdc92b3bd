import type { JsonObject } from "../acs/json.js";
import type { FailureClass } from "../acs/protocol.js";
import type { Failure } from "../model/step.js";

export type Request = JsonObject & { method: string; params: JsonObject & { request_id: string } };

export type ExchangeRecord = {
  request: Request;
  response?: JsonObject;
  entries?: JsonObject[];
  failure?: Failure;
  observed_at: string;
  host?: string;
};

export type FailureRecord = {
  session_id: string;
  request_id: string;
  method: string;
  tool?: string;
  observed_at: string;
  failure: Failure;
  host?: string;
};

export type NativeRecord = ExchangeRecord | FailureRecord;
export type Format = "native" | "transcript";

/** A gateway names no cause beside an error answer: the error speaks for itself. */
const TRANSCRIPT_CAUSES: Partial<Record<FailureClass, string>> = {
  timeout: "decision_timeout",
  unreachable: "transport_failure",
  malformed_response: "malformed_response",
  signature_invalid: "response_signature_invalid",
  observed_agent_error: "adapter_exception",
};

/** The lines that a gateway writes for an exchange. */
export function toTranscript(record: NativeRecord): JsonObject[] {
  if (!("request" in record)) throw new TypeError("A transcript can hold a failure only on its exchange.");
  const request = { dir: "req", envelope: record.request };
  const cause = record.failure && TRANSCRIPT_CAUSES[record.failure.class];
  if (cause !== undefined) return [request, { dir: "resp", envelope: record.response ?? null, cause }];
  return record.response === undefined ? [request] : [request, { dir: "resp", envelope: record.response }];
}

export const toLines = (record: NativeRecord, format: Format): string[] =>
  format === "native" ? [JSON.stringify(record)] : toTranscript(record).map((line) => JSON.stringify(line));
