# Keeps the trial stack's tokens in the current folder, and makes those that are missing or revoked.
set -eu
umask 077
live=$(acs-trail tokens list)

keep() {
  if echo "$live" | grep "^$1 " | grep -qv revoked; then
    if [ -s "$1" ]; then return; fi
    acs-trail tokens revoke "$1"
  fi
  acs-trail tokens create "$1" --rights "$2" >"$1"
}

keep prometheus read
# Prometheus runs as another user, and can read this one alone.
chmod 644 prometheus
keep console read,content
# Only when asked: what a service prints is kept in its log.
if [ "${1:-}" = link ]; then
  echo "http://127.0.0.1:8780/#token=$(cat console)"
else
  echo 'For the console, open the link from "docker compose run --rm tokens link".'
fi
