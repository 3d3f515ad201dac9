# shellcheck shell=bash
# The examples and the table's entries as a GPU takes them, for tests/cli/gpu.sh and `make gpu-check`. It needs ROOT,
# BUILD and CC, and tilec on the PATH.

# Copies the examples here. Those that call C are left out, and so are instances that fix a CPU's large tiles.
examples_copy() {
  local file name
  for file in "$ROOT"/dsl-examples/*.tile "$ROOT"/dsl-examples/gpu/*.tile; do
    name=${file##*/}
    [[ -e ${file%.tile}.yaml ]] || sed -Ez 's/\ninstance[^;]*[<, ]B[MNK] = [0-9]{3}[^;]*;//g' "$file" >"$name"
  done
}

# Writes entries.tile, which has a product for each of the GPU's entries.
entries_write() {
  local name arch m n k c a b
  tilec intrinsics | while read -r name arch m _ n _ k c _ a _ b _; do
    [[ $arch == nvptx64 ]] || continue
    local operands="A: ${a}[M, K]" product="gemm(A[m:+BM, k:+BK]"
    if [[ $name == *_sp_* ]]; then
      operands="A: ${a}[M, K / 2], E: u8[M, ceil_div(K, 8)]"
      product="gemm_sp(A[m:+BM, k / 2:+BK / 2], E[m:+BM, k / 8:+BK / 8]"
    fi
    cat <<END
kernel $name<BM = $((2 * m)), BN = $((2 * n)), BK = $((2 * k))>(
    M: size, N: size, K: size, $operands, B: ${b}[N, K], out C: ${c}[M, N]) {
  require K % 4 == 0;
  parallel m in 0..M step BM, n in 0..N step BN {
    var acc: ${c}[BM, BN] = 0;
    for k in 0..K step BK { $product, B[n:+BN, k:+BK], acc, transpose_B = true, intrinsic = "$name"); }
    C[m:+BM, n:+BN] = acc;
  }
}
END
  done >entries.tile
}

# FILE SETTING=VALUE...: sets `settings` to those that the file has, and `defines` to the same as flags.
settings_choose() {
  local file=$1 setting
  shift
  settings=() defines=()
  for setting; do
    if [[ $file == entries.tile ]] || ! grep -q "[<, ]${setting%=*} = " "$file"; then continue; fi
    settings+=("$setting")
    defines+=(-D "$setting")
  done
}

# FILE TARGETS EVERY SETTING=VALUE...: compiles the file, and records calls of it as tests/gpu/record.c says.
recording_make() {
  local file=$1 prefix=${1%.tile}__ targets=$2 every=$3
  shift 3
  settings_choose "$file" "$@"
  tilec "$file" "${defines[@]}" --target "$targets" --prefix "$prefix" -o "$prefix.o" --header "$prefix.h"
  sed -E 's/, intrinsic = "[a-z0-9_]+"//' "$file" >"$prefix.cpu"
  "$BUILD/tests/gpu_record" "$prefix" "$prefix.calls" "$prefix.cpu" "$every" "${settings[@]}" >"${prefix}calls.c"
}

# PROGRAM: links tests/gpu/check.c with the recordings that are here.
check_link() {
  local names=(*__calls.c)
  names=("${names[@]/%calls.c/recording}")
  {
    echo '#include "calls.h"'
    printf 'extern const Recording %s;\n' "${names[@]}"
    echo "const Recording *const recordings[] = {$(printf '&%s, ' "${names[@]}") 0};"
  } >recordings.c
  "$CC" -std=gnu11 -I. -I"$ROOT/tests/gpu" -I"$ROOT/runtime" "$ROOT"/tests/gpu/{check,device}.c recordings.c ./*__calls.c \
    ./*__.o -L"$BUILD/lib" -ltile_cuda -ldl -lpthread -lm -o "$1"
}
