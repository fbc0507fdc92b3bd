import {
  batchCount,
  batchesOf,
  countOf,
  firstBatchSince,
  lastSetAsideId,
  openSetAside,
  type Position,
  type Progress,
  type SetAside,
  type Settlement,
  settleSetAside,
} from "../../ledger/cursors.js";
import type { Database } from "../../ledger/database.js";
import { readEvents } from "../../ledger/events.js";
import { UserError } from "../../model/errors.js";
import type { Event } from "../../model/event.js";
import type { Log } from "../../model/log.js";
import { quoted } from "../../model/text.js";
import type { ConfiguredSink } from "../../sinks/policy.js";
import type { Setback } from "../../sinks/sink.js";
import { pause } from "../waking.js";
import { Courier } from "./courier.js";
import { type Entry, entriesOf, loadsOf } from "./loads.js";
import { Trouble } from "./trouble.js";

// A replay takes no lease and moves no cursor, so the workers go on beside it.

/** With nothing set, every event. Times are the events' own, in epoch milliseconds; `until` is exclusive. */
export interface Selection {
  since?: number;
  until?: number;
  sessionIds?: string[];
}

/** In events, except for `items`. */
export interface Replayed {
  delivered: number;
  filtered: number;
  refused: number;
  items: number;
  last_refusal: string | null;
}

/** Of batches. `end` is exclusive. */
type Run = [first: number, end: number];

const PATIENCE_MS = 60_000;
/** A producer's clock may be ahead of ours by this much, and its events are still found by their time. */
const CLOCK_AHEAD_MS = 24 * 3_600_000;

export class Replayer {
  readonly totals: Replayed = { delivered: 0, filtered: 0, refused: 0, items: 0, last_refusal: null };
  readonly #courier: Courier;
  readonly #trouble: Trouble;

  constructor(
    private readonly sink: ConfiguredSink,
    private readonly database: Database,
    log: Log,
    private readonly onProgress: (totals: Replayed) => void = () => {},
  ) {
    // A fault that would be an alarm ends the replay, and is reported then.
    this.#trouble = new Trouble(sink.name, { ...log, error: () => {} });
    this.#courier = new Courier(sink, { mayGoOn() {}, suffer: (setback) => this.#suffer(setback) }, undefined, true);
  }

  /** Sends the selected events that the ledger holds now. */
  async send(selection: Selection): Promise<void> {
    const { since = 0, until = Number.POSITIVE_INFINITY, sessionIds } = selection;
    const isSelected = (event: Event) =>
      event.time >= since &&
      event.time < until &&
      (!sessionIds || (event.kind !== "checkpoint" && sessionIds.includes(event.sessionId ?? "")));
    for await (const entries of this.#read(await this.#runs(selection))) {
      const { delivered, filtered, items, setAside } = await this.#carry(
        entries.filter(({ body }) => body && isSelected(body)),
      );
      this.#add({ delivered, filtered, items, refused: countOf(setAside), reason: setAside.at(-1)?.reason ?? "" });
    }
  }

  /** Sends what is set aside now, and corrects the sink's counts. */
  async sendSetAside(): Promise<void> {
    const { database, sink } = this;
    const lastId = await lastSetAsideId(database);
    let read = { seq: -1, end: -1, entries: [] as Entry[] };
    for (let afterId = 0; ; ) {
      const rows = await openSetAside(database, sink.name, afterId, lastId);
      if (rows.length === 0) return;
      for (const row of rows) {
        if (row.seq < read.seq || row.last_seq >= read.end) {
          read = { seq: row.seq, end: row.last_seq + 1, entries: [] };
          for await (const entries of this.#read([[read.seq, read.end]])) read.entries = read.entries.concat(entries);
        }
        const last = { seq: row.last_seq, event: row.last_event };
        const entries = read.entries.filter((entry) => !isBefore(entry, row) && !isBefore(last, entry));
        if (entries.length === 0) throw new Error(`the events of batch ${row.seq} are missing from the ledger`);
        const settlement = settle(row, await this.#carry(entries));
        await settleSetAside(database, sink.name, [settlement]);
        this.#add(settlement);
        afterId = row.id;
      }
    }
  }

  async #suffer(setback: Setback): Promise<void> {
    const { reason, held, waitMs } = this.#trouble.note(setback);
    if (held || Date.now() + waitMs - (this.#trouble.current?.since ?? 0) > PATIENCE_MS) {
      throw new UserError(`The replay to ${this.sink.name} stopped after ${this.totals.delivered} events: ${reason}`);
    }
    await pause(waitMs);
  }

  /** The runs of batches that can hold selected events, in order. */
  async #runs({ since, sessionIds }: Selection): Promise<Run[]> {
    const { database } = this;
    if (!sessionIds) {
      const end = await batchCount(database);
      return [[since === undefined ? 0 : ((await firstBatchSince(database, since - CLOCK_AHEAD_MS)) ?? end), end]];
    }
    const batches = new Set<number>();
    for (const id of sessionIds) {
      const own = await batchesOf(database, id);
      if (!own) throw new UserError(`The ledger has no session ${quoted(id)}.`);
      for (const seq of own) batches.add(seq);
    }
    const runs: Run[] = [];
    for (const seq of [...batches].sort((a, b) => a - b)) {
      const last = runs.at(-1);
      if (last?.[1] === seq) last[1]++;
      else runs.push([seq, seq + 1]);
    }
    return runs;
  }

  async *#read(runs: Run[]): AsyncGenerator<Entry[]> {
    for (const [first, end] of runs) {
      for (let seq = first; seq < end; ) {
        const batches = (await readEvents(this.database, seq, Math.min(end - seq, 500))).map(({ events }) => events);
        if (batches.length === 0) throw new Error(`the events of batch ${seq} are missing from the ledger`);
        yield entriesOf(batches, { seq, event: 0 });
        seq += batches.length;
      }
    }
  }

  async #carry(entries: Entry[]): Promise<Progress> {
    const sum: Progress = { delivered: 0, filtered: 0, items: 0, setAside: [] };
    for await (const load of loadsOf(entries, this.sink, this.database)) {
      const progress = await this.#courier.carry(load);
      this.#trouble.end();
      for (const name of ["delivered", "filtered", "items"] as const) sum[name] += progress[name];
      sum.setAside.push(...progress.setAside);
    }
    return sum;
  }

  #add(counts: Omit<Settlement, "id">): void {
    for (const name of ["delivered", "filtered", "refused", "items"] as const) this.totals[name] += counts[name];
    if (counts.refused > 0) this.totals.last_refusal = counts.reason;
    this.onProgress(this.totals);
  }
}

const isBefore = (a: Position, b: Position) => a.seq < b.seq || (a.seq === b.seq && a.event < b.event);

/** A row can span events that were delivered the first time. They are sent again, but not counted again. */
function settle({ id, count, reason }: SetAside & { id: number }, progress: Progress): Settlement {
  const refused = Math.min(count, countOf(progress.setAside));
  const delivered = Math.min(count - refused, progress.delivered);
  const items = delivered === 0 ? 0 : Math.round((progress.items * delivered) / progress.delivered);
  return {
    id,
    refused,
    delivered,
    filtered: count - refused - delivered,
    items,
    reason: progress.setAside.at(-1)?.reason ?? reason,
  };
}
