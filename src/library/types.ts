// Every public type. This file imports nothing, so that no inner type becomes public and users need no other typings.

/** One record: its JSON as text or bytes, or the parsed value. Only text and bytes can show a repeated key. */
export type RecordInput = string | Uint8Array | object;

/** Read in order, like the lines of one file. */
export type Records = Iterable<RecordInput> | AsyncIterable<RecordInput>;

export interface KeyOptions {
  /** Each HMAC secret, by its key id. Text is taken as UTF-8. */
  hmacKeys?: Readonly<Record<string, string | Uint8Array>>;
  /** The text of each Guardian's public key document. */
  guardianKeys?: readonly string[];
  /** If given, each of those documents must have one of these fingerprints. */
  guardianFingerprints?: readonly string[];
  /** HMAC key ids of the Guardians that answer with HMAC although others have public keys. */
  hmacGuardians?: readonly string[];
  /** An unsigned session is `broken`. On by default with `guardianKeys`. */
  requireSignatures?: boolean;
  /** `python`: a head that does not follow from the requests by the Python Guardian's recipe is `broken`. */
  recipe?: "auto" | "python";
}

export type Verdict = "broken" | "unverifiable" | "incomplete" | "verified";
export type Check = "chain" | "signatures" | "seal" | "anchor";

export interface VerifyOptions extends KeyOptions {
  /** The checks that a pass needs. By default it needs the best verdict. */
  require?: readonly Check[];
}

export interface BundleOptions extends VerifyOptions {
  /** The text that `acs-trail keys export` printed, from a source other than the bundle's. */
  trust: string | readonly string[];
}

export interface Fault {
  code: string;
  message: string;
  check: Check;
  verdict: Verdict;
  /** How often the session has this fault; the place is that of the first. */
  count: number;
  request_id: string | null;
  file?: string;
  /** From 1. For records in memory, the record's number. */
  line: number | null;
}

export interface VerifiedSession {
  session_id: string;
  agent_id: string | null;
  /** The last three are only for what has been in a ledger. */
  verdict: Verdict | "anchored" | "erased" | "expired";
  checks: Record<Check, Verdict | "not_checked">;
  steps: number;
  /** Worst first. */
  faults: Fault[];
  notes: string[];
}

export interface Unreadable {
  file?: string;
  line?: number;
  code: string;
  /** Quotes nothing from the record. */
  reason: string;
}

/** What `acs-trail verify --json` prints, and the result that it gives as its exit status. */
export interface Verification {
  /** Go by this: it also counts unreadable records, and never passes an empty input. */
  result: "passed" | "broken" | "unproven";
  sessions: VerifiedSession[];
  unreadable: number;
  /** The first 100. */
  unreadable_records?: Unreadable[];
  /** Answers that belong to no single request. */
  unpaired?: number;
  /** Files in a folder that are no logs. */
  skipped?: string[];
  /** What a pass does not prove. */
  limits: string[];
}

export interface MapOptions extends KeyOptions {
  /** Without it, an unreadable record is an error, thrown after all else has been mapped. */
  onUnreadable?(record: Unreadable): void;
}

export interface OcsfOptions extends MapOptions {
  /** The class of an allowed step's decision. */
  allowClass?: 6002 | 2004;
}

export interface OtlpOptions extends MapOptions {
  /** The resource's attributes. `service.name` is `acs-trail` unless given. */
  resource?: Readonly<Record<string, string>>;
}

export interface OcsfEvent {
  [member: string]: unknown;
  class_uid: number;
  severity_id: number;
  time: number;
  metadata: { [member: string]: unknown; uid: string; event_code: string };
}

/** The body of a POST to an OTLP/HTTP receiver's `/v1/traces`, for `JSON.stringify`. */
export interface OtlpRequest {
  resourceSpans: object[];
}

/** A decision failure, under ACS's `acs.failure.*` names. */
export interface Failure {
  class:
    | "timeout"
    | "unreachable"
    | "malformed_response"
    | "guardian_error"
    | "observed_agent_error"
    | "signature_invalid"
    | "handshake_failure"
    | "other";
  posture: "fail_open" | "fail_closed";
  reported_by: "observed_agent" | "guardian";
  detail?: string;
  error_code?: number;
  timeout_ms?: number;
  elapsed_ms?: number;
  payload_bytes?: number;
}

export interface Exchange {
  /** A JSON-RPC envelope or batch. Give the text as it was on the wire, if you have it. */
  request: string | object;
  response?: string | object;
  /** The ContextEntries that this step appended. */
  entries?: readonly object[];
  failure?: Failure;
  /** By default, now. */
  observedAt?: Date;
}

export interface FailureReport {
  sessionId: string;
  requestId?: string;
  method?: string;
  agentId?: string;
  failure: Failure;
  /** By default, now. */
  observedAt?: Date;
}

/** A Kafka message. `value` is also one line of a file or of an HTTP body. */
export interface NativeRecord {
  /** The session id. Null if the record names none that can be used; it is then quarantined on arrival. */
  key: string | null;
  value: string;
}
