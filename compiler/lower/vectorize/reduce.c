// Reductions and scans. Along the vector axis they keep a running vector and fold its lanes at the end of
// a row. Across it they combine whole vectors, with the running values in the result's own memory.
#include "ir/scalar.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/lanes.h"
#include "lower/vectorize/walk.h"

#include <math.h>

enum { LIGHT_OPERATIONS = 12 };

typedef struct Reduction {
  Opcode code;
  int axis;
  Op *identity;
  Op *local;   // the result, unless that is a scalar
  Op *running; // a variable
  Type running_type;
} Reduction;

static uint64_t identity_bits(Opcode code, const Element *element) {
  // Of the two zeros, only the negative one leaves both as they are.
  if (element_is_float(element))
    return scalar_from_double(element, code == OP_ADD ? -0.0 : code == OP_MAX ? -INFINITY : INFINITY);
  return code == OP_ADD ? 0 : scalar_from_double(element, code == OP_MAX ? -INFINITY : INFINITY);
}

static Reduction reduction_new(Vectorizer *vectorizer, const Op *op, Op *local) {
  static const Opcode codes[] = {[REDUCE_SUM] = OP_ADD, [REDUCE_MAX] = OP_MAX, [REDUCE_MIN] = OP_MIN};
  Opcode code = op->code == OP_CUMSUM ? OP_ADD : codes[op->as.reduction.kind];
  Op *identity = build_constant(vectorizer->builder, type_scalar(op->type.element),
                                identity_bits(code, op->type.element));
  return (Reduction){.code = code, .axis = op->as.reduction.axis, .identity = identity, .local = local};
}

static Walk reduction_walk(Vectorizer *vectorizer, const Op *op, Reduction *reduction) {
  const Op *tile = op->operands[0];
  Walk walk = {.tile = tile,
               .box = box_whole(vectorizer->builder, tile->type),
               .plan = vector_plan(vectorizer, tile, NULL),
               .state = reduction};
  for (int axis = 0; reduction->local && axis < tile->type.rank; axis++)
    if (axis != reduction->axis)
      walk.box.axes[axis] = vectorizer->storage[reduction->local->id].wanted.axes[axis];
  return walk;
}

static void running_declare(Builder *builder, Reduction *reduction, Type type) {
  reduction->running_type = type;
  reduction->running = build_variable(builder, type);
}

static void running_reset(Builder *builder, const Reduction *reduction) {
  build_write(builder, reduction->running, NULL,
              build_broadcast(builder, reduction->identity, reduction->running_type));
}

static Op *running_read(Builder *builder, const Reduction *reduction) {
  return build_read(builder, reduction->running_type, reduction->running, NULL);
}

static Op *running_fold(Builder *builder, const Reduction *reduction) {
  Op *vector = running_read(builder, reduction);
  for (int half = (int)int_power_of_two_above(vector->type.extents[0]) / 2; half; half /= 2)
    vector =
        build_binary(builder, reduction->code, lanes_slice(builder, vector, 0, half, reduction->identity),
                     lanes_slice(builder, vector, half, half, reduction->identity));
  return build_extract(builder, vector, 0);
}

// The result's access at `position`, but at `along` on the reduced axis.
static Place result_place(Walk *walk, const Index *position, Op *along) {
  const Reduction *reduction = walk->state;
  Index moved[MAX_RANK] = {0};
  for (int axis = 0; axis < walk->tile->type.rank; axis++)
    moved[axis] = axis == reduction->axis ? index_uniform(along) : position[axis];
  return region_place(&walk->site, reduction->local, moved);
}

static void begin_row(Walk *walk, const Index *position) {
  (void)position;
  running_reset(walk->site.vectorizer->builder, walk->state);
}

static void visit_along(Walk *walk, const Index *position, Op *value) {
  (void)position;
  Builder *builder = walk->site.vectorizer->builder;
  const Reduction *reduction = walk->state;
  if (walk->plan.axis >= 0)
    value = lanes_slice(builder, site_widen(&walk->site, value), 0, walk->plan.width, reduction->identity);
  build_write(builder, reduction->running, NULL,
              build_binary(builder, reduction->code, running_read(builder, reduction), value));
}

static void end_row(Walk *walk, const Index *position) {
  Builder *builder = walk->site.vectorizer->builder;
  place_write(&walk->site, result_place(walk, position, build_i64(builder, 0)),
              running_fold(builder, walk->state));
}

// Combines a vector with the result so far, and stores that at `along`, which is 0 unless this is a scan.
static void combine_across(Walk *walk, const Index *position, Op *value, Op *along) {
  Builder *builder = walk->site.vectorizer->builder;
  const Reduction *reduction = walk->state;
  Op *zero = build_i64(builder, 0);
  Place before = result_place(walk, position, greater(builder, plus(builder, along, -1), zero));
  Op *combined =
      build_binary(builder, reduction->code, place_read(&walk->site, before, reduction->identity), value);
  Op *is_first = build_binary(builder, OP_EQ, position[reduction->axis].base, zero);
  place_write(&walk->site, result_place(walk, position, along),
              build_select(builder, is_first, value, combined));
}

static void visit_across(Walk *walk, const Index *position, Op *value) {
  combine_across(walk, position, value, build_i64(walk->site.vectorizer->builder, 0));
}

Op *vectorize_reduce(Vectorizer *vectorizer, const Op *reduce, Op *local) {
  Builder *builder = vectorizer->builder;
  Reduction reduction = reduction_new(vectorizer, reduce, local);
  Walk walk = reduction_walk(vectorizer, reduce, &reduction);
  if (local && walk.plan.axis != reduction.axis) {
    walk.visit = visit_across;
    walk_emit(vectorizer, &walk);
    return NULL;
  }
  // Each step waits for the one before, so a long, light row runs several vectors side by side.
  int64_t extent = walk.plan.axis < 0 ? 1 : walk.tile->type.extents[walk.plan.axis];
  int chains = walk.plan.operations <= LIGHT_OPERATIONS ? 4 : 1;
  while (chains > 1 && extent < (int64_t)4 * chains * walk.plan.width) chains /= 2;
  walk.plan.width *= chains;
  walk.plan.operations *= chains;

  running_declare(builder, &reduction, type_vector(reduce->type.element, walk.plan.width));
  walk.visit = visit_along;
  walk.begin_row = local ? begin_row : NULL;
  walk.end_row = local ? end_row : NULL;
  if (!local) running_reset(builder, &reduction);
  walk_emit(vectorizer, &walk);
  return local ? NULL : running_fold(builder, &reduction);
}

static void visit_scan_along(Walk *walk, const Index *position, Op *value) {
  Builder *builder = walk->site.vectorizer->builder;
  const Reduction *reduction = walk->state;
  int width = walk->site.width;
  value = site_widen(&walk->site, value);
  for (int distance = 1; distance < width; distance *= 2)
    value = sum(builder, value, lanes_slice(builder, value, -distance, width, reduction->identity));
  value = sum(builder, value, running_read(builder, reduction));
  build_write(builder, reduction->running, NULL, build_extract(builder, value, width - 1));
  place_write(&walk->site, region_place(&walk->site, reduction->local, position), value);
}

static void visit_scan_across(Walk *walk, const Index *position, Op *value) {
  const Reduction *reduction = walk->state;
  combine_across(walk, position, value, position[reduction->axis].base);
}

void vectorize_cumsum(Vectorizer *vectorizer, const Op *cumsum, Op *local) {
  Reduction reduction = reduction_new(vectorizer, cumsum, local);
  Walk walk = reduction_walk(vectorizer, cumsum, &reduction);
  walk.visit = visit_scan_across;
  if (walk.plan.axis == reduction.axis) {
    running_declare(vectorizer->builder, &reduction, type_scalar(cumsum->type.element));
    walk.visit = visit_scan_along;
    walk.begin_row = begin_row;
    walk.in_order = true;
  }
  walk_emit(vectorizer, &walk);
}
