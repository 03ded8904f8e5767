# What build systems ask.
# shellcheck shell=bash

test_the_version_is_clangs() {
  prints "$("$LIND_CLANG" --version | sed -n 1p)" sed -n 1p <(lind-cc --version)
  says 'clang version' lind-cc -v
  prints "$("$LIND_CLANG" -dumpversion)" lind-cc -dumpfullversion
  says '^lind-cc [0-9]' lind-cc --lind-version
  says --lind-raw lind-cc --lind-help
  fails qversion lind-cc -qversion
  fails 'no input files' lind-cc
}

test_the_machine_is_linux() { # lind
  prints "$TRIPLE" lind-cc -dumpmachine
}

test_printed_paths_exist() {
  for query in -print-sysroot -print-libgcc-file-name -print-file-name=libc.a -print-prog-name={ld,ar,wasm-ld,llvm-ar}; do
    test -e "$(lind-cc "$query")"
  done
  prints absent.a lind-cc -print-file-name=absent.a
  says "libraries: =$PREFIX/$TRIPLE/lib:" lind-cc -print-search-dirs
}

test_the_linker_passes_for_gnu() {
  says '^[^(]*LLD .*GNU' lind-cc -Wl,--version
  says GNU "$TRIPLE-ld" -v
  says 'supported targets:.* elf' "$TRIPLE-ld" --help
  test ! -e a.out
}

test_a_dry_run_prints_the_commands() {
  hello
  says 'clang.*hello.c.*wasm-ld' lind-cc -### hello.c
  test ! -e a.out
}

test_strings_can_be_read_from_a_linked_file() {
  program size.c "char info[] = {'I', 'N', 'F', 'O', '[', '0' + sizeof(long), ']', 0}; int main(int c, char **v) { return info[c]; }"
  for mode in "${MODES[@]}"; do
    lind-cc "$mode" -O2 size.c
    grep -qF 'INFO[4]' a.out
  done
}
