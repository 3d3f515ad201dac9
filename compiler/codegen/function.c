// Functions, and their calls of each other and of the runtime. Every way out of a kernel or a task
// leads to one block that returns the status. OP_ENTER puts another before it, which gives the frame
// back, and all later ways out lead there.
//
// Narrow integer parameters carry no `signext` or `zeroext`, so a kernel extends them itself and is
// right whether or not its caller did.
#include "codegen/emitter.h"

#include <string.h>

enum { FRAME_ALIGNMENT = 64, CAPTURE_ALIGNMENT = 8 };

static LLVMTypeRef status_type(const Machine *machine) {
  return llvm_integer_type(machine, 32);
}

// The types of a function's parameters from `first` on, as in memory.
static LLVMTypeRef *parameter_types(Machine *machine, const Function *function, int first) {
  const Block *body = function->body;
  LLVMTypeRef *types = ARENA_ARRAY(&machine->context->arena, LLVMTypeRef, body->arguments.count - first);
  for (int i = first; i < body->arguments.count; i++)
    types[i - first] = llvm_stored_type(machine, body->arguments.items[i]->type);
  return types;
}

static LLVMTypeRef captured_type(Machine *machine, const Function *task) {
  int first = task_first_captured(task);
  return LLVMStructTypeInContext(machine->llvm, parameter_types(machine, task, first),
                                 (unsigned)(task->body->arguments.count - first), false);
}

static LLVMTypeRef function_type(Machine *machine, const Function *function) {
  if (function->kind == FUNCTION_TASK) {
    LLVMTypeRef pointer = llvm_pointer_type(machine);
    LLVMTypeRef i64 = llvm_integer_type(machine, 64);
    LLVMTypeRef parameters[] = {pointer, pointer, i64, i64, i64};
    return LLVMFunctionType(status_type(machine), parameters, 1 + task_first_captured(function), false);
  }
  LLVMTypeRef result =
      function->kind == FUNCTION_INNER ? LLVMVoidTypeInContext(machine->llvm) : status_type(machine);
  return LLVMFunctionType(result, parameter_types(machine, function, 0),
                          (unsigned)function->body->arguments.count, false);
}

static LLVMValueRef declared(const Variant *variant, const Function *function) {
  return map_find(&variant->functions, (const void *)&function, sizeof(Function *));
}

// A phi for the status, in a new block. The builder is left there.
static LLVMValueRef add_exit(Emitter *emitter, const char *name) {
  LLVMPositionBuilderAtEnd(emitter->builder, llvm_add_block(emitter->machine, name));
  return LLVMBuildPhi(emitter->builder, status_type(emitter->machine), "status");
}

static void exit_with(Emitter *emitter, LLVMValueRef status) {
  llvm_add_incoming(emitter->status, status, LLVMGetInsertBlock(emitter->builder));
  LLVMBuildBr(emitter->builder, LLVMGetInstructionParent(emitter->status));
}

// Goes to a new block that runs if `holds` is false, and returns the one that runs otherwise.
static LLVMBasicBlockRef enter_failure(Emitter *emitter, LLVMValueRef holds) {
  Machine *machine = emitter->machine;
  LLVMBasicBlockRef passed = llvm_add_block(machine, "passed");
  LLVMBasicBlockRef failed = llvm_add_block(machine, "failed");
  LLVMMoveBasicBlockAfter(passed, LLVMGetInsertBlock(emitter->builder));
  llvm_expect(machine, LLVMBuildCondBr(emitter->builder, holds, passed, failed), true);
  LLVMPositionBuilderAtEnd(emitter->builder, failed);
  return passed;
}

static void exit_unless(Emitter *emitter, LLVMValueRef holds, LLVMValueRef status) {
  LLVMBasicBlockRef passed = enter_failure(emitter, holds);
  exit_with(emitter, status);
  LLVMPositionBuilderAtEnd(emitter->builder, passed);
}

void emit_status_check(Emitter *emitter, LLVMValueRef status) {
  exit_unless(emitter, LLVMBuildIsNull(emitter->builder, status, ""), status);
}

tile_status require_status(const Op *require) {
  return require->as.failure.kind == FAILURE_ARGUMENT ? TILE_ERR_ARGUMENT : TILE_ERR_REQUIRE;
}

void emit_require(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  if (emitter->function->threads) {
    exit_unless(emitter, emitter_operand(emitter, op, 0), device_failure(emitter, op));
    return;
  }
  LLVMBasicBlockRef passed = enter_failure(emitter, emitter_operand(emitter, op, 0));
  tile_status status = require_status(op);
  exit_with(emitter, llvm_call_runtime(
                         machine, "tile_rt_fail", status_type(machine),
                         VALUES(llvm_i32(machine, status), llvm_string(machine, op->as.failure.message))));
  LLVMPositionBuilderAtEnd(emitter->builder, passed);
}

static LLVMValueRef take_frame(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  LLVMValueRef frame =
      llvm_call_runtime(machine, "tile_rt_enter", llvm_pointer_type(machine),
                        VALUES(emitter_operand(emitter, op, 0), emitter_operand(emitter, op, 1)));
  LLVMSetInstrParamAlignment(frame, LLVMAttributeReturnIndex, FRAME_ALIGNMENT);
  exit_unless(emitter, LLVMBuildIsNotNull(emitter->builder, frame, ""), llvm_i32(machine, TILE_ERR_MEMORY));
  return frame;
}

LLVMValueRef emit_enter(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  LLVMValueRef frame = op->as.is_on_gpu ? host_enter(emitter, op) : take_frame(emitter, op);
  LLVMBasicBlockRef current = LLVMGetInsertBlock(emitter->builder);
  LLVMValueRef status = add_exit(emitter, "leave");
  llvm_call_runtime(machine, op->as.is_on_gpu ? "tile_rt_cuda_leave" : "tile_rt_leave",
                    LLVMVoidTypeInContext(machine->llvm), VALUES(frame));
  exit_with(emitter, status);
  emitter->status = status;
  LLVMPositionBuilderAtEnd(emitter->builder, current);
  return frame;
}

static LLVMValueRef stored_operand(Emitter *emitter, const Op *op, int index) {
  return llvm_to_stored(emitter->machine, op->operands[index]->type, emitter_operand(emitter, op, index));
}

// A struct on the stack, with as many of an operation's operands, from `first` on, as it has fields.
static LLVMValueRef operands_in_memory(Emitter *emitter, const Op *op, int first, LLVMTypeRef type) {
  LLVMValueRef memory = emit_stack_slot(emitter, type, CAPTURE_ALIGNMENT);
  for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++) {
    LLVMValueRef field = LLVMBuildStructGEP2(emitter->builder, type, memory, i, "");
    llvm_store(emitter->machine, stored_operand(emitter, op, first + (int)i), field, 1);
  }
  return memory;
}

static LLVMTypeRef offer_type(const Machine *machine) {
  LLVMTypeRef fields[OFFER_COUNT];
  for (int i = 0; i < OFFER_COUNT; i++) fields[i] = llvm_integer_type(machine, 64);
  return LLVMStructTypeInContext(machine->llvm, fields, OFFER_COUNT, false);
}

void emit_launch(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  if (op->as.callee->threads) {
    host_launch(emitter, op);
    return;
  }
  const Function *task = op->as.callee;
  LLVMValueRef frame = emitter_operand(emitter, op, 0), count = emitter_operand(emitter, op, 1);
  LLVMValueRef code = declared(emitter->variant, task);
  LLVMValueRef captured =
      operands_in_memory(emitter, op, launch_first_captured(op), captured_type(machine, task));
  LLVMValueRef status = NULL;
  if (task->takes_share) {
    LLVMValueRef offer = operands_in_memory(emitter, op, LAUNCH_OPERANDS, offer_type(machine));
    status = llvm_call_runtime(machine, "tile_rt_launch_shared", status_type(machine),
                               VALUES(frame, code, captured, count, offer));
  } else {
    status = llvm_call_runtime(machine, "tile_rt_launch2", status_type(machine),
                               VALUES(frame, code, captured, count));
  }
  emit_status_check(emitter, status);
}

LLVMValueRef emit_call(Emitter *emitter, const Op *op) {
  LLVMValueRef *arguments = ARENA_ARRAY(&emitter->machine->context->arena, LLVMValueRef, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) arguments[i] = stored_operand(emitter, op, i);
  return llvm_call(emitter->machine, declared(emitter->variant, op->as.callee), op->operand_count, arguments);
}

static void bind_parameters(Emitter *emitter, LLVMValueRef self) {
  Machine *machine = emitter->machine;
  const Block *body = emitter->function->body;
  bool is_task = emitter->function->kind == FUNCTION_TASK;
  LLVMTypeRef captured = is_task ? captured_type(machine, emitter->function) : NULL;
  for (int i = 0; i < body->arguments.count; i++) {
    const Op *parameter = body->arguments.items[i];
    LLVMValueRef value = NULL;
    if (is_task && i >= task_first_captured(emitter->function)) {
      LLVMValueRef field = LLVMBuildStructGEP2(emitter->builder, captured, LLVMGetParam(self, 0),
                                               (unsigned)(i - task_first_captured(emitter->function)), "");
      value = llvm_load(machine, llvm_stored_type(machine, parameter->type), field, 1);
    } else {
      value = LLVMGetParam(self, (unsigned)(i + is_task));
    }
    if (parameter->name) LLVMSetValueName2(value, parameter->name, strlen(parameter->name));
    emitter->values[parameter->id] = llvm_from_stored(machine, parameter->type, value);
  }
}

static void define_function(Variant *variant, const Function *function) {
  Machine *machine = variant->machine;
  Arena *arena = &machine->context->arena;
  LLVMBuilderRef builder = machine->builder;
  LLVMValueRef self = declared(variant, function);
  Emitter emitter = {.variant = variant,
                     .machine = machine,
                     .builder = builder,
                     .function = function,
                     .values = ARENA_ARRAY(arena, LLVMValueRef, function->op_count),
                     .is_addressed = find_addressed_storage(arena, function),
                     .stack_block = LLVMAppendBasicBlockInContext(machine->llvm, self, "")};
  LLVMBasicBlockRef start = LLVMAppendBasicBlockInContext(machine->llvm, self, "start");
  LLVMPositionBuilderAtEnd(builder, start);
  lines_enter_function(variant->lines, self, function->span);
  LLVMValueRef status = emitter.status = add_exit(&emitter, "exit");
  LLVMPositionBuilderAtEnd(builder, start);
  (function->threads ? device_bind_parameters : bind_parameters)(&emitter, self);
  emit_block(&emitter, function->body);
  exit_with(&emitter, llvm_i32(machine, TILE_OK));
  LLVMPositionBuilderAtEnd(builder, LLVMGetInstructionParent(status));
  emit_owed_fence(&emitter);
  if (function->kind == FUNCTION_INNER)
    LLVMBuildRetVoid(builder);
  else if (function->threads)
    device_return(&emitter, self);
  else
    LLVMBuildRet(builder, status);
  LLVMPositionBuilderAtEnd(builder, emitter.stack_block);
  LLVMBuildBr(builder, start);
  LLVMSetCurrentDebugLocation2(builder, NULL);
}

static void declare_function(Variant *variant, const Function *function, const Function *kernel) {
  enum { FRAME_PARAMETER = 2 }; // attributes count parameters from 1
  Machine *machine = variant->machine;
  const char *name = function == kernel
                         ? kernel->name
                         : string_format(&machine->context->arena, "%s.%s", kernel->name, function->name);
  LLVMValueRef self =
      function->threads ? device_declare(variant, function)
                        : llvm_add_function(machine, name, function_type(machine, function), variant->target);
  *map_slot(&machine->context->arena, &variant->functions, (const void *)&function, sizeof(Function *)) =
      self;
  if (function->kind != FUNCTION_TASK || function->threads) return;
  machine_add_attribute(machine, self, FRAME_PARAMETER, "noalias", 0);
  machine_add_attribute(machine, self, FRAME_PARAMETER, "align", FRAME_ALIGNMENT);
}

static bool link_entries(Variant *variant, const Function *function) {
  FOR_EACH_NESTED_OP (op, function->body) {
    const Intrinsic *intrinsic = op_intrinsic(op);
    if (!intrinsic) continue;
    void **slot = map_slot(&variant->machine->context->arena, &variant->entries, (const void *)&intrinsic,
                           sizeof(Intrinsic *));
    if (!*slot) *slot = entry_link(variant->machine, intrinsic, variant->target);
    if (!*slot) return false;
  }
  return true;
}

LLVMValueRef emit_kernel(Variant *variant, const Function *kernel) {
  Arena *arena = &variant->machine->context->arena;
  FunctionList reached = function_with_callees(arena, kernel);
  FunctionList fresh = {0};
  for (int i = 0; i < reached.count; i++) {
    bool is_elsewhere = reached.items[i]->threads && !target_is_gpu(variant->target);
    if (is_elsewhere || declared(variant, reached.items[i])) continue;
    if (!link_entries(variant, reached.items[i])) return NULL;
    declare_function(variant, reached.items[i], kernel);
    ARRAY_PUSH(arena, &fresh, reached.items[i]);
  }
  for (int i = 0; i < fresh.count; i++) define_function(variant, fresh.items[i]);
  return declared(variant, kernel);
}
