// The rules of the language, by the values that the interpreter gives for what the checker builds.
#include "interp/interp.h"
#include "ir/verify.h"
#include "sema/sema.h"
#include "support/test.h"

#include <math.h>
#include <string.h>

enum { RESULT_COUNT = 6 };

// `body` runs with n = 3, zero = 0, X = 1 2 3 4 5 6, I = 2 -1 0 9, and Y all zeros.
typedef struct Example {
  const char *declarations, *body;
  double results[RESULT_COUNT];
} Example;

static const Example examples[] = {
    // Precedence, numbers and words.
    {"",
     "Y[0] = 1 + 2 * 3 << 1; Y[1] = 1 | 6 ^ 3 & 2; Y[2] = 10 - 3 - 2; Y[3] = f64(n & 1 == 1 && 2 < n || "
     "false);"
     "Y[4] = -X[1] * -2; Y[5] = ~-3;",
     {14, 5, 5, 1, 4, 2}},
    {"",
     "Y[0] = 0x1F; Y[1] = 1.5e1; Y[2] = 2.; Y[3] = .25; Y[4] = 010; for i in 4..6 { Y[5] += 1; }",
     {31, 15, 2, .25, 10, 2}},
    {"",
     "let out = 1; let inout = 2; let step = 2; let size = 6; let stride = 1; let packed = 4; let max = "
     "max(1, 7);"
     "for in in out..size step step { Y[in] = max(max, packed + inout * stride,); }",
     {0, 7, 0, 7, 0, 7}},
    // Constants are exact until they are used.
    {"const LATE = EARLY << 100; const EARLY = 3;",
     "Y[0] = LATE >> 99; Y[1] = -7 / 3; Y[2] = -7 % 3; Y[3] = ceil_div(7, -3); Y[4] = 5 / 0 + 5 % 0; Y[5] = "
     "7 / 2 * 1.0;",
     {6, -3, 2, -2, 0, 3}},
    {"",
     "let tenth = 0.1; Y[0] = tenth; Y[1] = X[0] * tenth; var f = tenth; Y[2] = f; Y[3] = sqrt(2); Y[4] = "
     "-7.5 % 2; Y[5] = round(2.5);",
     {0.1, 0.1F, 0.1F, M_SQRT2, 0.5, 2}},
    {"",
     "Y[0] = u8(300); Y[1] = i8(-1e9); Y[2] = i32(nan); Y[3] = i32(-2.9); Y[4] = f64(bool(1 << 64));"
     "Y[5] = f32((1 << 100) + (1 << 76) + 1);",
     {44, -128, 0, -2, 1, 0x1.000002p100}},
    {"",
     "let c = select(n > 0, 0.1, 2); Y[0] = c; Y[1] = c * X[0]; var b: u8 = select(n < 0, 1, select(n > 0, "
     "255, 0)); Y[2] = b;"
     "Y[3:+select(true, 2, 9)] = select(iota(2) == 0, 8, 9); Y[5] = u8(select(n > 0, 257, 0));",
     {0.1, 0.1F, 255, 8, 9, 1}},
    {"const T = i16; const TABLE = T([5, 6, 7]); fn twice(x) { return 2 * x; } const WIDE = twice(1);",
     "if n > 0 { Y[0:+WIDE] = TABLE[1:]; } Y[2] = TABLE[n - 1]; if T == i16 { Y[3:+i32(2)] = extent(TABLE, "
     "0); } else { no; }",
     {6, 7, 7, 3, 3, 0}},
    // Narrow types are for storage.
    {"",
     "let s = i8(100 + zero); let u = u8(200 + zero); Y[0] = s * s; Y[1] = ~u; Y[2] = -u; Y[3] = u << 1; "
     "Y[4] = u >> 9;"
     "let h = f16(256 + zero); Y[5] = h * h;",
     {10000, 55, -200, 400, 100, 65536}},
    {"",
     "var h: f16 = max(f16(X[0]), 0.1); Y[0] = h; Y[1] = f64(f16(0.1 * X[0]) == 0.1); Y[2] = f64(u32(zero) - "
     "1 > i32(-1));"
     "var u: u8 = clamp(u8(n), 5, 9); Y[3] = u; Y[4] = abs(i8(zero - 128)); Y[5] = f64((n < 0) < (n > 0));",
     {1, 1, 1, 5, 128, 1}},
    {"",
     "let least = i32(zero - 2147483648); Y[0] = ceil_div(i32(n) + 4, -3); Y[1] = ceil_div(least, -1); Y[2] "
     "= ceil_div(least, 3);"
     "Y[3] = ceil_div(u32(zero) - 1, 2); Y[4] = ceil_div(i32(n), 0); Y[5] = ceil_div(-7, i32(n));",
     {-2, -2147483648.0, -715827882, 2147483648.0, 0, -2}},
    // The interpreter fuses where it may, so a square that needs 25 bits shows where it may.
    {"fn same(x) { return x; }",
     "let a = X[0] + 1.0 / 4096; let b = 1 + 1.0 / 2048; let p = a * a; Y[0] = a * a - b; Y[1] = b - a * a; "
     "Y[2] = p - b;"
     "Y[3] = same(a * a) - b; var s: f32 = b; s -= a * a; Y[4] = s;",
     {0x1p-24, -0x1p-24, 0, 0, -0x1p-24, 0}},
    // Regions.
    {"", "Y = X[-1:+6] + 10 * X[5:+6:-2];", {60, 41, 22, 3, 4, 5}},
    {"", "let middle = X[1:n + 1]; Y = load_tile(middle[-1:+6], pad = -X[0]);", {-1, 2, 3, 4, -1, -1}},
    {"",
     "Y[0] = f64(extent(X[n:1], 0)); Y[1] = f64(extent(X[:n], 0)); Y[2] = f64(extent(X[-n:], 0)); Y[3:1] = "
     "9; Y[3:1] += 9;"
     "Y[4] = f64(extent(X[zero - (1 << 62):zero + (1 << 62)], 0) == (1 << 63) - 1); Y[5] = X[u64(zero) - 1] "
     "+ X[u64(n)];",
     {0, 3, 9, 0, 1, 4}},
    {"", "Y[I[0:+6]] = X;", {3, 0, 1, 0, 0, 0}},
    {"", "Y[load_tile(I[3:+2])] = 7; Y[1:+2] = X[I[0:n]][1:+2];", {7, 0, 1, 0, 0, 0}},
    {"", "let chosen = X[I[0:+6]]; I = 1; Y = chosen;", {3, 0, 1, 0, 0, 0}},
    {"", "Y = X; Y[1:] = Y[:5]; let first = Y[0]; Y[0] = 9; Y[5] = first;", {9, 1, 2, 3, 4, 1}},
    {"",
     "atomic_add(Y[iota(5) / 2], 1); atomic_add(Y[n], X[1]); var h: i32[2] = 0; atomic_add(h[iota(3) % 2], "
     "1); Y[4:] = h;",
     {2, 2, 1, 2, 2, 1}},
    // Tiles.
    {"",
     "var t = reshape(X, 2, 3); let old = t; t[:, 0] = t[:, 2]; t[n, 0] = 9; Y = reshape(transpose(t - old), "
     "6); Y[5] = old[1, n - 1];",
     {2, 2, 0, 0, 0, 6}},
    {"",
     "let t = i8([[1, 100, 100], [4, 0, 6]]); Y[0] = reduce_sum(t); Y[1] = argmax(t); Y[2:+3] = "
     "reduce_min(t, axis = 0);"
     "Y[5] = cumsum(t, axis = 1)[0, 2];",
     {211, 1, 1, 0, 6, 201}},
    {"",
     "Y[0] = bitcast(f32, 0x40400000); Y[1:+2] = bitcast(u8, u16([0x0201])); Y[3] = bitcast(i16, u8([0, "
     "255]));"
     "Y[4] = bitcast(i32, X[0]); Y[5] = f64(bitcast(bool, u8(n)));",
     {3, 1, 2, -256, 0x3F800000, 1}},
    {"",
     "var c: f32[2, 2] = 7; let a = reshape(X, 3, 2); for k in 0..2 { gemm(a, u8(a), c, transpose_A = true, "
     "clear_accum = k == 0); }"
     "Y[0:+4] = reshape(c, 4);",
     {70, 88, 88, 112, 0, 0}},
    // Functions and control.
    {"fn swap(inout a, inout b) { let t = a; a = b; b = t; } fn fill(r, v) { r = v; } fn keep(inout a, b) { "
     "a = 0; return b; }",
     "var t = X[0:+2]; swap(t[0], t[1]); fill(v = t, r = Y[0:+2]); Y[2:+2] = keep(t, t); Y[4:] = t + 1;",
     {2, 1, 2, 1, 1, 1}},
    {"fn spoil(r) { r = 9; return 1; }", "Y[0:+2] = Y[2:+2] + spoil(Y[2:+2]);", {1, 1, 9, 9, 0, 0}},
    {"",
     "var end = n; for i in 0..end { end += 1; Y[0] += 1; } for i in 0..9 step zero { Y[1] = 1; }"
     "for i in 0..9 { if i == 2 { break; } Y[2] += 1; } parallel i in 3..5, j in 0..1, { let n = i + j; Y[n] "
     "= f64(n); }",
     {3, 0, 2, 3, 4, 0}},
    {"fn blank(count) { scratch S: f32[count + 1]; return S; }",
     "Y[0] = 1; if n > 0 { scratch T: f32[n, 2]; T[2, :] = 5; T[3, :] = 6; Y[1:+3] = T[1:+3, 0]; } Y[5] = "
     "f64(extent(blank(n), 0));",
     {1, 0, 5, 0, 0, 4}},
};

static const Function *check_one(Context *context, const char *text, const SemaOptions *options) {
  Program program = sema_check(context, source_from_text(context, "test.tile", text, strlen(text)), options);
  ck_assert_msg(context->messages.length == 0, "%.900s", text_string(&context->messages));
  const Function *kernel = program.kernels.items[program.kernels.count - 1];
  ck_assert_pstr_eq(function_verify(&context->arena, kernel), NULL);
  return kernel;
}

static void run_example(const Example *example) {
  Context *context = context_new();
  const char *text = string_format(
      &context->arena, "%s\nkernel k(n: i64, zero: i64, X: f32[6], inout I: i32[4], inout Y: f64[6]) { %s }",
      example->declarations, example->body);
  float x[] = {1, 2, 3, 4, 5, 6};
  int32_t positions[] = {2, -1, 0, 9};
  double y[RESULT_COUNT] = {0};
  Argument arguments[] = {
      {.bits = 3}, {.bits = 0}, {0, x, sizeof x}, {0, positions, sizeof positions}, {0, y, sizeof y}};
  Outcome outcome = interp_run(context, check_one(context, text, &(SemaOptions){0}), arguments);
  ck_assert_msg(outcome.status == TILE_OK, "%s", outcome.message);
  for (int i = 0; i < RESULT_COUNT; i++)
    ck_assert_msg(y[i] == example->results[i], "Y[%d] is %.17g, not %.17g", i, y[i], example->results[i]);
  context_free(context);
}

START_TEST(gives_the_values) {
  run_example(&examples[_i]);
}
END_TEST

START_TEST(takes_one_arm_of_a_long_chain) {
  Arena arena = {0};
  Text body = {.arena = &arena};
  text_print(&body, "for i in 0..6 { let v = i * 16 - i %% 2;");
  for (int arm = 0; arm < 70; arm++) text_print(&body, "if v <= %d { Y[i] += %d; } else ", arm, arm + 1);
  text_print(&body, "{ Y[i] -= 1; } }");
  run_example(&(Example){"", text_string(&body), {1, 16, 33, 48, 65, -1}});
  arena_free(&arena);
}
END_TEST

static double first_result(Context *context, const Function *kernel) {
  double y = 0;
  ck_assert_int_eq(interp_run(context, kernel, &(Argument){0, &y, sizeof y}).status, TILE_OK);
  return y;
}

START_TEST(takes_settings_from_instances_then_defines_then_defaults) {
  Context *context = context_new();
  SemaOptions options = {0};
  const Define defines[] = {{"A", "4"}, {"B", "9"}, {"B", "FIVE"}, {"T", "u8"}};
  for (int i = 0; i < COUNT_OF(defines); i++) ARRAY_PUSH(&context->arena, &options.defines, defines[i]);
  const char *text = "const FIVE = 5; kernel k<A = 1, B = 2, C = (B + 1), D = 0, T = f32>(out Y: f64[1]) {"
                     "  Y[0] = A * 1000 + B * 100 + C * 10 + T(D + 0.5); }"
                     "instance first = k<A = 7, D = 1>; instance second = first<D = 2>;";
  ck_assert(first_result(context, check_one(context, text, &options)) == 7562);

  ARRAY_PUSH(&context->arena, &options.defines, (Define){"a", "1"});
  ARRAY_PUSH(&context->arena, &options.defines, (Define){"C", "1 +"});
  sema_check(context, source_from_text(context, "test.tile", text, strlen(text)), &options);
  ck_assert_int_eq(context->error_count, 2);
  ck_assert_ptr_nonnull(strstr(context->messages.bytes, "no kernel has a setting 'a'; did you mean 'A'?"));
  ck_assert_ptr_nonnull(strstr(context->messages.bytes, "<-D C>:1:4: error: expected an expression"));
  context_free(context);
}
END_TEST

START_TEST(imports_each_file_once) {
  Context *context = context_new();
  SemaOptions options = {0};
  ARRAY_PUSH(&context->arena, &options.import_directories, SOURCE_DIR "/tests/errors");
  const char *text = "import \"imported/left.tile\"; import \"imported/../imported/shared.tile\";"
                     "kernel k(out Y: f64[1]) { Y[0] = left(SHARED); }";
  Program program = sema_check(context, source_from_text(context, "test.tile", text, strlen(text)), &options);
  ck_assert_str_eq(text_string(&context->messages), "");
  ck_assert_int_eq(program.sources.count, 3);
  ck_assert_int_eq(program.kernels.count, 1);
  ck_assert(first_result(context, program.kernels.items[0]) == 49);
  context_free(context);
}
END_TEST

START_TEST(makes_a_routine_once_for_each_signature) {
  Context *context = context_new();
  const char *text = "fn exp(x) { var y = x; if x < 0 { y = -x; } return y; } fn one(x) { return 1; }";
  Library *library = library_load(context, source_from_text(context, "test.tile", text, strlen(text)));
  ck_assert_ptr_nonnull(library);
  const Element *elements[] = {&element_f32, &element_f64};
  const Function *single = library_routine(library, "exp", 1, &elements[0]);
  ck_assert_pstr_eq(function_verify(&context->arena, single), NULL);
  ck_assert_ptr_eq(library_routine(library, "exp", 1, &elements[0]), single);
  ck_assert_ptr_eq(library_routine(library, "exp", 1, &elements[1])->body->last->operands[0]->type.element,
                   &element_f64);
  ck_assert_ptr_eq(library_routine(library, "one", 1, &elements[1])->body->last->operands[0]->type.element,
                   &element_f64);
  ck_assert_ptr_null(library_routine(library, "log", 1, elements));
  ck_assert_int_eq(context->error_count, 0);
  ck_assert_ptr_null(library_load(context, source_from_text(context, "test.tile", "fn (", 4)));
  context_free(context);
}
END_TEST

typedef struct Entry {
  const char *parameters, *body;
  int64_t a, b;
  tile_status status;
  const char *message;
} Entry;

// Every pointer is null.
static const Entry entries[] = {
    {"a: size, b: i64", "", -1, 0, TILE_ERR_ARGUMENT, "k: 'a' is a size, and cannot be negative"},
    {"a: i64, b: i64, X: f32[a, b]", "", 0, -1, TILE_ERR_ARGUMENT, "k: 'X' has an extent that is negative"},
    {"a: i64, b: i64, X: f32[0] stride(b)", "", 0, -1, TILE_ERR_ARGUMENT, "or a stride"},
    {"a: i64, b: i64, X: f32[a, b]", "", 1, 1, TILE_ERR_ARGUMENT, "k: 'X' is a null pointer"},
    {"a: i64, b: i64, X: f32[b, a, a, b]", "", INT64_MAX, 0, TILE_OK, NULL},
    {"a: i64, b: i64, X: f32[a, b]", "", 1LL << 31, 1LL << 30, TILE_ERR_ARGUMENT, "size in bytes overflows"},
    {"a: i64, b: i64, X: u8[a, b]", "", 1LL << 32, 1LL << 32, TILE_ERR_ARGUMENT, "size in bytes overflows"},
    {"a: i64, b: i64, X: u8[a] stride(b)", "", 3, 1LL << 62, TILE_ERR_ARGUMENT, "size in bytes overflows"},
    {"a: i64, b: i64, X: u8[a, a] stride(b, b)", "", INT64_MAX, 0, TILE_ERR_ARGUMENT, "null pointer"},
    {"a: i64, b: i64, X: u8[0, power(a, b)]", "", 2, 62, TILE_OK, NULL},
    {"a: i64, b: i64, X: u8[0, power(a, b)]", "", 2, 64, TILE_ERR_ARGUMENT, "overflows"},
    {"a: i64, b: i64, X: u8[0, i32(f64(a) * 1.5)]", "", 1 << 30, 0, TILE_OK, NULL},
    {"a: i64, b: i64, X: u8[0, i32(f64(a) * 2)]", "", 1 << 30, 0, TILE_ERR_ARGUMENT, "overflows"},
    {"a: i64, b: i64", "require a /* rows */\n\t% 4 == 0;", 6, 0, TILE_ERR_REQUIRE,
     "k: require a % 4 == 0 failed (line 2)"},
    {"a: i64, b: i64", "require a > 0; scratch T: f32[a - 1];", 0, 0, TILE_ERR_REQUIRE, "a > 0"},
    {"a: i64, b: i64", "var x = 1; require a > 0; scratch T: f32[a - 1];", 0, 0, TILE_ERR_ARGUMENT, "'T'"},
};

START_TEST(checks_a_call_on_entry) {
  const Entry *entry = &entries[_i];
  Context *context = context_new();
  const char *text =
      string_format(&context->arena,
                    "fn power(a, b) { var p = 1; for i in 0..b { p *= a; } return p; }\nkernel k(%s) { %s }",
                    entry->parameters, entry->body);
  Argument arguments[3] = {{.bits = (uint64_t)entry->a}, {.bits = (uint64_t)entry->b}};
  Outcome outcome = interp_run(context, check_one(context, text, &(SemaOptions){0}), arguments);
  ck_assert_int_eq(outcome.status, entry->status);
  if (entry->message) ck_assert_msg(strstr(outcome.message, entry->message), "%s", outcome.message);
  context_free(context);
}
END_TEST

__extension__ typedef __int128 Wide;

static const char *const steps[] = {"a + b", "a - b",  "a * b",  "a / b",  "a << b",
                                    "-a",    "abs(a)", "i16(a)", "u64(a)", "i64(a)"};

static bool holds(const Element *element, Wide value) {
  Wide limit = (Wide)1 << (element->bits - (element->kind == ELEMENT_SIGNED));
  return value < limit && value >= (element->kind == ELEMENT_SIGNED ? -limit : 0);
}

static bool step_fits(int step, const Element *element, Wide a, Wide b) {
  Wide product = 0;
  switch (step) {
  case 0: return holds(element, a + b);
  case 1: return holds(element, a - b);
  case 2: return !__builtin_mul_overflow(a, b, &product) && holds(element, product);
  case 3: return b != -1 || holds(element, -a);
  case 4: return b >= 0 && b < element->bits && holds(element, a * ((Wide)1 << b));
  case 5: return holds(element, -a);
  case 6: return holds(element, a < 0 ? -a : a);
  default: return holds(step == 7 ? &element_i16 : step == 8 ? &element_u64 : &element_i64, a);
  }
}

// `& 0` hides the result, so only the step itself can make the call fail.
START_TEST(refuses_exactly_the_extents_that_overflow) {
  const Element *element =
      (const Element *[]){&element_i32, &element_u32, &element_i64, &element_u64}[_i % 4];
  int step = _i / 4;
  Context *context = context_new();
  const char *text = string_format(&context->arena, "kernel k(X: u8[(%s) & 0], a: %s, b: %s) {}", steps[step],
                                   element->name, element->name);
  const Function *kernel = check_one(context, text, &(SemaOptions){0});
  ARRAY(Wide) values = {0};
  const int exponents[] = {0, 1, 5, 6, 15, 16, 31, 32, 63, 64};
  for (int i = 0; i < 4 * COUNT_OF(exponents); i++) {
    Wide value = (i & 1 ? -1 : 1) * (((Wide)1 << exponents[i / 4]) - (i >> 1 & 1));
    if (holds(element, value)) ARRAY_PUSH(&context->arena, &values, value);
  }
  uint64_t mask = UINT64_MAX >> (64 - element->bits);
  for (int i = 0; i < values.count * values.count; i++) {
    Wide a = values.items[i / values.count];
    Wide b = values.items[i % values.count];
    Argument arguments[] = {{0}, {.bits = (uint64_t)a & mask}, {.bits = (uint64_t)b & mask}};
    if ((interp_run(context, kernel, arguments).status == TILE_OK) != step_fits(step, element, a, b))
      ck_abort_msg("%s in %s with %lld and %lld", steps[step], element->name, (long long)a, (long long)b);
  }
  context_free(context);
}
END_TEST

START_TEST(declares_parameters_with_settings_filled_in) {
  Context *context = context_new();
  const char *text = "const PAD = 2; kernel k<T = f16, G = 8>(out C: T[N / G + PAD, G * 2] stride(ld,1), N: "
                     "size, ld: u8) {}";
  const Parameter *parameters = check_one(context, text, &(SemaOptions){0})->parameters;
  ck_assert_str_eq(parameters[0].declaration, "out C: f16[N / 8 + 2, 16] stride(ld, 1)");
  ck_assert_str_eq(parameters[1].declaration, "N: size");
  ck_assert(parameters[0].access == ACCESS_OUT && parameters[1].is_size && !parameters[2].is_size);
  context_free(context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("sema");
  TCase *test = tcase_create("sema");
  tcase_add_loop_test(test, gives_the_values, 0, COUNT_OF(examples));
  tcase_add_test(test, takes_one_arm_of_a_long_chain);
  tcase_add_test(test, takes_settings_from_instances_then_defines_then_defaults);
  tcase_add_test(test, imports_each_file_once);
  tcase_add_test(test, makes_a_routine_once_for_each_signature);
  tcase_add_loop_test(test, checks_a_call_on_entry, 0, COUNT_OF(entries));
  tcase_add_loop_test(test, refuses_exactly_the_extents_that_overflow, 0, 4 * COUNT_OF(steps));
  tcase_add_test(test, declares_parameters_with_settings_filled_in);
  suite_add_tcase(suite, test);
  return suite;
}
