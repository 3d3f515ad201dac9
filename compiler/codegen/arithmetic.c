// Element-wise operations, on scalars and vectors alike. Loop IR gives every input a result and LLVM
// does not, so divisors and shift counts are made safe first, and no operation carries a flag.
#include "codegen/emitter.h"

#include "support/integers.h"

#include <math.h>
#include <stdlib.h>

// An operation's operands, which have one type.
typedef struct Operands {
  Machine *machine;
  LLVMBuilderRef builder;
  Type type;
  LLVMValueRef a, b, c;
} Operands;

static LLVMValueRef number(const Operands *x, double value) {
  return llvm_number(x->machine, x->type, value);
}

// a / d rounds down as the complement of ~a / d where a is negative.
static LLVMValueRef divide_by_positive(const Operands *x, int64_t divisor) {
  LLVMBuilderRef builder = x->builder;
  if (int_is_power_of_two(divisor))
    return LLVMBuildAShr(builder, x->a, number(x, __builtin_ctzll((uint64_t)divisor)), "");
  LLVMValueRef sign = LLVMBuildAShr(builder, x->a, number(x, x->type.element->bits - 1), "");
  return LLVMBuildXor(builder, LLVMBuildUDiv(builder, LLVMBuildXor(builder, x->a, sign, ""), x->b, ""), sign,
                      "");
}

// Dividing by 0 or -1 may trap, so both divide by 1. The quotient by 0 is left to the caller.
static LLVMValueRef divide_signed(const Operands *x, LLVMValueRef by_zero) {
  LLVMBuilderRef builder = x->builder;
  LLVMValueRef by_minus_one = LLVMBuildICmp(builder, LLVMIntEQ, x->b, number(x, -1), "");
  LLVMValueRef divisor =
      LLVMBuildSelect(builder, LLVMBuildOr(builder, by_zero, by_minus_one, ""), number(x, 1), x->b, "");
  LLVMValueRef quotient = LLVMBuildSDiv(builder, x->a, divisor, "");
  LLVMValueRef remainder = LLVMBuildSub(builder, x->a, LLVMBuildMul(builder, quotient, divisor, ""), "");
  LLVMValueRef signs_differ =
      LLVMBuildICmp(builder, LLVMIntSLT, LLVMBuildXor(builder, x->a, divisor, ""), number(x, 0), "");
  LLVMValueRef rounded_up =
      LLVMBuildAnd(builder, LLVMBuildIsNotNull(builder, remainder, ""), signs_differ, "");
  quotient = LLVMBuildSub(builder, quotient, LLVMBuildZExt(builder, rounded_up, LLVMTypeOf(x->a), ""), "");
  return LLVMBuildSelect(builder, by_minus_one, LLVMBuildNeg(builder, x->a, ""), quotient, "");
}

static LLVMValueRef integer_division(const Operands *x, const Op *op) {
  LLVMBuilderRef builder = x->builder;
  LLVMValueRef by_zero = LLVMBuildIsNull(builder, x->b, "");
  LLVMValueRef result = NULL;
  int64_t divisor = 0;
  if (x->type.element->kind != ELEMENT_SIGNED)
    result = LLVMBuildUDiv(builder, x->a, LLVMBuildSelect(builder, by_zero, number(x, 1), x->b, ""), "");
  else if (op_is_integer(op->operands[1], &divisor) && divisor > 0)
    result = divide_by_positive(x, divisor);
  else
    result = divide_signed(x, by_zero);
  if (op->code == OP_MOD) result = LLVMBuildSub(builder, x->a, LLVMBuildMul(builder, result, x->b, ""), "");
  return LLVMBuildSelect(builder, by_zero, number(x, 0), result, "");
}

static LLVMValueRef shift(const Operands *x, LLVMOpcode code) {
  LLVMValueRef count = LLVMBuildAnd(x->builder, x->b, number(x, x->type.element->bits - 1), "");
  return LLVMBuildBinOp(x->builder, code, x->a, count, "");
}

static LLVMValueRef overflows(const Operands *x, const char *intrinsic) {
  return LLVMBuildExtractValue(x->builder, llvm_apply(x->machine, intrinsic, VALUES(x->a, x->b)), 1, "");
}

static LLVMValueRef integer_operation(const Operands *x, const Op *op) {
  LLVMBuilderRef builder = x->builder;
  Machine *machine = x->machine;
  bool is_signed = x->type.element->kind == ELEMENT_SIGNED;
  switch (op->code) {
  case OP_NEG: return LLVMBuildNeg(builder, x->a, "");
  case OP_NOT: return LLVMBuildNot(builder, x->a, "");
  case OP_ABS: {
    LLVMValueRef minimum_is_poison = llvm_constant(machine, type_scalar(&element_bool), false);
    return is_signed ? llvm_apply(machine, "llvm.abs", VALUES(x->a, minimum_is_poison)) : x->a;
  }
  case OP_ADD: return LLVMBuildAdd(builder, x->a, x->b, "");
  case OP_SUB: return LLVMBuildSub(builder, x->a, x->b, "");
  case OP_MUL: return LLVMBuildMul(builder, x->a, x->b, "");
  case OP_DIV:
  case OP_MOD: return integer_division(x, op);
  case OP_SHL: return shift(x, LLVMShl);
  case OP_SHR: return shift(x, is_signed ? LLVMAShr : LLVMLShr);
  case OP_AND: return LLVMBuildAnd(builder, x->a, x->b, "");
  case OP_OR: return LLVMBuildOr(builder, x->a, x->b, "");
  case OP_XOR: return LLVMBuildXor(builder, x->a, x->b, "");
  case OP_MIN: return llvm_apply(machine, is_signed ? "llvm.smin" : "llvm.umin", VALUES(x->a, x->b));
  case OP_MAX: return llvm_apply(machine, is_signed ? "llvm.smax" : "llvm.umax", VALUES(x->a, x->b));
  case OP_EQ: return LLVMBuildICmp(builder, LLVMIntEQ, x->a, x->b, "");
  case OP_NE: return LLVMBuildICmp(builder, LLVMIntNE, x->a, x->b, "");
  case OP_LT: return LLVMBuildICmp(builder, is_signed ? LLVMIntSLT : LLVMIntULT, x->a, x->b, "");
  case OP_LE: return LLVMBuildICmp(builder, is_signed ? LLVMIntSLE : LLVMIntULE, x->a, x->b, "");
  case OP_ADD_OVERFLOWS: return overflows(x, "llvm.sadd.with.overflow");
  case OP_SUB_OVERFLOWS: return overflows(x, "llvm.ssub.with.overflow");
  case OP_MUL_OVERFLOWS: return overflows(x, "llvm.smul.with.overflow");
  default: abort(); // the verifier allows nothing else on integers
  }
}

// The first select is one instruction that keeps a NaN in a. llvm.maximum would also order the zeros,
// which is slow on x86. If the second select chose b too, LLVM would merge them into twice the instructions.
static LLVMValueRef float_extreme(const Operands *x, LLVMRealPredicate is_better) {
  LLVMBuilderRef builder = x->builder;
  LLVMValueRef best =
      LLVMBuildSelect(builder, LLVMBuildFCmp(builder, is_better, x->b, x->a, ""), x->b, x->a, "");
  return LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealUNO, x->b, x->b, ""), number(x, NAN), best,
                         "");
}

// LLVM's remainder has the dividend's sign.
static LLVMValueRef float_modulo(const Operands *x) {
  LLVMBuilderRef builder = x->builder;
  LLVMValueRef remainder = LLVMBuildFRem(builder, x->a, x->b, "");
  LLVMValueRef like_divisor = llvm_apply(x->machine, "llvm.copysign", VALUES(remainder, x->b));
  LLVMValueRef signs_differ = LLVMBuildFCmp(builder, LLVMRealONE, remainder, like_divisor, "");
  return LLVMBuildSelect(builder, signs_differ, LLVMBuildFAdd(builder, remainder, x->b, ""), like_divisor,
                         "");
}

static LLVMValueRef float_operation(const Operands *x, Opcode code) {
  LLVMBuilderRef builder = x->builder;
  Machine *machine = x->machine;
  switch (code) {
  case OP_NEG: return LLVMBuildFNeg(builder, x->a, "");
  case OP_ABS: return llvm_apply(machine, "llvm.fabs", VALUES(x->a));
  case OP_ADD: return LLVMBuildFAdd(builder, x->a, x->b, "");
  case OP_SUB: return LLVMBuildFSub(builder, x->a, x->b, "");
  case OP_MUL: return LLVMBuildFMul(builder, x->a, x->b, "");
  case OP_DIV: return LLVMBuildFDiv(builder, x->a, x->b, "");
  case OP_MOD: return float_modulo(x);
  case OP_MIN: return float_extreme(x, LLVMRealOLT);
  case OP_MAX: return float_extreme(x, LLVMRealOGT);
  case OP_EQ: return LLVMBuildFCmp(builder, LLVMRealOEQ, x->a, x->b, "");
  case OP_NE: return LLVMBuildFCmp(builder, LLVMRealUNE, x->a, x->b, "");
  case OP_LT: return LLVMBuildFCmp(builder, LLVMRealOLT, x->a, x->b, "");
  case OP_LE: return LLVMBuildFCmp(builder, LLVMRealOLE, x->a, x->b, "");
  case OP_MULADD: return llvm_apply(machine, "llvm.fmuladd", VALUES(x->a, x->b, x->c));
  case OP_FMA: return llvm_apply(machine, "llvm.fma", VALUES(x->a, x->b, x->c));
  case OP_SQRT: return llvm_apply(machine, "llvm.sqrt", VALUES(x->a));
  case OP_FLOOR: return llvm_apply(machine, "llvm.floor", VALUES(x->a));
  case OP_CEIL: return llvm_apply(machine, "llvm.ceil", VALUES(x->a));
  case OP_ROUND: return llvm_apply(machine, "llvm.roundeven", VALUES(x->a));
  default: abort(); // `legalize` has expanded OP_MATH, and the verifier allows nothing else on floats
  }
}

static LLVMValueRef bitcast(const Operands *x, Type to) {
  LLVMValueRef bits = llvm_to_stored(x->machine, x->type, x->a);
  return llvm_from_stored(x->machine, to,
                          LLVMBuildBitCast(x->builder, bits, llvm_stored_type(x->machine, to), ""));
}

LLVMValueRef emit_elementwise(Emitter *emitter, const Op *op) {
  Operands x = {emitter->machine,
                emitter->builder,
                op->operands[0]->type,
                emitter_operand(emitter, op, 0),
                op->operand_count > 1 ? emitter_operand(emitter, op, 1) : NULL,
                op->operand_count > 2 ? emitter_operand(emitter, op, 2) : NULL};
  switch (op->code) {
  case OP_SELECT: return LLVMBuildSelect(x.builder, x.a, x.b, x.c, "");
  case OP_APPLY: return emit_extern(emitter, op);
  case OP_LOOKUP: return emit_lookup(emitter, op);
  case OP_BITCAST: return bitcast(&x, op->type);
  case OP_CONVERT: return emit_conversion(x.machine, x.a, x.type, op->type.element);
  default:
    return element_is_float(x.type.element) ? float_operation(&x, op->code) : integer_operation(&x, op);
  }
}
