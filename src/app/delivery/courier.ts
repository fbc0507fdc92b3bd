import { countOf, type Progress } from "../../ledger/cursors.js";
import type { SendResult, Setback, Sink } from "../../sinks/sink.js";
import { type Load, type Parcel, setAside } from "./loads.js";

/** So many events refused in a row, and the fault is more likely the backend's than theirs. */
const SUSPICIOUS_REFUSALS = 16;

/** What the one who sends decides. */
export interface Errand {
  /** Waits before the next try, or rejects to give up. */
  suffer(setback: Setback): Promise<void>;
  /** Rejects if nothing more may be sent. */
  mayGoOn(): void;
  /**
   * Some other event, to tell a backend that refuses everything from events that are all at fault.
   * Without this, whatever is refused is set aside.
   */
  witness?(): Promise<Parcel | undefined>;
}

interface Tally extends Progress {
  /** Of refusals with nothing accepted, after which the load is given up for now. */
  patience: number;
}

/** Gets loads to a backend: it retries, and splits a refused request until the events at fault are found. */
export class Courier {
  #refusedInRow: number;

  /** A backend that has never taken an event is not `proven`, and gets no benefit of the doubt. */
  constructor(
    private readonly sink: Sink,
    private readonly errand: Errand,
    public bookmark: string | undefined,
    proven: boolean,
  ) {
    this.#refusedInRow = proven ? 0 : SUSPICIOUS_REFUSALS;
  }

  /** Accounts for every event of the load. */
  async carry({ parcels, filtered, unencodable }: Load): Promise<Progress> {
    for (let trusted = !this.errand.witness; ; ) {
      const patience = trusted ? Number.POSITIVE_INFINITY : SUSPICIOUS_REFUSALS;
      const tally: Tally = { delivered: 0, filtered, items: 0, setAside: [], patience };
      if (parcels.length > 0) await this.#sendSplitting(parcels, tally);
      const [refusal] = tally.setAside;
      const inRow = tally.items > 0 ? 0 : this.#refusedInRow + countOf(tally.setAside);
      if (trusted || !refusal || inRow < SUSPICIOUS_REFUSALS) {
        this.#refusedInRow = trusted ? 0 : inRow;
        return { ...tally, setAside: [...unencodable, ...tally.setAside] };
      }
      trusted = await this.#takesAnother(parcels);
      if (!trusted) await this.errand.suffer({ status: "hold", reason: `It refuses every event: ${refusal.reason}` });
    }
  }

  async #takesAnother(parcels: Parcel[]): Promise<boolean> {
    const other = await this.errand.witness?.();
    for (const parcel of [parcels[Math.floor(Math.random() * parcels.length)], other]) {
      const result = parcel && (await this.#send(parcel.items));
      if (parcel && result?.status === "delivered" && (result.refused?.count ?? 0) < parcel.items.length) return true;
    }
    return false;
  }

  async #sendSplitting(parcels: Parcel[], tally: Tally): Promise<void> {
    const [first] = parcels;
    if (!first || (tally.items === 0 && tally.setAside.length >= tally.patience)) return;
    const result = await this.#send(parcels.flatMap(({ items }) => items));
    if (result.status === "delivered") {
      this.bookmark = result.bookmark ?? this.bookmark;
      count(parcels, result.refused, tally);
    } else if (parcels.length === 1) {
      tally.setAside.push(setAside(first, first, 1, result.reason));
    } else {
      await this.#sendSplitting(parcels.slice(0, parcels.length >> 1), tally);
      await this.#sendSplitting(parcels.slice(parcels.length >> 1), tally);
    }
  }

  async #send(items: unknown[]): Promise<Exclude<SendResult, Setback>> {
    for (;;) {
      this.errand.mayGoOn();
      const result = await this.sink.send(items, this.bookmark).catch(
        // The error's message could quote an item or a token.
        (error): Setback => ({ status: "hold", reason: `Sending raised ${error?.name}. Please report this.` }),
      );
      if (result.status === "delivered" || result.status === "refused") return result;
      await this.errand.suffer(result);
    }
  }
}

function count(parcels: Parcel[], refused: Extract<SendResult, { status: "delivered" }>["refused"], tally: Tally) {
  const owners = parcels.flatMap((parcel) => parcel.items.map(() => parcel));
  const { count: items = 0, reason = "", indexes = [] } = refused ?? {};
  const named = indexes.flatMap((index) => owners[index] ?? []);
  const [first, last] = [parcels[0], parcels.at(-1)];
  // Unless the backend names every item that it refused, any of the events may be among them.
  const refusals =
    named.length < items && first && last
      ? [setAside(first, last, Math.min(items, parcels.length), reason)]
      : [...new Set(named)].map((parcel) => setAside(parcel, parcel, 1, reason));
  tally.setAside.push(...refusals);
  tally.delivered += parcels.length - countOf(refusals);
  tally.items += Math.max(0, owners.length - items);
}
