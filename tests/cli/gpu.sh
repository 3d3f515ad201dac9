# shellcheck shell=bash
# The GPU targets from start to end, with no GPU: in tilec's simulation, through ptxas where it is installed, and as
# objects that a mock driver runs.
source tests/support/cli.sh
source tests/gpu/examples.sh

EXAMPLES=$ROOT/dsl-examples
LARGE=(-D BM=128 -D BN=128 -D BK=64)
SMALL=(BM=24 BN=16 BK=32 BQ=24 BP=24 BC=16 BF=16 BLOCKS=1 D=16)
PATH=$PATH:/usr/local/cuda/bin

on_mock() { LD_LIBRARY_PATH=$BUILD/gpu/mock "$@"; }

# FILE ARGUMENT...
expect_simulated() {
  expect_status 0 tilec check "$@" --target sm_80 --verify-ir
  expect_text stdout 'agree with the interpreter, in simulation'
}

# Each of these is five calls. The first sizes have whole, aligned tiles and more iterations than slots.
test_products_are_right_in_simulation() {
  expect_simulated "$EXAMPLES/matmul.tile" "${LARGE[@]}" --kernel matmul_f16 M=129 N=128 K=200
  expect_simulated "$EXAMPLES/matmul_2of4.tile" "${LARGE[@]}" --kernel matmul_2of4_f16 M=128 N=8 K=192
  expect_simulated "$EXAMPLES/matmul.tile" -D BM=24 -D BN=20 -D BK=12 M=25 N=23 K=40
  expect_simulated "$EXAMPLES/matmul_2of4.tile" -D BM=24 -D BN=20 -D BK=24 M=25 N=23 K=52
}

test_attention_and_softmax_are_right_in_simulation() {
  expect_simulated "$EXAMPLES/softmax.tile"
  expect_simulated "$EXAMPLES/attention.tile" --kernel attention_causal -D BQ=24 -D BK=16 -D D=16 H=2 S=37
  expect_simulated "$EXAMPLES/gpu/attention_f16.tile" -D BQ=32 -D BK=16 -D D=16 H=1 S=67
}

test_corners_are_right_in_simulation() {
  expect_simulated "$ROOT/tests/gpu/corners.tile"
}

test_random_programs_are_right_in_simulation() {
  expect_status 0 "$BUILD/tests/generator" --target sm_80 --ir --count 12
}

test_ptx_has_the_instructions_that_it_should() {
  expect_status 0 tilec "$EXAMPLES/matmul.tile" --target sm_90a -D BM=32 -D BN=32 -D BK=64 --emit asm -o matmul.ptx
  expect_text matmul.ptx '.target sm_90a'
  expect_no_text matmul.ptx tf32
  expect_no_text matmul.ptx .local
  local instruction
  for instruction in cp.async.cg.shared.global ldmatrix.sync.aligned.m8n8.x4 fma.rn.f32 fma.rn.f64 \
    m16n8k16.row.col.f32.{f16,bf16} m16n8k32.row.col.s32.s8.s8; do
    expect_text matmul.ptx "$instruction"
  done
  expect_status 0 tilec "$EXAMPLES/softmax.tile" --target sm_80 --emit asm
  expect_text stdout shfl.sync
  grep -Eq 'ld.global.v(4.[bf]32|2.b64)' stdout
}

test_tensor_core_products_do_not_spill() {
  require_tools ptxas
  local file
  for file in matmul matmul_2of4; do
    expect_status 0 tilec "$EXAMPLES/$file.tile" "${LARGE[@]}" --target sm_80 --emit asm -o product.ptx
    expect_status 0 ptxas -v -arch=sm_80 -e "${file}_f16_task0,${file}_i8_task0" product.ptx -o product.cubin
    expect_equal "$(grep -c ' 0 bytes stack frame, 0 bytes spill stores' stderr)" 2
  done
  expect_text product.ptx mma.sp
}

# With one row of instructions, a warp would read more from shared memory than it does for a dense product.
test_a_sparse_product_uses_each_fragment_of_b_twice() {
  expect_status 0 tilec explain "$EXAMPLES/matmul_2of4.tile" "${LARGE[@]}" --kernel matmul_2of4_f16 --target sm_80
  expect_text stdout 'each warp issues 2 x 8 of mma_sp_f16'
}

# The targets take turns.
test_ptxas_takes_every_example_and_entry() {
  require_tools ptxas
  examples_copy
  entries_write
  local file targets=(sm_80 sm_90a) turn=0 target
  for file in *.tile; do
    target=${targets[turn++ % 2]}
    settings_choose "$file" "${SMALL[@]}"
    expect_status 0 tilec "$file" "${defines[@]}" --target "$target" --emit asm -o example.ptx
    expect_status 0 ptxas -O0 --warning-as-error -arch="$target" example.ptx -o example.cubin
  done
}

test_objects_give_what_the_cpu_does() {
  cp "$EXAMPLES"/{matmul,matmul_2of4,softmax,top_k,split_k,linear}.tile "$EXAMPLES"/gpu/*.tile "$ROOT/tests/gpu/corners.tile" .
  sed -i '/^instance.*\(64\|bf16\|causal\)/d' ./*.tile
  local file
  for file in *.tile; do recording_make "$file" sm_80 100 "${SMALL[@]}"; done
  check_link check
  expect_status 0 on_mock ./check
  grep -Eq '^matmul_2of4_i8: 2 of 2 calls agree' stdout

  # The check can fail: here f32 products become sums.
  sed 's/fma\.rn\.f32/add.rn.f32/g' check >broken
  chmod +x broken
  expect_status 1 on_mock ./broken
  expect_text stdout 'FAIL matmul with'
}

# TARGETS
host_build() {
  expect_status 0 tilec "$ROOT/tests/gpu/host.tile" --target "$1" -o kernels.o --header kernels.h
  "$CC" -Wall -Werror -I"$ROOT/runtime" -include kernels.h "$ROOT"/tests/gpu/{host,device}.c kernels.o \
    -L"$BUILD/lib" -ltile_cuda -ldl -lpthread -lm -o host
}

# LINE...: the output's last lines.
expect_ending() { expect_equal "$(tail -n $# stdout)" "$(printf '%s\n' "$@")"; }

test_arguments_are_checked_before_the_driver_is_needed() {
  host_build sm_80
  expect_equal "$(nm --defined-only -g kernels.o | awk '{ print $3 }' | xargs)" 'count many scale turn'
  MOCK_FAIL=cuInit expect_status 0 on_mock ./host checks
  expect_equal "$(cut -d : -f 1 stdout | xargs)" 'status 1 status 1 status 4 status 2'
  expect_ending 'status 2: there is no GPU to use: no device (CUDA error 100)'

  # A library that cannot be loaded stands for none, also on a machine that has one.
  : >libcuda.so.1
  LD_LIBRARY_PATH=$PWD expect_status 0 ./host checks
  expect_text stdout 'status 2: there is no CUDA driver'
  "$CC" -shared -x c /dev/null -o libcuda.so.1
  LD_LIBRARY_PATH=$PWD expect_status 77 ./host scale
  expect_text stdout 'the CUDA driver is too old: it has no cuInit'
}

test_calls_go_through_the_driver() {
  host_build sm_80
  MOCK_LOG=1 expect_status 0 on_mock ./host scale
  expect_ending 'status 0' '-13 -17 -21'
  expect_equal "$(grep -c cuLibraryLoadData stdout) $(grep -c Synchronize stdout)" '1 1'

  MOCK_LOG=1 expect_status 0 on_mock ./host count 3 on_a_stream
  expect_ending 'status 0' '1 1 0 3'
  expect_equal "$(grep -E '^stream| on ' stdout | awk '{ print $NF }' | sort -u | grep -c 0x)" 1
  expect_no_text stdout nil
  expect_status 0 on_mock ./host count 4
  expect_text stdout 'status 4: count: '
  expect_text stdout 'keys[i] < 4'
  expect_ending '7 7 7 7'

  expect_status 0 on_mock ./host many
  expect_ending '2147483647 blocks from 0' '1073741825 blocks from 2147483647' 'status 0'
  expect_status 0 on_mock ./host turn
  expect_ending 'status 0' '2 1'
}

test_failures_of_the_driver_are_statuses() {
  host_build sm_90a
  expect_status 0 on_mock ./host scale
  expect_ending 'status 2: the kernel was compiled for sm_90a, and this GPU is sm_80' '1 2 3'
  export MOCK_CAPABILITY=90
  MOCK_SHARED=101376 expect_status 0 on_mock ./host turn
  expect_text stdout 'status 2: turn_task0 needs 131072 bytes of shared memory, and this GPU has 101376'
  MOCK_FAIL=cuMemAllocAsync expect_status 0 on_mock ./host count 3
  expect_ending 'status 3: cannot allocate scratch memory on the GPU: out of memory (CUDA error 2)' '7 7 7 7'
  local function
  for function in cuLibraryLoadData cuLaunchKernel cuMemsetD8Async cuMemcpyDtoHAsync_v2; do
    MOCK_FAIL=$function expect_status 0 on_mock ./host count 3
    grep -Eq '^status 2: cannot .*: planted error' stdout
  done
}

test_an_object_picks_the_best_target() {
  host_build sm_80,sm_90a
  local capability
  for capability in 80:sm_80 89:sm_80 90:sm_90a 100:sm_80; do
    MOCK_LOG=1 MOCK_CAPABILITY=${capability%:*} expect_status 0 on_mock ./host scale
    grep -qx "cuLibraryLoadData of .target ${capability#*:}" stdout
    expect_ending '-13 -17 -21'
  done
}

test_what_does_not_fit_says_what_would() {
  expect_status 1 tilec "$EXAMPLES/matmul.tile" --target sm_80 -D BM=240 -D BN=256 -D BK=16 --emit loop
  expect_text stderr 'the accumulator f32[240, 256] does not fit the registers of sm_80'
  expect_text stderr 'f32[240, 128] would fit'
  expect_status 0 tilec explain "$EXAMPLES/matmul.tile" --kernel matmul --target sm_80 -D BM=240 -D BN=128 -D BK=16
  expect_status 1 tilec explain "$EXAMPLES/matmul.tile" --kernel matmul --target sm_80 -D BM=128 -D BN=64 -D BK=256
  expect_text stderr 'need 196608 bytes of shared memory, and sm_80 has 166912'
  expect_text stderr 'such as f32[128, 128] in place of this f32[128, 256]'
  expect_status 0 tilec explain "$EXAMPLES/matmul.tile" --kernel matmul --target sm_90a -D BM=128 -D BN=64 -D BK=256
}

test_what_needs_a_processor_is_refused() {
  expect_status 1 tilec "$EXAMPLES/min_plus.tile" --table "$EXAMPLES/min_plus.yaml" --target sm_80
  expect_text stderr 'which sm_80 cannot call'
  expect_status 1 tilec "$EXAMPLES/softmax.tile" --target sm_80,x86-64
  expect_text stderr 'one object cannot hold both'
  expect_status 1 tilec bench "$EXAMPLES/softmax.tile" --target sm_80 M=1 N=1
  expect_text stderr 'only simulates a GPU'
}

# SED-SCRIPT TEXT
expect_table_error() {
  sed -E "$1" "$ROOT/intrinsics/nvidia.yaml" >mine.yaml
  expect_status 1 tilec intrinsics --table mine.yaml
  grep -Eq "^mine.yaml:[0-9]+:[0-9]+: error: .*$2" stderr || fail "no '$2' in: $(cat stderr)"
}

test_mistakes_in_fragments_are_located() {
  expect_table_error 's/reg\(2\)@2, lane/reg(2)@4, lane/' 'without gaps'
  expect_table_error 's/c: \[\[lane\(8\)\]/c: [[lane(4)]/' "of 'c' must cover 8 x 16"
  expect_table_error 's/a: \[\[lane\(8\)\]/a: [[warp(8)]/' 'expected a factor'
  expect_table_error 's/\[reg\(4\)\], \[lane\(4\)\]\]/[reg(4)]]/' 'must have 32 lanes'
}

run_tests
