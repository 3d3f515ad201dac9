// A plan says in what order rows are multiplied, and which of them make up one task.
//
// Its unit is the piece: a row, or a part of a long one. Where rows are split depends on their lengths
// alone, and a split row's partial sums are added in order, so threads cannot change a result. Short
// rows are sorted by length among their neighbours, which makes the end of each one's loop predictable and
// still keeps A and C in the cache. Then the pieces are dealt into bins of about equal work.
//
// If A is dense enough, its columns are divided into stages, each of about as many rows of B as the first
// cache holds. A kernel may take all of a bin's pieces through one stage before the next. A piece is only
// cut, never reordered, so its sum is the same either way, and unsorted columns merely gain nothing.
#pragma once

#include "sparse/common.h"

typedef struct Piece {
  int32_t target;     // a row of C, or ~i for partial sum i
  int32_t begin, end; // among A's non-zeros
} Piece;

typedef struct Split {
  int32_t row;
  int32_t begin, end; // among the partial sums
} Split;

typedef struct PlanCounts {
  int64_t bins, pieces, splits, partials, stages;
} PlanCounts;

// It lies at the start of the caller's buffer, and holds no pointers.
typedef struct Plan {
  uint64_t tag;
  int64_t rows, cols, nnz;
  uint32_t offsets_hash, columns_hash, own_hash;
  PlanCounts counts; // `own_hash` covers all from here on
  int32_t tables[];  // the PlanTables, in their order
} Plan;

typedef struct PlanTables {
  Piece *pieces;
  Split *splits;
  int32_t *cuts; // with several stages: where each piece begins the first, and so on; then where each ends
  int32_t *bins; // the first piece of each bin, and of the one after the last
} PlanTables;

// The most that a plan for a matrix of these sizes can hold.
PlanCounts plan_capacity(const tile_csr_matrix *a);
size_t plan_bytes(PlanCounts counts);
PlanTables plan_tables(Plan *plan);

// Checks the pattern and plans it, but leaves the plan unsealed: no later call will take it for one.
tile_status plan_make(Plan *plan, const tile_csr_matrix *a);
tile_status plan_seal(Plan *plan, const tile_csr_matrix *a);
bool plan_is_sealed(const Plan *plan);

// Whether `plan` is sealed and whole, and was made for this pattern.
tile_status plan_check(const Plan *plan, const tile_csr_matrix *a);
