// The shipped table types against their definitions, on every engine: every code, and every boundary of
// rounding with the numbers on either side of it.
#include "support/engine.h"
#include "support/formats.h"
#include "support/test.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const struct {
  const char *name;
  int bits;
} formats[] = {{"i4", 4},     {"u4", 4},     {"i2", 2},   {"nf4", 4},    {"f4e2m1", 4},
               {"f8e4m3", 8}, {"f8e5m2", 8}, {"e8m0", 8}, {"posit8", 8}, {"posit16", 16}};

enum { ANY_NAN = -1 };

typedef struct Trial {
  Engine *engine;
  const char *name;
  int bits;
  const float *decoded; // by code
  ARRAY(float) inputs;
  ARRAY(int) codes;
} Trial;

static bool is(const Trial *trial, const char *name) {
  return strcmp(trial->name, name) == 0;
}

static void expect(Trial *trial, double input, int code) {
  ARRAY_PUSH(&trial->engine->context->arena, &trial->inputs, (float)input);
  ARRAY_PUSH(&trial->engine->context->arena, &trial->codes, code);
}

static void expect_boundary(Trial *trial, double boundary, int inner, int on_it, int outer) {
  float rounded = (float)boundary;
  double excess = fabsf(rounded) - fabs(boundary);
  expect(trial, nextafterf(rounded, 0), inner);
  expect(trial, rounded, excess < 0 ? inner : excess > 0 ? outer : on_it);
  expect(trial, nextafterf(rounded, copysignf(INFINITY, rounded)), outer);
}

static void expect_integers(Trial *trial) {
  int mask = (1 << trial->bits) - 1;
  for (int value = is(trial, "u4") ? 0 : -128; value < 128; value++)
    expect(trial, value * 1.001, value & mask);
  expect(trial, NAN, 0);
  expect(trial, INFINITY, mask);
  expect(trial, -INFINITY, 0);
}

static void expect_nearest(Trial *trial) {
  for (int code = 0; code < 15; code++) {
    double middle = ((double)trial->decoded[code] + trial->decoded[code + 1]) / 2;
    expect_boundary(trial, middle, code + (middle < 0), code, code + (middle > 0));
  }
  expect(trial, INFINITY, 15);
  expect(trial, -FLT_MAX, 0);
  expect(trial, NAN, 0);
}

// `past` is the first code that is not finite. Overflow is judged as if the exponent went on.
static void expect_small_floats(Trial *trial, int past, int overflow) {
  int sign_bit = 1 << (trial->bits - 1);
  for (int sign = 0; sign <= sign_bit; sign += sign_bit) {
    const float *values = trial->decoded + sign;
    int beyond = overflow == ANY_NAN ? ANY_NAN : sign | overflow;
    for (int code = 0; code < past; code++) {
      bool is_last = code + 1 == past;
      double step = is_last ? values[code] - values[code - 1] : values[code + 1] - values[code];
      int outer = is_last ? beyond : sign | (code + 1);
      expect_boundary(trial, values[code] + step / 2, sign | code, code % 2 ? outer : sign | code, outer);
    }
    expect(trial, sign ? -FLT_TRUE_MIN : FLT_TRUE_MIN, sign);
    expect(trial, sign ? -FLT_MAX : FLT_MAX, beyond);
    expect(trial, sign ? -INFINITY : INFINITY, beyond);
    expect(trial, sign ? -NAN : NAN, trial->bits == 4 ? sign : ANY_NAN);
  }
}

static void expect_scales(Trial *trial) {
  for (int code = 0; code < 255; code++)
    expect_boundary(trial, ldexp(1.5, code - 127), code, code + 1, code + 1);
  const double unheld[] = {0, -0.0, -1, INFINITY, NAN};
  for (int i = 0; i < COUNT_OF(unheld); i++) expect(trial, unheld[i], 255);
  expect(trial, FLT_TRUE_MIN, 0);
}

static void expect_posits(Trial *trial) {
  int not_a_real = 1 << (trial->bits - 1), mask = 2 * not_a_real - 1;
  for (int sign = -1; sign <= 1; sign += 2) {
    for (int code = 1; code + 1 < not_a_real; code++)
      expect_boundary(trial, sign * posit_value(trial->bits + 1, 2 * code + 1), sign * code & mask,
                      sign * (code + code % 2) & mask, sign * (code + 1) & mask);
    expect(trial, sign * (double)FLT_TRUE_MIN, sign & mask);
    expect(trial, sign * (double)FLT_MAX, sign * (not_a_real - 1) & mask);
    expect(trial, sign * (double)INFINITY, not_a_real);
    expect(trial, sign * 0.0, 0);
  }
  expect(trial, NAN, not_a_real);
}

static void check_decoding(Trial *trial) {
  int count = 1 << trial->bits;
  Call call = {0};
  call_add_scalar(&call, count);
  uint8_t *codes = call_add_buffer(&call, row_bytes(trial->bits, count));
  float *values = call_add_buffer(&call, count * sizeof *values);
  for (int code = 0; code < count; code++) row_set_code(codes, trial->bits, code, code);
  engine_run(trial->engine, "decode", &call);
  double tolerance = is(trial, "nf4") ? 1e-6 : 0;
  bool is_short = trial->bits <= 8;
  for (int code = 0; code < count; code++) {
    double wanted = is_short ? format_value(trial->name, code) : posit_value(trial->bits, code);
    bool is_near = values[code] == wanted || fabs(values[code] - wanted) <= tolerance;
    if (isnan(wanted) ? !isnan(values[code]) : !is_near || !signbit(values[code]) != !signbit(wanted))
      ck_abort_msg("%s: %s code %#x decodes to %a, not %a", trial->engine->name, trial->name, code,
                   values[code], wanted);
  }
  trial->decoded = arena_copy(&trial->engine->context->arena, values, count * sizeof *values);
  call_free(&call);
}

static void check_encoding(Trial *trial) {
  int count = trial->inputs.count;
  ck_assert_ptr_nonnull(trial->inputs.items);
  Call call = {0};
  call_add_scalar(&call, count);
  memcpy(call_add_buffer(&call, count * sizeof(float)), trial->inputs.items, count * sizeof(float));
  const uint8_t *codes = call_add_buffer(&call, row_bytes(trial->bits, count));
  engine_run(trial->engine, "encode", &call);
  for (int i = 0; i < count; i++) {
    int code = (int)row_code(codes, trial->bits, i), wanted = trial->codes.items[i];
    if (wanted == ANY_NAN ? !isnan(trial->decoded[code]) : code != wanted)
      ck_abort_msg("%s: %a encodes to %s code %#x, not %#x", trial->engine->name, trial->inputs.items[i],
                   trial->name, code, wanted);
  }
  call_free(&call);
}

START_TEST(format_is_as_defined) {
  Arena arena = {0};
  Trial trial = {.name = formats[_i / ENGINE_COUNT].name, .bits = formats[_i / ENGINE_COUNT].bits};
  trial.engine = engine_from_text(_i % ENGINE_COUNT,
                                  string_format(&arena,
                                                "const T = %s;\n"
                                                "kernel decode(N: size, X: T[N], out Y: f32[N]) { for i in "
                                                "0..N step 64 { Y[i:+64] = X[i:+64]; } }\n"
                                                "kernel encode(N: size, X: f32[N], out Y: T[N]) { for i in "
                                                "0..N step 64 { Y[i:+64] = T(X[i:+64]); } }\n",
                                                trial.name));
  arena_free(&arena);
  if (!trial.engine) return;
  check_decoding(&trial);
  for (int code = 0; code < 1 << trial.bits; code++)
    if (!isnan(trial.decoded[code])) expect(&trial, trial.decoded[code], code);
  if (is(&trial, "i4") || is(&trial, "u4") || is(&trial, "i2")) expect_integers(&trial);
  if (is(&trial, "nf4")) expect_nearest(&trial);
  if (is(&trial, "f4e2m1")) expect_small_floats(&trial, 8, 7);
  if (is(&trial, "f8e4m3")) expect_small_floats(&trial, 0x7F, ANY_NAN);
  if (is(&trial, "f8e5m2")) expect_small_floats(&trial, 0x7C, 0x7C);
  if (is(&trial, "e8m0")) expect_scales(&trial);
  if (is(&trial, "posit8") || is(&trial, "posit16")) expect_posits(&trial);
  check_encoding(&trial);
  engine_free(trial.engine);
}
END_TEST

// Copies `length` codes, `step` apart, from any start in one matrix to any start in another.
typedef struct Copy {
  const char *type;
  int bits, length, step, alignment;
} Copy;

static const Copy copies[] = {
    {"u4", 4, 1, 1, 1},  {"i4", 4, 7, 1, 1},  {"u4", 4, 16, 1, 1}, {"u4", 4, 150, 1, 1}, {"u4", 4, 32, 1, 2},
    {"i4", 4, 9, -1, 1}, {"i2", 2, 13, 1, 1}, {"i2", 2, 64, 1, 1}, {"i2", 2, 18, 1, 4},  {"i2", 2, 8, 2, 1}};

static void check_copy(Engine *engine, Copy copy, int columns, int from, int to) {
  enum { ROWS = 2, MAX_BYTES = 512 };
  Call call = {.side = (from + to) & 1 ? GUARD_BEFORE : GUARD_AFTER};
  call_add_scalar(&call, columns);
  call_add_scalar(&call, from);
  call_add_scalar(&call, to);
  int64_t stride = row_bytes(copy.bits, columns);
  uint8_t *x = call_add_buffer(&call, ROWS * stride), *y = call_add_buffer(&call, ROWS * stride);
  uint8_t wanted[MAX_BYTES];
  for (int i = 0; i < ROWS * stride; i++) {
    x[i] = (uint8_t)(i * 149 + 77);
    y[i] = wanted[i] = (uint8_t)(i * 83 + 201);
  }
  for (int i = 0; i < ROWS * copy.length; i++) {
    int64_t row = i / copy.length * stride;
    int along = i % copy.length * copy.step, source = from * copy.alignment + along,
        target = to * copy.alignment + along;
    if (target < 0 || target >= columns) continue;
    row_set_code(wanted + row, copy.bits, target,
                 source >= 0 && source < columns ? row_code(x + row, copy.bits, source) : 0);
  }
  engine_run(engine, "copy", &call);
  if (memcmp(y, wanted, ROWS * stride) != 0)
    ck_abort_msg("%s: %d of %s in rows of %d, from %d to %d", engine->name, copy.length, copy.type, columns,
                 from, to);
  call_free(&call);
}

START_TEST(windows_start_and_end_inside_bytes) {
  Copy copy = copies[_i / ENGINE_COUNT];
  Arena arena = {0};
  Engine *engine = engine_from_text(_i % ENGINE_COUNT,
                                    string_format(&arena,
                                                  "kernel copy<T = %s, L = %d, S = %d, A = %d>(N: size, i: "
                                                  "i64, j: i64, X: T[2, N], inout Y: T[2, N]) {\n"
                                                  "  Y[:, j * A:+L:S] = X[:, i * A:+L:S];\n"
                                                  "}\n",
                                                  copy.type, copy.length, copy.step, copy.alignment));
  arena_free(&arena);
  if (!engine) return;
  const int lengths[] = {1, copy.length, copy.length + 3, 2 * copy.length + 2};
  const int starts[] = {-5, -1, 0, 1, 2, 3, copy.length + 2};
  for (int i = 0; i < COUNT_OF(lengths); i++)
    for (int from = 0; from < COUNT_OF(starts); from++)
      for (int to = 0; to < COUNT_OF(starts); to++)
        check_copy(engine, copy, lengths[i], starts[from], starts[to]);
  engine_free(engine);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("formats");
  TCase *tests = tcase_create("formats");
  tcase_set_timeout(tests, 120);
  tcase_add_loop_test(tests, format_is_as_defined, 0, COUNT_OF(formats) * ENGINE_COUNT);
  tcase_add_loop_test(tests, windows_start_and_end_inside_bytes, 0, COUNT_OF(copies) * ENGINE_COUNT);
  suite_add_tcase(suite, tests);
  return suite;
}
