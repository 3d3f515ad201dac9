// The caller's arguments, checked and with their defaults filled in. Nothing here reads the matrices.
#pragma once

#include "sparse/common.h"

// A dense matrix whose rows or else whose columns are contiguous, `ld` elements apart.
typedef struct Layout {
  int64_t ld;
  bool by_rows;
} Layout;

typedef struct Problem {
  const tile_spmm_args *args;
  int64_t m, n, k;
  Layout b, c; // of op(B) and of C
} Problem;

tile_status problem_check(const tile_spmm_args *args, Problem *problem);
