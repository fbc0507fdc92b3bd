-- Sharing sinks among workers, and sending set-aside events again.

alter table ledger.sinks
  -- Null while deliveries succeed.
  add failing_since timestamptz,
  -- A worker that would take the sink over, how many sinks it has, and until when its offer stands.
  add bidder text,
  add bidder_sinks integer,
  add bid_until timestamptz;

-- Rows are only added. Sending a row's events again adds one that settles it and counts what is still refused.
alter table ledger.set_aside
  add id bigint generated always as identity primary key,
  add settles bigint unique,
  -- The last of the events among which `count` were refused.
  add last_seq bigint,
  add last_event integer;
create index set_aside_sink on ledger.set_aside (sink, id);
