# Interrupts, crashes and full disks.
# shellcheck shell=bash

# Writes a launcher that notes its process id, and then runs $1 in place of clang.
launcher() {
  printf '#!/bin/sh\necho $$ >child\n%s\n' "$1" >launcher
  chmod +x launcher
  export LIND_CC_LAUNCHER=$PWD/launcher
}

test_an_interrupt_leaves_nothing_behind() { # wasi
  hello
  mkdir tmp
  launcher 'exec sleep 60'
  set -m
  for signal in INT TERM HUP; do
    rm -f child
    TMPDIR=$PWD/tmp env --default-signal lind-cc hello.c &
    eventually test -s child
    kill -$signal $!
    local status=0
    wait $! || status=$?
    test $status = $((128 + $(kill -l $signal))) -a ! -e "/proc/$(cat child)" -a ! -e a.out
    prints '' ls -A tmp
  done
}

test_an_interrupt_of_the_first_build_leaves_nothing_behind() { # wasi
  hello
  lind-cc -c hello.c
  mkdir tmp
  # Clang's driver makes a temporary file only where it needs several steps for a source.
  printf '#!/bin/sh\n"%s" -### "$@" 2>>"%s"\nexec "%s" "$@"\n' "$LIND_CLANG" "$PWD/steps" "$LIND_CLANG" >clang
  chmod +x clang
  LIND_CLANG=$PWD/clang XDG_CACHE_HOME=$PWD/watched TMPDIR=$PWD/tmp "$BUILT/lind-cc" hello.o
  lacks "\"-o\" \"$PWD/tmp/" steps

  XDG_CACHE_HOME=$PWD/cache TMPDIR=$PWD/tmp env --default-signal "$BUILT/lind-cc" hello.o &
  eventually compgen -G 'cache/lind-cc/lind-cc-*/shims-*/*.o'
  kill -INT $!
  wait $! || true
  prints '' find tmp cache -path '*/lind-cc-*'
}

test_an_interrupt_leaves_no_half_written_object() { # wasi
  mkfifo never.h
  echo '#include "never.h"' >waits.cpp
  env --default-signal lind-c++ -c waits.cpp &
  eventually compgen -G 'waits*.tmp'
  kill -INT $!
  wait $! || true
  prints 'never.h waits.cpp' xargs < <(ls -A)
}

test_nohup_keeps_a_build_alive() { # wasi
  hello
  # shellcheck disable=SC2016 # the launcher expands it
  launcher 'kill -HUP $PPID; sleep 0.2; exec "$@"'
  nohup lind-cc hello.c
  prints hello lind-run a.out
}

test_a_crashing_clang_leaves_no_output() { # wasi
  hello
  mkdir tmp
  launcher 'kill -SEGV $$'
  TMPDIR=$PWD/tmp fails 'signal 11' lind-cc hello.c
  test ! -e a.out
  prints '' ls -A tmp
}

test_a_kill_does_not_poison_the_cache() { # wasi
  hello
  lind-cc -c hello.c
  export XDG_CACHE_HOME=$PWD/cache
  # Once it has made one object, this clang kills the build that it is part of.
  # shellcheck disable=SC2016 # it is a script
  printf '#!/bin/sh\n"%s" "$@" || exit\ncase "$*" in *" -c "*) [ -e killed ] || { touch killed; kill -KILL $PPID; } ;; esac\n' \
    "$LIND_CLANG" >clang
  chmod +x clang
  export LIND_CLANG=$PWD/clang
  local status=0
  TMPDIR=$PWD "$BUILT/lind-cc" hello.o || status=$?
  test $status = 137
  compgen -G 'cache/lind-cc/lind-cc-*/shims-*/*.o'
  silent "$BUILT/lind-cc" hello.o
  prints hello lind-run a.out
}

test_a_full_disk_destroys_nothing() { # wasi
  hello
  lind-cc --lind-raw hello.c -o module
  cp module copy
  fails 'cannot write /dev/full' lind-cc hello.c -o /dev/full
  (
    trap '' XFSZ
    ulimit -f 2
    fails 'cannot write module' lind-opt --asyncify module -o module
    XDG_CACHE_HOME=$PWD/cache fails error "$BUILT/lind-cc" hello.c
  )
  cmp module copy
  XDG_CACHE_HOME=$PWD/cache silent "$BUILT/lind-cc" hello.c
  prints 'a.out cache copy hello.c module' xargs < <(ls -A)
}

test_an_input_is_not_overwritten() { # wasi
  hello
  fails 'output file too' lind-cc hello.c -o ./hello.c
  fails 'output file too' lind-cc hello.c -Wl,-o,hello.c
  grep -q puts hello.c
  lind-cc -c hello.c
  "$TRIPLE-ar" rc libhello.a hello.o
  cksum hello.o libhello.a >before
  fails 'output file too' "$TRIPLE-ld" -r hello.o missing.o -o hello.o
  fails 'output file too' lind-cc -Wl,hello.o,missing.o -o hello.o
  fails 'output file too' lind-cc missing.o -L. -lhello -o libhello.a
  cksum hello.o libhello.a | cmp before
}

test_the_output_may_be_a_device_or_a_pipe() {
  hello
  silent lind-cc hello.c -o /dev/null
  test -c /dev/null
  lind-cc hello.c -o - | lind-opt --translate-to-exnref - -o - >piped
  prints hello lind-run piped
}

test_the_cache_is_private() { # wasi
  hello
  XDG_CACHE_HOME=$PWD/fresh "$BUILT/lind-cc" -c hello.c
  prints 700 stat -c %a fresh/lind-cc
  mkdir -p open/lind-cc tmp
  chmod 777 open/lind-cc
  XDG_CACHE_HOME=$PWD/open TMPDIR=$PWD/tmp "$BUILT/lind-cc" -c hello.c
  prints '' ls -A open/lind-cc
}

test_the_output_depends_on_neither_folders_nor_threads() {
  for mode in "${MODES[@]}"; do
    for dir in one 'second one'; do
      mkdir -p "$dir/tmp"
      cp "$REPOSITORY/tests/cases/cxx_rethrow.cpp" "$dir"
    done
    (cd one && TMPDIR=$PWD/tmp taskset 1 lind-c++ "$mode" -g -O1 --lind-asyncify -ffile-prefix-map="$PWD"=. "$PWD"/*.cpp)
    (cd 'second one' && TMPDIR=$PWD/tmp "$BUILT/lind-cc" --driver-mode=g++ "$mode" -g -O1 --lind-asyncify -ffile-prefix-map="$PWD"=. "$PWD"/*.cpp)
    cmp one/a.out 'second one/a.out'
  done
}
