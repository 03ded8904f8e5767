# Debian packages: building them, the repository, and installing from it.
# shellcheck shell=bash

take_sources() {
  mkdir -p "${1:-.}"
  cp -r "$REPOSITORY"/tests/tools/debian/* "${1:-.}"
}

test_a_program_builds_on_its_library_and_runs_from_a_root() { # binfmt_misc dh fakeroot
  take_sources 'with space'
  says 'asker +built .* asker.libanswer +built' lind-toolchain deb 'with space'/{asker,libanswer}
  cd 'with space' || return
  grep -q '^the test has passed' lind-deb/asker.log
  diff -r asker "$REPOSITORY/tests/tools/debian/asker"

  dpkg-deb -x asker_1.0_wasm32.deb plain
  dpkg-deb -x asker-dbgsym_1.0_wasm32.deb debug
  lacks '\.debug_info' plain/usr/bin/asker
  lacks ORIGIN plain/usr/bin/asker
  grep -qa '\.debug_info' debug/usr/lib/debug/.build-id/*/*.debug
  if [ "$PROFILE" = lind ]; then
    prints 'libanswer1 (>= 0.9), lind-runtime (>= 0.1.0)' dpkg-deb -f asker_1.0_wasm32.deb Depends
    prints 'libanswer 1 libanswer1 (>= 1.0)' dpkg-deb -I libanswer1_1.0_wasm32.deb shlibs
  fi

  lind-toolchain deb-install --root 'the root' asker
  prints 42 lind-run --root 'the root' asker
  prints 42 lind-run --root 'the root' /usr/bin/asker
  fails 'Unable to locate package absent' lind-toolchain deb-install --root other absent
  test ! -e other

  lind-toolchain deb-install --root ../headers --no-precompile libanswer-dev
  cd .. || return
  export LIND_PACKAGE_ROOT=headers
  # shellcheck disable=SC2046 # one word for each
  lind-cc 'with space/asker/asker.c' $("$TRIPLE-pkg-config" --cflags --libs answer)
  prints 42 lind-run a.out
}

test_packages_install_into_lindfs_for_linds_own_runner() { # lind binfmt_misc dh fakeroot
  take_sources
  lind-toolchain deb asker libanswer
  with_own_lindfs lind-toolchain deb-install --lindfs asker
  says ELF head -c 4 lindfs/usr/bin/asker
  prints 42 with_own_lindfs "$LIND_WASM_ROOT/scripts/bin/lind_run" /usr/bin/asker
}

test_a_run_resumes_and_gives_the_same_bytes() { # binfmt_misc dh fakeroot
  export DEB_BUILD_OPTIONS=nocheck
  take_sources first
  lind-toolchain deb first/*
  lacks 'the test has passed' first/lind-deb/asker.log
  (umask 077 && take_sources 'sec ond' && lind-toolchain deb -j2 'sec ond'/*)
  for package in first/*.deb first/Packages; do
    cmp "$package" "sec ond/${package#*/}"
  done

  says 'asker +up to date.*libanswer +up to date' lind-toolchain deb first/{asker,libanswer}
  sed -i s/42/43/ first/libanswer/answer.c
  says 'asker +built.*libanswer +built' lind-toolchain deb first/{asker,libanswer}
}

test_a_failure_is_named_and_the_run_goes_on() { # wasi binfmt_misc dh fakeroot
  take_sources
  sed -i 's/libabsent-dev .*/libabsent-dev, absent-tool (>= 2)/' asker/debian/control
  fails 'libabsent-dev \(wasm32\), absent-tool \(>= 2\) \(native\).*libanswer +built' lind-toolchain deb asker libanswer
  test ! -e asker_1.0_wasm32.deb
  fails 'no unpacked source package' lind-toolchain deb lind-deb

  take_sources
  program asker/asker.c 'int main(void) { return puts("42") < 0; }'
  sed -i '/^LDLIBS/c override CC = gcc' asker/Makefile
  for options in '' nostrip; do
    DEB_BUILD_OPTIONS=$options fails 'holds an ELF file of this machine, /usr/bin/asker' lind-toolchain deb asker
  done
  lacks '^Package: asker$' Packages
  says 'asker +built' lind-toolchain deb --plain-names asker
}

test_rpmbuild_takes_us_as_its_compiler() { # rpmbuild
  hello
  # Fedora's flags, without those that name a processor.
  local flags='-O2 -flto=auto -ffat-lto-objects -fexceptions -g -grecord-gcc-switches -pipe -Wall -Werror=format-security
    -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -Wp,-D_GLIBCXX_ASSERTIONS -specs=/usr/lib/rpm/redhat/redhat-hardened-cc1
    -fstack-protector-strong -mtune=generic -fasynchronous-unwind-tables -fstack-clash-protection -fcf-protection
    -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer'
  local link_flags='-Wl,-z,relro -Wl,--as-needed -Wl,-z,pack-relative-relocs -Wl,-z,now
    -specs=/usr/lib/rpm/redhat/redhat-hardened-ld -Wl,--build-id=sha1'
  CC=lind-cc rpmbuild -bb --target wasm32-linux --define "_topdir $PWD" --define "_sourcedir $PWD" --define "_dbpath $PWD/db" \
    --define "optflags ${flags//$'\n'/}" --define "build_ldflags ${link_flags//$'\n'/}" "$REPOSITORY/tests/tools/hello.spec"
  rpm2archive - <RPMS/wasm32/hello-1.0-1.wasm32.rpm | tar -xz
  prints hello lind-run usr/bin/hello
}
