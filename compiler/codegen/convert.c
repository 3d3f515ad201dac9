// Conversions between elements. Of those with a 16-bit float, `legalize` leaves only f16 to and from
// f32, and only where the target has the instruction. Float to integer saturates by compares and
// selects, because LLVM expands its own saturating conversion lane by lane.
#include "codegen/emitter.h"

#include <math.h>

static LLVMValueRef truncate_float(Machine *machine, LLVMValueRef value, Type to) {
  LLVMOpcode code = to.element->kind == ELEMENT_SIGNED ? LLVMFPToSI : LLVMFPToUI;
  return LLVMBuildCast(machine->builder, code, value, llvm_type(machine, to), "");
}

// `value` where `value predicate limit` holds, and otherwise the limit.
static LLVMValueRef clamp(Machine *machine, LLVMValueRef value, LLVMRealPredicate predicate,
                          LLVMValueRef limit) {
  LLVMValueRef is_within = LLVMBuildFCmp(machine->builder, predicate, value, limit, "");
  return LLVMBuildSelect(machine->builder, is_within, value, limit, "");
}

static LLVMValueRef float_to_integer(Machine *machine, LLVMValueRef value, Type from, Type to) {
  LLVMBuilderRef builder = machine->builder;
  bool is_signed = to.element->kind == ELEMENT_SIGNED;
  double past_top = ldexp(1, to.element->bits - is_signed);
  LLVMValueRef result =
      clamp(machine, value, LLVMRealOGT, llvm_number(machine, from, is_signed ? -past_top : 0));
  if (element_holds(from.element, to.element)) {
    // Hardware converts to nothing narrower than i32.
    Type wide = to.element->bits < 32 ? type_with_element(to, &element_i32) : to;
    result = clamp(machine, result, LLVMRealOLT, llvm_number(machine, from, past_top - 1));
    result = LLVMBuildTrunc(builder, truncate_float(machine, result, wide), llvm_type(machine, to), "");
  } else {
    // The greatest integer is no float, so it is chosen afterwards. A select drops the poison that it
    // does not choose.
    LLVMValueRef is_over =
        LLVMBuildFCmp(builder, LLVMRealOGE, value, llvm_number(machine, from, past_top), "");
    result = LLVMBuildSelect(builder, is_over, llvm_number(machine, to, INFINITY),
                             truncate_float(machine, result, to), "");
  }
  if (!is_signed) return result; // a NaN was clamped to zero
  LLVMValueRef is_nan = LLVMBuildFCmp(builder, LLVMRealUNO, value, value, "");
  return LLVMBuildSelect(builder, is_nan, llvm_constant(machine, to, 0), result, "");
}

static LLVMValueRef float_to_float(Machine *machine, LLVMValueRef value, Type from, Type to) {
  LLVMBuilderRef builder = machine->builder;
  LLVMTypeRef half = llvm_shaped_type(LLVMHalfTypeInContext(machine->llvm), from);
  LLVMTypeRef type = llvm_type(machine, to);
  if (to.element == &element_f16)
    return LLVMBuildBitCast(builder, LLVMBuildFPCast(builder, value, half, ""), type, "");
  if (from.element == &element_f16) value = LLVMBuildBitCast(builder, value, half, "");
  return LLVMBuildFPCast(builder, value, type, "");
}

LLVMValueRef emit_conversion(Machine *machine, LLVMValueRef value, Type from, const Element *to) {
  LLVMBuilderRef builder = machine->builder;
  Type type = type_with_element(from, to);
  if (from.element == to) return value;
  if (element_is_float(from.element)) {
    if (to == &element_bool)
      return LLVMBuildFCmp(builder, LLVMRealUNE, value, llvm_constant(machine, from, 0), "");
    return element_is_float(to) ? float_to_float(machine, value, from, type)
                                : float_to_integer(machine, value, from, type);
  }
  if (to == &element_bool) return LLVMBuildIsNotNull(builder, value, "");
  bool is_signed = from.element->kind == ELEMENT_SIGNED;
  if (!element_is_float(to))
    return LLVMBuildIntCast2(builder, value, llvm_type(machine, type), is_signed, "");
  return LLVMBuildCast(builder, is_signed ? LLVMSIToFP : LLVMUIToFP, value, llvm_type(machine, type), "");
}
