// Statements other than control flow.
#include "sema/coded.h"

static void check_let(Checker *checker, const Stmt *stmt) {
  const Name *name = &stmt->declare.name;
  Value value = check_expression(checker, stmt->declare.value);
  if (value.kind == VALUE_NOTHING) value = value_as_operand(checker, value);
  Op *op = value.kind == VALUE_TYPED ? value.op : value.kind == VALUE_REGION ? value.region.op : NULL;
  if (op && !op->name && op->code != OP_CONSTANT) op->name = name->text;
  scope_bind(checker, name, freshness_name(checker, value, name, false));
}

static bool check_tile_type(Checker *checker, const TypeSyntax *syntax, Type *type) {
  *type = type_scalar(check_element(checker, &syntax->element));
  if (syntax->extents.count > MAX_RANK) {
    checker_error(checker, syntax->span, "a tile's rank is at most %d, but this has %d", MAX_RANK,
                  syntax->extents.count);
    return false;
  }
  bool is_sound = type->element != NULL;
  for (; type->rank < syntax->extents.count; type->rank++)
    is_sound &= check_constant_integer(checker, syntax->extents.items[type->rank], "a tile's extent", 1,
                                       INT64_MAX, &type->extents[type->rank]);
  return is_sound && shape_check_size(checker, syntax->span, *type);
}

static void check_var(Checker *checker, const Stmt *stmt) {
  const Name *name = &stmt->declare.name;
  Type type = {0};
  bool has_type = stmt->declare.type && check_tile_type(checker, stmt->declare.type, &type);
  Value value = check_operand(checker, stmt->declare.value);
  if (!stmt->declare.type) {
    value = value_settle(checker, value);
    type = value_shape(value);
    has_type = !value_is_poison(value);
  }
  checker->builder.span = stmt->span;
  Value place =
      has_type ? region_of(checker,
                           build_local(&checker->builder,
                                       type_with_element(type, element_carried(type.element)), name->text),
                           type.element, name, STORAGE_VAR, ACCESS_INOUT)
               : checker_poison(checker);
  region_write(checker, OP_STORE, place, value);
  scope_bind(checker, name, place);
}

static Value value_of_zero_bits(Checker *checker, const Element *element, Span span) {
  Value value =
      value_typed(build_constant(&checker->builder, type_scalar(element_carried(element)), 0), span);
  value.datatype = element_datatype(element);
  return value;
}

// What `place op= value` stores. An empty place has nothing to load, so a scalar stands for its contents.
static Value combine(Checker *checker, const Stmt *stmt, Value place, Value value) {
  Type shape = value_shape(place);
  Value old = type_count(shape) > 0 ? region_load(checker, place, NULL, NULL)
                                    : value_of_zero_bits(checker, shape.element, place.span);
  return operator_apply_pair(checker, operator_binary(stmt->assign.operator_kind), stmt->span, old, value);
}

static void check_assignment(Checker *checker, const Stmt *stmt) {
  Value place = check_place(checker, stmt->assign.place);
  Value value = check_operand(checker, stmt->assign.value);
  if (stmt->assign.operator_kind != TOKEN_ASSIGN && !value_is_poison(place))
    value = combine(checker, stmt, place, value);
  region_write(checker, OP_STORE, place, value);
}

static void check_require(Checker *checker, const Stmt *stmt) {
  bool is_constant = false;
  Op *condition =
      check_condition(checker, stmt->require.condition, "the condition of 'require'", &is_constant);
  if (!condition) return;
  void **message =
      map_slot(checker->arena, &checker->unit.require_messages, (const void *)&stmt, sizeof stmt);
  if (!*message)
    *message = (void *)string_format(checker->arena, "%.100s: require %s failed (line %d)",
                                     checker->builder.function->name, stmt->require.spelling,
                                     span_location(stmt->span).line);
  checker->builder.span = stmt->span;
  build_require(checker, condition, FAILURE_REQUIRE, *message);
}

static Value check_statement(Checker *checker, const Stmt *stmt) {
  switch (stmt->kind) {
  case STMT_ERROR:
    if (stmt->declare.name.text) scope_bind(checker, &stmt->declare.name, checker_poison(checker));
    return checker_poison(checker);
  case STMT_RETURN: return check_expression(checker, stmt->expression);
  case STMT_LET: check_let(checker, stmt); break;
  case STMT_VAR: check_var(checker, stmt); break;
  case STMT_SCRATCH: check_scratch(checker, stmt); break;
  case STMT_REQUIRE: check_require(checker, stmt); break;
  case STMT_BREAK: check_break(checker, stmt); break;
  case STMT_EXPRESSION: check_expression(checker, stmt->expression); break;
  case STMT_ASSIGN: check_assignment(checker, stmt); break;
  case STMT_IF: check_if(checker, stmt); break;
  case STMT_FOR:
  case STMT_PARALLEL: check_loop(checker, stmt); break;
  }
  return value_nothing(stmt->span);
}

Value check_statements(Checker *checker, StmtList body) {
  int first_binding = checker->bindings.count;
  Value result = value_nothing((Span){0});
  for (int i = 0; i < body.count && checker_spend(checker, body.items[i]->span, 1); i++)
    result = check_statement(checker, body.items[i]);
  scope_close(checker, first_binding);
  return checker->has_given_up ? checker_poison(checker) : result;
}
