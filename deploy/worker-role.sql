-- "acs-trail migrate --worker-role" gives this role its rights.
CREATE ROLE acs_trail_worker LOGIN PASSWORD 'acs_trail_worker';
