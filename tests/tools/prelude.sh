#!/usr/bin/env bash
# Runs the function $2 of the file $1, in a scratch folder. PREFIX is an installation for PROFILE,
# and BUILT has the programs as cargo left them.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "failed at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
PATH=$PREFIX/bin:$PATH
unset MAKEFLAGS CARGO_MAKEFLAGS
export TRIPLE=wasm32-unknown-linux-gnu

# The ways to link an executable on this profile.
MODES=(-static)
[ "$PROFILE" = wasi ] || MODES+=(--lind-dynamic)

complain() {
  echo "$*" >&2
  return 1
}

# silent COMMAND...: it succeeds and says nothing.
silent() {
  local said
  said=$("$@" 2>&1) || complain "$* failed: $said"
  [ -z "$said" ] || complain "$* said: $said"
}

# prints TEXT COMMAND...: it succeeds, and its output is TEXT.
prints() {
  local printed
  printed=$("${@:2}")
  [ "$printed" = "$1" ] || complain "${*:2} printed '$printed', not '$1'"
}

# says PATTERN COMMAND...: it succeeds, and something on either stream matches PATTERN.
says() {
  local said
  said=$("${@:2}" 2>&1) || complain "${*:2} failed: $said"
  [[ $said =~ $1 ]] || complain "${*:2} did not say '$1': $said"
}

# fails PATTERN COMMAND...: it fails without a panic, and its message matches PATTERN.
fails() {
  local said
  if said=$("${@:2}" 2>&1); then complain "${*:2} succeeded: $said"; fi
  [[ $said =~ $1 && $said != *panicked* ]] || complain "${*:2} did not say '$1': $said"
}

# lacks PATTERN FILE...
lacks() {
  local status=0
  grep -aE -- "$1" "${@:2}" >/dev/null || status=$?
  [ $status != 0 ] || complain "${*:2} has '$1'"
  [ $status = 1 ] || complain "cannot search ${*:2}"
}

# program FILE CODE: writes a source with the common headers.
program() {
  printf '#include <%s.h>\n' stdio stdlib string >"$1"
  printf '%s\n' "$2" >>"$1"
}

hello() {
  program hello.c 'int main(void) { puts("hello"); return 0; }'
}

# Waits up to twenty seconds for a command to succeed.
eventually() {
  for _ in {1..400}; do
    if "$@" 2>/dev/null; then return; fi
    sleep 0.05
  done
  complain "$* never held"
}

# A private copy of lindfs, mounted over the tree's for this command alone.
with_own_lindfs() {
  [ -d lindfs ] || { mkdir -p lindfs/{dev,tmp} && cp -a "$LIND_WASM_ROOT/lindfs/lib" lindfs; }
  # shellcheck disable=SC2016 # the inner shell expands them
  unshare --map-root-user --mount sh -c 'mount --bind lindfs "$LIND_WASM_ROOT/lindfs" && exec "$@"' - "$@"
}

# shellcheck source=/dev/null
source "$1"
"$2"
