// The table of built-in functions, and those that work element by element.
#include "sema/coded.h"

enum { MAX_CHOICE_SIZE = 2 * MAX_NESTING };

static void check_operands(Checker *checker, const Call *call, Value *operands) {
  for (int i = 0; i < call->builtin->required; i++) operands[i] = check_operand(checker, call->arguments[i]);
}

static Operator operator_like(Operator op, Opcode code) {
  op.code = code;
  return op;
}

static Value builtin_elementwise(Checker *checker, const Call *call) {
  Value operands[MAX_OPERANDS];
  check_operands(checker, call, operands);
  return operator_apply(checker, call->builtin->op, call->span, call->builtin->required, operands);
}

static Value builtin_clamp(Checker *checker, const Call *call) {
  Operator op = call->builtin->op;
  Value operands[3] = {0};
  check_operands(checker, call, operands);
  Value called;
  if (coded_clamp(checker, op, call->span, operands, &called)) return called;
  if (!operator_unify(checker, op, call->span, operands, 3)) return checker_poison(checker);
  Value raised =
      operator_apply_pair(checker, operator_like(op, OP_MAX), call->span, operands[0], operands[1]);
  return operator_apply_pair(checker, operator_like(op, OP_MIN), call->span, raised, operands[2]);
}

// The quotient rounds down, so one more is right whenever something remains, whatever the signs.
static Value builtin_ceil_div(Checker *checker, const Call *call) {
  Operator op = call->builtin->op;
  Span span = call->span;
  Value operands[2] = {0};
  check_operands(checker, call, operands);
  Value called;
  if (coded_apply(checker, op, span, 2, operands, &called)) return called;
  Value quotient = operator_apply(checker, operator_like(op, OP_DIV), span, 2, operands);
  if (value_is_poison(quotient)) return quotient;
  Value remainder = operator_apply(checker, operator_like(op, OP_MOD), span, 2, operands);
  if (value_is_poison(remainder)) return remainder;
  Value extra = value_is_number(remainder)
                    ? value_integer(remainder.integer != 0, span)
                    : value_convert(checker, value_convert(checker, remainder, &element_bool),
                                    quotient.op->type.element);
  return operator_apply_pair(checker, operator_like(op, OP_ADD), span, quotient, extra);
}

static int choice_size(Value value) {
  return value.kind == VALUE_CHOICE ? value.choice->size : 0;
}

// Between values with no type, the choice waits for one.
static Value select_untyped(Checker *checker, Value condition, const Value *sides, Type shape, Span span) {
  bool has_real = value_has_real(sides[0]) || value_has_real(sides[1]);
  if (condition.is_constant && value_is_number(sides[0]) && value_is_number(sides[1])) {
    Value chosen = sides[!condition.op->as.bits];
    return has_real && chosen.kind == VALUE_INTEGER ? value_real((double)chosen.integer, span) : chosen;
  }
  Choice choice = {
      condition.op, {sides[0], sides[1]}, shape, 1 + choice_size(sides[0]) + choice_size(sides[1]), has_real};
  Value value = {
      .kind = VALUE_CHOICE, .span = span, .choice = arena_copy(checker->arena, &choice, sizeof choice)};
  return choice.size > MAX_CHOICE_SIZE ? value_settle(checker, value) : value;
}

static Value builtin_select(Checker *checker, const Call *call) {
  Value operands[3] = {0};
  check_operands(checker, call, operands);
  Value condition = operands[0];
  Value *sides = &operands[1];
  if (!value_is_poison(condition) && value_shape(condition).element != &element_bool)
    condition = checker_error(checker, condition.span, "the condition of 'select' must be bool, not %s",
                              value_description(checker, condition));
  bool is_untyped = value_is_untyped(sides[0]) && value_is_untyped(sides[1]);
  Type shape;
  const Datatype *datatype = coded_unify(checker, sides);
  if ((!is_untyped && !datatype && !operator_unify(checker, call->builtin->op, call->span, sides, 2)) ||
      value_is_poison(sides[0]) || value_is_poison(sides[1]) || value_is_poison(condition) ||
      !shape_of_operands(checker, call->span, operands, 3, &shape))
    return checker_poison(checker);
  if (is_untyped) return select_untyped(checker, condition, sides, shape, call->span);
  Builder *builder = &checker->builder;
  builder->span = call->span;
  Op *ops[3];
  for (int i = 0; i < 3; i++) ops[i] = build_broadcast(builder, operands[i].op, shape);
  Value result = value_typed(build_select(builder, ops[0], ops[1], ops[2]), call->span);
  result.datatype = datatype;
  result.is_constant = condition.is_constant && sides[0].is_constant && sides[1].is_constant;
  return result;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ON_ONE_FLOAT(name, code, math) {{name, code, ON_FLOATS, math}, builtin_elementwise, 1, 1, NAMES("x")}

const Builtin builtins[] = {
    {{"abs", OP_ABS, ON_NUMBERS, 0}, builtin_elementwise, 1, 1, NAMES("x")},
    {{"min", OP_MIN, ON_NUMBERS | KEEPS_TYPE, 0}, builtin_elementwise, 2, 2, NAMES("a", "b")},
    {{"max", OP_MAX, ON_NUMBERS | KEEPS_TYPE, 0}, builtin_elementwise, 2, 2, NAMES("a", "b")},
    {{.name = "clamp", .flags = ON_NUMBERS | KEEPS_TYPE}, builtin_clamp, 3, 3, NAMES("x", "lo", "hi")},
    {{.name = "select", .flags = ON_ANYTHING | KEEPS_TYPE}, builtin_select, 3, 3, NAMES("c", "a", "b")},
    {{.name = "ceil_div", .flags = ON_INTEGERS}, builtin_ceil_div, 2, 2, NAMES("a", "b")},
    {{"fma", OP_FMA, ON_FLOATS, 0}, builtin_elementwise, 3, 3, NAMES("a", "b", "c")},
    ON_ONE_FLOAT("sqrt", OP_SQRT, 0),
    ON_ONE_FLOAT("floor", OP_FLOOR, 0),
    ON_ONE_FLOAT("ceil", OP_CEIL, 0),
    ON_ONE_FLOAT("round", OP_ROUND, 0),
    ON_ONE_FLOAT("rsqrt", OP_MATH, MATH_RSQRT),
    ON_ONE_FLOAT("exp", OP_MATH, MATH_EXP),
    ON_ONE_FLOAT("exp2", OP_MATH, MATH_EXP2),
    ON_ONE_FLOAT("log", OP_MATH, MATH_LOG),
    ON_ONE_FLOAT("log2", OP_MATH, MATH_LOG2),
    ON_ONE_FLOAT("tanh", OP_MATH, MATH_TANH),
    ON_ONE_FLOAT("erf", OP_MATH, MATH_ERF),
    ON_ONE_FLOAT("sin", OP_MATH, MATH_SIN),
    ON_ONE_FLOAT("cos", OP_MATH, MATH_COS),
    {{.name = "reduce_sum", .flags = ON_NUMBERS}, builtin_reduce_sum, 1, 2, NAMES("t", "axis")},
    {{.name = "reduce_max", .flags = ON_ANYTHING | KEEPS_TYPE}, builtin_reduce_max, 1, 2, NAMES("t", "axis")},
    {{.name = "reduce_min", .flags = ON_ANYTHING | KEEPS_TYPE}, builtin_reduce_min, 1, 2, NAMES("t", "axis")},
    {{.name = "argmax", .flags = ON_ANYTHING | KEEPS_TYPE}, builtin_argmax, 1, 2, NAMES("t", "axis")},
    {{.name = "cumsum", .flags = ON_NUMBERS}, builtin_cumsum, 1, 2, NAMES("t", "axis")},
    {{.name = "iota"}, builtin_iota, 1, 1, NAMES("n")},
    {{.name = "reshape"}, builtin_reshape, 2, 1 + MAX_RANK, NAMES("t", "", "", "", "", "", "")},
    {{.name = "transpose"}, builtin_transpose, 1, 1, NAMES("t")},
    {{.name = "extent"}, builtin_extent, 2, 2, NAMES("x", "axis")},
    {{.name = "bitcast"}, builtin_bitcast, 2, 2, NAMES("T", "x")},
    {{.name = "load_tile"}, builtin_load_tile, 1, 2, NAMES("region", "pad", "distribution")},
    {{.name = "store_tile", .code = OP_STORE}, builtin_write, 2, 2, NAMES("region", "value")},
    {{.name = "atomic_add", .code = OP_ATOMIC_ADD}, builtin_write, 2, 2, NAMES("region", "value")},
    {{.name = "gemm"}, builtin_gemm, ROLE_COUNT, ROLE_COUNT, gemm_parameters},
    {{.name = "gemm_sp"}, builtin_gemm_sp, ROLE_COUNT + 1, ROLE_COUNT + 1, gemm_sp_parameters},
};
const int builtin_count = COUNT_OF(builtins);

bool builtin_is_arithmetic(const Builtin *builtin) {
  return builtin->check == builtin_elementwise || builtin->check == builtin_clamp ||
         builtin->check == builtin_ceil_div;
}
