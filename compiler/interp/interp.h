// Runs IR of any level the plain way. On tile IR this is the meaning that all else is tested against.
#pragma once

#include "ir/ir.h"
#include "tile.h"

typedef struct Argument {
  uint64_t bits; // a scalar, as in ir/scalar.h
  void *data;    // a buffer
  size_t bytes;  // how much of it may be touched
} Argument;

typedef struct Outcome {
  tile_status status;
  const char *message; // why, unless the status is TILE_OK
  bool is_fault;       // the IR is at fault: it touched memory that is not its own
  int64_t operations;  // how many the interpreter ran; a measure of work that no clock disturbs
} Outcome;

// At every level the arguments are those that the source declares, packed buffers too.
Outcome interp_run(Context *context, const Function *kernel, const Argument *arguments);
// One of the functions that a kernel with packed buffers is split into, with that function's own arguments.
Outcome interp_run_function(Context *context, const Function *function, const Argument *arguments);

typedef struct BufferShape {
  int rank;
  int64_t extents[MAX_RANK], strides[MAX_RANK];
  int64_t span; // elements from the first to the last, or 0 if it is empty
} BufferShape;

// Gives the shape of each buffer parameter of a kernel fresh from sema, from the scalar arguments alone.
// It fails as a call would if a size or an extent is wrong.
Outcome interp_shapes(Context *context, const Function *kernel, const Argument *arguments,
                      BufferShape *shapes);
