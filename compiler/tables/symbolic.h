// Runs a description on unknown inputs, to learn which sum of products it leaves in each element.
#pragma once

#include "ir/range.h"

typedef enum { TERM_INPUT, TERM_PRODUCT, TERM_SUM } TermKind;

typedef struct Term Term;
struct Term {
  TermKind kind;
  int parameter, position;  // an input, as it was before the call; the position is row-major
  int summands;             // how many inputs and products it adds up
  const Term *left, *right; // of a product, both are inputs
  Range range;              // of its value over the integers, where it is made of integers
};

// An element: a term, or else the constant `bits`.
typedef struct Symbol {
  const Term *term;
  uint64_t bits;
} Symbol;

// The most elements in an operand or summands in a term, and the most elements that a run computes.
enum { SYMBOLIC_MAX_ELEMENTS = 1 << 16, SYMBOLIC_MAX_WORK = 1 << 22 };

// `buffers` has the OP_BUFFER of every parameter, each dense. Gives what the one at `result` holds at the
// end, in `arena`. Null, after a diagnostic, if the kernel does anything but move, widen, multiply and add.
const Symbol *symbolic_run(Context *context, Arena *arena, const Function *kernel, Op *const *buffers,
                           int result);
