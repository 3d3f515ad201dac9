#!/bin/bash
# Runs the matrix products of dsl-examples, and one for each table entry, on every target: natively where
# this processor can, and under Bochs or qemu. Also how an object picks its variant or refuses a processor.
source tests/support/cli.sh
source tests/emulation/machines.sh

# TARGET: prints the directory that has its objects, and products.def to list their kernels.
objects_for() (
  mkdir -p "$CACHE/$1"
  cd "$CACHE/$1" || exit
  pwd
  [[ -f products.def ]] && exit
  local name a b c flags
  cat >list <<END
PRODUCT(matmul, f32, f32, f32, 0)
PRODUCT(matmul_f64, f64, f64, f64, 0)
PRODUCT(matmul_f16, f16, f16, f32, 0)
PRODUCT(matmul_bf16, bf16, bf16, f32, 0)
PRODUCT(matmul_i8, i8, i8, i32, 0)
PRODUCT(matmul_u8i8, u8, i8, i32, PRODUCT_TRANSPOSES_B)
PRODUCT(loops_u8i8, u8, i8, i32, PRODUCT_TRANSPOSES_B | PRODUCT_ACCUMULATES)
PRODUCT(matmul_2of4, f32, f32, f32, PRODUCT_IS_SPARSE)
PRODUCT(matmul_2of4_f16, f16, f16, f32, PRODUCT_IS_SPARSE)
PRODUCT(matmul_2of4_i8, i8, i8, i32, PRODUCT_IS_SPARSE)
END
  cat "$ROOT"/dsl-examples/{matmul,matmul_2of4,linear}.tile "$ROOT"/tests/kernels/matmul_{u8i8,q4}.tile >products.tile
  while read -r name _ a b c _; do
    print_kernel "$name" "$name" "$a" "$b" "$c" square 3 >>products.tile
    flags=0
    [[ $name != dot_16x4_avx512* && $name != dot_8x4_avx2* ]] || flags=PRODUCT_LIMITS_B
    echo "PRODUCT($name, $a, $b, $c, $flags)" >>list
  done < <(entries_of "$1")
  tilec products.tile --target "$1" -o products.o 2>messages || { cat messages >&2 && exit 1; }
  mv list products.def
)

# TARGET MACHINE [SED_SCRIPT]: links its products as ./program. The script edits their list.
link_products() {
  local objects
  require_machine "$2"
  objects=$(objects_for "$1")
  sed "${3:-}" "$objects/products.def" >products.def
  link_for "$2" "$EMULATION"/{products,packed}.c "$ROOT/tests/support/product.c" "$objects/products.o"
}

expect_right() {
  link_products "$@"
  expect_status 0 run_on "$2"
}

# TARGET FLAG...: the flags are those that /proc/cpuinfo must show.
expect_right_natively() {
  require_processor "${@:2}"
  expect_right "$1" native
}

expect_right_if_exhaustive() {
  [[ -n ${EXHAUSTIVE:-} ]] || skip "$1 differs from haswell only in tuning, and runs only with EXHAUSTIVE=1"
  expect_right "$@"
}

test_native() { expect_right_natively native; }
test_native_x86_64() { expect_right_natively x86-64 sse2; }
test_native_x86_64_v3() { expect_right_natively x86-64-v3 avx2; }
test_native_alderlake() { expect_right_natively alderlake avx_vnni gfni; }
test_native_x86_64_v4() { expect_right_natively x86-64-v4 avx512vl; }
test_native_cascadelake() { expect_right_natively cascadelake avx512_vnni; }
test_native_znver4() { expect_right_natively znver4 avx512_bf16 avx512_vbmi2; }
test_native_sapphirerapids() { expect_right_natively sapphirerapids amx_int8 amx_bf16 avx512_fp16 avx_vnni; }

test_qemu_x86_64() { expect_right x86-64 qemu-x86_64:Opteron_G1; }
test_qemu_x86_64_v2() { expect_right x86-64-v2 qemu-x86_64:Nehalem; }
test_qemu_haswell() { expect_right haswell qemu-x86_64:Haswell; }
test_qemu_znver2() { expect_right_if_exhaustive znver2 qemu-x86_64:EPYC-Rome; }
test_qemu_znver3() { expect_right_if_exhaustive znver3 qemu-x86_64:EPYC-Milan; }
test_qemu_armv8_a() { expect_right armv8-a qemu-aarch64:cortex-a53; }
test_qemu_neoverse_n1() { expect_right neoverse-n1 qemu-aarch64:neoverse-n1; }
test_qemu_neoverse_v1() { expect_right neoverse-v1 qemu-aarch64:max; }

test_bochs_x86_64_v4() { expect_right x86-64-v4 bochs:corei7_skylake_x; }
test_bochs_skylake_avx512() { expect_right skylake-avx512 bochs:corei7_skylake_x; }
test_bochs_cascadelake() { expect_right cascadelake bochs:tigerlake; }
test_bochs_alderlake() { expect_right alderlake bochs:arrow_lake; }
# Bochs 3.0 multiplies the signed bytes of tiles as if they were unsigned.
test_bochs_sapphirerapids() { expect_right sapphirerapids bochs:sapphire_rapids 's/)$/ | PRODUCT_AVOIDS_SIGN)/'; }

# It also scales the short displacement of vdpbf16ps wrongly, so the code is assembled with long ones.
test_bochs_znver4() {
  local objects
  require_machine bochs:sapphire_rapids
  objects=$(objects_for znver4)
  cp "$objects/products.def" .
  tilec "$objects/products.tile" --target znver4 --emit asm -o - | sed 's/vdpbf16ps/{disp32} &/' >products.s
  link_for bochs:sapphire_rapids "$EMULATION"/{products,packed}.c "$ROOT/tests/support/product.c" products.s
  expect_status 0 run_on bochs:sapphire_rapids
}

test_the_checker_sees_an_instruction_saturate() {
  link_products x86-64-v3 qemu-x86_64:Haswell '/dot_8x4_avx2/!d; s/PRODUCT_LIMITS_B/0/'
  expect_status 1 run_on qemu-x86_64:Haswell
  expect_text stdout 'an element is wrong'
}

# TARGET MACHINE FEATURE
expect_refusal() {
  link_products "$1" "$2"
  expect_status 2 run_on "$2"
  expect_text stdout "target $1 needs $3"
}

test_refusal_of_avx() { expect_refusal x86-64-v3 qemu-x86_64:Nehalem avx; }
test_refusal_when_the_system_does_not_save_vectors() { expect_refusal x86-64-v3 qemu-x86_64:Haswell,-xsave avx; }
test_refusal_of_avx512() { expect_refusal x86-64-v4 qemu-x86_64:Haswell avx512f; }
test_refusal_of_vnni() { expect_refusal cascadelake bochs:corei7_skylake_x avx512vnni; }
test_refusal_of_an_arm_extension() { expect_refusal neoverse-v1 qemu-aarch64:neoverse-n1 fp16fml; }

# TARGETS MACHINE: links variant.c with its kernel.
link_variant() {
  require_machine "$2"
  tilec "$EMULATION/variant.tile" --target "$1" -o variant.o
  link_for "$2" "$EMULATION/variant.c" variant.o -Wl,--wrap=tile_rt_select
}

# MACHINE OUTPUT
expect_variant() {
  expect_status 0 run_on "$1"
  expect_equal "$(cat stdout)" "$2"
}

test_portable_picks_the_best_variant() {
  [[ $(uname -m) == x86_64 ]] || skip "'portable' is for the host's architecture"
  link_variant portable qemu-x86_64:Haswell
  expect_variant qemu-x86_64:Nehalem x86-64
  expect_variant qemu-x86_64:Haswell x86-64-v3
  expect_variant qemu-x86_64:Haswell,-fma x86-64
  TILE_TARGET=x86-64 expect_variant qemu-x86_64:Haswell x86-64
  TILE_TARGET=cascadelake expect_status 2 run_on qemu-x86_64:Haswell
  expect_text stdout 'target cascadelake needs avx512f'
}

test_an_arm_object_picks_the_best_variant() {
  link_variant armv8-a,neoverse-v1,neoverse-n1 qemu-aarch64:max
  expect_variant qemu-aarch64:cortex-a53 armv8-a
  expect_variant qemu-aarch64:neoverse-n1 neoverse-n1
  expect_variant qemu-aarch64:max neoverse-v1
  TILE_TARGET=armv8-a expect_variant qemu-aarch64:max armv8-a
}

run_tests
