import type { Json, JsonObject } from "../acs/json.js";
import { HELLO } from "../acs/protocol.js";
import { summariseDecision } from "../map/summary.js";
import type { RequestSummary } from "../model/step.js";
import type { Testimony } from "../model/testimony.js";

// What the formats of hosts' logs share.

/** However many lines tell of a session's failed handshake, it is one failure. */
export const HANDSHAKE = { subject: "handshake", method: HELLO } as const;

/** A name from a producer's own vocabulary. Anything longer or looser could be content, and is left behind. */
export const asWord = (value: Json | undefined): string | undefined =>
  typeof value === "string" && /^[\w.-]{1,64}$/.test(value) ? value : undefined;

export const reportedStep = (request: Omit<RequestSummary, "details">, result: JsonObject): Testimony["step"] => {
  const decision = summariseDecision(result);
  return decision && { request: { details: {}, ...request }, answer: { decision } };
};
