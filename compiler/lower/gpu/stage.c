// A stage is filled in one of three ways. A computed operand is evaluated and written. A plain load is copied
// asynchronously: with no checks if one test shows that all of it is inside and aligned, and otherwise with a
// test for each chunk, which falls back on reading its elements.
#include "lower/gpu/stage.h"

#include "lower/gpu/access.h"
#include "lower/vectorize/bounds.h"

enum { LEAST_COPIED_BYTES = 4, UNROLLED_COPIES = 16 };

static int64_t piece_elements(const Stage *stage) {
  return MATRIX_ROW_BYTES / element_bytes(stage->element);
}

static int depth_axis(const Stage *stage) {
  return stage->fragment != ROLE_B;
}

Stage stage_plan(Threader *threader, const Op *gemm, int fragment) {
  const Op *tile = product_operand(gemm, fragment);
  const Distribution *held = product_distribution(gemm->as.product, fragment);
  Stage stage = {.tile = tile, .fragment = fragment, .element = tile->type.element};
  stage.spread = spread_for(threader, tile, NULL, (int)piece_elements(&stage));
  int64_t extents[] = {distribution_extent(held, 0), distribution_extent(held, 1)};
  if (fragment == FRAGMENT_CODES) {
    // They are read as u16, whatever their own element. Any bits will do past their end.
    if (stage.spread.axis != 1) stage.spread = spread_for(threader, tile, NULL, 1);
    stage.spread.axis = 1;
    extents[1] = int_max(tile->type.extents[1], int_ceil_div(extents[1] * CODE_DEPTH, stage.element->bits));
  } else {
    stage.depth = extents[depth_axis(&stage)];
  }
  stage.rows = extents[!stage.spread.axis];
  stage.columns = int_round_up(extents[stage.spread.axis], piece_elements(&stage));
  return stage;
}

// Rows that are shorter than the banks are wide share a permutation with those that they lie beside.
Op *stage_offset(Builder *builder, const Stage *stage, const Coordinate *at) {
  Coordinate row = at[!stage->spread.axis], column = at[stage->spread.axis];
  int64_t piece = piece_elements(stage);
  int64_t permuted = run_dividing(stage->columns / piece, MATRIX_ROWS);
  int64_t near_rows = row.fixed % MATRIX_ROWS, near_columns = column.fixed % (permuted * piece);
  Op *down = build_with(builder, OP_ADD, row.varying, near_rows);
  Op *key = build_with(builder, OP_MOD, build_with(builder, OP_DIV, down, MATRIX_ROWS / permuted), permuted);
  Op *across = build_binary(builder, OP_XOR, build_with(builder, OP_ADD, column.varying, near_columns),
                            build_with(builder, OP_MUL, key, piece));
  Op *near = sum(builder, build_with(builder, OP_MUL, down, stage->columns), across);
  return plus(builder, build_convert(builder, near, &element_i64),
              (row.fixed - near_rows) * stage->columns + column.fixed - near_columns);
}

const Op *tile_copied_load(const Threader *threader, const Op *tile) {
  const Op *load = tile->code == OP_TRANSPOSE ? tile->operands[0] : tile;
  if (load->code != OP_LOAD) return NULL;
  return region_is_shared(threader, load->operands[0]) || region_field_bits(load->operands[0]) ? NULL : load;
}

typedef struct Filling {
  const Stage *stage;
  const Op *load;      // null unless it is copied
  int bytes;           // of a chunk
  Op *corner, *stride; // of a source that needs no checks
} Filling;

static void chunk_write(Chunk *chunk, const Stage *stage, Op *value) {
  Builder *builder = chunk->threader->builder;
  build_op(builder, OP_WRITE, (Type){0},
           OPERANDS(stage->pointer, stage_offset(builder, stage, chunk->at), chunk_widen(chunk, value)),
           ATTRIBUTE(access.is_aligned, true));
}

static void chunk_copy(Chunk *chunk, const Filling *filling, Op *pointer, Op *offset) {
  Builder *builder = chunk->threader->builder;
  const Stage *stage = filling->stage;
  build_op(builder, OP_COPY, (Type){0},
           OPERANDS(stage->pointer, stage_offset(builder, stage, chunk->at), pointer, offset),
           ATTRIBUTE(bytes, filling->bytes));
}

static void visit_evaluating(Chunk *chunk, void *state) {
  const Stage *stage = ((const Filling *)state)->stage;
  chunk_write(chunk, stage, chunk_evaluate(chunk, stage->tile));
}

static void visit_checking(Chunk *chunk, void *state) {
  const Filling *filling = state;
  Builder *builder = chunk->threader->builder;
  bool is_transposed = filling->load != filling->stage->tile;
  Index position[MAX_RANK] = {chunk->position[is_transposed], chunk->position[!is_transposed]};
  Place place = region_place(&chunk->site, filling->load->operands[0], position);
  Op *can_copy = build_bool(builder, false);
  if (!place.offset->type.rank)
    can_copy = access_is_whole(builder, place.pointer, place.offset, place.mask, filling->bytes);
  for (Branch branch = branch_on(builder, can_copy); branch_next(&branch);) {
    if (branch.is_taken) {
      chunk_copy(chunk, filling, place.pointer, place.offset);
      continue;
    }
    Op *pad = vectorize_scalar(chunk->site.vectorizer, filling->load->operands[1]);
    chunk_write(chunk, filling->stage, place_read(&chunk->site, place, pad));
  }
}

static void visit_copying(Chunk *chunk, void *state) {
  const Filling *filling = state;
  Builder *builder = chunk->threader->builder;
  Coordinate row = chunk->at[!filling->stage->spread.axis], column = chunk->at[filling->stage->spread.axis];
  Op *own =
      sum(builder, product_of(builder, build_convert(builder, row.varying, &element_i64), filling->stride),
          build_convert(builder, column.varying, &element_i64));
  chunk_copy(chunk, filling, build_offset(builder, filling->corner, own),
             plus(builder, times(builder, filling->stride, row.fixed), column.fixed));
}

// Whether every chunk can be copied. Sets the corner and the stride, unless that is never so.
static Op *source_is_whole(Threader *threader, Filling *filling) {
  Builder *builder = threader->builder;
  const Op *region = filling->load->operands[0];
  int along = filling->stage->spread.axis != (filling->load != filling->stage->tile);
  Storage layout;
  if (!region_layout(&threader->vectorizer, region, &layout) || !op_equals(layout.strides[along], 1))
    return build_bool(builder, false);
  filling->corner = layout.pointer;
  filling->stride = layout.strides[!along];
  Bounds bounds = region_bounds(&threader->vectorizer, region);
  Op *is_whole = both(builder, bounds.exists,
                      access_is_whole(builder, layout.pointer, build_i64(builder, 0), NULL, filling->bytes));
  for (int axis = 0; axis < 2; axis++)
    is_whole = both(
        builder, is_whole,
        interval_covers(builder, bounds.box.axes[axis], interval_whole(builder, region->type.extents[axis])));
  Op *excess = build_with(builder, OP_AND, filling->stride, filling->stage->spread.width - 1);
  return both(builder, is_whole, build_with(builder, OP_EQ, excess, 0));
}

static void visit_padding(Chunk *chunk, void *state) {
  const Stage *stage = ((const Filling *)state)->stage;
  chunk->at[depth_axis(stage)].fixed += stage->tile->type.extents[depth_axis(stage)];
  chunk_write(chunk, stage, build_constant(chunk->threader->builder, type_scalar(stage->element), 0));
}

void stage_fill(Threader *threader, const Stage *stage) {
  Spread spread = stage->spread;
  Filling filling = {.stage = stage,
                     .load = tile_copied_load(threader, stage->tile),
                     .bytes = spread.width * element_bytes(stage->element)};
  if (!filling.load || filling.bytes < LEAST_COPIED_BYTES) {
    spread_visit(threader, &spread, visit_evaluating, &filling);
  } else {
    for (Branch branch = branch_on(threader->builder, source_is_whole(threader, &filling));
         branch_next(&branch);) {
      spread.is_unrolled =
          branch.is_taken && sweep_of(threader->builder, &spread, every_axis).count <= UNROLLED_COPIES;
      spread_visit(threader, &spread, branch.is_taken ? visit_copying : visit_checking, &filling);
    }
  }
  Type padding = stage->tile->type;
  padding.extents[depth_axis(stage)] = stage->depth - padding.extents[depth_axis(stage)];
  if (padding.extents[depth_axis(stage)] <= 0) return;
  spread = spread_coalesced(threader, padding, stage->spread.axis, 1);
  spread_visit(threader, &spread, visit_padding, &filling);
}

void stages_provide(Threader *threader, Stage *const *stages, int count) {
  Touches touches = 0;
  bool copies = false;
  for (int i = 0; i < count; i++) {
    stages[i]->pointer =
        shared_allocate(threader, stages[i]->tile, stages[i]->element, stage_count(stages[i]));
    touches |= WRITES_SHARED | touches_of_reading(threader, stages[i]->tile);
    copies |= tile_copied_load(threader, stages[i]->tile) != NULL;
  }
  threader_touch(threader, touches);
  for (int i = 0; i < count; i++) stage_fill(threader, stages[i]);
  if (!copies) return;
  build_op(threader->builder, OP_COMMIT, (Type){0}, 0, NULL, PLAIN);
  build_op(threader->builder, OP_AWAIT, (Type){0}, 0, NULL, ATTRIBUTE(groups, 0));
}
