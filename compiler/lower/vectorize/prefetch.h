// What a product prefetches while it multiplies, so that the next pack finds its source in the cache.
#pragma once

#include "lower/vectorize/vectorizer.h"

// Rows of memory, in bytes.
typedef struct Stream {
  Op *first; // a *u8
  Op *stride, *rows;
  int64_t most_rows, row_bytes;
} Stream;

// The rows of a buffer that `tile` will load when the loops around the builder next reach it; empty if
// it has none, or they will be the same.
Stream stream_of_next_tile(Vectorizer *vectorizer, const Op *tile);

// The address of a row, or `spare` past the last one: to prefetch from an unmapped page is slow.
Op *stream_row(Builder *builder, const Stream *stream, Op *row, Op *spare);
