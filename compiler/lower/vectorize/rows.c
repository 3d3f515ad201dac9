#include "lower/vectorize/rows.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/site.h"

// The row is inside if the site says that it is interior.
static Place row_probe(Site *site, const Op *region, Op *row, Op *column) {
  site->width = 1;
  site_begin_probe(site, region->type.extents[1]);
  return region_place(site, region,
                      (Index[]){index_uniform(row), index_linear(site->vectorizer->builder, column)});
}

static Op *zeros_build(Vectorizer *vectorizer, const Element *element, int64_t count) {
  Builder *builder = vectorizer->builder;
  int64_t width = int_max(vectorizer->lowering->target->vector_bytes / element_bytes(element), 1);
  Op *zeros = storage_allocate(vectorizer, element, int_round_up(count, width));
  Op *at = build_counted_for(builder, build_i64(builder, 0), build_i64(builder, count), width);
  build_write(builder, zeros, at, build_constant(builder, type_vector(element, width), 0));
  builder_leave(builder);
  return zeros;
}

// Whether the wanted rows of a dense buffer, read on up to `end`, stay within its memory.
static Op *overrun_is_safe(Vectorizer *vectorizer, Op *region, Interval wanted, Op *end) {
  Builder *builder = vectorizer->builder;
  const Op *root = region_root(region);
  bool is_dense = root->code == OP_BUFFER && root->operands[0]->code == OP_ARGUMENT &&
                  !builder->function->parameters[root->operands[0]->as.index].has_strides;
  if (!is_dense) return build_bool(builder, false);
  Op *count = product_of(builder, vectorize_scalar(vectorizer, root->operands[1]),
                         vectorizer->storage[root->id].strides[0]);
  Op *first = row_probe(&(Site){.vectorizer = vectorizer}, region, wanted.lo, end).offset;
  Op *last = row_probe(&(Site){.vectorizer = vectorizer}, region, plus(builder, wanted.hi, -1), end).offset;
  return is_at_most(builder, greater(builder, first, last), count);
}

// Where b is zero, integers add nothing whatever a holds. So a row that ends within a step can run on into
// the next, which spares a copy of all of a when K is not a whole number of steps.
static Op *rows_may_overrun(Vectorizer *vectorizer, const Op *gemm, Interval inside, Interval wanted,
                            Interval depth) {
  Builder *builder = vectorizer->builder;
  const Op *load = gemm->operands[ROLE_A];
  if (!element_is_integer(load->type.element)) return build_bool(builder, false);
  Op *b_end = tile_support(vectorizer, gemm->operands[ROLE_B]).axes[0].hi;
  Op *starts_inside = interval_covers(builder, inside, (Interval){depth.lo, plus(builder, depth.lo, 1)});
  return both(builder, both(builder, starts_inside, is_at_most(builder, b_end, inside.hi)),
              overrun_is_safe(vectorizer, load->operands[0], wanted, depth.hi));
}

static Rows rows_of_load(Vectorizer *vectorizer, const Op *gemm, int64_t padded_depth, Interval wanted,
                         Interval depth) {
  Builder *builder = vectorizer->builder;
  const Op *load = gemm->operands[ROLE_A];
  const Op *region = load->operands[0];
  Op *zero = build_i64(builder, 0);
  Rows rows = {.depth = depth, .in_place = build_bool(builder, false)};
  if (row_probe(&(Site){.vectorizer = vectorizer}, region, zero, zero).offset->type.rank) return rows;

  Storage layout;
  Bounds bounds = region_bounds(vectorizer, region);
  if (region_layout(vectorizer, region, &layout)) {
    rows.first = layout.pointer;
    rows.stride = layout.strides[0];
    rows.in_place = bounds.exists;
    if (!interval_is_whole(bounds.box.axes[0], load->type.extents[0]))
      rows.in_place = both(builder, rows.in_place, interval_covers(builder, bounds.box.axes[0], wanted));
  } else if (load_pads_with_zeros(load)) {
    rows.gathered = region;
    rows.zeros = zeros_build(vectorizer, load->type.element, padded_depth);
    rows.in_place = build_bool(builder, true);
  }
  if (interval_is_whole(bounds.box.axes[1], padded_depth)) return rows;
  Op *has_depth = interval_covers(builder, bounds.box.axes[1], depth);
  if (rows.first)
    has_depth = build_binary(builder, OP_OR, has_depth,
                             rows_may_overrun(vectorizer, gemm, bounds.box.axes[1], wanted, depth));
  rows.in_place = both(builder, rows.in_place, has_depth);
  return rows;
}

Rows rows_find(Vectorizer *vectorizer, const Op *gemm, Interval wanted, Interval depth) {
  Builder *builder = vectorizer->builder;
  Op *tile = gemm->operands[ROLE_A];
  const Distribution *distribution = gemm->as.product->distributions[ROLE_A];
  Rows rows = {.depth = depth, .in_place = build_bool(builder, false)};
  if (tile->code == OP_LOAD) {
    Span product = builder->span;
    builder->span = tile->span; // finding its rows may be all the code that a load's line has
    rows = rows_of_load(vectorizer, gemm, distribution_extent(distribution, 1), wanted, depth);
    builder->span = product;
  }
  rows.tile = tile;
  rows.distribution = distribution;
  return rows;
}

static void stride_choose(Builder *builder, Rows *rows) {
  Op *stride = build_i64(builder, distribution_extent(rows->distribution, 1));
  rows->stride = rows->first ? build_select(builder, rows->in_place, rows->stride, stride) : stride;
}

// `first` is where the pack's row 0 would be.
static void rows_pack(Vectorizer *vectorizer, Rows *rows, Op *first, Interval wanted) {
  Builder *builder = vectorizer->builder;
  for (Branch branch = branch_on(builder, rows->in_place); branch_next(&branch);)
    if (!branch.is_taken)
      vectorize_pack(vectorizer, rows->tile, rows->distribution, first, (Box){{wanted, rows->depth}},
                     (int64_t[]){1, 1});
  rows->first = rows->first ? build_select(builder, rows->in_place, rows->first, first) : first;
}

void rows_place(Vectorizer *vectorizer, Rows *rows, Interval wanted) {
  if (op_equals(rows->in_place, 1)) return;
  rows->is_packed_whole = op_equals(rows->in_place, 0);
  stride_choose(vectorizer->builder, rows);
  rows_pack(vectorizer, rows, pack_allocate(vectorizer, rows->tile->type.element, rows->distribution),
            wanted);
}

void rows_place_by_warps(Vectorizer *vectorizer, Rows *rows, int warp_rows, Interval wanted) {
  if (op_equals(rows->in_place, 1) || !pack_goes_by_rows(vectorizer, rows->tile, rows->distribution)) {
    rows_place(vectorizer, rows, wanted);
    return;
  }
  stride_choose(vectorizer->builder, rows);
  rows->packed = storage_allocate(vectorizer, rows->tile->type.element,
                                  warp_rows * distribution_extent(rows->distribution, 1));
}

void rows_enter(Vectorizer *vectorizer, Rows *rows, Interval wanted) {
  if (!rows->packed) return;
  Builder *builder = vectorizer->builder;
  Op *first = build_offset(builder, rows->packed,
                           times(builder, wanted.lo, -distribution_extent(rows->distribution, 1)));
  rows_pack(vectorizer, rows, first, wanted);
}

Op *rows_address(Vectorizer *vectorizer, const Rows *rows, Op *row, int64_t below) {
  Builder *builder = vectorizer->builder;
  Op *strided = rows->first ? build_offset(builder, build_offset(builder, rows->first, rows->depth.lo),
                                           product_of(builder, row, rows->stride))
                            : NULL;
  for (int64_t i = 0; strided && i < below; i++) strided = build_offset(builder, strided, rows->stride);
  if (!rows->gathered) return strided;
  Site site = {.vectorizer = vectorizer};
  Place place = row_probe(&site, rows->gathered, plus(builder, row, below), rows->depth.lo);
  Op *found = build_select(builder, site.is_interior, build_offset(builder, place.pointer, place.offset),
                           rows->zeros);
  return strided ? build_select(builder, rows->in_place, found, strided) : found;
}

static const int64_t row_outside = INT64_MIN;

RowList rows_list(Vectorizer *vectorizer, const Rows *rows, Interval wanted) {
  Builder *builder = vectorizer->builder;
  int64_t width = int_max(vectorizer->lowering->target->vector_bytes / element_bytes(&element_i64), 1);
  Site site = {.vectorizer = vectorizer, .width = (int)width, .overhangs = true};
  Op *offsets = storage_allocate(vectorizer, &element_i64, rows->tile->type.extents[0] + width);
  Op *row = build_counted_for(builder, wanted.lo, wanted.hi, width);
  Place place = region_place(&site, rows->gathered,
                             (Index[]){index_linear(builder, row), index_uniform(rows->depth.lo)});
  Op *offset =
      place.offset->type.rank ? place.offset : index_value(&site, index_linear(builder, place.offset));
  build_write(builder, offsets, row,
              build_select(builder, place.mask, offset, build_i64(builder, row_outside)));
  builder_leave(builder);
  return (RowList){offsets, place.pointer, rows->zeros};
}

Op *row_list_address(Builder *builder, RowList list, Op *row) {
  Op *offset = build_read(builder, type_scalar(&element_i64), list.offsets, row);
  return build_select(builder, build_binary(builder, OP_EQ, offset, build_i64(builder, row_outside)),
                      list.zeros, build_offset(builder, list.base, offset));
}
