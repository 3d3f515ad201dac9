// What the files that translate loop IR share. Each has one family of operations.
#pragma once

#include "codegen/entries.h"
#include "codegen/lines.h"
#include "codegen/values.h"

// The parameters that every task starts with, and the operands that every launch does.
enum { TASK_PARAMETERS = 3, LAUNCH_OPERANDS = 2 };

// The code for one target.
typedef struct Variant {
  Machine *machine;
  const Target *target;
  Lines *lines;        // null without line tables
  Map functions;       // LLVM's, by the address of loop IR's
  Map entries;         // each Entry, by the address of its Intrinsic
  Map helpers;         // by name
  LLVMValueRef module; // on a GPU's host: the tile_rt_cuda_module
} Variant;

// One function while it is being translated.
typedef struct Emitter {
  Variant *variant;
  Machine *machine;
  LLVMBuilderRef builder;
  const Function *function;
  LLVMValueRef *values;          // by the id of an operation
  bool *is_addressed;            // likewise: storage that must stay in memory
  LLVMBasicBlockRef stack_block; // the first block, which holds nothing but stack slots
  LLVMValueRef spare;            // a stack slot that masked-off lanes are sent to
  LLVMValueRef owes_fence;       // a stack slot: whether a store has bypassed the caches
  LLVMBasicBlockRef loop_exit;   // where `break` goes
  LLVMValueRef status;           // a phi in the block that ends the call
} Emitter;

static inline LLVMValueRef emitter_operand(const Emitter *emitter, const Op *op, int index) {
  return emitter->values[op->operands[index]->id];
}

// function.c: the kernel and all that it calls. Null after diagnostics.
LLVMValueRef emit_kernel(Variant *variant, const Function *kernel);
LLVMValueRef emit_call(Emitter *emitter, const Op *op);
LLVMValueRef emit_enter(Emitter *emitter, const Op *op);
void emit_launch(Emitter *emitter, const Op *op);
void emit_require(Emitter *emitter, const Op *op);
void emit_status_check(Emitter *emitter, LLVMValueRef status); // ends the call with it, unless it is TILE_OK
tile_status require_status(const Op *require);

// device.c: a task that is a GPU's entry point, and the operations of its threads.
LLVMValueRef device_declare(Variant *variant, const Function *task);
void device_bind_parameters(Emitter *emitter, LLVMValueRef self);
void device_return(Emitter *emitter, LLVMValueRef self);
LLVMValueRef device_failure(const Emitter *emitter, const Op *require); // what the status becomes
LLVMValueRef emit_device_op(Emitter *emitter, const Op *op);

// host.c: what a kernel asks of the runtime for GPUs. `ptx` has a text for each target.
LLVMValueRef host_modules(Machine *machine, TargetList targets, const Text *ptx);
LLVMValueRef host_module(Machine *machine, LLVMValueRef modules, int index);
LLVMValueRef host_enter(Emitter *emitter, const Op *op);
void host_launch(Emitter *emitter, const Op *op);
LLVMValueRef host_fetch(Emitter *emitter, const Op *op);

// control.c
void emit_block(Emitter *emitter, const Block *block);

// arithmetic.c and convert.c
LLVMValueRef emit_elementwise(Emitter *emitter, const Op *op);
LLVMValueRef emit_conversion(Machine *machine, LLVMValueRef value, Type from, const Element *to);

// extern.c and lookup.c
LLVMValueRef emit_extern(Emitter *emitter, const Op *op);
LLVMValueRef emit_lookup(Emitter *emitter, const Op *op);
LLVMValueRef emit_permute(Emitter *emitter, const Op *op);

// memory.c
bool *find_addressed_storage(Arena *arena, const Function *function);
LLVMValueRef emit_stack_slot(Emitter *emitter, LLVMTypeRef type, int alignment);
LLVMValueRef emit_memory(Emitter *emitter, const Op *op);
void emit_owed_fence(Emitter *emitter);

// masked.c: the lanes lie side by side from `address`, or wherever a vector of addresses says. Values
// are as in memory. Only a vector of addresses may go without a mask.
typedef struct LaneAccess {
  Type type;
  LLVMValueRef address, mask;
} LaneAccess;

LLVMValueRef emit_lane_read(Emitter *emitter, LaneAccess access, LLVMValueRef otherwise);
void emit_lane_write(Emitter *emitter, LaneAccess access, LLVMValueRef value);
