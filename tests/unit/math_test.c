// Measures the compiled math functions against the C library in a wider type, and fails above 4 ULP.
// With TILE_MATH_SWEEP=N it takes 2^N samples from each range and prints the worst, as docs/math.md lists
// them.
#include "ir/scalar.h"
#include "support/engine.h"
#include "support/test.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ULP_BOUND = 4, BATCH = 1 << 12, QUICK_SWEEP = 16 };

static double rsqrt_double(double x) {
  return 1 / sqrt(x);
}
static long double rsqrt_long(long double x) {
  return 1 / sqrtl(x);
}

static const struct {
  double (*for_f32)(double);
  long double (*for_f64)(long double);
} references[MATH_COUNT] = {
    [MATH_RSQRT] = {rsqrt_double, rsqrt_long},
    [MATH_EXP] = {exp, expl},
    [MATH_EXP2] = {exp2, exp2l},
    [MATH_LOG] = {log, logl},
    [MATH_LOG2] = {log2, log2l},
    [MATH_TANH] = {tanh, tanhl},
    [MATH_ERF] = {erf, erfl},
    [MATH_SIN] = {sin, sinl},
    [MATH_COS] = {cos, cosl},
};

// The last elements go through the scalar form of the routine.
static Engine *compile_function(EngineKind kind, MathFunction function, const Element *element) {
  char text[512];
  (void)snprintf(text, sizeof text,
                 "kernel apply<T = %s, N = %d>(X: T[N], out Y: T[N]) {\n"
                 "  Y[0:N - 256] = %s(X[0:N - 256]);\n"
                 "  for i in N - 256..N { Y[i] = %s(X[i]); }\n"
                 "}\n",
                 element->name, BATCH, math_names[function], math_names[function]);
  return engine_from_text(kind, text);
}

typedef struct Worst {
  double error, argument;
} Worst;

// One function of one type on every target, with a batch of arguments that is being filled.
typedef struct Survey {
  MathFunction function;
  const Element *element;
  Engine *engines[ENGINE_COUNT];
  Worst worst[ENGINE_COUNT];
  Call call;
  int count;
} Survey;

static double batch_value(const Survey *survey, int argument, int index) {
  const void *data = survey->call.arguments[argument].data;
  return survey->element == &element_f32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

// What one argument should give. `per_ulp` is zero where only the nearest value, with its sign, will do.
typedef struct Ideal {
  long double value, per_ulp;
  double nearest;
} Ideal;

static Ideal ideal_at(const Survey *survey, double x) {
  bool is_single = survey->element == &element_f32;
  Ideal ideal = {0};
  ideal.value = is_single ? references[survey->function].for_f32(x) : references[survey->function].for_f64(x);
  ideal.nearest = is_single ? (float)ideal.value : (double)ideal.value;
  if (x == 0 || !isfinite(x) || ideal.value == 0 || !isfinite(ideal.nearest)) return ideal;
  int exponent = ilogbl(ideal.value), lowest = (is_single ? FLT_MIN_EXP : DBL_MIN_EXP) - 1;
  ideal.per_ulp = ldexpl(1, survey->element->precision - 1 - (exponent < lowest ? lowest : exponent));
  return ideal;
}

static double error_in_ulps(Ideal ideal, double y) {
  if (isnan(y) || isnan(ideal.nearest)) return isnan(y) && isnan(ideal.nearest) ? 0 : INFINITY;
  if (!signbit(y) != !signbit(ideal.nearest)) return INFINITY;
  if (ideal.per_ulp == 0) return y == ideal.nearest ? 0 : INFINITY;
  return (double)(fabsl(y - ideal.value) * ideal.per_ulp);
}

static void survey_flush(Survey *survey) {
  static Ideal ideals[BATCH];
  for (int i = 0; i < survey->count; i++) ideals[i] = ideal_at(survey, batch_value(survey, 0, i));
  for (EngineKind kind = ENGINE_BASELINE; kind < ENGINE_COUNT; kind++) {
    if (!survey->engines[kind]) continue;
    engine_run(survey->engines[kind], "apply", &survey->call);
    for (int i = 0; i < survey->count; i++) {
      double error = error_in_ulps(ideals[i], batch_value(survey, 1, i));
      if (error > survey->worst[kind].error) survey->worst[kind] = (Worst){error, batch_value(survey, 0, i)};
    }
  }
  survey->count = 0;
}

static void survey_add(Survey *survey, uint64_t bits) {
  void *data = survey->call.arguments[0].data;
  if (survey->element == &element_f32)
    ((uint32_t *)data)[survey->count] = (uint32_t)bits;
  else
    ((uint64_t *)data)[survey->count] = bits;
  if (++survey->count == BATCH) survey_flush(survey);
}

static void survey_around(Survey *survey, double centre, int radius) {
  uint64_t bits = scalar_from_double(survey->element, centre), sign = 1ULL << (survey->element->bits - 1);
  for (int offset = -radius; offset <= radius; offset++) {
    survey_add(survey, bits + (uint64_t)offset);
    survey_add(survey, (bits + (uint64_t)offset) ^ sign);
  }
}

// Where a result overflows, becomes subnormal or vanishes, where a routine changes its path, and the f32
// and the f64 that are nearest to a quarter turn.
static void survey_edges(Survey *survey) {
  static const double edges[] = {0,
                                 INFINITY,
                                 NAN,
                                 87.3,
                                 104,
                                 708.3,
                                 746,
                                 4,
                                 6,
                                 10,
                                 20,
                                 M_SQRT1_2,
                                 M_SQRT2,
                                 151,
                                 1076,
                                 16367173 * 0x1p72,
                                 6381956970095103 * 0x1p797};
  static const int octaves[] = {126, 128, 149, 150, 1022, 1024, 1074, 1075};
  for (int i = 0; i < COUNT_OF(edges); i++) survey_around(survey, edges[i], 64);
  for (int i = 0; i < COUNT_OF(octaves); i++) {
    survey_around(survey, octaves[i], 64);
    survey_around(survey, octaves[i] * M_LN2, 64);
  }
  for (int exponent = -1074; exponent < 1024; exponent++) survey_around(survey, ldexp(1, exponent), 1);
  for (int64_t turns = 1; turns < 1 << 27; turns += 1 + turns / 256)
    survey_around(survey, (double)(turns * M_PI_2l), 1);
}

// Spreads the samples evenly over the bit patterns, in an order that mixes them within each vector.
static void survey_range(Survey *survey, double low, double high, uint64_t samples) {
  uint64_t first = scalar_from_double(survey->element, low);
  uint64_t width = scalar_from_double(survey->element, high) - first;
  for (uint64_t i = 0; i < samples; i++) {
    uint64_t golden = i * 0x9E3779B97F4A7C15U;
    uint64_t bits = first + (uint64_t)(__extension__(unsigned __int128) golden * width >> 64);
    survey_add(survey, bits | (i & 1) << (survey->element->bits - 1));
  }
}

START_TEST(stays_within_four_ulp) {
  Survey survey = {.function = (MathFunction)(_i / 2), .element = _i % 2 ? &element_f64 : &element_f32};
  for (EngineKind kind = ENGINE_BASELINE; kind < ENGINE_COUNT; kind++)
    survey.engines[kind] = compile_function(kind, survey.function, survey.element);
  for (int i = 0; i < 2; i++) call_add_buffer(&survey.call, (size_t)BATCH * element_bytes(survey.element));

  const char *sweep = getenv("TILE_MATH_SWEEP");
  uint64_t samples = 1ULL << (sweep ? strtol(sweep, NULL, 10) & 63 : QUICK_SWEEP);
  if (survey.element == &element_f64) samples /= 4;
  survey_edges(&survey);
  survey_range(&survey, 0, INFINITY, samples);
  survey_range(&survey, 0x1p-10, 0x1p27, samples);
  survey_range(&survey, 0x1p-3, 4, samples);
  survey_flush(&survey);

  for (EngineKind kind = ENGINE_BASELINE; kind < ENGINE_COUNT; kind++) {
    if (!survey.engines[kind]) continue;
    Worst worst = survey.worst[kind];
    const char *report = string_format(
        &survey.engines[kind]->context->arena, "%s of %s on %s: %.3f ULP at %a", math_names[survey.function],
        survey.element->name, survey.engines[kind]->name, worst.error, worst.argument);
    if (sweep) puts(report);
    ck_assert_msg(worst.error <= ULP_BOUND, "%s", report);
    engine_free(survey.engines[kind]);
  }
  call_free(&survey.call);
}
END_TEST

// Masked attention scores are such arguments, and an operation that underflows is very slow.
START_TEST(exp_never_underflows) {
  Engine *engine = compile_function((EngineKind)_i, MATH_EXP, &element_f32);
  if (!engine) return;
  Call call = {0};
  float *x = call_add_buffer(&call, BATCH * sizeof *x);
  const float *y = call_add_buffer(&call, BATCH * sizeof *y);
  for (int i = 0; i < BATCH; i++) x[i] = i % 2 ? -80 - (float)i / 16 : -expf((float)i / 32);
  feclearexcept(FE_UNDERFLOW);
  engine_run(engine, "apply", &call);
  ck_assert(!fetestexcept(FE_UNDERFLOW));
  for (int i = 0; i < BATCH; i++) ck_assert_msg((y[i] == 0) == (x[i] < -150 * M_LN2), "exp(%g)", x[i]);
  call_free(&call);
  engine_free(engine);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("math");
  TCase *accuracy = tcase_create("accuracy");
  if (getenv("TILE_MATH_SWEEP")) tcase_set_timeout(accuracy, 0);
  tcase_add_loop_test(accuracy, stays_within_four_ulp, 0, 2 * MATH_COUNT);
  suite_add_tcase(suite, accuracy);
  TCase *underflow = tcase_create("underflow");
  tcase_add_loop_test(underflow, exp_never_underflows, ENGINE_BASELINE, ENGINE_COUNT);
  suite_add_tcase(suite, underflow);
  return suite;
}
