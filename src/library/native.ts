import { FAILURE_CLASSES } from "../acs/protocol.js";
import { Keyring } from "../audit/check/keyring.js";
import { read } from "../audit/reader.js";
import { Pairing } from "../decode/pairing.js";
import { UserError } from "../model/errors.js";
import { StreamMemory } from "../model/stream-memory.js";
import { rawOf } from "./inputs.js";
import type { Exchange, Failure, FailureReport, NativeRecord } from "./types.js";

const FAILURE_VALUES = {
  class: FAILURE_CLASSES,
  posture: ["fail_open", "fail_closed"],
  reported_by: ["observed_agent", "guardian"],
} as const satisfies { [Name in keyof Failure]?: readonly Failure[Name][] };

let withoutKeys: Keyring | undefined;

/** The record of a request, with its answer if there was one. */
export function exchangeRecord({ request, response, entries, failure, observedAt }: Exchange): NativeRecord {
  const envelopes = [`"request":${envelopeText("request", request)}`];
  if (response !== undefined) envelopes.push(`"response":${envelopeText("response", response)}`);
  const rest = JSON.stringify({ entries, failure: failure && checked(failure), observed_at: timeText(observedAt) });
  return keyed(`{${envelopes.join()},${rest.slice(1)}`);
}

/** The record of a decision failure, for a party that has no exchange to put it on. */
export const failureRecord = (report: FailureReport): NativeRecord =>
  keyed(
    JSON.stringify({
      session_id: report.sessionId,
      request_id: report.requestId,
      method: report.method,
      agent_id: report.agentId,
      observed_at: timeText(report.observedAt),
      failure: checked(report.failure),
    }),
  );

/** Text stays as it is, but for line breaks, which in JSON are only spacing. */
function envelopeText(name: string, envelope: string | object): string {
  if (ArrayBuffer.isView(envelope)) throw new UserError(`The ${name} must be text or an object, not bytes.`);
  const text = typeof envelope === "string" ? envelope : JSON.stringify(envelope);
  try {
    // Anything but one whole value could add members of its own to the record.
    JSON.parse(text);
  } catch {
    throw new UserError(`The ${name} is not JSON.`);
  }
  return text.replace(/[\r\n]/g, " ");
}

/** The reader would take a misspelt posture for `fail_open`. */
function checked(failure: Failure): Failure {
  for (const name of ["class", "posture", "reported_by"] as const) {
    const allowed: readonly string[] = FAILURE_VALUES[name];
    if (!allowed.includes(failure?.[name]))
      throw new UserError(`failure.${name} must be one of ${allowed.join(", ")}.`);
  }
  return failure;
}

function timeText(time = new Date()): string {
  if (!(time instanceof Date) || Number.isNaN(time.getTime())) throw new UserError("observedAt must be a valid Date.");
  return time.toISOString();
}

/** The key is the session that a worker will file the record under. */
function keyed(value: string): NativeRecord {
  withoutKeys ??= new Keyring();
  const { facts } = read(rawOf(value, 1, 0), new Pairing(new StreamMemory([], false)), withoutKeys);
  return { key: facts[0]?.sessionId ?? null, value };
}
