import type { Json, JsonObject } from "../acs/json.js";
import type { Problem } from "../model/fact.js";
import type { Failure } from "../model/step.js";
import type { Statement } from "../model/testimony.js";

/** What every producer's format is turned into. A format's quirks end here. */
export type Message =
  | WholeExchange
  | { kind: "request"; envelope: JsonObject }
  /** With no envelope, the request got no usable answer. */
  | { kind: "response"; envelope?: JsonObject; failure?: Failure; oneOfSeveral?: boolean }
  /** The agent did not act on the answer just recorded. */
  | { kind: "withdrawal"; requestId: Json; failure: Failure }
  /** Lines of a Guardian's own log, where other exchanges can come between the two. `time` is the Guardian's. */
  | { kind: "logged_request"; envelope: JsonObject; rpcId: Json; time?: number }
  | { kind: "logged_response"; envelope: JsonObject; rpcId: Json; time?: number; method?: string }
  | Statement
  | { kind: "problem"; problem: Problem };

export interface WholeExchange {
  kind: "exchange";
  request: JsonObject;
  response?: Json;
  entries: Json[];
  failure?: Failure;
  observedAt?: number;
}

export interface Format {
  /** As docs/producers.md names it. */
  name: string;
  /** Files are read in this order, so that a report finds the messages that it is about. */
  holds: "messages" | "entries" | "statements";
  /** Its lines carry a `seq` that counts through the whole log. */
  numbered?: true;
  recognises(record: JsonObject): boolean;
  decode(record: JsonObject): Message[];
}

export const problem = (code: Problem["code"], reason: string): Message => ({
  kind: "problem",
  problem: { code, reason },
});

/** A JSON-RPC batch's members, or the one envelope. */
export const membersOf = (value: Json): Json[] => (Array.isArray(value) ? value : [value]);
