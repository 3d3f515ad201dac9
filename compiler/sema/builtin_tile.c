// Built-in functions on whole tiles: conversions, reductions and shapes.
#include "sema/coded.h"

#include <inttypes.h>

typedef struct TileLiteral {
  Type type;
  ARRAY(uint64_t) elements;
} TileLiteral;

static bool check_literal_items(Checker *checker, const Expr *expr, int axis, TileLiteral *literal) {
  if (axis == literal->type.rank) {
    Value value = expr->kind == EXPR_LIST ? value_nothing(expr->span) : check_operand(checker, expr);
    if (value_is_poison(value)) return false;
    if (!value_is_static(value)) {
      checker_error(checker, expr->span, "an element of a constant tile must be a constant scalar");
      return false;
    }
    const Element *element = literal->type.element;
    bool is_plain = value_is_number(value) && !element_datatype(element);
    if (!is_plain) value = value_convert(checker, value, element);
    if (value_is_poison(value)) return false;
    if (!is_plain && !value.is_constant) {
      checker_error(checker, expr->span,
                    "an element of a constant tile cannot need a C function to convert it");
      return false;
    }
    ARRAY_PUSH(checker->arena, &literal->elements,
               is_plain ? constant_bits(value, element) : value.op->as.bits);
    return true;
  }
  if (expr->kind != EXPR_LIST || expr->list.count != literal->type.extents[axis]) {
    checker_error(checker, expr->span, "expected a list of %" PRId64 ", like the first one",
                  literal->type.extents[axis]);
    return false;
  }
  bool is_sound = true;
  for (int i = 0; i < expr->list.count; i++)
    is_sound &= check_literal_items(checker, expr->list.items[i], axis + 1, literal);
  return is_sound;
}

// Lists within lists give more axes.
static Value check_literal(Checker *checker, const Expr *list, const Element *element) {
  TileLiteral literal = {.type = type_scalar(element)};
  for (const Expr *first = list; first->kind == EXPR_LIST; first = first->list.items[0]) {
    if (literal.type.rank == MAX_RANK)
      return checker_error(checker, list->span, "a tile's rank is at most %d", MAX_RANK);
    literal.type.extents[literal.type.rank++] = first->list.count;
  }
  if (!check_literal_items(checker, list, 0, &literal)) return checker_poison(checker);
  literal.type.element = element_carried(element);
  Value tile = value_typed(build_op(&checker->builder, OP_CONSTANT_TILE, literal.type, 0, NULL,
                                    ATTRIBUTE(elements, literal.elements.items)),
                           list->span);
  tile.datatype = element_datatype(element);
  return tile;
}

Value check_conversion(Checker *checker, const Expr *call, const Element *element) {
  NamedExprList arguments = call->call.arguments;
  if (arguments.count != 1 || arguments.items[0].name.text)
    return checker_error(checker, call->span, "a conversion takes one argument, as in %s(x) or %s([1, 2, 3])",
                         call->call.callee.text, call->call.callee.text);
  const Expr *argument = arguments.items[0].value;
  if (argument->kind != EXPR_LIST) return value_convert(checker, check_operand(checker, argument), element);
  if (!coded_extern(checker, element_datatype(element), "constant"))
    return check_literal(checker, argument, element);
  return coded_of_constants(checker, element_datatype(element),
                            check_literal(checker, argument, &element_f64));
}

static bool check_axis(Checker *checker, const Expr *expr, int rank, int *axis) {
  int64_t value = 0;
  bool is_sound = check_constant_integer(checker, expr, "the axis", 0, rank - 1, &value);
  *axis = (int)value;
  return is_sound;
}

// The tile in the type that the function works in, and the axis. A table type stays if C functions do the
// work.
static Value check_reduction(Checker *checker, const Call *call, ReduceKind kind, int *axis) {
  Operator op = call->builtin->op;
  Value tile = value_settle(checker, check_operand(checker, call->arguments[0]));
  if (!coded_has_reduction(checker, tile, kind) && !operator_unify(checker, op, call->span, &tile, 1))
    return checker_poison(checker);
  if (tile.op->type.rank == 0)
    return checker_error(checker, tile.span, "'%s' takes a tile, not a scalar %s", op.name,
                         value_description(checker, tile));
  *axis = ALL_AXES;
  return !call->arguments[1] || check_axis(checker, call->arguments[1], tile.op->type.rank, axis)
             ? tile
             : checker_poison(checker);
}

static Value reduce(Checker *checker, const Call *call, ReduceKind kind) {
  Attribute as = ATTRIBUTE(reduction.kind, kind);
  Value given = check_reduction(checker, call, kind, &as.reduction.axis);
  if (value_is_poison(given)) return given;
  if (given.datatype) return coded_reduce(checker, call->span, given, kind, as.reduction.axis);
  Op *tile = given.op;
  Builder *builder = &checker->builder;
  builder->span = call->span;
  const Element *result = kind == REDUCE_ARGMAX ? &element_i32 : tile->type.element;
  tile = build_convert(builder, tile, element_computed_in(tile->type.element));
  Type type = type_scalar(tile->type.element);
  if (as.reduction.axis != ALL_AXES) {
    type = tile->type;
    type.extents[as.reduction.axis] = 1;
  }
  if (kind == REDUCE_ARGMAX) type.element = result;
  Value value = value_typed(
      build_convert(builder, build_op(builder, OP_REDUCE, type, OPERANDS(tile), as), result), call->span);
  if (kind == REDUCE_MAX || kind == REDUCE_MIN) value.among = given.among;
  return value;
}

Value builtin_reduce_sum(Checker *checker, const Call *call) {
  return reduce(checker, call, REDUCE_SUM);
}
Value builtin_reduce_max(Checker *checker, const Call *call) {
  return reduce(checker, call, REDUCE_MAX);
}
Value builtin_reduce_min(Checker *checker, const Call *call) {
  return reduce(checker, call, REDUCE_MIN);
}
Value builtin_argmax(Checker *checker, const Call *call) {
  return reduce(checker, call, REDUCE_ARGMAX);
}

Value builtin_cumsum(Checker *checker, const Call *call) {
  int axis = 0;
  Value given = check_reduction(checker, call, REDUCE_SUM, &axis);
  if (value_is_poison(given)) return given;
  Op *tile = given.op;
  if (axis == ALL_AXES && tile->type.rank > 1)
    return checker_error(checker, call->span, "'cumsum' of %s needs an axis, as in cumsum(t, axis = 1)",
                         value_description(checker, given));
  checker->builder.span = call->span;
  Attribute as = ATTRIBUTE(reduction.axis, axis == ALL_AXES ? 0 : axis);
  if (given.datatype) return coded_cumsum(checker, call->span, given, as.reduction.axis);
  return value_typed(build_op(&checker->builder, OP_CUMSUM, tile->type, OPERANDS(tile), as), call->span);
}

Value builtin_iota(Checker *checker, const Call *call) {
  Type type = type_vector(&element_i32, 0);
  if (!check_constant_integer(checker, call->arguments[0], "the length of 'iota'", 1, INT64_MAX,
                              &type.extents[0]) ||
      !shape_check_size(checker, call->span, type))
    return checker_poison(checker);
  return value_typed(build_op(&checker->builder, OP_IOTA, type, 0, NULL, PLAIN), call->span);
}

// The same elements in other places.
static Value value_moved(Value tile, Op *moved, Span span) {
  Value value = value_typed(moved, span);
  value.datatype = tile.datatype;
  value.among = tile.among;
  return value;
}

Value builtin_reshape(Checker *checker, const Call *call) {
  Value tile = value_settle(checker, check_operand(checker, call->arguments[0]));
  Type type = type_scalar(NULL);
  bool is_sound = true;
  for (; type.rank < MAX_RANK && call->arguments[1 + type.rank]; type.rank++)
    is_sound &= check_constant_integer(checker, call->arguments[1 + type.rank], "a tile's extent", 1,
                                       INT64_MAX, &type.extents[type.rank]);
  if (value_is_poison(tile) || !is_sound) return checker_poison(checker);
  type.element = value_shape(tile).element;
  if (type_count(type) != type_count(tile.op->type))
    return checker_error(checker, call->span,
                         "cannot reshape %s to %s: they differ in their number of elements",
                         value_description(checker, tile), type_name(checker->arena, type));
  return value_moved(tile, build_reshape(&checker->builder, tile.op, type), call->span);
}

Value builtin_transpose(Checker *checker, const Call *call) {
  Value tile = value_settle(checker, check_operand(checker, call->arguments[0]));
  if (value_is_poison(tile)) return tile;
  if (tile.op->type.rank < 2)
    return checker_error(checker, call->arguments[0]->span,
                         "'transpose' takes a tile of rank 2 or more, not %s",
                         value_description(checker, tile));
  return value_moved(tile, build_transpose(&checker->builder, tile.op), call->span);
}

Value builtin_extent(Checker *checker, const Call *call) {
  Value value = check_reference(checker, call->arguments[0]);
  if (value_is_poison(value)) return value;
  Type shape = value_shape(value);
  if (shape.rank == 0)
    return checker_error(checker, value.span, "'extent' takes a tile or a region, not %s",
                         value_description(checker, value));
  int axis = 0;
  if (!check_axis(checker, call->arguments[1], shape.rank, &axis)) return checker_poison(checker);
  if (shape.extents[axis] != EXTENT_DYNAMIC) return value_integer(shape.extents[axis], call->span);
  return value_typed(build_extent(&checker->builder, value.region.op, axis), call->span);
}

// A constant with no type is taken at the width that is asked for, if it fits: bitcast(f32, 0x7F800000).
static Value settle_for_bitcast(Checker *checker, Value value, const Element *to) {
  if (value.kind == VALUE_INTEGER) {
    const Element *same_width =
        element_integer(value.integer < 0 ? ELEMENT_SIGNED : ELEMENT_UNSIGNED, to->bits);
    if (same_width && constant_fits(value, same_width)) return value_coerce(checker, value, same_width);
  }
  if (value.kind == VALUE_REAL && to->bits == element_f64.bits)
    return value_coerce(checker, value, &element_f64);
  return value_settle(checker, value);
}

static Value repack(Checker *checker, Span span, Op *op, const Element *to) {
  Type type = type_with_element(op->type, to);
  if (type.rank == 0) type = type_vector(to, 1);
  int64_t bits = type.extents[type.rank - 1] * op->type.element->bits;
  if (bits % to->bits != 0)
    return checker_error(
        checker, span, "cannot bitcast %s to %s: its last axis holds %" PRId64 " bits, not a multiple of %d",
        type_name(checker->arena, op->type), to->name, bits, to->bits);
  op = build_reshape(&checker->builder, op, type);
  type.extents[type.rank - 1] = bits / to->bits;
  if (!shape_check_size(checker, span, type)) return checker_poison(checker);
  return value_typed(build_op(&checker->builder, OP_REPACK, type, OPERANDS(op), PLAIN), span);
}

// A bool is a byte: 0 or 1 going out, and true if it is not zero coming in.
Value builtin_bitcast(Checker *checker, const Call *call) {
  Value type = check_expression(checker, call->arguments[0]);
  if (!value_is_poison(type) && type.kind != VALUE_TYPE)
    type = checker_error(checker, type.span, "the first argument of 'bitcast' must be a type, not %s",
                         value_description(checker, type));
  Value value = check_operand(checker, call->arguments[1]);
  if (value_is_poison(type)) return type;
  const Datatype *datatype = element_datatype(type.element);
  const Element *to = type.element == &element_bool ? &element_u8 : element_stored(type.element);
  // A constant, or a code of the same width, is one code. Anything else holds several to a byte.
  bool splits = datatype_field_bits(datatype) && value.kind != VALUE_INTEGER &&
                !(value.datatype && value.datatype->element.bits == type.element->bits);
  if (datatype && value.kind == VALUE_INTEGER && value.integer > datatype_mask(datatype))
    return checker_error(checker, value.span, "the constant %s has more bits than %s",
                         constant_text(checker, value), type.element->name);
  value = settle_for_bitcast(checker, coded_bitcast_source(checker, call->span, value, type.element), to);
  if (value_is_poison(value)) return value;
  if (value.op->type.element == &element_bool) value = value_convert(checker, value, &element_u8);
  value.among = NULL;
  checker->builder.span = call->span;
  if (value.op->type.element->bits == to->bits)
    value.op = build_bitcast(&checker->builder, value.op, to);
  else
    value = repack(checker, call->span, value.op, to);
  if (!datatype || value_is_poison(value)) return value_convert(checker, value, type.element);
  if (splits) return coded_bitcast_result(checker, value, datatype);
  Value result = coded_of_low_bits(checker, datatype, value.op);
  result.is_constant = value.is_constant;
  return result;
}
