import { randomUUID } from "node:crypto";
import { bidForSink, type Cursor, LEASE_MS, leaseSink, releaseSink } from "../../ledger/cursors.js";
import type { Database } from "../../ledger/database.js";
import { pause } from "../waking.js";

const RENEW_MS = LEASE_MS / 4;

/** One spell of delivering to a sink. */
export interface Lease {
  /** The holder keeps it up to date. */
  cursor: Cursor;
  /** Aborted when the worker stops, or the sink has gone to another worker. */
  lost: AbortSignal;
  /** Another worker stands ready. */
  isWanted(): boolean;
  /** True if the sink should now go to a worker that has fewer. The caller must then end the lease. */
  claimHandOver(): boolean;
  end(): Promise<void>;
}

/** The sinks that one worker delivers to. Workers even them out by bidding for each other's. */
export class Leases {
  readonly holder = randomUUID();
  #count = 0;
  #handedOverAt = 0;

  /** A command that soon ends does not `bid`: it takes only sinks that are free. */
  constructor(
    private readonly database: Database,
    private readonly bids: boolean,
  ) {}

  async take(sink: string, stopped: AbortSignal): Promise<Lease | undefined> {
    const { database, holder } = this;
    const cursor = await leaseSink(database, sink, holder);
    if (!cursor) {
      if (this.bids) await bidForSink(database, sink, holder, this.#count);
      return undefined;
    }
    this.#count++;
    const [lost, ended] = [new AbortController(), new AbortController()];
    const lose = () => lost.abort();
    stopped.addEventListener("abort", lose);
    if (stopped.aborted) lose();
    let bidderSinks: number | null = null;

    // On a timer of its own, so that neither a slow backend nor a long back-off lets the lease run out.
    const renewing = (async () => {
      for (await pause(RENEW_MS, ended.signal); !ended.signal.aborted; await pause(RENEW_MS, ended.signal)) {
        const reached = { ...cursor };
        const renewed = await leaseSink(database, sink, holder).catch(() => null);
        if (renewed === undefined) return lose();
        // A restore has taken the cursor back. The holder would wait for batches that it takes for the next ones.
        if (renewed && (renewed.seq - reached.seq || renewed.event - reached.event) < 0) return lose();
        bidderSinks = renewed?.bidder_sinks ?? null;
      }
    })();

    return {
      cursor,
      lost: lost.signal,
      isWanted: () => bidderSinks !== null,
      claimHandOver: () => {
        // One at a time: a bid shows the last hand-over only after a while.
        if (bidderSinks === null || bidderSinks > this.#count - 2 || Date.now() - this.#handedOverAt < LEASE_MS / 2)
          return false;
        this.#handedOverAt = Date.now();
        return true;
      },
      end: async () => {
        this.#count--;
        stopped.removeEventListener("abort", lose);
        ended.abort();
        await renewing;
        await releaseSink(database, sink, holder).catch(() => {});
      },
    };
  }
}
