import { sha256Hex } from "../acs/chain.js";
import { review } from "../audit/findings.js";
import { addNeeds, type Desk, foldRecord, type Needs, rejudgeAll } from "../audit/fold.js";
import { headerOf } from "../audit/receipt.js";
import type { RuleSettings } from "../audit/rules/rule.js";
import { addSessionNeeds, dueAt, isPulseDue, type Patience, type Tick, tick } from "../audit/tick.js";
import { newBook, newSession, Workbench } from "../audit/workbench.js";
import { type Header, OWN_SENDER } from "../evidence/frame.js";
import { Batch, type Unstored } from "../ledger/batch.js";
import { ensurePartition } from "../ledger/blocks.js";
import type { Database, Sql } from "../ledger/database.js";
import { writeNotice } from "../ledger/notices.js";
import { settlePulses } from "../ledger/pulse.js";
import { SessionStore, type StoredSession } from "../ledger/sessions.js";
import { thinStanding } from "../ledger/standing.js";
import { Books } from "../ledger/steps.js";
import { type Advance, advanceStreams } from "../ledger/streams.js";
import type { Event, FindingEvent } from "../model/event.js";
import type { Reading } from "../model/fact.js";
import { carrierOf } from "../model/raw.js";
import type { Policy } from "../model/session.js";
import { ErasureScreen } from "./custody/screen.js";

export interface Work {
  /** At most one for each stream. */
  advances: Advance[];
  readings: Reading[];
  tick?: { now: Tick; sessionIds: string[] };
}

export interface Committed {
  /** The streams whose records were stored. */
  moved: Set<string>;
  counts: Batch["counts"];
  /** Undefined if there was nothing to add to the log. */
  seq: number | undefined;
  /** The batch's. It tells the batch from one that gets the same `seq` after a restore. */
  time: number;
  events: Event[];
}

/** Ends a transaction that was run only to see whether it would fail. */
class Rehearsed extends Error {}

/** One transaction: a batch's records, their events and the sources' positions, all or nothing. */
export class Committer {
  readonly #sessions = new SessionStore();
  readonly #screen = new ErasureScreen();

  constructor(
    private readonly database: Database,
    private readonly policy: Policy,
    private readonly patience: Patience,
    private readonly rules?: RuleSettings,
  ) {}

  async commit(work: Work): Promise<Committed> {
    const batch = await this.#newBatch(work);
    const { sessions, ...result } = await this.database.transaction((sql) => this.#run(sql, work, batch));
    this.#sessions.keep(sessions);
    return { ...result, time: batch.time, counts: batch.counts, events: batch.events };
  }

  /** Rejects as `commit` would, and stores nothing. */
  async rehearse(work: Work): Promise<void> {
    const batch = await this.#newBatch(work);
    await this.database
      .transaction((sql) => this.#run(sql, work, batch).then(() => Promise.reject(new Rehearsed())))
      .catch((error) => error instanceof Rehearsed || Promise.reject(error));
  }

  async #newBatch(work: Work): Promise<Batch> {
    const batch = new Batch(Date.now(), { tick: work.tick?.now });
    await ensurePartition(this.database, batch.time);
    return batch;
  }

  async #run(sql: Sql, work: Work, batch: Batch) {
    const screen = this.#screen;
    await screen.refresh(sql);
    const moved = await advanceStreams(
      sql,
      work.advances.map((advance) => screen.scrub(advance)),
    );
    for (const { stream, resent } of work.advances) if (moved.has(stream)) batch.counts.resent += resent;
    const readings = work.readings.filter(({ raw }) => moved.has(carrierOf(raw).stream));
    const barred = await screen.barred(sql, readings);
    const ticking = work.tick?.sessionIds.filter((id) => !screen.has(id)) ?? [];
    const needs = gatherNeeds(readings, ticking);
    for (const id of needs.keys()) if (screen.has(id)) needs.delete(id);
    const locked =
      needs.size > 0 ? await this.#sessions.lock(sql, [...needs.keys()]) : new Map<string, StoredSession>();
    const known = new Map<number, Needs>();
    for (const [id, wanted] of needs) {
      const { key, revision, session } = required(locked, id);
      addSessionNeeds(session, wanted, work.tick?.now, this.patience);
      if (revision > 0) known.set(key, wanted);
    }
    const books = await Books.load(sql, known);

    const benches = new Map<string, Workbench>();
    for (const [id, stored] of locked) {
      const emit = (event: Event) => {
        batch.events.push(event);
        if (event.kind === "finding") batch.append(stored, ownRecord(event, stored, batch.time));
      };
      benches.set(id, new Workbench(stored.session, books.of(stored.key), emit, this.rules));
    }
    const before = [...locked.values()].flatMap(({ key, revision, session: { id, terms, unguarded } }) =>
      revision > 0 && !(terms && unguarded) ? { key, bench: required(benches, id), terms, unguarded } : [],
    );
    for (const reading of readings) this.#fold(reading, barred.has(reading), batch, locked, benches);
    for (const { key, bench, terms, unguarded } of before) {
      if (bench.session.terms === terms && bench.session.unguarded === unguarded) continue;
      for await (const page of books.others(sql, key)) {
        const rest = new Workbench(bench.session, page.of(key), bench.emit, this.rules);
        rejudgeAll(rest, terms);
        await page.save(sql, [[key, rest]]);
      }
      review(bench);
    }
    if (work.tick) {
      const { now } = work.tick;
      const due = ticking
        .map((id) => required(locked, id))
        .filter((one) => isPulseDue(one.session, now, this.patience));
      await settlePulses(sql, due);
      for (const id of ticking) tick(required(benches, id), now, this.patience);
    }
    for (const stored of locked.values()) {
      const due = dueAt(stored.session, this.patience);
      const standing = work.tick ? undefined : stored.dueAt;
      stored.dueAt = due === undefined ? undefined : Math.min(due, standing ?? due);
    }

    batch.pack();
    const sessions = [...locked.values()];
    const summaries = await this.#sessions.save(sql, sessions);
    await books.save(
      sql,
      sessions.map(({ key, session }) => [key, required(benches, session.id)]),
    );
    await thinStanding(sql, batch.events);
    const seq = await batch.write(sql, summaries);
    for (const alarm of screen.alarms(barred)) await writeNotice(sql, alarm);
    return { moved, sessions, seq };
  }

  #fold(
    reading: Reading,
    isBarred: boolean,
    batch: Batch,
    locked: Map<string, StoredSession>,
    benches: Map<string, Workbench>,
  ): void {
    const { raw, problem } = reading;
    const facts = isBarred ? reading.facts.filter(({ sessionId }) => !this.#screen.has(sessionId)) : reading.facts;
    const isWhole = facts.length === reading.facts.length;
    let record: Unstored | undefined;
    const desk: Desk = {
      // A parent's record can still name an erased subagent.
      bench: (id) => (this.#screen.has(id) ? new Workbench(newSession(id), newBook()) : required(benches, id)),
      append: (id) => {
        const stored = required(locked, id);
        stored.lastStream = raw.origin.stream;
        record ??= (isBarred ? digestAlone : asReceived)(headerOf(reading, this.policy), raw.bytes);
        return batch.append(stored, record);
      },
    };
    if (raw.releases) batch.release(raw.releases);
    if (!foldRecord(isWhole ? reading : { ...reading, facts }, this.policy, desk)) {
      batch.counts.resent++;
      return;
    }
    if (facts.length > 0) batch.counts.records++;
    if (isBarred) batch.withhold(raw);
    else if (problem) batch.quarantine(raw, problem);
  }
}

function gatherNeeds(readings: Reading[], sessionIds: string[]): Map<string, Needs> {
  const all = new Map<string, Needs>();
  const needsOf = (id: string) => {
    let needs = all.get(id);
    if (!needs) {
      needs = { facts: 0, pairs: new Set(), memos: new Set() };
      all.set(id, needs);
    }
    return needs;
  };
  for (const id of sessionIds) needsOf(id);
  for (const { facts } of readings) for (const fact of facts) addNeeds(fact, needsOf);
  return all;
}

const asReceived = (header: string, bytes: Buffer): Unstored => ({ header, bytes });

/** For the other sessions of a record that holds messages of an erased one: they are audited, but cannot be again. */
const digestAlone = (header: string, bytes: Buffer): Unstored => ({
  header: JSON.stringify({ ...JSON.parse(header), digest_only: true } satisfies Header),
  bytes: Buffer.from(sha256Hex(bytes)),
});

/** A finding joins its session's trail, so that removing it shows like removing any other record. */
function ownRecord(finding: FindingEvent, { records }: StoredSession, time: number): Unstored {
  const header: Header = { stream: "findings", position: records + 1, sender: OWN_SENDER, received_at: time };
  return { header: JSON.stringify(header), bytes: Buffer.from(JSON.stringify(finding)), finding };
}

function required<Value>(sessions: Map<string, Value>, id: string): Value {
  const value = sessions.get(id);
  if (value === undefined) throw new Error("a session of the batch could not be locked");
  return value;
}
