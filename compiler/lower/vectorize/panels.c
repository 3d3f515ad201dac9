#include "lower/vectorize/panels.h"

#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/grid.h"
#include "lower/vectorize/kept.h"
#include "lower/vectorize/packed.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/small_product.h"

// The most rows of warps for which b is not packed whole, if it is far and if it is near.
enum { WARPS_IF_FAR = 4, WARPS_IF_NEAR = 24 };

static bool takes_rows_of_b(const Product *product) {
  const Intrinsic *intrinsic = product->intrinsic;
  const IntrinsicOperand *b = &intrinsic->operands[ROLE_B];
  return product->k_pack == 1 && intrinsic->k == 1 && !b->load &&
         distribution_lane_run(&b->layout, 1) == intrinsic->n &&
         distribution_holders(&b->layout, HOLDER_LANE) == intrinsic->n;
}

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

static Op *has_warps_at_most(Builder *builder, const Product *product, Interval rows, int64_t warps) {
  return is_at_most(builder, difference(builder, rows.hi, rows.lo),
                    build_i64(builder, warps * product->warp_rows * product->intrinsic->m));
}

// Rows that lie far apart crowd into a few of the cache's sets, so the span counts and not the size.
static Op *is_near(Vectorizer *vectorizer, const Op *distribute) {
  Builder *builder = vectorizer->builder;
  Stream source = stream_of_tile(vectorizer, distribute);
  Op *room = build_i64(builder, vectorizer->lowering->target->l1_bytes * 2 / 3);
  Op *stride = lesser(builder, build_unary(builder, OP_ABS, source.stride), room);
  return is_at_most(builder, product_of(builder, source.rows, stride), room);
}

static void read_in_place(Vectorizer *vectorizer, Panels *panels, const Product *product, Op *pays) {
  Builder *builder = vectorizer->builder;
  const Op *load = panels->distribute->operands[0];
  Storage layout;
  if (!takes_rows_of_b(product) || load->code != OP_LOAD ||
      !region_layout(vectorizer, load->operands[0], &layout))
    return;
  Bounds bounds = region_bounds(vectorizer, load->operands[0]);
  Interval columns = interval_rounded_out(builder, panels->box.axes[1], product->intrinsic->n);
  Op *is_inside = both(builder, interval_covers(builder, bounds.box.axes[0], panels->box.axes[0]),
                       interval_covers(builder, bounds.box.axes[1], columns));
  panels->in_place = both(builder, both(builder, bounds.exists, is_inside), pays);
  panels->first = layout.pointer;
  int64_t packed_stride = distribution_packed_offset(panels->distribute->as.distribution, (int64_t[]){1, 0});
  panels->stride =
      build_select(builder, panels->in_place, layout.strides[0], build_i64(builder, packed_stride));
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
                   .in_place = no,
                   .is_streamed = no,
                   .needs_pack = no};
  if (!panels.is_deferred) return panels;

  Op *is_missing = distribute_place(vectorizer, distribute, box);
  Op *near = is_near(vectorizer, distribute);
  Op *is_thin = both(builder, is_missing, has_warps_at_most(builder, product, rows, WARPS_IF_FAR));
  Op *is_small = both(builder, near, has_warps_at_most(builder, product, rows, WARPS_IF_NEAR));
  const Kept *kept = vectorizer->storage[distribute->id].kept;
  if (kept) is_small = both(builder, is_small, build_unary(builder, OP_NOT, kept->is_reused));
  read_in_place(vectorizer, &panels, product, build_binary(builder, OP_OR, is_thin, is_small));
  panels.is_streamed = both(builder, is_thin, build_unary(builder, OP_NOT, near));
  panels.needs_pack = both(builder, is_missing, build_unary(builder, OP_NOT, panels.in_place));
  return panels;
}

// A slice is packed a few lines of each row at a time, so that all of its rows are on their way at once.
void panels_pack(Vectorizer *vectorizer, const Panels *panels, Interval depth) {
  Builder *builder = vectorizer->builder;
  const Op *distribute = panels->distribute;
  const Storage *storage = &vectorizer->storage[distribute->id];
  for (Branch branch = branch_on(builder, panels->needs_pack); branch_next(&branch);) {
    if (!branch.is_taken) continue;
    Interval columns = parts_enter(builder, panels->box.axes[1], panels->is_streamed, storage->grains[1],
                                   distribution_extent(distribute->as.distribution, 1));
    vectorize_pack(vectorizer, distribute->operands[0], distribute->as.distribution, storage->pointer,
                   (Box){{depth, columns}}, (int64_t[]){1, panels->unit});
    builder_leave(builder);
    if (storage->kept) kept_fill(vectorizer, storage->kept, panels->box);
  }
}

Op *panels_address(Vectorizer *vectorizer, const Panels *panels, Op *row, Op *column) {
  Builder *builder = vectorizer->builder;
  Op *packed = pack_address(vectorizer, panels->distribute, row, column);
  if (!panels->stride) return packed;
  Storage matrix = {.pointer = panels->first, .strides = {panels->stride}};
  return build_select(builder, panels->in_place, matrix_address(builder, &matrix, row, column), packed);
}
