import { deepStrictEqual } from "node:assert";
import { asObject, type JsonObject } from "../../src/acs/json.js";
import { TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../../src/acs/protocol.js";
import { type SessionReport, sessionReport } from "../../src/app/verify/report.js";
import { conclude, SubagentClaims } from "../../src/audit/audited.js";
import { Keyring, type Keys } from "../../src/audit/check/keyring.js";
import { MemoryDesk } from "../../src/audit/memory-desk.js";
import type { RuleSettings } from "../../src/audit/rules/rule.js";
import { summarise } from "../../src/audit/summary.js";
import { dueAt, type Tick, tick } from "../../src/audit/tick.js";
import { hasVerdict } from "../../src/audit/verdict.js";
import { toOcsf } from "../../src/map/ocsf.js";
import { toSpans } from "../../src/map/spans.js";
import type { SessionEvent } from "../../src/model/event.js";
import type { Problem } from "../../src/model/fact.js";
import type { Raw } from "../../src/model/raw.js";
import type { Policy } from "../../src/model/session.js";
import { Random } from "../../src/simulate/random.js";
import { type NativeRecord, toTranscript } from "../../src/simulate/records.js";
import { type Answer, SessionBuilder, type SessionOptions } from "../../src/simulate/session-builder.js";

export const KEY = { id: "test", secret: Buffer.alloc(32, 7) };
export const KEYS: Keys = { secrets: new Map([[KEY.id, [KEY.secret]]]) };
export const PATIENCE = { graceMs: 1000, idleMs: 5000 };

/** An object is written as JSON; text and bytes are taken as they are. */
export type Input = object | string;
export type AuditOptions = { keys?: Keys; policy?: Policy; rules?: RuleSettings };

/** The audit in memory, with a clock that the test moves. */
export class Audit {
  readonly events: SessionEvent[] = [];
  readonly problems: Problem[] = [];
  readonly desk: MemoryDesk;
  now = Date.UTC(2027, 0, 2);
  readonly #subagents = new SubagentClaims();
  readonly #keyring: Keyring;
  /** Gets the same records as `verify` would, once a verdict is asked for. */
  readonly #brief = new MemoryDesk();
  readonly #unverified: Raw[] = [];
  #line = 0;

  constructor(private readonly options: AuditOptions = {}) {
    this.desk = new MemoryDesk((event) => this.events.push(structuredClone(event)), options.rules);
    this.#keyring = new Keyring(options.keys ?? KEYS);
  }

  take(records: Input[], { sender = "files", stream = sender }: { sender?: string; stream?: string } = {}): this {
    for (const record of records) {
      const bytes = Buffer.isBuffer(record)
        ? record
        : Buffer.from(typeof record === "string" ? record : JSON.stringify(record));
      const origin = { stream, sender, position: this.#line, line: ++this.#line };
      this.takeRaw({ origin, bytes, receivedAt: ++this.now });
    }
    return this;
  }

  takeRaw(raw: Raw): void {
    this.#unverified.push({ ...raw, origin: { ...raw.origin } });
    const { facts, problem } = this.desk.take(raw, this.#keyring, this.options.policy ?? {});
    for (const fact of facts) this.#subagents.note(fact);
    if (problem) this.problems.push(problem);
  }

  wait(milliseconds: number): this {
    this.now += milliseconds;
    return this.#tick(this.now);
  }

  finish(): this {
    return this.#tick("end_of_input");
  }

  /** Throws if a session is due again at once, which would make the worker spin. */
  #tick(now: Tick): this {
    for (const session of this.desk.sessions()) {
      tick(this.desk.bench(session.id), now, PATIENCE);
      const due = dueAt(session, PATIENCE);
      if (due !== undefined && (now === "end_of_input" || due <= now)) throw new Error(`Due at ${due} after ${now}.`);
    }
    return this;
  }

  /** Throws unless brief facts give the same reports, summaries and rows. */
  get reports(): SessionReport[] {
    for (const raw of this.#unverified.splice(0)) this.#brief.take(raw, this.#keyring, this.options.policy ?? {});
    const [full, brief] = [this.desk, this.#brief].map((desk) => {
      const judged = [...desk.sessions()].filter(hasVerdict);
      const sessions = new Map(judged.map((one) => [one.id, conclude(one)]));
      this.#subagents.check(sessions);
      const rows = judged.map(({ id }) =>
        Object.fromEntries(
          [...desk.bench(id).book.pairs.values()].flatMap(({ key, rows }) => (rows.length > 0 ? [[key, rows]] : [])),
        ),
      );
      return { reports: [...sessions.values()].map(sessionReport), summaries: judged.map(summarise), rows };
    });
    deepStrictEqual(brief, full);
    return full.reports;
  }

  /** The verdict and the fault codes of a session, by default the first, as in "broken: step_missing". */
  result(sessionId?: string): string {
    const report = this.reports.find(({ session_id: id }) => id === (sessionId ?? id));
    const codes = [...new Set(report?.faults.map(({ code }) => code))].sort();
    return codes.length > 0 ? `${report?.verdict}: ${codes.join(" ")}` : (report?.verdict ?? "none");
  }

  get rows() {
    const pairs = [...this.desk.sessions()].flatMap(({ id }) => [...this.desk.bench(id).book.pairs.values()]);
    return pairs.flatMap(({ rows }) => rows).filter(({ outcome }) => outcome);
  }

  /** Each row under a request id, as "outcome/ran". */
  outcomes(requestId: string): string[] {
    return this.rows
      .filter((row) => row.requestId === requestId)
      .map(({ outcome, ran }) => `${outcome}/${ran}`)
      .sort();
  }

  get findings() {
    return this.events.filter((event) => event.kind === "finding");
  }

  /** Each session's findings as they now stand, in a fixed order. */
  get standing() {
    return [...this.desk.sessions()]
      .flatMap(({ id, findings }) =>
        findings.flatMap(({ finding, retracted }) => (retracted ? [] : { sessionId: id, ...finding })),
      )
      .sort((a, b) => `${a.sessionId}${a.rule}${a.episode}`.localeCompare(`${b.sessionId}${b.rule}${b.episode}`));
  }

  get ocsf() {
    return this.events.flatMap((event) => toOcsf(event, { allowClass: 6002 })) as JsonObject[];
  }

  get spans() {
    return this.events.flatMap(toSpans);
  }

  /** What must hold of any finished export, in words for each thing that does not. */
  get exportFaults(): string[] {
    const { spans } = this;
    const ids = spans.map(({ traceId, spanId }) => traceId + spanId);
    const known = new Set(ids);
    const uids = this.ocsf.map(({ metadata }) => asObject(metadata).uid);
    const failures = this.events.filter(({ kind }) => kind === "failure").length;
    const shown = spans.flatMap(({ events }) => events).filter(({ name }) => name === "acs.decision.failure").length;
    const orphans = spans.filter(({ traceId, parentSpanId }) => parentSpanId && !known.has(traceId + parentSpanId));
    return [
      ...orphans.map(({ name }) => `${name} has no parent`),
      ...(known.size < ids.length ? ["a span id repeats"] : []),
      ...(new Set(uids).size < uids.length ? ["an OCSF uid repeats"] : []),
      ...(shown === failures ? [] : [`spans show ${shown} of ${failures} failures`]),
    ];
  }
}

export const audit = (records: Input[], options?: AuditOptions): Audit => new Audit(options).take(records).finish();

/** A signed session: the handshake, sessionStart, whatever `play` sends, and sessionEnd. */
export function scripted(play: (session: SessionBuilder) => unknown = call, options?: SessionOptions): SessionBuilder {
  const session = new SessionBuilder({ key: KEY, ...options });
  session.hello();
  session.start();
  play(session);
  session.end();
  return session;
}

export const RULE_OF_TWO = {
  untrusted_origins: ["retrieved"],
  sensitive_capabilities: ["database.*", "secrets.*"],
  sensitive_tools: [],
  outward_capabilities: [],
  outward_tools: ["send_email"],
};

export const CALL = { tool: { name: "shell" }, arguments: { command: { value: "ls" } } };
export const call = (session: SessionBuilder, answer?: Answer) => session.send(TOOL_CALL_REQUEST, CALL, answer);

export const reportResult = (session: SessionBuilder, of: string, exit_status = "success", answer?: Answer) =>
  session.send(TOOL_CALL_RESULT, { tool: CALL.tool, request_id_ref: of, exit_status, outputs: [] }, answer);

export const refusal = (code = -32005): Answer => ({ error: { code, message: "Refused" } });

/**
 * A long session of pings, failures of each kind, and errors that its handshake shows to be none. `masked` counts the
 * pings between two failures that are under a minute apart.
 */
export function flakySession(seed: number, options?: SessionOptions) {
  const random = new Random(seed);
  const [pings, failures]: number[][] = [[], []];
  const play = (session: SessionBuilder) => {
    const fail = random.pick([
      () => session.reportFailure(session.request(TOOL_CALL_REQUEST, CALL), { class: "unreachable" }).observed_at,
      () => call(session, refusal(-32603)).record.request.params.timestamp,
      () => {
        const { request_id, timestamp } = call(session, refusal(-32603)).record.request.params;
        pings.push(Date.parse(session.ping().record.request.params.timestamp));
        session.deliver(session.request(TOOL_CALL_REQUEST, CALL, { request_id }));
        return timestamp;
      },
      () => call(session, { result: { metadata: { evaluation_duration_ms: 9000 } } }).record.request.params.timestamp,
    ]);
    session.now += random.pick([0, 0, 5000, 40_000]);
    const roll = random.fraction();
    if (roll < 0.5) pings.push(Date.parse(session.ping().record.request.params.timestamp));
    else if (roll < 0.7) failures.push(Date.parse(fail()));
    else session.send("steps/vendorHook", {}, refusal(-32601));
  };
  const { records, sessionId } = scripted(
    (session) => {
      for (let step = 0; step < 500; step++) play(session);
    },
    { seed, ...options },
  );
  const isMasked = (ping: number) =>
    failures.some((from) => from < ping && failures.some((to) => ping < to && to - from < 60_000));
  return { records, sessionId, masked: pings.filter(isMasked).length };
}

export const transcript = (records: NativeRecord[]): JsonObject[] => records.flatMap(toTranscript);
