import type { Flaw } from "../acs/strict-json.js";
import type { Exhibit } from "./conformance.js";
import type { Answer, Spawner } from "./event.js";
import type { Context, Origin, Raw } from "./raw.js";
import type { Failure, RequestSummary, SignatureStatus } from "./step.js";
import type { LoggedEntry, Testimony } from "./testimony.js";
import type { AnswerTraits, RequestTraits } from "./traits.js";
import type { FaultCode } from "./verdict.js";

// A fact is what one message says about one session, with its hashes and signatures checked and its content gone.

export type Where = Pick<Origin, "stream" | "position" | "file" | "line">;

export interface SignatureCheck {
  status: SignatureStatus;
  /** Why it is invalid, what is needed to check it, or a caveat to its being valid. */
  detail?: string;
}

/** Something wrong within one exchange, whatever else its session holds. */
export interface Defect {
  code: FaultCode;
  detail?: string;
}

interface CheckedMessage {
  where: Where;
  /** Equal for messages with the same canonical form and flaw. */
  mark: string;
  signature: SignatureCheck;
  flaw?: Flaw;
  deviations: string[];
  exhibit: Exhibit;
}

export interface CheckedRequest extends CheckedMessage {
  sessionId: string;
  requestId?: string;
  method: string;
  time: number;
  /** The request has no usable timestamp, so `time` is when it was seen. */
  undated?: true;
  /** A Guardian logged it before it checked anything, so until its answer comes it could be anybody's. */
  unvalidated?: true;
  /** Its request id cannot be stored, and `requestId` stands in for it. */
  standIn?: true;
  /** The JSON-RPC id, in a form that tells 1 from "1". */
  rpcId: string;
  hmacKeyId?: string;
  /** SHA-256 of the signed bytes, which an answer under a public key quotes. Empty if none will. */
  signedDigest: string;
  requestHash: string;
  /** The content of this request's entry under the Python recipe. */
  recipeContent?: string;
  payloadBytes: number;
  summary: RequestSummary;
  traits: RequestTraits;
  /** The memos of the components that it names. */
  uses?: string[];
  /** On a toolCallResult: the call that it reports on. */
  result?: { of: string; ran: boolean };
  /** On a request that carries an approval: the request that was held. */
  approves?: string;
  /** The type of approver that the approval names. */
  approver?: string;
  /** On subagentStart and subagentStop. */
  subagent?: { sessionId: string; finalHead?: string };
}

export interface CheckedAnswer extends CheckedMessage {
  summary: Answer;
  traits?: AnswerTraits;
  /** The published `chain_hash`. */
  head?: string;
  defects: Defect[];
}

/** The entries that a step appended: they lead from one hash to another. */
export interface CheckedEntries {
  from: string;
  to: string;
  count: number;
  /** By the Guardian's clock, where the entry does not just repeat the request's time. */
  writtenAt?: number;
  extendsUnapproved?: true;
  /** One of them has no `request_hash`. */
  unhashed: boolean;
  defects: Defect[];
  deviations: string[];
}

export interface Exchange {
  kind: "exchange";
  sessionId: string;
  request: CheckedRequest;
  answer?: CheckedAnswer;
  entries?: CheckedEntries;
  failure?: Failure;
  observedAt?: number;
  /** From a gateway transcript, whose lines are in send order and whose Guardian signs every answer. */
  transcript?: true;
}

export interface Report extends Testimony {
  kind: "report";
  sessionId: string;
  requestId?: string;
  time: number;
  /** Stands in for a missing request id. */
  mark: string;
  entry?: LoggedEntry;
  where?: Where;
  flaw?: Flaw;
}

// These two are told to a subagent's session by its parent's record, which is not part of the subagent's trail.

export interface Spawn {
  kind: "spawn";
  sessionId: string;
  spawner: Spawner;
  time: number;
}

export interface FinalHead {
  parent: string;
  child: string;
  head: string;
  signed: boolean;
  at: { requestId?: string; time: number; where: Where };
}

export type Fact = Exchange | Report;

export type ProblemCode =
  | "oversize"
  | "not_json"
  | "too_deep"
  | "too_dense"
  | "unknown_format"
  | "no_session"
  | "unusable_id"
  | "unpaired"
  | "ambiguous"
  | "internal_error";

/** Why a record, or a member of it, is quarantined. The reason quotes nothing from it. */
export interface Problem {
  code: ProblemCode;
  reason: string;
}

/** All that one record says. A batch can have both facts and a problem. */
export interface Reading {
  raw: Raw;
  facts: Fact[];
  problem?: Problem;
  /** Present when the record can be known only by its bytes if its producer sends it again. */
  resendMark?: string;
  /** Equal for equal bytes within one stream, where the record has a position of its own and publishes a head. */
  repeatMark?: string;
  /** What its stream told about it. */
  context?: Context;
}

export type ReadAhead = Omit<Reading, "raw" | "context" | "facts"> & Pick<Origin, "host"> & { facts: Exchange[] };

/**
 * Every check is made at either depth. A `brief` fact has what verdicts and steps' rows need, and lacks what only
 * events, rules and reports do: prose, details, provenance, traits and components.
 */
export type Depth = "brief" | "full";
