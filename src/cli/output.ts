import { once } from "node:events";
import type { Problem } from "../model/fact.js";
import type { Log } from "../model/log.js";
import type { Origin } from "../model/raw.js";
import { printable, terminalSafe } from "../model/text.js";

// Results go to stdout; progress and logs go to stderr. Text from agents is made printable here, at the last step.

const CLEAR_LINE = "\r\x1b[K";
const REDRAW_MS = 200;
let drawnAt = 0;
const startedAt = Date.now();

/** Shows how far long work has got, on a terminal alone. `text` is called only when it is time to redraw. */
export function showProgress(text: () => string): void {
  if (!process.stderr.isTTY || Date.now() - Math.max(drawnAt, startedAt) < REDRAW_MS) return;
  drawnAt = Date.now();
  process.stderr.write(CLEAR_LINE + text().slice(0, (process.stderr.columns || 80) - 1));
}

export function clearProgress(): void {
  if (drawnAt > 0) process.stderr.write(CLEAR_LINE);
  drawnAt = 0;
}

const say = (prefix: string) => (message: string) => {
  clearProgress();
  process.stderr.write(`${prefix}${printable(message)}\n`);
};

export const terminalLog: Log = { info: say(""), warn: say("warning: "), error: say("error: ") };

/** Resolves when stdout can take more. */
export async function write(text: string): Promise<void> {
  if (process.stdout.isTTY) clearProgress();
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

export const printLines = (lines: string[]): Promise<void> =>
  write(lines.map((line) => `${printable(line)}\n`).join(""));

export function printJson(value: unknown): Promise<void> {
  clearProgress();
  return write(`${terminalSafe(JSON.stringify(value, null, 2))}\n`);
}

export const grouped = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${grouped(count)} ${count === 1 ? noun : plural}`;

/** "3 verified, 1 broken". */
export const breakdown = (counts: Record<string, number | undefined>): string =>
  Object.entries(counts)
    .flatMap(([name, count]) => (count ? `${grouped(count)} ${name}` : []))
    .join(", ") || "none";

export const placeOf = ({ file, line, stream, position }: Partial<Origin>): string | undefined =>
  file !== undefined ? `${file} line ${line}` : stream && `${stream} offset ${position}`;

const MAX_NAMED_PER_MINUTE = 20;

/** Names bad records as they are met, without letting a flood of them fill the log. */
export function badRecordReporter(log: Log, fate: string): (origin: Origin, problem: Problem) => void {
  let [minute, named] = [0, 0];
  return (origin, { reason }) => {
    if (Date.now() - minute > 60_000) [minute, named] = [Date.now(), 0];
    if (++named <= MAX_NAMED_PER_MINUTE) log.warn(`${placeOf(origin)} ${fate}: ${reason}`);
    else if (named === MAX_NAMED_PER_MINUTE + 1)
      log.warn("More records cannot be read. They are counted, and not named here.");
  };
}
