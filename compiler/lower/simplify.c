// The builder folds, shares and hoists what is pure. This pass adds what needs to know about memory: it
// shares and hoists loads, and turns zeroing an accumulator into its first product's `clear_accum`.
// It also writes argmax in terms of the other reductions, so that no later pass meets it.
#include "lower/passes.h"

#include "ir/rewrite.h"
#include "lower/timeline.h"

typedef struct Simplifier {
  Timeline timeline;
  Map loads;       // the latest old load of each new region and pad
  Op **cleared_by; // by id: for a store of zeros, the product that takes it over, and the other way round
} Simplifier;

static bool stores_zeros(const Op *op) {
  return op->code == OP_STORE && op->operands[0]->code == OP_LOCAL && op->operands[1]->code == OP_CONSTANT &&
         op->operands[1]->as.bits == 0;
}

// The product must run next, either itself or in the first iteration of a loop whose range is known.
static bool can_take_over(const Simplifier *simplifier, const Op *gemm, const Op *store, int last_break) {
  const int *moment = simplifier->timeline.moment;
  if (gemm->operands[ROLE_C] != store->operands[0] || last_break > moment[store->id]) return false;
  if (gemm->parent == store->parent) return true;
  const Op *loop = gemm->parent->owner;
  int64_t step = 0;
  return loop && loop->code == OP_FOR && loop->parent == store->parent &&
         op_is_integer(loop->operands[2], &step) && step > 0;
}

static void forget_zeros(Op **zeroed, Op *region) {
  for (; region->code == OP_VIEW; region = region->operands[0])
    for (int i = 1; i < region->operand_count; i++)
      if (region->operands[i]->type.kind == TYPE_REGION) forget_zeros(zeroed, region->operands[i]);
  zeroed[region->id] = NULL;
}

static void find_clears(Arena *arena, Simplifier *simplifier, const Function *function) {
  Op **zeroed = ARENA_ARRAY(arena, Op *, function->op_count); // by local: its last use, if that zeroed it
  int last_break = -1;
  FOR_EACH_NESTED_OP (op, function->body) {
    if (op->code == OP_BREAK) last_break = simplifier->timeline.moment[op->id];
    Op *store = op_is_product(op) ? zeroed[op->operands[ROLE_C]->id] : NULL;
    if (store && can_take_over(simplifier, op, store, last_break)) {
      simplifier->cleared_by[store->id] = op;
      simplifier->cleared_by[op->id] = store;
    }
    for (int i = 0; op->code != OP_VIEW && i < op->operand_count; i++)
      if (op->operands[i]->type.kind == TYPE_REGION) forget_zeros(zeroed, op->operands[i]);
    if (stores_zeros(op)) zeroed[op->operands[0]->id] = op;
  }
}

static Op *simplify_gemm(Rewriter *rewriter, Op *gemm, Op *store) {
  Builder *builder = &rewriter->builder;
  Op *clear = build_bool(builder, true);
  if (gemm->parent != store->parent) {
    // A loop with no iterations still owes the zeros.
    Op *loop = builder->block->owner;
    Builder before = builder_before(builder->context, builder->function, loop);
    build_if(&before, build_binary(&before, OP_LE, loop->operands[1], loop->operands[0]));
    Op *accumulator = rewrite_operand(rewriter, store, 0);
    build_store(&before, accumulator, build_constant(&before, type_scalar(accumulator->type.element), 0));
    Op *is_first = build_binary(builder, OP_EQ, builder->block->arguments.items[0], loop->operands[0]);
    clear = build_binary(builder, OP_OR, is_first, rewrite_operand(rewriter, gemm, 3));
  }
  Op *product = rewrite_copy(rewriter, gemm);
  product->operands[3] = clear;
  return product;
}

static bool is_still_good(const Timeline *timeline, const Op *earlier, const Op *load) {
  if (!block_contains(earlier->parent, load->parent) || earlier->as.distribution != load->as.distribution)
    return false;
  const Op *loop = loop_between(earlier, load);
  return !timeline_disturbs(timeline, load->operands[0], timeline->moment[earlier->id],
                            loop ? timeline->end[loop->id] : timeline->moment[load->id]);
}

static Op *simplify_load(Rewriter *rewriter, Op *load) {
  Simplifier *simplifier = rewriter->state;
  const Timeline *timeline = &simplifier->timeline;
  Op *operands[] = {rewrite_operand(rewriter, load, 0), rewrite_operand(rewriter, load, 1)};
  void **earlier = map_slot(&rewriter->builder.context->arena, &simplifier->loads, (const void *)operands,
                            sizeof operands);
  if (*earlier && is_still_good(timeline, *earlier, load)) return rewrite_value(rewriter, *earlier);
  *earlier = load;

  // No load can fail, so it may leave a loop that might not run.
  Op *copy = rewrite_copy(rewriter, load);
  for (const Op *loop = load->parent->owner; loop && loop->code == OP_FOR; loop = loop->parent->owner)
    if (timeline_disturbs(timeline, load->operands[0], timeline->moment[loop->id], timeline->end[loop->id]) ||
        !op_hoist(copy))
      break;
  return copy;
}

// The least position that holds the maximum. A NaN makes the maximum NaN, so then only NaNs qualify.
static Op *simplify_argmax(Rewriter *rewriter, const Op *argmax) {
  Builder *builder = &rewriter->builder;
  Op *tile = rewrite_operand(rewriter, argmax, 0);
  Attribute as = argmax->as;
  as.reduction.kind = REDUCE_MAX;
  Op *top =
      build_op(builder, OP_REDUCE, type_with_element(argmax->type, tile->type.element), OPERANDS(tile), as);
  Op *is_top = build_binary(builder, OP_OR, build_binary(builder, OP_EQ, tile, top),
                            build_binary(builder, OP_NE, tile, tile));

  Type counted = tile->type;
  for (int axis = 0; axis < counted.rank; axis++)
    if (as.reduction.axis != ALL_AXES && as.reduction.axis != axis) counted.extents[axis] = 1;
  Op *positions = build_reshape(
      builder, build_op(builder, OP_IOTA, type_vector(&element_i32, type_count(counted)), 0, NULL, PLAIN),
      counted);
  Op *candidates =
      build_select(builder, is_top, positions, build_integer(builder, type_scalar(&element_i32), INT32_MAX));
  as.reduction.kind = REDUCE_MIN;
  return build_op(builder, OP_REDUCE, argmax->type, OPERANDS(candidates), as);
}

static Op *simplify_op(Rewriter *rewriter, Op *op) {
  const Simplifier *simplifier = rewriter->state;
  Op *partner = simplifier->cleared_by[op->id];
  if (partner) return op_is_product(op) ? simplify_gemm(rewriter, op, partner) : NULL;
  if (op->code == OP_LOAD) return simplify_load(rewriter, op);
  if (op->code == OP_REDUCE && op->as.reduction.kind == REDUCE_ARGMAX) return simplify_argmax(rewriter, op);
  return rewrite_copy(rewriter, op);
}

const Function *pass_simplify(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  Simplifier simplifier = {.timeline = timeline_new(arena, function),
                           .cleared_by = ARENA_ARRAY(arena, Op *, function->op_count)};
  // A GPU's sums stay in registers, where zeroing them once is cheaper than a test in each iteration.
  if (!target_is_gpu(lowering->target)) find_clears(arena, &simplifier, function);
  return function_rewrite(lowering->context, function, LEVEL_TILE, simplify_op, &simplifier);
}
