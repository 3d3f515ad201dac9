#!/bin/bash
# Each target's code has its best instruction, and no loop that issues an entry spills. Each entry is tried
# with a sample of policies and values of k_pack; with EXHAUSTIVE=1, with all 24. ENTRIES is a pattern
# that picks entries.
source tests/support/cli.sh
source tests/emulation/machines.sh

POLICIES=(square full_row full_col)

# TARGET INSTRUCTION: for the kernels in ./product.tile.
expect_clean() {
  local arch
  arch=$(arch_of "$1")
  require_tools "$(cross_tool "$arch" objdump)"
  expect_status 0 tilec product.tile --target "$1" -o "$1.o"
  expect_clean_loops "$1.o" "$arch" "$2"
}

test_every_entry_is_listed() {
  tilec intrinsics | awk 'NR > 1 { print $1 }' >shipped
  tilec intrinsics | awk 'NR > 1 && $2 != "nvptx64" { print $1 }' | sort >for_processors
  awk '!/^#/ { print $1 }' "$EMULATION/entries.txt" | sort | diff for_processors -
  while read -r name; do expect_text "$ROOT/docs/tables.md" "\`$name\`"; done <shipped
}

test_no_entry_spills() {
  local name target a b c instruction choice turn=0 status=0
  while read -r name target a b c instruction; do
    for ((choice = 0; choice < 24; choice++)); do
      [[ -n ${EXHAUSTIVE:-} ]] || ((choice == turn % 24 || choice == (turn + 13) % 24)) || continue
      print_kernel product "$name" "$a" "$b" "$c" "${POLICIES[choice % 3]}" $((choice % 8 + 1)) >product.tile
      (expect_clean "$target" "$instruction") && continue
      status=$?
      ((status != SKIP_STATUS)) || exit "$status"
      grep gemm product.tile
    done
    turn=$((turn + 1))
  done < <(grep -v '^#' "$EMULATION/entries.txt" | grep -E "${ENTRIES:-.}")
  ((status == 0))
}

# A B C [TARGET INSTRUCTION]...: with the choice of the entry left to tilec.
expect_best() {
  local types=("$1" "$2" "$3") k_pack
  shift 3
  while (($#)); do
    for k_pack in chosen ${EXHAUSTIVE:+1 2 3 4 5 6 7 8}; do
      print_kernel product any "${types[@]}" square "$k_pack" |
        sed 's/, intrinsic = "any"//; s/, k_pack = chosen//' >product.tile
      expect_clean "$1" "$2"
    done
    shift 2
  done
}

test_the_best_instruction_for_f32() {
  expect_best f32 f32 f32 x86-64 mulps haswell 'vfmadd.*ymm' znver3 'vfmadd.*ymm' \
    sapphirerapids 'vfmadd.*zmm' armv8-a fmla
}

test_the_best_instruction_for_u8_by_i8() {
  expect_best u8 i8 i32 x86-64-v2 pmaddwd haswell 'vpmaddwd.*ymm' znver2 'vpmaddwd.*ymm' znver3 'vpmaddwd.*ymm' \
    alderlake 'vpdpbusd.*ymm' skylake-avx512 'vpmaddwd.*zmm' cascadelake 'vpdpbusd.*zmm' \
    icelake-server 'vpdpbusd.*zmm' znver4 'vpdpbusd.*zmm' sapphirerapids tdpbusd \
    armv8-a smlal neoverse-n1 '[su]dot' neoverse-v1 usmmla
}

test_the_best_instruction_for_i8_by_i8() {
  expect_best i8 i8 i32 cascadelake vpdpbusd sapphirerapids tdpbssd neoverse-n1 sdot neoverse-v1 '\tsmmla'
}

test_the_best_instruction_for_bf16() {
  expect_best bf16 bf16 f32 cascadelake 'vfmadd.*zmm' znver4 vdpbf16ps neoverse-v1 bfmmla sapphirerapids tdpbf16ps
  expect_text listing ldtilecfg
}

# LLVM drops this move when it spills a mask, which turns on lanes that lie outside the buffer.
test_no_mask_is_widened_by_a_move() {
  local type lanes
  for type in u8 i16 f32; do
    for lanes in 2 3 5 7 8 9 12; do
      cat <<END
kernel copy_${type}_$lanes(N: size, R: size, X: ${type}[N % 6, $lanes], Z: u64[N % 6, $lanes], inout Y: ${type}[N % 6, $lanes]) {
  parallel n in 0..N {
    for r in 0..R {
      Y[n, :] = X[r, :];
      Y[n, :] = $type(Z[r, :]);
    }
  }
}
END
    done
  done >masks.tile
  expect_status 0 tilec masks.tile --target x86-64-v4 --emit asm -o masks.s
  expect_text masks.s '{%k'
  if grep -E 'kmovb\s+%k[0-7], %k' masks.s; then fail "a mask is widened by a move"; fi
}

test_a_spill_is_seen() {
  cat >greedy.yaml <<END
targets: [{name: greedy, extends: haswell, vector_registers: 32}]
END
  require_tools "$(cross_tool x86_64 objdump)"
  print_kernel product madd_f32_avx2 f32 f32 f32 square 1 >product.tile
  tilec product.tile --table greedy.yaml --target greedy -o greedy.o
  if (expect_clean_loops greedy.o x86_64 vfmadd >report); then fail "32 accumulators fit in 16 registers"; fi
  expect_text report 'spills in a loop'
}

run_tests
