// Reductions and scans. Along the vector axis they keep a running vector and fold its lanes at the end of
// a row. Across it they combine whole vectors, with the running values in the result's own memory.
//
// A reduction of a local that the statement before it wrote takes that statement over, and so sees each
// vector while it is still in a register.
#include "ir/scalar.h"
#include "lower/axes.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/fold.h"
#include "lower/vectorize/lanes.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/walk.h"

#include <math.h>
#include <string.h>

enum { LIGHT_OPERATIONS = 12 };

typedef struct Reduction {
  Fold fold;
  int axis;
  Op *local;   // the result, unless that is a scalar
  Op *running; // a variable
  Type running_type;
  Op *unfolded; // `side` lanes for each row, if rows are folded in squares
  int side;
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
  return (Reduction){.fold = {code, identity}, .axis = op->as.reduction.axis, .local = local};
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
              build_broadcast(builder, reduction->fold.identity, reduction->running_type));
}

static Op *running_read(Builder *builder, const Reduction *reduction) {
  return build_read(builder, reduction->running_type, reduction->running, NULL);
}

// One instruction, which gives `best` if either is NaN.
static Op *better_of(Builder *builder, Opcode code, Op *best, Op *other) {
  Op *is_better = code == OP_MAX ? is_below(builder, best, other) : is_below(builder, other, best);
  return build_select(builder, is_better, other, best);
}

// Most of a float's `max` or `min` is its care for NaN, which several vectors can share.
static Op *extreme_of_parts(Builder *builder, Fold fold, Op *best, Op *parts) {
  int width = (int)best->type.extents[0];
  Op *own = NULL, *is_number = build_bool(builder, true);
  for (int first = 0; first < parts->type.extents[0]; first += width) {
    Op *part = lanes_slice(builder, parts, first, width, fold.identity);
    own = own ? better_of(builder, fold.code, own, part) : part;
    is_number = both(builder, is_number, build_binary(builder, OP_EQ, part, part));
  }
  return build_select(builder, is_number, better_of(builder, fold.code, best, own),
                      build_constant(builder, best->type, scalar_from_double(best->type.element, NAN)));
}

static void running_combine(Builder *builder, const Reduction *reduction, Op *value) {
  Op *running = running_read(builder, reduction);
  build_write(builder, reduction->running, NULL,
              type_count(value->type) > type_count(running->type)
                  ? extreme_of_parts(builder, reduction->fold, running, value)
                  : build_binary(builder, reduction->fold.code, running, value));
}

static Op *running_fold(Builder *builder, const Reduction *reduction) {
  return build_extract(builder, fold_to_width(builder, reduction->fold, running_read(builder, reduction), 1),
                       0);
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
  Builder *builder = walk->site.vectorizer->builder;
  const Reduction *reduction = walk->state;
  if (walk->region) {
    local_prefetch_destination(&walk->site, walk->region, position);
    place_write(&walk->site, region_place(&walk->site, walk->region, position), value);
  }
  if (walk->plan.axis >= 0)
    value = fold_to_width(builder, reduction->fold, site_widen(&walk->site, value), walk->plan.width);
  running_combine(builder, reduction, value);
}

// A reduction wants all of its axis, but this way costs little more than the part that is inside.
static void visit_padding(Walk *walk, const Index *position, Op *scalar, Interval range) {
  Builder *builder = walk->site.vectorizer->builder;
  const Reduction *reduction = walk->state;
  int width = walk->site.width = walk->plan.width;
  if (walk->region) {
    Index at[MAX_RANK] = {0};
    memcpy(at, position, sizeof at);
    at[walk->plan.axis] = index_linear(builder, build_counted_for(builder, range.lo, range.hi, width));
    place_write(&walk->site, region_place(&walk->site, walk->region, at), scalar);
    builder_leave(builder);
  }
  Op *vectors = quotient(builder, difference(builder, range.hi, range.lo), width);
  if (reduction->fold.code == OP_ADD)
    scalar = product_of(builder, scalar, build_convert(builder, vectors, scalar->type.element));
  running_combine(builder, reduction, site_widen(&walk->site, scalar));
}

static void end_row(Walk *walk, const Index *position) {
  Builder *builder = walk->site.vectorizer->builder;
  const Reduction *reduction = walk->state;
  Place result = result_place(walk, position, build_i64(builder, 0));
  if (reduction->side)
    build_write(builder, reduction->unfolded, times(builder, result.offset, reduction->side),
                fold_to_width(builder, reduction->fold, running_read(builder, reduction), reduction->side));
  else
    place_write(&walk->site, result, running_fold(builder, reduction));
}

// The places in the result from the first row of the walk to its last.
static Interval rows_walked(Builder *builder, const Walk *walk) {
  const Reduction *reduction = walk->state;
  Interval rows = {build_i64(builder, 0), build_i64(builder, 1)};
  for (int axis = 0; axis < walk->tile->type.rank; axis++) {
    if (axis == reduction->axis || walk->tile->type.extents[axis] == 1) continue;
    int64_t stride = type_dense_stride(reduction->local->type, axis);
    Interval range = walk->box.axes[axis];
    rows.lo = sum(builder, rows.lo, times(builder, range.lo, stride));
    rows.hi = sum(builder, rows.hi, times(builder, plus(builder, range.hi, -1), stride));
  }
  return rows;
}

static void reduce_rows(Vectorizer *vectorizer, Walk *walk) {
  Reduction *reduction = walk->state;
  int64_t rows = type_count(reduction->local->type);
  reduction->side = walk_unrolls(walk) ? 0 : fold_square_side(rows, (int)type_count(reduction->running_type));
  if (reduction->side)
    reduction->unfolded = storage_allocate(vectorizer, walk->tile->type.element, rows * reduction->side);
  walk->begin_row = begin_row;
  walk->end_row = end_row;
  walk_emit(vectorizer, walk);
  if (reduction->side)
    fold_squares(vectorizer->builder, reduction->fold, reduction->unfolded, reduction->side,
                 rows_walked(vectorizer->builder, walk), rows,
                 vectorizer->storage[reduction->local->id].pointer);
}

// Combines a vector with the result so far, and stores that at `along`, which is 0 unless this is a scan.
static void combine_across(Walk *walk, const Index *position, Op *value, Op *along) {
  Builder *builder = walk->site.vectorizer->builder;
  const Reduction *reduction = walk->state;
  Op *zero = build_i64(builder, 0);
  Place before = result_place(walk, position, greater(builder, plus(builder, along, -1), zero));
  Op *combined = build_binary(builder, reduction->fold.code,
                              place_read(&walk->site, before, reduction->fold.identity), value);
  Op *is_first = build_binary(builder, OP_EQ, position[reduction->axis].base, zero);
  place_write(&walk->site, result_place(walk, position, along),
              build_select(builder, is_first, value, combined));
}

static void visit_across(Walk *walk, const Index *position, Op *value) {
  combine_across(walk, position, value, build_i64(walk->site.vectorizer->builder, 0));
}

// Makes the walk that of the store, unless that is better done along another axis; then it is done now.
static void walk_take_over(Vectorizer *vectorizer, Walk *walk, const Op *store) {
  const Reduction *reduction = walk->state;
  Op *local = store->operands[0], *value = store->operands[1];
  VectorPlan plan = vector_plan(vectorizer, value, local);
  if (plan.is_strided || (reduction->local && plan.axis != reduction->axis)) {
    vectorize_store(vectorizer, local, value);
    return;
  }
  // The reduction has demanded the whole of its axis.
  *walk = (Walk){.tile = value,
                 .region = local,
                 .box = vectorizer->storage[local->id].wanted,
                 .plan = plan,
                 .state = walk->state};
}

// Statements on a few vectors compute all of them, wanted or not. What the stack held there often reads as
// subnormal numbers, on which arithmetic is very slow.
static void unwanted_results_clear(Vectorizer *vectorizer, const Op *reduce, Op *local) {
  bool is_partial = false;
  for (int axis = 0; axis < local->type.rank; axis++)
    is_partial |=
        !interval_is_whole(vectorizer->storage[local->id].wanted.axes[axis], local->type.extents[axis]);
  Op zeros = {.code = OP_CONSTANT, .type = reduce->type};
  if (is_partial && element_is_float(local->type.element) &&
      walk_unrolls(&(Walk){.tile = &zeros, .plan = vector_plan(vectorizer, &zeros, local)}))
    vectorize_zeros(vectorizer, local);
}

Op *vectorize_reduce(Vectorizer *vectorizer, const Op *reduce, Op *local) {
  Builder *builder = vectorizer->builder;
  Reduction reduction = reduction_new(vectorizer, reduce, local);
  Walk walk = reduction_walk(vectorizer, reduce, &reduction);
  if (local) unwanted_results_clear(vectorizer, reduce, local);
  const Op *store = vectorizer->storage[reduce->id].partner;
  if (store) walk_take_over(vectorizer, &walk, store);
  if (local && walk.plan.axis != reduction.axis) {
    walk.visit = visit_across;
    walk_emit(vectorizer, &walk);
    return NULL;
  }
  // Each step waits for the one before, so a long, light row runs several vectors side by side.
  int64_t extent = walk.plan.axis < 0 ? 1 : walk.tile->type.extents[walk.plan.axis];
  int chains = walk.plan.operations <= LIGHT_OPERATIONS ? 4 : 1;
  while (chains > 1 && extent < (int64_t)4 * chains * walk.plan.width) chains /= 2;
  bool shares_chain = element_is_float(reduce->type.element) && reduction.fold.code != OP_ADD;
  running_declare(builder, &reduction,
                  type_vector(reduce->type.element, (int64_t)walk.plan.width * (shares_chain ? 1 : chains)));
  walk.plan.width *= chains;
  walk.plan.operations *= chains;

  walk.visit = visit_along;
  walk.visit_padding = visit_padding;
  if (local) {
    reduce_rows(vectorizer, &walk);
    return NULL;
  }
  running_reset(builder, &reduction);
  walk_emit(vectorizer, &walk);
  return running_fold(builder, &reduction);
}

// Whether an operation makes no code that could see or change a tile's contents.
static bool is_bystander(const Op *op) {
  if (op->type.kind == TYPE_REGION) return true;
  if (type_is_tile(op->type)) return op->code != OP_DISTRIBUTE;
  if (op->code == OP_LOAD) return op->operands[0]->code == OP_LOCAL; // a scalar variable
  return op_has(op, TRAIT_PURE) && opcode_infos[op->code].last_level == LEVEL_LOOP;
}

static const Op *reduction_after(const Vectorizer *vectorizer, const Op *store) {
  const Op *local = store->operands[0], *load = NULL, *op = store->next;
  for (; op && is_bystander(op); op = op->next)
    if (op->code == OP_LOAD && op->operands[0] == local) load = op;
  if (op && op->code == OP_STORE) op = vectorizer->demands[op->operands[0]->id] ? op->operands[1] : NULL;
  return op && op->code == OP_REDUCE && op->operands[0] == load ? op : NULL;
}

void reductions_plan(Vectorizer *vectorizer, const Function *function) {
  FOR_EACH_NESTED_OP (store, function->body) {
    if (store->code != OP_STORE || store->operands[0]->code != OP_LOCAL || !store->operands[0]->type.rank)
      continue;
    Opcode code = store->operands[1]->code;
    bool is_stated = code == OP_LOAD && store->operands[1]->as.distribution; // it has its own order
    bool is_recipe = code != OP_CONSTANT_TILE && code != OP_CUMSUM && code != OP_REDUCE && !is_stated;
    const Op *reduce = is_recipe ? reduction_after(vectorizer, store) : NULL;
    if (!reduce) continue;
    vectorizer->storage[store->id].partner = reduce;
    vectorizer->storage[reduce->id].partner = store;
  }
}

static void visit_scan_along(Walk *walk, const Index *position, Op *value) {
  Builder *builder = walk->site.vectorizer->builder;
  const Reduction *reduction = walk->state;
  int width = walk->site.width;
  value = site_widen(&walk->site, value);
  for (int distance = 1; distance < width; distance *= 2)
    value = sum(builder, value, lanes_slice(builder, value, -distance, width, reduction->fold.identity));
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
