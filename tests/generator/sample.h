// A generated program, with what is needed to call it.
#pragma once

#include "generator/choices.h"
#include "ir/type.h"

// What an argument may hold without making the result unspecified.
typedef enum {
  DATA_ANY,      // any bits, with many extremes
  DATA_SMALL,    // integers from -4 to 4, whose sums are exact in any order
  DATA_NEARBY,   // positions that are mostly inside
  DATA_DISTINCT, // such positions, no two alike
  DATA_CODES,    // bytes of two legal 2:4 codes
  DATA_NONE,     // a buffer that is only written
} DataKind;

enum { SIZE_COUNT = 3, RUN_COUNT = 3 };

typedef struct Input {
  DataKind data;
  bool is_in_place; // it is the same memory as the input before it
} Input;

// The kernel is called `sample`, and its parameters start with the sizes.
typedef struct Sample {
  const char *text;
  ARRAY(Input) inputs; // one for each parameter
  int sizes[RUN_COUNT][SIZE_COUNT];
  bool may_fail_in_parallel; // so that what a failed call wrote is unspecified
} Sample;

Sample sample_write(Arena *arena, Chooser chooser);
