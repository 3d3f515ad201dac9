// Packs that a thread keeps, and a b that is streamed or swept. The target's caches are made tiny, so
// that small matrices take each of those ways. Results are compared with the interpreter's on the source.
#include "support/agreement.h"
#include "support/test.h"
#include "tile.h"

#include <string.h>

// The second holds a tile of b as it lies if N is 48, and not if it is 96.
enum { FIRST_CACHE_BYTES = 512, SECOND_CACHE_BYTES = 20000 };

// The body runs for each m and n, with `acc` declared before it and stored after it.
static Specimen specimen_of(const char *type, const char *body) {
  Context *context = context_new();
  const char *text =
      string_format(&context->arena,
                    "kernel k(M: size, N: size, K: size, A: %s[M, K], B: %s[K, N], E: u8[M], W: %s[3, K, N],"
                    "         inout S: f32[M, 32, N], out C: f32[M, N]) {"
                    "  parallel m in 0..M step 32, n in 0..N step 48 {"
                    "    var acc: f32[32, 48] = 0; %s C[m:+32, n:+48] = acc;"
                    "  }"
                    "}",
                    type, type, type, body);
  Specimen specimen = specimen_new("native", NULL, text);
  context_free(context);
  Target *target = arena_copy(&specimen.context->arena, specimen.lowering.target, sizeof *target);
  target->l1_bytes = FIRST_CACHE_BYTES;
  target->l2_bytes = SECOND_CACHE_BYTES;
  specimen.lowering.target = specimen.pipeline->targets.items[0] = target;
  return specimen;
}

#define OVER_K(b) "for k in 0..K step 40 { gemm(A[m:+32, k:+40], " b ", acc); }"

static const struct {
  const char *type, *body;
  bool is_kept;
} kernels[] = {
    {"f32", OVER_K("B[k:+40, n:+48]"), true},
    {"bf16", OVER_K("B[k:+40, n:+48]"), true},
    // The loop's end varies, and so does the part of the tile that is needed.
    {"f32", "for k in 0..m + 1 step 40 { gemm(A[m:+32, :m + 5][:, k:+40], B[k:+40, n:+48], acc); }", true},
    // A slot's turn is another tile's in the next iteration.
    {"f32",
     "for k in 0..K step 40 { if (m / 32 + k / 40) % 3 != 0 { gemm(A[m:+32, k:+40], B[k:+40, n:+48], acc); } "
     "}",
     true},
    {"f32", "for r in 0..2 { " OVER_K("B[k:+40, n:+48] * f32(r + 1)") " }", true},
    // Only the first slice may clear, though the depth does not start at 0, and the rows of b run backwards.
    {"f32",
     "acc = 1; for k in 0..K step 40 {"
     "  gemm(A[m:+32, k - 3:+40], B[K - 1 - k:+40:-1, n:+48], acc, clear_accum = k == 0); }",
     true},
    // A sweep takes gathered rows of a, and a row that its warps add.
    {"f32", "for k in 0..K step 40 { gemm(A[i32(E[m:+32]) % 80, k:+40], B[k:+40, n:+48], acc); }", true},
    {"f16",
     "var row: f32[1, 48] = 3; for k in 0..K step 40 { acc += row; gemm(A[m:+32, k:+40], B[k:+40, n:+48], "
     "acc); }",
     true},
    {"f32", OVER_K("W[E[m] % 3, k:+40, n:+48]"), false},
    {"f32", "for r in 0..2 { gemm(A[m:+32, :32], S[m, :, n:+48], acc); S[m, :, n:+48] = B[:32, n:+48]; }",
     false},
};

// Thin and not, with edges and without, and with more of K than there are slots for.
static const int64_t sizes[][3] = {{70, 100, 240}, {1, 96, 80}, {13, 50, 83},  {64, 48, 40},
                                   {30, 16, 4},    {5, 48, 80}, {31, 96, 120}, {130, 96, 240}};

START_TEST(every_way_gives_the_same_product) {
  Specimen specimen = specimen_of(kernels[_i].type, kernels[_i].body);
  const Function *lowered = lower_kernel(&specimen.lowering, specimen.kernel, LEVEL_LOOP);
  ck_assert_msg(lowered, "%s", specimen_messages(&specimen));
  ck_assert_int_eq(strstr(text_string(specimen.lowering.explanation), "keeps") != NULL, kernels[_i].is_kept);
  specimen_check_lowered(&specimen, lowered, (int64_t[]){66, 20, 44});

  // Each call has other values than the one before, so a pack that outlived its call would show.
  Executable *code = specimen_compile(&specimen);
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    tile_set_threads(1 + 2 * (i % 2));
    specimen_check_compiled(&specimen, code, sizes[i]);
  }
  tile_set_threads(1);
  specimen_check_compiled(&specimen, code, (int64_t[]){64, 48, 40});
  specimen_check_compiled(&specimen, code, (int64_t[]){65, 48, 40});
  executable_free(code);
  context_free(specimen.context);
}
END_TEST

// Tiles of several warps each way. B is wider than C, so a panel may be inside it and yet be wanted in part.
START_TEST(a_run_of_warps_moves_all_its_operands) {
  Specimen specimen = specimen_new(
      "native", NULL,
      "kernel k(M: size, N: size, A: bf16[M, 32], B: bf16[32, N + 200], D: f32[1, N], out C: f32[M, N]) {"
      "  parallel m in 0..M step 24, n in 0..N step 192 {"
      "    var row: f32[1, 192] = D[:, n:+192];"
      "    var acc: f32[24, 192] = row;"
      "    gemm(A[m:+24, :], B[:, n:+192], acc);"
      "    C[m:+24, n:+192] = acc;"
      "  }"
      "}");
  Executable *code = specimen_compile(&specimen);
  for (int64_t columns = 176; columns <= 208; columns += 8)
    for (int64_t rows = 1; rows <= 83; rows += 41)
      specimen_check_compiled(&specimen, code, (int64_t[]){rows, columns});
  executable_free(code);
  context_free(specimen.context);
}
END_TEST

// B's rows lie far apart, so its panels are copied. They are shallower than K, and C has an odd number.
START_TEST(warps_of_one_row_copy_no_more_than_a_panel) {
  Specimen specimen = specimen_new("haswell", NULL,
                                   "kernel k(M: size, A: f32[M, 512], B: f32[512, 300], out C: f32[M, 72]) {"
                                   "  var acc: f32[1, 96] = 0;"
                                   "  gemm(A[0:+1, :], B[:, 0:+96], acc, policy = full_col);"
                                   "  C[0:+1, 0:+96] = acc;"
                                   "}");
  specimen_check_lowered(&specimen, lower_kernel(&specimen.lowering, specimen.kernel, LEVEL_LOOP),
                         (int64_t[]){1});
  context_free(specimen.context);
}
END_TEST

// Tiles that one warp spans, that several do, and whose rows are longer than a page.
START_TEST(a_single_row_takes_far_rows_in_any_slices) {
  static const int widths[] = {64, 520, 1040};
  Context *context = context_new();
  const char *text = string_format(&context->arena,
                                   "kernel k<T = %s, BN = %d>(M: size, K: size, A: T[M, K], B: T[K, 1100], "
                                   "D: f32[1100], out C: f32[M, 1100]) {"
                                   "  var acc: f32[12, BN] = D[16:+BN];"
                                   "  for k in 0..K step 20 { gemm(A[0:+12, k:+20], B[k:+20, 16:+BN], acc); }"
                                   "  C[0:+12, 16:+BN] = acc;"
                                   "}",
                                   _i % 2 ? "bf16" : "f32", widths[_i / 2]);
  Specimen specimen = specimen_new("native", NULL, text);
  Executable *code = specimen_compile(&specimen);
  for (int64_t depth = 4; depth <= 48; depth += 11)
    specimen_check_compiled(&specimen, code, (int64_t[]){1, depth});
  executable_free(code);
  context_free(specimen.context);
  context_free(context);
}
END_TEST

// The last job is a helper's, and leaves nothing for the others.
static void run_backwards(void *context, tile_job *job, void *argument, int count) {
  (void)context;
  while (count--) job(argument, count);
}

START_TEST(a_helper_forgets_its_packs_between_calls) {
  Specimen specimen = specimen_of("f32", OVER_K("B[k:+40, n:+48] * 2")); // which is never swept
  Executable *code = specimen_compile(&specimen);
  ck_assert_int_eq(tile_set_executor(&(tile_executor){.run = run_backwards, .threads = 2}), TILE_OK);
  specimen_check_compiled(&specimen, code, (int64_t[]){64, 48, 40});
  specimen_check_compiled(&specimen, code, (int64_t[]){65, 48, 40});
  tile_set_executor(NULL);
  executable_free(code);
  context_free(specimen.context);
}
END_TEST

// The address of its slot in the block is then among the scalars of the tag.
START_TEST(a_tile_with_a_packed_part_is_kept) {
  Specimen specimen = specimen_new(
      "native", NULL,
      "kernel k(M: size, A: f32[M, 128], packed B: f32[128, 64], D: f32[128, 64], out C: f32[M, 64]) {"
      "  parallel m in 0..M step 32 {"
      "    var acc: f32[32, 64] = 0;"
      "    for k in 0..128 step 64 { gemm(A[m:+32, k:+64], B[k:+64, :] + D[k:+64, :], acc); }"
      "    C[m:+32, :] = acc;"
      "  }"
      "}");
  const Function *lowered = lower_kernel(&specimen.lowering, specimen.kernel, LEVEL_LOOP);
  ck_assert_msg(lowered, "%s", specimen_messages(&specimen));
  ck_assert_ptr_nonnull(strstr(text_string(specimen.lowering.explanation), "keeps up to 2 packs"));
  specimen_check_lowered(&specimen, lowered, (int64_t[]){100});
  context_free(specimen.context);
}
END_TEST

START_TEST(iterations_that_share_a_pack_are_neighbours) {
  Specimen specimen = specimen_of("f32", kernels[0].body);
  const Op *op = lower_kernel(&specimen.lowering, specimen.kernel, LEVEL_DISTRIBUTED)->body->last;
  ck_assert_int_eq(op->code, OP_PARALLEL);
  ck_assert_str_eq(op->blocks[0]->arguments.items[1]->name, "m");
  context_free(specimen.context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("reuse");
  TCase *tests = tcase_create("reuse");
  tcase_set_timeout(tests, 60);
  tcase_add_loop_test(tests, every_way_gives_the_same_product, 0, COUNT_OF(kernels));
  tcase_add_test(tests, a_run_of_warps_moves_all_its_operands);
  tcase_add_test(tests, warps_of_one_row_copy_no_more_than_a_panel);
  tcase_add_loop_test(tests, a_single_row_takes_far_rows_in_any_slices, 0, 6);
  tcase_add_test(tests, a_helper_forgets_its_packs_between_calls);
  tcase_add_test(tests, a_tile_with_a_packed_part_is_kept);
  tcase_add_test(tests, iterations_that_share_a_pack_are_neighbours);
  suite_add_tcase(suite, tests);
  return suite;
}
