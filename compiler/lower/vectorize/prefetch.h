// Fetches what a loop will want next time round, while it computes on what it has.
#pragma once

#include "lower/vectorize/site.h"

enum { CACHE_LINE_BYTES = 64 };

// Rows of memory, in bytes.
typedef struct Stream {
  Op *first; // a *u8
  Op *stride, *rows;
  int64_t most_rows, row_bytes;
  bool is_transposed; // they are the tile's columns
} Stream;

// The rows of a buffer that a tile loads; empty if it has none.
Stream stream_of_tile(Vectorizer *vectorizer, const Op *tile);

// The rows of a buffer that `tile` will load when the loops around the builder next reach it; empty if
// it has none, or they will be the same. They are those of its pack, if that is likely to be kept. Contiguous
// memory is cut into rows of `warp_bytes`, which is what one warp can prefetch.
Stream stream_of_next_tile(Vectorizer *vectorizer, const Op *tile, int64_t warp_bytes);

// The address of a row, or `spare` past the last one: to prefetch from an unmapped page is slow.
Op *stream_row(Builder *builder, const Stream *stream, Op *row, Op *spare);

// Of a kernel's passes over one row, few should prefetch the next: those with math, behind which prefetches
// hide, or else the last reduction, which neither waits for this row nor has stores to compete with.
void prefetch_note_pass(Vectorizer *vectorizer, const Op *op); // for each old operation, in order
bool load_prefetches(const Site *site, const Op *load);

// While math fills a local row, prefetches the place that the row will be stored to. The store itself is too
// light to hide its misses.
void local_prefetch_destination(Site *site, const Op *local, const Index *position);

// Prefetches a vector's counterpart in the next iteration of the `parallel`, if the region is one row of a
// buffer and the site streams. The processor's own prefetcher stops at each page, and between passes.
void place_prefetch_next_task(Site *site, const Op *region, Place place);
