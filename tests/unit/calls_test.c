// What a file in tests/cases cannot say about a call: huge buffers, shared pointers, forks, the number of
// threads and their floating-point mode, and how much memory it takes.
#include "support/engine.h"
#include "support/test.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Only the pages that are touched take memory.
START_TEST(offsets_have_64_bits) {
  enum { ROWS = 5, WIDTH = 3 };
  const size_t apart = (size_t)1 << 30;
  Engine *engine = engine_from_text(
      (EngineKind)_i, "kernel far(ld: i32, inout X: u8[5, 3] stride(ld, 1), out Y: u8[4, 5]) {\n"
                      "  Y[0, :] = X[:, 0];\n"
                      "  Y[1, :] = X[iota(5), 1];\n"
                      "  Y[2, :] = transpose(X[:, :])[2, :];\n"
                      "  for i in 0..5 { Y[3, i] = X[i32(i), 0]; }\n"
                      "  X[:, :] = u8(X[:, :] + 100);\n"
                      "}\n");
  if (!engine) return;
  Call call = {0};
  call_add_scalar(&call, apart);
  uint8_t *x = call_add_buffer(&call, (ROWS - 1) * apart + WIDTH);
  const uint8_t *y = call_add_buffer(&call, 4 * ROWS);
  for (int i = 0; i < ROWS * WIDTH; i++) x[i / WIDTH * apart + i % WIDTH] = (uint8_t)(i + 1);
  engine_run(engine, "far", &call);
  for (int i = 0; i < 4 * ROWS; i++) ck_assert_int_eq(y[i], i % ROWS * WIDTH + i / ROWS % WIDTH + 1);
  for (int i = 0; i < ROWS * WIDTH; i++) ck_assert_int_eq(x[i / WIDTH * apart + i % WIDTH], i + 101);
  call_free(&call);
  engine_free(engine);
}
END_TEST

// `old` is loaded before the first store, and must not be read from memory again after it.
START_TEST(an_input_may_be_the_output) {
  enum { COUNT = 1003 };
  Engine *engine =
      engine_from_text((EngineKind)_i, "kernel update(N: size, X: i32[N], out Y: i32[N], out Z: i32[N]) {\n"
                                       "  parallel n in 0..N step 300 {\n"
                                       "    let old = load_tile(X[n:+300]);\n"
                                       "    Y[n:+300] = X[n:+300] * 2 + X[n];\n"
                                       "    Z[n:+300] = old;\n"
                                       "  }\n"
                                       "}\n");
  if (!engine) return;
  Call call = {0};
  call_add_scalar(&call, COUNT);
  int32_t *x = call_add_buffer(&call, COUNT * sizeof *x);
  call.arguments[call.count++] = call.arguments[1];
  const int32_t *z = call_add_buffer(&call, COUNT * sizeof *z);
  for (int i = 0; i < COUNT; i++) x[i] = i + 1;
  engine_run(engine, "update", &call);
  for (int i = 0; i < COUNT; i++) {
    ck_assert_int_eq(x[i], (i + 1) * 2 + i - i % 300 + 1);
    ck_assert_int_eq(z[i], i + 1);
  }
  call_free(&call);
  engine_free(engine);
}
END_TEST

enum { THIRDS = 1 << 20 };

static const char thirds_source[] = "kernel thirds(N: size, x: f32, out Y: f32[N]) {\n"
                                    "  parallel n in 0..N step 64 { Y[n:+64] = x / 3; }\n"
                                    "}\n";

static bool thirds_are(Engine *engine, float expected) {
  Call call = {0};
  call_add_scalar(&call, THIRDS);
  call_add_scalar(&call, 0x3F800000);
  const float *y = call_add_buffer(&call, THIRDS * sizeof *y);
  bool is_right = executable_run(engine->executable, 0, call.arguments).status == TILE_OK;
  for (int i = 0; i < THIRDS; i++) is_right &= y[i] == expected;
  call_free(&call);
  return is_right;
}

START_TEST(a_threaded_kernel_runs_on_both_sides_of_a_fork) {
  Engine *engine = engine_from_text(ENGINE_NATIVE, thirds_source);
  ck_assert_int_eq(tile_set_threads(4), TILE_OK);
  ck_assert(thirds_are(engine, 0x1.555556p-2F));
  pid_t child = fork();
  ck_assert_int_ge(child, 0);
  bool is_right = thirds_are(engine, 0x1.555556p-2F);
  if (child == 0) _exit(!is_right);
  int status = -1;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert(is_right);
  ck_assert_int_eq(status, 0);
  engine_free(engine);
}
END_TEST

START_TEST(every_thread_rounds_as_the_caller_does) {
  Engine *engine = engine_from_text(ENGINE_NATIVE, thirds_source);
  ck_assert_int_eq(tile_set_threads(4), TILE_OK);
  for (int call = 0; call < 8; call++) {
    fesetround(call % 2 ? FE_DOWNWARD : FE_TONEAREST);
    ck_assert(thirds_are(engine, call % 2 ? 0x1.555554p-2F : 0x1.555556p-2F));
  }
  fesetround(FE_TONEAREST);
  engine_free(engine);
}
END_TEST

enum { DEPTH = 64 };

static Call attention_call(int length) {
  Call call = {0};
  call_add_scalar(&call, 1);
  call_add_scalar(&call, (uint64_t)length);
  for (int buffer = 0; buffer < 4; buffer++) {
    float *values = call_add_buffer(&call, (size_t)length * DEPTH * sizeof *values);
    for (int i = 0; i < length * DEPTH; i++) values[i] = (float)(i * (buffer + 3) % 101) / 37;
  }
  return call;
}

static const char *const attention_paths[] = {"dsl-examples/attention.tile", "tests/kernels/attention.tile"};

static void *counting_allocate(void *total, size_t bytes, size_t alignment) {
  *(size_t *)total += bytes;
  return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void counting_release(void *total, void *memory, size_t bytes) {
  (void)total;
  (void)bytes;
  free(memory);
}

// Setting an allocator gives back the scratch that earlier calls kept.
static size_t attention_scratch(Engine *engine, int length) {
  size_t total = 0;
  Call call = attention_call(length);
  ck_assert_int_eq(tile_set_allocator(&(tile_allocator){counting_allocate, counting_release, &total}),
                   TILE_OK);
  engine_run(engine, "attention_causal", &call);
  ck_assert_int_eq(tile_set_allocator(NULL), TILE_OK);
  call_free(&call);
  return total;
}

START_TEST(attention_takes_no_more_scratch_for_a_longer_sequence) {
  Engine *engine = engine_from_file(ENGINE_NATIVE, attention_paths[_i]);
  ck_assert_int_eq(tile_set_threads(1), TILE_OK);
  size_t for_short = attention_scratch(engine, 300);
  ck_assert_uint_gt(for_short, 0);
  ck_assert_uint_eq(attention_scratch(engine, 3000), for_short);
  engine_free(engine);
}
END_TEST

START_TEST(attention_has_the_same_bits_on_any_number_of_threads) {
  static const int thread_counts[] = {1, 2, 7};
  Engine *engine = engine_from_file(ENGINE_NATIVE, attention_paths[0]);
  Call calls[COUNT_OF(thread_counts)];
  for (int i = 0; i < COUNT_OF(thread_counts); i++) {
    calls[i] = attention_call(1001);
    ck_assert_int_eq(tile_set_threads(thread_counts[i]), TILE_OK);
    engine_run(engine, "attention", &calls[i]);
    const Argument *output = &calls[i].arguments[calls[i].count - 1];
    ck_assert(memcmp(output->data, calls[0].arguments[calls[0].count - 1].data, output->bytes) == 0);
  }
  for (int i = 0; i < COUNT_OF(thread_counts); i++) call_free(&calls[i]);
  engine_free(engine);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("calls");
  TCase *tests = tcase_create("calls");
  tcase_add_loop_test(tests, offsets_have_64_bits, 0, ENGINE_COUNT);
  tcase_add_loop_test(tests, an_input_may_be_the_output, 0, ENGINE_COUNT);
  tcase_add_test(tests, a_threaded_kernel_runs_on_both_sides_of_a_fork);
  tcase_add_test(tests, every_thread_rounds_as_the_caller_does);
  tcase_add_loop_test(tests, attention_takes_no_more_scratch_for_a_longer_sequence, 0,
                      COUNT_OF(attention_paths));
  tcase_add_test(tests, attention_has_the_same_bits_on_any_number_of_threads);
  suite_add_tcase(suite, tests);
  return suite;
}
