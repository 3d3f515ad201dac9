// Where storage of a fixed size lies: on the stack, or at an offset in the frame of the kernel or of
// the task that a `parallel` becomes.
#pragma once

#include "ir/ir.h"
#include "tile_abi.h"

enum { FRAME_ALIGNMENT = 64, FRAME_STACK_BYTES = 16 << 10, FRAME_ON_STACK = -1 };

// Lasting storage that is zeroed comes first in its task's frame, where the runtime clears so much.
enum { FRAME_CLEARED_BYTES = TILE_RT_CLEARED_BYTES };

// Whether an OP_ALLOCATE is a `scratch` buffer, whose size may be known only at run time.
static inline bool allocation_is_scratch(const Op *allocation) {
  return allocation->as.allocation.zeroed && !allocation->as.allocation.lasting;
}

typedef struct FrameLayout {
  int64_t *offsets;   // by the id of an OP_ALLOCATE that is not zeroed: in bytes, or FRAME_ON_STACK
  int64_t bytes;      // of the kernel's frame, a multiple of the alignment
  int64_t task_bytes; // of the largest task's
} FrameLayout;

// Small storage takes up to `stack_bytes` of each function's stack.
FrameLayout frame_layout(Arena *arena, const Function *kernel, int64_t stack_bytes);
