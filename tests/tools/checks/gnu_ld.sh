# What build files expect of GNU ld and of GCC's driver.
# shellcheck shell=bash

# Writes main.o, which prints 3, and archives in `lib` that need each other.
two_archives() {
  program main.c 'int one(void); int main(void) { printf("%d", one()); }'
  program one.c 'int two(void); int one(void) { return 1 + two(); }'
  program two.c 'int zero(void); int two(void) { return 2 + zero(); }'
  program zero.c 'int zero(void) { return 0; }'
  lind-cc -c main.c one.c two.c zero.c
  mkdir lib
  "$TRIPLE-ar" rc lib/libone.a one.o zero.o
  "$TRIPLE-ar" rc lib/libtwo.a two.o
}

test_a_linker_script_stands_for_its_inputs() {
  two_archives
  local odd=$'caf\xe9 (2).a' script
  cp lib/libtwo.a "lib/$odd"
  echo 'INPUT(-ltwo)' >lib/inner
  for script in 'INPUT(libone.a libtwo.a)' 'GROUP ( lib/libone.a, AS_NEEDED ( -ltwo -lm ) );' \
    "/* GNU ld script */ OUTPUT_FORMAT(wasm) INPUT($PWD/lib/libone.a) INPUT(\"$odd\")" \
    $'\xef\xbb\xbf# comment\rINPUT(-l:libone.a\r\ninner)\r\n'; do
    printf %s "$script" | tee lib/libboth.a >lib/libboth.so
    silent lind-cc main.o -Llib -lboth
    prints 3 lind-run a.out
  done
  echo 'SEARCH_DIR("lib") INPUT(main.o -lone libtwo.a)' >all.ld
  : >empty
  for mode in "${MODES[@]}"; do
    silent lind-cc "$mode" all.ld empty
    prints 3 lind-run a.out
  done
}

test_a_linker_script_names_shared_libraries() { # lind
  mkdir lib
  program used.c 'int used(void) { return 4; }'
  program main.c 'int used(void); int main(void) { printf("%d", used()); }'
  echo 'int idle;' >idle.c
  lind-cc -shared used.c -Wl,-soname,libused.so.1 -o lib/libused.so.1
  lind-cc -shared idle.c -o lib/libidle.so
  echo 'GROUP(libused.so.1 AS_NEEDED(-lidle))' >lib/libused.so
  silent lind-cc main.c -Llib -lused -Wl,-rpath,"$PWD/lib"
  prints 4 lind-run a.out
  lacks libidle a.out
}

test_a_bad_linker_script_is_explained() { # wasi
  two_archives
  bad() {
    printf %b "$2" >script
    fails "$1" lind-cc main.o script
    test ! -e a.out
  }
  bad 'script .*SECTIONS.*only INPUT' 'SECTIONS { .text : { *(.text) } }'
  bad 'INPUT\(. is not closed' 'INPUT(one.o'
  bad 'comment is not closed' '/* INPUT(one.o)'
  bad 'cannot find absent.o, which script names' 'INPUT(absent.o)'
  bad 'names itself' 'INPUT(script script)'
  bad UTF-16 '\xff\xfeI\0N\0'
  bad 'for this machine' 'OUTPUT_FORMAT(elf64-x86-64) GROUP(/lib/libc.so.6)'
  # A search passes over one for this machine.
  cp script libone.a
  silent lind-cc main.o -L. -Llib -lone -ltwo
}

test_text_files_may_have_any_line_end_and_utf16_is_named() { # lind
  program library.c 'int api(void) { return 1; } int helper(void) { return 2; }'
  echo 'int helper(void); int main(void) { return helper(); }' >main.c
  printf '# Ours\r{ global: api;\r local: *; };\r' >map
  silent lind-cc -shared library.c -Wl,--version-script=map -o library.so
  fails 'undefined reference to .helper' lind-cc main.c ./library.so
  iconv -t UTF-16 map >wide
  fails 'wide .*UTF-16' lind-cc -shared library.c -Wl,--version-script=wide
  fails 'wide .*UTF-16' lind-cc @wide

  mkdir -p own/{bin,etc}
  cp "$BUILT/lind-cc" own/bin
  printf "# Settings\rLIND_CC_FLAGS='-DFROM=1 -P'\r" >own/etc/lind-cc.conf
  prints 1 own/bin/lind-cc -E - <<<FROM
  cp wide own/etc/lind-cc.conf
  fails 'conf .*UTF-16' own/bin/lind-cc -E library.c
}

test_a_version_script_names_tables_and_thunks() { # lind
  echo 'struct A { virtual void f(); int a; }; struct B { virtual void g(); int b; };
    struct C : A, B { void g(); }; struct V : virtual A { void f(); };' >classes.h
  echo 'void A::f() {} void B::g() {} void C::g() {} void V::f() {}' >library.cpp
  echo '{ global: extern "C++" { "vtable for C"; VTT?for?V; "non-virtual thunk to C::g()"; virtual?thunk*; }; local: *; };' >map
  silent lind-c++ -shared -include classes.h library.cpp -Wl,--version-script=map -o library.so
  refer_to() {
    echo "void $1(void); int main(void) { $1(); }" >main.c
    [[ $1 != _ZT[VT]* ]] || echo "extern int $1; int main(void) { return $1; }" >main.c
    lind-cc -w main.c ./library.so
  }
  for symbol in _ZTV1C _ZTT1V _ZThn8_N1C1gEv _ZTv0_n12_N1V1fEv; do refer_to $symbol; done
  fails 'undefined reference to .vtable for A' refer_to _ZTV1A
}

test_retained_symbols_are_not_the_exports() { # lind
  program library.c 'int kept(void) { return 1; } int other(void) { return 2; }'
  program main.c 'int other(void); int main(void) { printf("%d", other()); }'
  echo kept >list
  silent lind-cc -shared library.c -Wl,--retain-symbols-file=list -o library.so
  silent lind-cc main.c ./library.so
  prints 2 lind-run a.out
  fails 'cannot read absent' lind-cc -shared library.c -Wl,--retain-symbols-file=absent
}

test_no_undefined_is_for_the_compiler_too() { # lind
  echo 'int absent(void); int f(void) { return absent(); }' >library.c
  fails 'undefined reference to .absent' lind-cc -shared --no-undefined library.c
}

test_long_spellings_and_separate_values_work() { # wasi
  two_archives
  mkdir late
  echo '#define FROM_MACROS 1' >macros.h
  echo '#define LATE 2' >late/late.h
  program uses.c $'#include <late.h>\nint sum = FROM_MACROS + LATE;'
  silent lind-cc -w --imacros macros.h --include-directory-after late --system-header-prefix late -iframework late \
    -Xarch_host -DHOST -ftrapv-handler handler uses.c main.o --for-linker -lone --library-directory lib --force-link two -ltwo
  prints 3 lind-run a.out
  rm a.out
  says '^main.o: main.c' lind-cc --dependencies main.c
  test ! -e a.out
}

test_sx_is_assembly_for_the_preprocessor() { # wasi
  printf '#define NAME answer\n.globl NAME\n.section .data.NAME,"",@\nNAME: .int32 42\n.size NAME, 4\n' >a.sx
  silent lind-cc -c a.sx
  says 'D answer' "$TRIPLE-nm" a.o
}

test_another_target_is_refused() { # wasi
  hello
  fails 'x86_64-linux is not supported' lind-cc -target x86_64-linux -c hello.c
  fails 'wasm64-wasi is not supported' lind-cc --target=wasm64-wasi -c hello.c
  silent lind-cc --target=wasm32-linux-gnu -c hello.c
}

test_a_tool_may_have_any_triple_and_a_version() { # wasi
  for name in wasm32-linux-gnu-{ar,gcc-nm,g++-12,ld,size,clang}; do ln -s "$PREFIX/bin/lind-cc" "$name"; done
  echo 'int main(void) { return 0; }' >main.c
  echo 'int main(void) { return *new int; }' >as_cxx.c
  silent ./wasm32-linux-gnu-clang -c main.c
  silent ./wasm32-linux-gnu-g++-12 -w -c as_cxx.c
  silent ./wasm32-linux-gnu-ld -r main.o -o again.o
  silent ./wasm32-linux-gnu-ar rc libmain.a again.o
  says ' T .*main' ./wasm32-linux-gnu-gcc-nm libmain.a
  says text ./wasm32-linux-gnu-size main.o
}
