import type { Sql } from "./database.js";

/** Whether the counts that charts and rates are read from differ from the rows of the steps. */
export async function countsDiffer(sql: Pick<Sql, "query">): Promise<boolean> {
  const rows = await sql.query(
    `with minutes as (select date_bin('1 minute', at, 'epoch') as at, kind, count(*) as n from ledger.steps group by 1, 2)
     select from (
       select at, 'time' as axis, kind, null::bigint as actor, n from minutes
       union all select at, 'outline', o.id, null, n from minutes left join ledger.step_kinds k on k.id = kind
         left join ledger.step_kinds o on o.id = k.outline and o.outline = k.outline
       union all select date_bin('1 hour', at, 'epoch'), 'agent', kind, agent_key, count(*) from ledger.steps group by 1, 3, 4
       union all select date_bin('1 hour', at, 'epoch'), 'host', kind, host_key, count(*) from ledger.steps group by 1, 3, 4
       union all select at, axis, unnest(kinds), unnest(actors), -unnest(counts)::bigint from ledger.step_counts) entries
     group by at, axis, kind, actor having sum(n) is distinct from 0 limit 1`,
  );
  return rows.length > 0;
}
