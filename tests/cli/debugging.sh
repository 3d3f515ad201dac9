#!/usr/bin/env bash
# With -g, tools show the lines of .tile files, those of imports and of fused operations included.
source tests/support/cli.sh

write_program() {
  mkdir lib
  cat >lib/act.tile <<'EOF'
fn act(x) {
  let y = tanh(x);
  return y * x + 3;
}
EOF
  cat >k.tile <<'EOF'
import "lib/act.tile";
kernel k(M: size, A: f32[M, M], out C: f32[M, M]) {
  require M < 1000;
  parallel m in 0..M step 12, n in 0..M step 32 {
    var acc: f32[12, 32] = 1;
    for k in 0..M step 32 {
      let a = load_tile(A[m:+12, k:+32]);
      let b = abs(A[k:+32, n:+32]);
      gemm(a, b, acc);
    }
    C[m:+12, n:+32] = act(acc);
  }
}
EOF
  cat >main.c <<'EOF'
#include "k.h"
#include <stdlib.h>
static float a[96 * 96], c[96 * 96];
int main(int count, char **arguments) {
  for (int i = 0; i < atoi(arguments[count - 1]); i++) k(atoi(arguments[1]), a, c);
}
EOF
  tilec k.tile -g -o k.o --header k.h
  link_program program -g -O0 main.c k.o
}

# SIZE LINE...: gdb stops at each of these lines.
expect_stops() {
  local size=$1 line commands=()
  shift
  for line; do commands+=(-ex "tbreak $line"); done
  commands+=(-ex run)
  for line; do commands+=(-ex continue); done
  TILE_THREADS=1 gdb -nx -batch -iex 'set debuginfod enabled off' "${commands[@]}" --args ./program "$size" 1 >log 2>&1 || true
  if grep -q 'ptrace' log; then skip 'this system does not let gdb trace a program'; fi
  for line; do grep -qE "^Temporary breakpoint .* at (lib/)?$line$" log || fail "no stop at $line: $(cat log)"; done
}

# 96 has only whole tiles and 5 only edges, which run different copies of a line.
# Line 7 is left out: an operand that is read in place needs no instruction of its own.
test_gdb_stops_on_every_line_with_work() {
  require_tools gdb
  write_program
  local size
  for size in 96 5; do expect_stops $size main.c:5 k.tile:{3,5,8,9,11} act.tile:{2,3}; done
  expect_text log 'let y = tanh(x);'
  expect_no_text log aranges
}

test_perf_finds_the_product() {
  require_tools perf
  write_program
  TILE_THREADS=1 perf record -qN -e cpu-clock:u -o perf.data ./program 96 1000 2>/dev/null ||
    skip 'this system does not let perf sample a program'
  perf report -i perf.data --stdio --dsos program --sort srcline >lines 2>/dev/null
  expect_text lines k.tile:9
}

test_assembly_names_the_lines_and_code_stays_the_same() {
  write_program
  tilec k.tile -g --emit asm | awk '$1 == ".loc" { at = $NF } /^\t[a-z]/ { print at, $1 }' >instructions
  grep -qE '^k\.tile:9:[0-9]+ v?(fmadd|fmla|mulps)' instructions
  grep -qE '^lib/act\.tile:3:[0-9]+ v?(fmadd|fmla|mulps)' instructions
  tilec k.tile -o plain.o
  objcopy -O binary -j .text k.o k.bin
  objcopy -O binary -j .text plain.o plain.bin
  cmp k.bin plain.bin
}

run_tests
