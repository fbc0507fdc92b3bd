import type { Database } from "./database.js";

export interface StoredDay {
  /** `YYYY-MM-DD`, in UTC. */
  day: string;
  /** Of its blocks, events and quarantine on disk. */
  bytes: number;
}

/** The days that still have content and ended at least `days` ago, by the database's clock. Oldest first. */
export const daysOlderThan = (database: Database, days: number) =>
  database.query<StoredDay>(
    `select to_char(day, 'YYYY-MM-DD') as day, sum(pg_total_relation_size(oid))::bigint as bytes
     from (select c.oid, to_date(right(relname, 8), 'YYYYMMDD') as day from pg_class c
       where relnamespace = 'ledger'::regnamespace and relname ~ '^(blocks|events|quarantine)_[0-9]{8}$' offset 0) t
     where day + 1 + $1::integer <= now() at time zone 'UTC' group by t.day order by t.day`,
    [days],
  );

export interface Claim {
  kind: "hold" | "sink" | "set_aside" | "active_session";
  /** The session's id, or the sink's name. */
  name: string;
}

export const claimsOn = (database: Database, day: string) =>
  database.query<Claim>("select * from ledger.day_claims($1::date) order by 1, 2", [day]);

/** Sessions that have not ended, were heard from in the last 24 hours, and began on or before `day`. */
export const activeSessionsSince = (database: Database, day: string) =>
  database.query<{ id: string; first_day: string }>(
    `select id, to_char(first_received_at at time zone 'UTC', 'YYYY-MM-DD') as first_day from ledger.session_spans
     where written_on >= (now() at time zone 'UTC')::date - 1
       and (not sealed or due_at is not null) and last_received_at > now() - interval '24 hours'
       and first_received_at at time zone 'UTC' < $1::date + 1 and not ledger.is_erased(id) order by id`,
    [day],
  );

export const expireDay = (database: Database, day: string, days: number, ignoredSinks: string[], by: string) =>
  database.transaction((sql) =>
    sql.query("select ledger.expire_day($1::date, $2, $3::text[], $4)", [day, days, ignoredSinks, by]),
  );
