import type { Decision } from "../acs/protocol.js";
import type { StepEvent } from "./event.js";
import type { Point } from "./session.js";
import type { Failure, Outcome, Ran, SignatureStatus } from "./step.js";
import type { Testimony } from "./testimony.js";
import type { Traits } from "./traits.js";
import type { FaultCode } from "./verdict.js";

/** What queries show of a step. */
export interface StepFields {
  requestId?: string;
  method?: string;
  time: number;
  /** The number, within its session's trail, of the first record that names the step. */
  record: number;
  agentId?: string;
  /** Where its record was shipped from; of several, the first by name. */
  host?: string;
  turnId?: string;
  tool?: string;
  /** The call that a result reports on or an approval submits again, or the subagent's session. */
  ref?: string;
  decision?: Decision;
  /** The type of approver: the one that an ask names, or that the request carrying an approval names. */
  approver?: string;
  policyId?: string;
  policyVersion?: string;
  ruleId?: string;
  /** Of the references after the first. */
  otherPolicyIds?: string[];
  otherRuleIds?: string[];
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
  /** If the answer has no head, marks of the streams that recorded it, but for one in `placeMark`. */
  otherStreams?: string[];
  hasEntries?: true;
  /** A mark of the sender, if it was first recorded without valid signatures or with a defect. */
  suspect?: string;
  /** The name of its span, where that is not the usual one. */
  span?: string;
  traits?: Traits;
}

/** What other records say about a pair. Any of it can come before the request. */
export interface Claims {
  /** How to list the pair while it has no request. */
  about: StepFields;
  failures?: Failure[];
  result?: "ran" | "blocked";
  /** Results with no answer yet, by their request's mark. They count unless the Guardian refuses them. */
  unanswered?: Record<string, "ran" | "blocked">;
  /** The id of a result that reports on the pair, kept until the pair's own request is answered. */
  resultIn?: string;
  approval?: "granted" | "refused";
  /** The requests that claim this call's approval, by their mark. */
  submitted?: Record<string, [input: string, requestId: string]>;
  ungoverned?: Testimony["ungoverned"];
  /** A log tells of the step itself, so it counts even with no request. */
  isStep?: true;
  /** How often a decided exchange came again, byte for byte, at another position of its stream. */
  repeats?: number;
  /** From a chain that is logged apart from the messages. */
  entries?: { head: string; method?: string; tool?: string; at: Point }[];
  /** What the session's evidence counts for the join of those entries with the attempts. */
  join?: { fault?: FaultCode; joined: number };
  /** A span has left for these claims alone. */
  left?: true;
}

/** One row of the `steps` view. */
export interface StepRow extends StepFields {
  /** Absent on the row of a pair that only a result or an approval names. */
  outcome?: Outcome;
  ran: Ran;
  /** How an ask or a defer ended. */
  approval?: Claims["approval"];
  failure?: Failure;
}

/** A step that has not left yet, because its answer or its request may still come. */
export interface Waiting {
  /** The request's mark; absent when only failure reports name the step. */
  mark?: string;
  event: StepEvent;
  /** Set when the step has already left under this name, so that only its answer is news. */
  under?: string;
}

/** All that is known under one (session id, request id). */
export interface Pair {
  key: string;
  attempts: Attempt[];
  claims?: Claims;
  waiting?: Waiting[];
  /** The records that named it, by which one that is sent again, or repeated, is known. */
  resendMarks: string[];
  /** What it last added to each of the rules' tallies. */
  counted?: Record<string, number>;
  /** As last judged: one for each attempt, and one more if claims have no accepted attempt to go with. */
  rows: StepRow[];
}

/** The part of a session that grows with it. In the ledger, only what a batch names is loaded. */
export interface Book {
  pairs: {
    get(key: string): Pair | undefined;
    set(key: string, pair: Pair): void;
    delete(key: string): void;
    values(): Iterable<Pair>;
  };
  /** Small facts that a session must not forget, such as which turns have left. */
  memos: Map<string, string>;
  /** Where a store is to write only what has changed. */
  changed?: { pairs: Set<Pair>; memos: Set<string> };
}
