import type { Json, JsonObject } from "../acs/json.js";
import type { Problem } from "../model/fact.js";
import type { Failure } from "../model/step.js";

/** What every producer's format is turned into. A format's quirks end here. */
export type Message =
  | WholeExchange
  | { kind: "request"; envelope: JsonObject }
  /** With no envelope, the request got no usable answer. */
  | { kind: "response"; envelope?: JsonObject; failure?: Failure }
  /** The agent did not act on the answer just recorded. */
  | { kind: "withdrawal"; requestId: Json; failure: Failure }
  | {
      kind: "report";
      sessionId?: Json;
      requestId?: Json;
      method?: Json;
      agentId?: Json;
      failure: Failure;
      observedAt?: number;
    }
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
  recognises(record: JsonObject): boolean;
  decode(record: JsonObject): Message[];
}

export const problem = (code: Problem["code"], reason: string): Message => ({
  kind: "problem",
  problem: { code, reason },
});

/** A JSON-RPC batch's members, or the one envelope. */
export const membersOf = (value: Json): Json[] => (Array.isArray(value) ? value : [value]);
