#!/usr/bin/env bash
# Headers, objects and shared libraries, as C and C++ programs use them.
source tests/support/cli.sh
source tests/support/kernels.sh

STRICT=(-Wall -Wextra -Wpedantic -Wredundant-decls -Werror -fsyntax-only)

# Calls the kernels first and p_second, and prints their results and an error.
write_program() {
  cat >main.c <<'EOF'
#include "first.h"
#include "second.h"
#include <stdio.h>
int main(void) {
  int32_t x[5] = {1, 2, 3, 4, 5}, y[5], z[5];
  if (tile_set_threads(2) || first(5, x, y) || p_second(5, y, z)) return 1;
  printf("%d %d %d\n", y[4], z[4], first(-1, x, y) == TILE_ERR_ARGUMENT && *tile_last_error());
  return 0;
}
EOF
  write_kernel first
  write_kernel second
}

# COMPILER. Two of the objects come from one source, so whatever is private to them has the same names.
link_several_objects() {
  require_tools "$1"
  local CC=$1
  write_program
  tilec first.tile -o first.o --header first.h --target portable
  tilec second.tile -o second.o --header second.h --prefix p_ -D STEP=10 -g
  tilec second.tile -o third.o -g
  expect_equal "$(nm -gj --defined-only first.o)" first
  expect_equal "$(nm -gj --defined-only second.o)" p_second
  local objects=(first.o second.o third.o) mode
  for mode in '-fpie -pie' -no-pie -static; do
    # shellcheck disable=SC2086 # a mode may be two flags
    link_program program $mode main.c "${objects[@]}" -Wl,--fatal-warnings
    expect_equal "$(./program)" '6 16 1'
  done
  ar rc libkernels.a "${objects[@]}"
  link_program program main.c libkernels.a -Wl,--gc-sections
  expect_equal "$(./program)" '6 16 1'
  link_program libkernels.so -shared "${objects[@]}" -Wl,-z,text,-z,defs
  "$CC" -I"$BUILD/include" main.c ./libkernels.so -o program
  expect_equal "$(./program)" '6 16 1'
}

test_several_objects_with_gcc() { link_several_objects gcc; }
test_several_objects_with_clang() { link_several_objects "$(command -v clang || echo clang-19)"; }

test_a_moved_installation_emits_shared_libraries() {
  write_program
  mkdir -p 'new home, moved/bin' temporary
  cp "$BUILD/bin/tilec" 'new home, moved/bin'
  ln -s 'new home, moved/bin/tilec' moved
  expect_status 1 ./moved first.tile --emit shared
  expect_text stderr 'new home, moved/bin/../lib/libtile.a'

  cp -r "$BUILD/lib" 'new home, moved'
  TMPDIR=$PWD/temporary ./moved first.tile --emit shared --header first.h
  rmdir temporary
  ./moved first.tile --emit shared -o - | cmp - first.so
  ./moved second.tile --emit shared --header second.h --prefix p_
  "$CC" -I"$BUILD/include" main.c ./first.so ./second.so -o program
  expect_equal "$(./program)" '6 7 1'
  expect_equal "$(nm -Dj --defined-only first.so | sort)" \
    "$({ echo first && grep -E '^(const|int|tile_status) ' "$BUILD/include/tile.h" | grep -oP '\w+(?=\()'; } | sort)"
}

test_a_shared_library_needs_cc_and_this_architecture() {
  write_kernel k
  expect_status 1 env PATH=/nonexistent "$BUILD/bin/tilec" k.tile --emit shared
  expect_text stderr "cannot run the linker 'cc'"
  local foreign=armv8-a
  [[ $(uname -m) == x86_64 ]] || foreign=x86-64
  expect_status 1 tilec k.tile --emit shared --target "$foreign"
  expect_text stderr 'emit an object'
  expect_equal "$(list_files)" k.tile
}

write_awkward_header() {
  cat >$'odd??\\\n*.tile' <<'EOF'
kernel none() {}
kernel awkward(new: size, new_: size, int64_t: i8, NULL: u16, errno: bool, linux: f16, __x: f64, I: f32,
               class: bf16[new, 2 * /* comment */ new_], out restrict: f64[new] stride(new_),
               inout tile_status: bool[3], bool_: u64[1], INT64_MAX: i32) {}
EOF
  tilec odd*.tile --header awkward.h
}

test_a_header_is_c() {
  write_awkward_header
  expect_text awkward.h 'out restrict: f64[new] stride(new_)'
  cat >use.c <<'EOF'
#include <complex.h>
#include <errno.h>
#include <stdlib.h>
#include "awkward.h"
#include "awkward.h"
tile_status (*a)(void) = none;
tile_status (*b)(int64_t, int64_t, int8_t, uint16_t, bool, uint16_t, double, float, const uint16_t *, double *,
                 bool *, const uint64_t *, int32_t) = awkward;
EOF
  "$CC" "${STRICT[@]}" -std=c99 -x c awkward.h
  "$CC" "${STRICT[@]}" -std=gnu11 use.c
  "$CC" "${STRICT[@]}" -I"$BUILD/include" use.c
  "$CC" "${STRICT[@]}" -include "$BUILD/include/tile.h" use.c
  "$CC" "${STRICT[@]}" -Wno-redundant-decls -include awkward.h -include "$BUILD/include/tile.h" use.c
}

test_a_header_is_cpp() {
  require_tools c++
  write_awkward_header
  c++ "${STRICT[@]}" -std=c++20 -x c++ awkward.h
  write_program
  tilec first.tile -o first.o --header first.h
  tilec second.tile -o second.o --header second.h --prefix p_
  c++ -I"$BUILD/include" -x c++ main.c -x none first.o second.o -L"$BUILD/lib" -ltile -lpthread -o program
  expect_equal "$(./program)" '6 7 1'
}

test_both_definitions_of_the_status_agree() {
  write_kernel k
  tilec k.tile --header k.h
  expect_equal "$(grep -oE 'TILE_\w+ = [0-9]+' k.h)" "$(grep -oE 'TILE_\w+ = [0-9]+' "$BUILD/include/tile.h")"
}

# A kernel that took the name of anything the runtime defines or calls would break it.
test_reserved_kernel_names() {
  local names
  mapfile -t names < <({
    nm -g "$BUILD/lib/libtile.a" | awk 'NF > 1 { print $NF }'
    printf '%s\n' tanh expf main new restrict memcpy printf int32_t tile_status NULL std
  } | sort -u)
  printf 'kernel %s() {}\n' "${names[@]}" >k.tile
  expect_status 1 tilec k.tile --header k.h
  expect_text stderr 'k.tile:1:8: error:'
  expect_equal "$(grep -oP "the name '\K\w+" stderr | xargs)" "${names[*]}"
  tilec k.tile --header k.h --prefix my

  printf 'kernel %s() {}\n' anh tile_sum matmul_t step >k.tile
  expect_status 0 tilec k.tile --header k.h
  test ! -s stderr
  expect_status 1 tilec k.tile --header k.h --prefix t
  expect_text stderr "'tanh' is reserved"
}

run_tests
