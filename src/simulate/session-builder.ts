import { deriveSessionKey } from "../acs/hmac.js";
import { asObject, asString, type JsonObject } from "../acs/json.js";
import {
  ACS_WIRE_VERSION,
  type Decision,
  type FailureClass,
  HELLO,
  isStep,
  PING,
  type Posture,
  SESSION_END,
  SESSION_START,
  TURN_END,
  TURN_START,
} from "../acs/protocol.js";
import { signEnvelope } from "../acs/sign.js";
import type { Failure } from "../model/step.js";
import { type EntryStyle, GuardianChain, type IntentGrant } from "./guardian-chain.js";
import { clientHello, REQUIRED_DETAILS, serverHello } from "./messages.js";
import { Random } from "./random.js";
import type { ExchangeRecord, FailureRecord, NativeRecord, Request } from "./records.js";

export const DEFAULT_START_TIME = Date.UTC(2027, 0, 1, 9);

export interface SigningKey {
  id: string;
  secret: Uint8Array;
}

export interface SessionOptions {
  /** Decides every id, so sessions that meet need different seeds. */
  seed?: number | string;
  sessionId?: string;
  startTime?: number;
  /** Without one, nothing is signed. */
  key?: SigningKey;
  entries?: EntryStyle;
  posture?: Posture;
  timeoutMs?: number;
  /** Added to the metadata of every request. */
  metadata?: JsonObject;
}

/** A failure, by default as the agent reports it under the session's posture. */
export type FailureReport = Partial<Failure> & { class: FailureClass };

/** How the Guardian treats a request. By default it chains and allows it. */
export interface Answer {
  decision?: Decision;
  /** Members that add to or replace those of the result, before it is signed. */
  result?: JsonObject;
  error?: { code: number; message: string; data?: JsonObject };
  unanswered?: boolean;
  /** By default a step is chained if it gets a decision. */
  chained?: boolean;
  latencyMs?: number;
  /** Recorded on the exchange itself. */
  failure?: FailureReport;
  grant?: IntentGrant;
}

export interface Sent {
  requestId: string;
  method: string;
  /** The very object that is in `records`: editing it is tampering. */
  record: ExchangeRecord;
}

/** Plays both the agent and the Guardian of one session from a script, and keeps its native records. */
export class SessionBuilder {
  readonly sessionId: string;
  readonly posture: Posture;
  readonly timeoutMs: number;
  readonly random: Random;
  readonly chain: GuardianChain;
  readonly records: NativeRecord[] = [];
  /** Epoch milliseconds. */
  now: number;
  /** The open turn: set by sending turnStart, cleared after turnEnd. */
  turnId: string | undefined;

  private readonly metadata: JsonObject;
  private readonly key: { id: string; derived: Buffer } | undefined;
  private readonly failedRequests = new Set<string>();
  private failureTotals: Partial<Record<FailureClass, number>> = {};

  constructor(options: SessionOptions = {}) {
    this.random = new Random(options.seed ?? options.sessionId ?? 1);
    this.sessionId = options.sessionId ?? this.random.uuid();
    this.posture = options.posture ?? "fail_open";
    this.timeoutMs = options.timeoutMs ?? 5000;
    this.chain = new GuardianChain(options.entries ?? "own");
    this.now = options.startTime ?? DEFAULT_START_TIME;
    this.metadata = { agent_id: "scripted-agent", session_id: this.sessionId, ...options.metadata };
    this.key = options.key && { id: options.key.id, derived: deriveSessionKey(options.key.secret, this.sessionId) };
  }

  hello(client: JsonObject = {}, server: JsonObject = {}): Sent {
    return this.send(HELLO, { ...clientHello(), ...client }, { result: server });
  }

  start(payload: JsonObject = {}, answer?: Answer): Sent {
    return this.send(SESSION_START, payload, answer);
  }

  ping(): Sent {
    const echo = this.random.hex(4);
    const payload = { status: "ok", echo, server_timestamp: new Date(this.now).toISOString() };
    return this.send(PING, { echo }, { result: { payload } });
  }

  /** Seals the session, with true totals unless `payload` replaces them. */
  end(payload: JsonObject = {}, answer?: Answer): Sent {
    const summary = { step_count: this.chain.steps, decision_failures: { ...this.failureTotals } };
    const head = this.chain.head === "" ? {} : { final_chain_hash: this.chain.head };
    return this.send(SESSION_END, { reason: "completed", summary, ...head, ...payload }, answer);
  }

  send(method: string, payload: JsonObject, answer?: Answer): Sent {
    return this.deliver(this.request(method, payload), answer);
  }

  /** A signed request that is not yet sent. `params` adds to or replaces members, such as `request_id`. */
  request(method: string, payload: JsonObject, params?: JsonObject): Request {
    if (method === TURN_START) this.turnId = asString(payload.turn_id);
    const metadata = { ...this.metadata };
    if (this.turnId !== undefined) metadata.turn_id = this.turnId;
    if (method === TURN_END) this.turnId = undefined;
    this.now++;
    return this.sign({
      jsonrpc: "2.0",
      id: this.random.uuid(),
      method,
      params: {
        acs_version: ACS_WIRE_VERSION,
        request_id: this.random.uuid(),
        timestamp: new Date(this.now).toISOString(),
        metadata,
        payload,
        ...params,
      },
    }) as Request;
  }

  /** Hands any request to the Guardian, also one that it has seen before. */
  deliver(request: Request, answer: Answer = {}): Sent {
    const { method } = request;
    const requestId = request.params.request_id;
    this.now += answer.latencyMs ?? 3;
    const observedAt = new Date(this.now).toISOString();
    const chained = answer.chained ?? (isStep(method) && answer.error === undefined && !answer.unanswered);
    const entries = chained ? this.chain.append(request, this.withNanoseconds(observedAt), answer.grant) : undefined;

    const record: ExchangeRecord = { request, observed_at: observedAt };
    if (!answer.unanswered) record.response = this.respond(request, answer, chained);
    if (entries !== undefined && this.chain.style !== "none") record.entries = entries;
    if (answer.failure !== undefined) record.failure = this.countFailure(requestId, answer.failure);
    this.records.push(record);
    return { requestId, method, record };
  }

  /** A failure record of its own, for a request that was delivered, will be, or never is. */
  reportFailure(request: Request, report: FailureReport): FailureRecord {
    const tool = asString(asObject(asObject(request.params.payload).tool).name);
    const record = {
      session_id: this.sessionId,
      request_id: request.params.request_id,
      method: request.method,
      ...(tool === undefined ? {} : { tool }),
      observed_at: new Date(++this.now).toISOString(),
      failure: this.countFailure(request.params.request_id, report),
    };
    this.records.push(record);
    return record;
  }

  /** Leaves the failures so far out of sessionEnd's totals. */
  forgetFailures(): void {
    this.failureTotals = {};
  }

  /** Signs, or signs again after an edit, as anyone who holds the key could. */
  sign(envelope: JsonObject): JsonObject {
    return this.key === undefined ? envelope : signEnvelope(envelope, this.key.derived, this.key.id);
  }

  private respond(request: Request, answer: Answer, chained: boolean): JsonObject {
    if (answer.error !== undefined) return this.sign({ jsonrpc: "2.0", id: request.id, error: answer.error });
    const decision = answer.decision ?? "allow";
    const result: JsonObject =
      request.method === HELLO
        ? serverHello(this.timeoutMs, this.posture, this.key !== undefined)
        : { type: "final", acs_version: ACS_WIRE_VERSION, request_id: request.params.request_id, decision };
    if (chained) result.chain_hash = this.chain.head;
    Object.assign(result, REQUIRED_DETAILS[decision](), answer.result);
    return this.sign({ jsonrpc: "2.0", id: request.id, result });
  }

  /** A request counts once in the totals, however often its failure is reported. */
  private countFailure(requestId: string, report: FailureReport): Failure {
    if (!this.failedRequests.has(requestId)) {
      this.failedRequests.add(requestId);
      this.failureTotals[report.class] = (this.failureTotals[report.class] ?? 0) + 1;
    }
    return { posture: this.posture, reported_by: "observed_agent", ...report };
  }

  /** Go writes up to nine fractional digits, with no trailing zero. */
  private withNanoseconds(time: string): string {
    return `${time.slice(0, -1)}${this.random.integer(10_000, 99_999)}${this.random.integer(1, 9)}Z`;
  }
}
