// An OP_GEMM_THIN multiplies rows of a by columns of b along K, so each sum is a whole vector until its lanes
// are folded. A few rows of a are copied, with zeros up to a whole step. b is evaluated where it lies, a few
// columns abreast, and the sums of a square of columns are folded together.
//
// A b in the entry's element of the other signedness has its top bit flipped, which adds a constant to it.
// So that constant times the sum of a's row is taken off each sum.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/fold.h"
#include "lower/vectorize/grid.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/warp.h"

enum { BLOCK_ROWS = 4, BLOCK_COLUMNS = 4 };

typedef struct Lanewise {
  Vectorizer *vectorizer;
  Builder *builder;
  const Op *gemm;
  const Intrinsic *entry;
  Type sums;           // one accumulator
  Op *shift;           // what is added to b, or null
  int step, side;      // along K, and of a square
  RegisterBlock block; // the highest
  Interval columns, depth;
  Op *length; // of the depth, from whose start `k` counts in this file
  Op *edge;   // before it, b needs no checks
  Stream b, next_b;

  Op *row, *row_count; // the rows in hand,
  Op *a, *excess;      // their copies, and what the shift adds to their sums
  int64_t a_stride;

  Op *square;      // its first column,
  Interval wanted; // those that are in reach,
  Op *partials;    // and an accumulator for each row and column
} Lanewise;

int lanewise_square_side(const Intrinsic *entry) {
  return fold_square_side(INT32_MAX, (int)int_max(entry->n, BLOCK_COLUMNS));
}

static Fold addition(const Lanewise *self) {
  return (Fold){OP_ADD, build_constant(self->builder, type_scalar(self->sums.element), 0)};
}

static Op *count_to(Builder *builder, Op *end) {
  return build_counted_for(builder, build_i64(builder, 0), end, 1);
}

// A vector along K of a's row or b's column. With checks, it is zero past the depth.
static Op *factor_evaluate(const Lanewise *self, Site *site, Role role, Op *line, Op *k) {
  Builder *builder = self->builder;
  Index position[2];
  position[role == ROLE_B] = index_uniform(line);
  position[role == ROLE_A] = index_linear(builder, sum(builder, self->depth.lo, k));
  site->vectorizer = self->vectorizer;
  site->overhangs = site->checks == CHECKS_KEPT;
  Op *vector = site_widen(site, site_evaluate(site, self->gemm->operands[role], position));
  if (!site->overhangs) return vector;
  return build_select(builder, lanes_before(site, difference(builder, self->length, k)), vector,
                      build_constant(builder, vector->type, 0));
}

// How much of the depth, in whole steps, needs no checks in either of two lines.
static Op *unchecked_length(const Lanewise *self, Role role, Op *first, Op *last) {
  Builder *builder = self->builder;
  Site site = {.vectorizer = self->vectorizer, .width = self->step};
  site_begin_probe(&site, self->gemm->operands[ROLE_B]->type.extents[0]);
  Op *zero = build_i64(builder, 0);
  factor_evaluate(self, &site, role, first, zero);
  factor_evaluate(self, &site, role, last, zero);
  Op *length = greater(builder, lesser(builder, site.interior.hi, self->length), zero);
  Op *starts_inside = both(builder, site.is_interior, is_at_most(builder, site.interior.lo, zero));
  return rounded_down(builder, build_select(builder, starts_inside, length, zero), self->step);
}

static Op *a_row(const Lanewise *self, Op *row) {
  return build_offset(self->builder, self->a, times(self->builder, row, self->a_stride));
}

static Op *a_read(const Lanewise *self, Op *row, Op *k) {
  return build_read(self->builder, type_vector(self->a->type.element, self->step), a_row(self, row), k);
}

static void row_copy(const Lanewise *self, Op *row) {
  Builder *builder = self->builder;
  // A gather is as much code as it has lanes.
  VectorPlan plan = vector_plan(self->vectorizer, self->gemm->operands[ROLE_A], NULL);
  int width = plan.axis == 1 && !plan.is_strided ? self->step : (int)self->entry->n;
  Op *source = sum(builder, self->row, row);
  Op *ends[] = {build_i64(builder, 0), unchecked_length(self, ROLE_A, source, source),
                rounded_up(builder, self->length, self->step)};
  for (int part = 0; part < 2; part++) {
    Op *k = build_counted_for(builder, ends[part], ends[part + 1], width);
    Site site = {.width = width, .checks = part ? CHECKS_KEPT : CHECKS_PROVED};
    build_write(builder, a_row(self, row), k, factor_evaluate(self, &site, ROLE_A, source, k));
    builder_leave(builder);
  }
}

static Op *multiply(const Lanewise *self, Op *a, Op *b, Op *c) {
  bool is_swapped = self->gemm->as.product->is_swapped;
  return fragments_multiply(self->builder, self->entry, is_swapped ? b : a, is_swapped ? a : b, c);
}

static void excess_compute(const Lanewise *self, Op *row) {
  Builder *builder = self->builder;
  Op *sums = build_variable(builder, self->sums);
  build_write(builder, sums, NULL, build_constant(builder, self->sums, 0));
  Op *a = a_read(self, row, build_counted_for(builder, build_i64(builder, 0), self->length, self->step));
  build_write(builder, sums, NULL,
              multiply(self, a, build_broadcast(builder, self->shift, a->type),
                       build_read(builder, self->sums, sums, NULL)));
  builder_leave(builder);
  Op *total = fold_to_width(builder, addition(self), build_read(builder, self->sums, sums, NULL), 1);
  build_write(builder, self->excess, row, build_extract(builder, total, 0));
}

static Op *b_evaluate(const Lanewise *self, Checks checks, Op *column, Op *k) {
  Builder *builder = self->builder;
  Op *b = factor_evaluate(self, &(Site){.width = self->step, .checks = checks}, ROLE_B, column, k);
  if (!self->shift) return b;
  return build_binary(builder, OP_XOR, build_bitcast(builder, b, self->shift->type.element), self->shift);
}

static Op *partial_offset(const Lanewise *self, Op *row, Op *column) {
  Builder *builder = self->builder;
  Op *first = times(builder, difference(builder, column, self->square), self->entry->n);
  return sum(builder, first, times(builder, row, self->side * self->entry->n));
}

// As many as leave room for the highest block.
static int block_columns(const Lanewise *self) {
  const Target *target = self->vectorizer->lowering->target;
  RegisterBlock block = {self->block.rows, BLOCK_COLUMNS};
  while (block.columns > 1 && register_block_registers(target, self->entry, block) > target->vector_registers)
    block.columns /= 2;
  return block.columns;
}

// The next block may be the first of the next tile.
static Op *next_block_address(const Lanewise *self, Op *column) {
  Builder *builder = self->builder;
  Op *here = build_offset(builder, self->b.first, product_of(builder, column, self->b.stride));
  Op *after = build_offset(builder, here, times(builder, self->b.stride, self->block.columns));
  Op *beyond = self->next_b.first ? stream_row(builder, &self->next_b, build_i64(builder, 0), here) : here;
  Op *has_more = is_below(builder, plus(builder, column, self->block.columns), self->columns.hi);
  return build_select(builder, has_more, after, beyond);
}

// Into the nearest cache, since a line that stops at the second has to be requested twice.
static void next_block_prefetch(const Lanewise *self, Op *column, Op *k) {
  Builder *builder = self->builder;
  if (!self->b.is_transposed) return;
  Op *first = next_block_address(self, column);
  Op *offset = times(builder, sum(builder, self->depth.lo, k),
                     self->b.row_bytes / self->gemm->operands[ROLE_B]->type.extents[0]);
  for (int i = 0; i < self->block.columns; i++)
    build_prefetch(builder, build_offset(builder, first, times(builder, self->b.stride, i)), offset, 1);
}

static Op *blocks_end(const Lanewise *self) {
  Builder *builder = self->builder;
  Op *count = difference(builder, self->wanted.hi, self->wanted.lo);
  return sum(builder, self->wanted.lo, rounded_down(builder, count, self->block.columns));
}

// The square's whole blocks, over the steps that need no checks. Rows past the last repeat it.
static void blocks_multiply(const Lanewise *self, int height) {
  Builder *builder = self->builder;
  int width = self->block.columns;
  Op *column = build_coarse_for(builder, self->wanted.lo, blocks_end(self), build_i64(builder, width));
  Op *sums[BLOCK_ROWS][BLOCK_COLUMNS] = {0}, *b[BLOCK_COLUMNS] = {0};
  for (int i = 0; i < height; i++)
    for (int j = 0; j < width; j++) {
      sums[i][j] = build_variable(builder, self->sums);
      build_write(builder, sums[i][j], NULL, build_constant(builder, self->sums, 0));
    }
  Op *k = build_counted_for(builder, build_i64(builder, 0), self->edge, self->step);
  next_block_prefetch(self, column, k);
  for (int j = 0; j < width; j++) b[j] = b_evaluate(self, CHECKS_PROVED, plus(builder, column, j), k);
  for (int i = 0; i < height; i++) {
    Op *row = build_i64(builder, i);
    Op *a = a_read(self, i > height / 2 ? lesser(builder, row, plus(builder, self->row_count, -1)) : row, k);
    for (int j = 0; j < width; j++)
      build_write(builder, sums[i][j], NULL,
                  multiply(self, a, b[j], build_read(builder, self->sums, sums[i][j], NULL)));
  }
  builder_leave(builder);
  Op *partials = build_offset(builder, self->partials, partial_offset(self, build_i64(builder, 0), column));
  for (int i = 0; i < height; i++)
    for (int j = 0; j < width; j++)
      build_write(builder, partials, build_i64(builder, (i * self->side + j) * self->entry->n),
                  build_read(builder, self->sums, sums[i][j], NULL));
  builder_leave(builder);
}

// What the blocks leave goes one column at a time, so that its checks are in the code only once. It must
// round just as they do, because what they leave depends on the thread's share.
static void edges_multiply(const Lanewise *self) {
  Builder *builder = self->builder;
  Op *has_steps_left = is_below(builder, self->edge, self->length);
  Op *column =
      build_coarse_for(builder, build_select(builder, has_steps_left, self->wanted.lo, blocks_end(self)),
                       self->wanted.hi, build_i64(builder, 1));
  Op *is_begun = is_below(builder, column, blocks_end(self));
  Op *k = build_coarse_for(builder, build_select(builder, is_begun, self->edge, build_i64(builder, 0)),
                           self->length, build_i64(builder, self->step));
  is_begun = build_binary(builder, OP_OR, is_begun, build_convert(builder, k, &element_bool));
  Op *b = b_evaluate(self, CHECKS_KEPT, column, k);
  Op *row = count_to(builder, self->row_count);
  Op *offset = partial_offset(self, row, column);
  Op *before = build_select(builder, is_begun, build_read(builder, self->sums, self->partials, offset),
                            build_constant(builder, self->sums, 0));
  build_write(builder, self->partials, offset, multiply(self, a_read(self, row, k), b, before));
  for (int loops = 3; loops > 0; loops--) builder_leave(builder);
}

static void square_add(const Lanewise *self) {
  Builder *builder = self->builder;
  Site site = {.vectorizer = self->vectorizer, .width = self->side};
  Op *is_early = lanes_before(&site, difference(builder, self->columns.lo, self->square));
  Op *is_wanted = both(builder, build_unary(builder, OP_NOT, is_early),
                       lanes_before(&site, difference(builder, self->columns.hi, self->square)));
  Op *row = count_to(builder, self->row_count);
  Op *sums = fold_square(builder, addition(self), self->partials, self->entry->n,
                         times(builder, row, self->side), self->side);
  if (self->shift)
    sums = difference(builder, sums, build_read(builder, type_scalar(self->sums.element), self->excess, row));
  Op *c = matrix_address(builder, &self->vectorizer->storage[self->gemm->operands[ROLE_C]->id],
                         sum(builder, self->row, row), self->square);
  Op *before = build_read(builder, sums->type, c, NULL);
  build_write(builder, c, NULL, build_select(builder, is_wanted, sum(builder, before, sums), before));
  builder_leave(builder);
}

// The lowest block that holds the rows in hand.
static void blocks_choose(const Lanewise *self, int height) {
  Builder *builder = self->builder;
  Op *fits = height >= self->block.rows ? build_bool(builder, true)
                                        : is_at_most(builder, self->row_count, build_i64(builder, height));
  for (Branch branch = branch_on(builder, fits); branch_next(&branch);)
    if (branch.is_taken)
      blocks_multiply(self, (int)int_min(height, self->block.rows));
    else
      blocks_choose(self, 2 * height);
}

static void lanewise_emit(Lanewise *self, Interval rows) {
  Vectorizer *vectorizer = self->vectorizer;
  Builder *builder = self->builder;
  Type a = self->gemm->operands[ROLE_A]->type;
  self->block.rows = (int)int_min(a.extents[0], BLOCK_ROWS);
  self->block.columns = block_columns(self);
  self->a_stride = int_round_up(a.extents[1], self->step);
  self->a = storage_allocate(vectorizer, a.element, self->block.rows * self->a_stride);
  self->excess = storage_allocate(vectorizer, self->sums.element, self->block.rows);
  self->partials =
      storage_allocate(vectorizer, self->sums.element, self->entry->n * self->block.rows * self->side);
  // b's rows are not gathered, so what holds for its first and last column holds for all.
  self->edge = unchecked_length(self, ROLE_B, self->columns.lo, plus(builder, self->columns.hi, -1));
  self->b = stream_of_tile(vectorizer, self->gemm->operands[ROLE_B]);
  self->next_b = stream_of_next_tile(vectorizer, self->gemm->operands[ROLE_B], 0);

  self->row = build_coarse_for(builder, rows.lo, rows.hi, build_i64(builder, self->block.rows));
  self->row_count =
      lesser(builder, difference(builder, rows.hi, self->row), build_i64(builder, self->block.rows));
  Op *row = count_to(builder, self->row_count);
  row_copy(self, row);
  if (self->shift) excess_compute(self, row);
  builder_leave(builder);
  self->square = build_coarse_for(builder, rounded_down(builder, self->columns.lo, self->side),
                                  self->columns.hi, build_i64(builder, self->side));
  self->wanted = (Interval){greater(builder, self->square, self->columns.lo),
                            lesser(builder, plus(builder, self->square, self->side), self->columns.hi)};
  blocks_choose(self, 1);
  edges_multiply(self);
  square_add(self);
  builder_leave(builder);
  builder_leave(builder);
}

void vectorize_thin_product(Vectorizer *vectorizer, const Op *gemm) {
  Builder *builder = vectorizer->builder;
  const Intrinsic *entry = gemm->as.product->intrinsic;
  Reach reach = product_reach(vectorizer, gemm, false);
  Lanewise self = {.vectorizer = vectorizer,
                   .builder = builder,
                   .gemm = gemm,
                   .entry = entry,
                   .sums = fragment_type(entry, ROLE_C),
                   .step = (int)(entry->n * entry->k),
                   .side = lanewise_square_side(entry),
                   .columns = reach.columns,
                   .depth = reach.depth,
                   .length = difference(builder, reach.depth.hi, reach.depth.lo)};
  const Element *taken = entry->operands[gemm->as.product->is_swapped ? ROLE_A : ROLE_B].element;
  if (taken != gemm->operands[ROLE_B]->type.element)
    self.shift = build_constant(builder, type_scalar(taken), UINT64_C(1) << (taken->bits - 1));
  for (Branch branch = branch_on(builder, reach.has_work); branch_next(&branch);)
    if (branch.is_taken) lanewise_emit(&self, reach.rows);
}
