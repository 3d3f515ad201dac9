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
  int64_t a_stride; // between rows; 0 if only the argument knows
  int64_t c_stride;
  // While it multiplies, it prefetches from each of some addresses on, this many bytes further each step.
  int64_t stream_count, stream_bytes[MAX_STREAMS];
} Warp;

typedef enum { WARP_A, WARP_A_STRIDE, WARP_B, WARP_C, WARP_STEPS, WARP_CLEAR, WARP_STREAMS } WarpArgument;

const Function *warp_function(Vectorizer *vectorizer, const Warp *warp);

// Whether it can start from zero, and not read c, when its argument WARP_CLEAR says so.
bool warp_can_clear(const Intrinsic *intrinsic);
