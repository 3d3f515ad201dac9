// A statement that takes or gives a local in registers is spread as that local is, and is unrolled. Any other
// is spread so that a warp's accesses lie side by side, and is a loop.
#include "lower/gpu/spread.h"

#include "lower/axes.h"

enum { FEW_CHUNKS = 4 };

// A local in registers that the tile takes element by element, or null.
static const Op *held_source(const Op *tile) {
  if (!tile->type.rank) return NULL;
  if (tile->code == OP_LOAD) return local_is_in_registers(tile->operands[0]) ? tile->operands[0] : NULL;
  const Op *source = NULL;
  for (int i = 0; !source && op_has(tile, TRAIT_ELEMENTWISE) && i < tile->operand_count; i++)
    source = held_source(tile->operands[i]);
  return source;
}

static int widest_load(const Op *tile) {
  int bytes = tile->code == OP_LOAD ? element_bytes(tile->type.element) : 1;
  for (int i = 0; i < tile->operand_count; i++)
    if (type_is_tile(tile->operands[i]->type)) bytes = (int)int_max(bytes, widest_load(tile->operands[i]));
  return bytes;
}

Spread spread_held(Type shape, const Distribution *distribution, int most) {
  Spread spread = {.shape = shape, .distribution = *distribution, .width = 1, .is_unrolled = true};
  for (int i = 0; i < distribution->factor_count; i++) {
    const Factor *factor = &distribution->factors[i];
    if (factor->axis == spread.axis) spread.width = 1; // a run must be the last factor of its axis
    if (factor->holder != HOLDER_REGISTER || factor->weight != 1) continue;
    spread.axis = factor->axis;
    spread.width = run_dividing(shape.extents[factor->axis], run_dividing(factor->extent, most));
  }
  return spread;
}

Spread spread_coalesced(const Threader *threader, Type shape, int axis, int most) {
  int width = shape.rank ? run_dividing(shape.extents[axis], most) : 1;
  Spread spread = {shape, distribution_coalesced(shape, axis, width, threader->warps), .axis = axis,
                   .width = width};
  spread.is_unrolled =
      distribution_holders(&spread.distribution, HOLDER_REGISTER) <= (int64_t)FEW_CHUNKS * width;
  return spread;
}

Spread spread_for(Threader *threader, const Op *tile, const Op *region, int most) {
  int bytes = (int)int_max(widest_load(tile), region ? element_bytes(region->type.element) : 1);
  most = (int)int_min(most, threader->vectorizer.lowering->target->vector_bytes / bytes);
  const Op *held = region && local_is_in_registers(region) ? region : held_source(tile);
  if (held) return spread_held(tile->type, held->as.distribution, most);
  int axis = vector_plan(&threader->vectorizer, tile, region).axis;
  return spread_coalesced(threader, tile->type, (int)int_max(axis, 0), most);
}

// A factor of registers, as a sweep steps through it; any other has one step.
static Factor factor_swept(const Sweep *sweep, int index) {
  Factor factor = sweep->spread->distribution.factors[index];
  if (factor.holder != HOLDER_REGISTER || !(sweep->axes >> factor.axis & 1)) return (Factor){.extent = 1};
  if (factor.weight == 1) {
    factor.weight = sweep->spread->width;
    factor.extent /= sweep->spread->width;
  }
  return factor;
}

Sweep sweep_of(Builder *builder, const Spread *spread, Axes axes) {
  Sweep sweep = {.builder = builder, .spread = spread, .axes = axes, .count = 1};
  for (int i = 0; i < spread->distribution.factor_count; i++) sweep.count *= factor_swept(&sweep, i).extent;
  return sweep;
}

bool sweep_next(Sweep *sweep) {
  Builder *builder = sweep->builder;
  bool is_loop = !sweep->spread->is_unrolled && sweep->count > 1;
  if (sweep->done == (is_loop ? 1 : sweep->count)) {
    if (is_loop) builder_leave(builder);
    return false;
  }
  Op *step = build_i64(builder, sweep->done++);
  if (is_loop) step = build_counted_for(builder, step, build_i64(builder, sweep->count), 1);
  step = build_convert(builder, step, &element_u32);
  sweep->reg = build_u32(builder, 0);
  for (int i = sweep->spread->distribution.factor_count - 1; i >= 0; i--) {
    Factor factor = factor_swept(sweep, i);
    Op *digit = build_with(builder, OP_MOD, step, factor.extent);
    sweep->reg = sum(builder, sweep->reg, build_with(builder, OP_MUL, digit, factor.weight));
    step = build_with(builder, OP_DIV, step, factor.extent);
  }
  return true;
}

Op *holder_position(Builder *builder, const Distribution *distribution, Holder holder, Op *number, int axis) {
  Op *position = build_u32(builder, 0);
  int64_t place = 1;
  for (int i = distribution->factor_count - 1; i >= 0; i--) {
    const Factor *factor = &distribution->factors[i];
    if (factor->axis != axis) continue;
    if (factor->holder == holder) {
      Op *digit =
          build_with(builder, OP_MOD, build_with(builder, OP_DIV, number, factor->weight), factor->extent);
      position = sum(builder, position, build_with(builder, OP_MUL, digit, place));
    }
    place *= factor->extent;
  }
  return position;
}

Chunk chunk_at(Threader *threader, const Spread *spread, Op *reg) {
  Builder *builder = threader->builder;
  const Distribution *distribution = &spread->distribution;
  Chunk chunk = {.threader = threader,
                 .site = {.vectorizer = &threader->vectorizer, .width = spread->width},
                 .reg = reg};
  for (int axis = 0; axis < spread->shape.rank; axis++) {
    Coordinate *at = &chunk.at[axis];
    at->varying =
        sum(builder, holder_position(builder, distribution, HOLDER_WARP, warp_number(builder), axis),
            holder_position(builder, distribution, HOLDER_LANE, lane_number(builder), axis));
    Op *own = holder_position(builder, distribution, HOLDER_REGISTER, reg, axis);
    if (!op_is_integer(own, &at->fixed)) at->varying = sum(builder, at->varying, own);
    Op *base = plus(builder, build_convert(builder, at->varying, &element_i64), at->fixed);
    chunk.position[axis] =
        axis == spread->axis && spread->width > 1 ? index_linear(builder, base) : index_uniform(base);
  }
  return chunk;
}

static Op *is_under(Builder *builder, Op *number, int64_t greatest, int64_t limit) {
  return greatest < limit || limit <= 0 ? build_bool(builder, limit > 0)
                                        : build_with(builder, OP_LT, number, limit);
}

Op *chunk_is_inside(const Chunk *chunk, const Spread *spread, Axes axes) {
  const Threader *threader = chunk->threader;
  Builder *builder = threader->builder;
  const Distribution *distribution = &spread->distribution;
  Owner last = {{0}};
  for (Holder holder = 0; holder < HOLDER_COUNT; holder++)
    last.numbers[holder] = distribution_holders(distribution, holder) - 1;
  Op *is_inside = both(
      builder, is_under(builder, warp_number(builder), threader->warps - 1, last.numbers[HOLDER_WARP] + 1),
      is_under(builder, lane_number(builder), WARP_LANES - 1, last.numbers[HOLDER_LANE] + 1));
  if (chunk->reg->code == OP_CONSTANT) last.numbers[HOLDER_REGISTER] = 0;
  int64_t greatest[MAX_RANK];
  distribution_position(distribution, last, greatest);
  for (int axis = 0; axis < spread->shape.rank; axis++)
    if (axes >> axis & 1)
      is_inside = both(builder, is_inside,
                       is_under(builder, chunk->at[axis].varying, greatest[axis],
                                spread->shape.extents[axis] - chunk->at[axis].fixed));
  return is_inside;
}

Op *chunk_register(const Chunk *chunk) {
  return build_convert(chunk->site.vectorizer->builder, chunk->reg, &element_i64);
}

Op *chunk_widen(Chunk *chunk, Op *value) {
  return chunk->site.width > 1 ? site_widen(&chunk->site, value) : value;
}

Op *chunk_flat_index(const Chunk *chunk, Type shape) {
  Builder *builder = chunk->site.vectorizer->builder;
  Op *index = build_i64(builder, 0);
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.extents[axis] > 1)
      index = sum(builder, index, times(builder, chunk->position[axis].base, type_dense_stride(shape, axis)));
  return index;
}

Op *chunk_evaluate(Chunk *chunk, const Op *tile) {
  if (!held_source(tile)) return site_evaluate(&chunk->site, tile, chunk->position);
  const Vectorizer *vectorizer = chunk->site.vectorizer;
  int width = chunk->site.width;
  Type type = width > 1 ? type_vector(tile->type.element, width) : type_scalar(tile->type.element);
  if (tile->code == OP_LOAD)
    return build_read(vectorizer->builder, type, vectorizer->storage[tile->operands[0]->id].pointer,
                      chunk_register(chunk));
  Op *operands[3] = {0};
  for (int i = 0; i < tile->operand_count; i++)
    operands[i] = chunk_widen(chunk, chunk_evaluate(chunk, tile->operands[i]));
  return build_op(vectorizer->builder, tile->code, type, tile->operand_count, operands, tile->as);
}

void spread_visit_part(Threader *threader, const Spread *spread, Axes axes, Op *first, ChunkVisitor *visit,
                       void *state) {
  Builder *builder = threader->builder;
  for (Sweep sweep = sweep_of(builder, spread, axes); sweep_next(&sweep);) {
    Chunk chunk = chunk_at(threader, spread, sum(builder, first, sweep.reg));
    for (Branch branch = branch_on(builder, chunk_is_inside(&chunk, spread, every_axis));
         branch_next(&branch);)
      if (branch.is_taken) visit(&chunk, state);
  }
}

void spread_visit(Threader *threader, const Spread *spread, ChunkVisitor *visit, void *state) {
  spread_visit_part(threader, spread, every_axis, build_u32(threader->builder, 0), visit, state);
}
