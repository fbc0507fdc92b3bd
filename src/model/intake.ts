import type { Alarm } from "./alarms.js";
import type { Raw } from "./raw.js";
import type { StreamMemory } from "./stream-memory.js";

/** A piece of a line that is too long for one message. `bytes` and `sha256` are the whole line's. */
export interface Part {
  offset: number;
  bytes: number;
  sha256: string;
}

/** One with a `via` is stored once for its origin, however often it comes, and may come in parts. */
export interface Arriving extends Raw {
  part?: Part;
}

/** Where sources hand their records over. */
export interface Intake {
  /**
   * Takes over a stream. From then on, no earlier writer of that stream can commit, in any process.
   * If the stream is new, it goes on from `continues`, the open stream of a file that was rotated away before it.
   */
  open(stream: string, continues?: string): Promise<StreamWriter>;
}

export interface StreamWriter {
  /** The position after the last durable record; undefined while the ledger holds nothing of this stream. */
  readonly committed: number | undefined;
  /** What the source puts here is stored with its next `write`. */
  readonly memory: StreamMemory;
  /**
   * Queues records, in order; `next` is the position after them, and `records` may be empty to move it alone.
   * Resolves once they are queued, which is the back-pressure: it waits while the ledger is behind or down.
   * Rejects with `StreamLost` once the writer has been replaced.
   */
  write(records: Arriving[], next: number): Promise<void>;
  /** Moves to `next`, past what the source has lost, and raises the alarm: both or neither. Rejects with `StreamLost`. */
  skip(next: number, alarm: Alarm): Promise<void>;
  /** Resolves when everything written is durable. Rejects with `StreamLost`. */
  flush(): Promise<void>;
}

/** The ledger's position is no longer this writer's. Open the stream again and resume from `committed`. */
export class StreamLost extends Error {}

/** A source that runs until it is stopped. */
export interface LiveSource {
  /**
   * For each of the source's streams, also those that other workers read: the position after its last record.
   * A stream goes by its first name, whatever its generation.
   */
  ends(): Promise<Map<string, number>>;
  /** Rejects if the source fails for good. Resolves after `stop`. */
  readonly done: Promise<void>;
  /** Stops reading, waits until what was read is durable, and disconnects. */
  stop(): Promise<void>;
}

/** The position of a stream whose source has started again from lower positions. Its successor takes over. */
export const SUPERSEDED = Number.MAX_SAFE_INTEGER;

/** The name of a stream's `generation`: 1 is the stream itself, 2 its successor, and so on. */
export const generationOf = (stream: string, generation: number): string =>
  generation === 1 ? stream : `${stream}:${generation}`;
