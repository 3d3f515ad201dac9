// The 2:4 form of a matrix. Elements are compared and moved as bits, so one routine serves every type and
// changes no value. It calls no kernel, which lets tilec link it for `tilec compress`.
#include "sparse/common.h"

#include <string.h>

enum { GROUP = 4, KEPT = 2, CODE_BITS = 4, CODE_MASK = 15, FIRST_TWO = 0x4 };

typedef struct Shape {
  const Dtype *dtype;
  int64_t groups; // in all
  int64_t row_groups, row_metadata_bytes;
} Shape;

// Leaves `shape` alone if the matrix is empty.
static tile_status shape_check(tile_dtype dtype, int64_t rows, int64_t cols, bool has_pointers,
                               Shape *shape) {
  const Dtype *described = dtype_describe(dtype);
  int64_t bytes;
  if (!described) return argument_error("the dtype %d is no tile_dtype", (int)dtype);
  if (rows < 0 || cols < 0)
    return argument_error("the matrix is %" PRId64 " x %" PRId64 ", and a size cannot be negative", rows,
                          cols);
  if (cols % GROUP)
    return argument_error("the matrix has %" PRId64 " columns, which is no multiple of 4", cols);
  if (__builtin_mul_overflow(rows, cols, &bytes) || __builtin_mul_overflow(bytes, described->bytes, &bytes))
    return argument_error("the matrix is so large that its size in bytes overflows");
  if (!bytes) return TILE_OK;
  if (!has_pointers) return argument_error("dense, values or metadata is a null pointer");
  *shape = (Shape){described, rows * cols / GROUP, cols / GROUP, (cols / GROUP + 1) / 2};
  return TILE_OK;
}

static uint64_t bits_load(const Dtype *dtype, const void *array, int64_t index) {
  union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
  } bits;
  const char *element = (const char *)array + index * dtype->bytes;
  switch (dtype->bytes) {
  case 1: memcpy(&bits, element, 1); return bits.u8;
  case 2: memcpy(&bits, element, 2); return bits.u16;
  case 4: memcpy(&bits, element, 4); return bits.u32;
  default: memcpy(&bits, element, 8); return bits.u64;
  }
}

static void element_copy(const Dtype *dtype, void *to, int64_t to_index, const void *from,
                         int64_t from_index) {
  memcpy((char *)to + to_index * dtype->bytes, (const char *)from + from_index * dtype->bytes, dtype->bytes);
}

// Without their signs, floats are ordered as their bits are, with NaNs last.
static uint64_t magnitude(const Dtype *dtype, uint64_t bits) {
  uint64_t sign = (uint64_t)1 << (8 * dtype->bytes - 1);
  if (dtype->kind == DTYPE_UNSIGNED || !(bits & sign)) return bits;
  return dtype->kind == DTYPE_FLOAT ? bits - sign : sign - (bits - sign);
}

static int count_nonzeros(const Dtype *dtype, const void *array, int64_t first, int count) {
  int nonzeros = 0;
  for (int i = 0; i < count; i++) nonzeros += magnitude(dtype, bits_load(dtype, array, first + i)) != 0;
  return nonzeros;
}

// A negative zero outranks a plain one, so that it comes back when there is room for it.
static bool outranks(const Dtype *dtype, uint64_t a, uint64_t b) {
  return magnitude(dtype, a) > magnitude(dtype, b) || (a && !b);
}

static int group_choose_code(const Dtype *dtype, const void *dense, int64_t group) {
  uint64_t bits[GROUP];
  for (int i = 0; i < GROUP; i++) bits[i] = bits_load(dtype, dense, group * GROUP + i);
  int best = outranks(dtype, bits[1], bits[0]), next = 1 - best;
  for (int i = KEPT; i < GROUP; i++) {
    if (outranks(dtype, bits[i], bits[best])) {
      next = best;
      best = i;
    } else if (outranks(dtype, bits[i], bits[next])) {
      next = i;
    }
  }
  return best < next ? best | next << 2 : next | best << 2;
}

static int64_t code_byte(const Shape *shape, int64_t group) {
  return group / shape->row_groups * shape->row_metadata_bytes + group % shape->row_groups / 2;
}

static bool code_is_high(const Shape *shape, int64_t group) {
  return group % shape->row_groups % 2;
}

static int code_load(const Shape *shape, const uint8_t *metadata, int64_t group) {
  return metadata[code_byte(shape, group)] >> code_is_high(shape, group) * CODE_BITS & CODE_MASK;
}

// The half byte after an odd row's last group holds a legal code too.
static void code_store(const Shape *shape, uint8_t *metadata, int64_t group, int code) {
  uint8_t *byte = &metadata[code_byte(shape, group)];
  *byte =
      code_is_high(shape, group) ? (*byte & CODE_MASK) | code << CODE_BITS : code | FIRST_TWO << CODE_BITS;
}

static tile_status group_error(const Shape *shape, int64_t group, const char *fault) {
  int64_t in_row = group % shape->row_groups;
  return argument_error("row %" PRId64 ", group %" PRId64 " (columns %" PRId64 " to %" PRId64 ") %s",
                        group / shape->row_groups, in_row, in_row * GROUP, in_row * GROUP + GROUP - 1, fault);
}

tile_status tile_2of4_compress(tile_dtype dtype, int64_t rows, int64_t cols, const void *dense, void *values,
                               uint8_t *metadata, bool prune) {
  Shape shape = {0};
  tile_status status = shape_check(dtype, rows, cols, dense && values && metadata, &shape);
  if (status != TILE_OK || !shape.groups) return status;
  for (int64_t group = 0; !prune && group < shape.groups; group++)
    if (count_nonzeros(shape.dtype, dense, group * GROUP, GROUP) > KEPT)
      return group_error(&shape, group, "has more than two non-zeros");

  for (int64_t group = 0; group < shape.groups; group++) {
    int code = group_choose_code(shape.dtype, dense, group);
    element_copy(shape.dtype, values, group * KEPT, dense, group * GROUP + (code & 3));
    element_copy(shape.dtype, values, group * KEPT + 1, dense, group * GROUP + (code >> 2));
    code_store(&shape, metadata, group, code);
  }
  return TILE_OK;
}

static bool code_is_legal(int code) {
  return (code & 3) < code >> 2;
}

tile_status tile_2of4_decompress(tile_dtype dtype, int64_t rows, int64_t cols, const void *values,
                                 const uint8_t *metadata, void *dense) {
  Shape shape = {0};
  tile_status status = shape_check(dtype, rows, cols, dense && values && metadata, &shape);
  if (status != TILE_OK || !shape.groups) return status;
  for (int64_t group = 0; group < shape.groups; group++)
    if (!code_is_legal(code_load(&shape, metadata, group)) &&
        count_nonzeros(shape.dtype, values, group * KEPT, KEPT))
      return group_error(&shape, group, "has an illegal code: its second position is not after its first");

  memset(dense, 0, shape.groups * GROUP * shape.dtype->bytes);
  for (int64_t group = 0; group < shape.groups; group++) {
    int code = code_load(&shape, metadata, group);
    element_copy(shape.dtype, dense, group * GROUP + (code & 3), values, group * KEPT);
    element_copy(shape.dtype, dense, group * GROUP + (code >> 2), values, group * KEPT + 1);
  }
  return TILE_OK;
}
