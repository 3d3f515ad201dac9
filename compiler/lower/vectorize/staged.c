// The spread route for more than a few columns. One strip by all of them would load a value of B for each
// instruction, and loads would bound it. So several strips are spread onto a *stage* in the nearest cache,
// and the columns then pass over that a few at a time. Meanwhile the next stage's part of A is fetched.
#include "ir/intrinsic.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/streamed.h"
#include "lower/vectorize/warp.h"

enum { MAX_STRIPS = 4, SPARE_REGISTERS = 2, STAGES_IN_THE_CACHE = 3 };
enum { GROUPS_SPREAD_IN_A_STEP = 2, INSTRUCTIONS_IN_A_STEP = 128 };

typedef struct Stage {
  const SparseGrid *grid;
  int height; // in strips
  Op *spread; // depth by depth, a vector for each strip
  Op *sums;   // column by column and then the excess, likewise
  Op *row, *strips;
  Op *depth, *words;
  SparseOperands next; // the first strip of the next stage
} Stage;

static int stage_height(const SparseGrid *grid) {
  int registers = grid->vectorizer->lowering->target->vector_registers - SPARE_REGISTERS -
                  grid->product->intrinsic->temporaries;
  int64_t blocks = int_ceil_div(grid->gemm->operands[ROLE_C]->type.extents[0], grid->product->sparse.lanes);
  int height = MAX_STRIPS;
  while (height > 1 && (height > blocks || height * (STAGED_COLUMNS + 1) > registers)) height /= 2;
  return height;
}

static Op *strip_row(const Stage *stage, Op *first, Op *strip) {
  Builder *builder = stage->grid->builder;
  return sum(builder, first, times(builder, strip, stage->grid->product->sparse.lanes));
}

static Op *sums_address(const Stage *stage, Op *column, Op *strip) {
  Builder *builder = stage->grid->builder;
  Op *vector = sum(builder, times(builder, column, stage->height), strip);
  return build_offset(builder, stage->sums, times(builder, vector, stage->grid->product->sparse.lanes));
}

static Op *excess_address(const Stage *stage, Op *strip) {
  return sums_address(stage, build_i64(stage->grid->builder, stage->grid->product->sparse.columns), strip);
}

static void sums_copy(const Stage *stage, Op *to, Op *from) {
  Builder *builder = stage->grid->builder;
  build_write(builder, to, NULL, build_read(builder, strip_sums_type(stage->grid), from, NULL));
}

// Of the vector for a strip at one position of a step's group.
static Op *spread_offset(const Stage *stage, const Steps *steps, int group, int position, Op *strip) {
  Builder *builder = stage->grid->builder;
  Op *depth = plus(builder, times(builder, plus(builder, steps->group, group), GROUP_DEPTH), position);
  return times(builder, sum(builder, times(builder, depth, stage->height), strip),
               type_count(fragment_type(stage->grid->product->intrinsic, ROLE_B)));
}

static void stage_fill(const Stage *stage) {
  const SparseGrid *grid = stage->grid;
  Builder *builder = grid->builder;
  Op *index = build_coarse_for(builder, build_i64(builder, 0), stage->strips, build_i64(builder, 1));
  Strip strip = {.grid = grid,
                 .at = sparse_operands_at(grid, strip_row(stage, stage->row, index), grid->columns.position,
                                          stage->depth)};
  if (grid->product->sparse.is_shifted[ROLE_A]) {
    strip.excess = build_variable(builder, strip_sums_type(grid));
    sums_copy(stage, strip.excess, excess_address(stage, index));
  }
  Steps steps =
      steps_enter(grid, &strip.at.codes, stage->words, type_with_element(strip_sums_type(grid), &element_u32),
                  1, sparse_step_groups(grid, GROUPS_SPREAD_IN_A_STEP));
  strip_follow(&strip, &steps, 0);
  for (int group = 0; group < steps.groups; group++) {
    Op *positions[GROUP_DEPTH];
    strip_spread(&strip, group, positions);
    for (int position = 0; position < GROUP_DEPTH; position++)
      build_write(builder, stage->spread, spread_offset(stage, &steps, group, position, index),
                  positions[position]);
  }
  steps_leave(grid, &steps);
  if (strip.excess) sums_copy(stage, excess_address(stage, index), strip.excess);
  builder_leave(builder);
}

// The arguments of the warp that takes one pass over a stage.
enum {
  SPREAD,
  SUMS,
  B,
  WORDS,
  PASS,
  PASSES,
  NEXT_VALUES,
  NEXT_CODES,
  VALUES_STRIDE,
  CODES_STRIDE,
  ARGUMENT_COUNT
};

// The passes share out the strips.
static void next_stage_prefetch(const Stage *stage, const Steps *steps, Op *const *given) {
  Builder *builder = stage->grid->builder;
  Op *index = build_coarse_for(builder, given[PASS], build_i64(builder, stage->height), given[PASSES]);
  Strip next = {.grid = stage->grid, .word = steps->word, .group = steps->group};
  next.at.values =
      build_offset(builder, given[NEXT_VALUES], product_of(builder, index, given[VALUES_STRIDE]));
  next.at.codes = build_offset(builder, given[NEXT_CODES], product_of(builder, index, given[CODES_STRIDE]));
  strip_prefetch(&next, steps->groups, 0, 0, 2);
  builder_leave(builder);
}

// Strips that the last rows lack hold anything, and their sums are not used.
static void position_multiply(const Stage *stage, const Strip *strip, const Steps *steps, Op **sums,
                              int group, int position) {
  Builder *builder = stage->grid->builder;
  const Intrinsic *entry = stage->grid->product->intrinsic;
  Op *spread[MAX_STRIPS];
  for (int i = 0; i < stage->height; i++)
    spread[i] = build_read(builder, fragment_type(entry, ROLE_B), stage->spread,
                           spread_offset(stage, steps, group, position, build_i64(builder, i)));
  for (int column = 0; column < STAGED_COLUMNS; column++) {
    Op *b = strip_b(strip, fragment_type(entry, ROLE_A), group, position, column);
    for (int i = 0; i < stage->height; i++)
      sums_add(stage->grid, sums[column * stage->height + i], spread[i], b);
  }
}

static void warp_body(const SparseGrid *grid, int height, Op *const *given) {
  Builder *builder = grid->builder;
  Stage stage = {.grid = grid, .height = height, .spread = given[SPREAD], .sums = given[SUMS]};
  int count = STAGED_COLUMNS * height;
  Op *sums[STAGED_COLUMNS * MAX_STRIPS], *homes[STAGED_COLUMNS * MAX_STRIPS];
  for (int i = 0; i < count; i++) {
    sums[i] = build_variable(builder, strip_sums_type(grid));
    homes[i] = sums_address(&stage, build_i64(builder, i / height), build_i64(builder, i % height));
    sums_copy(&stage, sums[i], homes[i]);
  }
  Steps steps = steps_enter(grid, NULL, given[WORDS], type_scalar(&element_u32), 0,
                            sparse_step_groups(grid, INSTRUCTIONS_IN_A_STEP / (GROUP_DEPTH * count)));
  Strip strip = {.grid = grid, .at.b = given[B], .word = steps.word, .group = steps.group};
  next_stage_prefetch(&stage, &steps, given);
  for (int group = 0; group < steps.groups; group++)
    for (int position = 0; position < GROUP_DEPTH; position++)
      position_multiply(&stage, &strip, &steps, sums, group, position);
  steps_leave(grid, &steps);
  for (int i = 0; i < count; i++) sums_copy(&stage, homes[i], sums[i]);
}

static void stage_multiply(const Stage *stage) {
  const SparseGrid *grid = stage->grid;
  Builder *builder = grid->builder;
  Op *zero = build_i64(builder, 0);
  Op *passes = quotient(builder, plus(builder, grid->columns.count, STAGED_COLUMNS - 1), STAGED_COLUMNS);
  Op *pass = build_coarse_for(builder, zero, passes, build_i64(builder, 1));
  Op *column = times(builder, pass, STAGED_COLUMNS);
  Op *arguments[ARGUMENT_COUNT] = {stage->spread, [WORDS] = stage->words, pass,
                                   passes,        stage->next.values,     stage->next.codes};
  arguments[SUMS] = sums_address(stage, column, zero);
  arguments[B] =
      sparse_operands_at(grid, stage->row, sum(builder, grid->columns.position, column), stage->depth).b;
  arguments[VALUES_STRIDE] = build_i64(builder, sparse_block_size(grid, ROLE_A));
  arguments[CODES_STRIDE] = build_i64(builder, sparse_block_size(grid, OPERAND_CODES));
  Builder own;
  SparseGrid inner = warp_enter(grid, &own, stage->height, STAGED_COLUMNS, arguments, ARGUMENT_COUNT);
  warp_body(&inner, stage->height, arguments);
  warp_leave(&inner);
  builder_leave(builder);
}

static void stage_finish(const Stage *stage) {
  const SparseGrid *grid = stage->grid;
  Builder *builder = grid->builder;
  Op *zero = build_i64(builder, 0);
  Op *strip = build_coarse_for(builder, zero, stage->strips, build_i64(builder, 1));
  Op *excess = build_read(builder, strip_sums_type(grid), excess_address(stage, strip), NULL);
  Op *column = build_coarse_for(builder, zero, grid->columns.count, build_i64(builder, STAGED_COLUMNS));
  Op *sums[STAGED_COLUMNS];
  for (int i = 0; i < STAGED_COLUMNS; i++) {
    Op *total = build_read(builder, excess->type, sums_address(stage, plus(builder, column, i), strip), NULL);
    sums[i] = difference(builder, total, excess);
  }
  strip_finish(grid, strip_row(stage, stage->row, strip), sum(builder, grid->columns.position, column), sums,
               STAGED_COLUMNS);
  builder_leave(builder);
  builder_leave(builder);
}

// Enters the loop over the stages of the current rows.
static void depths_enter(Stage *stage, int64_t deepest) {
  const SparseGrid *grid = stage->grid;
  Builder *builder = grid->builder;
  stage->depth = build_coarse_for(builder, grid->depth.lo, grid->depth.hi, build_i64(builder, deepest));
  Op *end = plus(builder, stage->depth, deepest);
  stage->words =
      quotient(builder, difference(builder, lesser(builder, end, grid->depth.hi), stage->depth), WORD_DEPTH);
  Op *goes_on = is_below(builder, end, grid->depth.hi);
  Op *row = build_select(builder, goes_on, stage->row, strip_row(stage, stage->row, stage->strips));
  stage->next = sparse_operands_at(grid, row, grid->columns.position,
                                   build_select(builder, goes_on, end, grid->depth.lo));
}

void staged_emit(const SparseGrid *grid) {
  Builder *builder = grid->builder;
  const SparsePlan *plan = &grid->product->sparse;
  const Element *element = grid->product->intrinsic->operands[ROLE_B].element;
  Stage stage = {.grid = grid, .height = stage_height(grid)};
  int64_t rows = stage.height * plan->lanes, sums = rows * (plan->columns + 1);
  int64_t room = grid->vectorizer->lowering->target->l1_bytes / STAGES_IN_THE_CACHE / element_bytes(element);
  int64_t deepest = int_max(room / rows / WORD_DEPTH, 1) * WORD_DEPTH;
  stage.spread = storage_allocate(grid->vectorizer, element, rows * deepest);
  stage.sums = storage_allocate(grid->vectorizer, strip_sums_type(grid).element, sums);

  stage.row = build_coarse_for(builder, grid->rows.lo, grid->rows.hi, build_i64(builder, rows));
  stage.strips = quotient(
      builder, lesser(builder, difference(builder, grid->rows.hi, stage.row), build_i64(builder, rows)),
      plan->lanes);
  build_write(builder, stage.sums,
              build_counted_for(builder, build_i64(builder, 0), build_i64(builder, sums), plan->lanes),
              build_constant(builder, strip_sums_type(grid), 0));
  builder_leave(builder);
  depths_enter(&stage, deepest);
  stage_fill(&stage);
  stage_multiply(&stage);
  builder_leave(builder);
  stage_finish(&stage);
  builder_leave(builder);
}
