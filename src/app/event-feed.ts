import { LRUCache } from "lru-cache";
import type { Database } from "../ledger/database.js";
import { type BatchEvents, readEvents } from "../ledger/events.js";
import { Waker } from "./waking.js";

const SHARED_EVENTS = 12_000;
/** A batch number is used again after a restore, so a batch is shared only while it is new. */
const SHARED_MS = 5000;

/** The ledger's events in order. Sinks that are caught up share this worker's latest batches in memory. */
export class EventFeed {
  readonly #recent = new LRUCache<number, BatchEvents>({
    maxSize: SHARED_EVENTS,
    sizeCalculation: ({ events }) => events.length + 1,
    ttl: SHARED_MS,
  });
  readonly #waker = new Waker();

  constructor(private readonly database: Database) {}

  add(seq: number, batch: BatchEvents): void {
    this.#recent.set(seq, batch);
    this.#waker.wake();
  }

  /** The events of the batch `seq` and perhaps of some after it. Empty if that batch does not exist yet. */
  async batchesFrom(seq: number): Promise<BatchEvents[]> {
    const batches: BatchEvents[] = [];
    for (let batch = this.#recent.peek(seq); batch; batch = this.#recent.peek(seq + batches.length))
      batches.push(batch);
    return batches.length > 0 ? batches : readEvents(this.database, seq);
  }

  async from(seq: number): Promise<BatchEvents["events"][]> {
    return (await this.batchesFrom(seq)).map(({ events }) => events);
  }

  /** For when the shared batches may not be the ledger's any more. */
  forget(): void {
    this.#recent.clear();
  }

  async waitForBatch(seq: number, limitMs: number): Promise<void> {
    if (!this.#recent.has(seq)) await this.#waker.wait(limitMs);
  }
}
