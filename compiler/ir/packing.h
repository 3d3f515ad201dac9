// A kernel with `packed` buffers is three C functions: one measures a block, one fills it, and the kernel
// itself takes it in place of those buffers. Their parameters follow from the kernel's alone.
#pragma once

#include "ir/ir.h"

typedef enum { PART_MEASURE, PART_PACK, PART_KERNEL, PART_COUNT } Part;

// The parameters that the source does not have: the block, and the i64 in which it is measured.
enum { SOURCE_BLOCK = -1, SOURCE_BYTES = -2 };

typedef struct Interface {
  const char *name;
  int count;
  Parameter *parameters;
  int *sources; // the index of each in the source's kernel
} Interface;

// What a lowered kernel needs before it can be called.
struct Packing {
  const Function *source;                 // the kernel while it still took its packed buffers
  const Function *functions[PART_KERNEL]; // at the kernel's own level
};

bool kernel_has_packed_buffers(const Function *source);

// Without packed buffers there is only PART_KERNEL, and it is as the source declares it.
static inline Part kernel_first_part(const Function *source) {
  return kernel_has_packed_buffers(source) ? PART_MEASURE : PART_KERNEL;
}
Interface kernel_interface(Arena *arena, const Function *source, Part part);

// One of the functions of a lowered kernel, or null if it has no such part.
const Function *kernel_part(const Function *kernel, Part part);
