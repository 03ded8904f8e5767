# shellcheck shell=bash
# Code that needs the driver and the passes to work together.

test_a_call_through_another_files_wrong_prototype_is_adapted() {
  cat >callees.c <<'C'
#include <stdarg.h>
int scale(int *count, double *x) { for (int i = 0; i < *count; i++) x[i] *= 2; return 0; }
int first(char *text) { return text[0]; }
int add(int count, ...) {
    va_list list;
    va_start(list, count);
    int one = va_arg(list, int);
    return count + one + (int)va_arg(list, double);
}
C
  program main.c 'void scale(int *, double *); int first(char *, int length); int add();
    int main(void) {
      int count = 2; double x[] = {1, 2};
      scale(&count, x);
      printf("%g %g %c %d\n", x[0], x[1], first("N", 1), add(2, 10, 300.0));
    }'
  for mode in "${MODES[@]}"; do
    says 'signature mismatch' lind-cc -O2 -w "$mode" main.c callees.c
    prints '2 4 N 312' lind-run a.out
  done
}

test_a_variadic_function_without_a_prototype_gets_its_one_argument() {
  program second.c '#include <stdarg.h>
    int second(int first, ...) { va_list list; va_start(list, first); return va_arg(list, int); }
    int pointee(int first, ...) { va_list list; va_start(list, first); return *va_arg(list, int *); }
    void show(int first, ...) { va_list list; va_start(list, first); printf("%d ", va_arg(list, int)); }'
  program main.c 'int second(), pointee(), show();
    __attribute__((noinline)) int only_written(void) { int local = 7; return pointee(1, &local); }
    int main(int count, char **words) {
      show(1, 4096);
      printf("%d %d %d\n", second(1, 41 + count), second(1, 0), only_written());
    }'
  for level in -O0 -O2; do
    says 'signature mismatch: show' lind-cc -w "$level" main.c second.c
    prints '4096 42 0 7' lind-run a.out
  done
}

test_a_variadic_function_of_a_library_gets_its_arguments() { # lind
  program second.c '#include <stdarg.h>
    int second(int first, ...) { va_list list; va_start(list, first); return va_arg(list, int); }
    int third(int first, ...) { va_list list; va_start(list, first); va_arg(list, int); return va_arg(list, double); }'
  program main.c 'int second(int, int), third(int, int, double);
    int main(void) {
      int (*volatile call)(int, int) = second;
      printf("%d %d %d\n", second(1, 42), call(1, -5), third(1, 2, 3));
    }'
  lind-cc -w -O2 -shared second.c -o libsecond.so
  says 'signature mismatch: third' lind-cc -O2 main.c -L. -lsecond
  prints '42 -5 3' lind-run a.out
}

test_a_miscast_call_of_a_variadic_function_without_the_mark_is_an_error() {
  cat >unmarked.c <<'C'
int vprintf(const char *, __builtin_va_list);
int add(int count, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, count);
    while (count-- > 1) __builtin_va_arg(list, int);
    return __builtin_va_arg(list, int);
}
int say(const char *format, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, format);
    return vprintf(format, list);
}
C
  program pointer.c 'int add(int, ...), say(const char *, ...);
    int main(int count, char **words) {
      int (*volatile call)(const char *, int, int) = count > 1 ? (void *)add : (void *)say;
      call(count > 1 ? (char *)2 : "%d %d", 8192, 8192);
    }'
  program direct.c 'int add(); int main(void) { return add(2, 8192, 8192); }'
  for level in -O0 -O2; do
    lind-cc -w "$level" pointer.c unmarked.c
    fails 'may_be_variadic|unreachable' lind-run a.out
    fails 'may_be_variadic|unreachable' lind-run a.out add
    says 'add. with the wrong type will trap: .* may be variadic' lind-cc -w "$level" direct.c unmarked.c
  done
}

test_the_uniform_abi_adapts_variadic_calls() { # lind
  for name in cast_variadic cast_variadic_one_argument; do
    lind-cc -w -O2 -static --fpcast-emu "$REPOSITORY/tests/cases/$name.c"
    prints "$(cat "$REPOSITORY/tests/cases/$name.out")" lind-run a.out
  done
}

test_a_cast_of_a_known_callee_is_adapted() {
  for number in 1 2; do
    program "cast$number.c" "int shared(int);
      __attribute__((noinline)) static long long same_name(int x) { return x * $number + rand() / RAND_MAX; }
      int cast$number(int x) { return ((int (*)(int))same_name)(x) + ((int (*)(long long))shared)(x); }"
  done
  program main.c 'int cast1(int), cast2(int); int shared(int x) { return x * 100; }
    int main(void) { printf("%d %d\n", cast1(3), cast2(4)); }'
  lind-cc -w -O2 -c cast2.c
  "$TRIPLE-ar" rc libcast.a cast2.o
  for mode in "${MODES[@]}"; do
    silent lind-cc -w "$mode" main.c cast1.c libcast.a
    prints '303 408' lind-run a.out
  done
}

test_a_miscast_call_of_a_function_that_returns_a_structure_is_an_error() {
  program pair.c 'struct pair { int a, b; }; struct pair make(int a) { return (struct pair){a, a + 1}; }'
  program pointer.c 'struct pair { int a, b; } make(int);
    int main(void) { void (*volatile call)(int) = (void (*)(int))make; call(5000); }'
  program direct.c 'int make(int); int main(void) { return make(5000); }'
  for level in -O0 -O2; do
    lind-cc -w "$level" pointer.c pair.c
    fails 'returns_a_structure|unreachable' lind-run a.out
  done
  says 'make. with the wrong type will trap: it returns a structure' lind-cc -w direct.c pair.c
}

test_a_function_of_5000_lines_builds_without_optimisation() { # gcc
  {
    echo 'unsigned t[16]; unsigned mix(unsigned x) { return x * 31 + 7; }'
    echo 'int main(void) { unsigned a = 1, b = 2; for (int round = 0; round < 2; round++) {'
    for line in {1..5000}; do
      echo "a = a * 3 + t[(b + $line) & 15]; b ^= $line % 50 ? a >> 3 : mix(a); t[a & 15] += b;"
    done
    printf '%s\n' '} printf("%u %u\n", a, b); }'
  } >lines
  program long.c "$(cat lines)"
  gcc long.c -o native
  silent lind-cc -static --lind-verify long.c
  prints "$(./native)" lind-run a.out
}

test_nm_and_objdump_read_a_module_that_caches_exceptions() { # lind
  lind-cc "$REPOSITORY/tests/cases/sjlj_values.c"
  says ' _start' "$TRIPLE-nm" a.out
  says 'a.out:.*file format wasm.*CODE' "$TRIPLE-objdump" -h a.out
}

test_a_dump_shows_a_function_after_each_pass() { # lind
  program spin.c 'volatile int done; void spin(void) { while (!done) {} } int main(void) { spin(); }'
  says 'spin, after decode.*spin, after signal-checks.*SignalCheck.*spin, after asyncify' \
    lind-cc --lind-dump=spin spin.c
}
