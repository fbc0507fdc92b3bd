import { extended } from "../../acs/json.js";
import type { Intake } from "../../model/intake.js";
import { Budget, type Hold } from "./budget.js";
import type { Shipment } from "./parcel.js";
import { overloaded, Refusal, unavailable } from "./refusal.js";
import { SenderStream, type Unplaced } from "./sender-stream.js";
import type { HttpSettings } from "./settings.js";

const MEGABYTE = 1024 * 1024;
/** What a request costs in memory beyond its body. It also bounds how many can wait. */
const REQUEST_OVERHEAD_BYTES = 16 * 1024;
/** A large body gets longer, or it would be refused however often it came. */
const STORE_MS_PER_MEGABYTE = 500;

export type Delivery = { records: Unplaced[] } | Shipment;

/** Takes requests' records to the ledger, within bounds on memory and on the wait. */
export class Receiver {
  readonly #budget: Budget;
  readonly #senders = new Map<string, SenderStream>();
  readonly #shipping = new Set<string>();
  /** Requests that were told to come back, and whose records the ledger still has in hand. */
  #overdue = 0;

  constructor(
    private readonly intake: Intake,
    private readonly settings: HttpSettings,
  ) {
    this.#budget = new Budget(settings.max_buffered_megabytes * MEGABYTE);
  }

  /** Resolves, with their number, once the records that `read` gives are durable. */
  async receive(sender: string, read: (hold: Hold) => Promise<Delivery>): Promise<number> {
    if (this.#overdue > 0) throw unavailable();
    const hold = this.#budget.hold(sender);
    let storing: Promise<unknown> = Promise.resolve();
    try {
      hold.take(REQUEST_OVERHEAD_BYTES);
      const delivery = await read(hold);
      const { records } = delivery;
      if (records.length === 0) return 0;
      const abandoned = new AbortController();
      storing =
        "carrier" in delivery ? this.#storeShipped(delivery) : this.#streamOf(sender).store(records, abandoned.signal);
      await this.#inTime(storing, records, abandoned);
      return records.length;
    } finally {
      // The memory is in use for as long as the ledger has the records, whatever the sender was told.
      storing.then(hold.release, hold.release);
    }
  }

  #inTime(storing: Promise<unknown>, records: Unplaced[], abandoned: AbortController): Promise<unknown> {
    const megabytes = records.reduce((sum, { bytes }) => sum + bytes.length, 0) / MEGABYTE;
    return new Promise((resolve, reject) => {
      const giveUp = () => {
        this.#overdue++;
        abandoned.abort();
        reject(unavailable());
      };
      const timer = setTimeout(giveUp, this.settings.store_timeout_seconds * 1000 + megabytes * STORE_MS_PER_MEGABYTE);
      storing
        .then(resolve, (error) => reject(error instanceof Refusal ? error : unavailable()))
        .finally(() => {
          clearTimeout(timer);
          if (abandoned.signal.aborted) this.#overdue--;
        });
    });
  }

  #streamOf(sender: string): SenderStream {
    const stream = this.#senders.get(sender) ?? new SenderStream(this.intake, sender);
    this.#senders.set(sender, stream);
    return stream;
  }

  /**
   * Each shipped file has a stream that carries its parcels, and remembers which lines it has had. It is opened for
   * each parcel, because the one before may have gone to another worker.
   */
  async #storeShipped({ carrier: stream, records }: Shipment): Promise<void> {
    if (this.#shipping.has(stream)) throw overloaded();
    this.#shipping.add(stream);
    try {
      const writer = await this.intake.open(stream);
      let next = writer.committed ?? 0;
      const carried = records.map((record) => extended(record, { via: { stream, position: next++ } }));
      await writer.write(carried, next);
      await writer.flush();
    } finally {
      this.#shipping.delete(stream);
    }
  }
}
