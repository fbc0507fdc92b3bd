import type { Decision } from "../acs/protocol.js";
import type { DecisionSummary, Failure, Outcome, Ran, RequestSummary, SignatureStatus, Terms } from "./step.js";

// Events are what sinks read. They are immutable and hold no content: a late fact adds an event and never edits one.
// They are stored as JSON, so their shape is part of the ledger's format.

interface Base {
  /** Unique within the session, and the same whenever the same evidence is read. Exported ids derive from it. */
  key: string;
  sessionId: string;
  /** Epoch milliseconds, within the years 1974 to 2199. */
  time: number;
  /** The session's agent, where known. */
  agentId?: string;
  source?: Source;
  /** Set only on a copy that is on its way to one sink, and never stored. */
  view?: View;
}

/** What one sink's settings, or `convert`, make of an event. */
export interface View {
  /** The `event_code` of each OCSF event that the sink's filter drops. */
  withoutCodes?: string[];
  /** There is no ledger for the event to name a place in. */
  withoutLedger?: true;
  content?: Content;
}

/** A request's content as a JSON text, or why there is none. */
export type Content =
  | { form: "included" | "hashed"; json: string; redacted?: true; truncated_from_bytes?: number }
  | { withheld: "answer_unknown" | "ambiguous" | "redaction_failed" | "not_in_ledger" };

/** The record that an event came from. For one that time alone made, the session's latest record. */
export interface Source {
  /** Its number in its session's trail. */
  record: number;
  /** On a step whose answer came in another record than its request: the request's. */
  requestRecord?: number;
  host?: string;
  labels?: Record<string, string>;
}

/** A span's place in its session's trace. Span ids derive from the session id and these names. */
export interface Place {
  name: string;
  /** Absent on the root. */
  parent?: string;
}

export const ROOT_SPAN = "session";
export const turnSpan = (turnId: string): string => `turn:${turnId}`;

/** The `acs.subagent` step, in the parent's session, that spawned a session. */
export interface Spawner {
  sessionId: string;
  span: string;
}

interface AboutStep extends Base {
  /** Absent when the record gives none. */
  requestId?: string;
  /** Absent only when a failure report is all that is known, and it names no method. */
  method?: string;
  /** As known when the event was made. */
  outcome: Outcome;
  ran: Ran;
}

/** What a Guardian answered. With no member set, the answer was a pong or could not be understood. */
export interface Answer {
  decision?: DecisionSummary;
  /** The record has duplicate keys, so readers can disagree on the verdict. `decision` is then absent. */
  ambiguous?: true;
  errorCode?: number;
  terms?: Terms;
  /** The producer speaks another contract than ACS: its name, and the verdict in its own words. */
  dialect?: { name: string; verdict?: string };
}

/** One request, with its answer and the failures known when it left. Also a handshake or a ping. */
export interface StepEvent extends AboutStep {
  kind: "step";
  /** Absent when only failure reports name the step. */
  request?: RequestSummary;
  answer?: Answer;
  /** When the answer was seen; never before `time`. */
  endTime: number;
  /** The worse of the request's and the answer's. Absent with no request. */
  signature?: SignatureStatus;
  /** Each also has a `FailureEvent`. */
  failures?: Failure[];
  /** Where the messages break the ACS schema. Quotes nothing from them. */
  deviations?: string[];
  /** No ACS message was seen: all this is what a trace or an audit line, of this format, says of the step. */
  reportedIn?: string;
  /** Absent when the step opens a session or turn whose `ClosedEvent` carries it. */
  place?: Place;
}

/** An answer that came after its step had left. Its span, under the step's, carries only the answer. */
export interface AnswerEvent extends Omit<StepEvent, "kind" | "place"> {
  kind: "answer";
  place: Place;
}

export interface FailureEvent extends AboutStep {
  kind: "failure";
  failure: Failure;
  /** The verdict that the failure voids, and the tool, where known. */
  decision?: Decision;
  tool?: string;
  /** Present when the failure needs a span of its own, because no other span carries it. */
  place?: Place;
}

/** A line of a host's or a Guardian's own log that is neither a step nor a failure. Its free text stays behind. */
export interface NoteEvent extends Base {
  kind: "note";
  /** The log's format, such as `acs_audit`, and what the log calls the line, such as `ask_resolved`. */
  format: string;
  name: string;
  /** A word that qualifies it, such as `timed_out`. */
  detail?: string;
  requestId?: string;
  method?: string;
  tool?: string;
  /** Of the step that it is about, if it changes one. */
  outcome?: Outcome;
  ran?: Ran;
}

export const SEVERITIES = ["informational", "low", "medium", "high", "critical"] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Finding {
  rule: string;
  /** Tells apart one rule's findings within a session. */
  episode: string;
  severity: Severity;
  title: string;
  /** What the rule saw. */
  description: string;
  /** What to check next. */
  advice: string;
  /** The first affected. */
  requestId?: string;
  count: number;
  time: number;
}

/** `key` differs between the events of one finding; `rule` and `episode` do not. */
export interface FindingEvent extends Base {
  kind: "finding";
  change: "raised" | "updated" | "retracted";
  /** The update makes it more severe. */
  escalated?: true;
  finding: Finding;
}

/** The span of a session or a turn, once it has ended or gone idle. `time` is its start. */
export interface ClosedEvent extends Base {
  kind: "closed";
  /** Absent for a session. */
  turnId?: string;
  endTime: number;
  /** False when it went idle with no end seen. */
  ended: boolean;
  /** The sessionStart or turnStart, if it was seen. */
  start?: StepEvent;
  /** Handshake failures, which ACS records on the session's span. */
  failures?: Failure[];
  spawner?: Spawner;
}

/** A session's spawner became known after the session's span had left. Its span, under the root, holds the link. */
export interface SpawnedEvent extends Base {
  kind: "spawned";
  spawner: Spawner;
}

/** A signed checkpoint on its way out of the database. It belongs to no session. */
export interface CheckpointEvent {
  kind: "checkpoint";
  time: number;
  origin: string;
  size: number;
  note: string;
}

/** What acs-trail says of itself: an operational alarm, or that someone read content. It is in no session's trail. */
export interface NoticeEvent {
  kind: "notice";
  /** The same whichever worker sees the same thing, so that it is recorded once. */
  id: string;
  /** Such as `content_read`. */
  name: string;
  time: number;
  severity: Severity;
  message: string;
  /** The session that it concerns, if any. */
  sessionId?: string;
  details: Record<string, string | number | boolean>;
}

export type Event = SessionEvent | CheckpointEvent | NoticeEvent;
export const isSessionEvent = (event: Event): event is SessionEvent =>
  event.kind !== "checkpoint" && event.kind !== "notice";

export type SessionEvent =
  StepEvent | AnswerEvent | FailureEvent | NoteEvent | FindingEvent | ClosedEvent | SpawnedEvent;
