// Gives buffers and locals their place in memory, and each local the part of it that is wanted.
#include "ir/intrinsic.h"
#include "lower/axes.h"
#include "lower/timeline.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/small_product.h"

enum { SMALL_BYTES = 1024 };

static void grain_require(int64_t *grain, int64_t multiple) {
  int64_t step = int_max(*grain, 1);
  for (*grain = step; *grain % multiple;) *grain += step;
}

static void grains_require(Vectorizer *vectorizer, const Op *operand, int64_t rows, int64_t columns) {
  grain_require(&vectorizer->storage[operand->id].grains[0], rows);
  grain_require(&vectorizer->storage[operand->id].grains[1], columns);
}

static void sparse_grains_require(Vectorizer *vectorizer, const Op *gemm) {
  const Product *product = gemm->as.product;
  int64_t lanes = product->sparse.lanes;
  grains_require(vectorizer, gemm->operands[ROLE_A], lanes, (int64_t)WORD_DEPTH / GROUP_DEPTH * GROUP_KEPT);
  grains_require(vectorizer, gemm->operands[OPERAND_CODES], lanes, 1);
  grains_require(vectorizer, gemm->operands[ROLE_B], product->sparse.grain, product->sparse.columns);
  grains_require(vectorizer, gemm->operands[ROLE_C], lanes,
                 product->route == ROUTE_ADDRESSED ? lanes : product->sparse.columns);
}

void storage_plan(Vectorizer *vectorizer, const Function *function) {
  FOR_EACH_NESTED_OP (op, function->body) {
    for (int i = 0; i < op->operand_count; i++) {
      Storage *operand = &vectorizer->storage[op->operands[i]->id];
      operand->users++;
      operand->last_user = op;
      *(product_is_small(op) ? &operand->feeds_small_product : &operand->feeds_others) = true;
      operand->needs_zeros[0] |= op->code != OP_GEMM || i != ROLE_A;
      operand->needs_zeros[1] |= op->code != OP_GEMM || i != ROLE_B;
    }
    if (op_written_region(op)) vectorizer->storage[region_root(op_written_region(op))->id].is_written = true;
    prefetch_note_pass(vectorizer, op);
    if (op->code == OP_GEMM_SP) sparse_grains_require(vectorizer, op);
    if (op->code == OP_GEMM_THIN)
      grains_require(vectorizer, op->operands[ROLE_C], 1, lanewise_square_side(op->as.product->intrinsic));
    if (op->code != OP_GEMM) continue;
    const Product *product = op->as.product;
    const Intrinsic *intrinsic = product->intrinsic;
    int64_t step = product->step_depths * intrinsic->k;
    const int64_t grains[ROLE_COUNT][2] = {{product->warp_rows * intrinsic->m, step},
                                           {step, product->warp_columns * intrinsic->n},
                                           {intrinsic->m, intrinsic->n}};
    for (int role = 0; role < ROLE_COUNT; role++)
      grains_require(vectorizer, op->operands[role], grains[role][0], grains[role][1]);
  }
}

Op *storage_allocate(Vectorizer *vectorizer, const Element *element, int64_t count) {
  Builder *builder = vectorizer->builder;
  return build_op(builder, OP_ALLOCATE, type_pointer(element), OPERANDS(build_i64(builder, count)),
                  ATTRIBUTE(allocation.small, count * element_bytes(element) <= SMALL_BYTES));
}

Box box_demanded(Vectorizer *vectorizer, const Op *old) {
  Builder *builder = vectorizer->builder;
  Box box = box_whole(builder, old->type);
  for (int axis = 0; vectorizer->demands[old->id] && axis < old->type.rank; axis++) {
    const AxisDemand *demand = &vectorizer->demands[old->id][axis];
    Interval *range = &box.axes[axis];
    for (int i = 0; i < demand->count; i++) {
      Interval limit = region_bounds(vectorizer, demand->limits[i].region).box.axes[demand->limits[i].axis];
      *range = i == 0
                   ? limit
                   : (Interval){lesser(builder, range->lo, limit.lo), greater(builder, range->hi, limit.hi)};
    }
  }
  return box;
}

// An accumulator is padded to whole instructions, so that products need no masks.
static void local_declare(Vectorizer *vectorizer, const Op *local, Storage *storage) {
  Type padded = local->type;
  for (int axis = 0; storage->grains[0] && axis < 2; axis++)
    padded.extents[axis] = int_round_up(padded.extents[axis], storage->grains[axis]);
  for (int axis = 0; axis < padded.rank; axis++)
    storage->strides[axis] = build_i64(vectorizer->builder, type_dense_stride(padded, axis));

  storage->pointer = storage_allocate(vectorizer, padded.element, type_count(padded));
  storage->pointer->name = local->name;
  storage->wanted = box_demanded(vectorizer, local);
}

static void scratch_declare(Vectorizer *vectorizer, const Op *scratch, Storage *storage) {
  Builder *builder = vectorizer->builder;
  Op *count = build_i64(builder, 1);
  for (int axis = scratch->type.rank - 1; axis >= 0; axis--) {
    storage->strides[axis] = count;
    count = product_of(builder, count, vectorize_scalar(vectorizer, scratch->operands[axis]));
  }
  storage->pointer = build_op(builder, OP_ALLOCATE, type_pointer(scratch->type.element), OPERANDS(count),
                              ATTRIBUTE(allocation.zeroed, true));
}

void storage_declare(Vectorizer *vectorizer, Op *root) {
  Storage *storage = &vectorizer->storage[root->id];
  if (root->code == OP_LOCAL) {
    local_declare(vectorizer, root, storage);
  } else if (root->code == OP_SCRATCH) {
    scratch_declare(vectorizer, root, storage);
  } else {
    storage->pointer = vectorize_scalar(vectorizer, root->operands[0]);
    for (int axis = 0; axis < root->type.rank; axis++)
      storage->strides[axis] = vectorize_scalar(vectorizer, root->operands[1 + root->type.rank + axis]);
  }
}
