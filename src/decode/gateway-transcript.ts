import { asObject, isObject, type Json } from "../acs/json.js";
import { summariseFailure } from "../map/summary.js";
import type { Failure } from "../model/step.js";
import { classOfCause } from "./causes.js";
import { type Format, type Message, membersOf, problem } from "./message.js";

/** What upstream's gateway writes for each session: one line for each request, and one for each answer. */
export const gatewayTranscript: Format = {
  name: "gateway_transcript",
  holds: "messages",
  recognises: (line) => (line.dir === "req" || line.dir === "resp") && line.request === undefined,

  decode({ dir, envelope = null, cause, discards = null }) {
    if (dir === "req") {
      return membersOf(envelope).map((member) =>
        isObject(member)
          ? { kind: "request", envelope: member }
          : problem("unknown_format", "The transcript's request line holds no JSON-RPC envelope."),
      );
    }
    const answers = membersOf(envelope).filter(isObject).filter(isAnswer);
    if (answers.length === 0) {
      if (discards !== null) return [{ kind: "withdrawal", requestId: discards, failure: failureOf(cause) }];
      return [{ kind: "response", failure: failureOf(cause ?? (envelope === null ? null : "malformed_response")) }];
    }
    return answers.map(
      (answer): Message => ({
        kind: "response",
        envelope: answer,
        oneOfSeveral: answers.length > 1,
        failure: (cause ?? discards) === null ? undefined : failureOf(cause, asObject(answer.error).code),
      }),
    );
  },
};

const isAnswer = (body: { result?: Json; error?: Json }) => isObject(body.result) || isObject(body.error);

/** The gateway denies a step whose decision failed, whatever posture the Guardian announced. */
const failureOf = (cause: Json | undefined, errorCode?: Json): Failure =>
  summariseFailure({
    class: typeof cause === "string" ? classOfCause(cause) : "other",
    posture: "fail_closed",
    reported_by: "observed_agent",
    detail: cause ?? "no_cause_recorded",
    error_code: errorCode,
  });
