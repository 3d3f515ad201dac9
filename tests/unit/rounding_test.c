// Tests the operations that must round exactly. Conversions are tried on every 16-bit float and on both
// sides of every tie between two of them, where the right answer is known without converting anything.
// floor, ceil, round and fma are compared with the C library.
#include "support/engine.h"
#include "support/test.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SIGN = 1 << 15, PATTERNS = 1 << 16, MOST_TRIALS = 4 * PATTERNS };

static uint16_t infinity_of(const Element *element) {
  return (uint16_t)(SIGN - (1 << (element->precision - 1)));
}

// Reads the pattern of infinity as the next power of two, which is where rounding sees it.
static long double magnitude_of(const Element *element, int bits) {
  int hidden = 1 << (element->precision - 1), exponent = bits / hidden, bias = SIGN / hidden / 2 - 1;
  return ldexpl(bits % hidden + (exponent ? hidden : 0),
                (exponent ? exponent : 1) - bias - element->precision + 1);
}

static long double value_of(const Element *element, int bits) {
  int magnitude = bits % SIGN, infinity = infinity_of(element);
  long double value = magnitude < infinity    ? magnitude_of(element, magnitude)
                      : magnitude == infinity ? INFINITY
                                              : NAN;
  return bits & SIGN ? -value : value;
}

static bool is_same(long double a, long double b) {
  return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static const Element *const sources[] = {&element_f32, &element_f64, &element_i16, &element_i32,
                                         &element_u32, &element_i64, &element_u64};

static Engine *compile_conversions(EngineKind kind, const Element *element) {
  Arena arena = {0};
  Text text = {.arena = &arena};
  text_print(&text, "kernel convert<From = %s, To = f32>(N: size, X: From[N], out Y: To[N]) {\n",
             element->name);
  text_print(&text, "  for n in 0..N step 16 { Y[n:+16] = To(X[n:+16]); }\n}\n");
  text_print(&text, "instance to_f64 = convert<To = f64>;\n");
  for (int i = 0; i < COUNT_OF(sources); i++)
    text_print(&text, "instance from_%s = convert<From = %s, To = %s>;\n", sources[i]->name, sources[i]->name,
               element->name);
  Engine *engine = engine_from_text(kind, text_string(&text));
  arena_free(&arena);
  return engine;
}

static void check_widening(Engine *engine, const Element *element, const Element *wide) {
  Call call = {0};
  call_add_scalar(&call, PATTERNS);
  uint16_t *x = call_add_buffer(&call, PATTERNS * sizeof *x);
  const void *y = call_add_buffer(&call, (size_t)PATTERNS * element_bytes(wide));
  for (int i = 0; i < PATTERNS; i++) x[i] = (uint16_t)i;
  engine_run(engine, wide == &element_f32 ? "convert" : "to_f64", &call);
  for (int i = 0; i < PATTERNS; i++) {
    double got = wide == &element_f32 ? ((const float *)y)[i] : ((const double *)y)[i];
    if (!is_same(got, value_of(element, i)))
      ck_abort_msg("%s 0x%04X to %s on %s gives %a", element->name, i, wide->name, engine->name, got);
  }
  call_free(&call);
}

// Arguments of a conversion from `source`, and what each should give.
typedef struct Trials {
  const Element *source;
  char *arguments;
  uint16_t expected[MOST_TRIALS + 8];
  int count;
} Trials;

static void trials_add_bits(Trials *trials, const void *bits, int expected) {
  size_t size = (size_t)element_bytes(trials->source);
  memcpy(trials->arguments + trials->count * size, bits, size);
  trials->expected[trials->count++] = (uint16_t)expected;
}

// Leaves out a value that the source's type does not hold.
static void trials_add(Trials *trials, long double value, int expected) {
  const Element *source = trials->source;
  if (source == &element_f32) {
    if (is_same((float)value, value)) trials_add_bits(trials, &(float){(float)value}, expected);
  } else if (source == &element_f64) {
    trials_add_bits(trials, &(double){(double)value}, expected);
  } else {
    long double end = ldexpl(1, source->bits - (source->kind == ELEMENT_SIGNED));
    long double start = source->kind == ELEMENT_SIGNED ? -end : 0;
    if (value != floorl(value) || value < start || value >= end || is_same(value, -0.0L)) return;
    trials_add_bits(trials, &(uint64_t){value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value}, expected);
  }
}

static long double neighbour(const Element *source, long double value, long double towards) {
  if (source == &element_f32) return nextafterf((float)value, (float)towards);
  if (source == &element_f64) return nextafter((double)value, (double)towards);
  return value == floorl(value) ? value + (towards > value ? 1 : -1) : value;
}

static void trials_fill(Trials *trials, const Element *element) {
  int infinity = infinity_of(element);
  for (int bits = 0; bits < PATTERNS; bits++) {
    if (bits % SIGN >= infinity) continue;
    long double low = value_of(element, bits), high = copysignl(magnitude_of(element, bits % SIGN + 1), low);
    long double tie = (low + high) / 2;
    trials_add(trials, low, bits);
    trials_add(trials, neighbour(trials->source, tie, low), bits);
    trials_add(trials, tie, bits + bits % 2);
    trials_add(trials, neighbour(trials->source, tie, high), bits + 1);
  }
  if (!element_is_float(trials->source)) return;
  trials_add(trials, -INFINITY, SIGN | infinity);
  trials_add(trials, 0x1.FFFFFEp127, infinity);
  trials_add(trials, 0x1p1000, infinity);
  trials_add(trials, -0x1p-1070, SIGN);
  // NaNs whose payload would be cut off, or would carry into the sign.
  trials_add_bits(trials, &(uint64_t){trials->source == &element_f32 ? 0x7F800001 : 0x7FF0000000000001},
                  SIGN - 1);
  trials_add_bits(trials, &(uint64_t){UINT64_MAX}, SIGN - 1);
}

static void check_narrowing(Engine *engine, const Element *element, const Element *source) {
  Arena *arena = &engine->context->arena;
  Trials *trials = ARENA_NEW(arena, Trials);
  trials->source = source;
  trials->arguments = arena_allocate(arena, COUNT_OF(trials->expected) * sizeof(uint64_t));
  trials_fill(trials, element);
  ck_assert_int_gt(trials->count, 1000);
  size_t bytes = (size_t)trials->count * element_bytes(source);
  Call call = {0};
  call_add_scalar(&call, (uint64_t)trials->count);
  memcpy(call_add_buffer(&call, bytes), trials->arguments, bytes);
  const uint16_t *y = call_add_buffer(&call, trials->count * sizeof *y);
  engine_run(engine, string_format(arena, "from_%s", source->name), &call);
  for (int i = 0; i < trials->count; i++)
    if (y[i] != trials->expected[i] &&
        !is_same(value_of(element, y[i]), value_of(element, trials->expected[i])))
      ck_abort_msg("%s to %s on %s gives 0x%04X, not 0x%04X, in trial %d", source->name, element->name,
                   engine->name, y[i], trials->expected[i], i);
  call_free(&call);
}

START_TEST(conversions_round_once_to_nearest_even) {
  const Element *element = _i % 2 ? &element_bf16 : &element_f16;
  Engine *engine = compile_conversions((EngineKind)(_i / 2), element);
  if (!engine) return;
  check_widening(engine, element, &element_f32);
  check_widening(engine, element, &element_f64);
  for (int i = 0; i < COUNT_OF(sources); i++) check_narrowing(engine, element, sources[i]);
  engine_free(engine);
}
END_TEST

static const char rounding_source[] = "kernel integers<T = f64>(N: size, X: f64[N], out Y: f64[3, N]) {\n"
                                      "  for n in 0..N step 16 {\n"
                                      "    let x = T(X[n:+16]);\n"
                                      "    Y[0, n:+16] = floor(x);\n"
                                      "    Y[1, n:+16] = ceil(x);\n"
                                      "    Y[2, n:+16] = round(x);\n"
                                      "  }\n"
                                      "}\n"
                                      "instance integers_f32 = integers<T = f32>;\n";

// Quarters on both sides of every power of two, and their neighbours.
static void check_integers(Engine *engine, const char *kernel, const Element *element, int mode) {
  enum { EXPONENTS = 70, QUARTERS = 17, COUNT = EXPONENTS * QUARTERS * 6 + 4 };
  Call call = {0};
  call_add_scalar(&call, COUNT);
  double *x = call_add_buffer(&call, COUNT * sizeof *x);
  const double *y = call_add_buffer(&call, 3 * (COUNT * sizeof *y));
  for (int i = 0; i < COUNT; i++) {
    int quarter = i / 6 % QUARTERS - QUARTERS / 2, exponent = i / 6 / QUARTERS - 3;
    double value = ldexp(1, exponent) + quarter * 0.25;
    if (element == &element_f32) value = (float)value;
    if (i % 3) value = (double)neighbour(element, value, i % 3 == 1 ? -INFINITY : INFINITY);
    x[i] = i % 2 ? -value : value;
  }
  memcpy(x + COUNT - 4, (double[]){INFINITY, -INFINITY, NAN, -0x1p127}, 4 * sizeof *x);
  fesetround(mode);
  engine_run(engine, kernel, &call);
  fesetround(FE_TONEAREST);
  for (int i = 0; i < COUNT; i++)
    if (!is_same(y[i], floor(x[i])) || !is_same(y[COUNT + i], ceil(x[i])) ||
        !is_same(y[2 * COUNT + i], nearbyint(x[i])))
      ck_abort_msg("%s on %s takes %a to %a, %a and %a", kernel, engine->name, x[i], y[i], y[COUNT + i],
                   y[2 * COUNT + i]);
  call_free(&call);
}

START_TEST(rounding_to_integers_ignores_the_mode) {
  static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD};
  Engine *engine = engine_from_text((EngineKind)_i, rounding_source);
  if (!engine) return;
  for (int i = 0; i < COUNT_OF(modes); i++) {
    check_integers(engine, "integers", &element_f64, modes[i]);
    check_integers(engine, "integers_f32", &element_f32, modes[i]);
  }
  engine_free(engine);
}
END_TEST

// A product of two 13-bit numbers is often a tie, which an addend too small to show in an f64 sum must break.
START_TEST(fma_rounds_once) {
  enum { COUNT = 1 << 16 };
  static const float unusual[] = {0, -0.0F, INFINITY, -INFINITY, NAN, 0x1p-149F, -0x1p127F, 1};
  Engine *engine =
      engine_from_text((EngineKind)_i, "kernel fused(N: size, X: f32[3, N], out Y: f32[N]) {\n"
                                       "  for n in 0..N step 16 {\n"
                                       "    Y[n:+16] = fma(X[0, n:+16], X[1, n:+16], X[2, n:+16]);\n"
                                       "  }\n"
                                       "}\n");
  if (!engine) return;
  Call call = {0};
  call_add_scalar(&call, COUNT);
  float *a = call_add_buffer(&call, 3 * (COUNT * sizeof *a)), *b = a + COUNT, *c = b + COUNT;
  const float *y = call_add_buffer(&call, COUNT * sizeof *y);
  for (int i = 0; i < COUNT; i++) {
    bool is_unusual = i < 8 * 8 * 8;
    a[i] = is_unusual ? unusual[i % 8] : ldexpf((float)(4097 + i % 1021), -(i % 157));
    b[i] = is_unusual ? unusual[i / 8 % 8] : (float)(i % 3 ? 1 : -1) * (float)(4097 + i % 509);
    c[i] = is_unusual ? unusual[i / 64] : ldexpf(i % 5 < 2 ? 1 : -1, 30 - i % 157 - i % 101);
  }
  engine_run(engine, "fused", &call);
  for (int i = 0; i < COUNT; i++)
    if (!is_same(y[i], fmaf(a[i], b[i], c[i])))
      ck_abort_msg("fma(%a, %a, %a) on %s gives %a", a[i], b[i], c[i], engine->name, y[i]);
  call_free(&call);
  engine_free(engine);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("rounding");
  TCase *tests = tcase_create("rounding");
  tcase_add_loop_test(tests, conversions_round_once_to_nearest_even, 2 * ENGINE_BASELINE, 2 * ENGINE_COUNT);
  tcase_add_loop_test(tests, rounding_to_integers_ignores_the_mode, ENGINE_BASELINE, ENGINE_COUNT);
  tcase_add_loop_test(tests, fma_rounds_once, ENGINE_BASELINE, ENGINE_COUNT);
  suite_add_tcase(suite, tests);
  return suite;
}
