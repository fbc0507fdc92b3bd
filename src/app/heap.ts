import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const LARGE_RECORD_BYTES = 4 * 1024 * 1024;

/**
 * On a machine with much memory V8 lets garbage reach three times the live heap before it collects. For work that
 * streams, that and not the work would set the peak.
 */
export const boundHeapGrowth = (): void => setFlagsFromString("--heap-growing-percent=60");

let collect: (() => void) | undefined;

/** Reading a record can take ten times its size for a moment, so a large one leaves no garbage to pile up. */
export function withRoomFor<Result>(bytes: number, work: () => Result): Result {
  if (bytes < LARGE_RECORD_BYTES) return work();
  setFlagsFromString("--expose-gc");
  collect ??= runInNewContext("gc");
  collect?.();
  try {
    return work();
  } finally {
    collect?.();
  }
}
