#include "interp/parts.h"

#include <stdlib.h>

typedef struct PackedCall {
  Arena arena;
  const Function *kernel;
  const Argument *arguments;
  int64_t bytes;
  void *block;
} PackedCall;

static const Argument *part_arguments(PackedCall *call, Part part) {
  Interface interface = kernel_interface(&call->arena, call->kernel->packing->source, part);
  Argument *own = ARENA_ARRAY(&call->arena, Argument, interface.count);
  for (int i = 0; i < interface.count; i++) {
    if (interface.sources[i] == SOURCE_BLOCK)
      own[i] = (Argument){.data = call->block, .bytes = (size_t)call->bytes};
    else if (interface.sources[i] == SOURCE_BYTES)
      own[i] = (Argument){.data = &call->bytes, .bytes = sizeof call->bytes};
    else
      own[i] = call->arguments[interface.sources[i]];
  }
  return own;
}

Outcome parts_run(const Function *kernel, const Argument *arguments, PartRunner *runner, void *state) {
  if (!kernel->packing) return runner(state, PART_KERNEL, arguments);
  PackedCall call = {.kernel = kernel, .arguments = arguments};
  Outcome outcome = runner(state, PART_MEASURE, part_arguments(&call, PART_MEASURE));
  if (outcome.status == TILE_OK && call.bytes > 0) call.block = malloc((size_t)call.bytes);
  if (outcome.status == TILE_OK && !call.block)
    outcome = (Outcome){.status = TILE_ERR_MEMORY, .message = "not enough memory for the packed buffers"};
  for (Part part = PART_PACK; part < PART_COUNT && outcome.status == TILE_OK; part++)
    outcome = runner(state, part, part_arguments(&call, part));
  free(call.block);
  arena_free(&call.arena);
  return outcome;
}
