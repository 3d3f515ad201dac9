// Packing is a load with a distribution. The tile is evaluated a block at a time, in vectors along the
// axis on which its source is contiguous. A block has as many rows as it takes to fill a vector of the
// packed layout, and is shuffled into that layout in registers. Widening and transposing happen here.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/kept.h"
#include "lower/vectorize/lanes.h"
#include "lower/vectorize/packed.h"
#include "lower/vectorize/panels.h"
#include "lower/vectorize/prefetch.h"

#include <stdlib.h>

enum { VECTORS_IN_A_COPIED_ROW = 4, ROWS_OF_A_LARGE_BLOCK = 8, ROWS_AHEAD = 8, LEAST_INTERLEAVED_WIDTH = 8 };

// A position's digits on one axis, from the innermost, with neighbours merged where memory allows.
typedef struct Digits {
  int count;
  int64_t extents[MAX_FACTORS], strides[MAX_FACTORS];
} Digits;

static Digits digits_of(const Distribution *distribution, int axis) {
  Digits digits = {0};
  for (int i = distribution->factor_count - 1; i >= 0; i--) {
    if (distribution->factors[i].axis != axis) continue;
    int64_t stride = distribution_packed_stride(distribution, i);
    int last = digits.count - 1;
    if (last < 0 || stride != digits.strides[last] * digits.extents[last]) {
      digits.extents[++last] = 1;
      digits.strides[digits.count++] = stride;
    }
    digits.extents[last] *= distribution->factors[i].extent;
  }
  return digits;
}

Op *pack_offset(Builder *builder, const Distribution *distribution, int axis, Op *position) {
  Digits digits = digits_of(distribution, axis);
  Op *offset = build_i64(builder, 0);
  for (int i = 0; i < digits.count; i++) {
    Op *digit = i + 1 < digits.count ? modulo(builder, position, digits.extents[i]) : position;
    offset = sum(builder, offset, times(builder, digit, digits.strides[i]));
    position = quotient(builder, position, digits.extents[i]);
  }
  return offset;
}

Op *pack_allocate(Vectorizer *vectorizer, const Element *element, const Distribution *distribution) {
  return storage_allocate(vectorizer, element,
                          distribution_extent(distribution, 0) * distribution_extent(distribution, 1));
}

// The longest side, up to `most`, such that all blocks along the axis are laid out alike.
static int block_side(const Distribution *distribution, int axis, int64_t most) {
  Digits digits = digits_of(distribution, axis);
  int64_t side = 1;
  for (int i = 0; i < digits.count; i++) {
    int64_t part = int_min(digits.extents[i], most / side);
    while (digits.extents[i] % part) part--;
    side *= part;
    if (part < digits.extents[i]) break;
  }
  return (int)side;
}

typedef struct Pack {
  Site site;
  const Op *tile;
  const Distribution *distribution;
  int along, across; // the vector axis, and the other
  int rows, vectors; // of a block, and in each of its rows
  int lanes;         // of a hardware vector
  Stream source;     // if it is worth prefetching
} Pack;

static int64_t offset_in_block(const Pack *pack, int64_t row, int64_t column) {
  int64_t position[2];
  position[pack->across] = row;
  position[pack->along] = column;
  return distribution_packed_offset(pack->distribution, position);
}

static Pack pack_plan(Vectorizer *vectorizer, const Op *tile, const Distribution *distribution) {
  int along = vector_plan(vectorizer, tile, NULL).axis == 0 ? 0 : 1;
  Pack pack = {.site.vectorizer = vectorizer,
               .tile = tile,
               .distribution = distribution,
               .along = along,
               .across = 1 - along,
               .rows = 1};
  pack.lanes =
      (int)int_max(vectorizer->lowering->target->vector_bytes / element_bytes(tile->type.element), 1);
  while (pack.rows < distribution_extent(distribution, pack.across) &&
         offset_in_block(&pack, pack.rows, 0) < pack.lanes)
    pack.rows++;
  pack.rows = block_side(distribution, pack.across, pack.rows);
  pack.site.width = block_side(distribution, along, pack.lanes);
  // Rows are interleaved in a few shuffles only if their length is a power of two.
  int even = block_side(distribution, along, int_power_of_two_dividing(pack.site.width));
  if (pack.rows > 1 && even >= LEAST_INTERLEAVED_WIDTH && int_is_power_of_two(even)) pack.site.width = even;
  int longer = block_side(distribution, along, (int64_t)pack.lanes * VECTORS_IN_A_COPIED_ROW);
  pack.vectors = pack.rows == 1 && longer % pack.site.width == 0 ? longer / pack.site.width : 1;
  for (int axis = 0; axis < 2; axis++)
    pack.site.overhangs |= distribution_extent(distribution, axis) > tile->type.extents[axis];
  return pack;
}

static Op *pack_evaluate(Pack *pack, Op *row, Op *column, Checks checks) {
  Site *site = &pack->site;
  Builder *builder = site->vectorizer->builder;
  Index position[2];
  position[pack->across] = index_uniform(row);
  position[pack->along] = index_linear(builder, column);
  site->checks = checks;
  Op *value = site_widen(site, site_evaluate(site, pack->tile, position));
  if (checks != CHECKS_KEPT || !site->overhangs) return value;
  const int64_t *extents = pack->tile->type.extents;
  Op *is_inside = lanes_before(site, difference(builder, build_i64(builder, extents[pack->along]), column));
  is_inside = both(builder, is_inside, is_below(builder, row, build_i64(builder, extents[pack->across])));
  return build_select(builder, is_inside, value, build_constant(builder, value->type, 0));
}

static Op *block_vector(Pack *pack, Op *row, Op *column, Op *number, Checks checks) {
  Builder *builder = pack->site.vectorizer->builder;
  return pack_evaluate(
      pack, sum(builder, row, quotient(builder, number, pack->vectors)),
      sum(builder, column, times(builder, modulo(builder, number, pack->vectors), pack->site.width)), checks);
}

// At an edge, several rows are evaluated by a loop, so that their checks are in the code only once.
static Op **block_evaluate(Pack *pack, Op *is_interior, Op *row, Op *column) {
  Vectorizer *vectorizer = pack->site.vectorizer;
  Builder *builder = vectorizer->builder;
  int count = pack->rows * pack->vectors;
  int64_t width = pack->site.width;
  Type type = type_vector(pack->tile->type.element, width);
  Op **vectors = ARENA_ARRAY(vectorizer->arena, Op *, count);
  for (int i = 0; i < count; i++) vectors[i] = build_variable(builder, type);
  for (Branch branch = branch_on(builder, is_interior); branch_next(&branch);) {
    if (branch.is_taken || count == 1) {
      for (int i = 0; i < count; i++)
        build_write(builder, vectors[i], NULL,
                    block_vector(pack, row, column, build_i64(builder, i),
                                 branch.is_taken ? CHECKS_PROVED : CHECKS_KEPT));
      continue;
    }
    Op *staged = storage_allocate(vectorizer, type.element, count * width);
    Op *each = build_counted_for(builder, build_i64(builder, 0), build_i64(builder, count), 1);
    build_write(builder, staged, times(builder, each, width),
                block_vector(pack, row, column, each, CHECKS_KEPT));
    builder_leave(builder);
    for (int i = 0; i < count; i++)
      build_write(builder, vectors[i], NULL,
                  build_read(builder, type, staged, build_i64(builder, i * width)));
  }
  for (int i = 0; i < count; i++) vectors[i] = build_read(builder, type, vectors[i], NULL);
  return vectors;
}

static int block_length(const Pack *pack) {
  return pack->vectors * pack->site.width;
}

typedef struct Move {
  int64_t offset; // in the pack
  int lane;       // in the concatenation of a block's vectors
} Move;

static int move_compare(const void *a, const void *b) {
  int64_t first = ((const Move *)a)->offset;
  int64_t second = ((const Move *)b)->offset;
  return (first > second) - (first < second);
}

// A block's rows, or the elements of one, in the order that they have in the pack.
static int *axis_order(const Pack *pack, int count, bool is_of_rows) {
  Move *moves = ARENA_ARRAY(pack->site.vectorizer->arena, Move, count);
  for (int i = 0; i < count; i++)
    moves[i] = (Move){offset_in_block(pack, is_of_rows ? i : 0, is_of_rows ? 0 : i), i};
  if (pack->rows > 1) qsort(moves, (size_t)count, sizeof *moves, move_compare);
  int *order = ARENA_ARRAY(pack->site.vectorizer->arena, int, count);
  for (int i = 0; i < count; i++) order[i] = moves[i].lane;
  return order;
}

// Interleaves the rows, where the shape allows, and returns each element's move, in the pack's order.
static Move *block_arrange(const Pack *pack, Op **rows) {
  Builder *builder = pack->site.vectorizer->builder;
  Arena *arena = pack->site.vectorizer->arena;
  int width = block_length(pack);
  const int *row_order = axis_order(pack, pack->rows, true), *column_order = axis_order(pack, width, false);
  Op **given = (Op **)arena_copy(arena, (const void *)rows, (size_t)pack->rows * sizeof(Op *));
  for (int i = 0; pack->rows > 1 && i < pack->rows; i++)
    rows[i] = lanes_pick(builder, &given[row_order[i]], width, column_order);
  int granule = 1;
  while (granule < width && offset_in_block(pack, 0, column_order[granule]) == granule) granule++;
  if (width % granule || !int_is_power_of_two(width / granule)) granule = width;
  int group = (int)int_power_of_two_dividing(pack->rows);
  for (int first = 0; first < pack->rows; first += group)
    lanes_interleave(builder, rows + first, group, granule);

  Move *moves = ARENA_ARRAY(arena, Move, pack->rows * width);
  for (int row = 0; row < pack->rows; row++)
    for (int column = 0; column < width; column++)
      moves[row * width + column] =
          (Move){offset_in_block(pack, row_order[row], column_order[column]),
                 (row - row % group) * width + (column / granule * group + row % group) * granule +
                     column % granule};
  qsort(moves, (size_t)pack->rows * (size_t)width, sizeof *moves, move_compare);
  return moves;
}

static void block_write(const Pack *pack, Op **rows, Op *pointer) {
  Builder *builder = pack->site.vectorizer->builder;
  const Move *moves = block_arrange(pack, rows);
  int count = pack->rows * block_length(pack);
  int *picks = ARENA_ARRAY(pack->site.vectorizer->arena, int, pack->lanes);
  for (int first = 0, run = 0; first < count; first += run) {
    for (run = 0;
         run < pack->lanes && first + run < count && moves[first + run].offset == moves[first].offset + run;
         run++)
      picks[run] = moves[first + run].lane;
    build_write(builder, pointer, build_i64(builder, moves[first].offset),
                lanes_pick(builder, rows, run, picks));
  }
}

static Op *block_is_interior(const Pack *pack, Op *column) {
  Builder *builder = pack->site.vectorizer->builder;
  if (interval_is_whole(pack->site.interior, distribution_extent(pack->distribution, pack->along)))
    return pack->site.is_interior;
  Interval block = {column, plus(builder, column, block_length(pack))};
  return both(builder, pack->site.is_interior, interval_covers(builder, pack->site.interior, block));
}

// A pack that transposes has enough rows on their way as it is.
static Stream source_to_prefetch(const Pack *pack) {
  Vectorizer *vectorizer = pack->site.vectorizer;
  Stream source = stream_of_tile(vectorizer, pack->tile);
  bool is_large = source.most_rows * source.row_bytes > vectorizer->lowering->target->l1_bytes;
  return is_large && pack->rows < ROWS_OF_A_LARGE_BLOCK && source.is_transposed == !pack->along ? source
                                                                                                : (Stream){0};
}

static void block_prefetch(const Pack *pack, Op *row, Op *column) {
  if (!pack->source.first) return;
  Builder *builder = pack->site.vectorizer->builder;
  int64_t bytes = int_ceil_div(pack->source.row_bytes, pack->tile->type.extents[pack->along]);
  for (int i = 0; i < pack->rows; i++) {
    Op *first = build_offset(builder, pack->source.first,
                             product_of(builder, plus(builder, row, ROWS_AHEAD + i), pack->source.stride));
    for (int64_t byte = 0; byte < block_length(pack) * bytes; byte += CACHE_LINE_BYTES)
      build_prefetch(builder, first, plus(builder, times(builder, column, bytes), byte), 2);
  }
}

// A block of several vectors in one row is taken apart at an edge, so that it stops at `end`, and only the
// vector that crosses the edge is masked.
static void block_pack(Pack *pack, Op *pointer, Op *row, Op *column, Op *end) {
  Builder *builder = pack->site.vectorizer->builder;
  Op *is_interior = block_is_interior(pack, column);
  Op *is_whole = pack->vectors > 1 ? is_interior : build_bool(builder, true);
  for (Branch branch = branch_on(builder, is_whole); branch_next(&branch);) {
    if (branch.is_taken) {
      block_prefetch(pack, row, column);
      Op **rows =
          block_evaluate(pack, pack->vectors > 1 ? build_bool(builder, true) : is_interior, row, column);
      block_write(
          pack, rows,
          build_offset(builder, pointer, pack_offset(builder, pack->distribution, pack->along, column)));
      continue;
    }
    int vectors = pack->vectors;
    Op *last = lesser(builder, plus(builder, column, block_length(pack)), end);
    pack->vectors = 1;
    block_pack(pack, pointer, row,
               build_coarse_for(builder, column, last, build_i64(builder, pack->site.width)), end);
    pack->vectors = vectors;
    builder_leave(builder);
  }
}

static Op *block_loop(const Pack *pack, Interval range, int64_t grain, int64_t side) {
  Builder *builder = pack->site.vectorizer->builder;
  range = interval_rounded_out(builder, range, grain);
  Op *start = rounded_down(builder, range.lo, side);
  return pack->rows < ROWS_OF_A_LARGE_BLOCK
             ? build_counted_for(builder, start, range.hi, side)
             : build_coarse_for(builder, start, range.hi, build_i64(builder, side));
}

void vectorize_pack(Vectorizer *vectorizer, Op *tile, const Distribution *distribution, Op *pointer, Box box,
                    const int64_t *grains) {
  Builder *builder = vectorizer->builder;
  Pack pack = pack_plan(vectorizer, tile, distribution);
  pack.source = source_to_prefetch(&pack);
  Op *row = block_loop(&pack, box.axes[pack.across], grains[pack.across], pack.rows);
  site_begin_probe(&pack.site, tile->type.extents[pack.along]);
  if (pack.site.overhangs)
    pack.site.is_interior = is_at_most(builder, plus(builder, row, pack.rows),
                                       build_i64(builder, tile->type.extents[pack.across]));
  for (int i = 0; i < pack.rows; i++)
    pack_evaluate(&pack, plus(builder, row, i), build_i64(builder, 0), CHECKS_PROBED);

  Op *column = block_loop(&pack, box.axes[pack.along], grains[pack.along], block_length(&pack));
  pointer = build_offset(builder, pointer, pack_offset(builder, distribution, pack.across, row));

  block_pack(&pack, pointer, row, column, rounded_up(builder, box.axes[pack.along].hi, grains[pack.along]));
  builder_leave(builder);
  builder_leave(builder);
}

bool pack_goes_by_rows(Vectorizer *vectorizer, const Op *tile, const Distribution *distribution) {
  Pack pack = pack_plan(vectorizer, tile, distribution);
  return pack.along == 1 && pack.rows == 1;
}

Op *distribute_place(Vectorizer *vectorizer, const Op *distribute, Box box) {
  Storage *storage = &vectorizer->storage[distribute->id];
  if (!storage->kept) {
    storage->pointer = pack_allocate(vectorizer, distribute->type.element, distribute->as.distribution);
    return build_bool(vectorizer->builder, true);
  }
  storage->pointer = kept_find(vectorizer, storage->kept, box);
  return build_unary(vectorizer->builder, OP_NOT, storage->kept->is_found);
}

static void distribute_pack(Vectorizer *vectorizer, const Op *distribute) {
  Builder *builder = vectorizer->builder;
  Storage *storage = &vectorizer->storage[distribute->id];
  Box box = box_demanded(vectorizer, distribute);
  Box support = tile_support(vectorizer, distribute);
  for (int axis = 0; axis < 2; axis++)
    box.axes[axis] =
        interval_intersect(builder, box.axes[axis], support.axes[axis], distribute->type.extents[axis]);
  if (storage->feeds_small_product) box = box_whole(builder, distribute->type);

  for (Branch branch = branch_on(builder, distribute_place(vectorizer, distribute, box));
       branch_next(&branch);) {
    if (!branch.is_taken) continue;
    vectorize_pack(vectorizer, distribute->operands[0], distribute->as.distribution, storage->pointer, box,
                   storage->grains);
    if (storage->kept) kept_fill(vectorizer, storage->kept, box);
  }
}

void vectorize_distribute(Vectorizer *vectorizer, const Op *distribute) {
  Storage *storage = &vectorizer->storage[distribute->id];
  if (distribute_is_in_order(vectorizer, distribute)) {
    if (storage->feeds_others) storage->pointer = packed_decode(vectorizer, distribute);
  } else if (!distribute_is_deferred(vectorizer, distribute)) {
    distribute_pack(vectorizer, distribute);
  }
}
