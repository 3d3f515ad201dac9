// From distributed IR to loop IR. Scalars and control flow are copied. Regions and tiles leave nothing
// where they stand: each statement that uses them becomes loops that evaluate them there.
#include "lower/passes.h"

#include "lower/timeline.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bias.h"
#include "lower/vectorize/handover.h"
#include "lower/vectorize/kept.h"
#include "lower/vectorize/packed.h"
#include "lower/vectorize/share.h"
#include "lower/vectorize/site.h"
#include "lower/vectorize/small_product.h"

Op *vectorize_scalar(Vectorizer *vectorizer, const Op *old) {
  Op *known = rewrite_value(vectorizer->rewriter, old);
  if (known && block_contains(known->parent, vectorizer->builder->block)) return known;
  Op *operands[3] = {0};
  for (int i = 0; i < old->operand_count; i++) operands[i] = vectorize_scalar(vectorizer, old->operands[i]);
  return build_op(vectorizer->builder, old->code, old->type, old->operand_count, operands, old->as);
}

static bool is_unwanted(const Vectorizer *vectorizer, const Op *op) {
  return (op->code == OP_LOCAL || op->code == OP_DISTRIBUTE) && op->type.rank && !vectorizer->demands[op->id];
}

static Op *vectorize_op(Rewriter *rewriter, Op *op) {
  Vectorizer *vectorizer = rewriter->state;
  vectorizer->rewriter = rewriter;
  vectorizer->builder = &rewriter->builder;
  if (op->parent->owner && op == op->parent->first) {
    kept_declare(vectorizer, op->parent->owner);
    share_declare(vectorizer, op->parent->owner);
  }
  Op *written = op_written_region(op);
  if (is_unwanted(vectorizer, written ? written : op) || bias_is_deferred(vectorizer, op)) return NULL;
  switch (op->code) {
  case OP_BUFFER:
  case OP_SCRATCH:
  case OP_LOCAL:
    storage_declare(vectorizer, op);
    handover_declare(vectorizer, op);
    return NULL;
  case OP_STORE:
    if (vectorizer->storage[op->id].partner) return NULL;
    for (Branch branch = branch_on(vectorizer->builder, handover_is_pending(vectorizer, op));
         branch_next(&branch);)
      if (branch.is_taken) vectorize_store(vectorizer, written, op->operands[1]);
    return NULL;
  case OP_PARALLEL: vectorize_parallel(vectorizer, op); return NULL;
  case OP_ATOMIC_ADD: vectorize_atomic_add(vectorizer, op); return NULL;
  case OP_DISTRIBUTE: vectorize_distribute(vectorizer, op); return NULL;
  case OP_PACK: vectorize_pack_statement(vectorizer, op); return NULL;
  case OP_GEMM:
    (product_is_small(op) ? vectorize_small_product : vectorize_product)(vectorizer, op);
    return NULL;
  case OP_GEMM_THIN: vectorize_thin_product(vectorizer, op); return NULL;
  case OP_GEMM_SP: vectorize_sparse_product(vectorizer, op); return NULL;
  default: break;
  }
  if (op->type.kind == TYPE_REGION || type_is_tile(op->type)) return NULL;
  if (op->code == OP_REDUCE) return vectorize_reduce(vectorizer, op, NULL);

  if (opcode_infos[op->code].last_level < LEVEL_LOOP) return vectorize_element(vectorizer, op);
  return rewrite_copy(rewriter, op);
}

const Function *pass_vectorize(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  Vectorizer vectorizer = {.lowering = lowering,
                           .arena = arena,
                           .demands = demand_analyse(arena, function),
                           .storage = ARENA_ARRAY(arena, Storage, function->op_count),
                           .handovers = ARENA_ARRAY(arena, Handover *, function->op_count),
                           .biases = ARENA_ARRAY(arena, Bias *, function->op_count)};
  storage_plan(&vectorizer, function);
  handover_plan(&vectorizer, function);
  bias_plan(&vectorizer, function);
  reductions_plan(&vectorizer, function);
  kept_plan(&vectorizer, function);
  return function_rewrite(lowering->context, function, LEVEL_LOOP, vectorize_op, &vectorizer);
}
