// Calls of users' C functions. A vector goes through a loop of its own, a lane at a time, so that the code
// does not grow with its width.
#include "codegen/emitter.h"

#include "ir/formula.h"

#include <string.h>

// C extends a narrow argument to an int.
static void extension_add(Machine *machine, LLVMValueRef call, unsigned index, const Element *element) {
  if (element->bits >= 32) return;
  const char *name = element->kind == ELEMENT_SIGNED ? "signext" : "zeroext";
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  LLVMAddCallSiteAttribute(call, index, LLVMCreateEnumAttribute(machine->llvm, kind, 0));
}

// The arguments and the result are as in memory. The name is the user's, so LLVM must not take it for the C
// library's function of that name.
static LLVMValueRef call_once(Machine *machine, const Op *op, LLVMValueRef *arguments) {
  const char *name = op->as.formula->name;
  LLVMValueRef call = llvm_call_runtime(
      machine, name, llvm_stored_type(machine, type_scalar(op->type.element)), op->operand_count, arguments);
  machine_add_attribute(machine, LLVMGetCalledValue(call), LLVMAttributeFunctionIndex, "nobuiltin", 0);
  for (int i = 0; i < op->operand_count; i++)
    extension_add(machine, call, (unsigned)i + 1, op->operands[i]->type.element);
  return call;
}

static LLVMValueRef call_for_lanes(Emitter *emitter, const Op *op, const LLVMValueRef *vectors) {
  Machine *machine = emitter->machine;
  LLVMBuilderRef builder = emitter->builder;
  int alignment = element_bytes(op->operands[0]->type.element);
  LLVMValueRef slots[MAX_FORMULA_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++) {
    slots[i] = emit_stack_slot(emitter, LLVMTypeOf(vectors[i]), alignment);
    llvm_store(machine, vectors[i], slots[i], alignment);
  }
  LLVMTypeRef type = llvm_stored_type(machine, op->type);
  LLVMValueRef results = emit_stack_slot(emitter, type, element_bytes(op->type.element));
  LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
  LLVMBasicBlockRef loop = llvm_add_block(machine, "lane");
  LLVMBasicBlockRef done = llvm_add_block(machine, "done");
  LLVMBuildBr(builder, loop);

  LLVMPositionBuilderAtEnd(builder, loop);
  LLVMValueRef lane = LLVMBuildPhi(builder, llvm_integer_type(machine, 64), "lane");
  LLVMValueRef arguments[MAX_FORMULA_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++) {
    LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(vectors[i]));
    arguments[i] = llvm_load(machine, element, llvm_offset(machine, element, slots[i], lane), alignment);
  }
  llvm_store(machine, call_once(machine, op, arguments),
             llvm_offset(machine, LLVMGetElementType(type), results, lane), element_bytes(op->type.element));
  LLVMValueRef next = LLVMBuildAdd(builder, lane, llvm_i64(machine, 1), "");
  llvm_add_incoming(lane, llvm_i64(machine, 0), before);
  llvm_add_incoming(lane, next, loop);
  LLVMBuildCondBr(builder,
                  LLVMBuildICmp(builder, LLVMIntEQ, next, llvm_i64(machine, type_count(op->type)), ""), done,
                  loop);
  LLVMPositionBuilderAtEnd(builder, done);
  return llvm_load(machine, type, results, element_bytes(op->type.element));
}

LLVMValueRef emit_extern(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  LLVMValueRef arguments[MAX_FORMULA_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++)
    arguments[i] = llvm_to_stored(machine, op->operands[i]->type, emitter_operand(emitter, op, i));
  return llvm_from_stored(machine, op->type,
                          op->type.rank ? call_for_lanes(emitter, op, arguments)
                                        : call_once(machine, op, arguments));
}
