import { failureGroups, failureTally } from "../../ledger/query/counts.js";
import { sessionsByVerdict } from "../../ledger/query/sessions.js";
import { latestFailures } from "../../ledger/query/steps.js";
import type { Page } from "../../model/answers/common.js";
import {
  type FailureGroupsPage,
  type FailureItem,
  type FailureTotals,
  failureFilters,
  failureGroupsQuery,
  failuresQuery,
} from "../../model/answers/failures.js";
import { pageOf, query, readCursor, selectionOf } from "./ask.js";
import { coverageOf, groupsAsked, withRates } from "./figures.js";
import { STEP_PLACE } from "./steps.js";

export const listFailures = query(failuresQuery, async (sql, input): Promise<Page<FailureItem>> => {
  const { cursor, limit } = input;
  const rows = await latestFailures(sql, await selectionOf(sql, input), readCursor(cursor, STEP_PLACE), limit + 1);
  const { items, next } = pageOf(rows, limit, (row) => [Date.parse(row.at), row.session_key, row.pair, 0]);
  return { items: items.map(({ session_key: _, pair: __, ...failure }) => failure), next };
});

export const groupFailures = query(failureGroupsQuery, async (sql, input): Promise<FailureGroupsPage> => {
  const selection = await selectionOf(sql, input);
  const { groups, total } = await failureGroups(sql, selection, await groupsAsked(sql, selection, input));
  const { items, next } = pageOf(groups, input.limit, (group) => [group.failures, group.key]);
  return {
    // Only a failure has a class, so each class is a share of all the steps.
    items: items.map((group) => withRates(input.by === "class" ? { ...group, steps: total.steps } : group)),
    next,
    total: withRates(total),
    coverage: coverageOf(await sessionsByVerdict(sql, selection)),
  };
});

export const getFailureTotals = query(failureFilters, async (sql, input): Promise<FailureTotals> => {
  const selection = await selectionOf(sql, input);
  return {
    total: withRates(await failureTally(sql, selection)),
    coverage: coverageOf(await sessionsByVerdict(sql, selection)),
  };
});
