-- Anyone who can open Grafana can run SQL. "acs-trail migrate --reader-role" lets this role read the schema acs alone.
CREATE ROLE grafana LOGIN PASSWORD 'grafana';
ALTER ROLE grafana SET statement_timeout = '30s';
