// A sparse product by a thin B, which memory bounds. Each lane takes one row, so A streams past once. A strip
// is one vector of rows by a few columns, and a warp takes several strips side by side: a core reads faster
// from many pages at once than from one.
//
// Permuted: each lane picks the value of B that its position names, and only kept values are multiplied.
// Spread: narrow integers are shifted to their places in the lane, and a dot product takes the whole group
// at once, as C' += B' A'. An operand of the wrong signedness is shifted as adapt.c describes.
#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/sparse.h"

enum { MAX_STRIPS = 8, SPARE_REGISTERS = 10, OPERATIONS_IN_A_GROUP = 10, OPERATIONS_IN_A_STEP = 128 };

// How far ahead a warp prefetches, shared among its strips. Codes are fewer, and so last longer.
enum { VALUES_AHEAD_BYTES = 4096, CODES_AHEAD_BYTES = 1024 };

typedef struct Strip {
  const SparseGrid *grid;
  int width;
  SparseOperands at;
  Op *group, *codes; // as in Steps
  Op **sums;         // a variable for each column
  Op **excesses;     // likewise, for what shifting adds; one serves all columns if it is B that is shifted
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
  Op *first = times(builder, strip->group, GROUP_DEPTH * product->sparse.columns);
  return build_read(builder, type, strip->at.b,
                    plus(builder, first, depth * product->sparse.columns + column * type_count(type)));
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
  return build_read(builder, type,
                    build_op(builder, OP_BITCAST, type_pointer(type.element), OPERANDS(variable), PLAIN),
                    NULL);
}

static Op *top_bits(Builder *builder, Type type) {
  return build_constant(builder, type, UINT64_C(1) << (type.element->bits - 1));
}

static void accumulate(const Strip *strip, Op *variable, Op *a, Op *b) {
  Builder *builder = strip->grid->builder;
  build_write(builder, variable, NULL,
              entry_issue(builder, strip->grid->product->intrinsic, a, b, variable_read(strip, variable)));
}

// `lanes` are the expanded A, for one instruction's depth.
static void spread_multiply(const Strip *strip, Op *lanes, int64_t depth) {
  Builder *builder = strip->grid->builder;
  const Intrinsic *entry = strip->grid->product->intrinsic;
  const bool *is_shifted = strip->grid->product->sparse.is_shifted;
  Type a_type = type_vector(entry->operands[ROLE_A].element, entry->k);
  Op *b = vector_cast(builder, lanes, type_vector(entry->operands[ROLE_B].element, entry->n * entry->k));
  if (is_shifted[ROLE_B]) b = build_binary(builder, OP_XOR, b, top_bits(builder, b->type));
  if (is_shifted[ROLE_A]) accumulate(strip, strip->excesses[0], top_bits(builder, a_type), b);
  for (int column = 0; column < strip->width; column++) {
    Op *a = b_read(strip, a_type, depth, column);
    if (is_shifted[ROLE_B]) accumulate(strip, strip->excesses[column], a, top_bits(builder, b->type));
    accumulate(strip, strip->sums[column], a, b);
  }
}

static void spread_group(const Strip *strip, int group) {
  Builder *builder = strip->grid->builder;
  int64_t depth = strip->grid->product->intrinsic->k;
  Op *zero = build_constant(builder, lanes_of(strip, &element_u32), 0);
  Op *placed[GROUP_KEPT];
  for (int i = 0; i < GROUP_KEPT; i++) placed[i] = value_placed(strip, group * GROUP_KEPT + i);
  for (int64_t part = 0; part < GROUP_DEPTH; part += depth) {
    Op *lanes = zero;
    for (int i = 0; i < GROUP_KEPT; i++) {
      Op *is_high = depth == GROUP_DEPTH ? build_bool(builder, false)
                                         : position_has_bit(strip, group * GROUP_KEPT + i, 1);
      lanes = build_binary(builder, OP_OR, lanes,
                           build_select(builder, is_high, part ? placed[i] : zero, part ? zero : placed[i]));
    }
    spread_multiply(strip, lanes, (int64_t)group * GROUP_DEPTH + part);
  }
}

static Op **zeroed_variables(const Strip *strip, int count) {
  Builder *builder = strip->grid->builder;
  Type type = lanes_of(strip, strip->at.c->type.element);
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
    Op *c = build_offset(builder, strip->at.c, build_i64(builder, column));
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

static Strip strip_new(const SparseGrid *grid, Op *row, int width) {
  Builder *builder = grid->builder;
  Op *column = side_piece_position(builder, &grid->columns, width);
  Strip strip = {.grid = grid, .width = width, .at = sparse_operands_at(grid, row, column, grid->depth.lo)};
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

static void warp_emit(const SparseGrid *grid, Op *row, int height, int width) {
  Builder *builder = grid->builder;
  int64_t lanes = grid->product->sparse.lanes;
  Strip strips[MAX_STRIPS];
  for (int i = 0; i < height; i++) strips[i] = strip_new(grid, plus(builder, row, i * lanes), width);

  Op *words = quotient(builder, difference(builder, grid->depth.hi, grid->depth.lo), WORD_DEPTH);
  int groups =
      sparse_step_groups(grid, OPERATIONS_IN_A_STEP / (height * (OPERATIONS_IN_A_GROUP + 2 * width)));
  Steps steps =
      steps_enter(grid, strips[0].at.codes, words, type_vector(&element_u32, lanes), height, groups);
  for (int i = 0; i < height; i++) {
    strips[i].group = steps.group;
    strips[i].codes = steps.codes[i];
    prefetch_ahead(builder, strips[i].at.values, times(builder, steps.group, GROUP_KEPT * lanes),
                   GROUP_KEPT * lanes * groups, VALUES_AHEAD_BYTES / height);
    prefetch_ahead(builder, strips[i].at.codes, times(builder, steps.word, lanes), lanes,
                   CODES_AHEAD_BYTES / height);
  }
  for (int group = 0; group < groups; group++)
    for (int i = 0; i < height; i++)
      (grid->product->route == ROUTE_SPREAD ? spread_group : permute_group)(&strips[i], group);
  steps_leave(grid, &steps);
  for (int i = 0; i < height; i++) strip_finish(&strips[i]);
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
  int height = warp_height(grid, width);
  Op *rest = sum(builder, grid->rows.lo,
                 rounded_down(builder, difference(builder, grid->rows.hi, grid->rows.lo), height * lanes));
  warp_emit(grid, build_counted_for(builder, grid->rows.lo, rest, height * lanes), height, width);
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
