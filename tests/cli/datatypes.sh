#!/bin/bash
# Table datatypes as users meet them: tables of their own, C libraries, files, and the examples.
source tests/support/cli.sh
source tests/emulation/machines.sh

FIXTURES=$ROOT/tests/datatypes
EXAMPLES=$ROOT/dsl-examples

# FILE SHAPE BYTES: an array of uint8, with the bytes as printf's escapes.
write_bytes() {
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n%b' "{'descr': '|u1', 'fortran_order': False, 'shape': $2}" "$3" >"$1"
}

# FILE COUNT: the last bytes, in decimal.
last_bytes() { tail -c "$2" "$1" | od -An -v -td1 | xargs; }

test_lookup_goes_both_ways() {
  expect_status 0 tilec datatypes --table "$EXAMPLES/posit.yaml" 201
  expect_text stdout softposit16
  expect_text stdout 'cast to f32: p16_to_float'
  expect_no_text stdout f8e4m3
  local code
  code=$(tilec datatypes f8e4m3 | awk 'NR == 2 { print $2 }')
  expect_equal "$(tilec datatypes "$code" | awk 'NR == 2 { print $1, $3 }')" 'f8e4m3 8'
  expect_status 1 tilec datatypes f8e4m4
  expect_text stderr 'did you mean'
  expect_status 1 tilec datatypes 250
}

test_a_stated_code_moves_an_assigned_one() {
  echo 'datatypes: [{name: mine, bits: 8, code: 129}, {name: i4, bits: 16}]' >mine.yaml
  expect_status 0 tilec datatypes --table mine.yaml
  expect_equal "$(awk '$2 == 129 || $1 == "i4" { print $1, $3 }' stdout | xargs)" 'i4 16 mine 8'
}

test_new_types_work_from_c() {
  tilec "$FIXTURES/user.tile" --table "$FIXTURES/user.yaml" --verify-ir -o user.o --header user.h
  expect_text user.h 'bool mod13_less(uint8_t, uint8_t);'
  expect_text user.h 'uint8_t mod13_from_double(double);'
  expect_no_text user.h mod13_mul_wrong
  link_program user -include user.h "$FIXTURES"/user{,_main}.c user.o
  ./user | diff - <(
    cat <<END
50 3e -1 -1 -0.25 -0.25 0.25 1 1 -1
aa 42 -1 -1 -1 -1 -1 3 3 nan
-64 -40 -20 -10 -5 -2 -1 1 2 5 10 20 40 63 0 0 16 15 5 0
-3 -1 3.00391 -1.5
10 11 1 4 12 1 5 7 11 4 4 3 12 2 6 2 0 3 5 8 9 8 11 7 9 7 3
2 82 fd 35 fa
END
  )
}

test_the_interpreter_calls_linked_functions() {
  "$CC" -shared -fPIC "$FIXTURES/user.c" -o user.so
  local check=(tilec check "$FIXTURES/user.tile" --table "$FIXTURES/user.yaml" --verify-ir)
  expect_status 0 "${check[@]}" --link user.so
  expect_text stdout 'modular on native: ok'
  expect_status 1 "${check[@]}"
  expect_text stderr 'fixed_add, mod13_from_i8'
  expect_status 1 "${check[@]}" --link missing.so
  expect_text stderr "cannot load 'missing.so'"
}

test_all_that_is_missing_is_one_error() {
  cat >k.tile <<END
kernel f(a: distance, out Y: f32[1]) { Y[0] = f32(sqrt(a - a) / a); }
kernel g(A: distance[4], x: i8, out Y: distance[1]) { if A[0] >= distance(x) { Y[0] = reduce_max(A[:]); } }
END
  expect_status 1 tilec k.tile --table "$EXAMPLES/min_plus.yaml"
  expect_equal "$(grep -c error: stderr)" 1
  expect_text stderr "k.tile:1:56: error: the table of 'distance' lacks what this file needs: sub, sqrt, div, cast to f32, cast from i8, ge, max"
}

test_a_function_needs_one_signature_and_a_free_name() {
  echo 'kernel k(a: t, out Y: t[1]) { Y[0] = -(a + a) * a; }' >k.tile
  echo 'datatypes: [{name: t, bits: 8, extern: [{op: add, function: f}, {op: neg, function: f}, {op: mul, function: k}]}]' >t.yaml
  expect_status 1 tilec k.tile --table t.yaml
  expect_text stderr "t.yaml:1:85: error: the C function 'f' is already used with other types"
  expect_text stderr "'k' is also the name of a kernel"
}

test_files_hold_codes_or_raw_bytes() {
  cat >k.tile <<END
kernel k(N: size, X: i4[2, N], s: i4, out Y: i8[2, N], out Z: i4[2, N]) {
  Y[:, 0:+8] = X[:, 0:+8];
  Z[:, 0:+8] = i4(X[:, 0:+8] + s);
}
END
  write_bytes codes.npy '(2, 3)' '\x01\x0f\x08\x07\x00\x02'
  write_bytes raw.npy '(2, 2)' '\xf1\x08\x07\x02'
  write_bytes wide.npy '(2, 1)' '\x10\x00'
  local inputs
  for inputs in 'X=codes.npy s=-1' 'X=raw.npy N=3 s=0xF --interpret'; do
    # shellcheck disable=SC2086 # several arguments
    tilec run k.tile $inputs Y=y.npy Z=z.npy
    expect_equal "$(last_bytes y.npy 6), $(last_bytes z.npy 6)" '1 -1 -8 7 0 2, 0 14 7 6 15 1'
  done
  expect_status 1 tilec run k.tile X=wide.npy s=0 Y=y.npy Z=z.npy
  expect_text stderr 'too many bits'
}

test_atomic_sums_may_share_a_byte() {
  cat >k.tile <<END
kernel k<T = u4>(inout Y: T[3]) {
  parallel i in 0..1000 { atomic_add(Y[i % 2:+2], T(i8(1))); }
}
END
  "$CC" -shared -fPIC "$FIXTURES/user.c" -o user.so
  local how
  for how in --verify-ir --interpret; do
    write_bytes y.npy '(3,)' '\x01\x02\x03'
    tilec run k.tile "$how" Y=y.npy
    expect_equal "$(last_bytes y.npy 3)" '5 10 7'
    write_bytes y.npy '(3,)' '\x01\x02\x03'
    tilec run k.tile "$how" Y=y.npy -D T=mod13 --table "$FIXTURES/user.yaml" --link user.so
    expect_equal "$(last_bytes y.npy 3)" '7 1 9'
  done
}

test_narrow_weights_reach_an_inexact_entry() {
  cat >k.tile <<END
kernel k<T = i4>(A: u8[8, 64], B: T[32, 64], out C: i32[8, 32]) {
  gemm(A[:, :], B[:, :], C[:, :], transpose_B = true, clear_accum = true);
}
END
  tilec k.tile --target haswell --emit asm -o narrow.s
  expect_text narrow.s pmaddubsw
  tilec k.tile --target haswell -D T=i8 --emit asm -o wide.s
  expect_no_text wide.s pmaddubsw
}

test_small_tables_stay_in_registers() {
  echo 'kernel k(X: nf4[256], out Y: f32[256]) { Y[:] = X[:]; }' >k.tile
  local pair
  for pair in x86-64-v4:vperm haswell:vperm x86-64-v2:pshufb armv8-a:tbl; do
    tilec k.tile --target "${pair%:*}" --emit asm -o k.s
    expect_text k.s "${pair#*:}"
    if grep -E 'gather|pinsr|insertps|ld1.*\]\[|pextr|umov' k.s; then fail "${pair%:*} takes lanes one by one"; fi
  done
}

test_packed_buffers_may_be_narrow() {
  cat >k.tile <<END
kernel k<T = i4>(N: size, K: size, j: i64, X: i8[4, K], packed W: T[N, K], packed S: e8m0[N], packed L: T[N, 5], out Y: f32[4, N]) {
  for n in 0..N step 16 {
    var acc: f32[4, 16] = 0;
    for k in 0..K step 32 { gemm(X[:, k:+32], W[n:+16, k:+32], acc, transpose_B = true); }
    Y[:, n:+16] = acc * S[n:+16] + L[n:+16, j];
  }
}
instance listed = k<T = nf4>;
END
  expect_status 0 tilec check k.tile --verify-ir j=3
}

# TARGET MACHINE
check_examples() {
  local name
  require_machine "$2"
  for name in gemv_quantized matmul_fp8 matmul_mxfp4 min_plus posit; do
    tilec "$EXAMPLES/$name.tile" --table "$EXAMPLES/posit.yaml" --table "$EXAMPLES/min_plus.yaml" --target "$1" \
      -o "$name.o" --header "$name.h"
  done
  link_for "$2" "$FIXTURES/examples_main.c" "$EXAMPLES"/{posit,min_plus}.c ./*.o
  run_on "$2"
}

test_examples_are_right() { check_examples native native; }
test_examples_are_right_on_aarch64() { check_examples neoverse-n1 qemu-aarch64:neoverse-n1; }

run_tests
