# shellcheck shell=bash
# scripts/install-packages, on a PATH that holds no tools to speak of and an apt-get that only takes notes.
source tests/support/cli.sh

write_tool() { printf '#!/bin/sh\n%s\n' "$2" >"bin/$1" && chmod +x "bin/$1"; }

# USER_ID UNKNOWN_PACKAGE
make_bare_machine() {
  mkdir bin
  ln -s "$(command -v env)" "$(command -v dirname)" bin
  write_tool uname 'echo x86_64'
  write_tool id "echo $1"
  write_tool apt-get "case \" \$* \" in *' $2 '*) exit 100 ;; esac; echo \"\$*\" >>apt.log"
}

install_packages() { PATH=$PWD/bin CC=cc "$ROOT/scripts/install-packages" "$@"; }

test_missing_packages_are_named_and_installed() {
  make_bare_machine 0 none
  expect_status 0 install_packages build test
  expect_text stdout 'Installing missing packages: make gcc libc6-dev libyaml-dev'
  expect_equal "$(cut -d ' ' -f 1 apt.log | xargs)" 'update install'
  grep -q '^install .* make gcc .* check g++ .*qemu-user' apt.log
}

test_other_users_need_sudo() {
  make_bare_machine 1000 none
  expect_status 1 install_packages build
  expect_text stderr 'missing (by their Debian names): make gcc'
  test ! -e apt.log
  write_tool sudo 'echo sudo >>apt.log; "$@"'
  expect_status 0 install_packages build
  expect_equal "$(cut -d ' ' -f 1 apt.log | xargs)" 'sudo update sudo install'
}

test_a_release_without_an_emulator_gets_the_rest() {
  make_bare_machine 0 bochs
  expect_status 0 install_packages build test
  expect_text stderr 'Could not install bochs;'
  expect_text apt.log libyaml-dev
  expect_text apt.log qemu-user
}

test_a_release_without_a_needed_package_is_an_error() {
  make_bare_machine 0 libyaml-dev
  expect_status 1 install_packages build
  expect_text stderr 'Could not install: make gcc'
}

test_other_systems_are_told_what_is_missing() {
  make_bare_machine 0 none
  rm bin/apt-get
  expect_status 1 install_packages build
  expect_text stderr libyaml-dev
}

run_tests
