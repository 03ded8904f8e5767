# For each large port, functions that build the package in the current folder, within
# `lind-toolchain shell`, put it to work, and time it beside Debian's native build.
# `scripts/ports` runs them, and what one installs stays for
# the next. Servers listen on loopback only.
# shellcheck shell=bash

MAKEFLAGS=-j$(nproc)
export MAKEFLAGS CFLAGS=-O2 LC_ALL=C
# The makefiles of git and PostgreSQL have a meaning of their own for it.
unset PROFILE
ROOT=$PWD/root
TEXT=$REPOSITORY/Cargo.lock

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# serve COMMAND...: starts a server, which ends with the check at the latest.
serve() {
  "$@" &
  SERVER=$!
  trap 'kill -KILL $SERVER 2>/dev/null || true' EXIT
}

# patiently COMMAND...: the first start of a large program takes a while.
patiently() {
  eventually "$@" 2>/dev/null || eventually "$@" 2>/dev/null || eventually "$@"
}

# at_least PERCENT PASSED FAILED. Skipped tests count for neither.
at_least() {
  echo "$2 passed, $3 failed"
  [ "$2" -gt 0 ] && [ $((100 * $2)) -ge $(($1 * ($2 + $3))) ]
}

lines_with() {
  grep -caE "$@" || true
}

# every STEP: that share of the lines of input. It picks a sample without regard to what passes.
every() {
  sort | awk -v step="$1" 'NR % step == 0'
}

make_check() {
  make -k check >check.log 2>&1 || true
  find . -name '*.trs' -exec grep -H '^:global-test-result:' {} + >results
  grep -E '(FAIL|ERROR|XPASS)$' results | grep -v 'XFAIL$' || true
  at_least 95 "$(lines_with ' (PASS|XFAIL)$' results)" "$(lines_with ' (FAIL|ERROR|XPASS)$' results)"
}

# Unpacks Debian's own build into ./native. Installing it would start its server.
unpack_native() {
  dpkg-deb -x "$LIND_CC_DEPS/native/$1"_*.deb native
}

# beside_native WORK OURS NATIVE: calls the function WORK with each program, in turns, and prints the least
# processor time of each. Both must print the same.
beside_native() {
  local TIMEFORMAT='%U %S' side programs=("${@:2}")
  rm -f times-{0,1}
  for _ in 1 2 3; do
    for side in 0 1; do
      { time "$1" "${programs[side]}" >"printed-$side" 2>>errors; } 2>>"times-$side"
    done
    cmp printed-{0,1}
  done
  awk 'FNR == 1 || $1 + $2 < least[FILENAME] { least[FILENAME] = $1 + $2 }
    END { printf "speed: %.2f s, native %.2f s, %.1fx\n", least["times-0"], least["times-1"], least["times-0"] / least["times-1"] }' times-{0,1}
}

gnu_package() {
  ./configure --host="$TRIPLE"
  make
}

build_dash() {
  autoreconf -fi
  gnu_package
}

speed_dash() {
  # shellcheck disable=SC2016,SC2317 # beside_native calls it
  fork() { "$1" -c 'n=0; while [ $n -lt 300 ]; do n=$(echo $n | { read -r n; echo $((n + 1)); }); done; echo $n'; }
  beside_native fork src/dash /bin/dash
}

build_coreutils() {
  gnu_package
}

check_coreutils() {
  make_check
}

build_sed() {
  gnu_package
}

check_sed() {
  make_check
}

build_grep() {
  gnu_package
}

check_grep() {
  make_check
}

build_make-dfsg() {
  # Debian cut the manual out of the archive, and left a configure.ac that no autoconf takes.
  sed -i 's|po/Makefile.in Makefile|po/Makefile.in|' configure.ac
  autoreconf --force --install
  ./configure --host="$TRIPLE" --disable-nls --without-guile
  make -C lib
  make make
}

check_make-dfsg() {
  MAKEFLAGS='' make check-regression >check.log 2>&1 || true
  grep -a FAILED check.log || true
  # shellcheck disable=SC2046 # two numbers
  at_least 95 $(awk -F '[( /]+' '/ passed\)$/ { good += /FAILED/ ? $(NF - 2) : $(NF - 1); bad += /FAILED/ ? $(NF - 1) - $(NF - 2) : 0 }
    END { print good + 0, bad + 0 }' check.log)
}

build_libonig() {
  autoreconf -fi
  ./configure --host="$TRIPLE" --prefix="$LIND_SEARCH_PREFIX"
  make install
}

build_jq() {
  autoreconf -fi
  ./configure --host="$TRIPLE" --disable-docs --disable-maintainer-mode --disable-valgrind
  make
}

check_jq() {
  make_check
}

build_zlib() {
  CHOST=$TRIPLE ./configure --prefix="$LIND_SEARCH_PREFIX"
  make install
}

check_zlib() {
  says 'shared test OK' make check
}

build_openssl() {
  ./Configure linux-generic32 no-asm no-afalgeng no-tests --cross-compile-prefix="$TRIPLE-" --prefix="$LIND_SEARCH_PREFIX"
  make build_sw
  make install_sw
}

check_openssl() {
  prints "$(sha256sum <"$TEXT" | cut -c-64) *stdin" lind-run openssl dgst -sha256 -r <"$TEXT"
}

build_curl() {
  ./configure --host="$TRIPLE" --prefix="$LIND_SEARCH_PREFIX" --with-openssl --disable-manual
  make install
}

check_curl() {
  lind-run curl -s "file://$PWD/COPYING" | cmp - COPYING
}

speed_curl() {
  head -c 200M /dev/zero >large
  local port
  port=$(free_port)
  openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate 2>/dev/null
  serve openssl s_server -quiet -WWW -accept "127.0.0.1:$port" -key key -cert certificate
  # shellcheck disable=SC2317 # beside_native calls it
  download() {
    "$1" -sS -m 200 --noproxy '*' --cacert certificate -o /dev/null -w '%{size_download}' "https://localhost:$port/large"
  }
  eventually download /usr/bin/curl >/dev/null
  beside_native download "$LIND_SEARCH_PREFIX/bin/curl" /usr/bin/curl
}

build_nginx() {
  ./configure --with-cc="$TRIPLE-cc" --prefix="$ROOT" --with-http_ssl_module --without-http_rewrite_module \
    --without-http_auth_basic_module
  make install
}

check_nginx() {
  local port secure_port
  port=$(free_port) secure_port=$(free_port)
  cd "$ROOT" || return
  cp "$TEXT" html/text
  lind-run openssl req -config /dev/null -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout conf/key -out conf/certificate
  configure_as() {
    echo "daemon off; worker_processes 2; user $(id -un) $(id -gn); events { use epoll; }
      http { ssl_certificate certificate; ssl_certificate_key key; sendfile on;
        server { listen 127.0.0.1:$port; listen 127.0.0.1:$secure_port ssl; add_header Edition $1; } }" >conf/nginx.conf
  }
  # shellcheck disable=SC2317 # the helpers call it
  is_edition() {
    curl --noproxy '*' -sI -m 5 "http://127.0.0.1:$port/text" | grep -q "Edition: $1"
  }
  configure_as first
  serve lind-run sbin/nginx
  patiently is_edition first
  for _ in {1..50}; do
    curl --noproxy '*' -s -m 5 "http://127.0.0.1:$port/text" | cmp - "$TEXT"
  done
  lind-run curl -sS -m 60 --cacert conf/certificate "https://localhost:$secure_port/text" | cmp - "$TEXT"
  configure_as second
  kill -HUP "$SERVER"
  eventually is_edition second
  kill -TERM "$SERVER"
  wait "$SERVER"
}

# serving PROGRAM: starts it with the arguments in OPTIONS, waits for `is_up`, runs `load`, and stops it.
# The load is nobody's child, so that only the server's time counts.
serving() {
  "$1" "${OPTIONS[@]}" >/dev/null &
  local server=$!
  (
    (
      patiently is_up >/dev/null && load
      kill -"${STOP:-TERM}" "$server"
    ) &
  )
  wait "$server"
}

# shellcheck disable=SC2317 # `serving` calls the inner functions
speed_nginx() {
  unpack_native nginx
  local port
  port=$(free_port)
  echo "daemon off; master_process off; pid pid; error_log stderr; events { use epoll; } http { access_log off;
    $(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi) server { listen 127.0.0.1:$port; } }" >"$ROOT/speed.conf"
  local OPTIONS=(-p "$ROOT" -c speed.conf -e stderr)
  is_up() { curl --noproxy '*' -s -m 5 "http://127.0.0.1:$port/"; }
  load() { curl --noproxy '*' -s -m 5 "http://127.0.0.1:$port/?[1-30000]" | cksum; }
  beside_native serving "$ROOT/sbin/nginx" native/usr/sbin/nginx
}

build_redis() {
  make CC="$TRIPLE-cc" AR="$TRIPLE-ar" RANLIB="$TRIPLE-ranlib" MALLOC=libc
}

check_redis() {
  local port
  port=$(free_port)
  # shellcheck disable=SC2317 # the helpers call it
  ask() {
    src/redis-cli -h 127.0.0.1 -p "$port" "$@"
  }
  rm -f dump.rdb
  serve lind-run src/redis-server --bind 127.0.0.1 --port "$port" --save ''
  patiently prints PONG ask ping
  src/redis-benchmark -h 127.0.0.1 -p "$port" -q -c 10 -n 2000 -t incr
  prints 42 ask eval 'return 6 * 7' 0
  says started ask bgsave
  eventually test -s dump.rdb
  kill -TERM "$SERVER"
  wait "$SERVER"
  serve lind-run src/redis-server --bind 127.0.0.1 --port "$port"
  patiently prints 2000 ask get counter:__rand_int__
}

# shellcheck disable=SC2317 # `serving` calls the inner functions
speed_redis() {
  local port
  port=$(free_port)
  ln -sf /usr/bin/redis-check-rdb redis-server
  local OPTIONS=(--bind 127.0.0.1 --port "$port" --save '' --dbfilename absent)
  is_up() { /usr/bin/redis-cli -p "$port" ping; }
  load() {
    /usr/bin/redis-benchmark -p "$port" -q -n 300000 -P 16 -t set,get,incr,lpush >/dev/null
    /usr/bin/redis-cli -p "$port" llen mylist
  }
  beside_native serving src/redis-server ./redis-server
}

build_postgresql-15() {
  ./configure --host="$TRIPLE" --prefix="$ROOT" --without-readline --without-zlib
  MAKELEVEL=0 make install
  MAKELEVEL=0 make -C src/test/regress
}

# It refuses to run as root.
check_postgresql-15() {
  export PGDATA=$PWD/data PGHOST=$PWD/data PGUSER=tester PATH=$ROOT/bin:$PATH
  rm -rf "$PGDATA"
  initdb --username="$PGUSER" --no-sync
  serve postgres -k "$PGHOST" -h '' -F
  patiently pg_isready
  # The second client gets the lock only while the first is connected.
  psql postgres -c 'select pg_advisory_lock(1), pg_sleep(5)' &
  eventually prints f psql postgres -Atc 'select pg_try_advisory_lock(1)'
  wait $!
  MAKELEVEL=0 make -C src/test/regress installcheck-parallel MAX_CONNECTIONS=4 >check.log 2>&1 || true
  at_least 95 "$(lines_with '\.\.\. ok' check.log)" "$(lines_with '\.\.\. (FAILED|failed)' check.log)"
}

speed_postgresql-15() {
  unpack_native postgresql-15
  local native=$PWD/native/usr/lib/postgresql/15/bin
  rm -rf "$ROOT/bin/data" "$native/data"
  "$ROOT/bin/initdb" --no-sync "$ROOT/bin/data" >/dev/null
  "$native/initdb" --no-sync "$native/data" >/dev/null
  # shellcheck disable=SC2317 # beside_native calls it
  query() {
    "$1" --single -F -D "${1%/*}/data" postgres <<END | grep -ao 'sum = "[0-9]*"'
create temp table t as select n, md5(n::text) as hash from generate_series(1, 300000) as n
create index on t (hash)
select sum(a.n) from t as a join t as b using (hash) where a.hash like '%a%'
END
  }
  beside_native query "$ROOT/bin/postgres" "$native/postgres"
}

build_git() {
  ./configure --host="$TRIPLE" --prefix="$LIND_SEARCH_PREFIX" --without-tcltk
  make NO_GETTEXT=1 NO_PERL=1 install
}

check_git() {
  export GIT_AUTHOR_NAME=tester GIT_AUTHOR_EMAIL=tester@localhost GIT_COMMITTER_NAME=tester GIT_COMMITTER_EMAIL=tester@localhost
  rm -rf first second
  ./git init -q first
  cp -r builtin first/
  ./git -C first add .
  ./git -C first commit -qm 'Add the sources'
  ./git clone -q --no-local first second
  ./git -C second fsck --strict
  diff -r builtin second/builtin
  prints "$(git -C first rev-parse HEAD)" ./git -C second rev-parse HEAD

  cd t || return
  printf '%s\n' t[0-9]*.sh | grep -vE 'http|daemon|svn|cvs|p4|gitweb|email' | every 12 >sample
  # shellcheck disable=SC2016 # for the inner shell
  xargs -P "$(nproc)" -I{} sh -c 'timeout 600 sh "$1" >"$1.out" 2>&1 || echo "failed: $1"' sh {} <sample
  sed 's/$/.out/' sample | xargs cat | grep -avE '# (skip|TODO)' >check.log
  at_least 90 "$(lines_with '^ok ' check.log)" "$(lines_with '^not ok ' check.log)"
}

speed_git() {
  # shellcheck disable=SC2317 # beside_native calls it
  store() {
    rm -rf speed.git
    "$1" init -q --bare speed.git
    "$1" --git-dir=speed.git --work-tree=. add '*.c' 'Documentation/*.txt'
    "$1" --git-dir=speed.git write-tree
    "$1" --git-dir=speed.git --work-tree=. gc -q
  }
  beside_native store ./git /usr/bin/git
}

build_python3.11() {
  ./configure --host="$TRIPLE" --build="$(cc -dumpmachine)" --with-build-python=python3.11 --disable-ipv6 \
    --prefix="$ROOT"
  make
}

check_python3.11() {
  prints 3 ./python -c 'import zlib, math, _socket; print(math.isqrt(len(zlib.decompress(zlib.compress(b"x" * 9)))))'
  # Without -u, no test uses the network.
  ./python -m test --list-tests | every 4 >sample
  # Each is a run of its own, since one run can start only so many processes.
  # shellcheck disable=SC2016 # for the inner shell
  xargs -P "$(nproc)" -I{} sh -c 'timeout 600 ./python -m test -W "$1" >"$1.log" 2>&1
    echo "$1 $? $(grep -acE "^1 test (skipped|run no)" "$1.log")"' sh {} <sample >check.log
  grep -v ' 0 .$' check.log || true
  at_least 90 "$(lines_with ' 0 0$' check.log)" "$(lines_with ' [1-9][0-9]* 0$' check.log)"
}

speed_python3.11() {
  # shellcheck disable=SC2317 # beside_native calls it
  compute() { "$1" -S -B "$REPOSITORY/tests/packages/work.py"; }
  beside_native compute ./python /usr/bin/python3.11
}

build_perl() {
  # Configure looks at this machine's files unless it is told the folders.
  local lib
  lib=$(dirname "$(lind-cc -print-file-name=libc.a)")
  ./Configure -des -D{cc,ld}="$TRIPLE-cc" -Dar="$TRIPLE-ar" -Dnm="$TRIPLE-nm" -Dranlib="$TRIPLE-ranlib" -Dprefix="$ROOT" \
    -Darchname="$TRIPLE" -Doptimize=-O2 -Dusenm=false -Dlibs=-lm -D{lib,plib,glib,loclib}pth="$lib" \
    -D{usrinc,locincpth}="${lib%/lib/*}/include/${lib##*/}"
  make
}

check_perl() {
  make test_prep
  cd t || return
  awk '$1 ~ /\.t$/ { print "../" $1 }' ../MANIFEST | sed 's|^\.\./t/||' |
    grep -vE '^(porting|perf|benchmark|bigmem|win32|japh)/|/(Net-Ping|libnet|HTTP-Tiny|Sys-Syslog|CPAN|Win32[^/]*|VMS[^/]*|Amiga[^/]*|OS2)/|/os2/|/t/.*/t/' |
    every 10 >sample
  # shellcheck disable=SC2016 # for the inner shell
  xargs -P "$(nproc)" -I{} sh -c 'log=sample-$(echo "$1" | tr / _).log; timeout 300 ./perl harness "$1" >"$log" 2>&1
    echo "$1 $(grep -a ^Result: "$log")"' sh {} <sample >check.log
  grep -avE 'PASS|NOTESTS' check.log || true
  at_least 90 "$(lines_with PASS check.log)" "$(lines_with -v 'PASS|NOTESTS' check.log)"
}

speed_perl() {
  # shellcheck disable=SC2317 # beside_native calls it
  compute() { "$1" "$REPOSITORY/tests/packages/work.pl"; }
  beside_native compute ./perl /usr/bin/perl
}
