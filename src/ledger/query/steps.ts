import type { FailureItem } from "../../model/answers/failures.js";
import type { Step } from "../../model/answers/steps.js";
import type { Sql } from "../database.js";
import { askedType, rowsOf, type Selection } from "./selection.js";
import { select, selectOne, Where } from "./where.js";

export interface Placed {
  at: string;
  session_key: number;
  pair: string;
}

export type StepFound = Omit<Step, "findings"> & Placed & { counted: Record<string, number> | null };

const STEP = `session_id, request_id, attempt, at, record, type, method, agent_id, host, turn_id, tool, ref, decision,
  outcome, ran, approver, approval, policy_id, policy_version, rule_id, reason_codes, error_code, elapsed_ms,
  payload_bytes, signature, failure, counted, session_key, pair`;

const FAILURE = `session_id, request_id, class, outcome, decision, ran, at, agent_id, host, method, tool, policy_id,
  policy_version, posture, reported_by, detail, error_code, timeout_ms, elapsed_ms, payload_bytes, session_key, pair`;

/** `tie` is the session's key in a list across sessions, and the record's number within one. */
export type StepPlace = [at: number, tie: number, pair: string, attempt: number];

const placeOf = (where: Where, [at, tie, pair]: StepPlace) =>
  `${where.time(at)}, ${where.value(tie, "bigint")}, ${where.value(pair, "uuid")}`;

export async function latestSteps(sql: Sql, selection: Selection, after: StepPlace | undefined, limit: number) {
  const where = (await rowsOf(sql, selection)).and(askedType(selection));
  if (after)
    where.and(`(at, session_key, pair, attempt) < (${placeOf(where, after)}, ${where.value(after[3], "integer")})`);
  return select<StepFound>(
    sql,
    `select ${STEP} from acs.steps where ${where}
     order by at desc, session_key desc, pair desc, attempt desc limit ${limit}`,
    where,
  );
}

export async function latestFailures(sql: Sql, selection: Selection, after: StepPlace | undefined, limit: number) {
  const where = await rowsOf(sql, selection, "class");
  if (after) where.and(`(at, session_key, pair) < (${placeOf(where, after)})`);
  return select<FailureItem & Placed>(
    sql,
    `select ${FAILURE} from acs.failures where ${where} order by at desc, session_key desc, pair desc limit ${limit}`,
    where,
  );
}

/** `minute` adds nothing to the order, but it is what the index has. */
const IN_ORDER = "minute, at, record, pair, attempt";

const inSession = (sessionKey: number) => new Where().equal({ session_key: sessionKey });

function beside(where: Where, side: ">" | ">=" | "<", place: StepPlace): Where {
  const minute = `date_bin('1 minute', ${where.time(place[0])}, 'epoch')`;
  return where
    .and(`minute ${side[0]}= ${minute}`)
    .and(`(at, record, pair, attempt) ${side} (${placeOf(where, place)}, ${where.value(place[3], "integer")})`);
}

export function sessionSteps(sql: Sql, sessionKey: number, from: [">" | ">=", StepPlace] | undefined, limit: number) {
  const where = inSession(sessionKey);
  if (from) beside(where, ...from);
  return select<StepFound>(
    sql,
    `select ${STEP} from acs.steps where ${where} order by ${IN_ORDER} limit ${limit}`,
    where,
  );
}

async function firstPlace(sql: Sql, where: Where, offset: number): Promise<StepPlace | undefined> {
  const [row] = await select<Placed & { record: number; attempt: number }>(
    sql,
    `select at, record, pair, attempt from acs.steps where ${where} order by ${IN_ORDER} offset ${offset} limit 1`,
    where,
  );
  return row && [Date.parse(row.at), row.record, row.pair, row.attempt];
}

export const placeAt = (sql: Sql, sessionKey: number, offset: number) => firstPlace(sql, inSession(sessionKey), offset);

/** How many of the session's rows come before the first of this pair. */
export async function offsetOf(sql: Sql, sessionKey: number, pair: string): Promise<number | undefined> {
  const named = inSession(sessionKey);
  const place = await firstPlace(sql, named.and(`pair = ${named.value(pair, "uuid")}`), 0);
  return place && countRows(sql, sessionKey, place);
}

export async function countRows(sql: Sql, sessionKey: number, before?: StepPlace): Promise<number> {
  const where = inSession(sessionKey);
  if (before) beside(where, "<", before);
  return (await selectOne<{ n: number }>(sql, `select count(*) as n from acs.steps where ${where}`, where)).n;
}

/** The rows that have one of these request ids, or refer to one. */
export function relatedSteps(sql: Sql, sessionKey: number, requestIds: string[], limit: number) {
  const where = inSession(sessionKey);
  const ids = where.value(requestIds, "text[]");
  where.and(`(request_id = any(${ids}) or ref = any(${ids}) and type = 'step')`);
  return select<StepFound>(
    sql,
    `select ${STEP} from acs.steps where ${where} order by at, record, pair, attempt limit ${limit}`,
    where,
  );
}
