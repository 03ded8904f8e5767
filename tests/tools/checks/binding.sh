# Differences from GNU ld and ld.so that tests/linking has found. gcc's build is checked too.
# shellcheck shell=bash
# shellcheck disable=SC2016 # $ORIGIN is for the loader

# write FILE CODE: like `program`, with a macro that gives a module a constructor and a destructor.
write() {
  program "$1" '#include <dlfcn.h>
    #define LOUD(name) \
      __attribute__((constructor)) static void construct(void) { printf("+" name " "); } \
      __attribute__((destructor)) static void destroy(void) { printf("-" name " "); }
    #define CALL(handle, name) ((int (*)(void))dlsym(handle, name))()
  '"$2"
}

# both_print TEXT LINK...: each LINK is the arguments of one command, and the last makes a.out.
both_print() {
  local compiler link
  for compiler in gcc lind-cc; do
    for link in "${@:2}"; do
      # shellcheck disable=SC2086 # several words
      case $link in
        ar\ *) if [ $compiler = gcc ]; then $link; else "$TRIPLE"-$link; fi ;;
        *) silent $compiler -w -fPIC -L. -Wl,-rpath,'$ORIGIN',--no-as-needed $link ;;
      esac
    done
    if [ $compiler = gcc ]; then prints "$1" ./a.out; else prints "$1" lind-run a.out; fi
    rm -f ./*.so ./*.a
  done
}

test_a_weak_reference_takes_no_member_of_an_archive() { # lind
  write member.c 'int optional(void) { return 1; } int wished(void) { return 1; }'
  write library.c '__attribute__((weak)) int optional(void), wished(void);
    #pragma weak dlsym
    int value(void) { return (optional ? optional() : 0) + (wished ? wished() : 0) + 10 * !!dlsym(0, "puts"); }'
  write main.c 'int value(void); int main(void) { printf("%d", value()); }'
  both_print 10 '-c member.c' 'ar rc member.a member.o' '-shared library.c member.a -o liba.so' 'main.c -la member.a'
}

test_an_archive_yields_to_a_library_that_comes_before_the_need() { # lind
  write member.c 'int shared(void) { return 1; }'
  write provider.c 'int shared(void) { return 2; }'
  write user.c 'int shared(void); int value(void) { return shared(); }'
  write main.c 'int value(void); int main(void) { printf("%d", value()); }'
  both_print 2 '-c member.c' 'ar rc member.a member.o' '-shared provider.c -o liba.so' '-shared user.c -o libb.so' \
    'main.c member.a -la -lb'
}

test_a_library_with_thread_locals_may_point_to_a_function_that_it_never_calls() { # lind
  write library.c '__thread int counter = 1; int answer(void); int (*volatile pointer)(void) = answer;
    int value(void) { return pointer() + counter++; }'
  write main.c 'int answer(void) { return 41; } int value(void); int main(void) { printf("%d", value()); }'
  both_print 42 '-shared library.c -o liba.so' 'main.c -la'
}

test_a_hidden_declaration_hides_the_definition() { # lind
  write definition.c 'int inner(void) { return 1; }'
  write user.c '__attribute__((visibility("hidden"))) int inner(void);
    int value(void) { int (*volatile pointer)(void) = inner; return pointer(); }'
  write main.c 'int value(void); int main(void) { printf("%d %d", value(), dlsym(0, "inner") != 0); }'
  both_print '1 0' '-shared definition.c user.c -o liba.so' 'main.c -la'
}

test_destructors_run_after_exit_handlers_and_from_the_program_down() { # lind
  write library.c 'LOUD("library") static void handler(void) { printf("early "); }
    __attribute__((constructor)) static void hand_in(void) { atexit(handler); }'
  write plugin.c 'LOUD("plugin")'
  write main.c 'LOUD("program") static void handler(void) { printf("late "); }
    int main(void) { atexit(handler); dlopen("./plugin.so", RTLD_NOW); }'
  both_print '+library +program +plugin late -program -library early -plugin ' \
    '-shared library.c -o liba.so' '-shared plugin.c -o plugin.so' 'main.c -la'
}

test_a_plugin_is_destroyed_before_one_that_it_is_bound_to() { # lind
  write user.c 'LOUD("user") int late(void); int value(void) { return late(); }'
  write provider.c 'LOUD("provider") int late(void) { return 1; }'
  write other.c 'LOUD("other")'
  write main.c 'int main(void) {
      dlopen("./other.so", RTLD_NOW);
      dlopen("./provider.so", RTLD_NOW | RTLD_GLOBAL);
      dlopen("./user.so", RTLD_NOW);
    }'
  both_print '+other +provider +user -other -user -provider ' \
    '-shared user.c -o user.so' '-shared provider.c -o provider.so' '-shared other.c -o other.so' main.c
}

test_a_library_sees_each_plugin_that_needs_it_until_that_is_closed() { # lind
  write common.c 'int sees(void) { return 10 * !!dlsym(RTLD_DEFAULT, "absent") + !!dlsym(RTLD_DEFAULT, "second"); }
    int next(void) { return !!dlsym(RTLD_NEXT, "first"); }'
  write first.c 'LOUD("first") int absent, first;'
  write second.c 'int second;'
  write main.c 'int main(void) {
      void *first = dlopen("./first.so", RTLD_NOW), *second = dlopen("./second.so", RTLD_NOW);
      dlclose(first);
      printf("%d %d", CALL(second, "sees"), CALL(second, "next"));
    }'
  both_print '+first -first 1 0' '-shared common.c -o liba.so' '-shared first.c -la -o first.so' \
    '-shared second.c -la -o second.so' main.c
}

test_a_symbolic_library_finds_its_own_symbols_first_unless_they_are_unique() { # lind
  echo 'extern "C" { void *dlsym(void *, const char *); int plain = 1; inline int unique = 1;
    int value() { return 10 * *(int *)dlsym(0, "plain") + unique; } }' >library.cpp
  echo 'extern "C" { int plain = 2; inline int unique = 2; int value(), printf(const char *, ...); }
    int main() { unique++; printf("%d", value()); }' >main.cpp
  write earlier.c 'extern int unique; int *address = &unique;'
  both_print 13 '-shared -Wl,-Bsymbolic library.cpp -o liba.so' '-shared earlier.c -o libb.so' 'main.cpp -la -lb'
}

test_a_programs_version_script_hides_what_a_library_has_too() { # lind
  write library.c 'int level = 1; int value(void) { return level; }'
  write main.c 'int level = 2; int value(void); int main(void) { printf("%d%d", level, value()); }'
  echo '{ local: level; };' >map
  both_print 21 '-shared library.c -o liba.so' 'main.c -Wl,--version-script=map -la'
}

test_allow_shlib_undefined_leaves_indirect_libraries_unread() { # lind
  write inner.c 'int level = 1; int inner(void) { return level; }'
  write outer.c 'int inner(void); int value(void) { return inner(); }'
  write main.c 'int level = 2; int value(void); int main(void) { printf("%d", value()); }'
  local libraries=('-shared inner.c -o liba.so' '-shared outer.c -la -o libb.so') compiler
  both_print 2 "${libraries[@]}" 'main.c -lb'
  both_print 1 "${libraries[@]}" 'main.c -lb -Wl,--allow-shlib-undefined'

  write weak.c '__attribute__((weak)) int inner(void); int main(void) { return inner ? inner() : 0; }'
  for compiler in gcc lind-cc; do
    $compiler -shared -fPIC outer.c -o libb.so
    fails 'undefined reference to .inner' $compiler weak.c -Wl,--no-as-needed,--allow-shlib-undefined ./libb.so
  done
}

test_as_needed_goes_by_what_is_undefined_at_the_librarys_place() { # lind
  write library.c 'LOUD("library") int shared(void) { return 1; }'
  write member.c 'int shared(void) { return 2; } int other;'
  write main.c 'extern int other; int shared(void); int main(void) { printf("%d ", shared() + other); }'
  local inputs=('-shared library.c -o liba.so' '-c member.c' 'ar rc member.a member.o')
  both_print '+library 2 -library ' "${inputs[@]}" 'main.c -Wl,--as-needed -la member.a'
  both_print '2 ' "${inputs[@]}" '-Wl,--as-needed -la main.c member.a'
}

test_deep_binding_overrules_symbolic_for_thread_locals() { # lind
  write library.c '__thread int level = 1; int value(void) { return level; }'
  write plugin.c '__thread int level = 2;'
  write main.c 'int main(void) { printf("%d", CALL(dlopen("./plugin.so", RTLD_NOW | MODE), "value")); }'
  local inputs=('-shared -Wl,-Bsymbolic library.c -o liba.so' '-shared plugin.c -la -o plugin.so')
  both_print 1 "${inputs[@]}" 'main.c -DMODE=RTLD_LOCAL'
  both_print 2 "${inputs[@]}" 'main.c -DMODE=RTLD_DEEPBIND'
}

test_a_thread_local_that_program_and_library_both_lack_fails_the_link() { # lind
  write library.c 'extern __thread int missing; int value(void) { return missing; }'
  write main.c 'extern __thread int missing; int value(void); int main(void) { return missing + value(); }'
  local compiler
  for compiler in gcc lind-cc; do
    $compiler -shared -fPIC library.c -o liba.so
    fails 'undefined reference to .missing' $compiler main.c ./liba.so
  done
}

test_a_member_yields_to_a_library_even_if_a_later_member_is_taken() { # lind
  write library.c 'int shared = 1;'
  write first.c 'LOUD("first") int shared = 2;'
  write second.c '__attribute__((weak)) int shared = 3; int other;'
  write main.c 'extern int shared, other; int main(void) { printf("%d", shared + other); }'
  both_print 3 '-shared library.c -o liba.so' '-c first.c second.c' 'ar rc members.a first.o second.o' \
    'main.c -la members.a'
}
