import type { Depth } from "../../model/fact.js";

// Threads share a job by claiming its slices from one counter, so whichever has time does the work.

export const SLICE_RECORDS = 16;

export interface PostedJob {
  id: number;
  /** The next slice that nobody has claimed. */
  claimed: Int32Array;
  /** The records' bytes, one after another. They are valid only while a claimed slice is unanswered. */
  bytes: SharedArrayBuffer;
  /** JSON: a `PostedRaw` for each record. */
  raws: string;
  depth: Depth;
}

export type PostedRaw = [start: number, length: number, stream: string, receivedAt: number, resendable: boolean];

export interface SliceRead {
  id: number;
  slice: number;
  /** JSON, which crosses between threads faster than objects do: a `PackedReading` or null for each record. */
  readings: string;
}

/** The slices that this thread wins, each as it is ready for another. */
export function* claims(claimed: Int32Array, records: number): Generator<number> {
  for (;;) {
    const slice = Atomics.add(claimed, 0, 1);
    if (slice * SLICE_RECORDS >= records) return;
    yield slice;
  }
}

export const sliceOf = <Item>(items: Item[], slice: number): Item[] =>
  items.slice(slice * SLICE_RECORDS, (slice + 1) * SLICE_RECORDS);
