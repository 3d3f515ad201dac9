// The second route of a dense product, for tiles of a few rows whose b is contiguous along K.
#pragma once

#include "lower/adapt.h"
#include "lower/lower.h"

typedef struct ThinPlanner {
  const Lowering *lowering;
  IntrinsicList entries;
  const Range *ranges;
  int *uses;          // by id
  bool *reads_packed; // likewise
} ThinPlanner;

ThinPlanner thin_planner_new(const Lowering *lowering, const Function *function, IntrinsicList entries,
                             const Range *ranges);

// Builds what replaces `gemm`: an OP_GEMM_THIN where that pays, and what adapt_gemm makes of `wide`
// elsewhere.
void thin_route(const ThinPlanner *planner, Rewriter *rewriter, const Op *gemm, const Match *wide);
