import {
  advanceCursor,
  batchCount,
  countOf,
  noteSinkError,
  noteSinkWell,
  registerSink,
  standingOf,
} from "../ledger/cursors.js";
import type { Database } from "../ledger/database.js";
import { reasonOf } from "../model/errors.js";
import type { Log } from "../model/log.js";
import type { ConfiguredSink } from "../sinks/policy.js";
import type { Setback } from "../sinks/sink.js";
import { Courier, type Errand } from "./delivery/courier.js";
import type { Lease, Leases } from "./delivery/leases.js";
import { entriesOf, loadsOf, type Parcel } from "./delivery/loads.js";
import { Trouble } from "./delivery/trouble.js";
import type { EventFeed } from "./event-feed.js";
import { pause } from "./waking.js";

/** How often a sink that is caught up looks for other workers' batches. */
const POLL_MS = 250;
const LEASE_POLL_MS = 1000;
/** After failing for so long, a worker lets another try: the fault may be in its own network. */
const LONGEST_FAILING_MS = 120_000;
/** How far back from the ledger's end an event is looked for that the backend might take. */
const WITNESS_BATCHES = 4;

/** The lease is over: the sink has gone, or is to go, to another worker, or this one is stopping. */
class Interrupted extends Error {}

export interface Surroundings {
  database: Database;
  feed: EventFeed;
  leases: Leases;
  log: Log;
}

/** The one delivery loop: at least once, in ledger order, on a cursor of the sink's own. */
export class Delivery {
  readonly #trouble: Trouble;

  constructor(
    readonly sink: ConfiguredSink,
    private readonly around: Surroundings,
  ) {
    this.#trouble = new Trouble(sink.name, around.log);
  }

  register(): Promise<void> {
    return registerSink(this.around.database, this.sink.name, Boolean(this.sink.policy?.startsNow));
  }

  /** Never rejects. */
  async run(stopped: AbortSignal): Promise<void> {
    while (!stopped.aborted) {
      let lease: Lease | undefined;
      try {
        lease = await this.around.leases.take(this.sink.name, stopped);
        if (lease) await this.#deliver(lease);
        this.#trouble.forget();
        // A restored database may not know the sink.
        await this.register();
        await pause(LEASE_POLL_MS, stopped);
      } catch (error) {
        if (error instanceof Interrupted) this.#trouble.forget();
        else await this.#suffer({ status: "retry", reason: `the ledger: ${reasonOf(error)}` }, stopped);
      } finally {
        await lease?.end();
      }
    }
  }

  /** Waits until the sink, under whichever worker, has had the first `batches`. Else resolves with why it has not. */
  async reach(batches: number, patienceMs: number): Promise<string | undefined> {
    for (const began = Date.now(); ; await pause(20)) {
      const standing = await standingOf(this.around.database, this.sink.name);
      if (standing && standing.seq >= batches) return undefined;
      const own = this.#trouble.current;
      if (own && (own.held || Date.now() - own.since > patienceMs)) return own.reason;
      if (own || !standing || standing.failing_ms === null) continue;
      // Another worker's. An error from before this wait may be from a run whose fault has been put right.
      const isFresh = (standing.error_age_ms ?? 0) < Date.now() - began;
      if (isFresh && (standing.held || standing.failing_ms > patienceMs)) return standing.last_error ?? "";
    }
  }

  async #deliver(lease: Lease): Promise<never> {
    const { database, feed, log } = this.around;
    const { sink } = this;
    const { cursor } = lease;
    const errand = this.#errand(lease);
    const courier = new Courier(sink, errand, cursor.bookmark ?? undefined, cursor.delivered > 0);
    for (;;) {
      errand.mayGoOn();
      if (lease.claimHandOver()) throw new Interrupted();
      const batches = await feed.batchesFrom(cursor.seq);
      if (batches.length === 0) {
        if (this.#trouble.current) await noteSinkWell(database, sink.name);
        this.#trouble.end();
        await feed.waitForBatch(cursor.seq, POLL_MS);
        continue;
      }
      const end = { seq: cursor.seq + batches.length, event: 0 };
      const entries = entriesOf(
        batches.map(({ events }) => events),
        cursor,
      );
      for await (const load of loadsOf(entries, sink, database)) {
        const progress = await courier.carry(load);
        const next = { ...cursor, ...(load.next ?? end), bookmark: courier.bookmark ?? null };
        const times = batches.slice(cursor.seq - end.seq).map(({ time }) => time);
        if (!(await advanceCursor(database, sink.name, cursor, next, times, progress))) {
          feed.forget();
          throw new Interrupted();
        }
        Object.assign(cursor, next);
        this.#trouble.end();
        const [refused] = progress.setAside;
        if (refused)
          log.error(`The sink ${sink.name} has set aside ${countOf(progress.setAside)} more: ${refused.reason}`);
      }
    }
  }

  #errand(lease: Lease): Errand {
    const since = Date.now();
    return {
      mayGoOn() {
        if (lease.lost.aborted) throw new Interrupted();
      },
      suffer: async (setback) => {
        await this.#suffer(setback, lease.lost);
        const failingMs = Date.now() - Math.max(since, this.#trouble.current?.since ?? 0);
        if (failingMs > LONGEST_FAILING_MS && lease.isWanted()) throw new Interrupted();
      },
      witness: () => this.#recentParcel(),
    };
  }

  async #recentParcel(): Promise<Parcel | undefined> {
    const { database, feed } = this.around;
    const seq = Math.max(0, (await batchCount(database)) - 1 - Math.floor(Math.random() * WITNESS_BATCHES));
    const entries = entriesOf(await feed.from(seq), { seq, event: 0 });
    let newest: Parcel | undefined;
    for await (const { parcels } of loadsOf(entries, this.sink, database)) newest = parcels.at(-1) ?? newest;
    return newest;
  }

  async #suffer(setback: Setback, interrupted: AbortSignal): Promise<void> {
    const { database, leases } = this.around;
    const { reason, held, waitMs } = this.#trouble.note(setback);
    await noteSinkError(database, this.sink.name, leases.holder, reason, held).catch(() => {});
    await pause(waitMs, interrupted);
  }
}
