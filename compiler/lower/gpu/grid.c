// Leaves the host nothing but scalars, checks and launches. Each run of statements outside any `parallel`
// becomes a `parallel` of one iteration, and so one block on the GPU.
//
// What a run defines may be wanted after it. A local is then declared before the run, which puts it in the
// call's frame, and a scalar that came from memory is passed on in such a local. All else is built again,
// which is right for tiles because `fuse` has let each be evaluated at any of its uses.
#include "ir/rewrite.h"
#include "lower/passes.h"
#include "lower/timeline.h"

typedef struct Fate {
  Op *last;        // of a run that starts here
  Op *first;       // of a run that ends here
  int last_use;    // a moment
  bool is_wanted;  // after its run
  Op *outer_local; // the new local that it is, or that passes it on
} Fate;

typedef struct Gridder {
  Timeline timeline;
  Fate *fates; // by id
} Gridder;

static bool leaves_loop(const Op *op) {
  for (int i = 0; op->code == OP_IF && i < 2; i++)
    FOR_EACH_OP (inner, op->blocks[i])
      if (leaves_loop(inner)) return true;
  return op->code == OP_BREAK;
}

static bool holds_parallel(const Op *op) {
  for (int i = 0; i < 2 && op->blocks[i]; i++)
    FOR_EACH_NESTED_OP (inner, op->blocks[i])
      if (inner->code == OP_PARALLEL) return true;
  return op->code == OP_PARALLEL;
}

static bool needs_host(const Op *op) {
  return op->code == OP_REQUIRE || op->code == OP_SCRATCH || holds_parallel(op) || leaves_loop(op);
}

static bool is_scalar_from(const Op *op, bool counts_regions) {
  if (op->type.kind != TYPE_VALUE || op->type.rank || !op->operand_count) return false;
  Type source = op->operands[0]->type;
  return type_is_tile(source) || (counts_regions && source.kind == TYPE_REGION);
}

static bool needs_gpu(const Op *op) {
  return op_has(op, TRAIT_EFFECT) || op->code == OP_LOCAL || is_scalar_from(op, false);
}

static void run_plan(Gridder *gridder, Op *first, Op *last) {
  Fate *fates = gridder->fates;
  fates[first->id].last = last;
  fates[last->id].first = first;
  for (const Op *op = last; op != first->previous; op = op->previous) {
    Fate *fate = &fates[op->id];
    fate->is_wanted |= fate->last_use >= gridder->timeline.end[last->id];
    for (int i = 0; fate->is_wanted && !is_scalar_from(op, true) && i < op->operand_count; i++) {
      const Op *operand = op->operands[i];
      if (operand->code != OP_ARGUMENT &&
          gridder->timeline.moment[operand->id] >= gridder->timeline.moment[first->id])
        fates[operand->id].is_wanted = true;
    }
  }
}

static void block_plan(Gridder *gridder, const Block *block) {
  Op *first = NULL, *last = NULL;
  FOR_EACH_OP (op, block) {
    if (needs_host(op)) {
      if (first) run_plan(gridder, first, last);
      first = NULL;
      for (int i = 0; i < 2 && op->blocks[i] && op->code != OP_PARALLEL; i++)
        block_plan(gridder, op->blocks[i]);
    } else if (needs_gpu(op)) {
      first = first ? first : op;
      last = op;
    }
  }
  if (first) run_plan(gridder, first, last);
}

static void run_open(Rewriter *rewriter, const Op *first, const Op *last) {
  const Gridder *gridder = rewriter->state;
  Builder *builder = &rewriter->builder;
  for (const Op *op = first; op != last->next; op = op->next) {
    Fate *fate = &gridder->fates[op->id];
    if (fate->is_wanted && (op->code == OP_LOCAL || is_scalar_from(op, true)))
      fate->outer_local = build_local(builder, op->type, op->name);
  }
  Op *one = build_i64(builder, 1);
  Op *parallel = build_op(builder, OP_PARALLEL, (Type){0}, OPERANDS(build_i64(builder, 0), one, one), PLAIN);
  builder_enter(builder, parallel->blocks[0]);
}

static void run_close(Rewriter *rewriter, Op *first, const Op *last) {
  const Gridder *gridder = rewriter->state;
  builder_leave(&rewriter->builder);
  for (Op *op = first; op != last->next; op = op->next) {
    const Fate *fate = &gridder->fates[op->id];
    if (!fate->is_wanted || op->code == OP_LOCAL) continue;
    rewriter->builder.span = op->span;
    rewriter->values[op->id] = fate->outer_local ? build_load(&rewriter->builder, fate->outer_local, NULL)
                                                 : rewrite_copy(rewriter, op);
  }
}

static Op *grid_op(Rewriter *rewriter, Op *op) {
  const Fate *fate = &((const Gridder *)rewriter->state)->fates[op->id];
  if (fate->last) run_open(rewriter, op, fate->last);
  Op *value = op->code == OP_LOCAL && fate->outer_local ? fate->outer_local : rewrite_copy(rewriter, op);
  if (op->code != OP_LOCAL && fate->outer_local) build_store(&rewriter->builder, fate->outer_local, value);
  rewriter->values[op->id] = value;
  if (fate->first) run_close(rewriter, fate->first, op);
  return rewrite_value(rewriter, op);
}

const Function *pass_grid(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  Gridder gridder = {timeline_new(arena, function), ARENA_ARRAY(arena, Fate, function->op_count)};
  FOR_EACH_NESTED_OP (op, function->body)
    for (int i = 0; i < op->operand_count; i++)
      gridder.fates[op->operands[i]->id].last_use = gridder.timeline.moment[op->id];
  block_plan(&gridder, function->body);
  return function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, grid_op, &gridder);
}
