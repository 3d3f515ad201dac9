#include "lower/vectorize/handover.h"

#include "ir/intrinsic.h"
#include "lower/sharing.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"

struct Handover {
  const Op *gemm, *store;
  Op *is_done; // a variable
};

// Whether anything in a tile's recipe reads the buffer.
static bool recipe_reads(const Op *op, const Op *root) {
  for (int i = 0; op->code != OP_DISTRIBUTE && i < op->operand_count; i++)
    if (op->operands[i]->type.rank && recipe_reads(op->operands[i], root)) return true;
  return op == root;
}

// The product that runs last before a store, if all that stands between them is what the store needs. Of
// an `if` it takes the second side, which is where a sparse product has its route for a wide B.
static const Op *product_before(const Op *store) {
  const Op *op = store->previous;
  while (op &&
         (op == store->operands[1] ||
          (op_has(op, TRAIT_PURE) && opcode_infos[op->code].last_level == LEVEL_LOOP) || op->code == OP_VIEW))
    op = op->previous;
  while (op && (op->code == OP_FOR || op->code == OP_IF)) op = op->blocks[op->code == OP_IF]->last;
  return op && op_is_product(op) ? op : NULL;
}

void handover_plan(Vectorizer *vectorizer, const Function *function) {
  bool *is_viewed = ARENA_ARRAY(vectorizer->arena, bool, function->op_count);
  FOR_EACH_NESTED_OP (op, function->body)
    for (int i = 0; op->code == OP_VIEW && i < op->operand_count; i++) is_viewed[op->operands[i]->id] = true;
  FOR_EACH_NESTED_OP (store, function->body) {
    if (store->code != OP_STORE || store->operands[1]->code != OP_LOAD) continue;
    const Op *load = store->operands[1];
    const Op *local = load->operands[0];
    const Op *gemm = product_before(store);
    const Op *destination = region_root(store->operands[0]);
    bool is_dead_after = local->parent == store->parent && vectorizer->storage[local->id].last_user == load &&
                         vectorizer->storage[load->id].users == 1 && !is_viewed[local->id];
    if (!gemm || gemm->operands[ROLE_C] != local || !is_dead_after || destination->code == OP_LOCAL ||
        recipe_reads(gemm->operands[ROLE_A], destination))
      continue;
    Handover *handover = ARENA_NEW(vectorizer->arena, Handover);
    *handover = (Handover){.gemm = gemm, .store = store};
    vectorizer->handovers[local->id] = vectorizer->handovers[store->id] = handover;
  }
}

void handover_declare(Vectorizer *vectorizer, const Op *local) {
  Builder *builder = vectorizer->builder;
  Handover *handover = vectorizer->handovers[local->id];
  if (!handover) return;
  handover->is_done = build_variable(builder, type_scalar(&element_bool));
  build_write(builder, handover->is_done, NULL, build_bool(builder, false));
}

static Op *is_last_iteration(Vectorizer *vectorizer, const Op *loop) {
  Builder *builder = vectorizer->builder;
  Op *left = difference(builder, vectorize_scalar(vectorizer, loop->operands[1]),
                        vectorize_scalar(vectorizer, loop->blocks[0]->arguments.items[0]));
  return build_binary(builder, OP_LE, build_convert(builder, left, &element_u64),
                      build_convert(builder, vectorize_scalar(vectorizer, loop->operands[2]), &element_u64));
}

bool handover_redirect(Vectorizer *vectorizer, const Op *gemm, Op *is_complete, Storage *layout) {
  Builder *builder = vectorizer->builder;
  const Handover *handover = vectorizer->handovers[gemm->operands[ROLE_C]->id];
  Storage destination;
  if (!handover || handover->gemm != gemm ||
      !region_layout(vectorizer, handover->store->operands[0], &destination) ||
      !op_equals(destination.strides[1], 1))
    return false;

  Bounds bounds = region_bounds(vectorizer, handover->store->operands[0]);
  Op *happens = both(builder, is_complete, bounds.exists);
  const Product *product = gemm->as.product;
  const int64_t units[] = {gemm->code == OP_GEMM_SP ? product->sparse.lanes : product->intrinsic->m,
                           product->intrinsic->n};
  for (int axis = 0; axis < 2; axis++) {
    Interval written = {rounded_down(builder, layout->wanted.axes[axis].lo, product_grain(gemm, axis)),
                        rounded_up(builder, layout->wanted.axes[axis].hi, units[axis])};
    happens = both(builder, happens, interval_covers(builder, bounds.box.axes[axis], written));
  }
  for (const Block *block = gemm->parent; block != handover->store->parent; block = block->owner->parent)
    if (block->owner->code == OP_FOR)
      happens = both(builder, happens, is_last_iteration(vectorizer, block->owner));
  build_write(builder, handover->is_done, NULL, happens);
  layout->pointer = build_select(builder, happens, destination.pointer, layout->pointer);
  layout->strides[0] = build_select(builder, happens, destination.strides[0], layout->strides[0]);
  return true;
}

Op *handover_is_pending(Vectorizer *vectorizer, const Op *store) {
  Builder *builder = vectorizer->builder;
  const Handover *handover = vectorizer->handovers[store->id];
  if (!handover) return build_bool(builder, true);
  return build_unary(builder, OP_NOT,
                     build_read(builder, type_scalar(&element_bool), handover->is_done, NULL));
}
