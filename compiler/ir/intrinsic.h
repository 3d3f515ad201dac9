// A table entry as the passes see it: c[m, n] += a[m, k] b[k, n] on flat vectors.
#pragma once

#include "ir/distribution.h"

typedef ARRAY(const char *) NameList;

typedef struct IntrinsicOperand {
  const char *name;
  int parameter; // its place in the entry's kernel and LLVM function
  const Element *element;
  Distribution layout; // of rank 2, in lanes alone: which lane of the flat vector holds each element
  bool is_limited;     // the entry is exact only for values from `low` to `high`
  int64_t low, high;
  // LLVM functions that move it to and from memory, or null. They take the address, then the bytes
  // between the rows of the operand as it is declared, and for a store the value.
  const char *load, *store;
  int64_t declared_rows; // the first extent of the operand as it is declared; 1 at rank 1
} IntrinsicOperand;

// A GPU's entry is issued by a whole warp, each lane of which holds a fragment of each operand. They go by
// role, and the codes of a sparse entry come last: a matrix of u16, each for 16 positions along k.
enum { FRAGMENT_CODES = ROLE_COUNT, FRAGMENT_COUNT };
enum { CODE_DEPTH = 16, MAX_FRAGMENT_WORDS = 16 };

// Whatever the description's spelling, the roles are such that c's neighbouring lanes run along n.
struct Intrinsic {
  const char *name;
  Span span;
  const char *arch; // "any", or as in a triple
  NameList features;
  double cycles;
  int temporaries; // vector registers that it needs beside its operands
  int registers;   // if its operands live in a register file of their own, how many that has; else 0
  bool flushes_subnormals;

  const Function *computes; // the description, as a kernel in tile IR
  const Source *llvm;
  const char *function; // the name of the LLVM function

  int64_t m, n, k;
  IntrinsicOperand operands[ROLE_COUNT];

  // The same instruction with an `a` for each column, laid out as b is: lane i of c gets the products of the
  // i-th k neighbours of a and b. Null if the entry has no such form.
  const Intrinsic *lanewise;
  bool is_lanewise; // this is one

  bool has_fragments;
  bool is_sparse;                         // its fragment of a has only the values that 2:4 keeps
  Distribution fragments[FRAGMENT_COUNT]; // over lanes and registers
};

int intrinsic_fragment_count(const Intrinsic *intrinsic);
const Element *intrinsic_fragment_element(const Intrinsic *intrinsic, int fragment);
// A vector of one lane's registers. Elements narrower than 32 bits share a u32, the first in its low bits.
Type intrinsic_fragment_type(const Intrinsic *intrinsic, int fragment);
