#!/usr/bin/env bash
# The command line of `tilec FILE`: what each flag does, and the exit statuses.
source tests/support/cli.sh
source tests/support/kernels.sh

test_help_and_version() {
  expect_status 0 tilec --help
  expect_text stdout --emit
  expect_text stdout 'tilec check'
  expect_status 0 tilec run --help
  expect_text stdout --interpret
  expect_status 0 tilec --version
  expect_text stdout 'tilec 0.'
}

test_every_command_has_an_example() {
  local command
  for command in '' $(tilec help | sed -n '/^Other commands/,$s/^  tilec \([a-z]*\).*/\1/p'); do
    expect_status 0 tilec help "$command"
    grep -A2 '^Example:' stdout | grep -q "^  tilec $command"
  done
  expect_equal "$command" compress
}

test_a_wrong_command_line_is_status_2() {
  write_kernel k
  local arguments message
  while IFS='|' read -r arguments message; do
    read -ra words <<<"$arguments"
    expect_status 2 tilec "${words[@]}"
    expect_text stderr "$message"
  done <<'EOF'
|no input file
k.tile k.tile|unexpected argument 'k.tile'
k.tile --heder k.h|did you mean '--header'
k.tile -o|'-o' needs a value
k.tile -o --header k.h|'-o' needs a value
k.tile check|a command comes first, as in 'tilec check
k.tile -o a.o -o b.o|'-o' is given twice
k.tile --emit exe|not 'exe'
k.tile -D STEP|NAME=VALUE
k.tile -D=1|NAME=VALUE
k.tile --prefix 1x|'1x' cannot start a C name
k.tile --dump-after nothing|no pass called 'nothing'; give raise, simplify, route, select,
k.tile -o - -MD|give -o FILE
k.tile --interpret|unknown option '--interpret'
chek k.tile|did you mean 'check'
run k.tile X|expected NAME=VALUE, not 'X'
run k.tile N=1 N=2|'N' is given twice
EOF
  expect_equal "$(list_files)" k.tile
}

test_a_wrong_input_is_status_1() {
  write_kernel k
  expect_status 1 tilec missing.tile
  expect_text stderr missing.tile
  expect_status 1 tilec k.tile -D NOTHING=1
  expect_text stderr NOTHING
  expect_status 1 tilec k.tile --target nothing
  expect_text stderr nothing
  expect_status 1 tilec k.tile --table missing.yaml
  expect_text stderr missing.yaml
  expect_equal "$(list_files)" k.tile
}

test_one_run_reports_errors_in_the_table_and_in_the_source() {
  printf 'kernel a(out X: f32[1]) {\n  X[0] = one;\n}\nkernel b(out X: f32[1]) { X[0] = two; }\n' >k.tile
  write_table t.yaml nonsense
  expect_status 1 tilec k.tile --table t.yaml
  expect_text stderr 't.yaml:11:'
  expect_text stderr 'k.tile:2:10: error:'
  expect_text stderr 'k.tile:4:34: error:'
}

test_default_outputs() {
  mkdir source
  (cd source && write_kernel k)
  tilec source/k.tile --header alone.h
  expect_equal "$(list_files)" 'alone.h source source/k.tile'
  tilec source/k.tile
  tilec source/k.tile -o - | cmp - k.o
  expect_status 0 tilec source/k.tile --emit tile
  expect_text stdout parallel
  expect_equal "$(list_files)" 'alone.h k.o source source/k.tile'
}

test_each_kind_of_text() {
  write_kernel k
  local kind
  for kind in tile dist loop llvm asm; do tilec k.tile --verify-ir --emit "$kind" -o "$kind.s"; done
  expect_text dist.s parallel
  expect_text loop.s launch
  expect_text llvm.s '@k('
  "$CC" -c asm.s
  expect_equal "$(nm -gj --defined-only asm.o)" k
  expect_status 0 tilec k.tile --dump-after fuse
  expect_equal "$(grep -c '^// after' stderr)" 1
  expect_text stderr '// after fuse'
}

test_spellings_of_a_setting() {
  write_kernel k
  tilec k.tile -o default.o
  tilec k.tile -D STEP=5 -o apart.o
  tilec -DSTEP=7 -DSTEP=5 --target=native -oattached.o -- k.tile
  cmp apart.o attached.o
  if cmp -s default.o apart.o; then fail '-D changed nothing'; fi
}

test_line_tables() {
  write_kernel k
  tilec k.tile -g
  readelf --debug-dump=decodedline k.o >lines
  grep -qE '^k\.tile +4 ' lines
}

test_gnu_as_takes_the_assembly() {
  mkdir folder
  cp "$ROOT/dsl-examples/matmul_u8i8.tile" folder/k.tile
  tilec folder/k.tile -g --target portable --emit asm -o k.s
  as --fatal-warnings k.s -o k.o
  readelf --debug-dump=decodedline k.o >lines
  expect_text lines k.tile
}

test_gnu_as_takes_arm_extensions() {
  require_tools aarch64-linux-gnu-as
  tilec "$ROOT/dsl-examples/matmul_u8i8.tile" -g --target neoverse-n1,neoverse-v1 --emit asm -o k.s
  expect_text k.s usmmla
  aarch64-linux-gnu-as --fatal-warnings k.s -o k.o
}

test_the_same_program_gives_the_same_bytes() {
  write_kernel k
  tilec k.tile --target portable -o first.o --header first.h
  tilec k.tile --target portable -o second.o --header second.h
  cmp first.o second.o
  cmp first.h second.h

  tilec k.tile -o plain.o
  cp k.tile plain
  local edit
  for edit in '1s/^/\xEF\xBB\xBF/' 's/$/\r/' 's/  /\t/g' 's|$| // größer ≥ 大|'; do
    sed "$edit" plain >k.tile
    tilec k.tile -o - | cmp - plain.o
  done
  head -c -1 plain >k.tile
  tilec k.tile -o - | cmp - plain.o
}

test_colour_is_for_terminals() {
  require_tools script
  echo 'kernel' >k.tile
  unset NO_COLOR
  export TERM=xterm
  expect_status 1 tilec k.tile
  expect_no_text stderr $'\e['
  expect_status 1 script -qec 'tilec k.tile' /dev/null </dev/null
  expect_text stdout $'\e['
  NO_COLOR=1 expect_status 1 script -qec 'tilec k.tile' /dev/null </dev/null
  expect_no_text stdout $'\e['
}

test_deep_nesting_needs_no_large_stack_from_the_caller() {
  local open close
  open=$(printf 'abs(%.0s' {1..200})
  close=$(printf ')%.0s' {1..200})
  echo "kernel k(inout X: f32[4]) { X[:] = ${open}X[:]$close; }" >k.tile
  (ulimit -s 128 && tilec k.tile)
  test -s k.o
}

run_tests
