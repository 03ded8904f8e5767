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

test_an_inline_variable_starts_once_beside_entries() {
  program shared.h "inline int once = printf(\"once \"); inline void say() { printf(\"entry \"); } $AT_START inline auto entry = say;"
  echo 'int one() { return once; }' >one.cpp
  echo 'int main() { return !once; }' >main.cpp
  for flag in -O0 -O2 -flto; do
    silent lind-c++ $flag -include shared.h one.cpp main.cpp
    prints 'once entry ' lind-run a.out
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
  # shellcheck disable=SC2317 # prints calls it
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

test_the_largest_common_symbol_counts() {
  program small.c 'int shared, table[1], next; void fill(void);
    int main(void) { fill(); printf("%d %d %d", shared, table[0], next); }'
  program large.c 'int shared, table[300]; void fill(void) { shared = 4; memset(table, 1, sizeof table); table[0] = 5; }'
  echo '__attribute__((weak)) int shared = 9; char table[8] __attribute__((common));' >weak.c
  fails 'duplicate symbol: shared' lind-cc small.c large.c
  for flag in -g -flto; do
    silent lind-cc -O2 -Werror -fcommon $flag -c small.c large.c
    silent lind-cc -c weak.c
    silent lind-cc -r small.o large.o -o both.o
    "$TRIPLE-ar" rc liblarge.a large.o
    "$TRIPLE-strip" both.o liblarge.a
    for mode in "${MODES[@]}"; do
      for inputs in 'small.o large.o' 'weak.o large.o small.o' 'small.o liblarge.a' 'weak.o both.o'; do
        # shellcheck disable=SC2086 # these are several words
        silent lind-cc "$mode" $inputs
        prints '4 5 0' lind-run a.out
      done
    done
  done
  lacks lind_cc.common a.out
}

test_a_real_definition_beats_a_common_symbol() {
  program main.c 'int value, optind, y1; int main(void) { printf("%d %d %d", value, optind, ++y1); }'
  echo 'int value = 6;' >real.c
  program idle.c 'int value; __attribute__((constructor)) static void say(void) { puts("linked"); }'
  lind-cc -w -fcommon -c main.c real.c idle.c
  lind-cc -flto -c real.c -o bitcode.o
  "$TRIPLE-ar" rc libreal.a real.o
  "$TRIPLE-ar" rc libidle.a idle.o
  for mode in "${MODES[@]}"; do
    for real in real.o bitcode.o libreal.a; do
      silent lind-cc "$mode" main.o $real
      prints '6 1 1' lind-run a.out
    done
    silent lind-cc "$mode" main.o libidle.a
    prints '0 1 1' lind-run a.out
  done
}

test_protected_visibility_reaches_the_link() { # lind
  program main.c 'int own(void) { return 2; } int data = 20, call(void); int main(void) { printf("%d", call()); }'
  echo 'int own(void) { return 1; } int data = 10;' >own.c
  echo 'extern int own(void), data; int call(void) { return own() + data; }' >call.c
  runs() {
    silent lind-cc -shared "${@:2}" -o library.so
    silent lind-cc main.c ./library.so
    prints "$1" lind-run a.out
  }
  runs 22 -O2 -fPIC own.c call.c
  runs 11 -O2 -fvisibility=protected own.c call.c
  runs 11 -O2 -flto -fvisibility=protected own.c call.c
  # As in ELF, a declaration is enough.
  sed 's/extern/__attribute__((visibility("protected"))) &/' call.c | lind-cc -Werror -xc -c - -o call.o
  "$TRIPLE-ar" rc libcall.a call.o
  runs 11 own.c -Wl,--whole-archive libcall.a
}

test_a_table_is_gathered_from_every_object() {
  echo '__attribute__((used, section("rows"))) static const int row = ROW;' >row.c
  echo 'int anchor;' | cat row.c - >member.c
  echo '[[gnu::used, gnu::section("rows")]] inline extern const int once = 1000;' | tee one.cpp >two.cpp
  program main.c 'extern const int __start_rows[], __stop_rows[]; extern int anchor;
    int main(void) { for (const int *row = __start_rows; row < __stop_rows; row++) printf("%d ", *row); return anchor; }'
  for mode in "${MODES[@]}"; do
    for flag in -O0 -flto; do
      lind-cc -O2 $flag -DROW=1 -c row.c main.c one.cpp two.cpp
      lind-cc -O2 $flag -DROW=2 -c member.c
      lind-cc -O2 $flag -DROW=3 -c row.c -o idle.o
      "$TRIPLE-ar" rc librows.a idle.o member.o
      silent lind-cc "$mode" -Wl,--gc-sections main.o row.o one.o two.o librows.a
      prints '1 1000 2 ' lind-run a.out
    done
  done
}

test_no_gc_sections_keeps_what_is_unused() {
  hello
  echo '__attribute__((used)) static char text[] = "never read"; static __thread int count;
    inline int in_comdat() { static int n = count++; return n; } int unused() { return in_comdat(); }' >unused.cpp
  sed s/unused/other/ unused.cpp >other.cpp
  echo 'int absent(void); int dead(void) { return absent(); }' >dead.c
  for mode in "${MODES[@]}"; do
    silent lind-c++ "$mode" -Wl,--no-gc-sections hello.c -Wno-deprecated unused.cpp other.cpp
    prints hello lind-run a.out
    grep -q 'never read' a.out
    lacks lind_cc.kept a.out
    fails 'undefined.*absent' lind-cc "$mode" -Wl,--no-gc-sections hello.c dead.c
    silent lind-cc "$mode" -Wl,--no-gc-sections,--gc-sections hello.c dead.c
  done
}

test_default_symbol_versions_get_their_names() {
  program versions.c '#define VERSION(target, name) __asm__(".symver " #target "," name)
    int answer(int);
    int old_answer(int n) { return -n; }
    int new_answer(int n) { return 40 + n; }
    VERSION(old_answer, "answer@V1"); VERSION(new_answer, "answer@@V2");
    int own_use(void) { return answer(1); }
    int count(void) { return 1; }
    int new_count(void) { return 2; }
    __asm__(".symver count, count@V1; .symver\tnew_count, count@@V2");
    int new_table[] = {5, 6, 7};
    VERSION(new_table, "table@@V2");'
  program main.c 'int answer(int), own_use(void), count(void), pinned(int);
    extern int table[];
    __asm__(".symver pinned, answer@V2");
    int main(void) { printf("%d %d %d %d %d @pinned\n", answer(2), own_use(), count(), table[2], pinned(3)); }'
  for flags in -O0 '-O2 -g' '-O2 -flto'; do
    # shellcheck disable=SC2086 # one word for each
    silent lind-cc $flags main.c versions.c
    prints '42 41 2 7 43 @pinned' lind-run a.out
  done
  [ "$PROFILE" = lind ] || return 0
  echo '"answer@V0" = old_answer;' >old.lds
  silent lind-cc -O2 -fPIC -shared versions.c old.lds -o libversions.so
  silent lind-cc main.c ./libversions.so
  prints '42 41 2 7 43 @pinned' lind-run a.out
}
