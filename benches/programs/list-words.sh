#!/usr/bin/env bash
# Stands in for CC. `lind_compile` takes a whole program at once, so each output is only a list of the
# sources and flags that went into it, one to a line.
set -euo pipefail
words=()
while [ $# != 0 ]; do
  case $1 in
  -c) ;;
  -o) output=$2 && shift ;;
  *.o) mapfile -t -O ${#words[@]} words <"$1" ;;
  -I*) words+=("-I$(realpath "${1#-I}")") ;;
  *.c) words+=("$(realpath "$1")") ;;
  *) words+=("$1") ;;
  esac
  shift
done
printf '%s\n' "${words[@]}" >"$output"
