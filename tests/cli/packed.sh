#!/usr/bin/env bash
# Packed buffers as a C program meets them: the two extra functions, and which blocks a kernel accepts.
source tests/support/cli.sh

write_scaled() {
  cat >scaled.tile <<'END'
kernel scaled<STEP = 16>(
    packed W: f32[N, K], M: size, K: size, X: f32[M, K], N: size, packed scale: f16[N], out Y: f32[M, N]) {
  parallel n in 0..N step 16 {
    for m in 0..M {
      var acc: f32[1, 16] = 0;
      for k in 0..K step STEP { gemm(X[m:+1, k:+STEP], W[n:+16, k:+STEP], acc, transpose_B = true); }
      Y[m:+1, n:+16] = acc * scale[n:+16];
    }
  }
}
END
}

# Reads statements for `main`, which may use these. Each `expect` and `refuses` prints what is wrong.
run_statements() {
  {
    cat <<'END'
#include "other.h"
#include "scaled.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define expect(condition) ((condition) ? 0 : printf("not %s\n", #condition))
#define refuses(call, text) \
  (y[0] = -1, expect((call) == TILE_ERR_ARGUMENT && strstr(tile_last_error(), text) && y[0] == -1))
const float w[] = {1, 2, 3, 4, 5, 6}, x[] = {1, 10, 100};
const uint16_t scale[] = {0x3C00, 0x4000};
float y[2];
static int is_right(const void *block) { return !scaled(block, 1, 3, x, 2, y) && y[0] == 321 && y[1] == 1308; }
int main(void) {
  size_t bytes = scaled_packed_bytes(3, 2);
  char *block = calloc(bytes, 1);
END
    cat
    echo '}'
  } >main.c
  link_program program main.c "$@"
  expect_status 0 ./program
  expect_equal "$(cat stdout)" ''
}

# FLAG...: for the second build of the same source.
compile_both() {
  write_scaled
  tilec scaled.tile -o scaled.o --header scaled.h --target portable
  tilec scaled.tile -o other.o --header other.h --prefix other_ "$@"
}

test_three_functions_are_exported() {
  compile_both
  expect_equal "$(nm -gj --defined-only other.o | xargs)" 'other_scaled other_scaled_pack other_scaled_packed_bytes'
  expect_text scaled.h 'size_t scaled_packed_bytes(int64_t K, int64_t N);'
  expect_text scaled.h 'scaled_pack(int64_t K, int64_t N, const float *W, const uint16_t *scale, void *block);'
  expect_text scaled.h 'tile_status scaled(const void *W, int64_t M, int64_t K, const float *X, int64_t N, float *Y);'
  tilec scaled.tile --emit shared
  expect_equal "$(nm -Dj --defined-only scaled.so | grep -c '^scaled')" 3
}

test_a_block_lies_anywhere_and_may_be_moved() {
  compile_both
  run_statements scaled.o <<'END'
  char *room = malloc(bytes + 128);
  for (int at = 0; at < 64; at += 16) {
    memset(room, 0xFF, bytes + 128);
    expect(scaled_pack(3, 2, w, scale, room + at) == TILE_OK && is_right(room + at));
    expect(room[at + bytes] == (char)0xFF && (at == 0 || room[at - 1] == (char)0xFF));
    memcpy(block, room + at, bytes);
    expect(is_right(block));
  }
END
}

test_other_blocks_are_refused() {
  compile_both -D STEP=8
  run_statements scaled.o other.o <<'END'
  refuses(scaled(NULL, 1, 3, x, 2, y), "null");
  refuses(scaled(block, 1, 3, x, 2, y), "not packed by this build");
  expect(scaled_pack(3, 2, w, scale, block) == TILE_OK);
  refuses(other_scaled(block, 1, 3, x, 2, y), "not packed by this build");
  refuses(scaled(block, 1, 2, x, 2, y), "another value of 'K'");
  refuses(scaled(block, 1, 3, x, 1, y), "another value of 'N'");
  refuses(scaled(block, 1, 3, x, -2, y), "'N' is a size");
  expect(is_right(block));
END
}

test_a_block_from_another_variant_is_refused() {
  require_processor avx2
  compile_both
  TILE_TARGET=x86-64 run_statements scaled.o <<'END'
  FILE *file = fopen("block", "wb");
  expect(!scaled_pack(3, 2, w, scale, block) && is_right(block) && fwrite(block, bytes, 1, file));
END
  TILE_TARGET=x86-64-v3 run_statements scaled.o <<'END'
  expect(fread(block, 1, bytes, fopen("block", "rb")) > 0);
  refuses(scaled(block, 1, 3, x, 2, y), "variant");
  expect(!scaled_pack(3, 2, w, scale, block) && is_right(block));
END
}

test_bad_arguments_leave_the_block_alone() {
  compile_both
  run_statements scaled.o <<'END'
  expect(scaled_packed_bytes(0, 0) > 0);
  expect(scaled_packed_bytes(-1, 2) == 0 && strstr(tile_last_error(), "'K' is a size"));
  expect(scaled_packed_bytes(1LL << 40, 1LL << 40) == 0 && strstr(tile_last_error(), "overflows"));
  expect(scaled_packed_bytes(1, 1LL << 60) == 0 && strstr(tile_last_error(), "block is so large"));
  expect(scaled_pack(3, 2, w, scale, block) == TILE_OK);
  refuses(scaled_pack(1, 1LL << 60, w, scale, block), "overflows");
  refuses(scaled_pack(3, 1, w, NULL, block), "'scale' is a null pointer");
  refuses(scaled_pack(3, 1, w, scale, NULL), "null");
  expect(is_right(block));
  expect(scaled_pack(0, 0, NULL, NULL, block) == TILE_OK && scaled(block, 1, 0, NULL, 0, NULL) == TILE_OK);
END
}

test_every_parameter_that_is_mentioned_is_taken() {
  echo 'kernel k(block: u8, unused: size, ld: i32, packed X: f32[4, block * 0 + 4] stride(ld, 1)) {}' >k.tile
  tilec k.tile -o k.o --header k.h
  expect_text k.h 'tile_status k_pack(uint8_t block, int32_t ld, const float *X, void *block_);'
}

test_names_must_not_clash() {
  printf 'kernel k(packed X: f32[1]) {}\nkernel k_pack() {}\n' >k.tile
  expect_status 1 tilec k.tile -o k.o
  expect_text stderr "k.tile:2:8: error: both 'k' and 'k_pack' need the C name 'k_pack'"
}

test_narrow_weights_stay_narrow_beside_their_scales() {
  local target
  for target in x86-64-v3 cascadelake neoverse-n1; do
    expect_status 0 tilec explain "$ROOT/tests/kernels/matmul_q4.tile" --target "$target"
    expect_text stdout 'packed block: 288 bytes for each n and b'
    expect_no_text stdout 'plain copy'
    tilec "$ROOT/tests/kernels/matmul_q4.tile" --target "$target" --emit loop >loops
    expect_text loops intrinsic
    expect_no_text loops warp_
  done
}

test_elements_that_share_bytes_are_not_widened() {
  echo 'kernel k(N: size, packed X: i4[N], out Y: f32[N]) { for i in 0..N step 64 { Y[i:+64] = X[i:+64]; } }' >k.tile
  expect_status 0 tilec explain k.tile
  expect_text stdout 'packed block: 32 bytes for each i'
}

# A block of this pack has 24 rows. To blend each vector from all of them would cost LLVM seconds.
test_rows_that_are_no_power_of_two_are_interleaved() {
  cat >wide.tile <<'END'
kernel wide(M: size, N: size, K: size, A: u8[M, K], packed B: i8[N, K], out C: i32[M, N]) {
  parallel m in 0..M step 16, n in 0..N step 48 {
    var acc: i32[16, 48] = 0;
    for k in 0..K step 128 { gemm(A[m:+16, k:+128], B[n:+48, k:+128], acc, transpose_B = true); }
    C[m:+16, n:+48] = acc;
  }
}
END
  expect_status 0 tilec wide.tile --target x86-64-v4 --emit llvm -o wide.ll
  local shuffles
  shuffles=$(grep -c shufflevector wide.ll)
  ((shuffles < 600)) || fail "there are $shuffles shuffles"
  require_processor avx512bw
  expect_status 0 tilec check wide.tile --target x86-64-v4
}

run_tests
