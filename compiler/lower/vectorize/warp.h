// The inner function of a product: one register block, over all of K.
#pragma once

#include "lower/register_block.h"
#include "lower/vectorize/fetch.h"
#include "lower/vectorize/fragment.h"
#include "lower/vectorize/rows.h"

// One call can do a run of warps. Their addresses are then ready while the multipliers are still busy with
// the warp before, and a call for each would leave those idle for some fifty cycles.
typedef enum { RUN_NONE, RUN_DOWN, RUN_DOWN_LIST, RUN_ACROSS } RunDirection;

// All that its code depends on. It is compared as bytes.
typedef struct Warp {
  const Intrinsic *intrinsic;
  const Distribution *a, *b; // `a` is null if it is read by rows
  RegisterBlock block;
  int64_t run; // a RunDirection
  int64_t step_depths;
  int64_t a_stride; // between rows; 0 if each row has an address of its own
  int64_t c_stride;
  int64_t has_result;      // the sums go to another place than they came from
  int64_t has_bias;        // it can add one row to each of its own
  const Element *b_source; // if b is a row-major matrix with a stride of its own: its elements
  int64_t copies_b;        // it leaves a packed copy of such a b
  int64_t rows_ahead;      // if it streams long rows of such a b: how far ahead it prefetches them
  int64_t rows_in_a_burst; // of the next panel of such a b, which it can prefetch in each step
  Fetch fetches[2];        // by role: of the operands to come
} Warp;

// Rows that the warps down a panel prefetch, each its share. A burst may take a few more.
typedef struct LookAhead {
  Op *first, *stride, *rows, *share;
} LookAhead;

typedef struct WarpArguments {
  Op *a[MAX_BLOCK_ROWS], *b, *c;
  Op *result, *result_stride;
  Op *steps;
  Op *clear; // start from zero, and do not read c, if its fragments can be cleared
  Op *bias, *adds_bias;
  Op *count, *a_stride; // of a run
  RowList a_list;       // from its first row on, in place of `a`
  Op *b_stride, *b_copy;
  LookAhead ahead; // from this warp's share on
  FetchTurn turns[2];
} WarpArguments;

typedef struct WarpCall {
  Warp warp;
  WarpArguments arguments;
} WarpCall;

LookAhead look_ahead_after(Builder *builder, LookAhead ahead, Op *warps);

int warp_a_addresses(const Warp *warp);

void warp_call(Vectorizer *vectorizer, WarpCall call);
