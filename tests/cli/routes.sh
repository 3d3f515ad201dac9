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
  write_product f32 f32 96 64
  expect_status 0 tilec explain k.tile --target x86-64-v3
  expect_text stdout "while B has at most 4 columns: A is streamed once, 8 rows at a time, and B's values are permuted by the codes"
  expect_text stdout 'otherwise: madd_f32_avx2 on the rows of B that the codes address, in panels of 128 x 48'
  expect_text stdout 'packed block: 8704 bytes' # those of A and E, once
}

test_bytes_are_spread_or_expanded() {
  write_product i8 i32 96 64
  expect_status 0 tilec explain k.tile --target cascadelake
  expect_text stdout 'spread in registers for dot_16x4_vnni'
  expect_text stdout 'otherwise: A is expanded for a dense product, since dot_16x4_vnni does all the multiplies sooner'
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
