# One function for each Debian source package: it builds the package in the current folder, installs
# it stripped into ./root, and puts it to work. `scripts/packages` runs them, with MODE set.
# shellcheck shell=bash

eval "$(lind-toolchain env)"
eval "$(dpkg-buildflags --export=sh)"
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS LC_ALL=C
ROOT=$PWD/root
TEXT=$REPOSITORY/Cargo.lock

if_dynamic() {
  if [ "$MODE" = dynamic ]; then echo "$1"; else echo "${2:-}"; fi
}

autotools() {
  ./configure --host="$TRIPLE" --prefix=/usr "$@"
  make
  make install-strip DESTDIR="$ROOT"
}

installed() {
  timeout 60 lind-run --dir "$ROOT" "$ROOT/usr/bin/$1" "${@:2}"
}

# Runs a command on Lind and natively, with the same input, and compares what they print.
like_native() {
  installed "$@" <"$TEXT" >ours.txt
  env "$@" <"$TEXT" >native.txt
  test -s native.txt
  cmp ours.txt native.txt
}

package_zlib() {
  CHOST=$TRIPLE ./configure --prefix=/usr
  make all install DESTDIR="$ROOT"
  "$TRIPLE-strip" example minigzip "$ROOT"/usr/lib/libz.so.1.*
  says 'inflate with dictionary: hello' lind-run example
  lind-run minigzip <"$TEXT" >text.gz
  gzip -dc text.gz | cmp - "$TEXT"
  if [ "$MODE" = dynamic ]; then
    says 'inflate with dictionary: hello' lind-run examplesh
    "$TRIPLE-nm" libz.so >symbols
    grep -q ' T deflate$' symbols
    program hidden.c 'int inflate_table(void); int main(void) { return inflate_table(); }'
    fails inflate_table lind-cc hidden.c ./libz.so
  fi
}

package_lua5.4() {
  make "$(if_dynamic linux posix)" CC="$TRIPLE-cc" AR="$TRIPLE-ar rc" RANLIB="$TRIPLE-ranlib" \
    MYCFLAGS="$CFLAGS $CPPFLAGS" MYLDFLAGS="$LDFLAGS"
  make install INSTALL_TOP="$ROOT/usr" INSTALL_EXEC="install -s --strip-program=$TRIPLE-strip"
  prints "$(cat "$REPOSITORY/tests/passes/data/errors.out")" installed lua -e 'load(io.read "a", "=script")()' \
    <"$REPOSITORY/tests/passes/data/errors.lua"
  if [ "$MODE" = dynamic ]; then
    program module.c '#include "lauxlib.h"
      static int twice(lua_State *L) { lua_pushinteger(L, 2 * luaL_checkinteger(L, 1)); return 1; }
      int luaopen_module(lua_State *L) { lua_pushcfunction(L, twice); return 1; }'
    lind-cc -shared -Isrc module.c -o module.so
    prints $'42\tfalse' installed lua -e 'local twice = require "module"; print(twice(21), (pcall(twice, "x")))'
  fi
}

package_sqlite3() {
  ./configure --host="$TRIPLE" --prefix=/usr --disable-tcl "$(if_dynamic --disable-static --disable-shared)"
  make
  make install DESTDIR="$ROOT" INSTALL_STRIP_FLAG=-s
  "$TRIPLE-strip" "$ROOT/usr/bin/sqlite3"
  installed sqlite3 data.db 'create table t(n); create index i on t(n);
    with recursive c(n) as (select 1 union all select n + 1 from c where n < 10000) insert into t select n from c;'
  prints $'50005000|10000\nok' installed sqlite3 data.db 'select sum(n), max(n) from t; pragma integrity_check;'

  # One shell holds a transaction open for as long as its input is.
  mkfifo statements
  installed sqlite3 data.db <statements &
  exec 3>statements
  echo 'begin exclusive; insert into t values (0);' >&3
  eventually test -e data.db-journal
  fails 'database is locked' installed sqlite3 data.db 'select count(*) from t;'
  echo 'commit;' >&3
  exec 3>&-
  wait
  prints 10001 installed sqlite3 data.db 'select count(*) from t;'
}

package_sed() {
  autotools
  like_native sed -nE '/^name/ { s/.*"(.*)"/\U\1/; h; n; G; s/\n/ /p }'
  cp "$TEXT" edited
  installed sed -i 's/version/VERSION/' edited
  sed 's/version/VERSION/' "$TEXT" | cmp - edited
}

package_bash() {
  ./configure --host="$TRIPLE" --prefix=/usr --without-bash-malloc
  make
  # Its install-strip has `install -s` call this machine's strip.
  make install DESTDIR="$ROOT"
  "$TRIPLE-strip" "$ROOT/usr/bin/bash"
  cp "$REPOSITORY/tests/packages/features.bash" .
  like_native bash features.bash
}

# A shell starts a program that needs a library that needs another.
package_jq() {
  local prefix=$PWD/installed
  for part in libonig dash; do
    cp -a "$LIND_CC_DEPS/sources/$part" "$part"
    (cd "$part" && autoreconf -fi && ./configure --host="$TRIPLE" --prefix="$prefix" && make install)
  done
  autoreconf -fi
  ./configure --host="$TRIPLE" --prefix="$prefix" --with-oniguruma="$prefix" --disable-docs --disable-maintainer-mode
  # Upstream links its own library statically.
  make install jq_LDFLAGS=
  if [ "$MODE" = dynamic ]; then
    grep -qa 'libjq\.so' "$prefix/bin/jq"
    grep -qa 'libonig\.so' "$prefix/lib/libjq.so"
  fi
  prints '"b-c"' lind-run "$prefix/bin/dash" -c "echo '[\"abc\"]' | $prefix/bin/jq '.[0] | sub(\"a(?<x>.)\"; \"\\(.x)-\")'"
}

package_dash() {
  autotools
  cp "$REPOSITORY/tests/packages/jobs.sh" .
  prints "$(sh jobs.sh sh)" installed dash jobs.sh "$ROOT/usr/bin/dash"
}

package_make-dfsg() {
  # Debian cut the manual out of the archive, and left a configure.ac that no autoconf takes.
  sed -i 's|po/Makefile.in Makefile|po/Makefile.in|' configure.ac
  autoreconf --force --install
  ./configure --host="$TRIPLE" --prefix=/usr --disable-nls --without-guile
  make -C lib
  make install-binPROGRAMS DESTDIR="$ROOT"
  "$TRIPLE-strip" "$ROOT/usr/bin/make"
  # Each recipe waits for a file of the other's, so they end only if they run at once.
  program meet.c '#include <unistd.h>
    int main(int c, char **v) { fclose(fopen(v[1], "w")); while (access(v[2], F_OK) != 0) usleep(1000); }'
  lind-cc meet.c -o meet
  printf 'all: a b\n\t@./meet done a\na:\n\t@./meet a b\nb:\n\t@./meet b a\nbad:\n\t@./missing\n' >meet.mk
  MAKEFLAGS='' silent installed make -j2 -f meet.mk
  test -e 'done'
  MAKEFLAGS='' fails 'No such file' installed make -f meet.mk bad
}

package_coreutils() {
  autotools
  cp "$TEXT" text
  sort text >sorted
  while read -ra command; do
    like_native "${command[@]}"
  done <"$REPOSITORY/tests/packages/coreutils.txt"
  installed mkdir -p made/inner
  installed cp text made/inner/copy
  installed mv made/inner/copy made/moved
  installed ln -s moved made/link
  installed rm -r made/inner
  prints $'link\nmoved' installed ls made
  cmp text made/link
}

package_libyaml() {
  cmake -B build -G Ninja -DCMAKE_INSTALL_PREFIX=/usr -DBUILD_SHARED_LIBS="$(if_dynamic ON OFF)"
  cmake --build build
  ctest --test-dir build --no-tests=error --output-on-failure
  DESTDIR=$ROOT cmake --install build --strip
}

package_fribidi() {
  CC_FOR_BUILD=cc meson setup build --cross-file "$LIND_MESON_CROSS_FILE" --prefix=/usr --libdir=lib --strip -Ddocs=false \
    --default-library="$(if_dynamic shared static)"
  LIND_RUN_DIRS=$PWD says 'Ok: +2' meson test -C build --print-errorlogs BidiTest BidiCharacterTest
  meson install -C build --destdir "$ROOT"
  # Meson cannot wrap the other tests, since a script starts them.
  for input in test/test_*.input; do
    local name=${input#test/test_}
    installed fribidi --test --charset "${name%_*}" "$input" | cmp - "${input%.input}.reference"
  done
}

package_catch2() {
  CXXFLAGS+=' -O0' cmake -B build -G Ninja -DCATCH_ENABLE_WERROR=OFF
  cmake --build build --target SelfTest
  says 'test cases: .* passed|All tests passed' lind-run build/projects/SelfTest --order rand --rng-seed 1
}

package_gawk() {
  ./configure --host="$TRIPLE" --prefix=/usr --disable-extensions
  # Debian's archive lacks the manual, so the other folders cannot be made.
  make -C support
  make install-binPROGRAMS DESTDIR="$ROOT"
  "$TRIPLE-strip" "$ROOT/usr/bin/gawk"
  # shellcheck disable=SC2016 # it is awk
  like_native gawk '/^version/ { split($3, part, "."); count[part[1]]++ }
    END { n = asorti(count, keys); for (i = 1; i <= n; i++) printf "%s %.2f\n", keys[i], sqrt(count[keys[i]]) }'
}

package_xz-utils() {
  autotools "$(if_dynamic --disable-static --disable-shared)" --disable-doc
  installed xz --threads=2 --block-size=20k <"$TEXT" >text.xz
  xz -dc text.xz | cmp - "$TEXT"
  installed xz -d <text.xz | cmp - "$TEXT"
}

package_grep() {
  autotools
  like_native grep -nE -A1 '^name = "(wasm|cranelift)[a-z-]*"$'
}
