// What an OP_APPLY does to each element: a routine, which is inlined just before code is generated, or a
// function of the user's C library. Until then it is one operation, whatever its size, so it fuses like any.
#pragma once

#include "ir/builder.h"
#include "ir/range.h"

enum { MAX_FORMULA_OPERANDS = 3, MAX_FORMULA_OPERATIONS = 1 << 13 };

struct Formula {
  const char *name; // of a C function, its symbol
  Span span;
  int operand_count; // all have one element

  const Function *routine; // element-wise operations and a return; null for a C function
  int operations, widest_bytes;
  Range range; // of an integer result

  void (*address)(void); // of a C function, once its library has been loaded
};

typedef ARRAY(const Op *) CallList;

Formula *formula_of_routine(Arena *arena, const char *name, const Function *routine);

// A C function must have its address.
uint64_t formula_evaluate(const Formula *formula, const Element *result, const Element *operand,
                          const uint64_t *operands);

// Operands are broadcast to the first one's shape.
Op *build_apply(Builder *builder, const Formula *formula, const Element *result, Op *const *operands);

bool op_calls_c(const Op *op);
CallList kernels_all_c_calls(Arena *arena, const FunctionList *kernels);
// For each C function that the kernels need, and each signature that they give it, the first call.
CallList kernels_c_calls(Arena *arena, const FunctionList *kernels);
