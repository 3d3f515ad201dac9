#!/bin/bash
# Installing, uninstalling and packaging what is already built. tests/packaging/from-nothing builds the packages.
source tests/support/cli.sh
source tests/support/installation.sh

# shellcheck disable=SC2016 # the dollar is part of the name
AWKWARD='a b'\''c"d#e$f*/`g;'

test_uninstall_removes_just_what_was_installed() {
  local root=$PWD/stage/opt/$AWKWARD variables=("DESTDIR=$PWD/stage" "PREFIX=/opt/${AWKWARD//\$/\$\$}")
  mkdir -p "$root/share/doc/tilec" && mkdir -m 775 "$root/bin"
  touch "$root/bin/other" "$root/share/doc/tilec/notes"
  (umask 077 && project_make install "${variables[@]}")
  "$root/bin/tilec" "$root/share/doc/tilec/dsl-examples/rope.tile" --header rope.h
  expect_equal "$(stat -c %a "$root"/{bin,bin/tilec,lib/cmake,lib/libtile.a} | xargs)" '775 755 755 644'
  expect_status 1 grep -rIlF -e "$PWD" -e "$ROOT/" stage

  project_make uninstall "${variables[@]}"
  expect_equal "$(find "$root" \( -type f -o -iname 'tile*' \) -printf '%P\n' | sort | xargs)" \
    'bin/other share/doc/tilec share/doc/tilec/notes'
}

test_a_tilde_that_the_shell_left_is_the_home() {
  # shellcheck disable=SC2088
  HOME=$PWD project_make install 'PREFIX=~/my tools'
  test -x 'my tools/bin/tilec'
}

test_a_failed_install_says_so() {
  touch file
  expect_status 2 project_make install PREFIX="$PWD/file"
  expect_text stderr "$PWD/file"
}

test_the_archive_packs_itself_again_to_the_same_bytes() {
  project_make archive DIST="$PWD"
  local name
  name=$(tilec --version | tr ' ' -)
  (umask 077 && tar -xzf "$name.tar.gz" --no-same-permissions)
  cmp "$ROOT/Makefile" "$name/Makefile"
  test ! -e "$name/.git" -a ! -e "$name/build"
  mkdir "$name/build" && touch "$name/build/leftover" "$name/README.md"
  env -u MAKEFLAGS -u BUILD make -C "$name" archive
  cmp "$name.tar.gz" "$name/build/dist/$name.tar.gz"
}

test_the_deb_names_the_libraries_that_it_needs() {
  require_tools dpkg-shlibdeps
  local llvm
  llvm=$(ldd "$BUILD/bin/tilec" | awk '/libLLVM/ { print $3 }')
  dpkg -S "$(realpath "$llvm")" >owner || skip 'this LLVM is not a shared library from a Debian package'
  DPKG_DEB_COMPRESSOR_LEVEL=0 project_make deb DIST="$PWD"
  dpkg-deb --field tilec_*.deb Depends | sed 's/ ([^)]*)//g; s/, /\n/g' >depends
  for package in "$(cut -d : -f 1 owner)" libyaml-0-2 libc6-dev; do grep -qx "$package" depends; done
  dpkg-deb --raw-extract tilec_*.deb root
  (cd root && md5sum --quiet --check DEBIAN/md5sums)
  root/usr/bin/tilec "$ROOT/dsl-examples/rope.tile" --emit shared
}

run_tests
