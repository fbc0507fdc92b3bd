import { overloaded } from "./refusal.js";

/** One request's part of the budget. */
export interface Hold {
  /** Throws a 429 refusal if there is no room. */
  take(bytes: number): void;
  release(): void;
}

/** Bounds the bytes that requests hold until they are stored. One sender gets half, so it cannot shut others out. */
export class Budget {
  #used = 0;
  readonly #bySender = new Map<string, number>();

  constructor(private readonly limit: number) {}

  hold(sender: string): Hold {
    let held = 0;
    const add = (bytes: number) => {
      held += bytes;
      this.#used += bytes;
      const total = (this.#bySender.get(sender) ?? 0) + bytes;
      if (total > 0) this.#bySender.set(sender, total);
      else this.#bySender.delete(sender);
    };
    return {
      take: (bytes) => {
        const senders = this.#bySender.get(sender) ?? 0;
        // A request that is alone always fits, or a large one would be told to come back for ever.
        const overAll = this.#used > held && this.#used + bytes > this.limit;
        const overShare = senders > held && senders + bytes > this.limit / 2;
        if (overAll || overShare) throw overloaded();
        add(bytes);
      },
      release: () => add(-held),
    };
  }
}
