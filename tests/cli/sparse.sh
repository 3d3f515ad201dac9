#!/usr/bin/env bash
# `tilec compress`, the installed libtile_sparse, and the Matrix Market example.
source tests/support/cli.sh
source tests/support/kernels.sh

test_compress_writes_values_and_codes() {
  write_npy dense.npy '<i2' '2, 12' 1 2 0 0 0 3 0 4 5 0 6 0 0 0 7 8 0 0 0 5 0 0 0 0
  tilec compress dense.npy values.npy meta.npy
  expect_npy values.npy '<i2' '2, 6' 1 2 3 4 5 6 7 8 0 5 0 0
  expect_npy meta.npy '|u1' '2, 2' 0xD4 0x48 0xCE 0x44
}

test_a_full_group_is_named_or_pruned() {
  write_npy dense.npy '|i1' '2, 4' 0 0 0 1 -9 2 3 1
  expect_status 1 tilec compress dense.npy values.npy meta.npy
  expect_text stderr 'row 1, group 0 (columns 0 to 3)'
  expect_equal "$(list_files)" dense.npy
  tilec compress dense.npy values.npy meta.npy --prune
  expect_npy values.npy '|i1' '2, 2' 0 1 -9 3

  write_npy bits.npy '<u2' '1, 4' 0xBF80 0x4000 0x8000 0x4040 # -1, 2, -0 and 3 in bf16
  tilec compress bits.npy values.npy meta.npy --prune --bf16
  expect_npy values.npy '<u2' '1, 2' 0x4000 0x4040
}

test_compress_refuses_bad_input() {
  write_npy vector.npy '<i4' 4, 1 0 0 0
  write_npy odd.npy '<i4' '1, 2' 1 0
  write_npy empty.npy '<f4' '0, 8'
  expect_status 2 tilec compress odd.npy values.npy
  expect_status 1 tilec compress missing.npy values.npy meta.npy
  expect_status 1 tilec compress vector.npy values.npy meta.npy
  expect_text stderr 'has the shape (4,)'
  expect_status 1 tilec compress odd.npy values.npy meta.npy
  expect_text stderr 'no multiple of 4'
  expect_status 1 tilec compress empty.npy values.npy meta.npy --bf16
  expect_status 1 tilec compress empty.npy empty.npy meta.npy
  tilec compress empty.npy values.npy meta.npy
  expect_npy meta.npy '|u1' '0, 1'
}

test_the_library_exports_only_its_interface() {
  nm --extern-only --defined-only "$BUILD/lib/libtile_sparse.a" | awk 'NF == 3 { print $3 }' | LC_ALL=C sort >symbols
  expect_equal "$(xargs <symbols)" \
    'tile_2of4_compress tile_2of4_decompress tile_spmm tile_spmm_buffer_size tile_spmm_preprocess'
}

test_the_header_serves_cxx_without_libm() {
  require_tools c++
  cat >main.cpp <<'END'
#include <tile_sparse.h>
int main() {
  const int32_t offsets[] = {0, 1}, columns[] = {0};
  float a = 2, b = 3, c = 0;
  tile_spmm_args args = {
      .a = {.rows = 1, .cols = 1, .nnz = 1, .offsets = offsets, .columns = columns, .values = &a},
      .b = {.rows = 1, .cols = 1, .values = &b},
      .c = {.rows = 1, .cols = 1, .values = &c},
  };
  char buffer[4096];
  return tile_spmm(&args, buffer, sizeof buffer) == TILE_OK && c == 6 ? 0 : 1;
}
END
  c++ -std=c++20 -pedantic -Wall -Werror -fno-exceptions -I"$BUILD/include" -c main.cpp
  "$CC" main.o -L"$BUILD/lib" -ltile_sparse -ltile -lpthread -o main
  ./main
}

# TEXT EXPECTED, and TEXT MESSAGE: the text is a format for printf's %b.
expect_sums() { printf '%b' "$1" >a.mtx && expect_equal "$(./example a.mtx | xargs)" "$2"; }
expect_refusal() { printf '%b' "$1" >a.mtx && expect_status 1 ./example a.mtx && expect_text stderr "$2"; }

test_matrix_market_files() {
  link_program example "$ROOT/dsl-examples/matrix_market.c" -ltile_sparse
  expect_equal "$(./example "$ROOT/dsl-examples/laplacian.mtx" 2 | xargs)" '1 2 0 0 0 0 1 2'
  local banner='%%MatrixMarket matrix coordinate'
  expect_sums "$banner real general\n3 2 3\n3 2 1.5e1\n1 1 -.5\n3 2 2" '-0.5 0 17'
  expect_sums "$banner integer symmetric\n2 2 2\n1 1 +4\n2 1 3\n" '7 3'
  expect_sums "$banner real skew-symmetric\n2 2 1\n2 1 3\n" '-3 3'
  expect_sums '\xEF\xBB\xBF%%MATRIXMARKET Matrix COORDINATE Pattern General \r\n%\r\n\r\n 2 3\t2\r\n% x\r\n2 1\r\n\r\n2 3\r\n\r\n' '0 2'
  expect_sums "$banner real general\n0 0 0\n" ''

  expect_refusal '' 'a.mtx is empty'
  expect_refusal '1 1 0\n' 'expected a first line'
  expect_refusal "$banner real general\r0 0 0\r" 'CR alone'
  expect_refusal '%%MatrixMarket matrix array real general\n' "expected coordinate, not 'array'"
  expect_refusal "$banner complex general\n" "not 'complex'"
  expect_refusal "$banner real symmetric\n2 3 0\n" 'must be square'
  expect_refusal "$banner real general\n2 2 1\n0 1 1\n" 'a.mtx:3: error: the row must be a whole number from 1 to 2'
  expect_refusal "$banner real general\n2 2 1\n1 1 1,5\n" "not '1,5'"
  expect_refusal "$banner real general\n2 2 1\n1 1 1e99\n" 'too large for f32'
  expect_refusal "$banner real general\n2 2 1\n1 1\n" 'expected a row, a column and a value'
  expect_refusal "$banner real general\n2 2 2000000000\n1 1 1\n" 'ends after 1 of its'
  expect_refusal "$banner real general\n2 2 1\n1 1 1\n2 2 1\n" 'more than the 1 entries'
}

run_tests
