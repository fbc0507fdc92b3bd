import { extended } from "../../acs/json.js";
import type { Intake, StreamWriter } from "../../model/intake.js";
import type { Raw } from "../../model/raw.js";
import type { StateStore } from "../../sources/follow/places.js";
import type { Parcel } from "./destination.js";

const PREFIX = "follow:";

/**
 * Writes a follower's lines, and its state after them, to one stream of the ledger. So the state is never ahead of
 * the lines, not even in a ledger that was restored or lost its last commits, and neither waits for the other.
 */
export class LedgerStore implements StateStore {
  #next: number;
  #isBehind = true;
  /** At first, the store that this one replaces may have been asked for its ends. */
  #isAwaited = true;

  private constructor(
    private readonly stream: string,
    private readonly writer: StreamWriter,
    /** Counts the times that a backlog was worked off, since nothing says at which position that will be. */
    private readonly catchUps: StreamWriter,
  ) {
    this.#next = writer.committed ?? 0;
  }

  static async open(intake: Intake, stream: string): Promise<LedgerStore> {
    return new LedgerStore(stream, await intake.open(stream), await intake.open(`${stream}:caught-up`));
  }

  get entries(): [string, string][] {
    return this.writer.memory.entries(PREFIX).map(([key, value]) => [key.slice(PREFIX.length), JSON.stringify(value)]);
  }

  send({ stream, host, labels, file, lines }: Parcel): Promise<void> {
    this.#isBehind = true;
    const shared = { stream: `ship:${stream}`, sender: "files", file, host };
    const labelled = Object.keys(labels).length > 0 ? { ...shared, labels } : shared;
    const receivedAt = Date.now();
    const records = lines.map(
      ({ position, line, key, bytes, oversize, context }): Raw => ({
        origin: extended(labelled, { position, line, key }),
        via: { stream: this.stream, position: this.#next++ },
        receivedAt,
        bytes,
        oversize,
        context,
      }),
    );
    return this.writer.write(records, this.#next);
  }

  save(changes: Map<string, string | undefined>): Promise<void> {
    for (const [key, json] of changes) {
      if (json === undefined) this.writer.memory.delete(PREFIX + key);
      else this.writer.memory.set(PREFIX + key, JSON.parse(json));
    }
    return this.writer.write([], ++this.#next);
  }

  flush(): Promise<void> {
    return this.writer.flush();
  }

  /** Holds the audit's clock back until all that is in the files now has been stored. */
  ends(): Map<string, number> {
    if (!this.#isBehind) return new Map();
    this.#isAwaited = true;
    return new Map([[`${this.stream}:caught-up`, (this.catchUps.committed ?? 0) + 1]]);
  }

  async caughtUp(): Promise<void> {
    this.#isBehind = false;
    if (!this.#isAwaited) return;
    this.#isAwaited = false;
    await this.catchUps.write([], (this.catchUps.committed ?? 0) + 1);
    await this.catchUps.flush();
  }
}
