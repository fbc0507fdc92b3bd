import { randomUUID } from "node:crypto";
import {
  advanceCursor,
  type Cursor,
  cursorOf,
  LEASE_MS,
  leaseSink,
  noteSinkError,
  type Position,
  type Progress,
  releaseSink,
} from "../ledger/cursors.js";
import type { Database } from "../ledger/database.js";
import { reasonOf } from "../model/errors.js";
import type { Log } from "../model/log.js";
import { label } from "../model/text.js";
import type { Sink } from "../sinks/sink.js";
import type { EventFeed } from "./event-feed.js";
import { backOffMs, pause } from "./waking.js";

/** How often a sink that is caught up looks for other workers' batches. */
const POLL_MS = 250;
const MAX_BACK_OFF_MS = 10_000;

/** One event's items. They are sent, counted and set aside together. */
interface Parcel extends Position {
  items: unknown[];
}

/** Another worker has taken the sink over, or this one is stopping. */
class Interrupted extends Error {}

/** The one delivery loop: at least once, in ledger order, on a cursor of the sink's own. */
export class Delivery {
  readonly #holder = randomUUID();
  #leasedAt = 0;
  #failures = 0;
  /** Since when, and why, nothing has got through. */
  trouble: { since: number; reason: string; held: boolean } | undefined;

  constructor(
    readonly sink: Sink,
    private readonly database: Database,
    private readonly feed: EventFeed,
    private readonly log: Log,
  ) {}

  /** Never rejects. */
  async run(stopped: AbortSignal): Promise<void> {
    while (!stopped.aborted) {
      try {
        const cursor = await this.#lease();
        if (cursor) await this.#deliverFrom(cursor, stopped);
        else await pause(POLL_MS * 4, stopped);
      } catch (error) {
        if (!(error instanceof Interrupted)) await this.#suffer(`the ledger: ${reasonOf(error)}`, false, stopped);
      }
    }
    await releaseSink(this.database, this.sink.name, this.#holder).catch(() => {});
  }

  async hasReached(seq: number): Promise<boolean> {
    return ((await cursorOf(this.database, this.sink.name))?.seq ?? -1) >= seq;
  }

  async #lease(): Promise<Cursor | undefined> {
    this.#leasedAt = Date.now();
    return leaseSink(this.database, this.sink.name, this.#holder);
  }

  async #keepLease(cursor: Cursor, stopped: AbortSignal): Promise<void> {
    if (stopped.aborted) throw new Interrupted();
    if (Date.now() - this.#leasedAt < LEASE_MS / 4) return;
    const stored = await this.#lease();
    if (stored?.seq !== cursor.seq || stored.event !== cursor.event) throw new Interrupted();
  }

  async #deliverFrom(cursor: Cursor, stopped: AbortSignal): Promise<never> {
    const { limits } = this.sink;
    for (;;) {
      await this.#keepLease(cursor, stopped);
      const first = { ...cursor };
      const batches = await this.feed.from(first.seq);
      if (batches.length === 0) {
        await this.feed.waitForBatch(POLL_MS);
        continue;
      }
      let load = { parcels: [] as Parcel[], items: 0, bytes: 0, filtered: 0 };
      for (const [offset, events] of batches.entries()) {
        const seq = first.seq + offset;
        for (const [event, content] of events.entries()) {
          if (offset === 0 && event < first.event) continue;
          const items = this.sink.encode(content);
          const bytes = items.reduce<number>((sum, item) => sum + this.sink.sizeOf(item), 0);
          if (load.items > 0 && (load.items + items.length > limits.items || load.bytes + bytes > limits.bytes)) {
            await this.#ship(load, cursor, { seq, event }, stopped);
            load = { parcels: [], items: 0, bytes: 0, filtered: 0 };
          }
          if (items.length === 0) load.filtered++;
          else load.parcels.push({ seq, event, items });
          load.items += items.length;
          load.bytes += bytes;
        }
      }
      await this.#ship(load, cursor, { seq: first.seq + batches.length, event: 0 }, stopped);
    }
  }

  /** Sends a load, and then moves `cursor`, here and in the ledger, to `next`. */
  async #ship(load: { parcels: Parcel[]; filtered: number }, cursor: Cursor, next: Position, stopped: AbortSignal) {
    const progress: Progress = { delivered: 0, filtered: load.filtered, items: 0, setAside: [] };
    if (load.parcels.length > 0) await this.#send(load.parcels, cursor, progress, stopped);
    const moved = await advanceCursor(this.database, this.sink.name, cursor, { ...cursor, ...next }, progress);
    if (!moved) throw new Interrupted();
    Object.assign(cursor, next);
    const [refused] = progress.setAside;
    if (refused)
      this.log.error(`The sink ${this.sink.name} refused events for good, which are set aside: ${refused.reason}`);
    if (this.trouble) this.log.info(`The sink ${this.sink.name} takes events again.`);
    this.trouble = undefined;
    this.#failures = 0;
  }

  async #send(parcels: Parcel[], cursor: Cursor, progress: Progress, stopped: AbortSignal): Promise<void> {
    const items = parcels.flatMap((parcel) => parcel.items);
    const setAside = ({ seq, event }: Position, count: number, reason: string) =>
      progress.setAside.push({ seq, event, count, reason: label(reason, 1024) });
    for (;;) {
      await this.#keepLease(cursor, stopped);
      const result = await this.sink.send(items, cursor.bookmark ?? undefined);
      if (result.status === "delivered") {
        const { count = 0, reason = "", indexes } = result.refused ?? {};
        const owners = indexes ? parcels.flatMap((parcel) => parcel.items.map(() => parcel)) : [];
        const named = new Set(indexes?.flatMap((index) => owners[index] ?? []));
        const refused = indexes ? named.size : Math.min(count, parcels.length);
        for (const parcel of named) setAside(parcel, 1, reason);
        if (!indexes && refused > 0 && parcels[0]) setAside(parcels[0], refused, reason);
        progress.delivered += parcels.length - refused;
        progress.items += items.length - Math.min(count, items.length);
        cursor.bookmark = result.bookmark ?? cursor.bookmark;
        return;
      }
      if (result.status === "refused") {
        if (parcels.length === 1 && parcels[0]) return void setAside(parcels[0], 1, result.reason);
        await this.#send(parcels.slice(0, parcels.length >> 1), cursor, progress, stopped);
        return this.#send(parcels.slice(parcels.length >> 1), cursor, progress, stopped);
      }
      await this.#suffer(result.reason, result.status === "hold", stopped, "afterMs" in result ? result.afterMs : 0);
    }
  }

  async #suffer(cause: string, held: boolean, stopped: AbortSignal, afterMs = 0): Promise<void> {
    const reason = label(cause, 1024);
    if (this.trouble?.held !== held || this.#failures % 30 === 0) {
      this.log[held ? "error" : "warn"](`The sink ${this.sink.name} is not delivering, and its events wait: ${reason}`);
    }
    this.trouble = { since: this.trouble?.since ?? Date.now(), reason, held };
    await noteSinkError(this.database, this.sink.name, reason, held).catch(() => {});
    await pause(Math.max(afterMs, backOffMs(this.#failures++, MAX_BACK_OFF_MS)), stopped);
  }
}
