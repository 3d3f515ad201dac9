// What a product prefetches while it multiplies, so that the next pack finds its source in the cache.
#pragma once

#include "lower/vectorize/vectorizer.h"

// Rows of memory, in bytes.
typedef struct Stream {
  Op *first; // a *u8
  Op *stride, *rows;
  int64_t most_rows, row_bytes;
} Stream;

Stream stream_of_rows(Builder *builder, Op *first, Op *stride, Op *rows, int64_t most_rows,
                      int64_t row_length);

// What `tile` will load in the next iteration of the loop that the builder is in. False if it has no
// rows in a buffer, or they will be the same.
bool stream_of_next_tile(Vectorizer *vectorizer, const Op *tile, Stream *stream);

// The address of a row, or `spare` past the last one: to prefetch from an unmapped page is slow.
Op *stream_row(Builder *builder, const Stream *stream, Op *row, Op *spare);
