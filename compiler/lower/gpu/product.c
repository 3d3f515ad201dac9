// A product: its operands go to shared memory, unless its loop has put them there, and each warp then steps
// along K, reading fragments and issuing the entry over its block of sums. A product is over when its
// statement is, so `wg_wait` changes nothing.
#include "lower/gpu/fragments.h"

static void sums_clear(Builder *builder, Op *sums, int64_t count) {
  Op *zero = build_constant(builder, type_scalar(sums->type.element), 0);
  for (int64_t i = 0; i < count; i++) build_write(builder, sums, build_i64(builder, i), zero);
}

static void step_issue(Threader *threader, const Product *product, const Stage *stages, Op *sums, Op *first,
                       int step) {
  Builder *builder = threader->builder;
  const Intrinsic *entry = product->intrinsic;
  Type type = intrinsic_fragment_type(entry, ROLE_C);
  Op **a = stage_read(threader, product, &stages[ROLE_A], first, step);
  Op **b = stage_read(threader, product, &stages[ROLE_B], first, step);
  Op **codes = entry->is_sparse ? stage_read(threader, product, &stages[FRAGMENT_CODES], first, step) : NULL;
  for (int column = 0; column < product->warp_columns; column++)
    for (int row = 0; row < product->warp_rows; row++) {
      Op *offset = build_i64(builder, (row * product->warp_columns + column) * type_count(type));
      Op *operands[] = {a[row], b[column], build_read(builder, type, sums, offset),
                        codes ? codes[row] : NULL};
      build_write(builder, sums, offset,
                  build_op(builder, OP_WARP_PRODUCT, type, intrinsic_fragment_count(entry), operands,
                           ATTRIBUTE(entry.intrinsic, entry)));
    }
}

static void warps_multiply(Threader *threader, const Product *product, const Stage *stages, Op *sums) {
  Builder *builder = threader->builder;
  int64_t warps = distribution_holders(product->distributions[ROLE_C], HOLDER_WARP);
  int64_t steps = stages[ROLE_B].depth / product->intrinsic->k;
  if (warps < threader->warps) build_if(builder, build_with(builder, OP_LT, warp_number(builder), warps));
  Op *first = build_i64(builder, 0);
  if (steps > product->k_pack)
    first = build_counted_for(builder, first, build_i64(builder, steps), product->k_pack);
  for (int step = 0; step < product->k_pack; step++)
    step_issue(threader, product, stages, sums, build_convert(builder, first, &element_u32), step);
  if (steps > product->k_pack) builder_leave(builder);
  if (warps < threader->warps) builder_leave(builder);
}

void threads_product(Threader *threader, const Op *gemm) {
  Builder *builder = threader->builder;
  const Product *product = gemm->as.product;
  Stage stages[FRAGMENT_COUNT] = {0}, *missing[FRAGMENT_COUNT];
  int count = 0;
  for (int i = 0; i < intrinsic_fragment_count(product->intrinsic); i++) {
    if (i == ROLE_C) continue;
    const Stage *provided = threader->staged[gemm->id][i];
    stages[i] = provided ? *provided : stage_plan(threader, gemm, i);
    if (!provided) missing[count++] = &stages[i];
  }
  stages_provide(threader, missing, count);

  Op *c = gemm->operands[ROLE_C];
  const Distribution *held = product->distributions[ROLE_C];
  Type own = type_vector(c->type.element, distribution_holders(held, HOLDER_REGISTER));
  threader_touch(threader, READS_SHARED | touches_of_reading(threader, c) | touches_of_writing(threader, c));
  bool is_held = local_is_in_registers(c);
  Op *sums = is_held ? threader->vectorizer.storage[c->id].pointer : build_variable(builder, own);
  for (Branch branch = branch_on(builder, vectorize_scalar(&threader->vectorizer, gemm->operands[3]));
       branch_next(&branch);) {
    if (branch.is_taken) sums_clear(builder, sums, type_count(own));
    if (!branch.is_taken && !is_held) threads_transfer(threader, c, held, sums, false);
  }
  warps_multiply(threader, product, stages, sums);
  if (!is_held) threads_transfer(threader, c, held, sums, true);
}
