# The compiler's command line.
# shellcheck shell=bash

test_each_phase_has_its_default_output() {
  hello
  silent lind-cc -Wall -Werror -S hello.c
  silent lind-cc -Wall -Werror -c hello.s
  silent lind-cc -Wall -Werror hello.o
  prints hello lind-run a.out
  says 'puts\("hello"\)' lind-cc -Werror -E hello.c
  says '^hello.o: hello.c' lind-cc -Werror -M hello.c
  silent lind-cc -Werror -fsyntax-only hello.c
}

test_dependency_files_have_clangs_names() {
  hello
  mkdir out
  lind-cc -MMD -c hello.c -o out/object.o
  grep -q '^out/object.o: hello.c' out/object.d
  lind-cc -MMD hello.c -o out/program
  grep -q '^out/program: hello.c' out/program.d
}

test_standard_input_is_a_source() {
  hello
  lind-cc -x c - -o hello <hello.c
  prints hello lind-run hello
  says 42 "$TRIPLE-cpp" -P -DANSWER=42 <<<ANSWER
}

test_sources_objects_and_archives_mix() {
  mkdir other
  program main.c 'int a(void), b(void), c(void); int main(void) { printf("%d\n", a() + b() + c()); }'
  program other/main.c 'int a(void) { return 1; }'
  program b.c 'int b(void) { return 20; }'
  program c.c 'int c(void) { return 300; }'
  lind-cc -c b.c c.c
  "$TRIPLE-ar" rc libc2.a c.o
  "$TRIPLE-ranlib" libc2.a
  silent lind-cc main.c other/main.c b.o -L. -Wl,--start-group -lc2 -lm -lpthread -Wl,--end-group
  prints 321 lind-run a.out
}

test_response_files_may_nest_and_come_from_windows() {
  program 'a b#.c' 'int main(void) { puts(TEXT); }'
  printf '\xef\xbb\xbf-o out\r\n@inner\r\n' >outer
  printf '%s\r\n' "'-DTEXT=\"x # y\"'" '"a b#.c"' >inner
  silent lind-cc @outer
  prints 'x # y' lind-run out
  echo @itself >itself
  fails 'include itself' lind-cc @itself
}

test_paths_may_hold_anything() {
  # shellcheck disable=SC2016 # it must stay text
  local dir=$'caf\xe9 \'"'' $(touch ran)'
  mkdir "$dir"
  hello
  mv hello.c "$dir"
  TMPDIR=$PWD/$dir silent lind-cc -g "$dir/hello.c" -o "$dir/hello"
  prints hello lind-run "$dir/hello"
  test ! -e ran
}

test_a_very_long_command_line_links() {
  hello
  printf -- '-Wl,--export-if-defined=symbol_%d\n' {1..20000} >flags
  silent lind-cc hello.c @flags
  prints hello lind-run a.out
}

test_clangs_diagnostics_arrive_unchanged() {
  echo 'int main(void) { return missing; }' >bad.c
  "$LIND_CLANG" --target=wasm32 -c bad.c 2>expected || true
  local status=0
  lind-cc bad.c -o bad 2>said || status=$?
  cmp expected said
  test "$status" = 1 -a ! -e bad
}

test_unknown_and_x86_flags_fail() {
  hello
  lind-cc -c hello.c
  for flag in -fno-such-flag -msse2 -mavx2 -m64 -fopenmp -pg; do
    fails "${flag#-}" lind-cc -c "$flag" hello.c -o other.o
  done
  fails no-such-flag lind-cc -fno-such-flag hello.o
  fails no-such-flag lind-cc -Wl,--no-such-flag hello.o
  fails 'linker scripts' lind-cc -Wl,-T,script.ld hello.o
  fails elf_x86_64 lind-cc -Wl,-m,elf_x86_64 hello.o
}

test_old_c_is_a_warning_unless_asked() {
  echo 'main() { return abs(0); }' >old.c
  says 'warning.*implicit-int.*warning.*implicit-function' lind-cc old.c
  for flag in -Werror -Werror=implicit-function-declaration -pedantic-errors; do
    fails error lind-cc $flag old.c
  done
}

test_debians_flags_work() { # dpkg-buildflags
  hello
  local flags
  read -ra flags <<<"$(for kind in CPPFLAGS CFLAGS LDFLAGS; do
    DEB_BUILD_MAINT_OPTIONS='hardening=+all optimize=+lto future=+lfs' dpkg-buildflags --get $kind
  done | xargs)"
  silent lind-cc -Werror "${flags[@]}" hello.c
  prints hello lind-run a.out
}

test_fedoras_flags_work() {
  hello
  # shellcheck disable=SC2054 # the commas belong to the flags
  local flags=(-O2 -flto=auto -ffat-lto-objects -fexceptions -g -grecord-gcc-switches -pipe -Wall -Werror=format-security
    -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -Wp,-D_GLIBCXX_ASSERTIONS -specs=/usr/lib/rpm/redhat/redhat-hardened-cc1
    -fstack-protector-strong -march=x86-64 -mtune=generic -fasynchronous-unwind-tables -fstack-clash-protection
    -fcf-protection -mtls-dialect=gnu2 -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
    -Wl,-z,relro -Wl,--as-needed -Wl,-z,pack-relative-relocs -Wl,-z,now -Wl,--build-id=sha1)
  silent lind-cc -Werror "${flags[@]}" hello.c
  prints hello lind-run a.out
}

test_the_stack_protector_stops_an_overflow() {
  program smash.c 'int main(int argc, char **argv) { char small[8]; strcpy(small, argv[1]); puts(small); }'
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" -fstack-protector-strong smash.c
    prints fits lind-run a.out fits
    fails 'stack smashing detected' lind-run a.out 'this is far too long'
  done
}

test_fortify_stops_an_overflow() { # lind
  program smash.c 'int main(int argc, char **argv) { static char small[8]; strcpy(small, argv[1]); printf("%s!\n", small); }'
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" -O2 -D_FORTIFY_SOURCE=2 smash.c
    prints fits! lind-run a.out fits
    fails 'buffer overflow detected' lind-run a.out 'this is far too long'
  done
}

test_the_target_looks_like_linux() { # lind
  echo __linux__ __unix__ __lind__ __wasi__ >macros.c
  prints '1 1 1 __wasi__' lind-cc -E -P macros.c
  prints '__linux__ __unix__ 1 1' lind-cc --lind-wasi-macros -E -P macros.c
}

test_functions_that_always_fail_are_marked() { # lind
  printf '#include <limits.h>\n#ifndef __stub_chflags\n#error\n#endif\n' >stubs.c
  silent lind-cc -Werror -Wpedantic -Wno-empty-translation-unit -c stubs.c
}

test_exceptions_and_rtti_can_be_turned_off() {
  printf '#include <iostream>\n#include <vector>\nint main() { std::cout << std::vector<int>(3).size(); }' >plain.cpp
  for mode in "${MODES[@]}"; do
    silent lind-c++ "$mode" -fno-exceptions -fno-rtti plain.cpp
    prints 3 lind-run a.out
  done
  echo 'int main() { throw 1; }' >throws.cpp
  fails 'exceptions disabled' lind-c++ -fno-exceptions throws.cpp
}

test_without_the_cxx_runtime_only_throwing_fails() {
  export XDG_CACHE_HOME=$PWD/cache
  printf '#include <cstdio>\n#include <string>\nint main() { puts(std::to_string(7).c_str()); }' >plain.cpp
  echo 'int main() { try { throw 1; } catch (int) {} }' >catches.cpp
  echo 'int main() { throw 1; }' >throws.cpp
  silent "$BUILT/lind-cc" --driver-mode=g++ plain.cpp
  prints 7 lind-run a.out
  for source in catches.cpp throws.cpp; do
    fails 'lind-toolchain build-cxx' "$BUILT/lind-cc" --driver-mode=g++ $source
  done
  [ "$PROFILE" = wasi ] || fails 'only serves static.*build-cxx' "$BUILT/lind-cc" --driver-mode=g++ --lind-dynamic plain.cpp
}
