// A sparse product by a thin B, which memory bounds. Each lane takes one row, so A streams past once. A strip
// is one vector of rows, and a warp takes several strips side by side: a core reads faster from many pages at
// once than from one.
//
// Permuted: each lane picks the value of B that its position names, and only kept values are multiplied.
// Spread: a lane has as many groups side by side as a dot product is deep. For each of the four positions,
// masks select the values that belong there, and the dot product takes them as C' += B' A'. A B of the wrong
// signedness is shifted as adapt.c describes.
#include "lower/vectorize/streamed.h"

#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/lanes.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/warp.h"

#include <inttypes.h>

enum { MAX_STRIPS = 8, SPARE_REGISTERS = 10, SPARE_IF_PERMUTED = 8 };
enum { OPERATIONS_IN_A_GROUP = 10, OPERATIONS_IN_A_STEP = 128, OPERATIONS_AT_AN_EDGE = 32 };

// How far ahead a warp prefetches, shared among its strips. Codes are fewer, and so last longer.
enum { VALUES_AHEAD_VECTORS = 64, LEAST_AHEAD_BYTES = 2048, CODES_AHEAD_BYTES = 1024 };

// ---- Strips

Type strip_sums_type(const SparseGrid *grid) {
  return type_vector(grid->c->pointer->type.element, grid->product->sparse.lanes);
}

void strip_follow(Strip *strip, const Steps *steps, int index) {
  strip->word = steps->word;
  strip->group = steps->group;
  strip->codes = steps->codes[index];
}

static Op *variable_read(const SparseGrid *grid, Op *variable) {
  return build_read(grid->builder, type_vector(variable->type.element, grid->product->sparse.lanes), variable,
                    NULL);
}

static int64_t values_in_a_vector(const SparseGrid *grid) {
  return grid->product->sparse.lanes * sparse_groups_abreast(grid->product);
}

// The kept values are numbered from the step's first.
static Op *value_read(const Strip *strip, int kept, const Element *element) {
  Builder *builder = strip->grid->builder;
  int64_t count = values_in_a_vector(strip->grid);
  Op *offset = plus(builder, times(builder, strip->group, GROUP_KEPT * count), kept * count);
  Op *value =
      build_read(builder, type_vector(strip->at.values->type.element, count), strip->at.values, offset);
  return build_convert(builder, value, element);
}

// Whether some bits of a value's position are set. `codes` has an element beside each value.
static Op *position_has(Builder *builder, Op *codes, int kept, int64_t bits) {
  return build_with(builder, OP_NE, build_with(builder, OP_AND, codes, bits << kept * POSITION_BITS), 0);
}

Op *strip_b(const Strip *strip, Type type, int group, int position, int column) {
  Builder *builder = strip->grid->builder;
  const Product *product = strip->grid->product;
  int64_t abreast = sparse_groups_abreast(product);
  Op *other_columns = times(builder, strip->word, WORD_DEPTH * (product->sparse.columns - 1));
  Op *first = sum(builder, other_columns, times(builder, strip->group, GROUP_DEPTH * abreast));
  return build_read(
      builder, type, strip->at.b,
      plus(builder, first, (group * GROUP_DEPTH + position) * abreast + (int64_t)column * WORD_DEPTH));
}

// `count` elements from `offset` on, as they will be some way ahead.
static void prefetch_ahead(Builder *builder, Op *pointer, Op *offset, int64_t count, int64_t ahead,
                           int cache_level) {
  int bytes = element_bytes(pointer->type.element);
  for (int64_t i = 0; i < count; i += CACHE_LINE_BYTES / bytes)
    build_prefetch(builder, pointer, plus(builder, offset, ahead / bytes + i), cache_level);
}

void strip_prefetch(const Strip *strip, int groups, int64_t values_ahead, int64_t codes_ahead,
                    int cache_level) {
  Builder *builder = strip->grid->builder;
  int64_t lanes = strip->grid->product->sparse.lanes,
          in_a_group = GROUP_KEPT * values_in_a_vector(strip->grid);
  prefetch_ahead(builder, strip->at.values, times(builder, strip->group, in_a_group), in_a_group * groups,
                 values_ahead, cache_level);
  prefetch_ahead(builder, strip->at.codes, times(builder, strip->word, lanes), lanes, codes_ahead,
                 cache_level);
}

// The columns become rows in `turned`.
static void sums_turn(const SparseGrid *grid, Op *const *sums, int width, Op *turned) {
  Builder *builder = grid->builder;
  int lanes = (int)grid->product->sparse.lanes;
  int *picks = ARENA_ARRAY(grid->vectorizer->arena, int, lanes *width);
  for (int i = 0; i < lanes * width; i++) picks[i] = i % width * lanes + i / width;
  for (int first = 0; first < lanes * width; first += lanes)
    build_write(builder, turned, build_i64(builder, first), lanes_pick(builder, sums, lanes, picks + first));
}

void strip_finish(const SparseGrid *grid, Op *row, Op *column, Op *const *sums, int width) {
  Builder *builder = grid->builder;
  int64_t lanes = grid->product->sparse.lanes;
  int64_t together = op_equals(grid->c->strides[0], 1) ? lanes : 1; // rows
  Type type = type_vector(sums[0]->type.element, together * width);
  Op *turned = storage_allocate(grid->vectorizer, type.element, lanes * width);
  sums_turn(grid, sums, width, turned);
  Op *lane = build_coarse_for(builder, build_i64(builder, 0), build_i64(builder, lanes),
                              build_i64(builder, together));
  Op *c = build_offset(builder, matrix_address(builder, grid->c, row, column),
                       product_of(builder, lane, grid->c->strides[0]));
  Op *gain = build_read(builder, type, turned, times(builder, lane, width));
  build_write(
      builder, c, NULL,
      build_select(builder, grid->clear, gain, sum(builder, build_read(builder, type, c, NULL), gain)));
  builder_leave(builder);
}

SparseGrid warp_enter(const SparseGrid *grid, Builder *builder, int64_t height, int width, Op **arguments,
                      int count) {
  Arena *arena = grid->vectorizer->arena;
  const char *name =
      string_format(arena, "strips_%" PRId64 "x%d", height * grid->product->sparse.lanes, width);
  Function *function = function_new(arena, name, FUNCTION_INNER, LEVEL_LOOP);
  function->span = grid->builder->span;
  build_op(grid->builder, OP_CALL, (Type){0}, count, arguments, ATTRIBUTE(callee, function));
  *builder = builder_at_end(grid->builder->context, function);
  for (int i = 0; i < count; i++) arguments[i] = build_parameter(builder, arguments[i]->type, NULL);
  SparseGrid inner = *grid;
  inner.builder = builder;
  return inner;
}

void warp_leave(const SparseGrid *inner) {
  function_sweep(inner->vectorizer->arena, inner->builder->function);
}

// ---- Permuted

static bool has_permutation(const SparseGrid *grid) {
  return grid->product->route == ROUTE_PERMUTED &&
         target_permutes_words(grid->vectorizer->lowering->target) &&
         strip_sums_type(grid).element->bits == element_u32.bits;
}

// A legal code never has its first value last or its second value first, which leaves three to pick from.
static Op *b_selected(const Strip *strip, Op *codes, int group, int which, int column) {
  Builder *builder = strip->grid->builder;
  int kept = group * GROUP_KEPT + which;
  Op *is_odd = position_has(builder, codes, kept, 1), *b[GROUP_DEPTH];
  for (int i = which; i < which + 3; i++)
    b[i] = strip_b(strip, type_scalar(strip->at.b->type.element), group, i, column);
  Op *low = which ? b[1] : build_select(builder, is_odd, b[1], b[0]);
  Op *high = which ? build_select(builder, is_odd, b[3], b[2]) : b[2];
  return build_select(builder, position_has(builder, codes, kept, 2), high, low);
}

// The group's values repeat along the vector, so the bits above a position do not matter.
static Op *b_permuted(const Strip *strip, Op *codes, int group, int which, int column) {
  Builder *builder = strip->grid->builder;
  int lanes = (int)strip->grid->product->sparse.lanes;
  Op *b = strip_b(strip, type_vector(strip->at.b->type.element, GROUP_DEPTH), group, 0, column);
  int *picks = ARENA_ARRAY(strip->grid->vectorizer->arena, int, lanes);
  for (int i = 0; i < lanes; i++) picks[i] = i % GROUP_DEPTH;
  b = build_shuffle(builder, b, b, lanes, picks);
  Op *positions = build_with(builder, OP_SHR, codes, (int64_t)(group * GROUP_KEPT + which) * POSITION_BITS);
  return build_op(builder, OP_PERMUTE, b->type, OPERANDS(b, positions), PLAIN);
}

static void permuted_multiply(const Strip *strip, int group, Op **sums, int width) {
  Builder *builder = strip->grid->builder;
  const Element *element = strip->at.b->type.element;
  for (int which = 0; which < GROUP_KEPT; which++) {
    Op *value = value_read(strip, group * GROUP_KEPT + which, element);
    Op *codes = variable_read(strip->grid, strip->codes);
    for (int column = 0; column < width; column++) {
      Op *picked =
          (has_permutation(strip->grid) ? b_permuted : b_selected)(strip, codes, group, which, column);
      Op *total = variable_read(strip->grid, sums[column]);
      total = element_is_float(element)
                  ? build_op(builder, OP_MULADD, total->type, OPERANDS(value, picked, total), PLAIN)
                  : sum(builder, product_of(builder, value, picked), total);
      build_write(builder, sums[column], NULL, total);
    }
  }
}

// ---- Spread

static Op *top_bits(Builder *builder, Type type) {
  return build_constant(builder, type, UINT64_C(1) << (type.element->bits - 1));
}

void sums_add(const SparseGrid *grid, Op *variable, Op *spread, Op *b) {
  build_write(grid->builder, variable, NULL,
              entry_issue(grid->builder, grid->product->intrinsic, b, spread, variable_read(grid, variable)));
}

// Among legal codes, one bit tells whether a value is in either of the middle positions.
void strip_spread(const Strip *strip, int group, Op **positions) {
  Builder *builder = strip->grid->builder;
  const Intrinsic *entry = strip->grid->product->intrinsic;
  Type type = fragment_type(entry, ROLE_B);
  Op *codes = vector_cast(builder, variable_read(strip->grid, strip->codes),
                          type_with_element(type, element_integer(ELEMENT_UNSIGNED, type.element->bits)));
  int kept = group * GROUP_KEPT;
  Op *first = value_read(strip, kept, type.element), *second = value_read(strip, kept + 1, type.element);
  Op *zero = build_constant(builder, type, 0);
  Op *second_at_1 = build_select(builder, position_has(builder, codes, kept + 1, 2), zero, second);
  Op *second_at_2 = build_select(builder, position_has(builder, codes, kept + 1, 1), zero, second);
  positions[0] = build_select(builder, position_has(builder, codes, kept, 3), zero, first);
  positions[1] = build_select(builder, position_has(builder, codes, kept, 1), first, second_at_1);
  positions[2] = build_select(builder, position_has(builder, codes, kept, 2), first, second_at_2);
  positions[3] =
      build_binary(builder, OP_XOR, second, build_binary(builder, OP_XOR, second_at_1, second_at_2));
  if (!strip->excess) return;
  Op *shift = top_bits(builder, fragment_type(entry, ROLE_A));
  sums_add(strip->grid, strip->excess, first, shift);
  sums_add(strip->grid, strip->excess, second, shift);
}

static void spread_multiply(const Strip *strip, int group, Op **sums, int width) {
  Op *positions[GROUP_DEPTH];
  strip_spread(strip, group, positions);
  Type type = fragment_type(strip->grid->product->intrinsic, ROLE_A);
  for (int position = 0; position < GROUP_DEPTH; position++)
    for (int column = 0; column < width; column++)
      sums_add(strip->grid, sums[column], positions[position], strip_b(strip, type, group, position, column));
}

// ---- Warps

typedef struct Shape {
  int height, width; // in strips and columns
  int operations;    // about how many a step should have
} Shape;

enum { VALUES, CODES, B, VALUES_STRIDE, CODES_STRIDE, WORDS, TOTALS, ARGUMENT_COUNT };

static Op *zeroed_sums(const SparseGrid *grid) {
  Op *variable = build_variable(grid->builder, strip_sums_type(grid));
  build_write(grid->builder, variable, NULL, build_constant(grid->builder, strip_sums_type(grid), 0));
  return variable;
}

// `sums` has a variable for each strip and column.
static void strips_multiply(Strip *strips, Op **sums, Shape shape, Op *words) {
  const SparseGrid *grid = strips->grid;
  bool is_spread = grid->product->route == ROUTE_SPREAD;
  int in_a_group = (OPERATIONS_IN_A_GROUP + 2 * shape.width) * (is_spread ? 2 : 1);
  int groups = sparse_step_groups(grid, shape.operations / (shape.height * in_a_group));
  int64_t ahead = int_max((int64_t)VALUES_AHEAD_VECTORS * grid->vectorizer->lowering->target->vector_bytes,
                          LEAST_AHEAD_BYTES);
  Op *codes[MAX_STRIPS];
  for (int i = 0; i < shape.height; i++) codes[i] = strips[i].at.codes;
  Steps steps = steps_enter(grid, codes, words, type_with_element(strip_sums_type(grid), &element_u32),
                            shape.height, groups);
  for (int i = 0; i < shape.height; i++) {
    strip_follow(&strips[i], &steps, i);
    strip_prefetch(&strips[i], groups, ahead / shape.height, CODES_AHEAD_BYTES / shape.height, 1);
  }
  for (int group = 0; group < groups; group++)
    for (ptrdiff_t i = 0; i < shape.height; i++)
      (is_spread ? spread_multiply : permuted_multiply)(&strips[i], group, sums + i * shape.width,
                                                        shape.width);
  steps_leave(grid, &steps);
}

static void warp_body(const SparseGrid *grid, Shape shape, Op *const *given) {
  Builder *builder = grid->builder;
  Strip strips[MAX_STRIPS];
  for (int i = 0; i < shape.height; i++)
    strips[i] =
        (Strip){.grid = grid,
                .at = {build_offset(builder, given[VALUES], times(builder, given[VALUES_STRIDE], i)),
                       build_offset(builder, given[CODES], times(builder, given[CODES_STRIDE], i)), given[B]},
                .excess = grid->product->sparse.is_shifted[ROLE_A] ? zeroed_sums(grid) : NULL};
  int count = shape.height * shape.width;
  Op **sums = ARENA_ARRAY(grid->vectorizer->arena, Op *, count);
  for (int i = 0; i < count; i++) sums[i] = zeroed_sums(grid);
  strips_multiply(strips, sums, shape, given[WORDS]);
  for (int i = 0; i < count; i++) {
    Op *total = variable_read(grid, sums[i]), *excess = strips[i / shape.width].excess;
    if (excess) total = difference(builder, total, variable_read(grid, excess));
    build_write(builder, given[TOTALS], build_i64(builder, i * grid->product->sparse.lanes), total);
  }
}

static void warp_finish(const SparseGrid *grid, Shape shape, Op *row, Op *column, Op *totals) {
  Builder *builder = grid->builder;
  int64_t lanes = grid->product->sparse.lanes;
  Op *below = build_coarse_for(builder, build_i64(builder, 0), build_i64(builder, shape.height * lanes),
                               build_i64(builder, lanes));
  Op **sums = ARENA_ARRAY(grid->vectorizer->arena, Op *, shape.width);
  for (int i = 0; i < shape.width; i++)
    sums[i] = build_read(builder, strip_sums_type(grid), totals,
                         plus(builder, times(builder, below, shape.width), i * lanes));
  strip_finish(grid, sum(builder, row, below), column, sums, shape.width);
  builder_leave(builder);
}

static void warps_emit(const SparseGrid *grid, Interval rows, Shape shape) {
  Builder *builder = grid->builder;
  int64_t height = shape.height * grid->product->sparse.lanes;
  Op *column = side_piece_position(builder, &grid->columns, shape.width);
  Op *row = build_coarse_for(builder, rows.lo, rows.hi, build_i64(builder, height));
  SparseOperands at = sparse_operands_at(grid, row, column, grid->depth.lo);
  Op *arguments[ARGUMENT_COUNT] = {at.values, at.codes, at.b};
  arguments[VALUES_STRIDE] = build_i64(builder, sparse_block_size(grid, ROLE_A));
  arguments[CODES_STRIDE] = build_i64(builder, sparse_block_size(grid, OPERAND_CODES));
  arguments[WORDS] = quotient(builder, difference(builder, grid->depth.hi, grid->depth.lo), WORD_DEPTH);
  Op *totals = storage_allocate(grid->vectorizer, strip_sums_type(grid).element, height * shape.width);
  arguments[TOTALS] = totals;
  Builder own;
  SparseGrid inner = warp_enter(grid, &own, shape.height, shape.width, arguments, ARGUMENT_COUNT);
  warp_body(&inner, shape, arguments);
  warp_leave(&inner);
  warp_finish(grid, shape, row, column, totals);
  builder_leave(builder);
}

static int warp_height(const SparseGrid *grid, int width) {
  int registers = grid->vectorizer->lowering->target->vector_registers -
                  (has_permutation(grid) ? SPARE_IF_PERMUTED : SPARE_REGISTERS);
  int64_t blocks = int_ceil_div(grid->gemm->operands[ROLE_C]->type.extents[0], grid->product->sparse.lanes);
  int height = MAX_STRIPS;
  while (height > 1 &&
         (height > blocks || height * (width + grid->product->sparse.is_shifted[ROLE_A] + 1) > registers))
    height /= 2;
  return height;
}

// One column of warps. The strips that are left over go alone.
static void column_emit(const SparseGrid *grid, int width) {
  Builder *builder = grid->builder;
  int64_t lanes = grid->product->sparse.lanes;
  int height = warp_height(grid, width);
  Op *rest = sum(builder, grid->rows.lo,
                 rounded_down(builder, difference(builder, grid->rows.hi, grid->rows.lo), height * lanes));
  warps_emit(grid, (Interval){grid->rows.lo, rest}, (Shape){height, width, OPERATIONS_IN_A_STEP});
  if (height > 1) warps_emit(grid, (Interval){rest, grid->rows.hi}, (Shape){1, width, OPERATIONS_AT_AN_EDGE});
}

static void pieces_emit(const SparseGrid *grid, int widest) {
  Builder *builder = grid->builder;
  for (int width = widest; width; width = piece_after(width))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->columns, width));
         branch_next(&branch);)
      if (branch.is_taken) column_emit(grid, width);
}

// A copy of the current warps' columns of B with their top bits flipped, laid out alike.
static Op *b_flipped(const SparseGrid *grid, const Element *element) {
  Builder *builder = grid->builder;
  int64_t columns = grid->product->sparse.columns;
  Op *copy =
      storage_allocate(grid->vectorizer, element, columns * grid->gemm->operands[ROLE_B]->type.extents[0]);
  Op *at = build_counted_for(builder, times(builder, grid->depth.lo, columns),
                             times(builder, grid->depth.hi, columns), WORD_DEPTH);
  Op *value = build_read(builder, type_vector(grid->b->type.element, WORD_DEPTH), grid->b, at);
  value = build_bitcast(builder, value, element);
  build_write(builder, copy, at, build_binary(builder, OP_XOR, value, top_bits(builder, value->type)));
  builder_leave(builder);
  return copy;
}

void streamed_emit(SparseGrid *grid) {
  Builder *builder = grid->builder;
  sparse_columns_enter(grid);
  if (grid->product->sparse.is_shifted[ROLE_A])
    grid->b = b_flipped(grid, grid->product->intrinsic->operands[ROLE_A].element);
  bool can_stage = grid->product->route == ROUTE_SPREAD && grid->columns.full > UNSTAGED_COLUMNS;
  Op *is_staged = both(builder, build_bool(builder, can_stage),
                       is_below(builder, build_i64(builder, UNSTAGED_COLUMNS), grid->columns.count));
  for (Branch branch = branch_on(builder, is_staged); branch_next(&branch);) {
    if (branch.is_taken)
      staged_emit(grid);
    else
      pieces_emit(grid, can_stage ? UNSTAGED_COLUMNS : grid->columns.full);
  }
  builder_leave(builder);
}
