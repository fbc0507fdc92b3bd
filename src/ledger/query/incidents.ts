import type { Incident, Trait } from "../../model/answers/failures.js";
import { MINUTE_MS, type Period } from "../../model/period.js";
import type { Sql } from "../database.js";
import { countsOf } from "./counts.js";
import { rowsOf, type Selection } from "./selection.js";
import { select, selectOne, Where } from "./where.js";

export async function failuresByMinute(sql: Sql, selection: Selection) {
  const where = await rowsOf(sql, selection, "class");
  return select<{ at: string; failures: number }>(
    sql,
    `select date_bin('${MINUTE_MS} ms', at, 'epoch') as at, count(*) as failures from acs.failures where ${where} group by 1`,
    where,
  );
}

/** `known` is how many steps have any value in the dimension. */
export type Share = Pick<Trait, "dimension" | "value" | "steps"> & { known: number };

const TOP = 10;
const TOP_TRAITS = 5;

/** Each value's steps, from rows with these four columns and a count `n`. */
const sharesIn = (rows: string) =>
  `select dimension, value, sum(n)::bigint as steps, (sum(sum(n)) over (partition by dimension))::bigint as known
   from ${rows}, lateral (values ('agent', agent_id), ('tool', tool), ('payload_size', payload_size),
     ('policy_version', policy_version)) as trait(dimension, value)
   where value is not null group by dimension, value`;

const list = (rows: string) => `(select coalesce(json_agg(item), '[]') from (${rows}) item)`;
const commonest = (column: string) =>
  list(`select ${column} as key, sum(n) as failures from failed group by 1 order by 2 desc, 1 limit ${TOP}`);

type Radius = Pick<
  Incident,
  "first_at" | "last_at" | "sessions" | "agents" | "hosts" | "classes" | "top_agents" | "unguarded"
> & { shares: Share[] };

/** Of the failures that `selection` names, of which there must be one. */
export async function blastRadius(sql: Sql, selection: Selection): Promise<Radius> {
  const where = await rowsOf(sql, selection, "class");
  const unguarded = `select method, tool, sum(n) as steps, coalesce(sum(n) filter (where ran = 'yes'), 0) as ran,
      coalesce(sum(n) filter (where decision = 'deny'), 0) as denied
    from failed where outcome = 'failed_open' group by 1, 2 order by 3 desc, 1, 2 limit ${TOP}`;
  // As text, failed_open comes after failed_closed.
  const worst = "(select * from failed where outcome = (select max(outcome) from failed)) worst";
  const shares = `select dimension, value, steps, known from (
      select *, row_number() over (partition by dimension order by steps desc, value) from (${sharesIn(worst)}) shares) ranked
    where row_number <= ${TOP_TRAITS}`;
  return selectOne(
    sql,
    `with failed as (
       select n, first_at, last_at, k.*, name as agent_id from (
         select kind, agent_key, count(*) as n, min(at) as first_at, max(at) as last_at
         from acs.failures where ${where} group by 1, 2) counts
       join acs.kinds k using (kind) left join acs.actors on actor = agent_key),
     hit as (select distinct session_key, host_key from acs.failures where ${where})
     select min(first_at) as first_at, max(last_at) as last_at, count(distinct agent_id) as agents,
       (select count(distinct name) from acs.actors where actor in (select host_key from hit)) as hosts,
       (select count(distinct session_key) from hit) as sessions,
       ${commonest("failure_class")} as classes, ${commonest("agent_id")} as top_agents,
       ${list(unguarded)} as unguarded, ${list(shares)} as shares
     from failed`,
    where,
  );
}

/** Among the period's steps that did not fail. Each dimension that has any value gives at least one row. */
export async function normalShares(sql: Sql, period: Period, values: string[]): Promise<Share[]> {
  const where = new Where().and("type = 'step' and failure_class is null");
  const counts = await countsOf(sql, where, period, { by: "agent" });
  const normal = `(select agent_id, tool, payload_size, policy_version, sum(steps) as n from ${counts} group by 1, 2, 3, 4) normal`;
  return select(
    sql,
    `select dimension, value, steps, known from (
       select *, row_number() over (partition by dimension) from (${sharesIn(normal)}) shares) numbered
     where row_number = 1 or value = any(${where.value(values, "text[]")})`,
    where,
  );
}
