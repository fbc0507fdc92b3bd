import type { Sql } from "./database.js";

/** Whether the counts that charts and rates are read from differ from the rows of the steps. */
export async function countsDiffer(sql: Pick<Sql, "query">): Promise<boolean> {
  const rows = await sql.query(
    `with minutes as (
       select date_bin('1 minute', at, 'epoch') as at, kind, actor, count(*) as n from ledger.steps group by 1, 2, 3)
     select from (
       select at, 60 as grain, kind, null::bigint as actor, n from minutes
       union all select date_bin('1 hour', at, 'epoch'), 3600, kind, actor, n from minutes
       union all select at, grain, unnest(kinds), unnest(actors), -unnest(counts)::bigint from ledger.step_counts) entries
     group by at, grain, kind, actor having sum(n) is distinct from 0 limit 1`,
  );
  return rows.length > 0;
}
