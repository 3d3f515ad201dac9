// When memory may change. The operations of a function are numbered in the order of its text, and each
// buffer has the sorted moments at which it may be written, so a pass can ask whether a load may move.
#pragma once

#include "ir/ir.h"

typedef struct Timeline {
  int *moment; // by operation id
  int *end;    // the moment just past the operation and all that is nested in it
  Map writes;
} Timeline;

Timeline timeline_new(Arena *arena, const Function *function);

// The region that an operation writes, or null.
Op *op_written_region(const Op *op);

// Whether two regions may share memory. A caller may pass one pointer as an input and as an output of
// the same type and strides, so parameters that are alike do.
bool regions_may_overlap(Op *a, Op *b);

// Whether what is read through `region`, its gathers' positions included, may be written in [from, to).
bool timeline_disturbs(const Timeline *timeline, Op *region, int from, int to);

// The outermost loop that is around `use` and not around `definition`, or null.
Op *loop_between(const Op *definition, const Op *use);
