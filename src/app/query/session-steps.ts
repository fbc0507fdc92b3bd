import { z } from "zod";
import { SUBAGENT_START, SUBAGENT_STOP } from "../../acs/protocol.js";
import type { Sql } from "../../ledger/database.js";
import { offsetOf, placeAt, relatedSteps, type StepFound, sessionSteps } from "../../ledger/query/steps.js";
import { NotFound } from "../../model/answers/errors.js";
import { type Action, actionQuery, type SessionStepsPage, sessionStepsQuery } from "../../model/answers/steps.js";
import { pairKey } from "../../model/mark.js";
import { quoted } from "../../model/text.js";
import { pageOf, place, query, readCursor, sessionKeyOf } from "./ask.js";
import { STEP_PLACE, withFindings } from "./steps.js";

const noSuchRequest = (id: string) => new NotFound(`The session has no request ${quoted(id)}.`);

export const listSessionSteps = query(sessionStepsQuery, async (sql, input): Promise<SessionStepsPage> => {
  const { limit, around } = input;
  const key = await sessionKeyOf(sql, input.session);
  const [before, after] = readCursor(input.cursor, z.tuple([place.number, STEP_PLACE])) ?? [];
  const offset = before ?? (around === undefined ? (input.offset ?? 0) : await pageHolding(sql, key, around, limit));
  const first = after || offset === 0 ? undefined : await placeAt(sql, key, offset);
  if (offset > 0 && !after && !first) return { items: [], next: null, offset };

  const rows = await sessionSteps(sql, key, after ? [">", after] : first && [">=", first], limit + 1);
  const { items, next } = pageOf(rows, limit, ({ at, record, pair, attempt }) => [
    offset + limit,
    [Date.parse(at), record, pair, attempt],
  ]);
  return { items: await withFindings(sql, items), next, offset };
});

async function pageHolding(sql: Sql, sessionKey: number, requestId: string, limit: number): Promise<number> {
  const offset = await offsetOf(sql, sessionKey, pairKey(requestId));
  if (offset === undefined) throw noSuchRequest(requestId);
  return offset - (offset % limit);
}

/** A result refers to the request that was approved, and that to the call: no sound story is longer than these. */
const MAX_LINKS = 8;
const MAX_ROWS = 1000;

export const getAction = query(actionQuery, async (sql, { session, request }): Promise<Action> => {
  const key = await sessionKeyOf(sql, session);
  const ids = new Set([request]);
  let rows: StepFound[] = [];
  for (let [links, known] = [0, 0]; links < MAX_LINKS && ids.size > known; links++) {
    known = ids.size;
    rows = await relatedSteps(sql, key, [...ids], MAX_ROWS);
    for (const id of rows.flatMap(linksOf)) if (id !== null) ids.add(id);
  }
  if (rows.length === 0) throw noSuchRequest(request);
  return { steps: await withFindings(sql, rows) };
});

/** What a rejected request refers to is only its claim, and a subagent's `ref` is a session. */
const linksOf = ({ type, method, request_id: id, ref }: StepFound) =>
  type !== "step" || method === SUBAGENT_START || method === SUBAGENT_STOP ? [id] : [id, ref];
