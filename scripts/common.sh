# Shared by the scripts: where dependencies go, and how they get there.
# shellcheck shell=bash
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Sources and tools that no Debian package provides.
export LIND_CC_DEPS=${LIND_CC_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/lind-cc-dev}
mkdir -p "$LIND_CC_DEPS"

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

has_apt() {
  command -v apt-get >/dev/null
}

# Installs those of the Debian packages that are missing.
need_packages() {
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} != 0 ] || return 0
  if ! has_apt; then
    echo "there is no apt here; this needs what Debian calls ${missing[*]}, and goes on as if you have that" >&2
    return
  fi
  echo "installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Runs apt-get on source packages, with private lists, so that the system's settings stay as they are.
apt_sources() {
  local state=$LIND_CC_DEPS/apt
  local options=(-qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" -o "APT::Sandbox::User=$(id -un)")
  if [ ! -e "$state/updated" ]; then
    mkdir -p "$state/lists/partial" "$state/cache"
    as_root apt-get update -qq
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' 'Origin: Debian' |
      sort -u >"$state/sources.list"
    apt-get "${options[@]}" update
    touch "$state/updated"
  fi
  apt-get "${options[@]}" "$@"
}

# Fetches the upstream archive of a Debian source package, and prints its path.
need_archive() {
  local dir=$LIND_CC_DEPS/archives archive
  mkdir -p "$dir"
  compgen -G "$dir/$1_*.orig.tar.*" >/dev/null || (cd "$dir" && apt_sources source --download-only "$1" >&2)
  for archive in "$dir/$1"_*.orig.tar.*; do
    [[ $archive = *.asc ]] || { echo "$archive" && return; }
  done
}

# Unpacks unmodified upstream sources into $LIND_CC_DEPS/sources/PACKAGE.
need_sources() {
  local package archive dir
  for package in "$@"; do
    dir=$LIND_CC_DEPS/sources/$package
    [ ! -d "$dir" ] || continue
    archive=$(need_archive "$package")
    mkdir -p "$dir.partial"
    tar -xf "$archive" -C "$dir.partial" --strip-components=1
    mv "$dir.partial" "$dir"
  done
}

# Clang 18, which is Lind's and has the older setjmp ABI, and a stock Binaryen.
need_peer_tools() {
  if [ ! -d "$LIND_CC_DEPS/llvm18/bin" ]; then
    if command -v micromamba >/dev/null; then
      micromamba create -y -q -p "$LIND_CC_DEPS/llvm18" -c conda-forge clang=18.1.8 lld=18.1.8 llvm-tools=18.1.8 >/dev/null
    else
      echo "micromamba is missing, so what needs clang 18 is skipped" >&2
    fi
  fi
  command -v npm >/dev/null || need_packages nodejs npm
  [ -d "$LIND_CC_DEPS/binaryen/bin" ] || npm install --silent --global --prefix "$LIND_CC_DEPS/binaryen" binaryen@125
}

# The option table of each clang, out of the package with its headers.
need_option_tables() {
  local version table scratch
  mkdir -p "$LIND_CC_DEPS/options"
  for version in 18 19 22; do
    table=$LIND_CC_DEPS/options/clang-$version.inc
    [ ! -e "$table" ] || continue
    scratch=$(mktemp -d)
    if command -v "clang-$version" >/dev/null; then
      (cd "$scratch" && apt-get download -qq -o "APT::Sandbox::User=$(id -un)" "libclang-$version-dev" &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards '*/Options.inc')
    elif [ -d "$LIND_CC_DEPS/llvm$version/bin" ]; then
      micromamba create -y -q -p "$scratch/env" -c conda-forge --no-deps "clangdev=$version" >/dev/null
    fi
    find "$scratch" -name Options.inc -exec cp {} "$table" \;
    rm -rf "$scratch"
  done
}

need_compilers() {
  need_packages build-essential ca-certificates xz-utils bzip2 clang-19 lld-19 llvm-19
  [ -n "${LIND_WASM_ROOT:-}" ] || need_packages wasi-libc libclang-rt-19-dev-wasm32
}

# For Lind, without wasmtime.
build_tools() {
  need_compilers
  if [ -n "${LIND_WASM_ROOT:-}" ]; then
    cargo build --release --locked --bins --no-default-features
    PATH=$PWD/target/release:$PATH
  else
    build_tools_with_wasmtime
  fi
}

build_tools_with_wasmtime() {
  (unset LIND_WASM_ROOT && need_compilers)
  # Without a test, wasmtime would get other features, and be built a second time for the tests.
  cargo build --release --locked --bins --test tools
  PATH=$PWD/target/release:$PATH
}

# shellcheck disable=SC2120 # the arguments are options, which few callers have
# LLVM_SOURCE may name an LLVM 19 tree or archive, in place of Debian's.
build_cxx_runtime() {
  local source=${LLVM_SOURCE:-}
  if [ -z "$source" ] && ! has_apt; then
    echo "C++ needs LLVM 19's sources: run \`lind-toolchain build-cxx llvm-project-19.1.7.src.tar.xz\` later" >&2
    return
  fi
  [ -n "$source" ] || source=$(need_archive llvm-toolchain-19)
  lind-toolchain build-cxx "$@" "$source"
}
