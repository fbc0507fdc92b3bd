import type { Audited, SubagentClaims } from "../../audit/audited.js";
import { summarise } from "../../audit/summary.js";
import { hasVerdict } from "../../audit/verdict.js";
import { anchorHash, sessionTag } from "../../evidence/anchor.js";
import type { Custody } from "../../evidence/custody.js";
import { digestOf, EMPTY_TRAIL } from "../../evidence/frame.js";
import type { Sql } from "../../ledger/database.js";
import { type FindingRow, findingRows, type SessionRow, stepPages } from "../../ledger/evidence.js";
import { isStepOf, type StoredStep } from "../../ledger/steps.js";
import type { FindingEvent } from "../../model/event.js";
import type { Fault } from "../../model/verdict.js";
import type { Checking } from "../checking.js";
import { Absences } from "./absences.js";
import type { ExpectedAnchors } from "./expected-anchors.js";
import { type StoredRecord, storedRecords } from "./stored-records.js";
import { standsAlone, TrailAudit } from "./trail.js";

export interface SessionContext {
  sql: Sql;
  checking: Checking;
  claims: SubagentClaims;
  expected: ExpectedAnchors;
  /** How many batches a good checkpoint covers. */
  signed: number;
  /** The tombstones that the log bears out. */
  custody: Custody;
  onRecords(count: number): void;
}

export interface StoredAudit {
  audited: Audited;
  subagents: string[];
  /** False for a sound session that only pings, rejected requests or a parent name. */
  listed: boolean;
}

/** Recomputes a group of sessions from their stored bytes. They are read together, as they share blocks. */
export async function auditStoredSessions(rows: SessionRow[], context: SessionContext): Promise<StoredAudit[]> {
  const { sql } = context;
  const sessions = new Map(rows.map((row) => [row.key, new StoredSessionAudit(row, context)]));
  const keys = [...sessions.keys()];
  const lists = storedRecords(sql, keys, (key) => sessions.get(key)?.tag ?? "");
  const rawsOf = (list: StoredRecord[]) => list.flatMap(({ receipt }) => receipt?.raw ?? []);
  for await (const records of context.checking.readers?.ahead(lists, rawsOf, "brief") ?? lists) {
    for (const record of records) sessions.get(record.row.session_key)?.checkRecord(record);
    context.onRecords(records.length);
  }
  for await (const steps of stepPages(sql, keys))
    for (const step of steps) sessions.get(step.session_key)?.checkStep(step);
  for (const finding of await findingRows(sql, keys)) sessions.get(finding.session_key)?.checkFinding(finding);
  return [...sessions.values()].map((session) => session.finish());
}

type Columns = Record<string, [stored: unknown, expected: unknown]>;

class StoredSessionAudit {
  readonly tag: string;
  readonly #trail: TrailAudit;
  readonly #absences: Absences;
  readonly #anchors = { count: 0, sum: 0 };
  /** How many records had been read at the latest anchor. */
  #closedAt = 0;
  #lastNumber = 0;
  /** A parent's record, which is in another trail, can have made the session broken. Its finding is in this one. */
  #foundBroken = false;
  readonly #attemptsSeen = new Map<string, Set<number>>();

  constructor(
    private readonly row: SessionRow,
    private readonly context: SessionContext,
  ) {
    this.tag = sessionTag(row.id);
    this.#trail = new TrailAudit(row.id, context.checking, context.claims);
    this.#absences = new Absences(row.id, context.custody, context.signed, this.#trail.faults);
  }

  checkRecord({ row: record, frame, receipt, anchor: stored }: StoredRecord): void {
    const trail = this.#trail;
    if (record.n !== this.#lastNumber + 1) trail.faults.add("record_missing", { record: this.#lastNumber + 1 });
    this.#lastNumber = record.n;
    const kept = this.#absences.note(trail.coverage.records + 1, frame !== undefined) ? frame : undefined;
    trail.add(record.digest, kept && receipt);
    if (kept && (!receipt || digestOf(kept) !== record.digest)) trail.faults.add("record_altered", trail.latest);
    if (kept && this.#absences.erasure) this.#derived("a record after the session's erasure", undefined, record.n);
    if (record.sealed === null) {
      if (record.head !== null) this.#derived("a record's chain head", undefined, record.n);
      return;
    }

    this.#absences.settle(stored && { seq: stored.seq, time: stored.leaf.time });
    if (stored) this.context.expected.tally(this.#anchors, stored.seq, stored.leafText);
    if (!stored?.hash?.equals(anchorHash(trail.anchor(record.head, record.sealed)))) this.#mismatch();
    else if (stored.seq < this.context.signed) trail.cover(stored.leaf.time);
    this.#closedAt = trail.coverage.records;
  }

  checkStep(step: StoredStep): void {
    if (this.#isPartial()) return;
    const { pairs } = this.#trail.replay.received.book;
    const pair = pairs.get(step.pair);
    const seen = this.#attemptsSeen.get(step.pair) ?? new Set();
    if (!pair || seen.has(step.attempt) || !matches(() => isStepOf(step, pair), true)) {
      const expected = pair?.rows[step.attempt];
      this.#derived("a step's row", expected?.requestId ?? step.request_id ?? step.pair, expected?.record);
    } else if (seen.add(step.attempt).size < pair.rows.length) this.#attemptsSeen.set(step.pair, seen);
    else {
      // The pairs that are left in the end lack a row.
      pairs.delete(step.pair);
      this.#attemptsSeen.delete(step.pair);
    }
  }

  checkFinding({ record, at, count, rule, episode, change, severity, request_id, description }: FindingRow): void {
    if (!this.#absences.erasure && this.#absences.covers(record)) return;
    const raised = () => {
      const { finding: one, change }: FindingEvent = JSON.parse(String(this.#trail.findings.get(record)));
      return [one.time, one.count, one.rule, one.episode, change, one.severity, one.requestId ?? null, one.description];
    };
    const same = matches(raised, [Number(at), count, rule, episode, change, severity, request_id, description]);
    if (!same) this.#trail.faults.add("finding_altered", { record, detail: "One was changed or added." });
    else if (rule === "chain_broken") this.#foundBroken = change !== "retracted";
    this.#trail.findings.delete(record);
  }

  finish(): StoredAudit {
    const trail = this.#trail;
    const { faults, coverage, replay } = trail;
    this.#absences.settle(undefined);
    if (this.#closedAt < coverage.records) this.#mismatch();
    const { count = 0, sum = 0 } = this.context.expected.take(this.tag) ?? {};
    if (count > this.#anchors.count) {
      faults.add("anchor_missing", {
        detail: `${count} batches name the session, and ${this.#anchors.count} still hold its records.`,
      });
    } else if (count !== this.#anchors.count || sum !== this.#anchors.sum) this.#mismatch();
    for (const record of trail.findings.keys()) faults.add("finding_altered", { record, detail: "One was removed." });

    const unseen = this.#isPartial() || faults.has("derived_mismatch") ? [] : replay.received.book.pairs.values();
    for (const { key, rows } of unseen) {
      const missing = rows.find((_, attempt) => !this.#attemptsSeen.get(key)?.has(attempt));
      if (missing) this.#derived("a step's row, which is missing", missing.requestId, missing.record);
    }
    const column = this.#differingColumn();
    if (column) this.#derived(`the session's ${column}`);

    const audited = trail.conclude();
    const gone = this.#gone();
    if (gone.length > 0) audited.faults = [...gone, ...audited.faults.filter(standsAlone)];
    if (this.#isPartial()) {
      audited.notes.push(
        `Its steps' rows, and the worker's verdict (${this.row.verdict ?? "none"}), can no longer be checked.`,
      );
    }
    const listed =
      [replay.now, replay.received].some(({ session }) => hasVerdict(session)) || faults.all.length + gone.length > 0;
    return { audited, subagents: [...trail.subagents], listed };
  }

  #gone = (): Fault[] => this.#absences.accounts.concat(this.#trail.digestsOnly ?? []);

  /** Its rows came from records that are no longer all there. An erased session must have none. */
  #isPartial = (): boolean => !this.#absences.erasure && this.#gone().length > 0;

  #differingColumn(): string | undefined {
    const { row } = this;
    const { replay, coverage, trail } = this.#trail;
    const summary = summarise(replay.received.session);
    const isErased = this.#absences.erasure !== undefined;
    const byDigests: Columns = {
      records: [row.records, coverage.records],
      trail: [row.trail ?? EMPTY_TRAIL, trail],
      erasure: [row.verdict === "erased", isErased],
    };
    const byContent: Columns = {
      verdict: [row.verdict, isErased ? "erased" : this.#foundBroken ? "broken" : summary.verdict],
      steps: [row.steps, summary.steps],
      reported_failures: [row.reported_failures, summary.reportedFailures],
      outcomes: [row.outcomes, summary.outcomes],
      sealed: [row.sealed, summary.sealed],
      chain_head: [row.head, summary.head],
      agent_id: [row.agent_id, summary.agentId],
      first_at: [row.first_at && Number(row.first_at), summary.firstAt],
      last_at: [row.last_at && Number(row.last_at), summary.lastAt],
    };
    const columns = this.#isPartial() ? byDigests : { ...byDigests, ...byContent };
    return Object.entries(columns).find(([, [stored, expected]]) => stored !== (expected ?? null))?.[0];
  }

  #mismatch(): void {
    const first = Math.min(this.#closedAt + 1, this.#trail.coverage.records);
    const detail = `The first difference is within records ${first} to ${this.#trail.coverage.records}.`;
    this.#trail.faults.add("anchor_mismatch", { record: first, detail });
  }

  #derived(what: string, requestId?: string, record?: number): void {
    this.#trail.faults.add("derived_mismatch", { requestId, record, detail: `It is ${what}.` });
  }
}

/** False too if what is stored cannot even be read. */
function matches(read: () => unknown, expected: unknown): boolean {
  try {
    return JSON.stringify(read()) === JSON.stringify(expected);
  } catch {
    return false;
  }
}
