import { DECISIONS } from "../../acs/protocol.js";
import type { FailureCounts } from "../../model/answers/failures.js";
import type { Figures } from "../../model/answers/overview.js";
import type { StepGroup } from "../../model/answers/steps.js";
import type { Sql } from "../database.js";
import { askedType, match, type Selection } from "./selection.js";
import { select, selectOne, Where } from "./where.js";

export type Tally = Omit<FailureCounts, "rate" | "bypass_rate">;

const sum = (column: string, condition = "true") => `coalesce(sum(${column}) filter (where ${condition}), 0)::bigint`;
const decisions = (column: string) => DECISIONS.map((one) => `${sum(column, `decision = '${one}'`)} as ${one}`);
const tally = (failing?: string) => [
  ...["failures", "failed_open", "failed_closed"].map((column) => `${sum(column, failing)} as ${column}`),
  `${sum("steps")} as steps`,
];

/** Longer than any ledger, and whole hours. */
const ALL_TIME = "'365000 days'";

interface Grouping {
  by?: keyof typeof KEYS;
  intervalMs?: number;
}

const KEYS = {
  decision: "decision",
  reason: "reason",
  policy: "policy_id",
  rule: "rule_id",
  tool: "tool",
  host: "host",
  agent: "agent_id",
  method: "method",
  outcome: "outcome",
  class: "failure_class",
  time: `to_char(at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`,
};

/** The smallest of the stored counts that can answer. */
function axisOf(selection: Selection, by: Grouping["by"]): string {
  const needs = (name: keyof Selection) => by === name || selection[name] !== undefined;
  if (needs("agent")) return needs("host") ? "both" : "agent";
  if (needs("host")) return "host";
  return (["method", "tool", "ran", "policy", "rule", "reason"] as const).some(needs) ? "time" : "outline";
}

/** What follows `from`: the counts of the selected steps. */
export async function countsOf(sql: Sql, where: Where, selection: Selection, { by, intervalMs }: Grouping = {}) {
  const width = intervalMs === undefined ? ALL_TIME : where.value(`${intervalMs / 1000} seconds`, "text::interval");
  const session = selection.sessionKey === undefined ? "null" : where.value(selection.sessionKey, "bigint");
  const counts = `acs.counts(${where.bounds(selection)}, ${width}, '${axisOf(selection, by)}', ${session})`;
  return `${counts} where ${await match(sql, where, selection)}`;
}

/** The place of a group in its order: by size, then by key with null last. */
export type GroupPlace = [size: number, key: string | null];

export interface GroupsAsked extends Grouping {
  by: keyof typeof KEYS;
  after?: GroupPlace;
  limit: number;
}

/** A page of `groups`, as JSON. */
function pageOfGroups(where: Where, size: string, { by, after, limit }: GroupsAsked): string {
  const order = `${by === "time" ? "0::bigint" : `-${size}`}, key is null, coalesce(key, '') collate "C"`;
  const [count, key] = after ?? [];
  const later =
    count === undefined
      ? "true"
      : `(${order}) > (${where.value(by === "time" ? 0 : -count, "bigint")}, ${key === null}, ${where.value(key ?? "", "text")})`;
  return `(select coalesce(json_agg(page), '[]') from (
    select * from groups where ${size} > 0 and ${later} order by ${order} limit ${limit}) page)`;
}

export async function stepGroups(sql: Sql, selection: Selection, asked: GroupsAsked) {
  const where = new Where().and(askedType(selection));
  const counts = await countsOf(sql, where, selection, asked);
  const reasons = "left join lateral (select distinct unnest(reason_codes) as reason) r on true";
  const column = asked.by === "time" ? "at" : asked.by === "reason" ? "reason_codes" : KEYS[asked.by];
  const grouped = new Set([column, "decision", "outcome"]);
  return selectOne<{ groups: Omit<StepGroup, "share">[]; steps: number }>(
    sql,
    `with counts as (
       select ${[...grouped]}, sum(requests) as requests, sum(failures) as failures from ${counts} group by ${[...grouped]}),
     groups as (
       select ${KEYS[asked.by]} as key, ${sum("requests")} as steps, ${decisions("requests")},
         ${sum("failures")} as failures, ${sum("requests", "outcome = 'violated'")} as violated
       from counts ${asked.by === "reason" ? reasons : ""} group by 1)
     select ${pageOfGroups(where, "steps", asked)} as groups, (select ${sum("requests")} from counts) as steps`,
    where,
  );
}

/** The class and the outcome choose failures, not the steps that they are a share of. */
async function failureCountsOf(sql: Sql, where: Where, selection: Selection, grouping?: Grouping) {
  const { class: wanted, outcome, ...traffic } = selection;
  const failing = Object.entries({ failure_class: wanted, outcome }).flatMap(([column, value]) =>
    value === undefined ? [] : `${column} = ${where.value(value, "text")}`,
  );
  return `${tally(failing.join(" and ") || undefined)} from ${await countsOf(sql, where, traffic, grouping)}`;
}

export async function failureGroups(sql: Sql, selection: Selection, asked: GroupsAsked) {
  const where = new Where();
  const counts = await failureCountsOf(sql, where, selection, asked);
  return selectOne<{ groups: (Tally & { key: string | null })[]; total: Tally }>(
    sql,
    `with groups as (select ${KEYS[asked.by]} as key, ${counts} group by ${asked.by === "time" ? "at" : 1})
     select ${pageOfGroups(where, "failures", asked)} as groups,
       (select to_json(total) from (select ${tally()} from groups) total) as total`,
    where,
  );
}

export async function failureTally(sql: Sql, selection: Selection): Promise<Tally> {
  const where = new Where();
  return selectOne(sql, `select ${await failureCountsOf(sql, where, selection)}`, where);
}

export async function failureSeries(sql: Sql, selection: Selection, intervalMs: number) {
  const where = new Where();
  const counts = await failureCountsOf(sql, where, selection, { intervalMs });
  return select<Tally & { at: string }>(sql, `select at, ${counts} group by at order by at`, where);
}

export type Point = Omit<Figures, "rate" | "bypass_rate">;

/** Intervals with nothing in them are left out. */
export async function series(sql: Sql, selection: Selection, intervalMs: number) {
  const where = new Where();
  const outcomes = ["violated", "ungoverned", "unresolved"].map(
    (one) => `${sum("steps", `outcome = '${one}'`)} as ${one}`,
  );
  return select<Point & { at: string }>(
    sql,
    `select at, ${tally()}, ${decisions("steps")}, ${outcomes}, ${sum("requests", "type = 'rejected'")} as rejected
     from (select at, type, decision, outcome, sum(requests) as requests, ${tally()}
       from ${await countsOf(sql, where, selection, { intervalMs })} group by 1, 2, 3, 4) counts
     group by at`,
    where,
  );
}

/** The times of the first and the last row of the period. */
export async function extentOf(sql: Sql, { since, until, sessionKey }: Selection) {
  const where = new Where().during({ since, until }).equal({ session_key: sessionKey });
  const end = (direction: string) => `(select at from acs.steps where ${where} order by at ${direction} limit 1)`;
  return selectOne<{ first: string | null; last: string | null }>(
    sql,
    `select ${end("asc")} as first, ${end("desc")} as last`,
    where,
  );
}
