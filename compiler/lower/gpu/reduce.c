// A reduction follows the distribution from the inside out: each thread combines its own registers, lanes
// exchange their results, and warps meet in shared memory. The order is fixed, so every run gives the same
// bits. A scan gives each line to one warp.
#include "ir/scalar.h"
#include "lower/axes.h"
#include "lower/gpu/spread.h"

#include <math.h>

typedef struct Reduction {
  Threader *threader;
  const Op *tile;
  Opcode code;
  Op *identity;
  Op *running; // a variable as wide as a chunk
} Reduction;

// Of the two zeros, only the negative one leaves both as they are in a sum.
static Reduction reduction_new(Threader *threader, const Op *op) {
  ReduceKind kind = op->code == OP_CUMSUM ? REDUCE_SUM : op->as.reduction.kind;
  double identity = kind == REDUCE_SUM ? -0.0 : kind == REDUCE_MAX ? -INFINITY : INFINITY;
  const Element *element = op->type.element;
  return (Reduction){.threader = threader,
                     .tile = op->operands[0],
                     .code = kind == REDUCE_SUM   ? OP_ADD
                             : kind == REDUCE_MAX ? OP_MAX
                                                  : OP_MIN,
                     .identity = build_constant(threader->builder, type_scalar(element),
                                                scalar_from_double(element, identity))};
}

// What `lane` has as its `value`, a word at a time.
static Op *value_in_lane(Builder *builder, Op *value, Op *lane) {
  const Element *bits = element_integer(ELEMENT_UNSIGNED, value->type.element->bits);
  Op *own = build_bitcast(builder, value, bits), *theirs = build_constant(builder, type_scalar(bits), 0);
  for (int shift = 0; shift < bits->bits; shift += element_u32.bits) {
    Op *word = build_convert(builder, build_with(builder, OP_SHR, own, shift), &element_u32);
    word = build_op(builder, OP_EXCHANGE, word->type, OPERANDS(word, lane), PLAIN);
    theirs = build_binary(builder, OP_OR, theirs,
                          build_with(builder, OP_SHL, build_convert(builder, word, bits), shift));
  }
  return build_bitcast(builder, theirs, value->type.element);
}

// Over the lanes whose numbers differ only in the bits of `lanes`.
static Op *combine_lanes(const Reduction *reduction, Op *value, int64_t lanes) {
  Builder *builder = reduction->threader->builder;
  for (int bit = 1; bit < WARP_LANES; bit *= 2)
    if (lanes & bit)
      value =
          build_binary(builder, reduction->code, value,
                       value_in_lane(builder, value, build_with(builder, OP_XOR, lane_number(builder), bit)));
  return value;
}

static Op *combine_in_memory(const Reduction *reduction, Op *pointer, Op *first, int64_t count) {
  Builder *builder = reduction->threader->builder;
  Op *total = NULL;
  for (int64_t i = 0; i < count; i++) {
    Op *part = build_read(builder, reduction->identity->type, pointer, plus(builder, first, i));
    total = total ? build_binary(builder, reduction->code, total, part) : part;
  }
  return total;
}

static void visit_combining(Chunk *chunk, void *state) {
  const Reduction *reduction = state;
  Builder *builder = chunk->threader->builder;
  Op *value = site_widen(&chunk->site, chunk_evaluate(chunk, reduction->tile));
  build_write(builder, reduction->running, NULL,
              build_binary(builder, reduction->code,
                           build_read(builder, value->type, reduction->running, NULL), value));
}

// Leaves in `running` the combination of this thread's chunks along `axes`.
static void combine_registers(Reduction *reduction, const Spread *spread, Axes axes, Op *first) {
  Builder *builder = reduction->threader->builder;
  Type type = type_vector(reduction->identity->type.element, spread->width);
  reduction->running = build_variable(builder, type);
  build_write(builder, reduction->running, NULL, build_broadcast(builder, reduction->identity, type));
  spread_visit_part(reduction->threader, spread, axes, first, visit_combining, reduction);
}

static Op *reduce_to_scalar(Reduction *reduction, const Op *reduce, const Spread *spread) {
  Threader *threader = reduction->threader;
  Builder *builder = threader->builder;
  Op *zero = build_i64(builder, 0);
  combine_registers(reduction, spread, every_axis, build_u32(builder, 0));
  Op *total = combine_lanes(reduction, combine_in_memory(reduction, reduction->running, zero, spread->width),
                            WARP_LANES - 1);
  // Lanes may differ in the sign of a zero or in a NaN's bits, and a scalar must be the same in all.
  if (threader->warps == 1) return value_in_lane(builder, total, build_u32(builder, 0));
  Op *parts = shared_allocate(threader, reduce, reduce->type.element, threader->warps);
  threader_touch(threader, WRITES_SHARED);
  build_if(builder, build_with(builder, OP_EQ, lane_number(builder), 0));
  build_write(builder, parts, build_convert(builder, warp_number(builder), &element_i64), total);
  builder_leave(builder);
  threader_touch(threader, READS_SHARED);
  return combine_in_memory(reduction, parts, zero, threader->warps);
}

// The holders along the reduced axis.
typedef struct Line {
  int64_t lanes; // the bits of a lane's number
  int64_t warps;
  Op *warp; // which of those this is, an i64
} Line;

static Line line_along(Builder *builder, const Distribution *distribution, int axis) {
  Line line = {.warps = 1};
  Distribution warps = {.rank = distribution->rank};
  for (int i = 0; i < distribution->factor_count; i++) {
    Factor factor = distribution->factors[i];
    if (factor.axis == axis && factor.holder == HOLDER_LANE)
      line.lanes |= (factor.extent - 1) * factor.weight;
    if (factor.axis == axis && factor.holder == HOLDER_WARP) warps.factors[warps.factor_count++] = factor;
  }
  line.warps = distribution_extent(&warps, axis);
  line.warp = build_convert(
      builder, holder_position(builder, &warps, HOLDER_WARP, warp_number(builder), axis), &element_i64);
  return line;
}

// `parts` gets a value from each warp of the line, for each element of the result.
static void reduce_within_warps(Reduction *reduction, const Op *reduce, const Spread *spread, Line line,
                                Op *parts) {
  Builder *builder = reduction->threader->builder;
  Axes reduced = 1U << reduce->as.reduction.axis;
  int results = spread->axis == reduce->as.reduction.axis ? 1 : spread->width; // of each chunk
  for (Sweep sweep = sweep_of(builder, spread, ~reduced); sweep_next(&sweep);) {
    combine_registers(reduction, spread, reduced, sweep.reg);
    Chunk chunk = chunk_at(reduction->threader, spread, sweep.reg);
    Op *is_first =
        build_with(builder, OP_EQ, build_with(builder, OP_AND, lane_number(builder), line.lanes), 0);
    Op *writes = both(builder, is_first, chunk_is_inside(&chunk, spread, ~reduced));
    for (int i = 0; i < results; i++) {
      Op *own =
          combine_in_memory(reduction, reduction->running, build_i64(builder, i), spread->width / results);
      Op *index = plus(builder, chunk_flat_index(&chunk, reduce->type),
                       i * type_dense_stride(reduce->type, spread->axis));
      Op *offset = sum(builder, times(builder, index, line.warps), line.warp);
      build_op(builder, OP_WRITE, (Type){0},
               OPERANDS(parts, offset, combine_lanes(reduction, own, line.lanes), writes), PLAIN);
    }
  }
}

typedef struct Meeting {
  const Reduction *reduction;
  Type shape;
  int64_t warps;
  Op *parts, *result;
} Meeting;

static void visit_meeting(Chunk *chunk, void *state) {
  const Meeting *meeting = state;
  Builder *builder = chunk->threader->builder;
  Op *index = chunk_flat_index(chunk, meeting->shape);
  build_write(builder, meeting->result, index,
              combine_in_memory(meeting->reduction, meeting->parts, times(builder, index, meeting->warps),
                                meeting->warps));
}

Op *threads_reduce(Threader *threader, const Op *reduce, const Op *local) {
  Reduction reduction = reduction_new(threader, reduce);
  if (!reduction.tile->type.rank) return vectorize_scalar(&threader->vectorizer, reduction.tile);
  Spread spread = spread_for(threader, reduction.tile, NULL, INT32_MAX);
  Touches reads = touches_of_reading(threader, reduction.tile);
  if (!local) {
    threader_touch(threader, reads);
    return reduce_to_scalar(&reduction, reduce, &spread);
  }
  Line line = line_along(threader->builder, &spread.distribution, reduce->as.reduction.axis);
  Op *result = threader->vectorizer.storage[local->id].pointer;
  Op *parts = line.warps == 1 ? result
                              : shared_allocate(threader, reduce, reduce->type.element,
                                                type_count(reduce->type) * line.warps);
  threader_touch(threader, reads | (parts == result ? touches_of_writing(threader, local) : WRITES_SHARED));
  reduce_within_warps(&reduction, reduce, &spread, line, parts);
  if (parts == result) return NULL;
  threader_touch(threader, READS_SHARED | touches_of_writing(threader, local));
  spread = spread_coalesced(threader, reduce->type, reduce->type.rank - 1, 1);
  spread_visit(threader, &spread, visit_meeting,
               &(Meeting){&reduction, reduce->type, line.warps, parts, result});
  return NULL;
}

static Op *sum_of_earlier_lanes(Builder *builder, Op *value) {
  Op *lane = lane_number(builder);
  for (int distance = 1; distance < WARP_LANES; distance *= 2) {
    Op *source = build_with(builder, OP_AND, build_with(builder, OP_SUB, lane, distance), WARP_LANES - 1);
    Op *longer = sum(builder, value_in_lane(builder, value, source), value);
    value = build_select(builder, build_with(builder, OP_LT, lane, distance), value, longer);
  }
  return value;
}

void threads_cumsum(Threader *threader, const Op *cumsum, const Op *local) {
  Builder *builder = threader->builder;
  Reduction scan = reduction_new(threader, cumsum);
  Type shape = cumsum->type, element = scan.identity->type;
  int along = cumsum->as.reduction.axis;
  threader_touch(threader, touches_of_reading(threader, scan.tile) | touches_of_writing(threader, local));
  Op *line = build_counted_for(builder, build_convert(builder, warp_number(builder), &element_i64),
                               build_i64(builder, type_count(shape) / shape.extents[along]), threader->warps);
  Index position[MAX_RANK] = {0};
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    if (axis == along) continue;
    position[axis] = index_uniform(modulo(builder, line, shape.extents[axis]));
    line = quotient(builder, line, shape.extents[axis]);
  }
  scan.running = build_variable(builder, element);
  build_write(builder, scan.running, NULL, scan.identity);
  Op *start =
      build_counted_for(builder, build_i64(builder, 0), build_i64(builder, shape.extents[along]), WARP_LANES);
  // A lane past the end repeats the last element, and only lanes that are further on see that.
  Op *own = sum(builder, start, build_convert(builder, lane_number(builder), &element_i64));
  position[along] = index_uniform(lesser(builder, own, build_i64(builder, shape.extents[along] - 1)));
  Site site = {.vectorizer = &threader->vectorizer, .width = 1};
  Op *value = sum_of_earlier_lanes(builder, site_evaluate(&site, scan.tile, position));
  value = sum(builder, build_read(builder, element, scan.running, NULL), value);
  build_write(builder, scan.running, NULL, value_in_lane(builder, value, build_u32(builder, WARP_LANES - 1)));
  Place place = region_place(&site, local, position);
  place.mask = build_with(builder, OP_LT, own, shape.extents[along]);
  place_write(&site, place, value);
  builder_leave(builder);
  builder_leave(builder);
}
