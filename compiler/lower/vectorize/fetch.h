// Deals a stream among a product's warps, which prefetch a line or two of it in each step. A warp adds
// offsets from a small table to one address, so a few instructions serve rows of any length and stride.
#pragma once

#include "lower/vectorize/prefetch.h"

typedef struct Fetch {
  int64_t lines;   // in a step; 0 if there is nothing to fetch
  int64_t entries; // in a call of a warp
  int64_t rows;    // in a call
  int64_t pieces;  // calls for a row
} Fetch;

// For `calls` warps of `steps` each to fetch `rows` of the stream, if they can.
Fetch fetch_plan(const Stream *stream, int64_t rows, int64_t steps, int64_t calls);

// The table: an i32 for each entry, and then as many zeros.
Op *fetch_offsets(Vectorizer *vectorizer, const Fetch *fetch, const Stream *stream);

// A warp's place among those that fetch a stream. Those from 0 to `end` have a share.
typedef struct FetchTurn {
  Op *first, *stride, *offsets;
  Op *number, *end;
} FetchTurn;

FetchTurn fetch_first_turn(Builder *builder, const Fetch *fetch, const Stream *stream, Op *offsets);

typedef struct FetchShare {
  Op *first, *offsets;
} FetchShare;

// A warp that has none fetches `spare` again and again: to prefetch from an unmapped page is slow.
FetchShare fetch_share(Builder *builder, const Fetch *fetch, FetchTurn turn, Op *spare);
