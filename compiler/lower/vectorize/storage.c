// Gives buffers and locals their place in memory, and each local the part of it that is wanted.
#include "ir/intrinsic.h"
#include "lower/axes.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"

enum { SMALL_BYTES = 1024 };

static void grain_require(int64_t *grain, int64_t multiple) {
  int64_t step = int_max(*grain, 1);
  for (*grain = step; *grain % multiple;) *grain += step;
}

void storage_plan(Emitter *emitter, const Function *function) {
  FOR_EACH_NESTED_OP (op, function->body) {
    if (op->code != OP_GEMM) continue;
    const Product *product = op->as.product;
    const Intrinsic *intrinsic = product->intrinsic;
    int64_t step = product->k_pack * intrinsic->k;
    const int64_t grains[ROLE_COUNT][2] = {{product->warp_rows * intrinsic->m, step},
                                           {step, product->warp_columns * intrinsic->n},
                                           {intrinsic->m, intrinsic->n}};
    for (int role = 0; role < ROLE_COUNT; role++)
      for (int axis = 0; axis < 2; axis++)
        grain_require(&emitter->storage[op->operands[role]->id].grains[axis], grains[role][axis]);
  }
}

Op *storage_allocate(Emitter *emitter, const Element *element, int64_t count) {
  Builder *builder = emitter->builder;
  return build_op(builder, OP_ALLOCATE, type_pointer(element), OPERANDS(build_i64(builder, count)),
                  ATTRIBUTE(allocation.small, count * element_bytes(element) <= SMALL_BYTES));
}

Box box_demanded(Emitter *emitter, const Op *old) {
  Builder *builder = emitter->builder;
  Box box = box_whole(builder, old->type);
  for (int axis = 0; emitter->demands[old->id] && axis < old->type.rank; axis++) {
    const AxisDemand *demand = &emitter->demands[old->id][axis];
    Range *range = &box.axes[axis];
    for (int i = 0; i < demand->count; i++) {
      Range limit = region_bounds(emitter, demand->limits[i].region).box.axes[demand->limits[i].axis];
      *range = i == 0 ? limit
                      : (Range){lesser(builder, range->lo, limit.lo), greater(builder, range->hi, limit.hi)};
    }
  }
  return box;
}

// An accumulator is padded to whole instructions, so that products need no masks.
static void local_declare(Emitter *emitter, const Op *local, Storage *storage) {
  Type padded = local->type;
  for (int axis = 0; storage->grains[0] && axis < 2; axis++)
    padded.extents[axis] = int_round_up(padded.extents[axis], storage->grains[axis]);
  for (int axis = 0; axis < padded.rank; axis++)
    storage->strides[axis] = build_i64(emitter->builder, type_dense_stride(padded, axis));

  storage->pointer = storage_allocate(emitter, padded.element, type_count(padded));
  storage->pointer->name = local->name;
  storage->wanted = box_demanded(emitter, local);
}

static void scratch_declare(Emitter *emitter, const Op *scratch, Storage *storage) {
  Builder *builder = emitter->builder;
  Op *count = build_i64(builder, 1);
  for (int axis = scratch->type.rank - 1; axis >= 0; axis--) {
    storage->strides[axis] = count;
    count = product_of(builder, count, emit_scalar(emitter, scratch->operands[axis]));
  }
  storage->pointer = build_op(builder, OP_ALLOCATE, type_pointer(scratch->type.element), OPERANDS(count),
                              ATTRIBUTE(allocation.zeroed, true));
}

void storage_declare(Emitter *emitter, Op *root) {
  Storage *storage = &emitter->storage[root->id];
  if (root->code == OP_LOCAL) {
    local_declare(emitter, root, storage);
  } else if (root->code == OP_SCRATCH) {
    scratch_declare(emitter, root, storage);
  } else {
    storage->pointer = emit_scalar(emitter, root->operands[0]);
    for (int axis = 0; axis < root->type.rank; axis++)
      storage->strides[axis] = emit_scalar(emitter, root->operands[1 + root->type.rank + axis]);
  }
}
