import { randomInt } from "node:crypto";
import { type Intake, StreamLost, type StreamWriter } from "../../model/intake.js";
import type { Raw } from "../../model/raw.js";

/** A record that came with no position of its own. */
export type Unplaced = Pick<Raw, "bytes" | "oversize" | "encoding">;

/** The most streams that one sender ever has. */
const SLOTS = 64;
const MAX_ATTEMPTS = 3;

/**
 * One sender's bodies on this worker, end to end in one stream, so that an answer finds a request of an earlier body.
 * Every worker starts on the sender's first stream, and one that is displaced moves to another.
 */
export class SenderStream {
  #slot = 0;
  #open: { stream: string; writer: StreamWriter; next: number } | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly intake: Intake,
    private readonly sender: string,
  ) {}

  /** Resolves when the records are durable. Once `abandoned`, records that are not yet queued are left out. */
  async store(records: Unplaced[], abandoned: AbortSignal): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      // Bodies take turns to be queued, but not to be flushed, so that they share transactions.
      const queued = this.#turn.then(() => this.#queue(records, abandoned));
      this.#turn = queued.catch(() => {});
      try {
        const writer = await queued;
        return await writer.flush().catch((error) => this.#leave(writer, error));
      } catch (error) {
        if (!(error instanceof StreamLost) || attempt === MAX_ATTEMPTS) throw error;
      }
    }
  }

  async #queue(records: Unplaced[], abandoned: AbortSignal): Promise<StreamWriter> {
    const open = this.#open ?? (await this.#openStream());
    abandoned.throwIfAborted();
    const { stream, writer, next } = open;
    const receivedAt = Date.now();
    const placed = records.map(({ bytes, oversize, encoding }, index): Raw => {
      const origin = { stream, position: next + index, sender: this.sender };
      return { origin, receivedAt, bytes, oversize, encoding, resendable: true };
    });
    open.next += placed.length;
    await writer.write(placed, open.next).catch((error) => this.#leave(writer, error));
    return writer;
  }

  async #openStream() {
    const stream = `${this.sender}:${this.#slot}`;
    const writer = await this.intake.open(stream);
    this.#open = { stream, writer, next: writer.committed ?? 0 };
    return this.#open;
  }

  #leave(writer: StreamWriter, error: unknown): never {
    if (this.#open?.writer === writer) {
      this.#open = undefined;
      this.#slot = (this.#slot + randomInt(1, SLOTS)) % SLOTS;
    }
    throw error;
  }
}
