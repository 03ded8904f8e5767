# Links of executables.
# shellcheck shell=bash

test_every_form_of_main_runs() {
  for form in 'int main(void)' 'int main()' 'void main(void)' 'int main(int c)' 'int main(int c, char **v)' \
    'void main(int c, char **v)' 'int main(int c, char **v, char **e)'; do
    program main.c "$form { puts(\"ran\"); $([[ $form = void* ]] || echo return 0); }"
    for mode in "${MODES[@]}"; do
      silent lind-cc "$mode" -Wno-main -Wno-main-return-type main.c
      prints ran lind-run a.out
    done
  done
}

test_main_gets_arguments_and_environment_and_sets_the_status() {
  program main.c 'int main(int c, char **v, char **e) { while (strncmp(*e, "WORD=", 5)) e++; printf("%d %s %s", c, v[2], *e); return 7; }'
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" main.c
    local status=0
    WORD='a b' lind-run --env WORD a.out --first 'x y' >printed || status=$?
    prints '7 3 x y WORD=a b' echo "$status" "$(cat printed)"
  done
}

test_a_program_without_main_does_not_link() {
  program empty.c 'int other(void) { return 0; }'
  for mode in "${MODES[@]}"; do
    fails 'undefined symbol: main' lind-cc "$mode" empty.c
  done
}

test_a_missing_symbol_is_named_and_the_old_output_goes() {
  program main.c 'extern int no_data; int no_function(void); int main(void) { return no_function() + no_data; }'
  for mode in "${MODES[@]}"; do
    touch a.out
    fails 'undefined.*no_function' lind-cc "$mode" main.c
    fails 'undefined.*no_data' lind-cc "$mode" main.c
    test ! -e a.out
  done
}

test_a_weak_symbol_may_be_missing() {
  program main.c '__attribute__((weak)) int absent(void); int main(void) { puts(absent ? "present" : "absent"); }'
  for mode in "${MODES[@]}"; do
    silent lind-cc "$mode" main.c
    prints absent lind-run a.out
  done
}

test_a_wrong_prototype_never_fails_a_probe() {
  echo 'char strtol(); int main(void) { return strtol(); }' >probe.c
  echo 'int main(void) { return main(); }' >recursive.c
  for mode in "${MODES[@]}"; do
    for flag in -O0 -O2 -flto -Wl,--fatal-warnings; do
      lind-cc -w "$mode" $flag --lind-verify probe.c
    done
    lind-cc "$mode" recursive.c
  done
}

test_a_relocatable_link_gives_an_object() {
  program a.c 'int b(void); int main(void) { printf("%d\n", b()); }'
  program b.c 'int b(void) { return 5; }'
  silent lind-cc -r a.c b.c -o both.o
  says 'U printf' "$TRIPLE-nm" both.o
  silent lind-cc both.o
  prints 5 lind-run a.out
}

test_wrap_and_whole_archive_work() {
  program main.c 'int f(void), __real_f(void); int __wrap_f(void) { return __real_f() + 1; } int main(void) { printf("%d", f()); }'
  program f.c 'int f(void) { return 1; }'
  program unused.c '__attribute__((constructor)) static void first(void) { printf("first "); }'
  lind-cc -c f.c unused.c
  "$TRIPLE-ar" rc libboth.a f.o unused.o
  silent lind-cc main.c -Wl,--wrap=f -Wl,--push-state,--whole-archive libboth.a -Wl,--pop-state
  prints 'first 2' lind-run a.out
}

test_the_cast_trap_can_be_restored() {
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" --lind-casts=trap "$REPOSITORY/tests/cases/cast_mismatched.c"
    fails 'indirect call type mismatch' lind-run a.out
  done
}

test_the_uniform_abi_runs_and_does_not_mix() { # lind
  lind-cc -static --fpcast-emu "$REPOSITORY/tests/cases/cast_mismatched.c"
  prints "$(cat "$REPOSITORY/tests/cases/cast_mismatched.out")" lind-run a.out
  hello
  fails 'libc.so was built for the plain.*--fpcast-emu' lind-cc --fpcast-emu hello.c
}

test_setjmp_modes_do_not_mix() { # wasi
  LIND_ASYNCIFY_SETJMP=1 lind-cc -c "$REPOSITORY/examples/retry.c" -o asyncify.o
  lind-cc -c "$REPOSITORY/examples/retry.c" -o exceptions.o
  fails 'asyncify.o was built.*Asyncify mode.*exception mode' lind-cc asyncify.o
  LIND_ASYNCIFY_SETJMP=1 fails 'exceptions.o was built.*exception mode.*Asyncify mode' lind-cc exceptions.o
}

test_a_sysroot_of_the_other_mode_is_refused() { # lind
  hello
  LIND_ASYNCIFY_SETJMP=1 fails 'libc.a was built.*exception mode.*Asyncify mode' lind-cc hello.c
}

test_objects_built_for_linds_own_setjmp_mix_with_ours() { # lind
  program theirs.c '#include <setjmp.h>
    void jump_in_theirs(jmp_buf to, int value) { siglongjmp(to, value); }
    int catch_in_theirs(void (*body)(jmp_buf)) { jmp_buf here; int value = setjmp(here); if (!value) body(here); return value; }'
  program ours.c '#include <setjmp.h>
    void jump_in_theirs(jmp_buf, int); int catch_in_theirs(void (*)(jmp_buf));
    static jmp_buf outer;
    static void jump_to_theirs(jmp_buf theirs) { jmp_buf passed; if (!setjmp(passed)) longjmp(theirs, 3); }
    static void jump_past_theirs(jmp_buf theirs) { jump_in_theirs(outer, 4); }
    int main(void) { printf("%d ", catch_in_theirs(jump_to_theirs));
      if (setjmp(outer) == 4) puts("4"); else catch_in_theirs(jump_past_theirs); }'
  "$LIND_CLANG" --target=wasm32-wasi --sysroot="$(lind-cc -print-sysroot)" -O2 -pthread -fPIC -fwasm-exceptions \
    -mllvm -wasm-enable-sjlj -c theirs.c
  for mode in "${MODES[@]}"; do
    for clang in "$LIND_CLANG" clang-19; do
      LIND_CLANG=$clang silent lind-cc "$mode" -O2 ours.c theirs.o
      prints '3 4' lind-run a.out
    done
  done
}

test_raw_output_is_input_for_lind_opt() { # lind
  local case=$REPOSITORY/tests/cases/fork_between_setjmp_longjmp
  lind-cc --lind-raw "$case.c" -o raw
  lind-opt --target=main raw -o once
  lind-opt --target=main once -o twice
  prints "$(cat "$case.out")" lind-run twice
  fails 'use --target' lind-opt --static raw -o wrong
}

test_reports_show_time_and_size() {
  hello
  says 'wasm-ld.*transform and encode.*total' lind-cc --lind-time hello.c
  says 'before +after +added.*all code' lind-cc --lind-asyncify --lind-size-report hello.c
}

test_stripping_keeps_a_program_working() {
  local case=$REPOSITORY/tests/cases/sjlj_values
  [ "$PROFILE" = wasi ] || case=$REPOSITORY/tests/cases/fork_live_values
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" -g "$case.c" -o full
    lind-cc "$mode" -g -s "$case.c" -o linked
    install -s --strip-program="$TRIPLE-strip" full installed
    grep -q debug_info full
    for stripped in linked installed; do
      lacks 'debug_info|__lind_cc_call_main' $stripped
      prints "$(cat "$case.out")" lind-run $stripped
    done
  done
}

test_stripped_objects_and_archives_still_link() {
  mkdir other
  hello
  program other/hello.c 'int unused(void) { return 1; }'
  lind-cc -g -c hello.c
  lind-cc -g -c other/hello.c -o other/hello.o
  "$TRIPLE-ar" qc both.a hello.o other/hello.o
  "$TRIPLE-strip" --strip-debug hello.o both.a
  lacks 'hello\.c' hello.o both.a
  prints $'hello.o\nhello.o' "$TRIPLE-ar" t both.a
  for input in hello.o both.a; do
    silent lind-cc $input
    prints hello lind-run a.out
  done
}

test_links_stand_in_for_linds_scripts() { # lind
  local name=lind_cc_test_$$
  hello
  mv hello.c $name.c
  # shellcheck disable=SC2064 # the name is local
  trap "rm -f \"\$LIND_WASM_ROOT/lindfs/tmp/$name.cwasm\"" EXIT
  lind_compile --output-dir tmp $name.c
  test -e $name.wasm -a -e $name.cwasm
  prints hello lind-run /tmp/$name.cwasm
}

test_a_wrong_prototype_reaches_a_function_in_bitcode() {
  echo 'void other(); int main(void) { other(1, 2); }' >main.c
  program other.c 'void other(void) { puts("reached"); }'
  lind-cc -w -c main.c
  lind-cc -flto -c other.c
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" main.o other.o 2>/dev/null
    prints reached lind-run a.out
  done
}
