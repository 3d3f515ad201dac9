// NumPy's .npy format, versions 1 to 3.
#pragma once

#include "ir/type.h"

typedef struct NpyArray {
  const Element *element;
  int rank;
  int64_t extents[MAX_RANK];
  int64_t count;
  const char *data; // row-major, in this machine's byte order, with no promise of alignment
} NpyArray;

// Null, or what is wrong with the file, worded to follow its name. The array may point into `bytes`.
const char *npy_parse(Arena *arena, const char *bytes, size_t length, NpyArray *array);

// What comes before the data.
void npy_print_header(Text *text, const Element *element, int rank, const int64_t *extents);

// The type that holds `element` in a file: itself, except that NumPy has no bf16.
const Element *npy_storage(const Element *element);

const char *npy_type_name(Arena *arena, const Element *element);            // "float32"
const char *npy_shape_name(Arena *arena, int rank, const int64_t *extents); // "(3, 4)"
