import { asObject } from "../../acs/json.js";
import {
  HTTP_TOO_LARGE,
  type HttpAnswer,
  hold,
  isPassing,
  isSuccess,
  jsonBody,
  retry,
  sortByStatus,
  sortNoResponse,
  TOO_LARGE_REASON,
} from "../http/answers.js";
import type { Setback } from "../sink.js";

export type HecResult =
  | { status: "accepted"; ackId?: number }
  /** `place` is the first bad event's, from zero, where Splunk names it. */
  | { status: "bad_event"; reason: string; place?: number }
  | Setback;

const BACKEND = "Splunk's HTTP Event Collector";
/** Success, and success with a queue or the acknowledgements nearly full. */
const ACCEPTED = new Set([0, 24, 25]);
const BAD_EVENT = new Set([6, 12, 13, 15]);
const NO_DATA = 5;
const MEANINGS: Record<number, string> = {
  1: "the token is disabled",
  2: "the token did not arrive",
  3: "the authorization header is not valid",
  4: "the token is not valid",
  5: "the request arrived empty: check any proxy on the way",
  6: "invalid data format",
  7: "the token may not write to this index",
  8: "internal server error",
  9: "the server is busy",
  10: "the token demands indexer acknowledgement: set acknowledge to true",
  11: "the channel is not valid",
  12: "the event field is missing",
  13: "the event field is blank",
  14: "the token has no indexer acknowledgement: turn it on, or set acknowledge to false",
  15: "the indexed fields are not valid",
  16: "the token may not be in the query string",
  18: "the queues are full",
  19: "the acknowledgement service is unavailable",
  20: "the queues are full and the acknowledgement service is unavailable",
  21: "the token is not valid",
  22: "the token is disabled",
  23: "the server is shutting down",
  26: "the queue is at capacity",
  27: "the acknowledgement channel is at capacity",
};

export function sortHec(answer: HttpAnswer): HecResult {
  if (answer.kind === "error") return sortNoResponse(answer);
  const { status } = answer;
  if (status === HTTP_TOO_LARGE) return { status: "bad_event", reason: TOO_LARGE_REASON };
  const { code, text, ackId, "invalid-event-number": place } = jsonBody(answer);
  if (typeof code !== "number" || typeof text !== "string") return sortByStatus(answer, BACKEND);
  if (isSuccess(status) && ACCEPTED.has(code)) {
    return { status: "accepted", ackId: typeof ackId === "number" ? ackId : undefined };
  }
  const reason = `HTTP ${status}, HEC code ${code}: ${MEANINGS[code] ?? "check url"}`;
  if (status === 400 && BAD_EVENT.has(code)) {
    return { status: "bad_event", reason, place: Number.isInteger(place) ? Number(place) : undefined };
  }
  return isPassing(status) ? retry(reason, answer.retryAfterMs) : hold(reason);
}

/** Whether the indexers have the request. False means that it is not known yet. */
export function sortAck(answer: HttpAnswer, ackId: number): boolean | Setback {
  if (answer.kind === "error") return sortNoResponse(answer);
  const { acks } = jsonBody(answer);
  if (isSuccess(answer.status) && acks !== undefined) return asObject(acks)[ackId] === true;
  const result = sortHec(answer);
  return result.status === "retry" || result.status === "hold" ? result : sortByStatus(answer, BACKEND);
}

/** A probe sends a blank event. Splunk complains of that only once it has accepted the token and the channel. */
export function sortProbe(answer: HttpAnswer): string | undefined {
  const result = sortHec(answer);
  if (result.status === "accepted") return undefined;
  const code = answer.kind === "http" && jsonBody(answer).code;
  return typeof code === "number" && (BAD_EVENT.has(code) || code === NO_DATA) ? undefined : result.reason;
}
