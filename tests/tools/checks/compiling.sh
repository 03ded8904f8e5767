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

test_without_the_cxx_runtime_cxx_is_refused() { # wasi
  echo 'int main() {}' >plain.cpp
  lind-c++ -c plain.cpp
  export XDG_CACHE_HOME=$PWD/cache
  fails 'lind-toolchain build-cxx' "$BUILT/lind-cc" -c plain.cpp
  fails 'lind-toolchain build-cxx' "$BUILT/lind-cc" --driver-mode=g++ plain.o
  test ! -e a.out
}

# The repair of LLVM's exceptions takes a C++ source through clang twice.
NESTED=$REPOSITORY/tests/cases/repair_nested_try_local.cpp

test_every_way_to_code_is_repaired() { # wasi
  cp "$NESTED" nested.cpp
  lind-c++ -O2 --lind-ignore-hazard=phis nested.cpp
  if prints 11 lind-run a.out; then complain "LLVM no longer gets this wrong"; fi

  silent lind-c++ -O2 -Werror -S nested.cpp
  silent lind-c++ -O2 -Werror -c -xc++ - -o stdin.o <nested.cpp
  lind-c++ -O2 -Werror -c nested.cpp -o - >stdout.o
  silent lind-c++ -O2 -Werror -c nested.cpp -o /dev/null
  silent lind-c++ -O2 -Werror -c nested.cpp -save-temps -o saved.o
  silent lind-c++ -O2 -Werror -c nested.cpp -std=c++20 -fwasm-exceptions -mllvm -wasm-enable-sjlj -o own_flags.o
  mkdir elsewhere
  silent lind-c++ -O2 -Werror -working-directory "$PWD/elsewhere" -c "$NESTED" -o moved.o
  silent lind-c++ -O2 -S -emit-llvm nested.cpp
  silent lind-c++ -O2 -c -emit-llvm nested.cpp
  silent lind-cc -O2 -c nested.bc -o from_bitcode.o
  grep -q end_try nested.s
  for input in ./*.o elsewhere/moved.o nested.ll nested.bc; do
    silent lind-c++ -O2 "$input"
    prints 11 lind-run a.out
  done
}

test_every_way_to_code_frees_an_array_that_a_throw_leaves() { # wasi
  local case=$REPOSITORY/tests/cases/repair_array_left_by_throw
  lind-c++ -O2 -w --lind-ignore-hazard=arrays "$case.cpp"
  if prints "$(cat "$case.out")" lind-run a.out; then complain "clang no longer leaks these"; fi

  # The source is compiled twice, but warns once.
  lind-c++ -O2 -Wvla -c "$case.cpp" -o twice.o 2>said
  prints 1 grep -c 'warnings generated' said
  lind-c++ -O2 -w -g -c -xc++ - -o stdin.o <"$case.cpp"
  lind-c++ -O2 -w -std=c++20 -c "$case.cpp" -o pads.o
  lind-c++ -O2 -w -std=c++20 -flto -c "$case.cpp" -o pads_lto.o
  LIND_CC_LAUNCHER='env' lind-c++ -O2 -w -c "$case.cpp" -o launched.o
  for object in ./*.o; do
    silent lind-c++ -O2 "$object"
    prints "$(cat "$case.out")" lind-run a.out
  done
}

test_unoptimised_code_stays_bitcode_unless_it_needs_a_repair() { # wasi
  cat >plain.cpp <<'C++'
struct Guard { ~Guard(); };
void step();
void f(int n) { while (n--) try { Guard guard; switch (n) { case 1: step(); } } catch (int) { step(); } }
C++
  cat >tangled.cpp <<'C++'
void step();
void f(int n) { if (n) goto inside; for (;;) { try { step(); } catch (int) {} inside: step(); } }
C++
  silent lind-c++ -S plain.cpp tangled.cpp
  lacks __lind_cc_rethrow plain.s
  grep -q __lind_cc_rethrow tangled.s
  says 'optimized[.]bc' lind-c++ -c -v plain.cpp
}

test_a_cycle_through_a_pad_is_repaired() { # wasi
  # Bitcode from another compiler has WebAssembly's own pads in its coroutines.
  local case=$REPOSITORY/tests/cases/repair_coroutines
  lind-c++ -O2 -std=c++20 --lind-ignore-hazard=coroutines -S -emit-llvm "$case.cpp" -o split.ll
  lind-c++ -O2 --lind-ignore-hazard=phis split.ll
  prints "$(cat "$case.out")" lind-run a.out
  if lind-c++ -O2 --lind-ignore-hazard={phis,cycles} split.ll && prints "$(cat "$case.out")" lind-run a.out; then
    complain "LLVM no longer gets this wrong"
  fi
}

test_two_stages_leave_the_files_and_messages_of_one() { # wasi
  mkdir out
  echo 'int f(int x) { int unused; if (x) throw x; return 0; }' >warns.cpp
  lind-c++ -Wall -Wno-such-warning -MMD -ftime-trace -MJ entry.json -c warns.cpp -o out/object.o 2>said
  prints 2 grep -c 'warning:' said
  prints 'object.d object.json object.o' xargs < <(ls out)
  grep -q '^out/object.o: warns.cpp' out/object.d
  grep -q '"file": "warns.cpp"' entry.json
  lind-c++ -g -c warns.cpp -o first.o
  lind-c++ -g -c warns.cpp -o second.o
  cmp first.o second.o

  # Only the code generator objects to this.
  echo 'void f() { asm("no_such_instruction"); }' >late.cpp
  fails no_such_instruction lind-c++ -c late.cpp
  test ! -e late.o
  fails missing.cpp lind-c++ -c missing.cpp -o first.o
  test ! -e first.o
}

test_cxx_modules_and_precompiled_headers_work() { # wasi
  echo 'export module thrower; export int fail(int x) { throw x; }' >thrower.cppm
  echo '#include <cstdio>' >common.hpp
  echo 'import thrower; int main() { try { fail(3); } catch (int x) { std::printf("%d", x); } }' >main.cpp
  silent lind-c++ -std=c++20 -c -fmodule-output thrower.cppm
  silent lind-c++ -std=c++20 common.hpp -o common.pch
  silent lind-c++ -std=c++20 -include-pch common.pch -fmodule-file=thrower=thrower.pcm -c main.cpp
  for module in thrower.o thrower.pcm; do
    silent lind-c++ -std=c++20 main.o $module
    prints 3 lind-run a.out
  done
}

test_an_exception_that_a_specification_allows_passes_it() { # wasi
  program old.cpp 'void f() throw(int) { throw 4; } int main() { try { f(); } catch (int x) { printf("%d", x); } }'
  for flags in '-std=c++14 -O2' '-std=c++20 -O0' '-std=c++20 -O2 -fno-discard-value-names'; do
    # shellcheck disable=SC2086 # these are several words
    lind-c++ $flags -w -Wno-dynamic-exception-spec old.cpp
    prints 4 lind-run a.out
  done
}

test_c_takes_one_stage_unless_it_has_exceptions() { # wasi
  hello
  prints 1 wc -l < <(lind-cc -### -O2 -c hello.c 2>&1)
  prints 2 wc -l < <(lind-cc -### -O2 -fexceptions -c hello.c 2>&1)
  prints 1 wc -l < <(lind-c++ -### -O2 -fno-exceptions -c "$NESTED" 2>&1)
}

test_a_compiler_cache_serves_the_first_stage() { # wasi ccache
  export CCACHE_DIR=$PWD/cache LIND_CC_LAUNCHER=ccache
  for standard in 17 17 20 20; do
    silent lind-c++ -O2 -std=c++$standard -c "$NESTED" -o nested.o
    lind-c++ nested.o
    prints 11 lind-run a.out
  done
  says $'direct_cache_hit\t2' ccache --print-stats

  printf '#include <stdio.h>\n#include "text.h"\nint main() { puts(TEXT); }\n' >includes.cpp
  for text in before after; do
    echo "#define TEXT \"$text\"" >text.h
    # ccache does not trust a file that has only just changed.
    touch -d '1 minute ago' text.h includes.cpp
    CCACHE_SLOPPINESS=include_file_ctime lind-c++ -c includes.cpp
    lind-c++ includes.o
    prints $text lind-run a.out
  done
}

test_lto_is_repaired_wherever_the_bitcode_lies() {
  mkdir inputs
  echo 'extern "C" int never_defined(); int unused() { return never_defined(); }' >unused.cpp
  program native.c '__attribute__((constructor)) static void announce(void) { puts("whole"); }'
  for lto in -flto -flto=thin; do
    (
      cd inputs || exit
      rm -f ./*
      lind-c++ -O2 $lto -c "$NESTED" -o nested.o
      lind-c++ -O2 $lto -c ../unused.cpp
      lind-cc -c ../native.c
      "$TRIPLE-ar" rc lazy.a unused.o nested.o native.o
      "$TRIPLE-ar" rcT thin.a unused.o nested.o
      "$TRIPLE-ar" rc whole.a nested.o native.o
    )
    for input in nested.o lazy.a thin.a; do
      silent lind-c++ -O2 -static inputs/$input -Wl,--thinlto-cache-dir=cache
      prints 11 lind-run a.out
    done
    silent lind-c++ -O2 -Wl,--whole-archive inputs/whole.a -Wl,--no-whole-archive
    prints $'whole\n11' lind-run a.out
    fails 'duplicate symbol.*inputs/nested.o' lind-c++ inputs/nested.o inputs/nested.o
    prints 'lazy.a native.o nested.o thin.a unused.o whole.a' xargs < <(ls inputs)
  done
}

test_only_coroutines_get_tail_calls() { # wasi
  echo 'int next(int); int f(int x) { return next(x); }' >plain.cpp
  cat "$REPOSITORY/tests/cases/repair_coroutines.cpp" plain.cpp >both.cpp
  lind-c++ -O2 -std=c++20 -S plain.cpp both.cpp
  lacks 'return_call|tail-call' plain.s
  lacks 'return_call.*next' both.s
  grep -q return_call_indirect both.s
  says 'return_call.*next' lind-c++ -O2 -std=c++20 -mtail-call -S plain.cpp -o -
}

test_c_with_exceptions_needs_no_cxx() {
  program cleans.c 'static void say(const char **text) { puts(*text); }
    static void nothing(void) {}
    void (*volatile action)(void) = nothing;
    int main(void) { const char *text __attribute__((cleanup(say))) = "clean"; action(); }'
  for mode in "${MODES[@]}"; do
    silent lind-cc "$mode" -O2 -fexceptions cleans.c
    prints clean lind-run a.out
    lacks 'libc\+\+' a.out
  done
}

test_c_that_opens_libraries_needs_no_cxx() { # lind
  program opens.c '#include <dlfcn.h>
    int main(int c, char **v) { return !dlopen(v[1], RTLD_NOW); }'
  lind-cc opens.c
  lacks 'libc\+\+|__cxa_throw' a.out
}

test_the_return_address_is_null() {
  printf '#include <stdio.h>\nint main(void) { printf("%%d", !__builtin_return_address(0)); }\n' >caller.c
  silent lind-cc -Wall -Wextra -Werror -pedantic caller.c
  prints 1 lind-run a.out
  silent lind-c++ -xc++ -std=c++98 -Wall -Wextra -Wold-style-cast -Werror -pedantic caller.c
  prints 1 lind-run a.out
}

test_the_usual_folder_of_headers_means_the_targets() {
  program size.c '#include <stdint.h>
    int main(void) { printf("%zu\n", sizeof(uintptr_t)); }'
  silent lind-cc -I/usr/include -isystem /usr/include/ -D_GNU_SOURCE -D_Float128=__float128 size.c
  prints 4 lind-run a.out
}
