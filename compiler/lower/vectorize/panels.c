#include "lower/vectorize/panels.h"

#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/grid.h"
#include "lower/vectorize/kept.h"
#include "lower/vectorize/small_product.h"

// The most rows of warps that read b in place, from far and from near.
enum { WARPS_IF_FAR = 4, WARPS_IF_NEAR = 24 };

static bool takes_rows_of_b(const Product *product) {
  const Intrinsic *intrinsic = product->intrinsic;
  const IntrinsicOperand *b = &intrinsic->operands[ROLE_B];
  return product->k_pack == 1 && intrinsic->k == 1 && !b->load &&
         distribution_lane_run(&b->layout, 1) == intrinsic->n &&
         distribution_holders(&b->layout, HOLDER_LANE) == intrinsic->n;
}

bool distribute_may_stay(Vectorizer *vectorizer, const Op *distribute) {
  const Storage *storage = &vectorizer->storage[distribute->id];
  const Op *gemm = storage->last_user;
  Op *load = distribute->operands[0];
  Storage layout;
  return storage->users == 1 && gemm->code == OP_GEMM && gemm->operands[ROLE_B] == distribute &&
         gemm->parent == distribute->parent && !product_is_small(gemm) && takes_rows_of_b(gemm->as.product) &&
         load->code == OP_LOAD && !vectorizer->storage[region_root(load->operands[0])->id].is_written &&
         region_layout(vectorizer, load->operands[0], &layout) && op_equals(layout.strides[1], 1);
}

static Op *has_warps_at_most(Builder *builder, const Product *product, Interval rows, int64_t warps) {
  return is_at_most(builder, difference(builder, rows.hi, rows.lo),
                    build_i64(builder, warps * product->warp_rows * product->intrinsic->m));
}

// Rows that lie far apart crowd into a few of the cache's sets, so the span counts and not the size.
static Op *is_near(Vectorizer *vectorizer, const Op *distribute, Op *stride) {
  Builder *builder = vectorizer->builder;
  Interval depth = region_bounds(vectorizer, distribute->operands[0]->operands[0]).box.axes[0];
  int64_t room = vectorizer->lowering->target->l1_bytes * 2 / 3 / element_bytes(distribute->type.element);
  Op *span = product_of(builder, difference(builder, depth.hi, depth.lo),
                        lesser(builder, build_unary(builder, OP_ABS, stride), build_i64(builder, room)));
  return is_at_most(builder, span, build_i64(builder, room));
}

Panels panels_place(Vectorizer *vectorizer, const Op *gemm, Interval rows, Interval columns, Interval depth) {
  Builder *builder = vectorizer->builder;
  const Product *product = gemm->as.product;
  const Op *distribute = gemm->operands[ROLE_B];
  Op *no = build_bool(builder, false);
  Panels panels = {.distribute = distribute, .in_place = no, .is_streamed = no};
  if (!distribute_may_stay(vectorizer, distribute)) return panels;

  const Op *region = distribute->operands[0]->operands[0];
  Storage layout;
  region_layout(vectorizer, region, &layout);
  Bounds bounds = region_bounds(vectorizer, region);
  columns = interval_rounded_out(builder, columns, product->intrinsic->n);
  Op *is_inside = both(builder, interval_covers(builder, bounds.box.axes[0], depth),
                       interval_covers(builder, bounds.box.axes[1], columns));

  Op *near = is_near(vectorizer, distribute, layout.strides[0]);
  const Kept *kept = vectorizer->storage[distribute->id].kept;
  Op *is_small = both(builder, near, has_warps_at_most(builder, product, rows, WARPS_IF_NEAR));
  if (kept) is_small = both(builder, is_small, build_unary(builder, OP_NOT, kept->is_reused));
  Op *pays = build_binary(builder, OP_OR, is_small, has_warps_at_most(builder, product, rows, WARPS_IF_FAR));

  panels.in_place = both(builder, both(builder, bounds.exists, is_inside), pays);
  panels.is_streamed = both(builder, panels.in_place, build_unary(builder, OP_NOT, near));
  panels.first = layout.pointer;
  int64_t packed_stride = distribution_packed_offset(distribute->as.distribution, (int64_t[]){1, 0});
  panels.stride =
      build_select(builder, panels.in_place, layout.strides[0], build_i64(builder, packed_stride));
  distribute_pack(vectorizer, distribute, build_unary(builder, OP_NOT, panels.in_place));
  return panels;
}

Op *panels_address(Vectorizer *vectorizer, const Panels *panels, Op *row, Op *column) {
  Builder *builder = vectorizer->builder;
  Op *packed = pack_address(vectorizer, panels->distribute, row, column);
  if (!panels->stride) return packed;
  Storage matrix = {.pointer = panels->first, .strides = {panels->stride}};
  return build_select(builder, panels->in_place, matrix_address(builder, &matrix, row, column), packed);
}
