// The typed layer over LLVM's builder that the rest of this folder is written in.
#include "codegen/values.h"

#include "ir/scalar.h"

#include <ctype.h>
#include <string.h>

LLVMTypeRef llvm_integer_type(const Machine *machine, int bits) {
  return LLVMIntTypeInContext(machine->llvm, (unsigned)bits);
}

LLVMTypeRef llvm_pointer_type(const Machine *machine) {
  return LLVMPointerTypeInContext(machine->llvm, 0);
}

LLVMTypeRef llvm_shaped_type(LLVMTypeRef element, Type shape) {
  return shape.rank ? LLVMVectorType(element, (unsigned)type_count(shape)) : element;
}

static LLVMTypeRef element_type(const Machine *machine, const Element *element) {
  if (element == &element_f32) return LLVMFloatTypeInContext(machine->llvm);
  if (element == &element_f64) return LLVMDoubleTypeInContext(machine->llvm);
  return llvm_integer_type(machine, element == &element_bool ? 1 : element->bits);
}

LLVMTypeRef llvm_type(const Machine *machine, Type type) {
  if (type.kind == TYPE_POINTER) return llvm_pointer_type(machine);
  return llvm_shaped_type(element_type(machine, type.element), type);
}

static bool holds_bools(Type type) {
  return type.kind == TYPE_VALUE && type.element == &element_bool;
}

LLVMTypeRef llvm_stored_type(const Machine *machine, Type type) {
  return llvm_type(machine, holds_bools(type) ? type_with_element(type, &element_u8) : type);
}

LLVMValueRef llvm_i32(const Machine *machine, int64_t value) {
  return LLVMConstInt(llvm_integer_type(machine, 32), (uint32_t)value, false);
}

LLVMValueRef llvm_i64(const Machine *machine, int64_t value) {
  return LLVMConstInt(llvm_integer_type(machine, 64), (uint64_t)value, false);
}

static LLVMValueRef element_constant(const Machine *machine, const Element *element, uint64_t bits) {
  LLVMTypeRef type = element_type(machine, element);
  if (!element_is_float(element)) return LLVMConstInt(type, bits, false);
  return LLVMConstBitCast(LLVMConstInt(llvm_integer_type(machine, element->bits), bits, false), type);
}

LLVMValueRef llvm_constant(const Machine *machine, Type type, uint64_t bits) {
  if (!bits) return LLVMConstNull(llvm_type(machine, type));
  LLVMValueRef element = element_constant(machine, type.element, bits);
  if (!type.rank) return element;
  int count = (int)type_count(type);
  LLVMValueRef *lanes = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, count);
  for (int i = 0; i < count; i++) lanes[i] = element;
  return LLVMConstVector(lanes, (unsigned)count);
}

LLVMValueRef llvm_constant_vector(const Machine *machine, Type type, const uint64_t *elements) {
  int count = (int)type_count(type);
  LLVMValueRef *lanes = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, count);
  for (int i = 0; i < count; i++) lanes[i] = element_constant(machine, type.element, elements[i]);
  return LLVMConstVector(lanes, (unsigned)count);
}

LLVMValueRef llvm_number(const Machine *machine, Type type, double value) {
  return llvm_constant(machine, type, scalar_from_double(type.element, value));
}

LLVMValueRef llvm_global_constant(Machine *machine, LLVMValueRef value) {
  LLVMValueRef global = LLVMAddGlobal(machine->module, LLVMTypeOf(value), ".constant");
  LLVMSetInitializer(global, value);
  LLVMSetGlobalConstant(global, true);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
  return global;
}

LLVMValueRef llvm_string(Machine *machine, const char *string) {
  void **slot = map_slot(&machine->context->arena, &machine->strings, string, strlen(string));
  if (*slot) return *slot;
  LLVMValueRef global =
      llvm_global_constant(machine, LLVMConstStringInContext2(machine->llvm, string, strlen(string), false));
  LLVMSetAlignment(global, 1);
  *slot = global;
  return global;
}

LLVMValueRef llvm_splat(Machine *machine, LLVMValueRef scalar, Type shape) {
  if (!shape.rank) return scalar;
  LLVMValueRef poison = LLVMGetPoison(llvm_shaped_type(LLVMTypeOf(scalar), shape));
  LLVMValueRef first = LLVMBuildInsertElement(machine->builder, poison, scalar, llvm_i64(machine, 0), "");
  LLVMValueRef zeros = llvm_constant(machine, type_with_element(shape, &element_i32), 0);
  return LLVMBuildShuffleVector(machine->builder, first, poison, zeros, "");
}

// LLVM cannot look through an empty piece of assembly.
LLVMValueRef llvm_opaque(Machine *machine, LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  const char *constraints = LLVMGetTypeKind(type) == LLVMVectorTypeKind ? "=x,0" : "=r,0";
  LLVMTypeRef signature = LLVMFunctionType(type, &type, 1, false);
  LLVMValueRef nothing = LLVMGetInlineAsm(signature, "", 0, constraints, strlen(constraints), false, false,
                                          LLVMInlineAsmDialectATT, false);
  return LLVMBuildCall2(machine->builder, signature, nothing, &value, 1, "");
}

LLVMValueRef llvm_to_stored(Machine *machine, Type type, LLVMValueRef value) {
  return holds_bools(type) ? LLVMBuildZExt(machine->builder, value, llvm_stored_type(machine, type), "")
                           : value;
}

LLVMValueRef llvm_from_stored(Machine *machine, Type type, LLVMValueRef value) {
  return holds_bools(type) ? LLVMBuildIsNotNull(machine->builder, value, "") : value;
}

LLVMValueRef llvm_load(Machine *machine, LLVMTypeRef type, LLVMValueRef address, int alignment) {
  LLVMValueRef load = LLVMBuildLoad2(machine->builder, type, address, "");
  LLVMSetAlignment(load, (unsigned)alignment);
  return load;
}

void llvm_store(Machine *machine, LLVMValueRef value, LLVMValueRef address, int alignment) {
  LLVMSetAlignment(LLVMBuildStore(machine->builder, value, address), (unsigned)alignment);
}

// Not `inbounds`: an address may lie anywhere as long as it is not touched.
LLVMValueRef llvm_offset(Machine *machine, LLVMTypeRef element, LLVMValueRef pointer, LLVMValueRef offset) {
  return LLVMBuildGEP2(machine->builder, element, pointer, &offset, 1, "");
}

LLVMValueRef llvm_add_function(Machine *machine, const char *name, LLVMTypeRef type, const Target *target) {
  Text symbol = {.arena = &machine->context->arena};
  text_print(&symbol, "%s.%s", name, target->name);
  // Assemblers want other characters quoted. LLVM numbers names that become equal.
  for (char *at = symbol.bytes; *at; at++)
    if (!isalnum((unsigned char)*at) && *at != '.') *at = '_';
  LLVMValueRef function = LLVMAddFunction(machine->module, symbol.bytes, type);
  LLVMSetLinkage(function, LLVMInternalLinkage);
  machine_set_target(machine, function, target);
  machine_add_attribute(machine, function, LLVMAttributeFunctionIndex, "noinline", 0);
  return function;
}

LLVMBasicBlockRef llvm_add_block(Machine *machine, const char *name) {
  LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(machine->builder));
  return LLVMAppendBasicBlockInContext(machine->llvm, function, name);
}

void llvm_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from) {
  LLVMAddIncoming(phi, &value, &from, 1);
}

LLVMValueRef llvm_call(Machine *machine, LLVMValueRef callee, int count, LLVMValueRef *arguments) {
  LLVMValueRef call = LLVMBuildCall2(machine->builder, LLVMGlobalGetValueType(callee), callee, arguments,
                                     (unsigned)count, "");
  LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(callee));
  return call;
}

LLVMValueRef llvm_intrinsic(Machine *machine, const char *name, int count, LLVMTypeRef *types) {
  return LLVMGetIntrinsicDeclaration(machine->module, LLVMLookupIntrinsicID(name, strlen(name)), types,
                                     (size_t)count);
}

LLVMValueRef llvm_apply(Machine *machine, const char *name, int count, LLVMValueRef *arguments) {
  return llvm_call(machine, llvm_intrinsic(machine, name, TYPES(LLVMTypeOf(arguments[0]))), count, arguments);
}

LLVMValueRef llvm_call_runtime(Machine *machine, const char *name, LLVMTypeRef result, int count,
                               LLVMValueRef *arguments) {
  LLVMValueRef callee = LLVMGetNamedFunction(machine->module, name);
  if (!callee) {
    LLVMTypeRef *types = ARENA_ARRAY(&machine->context->arena, LLVMTypeRef, count);
    for (int i = 0; i < count; i++) types[i] = LLVMTypeOf(arguments[i]);
    callee = LLVMAddFunction(machine->module, name, LLVMFunctionType(result, types, (unsigned)count, false));
    machine_add_attribute(machine, callee, LLVMAttributeFunctionIndex, "nounwind", 0);
  }
  return llvm_call(machine, callee, count, arguments);
}

LLVMMetadataRef llvm_metadata_string(const Machine *machine, const char *string) {
  return LLVMMDStringInContext2(machine->llvm, string, strlen(string));
}

void llvm_attach(const Machine *machine, LLVMValueRef instruction, const char *kind, LLVMMetadataRef node) {
  LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(machine->llvm, kind, (unsigned)strlen(kind)),
                  LLVMMetadataAsValue(machine->llvm, node));
}

void llvm_expect(const Machine *machine, LLVMValueRef branch, bool condition) {
  enum { LIKELY = 2000 };
  LLVMMetadataRef weights[] = {llvm_metadata_string(machine, "branch_weights"),
                               LLVMValueAsMetadata(llvm_i32(machine, condition ? LIKELY : 1)),
                               LLVMValueAsMetadata(llvm_i32(machine, condition ? 1 : LIKELY))};
  llvm_attach(machine, branch, "prof", LLVMMDNodeInContext2(machine->llvm, weights, COUNT_OF(weights)));
}
