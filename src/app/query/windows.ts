import type { Incident } from "../../model/answers/failures.js";
import { MINUTE_MS } from "../../model/period.js";
import { sumOf } from "./figures.js";

// In a large fleet some step fails every minute, so pauses alone would make one window of the whole day.

export interface Minute {
  at: number;
  failures: number;
  steps: number;
}

export interface Window {
  kind: Incident["kind"];
  since: number;
  until: number;
  failures: number;
}

const FEWEST_FAILURES = 3;
const ROUNDS = 3;

/** Half the steps failed, or twice the usual share and four standard deviations more. */
function isSurge({ failures, steps }: Minute, usualRate: number): boolean {
  const usual = usualRate * steps;
  if (failures > 0 && failures * 2 >= steps) return true;
  return failures >= FEWEST_FAILURES && failures > 2 * usual + 4 * Math.sqrt(usual);
}

/** The rate of the minutes that are no surge, starting from the median. */
function usualRateOf(minutes: Minute[]): number {
  const rates = minutes.flatMap(({ failures, steps }) => (steps > 0 ? failures / steps : [])).sort((a, b) => a - b);
  let rate = rates[(rates.length - 1) >> 1] ?? 0;
  for (let round = 0; round < ROUNDS; round++) {
    const calm = minutes.filter((minute) => !isSurge(minute, rate));
    rate = sumOf(calm, "failures") / Math.max(sumOf(calm, "steps"), 1);
  }
  return rate;
}

/** Puts each minute that has a failure in one window. Both are in the order of time. */
export function windowsOf(minutes: Minute[], gapMs: number): Window[] {
  const rate = usualRateOf(minutes);
  const failing = minutes.filter(({ failures }) => failures > 0);
  const surges = new Set(failing.filter((minute) => isSurge(minute, rate)).map(({ at }) => at));
  // An outage starts and ends within a minute, which may then be too little of it to be a surge.
  const isEdge = ({ at, failures, steps }: Minute) =>
    failures > 2 * rate * steps && (surges.has(at - MINUTE_MS) || surges.has(at + MINUTE_MS));
  const spells: Window[] = [];
  for (const minute of failing) if (surges.has(minute.at) || isEdge(minute)) extend(spells, "outage", minute, gapMs);
  const outages = spells.filter(({ failures }) => failures >= FEWEST_FAILURES);

  const windows: Window[] = [];
  let next = 0;
  for (const minute of failing) {
    const outage = outages[next];
    if (!outage || minute.at < outage.since) extend(windows, "scattered", minute, gapMs);
    else if (minute.at + MINUTE_MS === outage.until) {
      windows.push(outage);
      next++;
    }
  }
  return windows;
}

function extend(windows: Window[], kind: Window["kind"], { at, failures }: Minute, gapMs: number): void {
  const last = windows.at(-1);
  if (last?.kind === kind && at - last.until < gapMs)
    [last.until, last.failures] = [at + MINUTE_MS, last.failures + failures];
  else windows.push({ kind, since: at, until: at + MINUTE_MS, failures });
}
