#!/usr/bin/env bash
# `tilec check` passes right code, and fails code that a faulty table entry makes wrong.
source tests/support/cli.sh
source tests/support/kernels.sh

write_product() {
  cat >k.tile <<'EOF'
kernel product(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], out C: f32[M, N]) {
  parallel m in 0..M step 6, n in 0..N step 8 {
    var acc: f32[6, 8] = 0;
    for k in 0..K step 4 { gemm(A[m:+6, k:+4], B[k:+4, n:+8], acc, intrinsic = "outer"); }
    C[m:+6, n:+8] = acc;
  }
}
EOF
}

test_a_right_entry_passes_and_a_wrong_one_fails() {
  write_product
  write_table t.yaml add
  expect_status 0 tilec check k.tile --table t.yaml
  expect_text stdout ': ok, 20 calls agree'
  write_table t.yaml sub
  expect_status 1 tilec check k.tile --table t.yaml M=2
  grep -qE 'with M = 2, N = 1, K = 1: C\[0, 0\] is \S+ compiled and \S+ interpreted' stderr
}

test_a_small_loss_of_precision_fails() {
  write_product
  write_table t.yaml add
  sed -i 's/^\( *\)%r = .*/\1%bits = bitcast <4 x float> %products to <4 x i32>\
\1%cut = and <4 x i32> %bits, <i32 -1, i32 -1, i32 -1, i32 -4096>\
\1%rounded = bitcast <4 x i32> %cut to <4 x float>\
\1%r = fadd <4 x float> %c, %rounded/' t.yaml
  expect_status 1 tilec check k.tile --table t.yaml
  grep -qE 'C\[[0-9]+, [0-9]+\] is' stderr
}

test_a_crash_is_reported() {
  write_product
  write_table t.yaml add
  sed -i 's/^\( *\)ret /\1store volatile i32 0, ptr inttoptr (i64 16 to ptr)\n&/' t.yaml
  expect_status 1 tilec check k.tile --table t.yaml
  expect_text stderr 'with M = 1, N = 1, K = 1: compiled code crashed'
}

test_arguments_suit_the_kernel() {
  cat >k.tile <<'EOF'
kernel picky(M: size, N: size, ld: size, alpha: f32, X: f32[M - 3, N] stride(ld, 1), inout Y: f32[N / 32]) {
  require N % 32 == 0 && N > 0 && M >= 100;
  require ld % 8 == 0;
  for n in 0..N step 32 { Y[n / 32] += alpha * reduce_sum(exp(X[0, n:+32])); }
}
kernel scatter(N: size, R: size, rows: i32[N], X: i32[N], out Y: i32[R]) {
  parallel n in 0..N step 8 { Y[rows[n:+8]] = X[n:+8]; }
}
kernel segments(M: size, N: size, offsets: i64[M + 1], X: u8[N], out Y: i32[M]) {
  parallel i in 0..M {
    var total: i32 = 0;
    for p in offsets[i]..offsets[i + 1] { total += X[p]; }
    Y[i] = total;
  }
}
EOF
  expect_status 0 tilec check k.tile
  expect_equal "$(grep -c ': ok, 15 calls' stdout)" 3
}

# Summed in order, equal terms all round the same way.
test_a_long_sum_is_no_false_alarm() {
  cat >k.tile <<'EOF'
kernel total(X: f32[2], out Y: f32[1]) {
  var terms: f32[48, 48] = X[0] + 3.1;
  Y[0] = reduce_sum(terms);
}
EOF
  expect_status 0 tilec check k.tile
}

test_comparing_nothing_is_not_a_pass() {
  write_kernel k
  expect_status 1 tilec check k.tile N=1000
  expect_text stderr 'was not checked'
  expect_status 1 tilec check k.tile Z=1
  expect_text stderr "called 'Z'"
  : >empty.tile
  expect_status 1 tilec check empty.tile
  expect_text stderr 'has no kernels'
}

test_each_target_is_checked_or_skipped() {
  write_kernel k
  expect_status 0 tilec check k.tile --target portable
  (($(grep -cE ': (ok|skipped)' stdout) > 1))
}

run_tests
