-- Anyone who can open Grafana can run SQL. "acs-trail migrate --reader-role" lets this role read the schema acs alone.
CREATE ROLE grafana LOGIN PASSWORD 'grafana';
ALTER ROLE grafana SET statement_timeout = '30s';
-- As acs-trail's own queries do. Compiling a panel's query would take longer than running it.
ALTER ROLE grafana SET jit = off;
ALTER ROLE grafana SET work_mem = '32MB';
