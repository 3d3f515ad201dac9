// Three rewrites bring a product to its entry, and none knows which entry that is.
//
// Staging: a C that is not a whole local of the entry's element is copied into one, and back.
// Swapping: C' += B' A', which is staging with every operand transposed.
// Shifting: flipping the top bit of A adds a constant s to each element and changes its signedness. Then
// A B = (A + s) B - s B, where s B is the same for each row: one more product, of a single row. It holds
// modulo the accumulator's width, so sums may wrap. B is shifted in the same way, with a single column.
#include "lower/adapt.h"

Op *adapt_source(Rewriter *rewriter, const Op *value, const Range *ranges) {
  Builder *builder = &rewriter->builder;
  ARRAY(const Op *) moves = {0};
  for (; op_keeps_values(value, ranges); value = value->operands[0])
    if (value->code != OP_CONVERT) ARRAY_PUSH(&builder->context->arena, &moves, value);
  Op *source = rewrite_value(rewriter, value);
  while (moves.count > 0) {
    const Op *move = moves.items[--moves.count];
    source = build_op(builder, move->code, type_with_element(move->type, source->type.element),
                      OPERANDS(source), PLAIN);
  }
  return source;
}

Op *adapt_values(Rewriter *rewriter, const Op *gemm, const Range *ranges, Role role) {
  Problem problem = problem_of_gemm(gemm, ranges);
  Op *value = adapt_source(rewriter, gemm->operands[role], ranges);
  return problem.factors[role].is_exact ? value
                                        : build_convert(&rewriter->builder, value, problem.accumulator);
}

static Op *build_is_inside(Builder *builder, Op *region, int axis, int64_t position) {
  Subscript at[2];
  for (int i = 0; i < 2; i++)
    at[i] = (Subscript){SUBSCRIPT_POSITION, .start = build_i64(builder, i == axis ? position : 0)};
  return build_op(builder, OP_INSIDE, type_scalar(&element_bool), OPERANDS(build_view(builder, region, at)),
                  PLAIN);
}

Op *build_ends_within(Builder *builder, Op *matrix, int axis, int64_t count) {
  for (; matrix->code == OP_TRANSPOSE || op_has(matrix, TRAIT_ELEMENTWISE); matrix = matrix->operands[0])
    axis ^= matrix->code == OP_TRANSPOSE;
  if (matrix->code != OP_LOAD) return build_bool(builder, false);
  Op *goes_on = build_is_inside(builder, matrix->operands[0], axis, count);
  return build_binary(builder, OP_AND, build_is_inside(builder, matrix->operands[0], axis, 0),
                      build_unary(builder, OP_NOT, goes_on));
}

static Op *build_oriented(Builder *builder, Op *value, const Element *element, bool is_swapped) {
  return build_convert(builder, is_swapped ? build_transpose(builder, value) : value, element);
}

static Op *build_factor(Rewriter *rewriter, const Op *gemm, const Range *ranges, const Match *match,
                        Role role) {
  Builder *builder = &rewriter->builder;
  Role source = match->is_swapped ? ROLE_B - role : role;
  return build_oriented(builder, adapt_values(rewriter, gemm, ranges, source),
                        match->intrinsic->operands[role].element, match->is_swapped);
}

static void build_gemm(Builder *builder, Op *const *factors, Op *c, Op *clear, const Product *product) {
  build_op(builder, OP_GEMM, (Type){.kind = TYPE_NONE}, OPERANDS(factors[ROLE_A], factors[ROLE_B], c, clear),
           ATTRIBUTE(product, product));
}

static Op *build_top_bits(Builder *builder, Type type) {
  return build_constant(builder, type, UINT64_C(1) << (type.element->bits - 1));
}

// In the form that vectorize/bias.c leaves to the warps.
static void build_sums_plus(Builder *builder, Op *c, Op *clear, Op *corrections) {
  bool is_conditional = clear->code != OP_CONSTANT;
  if (is_conditional) build_if(builder, clear);
  if (!op_equals(clear, false)) build_store(builder, c, corrections);
  if (is_conditional) build_else(builder);
  if (!op_equals(clear, true))
    build_store(builder, c, build_binary(builder, OP_ADD, build_load(builder, c, NULL), corrections));
  if (is_conditional) builder_leave(builder);
}

// A's rows are C's axis 0 and B's columns its axis 1, so a role is also the axis that s B does not vary on.
// The correction goes first, which leaves the last word to the warps: they can write where C is going.
static void build_shifted_gemm(Builder *builder, Op **factors, Role shifted, Op *c, Op *clear,
                               const Product *product) {
  Op *unshifted = factors[shifted];
  Type line = unshifted->type, excess_type = c->type;
  line.extents[shifted] = excess_type.extents[shifted] = 1;
  factors[shifted] = build_top_bits(builder, line);
  Op *excess = build_local(builder, excess_type, "excess");
  build_gemm(builder, factors, excess, build_bool(builder, true), product);
  build_store(builder, excess, build_unary(builder, OP_NEG, build_load(builder, excess, NULL)));
  build_sums_plus(builder, c, clear, build_broadcast(builder, build_load(builder, excess, NULL), c->type));

  factors[shifted] = build_binary(builder, OP_XOR, unshifted, build_top_bits(builder, unshifted->type));
  build_gemm(builder, factors, c, build_bool(builder, false), product);
}

Op *adapt_stage(Builder *builder, Op *c, Op *clear, const Element *element, bool is_swapped) {
  int64_t extents[] = {c->type.extents[is_swapped], c->type.extents[!is_swapped]};
  Op *stage = build_local(builder, type_shaped(TYPE_REGION, element, 2, extents), "accumulator");
  if (op_equals(clear, true)) return stage;
  bool is_conditional = !op_equals(clear, false);
  if (is_conditional) build_if(builder, build_unary(builder, OP_NOT, clear));
  build_store(builder, stage, build_oriented(builder, build_load(builder, c, NULL), element, is_swapped));
  if (is_conditional) builder_leave(builder);
  return stage;
}

void adapt_gemm(Rewriter *rewriter, const Op *gemm, const Range *ranges, const Match *match) {
  Builder *builder = &rewriter->builder;
  Product *product = arena_copy(&builder->context->arena, gemm->as.product, sizeof(Product));
  product->intrinsic = match->intrinsic;
  if (match->is_swapped && product->policy != POLICY_SQUARE)
    product->policy = product->policy == POLICY_FULL_ROW ? POLICY_FULL_COL : POLICY_FULL_ROW;

  Op *factors[2];
  for (int role = ROLE_A; role <= ROLE_B; role++)
    factors[role] = build_factor(rewriter, gemm, ranges, match, role);
  Op *c = rewrite_operand(rewriter, gemm, ROLE_C), *clear = rewrite_operand(rewriter, gemm, 3);
  bool is_ready = c->code == OP_LOCAL && !match->is_swapped &&
                  c->type.element == match->intrinsic->operands[ROLE_C].element;
  Op *sums = is_ready ? c
                      : adapt_stage(builder, c, clear, match->intrinsic->operands[ROLE_C].element,
                                    match->is_swapped);

  if (match->is_shifted[ROLE_A] || match->is_shifted[ROLE_B])
    build_shifted_gemm(builder, factors, match->is_shifted[ROLE_A] ? ROLE_A : ROLE_B, sums, clear, product);
  else
    build_gemm(builder, factors, sums, clear, product);
  if (!is_ready)
    build_store(builder, c,
                build_oriented(builder, build_load(builder, sums, NULL), c->type.element, match->is_swapped));
}
