#include "lower/vectorize/panels.h"

#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/grid.h"
#include "lower/vectorize/kept.h"
#include "lower/vectorize/packed.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/small_product.h"

// The most rows of warps for which a b that comes from far is not packed whole.
enum { WARPS_IF_STREAMED = 4 };

static bool is_ever_written(const Vectorizer *vectorizer, const Op *op) {
  for (int i = 0; i < op->operand_count; i++)
    if ((op->operands[i]->type.kind == TYPE_REGION || type_is_tile(op->operands[i]->type)) &&
        is_ever_written(vectorizer, op->operands[i]))
      return true;
  return vectorizer->storage[op->id].is_written;
}

bool distribute_is_deferred(Vectorizer *vectorizer, const Op *distribute) {
  const Storage *storage = &vectorizer->storage[distribute->id];
  const Op *gemm = storage->last_user;
  if (storage->users != 1 || gemm->code != OP_GEMM || gemm->operands[ROLE_B] != distribute ||
      gemm->parent != distribute->parent || product_is_small(gemm) || packed_source(distribute) ||
      is_ever_written(vectorizer, distribute))
    return false;
  Stream source = stream_of_tile(vectorizer, distribute);
  return source.first && !source.is_transposed;
}

// Rows that lie far apart crowd into a few of the cache's sets, so the span counts and not the size.
Op *panels_are_near(Vectorizer *vectorizer, const Op *distribute) {
  Builder *builder = vectorizer->builder;
  Stream source = stream_of_tile(vectorizer, distribute);
  Op *room = build_i64(builder, vectorizer->lowering->target->l1_bytes * 2 / 3);
  Op *stride = lesser(builder, build_unary(builder, OP_ABS, source.stride), room);
  return is_at_most(builder, product_of(builder, source.rows, stride), room);
}

Panels panels_place(Vectorizer *vectorizer, const Op *gemm, Interval rows, Box box) {
  Builder *builder = vectorizer->builder;
  const Product *product = gemm->as.product;
  const Op *distribute = gemm->operands[ROLE_B];
  Op *no = build_bool(builder, false);
  Panels panels = {.distribute = distribute,
                   .is_deferred = distribute_is_deferred(vectorizer, distribute),
                   .box = box,
                   .unit = product->intrinsic->n,
                   .is_streamed = no,
                   .needs_pack = no};
  if (!panels.is_deferred) return panels;

  panels.needs_pack = distribute_place(vectorizer, distribute, box);
  Op *is_thin =
      is_at_most(builder, difference(builder, rows.hi, rows.lo),
                 build_i64(builder, product->intrinsic->m * product->warp_rows * WARPS_IF_STREAMED));
  panels.is_streamed = both(builder, both(builder, panels.needs_pack, is_thin),
                            build_unary(builder, OP_NOT, panels_are_near(vectorizer, distribute)));
  return panels;
}

// A slice is packed a few lines of each row at a time, so that all of its rows are on their way at once.
void panels_pack(Vectorizer *vectorizer, const Panels *panels, Interval depth) {
  Builder *builder = vectorizer->builder;
  const Op *distribute = panels->distribute;
  const Storage *storage = &vectorizer->storage[distribute->id];
  for (Branch branch = branch_on(builder, panels->needs_pack); branch_next(&branch);) {
    if (!branch.is_taken) continue;
    Op *length = build_select(builder, panels->is_streamed, build_i64(builder, storage->grains[1]),
                              build_i64(builder, distribution_extent(distribute->as.distribution, 1)));
    Interval columns = parts_enter(builder, panels->box.axes[1], length);
    vectorize_pack(vectorizer, distribute->operands[0], distribute->as.distribution, storage->pointer,
                   (Box){{depth, columns}}, (int64_t[]){1, panels->unit});
    builder_leave(builder);
    if (storage->kept) kept_fill(vectorizer, storage->kept, panels->box);
  }
}
