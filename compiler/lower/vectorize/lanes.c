#include "lower/vectorize/lanes.h"

Op *lanes_slice(Builder *builder, Op *vector, int first, int count, Op *filler) {
  int width = (int)vector->type.extents[0];
  int *lanes = ARENA_ARRAY(&builder->context->arena, int, count);
  for (int lane = 0; lane < count; lane++)
    lanes[lane] = first + lane >= 0 && first + lane < width ? first + lane : width;
  return build_shuffle(builder, vector, filler ? build_broadcast(builder, filler, vector->type) : vector,
                       count, lanes);
}

// Each vector that has some of the elements is shuffled into place and blended in.
Op *lanes_pick(Builder *builder, Op *const *vectors, int count, const int *picks) {
  int width = (int)vectors[0]->type.extents[0];
  int *lanes = ARENA_ARRAY(&builder->context->arena, int, count);
  bool *is_done = ARENA_ARRAY(&builder->context->arena, bool, count);
  Op *result = NULL;
  for (int first = 0; first < count; first++) {
    if (is_done[first]) continue;
    int source = picks[first] / width;
    for (int lane = 0; lane < count; lane++) lanes[lane] = picks[lane] % width;
    Op *placed = build_shuffle(builder, vectors[source], vectors[source], count, lanes);
    for (int lane = 0; lane < count; lane++) {
      is_done[lane] |= picks[lane] / width == source;
      lanes[lane] = picks[lane] / width == source ? count + lane : lane;
    }
    result = result ? build_shuffle(builder, result, placed, count, lanes) : placed;
  }
  return result;
}

// Pins the vectors between the rounds of a deep network of small elements. LLVM would search through all of
// it for shorter ways, which takes longer than the rest of a kernel and finds none.
static void lanes_settle(Builder *builder, Op **vectors, int count) {
  enum { LEAST_DEEP_COUNT = 8 };
  if (count < LEAST_DEEP_COUNT || vectors[0]->type.element->bits >= element_u32.bits) return;
  for (int i = 0; i < count; i++) {
    Op *variable = build_variable(builder, vectors[i]->type);
    build_write(builder, variable, NULL, vectors[i]);
    vectors[i] = build_op(builder, OP_READ, vectors[i]->type, OPERANDS(variable, build_i64(builder, 0)),
                          ATTRIBUTE(access.is_pinned, true));
  }
}

// A square is transposed by swapping blocks across its diagonal, of half the size each time. No element
// moves further than it must, which suits processors whose shuffles are slow across a vector's halves.
static void lanes_transpose(Builder *builder, Op **vectors, int count, int granule) {
  int width = count * granule;
  int *low = ARENA_ARRAY(&builder->context->arena, int, width);
  int *high = ARENA_ARRAY(&builder->context->arena, int, width);
  for (int distance = count / 2; distance; distance /= 2) {
    lanes_settle(builder, vectors, count);
    int block = distance * granule;
    for (int lane = 0; lane < width; lane++) {
      low[lane] = lane / block % 2 ? width + lane - block : lane;
      high[lane] = low[lane] + block;
    }
    for (int row = 0; row < count; row++) {
      if (row & distance) continue;
      Op *upper = vectors[row];
      vectors[row] = build_shuffle(builder, upper, vectors[row + distance], width, low);
      vectors[row + distance] = build_shuffle(builder, upper, vectors[row + distance], width, high);
    }
  }
}

// Any other shape takes perfect shuffles: each moves the top bit of a granule's number to the bottom.
void lanes_interleave(Builder *builder, Op **vectors, int count, int granule) {
  Arena *arena = &builder->context->arena;
  int width = (int)vectors[0]->type.extents[0];
  if (width == granule || count == 1) return;
  if (width == count * granule) {
    lanes_transpose(builder, vectors, count, granule);
    return;
  }
  int *zipped = ARENA_ARRAY(arena, int, 2 * width);
  for (int lane = 0; lane < 2 * width; lane++)
    zipped[lane] = lane / granule % 2 * width + lane / granule / 2 * granule + lane % granule;
  for (int done = 1; done < count; done *= 2) {
    lanes_settle(builder, vectors, count);
    Op **before = (Op **)arena_copy(arena, (const void *)vectors, (size_t)count * sizeof(Op *));
    for (int i = 0; i < count; i++)
      vectors[i] = build_shuffle(builder, before[i / 2], before[i / 2 + count / 2], width,
                                 i % 2 ? zipped + width : zipped);
  }
}
