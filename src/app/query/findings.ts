import { z } from "zod";
import { RULES } from "../../audit/rules/index.js";
import type { Sql } from "../../ledger/database.js";
import { type FindingFound, findingsOfSessions, latestFindings } from "../../ledger/query/findings.js";
import type { Page } from "../../model/answers/common.js";
import { type Finding, findingsQuery } from "../../model/answers/findings.js";
import { UserError } from "../../model/errors.js";
import { SEVERITIES } from "../../model/event.js";
import { quoted } from "../../model/text.js";
import { pageOf, place, query, readCursor, selectionOf } from "./ask.js";

const RULES_BY_NAME = new Map(RULES.map((rule) => [rule.name, rule]));
const PLACE = z.tuple([place.time, place.number, place.text, place.text]);

export function explained({ session_key: _, description, ...found }: FindingFound): Finding {
  const { title = found.rule, advice = "" } = RULES_BY_NAME.get(found.rule) ?? {};
  return { ...found, title, description, advice };
}

export const listFindings = query(findingsQuery, async (sql, input): Promise<Page<Finding>> => {
  const { rule, severity, cursor, limit } = input;
  if (rule !== undefined && !RULES_BY_NAME.has(rule))
    throw new UserError(`There is no rule ${quoted(rule)}. The rules are ${[...RULES_BY_NAME.keys()].join(", ")}.`);
  const { since, until, sessionKey, agent } = await selectionOf(sql, input);
  const severities = severity && SEVERITIES.slice(SEVERITIES.indexOf(severity));
  const selection = { since, until, sessionKey, agent, rule, severities };
  const rows = await latestFindings(sql, selection, readCursor(cursor, PLACE), limit + 1);
  const { items, next } = pageOf(rows, limit, (row) => [Date.parse(row.at), row.session_key, row.rule, row.episode]);
  return { items: items.map(explained), next };
});

/** The findings of the sessions of these rows, by session key. */
export async function findingsFor(sql: Sql, rows: { session_key: number }[]): Promise<Map<number, FindingFound[]>> {
  const bySession = new Map(rows.map(({ session_key: key }) => [key, [] as FindingFound[]]));
  for (const found of await findingsOfSessions(sql, [...bySession.keys()]))
    bySession.get(found.session_key)?.push(found);
  return bySession;
}
