import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const LARGE_RECORD_BYTES = 4 * 1024 * 1024;
/** Beside its heap a worker takes up to 270 MB. */
const HEAP_BYTES = 185 * 1024 * 1024;
/** A heap that is near that even without garbage still gets this much room, or it would be collected all the time. */
const LEAST_GROWTH = 1.4;
const LOOK_EVERY_MS = 50;

let collector: (() => void) | undefined;
let watch: NodeJS.Timeout | undefined;

function collect(): void {
  if (!collector) setFlagsFromString("--expose-gc");
  collector ??= runInNewContext("gc");
  collector?.();
}

const heapBytes = () => getHeapStatistics().used_heap_size;

/**
 * On a machine with much memory V8 lets garbage reach three times the live heap before it collects. For work that
 * streams, that and not the work would set the peak. Collecting early is costly too, so V8 gets the room that the usual
 * work can afford, and a larger heap is collected from here.
 */
export function boundHeapGrowth(): void {
  if (watch) return;
  setFlagsFromString("--heap-growing-percent=150");
  let least = 0;
  watch = setInterval(() => {
    least = Math.min(least, heapBytes());
    if (heapBytes() < Math.max(HEAP_BYTES, least * LEAST_GROWTH)) return;
    collect();
    least = heapBytes();
  }, LOOK_EVERY_MS).unref();
}

/** Reading a record can take ten times its size for a moment, so a large one leaves no garbage to pile up. */
export function withRoomFor<Result>(bytes: number, work: () => Result): Result {
  if (bytes < LARGE_RECORD_BYTES) return work();
  collect();
  try {
    return work();
  } finally {
    collect();
  }
}
