// Loop IR's types and constants in LLVM, and calls of what LLVM and the runtime provide. A bool is an
// i1 in registers and a byte in memory. A 16-bit float is its bits, an i16, so that LLVM never
// computes with one.
#pragma once

#include "codegen/machine.h"

// A counted list for the calls below: llvm_call(machine, callee, VALUES(a, b)).
#define LLVM_LIST(T, ...)                                                                                    \
  (int)(sizeof((T[]){__VA_ARGS__}) / sizeof(T)), (T[]) {                                                     \
    __VA_ARGS__                                                                                              \
  }
#define VALUES(...) LLVM_LIST(LLVMValueRef, __VA_ARGS__)
#define TYPES(...) LLVM_LIST(LLVMTypeRef, __VA_ARGS__)

LLVMTypeRef llvm_integer_type(const Machine *machine, int bits);
LLVMTypeRef llvm_pointer_type(const Machine *machine);
LLVMTypeRef llvm_shaped_type(LLVMTypeRef element, Type shape); // a vector if the shape is one
LLVMTypeRef llvm_type(const Machine *machine, Type type);
LLVMTypeRef llvm_stored_type(const Machine *machine, Type type);

LLVMValueRef llvm_i32(const Machine *machine, int64_t value);
LLVMValueRef llvm_i64(const Machine *machine, int64_t value);
LLVMValueRef llvm_constant(const Machine *machine, Type type, uint64_t bits); // in every lane
LLVMValueRef llvm_constant_vector(const Machine *machine, Type type, const uint64_t *elements);
LLVMValueRef llvm_number(const Machine *machine, Type type, double value); // converted to the element
LLVMValueRef llvm_global_constant(Machine *machine, LLVMValueRef value);   // its address
LLVMValueRef llvm_string(Machine *machine, const char *string);

LLVMValueRef llvm_splat(Machine *machine, LLVMValueRef scalar, Type shape);
// The same value, of which LLVM knows nothing: a scalar, or on x86-64 a vector that fills a register.
LLVMValueRef llvm_opaque(Machine *machine, LLVMValueRef value);
LLVMValueRef llvm_to_stored(Machine *machine, Type type, LLVMValueRef value);
LLVMValueRef llvm_from_stored(Machine *machine, Type type, LLVMValueRef value);
LLVMValueRef llvm_load(Machine *machine, LLVMTypeRef type, LLVMValueRef address, int alignment);
void llvm_store(Machine *machine, LLVMValueRef value, LLVMValueRef address, int alignment);
LLVMValueRef llvm_offset(Machine *machine, LLVMTypeRef element, LLVMValueRef pointer, LLVMValueRef offset);

// An internal function. Its name is `name`, a dot and the target's, which no C function can have.
LLVMValueRef llvm_add_function(Machine *machine, const char *name, LLVMTypeRef type, const Target *target);
LLVMBasicBlockRef llvm_add_block(Machine *machine, const char *name); // to the function being built
void llvm_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from);

LLVMValueRef llvm_call(Machine *machine, LLVMValueRef callee, int count, LLVMValueRef *arguments);
// `types` are those that the intrinsic is overloaded on.
LLVMValueRef llvm_intrinsic(Machine *machine, const char *name, int count, LLVMTypeRef *types);
// Calls an intrinsic that is overloaded on the type of its first argument.
LLVMValueRef llvm_apply(Machine *machine, const char *name, int count, LLVMValueRef *arguments);
// Calls a function of tile_abi.h.
LLVMValueRef llvm_call_runtime(Machine *machine, const char *name, LLVMTypeRef result, int count,
                               LLVMValueRef *arguments);

LLVMMetadataRef llvm_metadata_string(const Machine *machine, const char *string);
void llvm_attach(const Machine *machine, LLVMValueRef instruction, const char *kind, LLVMMetadataRef node);
// Says what the condition of a branch nearly always is.
void llvm_expect(const Machine *machine, LLVMValueRef branch, bool condition);
