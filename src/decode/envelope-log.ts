import { asObject, asString, isObject } from "../acs/json.js";
import { asLabel } from "../model/text.js";
import { parseTime } from "../model/time.js";
import { type Format, type Message, membersOf, problem } from "./message.js";

/** What the TypeScript and Go Guardians log: every session's requests and responses, as they come, unvalidated. */
export const envelopeLog: Format = {
  name: "envelope_log",
  holds: "messages",
  numbered: true,
  recognises: (line) => typeof line.direction === "string" && line.envelope !== undefined,

  decode({ direction, envelope = null, method, rpc_id: rpcId, recorded_at: recordedAt }) {
    const time = parseTime(recordedAt);
    if (direction === "finding") return guardianFinding.decode({ ...asObject(envelope), recorded_at: recordedAt });
    if (direction !== "request" && direction !== "response") return [UNKNOWN_DIRECTION];
    const members = membersOf(envelope);
    return (members.length > 0 ? members : [null]).map((member): Message => {
      // In a batch, the line's own id and method are of no one member.
      const line = Array.isArray(envelope) ? {} : { rpcId, method: asString(method) };
      const id = isObject(member) && member.id !== undefined ? member.id : line.rpcId;
      const logged = { envelope: asObject(member), rpcId: id ?? null, time };
      return direction === "request"
        ? { kind: "logged_request", ...logged }
        : { kind: "logged_response", method: line.method, ...logged };
    });
  },
};

const UNKNOWN_DIRECTION = problem("unknown_format", 'The line\'s "direction" is not request, response or finding.');

/** The TypeScript Guardian's remark on a request. With no working log it goes to stderr, behind `acs-finding `. */
export const guardianFinding: Format = {
  name: "envelope_log",
  holds: "statements",
  recognises: (line) => typeof line.finding === "string" && line.session_id !== undefined,

  decode: (line) => [
    {
      kind: "statement",
      format: "envelope_log",
      sessionId: line.session_id,
      requestId: line.request_id,
      time: parseTime(line.recorded_at),
      note: { name: asLabel(line.finding) ?? "finding" },
    },
  ],
};
