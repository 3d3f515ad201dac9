// How values change type and shape: when asked to, with T(x), and unasked, where nothing is lost.
#include "sema/coded.h"

#include <inttypes.h>

typedef Value Conversion(Checker *checker, Value value, const Element *element);

Type value_shape(Value value) {
  if (value.datatype) return type_with_element(value.op->type, &value.datatype->element);
  if (value.kind == VALUE_TYPED) return value.op->type;
  if (value.kind == VALUE_CHOICE) return value.choice->shape;
  if (value.kind != VALUE_REGION) return type_scalar(NULL);
  Type shape = type_with_kind(value.region.op->type, TYPE_VALUE);
  if (value.region.storage->datatype) shape.element = &value.region.storage->datatype->element;
  for (int axis = 0; axis < shape.rank; axis++)
    if (value.region.run_time_axes >> axis & 1) shape.extents[axis] = EXTENT_DYNAMIC;
  return shape;
}

static const Element *default_element(Value value) {
  return value_has_real(value) ? &element_f32 : &element_i64;
}

const char *value_description(Checker *checker, Value value) {
  Arena *arena = checker->arena;
  switch (value.kind) {
  case VALUE_INTEGER:
  case VALUE_REAL: return string_format(arena, "the constant %s", constant_text(checker, value));
  case VALUE_CHOICE: return type_name(arena, type_with_element(value.choice->shape, default_element(value)));
  case VALUE_TYPED:
  case VALUE_REGION: return type_name(arena, value_shape(value));
  case VALUE_TYPE: return string_format(arena, "the type %s", value.element->name);
  case VALUE_POLICY: return string_format(arena, "the policy %s", policy_names[value.policy]);
  case VALUE_STRING: return "a string";
  default: return "a call that gives no value";
  }
}

static Value convert_choice(Checker *checker, Value value, const Element *element, Conversion *convert) {
  const Choice *choice = value.choice;
  Builder *builder = &checker->builder;
  if (!checker_spend(checker, value.span, 4)) return checker_poison(checker);
  Op *sides[2];
  for (int i = 0; i < 2; i++) {
    Value side = choice->sides[i];
    side.span = value.span;
    side = convert(checker, side, element);
    if (value_is_poison(side)) return side;
    sides[i] = build_broadcast(builder, side.op, choice->shape);
  }
  Op *condition = build_broadcast(builder, choice->condition, choice->shape);
  Value result = value_typed(build_select(builder, condition, sides[0], sides[1]), value.span);
  result.datatype = element_datatype(element);
  return result;
}

Value value_convert(Checker *checker, Value value, const Element *element) {
  Builder *builder = &checker->builder;
  if (value_is_poison(value)) return value;
  if (value.kind == VALUE_CHOICE) return convert_choice(checker, value, element, value_convert);
  if (value.datatype || element_datatype(element)) return coded_convert(checker, value, element);
  if (value_is_number(value))
    return value_constant(build_constant(builder, type_scalar(element), constant_bits(value, element)),
                          value.span);
  Op *op = build_convert(builder, value.op, element);
  overflow_watch(checker, OP_CONVERT, &value.op, op);
  return value.is_constant ? value_constant(op, value.span) : value_typed(op, value.span);
}

static Value report_misfit(Checker *checker, Value value, const Element *element) {
  if (!checker_would_report(checker, value.span)) return checker_poison(checker);
  const char *text = constant_text(checker, value);
  if (element == &element_bool)
    return checker_error(checker, value.span, "the constant %s is not a bool; write true or false", text);
  if (value.kind == VALUE_REAL)
    return checker_error(checker, value.span, "the constant %s needs a float type, but the type here is %s",
                         text, element->name);
  return checker_error(checker, value.span, "the constant %s does not fit in %s", text, element->name);
}

Value value_coerce(Checker *checker, Value value, const Element *element) {
  if (value_is_poison(value)) return value;
  if (value.kind == VALUE_CHOICE) return convert_choice(checker, value, element, value_coerce);
  if (value.datatype || element_datatype(element)) return coded_coerce(checker, value, element);
  if (element_is_integer(element)) value = constant_as_whole(value);
  if (value_is_number(value))
    return constant_fits(value, element) ? value_convert(checker, value, element)
                                         : report_misfit(checker, value, element);
  const Element *own = value.op->type.element;
  if (own == element) return value;
  if (element_holds(element, own)) return value_convert(checker, value, element);
  return checker_error(checker, value.span, "%s does not convert to %s without being asked; write %s(...)",
                       own->name, element->name, element->name);
}

Value value_settle(Checker *checker, Value value) {
  return value_is_untyped(value) ? value_coerce(checker, value, default_element(value)) : value;
}

Value value_plain(Checker *checker, Value value) {
  return value_decoded(checker, value_settle(checker, value));
}

// The extent that NumPy lines up with `axis` of a shape of rank `rank`.
static int64_t aligned_extent(Type shape, int rank, int axis) {
  int own_axis = axis - (rank - shape.rank);
  return own_axis < 0 ? 1 : shape.extents[own_axis];
}

Op *value_for_place(Checker *checker, Value value, Type place) {
  value = value_coerce(checker, value, place.element);
  if (value_is_poison(value)) return NULL;
  Type shape = value.op->type;
  for (int axis = 0; axis < shape.rank; axis++) {
    if (shape.extents[axis] == 1 || shape.extents[axis] == aligned_extent(place, shape.rank, axis)) continue;
    checker_error(checker, value.span, "a value of %s does not broadcast to a place of %s",
                  type_name(checker->arena, shape), type_name(checker->arena, place));
    return NULL;
  }
  if (shape.rank <= place.rank) return value.op;
  Type without_leading_ones =
      type_shaped(TYPE_VALUE, shape.element, place.rank, shape.extents + shape.rank - place.rank);
  return build_reshape(&checker->builder, value.op, without_leading_ones);
}

bool shape_check_size(Checker *checker, Span span, Type shape) {
  if (type_count(shape) <= MAX_TILE_ELEMENTS) return true;
  Text extents = {.arena = checker->arena};
  for (int axis = 0; axis < shape.rank; axis++)
    text_print(&extents, "%s%" PRId64, axis ? " x " : "", shape.extents[axis]);
  checker_error(checker, span, "a tile of %s elements is over the limit of 2^22", text_string(&extents));
  return false;
}

static bool shapes_broadcast(Type a, Type b, Type *result) {
  *result = (Type){.kind = TYPE_VALUE, .rank = a.rank > b.rank ? a.rank : b.rank};
  for (int axis = 0; axis < result->rank; axis++) {
    int64_t of_a = aligned_extent(a, result->rank, axis);
    int64_t of_b = aligned_extent(b, result->rank, axis);
    if (of_a != of_b && of_a != 1 && of_b != 1) return false;
    result->extents[axis] = of_a == 1 ? of_b : of_a;
  }
  return true;
}

bool shape_of_operands(Checker *checker, Span span, const Value *operands, int count, Type *shape) {
  *shape = type_scalar(NULL);
  for (int i = 0; i < count; i++) {
    Type own = value_shape(operands[i]);
    if (own.rank == 0) continue;
    for (int earlier = 0; earlier < i; earlier++) {
      Type unused;
      if (shapes_broadcast(value_shape(operands[earlier]), own, &unused)) continue;
      checker_error(checker, span, "the shapes of %s and %s do not broadcast",
                    value_description(checker, operands[earlier]), value_description(checker, operands[i]));
      return false;
    }
    shapes_broadcast(*shape, own, shape);
  }
  return shape_check_size(checker, span, *shape);
}
