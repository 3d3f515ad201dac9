// The host's side of a kernel for a GPU: the records that runtime/cuda/tile_cuda_abi.h declares, and the
// calls that take them. The runtime keeps the driver's handles in those records, so they are not constants.
#include "codegen/emitter.h"

#include "cuda/tile_cuda_abi.h"

enum { SLOT_ALIGNMENT = 8 };

static LLVMValueRef record(const Machine *machine, int count, LLVMValueRef *fields) {
  return LLVMConstStructInContext(machine->llvm, fields, (unsigned)count, false);
}

static LLVMValueRef global_variable(Machine *machine, const char *name, LLVMValueRef value) {
  LLVMValueRef global = LLVMAddGlobal(machine->module, LLVMTypeOf(value), name);
  LLVMSetInitializer(global, value);
  LLVMSetLinkage(global, LLVMInternalLinkage);
  return global;
}

static LLVMValueRef null_pointer(const Machine *machine) {
  return LLVMConstNull(llvm_pointer_type(machine));
}

LLVMValueRef host_modules(Machine *machine, TargetList targets, const Text *ptx) {
  LLVMValueRef *modules = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, targets.count);
  for (int t = 0; t < targets.count; t++) {
    const Target *target = targets.items[t];
    modules[t] =
        record(machine, VALUES(llvm_string(machine, target->name), llvm_string(machine, text_string(&ptx[t])),
                               llvm_i32(machine, target->capability), llvm_i32(machine, target->is_exact),
                               null_pointer(machine)));
  }
  return global_variable(machine, "tile.modules",
                         LLVMConstArray2(LLVMTypeOf(modules[0]), modules, (uint64_t)targets.count));
}

LLVMValueRef host_module(Machine *machine, LLVMValueRef modules, int index) {
  LLVMValueRef offset = llvm_i64(machine, index);
  return LLVMConstGEP2(LLVMGetElementType(LLVMGlobalGetValueType(modules)), modules, &offset, 1);
}

static void call_checked(Emitter *emitter, const char *name, int count, LLVMValueRef *arguments) {
  emit_status_check(emitter, llvm_call_runtime(emitter->machine, name,
                                               llvm_integer_type(emitter->machine, 32), count, arguments));
}

LLVMValueRef host_enter(Emitter *emitter, const Op *op) {
  LLVMTypeRef pointer = llvm_pointer_type(emitter->machine);
  LLVMValueRef frame = emit_stack_slot(emitter, pointer, SLOT_ALIGNMENT);
  call_checked(emitter, "tile_rt_cuda_enter",
               VALUES(emitter->variant->module, emitter_operand(emitter, op, 0), frame));
  return llvm_load(emitter->machine, pointer, frame, SLOT_ALIGNMENT);
}

LLVMValueRef host_fetch(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  LLVMTypeRef type = llvm_stored_type(machine, op->type);
  LLVMValueRef slot = emit_stack_slot(emitter, type, SLOT_ALIGNMENT);
  LLVMValueRef address =
      llvm_offset(machine, type, emitter_operand(emitter, op, 0), emitter_operand(emitter, op, 1));
  call_checked(emitter, "tile_rt_cuda_fetch",
               VALUES(slot, address, llvm_i64(machine, element_bytes(op->type.element))));
  return llvm_from_stored(machine, op->type, llvm_load(machine, type, slot, SLOT_ALIGNMENT));
}

// In the order of the task's text, as device.c numbers them.
static LLVMValueRef describe_failures(Machine *machine, const Function *task, int *count) {
  ARRAY(LLVMValueRef) failures = {0};
  FOR_EACH_NESTED_OP (op, task->body) {
    if (op->code != OP_REQUIRE) continue;
    LLVMValueRef failure = record(
        machine, VALUES(llvm_string(machine, op->as.failure.message), llvm_i32(machine, require_status(op))));
    ARRAY_PUSH(&machine->context->arena, &failures, failure);
  }
  *count = failures.count;
  if (!failures.count) return null_pointer(machine);
  return llvm_global_constant(
      machine, LLVMConstArray2(LLVMTypeOf(failures.items[0]), failures.items, (uint64_t)failures.count));
}

static LLVMValueRef describe_task(const Variant *variant, const Function *task) {
  Machine *machine = variant->machine;
  int count = 0;
  LLVMValueRef failures = describe_failures(machine, task, &count);
  return global_variable(
      machine, "tile.task",
      record(machine, VALUES(variant->module, llvm_string(machine, task->name),
                             llvm_i32(machine, task->threads), llvm_i32(machine, task->shared_bytes),
                             failures, llvm_i64(machine, count), null_pointer(machine))));
}

void host_launch(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  LLVMTypeRef pointer = llvm_pointer_type(machine);
  int count = op->operand_count - LAUNCH_OPERANDS + TILE_RT_CUDA_OWN_ARGUMENTS;
  LLVMValueRef arguments = emit_stack_slot(emitter, LLVMArrayType2(pointer, (uint64_t)count), SLOT_ALIGNMENT);
  for (int i = LAUNCH_OPERANDS; i < op->operand_count; i++) {
    LLVMValueRef value = llvm_to_stored(machine, op->operands[i]->type, emitter_operand(emitter, op, i));
    LLVMValueRef slot = emit_stack_slot(emitter, LLVMTypeOf(value), SLOT_ALIGNMENT);
    llvm_store(machine, value, slot, SLOT_ALIGNMENT);
    LLVMValueRef index = llvm_i64(machine, i - LAUNCH_OPERANDS + TILE_RT_CUDA_OWN_ARGUMENTS);
    llvm_store(machine, slot, llvm_offset(machine, pointer, arguments, index), SLOT_ALIGNMENT);
  }
  call_checked(
      emitter, "tile_rt_cuda_launch",
      VALUES(describe_task(emitter->variant, op->as.callee), arguments, emitter_operand(emitter, op, 1)));
}
