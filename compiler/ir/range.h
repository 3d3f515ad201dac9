// Intervals of integers, and the interval that each integer value of a function lies in. The arithmetic
// is that of the integers and does not wrap, so comparing a result with its type tells whether the
// machine's would have.
#pragma once

#include "ir/ir.h"

typedef __int128 Bound;

typedef struct Range {
  Bound low, high; // both included
} Range;

Range range_of_element(const Element *element); // of a float, the run of integers that it holds exactly
Range range_of_constant(const Element *element, uint64_t bits);
Range range_union(Range a, Range b);
Range range_add(Range a, Range b);
Range range_multiply(Range a, Range b);
bool range_contains(Range outer, Range inner);
const char *range_name(Arena *arena, Range range); // of one that fits an element: "[-8, 7]"

// Whether every value of `from` keeps its value in `to`. `range` bounds them, unless they are floats.
bool range_converts_exactly(const Element *from, Range range, const Element *to);

// Whether an integer that equals something in `ideal` modulo the width of `from` still does so modulo the
// width of `to`. Narrowing always keeps that; widening does if nothing has wrapped yet.
bool range_stays_congruent(const Element *from, Range ideal, const Element *to);

// By the id of an operation. Only those of integers and bools mean anything.
const Range *function_ranges(Arena *arena, const Function *function);
