import { hash } from "node:crypto";
import { asObject, asString, extended, isObject, type Json, type JsonObject } from "../acs/json.js";
import type { FailureClass, Posture } from "../acs/protocol.js";
import type { Failure } from "../model/step.js";
import type { Statement } from "../model/testimony.js";
import { asLabel } from "../model/text.js";
import { parseTime } from "../model/time.js";
import type { Format } from "./message.js";
import { asWord, HANDSHAKE, reportedStep } from "./statements.js";

const CLASSES = new Map<unknown, FailureClass>([
  ["timeout", "timeout"],
  ["transport", "unreachable"],
  ["error_without_decision", "guardian_error"],
  ["refused", "guardian_error"],
  ["signature_invalid", "signature_invalid"],
  ["host_configuration", "observed_agent_error"],
]);

/** The TypeScript host adapter's `audit.jsonl`: a line for each step that no decision governed. */
export const tsHostAudit: Format = {
  name: "ts_host_audit",
  holds: "statements",
  numbered: true,
  recognises: (line) => typeof line.outcome === "string" && line.recorded_at !== undefined,

  decode(line) {
    const { outcome, failure, session_failure: sessionFailure } = line;
    const about = {
      kind: "statement",
      format: this.name,
      sessionId: wireSessionId(line.session_id),
      time: parseTime(line.recorded_at),
    } as const;
    // Older lines have only the JSON-RPC id, which was then the request id too.
    const step: Statement = extended(about, {
      requestId: line.request_id ?? line.rpc_id,
      method: asLabel(line.method),
    });
    // What happened counts, not what the posture says: a refusal is blocked even under `proceed`.
    const open = outcome === "proceeded" || (outcome !== "blocked" && line.posture !== "deny");
    const posture = open ? "fail_open" : "fail_closed";

    if (outcome === "ungoverned") {
      Object.assign(step, {
        ungoverned: true,
        result: "ran",
        tool: asLabel(asObject(line.ungoverned).tool),
        note: { name: outcome },
      });
    } else if (outcome === "unenforced") {
      Object.assign(step, { result: "ran", step: reportedStep({}, { decision: "deny" }), note: { name: outcome } });
    } else if (isObject(failure) || outcome === "proceeded" || outcome === "blocked") {
      step.failure = {
        ...failureOf(asObject(failure), posture),
        class: CLASSES.get(asObject(failure).kind) ?? "other",
      };
    } else step.note = { name: asWord(outcome) ?? "unknown" };

    if (!isObject(sessionFailure)) return [step];
    return [
      { ...about, ...HANDSHAKE, failure: failureOf(sessionFailure, posture), guarded: true, once: HANDSHAKE.subject },
      step,
    ];
  },
};

/** `message` can quote the Guardian's answer, so only the error code is taken from it. */
function failureOf({ kind, message }: JsonObject, posture: Posture): Failure {
  const [, code] =
    /^guardian (?:returned|refused the envelope with) error (-?\d{1,9}):/.exec(asString(message) ?? "") ?? [];
  const errorCode = code === undefined ? undefined : Number(code);
  return {
    class: "handshake_failure",
    posture,
    reported_by: "observed_agent",
    detail: asWord(kind) ?? "unknown",
    error_code: errorCode,
  };
}

const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const NAMESPACE = Buffer.from("11c79ebd84694b4e8de072674add484c", "hex");

/** The log has the host's own id. On the wire a UUID is in lower case, and any other id is its UUIDv5. */
function wireSessionId(id: Json | undefined): Json | undefined {
  if (typeof id !== "string") return id;
  if (UUID.test(id)) return id.toLowerCase();
  const digest = hash("sha1", Buffer.concat([NAMESPACE, Buffer.from(id)]), "hex");
  const variant = (8 + (Number.parseInt(digest.charAt(16), 16) % 4)).toString(16);
  return digest.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, `$1-$2-5$3-${variant}$4-$5`);
}
