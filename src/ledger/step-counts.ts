import type { Sql } from "./database.js";

/** Whether the counts that charts and rates are read from differ from the rows of the steps. */
export async function countsDiffer(sql: Pick<Sql, "query">): Promise<boolean> {
  const rows = await sql.query(
    `select from (
       select date_bin('1 minute', at, 'epoch') as at, 'time' as axis, kind, null::bigint as actor, count(*) as n
       from ledger.steps group by 1, kind
       union all select date_bin('1 hour', at, 'epoch'), 'agent', kind, agent_key, count(*) from ledger.steps group by 1, 3, 4
       union all select date_bin('1 hour', at, 'epoch'), 'host', kind, host_key, count(*) from ledger.steps group by 1, 3, 4
       union all select at, axis, unnest(kinds), unnest(actors), -unnest(counts)::bigint from ledger.step_counts) entries
     group by at, axis, kind, actor having sum(n) is distinct from 0 limit 1`,
  );
  return rows.length > 0;
}
