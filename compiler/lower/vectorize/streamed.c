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
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/warp.h"

enum { MAX_STRIPS = 8, SPARE_REGISTERS = 10, OPERATIONS_IN_A_GROUP = 10, OPERATIONS_IN_A_STEP = 128 };

// How far ahead a warp prefetches, shared among its strips. Codes are fewer, and so last longer.
enum { VALUES_AHEAD_BYTES = 4096, CODES_AHEAD_BYTES = 1024 };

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

void sums_finish(const SparseGrid *grid, Op *row, Op *column, Op *sums) {
  Builder *builder = grid->builder;
  Site site = {.vectorizer = grid->vectorizer, .width = (int)grid->product->sparse.lanes};
  Op *stride = grid->c->strides[0];
  Op *offsets = op_equals(stride, 1) ? build_i64(builder, 0)
                                     : product_of(builder, lane_numbers(&site, &element_i32),
                                                  build_convert(builder, stride, &element_i32));
  Op *c = matrix_address(builder, grid->c, row, column);
  Op *before = build_read(builder, sums->type, c, offsets);
  build_write(builder, c, offsets, build_select(builder, grid->clear, sums, sum(builder, before, sums)));
}

// ---- Permuted

// A legal code never has its first value last or its second value first, which leaves three to pick from.
static void permuted_multiply(const Strip *strip, int group, Op **sums, int width) {
  Builder *builder = strip->grid->builder;
  const Element *element = strip->at.b->type.element;
  for (int which = 0; which < GROUP_KEPT; which++) {
    int kept = group * GROUP_KEPT + which;
    Op *value = value_read(strip, kept, element), *codes = variable_read(strip->grid, strip->codes);
    Op *is_odd = position_has(builder, codes, kept, 1), *is_high = position_has(builder, codes, kept, 2);
    for (int column = 0; column < width; column++) {
      Op *b[GROUP_DEPTH];
      for (int i = which; i < which + 3; i++) b[i] = strip_b(strip, type_scalar(element), group, i, column);
      Op *low = which ? b[1] : build_select(builder, is_odd, b[1], b[0]);
      Op *high = which ? build_select(builder, is_odd, b[3], b[2]) : b[2];
      Op *picked = build_select(builder, is_high, high, low),
         *total = variable_read(strip->grid, sums[column]);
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

static Op *zeroed_sums(const SparseGrid *grid) {
  Op *variable = build_variable(grid->builder, strip_sums_type(grid));
  build_write(grid->builder, variable, NULL, build_constant(grid->builder, strip_sums_type(grid), 0));
  return variable;
}

// `sums` has `width` variables for each strip.
static void strips_multiply(Strip *strips, Op **sums, int height, int width) {
  const SparseGrid *grid = strips->grid;
  Builder *builder = grid->builder;
  int groups =
      sparse_step_groups(grid, OPERATIONS_IN_A_STEP / (height * (OPERATIONS_IN_A_GROUP + 2 * width)));
  Op *words = quotient(builder, difference(builder, grid->depth.hi, grid->depth.lo), WORD_DEPTH);
  Steps steps = steps_enter(grid, strips->at.codes, words,
                            type_with_element(strip_sums_type(grid), &element_u32), height, groups);
  for (int i = 0; i < height; i++) {
    strip_follow(&strips[i], &steps, i);
    strip_prefetch(&strips[i], groups, VALUES_AHEAD_BYTES / height, CODES_AHEAD_BYTES / height, 1);
  }
  for (int group = 0; group < groups; group++)
    for (ptrdiff_t i = 0; i < height; i++)
      (grid->product->route == ROUTE_SPREAD ? spread_multiply : permuted_multiply)(&strips[i], group,
                                                                                   sums + i * width, width);
  steps_leave(grid, &steps);
}

static void warp_emit(const SparseGrid *grid, Op *row, int height, int width) {
  Builder *builder = grid->builder;
  int64_t lanes = grid->product->sparse.lanes;
  Op *column = side_piece_position(builder, &grid->columns, width);
  Strip strips[MAX_STRIPS];
  Op **sums = ARENA_ARRAY(grid->vectorizer->arena, Op *, height * width);
  for (int i = 0; i < height * width; i++) sums[i] = zeroed_sums(grid);
  for (int i = 0; i < height; i++)
    strips[i] = (Strip){.grid = grid,
                        .at = sparse_operands_at(grid, plus(builder, row, i * lanes), column, grid->depth.lo),
                        .excess = grid->product->sparse.is_shifted[ROLE_A] ? zeroed_sums(grid) : NULL};
  strips_multiply(strips, sums, height, width);
  for (int i = 0; i < height * width; i++) {
    Op *total = variable_read(grid, sums[i]), *excess = strips[i / width].excess;
    if (excess) total = difference(builder, total, variable_read(grid, excess));
    sums_finish(grid, plus(builder, row, i / width * lanes), plus(builder, column, i % width), total);
  }
}

static int warp_height(const SparseGrid *grid, int width) {
  int registers = grid->vectorizer->lowering->target->vector_registers - SPARE_REGISTERS;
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
  warp_emit(grid, build_counted_for(builder, grid->rows.lo, rest, height * lanes), height, width);
  builder_leave(builder);
  if (height == 1) return;
  warp_emit(grid, build_counted_for(builder, rest, grid->rows.hi, lanes), 1, width);
  builder_leave(builder);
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
