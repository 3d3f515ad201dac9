// From distributed IR to loop IR. Scalars and control flow are copied. Regions and tiles leave nothing
// where they stand: each statement that uses them becomes loops that evaluate them there.
#include "lower/passes.h"

#include "lower/timeline.h"
#include "lower/vectorize/site.h"

Op *emit_scalar(Emitter *emitter, const Op *old) {
  Op *known = rewrite_value(emitter->rewriter, old);
  if (known && block_contains(known->parent, emitter->builder->block)) return known;
  Op *operands[3] = {0};
  for (int i = 0; i < old->operand_count; i++) operands[i] = emit_scalar(emitter, old->operands[i]);
  return build_op(emitter->builder, old->code, old->type, old->operand_count, operands, old->as);
}

static bool is_unwanted(const Emitter *emitter, const Op *op) {
  return (op->code == OP_LOCAL || op->code == OP_DISTRIBUTE) && op->type.rank && !emitter->demands[op->id];
}

static Op *vectorize_op(Rewriter *rewriter, Op *op) {
  Emitter *emitter = rewriter->state;
  emitter->rewriter = rewriter;
  emitter->builder = &rewriter->builder;
  Op *written = op_written_region(op);
  if (is_unwanted(emitter, written ? written : op)) return NULL;
  switch (op->code) {
  case OP_BUFFER:
  case OP_SCRATCH:
  case OP_LOCAL: storage_declare(emitter, op); return NULL;
  case OP_STORE: emit_store(emitter, written, op->operands[1]); return NULL;
  case OP_ATOMIC_ADD: emit_atomic_add(emitter, written, op->operands[1]); return NULL;
  case OP_DISTRIBUTE: emit_distribute(emitter, op); return NULL;
  case OP_GEMM: emit_product(emitter, op); return NULL;
  default: break;
  }
  if (op->type.kind == TYPE_REGION || type_is_tile(op->type)) return NULL;
  if (op->code == OP_REDUCE) return emit_reduce(emitter, op, NULL);

  if (opcode_infos[op->code].last_level < LEVEL_LOOP) return emit_element(emitter, op);
  return rewrite_copy(rewriter, op);
}

const Function *pass_vectorize(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  Emitter emitter = {.lowering = lowering,
                     .arena = arena,
                     .demands = demand_analyse(arena, function),
                     .storage = ARENA_ARRAY(arena, Storage, function->op_count)};
  storage_plan(&emitter, function);
  return function_rewrite(lowering->context, function, LEVEL_LOOP, vectorize_op, &emitter);
}
