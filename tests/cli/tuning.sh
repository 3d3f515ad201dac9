#!/usr/bin/env bash
# Tuning records, as --tuning reads them.
source tests/support/cli.sh
source tests/support/kernels.sh

copy_stored() { cp "$ROOT"/tests/tuning/{stored.tile,stored_import.tile,version1.yaml} .; }

# OPTION...: the steps of each kernel's `parallel`, target by target. Diagnostics go to the file stderr.
steps() {
  tilec stored.tile --emit tile "$@" 2>stderr | sed -En 's/.*parallel.* step ([0-9]+),.* step ([0-9]+) .*/\1x\2/p' | xargs
}

test_a_stored_record_of_version_1_applies_to_its_kernel_and_target() {
  copy_stored
  expect_equal "$(steps --target haswell)" '8x16 8x32'
  expect_equal "$(steps --target haswell,x86-64-v2,x86-64 --tuning version1.yaml)" '12x24 8x48 8x16 8x32 3x5 8x32'
  expect_equal "$(cat stderr)" ''
  tilec stored.tile --target haswell --tuning version1.yaml --emit tile | grep -q full_row
}

test_a_define_wins_and_picks_its_own_record() {
  copy_stored
  expect_equal "$(steps --target haswell --tuning version1.yaml -D BM=6)" '6x24 6x48'
  expect_equal "$(steps --target haswell --tuning version1.yaml -D T=bf16)" '7x16 8x48'
}

test_a_later_file_wins_and_each_is_in_the_depfile() {
  copy_stored
  echo '{version: 1, records: [{kernel: scaled, target: haswell, settings: {BN: 40}}]}' >later.yaml
  expect_equal "$(steps --target haswell --tuning version1.yaml --tuning later.yaml)" '8x40 8x48'
  tilec stored.tile --target haswell --tuning version1.yaml --tuning later.yaml --header k.h -MD
  expect_text k.d version1.yaml
  expect_text k.d later.yaml
  expect_status 1 tilec stored.tile --target haswell --tuning later.yaml --header later.yaml
  expect_text stderr 'would overwrite'
}

test_only_what_a_kernel_reaches_counts_as_a_change() {
  local file edit expected
  while IFS='|' read -r file edit expected; do
    copy_stored
    sed -i "$edit" "$file"
    expect_equal "$edit $(steps --target haswell --tuning version1.yaml)" "$edit $expected"
    if [[ $expected == '12x24 8x48'* ]]; then expect_equal "$(cat stderr)" ''; else expect_text stderr 'has changed'; fi
  done <<'END'
stored.tile|s/$/ \/\/ more\r/; s/ = /=/; s/N\],)/N])/|12x24 8x48
stored.tile|s/UNUSED = 1/UNUSED = 2/; $a kernel other(out X: f32[1]) { X[0] = uncalled(1); }|12x24 8x48
stored_import.tile|s/x + 1/x + 2/|12x24 8x48
stored_import.tile|s/x \* HALF/x - HALF/|8x16 8x32
stored_import.tile|s/0.5/0.25/|8x16 8x32
stored.tile|s/0x10/0x11/|8x16 8x32
stored.tile|s/halved(acc)/halved(-acc)/|8x16 8x32
stored.tile|s/T = f16/T = bf16/|12x24 8x32
END
}

test_a_record_that_does_not_apply_is_a_warning() {
  copy_stored
  expect_equal "$(steps --target znver2 --tuning version1.yaml)" '8x16 8x32'
  expect_text stderr "warning: 'scaled' is not tuned for znver2"
  sed -i s/scaled_f16/scaled_f17/ stored.tile
  expect_equal "$(steps --target haswell --tuning version1.yaml)" '12x24 8x32'
  expect_text stderr "warning: there is no kernel 'scaled_f16' in 'stored.tile'; did you mean 'scaled_f17'"
  write_kernel k
  expect_status 0 tilec k.tile --tuning version1.yaml --header k.h
  expect_text stderr "there is no kernel 'scaled' in 'k.tile'"
}

test_a_wrong_record_is_an_error() {
  copy_stored
  local edit message
  while IFS='|' read -r edit message; do
    sed "$edit" version1.yaml >wrong.yaml
    expect_status 1 tilec stored.tile --target haswell --tuning wrong.yaml
    expect_text stderr "$message"
    expect_text stderr wrong.yaml
  done <<'END'
s/^version: 1/version: 2\nfuture: 1/|unknown version '2'
/^version/d|has no 'version'
d|has no 'version'
s/BM: 12/BMM: 12/|has no setting 'BMM'; did you mean 'BM'
s/BM: 12/BM: 0/|the settings are those of this record
s/BM: 12/BM: 1 + 1/|expected a number or a name
s/BM: 12/T: f16/|cannot change the parameter 'A: f32[M, 4]'
s/settings: {BN/setings: {BN/|did you mean 'settings'
s/fingerprint: "./fingerprint: "/|16 hexadecimal digits
s/target: x86-64/target: haswell/|two records for 'scaled' on haswell
s/^records:/records: [/|error:
END
  test ! -e stored.o
}

test_packed_blocks_follow_each_variants_record() {
  [[ $(uname -m) == x86_64 ]] || skip 'the records are for x86-64'
  require_processor avx2
  copy_stored
  sed -i /^instance/d stored.tile
  tilec stored.tile --target haswell,x86-64 --tuning version1.yaml -o k.o --header k.h 2>stderr
  cat >main.c <<'END'
#include "k.h"
#include <stdio.h>
#include <stdlib.h>
enum { M = 13, N = 23 };
int main(void) {
  float a[M * 4], b[4 * N], c[M * N];
  for (int i = 0; i < M * 4; i++) a[i] = i % 7;
  for (int i = 0; i < 4 * N; i++) b[i] = i % 11;
  void *block = malloc(scaled_packed_bytes(N));
  if (scaled_pack(N, b, block) || scaled(M, N, a, block, c)) return 1;
  for (int i = 0; i < M * N; i++) {
    float sum = 16;
    for (int k = 0; k < 4; k++) sum += a[i / N * 4 + k] * b[k * N + i % N];
    if (c[i] != sum / 2) return 2;
  }
  printf("%zu\n", scaled_packed_bytes(N));
  free(block);
}
END
  link_program main main.c k.o
  TILE_TARGET=haswell ./main >wide
  TILE_TARGET=x86-64 ./main >narrow
  if cmp -s wide narrow; then fail 'both variants pack alike'; fi
}

test_pass_timings() {
  write_kernel k
  expect_status 0 tilec k.tile --time-passes
  local stage
  for stage in 'parse and check' simplify vectorize llvm total; do grep -qE "^$stage +[0-9.]+ +[0-9.]+%" stderr; done
}

run_tests
