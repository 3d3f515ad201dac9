// Constant tables. A small one lives in registers: a table of one vector is a shuffle by variable lanes, and
// a longer one is halved until it fits, or on a target without such shuffles until one entry is left. LLVM
// has no operation for that shuffle, but its back ends recognise a vector that is built from extracted lanes.
#include "codegen/emitter.h"

#include "support/integers.h"

enum { MAX_SHUFFLES = 8, MAX_SELECTED_ENTRIES = 16 };

typedef struct Lookup {
  Machine *machine;
  Type type;          // of the result
  LLVMValueRef index; // integers as wide as the result's elements
  int piece;          // entries that one shuffle chooses from
  bool by_bytes;      // the target shuffles only bytes
} Lookup;

static Type integers_like(Type type) {
  return type_with_element(type, element_integer(ELEMENT_UNSIGNED, type.element->bits));
}

// The shuffle is as wide as its table, so the lanes go through it a table's length at a time.
static LLVMValueRef shuffle(Machine *machine, LLVMValueRef table, LLVMValueRef index) {
  LLVMBuilderRef builder = machine->builder;
  unsigned count = LLVMGetVectorSize(LLVMTypeOf(index));
  LLVMValueRef result = LLVMGetPoison(LLVMVectorType(LLVMGetElementType(LLVMTypeOf(table)), count));
  for (unsigned lane = 0; lane < count; lane++) {
    LLVMValueRef at = llvm_i64(machine, lane);
    LLVMValueRef entry =
        LLVMBuildExtractElement(builder, table, LLVMBuildExtractElement(builder, index, at, ""), "");
    result = LLVMBuildInsertElement(builder, result, entry, at, "");
  }
  return result;
}

LLVMValueRef emit_permute(Emitter *emitter, const Op *op) {
  LLVMValueRef count = llvm_constant(emitter->machine, op->operands[1]->type, (uint64_t)type_count(op->type));
  return shuffle(emitter->machine, emitter_operand(emitter, op, 0),
                 LLVMBuildURem(emitter->builder, emitter_operand(emitter, op, 1), count, ""));
}

static LLVMValueRef index_with(const Lookup *lookup, LLVMOpcode code, LLVMValueRef index, uint64_t bits) {
  Machine *machine = lookup->machine;
  return LLVMBuildBinOp(machine->builder, code, index,
                        llvm_constant(machine, integers_like(lookup->type), bits), "");
}

static LLVMValueRef piece_lookup(const Lookup *lookup, const uint64_t *entries, int count) {
  Machine *machine = lookup->machine;
  if (count == 1) return llvm_constant(machine, lookup->type, entries[0]);
  uint64_t *repeated = ARENA_ARRAY(&machine->context->arena, uint64_t, lookup->piece);
  for (int i = 0; i < lookup->piece; i++) repeated[i] = entries[i % count];
  LLVMValueRef table =
      llvm_constant_vector(machine, type_vector(lookup->type.element, lookup->piece), repeated);
  LLVMValueRef index = index_with(lookup, LLVMAnd, lookup->index, (uint64_t)lookup->piece - 1);
  int bytes = element_bytes(lookup->type.element);
  if (!lookup->by_bytes || bytes == 1) return shuffle(machine, table, index);

  // Entry i is the bytes from i * bytes on.
  uint64_t every_byte = UINT64_C(0x0101010101010101) >> (64 - 8 * bytes);
  uint64_t ascending = UINT64_C(0x0706050403020100) & UINT64_MAX >> (64 - 8 * bytes);
  index = index_with(lookup, LLVMAdd, index_with(lookup, LLVMMul, index, every_byte * (uint64_t)bytes),
                     ascending);
  LLVMTypeRef index_bytes = llvm_type(machine, type_vector(&element_u8, type_count(lookup->type) * bytes));
  LLVMTypeRef table_bytes = llvm_type(machine, type_vector(&element_u8, (int64_t)lookup->piece * bytes));
  LLVMValueRef found = shuffle(machine, LLVMBuildBitCast(machine->builder, table, table_bytes, ""),
                               LLVMBuildBitCast(machine->builder, index, index_bytes, ""));
  return LLVMBuildBitCast(machine->builder, found, llvm_type(machine, lookup->type), "");
}

static LLVMValueRef register_lookup(const Lookup *lookup, const uint64_t *entries, int count) {
  if (count <= lookup->piece) return piece_lookup(lookup, entries, count);
  LLVMBuilderRef builder = lookup->machine->builder;
  int half = count / 2;
  LLVMValueRef lower = register_lookup(lookup, entries, half);
  LLVMValueRef upper = register_lookup(lookup, entries + half, half);
  LLVMValueRef is_upper =
      LLVMBuildIsNotNull(builder, index_with(lookup, LLVMAnd, lookup->index, (uint64_t)half), "");
  return LLVMBuildSelect(builder, is_upper, upper, lower, "");
}

static LLVMValueRef memory_lookup(Emitter *emitter, const Op *op, Type type) {
  Machine *machine = emitter->machine;
  int count = op->as.table.count;
  LLVMValueRef table = llvm_global_constant(
      machine, llvm_constant_vector(machine, type_vector(type.element, count), op->as.table.entries));
  LLVMSetAlignment(table, (unsigned)element_bytes(type.element));
  LLVMValueRef index = LLVMBuildAnd(emitter->builder, emitter_operand(emitter, op, 0),
                                    llvm_constant(machine, op->operands[0]->type, (uint64_t)count - 1), "");
  LLVMTypeRef element = llvm_type(machine, type_scalar(type.element));
  LLVMValueRef address = llvm_offset(machine, element, table, index);
  return type.rank ? emit_lane_read(emitter, (LaneAccess){type, address, NULL}, NULL)
                   : llvm_load(machine, element, address, element_bytes(type.element));
}

static LLVMValueRef lanes_between(Machine *machine, LLVMValueRef a, LLVMValueRef b, int first, int count) {
  int width = (int)LLVMGetVectorSize(LLVMTypeOf(a));
  LLVMValueRef *lanes = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, count);
  for (int i = 0; i < count; i++) lanes[i] = llvm_i32(machine, int_min(first + i, 2 * width - 1));
  return LLVMBuildShuffleVector(machine->builder, a, b, LLVMConstVector(lanes, (unsigned)count), "");
}

// Back ends find the shuffle only in a vector of the hardware's width, so any other is cut or padded to that.
static LLVMValueRef vector_lookup(Lookup lookup, const Op *op, int lanes) {
  Machine *machine = lookup.machine;
  int width = (int)type_count(lookup.type);
  LLVMValueRef index = lookup.index;
  if (width <= lanes) {
    lookup.index = lanes_between(machine, index, index, 0, lanes);
    lookup.type.extents[0] = lanes;
    LLVMValueRef found = register_lookup(&lookup, op->as.table.entries, op->as.table.count);
    return lanes_between(machine, found, found, 0, width);
  }
  LLVMValueRef halves[2];
  int half = (int)int_power_of_two_above(width) / 2;
  lookup.type.extents[0] = half;
  for (int i = 0; i < 2; i++) {
    lookup.index = lanes_between(machine, index, index, i * half, half);
    halves[i] = vector_lookup(lookup, op, lanes);
  }
  return lanes_between(machine, halves[0], halves[1], 0, width);
}

LLVMValueRef emit_lookup(Emitter *emitter, const Op *op) {
  enum { BYTE_TABLE = 16, WORD_BYTES = 4 };
  Machine *machine = emitter->machine;
  const Target *target = emitter->variant->target;
  Type type = op->type.element == &element_bool ? type_with_element(op->type, &element_u8) : op->type;
  int bytes = element_bytes(type.element);
  bool by_bytes = !target_permutes_words(target) || bytes != WORD_BYTES;
  int piece = !target->shuffles_by_lanes ? 1 : (by_bytes ? BYTE_TABLE : target->vector_bytes) / bytes;
  if (!type.rank || op->as.table.count > int_max(MAX_SELECTED_ENTRIES, (int64_t)MAX_SHUFFLES * piece))
    return llvm_from_stored(machine, op->type, memory_lookup(emitter, op, type));
  LLVMValueRef index = LLVMBuildIntCast2(emitter->builder, emitter_operand(emitter, op, 0),
                                         llvm_type(machine, integers_like(type)), false, "");
  Lookup lookup = {machine, type, index, piece, by_bytes};
  return llvm_from_stored(machine, op->type,
                          vector_lookup(lookup, op, piece > 1 ? piece : (int)type_count(type)));
}
