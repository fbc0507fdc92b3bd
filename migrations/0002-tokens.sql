-- Bearer tokens. A token is 256 random bits, so its plain SHA-256 cannot be searched for.
create table ledger.tokens (
  sha256 text collate "C" primary key,
  name text collate "C" not null,
  rights text[] not null,
  created_at timestamptz not null default now(),
  -- The row stays, to say who a stored record's sender was.
  revoked_at timestamptz
);

create unique index tokens_live_name on ledger.tokens (name) where revoked_at is null;
