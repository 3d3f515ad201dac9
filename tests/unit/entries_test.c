// Every shipped entry's packing and blocking, on any host. A product that names the entry is lowered to loop
// IR and interpreted, which puts the entry's description in the place of its instruction.
#include "driver/pipeline.h"
#include "support/product.h"
#include "support/test.h"

#include <inttypes.h>
#include <string.h>

typedef struct Interpreted {
  Context *context;
  const Function *kernel;
} Interpreted;

static bool interpret(const void *kernel, ProductSizes sizes, const Matrix *matrices) {
  const Interpreted *interpreted = kernel;
  Argument arguments[6] = {{.bits = sizes.m}, {.bits = sizes.n}, {.bits = sizes.k}};
  for (int i = 0; i < 3; i++)
    arguments[3 + i] = (Argument){.data = matrices[i].data, .bytes = matrices[i].bytes};
  return interp_run(interpreted->context, interpreted->kernel, arguments).status == TILE_OK;
}

static MatrixType matrix_type(const Element *element) {
  static const Element *const elements[] = {
      [OF_u8] = &element_u8,     [OF_i8] = &element_i8,   [OF_i16] = &element_i16,
      [OF_i32] = &element_i32,   [OF_i64] = &element_i64, [OF_f16] = &element_f16,
      [OF_bf16] = &element_bf16, [OF_f32] = &element_f32, [OF_f64] = &element_f64};
  for (int i = 0; i < COUNT_OF(elements); i++)
    if (elements[i] == element) return (MatrixType)i;
  ck_abort_msg("the checker has no '%s'", element->name);
}

static TargetList first_target_for(Tables *tables, const Intrinsic *entry) {
  TargetList targets = tables_targets(tables);
  for (int i = 1; i < targets.count; i++) // past `native`
    if (target_can_issue(targets.items[i], entry))
      return tables_resolve_targets(tables, targets.items[i]->name);
  ck_abort_msg("no shipped target has %s", entry->name);
}

// The tile is no multiple of the instruction, and the sizes are no multiple of the tile.
static void check_entry(Pipeline *pipeline, const Intrinsic *entry, int round) {
  Context *context = pipeline->context;
  const IntrinsicOperand *operands = entry->operands;
  bool transposes = round % 2;
  ProductSizes tile = {2 * entry->m + 7, 2 * entry->n + 3, 2 * entry->k + 1};
  const char *text =
      string_format(&context->arena,
                    "kernel product<BM = %" PRId64 ", BN = %" PRId64 ", BK = %" PRId64 ">(\n"
                    "    M: size, N: size, K: size, A: %s[M, K], B: %s[%s], inout C: %s[M, N]) {\n"
                    "  for m in 0..M step BM { for n in 0..N step BN { for k in 0..K step BK {\n"
                    "    gemm(A[m:+BM, k:+BK], B[%s], C[m:+BM, n:+BN], transpose_B = %s,\n"
                    "         intrinsic = \"%s\", policy = %s, k_pack = %d);\n"
                    "  } } }\n}\n",
                    tile.m, tile.n, tile.k, operands[ROLE_A].element->name, operands[ROLE_B].element->name,
                    transposes ? "N, K" : "K, N", operands[ROLE_C].element->name,
                    transposes ? "n:+BN, k:+BK" : "k:+BK, n:+BN", transposes ? "true" : "false", entry->name,
                    policy_names[round % POLICY_COUNT], 1 + round % 5);
  pipeline->targets = first_target_for(pipeline->tables, entry);
  const Unit *unit = pipeline_check(pipeline, source_from_text(context, "product.tile", text, strlen(text)))
                         ? pipeline_lower(pipeline, LEVEL_LOOP)
                         : NULL;
  ck_assert_msg(unit, "%s", text_string(&context->messages));

  Interpreted interpreted = {context, unit->kernels[0].items[0]};
  ProductCase product = {.flags = PRODUCT_ACCUMULATES, .run = interpret, .kernel = &interpreted};
  for (int role = 0; role < ROLE_COUNT; role++) product.types[role] = matrix_type(operands[role].element);
  if (transposes) product.flags |= PRODUCT_TRANSPOSES_B;
  if (operands[ROLE_B].is_limited) product.flags |= PRODUCT_LIMITS_B;
  const char *fault = product_check(&product, (ProductSizes){tile.m + 2, tile.n + 1, tile.k + 3});
  ck_assert_msg(!fault, "%s in\n%s", fault, text);
}

START_TEST(every_entry_is_packed_and_blocked_right) {
  Context *context = context_new();
  Pipeline *pipeline = pipeline_new(context, &(PipelineOptions){.verify = true});
  ck_assert_msg(pipeline, "%s", text_string(&context->messages));
  IntrinsicList entries = tables_intrinsics(pipeline->tables);
  ck_assert_int_gt(entries.count, 0);
  for (int i = 0; i < entries.count; i++)
    if (!entries.items[i]->is_sparse) check_entry(pipeline, entries.items[i], i);
  context_free(context);
}

START_TEST(llvm_accepts_every_shipped_entry_and_target) {
  Context *context = context_new();
  Tables *tables = tables_new(context, codegen_host(context));
  IntrinsicList entries = tables_intrinsics(tables);
  TargetList targets = tables_targets(tables);
  for (int i = 0; i < entries.count; i++) codegen_check_intrinsic(context, entries.items[i]);
  for (int i = 0; i < targets.count; i++) codegen_check_target(context, targets.items[i]);
  ck_assert_str_eq(text_string(&context->messages), "");
  context_free(context);
}

Suite *test_suite(void) {
  Suite *suite = suite_create("entries");
  TCase *tests = tcase_create("shipped");
  tcase_set_timeout(tests, 300);
  tcase_add_test(tests, every_entry_is_packed_and_blocked_right);
  tcase_add_test(tests, llvm_accepts_every_shipped_entry_and_target);
  suite_add_tcase(suite, tests);
  return suite;
}
