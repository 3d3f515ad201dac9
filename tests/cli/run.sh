#!/usr/bin/env bash
# `tilec run`: arguments from the command line and from .npy files, and results in .npy files.
source tests/support/cli.sh
source tests/support/kernels.sh

test_compiled_and_interpreted() {
  write_kernel k
  write_npy x.npy '<i4' 5, 1 2 3 4 -5
  tilec run k.tile X=x.npy Y=compiled.npy -D STEP=10
  expect_npy compiled.npy '<i4' 5, 11 12 13 14 5
  tilec run k.tile --interpret N=5 X=x.npy Y=x.npy
  expect_npy x.npy '<i4' 5, 2 3 4 5 -4
  write_npy empty.npy '<i4' 0,
  tilec run k.tile X=empty.npy Y=y.npy
  expect_npy y.npy '<i4' 0,
}

test_scalars_and_access() {
  cat >k.tile <<'EOF'
kernel other() {}
kernel memset(a: i8, b: u64, c: f32, d: bool, e: i32, H: bf16[1], inout T: i64[5], out O: bf16[2]) {
  T[0] += a; T[1] = i64(b); T[2] = i64(c * 4); T[3] = i64(d); T[4] = e;
  O[1] = bf16(H[0] * 2);
}
EOF
  write_npy h.npy '<u2' 1, 0x3F80
  write_npy e.npy '<i4' '' 9
  write_npy t.npy '<i8' 5, 1000 0 0 0 0
  write_npy o.npy '<u2' 2, 7 7
  local files=(--kernel memset e=e.npy H=h.npy T=t.npy O=o.npy)
  tilec run k.tile "${files[@]}" a=-128 b=0xFFFFFFFFFFFFFFFF c=2.5e0 d=true
  expect_npy t.npy '<i8' 5, 872 -1 10 1 9
  expect_npy o.npy '<u2' 2, 0 0x4000
  expect_status 1 tilec run k.tile "${files[@]}" a=128 b=-1 c=2.5x d=2
  expect_equal "$(grep -c 'is not a value' stderr)" 4
  expect_status 1 tilec run k.tile --kernel third
  expect_text stderr 'the file has other, memset'
}

test_sizes_are_solved_for() {
  cat >k.tile <<'EOF'
kernel k<G = 2>(M: size, K: size, L: size, A: u8[L + M], B: u8[M + 1], C: u8[K / 2], out S: i64[3]) {
  require K % G == 0;
  S[0] = M; S[1] = K; S[2] = L;
}
EOF
  write_npy 0.npy '|u1' 0,
  write_npy 3.npy '|u1' 3, 0 0 0
  write_npy large.npy '|u1' 70000,
  head -c 70000 /dev/zero >>large.npy
  tilec run k.tile --interpret A=large.npy B=3.npy C=large.npy S=s.npy
  expect_npy s.npy '<i8' 3, 2 140000 69998
  expect_status 1 tilec run k.tile -D G=1 A=3.npy B=3.npy C=3.npy S=s.npy
  expect_text stderr 'both K = 6 and K = 7; give K=VALUE'
  expect_status 1 tilec run k.tile A=3.npy B=0.npy C=3.npy S=s.npy
  expect_text stderr "no value of 'M' fits"
  expect_text stderr "'B' has the shape (0,)"
}

test_strides() {
  cat >k.tile <<'EOF'
kernel k(M: size, N: size, lda: size, ldc: size, A: i32[M, N] stride(1, lda), B: i32[M, N] stride(0, 1),
         out C: i32[M, N] stride(ldc, 1)) {
  C[0:+2, 0:+3] = A[0:+2, 0:+3] + B[0:+2, 0:+3];
}
EOF
  write_npy a.npy '<i4' '2, 3' 1 2 3 4 5 6
  write_npy b.npy '<i4' '2, 3' 10 20 30 10 20 30
  tilec run k.tile A=a.npy B=b.npy C=dense.npy
  tilec run k.tile A=a.npy B=b.npy C=padded.npy lda=7 ldc=5
  expect_npy dense.npy '<i4' '2, 3' 11 22 33 14 25 36
  cmp dense.npy padded.npy
  expect_status 1 tilec run k.tile A=a.npy B=a.npy C=c.npy
  expect_text stderr 'the strides put in one place'
}

test_mistakes_are_named_and_nothing_is_written() {
  write_kernel k
  echo 'kernel fill(N: size, out Y: i32[N]) {}' >>k.tile
  write_npy x.npy '<i4' 2, 1 2
  write_npy double.npy '<f8' 1, 0
  write_npy matrix.npy '<i4' '1, 1' 0
  write_npy cut.npy '<i4' 3, 1 2
  write_npy long.npy '<i4' 1000,
  head -c 4000 /dev/zero >>long.npy
  echo old >y.npy
  local arguments message
  while IFS='|' read -r arguments message; do
    read -ra words <<<"$arguments"
    expect_status 1 tilec run k.tile "${words[@]}"
    expect_text stderr "$message"
    expect_equal "$(cat y.npy)" old
  done <<'EOF'
Y=y.npy|'X' is missing; give X=FILE.npy
X=x.npy|'Y' is missing
X=x.npy Y=y.npy Z=1|no parameter called 'Z'
X=x.npy Y=y.npy N=-2|'-2' is not a value for 'N: size'
X=x.npy Y=y.npy N=3|'x.npy' has the shape (2,), but 'X: i32[N]' is (3,) with N = 3
X=double.npy Y=y.npy|'double.npy' holds float64 (f64), but 'X: i32[N]' takes int32
X=matrix.npy Y=y.npy|'matrix.npy' has the shape (1, 1), but 'X: i32[N]' has rank 1
X=cut.npy Y=y.npy|'cut.npy' is cut short
X=k.tile Y=y.npy|'k.tile' is not a .npy file
X=none.npy Y=y.npy|'none.npy' cannot be read
X=long.npy Y=y.npy|N < 1000
X=x.npy Y=k.tile|would overwrite the input
--kernel fill Y=y.npy|'N' is missing and cannot be inferred
--kernel fill Y=y.npy N=1000000000000000000|more memory than there is
EOF
}

run_tests
