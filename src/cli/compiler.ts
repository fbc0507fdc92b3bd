import { setFlagsFromString } from "node:v8";

/** Changing a flag makes Node compile its own modules again, which a short command would notice. */
const AFTER_MS = 300;

/**
 * Messages come in many shapes, so V8 optimises the same functions again and again, each time with all that it has
 * inlined. With less inlining it spends less time on that, on a core that the work needs, and the code is as fast.
 */
export function limitInlining(): void {
  // Each compilation copies this budget as it starts. Changing the limit for one function instead can crash V8.
  setTimeout(() => setFlagsFromString("--max-inlined-bytecode-size-cumulative=60"), AFTER_MS).unref();
}
