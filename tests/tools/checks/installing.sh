# Finding the toolchain's parts, and installing it.
# shellcheck shell=bash

test_a_missing_part_says_where_it_was_looked_for() { # wasi
  hello
  LIND_CLANG='' PATH=/nowhere fails 'clang-18.*LIND_CLANG' "$BUILT/lind-cc" hello.c
  LIND_CLANG=/nowhere/clang fails /nowhere/clang lind-cc hello.c
  LIND_SYSROOT=$PWD fails "$PWD/lib/wasm32-wasi/libc.a.*LIND_SYSROOT" lind-cc hello.c
  LIND_WASM_ROOT=$PWD fails 'build/sysroot.*LIND_WASM_ROOT' lind-cc hello.c
  LIND_BUILTINS=/nowhere/builtins.a fails '/nowhere/builtins.a.*libclang-rt' lind-cc hello.c
  test ! -e a.out
}

test_installed_tools_need_no_environment() {
  hello
  mkdir tmp
  silent env -i TMPDIR="$PWD/tmp" "$PREFIX/bin/$TRIPLE-gcc" hello.c
  silent env -i TMPDIR="$PWD/tmp" "$PREFIX/bin/$TRIPLE-g++" "$REPOSITORY/tests/cases/cxx_rethrow.cpp" -o cxx
  prints hello env -i "$PREFIX/bin/lind-run" a.out
  prints '' ls -A tmp
}

test_doctor_runs_programs() {
  says 'static C +compiles and runs.*C\+\+ +compiles and runs' lind-toolchain doctor
}

test_a_flag_beats_the_environment_which_beats_the_file() { # wasi
  # shellcheck disable=SC2016 # it must stay text
  local odd='odd $(touch ran) "prefix'\'
  LIND_CC_FLAGS="-w '-DFROM=the file'" lind-toolchain install "$odd"
  eval "$("$odd/bin/lind-toolchain" env)"
  echo FROM >which.c
  prints 'the file' lind-cc -E -P which.c
  LIND_CC_FLAGS='-w -DFROM=environment' prints environment lind-cc -E -P which.c
  prints flag lind-cc -E -P -DFROM=flag which.c
  test -e "$CONFIG_SITE" -a ! -e ran
}

test_settings_of_format_1_open_and_later_ones_do_not() { # wasi
  mkdir -p old/{bin,etc}
  cp "$BUILT/lind-cc" old/bin
  echo FROM >which.c
  printf "\xef\xbb\xbf# Settings\r\nFORMAT=1\r\nLIND_WASM_ROOT=''\r\nLIND_CC_FLAGS='-DFROM=1 -P'\r\n" >old/etc/lind-cc.conf
  prints 1 old/bin/lind-cc -E which.c
  echo FORMAT=2 >old/etc/lind-cc.conf
  fails 'needs a newer lind-cc' old/bin/lind-cc -E which.c
}

test_manual_pages_and_completions_are_installed() { # wasi
  for tool in lind-{cc,opt,run,toolchain}; do
    grep -q "^.TH $tool 1" "$PREFIX/share/man/man1/$tool.1"
    says "$tool" bash -c "source '$PREFIX/share/bash-completion/completions/$tool'; complete -p"
  done
}

test_pkg_config_sees_the_search_prefix_only() { # wasi pkg-config
  lind-toolchain install own
  printf 'Name: mine\nDescription: mine\nVersion: 3\n' >"own/$TRIPLE/lib/pkgconfig/mine.pc"
  prints mine cut -d' ' -f1 <("own/bin/$TRIPLE-pkg-config" --list-all)
}

test_cargo_install_gives_tools_that_outlive_the_checkout() { # wasi cargo git
  # Unoptimised, and in a folder that lasts, so that the dependencies are built quickly and once.
  export CARGO_TARGET_DIR=$REPOSITORY/target/install CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
  cargo package -q --manifest-path "$REPOSITORY/Cargo.toml" --locked --allow-dirty --no-verify
  mkdir crate
  tar -xf "$CARGO_TARGET_DIR"/package/lind-cc-*.crate -C crate --strip-components=1 --touch
  cargo install -q --debug --locked --path crate --root from-crate

  mkdir checkout
  tar -C "$REPOSITORY" -c --exclude={./target,./toolchain,./.git} . | tar -x -C checkout
  git -C checkout init -q
  git -C checkout add .
  git -C checkout -c user.name=test -c user.email=test@localhost commit -qm test
  cargo install -q --debug --locked --git "file://$PWD/checkout" --root from-git
  rm -rf crate checkout

  for root in from-crate from-git; do
    XDG_CACHE_HOME=$PWD/$root/cache silent $root/bin/lind-cc "$REPOSITORY/tests/cases/sjlj_values.c"
    prints "$(cat "$REPOSITORY/tests/cases/sjlj_values.out")" $root/bin/lind-run a.out
  done
}

# Makes `cache` a cache with all that the prefix has.
private_cache() {
  mkdir cache
  cp -a "$PREFIX/lib/lind-cc" cache
  export XDG_CACHE_HOME=$PWD/cache
}

test_the_cxx_runtime_goes_by_the_contents_of_a_sysroot() { # wasi
  private_cache
  mkdir -p root/{lib,include}
  ln -s "$(dirname "$(lind-cc -print-file-name=libc.a)")" root/lib
  cp -RL "$(lind-cc -print-sysroot)/include/$(ls root/lib)" root/include
  lind-c++ -c "$REPOSITORY/tests/cases/cxx_rethrow.cpp" -o main.o
  silent "$BUILT/lind-cc" --sysroot root main.o -lstdc++

  echo '#error changed' >>"root/include/$(ls root/lib)/stdlib.h"
  fails 'building the C\+\+ runtime.*changed' "$BUILT/lind-cc" --sysroot root main.o -lstdc++
}

test_the_shared_cxx_runtime_is_linked_on_first_use() { # lind
  private_cache
  rm -r cache/lind-cc/cxx-shared-*
  hello
  silent "$BUILT/lind-cc" -shared hello.c -o c.so
  prints '' find cache -name libc++.so
  silent "$BUILT/lind-cc" -shared "$REPOSITORY/tests/cases/cxx_rethrow.cpp" -lstdc++ -o cxx.so
  cmp cache/lind-cc/cxx-shared-*/libc++.so "$PREFIX"/lib/lind-cc/cxx-shared-*/libc++.so
}
