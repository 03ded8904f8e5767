# Shared libraries, which only Lind has.
# shellcheck shell=bash

# Prints what a program finds of the symbols named, in the library $1.
look_up() {
  program look.c '#include <dlfcn.h>
    int main(int c, char **v) { void *library = dlopen(v[1], RTLD_NOW);
      for (int i = 2; i < c; i++) if (dlsym(library, v[i])) printf("%s ", v[i]); }'
  lind-cc look.c -o look
  lind-run look "$@"
}

test_a_program_starts_with_a_chain_of_libraries() { # lind
  mkdir -p build root/{bin,lib}
  program b.c 'int counter = 40; int b(void) { return ++counter; }'
  program a.c 'int b(void); int a(void) { return b() + 1; }'
  program main.c 'extern int counter; int a(void); int main(void) { int value = a(); printf("%d %d", value, counter); }'
  silent lind-cc -shared b.c -Wl,-soname,libb.so.1 -o build/libb.so
  ln -s libb.so build/libb.so.1
  silent lind-cc -shared a.c -Lbuild -lb -Wl,-z,defs -o build/liba.so
  fails "undefined reference to .counter.*libb.so.1 has it" lind-cc main.c -Lbuild -la -o program
  silent lind-cc main.c -Lbuild -la -lb -o program
  prints '42 41' lind-run program
  says ' T b' "$TRIPLE-nm" build/libb.so

  cp -L build/{liba.so,libb.so.1} root/lib
  cp program root/bin
  rm -r build
  prints '42 41' lind-run root/bin/program
  fails 'error while loading shared libraries: liba.so: cannot open' lind-run program
  LD_LIBRARY_PATH=$PWD/root/lib prints '42 41' lind-run program
}

test_a_version_script_hides_symbols() { # lind
  program library.c 'int api_one(void) { return 1; } int helper(void) { return 2; } int (*api_pointer)(void) = helper;'
  printf '\xef\xbb\xbfV1 {\r\n global: api_*; # ours\r\n local: *;\r\n};\r\n' >map
  silent lind-cc -shared library.c -Wl,--version-script=map -o library.so
  prints 'api_one api_pointer ' look_up ./library.so api_one helper api_pointer
  program main.c 'extern int (*api_pointer)(void); int main(void) { printf("%d", api_pointer()); }'
  lind-cc main.c ./library.so
  prints 2 lind-run a.out
  program main.c 'int helper(void); int main(void) { return helper(); }'
  fails "undefined reference to .helper" lind-cc main.c ./library.so
  echo 'V1 { global: api_one' >map
  fails 'map: expected' lind-cc -shared library.c -Wl,--version-script=map -o library.so
}

test_a_plugin_calls_back_with_rdynamic() { # lind
  program plugin.c 'int host(void); int run(void) { return host() + 1; }'
  program main.c '#include <dlfcn.h>
    int host(void) { return 8; }
    int main(void) { printf("%d", ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "run"))()); }'
  fails "undefined reference to .host" lind-cc -shared -Wl,--no-undefined plugin.c -o plugin.so
  silent lind-cc -shared plugin.c -o plugin.so
  for flag in -rdynamic -Wl,--export-dynamic-symbol=host; do
    silent lind-cc $flag main.c
    prints 9 lind-run a.out
  done
}

test_a_wrong_prototype_links_against_a_library() { # lind
  program library.c 'long long wide(int a, double b) { return a; }'
  lind-cc -shared library.c -o libwide.so
  echo 'char wide(); int main(void) { return wide(); }' >probe.c
  says 'signature mismatch: wide' lind-cc -w -Wl,--fatal-warnings probe.c -L. -lwide
  silent lind-run a.out
}

test_a_preference_for_static_yields_to_a_library() { # lind
  program library.c 'int unused;'
  lind-cc --lind-prefer-static -shared library.c -o library.so
  hello
  lind-cc --lind-prefer-static hello.c
  lacks dylink <(head -c20 a.out)
  lind-cc --lind-prefer-static hello.c ./library.so
  prints hello lind-run a.out
  fails 'a static link cannot use' lind-cc -static hello.c ./library.so
}

test_a_destdir_can_be_precompiled() { # lind
  mkdir -p root/bin
  hello
  lind-cc hello.c -o root/bin/hello
  echo text >root/notes
  prints 'precompiled root/bin/hello' lind-toolchain precompile root
  says ELF head -c4 root/bin/hello
  prints hello lind-run root/bin/hello
}

test_wasi_says_that_it_has_none() { # wasi
  hello
  fails 'need a Lind sysroot' lind-cc -shared hello.c
}
