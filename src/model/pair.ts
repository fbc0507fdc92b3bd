import type { Decision } from "../acs/protocol.js";
import type { Failure, Outcome, Ran, SignatureStatus } from "./step.js";

/** What queries show of a step. */
export interface StepFields {
  requestId?: string;
  method?: string;
  time: number;
  /** The number, within its session's trail, of the first record that names the step. */
  record: number;
  agentId?: string;
  tool?: string;
  decision?: Decision;
  policyId?: string;
  ruleId?: string;
  reasonCodes?: string[];
  errorCode?: number;
  elapsedMs?: number;
  payloadBytes?: number;
  signature?: SignatureStatus;
}

/** One request and its answer. A pair has more than one only when its request id was used again. */
export interface Attempt extends StepFields {
  method: string;
  requestMark: string;
  answerMark?: string;
  /** Of the head, published or reached by entries. With no head, of the stream that the answer came in. */
  placeMark?: string;
  hasEntries?: true;
  /** A mark of the sender, if it was first recorded without valid signatures or with a defect. */
  suspect?: string;
  /** The name of its span, where that is not the usual one. */
  span?: string;
}

/** What other records say about a pair. Any of it can come before the request. */
export interface Claims {
  /** How to list the pair while it has no request. */
  about: StepFields;
  failures?: Failure[];
  result?: "ran" | "blocked";
  /** Results with no answer yet, by their request's mark. They count unless the Guardian refuses them. */
  unanswered?: Record<string, "ran" | "blocked">;
  approval?: "granted" | "refused";
  /** A span has left for the failures alone. */
  left?: true;
}

/** One row of the `steps` view. */
export interface StepRow extends StepFields {
  /** Absent on the row of a pair that only a result or an approval names. */
  outcome?: Outcome;
  ran: Ran;
  failure?: Failure;
}

/** All that is known under one (session id, request id). */
export interface Pair {
  key: string;
  attempts: Attempt[];
  claims?: Claims;
  /** The records that named it, where a resent one can be known only by its bytes. */
  resendMarks: string[];
  /** As last judged: one for each attempt, and one more if claims have no accepted attempt to go with. */
  rows: StepRow[];
}

/** The part of a session that grows with it. In the ledger, only what a batch names is loaded. */
export interface Book {
  pairs: Map<string, Pair>;
  /** Small facts that a session must not forget, such as which turns have left. */
  memos: Map<string, string>;
}
