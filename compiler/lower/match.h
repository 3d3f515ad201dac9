// Which table entries can compute a product, in which way, and which of them is best.
#pragma once

#include "ir/range.h"
#include "tables/tables.h"

// What is known of A or B, once it has been converted to C's element as the language says.
typedef struct Multiplicand {
  const Element *element; // of its source: the value beneath the conversions that change nothing
  Range range;            // unless the element is a float
  bool is_exact;          // converting to C's element changes nothing; if it does, that is the source
} Multiplicand;

typedef struct Problem {
  int64_t m, n, k;
  Multiplicand factors[2]; // by role
  const Element *accumulator;
} Problem;

// One way to compute a problem with an entry.
typedef struct Match {
  const Intrinsic *intrinsic;
  const char *obstacle; // why there is none; then the rest means nothing
  const char *doubt;    // why it may not be exact, or null
  bool is_swapped;      // the entry computes C' += B' A'
  bool is_shifted[2];   // by the entry's role: the operand has its top bit flipped, and is corrected for
  double cycles;        // for the whole problem, with padding, corrections and the charge for swapping
  double lanes;         // the multiply-adds issued, useful or not
} Match;

// Whether the operation only moves its operand's elements, or converts them and changes none.
bool op_keeps_values(const Op *op, const Range *ranges);
Problem problem_of_gemm(const Op *gemm, const Range *ranges);

bool intrinsic_suits_architecture(const Intrinsic *intrinsic, const Target *target);
// Why the target cannot run the entry, or null.
const char *target_obstacle(Arena *arena, const Intrinsic *intrinsic, const Target *target);
Match match_oriented(Arena *arena, const Problem *problem, const Intrinsic *intrinsic, const Target *target,
                     bool is_swapped);
// The better of the two orientations.
Match match_entry(Arena *arena, const Problem *problem, const Intrinsic *intrinsic, const Target *target);
bool match_beats(const Match *a, const Match *b); // of two without obstacles
