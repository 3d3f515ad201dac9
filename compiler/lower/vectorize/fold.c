#include "lower/vectorize/fold.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/lanes.h"

enum { SMALLEST_SIDE = 4, LARGEST_SIDE = 16 };

Op *fold_to_width(Builder *builder, Fold fold, Op *vector, int width) {
  while (vector->type.extents[0] > width) {
    int half = (int)int_power_of_two_above(int_ceil_div(vector->type.extents[0], width)) / 2 * width;
    vector = build_binary(builder, fold.code, lanes_slice(builder, vector, 0, half, fold.identity),
                          lanes_slice(builder, vector, half, half, fold.identity));
  }
  return lanes_slice(builder, vector, 0, width, fold.identity);
}

int fold_square_side(int64_t rows, int width) {
  int side = LARGEST_SIDE;
  while (side > rows || side > width) side /= 2;
  return side >= SMALLEST_SIDE ? side : 0;
}

// Blocks of `distance` lanes come from a and b in turn, each as the fold of two of their blocks.
static Op *fold_pair(Builder *builder, Fold fold, Op *a, Op *b, int distance) {
  int side = (int)a->type.extents[0];
  int *low = ARENA_ARRAY(&builder->context->arena, int, side);
  int *high = ARENA_ARRAY(&builder->context->arena, int, side);
  for (int lane = 0; lane < side; lane++) {
    low[lane] = lane & distance ? side + lane - distance : lane;
    high[lane] = low[lane] + distance;
  }
  return build_binary(builder, fold.code, build_shuffle(builder, a, b, side, low),
                      build_shuffle(builder, a, b, side, high));
}

Op *fold_square(Builder *builder, Fold fold, Op *vectors, int64_t width, Op *first, int side) {
  Op **square = ARENA_ARRAY(&builder->context->arena, Op *, side);
  for (int row = 0; row < side; row++) {
    Op *vector = build_read(builder, type_vector(vectors->type.element, width), vectors,
                            plus(builder, times(builder, first, width), row * width));
    square[row] = fold_to_width(builder, fold, vector, side);
  }
  for (int distance = side / 2; distance; distance /= 2)
    for (int row = 0; row < distance; row++)
      square[row] = fold_pair(builder, fold, square[row], square[row + distance], distance);
  return square[0];
}

// The last square moves back to end with the last row.
void fold_squares(Builder *builder, Fold fold, Op *vectors, int side, Interval wanted, int64_t rows,
                  Op *results) {
  Op *first = lesser(builder, build_counted_for(builder, wanted.lo, wanted.hi, side),
                     build_i64(builder, rows - side));
  build_write(builder, results, first, fold_square(builder, fold, vectors, side, first, side));
  builder_leave(builder);
}
