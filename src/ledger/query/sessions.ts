import type { Coverage } from "../../model/answers/failures.js";
import type { SessionDetail, SessionItem } from "../../model/answers/sessions.js";
import { pairKey } from "../../model/mark.js";
import type { Sql } from "../database.js";
import { askedType, rowsOf, type Selection } from "./selection.js";
import { select, Where } from "./where.js";

export interface SessionSelection extends Pick<Selection, "since" | "until" | "agent" | "tool" | "host" | "outcome"> {
  id?: string;
  verdict?: string;
}

export type SessionPlace = [firstAt: number, sessionKey: number];

export type SessionFound = Omit<SessionItem, "findings" | "severity" | "outcomes" | "request_id"> & {
  outcomes: Partial<SessionItem["outcomes"]>;
  session_key: number;
  chain_head: string | null;
};

/** The session with this id; failing that, up to two whose ids start with it. */
export async function sessionsNamed(sql: Sql, id: string) {
  const rows = await sql.query<{ session_id: string; session_key: number }>(
    "select session_id, session_key from acs.sessions where starts_with(session_id, $1) order by session_id limit 2",
    [id],
  );
  return rows[0]?.session_id === id ? rows.slice(0, 1) : rows;
}

/** In the order asked. */
export function sessionsByKey(sql: Sql, keys: number[]) {
  const where = new Where();
  return select<SessionFound>(
    sql,
    `select s.* from unnest(${where.value(keys, "bigint[]")}) with ordinality as wanted(key, n), lateral (
       select session_id, agent_id, first_at, last_at, verdict, sealed, steps, records, outcomes,
         (select count(*) from acs.failures where session_key = wanted.key) as failures,
         reported_failures, measurable, chain_head, session_key
       from acs.sessions where session_key = wanted.key offset 0) s order by n`,
    where,
  );
}

export async function sessionsWithRequest(sql: Sql, requestId: string): Promise<number[]> {
  const rows = await sql.query<{ session_key: number }>("select * from acs.find_pair($1::uuid)", [pairKey(requestId)]);
  return rows.map((row) => row.session_key);
}

/** Below this many matching steps, it is quicker to start from them than to try one session after another. */
const FEW_STEPS = 20_000;

/** The keys of a page of sessions. `withRequest` are those that have `id` as a request's. */
export async function latestSessions(
  sql: Sql,
  selection: SessionSelection,
  withRequest: number[],
  after: SessionPlace | undefined,
  limit: number,
): Promise<number[]> {
  const { since, until, id, agent, verdict } = selection;
  const { where, fewKeys } = await withSteps(sql, selection);
  where.equal({ agent_id: agent, verdict });
  if (fewKeys) where.and(`session_key = any(${where.value(fewKeys, "bigint[]")})`);
  // An erased session has no times, and neither has one that only its parent names.
  const isSearch = id !== undefined || verdict === "erased";
  const start = isSearch ? "coalesce(first_at, 'epoch')" : "first_at";
  if (after) where.and(`(${start}, session_key) < (${where.time(after[0])}, ${where.value(after[1], "bigint")})`);
  if (until !== undefined) where.and(`first_at < ${where.time(until)}`);
  const page = async (from: string, condition: string, size: number) => {
    const text = `select session_key from ${from} s where ${where} and ${condition}
      order by ${start} desc, session_key desc limit ${size}`;
    return (await select<{ session_key: number }>(sql, text, where)).map((row) => row.session_key);
  };

  const from = since === undefined ? undefined : where.time(since);
  if (id !== undefined) {
    const [prefix, keys] = [where.value(id, "text"), where.value(withRequest, "bigint[]")];
    where.and(`(starts_with(session_id, ${prefix}) or session_key = any(${keys}))`);
  }
  if (isSearch) return page("acs.sessions", from ? `last_at >= ${from}` : "true", limit);
  const started = await page("acs.sessions", `verdict is not null and first_at >= ${from ?? "'-infinity'"}`, limit);
  if (!from || started.length === limit) return started;
  const earlier = await page(`acs.active_sessions(${from}, 'infinity')`, `first_at < ${from}`, limit - started.length);
  return [...started, ...earlier];
}

/** What asks for a session with a certain step: a condition, or the keys if few steps match. */
async function withSteps(sql: Sql, { since, until, tool, host, outcome }: SessionSelection) {
  if ((tool ?? host ?? outcome) === undefined) return { where: new Where() };
  const step = { since, until, tool, host, outcome };
  const steps = (await rowsOf(sql, step)).and(askedType(step));
  const [found] = await select<{ steps: number; keys: number[] | null }>(
    sql,
    `select count(*) as steps, json_agg(distinct session_key) as keys
     from (select session_key from acs.steps where ${steps} limit ${FEW_STEPS}) few`,
    steps,
  );
  if (found && found.steps < FEW_STEPS) return { where: new Where(), fewKeys: found.keys ?? [] };

  // No session that has such a step starts after the last of them.
  const where = new Where();
  where.values.push(...steps.values);
  where.and(`first_at <= (select at from acs.steps where ${steps} order by at desc limit 1)`);
  return { where: where.and(`exists (select from acs.steps where session_key = s.session_key and ${steps} offset 0)`) };
}

type Relative = SessionDetail["subagents"][number];

export function parentOf(sql: Sql, sessionId: string) {
  const where = new Where().equal({ subagent_id: sessionId });
  return select<Relative>(
    sql,
    `select u.session_id, request_id, at, agent_id, verdict, steps
     from acs.subagents u join acs.sessions using (session_key) where ${where} order by at, u.session_id limit 1`,
    where,
  );
}

export function subagentsOf(sql: Sql, sessionKey: number) {
  const where = new Where().equal({ session_key: sessionKey });
  return select<Relative>(
    sql,
    `select subagent_id as session_id, request_id, at, agent_id, verdict, coalesce(steps, 0) as steps
     from (select distinct on (subagent_id) subagent_id, request_id, at from acs.subagents where ${where}
       order by subagent_id, at) u
     left join acs.sessions s on s.session_id = subagent_id order by at, subagent_id`,
    where,
  );
}

export function sessionsByVerdict(sql: Sql, selection: Selection) {
  const where = new Where().equal({ agent_id: selection.agent, session_key: selection.sessionKey });
  return select<Coverage & { verdict: string }>(
    sql,
    `select verdict, count(*) as sessions, count(*) filter (where not measurable) as unmeasurable,
       coalesce(sum(reported_failures), 0) as reported_failures
     from acs.active_sessions(${where.bounds(selection)}) where ${where} group by verdict`,
    where,
  );
}
