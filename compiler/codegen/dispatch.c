// An exported kernel uses only the architecture's baseline. It asks the runtime once which variant this
// processor can run, and jumps there. It does so even with one variant, so that an object never meets
// an illegal instruction.
#include "codegen/dispatch.h"

#include "codegen/values.h"
#include "support/diagnostic.h"

#include <stddef.h>
#include <string.h>

enum { NOT_CHOSEN = -1 };

typedef ARRAY(LLVMValueRef) ValueList;

static LLVMValueRef constant_struct(const Machine *machine, int count, LLVMValueRef *fields) {
  return LLVMConstStructInContext(machine->llvm, fields, (unsigned)count, false);
}

static LLVMValueRef constant_table(Machine *machine, ValueList rows) {
  if (!rows.count) return LLVMConstNull(llvm_pointer_type(machine));
  return llvm_global_constant(machine,
                              LLVMConstArray2(LLVMTypeOf(rows.items[0]), rows.items, (uint64_t)rows.count));
}

// A tile_rt_variant.
static LLVMValueRef describe_variant(Machine *machine, const Target *target) {
  ValueList probes = {0};
  for (int f = 0; f < target->features.count; f++) {
    const Feature *feature = target->features.items[f];
    for (int p = 0; p < feature->probes.count; p++) {
      tile_rt_probe probe = feature->probes.items[p];
      LLVMValueRef row =
          constant_struct(machine, VALUES(llvm_string(machine, feature->name),
                                          llvm_i32(machine, probe.source), llvm_i32(machine, probe.leaf),
                                          llvm_i32(machine, probe.subleaf), llvm_i32(machine, probe.bit)));
      ARRAY_PUSH(&machine->context->arena, &probes, row);
    }
  }
  LLVMValueRef name = llvm_string(machine, target->name);
  LLVMValueRef table = constant_table(machine, probes);
  return constant_struct(machine, VALUES(name, table, llvm_i64(machine, probes.count)));
}

Dispatch dispatch_new(Machine *machine, Lines *lines, TargetList targets) {
  ValueList variants = {0};
  for (int i = 0; i < targets.count; i++)
    ARRAY_PUSH(&machine->context->arena, &variants, describe_variant(machine, targets.items[i]));
  LLVMValueRef choice = LLVMAddGlobal(machine->module, llvm_integer_type(machine, 32), "tile.choice");
  LLVMSetInitializer(choice, llvm_i32(machine, NOT_CHOSEN));
  LLVMSetLinkage(choice, LLVMInternalLinkage);
  return (Dispatch){machine, lines, targets.count, constant_table(machine, variants), choice};
}

static LLVMValueRef relaxed(LLVMValueRef access) {
  LLVMSetOrdering(access, LLVMAtomicOrderingMonotonic);
  return access;
}

// The index of the variant, or NOT_CHOSEN if there is none. Threads that race get the same answer.
static LLVMValueRef choose_variant(const Dispatch *dispatch) {
  Machine *machine = dispatch->machine;
  LLVMBuilderRef builder = machine->builder;
  LLVMTypeRef i32 = llvm_integer_type(machine, 32);
  // Each call may find another GPU.
  if (!dispatch->choice)
    return llvm_call_runtime(machine, "tile_rt_cuda_select", i32,
                             VALUES(dispatch->variants, llvm_i32(machine, dispatch->variant_count)));
  LLVMBasicBlockRef start = LLVMGetInsertBlock(builder);
  LLVMBasicBlockRef ask = llvm_add_block(machine, "ask");
  LLVMBasicBlockRef jump = llvm_add_block(machine, "jump");
  LLVMValueRef known = relaxed(LLVMBuildLoad2(builder, i32, dispatch->choice, ""));
  LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntEQ, known, llvm_i32(machine, NOT_CHOSEN), ""), ask,
                  jump);

  LLVMPositionBuilderAtEnd(builder, ask);
  LLVMValueRef answer = llvm_call_runtime(
      machine, "tile_rt_select", i32, VALUES(dispatch->variants, llvm_i32(machine, dispatch->variant_count)));
  relaxed(LLVMBuildStore(builder, answer, dispatch->choice));
  LLVMBuildBr(builder, jump);

  LLVMPositionBuilderAtEnd(builder, jump);
  LLVMValueRef choice = LLVMBuildPhi(builder, i32, "choice");
  llvm_add_incoming(choice, known, start);
  llvm_add_incoming(choice, answer, ask);
  return choice;
}

static LLVMValueRef begin_exported(Machine *machine, const char *name, LLVMTypeRef type) {
  LLVMValueRef function = LLVMAddFunction(machine->module, name, type);
  machine_set_target(machine, function, NULL);
  LLVMPositionBuilderAtEnd(machine->builder, LLVMAppendBasicBlockInContext(machine->llvm, function, ""));
  return function;
}

LLVMValueRef dispatch_export(const Dispatch *dispatch, const char *name, Span span,
                             const LLVMValueRef *variants) {
  Machine *machine = dispatch->machine;
  LLVMBuilderRef builder = machine->builder;
  if (strncmp(name, "tile_rt_", strlen("tile_rt_")) == 0) {
    diagnostic_error(machine->context, span, "the name '%s' belongs to the runtime", name);
    return NULL;
  }
  LLVMValueRef function = begin_exported(machine, name, LLVMGlobalGetValueType(variants[0]));
  lines_enter_function(dispatch->lines, function, span);
  int count = (int)LLVMCountParams(function);
  LLVMValueRef *arguments = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, count);
  LLVMGetParams(function, arguments);

  LLVMValueRef choice = choose_variant(dispatch);
  LLVMBasicBlockRef none = llvm_add_block(machine, "none");
  LLVMValueRef cases = LLVMBuildSwitch(builder, choice, none, (unsigned)dispatch->variant_count);
  for (int i = 0; i < dispatch->variant_count; i++) {
    LLVMBasicBlockRef block = llvm_add_block(machine, "variant");
    LLVMAddCase(cases, llvm_i32(machine, i), block);
    LLVMPositionBuilderAtEnd(builder, block);
    LLVMValueRef status = llvm_call(machine, variants[i], count, arguments);
    LLVMSetTailCall(status, true);
    LLVMBuildRet(builder, status);
  }
  LLVMPositionBuilderAtEnd(builder, none);
  LLVMBuildRet(builder, llvm_i32(machine, TILE_ERR_CPU));
  LLVMSetCurrentDebugLocation2(builder, NULL);
  return function;
}

void dispatch_return_last(Machine *machine, LLVMValueRef function) {
  Arena *arena = &machine->context->arena;
  size_t length = 0;
  const char *name = string_format(arena, "%s", LLVMGetValueName2(function, &length));
  LLVMSetValueName2(function, string_format(arena, "%s.status", name), length + strlen(".status"));
  LLVMSetLinkage(function, LLVMInternalLinkage);

  int count = (int)LLVMCountParams(function);
  LLVMTypeRef *types = ARENA_ARRAY(arena, LLVMTypeRef, count);
  LLVMValueRef *arguments = ARENA_ARRAY(arena, LLVMValueRef, count);
  LLVMGetParamTypes(LLVMGlobalGetValueType(function), types);
  LLVMTypeRef i64 = llvm_integer_type(machine, 64);
  LLVMGetParams(begin_exported(machine, name, LLVMFunctionType(i64, types, (unsigned)count - 1, false)),
                arguments);
  LLVMValueRef result = arguments[count - 1] = LLVMBuildAlloca(machine->builder, i64, "result");
  LLVMBuildStore(machine->builder, llvm_i64(machine, 0), result);
  llvm_call(machine, function, count, arguments);
  LLVMBuildRet(machine->builder, LLVMBuildLoad2(machine->builder, i64, result, ""));
}

void dispatch_add_trampoline(Machine *machine, const char *name, LLVMValueRef kernel) {
  LLVMTypeRef pointer = llvm_pointer_type(machine);
  LLVMValueRef array = LLVMGetParam(
      begin_exported(machine, name, LLVMFunctionType(llvm_integer_type(machine, 32), &pointer, 1, false)), 0);
  int count = (int)LLVMCountParams(kernel);
  LLVMValueRef *arguments = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, count);
  for (int i = 0; i < count; i++) {
    // A narrow scalar is the first bytes of `bits`, since every architecture here is little-endian.
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(kernel, (unsigned)i));
    size_t offset = ((size_t)i * sizeof(Argument)) +
                    (type == pointer ? offsetof(Argument, data) : offsetof(Argument, bits));
    LLVMValueRef field =
        llvm_offset(machine, llvm_integer_type(machine, 8), array, llvm_i64(machine, (int64_t)offset));
    arguments[i] = llvm_load(machine, type, field, 1);
  }
  LLVMBuildRet(machine->builder, llvm_call(machine, kernel, count, arguments));
}
