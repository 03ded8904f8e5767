# The project in ../greeter under each build system, and the tools of large builds.
# shellcheck shell=bash

# Only Lind has shared libraries.
if_lind() {
  if [ "$PROFILE" = lind ]; then echo "$1"; else echo "$2"; fi
}

check_installed() {
  prints 'hello, world (4-byte long, strlen, no made_up)' lind-run root/usr/bin/greeter world
  test -e "root/usr/lib/libgreet.$(if_lind so.1 a)"
}

test_autotools() { # autoreconf libtoolize
  cp -r "$REPOSITORY"/tests/tools/greeter/* .
  autoreconf -i
  ./configure --host="$TRIPLE" --prefix=/usr "$(if_lind --disable-static --disable-shared)"
  make -j2 install-strip DESTDIR="$PWD/root"
  check_installed
}

test_the_site_files_answers_hold() { # lind
  program site.c '#include <time.h>
    #include <unistd.h>
    __attribute__((noinline)) int is_below(char *outer) { char inner; return &inner < outer; }
    int main(void) { char outer;
      printf("%d%d%d%d%d", !!malloc(0), !!realloc(0, 0), memcmp("\x80", "\x01", 1) > 0, strcoll("a", "b") < 0, strtod(" +69", 0) == 69);
      printf("%d%d", is_below(&outer), access("/dev/ptmx", F_OK) != 0);
      printf("%d", mktime(&(struct tm){.tm_year = 100, .tm_mday = 61}) == 951868800); }'
  lind-cc -static -fno-builtin site.c
  TZ=UTC0 prints 11111111 lind-run a.out
}

test_cmake() { # cmake ninja
  eval "$(lind-toolchain env)"
  cmake -S "$REPOSITORY/tests/tools/greeter" -B build -G Ninja -DCMAKE_INSTALL_PREFIX=/usr -DBUILD_SHARED_LIBS="$(if_lind ON OFF)"
  cmake --build build
  ctest --test-dir build --no-tests=error
  DESTDIR=$PWD/root cmake --install build --strip
  check_installed
}

test_meson() { # meson ninja
  eval "$(lind-toolchain env)"
  # Left to find the native compiler, Meson starts an sccache server that outlives the tests.
  CC_FOR_BUILD=cc meson setup build "$REPOSITORY/tests/tools/greeter" --cross-file "$LIND_MESON_CROSS_FILE" --prefix=/usr --libdir=lib \
    --strip --default-library="$(if_lind shared static)"
  says 'Ok: +1' meson test -C build
  meson install -C build --destdir "$PWD/root"
  check_installed
}

test_make_runs_many_links_on_a_cold_cache() { # wasi
  hello
  # shellcheck disable=SC2016 # make expands these
  printf 'all: 1 2 3 4 5 6\n1 2 3 4 5 6:\n\t+$(CC) hello.c -o $@\n' >Makefile
  XDG_CACHE_HOME=$PWD/cache silent make -s -j6 CC="$BUILT/lind-cc"
  for number in {1..6}; do
    prints hello lind-run "$number"
  done
}

test_a_link_takes_only_the_free_job_slots() { # wasi
  hello
  mkfifo slots
  exec 3<>slots
  MAKEFLAGS='-j2 --jobserver-auth=fifo:slots' says '--threads=1 ' lind-cc -v hello.c
  echo -n + >&3
  MAKEFLAGS='-j2 --jobserver-auth=fifo:slots' says "--threads=$(($(nproc) > 1 ? 2 : 1)) " lind-cc -v hello.c
  read -rn1 -t5 -u3
}

hits() {
  ccache --print-stats | awk '/^(direct|preprocessed)_cache_hit/ { sum += $2 } END { print sum }'
}

test_ccache_hits_until_a_hidden_default_changes() { # wasi ccache
  eval "$(lind-toolchain env)"
  hello
  for way in outside inside; do
    export CCACHE_DIR=$PWD/$way
    local compile=(ccache lind-cc -c hello.c)
    [ $way = outside ] || compile=(env LIND_CC_LAUNCHER=ccache lind-cc -c hello.c)
    "${compile[@]}"
    "${compile[@]}"
    prints 1 hits
    LIND_CC_FLAGS=-O1 "${compile[@]}"
    LIND_ASYNCIFY_SETJMP=1 "${compile[@]}"
    prints 1 hits
  done
}

test_distcc_compiles_through_a_local_server() { # wasi distccd
  local port=$((20000 + $$ % 10000)) user=()
  [ "$(id -u)" != 0 ] || user=(--user nobody)
  TMPDIR=/tmp distccd --daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 --port $port --enable-tcp-insecure \
    --log-stderr --verbose "${user[@]}" >log 2>&1 &
  # shellcheck disable=SC2064 # the id is that of now
  trap "kill $!" EXIT
  eventually grep -q listening log
  DISTCC_DIR=$PWD DISTCC_HOSTS=127.0.0.1:$port DISTCC_FALLBACK=0 LIND_CC_LAUNCHER=distcc \
    silent lind-cc -O2 -Werror "$REPOSITORY/tests/cases/sjlj_values.c"
  eventually grep -q COMPILE_OK log
  prints "$(cat "$REPOSITORY/tests/cases/sjlj_values.out")" lind-run a.out
  DISTCC_DIR=$PWD DISTCC_HOSTS=127.0.0.1:$port DISTCC_FALLBACK=0 LIND_CC_LAUNCHER=distcc \
    silent lind-c++ -O2 -Werror -std=c++20 "$REPOSITORY/tests/cases/repair_nested_try_local.cpp"
  prints 11 lind-run a.out
}

test_sccache_hits_until_a_hidden_default_changes() { # wasi sccache
  export SCCACHE_DIR=$PWD/cache SCCACHE_SERVER_PORT=$((10000 + $$ % 10000))
  sccache --start-server
  trap 'sccache --stop-server' EXIT
  hello
  for flags in -O0 -O0 -O1; do
    LIND_CC_FLAGS=$flags LIND_CC_LAUNCHER=sccache lind-cc -c hello.c
  done
  says 'Cache hits +1[^0-9].*Cache misses +2[^0-9]' sccache --show-stats

  sccache --zero-stats
  for standard in 17 20 20; do
    LIND_CC_LAUNCHER=sccache lind-c++ -O2 -std=c++$standard -c "$REPOSITORY/tests/cases/repair_nested_try_local.cpp" -o nested.o
    lind-c++ nested.o
    prints 11 lind-run a.out
  done
  says 'Cache hits +1[^0-9].*Cache misses +2[^0-9]' sccache --show-stats

  sccache --zero-stats
  for flags in -O0 -O0 -O1; do
    LIND_CC_FLAGS=$flags lind-toolchain install own
    (eval "$(own/bin/lind-toolchain env)" && sccache lind-cc -c hello.c)
  done
  says 'Cache hits +1[^0-9].*Cache misses +2[^0-9]' sccache --show-stats
}
