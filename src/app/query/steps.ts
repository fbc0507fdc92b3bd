import { z } from "zod";
import type { Sql } from "../../ledger/database.js";
import { stepGroups } from "../../ledger/query/counts.js";
import type { FindingFound } from "../../ledger/query/findings.js";
import { latestSteps, type StepFound } from "../../ledger/query/steps.js";
import type { Page } from "../../model/answers/common.js";
import { type Step, type StepGroupsPage, stepGroupsQuery, stepsQuery } from "../../model/answers/steps.js";
import { pageOf, place, query, readCursor, selectionOf } from "./ask.js";
import { groupsAsked, shareOf } from "./figures.js";
import { findingsFor } from "./findings.js";

export const STEP_PLACE = z.tuple([place.time, place.number, place.pair, place.small]);

export const listSteps = query(stepsQuery, async (sql, input): Promise<Page<Step>> => {
  const { cursor, limit } = input;
  const rows = await latestSteps(sql, await selectionOf(sql, input), readCursor(cursor, STEP_PLACE), limit + 1);
  const { items, next } = pageOf(rows, limit, (row) => [Date.parse(row.at), row.session_key, row.pair, row.attempt]);
  return { items: await withFindings(sql, items), next };
});

export const groupSteps = query(stepGroupsQuery, async (sql, input): Promise<StepGroupsPage> => {
  const selection = await selectionOf(sql, input);
  const { groups, steps } = await stepGroups(sql, selection, await groupsAsked(sql, selection, input));
  const { items, next } = pageOf(groups, input.limit, (group) => [group.steps, group.key]);
  return { items: items.map((group) => ({ ...group, share: shareOf(group.steps, steps) })), next, steps };
});

/** A finding names its first step. The pair itself says which other rules count it. */
export async function withFindings(sql: Sql, rows: StepFound[]): Promise<Step[]> {
  const bySession = await findingsFor(sql, rows);
  // Only a pair's first row says what it counts in.
  const counted = new Map(rows.flatMap((row) => (row.counted ? [[row.session_key + row.pair, row.counted]] : [])));
  return rows.map(({ counted: _, session_key: key, pair, ...step }) => {
    const tallies = Object.keys(counted.get(key + pair) ?? {});
    const naming = (bySession.get(key) ?? []).filter((finding) => names(finding, step, tallies));
    const findings = new Map(naming.map(({ rule, severity }) => [rule, { rule, severity }]));
    return { ...step, findings: [...findings.values()] };
  });
}

function names({ rule, request_id: first }: FindingFound, step: Omit<Step, "findings">, tallies: string[]): boolean {
  // A rejected request may claim the id of an accepted one.
  if (rule === "rejected_request" && step.type !== "rejected") return false;
  return (first !== null && first === step.request_id) || tallies.some((tally) => tally.split(":")[0] === rule);
}
