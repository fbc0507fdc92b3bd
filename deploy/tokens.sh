# Keeps the trial stack's tokens in the current folder, and makes those that are missing or revoked.
set -eu
# Prometheus runs as another user.
umask 022
live=$(acs-trail tokens list)

keep() {
  if echo "$live" | grep "^$1 " | grep -qv revoked; then
    if [ -s "$1" ]; then return; fi
    acs-trail tokens revoke "$1"
  fi
  acs-trail tokens create "$1" --rights "$2" >"$1"
}

keep prometheus read
keep console read,content
echo "The console is at http://127.0.0.1:8780/#token=$(cat console)"
