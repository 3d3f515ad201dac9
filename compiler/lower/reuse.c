#include "lower/reuse.h"

#include "ir/distribution.h"
#include "ir/rewrite.h"
#include "lower/passes.h"
#include "lower/timeline.h"

enum {
  MAX_RANGES = 63,
  PACKS_IN_A_CACHE = 12, // a smaller part of the nearest cache is as quickly packed as looked up
};

static const RangeSet all_ranges = ~(RangeSet)0;

Reuse reuse_new(Arena *arena, const Function *function, const Target *target) {
  return (Reuse){target->l1_bytes / PACKS_IN_A_CACHE, ARENA_ARRAY(arena, RangeSet, function->op_count),
                 ARENA_ARRAY(arena, const Op *, function->op_count)};
}

// Its gathers' positions count too.
static bool region_is_written(const Reuse *reuse, const Op *parallel, const Op *region) {
  for (int i = 0; region->code == OP_VIEW && i < region->operand_count; i++)
    if (region->operands[i]->type.kind == TYPE_REGION &&
        region_is_written(reuse, parallel, region->operands[i]))
      return true;
  return reuse->writers[region->id] == parallel;
}

void reuse_analyse(Reuse *reuse, const Op *parallel) {
  const Block *body = parallel->blocks[0];
  for (int i = 0; i < body->arguments.count; i++)
    reuse->ranges[body->arguments.items[i]->id] =
        body->arguments.count > MAX_RANGES ? all_ranges : (RangeSet)1 << i;
  FOR_EACH_NESTED_OP (op, body)
    if (op_written_region(op)) reuse->writers[region_root(op_written_region(op))->id] = parallel;

  FOR_EACH_NESTED_OP (op, body) {
    RangeSet *ranges = &reuse->ranges[op->id];
    for (int i = 0; i < op->operand_count; i++) {
      const Op *operand = op->operands[i];
      bool changes = operand->type.kind == TYPE_REGION && region_is_written(reuse, parallel, operand);
      *ranges |= changes ? all_ranges : reuse->ranges[operand->id];
    }
    // What lies in a packed block needs no keeping.
    if (op->code == OP_LOCAL || op->code == OP_PACKED) *ranges = all_ranges;
    // Where a loop ends does not change the values that its variable takes on the way.
    if (op->code == OP_FOR)
      reuse->ranges[op->blocks[0]->arguments.items[0]->id] =
          reuse->ranges[op->operands[0]->id] | reuse->ranges[op->operands[2]->id];
  }
}

int64_t distribute_bytes(const Op *distribute) {
  const Distribution *distribution = distribute->as.distribution;
  return distribution_extent(distribution, 0) * distribution_extent(distribution, 1) *
         element_bytes(distribute->type.element);
}

RangeSet reuse_ranges(const Reuse *reuse, const Op *parallel, const Op *distribute) {
  int count = parallel->blocks[0]->arguments.count;
  if (count > MAX_RANGES || distribute_bytes(distribute) < reuse->least_bytes) return 0;
  return ~reuse->ranges[distribute->id] & (((RangeSet)1 << count) - 1);
}

// Those over which the largest pack is reused.
static RangeSet inner_ranges(const Reuse *reuse, const Op *parallel) {
  RangeSet inner = 0;
  int64_t largest = 0;
  FOR_EACH_NESTED_OP (op, parallel->blocks[0]) {
    if (op->code != OP_DISTRIBUTE || !reuse_ranges(reuse, parallel, op) || distribute_bytes(op) < largest)
      continue;
    inner = reuse_ranges(reuse, parallel, op);
    largest = distribute_bytes(op);
  }
  return inner;
}

static Op *reorder_op(Rewriter *rewriter, Op *op) {
  if (op->code != OP_PARALLEL) return rewrite_copy(rewriter, op);
  Builder *builder = &rewriter->builder;
  reuse_analyse(rewriter->state, op);
  RangeSet inner = inner_ranges(rewriter->state, op);
  if (!inner) return rewrite_copy(rewriter, op);

  int count = op->blocks[0]->arguments.count;
  int order[MAX_RANGES] = {0};
  int placed = 0;
  for (RangeSet is_inner = 0; is_inner < 2; is_inner++)
    for (int i = 0; i < count; i++)
      if ((inner >> i & 1) == is_inner) order[placed++] = i;

  Op **operands = ARENA_ARRAY(&builder->context->arena, Op *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++)
    operands[i] = rewrite_operand(rewriter, op, 3 * order[i / 3] + i % 3);
  Op *parallel = build_op(builder, OP_PARALLEL, op->type, op->operand_count, operands, op->as);
  for (int i = 0; i < count; i++) {
    const Op *old = op->blocks[0]->arguments.items[order[i]];
    rewriter->values[old->id] = parallel->blocks[0]->arguments.items[i];
    rewriter->values[old->id]->name = old->name;
  }
  builder_enter(builder, parallel->blocks[0]);
  rewrite_block(rewriter, op->blocks[0]);
  builder_leave(builder);
  return parallel;
}

const Function *pass_reorder(Lowering *lowering, const Function *function) {
  Reuse reuse = reuse_new(&lowering->context->arena, function, lowering->target);
  return function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, reorder_op, &reuse);
}
