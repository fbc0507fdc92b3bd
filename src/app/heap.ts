import { setFlagsFromString } from "node:v8";

/**
 * On a machine with much memory V8 lets garbage reach three times the live heap before it collects. For work that
 * streams, that and not the work would set the peak.
 */
export const boundHeapGrowth = (): void => setFlagsFromString("--heap-growing-percent=100");
