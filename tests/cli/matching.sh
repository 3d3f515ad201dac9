# shellcheck shell=bash
# Users' table entries from start to end: tilec intrinsics, tilec explain and tilec targets.
source tests/support/cli.sh

ODD=$ROOT/tests/tables/odd.yaml

# A_TYPE B_TYPE C_TYPE [OPTIONS]: writes k.tile.
write_product() {
  cat >k.tile <<EOF
kernel product(M: size, N: size, K: size, A: $1[M, K], B: $2[K, N], out C: $3[M, N]) {
  parallel m in 0..M step 20, n in 0..N step 32 {
    var acc: $3[20, 32] = 0;
    for k in 0..K step 16 { gemm(A[m:+20, k:+16], B[k:+16, n:+32], acc${4:-}); }
    C[m:+20, n:+32] = acc;
  }
}
EOF
}

# ENTRY SED_SCRIPT: the entry must fail once the script has changed the table.
expect_caught() {
  sed "$2" "$ODD" >bug.yaml
  if cmp -s "$ODD" bug.yaml; then fail "'$2' planted nothing"; fi
  expect_status 1 tilec intrinsics --verify --table bug.yaml "$1"
  expect_text stdout FAILED
  expect_text stderr "'$1' does not compute its description"
}

test_every_entry_is_verified_or_listed() {
  expect_status 0 tilec intrinsics --table "$ODD"
  tail -n +2 stdout | cut -d ' ' -f 1 >listed
  grep -Eq '^outer_5x3 +any +5 x 3 x 1 +f32 \+= f32 \* f32' stdout
  expect_status 0 tilec intrinsics --verify --table "$ODD"
  expect_equal "$(grep -E ' (ok|not run): ' stdout | cut -d ' ' -f 1)" "$(cat listed)"
  grep -Eq '^split_2x2x4 +ok' stdout
  grep -q 'not run: it is for' stdout
}

test_a_fast_user_entry_is_used() {
  sed 's/cycles: 1000/cycles: 0.1/' "$ODD" >fast.yaml
  write_product f32 f32 f32
  expect_status 0 tilec explain k.tile --table fast.yaml
  expect_text stdout "k.tile:4:29: product of 20 x 32 x 16, f32 by f32 into f32"
  expect_text stdout "uses outer_5x3: 5 x 3 x 1"
  expect_text stdout "not madd_f32_generic: it is slower"
  expect_status 0 tilec check k.tile --table fast.yaml
  # If the entry's text were not what runs, a bug in it would not show.
  sed -i 's/fadd <15/fsub <15/' fast.yaml
  expect_status 1 tilec check k.tile --table fast.yaml
}

test_a_planted_bug_is_shown_with_its_input() {
  expect_caught outer_5x3 's/i32 4, i32 4, i32 4>/i32 4, i32 4, i32 3>/'
  expect_text stdout "element 14 of z is"
  grep -Eq '^ +x = \[([^,]+, ){4}[^,]+\]$' stdout
  grep -Eq '^ +y = \[([^,]+, ){2}[^,]+\]$' stdout
}

test_a_wrong_extension_is_caught() {
  expect_caught deep_4x3 's/sext <3 x i16>/zext <3 x i16>/'
}

test_lost_precision_is_caught() {
  # The last eight bits of each product are cleared.
  expect_caught outer_5x3 's/^\( *\)%s0 = fadd <15 x float> %z, %p0/\1%bits = bitcast <15 x float> %p0 to <15 x i32>\
\1%high = and <15 x i32> %bits, splat (i32 -256)\
\1%cut = bitcast <15 x i32> %high to <15 x float>\
\1%s0 = fadd <15 x float> %z, %cut/'
}

test_flushing_must_be_declared() {
  expect_caught outer_5x3 's/^\( *\)%p0 = fmul <15 x float> %a0, %b0/\1%bits = bitcast <15 x float> %a0 to <15 x i32>\
\1%exponent = and <15 x i32> %bits, splat (i32 2139095040)\
\1%tiny = icmp eq <15 x i32> %exponent, zeroinitializer\
\1%flushed = select <15 x i1> %tiny, <15 x float> zeroinitializer, <15 x float> %a0\
\1%p0 = fmul <15 x float> %flushed, %b0/'
  sed -i 's/^    cycles:/    subnormals: flushed\n&/' bug.yaml
  expect_status 0 tilec intrinsics --verify --table bug.yaml outer_5x3
}

test_a_store_that_ignores_its_stride_is_caught() {
  expect_caught split_2x2x4 's/\(%next = .*\)%stride/\18/'
  expect_text stdout "with its load and store functions"
}

test_an_entry_that_crashes_is_reported() {
  expect_caught split_2x2x4 's/\(%next = .*\)%stride/\11152921504606846976/'
  expect_text stdout "signal"
}

expect_inexact() {
  expect_status 0 tilec intrinsics --verify "$1"
  if grep -q 'not run:' stdout; then skip "this processor cannot run $1"; fi
  sed '/exact_when/d' "$ROOT/intrinsics/x86.yaml" >unmarked.yaml
  expect_status 1 tilec intrinsics --verify --table unmarked.yaml "$1"
  expect_text stdout "is 65534, and the description gives 129540"
  expect_text stdout "a = [255, 255, 255, 255]"
}

test_saturation_needs_exact_when_on_avx512() { expect_inexact dot_16x4_avx512; }
test_saturation_needs_exact_when_on_avx2() { expect_inexact dot_8x4_avx2; }

test_a_named_entry_must_fit_every_target() {
  write_product u8 i8 i32 ', intrinsic = "dot_8x4_avx2"'
  expect_status 0 tilec k.tile --target haswell,cascadelake -o k.o
  expect_equal "$(grep -c 'warning: .* may be inexact' stderr)" 1
  expect_status 1 tilec k.tile --target haswell,x86-64 -o k.o
  expect_text stderr "does not fit: it needs avx2, which x86-64 lacks"
}

test_plain_loops_reach_the_same_instruction() {
  cat >k.tile <<'EOF'
kernel loops(M: size, N: size, K: size, A: u8[M, K], B: i8[N, K], inout C: i32[M, N]) {
  for k in 0..K { for i in 0..M { for j in 0..N { C[i, j] += i32(A[i, k]) * i32(B[j, k]); } } }
}
EOF
  expect_status 0 tilec explain k.tile --target cascadelake,haswell
  expect_equal "$(grep -Eo '^kernel.*|uses [a-z0-9_]+' stdout | tr '\n' ';')" \
    "kernel loops, for cascadelake;uses dot_16x4_vnni;kernel loops, for haswell;uses dot_8x2_avx2;"
  expect_text stdout "k.tile:2:3: these loops are a product, with 'i' for M, 'k' for K, 'j' for N"
  expect_status 0 tilec k.tile --target cascadelake --emit asm -o k.s
  expect_text k.s vpdpbusd
}

# On u8 by u8 this entry shifts B, and the correction is a second product of the same A.
test_a_correction_shares_the_packed_operand() {
  write_product u8 u8 i32 ', intrinsic = "neon_usmmla"'
  expect_status 0 tilec explain k.tile --target neoverse-v1
  expect_text stdout 'with B shifted'
  tilec k.tile --target neoverse-v1 --emit dist -o k.dist
  expect_equal "$(grep -c '= distribute' k.dist)" 3
}

# NAME OPERANDS LOOPS CLANG_FLAG...: prints an entry whose text is all that Clang makes of standard input.
entry_from_c() {
  printf '  - name: %s\n    arch: any\n    cycles: 0.01\n    computes: "kernel f(%s) { %s }"\n    llvm: |\n' "${@:1:3}"
  clang-19 --target=x86_64-linux-gnu -S -emit-llvm "${@:4}" -x c - -o - | sed 's/^/      /'
}

test_text_from_clang_is_taken_whole() {
  require_tools clang-19
  echo intrinsics: >clang.yaml
  entry_from_c wide 'a: f32[2], b: f32[8], inout c: f32[2, 8]' \
    'for i in 0..2 { for j in 0..8 { c[i, j] += a[i] * b[j]; } }' -O2 -g -mcmodel=large -w >>clang.yaml <<'EOF'
#define FLOATS(n) typedef float Floats##n __attribute__((ext_vector_type(n)));
FLOATS(2) FLOATS(8) FLOATS(16)
Floats16 f(Floats2 a, Floats8 b, Floats16 c) { return c + a.s0000000011111111 * b.s0123456701234567; }
EOF
  entry_from_c words 'a: i16[2], b: i16[4, 2], inout c: i32[4]' \
    'for i in 0..4 { for k in 0..2 { c[i] += i32(a[k]) * i32(b[i, k]); } }' -O0 -fwrapv -fshort-wchar >>clang.yaml <<'EOF'
typedef long long Register __attribute__((vector_size(16)));
Register f(int a, Register b, Register c) {
  short __attribute__((vector_size(16))) words = (__typeof__(words))b;
  int __attribute__((vector_size(16))) sums = (__typeof__(sums))c;
  for (int i = 0; i < 4; i++) sums[i] += (short)a * words[2 * i] + (a >> 16) * words[2 * i + 1];
  return (Register)sums;
}
EOF
  expect_text clang.yaml 'byval(<16 x float>)'
  expect_status 0 tilec intrinsics --verify --table clang.yaml wide words
  write_product i16 i16 i32 ', intrinsic = "words"'
  sed 's/kernel product/kernel integers/' k.tile >both.tile
  write_product f32 f32 f32 ', intrinsic = "wide"'
  cat k.tile >>both.tile
  expect_status 0 tilec check both.tile --table clang.yaml
  tilec both.tile --table clang.yaml -g --emit llvm -o both.ll
  expect_no_text both.ll 'Code Model'
  expect_no_text both.ll 'clang version'
}

test_a_redefined_feature_is_checked_with_llvm() {
  write_product f32 f32 f32
  cat >bad.yaml <<'EOF'
features:
  - {name: warp-drive, arch: x86_64, probes: []}
  - {name: fma, arch: x86_64, implies: [avx, soft-float, warp-drive], probes: []}
  - {name: soft-float, arch: x86_64, probes: []}
EOF
  expect_status 1 tilec k.tile --table bad.yaml --target haswell
  expect_equal "$(grep -c error: stderr)" 1
  grep -q '^bad.yaml:[234]:12: error: .*warp-drive' stderr
}

test_an_entry_for_a_gpu_loads() {
  sed 's/arch: any/arch: nvptx64/' "$ODD" >gpu.yaml
  expect_status 0 tilec intrinsics --table gpu.yaml outer_5x3
  expect_text stdout nvptx64
}

test_targets_lists_a_users_row() {
  echo 'targets: [{name: mine, extends: armv8-a, features: [dotprod]}]' >mine.yaml
  expect_status 0 tilec targets --table mine.yaml
  grep -Eq '^mine +aarch64 .*32 x 128 bits.*dotprod' stdout
  grep -Eq '^native .* yes ' stdout
  expect_text stdout "portable stands for"
}

test_an_unknown_entry_is_an_error() {
  expect_status 1 tilec intrinsics dot_16x4_vni
  expect_text stderr "did you mean 'dot_16x4_vnni'?"
}

run_tests
