#!/usr/bin/env bash
# `tilec tune`. The kernels that must gain waste a thousandfold, so that no test depends on a machine's speed.
source tests/support/cli.sh
source tests/support/kernels.sh

# SETTINGS BODY [REQUIRE]: a kernel that is slow only while B is 4.
write_wasteful() {
  cat >k.tile <<END
kernel k<$1>(N: size, X: i32[N], out Y: i32[N]) {
  require ${3:-true};
  for n in 0..N step B {
    var hash: u32 = u32(n);
    for i in 0..select(B == 4, 20000, 0) { hash = hash * hash + 1; }
    Y[n:+B] = $2 + i32(hash == 2 && n < 0) * X[n];
    if hash == 7 { Y[n - N] = 0; }
  }
}
END
}

tune() { expect_status "$1" tilec tune k.tile --threads 1 -o k.yaml "${@:2}"; }

test_a_faster_candidate_is_recorded_and_used() {
  write_wasteful 'B = 4' 'X[n:+B]'
  tune 0 N=64 --vary B=0,8
  expect_text stderr 'B = 0: skipped: it does not compile'
  expect_text k.yaml 'settings: {B: 8}'
  expect_status 0 tilec k.tile --tuning k.yaml --emit tile
  expect_text stdout 'step 8'
  expect_equal "$(cat stderr)" ''
}

test_a_candidate_must_give_the_same_results_at_every_size() {
  write_wasteful 'B = 4' 'X[n:+B] + i32(B == 8) + i32(B == 16 && N != 64)' 'B != 2 && (B != 32 || N % B == 0)'
  tune 0 N=64 --vary B=2,8,16,32
  expect_text stderr 'B = 2: skipped: k: require'
  expect_text stderr 'B = 8: skipped: it gives other results in Y'
  expect_text stderr 'B = 16: skipped: it gives other results in Y, with N = '
  expect_text stderr 'B = 32: skipped: k: require'
  expect_text k.yaml 'settings: {B: 4}'
}

test_only_settings_of_the_schedule_are_searched() {
  cat >k.tile <<'END'
fn tiles(n, size) { return ceil_div(n, size); }
kernel k<T = f32, D = 4, G = 2, ROUNDS = 3, flag = false, SCALE = 2, BM = 2, BN = 2, PINNED = 2, P = square, KP = 1>(
    M: size, N: size, A: T[M, D], B: T[D, N], S: T[N / G], inout C: f32[M, N]) {
  parallel i in 0..tiles(M, BM), n in 0..N step BN {
    for r in 0..ROUNDS {
      gemm(A[i * BM:+BM, :], B[:, n:+BN], C[i * BM:+BM, n:+BN], policy = P, k_pack = KP, clear_accum = flag);
    }
  }
  for n in 0..N step G { C[0, n] += S[n / G] / SCALE; }
  for n in 0..N step PINNED { C[0, n:+PINNED] += 1; }
}
END
  tune 0 M=2 N=2 -D PINNED=3 -D SCALE=4 --budget 0.001
  expect_equal "$(sed -n 's/: [a-z_0-9]*//g; s/ *settings //p' <(sed s/settings:/settings/ k.yaml))" '{BM, BN, PINNED, P, KP}'
  expect_text k.yaml 'PINNED: 3'
  expect_text k.yaml 'defines: {SCALE: 4}'
  tune 0 M=2 N=2 --vary D=8
  expect_text stderr "it changes the parameter 'A'"
  tune 1 M=2 N=2 --vary T=f16
  expect_text stderr 'only an integer or a policy'
}

test_a_candidate_that_crashes_is_skipped() {
  cat >t.yaml <<'END'
datatypes:
  - {name: trap, bits: 8, extern: [{op: cast, to: f32, function: trap_to_f32}]}
END
  echo '#include <stdlib.h>
float trap_to_f32(unsigned char code) { (void)code; abort(); }' | "$CC" -shared -fPIC -xc - -o trap.so
  cat >k.tile <<'END'
kernel k<B = 4>(N: size, X: trap[N], out Y: f32[N]) {
  for n in 0..N step B { if B == 4 { Y[n:+B] = 0; } else { Y[n] = f32(X[n]); } }
  if N < 0 { Y[0] = f32(X[0]); }
}
END
  tune 0 N=8 --vary B=8 --table t.yaml --link ./trap.so
  expect_text stderr 'B = 8: skipped: it was ended by signal'
  expect_text k.yaml 'settings: {B: 4}'
}

test_other_records_are_kept_and_its_own_is_replaced() {
  write_wasteful 'B = 4' 'X[n:+B]'
  cp "$ROOT"/tests/tuning/{stored.tile,stored_import.tile} .
  cp "$ROOT/tests/tuning/version1.yaml" k.yaml
  tilec stored.tile --target haswell,x86-64 --tuning k.yaml --emit tile -o before
  tune 0 N=64 --vary B=8
  tune 0 N=64 --budget 0.001 --tuning k.yaml
  expect_equal "$(grep -c 'kernel: k$' k.yaml)" 1
  expect_text k.yaml 'settings: {B: 8}'
  expect_text k.yaml 'note: "größer: \"kept\"\x0a#2"'
  expect_equal "$(grep -c 'kernel:' k.yaml)" 6
  tilec stored.tile --target haswell,x86-64 --tuning k.yaml --emit tile | cmp - before
}

test_an_interruption_keeps_the_best_so_far() {
  write_wasteful 'B = 4' 'X[n:+B]'
  mkfifo progress
  tilec tune k.tile N=4096 --threads 1 -o k.yaml --budget 1000 2>progress &
  local tuner=$! line
  while read -r line; do
    echo "$line" >>log
    [[ $line != *'the best so far' ]] || kill -INT "$tuner"
  done <progress
  wait "$tuner"
  expect_text log interrupted
  expect_text k.yaml 'settings: {B: '
  expect_no_text k.yaml '{B: 4}'
}

test_a_wrong_output_is_found_before_the_search() {
  write_wasteful 'B = 4' 'X[n:+B]'
  cp k.tile original
  echo 'version: 7' >k.yaml
  local output
  for output in k.yaml k.tile missing/k.yaml .; do
    expect_status 1 tilec tune k.tile N=8 -o "$output"
    expect_no_text stderr 'tuning k on'
  done
  cmp k.tile original
  expect_equal "$(cat k.yaml)" 'version: 7'
  expect_status 2 tilec tune k.tile N=8
}

run_tests
