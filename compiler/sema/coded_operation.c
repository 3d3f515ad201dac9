// Operations that a table type's own C functions do. Nothing is known of them, not even that they commute, so
// reductions and products are written out here as loops that take their elements in order.
#include "sema/coded.h"

#include <string.h>

static const char *operation_name(Operator op) {
  if (op.name[0] >= 'a' && op.name[0] <= 'z') return op.name;
  if (op.flags & SWAPS) return op.code == OP_LT ? "gt" : "ge";
  return opcode_infos[op.code].name;
}

// The one table type of all operands that have a type, or null.
static const Datatype *common_datatype(const Value *operands, int count) {
  const Datatype *type = NULL;
  for (int i = 0; i < count; i++) {
    if (value_is_untyped(operands[i])) continue;
    if (!operands[i].datatype || (type && operands[i].datatype != type)) return NULL;
    type = operands[i].datatype;
  }
  return type;
}

// If the function is missing, the first code stands in for its result.
static Op *call_operation(Checker *checker, const Datatype *type, Span span, const char *name, bool compares,
                          Op *const *codes) {
  const Formula *function = coded_extern(checker, type, name);
  const Element *result = compares ? &element_bool : &type->element;
  checker->builder.span = span;
  if (function) return coded_call(checker, function, result, codes);
  coded_lack(checker, type, span, name);
  return build_convert(&checker->builder, codes[0], element_stored(result));
}

static Value apply_extern(Checker *checker, const Datatype *type, Operator op, Span span, int count,
                          const Value *operands) {
  Type shape;
  if (!shape_of_operands(checker, span, operands, count, &shape)) return checker_poison(checker);
  Op *codes[MAX_OPERANDS] = {0};
  for (int i = 0; i < count; i++) {
    Value operand = value_coerce(checker, operands[i], &type->element);
    if (value_is_poison(operand)) return operand;
    codes[i] = build_broadcast(&checker->builder, coded_code(checker, operand), shape);
  }
  Op *result = call_operation(checker, type, span, operation_name(op), operator_compares(op), codes);
  return operator_compares(op) ? value_typed(result, span) : coded_of_code(checker, type, result, span);
}

bool coded_apply(Checker *checker, Operator op, Span span, int count, const Value *operands, Value *result) {
  const Datatype *type = common_datatype(operands, count);
  const char *name = type ? operation_name(op) : NULL;
  if (!type || !extern_operand_count(name) || (type->decode && !coded_extern(checker, type, name)))
    return false;
  *result = apply_extern(checker, type, op, span, count, operands);
  return true;
}

// Without a function of its own, it is a `max` and a `min`.
bool coded_clamp(Checker *checker, Operator op, Span span, const Value *operands, Value *result) {
  const Datatype *type = common_datatype(operands, 3);
  if (!type || coded_extern(checker, type, op.name))
    return coded_apply(checker, op, span, 3, operands, result);
  if (type->decode && !(coded_extern(checker, type, "max") && coded_extern(checker, type, "min")))
    return false;
  *result = apply_extern(checker, type, (Operator){.name = "max"}, span, 2, operands);
  *result = apply_extern(checker, type, (Operator){.name = "min"}, span, 2, (Value[]){*result, operands[2]});
  return true;
}

const Datatype *coded_unify(Checker *checker, Value *sides) {
  const Datatype *type = common_datatype(sides, 2);
  if (!type || (!type->externs.count && type->decode && sides[0].datatype != sides[1].datatype)) return NULL;
  for (int i = 0; i < 2; i++) sides[i] = value_coerce(checker, sides[i], &type->element);
  return type;
}

static const char *const reduction_steps[] = {
    [REDUCE_SUM] = "add", [REDUCE_MAX] = "max", [REDUCE_MIN] = "min", [REDUCE_ARGMAX] = "lt"};

bool coded_has_reduction(const Checker *checker, Value tile, ReduceKind kind) {
  return tile.datatype &&
         (!tile.datatype->decode || coded_extern(checker, tile.datatype, reduction_steps[kind]));
}

static Op *build_home(Builder *builder, Op *tile) {
  Op *home = build_local(builder, tile->type, NULL);
  build_store(builder, home, tile);
  return home;
}

// The part of a local at one position of an axis, which keeps extent 1.
static Op *build_slice(Builder *builder, Op *local, int axis, Op *position) {
  Subscript subscripts[MAX_RANK];
  for (int i = 0; i < local->type.rank; i++)
    subscripts[i] =
        (Subscript){SUBSCRIPT_WINDOW, i == axis ? position : build_i64(builder, 0),
                    build_i64(builder, i == axis ? 1 : local->type.extents[i]), build_i64(builder, 1)};
  return build_view(builder, local, subscripts);
}

static Op *load_slice(Builder *builder, Op *local, int axis, Op *position) {
  return build_load(builder, build_slice(builder, local, axis, position), NULL);
}

static Op *loop_after_first(Builder *builder, int64_t extent) {
  return build_for(builder, build_i64(builder, 1), build_i64(builder, extent), build_i64(builder, 1));
}

Value coded_reduce(Checker *checker, Span span, Value tile, ReduceKind kind, int axis) {
  Builder *builder = &checker->builder;
  Op *codes = coded_code(checker, tile);
  bool is_whole = axis == ALL_AXES;
  if (is_whole) {
    codes = build_reshape(builder, codes, type_vector(codes->type.element, type_count(codes->type)));
    axis = 0;
  }
  Op *home = build_home(builder, codes);
  Op *total = build_home(builder, load_slice(builder, home, axis, build_i64(builder, 0)));
  Type shape = type_with_kind(total->type, TYPE_VALUE);
  bool finds = kind == REDUCE_ARGMAX;
  Op *where =
      finds ? build_home(builder, build_constant(builder, type_with_element(shape, &element_i32), 0)) : NULL;

  Op *position = loop_after_first(builder, codes->type.extents[axis]);
  Op *pair[] = {build_load(builder, total, NULL), load_slice(builder, home, axis, position)};
  Op *next = call_operation(checker, tile.datatype, span, reduction_steps[kind], finds, pair);
  if (finds) {
    build_store(builder, where,
                build_select(builder, next, build_convert(builder, position, &element_i32),
                             build_load(builder, where, NULL)));
    next = build_select(builder, next, pair[1], pair[0]);
  }
  build_store(builder, total, next);
  builder_leave(builder);

  Op *result = build_load(builder, finds ? where : total, NULL);
  if (is_whole) result = build_reshape(builder, result, type_scalar(result->type.element));
  return finds ? value_typed(result, span) : coded_of_code(checker, tile.datatype, result, span);
}

Value coded_cumsum(Checker *checker, Span span, Value tile, int axis) {
  Builder *builder = &checker->builder;
  Op *home = build_home(builder, coded_code(checker, tile));
  Op *position = loop_after_first(builder, home->type.extents[axis]);
  Op *previous = build_binary(builder, OP_SUB, position, build_i64(builder, 1));
  Op *pair[] = {load_slice(builder, home, axis, previous), load_slice(builder, home, axis, position)};
  build_store(builder, build_slice(builder, home, axis, position),
              call_operation(checker, tile.datatype, span, "add", false, pair));
  builder_leave(builder);
  return coded_of_code(checker, tile.datatype, build_load(builder, home, NULL), span);
}

static Op *call_outer_product(Checker *checker, const Datatype *type, Span span, Op *const *homes, Type shape,
                              Op *k) {
  Builder *builder = &checker->builder;
  Op *pair[] = {build_broadcast(builder, load_slice(builder, homes[ROLE_A], 1, k), shape),
                build_broadcast(builder, load_slice(builder, homes[ROLE_B], 0, k), shape)};
  return call_operation(checker, type, span, "mul", false, pair);
}

static void accumulate(Checker *checker, const Datatype *type, Span span, Op *sums, Op *before, Op *term) {
  build_store(&checker->builder, sums,
              call_operation(checker, type, span, "add", false, (Op *[]){before, term}));
}

// A cleared sum starts from its first term, so the type needs no zero that `add` leaves alone.
Value coded_gemm(Checker *checker, Span span, const Value *factors, Value c, Op *clears,
                 const Product *product) {
  if (product->intrinsic_name)
    return checker_error(checker, product->intrinsic_span,
                         "no intrinsic fits a product into %s, which calls its C functions",
                         value_shape(c).element->name);
  Builder *builder = &checker->builder;
  const Datatype *type = c.region.storage->datatype;
  Type shape = value_shape(c);
  Op *homes[ROLE_C];
  for (int role = ROLE_A; role < ROLE_C; role++)
    homes[role] = build_home(builder, coded_code(checker, factors[role]));
  Op *sums =
      build_home(builder, call_outer_product(checker, type, span, homes, shape, build_i64(builder, 0)));
  if (!op_equals(clears, true)) {
    build_if(builder, build_unary(builder, OP_NOT, clears));
    accumulate(checker, type, span, sums, coded_code(checker, coded_load(checker, c, NULL, NULL)),
               build_load(builder, sums, NULL));
    builder_leave(builder);
  }
  Op *k = loop_after_first(builder, homes[ROLE_A]->type.extents[1]);
  accumulate(checker, type, span, sums, build_load(builder, sums, NULL),
             call_outer_product(checker, type, span, homes, shape, k));
  builder_leave(builder);
  region_write(checker, OP_STORE, c, coded_of_code(checker, type, build_load(builder, sums, NULL), span));
  return value_nothing(span);
}

int extern_operand_count(const char *operation) {
  static const char *const binary[] = {"add", "sub", "mul", "div", "mod", "eq", "ne", "lt", "le", "gt", "ge"};
  for (int i = 0; i < COUNT_OF(binary); i++)
    if (strcmp(operation, binary[i]) == 0) return 2;
  for (int i = 0; i < builtin_count; i++)
    if (builtin_is_arithmetic(&builtins[i]) && strcmp(operation, builtins[i].op.name) == 0)
      return builtins[i].required;
  return strcmp(operation, "neg") == 0 || strcmp(operation, "cast") == 0 ||
         strcmp(operation, "constant") == 0;
}
