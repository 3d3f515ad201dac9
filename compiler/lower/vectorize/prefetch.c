#include "lower/vectorize/prefetch.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"

enum { MAX_RECOMPUTED = 400 };

static Op *as_bytes(Builder *builder, Op *pointer) {
  return build_op(builder, OP_BITCAST, type_pointer(&element_u8), OPERANDS(pointer), PLAIN);
}

Stream stream_of_rows(Builder *builder, Op *first, Op *stride, Op *rows, int64_t most_rows,
                      int64_t row_length) {
  int bytes = element_bytes(first->type.element);
  return (Stream){as_bytes(builder, first), times(builder, stride, bytes), rows, most_rows,
                  row_length * bytes};
}

Op *stream_row(Builder *builder, const Stream *stream, Op *row, Op *spare) {
  Op *address = build_offset(builder, stream->first, product_of(builder, row, stream->stride));
  return build_select(builder, is_below(builder, row, stream->rows), address, as_bytes(builder, spare));
}

// A guess at a value in the loop's next iteration: only arithmetic is done again. A wrong guess is harmless.
static Op *value_next(Builder *builder, Op *value, const Op *loop, int *budget) {
  if (value == loop->blocks[0]->arguments.items[0]) return sum(builder, value, loop->operands[2]);
  if (!block_contains(loop->blocks[0], value->parent) || !op_has(value, TRAIT_PURE) || --*budget < 0)
    return value;
  Op *operands[3] = {0};
  for (int i = 0; i < value->operand_count; i++)
    operands[i] = value_next(builder, value->operands[i], loop, budget);
  return build_op(builder, value->code, value->type, value->operand_count, operands, value->as);
}

// The first load of a buffer in a tile's recipe that has the tile's own size.
static const Op *main_region(const Op *tile) {
  if (tile->code == OP_LOAD)
    return tile->type.rank == 2 && region_root(tile->operands[0])->code != OP_LOCAL ? tile->operands[0]
                                                                                    : NULL;
  const Op *region = NULL;
  for (int i = 0; !region && tile->code != OP_BROADCAST && i < tile->operand_count; i++)
    if (type_is_tile(tile->operands[i]->type)) region = main_region(tile->operands[i]);
  return region;
}

bool stream_of_next_tile(Vectorizer *vectorizer, const Op *tile, Stream *stream) {
  Builder *builder = vectorizer->builder;
  const Op *loop = builder->block->owner;
  while (loop && loop->code == OP_IF) loop = loop->parent->owner;
  const Op *region = main_region(tile);
  Storage layout;
  if (!loop || loop->code != OP_FOR || !region || !region_layout(vectorizer, region, &layout)) return false;
  int along = op_equals(layout.strides[1], 1);
  int budget = MAX_RECOMPUTED;
  Op *first = value_next(builder, layout.pointer, loop, &budget);
  if (first == layout.pointer || !op_equals(layout.strides[along], 1)) return false;

  Box box = region_bounds(vectorizer, region).box;
  Op *rows = value_next(builder, box.axes[1 - along].hi, loop, &budget);
  Op *has_columns =
      is_below(builder, build_i64(builder, 0), value_next(builder, box.axes[along].hi, loop, &budget));
  *stream = stream_of_rows(builder, first, layout.strides[1 - along],
                           build_select(builder, has_columns, rows, build_i64(builder, 0)),
                           region->type.extents[1 - along], region->type.extents[along]);
  return true;
}
