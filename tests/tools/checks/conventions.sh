# What sources expect of ELF.
# shellcheck shell=bash

# stages COUNT ARGUMENT...: the compile runs clang this many times.
stages() {
  prints "$1" wc -l < <(lind-cc -### -c "${@:2}" 2>&1)
}

AT_START='__attribute__((used, section(".init_array")))'

# Writes main.c, which prints "one two" if the macro AT_START places its entries.
two_entries() {
  program main.c "$1"'
    static void one(void) { printf("one "); } static void two(void) { printf("two"); }
    AT_START static void (*entries[])(void) = {one, two}; int main(void) {}'
}

test_an_attribute_is_found_wherever_it_is_written() { # wasi
  runs() {
    silent lind-cc -O2 -Wall -Werror "$@"
    prints 'one two' lind-run a.out
  }
  local dir=$'caf\xe9 1'
  mkdir -p "$dir/inner"
  printf '\xef\xbb\xbf#pragma once\r\n#include "../outer.h"\r\n#define AT_START \\\r\n %s\r\n' "$AT_START" >"$dir/inner/macro.h"
  printf '#pragma once\n#define MACROS "inner/macro.h"\n#include MACROS\n' >"$dir/outer.h"
  two_entries '#include <outer.h>'
  runs -I "$dir" main.c
  runs -isystem "$dir" main.c
  CPATH=$dir runs main.c
  runs -I "$dir" -xc - <main.c
  lind-cc -I "$dir" -E main.c -o main.i
  runs main.i
  two_entries ''
  runs -include "$dir/outer.h" main.c
  runs "-DAT_START=$AT_START" main.c
}

test_ordinary_c_takes_one_stage() {
  echo "#define AT_START $AT_START" >unused.h
  program plain.c $'#include "unused.h"\nstatic inline int common(int section) { return section; } // (constructor)'
  stages 1 -O2 plain.c
  stages 1 -O2 -fPIC plain.c
  stages 1 -O2 -fcommon -fno-common plain.c
  two_entries '#include "unused.h"'
  stages 2 -O2 main.c
}

test_a_rewritten_source_leaves_the_usual_files_and_messages() { # wasi
  mkdir out elsewhere
  two_entries "#define AT_START $AT_START"$'\nstatic int unused;'
  lind-cc -g -Wall -Wno-such-warning -MMD -c main.c -o out/object.o 2>said
  prints 2 grep -c warning: said
  prints 'object.d object.o' xargs < <(ls out)
  grep -q '^out/object.o: main.c' out/object.d
  lind-cc -g -c main.c
  cmp main.o out/object.o
  lind-cc -S main.c
  lind-cc -c main.c -o - >piped.o
  lind-cc -O2 -flto=thin -c main.c -o thin.o
  lind-cc -working-directory "$PWD/elsewhere" -c ../main.c
  for input in main.o main.s piped.o thin.o elsewhere/main.o; do
    silent lind-cc $input
    prints 'one two' lind-run a.out
  done
  echo 'int bad = ;' >>main.c
  fails 'main.c:.*expected expression' lind-cc -c main.c -o bad.o
  test ! -e bad.o
}

test_entries_run_in_the_order_of_the_link() {
  for name in a b c; do
    program $name.c "static void start(void) { printf(\"$name\"); } static void end(void) { printf(\"${name^}\"); }
      $AT_START static void (*entry)(void) = start; ${AT_START/init/fini} static void (*last)(void) = end; int $name;"
  done
  echo 'extern int c; int main(void) { return c; }' >main.c
  for mode in "${MODES[@]}"; do
    for flag in -O0 -flto; do
      lind-cc -O2 $flag -c a.c b.c c.c
      "$TRIPLE-ar" rc libc3.a c.o
      silent lind-cc "$mode" main.c b.o a.o libc3.a
      prints bacCAB lind-run a.out
    done
  done
}

test_a_visible_function_of_a_library_is_not_folded() { # lind
  cat >library.c <<'END'
int visible(void) { return 1001; }
__attribute__((visibility("hidden"))) int concealed(void) { return 1002; }
__attribute__((visibility("protected"))) int guarded(void) { return 1003; }
inline int in_line(void) { return 1004; }
int sum(void) { return visible() + concealed() + guarded() + in_line(); }
END
  echo 'int visible(void) { return 1; } int sum(void) { return visible() + 1; }' >plain.c
  echo 'template <class T> T twice(T x) { return 2 * x; } int use(int x) { return twice(x); }' | cat library.c - >library.cpp
  calls() { lind-cc -O2 -Werror -S -o - "$@" | awk '$1 == "call" { print $2 }' | xargs; }
  prints visible calls -fPIC plain.c
  prints visible calls -fpic library.c
  prints _Z7visiblev calls -fPIC library.cpp
  for source in plain.c library.c library.cpp; do
    for flags in '' -fPIE '-fPIC -fno-semantic-interposition' '-fPIC -fvisibility=hidden' '-fPIC -fvisibility=protected'; do
      # shellcheck disable=SC2086 # these are several words
      prints '' calls $flags $source
    done
  done
  says semantic-interposition lind-cc -### -O2 -fPIC -shared plain.c
  lacks semantic-interposition <(lind-cc -### -O2 -fPIC plain.c 2>&1)
}
