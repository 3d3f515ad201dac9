// Gives each sparse product a route: A is expanded, and multiplied as a dense tile.
#include "lower/adapt.h"
#include "lower/decompress.h"
#include "lower/passes.h"

// Moving bits hides the values' range, which may be what lets a narrower entry multiply them.
static Op *build_within(Builder *builder, Op *tile, Range range) {
  const Element *element = tile->type.element;
  if (!element_is_integer(element)) return tile;
  range = range_union(range, (Range){0, 0});
  if (range_contains(range, range_of_element(element))) return tile;
  tile =
      build_binary(builder, OP_MAX, tile, build_integer(builder, type_scalar(element), (int64_t)range.low));
  return build_binary(builder, OP_MIN, tile,
                      build_integer(builder, type_scalar(element), (int64_t)range.high));
}

static Op *route_rule(Rewriter *rewriter, Op *op) {
  if (op->code != OP_GEMM_SP) return rewrite_copy(rewriter, op);
  const Range *ranges = rewriter->state;
  Builder *builder = &rewriter->builder;
  Op *values = adapt_source(rewriter, op->operands[ROLE_A], ranges);
  Op *a = build_expanded(builder, values, rewrite_operand(rewriter, op, OPERAND_CODES));
  Multiplicand factor = problem_of_gemm(op, ranges).factors[ROLE_A];
  if (factor.is_exact) a = build_within(builder, a, factor.range);
  return build_op(builder, OP_GEMM, op->type,
                  OPERANDS(a, rewrite_operand(rewriter, op, ROLE_B), rewrite_operand(rewriter, op, ROLE_C),
                           rewrite_operand(rewriter, op, 3)),
                  op->as);
}

const Function *pass_route(Lowering *lowering, const Function *function) {
  return function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, route_rule,
                          (void *)function_ranges(&lowering->context->arena, function));
}
