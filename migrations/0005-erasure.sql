-- Erasure, expiry and legal holds; docs/retention.md describes them. Content leaves only through the functions here.
-- They run as the owner, and each writes or needs a tombstone, so a role that may call them needs no right to write.

grant update (body) on ledger.blocks, ledger.events to current_user;
grant update (bytes) on ledger.quarantine to current_user;
grant delete on ledger.findings to current_user;

-- SHA-256 of erased request ids and quarantined records. By these, a record that names no session is known again.
create table ledger.erased_marks (mark bytea primary key);

-- Tombstones and holds are notices, so the log commits to them and the sinks get them.

create unique index notices_erased on ledger.notices (session_id) where name = 'session_erased';
create index notices_name on ledger.notices (name, seq);

create function ledger.refuse_forged_custody() returns trigger
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
  if current_user = (select pg_get_userbyid(relowner) from pg_class where oid = tg_relid) then return new; end if;
  raise insufficient_privilege using message = 'tombstones and holds are written only by their own functions';
end $$;

create trigger custody before insert on ledger.notices for each row
  when (new.name in ('session_erased', 'records_erased', 'quarantine_erased', 'content_expired', 'hold_added',
    'hold_released'))
  execute function ledger.refuse_forged_custody();

create view ledger.holds as
select session_id, at, details::jsonb ->> 'reason' as reason, details::jsonb ->> 'by' as by
from (select distinct on (session_id) * from ledger.notices where name in ('hold_added', 'hold_released')
  order by session_id, seq desc) latest
where name = 'hold_added';

-- The first and last batch that hold anything of each session.
create view ledger.session_spans as
select s.id, s.key, s.sealed, s.due_at, s.written_on, first.seq as first_seq, first.received_at as first_received_at,
  last.seq as last_seq, last.received_at as last_received_at
from ledger.sessions s
left join ledger.batches first on first.id =
  (select batch from ledger.trails t where session_key = s.key order by t.first limit 1)
left join ledger.batches last on last.id = greatest(
  (select batch from ledger.trails t where session_key = s.key order by t.first desc limit 1),
  (select max(batch) from ledger.lone_events where session_id = s.id));

-- A batch starts here, so that no erasure begins while it is under way, and it sees each one that has begun.
create function ledger.erasures_since(first_seq bigint)
returns table (id text, seq bigint, session_id text, until timestamptz) language sql as $$
  select pg_advisory_xact_lock_shared(hashtext('acs-trail custody'));
  select id, seq, session_id, greatest(at, to_timestamp((details::jsonb ->> 'last_message_at')::bigint / 1000.0))
  from ledger.notices where name = 'session_erased' and seq >= first_seq order by seq
$$;

-- Writes a batch of one notice, as `writeNotice` does. The leaf is made here so that the caller cannot choose it.
create function ledger.add_custody_notice(kind text, session text, message text, details jsonb) returns bigint
language plpgsql as $$
declare
  written timestamptz := date_trunc('milliseconds', clock_timestamp());
  ms bigint := extract(epoch from written) * 1000;
  notice_id text := kind || ':' || gen_random_uuid();
  batch_id bigint := nextval('ledger.batch_ids');
  nothing text := encode(sha256(''), 'hex');
  body bytea;
  digest bytea;
  place bigint;
begin
  details := jsonb_strip_nulls(details || jsonb_build_object('role', session_user));
  body := convert_to(jsonb_strip_nulls(jsonb_build_array(jsonb_build_object('kind', 'notice', 'id', notice_id,
    'name', kind, 'time', ms, 'severity', 'informational', 'message', message, 'sessionId', session,
    'details', details)))::text, 'utf8');
  if length(body) > 65536 then raise 'The reason is too long.'; end if;
  -- A Brotli stream of one uncompressed block (RFC 7932, section 9).
  body := set_byte(set_byte(set_byte('\x000000', 0, ((length(body) - 1) & 15) << 4), 1, ((length(body) - 1) >> 4) & 255),
    2, ((length(body) - 1) >> 12) | 16) || body || '\x03'::bytea;
  select sha256(string_agg(convert_to(field, 'utf8'), '\x00' order by n)) into digest
  from unnest(array[notice_id, ms::text, 'informational', coalesce('=' || session, ''), message, details::text])
    with ordinality as fields(field, n);

  perform ledger.add_partitions((written at time zone 'UTC')::date);
  insert into ledger.events values (batch_id, written, body);
  update ledger.head set batches = batches + 1, events = events + 1 returning batches - 1 into strict place;
  insert into ledger.batches values (batch_id, place, written, jsonb_build_object('format', 'acs-trail-batch/1',
    'time', ms, 'counts', array[0, 0, 1], 'anchors', 0, 'anchors_root', nothing, 'session_tags', nothing,
    'events', encode(sha256(body), 'hex'), 'notice', array[kind, encode(digest, 'hex')])::text, '', '', '');
  insert into ledger.notices values (notice_id, place, written, kind, 'informational', session, message, details::text);
  return place;
end $$;

-- Waits for the batches under way, and keeps new ones out until the transaction ends.
create function ledger.take_custody() returns void language plpgsql as $$
begin
  -- An older snapshot could miss a hold.
  if current_setting('transaction_isolation') <> 'read committed' then raise 'This needs READ COMMITTED.'; end if;
  perform pg_advisory_xact_lock(hashtext('acs-trail custody'));
end $$;

create function ledger.is_erased(session text) returns boolean language sql stable as $$
  select exists (select from ledger.notices where name = 'session_erased' and session_id = session)
$$;

create function ledger.set_hold(session text, held boolean, reason text, who text) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  perform ledger.take_custody();
  if not exists (select from ledger.sessions where id = session) then
    raise 'The ledger has no session %.', to_json(session);
  elsif ledger.is_erased(session) then
    raise 'Session % has been erased.', to_json(session);
  elsif held = exists (select from ledger.holds where session_id = session) then
    raise 'Session % is % on hold.', to_json(session), case when held then 'already' else 'not' end;
  end if;
  return ledger.add_custody_notice(case when held then 'hold_added' else 'hold_released' end, session,
    case when held then 'A session was put on legal hold.' else 'A legal hold was released.' end,
    jsonb_build_object('reason', reason, 'by', who));
end $$;

-- The records of other sessions that are also records of these.
create function ledger.shared_with(sessions text[]) returns table (session_id text, n integer)
language sql stable as $$
  select distinct other.id, theirs.n from ledger.sessions own
  join ledger.shared_records ours on ours.session_key = own.key
  join ledger.shared_records theirs using (batch, block, slot)
  join ledger.sessions other on other.key = theirs.session_key
  where own.id = any(sessions) and other.id <> all(sessions) and not ledger.is_erased(other.id)
$$;

-- The first stage: tombstones, and the derived rows. `damaged` are those whose records were found changed or missing.
create function ledger.begin_erasure(sessions text[], damaged text[], shared boolean, reason text, who text)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  target record;
  held text;
begin
  perform ledger.take_custody();
  select session_id into held from ledger.holds
  where session_id = any(sessions) or session_id in (select session_id from ledger.shared_with(sessions));
  if found then raise 'Session % is on legal hold.', to_json(held); end if;
  if shared is not true and exists (select from ledger.shared_with(sessions)) then
    raise 'Some of the records also belong to other sessions.';
  end if;
  sessions := array(select id from unnest(sessions) id where not ledger.is_erased(id));
  insert into ledger.sessions (id) select unnest(sessions) on conflict do nothing;

  for target in
    select session_id, string_agg(n::text, ' ' order by n) as numbers
    from ledger.shared_with(sessions) group by session_id, n / 2000
  loop
    perform ledger.add_custody_notice('records_erased', target.session_id,
      'Records that this session shared with an erased one were erased.',
      jsonb_build_object('reason', reason, 'by', who, 'records', target.numbers));
  end loop;

  for target in
    select p.*, s.trail, s.verdict, s.steps, s.last_at from ledger.sessions s join ledger.session_spans p using (key)
    where s.id = any(sessions) order by s.key
  loop
    perform ledger.add_custody_notice('session_erased', target.id, 'The content of a session was erased.',
      jsonb_build_object('reason', reason, 'by', who,
        'records', (select coalesce(max(n), 0) from ledger.records where session_key = target.key),
        'trail', encode(target.trail, 'hex'), 'steps', target.steps,
        'verdict', case when target.id = any(damaged) then 'broken' else target.verdict end,
        'findings', (select count(distinct (rule, episode)) from ledger.findings where session_key = target.key),
        'first_batch', target.first_seq, 'last_batch', target.last_seq,
        'last_message_at', (extract(epoch from target.last_at) * 1000)::bigint,
        'first_received_at', (extract(epoch from target.first_received_at) * 1000)::bigint,
        'last_received_at', (extract(epoch from target.last_received_at) * 1000)::bigint));
    with gone as (delete from ledger.steps where session_key = target.key returning pair)
    insert into ledger.erased_marks select sha256(convert_to(pair::text, 'utf8')) from gone on conflict do nothing;
    delete from ledger.memos where session_key = target.key;
    with gone as (delete from ledger.findings where session_key = target.key returning *),
    latest as (select distinct on (rule, episode) rule, episode, change from gone order by rule, episode, record desc)
    update ledger.standing s set sessions = s.sessions - 1 from latest l
    where s.rule = l.rule and s.episode = l.episode and l.change <> 'retracted';
    update ledger.sessions set revision = revision + 1, verdict = 'erased', state = null, due_at = null, steps = 0,
      outcomes = '{}', first_at = null, last_at = null, agent_id = null, reported_failures = null, sealed = false,
      chain_head = null, last_stream = null
    where key = target.key;
  end loop;
  -- An episode names a host or an agent.
  delete from ledger.standing s where s.sessions <= 0 and not exists (
    select from ledger.findings f where f.episode like 'standing:%' and f.rule = s.rule and f.episode = s.episode);
  perform ledger.forget_unused_names();
end $$;

-- The second stage. Postgres cannot open Brotli, so the caller gives the new bytes, and can give them only for rows
-- that hold something of an erased session. `verify` checks the rest of each row against the log.

create function ledger.erased_record(session text, number integer) returns setof ledger.records language sql stable as $$
  select r.* from ledger.sessions s cross join ledger.record_at(s.key, number) r
  where s.id = session and ledger.is_erased(session)
$$;

create function ledger.rewrite_block(session text, number integer, new_body bytea) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_custom_plan as $$
declare
  place record;
begin
  select r.batch, r.block, b.received_at into place
  from ledger.erased_record(session, number) r join ledger.batches b on b.id = r.batch;
  if not found then raise insufficient_privilege using message = 'no tombstone covers that block'; end if;
  update ledger.blocks set body = new_body
  where batch = place.batch and block = place.block and received_at = place.received_at;
end $$;

-- `number` is that of one of the session's records in the batch, if it has any there.
create function ledger.rewrite_events(session text, batch_id bigint, number integer, new_body bytea) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp set plan_cache_mode = force_custom_plan as $$
declare
  written timestamptz := (select received_at from ledger.batches where id = batch_id);
begin
  if not exists (select from ledger.erased_record(session, number) where batch = batch_id union all
      select from ledger.lone_events where session_id = session and batch = batch_id and ledger.is_erased(session)) then
    raise insufficient_privilege using message = 'no tombstone covers those events';
  end if;
  update ledger.events set body = new_body where batch = batch_id and batch_at = written;
end $$;

-- False if a worker has changed the entry meanwhile.
create function ledger.rewrite_memory(session text, stream_name text, entry text, old_value text, new_value text)
returns boolean language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not ledger.is_erased(session) or not (entry like 'part:%' or strpos(old_value, to_json(session)::text) > 0) then
    raise insufficient_privilege using message = 'no tombstone covers that entry';
  end if;
  update ledger.stream_memory set value = new_value where stream = stream_name and key = entry and value = old_value;
  return found;
end $$;

create function ledger.erase_quarantine(session text, batches bigint[], numbers integer[], reason text, who text)
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  ids text;
begin
  if not ledger.is_erased(session) then raise insufficient_privilege using message = 'that session is not erased'; end if;
  with gone as (
    update ledger.quarantine q set bytes = null from unnest(batches, numbers) as wanted(batch, n)
    where q.batch = wanted.batch and q.n = wanted.n and q.bytes is not null returning q.batch, q.n, q.sha256),
  marked as (insert into ledger.erased_marks select sha256 from gone on conflict do nothing)
  select string_agg(batch || '.' || n, ' ' order by batch, n) into ids from gone;
  if ids is null then return; end if;
  perform ledger.add_custody_notice('quarantine_erased', session,
    'Quarantined records that name an erased session were erased.',
    jsonb_build_object('reason', reason, 'by', who, 'ids', ids));
end $$;

-- What forbids a day's expiry: holds, and sinks that have not had all of it.
-- Without the `+ 0`, here and below, Postgres walks the whole log in order of `seq` until it meets the day.
create function ledger.day_claims(day date) returns table (kind text, name text) language sql stable as $$
  with bounds as (select day::timestamp at time zone 'UTC' as since, (day + 1)::timestamp at time zone 'UTC' as until),
  span as (select min(seq + 0) as first, max(seq + 0) as last from ledger.batches, bounds
    where received_at >= since and received_at < until)
  select 'hold', p.id from ledger.holds h join ledger.session_spans p on p.id = h.session_id, span
  where p.first_seq <= span.last and p.last_seq >= span.first
  union
  select 'sink', s.name from ledger.sinks s, span where s.seq <= span.last
  union
  select 'set_aside', a.sink from ledger.set_aside a, span
  where a.count > 0 and a.seq <= span.last and coalesce(a.last_seq, a.seq) >= span.first
    and not exists (select from ledger.set_aside where settles = a.id)
$$;

-- Drops a day's blocks, events and quarantine. Null if the day is gone already.
create function ledger.expire_day(day date, days integer, ignored_sinks text[], who text) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  suffix text := to_char(day, '_YYYYMMDD');
  since timestamptz := day::timestamp at time zone 'UTC';
  claim record;
  details jsonb;
begin
  if (days >= 1 and since + (days + 1) * interval '24 hours' <= now()) is not true then
    raise 'By the database''s clock, % is within the retention period.', day;
  end if;
  perform ledger.take_custody();
  if to_regclass('ledger.events' || suffix) is null then return null; end if;
  select * into claim from ledger.day_claims(day) where kind = 'hold' or (name = any(ignored_sinks)) is not true;
  if found then raise '% is still needed by the % %.', day, claim.kind, to_json(claim.name); end if;
  select jsonb_build_object('by', who, 'reason', format('Retention of %s days', days), 'day', day,
    'first_batch', min(seq + 0), 'last_batch', max(seq + 0), 'ignored_sinks', nullif(array_to_string(ignored_sinks, ' '), ''))
  into details from ledger.batches where received_at >= since and received_at < since + interval '24 hours';

  -- Workers wait behind the drop, so it gives way to a long reader.
  set local lock_timeout = '900ms';
  execute format('drop table ledger.%I, ledger.%I, ledger.%I', 'blocks' || suffix, 'events' || suffix,
    'quarantine' || suffix);
  return ledger.add_custody_notice('content_expired', null, 'The content of a day has expired.', details);
end $$;

revoke all on function ledger.add_custody_notice, ledger.take_custody, ledger.set_hold, ledger.begin_erasure,
  ledger.rewrite_block, ledger.rewrite_events, ledger.rewrite_memory, ledger.erase_quarantine, ledger.expire_day
  from public;

-- For a reader, who has no rights in the schema ledger.
create view acs.schema_version as select max(version) as version from ledger.migrations;
