#!/usr/bin/env bash
# Runs the checks of distribution.sh that the arguments name, on the repository in PACKAGES and the toolchain in PREFIX.
set -euo pipefail
REPOSITORY=$(realpath "$(dirname "$0")/../..")
export REPOSITORY PROFILE=lind

status=0
for source in "$@"; do
  scratch=$(mktemp -d) log=$PACKAGES/lind-deb/$source.check
  if env -C "$scratch" "$REPOSITORY/tests/tools/prelude.sh" "$REPOSITORY/tests/packages/distribution.sh" \
    "check_$source" </dev/null >"$log" 2>&1; then
    echo "ok      $source"
  else
    echo "FAILED  $source; see $log"
    status=1
  fi
  rm -rf "$scratch"
done
exit $status
