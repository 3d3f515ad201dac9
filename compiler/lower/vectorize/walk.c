#include "lower/vectorize/walk.h"

#include "lower/axes.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"

enum { MAX_UNROLLED_VECTORS = 8, MAX_UNROLLED_OPERATIONS = 100 };

static int64_t row_extent(const Walk *walk) {
  return walk->tile->type.extents[walk->plan.axis];
}

static int64_t row_count(const Walk *walk) {
  return type_count(walk->tile->type) / row_extent(walk);
}

static void walk_vector(Walk *walk, Index *position, Op *start, int64_t width, Checks checks) {
  walk->site.width = (int)width;
  walk->site.checks = checks;
  position[walk->plan.axis] = index_linear(walk->site.vectorizer->builder, start);
  walk->site.is_unrolled = walk->is_unrolled;
  Op *value = site_evaluate(&walk->site, walk->tile, position);
  walk->site.is_unrolled = false; // what `visit` accesses is not all probed
  if (checks != CHECKS_PROBED)
    walk->visit(walk, position, value);
  else if (walk->region)
    region_place(&walk->site, walk->region, position);
}

// What a probe builds is never used and is swept away, apart from what is the same along the row.
static void walk_probe(Walk *walk, Index *position) {
  site_begin_probe(&walk->site, row_extent(walk));
  walk_vector(walk, position, build_i64(walk->site.vectorizer->builder, 0), walk->plan.width, CHECKS_PROBED);
}

static void walk_notify(Walk *walk, void (*callback)(Walk *, const Index *), Index *position) {
  position[walk->plan.axis] = index_uniform(build_i64(walk->site.vectorizer->builder, 0));
  walk->site.checks = CHECKS_KEPT;
  if (callback) callback(walk, position);
}

static int interior_width(const Walk *walk) {
  return walk->plan.width * (walk->in_order ? 1 : (int)int_max(walk->plan.abreast, 1));
}

static void walk_interior(Walk *walk, Index *position, Interval range, Op *is_backward) {
  Builder *builder = walk->site.vectorizer->builder;
  int width = interior_width(walk);
  Op *start = build_counted_for(builder, range.lo, range.hi, width);
  Op *mirrored = difference(builder, plus(builder, sum(builder, range.lo, range.hi), -width), start);
  walk->site.streams = true;
  walk->interior_start = range.lo;
  walk_vector(walk, position, build_select(builder, is_backward, mirrored, start), width, CHECKS_PROVED);
  walk->site.streams = false;
  builder_leave(builder);
}

// A position along an axis from which a tile is made of padding alone, and so no longer changes.
static Op *padding_start(Vectorizer *vectorizer, const Op *tile, int axis) {
  Builder *builder = vectorizer->builder;
  if (tile->code == OP_LOAD) return region_bounds(vectorizer, tile->operands[0]).box.axes[axis].hi;
  Op *start = build_i64(builder, 0), *end = build_i64(builder, tile->type.extents[axis]);
  if (tile->code == OP_CONSTANT || (tile->code == OP_BROADCAST && op_source_axis(tile, axis) == AXIS_UNIFORM))
    return start;
  if (!op_has(tile, TRAIT_ELEMENTWISE)) return end;
  for (int i = 0; i < tile->operand_count; i++) {
    Op *own = padding_start(vectorizer, tile->operands[i], axis);
    if (op_equals(own, tile->type.extents[axis])) return end;
    start = greater(builder, start, own);
  }
  return start;
}

// Hands the vectors of padding to `visit_padding`, and returns the rest.
static Interval walk_padding(Walk *walk, Index *position, Interval all) {
  Builder *builder = walk->site.vectorizer->builder;
  Op *start = padding_start(walk->site.vectorizer, walk->tile, walk->plan.axis);
  if (start->code == OP_CONSTANT) return all;
  Interval padding = {greater(builder, rounded_up(builder, start, walk->plan.width), all.lo), all.hi};
  build_if(builder, is_below(builder, padding.lo, padding.hi));
  position[walk->plan.axis] = index_uniform(padding.lo);
  walk->site.checks = CHECKS_KEPT;
  walk->visit_padding(walk, position, site_evaluate(&walk->site, walk->tile, position), padding);
  builder_leave(builder);
  return (Interval){all.lo, lesser(builder, padding.lo, all.hi)};
}

// One loop serves the vectors before the interior and those after it.
static void walk_edges(Walk *walk, Index *position, Interval all, Interval interior) {
  Builder *builder = walk->site.vectorizer->builder;
  Op *skipped = difference(builder, interior.hi, interior.lo);
  Op *start = build_counted_for(builder, all.lo, difference(builder, all.hi, skipped), walk->plan.width);
  start = build_select(builder, is_below(builder, start, interior.lo), start, sum(builder, start, skipped));
  walk_vector(walk, position, start, walk->plan.width, CHECKS_KEPT);
  builder_leave(builder);
}

// What is left of the interior when its vectors go abreast counts as an edge.
static Interval interior_in_whole_steps(const Walk *walk, Interval interior) {
  Builder *builder = walk->site.vectorizer->builder;
  if (interior_width(walk) == walk->plan.width) return interior;
  Op *length = rounded_down(builder, difference(builder, interior.hi, interior.lo), interior_width(walk));
  return (Interval){interior.lo, sum(builder, interior.lo, length)};
}

static void walk_row(Walk *walk, Index *position, Op *is_backward) {
  Builder *builder = walk->site.vectorizer->builder;
  int width = walk->plan.width;
  int64_t tail = row_extent(walk) % width;
  Op *tail_start = build_i64(builder, row_extent(walk) - tail);
  Interval wanted = walk->box.axes[walk->plan.axis];
  Interval all = interval_rounded_out(builder, wanted, width);
  if (tail) all.hi = lesser(builder, all.hi, tail_start);

  walk_notify(walk, walk->begin_row, position);
  if (walk->visit_padding) all = walk_padding(walk, position, all);
  walk_probe(walk, position);
  Site probed = walk->site;
  if (op_equals(probed.is_interior, 1) && interval_is_whole(probed.interior, row_extent(walk)) &&
      interior_in_whole_steps(walk, all).hi == all.hi) {
    walk_interior(walk, position, all, is_backward);
  } else if (walk->in_order) {
    walk_edges(walk, position, all, (Interval){all.lo, all.lo});
  } else {
    Interval interior = {greater(builder, rounded_up(builder, probed.interior.lo, width), all.lo), NULL};
    Op *end = rounded_down(builder, greater(builder, probed.interior.hi, build_i64(builder, 0)), width);
    interior.hi = build_select(builder, probed.is_interior,
                               greater(builder, lesser(builder, end, all.hi), interior.lo), interior.lo);
    interior = interior_in_whole_steps(walk, interior);
    walk_interior(walk, position, interior, is_backward);
    walk_edges(walk, position, all, interior);
  }
  for (Branch branch =
           branch_on(builder, tail ? is_below(builder, tail_start, wanted.hi) : build_bool(builder, false));
       branch_next(&branch);)
    if (branch.is_taken) walk_vector(walk, position, tail_start, tail, CHECKS_KEPT);
  walk_notify(walk, walk->end_row, position);
}

static void walk_loops(Walk *walk) {
  Builder *builder = walk->site.vectorizer->builder;
  Type shape = walk->tile->type;
  Index position[MAX_RANK] = {0};
  Op *row = build_i64(builder, 0);
  int depth = 0;
  for (int axis = 0; axis < shape.rank; axis++) {
    position[axis] = index_uniform(build_i64(builder, 0));
    if (axis == walk->plan.axis || shape.extents[axis] == 1) continue;
    position[axis].base = row =
        build_counted_for(builder, walk->box.axes[axis].lo, walk->box.axes[axis].hi, 1);
    depth++;
  }
  if (walk->plan.axis < 0)
    walk->visit(walk, position, site_evaluate(&walk->site, walk->tile, position));
  else
    walk_row(walk, position,
             both(builder, build_bool(builder, walk->snakes),
                  build_convert(builder, modulo(builder, row, 2), &element_bool)));
  while (depth--) builder_leave(builder);
}

static void position_of_row(Walk *walk, int64_t row, Index *position) {
  for (int axis = walk->tile->type.rank - 1; axis >= 0; axis--) {
    if (axis == walk->plan.axis) continue;
    position[axis] =
        index_uniform(build_i64(walk->site.vectorizer->builder, row % walk->tile->type.extents[axis]));
    row /= walk->tile->type.extents[axis];
  }
}

static void walk_unrolled(Walk *walk) {
  Builder *builder = walk->site.vectorizer->builder;
  int64_t rows = row_count(walk);
  int64_t extent = row_extent(walk);
  Index position[MAX_RANK] = {0};
  Op *is_interior = build_bool(builder, true);
  for (int64_t row = 0; row < rows; row++) {
    position_of_row(walk, row, position);
    walk_probe(walk, position);
    is_interior = both(builder, is_interior,
                       both(builder, walk->site.is_interior,
                            interval_covers(builder, walk->site.interior, interval_whole(builder, extent))));
  }
  for (Branch branch = branch_on(builder, is_interior); branch_next(&branch);) {
    if (is_interior->code != OP_CONSTANT) builder->block->owner->as.is_shortcut = true;
    for (int64_t row = 0; row < rows; row++) {
      position_of_row(walk, row, position);
      walk_notify(walk, walk->begin_row, position);
      for (int64_t start = 0; start < extent; start += walk->plan.width)
        walk_vector(walk, position, build_i64(builder, start), int_min(walk->plan.width, extent - start),
                    branch.is_taken ? CHECKS_PROVED : CHECKS_KEPT);
      walk_notify(walk, walk->end_row, position);
    }
  }
}

bool walk_unrolls(const Walk *walk) {
  if (walk->plan.axis < 0) return false;
  int64_t vectors = row_count(walk) * int_ceil_div(row_extent(walk), walk->plan.width);
  return vectors == 1 ||
         (vectors <= MAX_UNROLLED_VECTORS && vectors * walk->plan.operations <= MAX_UNROLLED_OPERATIONS);
}

void walk_emit(Vectorizer *vectorizer, Walk *walk) {
  walk->site = (Site){.vectorizer = vectorizer, .has_math = walk->plan.has_math};
  walk->is_unrolled = walk_unrolls(walk);
  (walk->is_unrolled ? walk_unrolled : walk_loops)(walk);
}
