// A GPU's entry points and the operations of its threads. An entry takes a word for a failure, the iteration
// of its launch's first block, and then what the task captures; runtime/cuda/tile_cuda_abi.h has the other
// side.
//
// Pointers are generic, and LLVM infers their address spaces. The instructions are inline assembly where
// LLVM's names for them differ between the versions that are supported.
#include "codegen/emitter.h"

#include "cuda/tile_cuda_abi.h"

#include <string.h>

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3, SHARED_ALIGNMENT = 128, PTX_KERNEL_CONVENTION = 71 };
enum { PARAMETER_FAILURE, PARAMETER_FIRST };

LLVMValueRef device_declare(Variant *variant, const Function *task) {
  Machine *machine = variant->machine;
  const Block *body = task->body;
  int count = TILE_RT_CUDA_OWN_ARGUMENTS;
  LLVMTypeRef *types = ARENA_ARRAY(&machine->context->arena, LLVMTypeRef, body->arguments.count);
  types[PARAMETER_FAILURE] = llvm_pointer_type(machine);
  types[PARAMETER_FIRST] = llvm_integer_type(machine, 64);
  for (int i = TASK_PARAMETERS; i < body->arguments.count; i++)
    types[count++] = llvm_stored_type(machine, body->arguments.items[i]->type);
  LLVMValueRef entry =
      LLVMAddFunction(machine->module, task->name,
                      LLVMFunctionType(LLVMVoidTypeInContext(machine->llvm), types, (unsigned)count, false));
  LLVMSetFunctionCallConv(entry, PTX_KERNEL_CONVENTION);
  machine_set_target(machine, entry, variant->target);
  machine_add_attribute(machine, entry, LLVMAttributeFunctionIndex, "convergent", 0);
  return entry;
}

static LLVMValueRef special_register(Machine *machine, const char *name) {
  const char *intrinsic = string_format(&machine->context->arena, "llvm.nvvm.read.ptx.sreg.%s", name);
  return llvm_call(machine, llvm_intrinsic(machine, intrinsic, 0, NULL), 0, NULL);
}

// Its size is given at the launch, which is the only way to have more than 48 KiB.
static LLVMValueRef shared_memory(Machine *machine) {
  static const char name[] = "tile_shared";
  LLVMValueRef global = LLVMGetNamedGlobal(machine->module, name);
  if (!global)
    global = LLVMAddGlobalInAddressSpace(machine->module, LLVMArrayType2(llvm_integer_type(machine, 8), 0),
                                         name, SHARED_SPACE);
  LLVMSetAlignment(global, SHARED_ALIGNMENT);
  return LLVMBuildAddrSpaceCast(machine->builder, global, llvm_pointer_type(machine), "");
}

void device_bind_parameters(Emitter *emitter, LLVMValueRef self) {
  Machine *machine = emitter->machine;
  const Block *body = emitter->function->body;
  LLVMValueRef block = LLVMBuildZExt(emitter->builder, special_register(machine, "ctaid.x"),
                                     llvm_integer_type(machine, 64), "");
  LLVMValueRef first =
      LLVMBuildNSWAdd(emitter->builder, LLVMGetParam(self, PARAMETER_FIRST), block, "iteration");
  LLVMValueRef own[TASK_PARAMETERS] = {shared_memory(machine), first,
                                       LLVMBuildAdd(emitter->builder, first, llvm_i64(machine, 1), "")};
  for (int i = 0; i < body->arguments.count; i++) {
    const Op *parameter = body->arguments.items[i];
    LLVMValueRef value =
        i < TASK_PARAMETERS
            ? own[i]
            : LLVMGetParam(self, (unsigned)(i - TASK_PARAMETERS + TILE_RT_CUDA_OWN_ARGUMENTS));
    emitter->values[parameter->id] = llvm_from_stored(machine, parameter->type, value);
  }
}

LLVMValueRef device_failure(const Emitter *emitter, const Op *require) {
  int number = 1;
  const Block *body = emitter->function->body;
  for (const Op *op = body->first; op != require; op = op_following(op, body))
    number += op->code == OP_REQUIRE;
  return llvm_i32(emitter->machine, number);
}

// All of a block's threads fail together, so none is left at a barrier.
void device_return(Emitter *emitter, LLVMValueRef self) {
  LLVMValueRef has_failed = LLVMBuildIsNotNull(emitter->builder, emitter->status, "");
  LaneAccess word = {type_scalar(&element_i32), LLVMGetParam(self, PARAMETER_FAILURE), has_failed};
  emit_lane_write(emitter, word, emitter->status);
  LLVMBuildRetVoid(emitter->builder);
}

// It stays in its order with all accesses, and under the conditions that it is written under.
static LLVMValueRef issue(Machine *machine, LLVMTypeRef result, const char *text, const char *constraints,
                          int count, LLVMValueRef *operands) {
  LLVMTypeRef types[2] = {0};
  for (int i = 0; i < count; i++) types[i] = LLVMTypeOf(operands[i]);
  LLVMTypeRef signature =
      LLVMFunctionType(result ? result : LLVMVoidTypeInContext(machine->llvm), types, (unsigned)count, false);
  constraints = string_format(&machine->context->arena, "%s~{memory}", constraints);
  LLVMValueRef assembly = LLVMGetInlineAsm(signature, text, strlen(text), constraints, strlen(constraints),
                                           true, false, LLVMInlineAsmDialectATT, false);
  LLVMValueRef call = LLVMBuildCall2(machine->builder, signature, assembly, operands, (unsigned)count, "");
  unsigned convergent = LLVMGetEnumAttributeKindForName("convergent", strlen("convergent"));
  LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                           LLVMCreateEnumAttribute(machine->llvm, convergent, 0));
  return call;
}

// The address that the operands from `first` on give, as an integer within its space.
static LLVMValueRef address_in(Emitter *emitter, const Op *op, int first, unsigned space) {
  Machine *machine = emitter->machine;
  LLVMTypeRef element = llvm_stored_type(machine, type_scalar(op->operands[first]->type.element));
  LLVMValueRef base = LLVMBuildAddrSpaceCast(emitter->builder, emitter_operand(emitter, op, first),
                                             LLVMPointerTypeInContext(machine->llvm, space), "");
  return LLVMBuildPtrToInt(emitter->builder,
                           llvm_offset(machine, element, base, emitter_operand(emitter, op, first + 1)),
                           llvm_integer_type(machine, space == SHARED_SPACE ? 32 : 64), "");
}

// Only a whole piece can go past the first level of cache, which has no use for it.
static void emit_copy(Emitter *emitter, const Op *op) {
  const char *text =
      string_format(&emitter->machine->context->arena, "cp.async.%s.shared.global [$0], [$1], %d;",
                    op->as.bytes == MATRIX_ROW_BYTES ? "cg" : "ca", op->as.bytes);
  issue(emitter->machine, NULL, text, "r,l,",
        VALUES(address_in(emitter, op, 0, SHARED_SPACE), address_in(emitter, op, 2, GLOBAL_SPACE)));
}

static LLVMValueRef emit_matrix_read(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  int count = (int)type_count(op->type);
  Text text = {.arena = &machine->context->arena}, constraints = text;
  text_print(&text, "ldmatrix.sync.aligned.m8n8.x%d%s.shared.b16 {", count,
             op->as.is_transposed ? ".trans" : "");
  for (int i = 0; i < count; i++) {
    text_print(&text, "%s$%d", i ? ", " : "", i);
    text_print(&constraints, "=r,");
  }
  text_print(&text, "}, [$%d];", count);
  text_print(&constraints, "r,");
  LLVMTypeRef word = llvm_integer_type(machine, 32), words[] = {word, word, word, word};
  LLVMValueRef read = issue(
      machine, count == 1 ? word : LLVMStructTypeInContext(machine->llvm, words, (unsigned)count, false),
      text_string(&text), text_string(&constraints), VALUES(address_in(emitter, op, 0, SHARED_SPACE)));
  LLVMValueRef vector = LLVMGetPoison(llvm_type(machine, op->type));
  for (int i = 0; i < count; i++) {
    LLVMValueRef value = count == 1 ? read : LLVMBuildExtractValue(emitter->builder, read, (unsigned)i, "");
    vector = LLVMBuildInsertElement(emitter->builder, vector, value, llvm_i32(machine, i), "");
  }
  return vector;
}

static LLVMValueRef emit_warp_product(Emitter *emitter, const Op *op) {
  const Intrinsic *intrinsic = op->as.entry.intrinsic;
  const Entry *entry = map_find(&emitter->variant->entries, (const void *)&intrinsic, sizeof(Intrinsic *));
  LLVMValueRef operands[FRAGMENT_COUNT] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = emitter_operand(emitter, op, i);
  return entry_call(emitter->machine, entry->compute, operands, llvm_type(emitter->machine, op->type));
}

LLVMValueRef emit_device_op(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  switch (op->code) {
  case OP_THREAD: // the mask tells LLVM how small it is
    return LLVMBuildAnd(emitter->builder, special_register(machine, "tid.x"),
                        llvm_i32(machine, emitter->function->threads - 1), "");
  case OP_BARRIER: return issue(machine, NULL, "bar.sync 0;", "", 0, NULL);
  case OP_EXCHANGE:
    return llvm_call(machine, llvm_intrinsic(machine, "llvm.nvvm.shfl.sync.idx.i32", 0, NULL),
                     VALUES(llvm_i32(machine, -1), emitter_operand(emitter, op, 0),
                            emitter_operand(emitter, op, 1), llvm_i32(machine, WARP_LANES - 1)));
  case OP_COPY: emit_copy(emitter, op); return NULL;
  case OP_COMMIT: return issue(machine, NULL, "cp.async.commit_group;", "", 0, NULL);
  case OP_AWAIT:
    return issue(machine, NULL,
                 string_format(&machine->context->arena, "cp.async.wait_group %d;", op->as.groups), "", 0,
                 NULL);
  case OP_MATRIX_READ: return emit_matrix_read(emitter, op);
  default: return emit_warp_product(emitter, op);
  }
}
