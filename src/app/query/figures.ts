import { z } from "zod";
import type { Sql } from "../../ledger/database.js";
import { extentOf, type GroupsAsked, type Tally } from "../../ledger/query/counts.js";
import { namesActor, type Selection } from "../../ledger/query/selection.js";
import type { Coverage, FailureCounts } from "../../model/answers/failures.js";
import { HOUR_MS, parseInterval } from "../../model/period.js";
import { place, readCursor } from "./ask.js";

/** At most 1, although a failed handshake is a failure and no step. */
export const shareOf = (part: number, whole: number): number | null => (whole > 0 ? Math.min(part / whole, 1) : null);

export const withRates = <Counts extends Tally>(counts: Counts): Counts & FailureCounts => ({
  ...counts,
  rate: shareOf(counts.failures, counts.steps),
  bypass_rate: shareOf(counts.failed_open, counts.steps),
});

export const sumOf = <Name extends string>(rows: Record<NoInfer<Name>, number>[], name: Name): number =>
  rows.reduce((sum, row) => sum + row[name], 0);

/** An object with a value for each of these names. */
export const forEvery = <Name extends string, Value>(names: readonly Name[], value: (name: Name) => Value) =>
  Object.fromEntries(names.map((name) => [name, value(name)])) as Record<Name, Value>;

export const coverageOf = (rows: Coverage[]): Coverage =>
  forEvery(["sessions", "unmeasurable", "reported_failures"], (name) => sumOf(rows, name));

const INTERVALS = ["1m", "5m", "15m", "30m", "1h", "3h", "6h", "12h", "1d", "7d", "30d", "365d"].map(parseInterval);
const MAX_POINTS = 120;
/** Agents and hosts are counted by the hour; anything finer is counted from the steps. */
const MAX_UNCOUNTED_MS = 3 * HOUR_MS;

/** The period, with an open end closed at the first or last step. Undefined if it stays open. */
export async function spanOf(sql: Sql, selection: Selection): Promise<[since: number, until: number] | undefined> {
  const { since, until } = selection;
  if (since !== undefined && until !== undefined) return [since, until];
  const { first, last } = await extentOf(sql, selection);
  return first && last ? [since ?? Date.parse(first), until ?? Date.parse(last) + 1] : undefined;
}

export function intervalFor([since, until]: [number, number] = [0, 0], selection: Selection): number {
  const byHour = namesActor(selection) && selection.sessionKey === undefined && until - since > MAX_UNCOUNTED_MS;
  const least = Math.max((until - since) / MAX_POINTS, byHour ? HOUR_MS : 0);
  return INTERVALS.find((length) => length >= least) ?? Math.max(...INTERVALS);
}

interface GroupsInput extends Pick<GroupsAsked, "by" | "limit"> {
  interval?: string;
  cursor?: string;
}

export async function groupsAsked(sql: Sql, selection: Selection, input: GroupsInput): Promise<GroupsAsked> {
  const { by, interval, cursor, limit } = input;
  const after = readCursor(cursor, z.tuple([place.number, place.text.nullable()]));
  const asked = { by, after, limit: limit + 1 };
  if (by !== "time") return asked;
  const intervalMs =
    interval === undefined ? intervalFor(await spanOf(sql, selection), selection) : parseInterval(interval);
  return { ...asked, intervalMs };
}
