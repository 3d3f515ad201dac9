// Expressions, and the kinds of value that other rules ask of them.
#include "ir/scalar.h"
#include "sema/coded.h"

#include <inttypes.h>

static Value check_unary(Checker *checker, const Expr *expr) {
  Value operand = check_operand(checker, expr->unary.operand);
  return operator_apply(checker, operator_unary(expr->unary.operator_kind), expr->span, 1, &operand);
}

// `T == f16`, so that a constant `if` can choose by a setting that is a type.
static Value compare_types(Checker *checker, Operator op, Value a, Value b, Span span) {
  if (value_is_poison(b)) return b;
  if (b.kind != VALUE_TYPE)
    return checker_error(checker, span, "a type can only be compared with a type, not with %s",
                         value_description(checker, b));
  return value_constant(build_bool(&checker->builder, (a.element == b.element) == (op.code == OP_EQ)), span);
}

static Value check_chain(Checker *checker, const Expr *expr) {
  Value result = check_expression(checker, expr->chain.first);
  for (int i = 0; i < expr->chain.links.count; i++) {
    ChainLink link = expr->chain.links.items[i];
    Operator op = operator_binary(link.operator_kind);
    Span span = {expr->span.source, expr->chain.first->span.begin, link.operand->span.end};
    if (result.kind == VALUE_TYPE && (op.code == OP_EQ || op.code == OP_NE)) {
      result = compare_types(checker, op, result, check_expression(checker, link.operand), span);
      continue;
    }
    // The left side is loaded first, since the right may call a `fn` that writes it.
    Value left = value_as_operand(checker, result);
    Value right = check_expression(checker, link.operand);
    if (value_is_poison(left) && right.kind == VALUE_TYPE) right = left;
    result = operator_apply_pair(checker, op, span, left, value_as_operand(checker, right));
  }
  return result;
}

static Value check_kind(Checker *checker, const Expr *expr) {
  switch (expr->kind) {
  case EXPR_INTEGER: return value_integer(expr->integer, expr->span);
  case EXPR_REAL: return value_real(expr->real, expr->span);
  case EXPR_STRING: return (Value){.kind = VALUE_STRING, .string = expr->text};
  case EXPR_NAME: return check_name(checker, expr);
  case EXPR_CALL: return check_call(checker, expr);
  case EXPR_UNARY: return check_unary(checker, expr);
  case EXPR_CHAIN: return check_chain(checker, expr);
  case EXPR_SUBSCRIPT: return check_subscript(checker, expr);
  case EXPR_LIST:
    return checker_error(checker, expr->span, "a list needs a type to be a tile, as in f32([1, 2, 3])");
  default: return checker_poison(checker);
  }
}

Value check_reference(Checker *checker, const Expr *expr) {
  if (!checker_spend(checker, expr->span, 1)) return checker_poison(checker);
  Value value = check_kind(checker, expr);
  checker->unit.has_failed |= value_is_poison(value);
  checker->builder.span = value.span = expr->span;
  return value;
}

Value check_expression(Checker *checker, const Expr *expr) {
  Value value = check_reference(checker, expr);
  if (value.kind != VALUE_REGION) return value;
  bool is_view = value.region.storage->kind == STORAGE_BUFFER && value.region.op->type.rank > 0;
  return is_view ? value : region_load(checker, value, NULL, NULL);
}

Value value_as_operand(Checker *checker, Value value) {
  if (value.kind == VALUE_REGION) {
    Value loaded = region_load(checker, value, NULL, NULL);
    if (!value_is_poison(loaded)) freshness_use(checker, value);
    return loaded;
  }
  if (value.kind != VALUE_NOTHING && value.kind < VALUE_TYPE) return value;
  return checker_error(checker, value.span, "expected a value, found %s", value_description(checker, value));
}

Value check_operand(Checker *checker, const Expr *expr) {
  return value_as_operand(checker, check_expression(checker, expr));
}

Op *check_condition(Checker *checker, const Expr *expr, const char *what, bool *is_constant) {
  Value value = check_operand(checker, expr);
  *is_constant = false;
  if (value_is_poison(value)) return NULL;
  if (value.kind == VALUE_TYPED && type_equal(value.op->type, type_scalar(&element_bool))) {
    *is_constant = value.is_constant;
    return value.op;
  }
  bool is_mask = value.kind == VALUE_TYPED && value.op->type.element == &element_bool;
  checker_error(checker, expr->span, "%s must be a scalar bool, not %s%s", what,
                value_description(checker, value),
                is_mask ? "; select(c, a, b) chooses element by element" : "");
  return NULL;
}

static bool is_scalar_integer(Value value) {
  if (value_is_untyped(value)) return !value_has_real(value) && value_shape(value).rank == 0;
  return value.kind == VALUE_TYPED && value.op->type.rank == 0 && element_is_integer(value.op->type.element);
}

bool check_constant_integer(Checker *checker, const Expr *expr, const char *what, int64_t least, int64_t most,
                            int64_t *result) {
  Value value = constant_as_whole(value_decoded(checker, check_expression(checker, expr)));
  if (value_is_poison(value)) return false;
  if (!is_scalar_integer(value) || !value_is_static(value)) {
    checker_error(checker, expr->span, "%s must be a constant integer, not %s%s", what,
                  is_scalar_integer(value) ? "a run-time " : "", value_description(checker, value));
    return false;
  }
  if (value.is_constant) {
    const Element *element = value.op->type.element;
    uint64_t bits = value.op->as.bits;
    value = value_integer(element->kind == ELEMENT_SIGNED ? scalar_to_integer(element, bits) : (Exact)bits,
                          value.span);
  }
  if (value.integer >= least && value.integer <= most) {
    *result = (int64_t)value.integer;
    return true;
  }
  const char *bounds = most < INT64_MAX || value.integer > most
                           ? string_format(checker->arena, "from %" PRId64 " to %" PRId64, least, most)
                       : least == 1 ? "positive"
                                    : string_format(checker->arena, "at least %" PRId64, least);
  checker_error(checker, expr->span, "%s must be %s, but is %s", what, bounds, constant_text(checker, value));
  return false;
}

Value value_as_index(Checker *checker, Value value, const char *what) {
  value = value_decoded(checker, value);
  if (value_is_poison(value)) return value;
  value = constant_as_whole(value);
  if (!is_scalar_integer(value))
    return checker_error(checker, value.span, "%s must be a scalar integer, not %s", what,
                         value_description(checker, value));
  if (value_is_untyped(value)) return value_coerce(checker, value, &element_i64);
  Builder *builder = &checker->builder;
  // The largest i64 lies past the end of every axis, as does all that is above it.
  if (value.op->type.element == &element_u64 && !checker->unit.extent_check)
    value.op = build_binary(builder, OP_MIN, value.op, build_integer(builder, value.op->type, INT64_MAX));
  return value_convert(checker, value, &element_i64);
}

Value check_index(Checker *checker, const Expr *expr, const char *what) {
  return value_as_index(checker, check_expression(checker, expr), what);
}
