#include "lower/vectorize/sparse.h"

#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/handover.h"

void sparse_columns_enter(SparseGrid *grid) {
  side_loop(grid->builder, &grid->columns);
  grid->b = pack_address(grid->vectorizer, grid->gemm->operands[ROLE_B], build_i64(grid->builder, 0),
                         grid->columns.position);
}

SparseOperands sparse_operands_at(const SparseGrid *grid, Op *row, Op *column, Op *depth) {
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = grid->builder;
  Op *const *operands = grid->gemm->operands;
  SparseOperands at = {0};
  at.values =
      pack_address(vectorizer, operands[ROLE_A], row, quotient(builder, depth, GROUP_DEPTH / GROUP_KEPT));
  at.codes = pack_address(vectorizer, operands[OPERAND_CODES], row, quotient(builder, depth, WORD_DEPTH));
  const Distribution *b = operands[ROLE_B]->as.distribution;
  at.b = build_offset(builder, grid->b,
                      sum(builder, pack_offset(builder, b, 0, depth),
                          pack_offset(builder, b, 1, difference(builder, column, grid->columns.position))));
  return at;
}

int64_t sparse_block_size(const SparseGrid *grid, int operand) {
  return grid->product->sparse.lanes * grid->gemm->operands[operand]->type.extents[1];
}

int64_t sparse_groups_abreast(const Product *product) {
  return product->route == ROUTE_SPREAD ? product->intrinsic->k : 1;
}

static int word_groups(const SparseGrid *grid) {
  return (int)(WORD_DEPTH / GROUP_DEPTH / sparse_groups_abreast(grid->product));
}

int sparse_step_groups(const SparseGrid *grid, int most) {
  if (grid->product->k_pack) most = (int)(grid->product->k_pack / sparse_groups_abreast(grid->product));
  int groups = word_groups(grid);
  while (groups > 1 && groups > most) groups /= 2;
  return groups;
}

Steps steps_enter(const SparseGrid *grid, Op *const *codes, Op *words, Type type, int count, int groups) {
  Builder *builder = grid->builder;
  Op *zero = build_i64(builder, 0);
  Steps steps = {.codes = ARENA_ARRAY(grid->vectorizer->arena, Op *, count),
                 .type = type,
                 .count = count,
                 .groups = groups};
  // There is always a word, and saying so saves a path that only copies the accumulators.
  Op *one = build_i64(builder, 1);
  steps.word = build_coarse_for(builder, zero, greater(builder, words, one), one);
  for (int i = 0; i < count; i++) {
    steps.codes[i] = build_variable(builder, type);
    Op *offset = times(builder, steps.word, grid->product->sparse.lanes);
    build_write(builder, steps.codes[i], NULL, build_read(builder, type, codes[i], offset));
  }
  steps.group = times(builder, steps.word, word_groups(grid));
  if (groups < word_groups(grid))
    steps.group = build_coarse_for(builder, steps.group, plus(builder, steps.group, word_groups(grid)),
                                   build_i64(builder, groups));
  return steps;
}

void steps_leave(const SparseGrid *grid, const Steps *steps) {
  Builder *builder = grid->builder;
  if (steps->groups < word_groups(grid)) {
    Op *used = build_integer(builder, type_scalar(&element_u32),
                             (int64_t)steps->groups * GROUP_KEPT * POSITION_BITS);
    for (int i = 0; i < steps->count; i++)
      build_write(
          builder, steps->codes[i], NULL,
          build_binary(builder, OP_SHR, build_read(builder, steps->type, steps->codes[i], NULL), used));
    builder_leave(builder);
  }
  builder_leave(builder);
}

// There is no cast between vectors of different lengths but through memory, which LLVM sees through.
Op *vector_cast(Builder *builder, Op *value, Type type) {
  Op *variable = build_variable(builder, value->type);
  build_write(builder, variable, NULL, value);
  return build_read(builder, type, build_pointer_cast(builder, variable, type.element), NULL);
}

Op *entry_issue(Builder *builder, const Intrinsic *entry, Op *a, Op *b, Op *c) {
  Op *operands[ROLE_COUNT];
  operands[entry->operands[ROLE_A].parameter] = a;
  operands[entry->operands[ROLE_B].parameter] = b;
  operands[entry->operands[ROLE_C].parameter] = c;
  Attribute as = ATTRIBUTE(entry.intrinsic, entry);
  as.entry.role = ROLE_C;
  return build_op(builder, OP_INTRINSIC, c->type, ROLE_COUNT, operands, as);
}

void vectorize_sparse_product(Vectorizer *vectorizer, const Op *gemm) {
  Builder *builder = vectorizer->builder;
  const Product *product = gemm->as.product;
  const Op *c = gemm->operands[ROLE_C];
  Reach reach = product_reach(vectorizer, gemm, true);
  reach.columns.lo = rounded_down(builder, reach.columns.lo, product->sparse.columns);
  int64_t unit = product->route == ROUTE_ADDRESSED ? product->intrinsic->n : 1;
  Interval rows = product->sparse.has_teams
                      ? (Interval){rounded_down(builder, reach.rows.lo, TEAM_ROWS), reach.rows.hi}
                      : interval_rounded_out(builder, reach.rows, product->sparse.lanes);
  SparseGrid grid = {.vectorizer = vectorizer,
                     .builder = builder,
                     .gemm = gemm,
                     .product = product,
                     .c = &vectorizer->storage[c->id],
                     .rows = rows,
                     .depth = interval_rounded_out(builder, reach.depth, product->sparse.grain),
                     .columns = {.range = reach.columns,
                                 .extent = c->type.extents[1],
                                 .unit = unit,
                                 .full = (int)(product->sparse.columns / unit)},
                     .clear = reach.clear};
  grid.result = *grid.c;
  if (product->route == ROUTE_ADDRESSED) handover_redirect(vectorizer, gemm, reach.is_complete, &grid.result);
  for (Branch branch = branch_on(builder, reach.has_work); branch_next(&branch);)
    if (branch.is_taken) (product->route == ROUTE_ADDRESSED ? addressed_emit : streamed_emit)(&grid);
}
