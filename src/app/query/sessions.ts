import { z } from "zod";
import type { FindingFound } from "../../ledger/query/findings.js";
import {
  latestSessions,
  parentOf,
  type SessionFound,
  sessionsByKey,
  sessionsWithRequest,
  subagentsOf,
} from "../../ledger/query/sessions.js";
import { countRows } from "../../ledger/query/steps.js";
import type { Page } from "../../model/answers/common.js";
import { OUTCOMES } from "../../model/answers/names.js";
import { type SessionDetail, type SessionItem, sessionQuery, sessionsQuery } from "../../model/answers/sessions.js";
import { SEVERITIES } from "../../model/event.js";
import { parsePeriod } from "../../model/period.js";
import { pageOf, place, query, readCursor, sessionKeyOf } from "./ask.js";
import { forEvery } from "./figures.js";
import { explained, findingsFor } from "./findings.js";

/** A rejected request only claims its session, so its finding is not that session's own. */
const ownFindings = (findings: FindingFound[] = []) => findings.filter(({ rule }) => rule !== "rejected_request");

const summaryOf = ({ session_key: _, chain_head: __, ...found }: SessionFound, findings: FindingFound[]) => ({
  ...found,
  outcomes: forEvery(OUTCOMES, (outcome) => found.outcomes[outcome] ?? 0),
  findings: findings.length,
  severity: SEVERITIES.findLast((level) => findings.some(({ severity }) => severity === level)) ?? null,
});

export const listSessions = query(sessionsQuery, async (sql, input): Promise<Page<SessionItem>> => {
  const { id, cursor, limit } = input;
  const after = readCursor(cursor, z.tuple([place.time, place.number]));
  const withRequest = id === undefined ? [] : await sessionsWithRequest(sql, id);
  const keys = await latestSessions(sql, { ...input, ...parsePeriod(input) }, withRequest, after, limit + 1);
  const { items, next } = pageOf(await sessionsByKey(sql, keys), limit, ({ first_at: at, session_key: key }) => [
    at ? Date.parse(at) : 0,
    key,
  ]);
  const findings = await findingsFor(sql, items);
  const matched = new Set(withRequest);
  return {
    items: items.map((found) => ({
      ...summaryOf(found, ownFindings(findings.get(found.session_key))),
      request_id: matched.has(found.session_key) ? (id ?? null) : null,
    })),
    next,
  };
});

export const getSession = query(sessionQuery, async (sql, { session }): Promise<SessionDetail> => {
  const key = await sessionKeyOf(sql, session);
  const [found] = await sessionsByKey(sql, [key]);
  if (!found) throw new Error("a session went away within one snapshot");
  const findings = ownFindings((await findingsFor(sql, [found])).get(key));
  return {
    ...summaryOf(found, findings),
    chain_head: found.chain_head,
    rows: await countRows(sql, key),
    parent: (await parentOf(sql, found.session_id))[0] ?? null,
    subagents: await subagentsOf(sql, key),
    findings: findings.map(explained),
  };
});
