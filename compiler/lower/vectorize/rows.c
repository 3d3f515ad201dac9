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

static Rows rows_of_load(Vectorizer *vectorizer, const Op *load, int64_t padded_depth, Interval wanted,
                         Interval depth) {
  Builder *builder = vectorizer->builder;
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
  if (!interval_is_whole(bounds.box.axes[1], padded_depth))
    rows.in_place = both(builder, rows.in_place, interval_covers(builder, bounds.box.axes[1], depth));
  return rows;
}

Rows rows_place(Vectorizer *vectorizer, Op *tile, const Distribution *distribution, Interval wanted,
                Interval depth) {
  Builder *builder = vectorizer->builder;
  int64_t padded_depth = distribution_extent(distribution, 1);
  Rows rows = {.depth = depth, .in_place = build_bool(builder, false)};
  Span product = builder->span;
  builder->span = tile->span; // finding its rows may be all the code that a load's line has
  if (tile->code == OP_LOAD) rows = rows_of_load(vectorizer, tile, padded_depth, wanted, depth);
  builder->span = product;
  if (op_equals(rows.in_place, 1)) return rows;

  Op *packed = pack_allocate(vectorizer, tile->type.element, distribution);
  for (Branch branch = branch_on(builder, rows.in_place); branch_next(&branch);)
    if (!branch.is_taken)
      vectorize_pack(vectorizer, tile, distribution, packed, (Box){{wanted, depth}}, (int64_t[]){1, 1});
  Op *stride = build_i64(builder, padded_depth);
  rows.stride = rows.first ? build_select(builder, rows.in_place, rows.stride, stride) : stride;
  rows.first = rows.first ? build_select(builder, rows.in_place, rows.first, packed) : packed;
  return rows;
}

Op *rows_address(Vectorizer *vectorizer, const Rows *rows, Op *row) {
  Builder *builder = vectorizer->builder;
  Op *strided = rows->first ? build_offset(builder, build_offset(builder, rows->first, rows->depth.lo),
                                           product_of(builder, row, rows->stride))
                            : NULL;
  if (!rows->gathered) return strided;
  Site site = {.vectorizer = vectorizer};
  Place place = row_probe(&site, rows->gathered, row, rows->depth.lo);
  Op *found = build_select(builder, site.is_interior, build_offset(builder, place.pointer, place.offset),
                           rows->zeros);
  return strided ? build_select(builder, rows->in_place, found, strided) : found;
}
