// The inner function of a product: one register block, over all of K.
#pragma once

#include "lower/register_block.h"
#include "lower/vectorize/vectorizer.h"

enum { MAX_STREAMS = 4 };

// All that its code depends on. It is compared as bytes.
typedef struct Warp {
  const Intrinsic *intrinsic;
  const Distribution *a, *b; // `a` is null if it is read by rows
  RegisterBlock block;
  int64_t k_pack;
  int64_t a_stride; // between rows; 0 if each row has an address of its own
  int64_t c_stride;
  int64_t has_result; // the sums go to another place than they came from
  // While it multiplies, it prefetches from each of some addresses on, this many bytes further each step.
  int64_t stream_count, stream_bytes[MAX_STREAMS];
} Warp;

typedef struct WarpArguments {
  Op *a[MAX_BLOCK_ROWS], *b, *c;
  Op *result, *result_stride;
  Op *steps;
  Op *clear; // start from zero, and do not read c
  Op *streams[MAX_STREAMS];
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
