// Masked accesses, gathers and scatters. Where the hardware lacks one, LLVM expands it to a branch for
// each lane, which is large and slow to compile. So there, neighbouring lanes go through one shared
// loop for each type, and a lane with an address of its own is sent to a spare stack slot when it is
// masked off, which needs no branch at all.
#include "codegen/emitter.h"

#include "support/integers.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

enum { SPARE_BYTES = 8, NARROWEST_REGISTER_BYTES = 16, AVX_BYTES = 32, WIDEST_MASK_BITS = 64 };

static int lane_bytes(LaneAccess access) {
  return element_bytes(access.type.element);
}

static bool is_scattered(LaneAccess access) {
  return LLVMGetTypeKind(LLVMTypeOf(access.address)) == LLVMVectorTypeKind;
}

// Hardware that can mask bytes has mask registers, and can gather and scatter words under them.
static bool has_mask_registers(const Emitter *emitter) {
  return emitter->variant->target->masked_bytes == 1;
}

static bool hardware_masks(const Emitter *emitter, LaneAccess access) {
  int narrowest = emitter->variant->target->masked_bytes;
  if (!narrowest) return false;
  return is_scattered(access) ? has_mask_registers(emitter) && lane_bytes(access) >= 4
                              : lane_bytes(access) >= narrowest;
}

// Calls one of LLVM's four masked accesses. `value` is what is written, or what masked-off lanes read.
static LLVMValueRef call_masked(Machine *machine, LaneAccess access, LLVMValueRef value, bool writes) {
  static const char *const names[2][2] = {{"llvm.masked.load", "llvm.masked.store"},
                                          {"llvm.masked.gather", "llvm.masked.scatter"}};
  LLVMValueRef arguments[4];
  int count = 0;
  if (writes) arguments[count++] = value;
  arguments[count++] = access.address;
  if (LLVM_VERSION_MAJOR < 22) arguments[count++] = llvm_i32(machine, lane_bytes(access));
  arguments[count++] = access.mask;
  if (!writes) arguments[count++] = value;
  LLVMValueRef callee = llvm_intrinsic(machine, names[is_scattered(access)][writes],
                                       TYPES(LLVMTypeOf(value), LLVMTypeOf(access.address)));
  LLVMValueRef call = llvm_call(machine, callee, count, arguments);
  if (LLVM_VERSION_MAJOR >= 22) LLVMSetInstrParamAlignment(call, 1 + writes, (unsigned)lane_bytes(access));
  return call;
}

// The first `lanes` of a vector, or all of it and then poison.
static LLVMValueRef resized(Machine *machine, LLVMValueRef vector, int64_t lanes) {
  LLVMValueRef *picks = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, lanes);
  for (int64_t i = 0; i < lanes; i++)
    picks[i] = i < LLVMGetVectorSize(LLVMTypeOf(vector)) ? llvm_i32(machine, i)
                                                         : LLVMGetPoison(llvm_integer_type(machine, 32));
  return LLVMBuildShuffleVector(machine->builder, vector, LLVMGetPoison(LLVMTypeOf(vector)),
                                LLVMConstVector(picks, (unsigned)lanes), "");
}

// LLVM would widen a mask by a move between mask registers that clears the upper bits. Its register allocator
// takes that move for a copy and drops it in a spill, after which lanes outside the buffer are written. So a
// mask is widened here, in an ordinary register.
static LLVMValueRef mask_widened(Machine *machine, LLVMValueRef mask, Type wide) {
  LLVMBuilderRef builder = machine->builder;
  LLVMValueRef bits = LLVMBuildBitCast(
      builder, mask, llvm_integer_type(machine, (int)LLVMGetVectorSize(LLVMTypeOf(mask))), "");
  bits = llvm_opaque(machine, LLVMBuildZExt(builder, bits, llvm_integer_type(machine, WIDEST_MASK_BITS), ""));
  bits = LLVMBuildTruncOrBitCast(builder, bits, llvm_integer_type(machine, (int)type_count(wide)), "");
  return LLVMBuildBitCast(builder, bits, llvm_type(machine, type_with_element(wide, &element_bool)), "");
}

// `count` lanes from `first` on, with zeros beyond the vector's end.
static LLVMValueRef lanes_from(Machine *machine, LLVMValueRef vector, int64_t first, int64_t count) {
  LLVMValueRef *picks = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, count);
  int64_t end = LLVMGetVectorSize(LLVMTypeOf(vector));
  for (int64_t i = 0; i < count; i++) picks[i] = llvm_i32(machine, int_min(first + i, end));
  return LLVMBuildShuffleVector(machine->builder, vector, LLVMConstNull(LLVMTypeOf(vector)),
                                LLVMConstVector(picks, (unsigned)count), "");
}

// `whole` with as much of `part` as fits from `first` on.
static LLVMValueRef lanes_replaced(Machine *machine, LLVMValueRef whole, LLVMValueRef part, int64_t first) {
  int64_t count = LLVMGetVectorSize(LLVMTypeOf(whole)), end = first + LLVMGetVectorSize(LLVMTypeOf(part));
  LLVMValueRef *picks = ARENA_ARRAY(&machine->context->arena, LLVMValueRef, count);
  for (int64_t i = 0; i < count; i++)
    picks[i] = llvm_i32(machine, i >= first && i < end ? count + i - first : i);
  return LLVMBuildShuffleVector(machine->builder, whole, resized(machine, part, count),
                                LLVMConstVector(picks, (unsigned)count), "");
}

// AVX's masks are vectors. If LLVM finds that one is false only after it has widened the lanes, it may read
// them all. So it gets one register at a time, with a mask that is plainly constant or else hidden.
static LLVMValueRef call_by_registers(Machine *machine, LaneAccess access, LLVMValueRef value, bool writes,
                                      int64_t width) {
  LLVMBuilderRef builder = machine->builder;
  Type type = type_vector(access.type.element, width);
  LLVMTypeRef element = llvm_stored_type(machine, type_scalar(type.element));
  LLVMTypeRef signs = LLVMVectorType(llvm_integer_type(machine, type.element->bits), (unsigned)width);
  LLVMValueRef result = value;
  for (int64_t first = 0; first < type_count(access.type); first += width) {
    LaneAccess part = {type, llvm_offset(machine, element, access.address, llvm_i64(machine, first)),
                       lanes_from(machine, access.mask, first, width)};
    if (!LLVMIsConstant(part.mask))
      part.mask = LLVMBuildICmp(builder, LLVMIntSLT,
                                llvm_opaque(machine, LLVMBuildSExt(builder, part.mask, signs, "")),
                                LLVMConstNull(signs), "");
    LLVMValueRef read = call_masked(machine, part, lanes_from(machine, value, first, width), writes);
    if (!writes) result = lanes_replaced(machine, result, read, first);
  }
  return result;
}

// An access that the hardware masks is made to fill whole vector registers.
static LLVMValueRef call_hardware(Emitter *emitter, LaneAccess access, LLVMValueRef value, bool writes) {
  Machine *machine = emitter->machine;
  int64_t lanes = type_count(access.type);
  int64_t whole = int_max(int_power_of_two_above(lanes), NARROWEST_REGISTER_BYTES / lane_bytes(access));
  if (lanes > 1 && !has_mask_registers(emitter) && target_has_feature(emitter->variant->target, "avx"))
    return call_by_registers(machine, access, value, writes, int_min(whole, AVX_BYTES / lane_bytes(access)));
  if (!has_mask_registers(emitter) || lanes == 1 || whole == lanes || whole > WIDEST_MASK_BITS)
    return call_masked(machine, access, value, writes);
  access.type = type_vector(access.type.element, whole);
  access.mask = mask_widened(machine, access.mask, access.type);
  if (is_scattered(access)) access.address = resized(machine, access.address, whole);
  LLVMValueRef result = call_masked(machine, access, resized(machine, value, whole), writes);
  return writes ? NULL : resized(machine, result, lanes);
}

// The same access with every lane on.
static LaneAccess unmasked(Emitter *emitter, LaneAccess access) {
  Machine *machine = emitter->machine;
  if (access.mask) {
    if (!emitter->spare)
      emitter->spare = emit_stack_slot(emitter, llvm_integer_type(machine, 8 * SPARE_BYTES), SPARE_BYTES);
    access.address = LLVMBuildSelect(machine->builder, access.mask, access.address,
                                     llvm_splat(machine, emitter->spare, access.type), "");
  }
  access.mask = llvm_constant(machine, type_with_element(access.type, &element_bool), true);
  return access;
}

// Copies the lanes whose bits are set in `bits`, lowest first, and ends in a new block.
static void copy_lanes(Machine *machine, Type type, LLVMValueRef to, LLVMValueRef from, LLVMValueRef bits) {
  LLVMBuilderRef builder = machine->builder;
  LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
  LLVMBasicBlockRef loop = llvm_add_block(machine, "lane");
  LLVMBasicBlockRef done = llvm_add_block(machine, "done");
  LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, bits, ""), done, loop);

  LLVMPositionBuilderAtEnd(builder, loop);
  LLVMValueRef left = LLVMBuildPhi(builder, LLVMTypeOf(bits), "left");
  LLVMValueRef zero_is_poison = llvm_constant(machine, type_scalar(&element_bool), true);
  LLVMValueRef lane =
      LLVMBuildIntCast2(builder, llvm_apply(machine, "llvm.cttz", VALUES(left, zero_is_poison)),
                        llvm_integer_type(machine, 64), false, "");
  LLVMTypeRef element = llvm_integer_type(machine, type.element->bits);
  int alignment = element_bytes(type.element);
  llvm_store(machine, llvm_load(machine, element, llvm_offset(machine, element, from, lane), alignment),
             llvm_offset(machine, element, to, lane), alignment);
  LLVMValueRef rest =
      LLVMBuildAnd(builder, left, LLVMBuildAdd(builder, left, LLVMConstAllOnes(LLVMTypeOf(bits)), ""), "");
  llvm_add_incoming(left, bits, before);
  llvm_add_incoming(left, rest, loop);
  LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, rest, ""), done, loop);
  LLVMPositionBuilderAtEnd(builder, done);
}

// A helper takes the address, the mask as bits and the value, and one that reads returns the result.
static void define_helper(Machine *machine, LLVMValueRef helper, Type type, bool writes) {
  LLVMBuilderRef builder = machine->builder;
  LLVMValueRef address = LLVMGetParam(helper, 0);
  LLVMValueRef bits = LLVMGetParam(helper, 1);
  LLVMValueRef value = LLVMGetParam(helper, 2);
  LLVMTypeRef vector = LLVMTypeOf(value);
  int alignment = element_bytes(type.element);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(machine->llvm, helper, ""));
  LLVMValueRef lanes = LLVMBuildAlloca(builder, vector, "lanes");
  LLVMSetAlignment(lanes, (unsigned)alignment);
  LLVMBasicBlockRef all = llvm_add_block(machine, "all");
  LLVMBasicBlockRef some = llvm_add_block(machine, "some");
  LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, LLVMBuildNot(builder, bits, ""), ""), all, some);

  LLVMPositionBuilderAtEnd(builder, all);
  if (writes) llvm_store(machine, value, address, alignment);
  LLVMBuildRet(builder, writes ? NULL : llvm_load(machine, vector, address, alignment));

  LLVMPositionBuilderAtEnd(builder, some);
  llvm_store(machine, value, lanes, alignment);
  copy_lanes(machine, type, writes ? address : lanes, writes ? lanes : address, bits);
  LLVMBuildRet(builder, writes ? NULL : llvm_load(machine, vector, lanes, alignment));
}

static LLVMValueRef find_helper(Variant *variant, Type type, bool writes) {
  Machine *machine = variant->machine;
  Arena *arena = &machine->context->arena;
  int lanes = (int)type_count(type);
  const char *name =
      string_format(arena, "masked_%s.%sx%d", writes ? "write" : "read", type.element->name, lanes);
  void **slot = map_slot(arena, &variant->helpers, name, strlen(name));
  if (*slot) return *slot;

  LLVMTypeRef vector = llvm_stored_type(machine, type);
  LLVMTypeRef parameters[] = {llvm_pointer_type(machine), llvm_integer_type(machine, lanes), vector};
  LLVMTypeRef result = writes ? LLVMVoidTypeInContext(machine->llvm) : vector;
  LLVMValueRef helper = llvm_add_function(
      machine, name, LLVMFunctionType(result, parameters, COUNT_OF(parameters), false), variant->target);
  *slot = helper;

  // A builder of its own keeps the caller's place and line.
  LLVMBuilderRef callers = machine->builder;
  machine->builder = LLVMCreateBuilderInContext(machine->llvm);
  define_helper(machine, helper, type, writes);
  LLVMDisposeBuilder(machine->builder);
  machine->builder = callers;
  return helper;
}

static LLVMValueRef call_helper(Emitter *emitter, LaneAccess access, LLVMValueRef value, bool writes) {
  Machine *machine = emitter->machine;
  LLVMValueRef helper = find_helper(emitter->variant, access.type, writes);
  LLVMValueRef bits =
      LLVMBuildBitCast(machine->builder, access.mask, LLVMTypeOf(LLVMGetParam(helper, 1)), "");
  return llvm_call(machine, helper, VALUES(access.address, bits, value));
}

// Goes to a block that runs only if a scalar's mask is true, and returns the block that follows it.
static LLVMBasicBlockRef enter_if_on(Machine *machine, LLVMValueRef mask) {
  LLVMBasicBlockRef on = llvm_add_block(machine, "on");
  LLVMBasicBlockRef after = llvm_add_block(machine, "after");
  LLVMMoveBasicBlockAfter(on, LLVMGetInsertBlock(machine->builder));
  LLVMMoveBasicBlockAfter(after, on);
  LLVMBuildCondBr(machine->builder, mask, on, after);
  LLVMPositionBuilderAtEnd(machine->builder, on);
  LLVMPositionBuilderBefore(machine->builder, LLVMBuildBr(machine->builder, after));
  return after;
}

static LLVMValueRef read_scalar(Machine *machine, LaneAccess access, LLVMValueRef otherwise) {
  LLVMBasicBlockRef before = LLVMGetInsertBlock(machine->builder);
  LLVMBasicBlockRef after = enter_if_on(machine, access.mask);
  LLVMValueRef value = llvm_load(machine, LLVMTypeOf(otherwise), access.address, lane_bytes(access));
  LLVMPositionBuilderAtEnd(machine->builder, after);
  LLVMValueRef result = LLVMBuildPhi(machine->builder, LLVMTypeOf(otherwise), "");
  llvm_add_incoming(result, value, LLVMGetInstructionParent(value));
  llvm_add_incoming(result, otherwise, before);
  return result;
}

static void write_scalar(Machine *machine, LaneAccess access, LLVMValueRef value) {
  LLVMBasicBlockRef after = enter_if_on(machine, access.mask);
  llvm_store(machine, value, access.address, lane_bytes(access));
  LLVMPositionBuilderAtEnd(machine->builder, after);
}

LLVMValueRef emit_lane_read(Emitter *emitter, LaneAccess access, LLVMValueRef otherwise) {
  Machine *machine = emitter->machine;
  if (!access.type.rank) return read_scalar(machine, access, otherwise);
  if (access.mask && hardware_masks(emitter, access)) return call_hardware(emitter, access, otherwise, false);
  if (!is_scattered(access)) return call_helper(emitter, access, otherwise, false);
  LLVMValueRef unused = LLVMGetPoison(llvm_stored_type(machine, access.type));
  LLVMValueRef value = call_masked(machine, unmasked(emitter, access), unused, false);
  return access.mask ? LLVMBuildSelect(machine->builder, access.mask, value, otherwise, "") : value;
}

void emit_lane_write(Emitter *emitter, LaneAccess access, LLVMValueRef value) {
  Machine *machine = emitter->machine;
  if (!access.type.rank)
    write_scalar(machine, access, value);
  else if (access.mask && hardware_masks(emitter, access))
    call_hardware(emitter, access, value, true);
  else if (is_scattered(access))
    call_masked(machine, unmasked(emitter, access), value, true);
  else
    call_helper(emitter, access, value, true);
}
