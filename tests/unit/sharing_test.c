// Iterations that several threads share. The target's cache is made tiny, so that small tiles are worth it.
// Results are compared with the interpreter's on the source.
#include "support/agreement.h"
#include "support/test.h"
#include "tile.h"

#include <pthread.h>
#include <string.h>

enum { TINY_CACHE_BYTES = 256, MOST_THREADS = 16 };

static Specimen tiny_specimen(const char *text) {
  Specimen specimen = specimen_new("native", NULL, text);
  Target *target = arena_copy(&specimen.context->arena, specimen.lowering.target, sizeof *target);
  target->l1_bytes = TINY_CACHE_BYTES;
  specimen.lowering.target = specimen.pipeline->targets.items[0] = target;
  return specimen;
}

// `acc` is declared before the body.
static Specimen specimen_of(const char *body) {
  Context *context = context_new();
  const char *text = string_format(
      &context->arena,
      "kernel k(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], packed W: f32[N, K], I: u8[M],"
      "  R: f32[M, N], inout S: f32[M, N], inout V: f32[M], out C: f32[M, N]) {"
      "  parallel m in 0..M step 40, n in 0..N step 144 { var acc: f32[40, 144] = 0;\n%s\n} }",
      body);
  Specimen specimen = tiny_specimen(text);
  context_free(context);
  return specimen;
}

#define PRODUCT "for k in 0..K step 8 { gemm(A[m:+40, k:+8], B[k:+8, n:+144], acc); } "
#define TWICE(store)                                                                                         \
  "for j in 0..2 { var part: f32[40, 144] = 0; gemm(A[m:+40, j:+8], B[:8, n:+144], part); " store " }"
#define TILE "[m:+40, n:+144]"
#define OWN "S[m:+40, n:+144]"

typedef enum { BOTH_WAYS, BY_ROWS, BY_COLUMNS, NEITHER } Ways;

static const struct {
  const char *body;
  Ways ways;
  const char *obstacle;
} kernels[] = {
    {PRODUCT "C" TILE " = acc;", BOTH_WAYS, NULL},
    {"for k in 0..K step 8 { gemm(A[m:+40, k:+8], W[n:+144, k:+8], acc, transpose_B = true); } C" TILE
     " = max(acc, 0); " OWN " = acc + R" TILE ";",
     BOTH_WAYS, NULL},
    {PRODUCT "if M % 2 == 0 { " OWN " += acc; } else { atomic_add(" OWN ", acc); }", BOTH_WAYS, NULL},
    {"for k in 0..K step 8 { gemm(A[m:+40, k:+8], B[k:+8, n:+144], " OWN "); }", BOTH_WAYS, NULL},
    // The warps start before the first column that is inside, so they cannot write to C themselves.
    {PRODUCT "C" TILE "[0:+40, -8:+144] = acc;", BOTH_WAYS, NULL},
    {PRODUCT "C" TILE "[39:+40:-1, -10:+144] = acc;", BOTH_WAYS, NULL},
    {PRODUCT "C" TILE " = acc - reduce_max(acc, axis = 1);", BY_ROWS, NULL},
    {PRODUCT "if n == 0 { V[m:+40] += reshape(reduce_sum(acc, axis = 1), 40); } C" TILE " = acc;", BY_ROWS,
     NULL},
    {PRODUCT OWN " = acc + reduce_max(" OWN ", axis = 1);", BY_ROWS, NULL},
    {TWICE(OWN "[:, j:+144] += part;"), BY_ROWS, NULL},
    {PRODUCT "atomic_add(" OWN "[I[m:+40] % 40, :], acc);", BY_COLUMNS, NULL},
    {PRODUCT OWN " = acc + " OWN "[39:+40:-1, 0:+144];", NEITHER, "reads what another share would write"},
    {PRODUCT OWN " = acc + S[m, n];", NEITHER, "reads what another share would write"},
    {PRODUCT OWN " = acc + R[i32(" OWN "[0:+40, 0]), n:+144];", NEITHER,
     "reads what another share would write"},
    {PRODUCT OWN " = acc; " OWN "[1:+40, 1:+144] = acc;", NEITHER, "writes a second region of one buffer"},
    {TWICE(OWN "[j:+40, j:+144] = part;"), NEITHER, "may write a position twice"},
    {PRODUCT "C" TILE " = acc; if n == 0 { V[m] += 1; }", NEITHER, "does not follow"},
    {PRODUCT "C" TILE " = acc - reduce_max(acc);", NEITHER, "every share would repeat"},
    {PRODUCT "C" TILE " = acc; require m != K + 1;", NEITHER, "may end the call"},
};

START_TEST(only_what_is_safe_is_shared) {
  Specimen specimen = specimen_of(kernels[_i].body);
  const Function *lowered = lower_kernel(&specimen.lowering, specimen.kernel, LEVEL_LOOP);
  ck_assert_msg(lowered, "%s", specimen_messages(&specimen));
  const char *line = strstr(text_string(specimen.lowering.explanation), "share an iteration");
  ck_assert_ptr_nonnull(line);
  line = string_format(&specimen.context->arena, "%.*s", (int)strcspn(line, "\n"), line);
  Ways ways = kernels[_i].ways;
  if (ways == NEITHER) {
    ck_assert_msg(strstr(line, kernels[_i].obstacle), "%s", line);
  } else {
    ck_assert_msg((strstr(line, "multiples") && strstr(line, " rows")) == (ways != BY_COLUMNS), "%s", line);
    ck_assert_msg((strstr(line, "multiples") && strstr(line, " columns")) == (ways != BY_ROWS), "%s", line);
    specimen_check_lowered(&specimen, lowered, (int64_t[]){14 + _i % 2, 70, 5});
  }
  context_free(specimen.context);
}
END_TEST

static const struct {
  const char *type, *obstacle;
} outputs[] = {{"u4", "writes elements that share bytes"}, {"softposit16", "calls a C function"}};

START_TEST(some_table_types_are_not_shared) {
  Context *context = context_new();
  Text explanation = {.arena = &context->arena};
  PipelineOptions options = {.explanation = &explanation};
  ARRAY_PUSH(&context->arena, &options.tables,
             source_read(context, SOURCE_DIR "/dsl-examples/posit.yaml", (Span){0}));
  Pipeline *pipeline = pipeline_new(context, &options);
  const char *text =
      string_format(&context->arena,
                    "kernel k(M: size, N: size, K: size, A: f32[M, K], B: f32[K, N], out C: %s[M, N]) {"
                    "  parallel m in 0..M step 40, n in 0..N step 144 { var acc: f32[40, 144] = 0;" PRODUCT
                    "C" TILE " = %s(acc); } }",
                    outputs[_i].type, outputs[_i].type);
  ck_assert(pipeline && pipeline_check(pipeline, source_from_text(context, "test.tile", text, strlen(text))));
  ck_assert_ptr_nonnull(pipeline_lower(pipeline, LEVEL_LOOP));
  ck_assert_ptr_nonnull(strstr(text_string(&explanation), outputs[_i].obstacle));
  context_free(context);
}
END_TEST

// A product of few rows has a route of its own, which may be its only one or take far smaller instructions.
static const struct {
  const char *target, *grains;
  int rows;
} few_rows[] = {{"sapphirerapids", "multiples of 32 rows and 32 columns", 96},
                {"haswell", "multiples of 8 columns", 1}};

START_TEST(a_route_for_few_rows_does_not_prevent_sharing) {
  Context *context = context_new();
  Specimen specimen = specimen_new(
      few_rows[_i].target, NULL,
      string_format(&context->arena,
                    "kernel k<BM = %d>(M: size, K: size, A: u8[M, K], B: i8[256, K], out C: i32[M, 256]) {"
                    "  parallel m in 0..M step BM, n in 0..256 step 128 {"
                    "    var acc: i32[BM, 128] = 0;"
                    "    gemm(A[m:+BM, 0:+256], B[n:+128, 0:+256], acc, transpose_B = true);"
                    "    C[m:+BM, n:+128] = acc;"
                    "  }"
                    "}",
                    few_rows[_i].rows));
  ck_assert_ptr_nonnull(lower_kernel(&specimen.lowering, specimen.kernel, LEVEL_LOOP));
  const char *explanation = text_string(specimen.lowering.explanation);
  ck_assert_ptr_nonnull(strstr(explanation, "lane by lane"));
  ck_assert_msg(strstr(explanation, few_rows[_i].grains), "%s", strstr(explanation, "share an iteration"));
  context_free(specimen.context);
  context_free(context);
}
END_TEST

typedef struct Job {
  tile_job *run;
  void *argument;
  int index;
  pthread_t thread;
} Job;

static void *job_main(void *argument) {
  const Job *job = argument;
  job->run(job->argument, job->index);
  return NULL;
}

// The pool would not wake its workers for so little.
static void run_on_new_threads(void *context, tile_job *job, void *argument, int count) {
  (void)context;
  Job jobs[MOST_THREADS];
  for (int i = 0; i < count; i++) {
    jobs[i] = (Job){.run = job, .argument = argument, .index = i};
    ck_assert_int_eq(pthread_create(&jobs[i].thread, NULL, job_main, &jobs[i]), 0);
  }
  for (int i = 0; i < count; i++) pthread_join(jobs[i].thread, NULL);
}

// One tile, some with edges, and a large one beside a small one.
static const int64_t sizes[][3] = {{40, 144, 9}, {33, 300, 4}, {45, 130, 3}, {1, 140, 20}};

START_TEST(any_number_of_threads_agrees_with_the_interpreter) {
  Specimen specimen = specimen_of(kernels[_i].body);
  Executable *code = specimen_compile(&specimen);
  for (int threads = 1; threads <= MOST_THREADS; threads++) {
    tile_set_executor(&(tile_executor){.run = run_on_new_threads, .threads = threads});
    specimen_check_compiled(&specimen, code, sizes[(threads + _i) % COUNT_OF(sizes)]);
  }
  tile_set_executor(NULL);
  executable_free(code);
  context_free(specimen.context);
}
END_TEST

// ---- With real fractions, whose sums show any change of order

enum { ROWS = 70, COLUMNS = 150, ELEMENTS = ROWS * COLUMNS };

static void run_in_turn(void *jobs, tile_job *job, void *argument, int count) {
  *(int *)jobs = count;
  while (count--) job(argument, count);
}

static Specimen one_tile_specimen(const char *result) {
  Context *context = context_new();
  Specimen specimen = tiny_specimen(
      string_format(&context->arena,
                    "kernel k(M: size, A: f32[M, 50], B: f32[50, 150], R: f32[M, 150], out C: f32[M, 150]) {"
                    "  parallel m in 0..M step 72 {"
                    "    var acc: f32[72, 150] = 0;"
                    "    for k in 0..50 step 32 { gemm(A[m:+72, k:+32], B[k:+32, :], acc); }"
                    "    C[m:+72, :] = %s;"
                    "  }"
                    "}",
                    result));
  context_free(context);
  return specimen;
}

// Gives the number of jobs, or 0 if the caller ran the loop alone.
static int one_tile_run(Executable *code, int threads, bool is_in_place, float *c) {
  static float fractions[ELEMENTS];
  for (int i = 0; i < ELEMENTS; i++) c[i] = fractions[i] = 1.0F / (float)(i % 97 - 48.5);
  Argument arguments[] = {{.bits = ROWS},
                          {.data = fractions, .bytes = sizeof fractions},
                          {.data = fractions, .bytes = sizeof fractions},
                          {.data = is_in_place ? c : fractions, .bytes = sizeof fractions},
                          {.data = c, .bytes = sizeof fractions}};
  int jobs = 0;
  tile_set_executor(&(tile_executor){.run = run_in_turn, .context = &jobs, .threads = threads});
  ck_assert_int_eq(executable_run(code, 0, arguments).status, TILE_OK);
  tile_set_executor(NULL);
  return jobs;
}

static const struct {
  const char *result;
  bool is_shared_in_place;
} results[] = {
    {"acc", true},
    {"exp(acc * 0.1) * R[m:+72, :] + 0.3", true},
    {"acc * reduce_sum(R[m:+72, :], axis = 0)[0, :] + reduce_sum(R[m:+72, :], axis = 1)", false},
};

START_TEST(the_bits_do_not_depend_on_the_threads) {
  static float alone[ELEMENTS], shared[ELEMENTS];
  Specimen specimen = one_tile_specimen(results[_i].result);
  Executable *code = specimen_compile(&specimen);
  ck_assert_int_eq(one_tile_run(code, 1, false, alone), 0);
  for (int threads = 2; threads <= MOST_THREADS; threads++) {
    ck_assert_int_gt(one_tile_run(code, threads, false, shared), threads / 2);
    ck_assert_mem_eq(shared, alone, sizeof alone);
    int jobs = one_tile_run(code, threads, true, shared);
    ck_assert_mem_eq(shared, alone, sizeof alone);
    ck_assert_int_eq(jobs > 0, results[_i].is_shared_in_place);
  }
  executable_free(code);
  context_free(specimen.context);
}
END_TEST

// Only the last share has columns that B lacks, and so has to check all of its own.
START_TEST(the_bits_of_a_few_rows_do_not_depend_on_the_threads) {
  static float alone[ELEMENTS], shared[ELEMENTS];
  Specimen specimen =
      tiny_specimen("kernel k(M: size, A: f32[2, 150], B: f32[M, 150], R: f32[1], out C: f32[2, 150]) {"
                    "  parallel n in 0..M step 144 {"
                    "    var acc: f32[4, 144] = 0;"
                    "    gemm(A[0:+4, :], B[n:+144, :] + 0.3, acc, transpose_B = true);"
                    "    C[0:+4, n:+144] = acc;"
                    "  }"
                    "}");
  Executable *code = specimen_compile(&specimen);
  one_tile_run(code, 1, false, alone);
  for (int threads = 2; threads <= MOST_THREADS; threads++) {
    ck_assert_int_gt(one_tile_run(code, threads, false, shared), 1);
    ck_assert_mem_eq(shared, alone, sizeof alone);
  }
  executable_free(code);
  context_free(specimen.context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("sharing");
  TCase *tests = tcase_create("sharing");
  tcase_set_timeout(tests, 60);
  tcase_add_loop_test(tests, only_what_is_safe_is_shared, 0, COUNT_OF(kernels));
  tcase_add_loop_test(tests, some_table_types_are_not_shared, 0, COUNT_OF(outputs));
  tcase_add_loop_test(tests, a_route_for_few_rows_does_not_prevent_sharing, 0, COUNT_OF(few_rows));
  tcase_add_loop_test(tests, any_number_of_threads_agrees_with_the_interpreter, 0, 5);
  tcase_add_loop_test(tests, the_bits_do_not_depend_on_the_threads, 0, COUNT_OF(results));
  tcase_add_test(tests, the_bits_of_a_few_rows_do_not_depend_on_the_threads);
  suite_add_tcase(suite, tests);
  return suite;
}
