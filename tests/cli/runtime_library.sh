#!/bin/bash
# The installed runtime, as a linker and a loader see it.
source tests/support/cli.sh

LIBRARY=$BUILD/lib/libtile.a

# Defines sum(), a threaded kernel that should return 4950.
write_kernel() {
  cat >kernel.c <<'END'
#include "tile_abi.h"
static tile_status add(const void *total, void *frame, int64_t begin, int64_t end) {
  for (; begin < end; begin++) *(_Atomic int *)total += begin;
  return TILE_OK;
}
int sum(void) {
  _Atomic int total = 0;
  tile_set_threads(4);
  void *frame = tile_rt_enter(0, 300000);
  tile_rt_launch(frame, add, (void *)&total, 100);
  tile_rt_leave(frame);
  return total;
}
END
}

test_code_is_under_32_kib() {
  local text
  text=$(size --totals "$LIBRARY" | awk 'END { print $1 }')
  ((text < 32768)) || fail "the runtime has $text bytes of code"
}

test_every_symbol_has_the_prefix() {
  nm --extern-only --defined-only "$LIBRARY" | awk 'NF == 3 { print $3 }' >symbols
  expect_text symbols tile_rt_launch
  expect_status 1 grep -v '^tile_' symbols
}

# Kept packs would go stale in a runtime that does not clear a task's frame. It has only the old name.
test_an_object_does_not_link_with_a_runtime_that_is_too_old() {
  expect_status 0 tilec "$ROOT/dsl-examples/softmax.tile" -o softmax.o
  nm --undefined-only softmax.o >symbols
  expect_status 0 grep -w tile_rt_launch2 symbols
  expect_status 1 grep -w tile_rt_launch symbols
}

test_header_serves_c89_and_cxx() {
  require_tools c++
  printf '#include <tile.h>\nint main(void) { return tile_set_threads(-1); }\n' | tee main.c >main.cpp
  link_program old -std=c89 -pedantic -Wextra main.c
  CC=c++ link_program new -pedantic -Wextra main.cpp
  expect_status 1 ./old
  expect_status 1 ./new
}

test_a_shared_library_can_be_unloaded() {
  write_kernel
  link_program kernel.so -shared -fPIC -I"$ROOT/runtime" kernel.c
  nm --dynamic --defined-only kernel.so >symbols
  expect_text symbols tile_last_error
  expect_no_text symbols tile_pool
  cat >host.c <<'END'
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static void *use(void *unused) {
  void *library = dlopen("./kernel.so", RTLD_NOW);
  printf("%d ", ((int (*)(void))dlsym(library, "sum"))());
  dlclose(library);
  usleep(20000);
  return unused;
}
int main(void) {
  for (int i = 0; i < 2; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, use, NULL);
    pthread_join(thread, NULL);
  }
}
END
  "$CC" host.c -ldl -lpthread -o host
  expect_status 0 ./host
  expect_equal "$(cat stdout)" '4950 4950 '
}

test_it_runs_on_aarch64() {
  require_tools aarch64-linux-gnu-gcc qemu-aarch64
  write_kernel
  cat >main.c <<'END'
#include "tile_abi.h"
#include <stdio.h>
int sum(void);
int main(void) {
  tile_rt_probe simd = {"simd", TILE_RT_HWCAP, 0, 0, 1}, sve = {"sve", TILE_RT_HWCAP, 0, 0, 22};
  tile_rt_variant variants[] = {{"new", &sve, 1}, {"old", &simd, 1}};
  printf("%d %d", sum(), tile_rt_select(variants, 2));
}
END
  aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE -Wall -Werror -O1 -static -I"$ROOT/runtime" \
    main.c kernel.c "$ROOT"/runtime/*.c -lpthread -o program
  expect_equal "$(qemu-aarch64 -cpu cortex-a53 ./program)" '4950 1'
  expect_equal "$(qemu-aarch64 -cpu max ./program)" '4950 0'
}

run_tests
