# Input that is damaged, foreign or too large.
# shellcheck shell=bash

# refused PATTERN FILE: lind-opt names the file and the cause, and writes nothing.
refused() {
  fails "$2: .*$1" lind-opt --asyncify "$2" -o out
  test ! -e out
}

# Overwrites four bytes of the file $1 at the offset $2.
damage() {
  printf '\xff\xfe\x80\x7f' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

test_other_kinds_of_file_are_named() { # wasi
  hello
  : >empty
  printf '\0asm\x0d\0\x01\0' >component
  printf '\0asm\x01\0\0\0\x05\x03\x01\x04\x01' >wide
  printf '\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x0a\x09\x01\x07\0\x41\0\xfb\x1c\x1a\x0b' >gc
  lind-cc -c hello.c
  refused 'is empty' empty
  refused 'not a WebAssembly' hello.c
  refused component component
  refused wasm64 wide
  refused 'in function.*not supported' gc
  refused 'object file' hello.o
  refused ELF "$BUILT/lind-cc"
  refused 'No such file' absent
  fails 'empty.*is empty' lind-run empty
}

test_a_link_names_a_foreign_or_damaged_input() { # cc
  hello
  cc -c hello.c -o native.o
  ar rc native.a native.o
  lind-cc -c hello.c
  "$TRIPLE-ar" rc whole.a hello.o
  head -c 150 hello.o >cut.o
  head -c 300 whole.a >cut.a
  "$LIND_CLANG" --target=wasm64 -x c -c - -o wide.o <<<'int main(void) { return 0; }'
  fails 'native.o is compiled for this machine' lind-cc native.o
  fails 'native.a is compiled for this machine' lind-cc native.a
  fails 'cut.o: .*end-of-file' lind-cc cut.o
  fails 'cut.a: damaged' lind-cc cut.a
  fails 'wide.o: .*wasm64' lind-cc wide.o
  fails absent.o lind-cc absent.o
  fails 'find library -labsent' lind-cc hello.o -labsent
  test ! -e a.out
}

test_damage_anywhere_in_a_module_is_survived() { # wasi
  lind-cc -g --lind-raw "$REPOSITORY/examples/retry.c" -o whole
  local size offset status
  size=$(stat -c %s whole)
  for ((offset = 9; offset < size; offset += offset / 20 + 7)); do
    head -c $offset whole >truncated
    cp whole overwritten
    damage overwritten $offset
    for file in truncated overwritten; do
      status=0
      timeout 20 lind-opt --asyncify --signal-checks --casts=adapt --verify $file -o out 2>said || status=$?
      test $status = 0 || { test $status = 1 && grep -q "error: $file: " said; } || complain "at $offset: $(cat said)"
      lacks 'internal error' said
    done
  done
}

test_input_past_a_limit_is_refused_cheaply() { # wasi
  printf '\0asm\x01\0\0\0' | tee huge many-types many-locals >large-function
  truncate -s 1025M huge
  printf '\x01\x05\xff\xff\xff\xff\x0f' >>many-types
  local function='\x01\x04\x01\x60\0\0\x03\x02\x01\0'
  printf '%b\x0a\x0a\x01\x08\x01\xff\xff\xff\xff\x0f\x7f\x0b' "$function" >>many-locals
  # Four million nested blocks.
  printf '%b\x0a\x85\x80\x80\x04\x01\x80\x80\x80\x04\0' "$function" >>large-function
  head -c $((8 * 1024 * 1024 - 1)) < <(yes $'\x02\x40' | tr -d '\n') >>large-function
  ulimit -d 65536 -t 2
  refused '1 GiB' huge
  refused 'limit' many-types
  refused 'too many locals' many-locals
  refused 'function body size.*limit' large-function
}
