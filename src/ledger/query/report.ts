import type { MethodResult } from "../../model/answers/report.js";
import type { Period } from "../../model/period.js";
import type { Session } from "../../model/session.js";
import type { Verdict } from "../../model/verdict.js";
import type { Sql } from "../database.js";
import { pages } from "../pages.js";
import { unpackSession } from "../session-state.js";
import { rowsOf } from "./selection.js";
import { select, selectOne, Where } from "./where.js";

const SESSIONS_AT_ONCE = 500;

export interface Scope extends Period {
  agent?: string;
}

/** Anyone can send a request that is rejected or badly signed, so it shows nothing of the agent that it names. */
const CREDIBLE = "type <> 'rejected' and signature is distinct from 'invalid'";

const SUMS = {
  steps: "sum(steps)",
  failures: "sum(failures)",
  failed_open: "sum(failed_open)",
  failed_closed: "sum(failed_closed)",
  violated: "sum(steps) filter (where outcome = 'violated')",
  ungoverned: "sum(steps) filter (where outcome = 'ungoverned')",
  valid: "sum(steps) filter (where signature = 'valid')",
  unchecked: "sum(steps) filter (where signature = 'unchecked')",
  invalid: "sum(steps) filter (where signature = 'invalid')",
  missing: "sum(steps) filter (where signature = 'missing')",
  observed: `sum(requests) filter (where ${CREDIBLE})`,
  timeouts: "sum(failures) filter (where failure_class = 'timeout')",
};

interface OfMethod {
  agent_id: string | null;
  method: string | null;
}
export type MethodCounts = OfMethod & Record<keyof typeof SUMS, number>;

export function methodCounts(sql: Sql, scope: Scope): Promise<MethodCounts[]> {
  const where = new Where().and("type <> 'rejected'").equal({ agent_id: scope.agent });
  const sums = Object.entries(SUMS).map(([name, sum]) => `coalesce(${sum}, 0)::bigint as ${name}`);
  return select(
    sql,
    `select agent_id, method, ${sums.join(", ")} from acs.agent_step_counts(${where.bounds(scope)}, '365 days')
     where ${where} group by agent_id, method`,
    where,
  );
}

export type MethodLatency = OfMethod & MethodResult["latency"];

/** Latencies are whole milliseconds, so their histogram is small, and exact percentiles need no sort of the steps. */
export async function methodLatencies(sql: Sql, scope: Scope): Promise<MethodLatency[]> {
  const where = (await rowsOf(sql, scope)).and("elapsed_ms is not null");
  const ranks = [50, 95, 99].map((rank) => `min(elapsed_ms) filter (where 100 * up_to >= ${rank} * total) as p${rank}`);
  return select(
    sql,
    `with histogram as (
       select agent_id, method, elapsed_ms, sum(n) as n
       from (select agent_id, kind, elapsed_ms, count(*) as n from acs.steps where ${where} group by 1, 2, 3) counted
       join acs.kinds using (kind) where ${CREDIBLE} group by 1, 2, 3)
     select agent_id, method, sum(n)::bigint as measured, ${ranks.join(", ")}, max(elapsed_ms) as max
     from (select *, sum(n) over (own order by elapsed_ms) as up_to, sum(n) over own as total
       from histogram window own as (partition by agent_id, method)) ranked
     group by agent_id, method`,
    where,
  );
}

export interface AskCount {
  agent_id: string | null;
  approver: string | null;
  approval: "granted" | "refused" | null;
  asks: number;
}

/** An ask counts for the approver that answered it, where that is recorded, and else for the one that it names. */
export async function askCounts(sql: Sql, scope: Scope): Promise<AskCount[]> {
  const where = (await rowsOf(sql, { ...scope, decision: "ask" })).and(CREDIBLE);
  const answering = `approver is not null and decision in ('allow', 'modify', 'deny') and ${CREDIBLE}`;
  // A union, grouped, is linear whatever the planner expects of a join.
  return select(
    sql,
    `with asks as materialized (
       select session_key, coalesce(request_id, pair::text) as id, agent_id, approver, approval from acs.steps where ${where})
     select agent_id, coalesce(granting, refusing, approver) as approver, approval, count(*) as asks from (
       select min(agent_id) as agent_id, min(approver) as approver, min(approval) as approval,
         min(granting) as granting, min(refusing) as refusing
       from (select *, null as granting, null as refusing, true as is_ask from asks
         union all select session_key, ref, null, null, null, case when decision <> 'deny' then approver end, approver, false
         from acs.steps where kind = any(array(select kind from acs.kinds where ${answering}))
           and at >= ${scope.since === undefined ? "'-infinity'" : where.time(scope.since)}) listed
       group by session_key, id having bool_or(is_ask)) answered
     group by 1, 2, 3`,
    where,
  );
}

export function uncounted(sql: Sql, period: Period): Promise<{ rejected_requests: number; erased_sessions: number }> {
  const where = new Where();
  return selectOne(
    sql,
    `select coalesce(sum(requests), 0)::bigint as rejected_requests,
       (select count(*) from ledger.notices where name = 'session_erased') as erased_sessions
     from acs.agent_step_counts(${where.bounds(period)}, '365 days') where type = 'rejected'`,
    where,
  );
}

export interface ActiveSession {
  agent_id: string | null;
  verdict: Verdict;
  measurable: boolean;
  session: Session;
}

/** `sql` must be in a transaction, which the cursor lasts for. */
export async function* activeSessions(sql: Sql, scope: Scope): AsyncGenerator<ActiveSession> {
  const where = new Where().and("s.state is not null").equal({ "a.agent_id": scope.agent });
  const text = `select a.agent_id, a.verdict, a.measurable, s.state
     from acs.active_sessions(${where.bounds(scope)}) a join ledger.sessions s on s.key = a.session_key where ${where}`;
  for await (const rows of pages<ActiveSession & { state: Buffer }>(sql, text, where.values, SESSIONS_AT_ONCE))
    for (const { state, ...row } of rows) yield { ...row, session: unpackSession(state).session };
}
