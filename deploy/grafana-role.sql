-- Anyone who can edit a panel can run SQL, so Grafana gets a role that cannot change the ledger.
CREATE ROLE grafana LOGIN PASSWORD 'grafana' IN ROLE pg_read_all_data;
