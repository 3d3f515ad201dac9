// Element-wise operations: which type each is done in, and the IR for it. In the IR all operands have
// one shape and one element, so broadcasts and conversions are spelled out here.
#include "sema/coded.h"

static const Element *const arithmetic_elements[] = {&element_i32, &element_u32, &element_i64,
                                                     &element_u64, &element_f32, &element_f64};

Operator operator_binary(TokenKind token) {
  enum { ON_BITS = ON_BOOLS | ON_INTEGERS | KEEPS_TYPE, COMPARES = ON_ANYTHING | KEEPS_TYPE };
  static const struct {
    Opcode code;
    unsigned flags;
  } table[TOKEN_COUNT] = {
      [TOKEN_PLUS] = {OP_ADD, ON_NUMBERS},
      [TOKEN_PLUS_ASSIGN] = {OP_ADD, ON_NUMBERS},
      [TOKEN_MINUS] = {OP_SUB, ON_NUMBERS},
      [TOKEN_MINUS_ASSIGN] = {OP_SUB, ON_NUMBERS},
      [TOKEN_STAR] = {OP_MUL, ON_NUMBERS},
      [TOKEN_STAR_ASSIGN] = {OP_MUL, ON_NUMBERS},
      [TOKEN_SLASH] = {OP_DIV, ON_NUMBERS},
      [TOKEN_SLASH_ASSIGN] = {OP_DIV, ON_NUMBERS},
      [TOKEN_PERCENT] = {OP_MOD, ON_NUMBERS},
      [TOKEN_SHIFT_LEFT] = {OP_SHL, ON_INTEGERS},
      [TOKEN_SHIFT_RIGHT] = {OP_SHR, ON_INTEGERS | KEEPS_TYPE},
      [TOKEN_AND] = {OP_AND, ON_BITS},
      [TOKEN_CARET] = {OP_XOR, ON_BITS},
      [TOKEN_OR] = {OP_OR, ON_BITS},
      [TOKEN_EQUAL] = {OP_EQ, COMPARES},
      [TOKEN_NOT_EQUAL] = {OP_NE, COMPARES},
      [TOKEN_LESS] = {OP_LT, COMPARES},
      [TOKEN_LESS_EQUAL] = {OP_LE, COMPARES},
      [TOKEN_GREATER] = {OP_LT, COMPARES | SWAPS},
      [TOKEN_GREATER_EQUAL] = {OP_LE, COMPARES | SWAPS},
      [TOKEN_AND_AND] = {OP_AND, ON_BOOLS | KEEPS_TYPE},
      [TOKEN_OR_OR] = {OP_OR, ON_BOOLS | KEEPS_TYPE},
  };
  return (Operator){.name = token_spellings[token], .code = table[token].code, .flags = table[token].flags};
}

Operator operator_unary(TokenKind token) {
  if (token == TOKEN_MINUS) return (Operator){.name = "-", .code = OP_NEG, .flags = ON_NUMBERS};
  unsigned flags = ON_BOOLS | KEEPS_TYPE | (token == TOKEN_TILDE ? ON_INTEGERS : 0);
  return (Operator){.name = token_spellings[token], .code = OP_NOT, .flags = flags};
}

const Element *element_promoted(const Element *element) {
  for (int i = 0; i < COUNT_OF(arithmetic_elements); i++)
    if (element_holds(arithmetic_elements[i], element)) return arithmetic_elements[i];
  return element;
}

const Element *element_computed_in(const Element *element) {
  if (element == &element_bool) return &element_u8;
  return element_is_float(element) ? element_promoted(element) : element;
}

static bool is_in_domain(Operator op, Value value) {
  // An integer constant can become a float.
  if (value_is_untyped(value)) return op.flags & (value_has_real(value) ? ON_FLOATS : ON_NUMBERS);
  const Element *element = value.op->type.element;
  if (element == &element_bool) return op.flags & ON_BOOLS;
  return op.flags & (element_is_float(element) ? ON_FLOATS : ON_NUMBERS);
}

static bool report_domain(Checker *checker, Operator op, Value value) {
  const char *domain = op.flags & ON_INTEGERS ? (op.flags & ON_FLOATS ? "numbers" : "integers")
                                              : (op.flags & ON_FLOATS ? "floats" : "bools");
  checker_error(checker, value.span, "'%s' takes %s, not %s", op.name, domain,
                value_description(checker, value));
  return false;
}

// Null if there is none.
static const Element *common_element(Operator op, const Element *const *elements, int count) {
  bool all_same = true;
  bool has_f64 = false;
  for (int i = 0; i < count; i++) {
    all_same &= elements[i] == elements[0];
    has_f64 |= elements[i] == &element_f64;
  }
  if (all_same && op.flags & KEEPS_TYPE) return elements[0];
  for (int i = 0; i < COUNT_OF(arithmetic_elements) - !has_f64; i++) {
    int held = 0;
    while (held < count && element_holds(arithmetic_elements[i], elements[held])) held++;
    if (held == count) return arithmetic_elements[i];
  }
  return NULL;
}

static void report_no_common_element(Checker *checker, Operator op, Span span, const Element *const *elements,
                                     int count) {
  Text names = {.arena = checker->arena};
  for (int i = 0; i < count; i++)
    text_print(&names, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " and ", elements[i]->name);
  checker_error(checker, span,
                "'%s' cannot mix %s: no arithmetic type holds all their values; convert one with T(x)",
                op.name, text_string(&names));
}

static bool operands_decode(Checker *checker, Operator op, Span span, Value *operands, int count) {
  for (int i = 0; i < count; i++) {
    const Datatype *type = operands[i].datatype;
    if (type && !type->decode) {
      checker_error(checker, span, "'%s' cannot take %s here, which has no way to decode; convert with T(x)",
                    op.name, type->element.name);
      return false;
    }
    operands[i] = value_decoded(checker, operands[i]);
  }
  return true;
}

bool operator_unify(Checker *checker, Operator op, Span span, Value *operands, int count) {
  const Element *elements[MAX_OPERANDS];
  int typed = 0;
  int numbers = 0;
  bool wants_float = !(op.flags & ON_INTEGERS);
  for (int i = 0; i < count; i++)
    if (value_is_poison(operands[i])) return false;
  if (!operands_decode(checker, op, span, operands, count)) return false;
  for (int i = 0; i < count; i++) {
    if ((op.flags & ON_NUMBERS) == ON_INTEGERS) operands[i] = constant_as_whole(operands[i]);
    if (!is_in_domain(op, operands[i])) return report_domain(checker, op, operands[i]);
    if (operands[i].kind == VALUE_TYPED) elements[typed++] = operands[i].op->type.element;
    numbers += value_is_number(operands[i]);
    wants_float |= value_has_real(operands[i]);
  }
  if (numbers == count) return true;
  const Element *element = typed         ? common_element(op, elements, typed)
                           : wants_float ? &element_f32
                                         : &element_i64;
  if (!element) {
    report_no_common_element(checker, op, span, elements, typed);
    return false;
  }
  for (int i = 0; i < count; i++)
    if (operands[i].kind == VALUE_TYPED && element_is_integer(element) && !(op.flags & ON_INTEGERS))
      return report_domain(checker, op, operands[i]);
  for (int i = 0; i < count; i++) {
    operands[i] = value_coerce(checker, operands[i], element);
    if (value_is_poison(operands[i])) return false;
  }
  if (op.code == OP_DIV && wants_float && element_is_integer(element))
    checker_warning(checker, span,
                    "this divides integers and rounds down, although the constant is written as a float; "
                    "convert the other side with f32(x) to keep the fraction");
  return true;
}

// Null unless one side of the sum or difference is a product from the same expression.
static Op *build_fused(Builder *builder, Opcode code, const Value *operands, Type type) {
  if (code != OP_ADD && code != OP_SUB) return NULL;
  int side = operands[1].factors[0] != NULL;
  if (!operands[side].factors[0]) return NULL;
  Op *parts[] = {operands[side].factors[0], operands[side].factors[1], operands[!side].op};
  Op **negated = &parts[side ? 0 : 2];
  if (code == OP_SUB) *negated = build_unary(builder, OP_NEG, *negated);
  for (int i = 0; i < COUNT_OF(parts); i++) parts[i] = build_broadcast(builder, parts[i], type);
  return build_op(builder, OP_MULADD, type, COUNT_OF(parts), parts, PLAIN);
}

static Op *build_elementwise(Checker *checker, Operator op, int count, const Value *operands, Type type) {
  Builder *builder = &checker->builder;
  const Element *element = type.element;
  bool orders = op.code == OP_LT || op.code == OP_LE || op.code == OP_MIN || op.code == OP_MAX;
  if (orders || element_is_float(element)) type.element = element_computed_in(element);
  Op *ops[MAX_OPERANDS] = {0};
  for (int i = 0; i < count; i++) {
    Op *own = operands[i].op;
    ops[i] = build_broadcast(builder,
                             type.element == element ? own : build_convert(builder, own, type.element), type);
  }
  if (operator_compares(op)) type.element = element = &element_bool;
  Op *result = build_op(builder, op.code, type, count, ops, ATTRIBUTE(math, op.math));
  overflow_watch(checker, op.code, ops, result);
  return type.element == element ? result : build_convert(builder, result, element);
}

Value operator_apply(Checker *checker, Operator op, Span span, int count, const Value *given) {
  Value called;
  if (coded_apply(checker, op, span, count, given, &called)) return called;
  Value operands[MAX_OPERANDS] = {0};
  for (int i = 0; i < count; i++) operands[i] = given[i];
  if (!operator_unify(checker, op, span, operands, count)) return checker_poison(checker);
  Type type = {0};
  if (!value_is_number(operands[0]) && !shape_of_operands(checker, span, operands, count, &type))
    return checker_poison(checker);
  if (op.flags & SWAPS) {
    Value first = operands[0];
    operands[0] = operands[1];
    operands[1] = first;
  }
  if (value_is_number(operands[0])) return constant_apply(checker, op, span, count, operands);

  checker->builder.span = span;
  type.element = operands[0].op->type.element;
  Op *fused = build_fused(&checker->builder, op.code, operands, type);
  Value result = value_typed(fused ? fused : build_elementwise(checker, op, count, operands, type), span);
  result.is_constant = true;
  for (int i = 0; i < count; i++) result.is_constant &= operands[i].is_constant;
  if ((op.code == OP_MIN || op.code == OP_MAX) && operands[0].among == operands[1].among)
    result.among = operands[0].among;
  if (op.code == OP_MUL && element_is_float(type.element) && !result.is_constant) {
    result.factors[0] = operands[0].op;
    result.factors[1] = operands[1].op;
  }
  return result;
}

Value operator_apply_pair(Checker *checker, Operator op, Span span, Value a, Value b) {
  return operator_apply(checker, op, span, 2, (Value[]){a, b});
}
