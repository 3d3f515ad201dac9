#!/bin/bash
# A user's project, built through pkg-config, CMake and tile.mk. It uses the installation under INSTALLATION,
# or else one of this build that has been moved to a path with a space.
source tests/support/cli.sh
source tests/support/installation.sh

unset MAKEFLAGS MAKELEVEL CFLAGS LDFLAGS
if [[ -z ${INSTALLATION:-} ]]; then
  home=$(mktemp -d)
  trap 'rm -rf "$home"' EXIT
  INSTALLATION="$home/moved here"
  project_make install PREFIX="$home/first" >/dev/null && mv "$home/first" "$INSTALLATION"
fi
PATH=${PATH#"$BUILD/bin:"}
export PKG_CONFIG_PATH=$INSTALLATION/lib/pkgconfig CMAKE_PREFIX_PATH=$INSTALLATION

BASELINE=x86-64
[[ $(uname -m) == x86_64 ]] || BASELINE=armv8-a

# The program prints GAIN + STEP + OFFSET, then the table's last value, then why a call was refused.
write_project() {
  mkdir -p 'my project/kernels' 'my project/more [imports=1]'
  cd 'my project'
  echo 'const OFFSET = 10;' >'more [imports=1]/offset.tile'
  echo 'datatypes: [{name: level, bits: 2, decodes_to: f32, values: [0, 1, 2, 30]}]' >levels.yaml
  echo "{version: 1, records: [{kernel: shift, target: $BASELINE, settings: {GAIN: 1}}]}" >tuned.yaml
  cat >kernels/shift.tile <<'END'
import "offset.tile";
kernel shift<STEP = 1, GAIN = 0>(N: size, X: i32[N], out Y: i32[N]) {
  parallel n in 0..N { Y[n] = X[n] * GAIN + STEP + OFFSET; }
}
END
  echo 'kernel decode<STEP = 1>(X: level[4], out Y: f32[1]) { Y[0] = f32(X[0]); }' >kernels/decode.tile
  cat >app.c <<'END'
#include "decode.h"
#include "shift.h"
#include <stdio.h>
#include <tile.h>
int main(void) {
  int32_t one = 1, sum;
  uint8_t code = 3;
  float level;
  if (tile_set_threads(2) || my_shift(1, &one, &sum) || my_decode(&code, &level) || !my_shift(-1, &one, &sum)) return 1;
  printf("%d %g %s\n", sum, level, *tile_last_error() ? "refused" : "silent");
}
END
  cat >csr.c <<'END'
#include <stdio.h>
#include <stdlib.h>
#include <tile_sparse.h>
int main(void) {
  int32_t offsets[] = {0, 1}, column = 0;
  float a = 6, b = 7, c, alpha = 1, beta = 0;
  tile_spmm_args args = {.a = {.rows = 1, .cols = 1, .nnz = 1, .offsets = offsets, .columns = &column, .values = &a},
                         .b = {.rows = 1, .cols = 1, .ld = 1, .values = &b},
                         .c = {.rows = 1, .cols = 1, .ld = 1, .values = &c}, .alpha = &alpha, .beta = &beta};
  size_t bytes;
  if (tile_spmm_buffer_size(&args, &bytes) || tile_spmm(&args, malloc(bytes), bytes)) return 1;
  printf("%g\n", c);
}
END
  # A refused call needs no GPU.
  echo 'kernel twice(N: size, inout X: f32[N]) { parallel n in 0..N step 128 { X[n:+128] *= 2; } }' >twice.tile
  cat >gpu.c <<'END'
#include "twice.h"
#include <tile_cuda.h>
int main(void) { return tile_cuda_get_stream() || twice(-1, 0) == TILE_OK || !*tile_last_error(); }
END
}

# Only the directory of the kernels knows the package. LANGUAGE MAIN KIND
write_cmake_lists() {
  cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.20)
project(app $1)
add_subdirectory(kernels)
add_executable(app $2)
target_link_libraries(app PRIVATE kernels)
END
  cat >kernels/CMakeLists.txt <<END
find_package(Tile REQUIRED)
tile_add_library(kernels $3 shift.tile decode.tile TARGETS $BASELINE PREFIX my_ TUNING ../tuned.yaml
  DEFINES STEP=100 TABLES ../levels.yaml IMPORT_DIRECTORIES "../more [imports=1]")
target_link_libraries(kernels -ldl)
END
}

# PROGRAM BUILD_COMMAND...
expect_rebuilds() {
  local program=$1
  shift
  expect_status 0 "$@"
  expect_equal "$("$program")" '111 30 refused'
  expect_status 0 "$@"
  expect_no_text stdout shift

  echo 'const OFFSET = 20;' >'more [imports=1]/offset.tile'
  expect_status 0 "$@"
  expect_no_text stdout decode.tile
  expect_equal "$("$program")" '121 30 refused'

  sed -i s/30/40/ levels.yaml
  expect_status 0 "$@"
  expect_equal "$("$program")" '121 40 refused'

  sed -i 's/^import.*/const OFFSET = 50;/' kernels/shift.tile
  rm 'more [imports=1]/offset.tile'
  expect_status 0 "$@"
  expect_equal "$("$program")" '151 40 refused'

  sed -i 's/GAIN: 1/GAIN: 2/' tuned.yaml
  expect_status 0 "$@"
  expect_equal "$("$program")" '152 40 refused'
}

test_pkg_config() {
  write_project
  local kernel
  # pkg-config escapes spaces for a shell to read, as make's is.
  for kernel in shift decode; do
    eval "$(pkg-config --variable=tilec tile)" kernels/$kernel.tile -I "'more [imports=1]'" --table levels.yaml \
      --prefix my_ -o $kernel.o --header $kernel.h
  done
  eval "$CC app.c shift.o decode.o $(pkg-config --cflags --libs tile) -o app"
  expect_equal "$(./app)" '11 30 refused'
  eval "$CC csr.c $(pkg-config --cflags --libs tile-sparse) -o csr"
  expect_equal "$(./csr)" 42
  "$INSTALLATION/bin/tilec" twice.tile --target sm_80 -o twice.o --header twice.h
  eval "$CC gpu.c twice.o $(pkg-config --cflags --libs tile-cuda) -o gpu"
  ./gpu
  expect_equal "tilec $(pkg-config --modversion tile)" "$("$INSTALLATION/bin/tilec" --version)"
}

test_make() {
  write_project
  cat >Makefile <<'END'
TILE_OUTPUT = out
include $(shell pkg-config --variable=makefile tile)
TILEFLAGS = -I 'more [imports=1]' --table levels.yaml --prefix my_ -D STEP=100 --target $(TARGET) --tuning tuned.yaml
CPPFLAGS += $(TILE_CFLAGS) -Iout/kernels
app: app.o out/kernels/shift.o out/kernels/decode.o
	$(CC) $^ $(TILE_LIBS) -o $@
app.o: out/kernels/shift.h out/kernels/decode.h
csr: LDLIBS = $(TILE_SPARSE_LIBS)
gpu: out/twice.o
gpu: LDLIBS = $(TILE_CUDA_LIBS)
out/twice.o out/twice.h: TILEFLAGS = --target sm_80
END
  expect_rebuilds ./app make TARGET=$BASELINE
  expect_status 0 make csr gpu
  ./gpu
  expect_equal "$(./csr)" 42
}

test_cmake_with_make_a_static_library_and_only_c() {
  require_tools cmake
  write_project
  write_cmake_lists C app.c ''
  echo 'find_package(Tile REQUIRED COMPONENTS sparse)
add_executable(csr csr.c)
target_link_libraries(csr Tile::sparse)
tile_add_library(twice SHARED twice.tile TARGETS sm_80)
add_executable(gpu gpu.c)
target_link_libraries(gpu twice)
add_custom_target(m)' >>CMakeLists.txt
  expect_status 0 cmake -B out -G 'Unix Makefiles'
  expect_rebuilds out/app cmake --build out
  expect_equal "$(out/csr)" 42
  out/gpu
}

test_cmake_with_ninja_a_shared_library_and_only_cxx() {
  require_tools cmake ninja c++
  write_project
  mv app.c app.cpp
  write_cmake_lists CXX app.cpp SHARED
  echo 'install(TARGETS kernels)' >>kernels/CMakeLists.txt
  expect_status 0 cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Debug
  expect_rebuilds out/app cmake --build out
  nm --defined-only out/app >symbols
  expect_no_text symbols tile_
  readelf --debug-dump=decodedline out/kernels/libkernels.so >lines
  expect_text lines shift.tile
  expect_status 0 cmake --install out --prefix theirs
  expect_text theirs/include/shift.h my_shift
}

# COMPLAINT COMMANDS
expect_cmake_error() {
  printf 'cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n%b\n' "$2" >CMakeLists.txt
  rm -rf out
  expect_status 1 cmake -B out
  tr -s ' \n' ' ' <stderr >complaint
  expect_text complaint "$1"
}

test_cmake_names_mistakes() {
  require_tools cmake
  local found
  found="find_package(Tile $(pkg-config --modversion tile) EXACT REQUIRED)\n"
  expect_cmake_error 'compatible with requested version "99"' 'find_package(Tile 99 REQUIRED)'
  expect_cmake_error "no component 'dense'" 'find_package(Tile REQUIRED COMPONENTS dense)'
  expect_cmake_error 'needs a .tile file' "$found tile_add_library(k TARGETS native k.tile)"
  expect_cmake_error 'the language C or CXX' "$found tile_add_library(k k.tile)"
  expect_cmake_error 'two files are called k.tile' "$found enable_language(C)\ntile_add_library(k a/k.tile b/k.tile)"
}

run_tests
