// The inner function of a product: one register block, over all of K.
#pragma once

#include "lower/register_block.h"
#include "lower/vectorize/fetch.h"

// All that its code depends on. It is compared as bytes.
typedef struct Warp {
  const Intrinsic *intrinsic;
  const Distribution *a, *b; // `a` is null if it is read by rows
  RegisterBlock block;
  int64_t step_depths;
  int64_t a_stride; // between rows; 0 if each row has an address of its own
  int64_t c_stride;
  int64_t has_result;       // the sums go to another place than they came from
  int64_t has_bias;         // it can add one row to each of its own
  int64_t b_is_strided;     // b is a row-major matrix with a stride of its own
  const Element *b_source;  // the elements of such a b, which it converts
  int64_t copies_b;         // it leaves a packed copy of such a b
  int64_t looks_ahead;      // it prefetches rows of such a b that a later warp will take
  int64_t fetched_lines[2]; // by role: of the operands to come, in each step
} Warp;

typedef struct WarpArguments {
  Op *a[MAX_BLOCK_ROWS], *b, *c;
  Op *result, *result_stride;
  Op *steps;
  Op *clear; // start from zero, and do not read c
  Op *bias, *adds_bias;
  Op *b_stride, *b_copy;
  Op *ahead, *ahead_stride, *rows_ahead; // to prefetch; it may take up to a step's worth more
  FetchShare fetches[2];
} WarpArguments;

int warp_a_addresses(const Warp *warp);

void warp_call(Vectorizer *vectorizer, const Warp *warp, WarpArguments arguments);

// Whether it heeds `clear`.
bool warp_can_clear(const Intrinsic *intrinsic);

// A fragment is one operand of one instruction. Those of c are moved from and to rows of a matrix.
Type fragment_type(const Intrinsic *intrinsic, Role role);
Op *fragment_read_sums(Builder *builder, const Warp *warp, Op *pointer);
void fragment_write_sums(Builder *builder, const Intrinsic *intrinsic, Op *pointer, Op *stride, Op *fragment);
Op *fragments_multiply(Builder *builder, const Intrinsic *intrinsic, Op *a, Op *b, Op *c);
