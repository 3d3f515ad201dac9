# shellcheck shell=bash
# The routes that a sparse product takes, as tilec explain names them and as the code shows.
source tests/support/cli.sh

# FACTOR SUM COLUMNS DEPTH [OPTIONS]: writes k.tile.
write_product() {
  cat >k.tile <<EOF
kernel product(N: size, packed A: $1[64, $4 / 2], packed E: u8[64, $4 / 8], B: $1[$4, N], out C: $2[64, N]) {
  gemm_sp(A, E, B[:, 0:+$3], C[:, 0:+$3], clear_accum = true${5:-});
}
EOF
}

test_floats_are_addressed_or_permuted() {
  write_product f32 f32 16 64
  expect_status 0 tilec explain k.tile --target x86-64-v3
  expect_text stdout "while B has at most 4 columns: A is streamed once, 8 rows at a time, and B's values are permuted by the codes"
  expect_text stdout 'otherwise: madd_f32_avx2 on the rows of B that the codes address, in panels of 384 x 16'
  expect_text stdout 'packed block: 8704 bytes' # those of A and E, once
}

test_only_packed_rows_form_teams() {
  write_product f32 f32 96 64
  expect_status 0 tilec explain k.tile --target x86-64-v3
  expect_text stdout 'in panels of 64 x 32, with teams of three rows sharing their loads'
  expect_equal "$(grep -c 'plain copy' stdout)" 0
  sed -i 's/packed E/E/' k.tile
  expect_status 0 tilec explain k.tile --target x86-64-v3
  expect_equal "$(grep -o 'in panels of.*' stdout)" 'in panels of 128 x 48'
}

# Bytes of 0xBF make every column and every run's end too large, and every value the same.
test_a_damaged_order_stays_in_its_panel() {
  write_product f32 f32 96 64
  expect_status 0 tilec explain k.tile
  expect_text stdout 'with teams of three rows'
  tilec k.tile -o k.o --header k.h
  cat >main.c <<'END'
#include "k.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
float a[64 * 32], b[64 * 96], c[64 * 96], value;
uint8_t e[64 * 8];
int main(void) {
  enum { HEADER = 16 };
  char *block = malloc(product_packed_bytes());
  for (int i = 0; i < 64 * 96; i++) b[i] = 1;
  if (product_pack(a, e, block)) return 1;
  memset(block + HEADER, 0xBF, product_packed_bytes() - HEADER);
  memset(&value, 0xBF, sizeof value);
  if (product(96, block, b, c)) return 2;
  for (int i = 0; i < 64 * 96; i++)
    if (!(fabsf(c[i] - 32 * value) < 1e-3f)) return 3;
}
END
  link_program program main.c k.o
  expect_status 0 ./program
}

test_bytes_are_spread_or_expanded() {
  write_product i8 i32 96 64
  expect_status 0 tilec explain k.tile --target cascadelake
  expect_text stdout 'spread in registers for dot_16x4_vnni'
  expect_text stdout 'otherwise: A is expanded for a dense product, since dot_16x4_vnni does all the multiplies sooner'
}

test_a_is_never_shifted_to_be_spread() {
  write_product u8 i32 96 64 ', intrinsic = "dot_16x4_vnni"'
  expect_status 0 tilec explain k.tile --target cascadelake
  expect_text stdout "no plan for a thin B, since the named entry is no dot product that takes A's integers as they are"
}

test_a_thin_tile_has_one_route() {
  write_product i8 i32 2 64
  expect_status 0 tilec k.tile --target cascadelake --emit asm -o -
  expect_text stdout vpdpbusd
  expect_status 0 tilec k.tile --target cascadelake --emit dist -o -
  expect_equal "$(grep -o 'route=[a-z]*' stdout)" route=spread
}

test_an_odd_depth_is_expanded() {
  write_product f32 f32 96 48
  expect_status 0 tilec explain k.tile --target x86-64-v3
  expect_text stdout "always: A is expanded for a dense product, since the tile's K is not a multiple of 32"
}

test_a_named_entry_is_used_or_refused() {
  write_product f32 f32 96 64 ', intrinsic = "madd_f32_generic"'
  expect_status 0 tilec explain k.tile --target x86-64-v3
  expect_text stdout 'always: madd_f32_generic on the rows of B'
  write_product f32 f32 96 64 ', intrinsic = "dot_8x2_avx2"'
  expect_status 1 tilec k.tile --target x86-64-v3 -o k.o
  expect_text stderr "intrinsic 'dot_8x2_avx2' does not fit"
}

test_a_table_type_cannot_accumulate() {
  write_product distance distance 8 8
  expect_status 1 tilec k.tile --table "$ROOT/dsl-examples/min_plus.yaml" -o k.o
  expect_text stderr "operand C of 'gemm_sp' must be f32, f64, i32 or i64, not distance"
}

run_tests
