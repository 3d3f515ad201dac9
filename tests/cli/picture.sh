#!/usr/bin/env bash
# What `explain --svg` draws.
source tests/support/cli.sh
source tests/support/kernels.sh

# FILE: the picture's labels in the order in which they are drawn, with a bar after each.
labels() { sed -n 's/^<text[^>]*>\(.*\)<\/text>$/\1/p' "$1" | tr '\n' '|'; }

# SHAPE DISTRIBUTION
draw_load() {
  local all=${1//[0-9]/}
  echo "kernel k(inout X: u8[$1]) { X[:${all//,/,:}] = load_tile(X[:${all//,/,:}], distribution = $2); }" >k.tile
  tilec explain k.tile --svg - >k.svg
  labels k.svg >drawn
}

# A table is its column ticks, and then each row's tick and cells.
test_each_panel_has_the_holders() {
  draw_load '4, 12' '[[lane(2), warp(2)], [warp(2), reg(3), lane(2)]]'
  expect_text drawn '4 × 12 in 4 warps|0:6|6:12|0|w0|w1|1|w2|w3|2|w0|w1|3|w2|w3|'
  expect_text drawn '2 × 6 in 3 registers|0:2|2:4|4:6|0|r0|r1|r2|2|r0|r1|r2|'
  expect_text drawn '2 × 2 in 4 lanes|0|1|0|0|1|2|2|3|'
  draw_load '2, 3, 4' '[[reg(2)], [reg(3)], [lane(4)]]'
  expect_text drawn '0:4|0, 0|r0|0, 1|r1|0, 2|r2|1, 0|r3|1, 1|r4|1, 2|r5|'
  draw_load 40 '[[warp(5), lane(8)]]'
  expect_text drawn '0:8|8:16|16:24|24:32|32:40||w0|w1|w2|w3|w4|'
}

test_a_large_tile_makes_a_small_picture() {
  draw_load '2048, 2048' '[[warp(64), reg(32)], [warp(2), reg(16), lane(64)]]'
  expect_text drawn '|160:192|w10|w11||⋮|⋮|2016:2048|w126|w127|'
  (($(wc -c <k.svg) < 40000))
}

test_the_strip_is_the_packed_blocks_order() {
  echo 'kernel k(A: i8[4, 8], packed B: i8[8, 32], inout C: i32[4, 32]) { gemm(A[:, :], B[:, :], C[:, :]); }' >k.tile
  tilec explain k.tile --svg k.svg >text
  tilec k.tile -o k.o --header k.h
  expect_text text 'kernel k, for native'
  # Past the names of the strip's rows, w0 and r0, an element is a row and a column, and at times an offset.
  local cells
  mapfile -t cells < <(labels k.svg | sed 's/.*in the packed block, in this order|row|column|offset|w0|r0|//' | tr '|' '\n')
  cat >main.c <<EOF
#include "k.h"
#include <stdlib.h>
#include <string.h>
int main(void) {
  int8_t b[8][32] = {{0}};
  b[${cells[0]}][${cells[1]}] = 101, b[${cells[3]}][${cells[4]}] = 102, b[${cells[5]}][${cells[6]}] = 103;
  size_t bytes = k_packed_bytes();
  int8_t *block = calloc(bytes, 1);
  if (k_pack(b[0], block)) return 2;
  // The block may hold them widened, or shifted by 128.
  for (int step = 1; step <= 4; step *= 2)
    for (size_t i = 0; i + 2 * step < bytes; i++)
      if ((block[i] & 127) == 101 && (block[i + step] & 127) == 102 && (block[i + 2 * step] & 127) == 103) return 0;
  return 1;
}
EOF
  link_program program main.c k.o
  ./program
}

test_sparse_products_and_kernels_without_distributions() {
  tilec explain "$ROOT/dsl-examples/matmul_2of4_packed.tile" --kernel matmul_2of4_thin --target haswell --svg - >k.svg
  expect_text k.svg 'the 2:4 codes of the product'
  write_kernel k
  tilec explain k.tile --svg - >k.svg
  expect_text k.svg 'No tile has a distribution'
  expect_status 1 tilec explain k.tile --svg k.tile
  expect_text stderr 'would overwrite the input'
}

run_tests
