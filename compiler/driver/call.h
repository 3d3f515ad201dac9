// A call of a kernel while its arguments are being worked out. Some scalars are known, and from those
// follow some extents, some strides and the outcome of some of the checks that the kernel starts with.
#pragma once

#include "driver/usage.h"
#include "interp/interp.h"

typedef struct Known {
  bool is_known;
  uint64_t bits;
} Known;

typedef struct Call {
  Context *context;
  const Function *kernel; // fresh from sema
  int count;              // of parameters; the next four have one for each
  const Usage *usages;
  const Op **buffers; // its OP_BUFFER, or null for a scalar
  Argument *arguments;
  BufferShape *shapes; // after call_find_shapes

  ARRAY(const Op *) prelude; // the scalar operations and checks that come before any work
  Known *values;             // by operation
  const Op *refusal;         // the first check that is known to fail, or null
} Call;

Call *call_new(Context *context, const Function *kernel);

int call_find_parameter(const Call *call, const char *name); // or -1
bool call_is_integer(const Call *call, int parameter);       // a scalar one
bool call_knows(const Call *call, int parameter);

void call_set_bits(Call *call, int parameter, uint64_t bits);
bool call_set_integer(Call *call, int parameter, int64_t value); // false, and forgotten, if it does not fit
bool call_set_text(Call *call, int parameter, const char *text); // false after a diagnostic
void call_forget(Call *call, int parameter);

// The operation that gives a buffer's extent or stride, and its value if that is known.
const Op *call_extent(const Call *call, int parameter, int axis);
const Op *call_stride(const Call *call, int parameter, int axis);
bool call_evaluate(const Call *call, const Op *op, int64_t *value);

// Once all integers are known: fills in `shapes` and each buffer's `bytes`. Null, or why a call would fail.
const char *call_find_shapes(Call *call);

const char *call_describe(const Call *call); // "M = 3, N = 4": the scalars that are known

int64_t shape_count(const BufferShape *shape);
int64_t shape_offset(const BufferShape *shape, int64_t position); // of a row-major position, in elements

// An element as in ir/scalar.h, from and to memory of any alignment.
uint64_t element_load(const Element *element, const void *data, int64_t offset);
void element_store(const Element *element, void *data, int64_t offset, uint64_t bits);
const char *element_describe(Arena *arena, const Element *element, uint64_t bits);
