// Stack storage, addresses, and plain and atomic accesses. Nothing is assumed to be aligned to more
// than its element, unless the access says so.
#include "codegen/emitter.h"

#include "support/integers.h"

#include <stdlib.h>

// Whether LLVM can tell which bytes of its first operand an operation touches.
static bool is_at_known_place(const Op *op, const bool *is_addressed) {
  switch (op->code) {
  case OP_BITCAST: return !is_addressed[op->id];
  case OP_OFFSET: return !is_addressed[op->id] && op_is_integer(op->operands[1], NULL);
  case OP_READ:
  case OP_WRITE: return op_is_integer(op->operands[1], NULL);
  default: return false;
  }
}

static void mark_addressed(const Block *block, bool *is_addressed) {
  FOR_EACH_OP_BACKWARD (op, block) {
    for (int i = 0; i < 2 && op->blocks[i]; i++) mark_addressed(op->blocks[i], is_addressed);
    for (int i = is_at_known_place(op, is_addressed); i < op->operand_count; i++)
      if (op->operands[i]->type.kind == TYPE_POINTER) is_addressed[op->operands[i]->id] = true;
  }
}

bool *find_addressed_storage(Arena *arena, const Function *function) {
  bool *is_addressed = ARENA_ARRAY(arena, bool, function->op_count);
  mark_addressed(function->body, is_addressed);
  return is_addressed;
}

LLVMValueRef emit_stack_slot(Emitter *emitter, LLVMTypeRef type, int alignment) {
  LLVMBasicBlockRef current = LLVMGetInsertBlock(emitter->builder);
  LLVMPositionBuilderAtEnd(emitter->builder, emitter->stack_block);
  LLVMValueRef slot = LLVMBuildAlloca(emitter->builder, type, "");
  LLVMSetAlignment(slot, (unsigned)alignment);
  LLVMPositionBuilderAtEnd(emitter->builder, current);
  return slot;
}

static LLVMTypeRef pointee_type(const Emitter *emitter, const Op *pointer) {
  return llvm_stored_type(emitter->machine, type_scalar(pointer->type.element));
}

// Lanes that were never written may be read. In memory they hold some value, but in registers they
// would be `undef`, which spreads. So storage that LLVM can promote starts as zeros, at no cost.
static LLVMValueRef allocate(Emitter *emitter, const Op *op) {
  int64_t count = 0;
  op_is_integer(op->operands[0], &count);
  int element = element_bytes(op->type.element);
  int64_t bytes = count * element;
  int alignment =
      (int)int_max(element, int_min(int_power_of_two_above(bytes), emitter->variant->target->vector_bytes));
  LLVMValueRef slot =
      emit_stack_slot(emitter, LLVMArrayType2(pointee_type(emitter, op), (uint64_t)count), alignment);
  if (!emitter->is_addressed[op->id])
    LLVMBuildMemSet(emitter->builder, slot, llvm_constant(emitter->machine, type_scalar(&element_u8), 0),
                    llvm_i64(emitter->machine, bytes), (unsigned)alignment);
  return slot;
}

// The address, or the vector of them, that the first two operands give.
static LLVMValueRef address_of(Emitter *emitter, const Op *op) {
  Type type = op->operands[1]->type;
  LLVMValueRef offset = emitter_operand(emitter, op, 1);
  if (type.element->kind != ELEMENT_SIGNED)
    offset = emit_conversion(emitter->machine, offset, type, &element_i64);
  return llvm_offset(emitter->machine, pointee_type(emitter, op->operands[0]),
                     emitter_operand(emitter, op, 0), offset);
}

static int access_alignment(const Emitter *emitter, const Op *op, Type type) {
  int64_t count = op->as.access.is_aligned ? type_count(type) : 1;
  return (int)int_min(count * element_bytes(type.element), emitter->variant->target->vector_bytes);
}

static LLVMValueRef read_memory(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  LaneAccess access = {.type = op->type, .address = address_of(emitter, op)};
  LLVMValueRef value = NULL;
  if (op->operand_count > 2) {
    access.mask = emitter_operand(emitter, op, 2);
    value =
        emit_lane_read(emitter, access, llvm_to_stored(machine, op->type, emitter_operand(emitter, op, 3)));
  } else if (op->operands[1]->type.rank) {
    value = emit_lane_read(emitter, access, NULL);
  } else {
    value = llvm_load(machine, llvm_stored_type(machine, op->type), access.address,
                      access_alignment(emitter, op, op->type));
  }
  return llvm_from_stored(machine, op->type, value);
}

static void store_past_caches(Emitter *emitter, LaneAccess access, LLVMValueRef value) {
  enum { MOST_ALIGNED = 64 };
  static const char kind[] = "nontemporal";
  Machine *machine = emitter->machine;
  int64_t bytes = type_count(access.type) * element_bytes(access.type.element);
  LLVMValueRef store = LLVMBuildStore(emitter->builder, value, access.address);
  LLVMSetAlignment(store, (unsigned)int_min(bytes, MOST_ALIGNED));
  LLVMMetadataRef one = LLVMValueAsMetadata(llvm_i32(machine, 1));
  LLVMSetMetadata(store, LLVMGetMDKindIDInContext(machine->llvm, kind, sizeof kind - 1),
                  LLVMMetadataAsValue(machine->llvm, LLVMMDNodeInContext2(machine->llvm, &one, 1)));

  if (!emitter->owes_fence) {
    LLVMBasicBlockRef current = LLVMGetInsertBlock(emitter->builder);
    emitter->owes_fence = emit_stack_slot(emitter, llvm_integer_type(machine, 32), sizeof(int32_t));
    LLVMPositionBuilderAtEnd(emitter->builder, emitter->stack_block);
    llvm_store(machine, llvm_i32(machine, false), emitter->owes_fence, sizeof(int32_t));
    LLVMPositionBuilderAtEnd(emitter->builder, current);
  }
  llvm_store(machine, llvm_i32(machine, true), emitter->owes_fence, sizeof(int32_t));
}

// Later stores, such as the one that says that a task has ended, could overtake those that bypass the caches.
void emit_owed_fence(Emitter *emitter) {
  Machine *machine = emitter->machine;
  if (!emitter->owes_fence) return;
  LLVMBasicBlockRef fence = llvm_add_block(machine, "fence"), after = llvm_add_block(machine, "fenced");
  LLVMValueRef owes =
      llvm_load(machine, llvm_integer_type(machine, 32), emitter->owes_fence, sizeof(int32_t));
  LLVMBuildCondBr(emitter->builder, LLVMBuildIsNotNull(emitter->builder, owes, ""), fence, after);
  LLVMPositionBuilderAtEnd(emitter->builder, fence);
  LLVMBuildFence(emitter->builder, LLVMAtomicOrderingSequentiallyConsistent, false, "");
  LLVMBuildBr(emitter->builder, after);
  LLVMPositionBuilderAtEnd(emitter->builder, after);
}

static void write_memory(Emitter *emitter, const Op *op) {
  LaneAccess access = {op->operands[2]->type, address_of(emitter, op),
                       op->operand_count > 3 ? emitter_operand(emitter, op, 3) : NULL};
  LLVMValueRef value = llvm_to_stored(emitter->machine, access.type, emitter_operand(emitter, op, 2));
  if (access.mask || op->operands[1]->type.rank)
    emit_lane_write(emitter, access, value);
  else if (op->as.access.bypasses_caches)
    store_past_caches(emitter, access, value);
  else
    llvm_store(emitter->machine, value, access.address, access_alignment(emitter, op, access.type));
}

// Atomics need no order: the end of a launch is what makes their results visible.
static void add_atomically(Emitter *emitter, const Op *op) {
  LLVMAtomicRMWBinOp add =
      element_is_float(op->operands[2]->type.element) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd;
  LLVMBuildAtomicRMW(emitter->builder, add, address_of(emitter, op), emitter_operand(emitter, op, 2),
                     LLVMAtomicOrderingMonotonic, false);
}

static LLVMValueRef compare_swap(Emitter *emitter, const Op *op) {
  LLVMValueRef pair = LLVMBuildAtomicCmpXchg(emitter->builder, address_of(emitter, op),
                                             emitter_operand(emitter, op, 2), emitter_operand(emitter, op, 3),
                                             LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingMonotonic, false);
  return LLVMBuildExtractValue(emitter->builder, pair, 0, "");
}

static void prefetch(Emitter *emitter, const Op *op) {
  enum { FOR_READING = 0, DATA_CACHE = 1, LOCALITY_OF_L1 = 3 };
  Machine *machine = emitter->machine;
  llvm_apply(machine, "llvm.prefetch",
             VALUES(address_of(emitter, op), llvm_i32(machine, FOR_READING),
                    llvm_i32(machine, LOCALITY_OF_L1 + 1 - op->as.cache_level),
                    llvm_i32(machine, DATA_CACHE)));
}

LLVMValueRef emit_memory(Emitter *emitter, const Op *op) {
  switch (op->code) {
  case OP_ALLOCATE: return allocate(emitter, op);
  case OP_OFFSET:
    return op->as.is_pinned ? llvm_opaque(emitter->machine, address_of(emitter, op))
                            : address_of(emitter, op);
  case OP_READ: return read_memory(emitter, op);
  case OP_COMPARE_SWAP: return compare_swap(emitter, op);
  case OP_WRITE: write_memory(emitter, op); return NULL;
  case OP_ATOMIC_WRITE_SUM: add_atomically(emitter, op); return NULL;
  case OP_PREFETCH: prefetch(emitter, op); return NULL;
  default: abort(); // the verifier allows nothing else in loop IR
  }
}
