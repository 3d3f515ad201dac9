#!/usr/bin/env bash
# Stores that bypass the caches: which kernels get them, and that they fault on no alignment.
source tests/support/cli.sh

# ACCESS LOOP COLUMNS
write_kernel() {
  cat >copy.tile <<END
kernel copy(M: size, N: size, X: f32[M, N], $1 Y: f32[M, N]) {
  $2 i in 0..M {
    for n in 0..N step $3 {
      Y[i, n:+$3] = X[i, n:+$3];
    }
  }
}
END
}

test_only_long_rows_of_outputs_in_tasks_bypass() {
  local kernel
  write_kernel out parallel 256
  tilec copy.tile --target x86-64-v3 --emit asm -o copy.s
  expect_text copy.s vmovnt
  grep -qE 'mfence|lock' copy.s
  for kernel in 'inout parallel 256' 'out for 256' 'out parallel 96'; do
    # shellcheck disable=SC2086 # three arguments
    write_kernel $kernel
    tilec copy.tile --target x86-64-v3 --emit asm -o copy.s
    expect_no_text copy.s vmovnt
  done
}

test_the_running_processor_is_asked_unless_the_table_gives_a_size() {
  write_kernel out parallel 256
  echo 'targets: [{name: fixed, extends: haswell, bypass_bytes: 12582912},
                  {name: never, extends: haswell, bypass_bytes: 0}]' >sizes.yaml
  tilec copy.tile --target haswell --emit asm -o copy.s
  expect_text copy.s tile_rt_cache_bytes
  tilec copy.tile --table sizes.yaml --target fixed --emit asm -o copy.s
  expect_text copy.s vmovnt
  expect_no_text copy.s tile_rt_cache_bytes
  tilec copy.tile --table sizes.yaml --target never --emit asm -o copy.s
  expect_no_text copy.s vmovnt
}

test_the_last_cache_has_the_size_that_linux_gives() {
  local sizes=(/sys/devices/system/cpu/cpu*/cache/index3/size)
  [[ $(uname -m) == x86_64 && -r ${sizes[0]} ]] || skip "Linux lists no third cache of an x86-64"
  [[ ! -e ${sizes[0]/index3/index4} ]] || skip "this processor has a fourth cache"
  cat >main.c <<'END'
#include <stdint.h>
#include <stdio.h>
int64_t tile_rt_cache_bytes(void);
int main(void) { printf("%ldK\n", tile_rt_cache_bytes() >> 10); }
END
  link_program main main.c
  grep -qxF "$(./main)" "${sizes[@]}"
}

test_every_alignment_gives_the_right_values() {
  [[ $(uname -m) == x86_64 ]] || skip "this is no x86-64"
  local base
  cat >shift.tile <<'END'
kernel shift(M: size, N: size, first: i32, X: f32[M, N], out Y: f32[M, N], out H: bf16[M, N]) {
  parallel i in 0..M {
    Y[i, first:+512] = X[i, first:+512] + 1;
    H[i, first:+512] = bf16(exp2(X[i, first:+512]));
  }
}
END
  cat >main.c <<'END'
#include "shift.h"
#include <string.h>
enum { M = 33, MOST = M * 449 + 32 };
static _Alignas(64) float x[MOST], y[MOST];
static _Alignas(64) uint16_t h[MOST];
int main(void) {
  for (int i = 0; i < MOST; i++) x[i] = i % 7;
  for (int n = 448; n <= 449; n++)
    for (int first = -20; first <= 20; first++)
      for (int at = 0; at < 32; at++) {
        memset(y, 0, sizeof y);
        memset(h, 0, sizeof h);
        if (shift(M, n, first, x, y + at, h + at) != TILE_OK) return 1;
        for (int i = -at; i < MOST - at; i++) {
          int is_written = i >= 0 && i < M * n && i % n >= first;
          if (y[at + i] != (is_written ? i % 7 + 1 : 0)) return 2;
          if (h[at + i] != (is_written ? (127 + i % 7) << 7 : 0)) return 3;
        }
      }
  return 0;
}
END
  for base in x86-64:sse2 x86-64-v3:avx2 x86-64-v4:avx512bw; do
    grep -qw "${base#*:}" /proc/cpuinfo || continue
    echo "targets: [{name: eager, extends: ${base%:*}, bypass_bytes: 1}]" >eager.yaml
    tilec shift.tile --table eager.yaml --target eager -o shift.o --header shift.h
    link_program main main.c shift.o
    ./main
  done
}

run_tests
