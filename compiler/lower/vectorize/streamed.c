// A sparse product by a thin B, which memory bounds. Each lane takes one row, so A streams past once. A strip
// is one vector of rows by a few columns, and a warp takes several strips side by side: a core reads faster
// from many pages at once than from one.
//
// Permuted: each lane picks the value of B that its position names, and only kept values are multiplied.
// Spread: narrow integers are shifted to their places in the lane, and a dot product takes the whole group
// at once, as C' += B' A'. An operand of the wrong signedness is shifted as adapt.c describes. Where the
// columns would leave registers for only one strip, two strips take them in halves, and share their loads of
// B.
#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/sparse.h"
#include "lower/vectorize/warp.h"

enum { MAX_STRIPS = 8, SPARE_REGISTERS = 10, OPERATIONS_IN_A_GROUP = 10, OPERATIONS_IN_A_STEP = 128 };

enum { STAGED_STRIPS = 2, STAGED_DEPTH = 512, LEAST_STAGED_COLUMNS = 8 };

// How far ahead a warp prefetches, shared among its strips. Codes are fewer, and so last longer.
enum { VALUES_AHEAD_BYTES = 4096, CODES_AHEAD_BYTES = 1024 };

typedef struct Strip {
  const SparseGrid *grid;
  Op *row, *column;
  int width;
  SparseOperands at;
  Op *word, *group, *codes; // as in Steps
  Op **sums;                // a variable for each column
  Op **excesses;  // likewise, for what shifting adds; one serves all columns if it is B that is shifted
  Op *stage;      // for its expanded A, if its columns are taken in two halves
  Op *parked;     // where its sums then wait
  bool is_second; // of those
} Strip;

static Type lanes_of(const Strip *strip, const Element *element) {
  return type_vector(element, strip->grid->product->sparse.lanes);
}

static Op *variable_read(const Strip *strip, Op *variable) {
  return build_read(strip->grid->builder, lanes_of(strip, variable->type.element), variable, NULL);
}

// The kept values are numbered from the step's first.
static Op *value_read(const Strip *strip, int kept) {
  Builder *builder = strip->grid->builder;
  Type type = lanes_of(strip, strip->at.values->type.element);
  Op *first = times(builder, strip->group, GROUP_KEPT * type.extents[0]);
  return build_read(builder, type, strip->at.values, plus(builder, first, kept * type.extents[0]));
}

static Op *position_has_bit(const Strip *strip, int kept, int bit) {
  Builder *builder = strip->grid->builder;
  Op *codes = variable_read(strip, strip->codes);
  return build_with(builder, OP_NE,
                    build_with(builder, OP_AND, codes, INT64_C(1) << (kept * POSITION_BITS + bit)), 0);
}

// `depth` counts from the step's first.
static Op *b_read(const Strip *strip, Type type, int64_t depth, int column) {
  Builder *builder = strip->grid->builder;
  const Product *product = strip->grid->product;
  Op *other_columns = times(builder, strip->word, WORD_DEPTH * (product->sparse.columns - 1));
  Op *first = sum(builder, other_columns, times(builder, strip->group, GROUP_DEPTH));
  return build_read(builder, type, strip->at.b, plus(builder, first, depth + (int64_t)column * WORD_DEPTH));
}

// A legal code never has its first value last or its second value first, which leaves three to pick from.
static void permute_group(const Strip *strip, int group) {
  Builder *builder = strip->grid->builder;
  const Element *element = strip->at.b->type.element;
  for (int which = 0; which < GROUP_KEPT; which++) {
    int kept = group * GROUP_KEPT + which;
    Op *value = build_convert(builder, value_read(strip, kept), element);
    Op *is_odd = position_has_bit(strip, kept, 0), *is_high = position_has_bit(strip, kept, 1);
    for (int column = 0; column < strip->width; column++) {
      Op *b[GROUP_DEPTH];
      for (int i = which; i < which + 3; i++)
        b[i] = b_read(strip, type_scalar(element), group * GROUP_DEPTH + i, column);
      Op *low = which ? b[1] : build_select(builder, is_odd, b[1], b[0]);
      Op *high = which ? build_select(builder, is_odd, b[3], b[2]) : b[2];
      Op *picked = build_select(builder, is_high, high, low),
         *total = variable_read(strip, strip->sums[column]);
      total = element_is_float(element)
                  ? build_op(builder, OP_MULADD, total->type, OPERANDS(value, picked, total), PLAIN)
                  : sum(builder, product_of(builder, value, picked), total);
      build_write(builder, strip->sums[column], NULL, total);
    }
  }
}

// A value's bits, moved within its lane to the place that its position has in one instruction's depth.
static Op *value_placed(const Strip *strip, int kept) {
  Builder *builder = strip->grid->builder;
  const Intrinsic *entry = strip->grid->product->intrinsic;
  int bits = entry->operands[ROLE_B].element->bits;
  Op *value = build_convert(builder, value_read(strip, kept), element_integer(ELEMENT_UNSIGNED, bits));
  int move = kept * POSITION_BITS - __builtin_ctz((unsigned)bits);
  Op *codes = build_with(builder, move < 0 ? OP_SHL : OP_SHR, variable_read(strip, strip->codes),
                         move < 0 ? -move : move);
  return build_binary(builder, OP_SHL, build_convert(builder, value, &element_u32),
                      build_with(builder, OP_AND, codes, (entry->k - 1) * bits));
}

// There is no cast between vectors of different lengths but through memory, which LLVM sees through.
static Op *vector_cast(Builder *builder, Op *value, Type type) {
  Op *variable = build_variable(builder, value->type);
  build_write(builder, variable, NULL, value);
  return build_read(builder, type, build_pointer_cast(builder, variable, type.element), NULL);
}

static Op *top_bits(Builder *builder, Type type) {
  return build_constant(builder, type, UINT64_C(1) << (type.element->bits - 1));
}

static void accumulate(const Strip *strip, Op *variable, Op *a, Op *b) {
  Builder *builder = strip->grid->builder;
  build_write(builder, variable, NULL,
              entry_issue(builder, strip->grid->product->intrinsic, a, b, variable_read(strip, variable)));
}

// The expanded A, for the instruction's depth that starts `part` into a group.
static Op *part_spread(const Strip *strip, int group, int64_t part) {
  Builder *builder = strip->grid->builder;
  const Product *product = strip->grid->product;
  const Intrinsic *entry = product->intrinsic;
  Op *zero = build_constant(builder, lanes_of(strip, &element_u32), 0), *lanes = zero;
  for (int kept = group * GROUP_KEPT; kept < (group + 1) * GROUP_KEPT; kept++) {
    Op *placed = value_placed(strip, kept);
    Op *is_high = entry->k == GROUP_DEPTH ? build_bool(builder, false) : position_has_bit(strip, kept, 1);
    lanes = build_binary(builder, OP_OR, lanes,
                         build_select(builder, is_high, part ? placed : zero, part ? zero : placed));
  }
  lanes = vector_cast(builder, lanes, fragment_type(entry, ROLE_B));
  if (product->sparse.is_shifted[ROLE_B])
    lanes = build_binary(builder, OP_XOR, lanes, top_bits(builder, lanes->type));
  if (product->sparse.is_shifted[ROLE_A])
    accumulate(strip, strip->excesses[0], top_bits(builder, fragment_type(entry, ROLE_A)), lanes);
  return lanes;
}

// The same, which the first half of the columns leaves on the stage for the second.
static Op *part_staged(const Strip *strip, int group, int64_t part) {
  if (!strip->stage) return part_spread(strip, group, part);
  Builder *builder = strip->grid->builder;
  const Product *product = strip->grid->product;
  Op *depth = plus(builder, times(builder, strip->group, GROUP_DEPTH), (int64_t)group * GROUP_DEPTH + part);
  Op *offset = times(builder, depth, STAGED_STRIPS * product->sparse.lanes);
  if (strip->is_second)
    return build_read(builder, fragment_type(product->intrinsic, ROLE_B), strip->stage, offset);
  Op *lanes = part_spread(strip, group, part);
  build_write(builder, strip->stage, offset, lanes);
  return lanes;
}

// Each load of B serves all the strips.
static void spread_group(const Strip *strips, int height, int group) {
  Builder *builder = strips->grid->builder;
  const Product *product = strips->grid->product;
  for (int64_t part = 0; part < GROUP_DEPTH; part += product->intrinsic->k) {
    Op *lanes[MAX_STRIPS];
    for (int i = 0; i < height; i++) lanes[i] = part_staged(&strips[i], group, part);
    for (int column = 0; column < strips->width; column++) {
      Op *a = b_read(strips, fragment_type(product->intrinsic, ROLE_A), (int64_t)group * GROUP_DEPTH + part,
                     column);
      for (int i = 0; i < height; i++) {
        if (product->sparse.is_shifted[ROLE_B])
          accumulate(&strips[i], strips[i].excesses[column], a, top_bits(builder, lanes[i]->type));
        accumulate(&strips[i], strips[i].sums[column], a, lanes[i]);
      }
    }
  }
}

static Op **zeroed_variables(const Strip *strip, int count) {
  Builder *builder = strip->grid->builder;
  Type type = lanes_of(strip, strip->grid->c->pointer->type.element);
  Op **variables = ARENA_ARRAY(strip->grid->vectorizer->arena, Op *, strip->width);
  for (int i = 0; i < strip->width; i++) {
    variables[i] = i < count ? build_variable(builder, type) : variables[0];
    if (i < count) build_write(builder, variables[i], NULL, build_constant(builder, type, 0));
  }
  return variables;
}

// A vector of sums is part of a column of c.
static void strip_finish(const Strip *strip) {
  const SparseGrid *grid = strip->grid;
  Builder *builder = grid->builder;
  Site site = {.vectorizer = grid->vectorizer, .width = (int)grid->product->sparse.lanes};
  Op *stride = grid->c->strides[0];
  Op *offsets = op_equals(stride, 1) ? build_i64(builder, 0)
                                     : product_of(builder, lane_numbers(&site, &element_i32),
                                                  build_convert(builder, stride, &element_i32));
  for (int column = 0; column < strip->width; column++) {
    Op *c = matrix_address(builder, grid->c, strip->row, plus(builder, strip->column, column));
    Op *total = variable_read(strip, strip->sums[column]);
    if (strip->excesses[column])
      total = difference(builder, total, variable_read(strip, strip->excesses[column]));
    Op *before = build_read(builder, total->type, c, offsets);
    build_write(builder, c, offsets, build_select(builder, grid->clear, total, sum(builder, before, total)));
  }
}

static int excess_count(const Product *product, int width) {
  return product->sparse.is_shifted[ROLE_B] ? width : product->sparse.is_shifted[ROLE_A];
}

static Strip strip_new(const SparseGrid *grid, Op *row, Op *column, int width) {
  Strip strip = {.grid = grid, .row = row, .column = column, .width = width};
  strip.at = sparse_operands_at(grid, row, column, grid->depth.lo);
  strip.sums = zeroed_variables(&strip, width);
  strip.excesses = zeroed_variables(&strip, excess_count(grid->product, width));
  return strip;
}

// `count` elements from `offset` on, as they will be some way ahead.
static void prefetch_ahead(Builder *builder, Op *pointer, Op *offset, int64_t count, int64_t ahead) {
  int bytes = element_bytes(pointer->type.element);
  for (int64_t i = 0; i < count; i += CACHE_LINE_BYTES / bytes)
    build_prefetch(builder, pointer, plus(builder, offset, ahead / bytes + i), 1);
}

static void strip_prefetch(const Strip *strip, int height, int groups) {
  Builder *builder = strip->grid->builder;
  int64_t lanes = strip->grid->product->sparse.lanes, count = GROUP_KEPT * lanes * groups;
  Op *values = times(builder, strip->group, GROUP_KEPT * lanes), *codes = times(builder, strip->word, lanes);
  prefetch_ahead(builder, strip->at.values, values, count, VALUES_AHEAD_BYTES / height);
  prefetch_ahead(builder, strip->at.codes, codes, lanes, CODES_AHEAD_BYTES / height);
}

// Adds `depth` to the strips' sums, from where their operands are.
static void strips_multiply(Strip *strips, int height, Op *depth) {
  const SparseGrid *grid = strips->grid;
  Builder *builder = grid->builder;
  int groups =
      sparse_step_groups(grid, OPERATIONS_IN_A_STEP / (height * (OPERATIONS_IN_A_GROUP + 2 * strips->width)));
  Steps steps = steps_enter(grid, strips->at.codes, quotient(builder, depth, WORD_DEPTH),
                            lanes_of(strips, &element_u32), height, groups);
  for (int i = 0; i < height; i++) {
    strips[i].word = steps.word;
    strips[i].group = steps.group;
    strips[i].codes = steps.codes[i];
    if (!strips->is_second) strip_prefetch(&strips[i], height, groups);
  }
  for (int group = 0; group < groups; group++) {
    if (grid->product->route == ROUTE_SPREAD)
      spread_group(strips, height, group);
    else
      for (int i = 0; i < height; i++) permute_group(&strips[i], group);
  }
  steps_leave(grid, &steps);
}

static void warp_emit(const SparseGrid *grid, Op *row, int height, int width) {
  Builder *builder = grid->builder;
  Op *column = side_piece_position(builder, &grid->columns, width);
  Strip strips[MAX_STRIPS];
  for (int i = 0; i < height; i++)
    strips[i] = strip_new(grid, plus(builder, row, i * grid->product->sparse.lanes), column, width);
  strips_multiply(strips, height, difference(builder, grid->depth.hi, grid->depth.lo));
  for (int i = 0; i < height; i++) strip_finish(&strips[i]);
}

typedef enum { SUMS_PARK, SUMS_RESUME } SumsMove;

// The half that waits has its sums in memory. LLVM would rather spill what the other half needs.
static void sums_move(const Strip *strips, SumsMove move) {
  Builder *builder = strips->grid->builder;
  for (const Strip *strip = strips; strip < strips + STAGED_STRIPS; strip++) {
    for (int column = 0; column < strip->width; column++) {
      Op *offset = build_i64(builder, column * strip->grid->product->sparse.lanes),
         *sums = strip->sums[column];
      if (move == SUMS_PARK)
        build_write(builder, strip->parked, offset, variable_read(strip, sums));
      else
        build_write(builder, sums, NULL,
                    build_read(builder, lanes_of(strip, sums->type.element), strip->parked, offset));
    }
  }
}

// The halves take turns, so that the stage stays in the nearest cache.
static void staged_warp_emit(const SparseGrid *grid, Op *row, int width) {
  Builder *builder = grid->builder;
  const SparsePlan *plan = &grid->product->sparse;
  Type fragment = fragment_type(grid->product->intrinsic, ROLE_B);
  Op *stage =
      storage_allocate(grid->vectorizer, fragment.element, plan->lanes * STAGED_STRIPS * STAGED_DEPTH);
  Op *column = side_piece_position(builder, &grid->columns, width);
  Op *parked =
      storage_allocate(grid->vectorizer, grid->c->pointer->type.element, plan->lanes * STAGED_STRIPS * width);
  Strip firsts[STAGED_STRIPS], seconds[STAGED_STRIPS], *const halves[] = {firsts, seconds};
  for (int i = 0; i < STAGED_STRIPS; i++) {
    Strip *first = &firsts[i], *second = &seconds[i];
    *first = strip_new(grid, plus(builder, row, i * plan->lanes), column, width - width / 2);
    *second = strip_new(grid, first->row, plus(builder, column, first->width), width / 2);
    first->stage = second->stage = build_offset(builder, stage, build_i64(builder, i * type_count(fragment)));
    first->parked = build_offset(builder, parked, build_i64(builder, i * plan->lanes * width));
    second->parked = build_offset(builder, first->parked, build_i64(builder, plan->lanes * first->width));
    second->is_second = true;
    if (plan->is_shifted[ROLE_A]) second->excesses = first->excesses;
  }
  for (int half = 0; half < 2; half++) sums_move(halves[half], SUMS_PARK);
  Op *start = build_counted_for(builder, grid->depth.lo, grid->depth.hi, STAGED_DEPTH);
  Op *depth = lesser(builder, difference(builder, grid->depth.hi, start), build_i64(builder, STAGED_DEPTH));
  for (int half = 0; half < 2; half++) {
    for (Strip *strip = halves[half]; strip < halves[half] + STAGED_STRIPS; strip++)
      strip->at = sparse_operands_at(grid, strip->row, strip->column, start);
    sums_move(halves[half], SUMS_RESUME);
    strips_multiply(halves[half], STAGED_STRIPS, depth);
    sums_move(halves[half], SUMS_PARK);
  }
  builder_leave(builder);
  for (int half = 0; half < 2; half++) {
    sums_move(halves[half], SUMS_RESUME);
    for (int i = 0; i < STAGED_STRIPS; i++) strip_finish(&halves[half][i]);
  }
}

static int warp_height(const SparseGrid *grid, int width) {
  int registers = grid->vectorizer->lowering->target->vector_registers - SPARE_REGISTERS;
  int64_t blocks = int_ceil_div(grid->gemm->operands[ROLE_C]->type.extents[0], grid->product->sparse.lanes);
  int height = MAX_STRIPS;
  while (height > 1 &&
         (height > blocks || height * (width + excess_count(grid->product, width) + 1) > registers))
    height /= 2;
  return height;
}

// One column of warps. The strips that are left over go alone.
static void column_emit(const SparseGrid *grid, int width) {
  Builder *builder = grid->builder;
  int64_t lanes = grid->product->sparse.lanes;
  bool is_staged = grid->product->route == ROUTE_SPREAD && width >= LEAST_STAGED_COLUMNS &&
                   warp_height(grid, width) == 1 && warp_height(grid, width - width / 2) >= STAGED_STRIPS;
  int height = is_staged ? STAGED_STRIPS : warp_height(grid, width);
  Op *rest = sum(builder, grid->rows.lo,
                 rounded_down(builder, difference(builder, grid->rows.hi, grid->rows.lo), height * lanes));
  Op *row = build_counted_for(builder, grid->rows.lo, rest, height * lanes);
  if (is_staged)
    staged_warp_emit(grid, row, width);
  else
    warp_emit(grid, row, height, width);
  builder_leave(builder);
  if (height == 1) return;
  warp_emit(grid, build_counted_for(builder, rest, grid->rows.hi, lanes), 1, width);
  builder_leave(builder);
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
  for (int width = grid->columns.full; width; width = piece_after(width))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->columns, width));
         branch_next(&branch);)
      if (branch.is_taken) column_emit(grid, width);
  builder_leave(builder);
}
