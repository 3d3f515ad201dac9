#!/usr/bin/env bash
# Outputs are written together or not at all, and depfiles say what was read.
source tests/support/cli.sh
source tests/support/kernels.sh

# ARGUMENT...: tilec fails and leaves this directory as it was.
expect_untouched() {
  local before
  before=$(list_files && cat k.o k.h k.tile)
  expect_status 1 "$@"
  expect_equal "$(list_files && cat k.o k.h k.tile)" "$before"
}

write_old_outputs() {
  write_kernel k
  echo old >k.o
  echo old >k.h
}

test_an_error_in_the_source() {
  write_old_outputs
  echo 'kernel broken(' >>k.tile
  expect_untouched tilec k.tile -o k.o --header k.h -MD
}

test_a_second_output_that_cannot_be_written() {
  write_old_outputs
  mkdir directory
  expect_untouched tilec k.tile -o k.o --header missing/k.h
  expect_text stderr "'missing/k.h': No such file or directory"
  expect_untouched tilec k.tile -o new.o --header k.h -MF directory
  expect_text stderr 'Is a directory'
  expect_untouched tilec k.tile -o - --header directory
  test ! -s stdout
}

test_a_directory_as_input() {
  write_old_outputs
  mkdir directory.tile
  expect_untouched tilec directory.tile -o k.o --header k.h -MD
  expect_text stderr "'directory.tile': Is a directory"
  expect_untouched tilec k.tile --table directory.tile -o k.o
  expect_text stderr 'Is a directory'
  echo 'import "directory.tile";' >>k.tile
  expect_untouched tilec k.tile --python k.py
  expect_text stderr 'k.tile:7:8: error:'
}

test_an_import_cycle() {
  write_old_outputs
  echo 'import "b.tile";' | tee -a k.tile >a.tile
  echo 'import "a.tile";' >b.tile
  expect_untouched tilec k.tile -o k.o --header k.h -MD
  expect_text stderr 'a.tile:1:8: error:'
  expect_text stderr cycle
  expect_untouched tilec explain k.tile --svg k.svg
}

# Root may write anything, unless it gives that right up.
test_an_output_without_permission() {
  local user=()
  [[ $(id -u) != 0 ]] || user=(setpriv --bounding-set -dac_override --inh-caps -dac_override)
  write_old_outputs
  mkdir -m 555 locked
  chmod 444 k.h
  "${user[@]}" test ! -w locked || skip 'this user can write anywhere'
  expect_untouched "${user[@]}" tilec k.tile -o k.o --header k.h
  expect_text stderr "cannot write 'k.h': Permission denied"
  expect_untouched "${user[@]}" tilec k.tile --python locked/k.py
  expect_text stderr "cannot write 'locked/k.py': Permission denied"
  expect_untouched "${user[@]}" tilec explain k.tile --svg locked/k.svg
}

test_a_full_disk() {
  write_old_outputs
  expect_untouched tilec k.tile -o k.o --header /dev/full
  expect_text stderr 'No space left'
  expect_untouched bash -c 'ulimit -f 1 && tilec k.tile -o k.o --header k.h'
  expect_text stderr 'File too large'
  expect_untouched bash -c 'tilec k.tile -o - --header k.h >/dev/full'
  expect_untouched bash -c 'tilec --help >/dev/full'
  expect_untouched tilec k.tile --python /dev/full
  expect_untouched bash -c 'tilec explain k.tile --svg k.svg >/dev/full'
  mkdir temporary
  expect_untouched env TMPDIR="$PWD/temporary" bash -c 'ulimit -f 8 && tilec k.tile --python k.py'
  expect_text stderr 'could not link'
}

test_an_output_that_is_an_input_or_another_output() {
  write_old_outputs
  write_table t.yaml add
  echo 'const ONE = 1;' >one.tile
  echo 'import "one.tile";' >>k.tile
  ln -s k.tile link
  local input
  for input in ./k.tile link one.tile t.yaml; do
    expect_untouched tilec k.tile --table t.yaml --header "$input"
    expect_text stderr 'would overwrite the input'
  done
  expect_untouched tilec k.tile -o new --header ./new
  expect_text stderr 'are the same file'
  expect_untouched tilec k.tile -o - --header -
}

test_devices_and_links_stay_what_they_are() {
  write_kernel k
  tilec k.tile --header expected.h
  mkdir directory
  ln -s ../real.h directory/link.h
  for _ in dangling existing; do
    tilec k.tile --header directory/link.h
    test -L directory/link.h
    cmp real.h expected.h
  done

  mkfifo fifo
  cat fifo >from-fifo.h &
  tilec k.tile --header fifo
  wait
  test -p fifo
  cmp from-fifo.h expected.h

  { echo before && tilec k.tile --header /dev/stdout && echo after; } >log
  { echo before && cat expected.h && echo after; } | cmp - log
  tilec k.tile -o /dev/null --header /dev/null
}

test_modes() {
  write_old_outputs
  chmod 600 k.o
  rm k.h
  (umask 027 && tilec k.tile -o k.o --header k.h)
  expect_equal "$(stat -c %a k.o k.h | xargs)" '600 640'
  expect_equal "$(list_files)" 'k.h k.o k.tile'
}

test_make_reads_the_depfile() {
  # shellcheck disable=SC2016 # these characters are part of the name
  local odd='a b#c$(error)d:e=f%g[h]' input
  mkdir "$odd"
  write_kernel k
  write_table t.yaml add
  echo 'const ONE = 1;' >"$odd/one.tile"
  echo 'import "one.tile";' >>k.tile
  touch -d 2001-01-01 k.tile t.yaml "$odd/one.tile"
  tilec k.tile -I "$odd" --table t.yaml -o k.o --header k.h -MD
  printf 'k.o k.h:\n\tfalse\ninclude k.d\n' >Makefile
  touch -d 2002-01-01 k.o k.h
  unset MAKEFLAGS
  for input in k.tile t.yaml "$odd/one.tile"; do
    expect_status 0 make -q k.o k.h
    touch "$input"
    expect_status 1 make -q k.o
    expect_status 1 make -q k.h
    touch -d 2001-01-01 "$input"
  done
  tilec k.tile -I "$odd" --table t.yaml -o k.o --header k.h -MF other.d
  cmp k.d other.d
}

test_a_path_that_make_would_misread_is_refused() {
  write_old_outputs
  cp k.tile 'a;b.tile'
  cp k.tile $'a\nb.tile'
  expect_untouched tilec 'a;b.tile' -o k.o -MD
  expect_text stderr 'a depfile cannot name'
  expect_untouched tilec $'a\nb.tile' -o k.o -MD
}

run_tests
