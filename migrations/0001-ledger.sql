-- The ledger. docs/architecture.md says how the tables fit together.

-- Evidence: rows are only ever added.

-- One row for each transaction. `seq` is given last, under a lock, so it follows commit order and has no holes.
-- It is the sinks' cursor and the leaf's index in the Merkle log.
create sequence ledger.batch_ids;
create table ledger.batches (
  id bigint primary key,
  seq bigint not null unique,
  received_at timestamptz not null,
  leaf text not null,
  -- For each session that the batch changed: 8 bytes of its id's hash, and its anchor's leaf hash.
  session_tags bytea not null,
  anchor_hashes bytea not null,
  -- The root of every 32 anchor hashes, so that one session's proof reads little of a large batch.
  anchor_groups bytea not null
);
create index batches_received on ledger.batches (received_at);

-- The bytes as received, in Brotli-compressed blocks.
create table ledger.blocks (
  received_at timestamptz not null,
  batch bigint not null,
  block integer not null,
  body bytea not null,
  primary key (batch, block, received_at)
) partition by range (received_at);

-- Each session's trail, in runs of up to 100 records of one batch. A row for each record would take three times the
-- room. A session's last run in a batch also holds what the batch's anchor says of the Guardian's chain.
create table ledger.trails (
  session_key bigint not null,
  batch bigint not null,
  -- The number of the run's first record.
  first integer not null,
  sealed boolean,
  chain_head bytea,
  -- For each record: its block and its slot, in two bytes each, and its digest.
  entries bytea not null,
  primary key (session_key, first)
) with (toast_tuple_target = 8160);

-- A run that was cut or emptied gives a record with a wrong digest, and no error.
create view ledger.records as
select session_key, batch, first + i as n, get_byte(place, 0) * 256 + get_byte(place, 1) as block,
  get_byte(place, 2) * 256 + get_byte(place, 3) as slot, substring(entries from 36 * i + 5 for 32) as digest,
  case when i = last then sealed end as sealed, case when i = last then chain_head end as chain_head, first
from (select *, (length(entries) - 1) / 36 as last from ledger.trails) run, generate_series(0, last) i,
  lateral (select substring(entries from 36 * i + 1 for 4) || '\x00000000'::bytea as place) entry;

create function ledger.record_at(bigint, integer) returns setof ledger.records language sql stable as $$
  select * from ledger.records where session_key = $1 and n = $2
    and first = (select max(first) from ledger.trails where session_key = $1 and first <= $2)
$$;

-- Records that are in more than one trail.
create table ledger.shared_records (
  session_key bigint not null,
  batch bigint not null,
  n integer not null,
  block integer not null,
  slot integer not null,
  primary key (session_key, n)
);
create index shared_records_place on ledger.shared_records (batch, block, slot);

create table ledger.events (
  batch bigint not null,
  batch_at timestamptz not null,
  body bytea not null,
  primary key (batch, batch_at)
) partition by range (batch_at);

-- The batches that hold events of a session and none of its records, as when it goes idle.
create table ledger.lone_events (
  session_id text collate "C" not null,
  batch bigint not null,
  primary key (session_id, batch)
);

create table ledger.quarantine (
  batch bigint not null,
  batch_at timestamptz not null,
  n integer not null,
  received_at timestamptz not null,
  origin text not null,
  code text not null,
  reason text not null,
  size bigint not null,
  sha256 bytea not null,
  -- Null for a record that is oversized, or of an erased session.
  bytes bytea,
  primary key (batch, n, batch_at)
) partition by range (batch_at);

-- Quarantined records that a later try could read.
create table ledger.released (
  batch bigint not null,
  n integer not null,
  primary key (batch, n)
);

-- Every change of every finding. Each is also a record in its session's trail, numbered `record`.
create table ledger.findings (
  session_key bigint not null,
  record integer not null,
  at timestamptz not null,
  count integer not null,
  rule text not null,
  episode text not null,
  change text not null,
  severity text not null,
  request_id text,
  description text not null,
  primary key (session_key, record)
);

-- What acs-trail says of itself: alarms, and who read content. Each is also an event of the batch `seq`.
create table ledger.notices (
  id text collate "C" primary key,
  seq bigint not null,
  at timestamptz not null,
  name text not null,
  severity text not null,
  session_id text collate "C",
  message text not null,
  details text not null
);
create index notices_at on ledger.notices (at);
create index notices_seq on ledger.notices (seq);

-- The complete subtrees of the Merkle log; level 0 holds the leaves.
create table ledger.log_nodes (
  level integer not null,
  index bigint not null,
  hash bytea not null,
  primary key (level, index)
);

-- The checkpoints that were sent to the sinks.
create table ledger.checkpoints (
  size bigint not null,
  origin text not null,
  note text not null,
  primary key (size, origin)
);

-- Derived state: rebuilt from the evidence, and compared with it, by `verify`.

create table ledger.sessions (
  key bigint generated always as identity primary key,
  revision bigint not null default 0,
  first_at timestamptz,
  last_at timestamptz,
  -- No later than when time alone would next change the session. It moves rarely, so that updates stay HOT.
  due_at timestamptz,
  -- When the row was last written, by the database's clock. It moves once a day.
  written_on date not null default (now() at time zone 'UTC')::date,
  records integer not null default 0,
  steps integer not null default 0,
  -- The sum of sessionEnd's totals. Null if it gave none, which is not zero.
  reported_failures integer,
  sealed boolean not null default false,
  id text collate "C" not null unique,
  agent_id text,
  -- Null while only pings, rejected requests or a parent name the session.
  verdict text,
  outcomes text,
  chain_head bytea,
  trail bytea,
  last_stream text,
  state bytea
) with (fillfactor = 50, toast_tuple_target = 8160);
create index sessions_due on ledger.sessions (due_at) where due_at is not null;
create index sessions_written on ledger.sessions (written_on);

-- What many steps share is stored once. Two workers that meet a new value at once both add it, so neither waits.
create table ledger.step_kinds (
  id bigint generated always as identity primary key,
  digest bytea not null,
  type text not null,
  method text,
  tool text,
  decision text,
  outcome text,
  ran text,
  approver text,
  approval text,
  signature text,
  policy_id text,
  policy_version text,
  rule_id text,
  -- Of the references after the first.
  other_policy_ids text[],
  other_rule_ids text[],
  reason_codes text[],
  error_code integer,
  payload_size text,
  failure_class text,
  -- True on one row of each failed pair.
  is_failure boolean not null,
  -- The id, below zero, of the row that has these five values alone. A day has few of those, however varied its names.
  outline bigint generated always as (hashtextextended(type || '/' || coalesce(decision, '') || '/' || coalesce(outcome, '')
    || '/' || coalesce(failure_class, '') || '/' || is_failure::integer::text, 0) % 1000000000000 - 1000000000000) stored
);
create index step_kinds_digest on ledger.step_kinds (digest);

-- Agents and hosts.
create table ledger.step_actors (
  id bigint generated always as identity primary key,
  digest bytea not null,
  name text not null,
  -- The step names no agent, as a failure report does not, so this is its session's.
  inferred boolean not null
);
create index step_actors_digest on ledger.step_actors (digest);

-- The columns are in the order that needs no padding. An id is in its `uuid` column if it is one, else in `_text`.
create table ledger.steps (
  session_key bigint not null,
  at timestamptz not null,
  kind bigint not null,
  agent_key bigint,
  host_key bigint,
  elapsed_ms double precision,
  record integer not null,
  payload_bytes integer,
  attempt smallint not null,
  pair uuid not null,
  turn uuid,
  ref uuid,
  -- Null when it is `pair`; empty when the record gives none.
  request_text text,
  turn_text text,
  ref_text text,
  -- The `ref` of a subagentStart.
  subagent text collate "C",
  failure text,
  -- The rest is what the worker needs to go on with the pair.
  marks bytea not null,
  traits text,
  counted jsonb,
  state text
);
-- Sessions go in groups of 1,024. New rows fall in the last few groups, so writes stay in memory, and a request id
-- is found in any session with one probe for each group.
create unique index steps_pair on ledger.steps
  (((session_key >> 10)::integer), pair, ((session_key & 1023)::smallint), attempt);

create table ledger.memos (
  session_key bigint not null,
  name text collate "C" not null,
  value text not null,
  primary key (session_key, name)
);

-- How many sessions have a standing finding, which is exported once for them all.
create table ledger.standing (
  rule text collate "C" not null,
  episode text collate "C" not null,
  sessions integer not null,
  changes integer not null,
  primary key (rule, episode)
) with (fillfactor = 50);

-- Positions.

create table ledger.head (
  one boolean primary key default true check (one),
  batches bigint not null default 0,
  records bigint not null default 0,
  resent bigint not null default 0,
  quarantined bigint not null default 0,
  events bigint not null default 0
) with (fillfactor = 10);
insert into ledger.head default values;

-- The newest checkpoint. Whoever locks this row is the one worker that may sign.
create table ledger.log_head (
  one boolean primary key default true check (one),
  origin text,
  note text,
  signed_at timestamptz,
  -- The log's size, counting the batch that carried it, when a checkpoint was last sent to the sinks.
  sent_size bigint not null default 0,
  sent_at timestamptz
) with (fillfactor = 10);
insert into ledger.log_head default values;

create table ledger.streams (
  name text collate "C" primary key,
  -- Raised by each writer that takes the stream over.
  epoch bigint not null default 1,
  next bigint,
  updated_at timestamptz
) with (fillfactor = 50);

-- What a stream's reader must remember, such as requests whose answers will come on a later record.
create table ledger.stream_memory (
  stream text collate "C" not null,
  key text collate "C" not null,
  value text not null,
  primary key (stream, key)
);

-- 16 characters of digest for each record of a file, by which a second import knows what is new.
create table ledger.stream_marks (
  stream text collate "C" not null,
  position bigint not null,
  marks text not null,
  primary key (stream, position)
);

create table ledger.sinks (
  name text primary key,
  -- The next event: its batch's `seq`, and its place in that batch.
  seq bigint not null default 0,
  event integer not null default 0,
  bookmark text,
  delivered bigint not null default 0,
  set_aside bigint not null default 0,
  filtered bigint not null default 0,
  items bigint not null default 0,
  last_error text,
  last_error_at timestamptz,
  held boolean not null default false,
  holder text,
  lease_until timestamptz
) with (fillfactor = 10);

-- Events that a backend refused for good. If it did not say which, a row names `count` of those from `event` on.
create table ledger.set_aside (
  sink text not null,
  seq bigint not null,
  event integer not null,
  count integer not null,
  reason text not null,
  at timestamptz not null default now()
);

-- These are hashes, or are compressed already.
alter table ledger.batches
  alter session_tags set storage external,
  alter anchor_hashes set storage external,
  alter anchor_groups set storage external;
alter table ledger.blocks alter body set storage external;
alter table ledger.events alter body set storage external;

-- Runs as its owner, so that a worker needs no right to create tables. Attaching does not block other writers.
create function ledger.add_partitions(day date) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  parent text;
  suffix text := to_char(day, '_YYYYMMDD');
begin
  if exists (select from pg_tables where schemaname = 'ledger' and tablename = 'events' || suffix) then return; end if;
  perform pg_advisory_xact_lock(hashtext('acs-trail partitions'));
  foreach parent in array array['blocks', 'quarantine', 'events'] loop
    continue when exists (select from pg_tables where schemaname = 'ledger' and tablename = parent || suffix);
    execute format('create table ledger.%I (like ledger.%I including storage)', parent || suffix, parent);
    execute format('alter table ledger.%I alter %I set statistics 0', parent || suffix,
      case parent when 'quarantine' then 'bytes' else 'body' end);
    execute format('alter table ledger.%I attach partition ledger.%I for values from (%L) to (%L)',
      parent, parent || suffix, day::timestamp at time zone 'UTC', (day + 1)::timestamp at time zone 'UTC');
    execute format('revoke update, delete, truncate on ledger.%I from current_user', parent || suffix);
  end loop;
end $$;
revoke all on function ledger.add_partitions from public;

-- ANALYZE would copy samples of content to the catalog, where neither erasure nor expiry reaches them.
alter table ledger.blocks alter body set statistics 0;
alter table ledger.events alter body set statistics 0;
alter table ledger.quarantine alter bytes set statistics 0;
alter table ledger.sessions alter state set statistics 0;
alter table ledger.steps alter state set statistics 0;
alter table ledger.stream_memory alter value set statistics 0;

-- Not even the owner changes evidence by accident. `acs-trail migrate --worker-role` sets up a role that cannot at all.
revoke update, delete, truncate on ledger.batches, ledger.blocks, ledger.trails, ledger.events, ledger.quarantine,
  ledger.findings, ledger.notices, ledger.log_nodes, ledger.checkpoints from current_user;
