import type { Answer } from "./event.js";
import type { Failure, RequestSummary } from "./step.js";

// What logs say about steps, as opposed to the ACS messages themselves. Nothing here holds content, and every
// string but the ids is bounded and well formed.

/** What a host, a trace or a Guardian's own log says happened. It changes outcomes, and never a chain's verdict. */
export interface Testimony {
  /** The log's format, as docs/producers.md names it. */
  format: string;
  method?: string;
  agentId?: string;
  tool?: string;
  /** Stands in for a missing request id, so that several lines about one thing are filed together. */
  subject?: string;
  failure?: Failure;
  /** Only the first line of a session that has this name counts: the others repeat it. */
  once?: string;
  /** The failure is of the handshake, yet the host went on asking the Guardian, so the session was not unguarded. */
  guarded?: true;
  /** What the host did with the step. */
  result?: "ran" | "blocked";
  /** No verdict governed the step: it was not gated, the gate was in shadow mode, or its hook is not evaluated. */
  ungoverned?: true | "unevaluated";
  /** The request id of the result that says so. */
  resultIn?: string;
  /** How an ask or a defer ended. One that timed out was refused. */
  approval?: "granted" | "refused";
  /** The step itself, where the log describes it. It is exported unless the ACS messages are at hand. */
  step?: { request: RequestSummary; answer?: Answer; endTime?: number };
  /** Exported as a `NoteEvent`. */
  note?: { name: string; detail?: string };
}

/** One entry of a chain that a producer logs apart from the messages. */
export interface LoggedEntry {
  /** The previous entry's hash in hex, or "" for the first. */
  from: string;
  /** Its own hash, as stated. */
  to: string;
  /** Whether the entry hashes to `to`. `unknown`: the producer's formula for an entry of this form is not known. */
  hash: "matches" | "differs" | "unknown";
  /** What the entry says of its step, which the request must agree with. */
  method?: string;
  tool?: string;
}

/** One line's word on one step, or on a session. */
export interface Statement extends Testimony {
  kind: "statement";
  /** As the log has them: the reader checks them. `LOG_SESSION` files the line under its log's own session. */
  sessionId: unknown;
  requestId?: unknown;
  /** Epoch milliseconds, from `parseTime`. */
  time?: number;
  entry?: LoggedEntry;
}

/** For a producer that keeps one chain for a whole log: the session is named after the log's first entry. */
export const LOG_SESSION = Symbol("the log's own session");
