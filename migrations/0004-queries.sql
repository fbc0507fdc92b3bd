-- What queries need: indexes, counts of steps, and the schema `acs`. docs/sql.md describes that schema.

-- Postgres stores a repeated key once, so these three cost about 7 bytes a step each.
create index steps_session on ledger.steps (session_key, date_bin('1 minute', at, timestamptz 'epoch'));
create index steps_kind on ledger.steps (kind, agent_key);
create index steps_host on ledger.steps (host_key) where host_key is not null;
create index steps_at on ledger.steps (at);
create index steps_failed on ledger.steps (at)
  include (session_key, kind, agent_key, host_key) where failure is not null;
create index steps_failed_in_session on ledger.steps (session_key) where failure is not null;
create index steps_subagent on ledger.steps (subagent) where subagent is not null;

-- No index names `last_at`, which changes with every batch: a session's updates must stay HOT.
alter table ledger.sessions
  add column is_long boolean generated always as (last_at - first_at > interval '1 hour') stored;
create index sessions_first on ledger.sessions (first_at, key) include (verdict, reported_failures, agent_id);
create index sessions_long on ledger.sessions (first_at) where is_long;

create index findings_at on ledger.findings (at);
create index findings_standing on ledger.findings (at) where episode like 'standing:%';

-- Takes kinds and actors as JSON objects, one a line, and gives their ids in the same order. Nothing is cached
-- outside the transaction, so a rollback, a restore or an erasure cannot leave a worker with a wrong id.
create function ledger.name_ids(kind_lines text, actor_lines text, out kinds bigint[], out actors bigint[])
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
begin
  perform pg_advisory_xact_lock_shared(hashtext('acs-trail names'));
  with wanted as materialized (
    select n, line, w.digest, (select id from ledger.step_kinds where digest = w.digest limit 1) as id
    from string_to_table(kind_lines, e'\n') with ordinality as l(line, n), sha256(convert_to(line, 'utf8')) as w(digest)),
  added as (
    insert into ledger.step_kinds (digest, type, method, tool, decision, outcome, ran, approver, approval, signature,
      policy_id, policy_version, rule_id, other_policy_ids, other_rule_ids, reason_codes, error_code,
      payload_size, failure_class, is_failure)
    select w.digest, type, method, tool, decision, outcome, ran, approver, approval, signature,
      policy_id, policy_version, rule_id, other_policy_ids, other_rule_ids, reason_codes, error_code,
      payload_size, failure_class, is_failure
    from wanted w, json_populate_record(null::ledger.step_kinds, line::json) k where w.id is null returning *),
  outlined as (
    insert into ledger.step_kinds (id, digest, type, decision, outcome, failure_class, is_failure) overriding system value
    select distinct outline, ''::bytea, type, decision, outcome, failure_class, is_failure from added order by outline
    on conflict do nothing)
  select array_agg(id order by n) into kinds
  from (select min(n) as n, min(id) as id from (
    select digest, n, id from wanted union all select digest, null, id from added) listed group by digest) found;

  with wanted as materialized (
    select n, line, w.digest, (select id from ledger.step_actors where digest = w.digest limit 1) as id
    from string_to_table(actor_lines, e'\n') with ordinality as l(line, n), sha256(convert_to(line, 'utf8')) as w(digest)),
  added as (
    insert into ledger.step_actors (digest, name, inferred)
    select digest, line::json ->> 'name', (line::json ->> 'inferred')::boolean
    from wanted where id is null returning id, digest)
  select array_agg(id order by n) into actors
  from (select min(n) as n, min(id) as id from (
    select digest, n, id from wanted union all select digest, null, id from added) listed group by digest) found;
end $$;

-- A failure report can come before the request that names its session's agent.
create function ledger.infer_agent() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
begin
  if exists (select from ledger.steps where session_key = new.key and agent_key + 0 is null) then
    update ledger.steps set agent_key = (select actors[1] from ledger.name_ids('',
        format('{"name":%s,"inferred":true}', to_json(new.agent_id))))
    where session_key = new.key and agent_key + 0 is null;
  end if;
  return null;
end $$;
revoke all on function ledger.infer_agent from public;
create trigger infer_agent after update on ledger.sessions for each row
  when (old.agent_id is null and new.agent_id is not null and old.revision > 0) execute function ledger.infer_agent();

-- For after an erasure. It waits for the batches under way, which may be about to use a name.
-- Workers wait for it in turn, so it reads no more than one index entry for each name, and for each agent of a kind.
create function ledger.forget_unused_names() returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  perform pg_advisory_xact_lock(hashtext('acs-trail names'));
  delete from ledger.step_kinds k where id > 0 and not exists (select from ledger.steps where kind = k.id offset 0);
  with recursive used(kind, agent) as (
    select id, (select min(agent_key) from ledger.steps where kind = k.id) from ledger.step_kinds k where id > 0
    union all
    select kind, (select min(agent_key) from ledger.steps where kind = u.kind and agent_key > u.agent)
    from used u where agent is not null)
  delete from ledger.step_actors a
  where id in (select id from ledger.step_actors except select agent from used)
    and not exists (select from ledger.steps where host_key = a.id offset 0);
end $$;
revoke all on function ledger.forget_unused_names, ledger.name_ids from public;

-- How many rows of ledger.steps there are of each kind: in each minute (`axis` 'time', or 'outline' for outlines),
-- and in each hour for each 'agent' and each 'host'. A count is the sum of its entries in all rows. Writers add rows,
-- so none waits for another.
create table ledger.step_counts (
  at timestamptz not null,
  size integer not null,
  axis text not null,
  kinds bigint[] not null,
  actors bigint[] not null,
  counts integer[] not null
);
create index step_counts_at on ledger.step_counts (axis, at);

create function ledger.count_steps() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
  sign integer := tg_argv[0];
  axes text[];
  starts timestamptz[];
begin
  with minutes as (select date_bin('1 minute', at, 'epoch') as at, kind, count(*) as n from changed group by 1, 2),
  entries as (
    select at, 'time' as axis, kind, null::bigint as actor, n from minutes
    union all select at, 'outline', coalesce((select outline from ledger.step_kinds where id = kind), 0), null, sum(n)
      from minutes group by 1, 3
    union all select date_bin('1 hour', at, 'epoch'), 'agent', kind, agent_key, count(*) from changed group by 1, 3, 4
    union all select date_bin('1 hour', at, 'epoch'), 'host', kind, host_key, count(*) from changed group by 1, 3, 4),
  added as (
    insert into ledger.step_counts
    select at, count(*), axis, array_agg(kind), array_agg(actor), array_agg(sign * n)
    from entries group by at, axis returning at, axis)
  select array_agg(axis), array_agg(at) into axes, starts from added;

  -- A row is merged once the smaller ones together are as large, so an entry is rewritten only a few times.
  -- Rows that another writer is merging are left to it.
  with sized as (
    select c.ctid as place, t.axis, t.at, c.size, row_number() over smaller as n, sum(c.size) over smaller as total
    from unnest(axes, starts) as t(axis, at),
      lateral (select ctid, size from ledger.step_counts where axis = t.axis and at = t.at offset 0) c
    window smaller as (partition by t.axis, t.at order by c.size rows unbounded preceding)),
  due as (
    select place, n, max(n) filter (where n >= 3 and total >= 2 * size) over (partition by axis, at) as last from sized),
  merged as (
    delete from ledger.step_counts where ctid = any(array(
      select ctid from ledger.step_counts where ctid = any(array(select place from due where n <= last))
      for update skip locked))
    returning *)
  insert into ledger.step_counts
  select at, count(*), axis, array_agg(kind), array_agg(actor), array_agg(n)
  from (select at, axis, kind, actor, sum(n) as n
    from (select at, axis, unnest(kinds) as kind, unnest(actors) as actor, unnest(counts) as n from merged) listed
    group by at, axis, kind, actor having sum(n) <> 0) entries
  group by at, axis;
  return null;
end $$;
revoke all on function ledger.count_steps from public;

create trigger count_added after insert on ledger.steps referencing new table as changed
  execute function ledger.count_steps(1);
create trigger count_removed after delete on ledger.steps referencing old table as changed
  execute function ledger.count_steps('-1');
create trigger count_changed_to after update on ledger.steps referencing new table as changed
  execute function ledger.count_steps(1);
create trigger count_changed_from after update on ledger.steps referencing old table as changed
  execute function ledger.count_steps('-1');

create schema if not exists acs;

create view acs.sessions as
select id as session_id, agent_id, first_at, last_at, verdict, sealed,
  (select coalesce(sum(value::integer), 0) from json_each_text(outcomes::json) o where o.key <> 'rejected') as steps, records,
  coalesce(outcomes, '{}')::json as outcomes, reported_failures, reported_failures is not null as measurable,
  encode(chain_head, 'hex') as chain_head, key as session_key, is_long
from ledger.sessions;

-- The first part reads one index alone; the second, the few sessions that can have started earlier.
create function acs.active_sessions(since timestamptz, until timestamptz) returns setof acs.sessions
language sql stable as $$
  select * from acs.sessions where verdict is not null and first_at >= since and first_at < until
  union all
  select * from acs.sessions where verdict is not null and first_at < since and last_at >= since and since < until
    and (first_at >= since - interval '1 hour' or is_long)
$$;

create view acs.kinds as
select id as kind, type, method, tool, decision, outcome, ran, approver, approval, signature, policy_id,
  policy_version, rule_id, other_policy_ids, other_rule_ids,
  coalesce(reason_codes, '{}') as reason_codes, error_code, payload_size, failure_class,
  is_failure
-- A row with no outcome is of a call that only a result or an approval names.
from ledger.step_kinds where outcome is not null;

create view acs.actors as select id as actor, name from ledger.step_actors;

create view acs.steps as
select e.id as session_id, nullif(coalesce(s.request_text, s.pair::text), '') as request_id, s.attempt, s.at, s.record,
  a.name as agent_id, h.name as host, coalesce(s.turn_text, s.turn::text) as turn_id,
  coalesce(s.subagent, s.ref_text, s.ref::text) as ref,
  s.kind, k.type, k.method, k.tool, k.decision, k.outcome, k.ran, k.approver, k.approval, k.signature,
  k.policy_id, k.policy_version, k.rule_id, k.other_policy_ids, k.other_rule_ids,
    k.reason_codes, k.error_code, k.payload_size, k.failure_class, k.is_failure,
  s.elapsed_ms, s.payload_bytes,
  s.failure::json as failure, s.counted, s.session_key, s.pair, s.agent_key, s.host_key,
  date_bin('1 minute', s.at, timestamptz 'epoch') as minute
from ledger.steps s
join acs.kinds k using (kind)
left join acs.actors a on a.actor = s.agent_key
left join acs.actors h on h.actor = s.host_key
left join ledger.sessions e on e.key = s.session_key;

-- Where a request id is, in any session. `pair` is the id if that is a UUID in lower case.
create function acs.find_pair(pair uuid) returns table (session_key bigint)
language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off rows 1 as $$
  select distinct s.session_key from generate_series(0, (select max(key) >> 10 from ledger.sessions)::integer) as g,
    lateral (select session_key from ledger.steps where (session_key >> 10)::integer = g and pair = $1 offset 0) s
$$;

create view acs.failures as
select e.id as session_id, nullif(coalesce(s.request_text, s.pair::text), '') as request_id, k.failure_class as class,
  k.outcome, k.decision, k.ran, s.at, a.name as agent_id, h.name as host, k.method, k.tool, k.policy_id, k.policy_version,
  s.failure::json ->> 'posture' as posture, s.failure::json ->> 'reported_by' as reported_by,
  s.failure::json ->> 'detail' as detail,
  coalesce((s.failure::json ->> 'error_code')::float8, k.error_code) as error_code,
  (s.failure::json ->> 'timeout_ms')::float8 as timeout_ms,
  coalesce((s.failure::json ->> 'elapsed_ms')::float8, s.elapsed_ms) as elapsed_ms,
  coalesce(s.payload_bytes, (s.failure::json ->> 'payload_bytes')::float8) as payload_bytes,
  k.payload_size, s.session_key, s.pair, s.kind, s.agent_key, s.host_key
from ledger.steps s
join acs.kinds k using (kind)
left join acs.actors a on a.actor = s.agent_key
left join acs.actors h on h.actor = s.host_key
left join ledger.sessions e on e.key = s.session_key
where s.failure is not null and k.is_failure;

create view acs.subagents as
select e.id as session_id, s.subagent as subagent_id, nullif(coalesce(s.request_text, s.pair::text), '') as request_id,
  s.at, s.session_key
from ledger.steps s
join acs.kinds k using (kind)
left join ledger.sessions e on e.key = s.session_key
where s.subagent is not null and k.type = 'step' and k.signature is distinct from 'invalid';

create view acs.step_keys as select at, session_key, kind, agent_key, host_key from ledger.steps;

create view acs.count_entries as
select at, axis, unnest(kinds) as kind, unnest(actors) as actor, unnest(counts) as n from ledger.step_counts;

create type acs.count as (at timestamptz, requests bigint, steps bigint, failures bigint, failed_open bigint, failed_closed bigint,
  agent_key bigint, agent_id text, host_key bigint, host text,
  kind bigint, type text, method text, tool text, decision text, outcome text,
  ran text, approver text, approval text, signature text, policy_id text, policy_version text, rule_id text,
  other_policy_ids text[], other_rule_ids text[],
  reason_codes text[], error_code integer, payload_size text, failure_class text, is_failure boolean);

-- The one definition of what counts as a step and as a failure. Whole minutes or hours come from the stored counts,
-- and the rest from the steps, so it is exact at any bounds and any width. `axis` is one of the stored, or 'both'.
create function acs.counts(since timestamptz, until timestamptz, width interval, axis text, in_session bigint)
returns setof acs.count language sql stable as $$
  with whole as not materialized (
    select
      case when stored then least(until, date_bin(size, since + size - interval '1 microsecond', 'epoch'))
        else until end as first,
      case when stored then date_bin(size, until, 'epoch') else until end as last
    from (select case when axis in ('agent', 'host') then interval '1 hour' else interval '1 minute' end as size) grain,
      lateral (select axis <> 'both' and in_session is null
        and extract(epoch from width) % extract(epoch from size) = 0 as stored) given),
  summed as (
    select date_bin(width, at, 'epoch') as at, kind, case when axis in ('agent', 'both') then agent_key end as agent_key,
      case when axis in ('host', 'both') then host_key end as host_key, sum(n) as n
    from (
      select e.at, e.kind, e.actor as agent_key, e.actor as host_key, e.n from acs.count_entries e, whole
      where e.axis = counts.axis and e.at >= first and e.at < last
      union all select s.at, s.kind, s.agent_key, s.host_key, 1 from acs.step_keys s, whole
      where s.at >= since and s.at < first and (in_session is null or s.session_key = in_session)
      union all select s.at, s.kind, s.agent_key, s.host_key, 1 from acs.step_keys s, whole
      where s.at >= greatest(first, last) and s.at < until) listed
    group by 1, 2, 3, 4)
  select c.at, n, n * (k.type = 'step')::integer, n * k.is_failure::integer,
    n * (k.is_failure and k.outcome = 'failed_open')::integer,
    n * (k.is_failure and k.outcome = 'failed_closed')::integer, c.agent_key, a.name, c.host_key, h.name,
    c.kind, k.type, k.method, k.tool, k.decision, k.outcome, k.ran, k.approver, k.approval, k.signature,
    k.policy_id, k.policy_version, k.rule_id, k.other_policy_ids, k.other_rule_ids,
    k.reason_codes, k.error_code, k.payload_size, k.failure_class, k.is_failure
  from summed c join acs.kinds k using (kind)
  left join acs.actors a on a.actor = c.agent_key left join acs.actors h on h.actor = c.host_key where n <> 0
$$;

create function acs.step_counts(since timestamptz, until timestamptz, width interval default '1 minute')
returns setof acs.count language sql stable as $$ select * from acs.counts(since, until, width, 'time', null) $$;

create function acs.agent_step_counts(since timestamptz, until timestamptz, width interval default '1 hour')
returns setof acs.count language sql stable as $$ select * from acs.counts(since, until, width, 'agent', null) $$;

create function acs.host_step_counts(since timestamptz, until timestamptz, width interval default '1 hour')
returns setof acs.count language sql stable as $$ select * from acs.counts(since, until, width, 'host', null) $$;

-- Each session's findings as they now stand.
create view acs.session_findings as
select f.rule, f.severity, e.id as session_id, f.request_id, f.count::bigint, f.at, f.episode,
  f.episode like 'standing:%' as standing, 1::bigint as sessions, e.agent_id, f.description, f.session_key
from ledger.findings f
left join ledger.sessions e on e.key = f.session_key
where f.change <> 'retracted' and not exists (
  select from ledger.findings later where later.session_key = f.session_key and later.record > f.record
    and later.rule = f.rule and later.episode = f.episode);

-- A standing finding is one row, for all the sessions that had it in the period.
create function acs.findings_between(since timestamptz, until timestamptz, agent text default null)
returns setof acs.session_findings language sql stable as $$
  with found as not materialized (
    select * from acs.session_findings where at >= since and at < until and (agent is null or agent_id = agent))
  -- A session's row is read only if its columns are asked for.
  select rule, severity, (select session_id from acs.sessions where session_key = listed.session_key), request_id, count,
    at, episode, standing, sessions, (select agent_id from acs.sessions where session_key = listed.session_key),
    description, session_key
  from (
    select rule, severity, request_id, count, at, episode, false as standing, sessions, description, session_key
    from found where not standing
    union all
    select g.rule, f.severity, f.request_id, g.count, g.at, g.episode, true, g.sessions, f.description, f.session_key
    from (select rule, episode, min(at) as at, sum(count)::bigint as count, count(*) as sessions
      from found where standing group by rule, episode) g,
      lateral (select * from found where standing and at = g.at and rule = g.rule and episode = g.episode
        order by session_id limit 1) f) listed
$$;

create view acs.findings as select * from acs.findings_between('-infinity', 'infinity');

create view acs.notices as select at, name, severity, session_id, message from ledger.notices;

-- A memo `use<TAB>type<TAB>name<TAB>id<TAB>provider<TAB>version<TAB>use` says that a session named a component.
create index memos_uses on ledger.memos using gin (((string_to_array(name, E'\t'))[3:5])) where name like E'use\t%';
create view acs.component_uses as
select s.id as session_id, m.session_key, f[2] as type, nullif(f[3], '') as name, nullif(f[4], '') as id,
  nullif(f[5], '') as provider, nullif(f[6], '') as version, f[7] as use,
  v[1] & 1 > 0 as allowed, v[1] & 2 > 0 as denied, v[1] & 4 > 0 as held, v[1] & 8 > 0 or v[2] > 0 as undecided,
  v[1] & 16 > 0 or v[3] > 0 as signed, f[3:5] as names
from (select session_key, string_to_array(name, E'\t') as f, string_to_array(value, ',')::integer[] as v
  from ledger.memos where name like E'use\t%') m
join ledger.sessions s on s.key = m.session_key
where v[1] > 0 or v[2] > 0;
