#!/usr/bin/env bash
# `tilec bench`: its arguments and what it counts. No test depends on a time.
source tests/support/cli.sh
source tests/support/kernels.sh

# STATUS FILE ARGUMENT...
bench() { expect_status "$1" tilec bench "${@:2}" --budget 0.001 --no-peaks; }

write_product() {
  cat >k.tile <<'END'
kernel product<T = f32, Acc = f32, B = 8>(M: size, N: size, K: size, X: T[M, K], packed W: T[K, N], inout Y: Acc[M, N]) {
  require K != 13;
  parallel m in 0..M step B, n in 0..N step B {
    for k in 0..K step B { gemm(X[m:+B, k:+B], W[k:+B, n:+B], Y[m:+B, n:+B]); }
  }
}
instance bytes = product<T = i8, Acc = i32>;
END
}

test_padding_is_not_work() {
  write_product
  bench 0 k.tile M=301 N=299 K=305 --threads 3
  expect_text stdout '3 threads'
  expect_text stdout "GFLOP/s ($((2 * 301 * 299 * 305)) operations)"
  expect_text stdout 'packing'
  bench 0 M=1 N=9 k.tile --kernel bytes K=3
  expect_text stdout 'GOP/s (54 operations)'
}

test_index_buffers_are_made_up_or_read() {
  cat >k.tile <<'END'
kernel rows(M: size, K: size, nnz: size, offsets: i32[M + 1], columns: u16[nnz], X: f32[K, 4], scale: f32, out Y: f32[M, 4]) {
  parallel i in 0..M {
    var sum: f32[4] = 0;
    for p in offsets[i]..offsets[i + 1] { sum += scale * X[columns[p], :]; }
    Y[i, :] = sum;
  }
}
END
  bench 0 k.tile M=20 K=7 nnz=150
  expect_text stdout "($((2 * 150 * 4)) operations)"
  expect_text stdout "($((21 * 4 + 150 * 2 + 7 * 16 + 20 * 16)) bytes)"
  write_npy offsets.npy '<i4' 3, 0 1 5
  bench 0 k.tile offsets=offsets.npy K=7 nnz=150 scale=2
  expect_text stdout 'M = 2,'
  expect_text stdout '(40 operations)'
}

test_shares_of_the_peaks() {
  write_kernel k
  echo '{version: 1, records: [{kernel: k, target: native, settings: {STEP: 2}}]}' >k.yaml
  expect_status 0 tilec bench k.tile N=999 --budget 0.001 --tuning k.yaml
  expect_text stdout 'STEP = 2'
  grep -qE 'GOP/s, [0-9]+% of the peak of [0-9.]+ GOP/s \(999 operations\)' stdout
  grep -qE 'GB/s, [0-9]+% of the read bandwidth of [0-9.]+ GB/s \(7992 bytes\)' stdout
}

test_wrong_arguments() {
  write_product
  local status arguments message
  while IFS='|' read -r status arguments message; do
    read -ra words <<<"$arguments"
    expect_status "$status" tilec bench k.tile "${words[@]}"
    expect_text stderr "$message"
  done <<'END'
1|M=1 N=1|'K' is missing; give K=VALUE
1|M=1 N=1 K=1 L=1|no parameter called 'L'
1|M=1 N=1 K=1 B=4|'B' is a setting, not a parameter; give -D B=4
1|M=1 N=1 K=-1|not a value for 'K: size'
1|M=1 N=1 K=13|require K != 13
1|M=100000000 N=100000000 K=1|more memory than there is
1|M=1 N=1 K=1 --kernel none|no kernel called 'none'
2|M=1 N=1 K=1 --threads 0|--threads takes
2|M=1 N=1 K=1 --budget nan|--budget takes
END
}

run_tests
