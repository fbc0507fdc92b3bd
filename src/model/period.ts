import { UserError } from "./errors.js";
import { quoted } from "./text.js";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
const UNIT_MS: Record<string, number> = { s: 1000, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS, w: 7 * DAY_MS };

/** Epoch milliseconds. `until` is not included; an end that is not given is open. */
export interface Period {
  since?: number;
  until?: number;
}

function parseDuration(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d{1,5})([smhdw])$/.exec(text) ?? [];
  return amount === undefined ? undefined : Number(amount) * (UNIT_MS[unit] ?? 0);
}

/** An RFC 3339 time, a date, an age such as `2h`, `now`, `today` or `yesterday`. Days are UTC's. */
export function parseMoment(text: string, now = Date.now()): number {
  const today = now - (now % DAY_MS);
  const named = new Map(Object.entries({ now, today, yesterday: today - DAY_MS })).get(text);
  const age = parseDuration(text);
  const time = named ?? (age === undefined ? parseDate(text) : now - age);
  if (time !== undefined) return Math.min(Math.max(time, 0), Date.UTC(9999, 0));
  throw new UserError(
    `${quoted(text)} is not a time. Give one such as 2027-01-02T10:00:00Z, a date, an age such as 90m, 2h or 7d, today or yesterday.`,
  );
}

const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,12})?)?)(Z|[+-]\d\d:?\d\d)?)?$/i;

/** Unlike a record's time, a bound may be in any year. One with no offset is UTC. */
function parseDate(text: string): number | undefined {
  const [, day, clock = "00:00", zone = "Z"] = DATE.exec(text) ?? [];
  if (day === undefined) return undefined;
  const time = Date.parse(`${day}T${clock}${zone.toUpperCase()}`);
  // Date.parse takes 31 February for a day in March.
  return Number.isNaN(time) || !new Date(day).toISOString().startsWith(day) ? undefined : time;
}

export function parsePeriod(
  given: { since?: string; until?: string },
  now = Date.now(),
): Record<keyof Period, number | undefined> {
  const [since, until] = [given.since, given.until].map((text) =>
    text === undefined ? undefined : parseMoment(text, now),
  );
  if (since !== undefined && until !== undefined && since > until)
    throw new UserError("The period ends before it starts: since must be earlier than until.");
  return { since, until };
}

/** Milliseconds, in whole minutes. */
export function parseInterval(text: string): number {
  const length = parseDuration(text);
  if (length && length % MINUTE_MS === 0) return length;
  throw new UserError(`${quoted(text)} is not an interval. Give whole minutes, such as 5m, 1h or 1d.`);
}
