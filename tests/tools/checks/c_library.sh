# lind-cc's C library as a whole: its census, its place in a Lind tree, and older programs on it.
# shellcheck shell=bash

functions_that() {
  lind-toolchain doctor --functions | awk -F '\t' -v state="$1" '$2 ~ state { print $1 }'
}

test_the_census_gives_each_function_its_state() { # lind
  lind-toolchain doctor --functions >census
  grep -qP '^vfork\tworks \(lind-cc\)$' census
  grep -qP '^getopt\tworks \(glibc\)$' census
  grep -qP '^mlock\tfails with ENOSYS$' census
  grep -qP '^pkey_get\tdoes not link$' census
  for mode in "${MODES[@]}"; do
    echo 'int pkey_get(); int main(void) { return pkey_get(); }' >absent.c
    fails pkey_get lind-cc -w "$mode" absent.c
  done
}

# Writes a C array of the functions on standard input, which links only if each of them does.
table_of_functions() {
  awk '{ names[NR] = $1; printf "void f%d(void) __asm__(\"%s\");\n", NR, $1 }
    END {
      print "static const struct { const char *name; void (*address)(void); } functions[] = {"
      for (n = 1; n <= NR; n++) printf "{\"%s\", f%d},\n", names[n], n
      print "};"
    }' >functions.h
}

test_unsupported_functions_fail_and_tell_configure() { # lind
  functions_that ENOSYS | table_of_functions
  program main.c '#include <errno.h>
    #include "functions.h"
    int main(void) {
      for (size_t n = 0; n < sizeof functions / sizeof *functions; n++) {
        errno = 0;
        ((int (*)(int))functions[n].address)(0);
        if (errno != ENOSYS) puts(functions[n].name);
      }
    }'
  lind-cc -static main.c
  silent lind-run a.out
  functions_that ENOSYS | sed 's/^/__stub_/' | sort >expected
  lind-cc -E -dM -include limits.h -xc /dev/null | grep -o '__stub_[a-z].*[^ ]' | sort | comm -13 - expected | silent cat
}

# A child may trap or die of nonsense, but the runtime must live to see the last of them.
test_no_function_aborts_the_runtime() { # lind
  # The first would ask a name server. The others are the runtime's own interface, for grates.
  functions_that works | grep -vE '^(res_|getaddrinfo|getnameinfo|gethostby|getnetby|rcmd|rexec|ruserok|iruserok|gethostid)' |
    grep -vE '^(make_threei_call|register_handler|copy_data_between_cages|copy_handler_table_to_cage|lind_debug_panic)$' |
    table_of_functions
  lind-cc -static -w -I. "$REPOSITORY/tests/tools/call_everything.c"
  lind-toolchain precompile a.out
  for argument in zero buffer; do
    local next=0 name status
    while [ "$next" != end ]; do
      status=0
      timeout 300 lind-run a.out "$argument" "$next" </dev/null >called 2>said || status=$?
      read -r next name < <(tail -n1 called)
      # The engine copies memory outside its trap handler, so a copy through a null pointer is its own SIGSEGV.
      [ $status = 0 ] || [ $status = 139 ] || complain "the runtime ended with $status at $name"
    done
  done
}

# Lind's glibc defines these macros as 0, so a function that uses one reports success for nothing.
test_no_public_function_has_the_call_that_does_nothing() { # lind llvm-dwarfdump-19 llvm-nm-19
  local archive macros='(INLINE|INTERNAL)_(V|SETXID_)?SYSCALL(_NCS)?(_CALL|_CANCEL)?|SYSCALL_CANCEL|SOCKETCALL(_CANCEL)?'
  archive=$(lind-toolchain doctor | awk '/^C library/ { print $3 }')/libc.a
  functions_that glibc >kept
  llvm-nm-19 -A --defined-only "$archive" 2>/dev/null | awk 'NR == FNR { kept[$1]; next } $NF in kept { split($1, at, ":"); print at[2] }' kept - |
    sort -u >members
  test "$(wc -l <members)" -gt 1000
  mkdir objects
  (cd objects && xargs "$TRIPLE-ar" x "$archive" <../members && llvm-dwarfdump-19 --show-sources ./*.o) | grep '\.c$' | sort -u >sources
  test "$(wc -l <sources)" -gt 1000
  # shellcheck disable=SC2016 # it is perl
  xargs perl -0777 -ne 's{/\*.*?\*/|//[^\n]*}{}gs; print "$ARGV\n" if /\b(?:'"$macros"')\s*\(/' <sources >found
  # It stays for getifaddrs. Its one such call is in __netlink_close, which is replaced.
  silent sed '/ifaddrs\.c$/d' found
}

test_deploy_makes_linds_own_runner_work() { # lind unshare
  local lind_run=$LIND_WASM_ROOT/scripts/bin/lind_run
  with_own_lindfs lind-toolchain deploy --restore >/dev/null 2>&1 || true
  cp -a lindfs/lib before
  program main.c '#include <math.h>
    int main(int c, char **v) { printf("%.1Lf", sqrtl(c * 0.01L)); }'
  lind-cc main.c -o lindfs/main
  # shellcheck disable=SC2016 # the message has them
  fails '^this program needs lind-cc.s C library: run `lind-toolchain deploy`[^'$'\n'']*$' with_own_lindfs "$lind_run" /main

  for _ in 1 2; do
    says deployed with_own_lindfs lind-toolchain deploy
    prints 0.1 with_own_lindfs "$lind_run" /main
    cmp before/libc.so lindfs/lib/replaced-by-lind-cc/libc.so
  done
  says "has lind-cc's C library" with_own_lindfs lind-toolchain doctor
  says restored with_own_lindfs lind-toolchain deploy --restore
  diff -r before lindfs/lib
  fails 'nothing is deployed' with_own_lindfs lind-toolchain deploy --restore
}

test_a_program_cannot_change_the_library_that_it_runs_on() { # lind
  program main.c '#include <errno.h>
    int main(void) { printf("%d", !fopen("/lib/libc.cwasm", "r+") && errno == EROFS); }'
  lind-cc main.c
  prints 1 lind-run a.out
}

test_a_grate_serves_the_program_that_it_starts() { # lind
  program opener.c '#include <fcntl.h>
    int main(void) { printf("%d", open("absent", O_RDONLY)); }'
  program grate.c '#include <errno.h>
    #include <lind_syscall.h>
    #include <sys/wait.h>
    #include <unistd.h>
    typedef __typeof__(make_threei_call(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)) result;
    result pass_fptr_to_wt(uint64_t handler, uint64_t cage, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f,
                           uint64_t g, uint64_t h, uint64_t i, uint64_t j, uint64_t k, uint64_t l) { return errno = 77; }
    int main(int c, char **v) {
      enum { OPEN = 2 };
      int grate = getpid();
      if (fork() == 0) register_handler(getpid(), OPEN, grate, 1), execv(v[1], v + 1);
      wait(NULL);
    }'
  lind-cc opener.c -o opener
  lind-cc -static grate.c
  prints 77 lind-run a.out ./opener
}

test_a_thread_starts_and_ends_at_one_call_site() { # lind
  program main.c '#include <pthread.h>
    int main(void) { pthread_t thread; return pthread_create(&thread, NULL, NULL, NULL); }'
  lind-cc -w -static main.c --lind-dump=start_and_end 2>dump
  prints 1 awk '/^;;/ { pass++ } pass == 1 && /Call call_host$/ { sites++ } END { print sites }' dump
}

test_devices_are_real() { # lind
  program main.c 'int main(void) {
      FILE *null = fopen("/dev/null", "w+");
      fputs("lost", null), rewind(null);
      printf("%d %d %d", getc(null), getc(fopen("/dev/zero", "r")), getc(fopen("/dev/urandom", "r")) != EOF); }'
  lind-cc main.c
  prints '-1 0 1' lind-run a.out
}

test_a_program_may_define_what_the_library_does() { # lind
  program main.c 'int open(const char *name, int flags, ...) { return -7; }
    int acquire(void) { return 1; }
    int main(void) { printf("%d %d %d", open("x", 0), acquire(), fopen("main.c", "r") != NULL); }'
  for mode in "${MODES[@]}"; do
    lind-cc -fno-builtin -rdynamic "$mode" main.c
    prints '-7 1 1' lind-run a.out
  done
}

test_size_types_agree_with_the_compilers_formats() { # lind
  program main.c '#include <inttypes.h>
    #include <unistd.h>
    int main(void) { printf("%zd %zu %" PRIuPTR " %td %" PRIdPTR, write(1, "", 0), SIZE_MAX, UINTPTR_MAX, PTRDIFF_MAX, (intptr_t)0); }'
  silent lind-cc -Wall -Werror -c main.c
  silent lind-c++ -Wall -Werror -xc++ -c main.c
}

test_wide_objects_are_atomic() { # lind
  program main.c '#include <pthread.h>
    #include <stdatomic.h>
    static _Atomic struct span { long long from, to, step; } shared;
    static _Atomic __int128 wide;
    static void *count(void *unused) {
      for (int round = 0; round < 10000; round++, wide++) {
        struct span old = shared;
        while (!atomic_compare_exchange_weak(&shared, &old, ((struct span){old.from + 1, old.to + 2}))) {}
      }
      return NULL;
    }
    int main(void) {
      pthread_t other;
      pthread_create(&other, NULL, count, NULL), count(NULL), pthread_join(other, NULL);
      struct span last = atomic_exchange(&shared, (struct span){0});
      printf("%lld %lld %d %d", last.from, last.to, (int)wide, atomic_is_lock_free(&shared));
    }'
  for mode in "${MODES[@]}"; do
    lind-cc -w -O2 "$mode" main.c -latomic
    prints '20000 40000 20000 0' lind-run a.out
  done
}

test_a_record_lock_keeps_out_another_run() { # lind
  program main.c '#include <fcntl.h>
    #include <unistd.h>
    int main(int c, char **v) {
      if (lockf(open("file", O_RDWR | O_CREAT, 0600), F_TLOCK, 0) != 0) return puts("locked"), 0;
      if (c == 1) return puts("free"), 0;
      /* The kernel drops our lock when any process of ours closes the file. */
      if (fork() == 0) return close(open("file", O_RDONLY));
      wait(NULL), creat("held", 0600), getchar();
    }'
  lind-cc -w -include sys/wait.h main.c
  mkfifo input
  lind-run a.out hold <input &
  exec 3>input
  eventually test -e held
  prints locked lind-run a.out
  exec 3>&-
  wait
  prints free lind-run a.out
}

# wasi-libc has binary128 too, and functions of its own to compare with.
test_the_librarys_arithmetic_needs_no_lind() { # wasi
  local libc=$REPOSITORY/shims/libc
  lind-cc -O2 -fno-builtin -Xclang -fexperimental-max-bitint-width=384 -iquote "$libc/internal" -c "$libc/math/fma.c" \
    -Dfma=our_fma -Dfmaf=our_fmaf -Dfmal=our_fmal "-Dalias(name)=alias(\"our_fmal\")"
  lind-cc -O2 -fno-builtin "$REPOSITORY/tests/tools/compare_arithmetic.c" fma.o "$libc/math/multiprecision.c"
  prints '20000 agree' lind-run a.out
}
