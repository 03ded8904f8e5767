# How a program finds its libraries, and what it says when it cannot.
# shellcheck shell=bash
# shellcheck disable=SC2016 # $ORIGIN is for the loader

# library FILE CODE FLAG...
library() {
  mkdir -p "$(dirname "$1")"
  program library.c "$2"
  silent lind-cc -shared -fPIC library.c "${@:3}" -o "$1"
}

# A program that prints what the function `value` returns.
asker() {
  program asker.c 'int value(void); int main(void) { printf("%d", value()); }'
  silent lind-cc asker.c "$@"
}

# ./starter PROGRAM: executes it in a child, and prints its status.
starter() {
  program starter.c '#include <sys/wait.h>
    #include <unistd.h>
    int main(int c, char **v) { int status; if (!fork()) execv(v[1], v + 1); wait(&status); printf(" status %d", WEXITSTATUS(status)); }'
  lind-cc "$@" starter.c -o starter
}

test_an_executed_program_loads_its_own_libraries() { # lind
  library lib/libinner.so 'int inner(void) { return 40; }'
  library lib/libouter.so 'int inner(void); int value(void) { return inner() + 2; }' -Llib -linner -Wl,-rpath,'$ORIGIN'
  asker -Llib -louter -Wl,-rpath,'$ORIGIN/lib' -o second
  for mode in "${MODES[@]}"; do
    starter "$mode"
    prints '42 status 0' lind-run starter ./second
  done
  lind-toolchain precompile lib >/dev/null
  lind-toolchain precompile second >/dev/null
  prints 42 lind-run second
  prints '42 status 0' lind-run starter ./second
}

test_an_executed_program_finds_the_cxx_runtime() { # lind
  echo 'void thrower() { throw 42; }' >thrower.cpp
  printf '#include <cstdio>\nvoid thrower(); int main() { try { thrower(); } catch (int n) { printf("%%d", n); } }' >main.cpp
  lind-c++ -shared thrower.cpp -o libthrower.so
  lind-c++ main.cpp -L. -lthrower
  starter
  prints '42 status 0' lind-run starter ./a.out
}

test_a_missing_library_or_symbol_gives_127() { # lind
  library libvalue.so 'int value(void) { return 1; }'
  asker -L. -lvalue
  starter
  library libvalue.so 'int other;'
  says 'a.out: symbol lookup error: .*undefined symbol: value.* status 127' lind-run starter ./a.out
  rm libvalue.so
  says 'a.out: error while loading shared libraries: libvalue.so: cannot open.* status 127' lind-run starter ./a.out
  echo 'not a module' >libvalue.so
  says 'libvalue.so: it is not a WebAssembly module.* status 127' lind-run starter ./a.out
}

test_the_search_has_the_order_of_ld_so() { # lind
  for place in linked:1 'run path':2 variable:3; do
    library "${place%:*}/libvalue.so" "int value(void) { return ${place#*:}; }"
  done
  mkdir native
  gcc -shared library.c -o native/libvalue.so
  asker -Llinked -lvalue -Wl,-rpath,'/nowhere:${ORIGIN}/run path'
  prints 2 lind-run a.out
  LD_LIBRARY_PATH=native:variable prints 3 lind-run a.out
  prints 3 lind-run --preload variable/libvalue.so a.out
  rm -r 'run path'
  prints 1 lind-run a.out
}

test_libraries_may_need_each_other() { # lind
  library libeven.so 'int unused;'
  library libodd.so 'int even(int); int odd(int n) { return n ? even(n - 1) : 0; } int (*other)(int) = even;' -L. -leven
  library libeven.so 'extern int (*other)(int); int odd(int); int even(int n) { return n ? odd(n - 1) : 1; }
    int value(void) { return 10 * even(10) + (other == even); }' -L. -lodd
  asker -L. -leven
  prints 11 lind-run a.out
}

test_a_shared_library_is_preferred_to_an_archive() { # lind
  library libvalue.so 'int value(void) { return 1; }'
  echo 'int value(void) { return 2; }' | lind-cc -c -xc - -o value.o
  "$TRIPLE-ar" rc libvalue.a value.o
  for choice in 1:-lvalue 2:-Wl,-Bstatic,-lvalue 2:'-static -lvalue' 2:'--lind-prefer-static -lvalue' \
    1:'libvalue.so libvalue.a' 2:'libvalue.a libvalue.so'; do
    # shellcheck disable=SC2086 # several words
    asker -L. ${choice#*:}
    prints "${choice%%:*}" lind-run a.out
  done
}

test_what_a_library_lacks_fails_the_link() { # lind
  library libvalue.so 'int missing(void); int value(void) { return missing(); }'
  program asker.c 'int value(void); int main(void) { printf("%d", value()); }'
  fails "libvalue.so: undefined reference to .missing" lind-cc asker.c -L. -lvalue
  silent lind-cc asker.c -L. -lvalue -Wl,--allow-shlib-undefined

  echo 'int missing(void) { return 3; }' >missing.c
  lind-cc -c -fvisibility=hidden missing.c
  fails "undefined reference to .missing" lind-cc asker.c missing.o -L. -lvalue
  lind-cc -c missing.c
  "$TRIPLE-ar" rc libmissing.a missing.o
  asker -L. -lvalue -lmissing
  prints 3 lind-run a.out
}

test_as_needed_drops_a_library_that_nothing_uses() { # lind
  library libloud.so '__attribute__((constructor)) static void greet(void) { printf("loud "); }'
  library libvalue.so 'int value(void) { return 1; }'
  asker -L. -lloud -lvalue
  prints 'loud 1' lind-run a.out
  asker -L. -Wl,--as-needed -lloud -lvalue
  prints 1 lind-run a.out
}

test_flags_keep_a_librarys_references_to_itself() { # lind
  program callee.c 'int level = 1; int function(void) { return 10; }'
  program main.c 'int level = 2; int function(void) { return 20; } int value(void); int main(void) { printf("%d", value()); }'
  echo '{ global: value; local: *; };' >map
  echo '{ level; };' >list
  for choice in 22:-O2 22:-flto 11:-Wl,-Bsymbolic 12:-Wl,-Bsymbolic-functions 11:-Wl,--version-script=map \
    12:-Wl,--dynamic-list=list 22:-Wl,--export-dynamic-symbol-list=list; do
    library libvalue.so 'extern int level; int function(void); int value(void) { return level + function(); }' \
      callee.c "${choice#*:}"
    lind-cc main.c -L. -lvalue
    prints "${choice%%:*}" lind-run a.out
  done
}

test_dlopen_searches_the_callers_run_path() { # lind
  library private/libdeep.so 'int value(void) { return 7; }'
  library libopener.so '#include <dlfcn.h>
    int value(void) { void *deep = dlopen("libdeep.so", RTLD_NOW); return ((int (*)(void))dlsym(deep, "value"))(); }' \
    -Wl,-rpath,'$ORIGIN/private'
  program main.c '#include <dlfcn.h>
    int value(void);
    int main(void) { puts(dlopen("libdeep.so", RTLD_NOW) ? "found" : dlerror()); printf("%d", value()); }'
  lind-cc main.c ./libopener.so
  prints $'libdeep.so: cannot open shared object file: No such file or directory\n7' lind-run a.out
}

test_two_copies_of_a_plugin_are_two() { # lind
  library one.so 'int count(void) { static int calls; return ++calls; }'
  cp one.so two.so
  ln -s one.so link.so
  program main.c '#include <dlfcn.h>
    int main(int c, char **v) { while (*++v) printf("%d", ((int (*)(void))dlsym(dlopen(*v, RTLD_NOW), "count"))()); }'
  lind-cc main.c
  prints 12132 lind-run a.out ./one.so ./one.so ./two.so ./link.so ./two.so
}

test_what_cannot_be_opened_gives_a_message() { # lind
  library far/away/plugin.so 'int value;'
  program main.c '#include <dlfcn.h>
    #include <pthread.h>
    static void *nothing(void *unused) { return NULL; }
    int main(int c, char **v) {
      pthread_t thread;
      if (c > 2) pthread_create(&thread, NULL, nothing, NULL);
      puts(dlopen(v[1], RTLD_NOW) ? "loaded" : dlerror());
    }'
  lind-cc -static main.c
  says 'a static program cannot load' lind-run a.out far/away/plugin.so
  lind-cc main.c
  says 'cannot dynamically load an executable' lind-run a.out ./a.out
  head -c 200 far/away/plugin.so >cut.so
  says 'cut.so: it is damaged' lind-run a.out ./cut.so
  says 'second thread.*LIND_PLUGIN_PATH' lind-run a.out far/away/plugin.so thread
  LIND_PLUGIN_PATH=$PWD/far prints loaded lind-run a.out far/away/plugin.so thread
}

test_plugins_under_the_programs_name_open_after_a_thread() { # lind
  library root/lib/tool3.1/modules/plugin.so 'int value;'
  program main.c '#include <dlfcn.h>
    #include <pthread.h>
    static void *open_plugin(void *path) { return dlopen(path, RTLD_NOW) ? "loaded" : dlerror(); }
    int main(int c, char **v) {
      pthread_t thread; void *said;
      pthread_create(&thread, NULL, open_plugin, v[1]); pthread_join(thread, &said); puts(said);
    }'
  mkdir root/bin
  lind-cc main.c -o root/bin/tool3
  prints loaded lind-run root/bin/tool3 root/lib/tool3.1/modules/plugin.so
}

test_wasm_ld_runs_once() {
  program main.c 'long long wide(); int main(void) { printf("%d", (int)wide(1, 2)); }'
  program wide.c 'int wide(int a) { return a + 4; }'
  lind-cc -v -w main.c wide.c 2>said
  prints 1 grep -c 'wasm-ld"\? .*-o ' said
  prints 5 lind-run a.out
}

# foreign FILE CODE: a library as Lind's own toolchain makes one, which the host has to bind.
foreign() {
  program library.c "$2"
  lind-cc -c library.c
  "$(lind-cc -print-prog-name=wasm-ld)" -shared --experimental-pic --import-memory --shared-memory \
    --unresolved-symbols=import-dynamic --export=__wasm_call_ctors library.o -o "$1"
  lind-opt --target=library "$1" -o "$1"
}

test_libraries_of_another_toolchain_load() { # lind
  foreign libinner.so 'int counter = 40; int inner(void) { return ++counter; }'
  library libmiddle.so 'int inner(void); extern int counter; int middle(void) { return inner() + counter; }' -L. -linner
  foreign libouter.so 'int middle(void), one = 1; int value(void) { return middle() + one; }'
  asker -L. -lmiddle -louter
  prints 83 lind-run a.out
  starter
  prints '83 status 0' lind-run starter ./a.out
}

test_a_program_of_another_toolchain_runs_with_our_libraries() { # lind
  library libvalue.so 'static int ready; __attribute__((constructor)) static void prepare(void) { ready = 5; }
    int value(void) { return ready; }'
  program main.c 'int value(void); int main(void) { printf("%d", value()); }'
  lind-cc -nostartfiles -Wl,--export=__wasm_call_ctors "$(lind-cc -print-file-name=crt1_shared.o)" main.c -L. -lvalue
  prints 5 lind-run a.out
}

test_every_library_reaches_what_lies_beyond_the_core_of_libc() { # lind
  local code='int value(void) { return strverscmp("a10", "a9") > 0 ? atoi("42") : 0; }'
  program opener.c '#include <dlfcn.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int count, char **words) {
      int (*value)(void) = dlsym(dlopen(words[1], RTLD_NOW), "value");
      if (fork()) wait(NULL);
      printf("%d %d ", value(), dlsym(RTLD_DEFAULT, "atol") == atol);
    }'
  lind-cc opener.c
  library libours.so "int strverscmp(const char *, const char *); $code"
  foreign libtheirs.so "int strverscmp(const char *, const char *); $code"
  for library in ./libours.so ./libtheirs.so; do
    prints '42 1 42 1 ' lind-run a.out "$library"
  done
}
