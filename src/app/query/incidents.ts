import type { Sql } from "../../ledger/database.js";
import { failureSeries, failureTally } from "../../ledger/query/counts.js";
import { blastRadius, failuresByMinute, normalShares, type Share } from "../../ledger/query/incidents.js";
import { namesActor, type Selection } from "../../ledger/query/selection.js";
import type { Page } from "../../model/answers/common.js";
import { type Incident, incidentsQuery, type Trait } from "../../model/answers/failures.js";
import { HOUR_MS, MINUTE_MS, parseInterval } from "../../model/period.js";
import { pageOf, place, query, readCursor, selectionOf } from "./ask.js";
import { shareOf, withRates } from "./figures.js";
import { type Minute, windowsOf } from "./windows.js";

const hourOf = (at: number) => at - (at % HOUR_MS);

export const listIncidents = query(incidentsQuery, async (sql, input): Promise<Page<Incident>> => {
  const selection = await selectionOf(sql, input);
  const gapMs = parseInterval(input.gap ?? "5m");
  const before = readCursor(input.cursor, place.time) ?? Number.POSITIVE_INFINITY;
  const windows = windowsOf(await minutesOf(sql, selection), gapMs).filter(
    ({ since, kind }) => since < before && kind === (input.kind ?? kind),
  );
  const { items, next } = pageOf(windows.reverse(), input.limit, ({ since }) => since);

  const found = [];
  for (const { kind, since, until } of items) {
    const during = {
      ...selection,
      since: Math.max(since, selection.since ?? since),
      until: Math.min(until, selection.until ?? until),
    };
    const { first_at, last_at, ...radius } = await blastRadius(sql, during);
    found.push({ kind, first_at, last_at, ...withRates(await failureTally(sql, during)), ...radius });
  }
  const values = found.flatMap(({ shares }) => shares.map(({ value }) => value));
  const { since, until } = selection;
  // Whole hours are read from the stored counts alone.
  const hours = { since: since && hourOf(since), until: until && hourOf(until + HOUR_MS - 1) };
  const normal = values.length > 0 ? await normalShares(sql, hours, values) : [];
  return {
    items: found.map(({ shares, ...incident }) => ({ ...incident, in_common: traitsOf(shares, normal) })),
    next,
  };
});

async function minutesOf(sql: Sql, selection: Selection): Promise<Minute[]> {
  const timed = <Row extends { at: string }>(rows: Row[]) =>
    rows.map(({ at, ...row }) => ({ ...row, at: Date.parse(at) }));
  if (!namesActor(selection) || selection.sessionKey !== undefined)
    return timed(await failureSeries(sql, selection, MINUTE_MS));

  // Agents and hosts are counted by the hour. To tell a surge, it is enough to spread that as all traffic is spread.
  const all = timed(await failureSeries(sql, { ...selection, agent: undefined, host: undefined }, MINUTE_MS));
  const own = new Map(timed(await failureSeries(sql, selection, HOUR_MS)).map(({ at, steps }) => [at, steps]));
  const failures = new Map(timed(await failuresByMinute(sql, selection)).map((row) => [row.at, row.failures]));
  const hours = new Map<number, number>();
  for (const { at, steps } of all) hours.set(hourOf(at), (hours.get(hourOf(at)) ?? 0) + steps);
  return all.map(({ at, steps }) => ({
    at,
    failures: failures.get(at) ?? 0,
    steps: steps * (shareOf(own.get(hourOf(at)) ?? 0, hours.get(hourOf(at)) ?? 0) ?? 0),
  }));
}

const FEWEST_STEPS = 3;
const LEAST_EXCESS = 0.2;

/** The most unusual first. */
function traitsOf(shares: Share[], normal: Share[]): Trait[] {
  const traits = shares.map(({ dimension, value, steps, known }) => {
    const alike = normal.filter((one) => one.dimension === dimension);
    const usual = shareOf(alike.find((one) => one.value === value)?.steps ?? 0, alike[0]?.known ?? 0);
    const share = steps / known;
    const excess = usual === null ? 0 : share - usual;
    // Three standard errors, so that a few steps do not stand out by chance.
    const chance = 3 * Math.sqrt(((usual ?? 0) * (1 - (usual ?? 0))) / known);
    const standsOut = steps >= FEWEST_STEPS && excess >= Math.max(LEAST_EXCESS, chance);
    return { excess, trait: { dimension, value, steps, share, normal_share: usual, stands_out: standsOut } };
  });
  return traits.sort((a, b) => b.excess - a.excess).map(({ trait }) => trait);
}
