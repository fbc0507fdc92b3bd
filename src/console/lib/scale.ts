import { clock, DAY, dayOfMonth, HOUR, MINUTE, SECOND } from "./format.js";

export type Range = readonly [from: number, to: number];

/** Where a value lies in a range, from 0 to 100. */
export const place = (value: number, [from, to]: Range): number =>
  to > from ? Math.min(100, Math.max(0, ((value - from) / (to - from)) * 100)) : 0;

/** The CSS position of a bar. */
export const extent = ([from, to]: Range, range: Range) => ({
  left: `${place(from, range)}%`,
  width: `${place(to, range) - place(from, range)}%`,
});

/** The smallest of 1, 2, 5, 10, 20… that is at least `least`. */
function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power;
}

/** Whole numbers from 0 to at least `highest`. */
export function countTicks(highest: number, most = 4): number[] {
  const step = roundStep(highest / most);
  return Array.from({ length: Math.max(1, Math.ceil(highest / step)) + 1 }, (_, index) => index * step);
}

const CLOCK_STEPS = [
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((factor) => factor * unit)),
  ...[1, 2, 3, 6, 12].map((factor) => factor * HOUR),
];

/** Round times within a range: no more than `most` + 1 of them. */
export function timeTicks([from, to]: Range, most: number): { step: number; ticks: number[] } {
  const least = (to - from) / most;
  const step =
    least <= SECOND ? roundStep(least) : (CLOCK_STEPS.find((known) => known >= least) ?? roundStep(least / DAY) * DAY);
  const first = Math.ceil(from / step);
  return { step, ticks: Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step) };
}

/** The range widened to round times, so that an axis which follows scrolling moves seldom. */
export function roundOut(range: Range): Range {
  const { step } = timeTicks(range, 6);
  return [Math.floor(range[0] / step) * step, Math.ceil(range[1] / step) * step];
}

/** As much of a time as tells it from the ticks beside it. */
export function tickLabel(time: number, step: number): string {
  if (step < SECOND) return new Date(time).toISOString().slice(14, 23);
  if (step < MINUTE) return clock(time);
  return time % DAY === 0 ? dayOfMonth(time) : clock(time).slice(0, 5);
}

/** The rows of a long list that are to be in the document: those in view, and a margin. */
export function rowWindow(scrollTop: number, height: number, rowHeight: number, rows: number, margin: number): Range {
  const to = Math.min(rows, Math.ceil((scrollTop + height) / rowHeight) + margin);
  return [Math.max(0, Math.min(to, Math.floor(scrollTop / rowHeight) - margin)), to];
}
