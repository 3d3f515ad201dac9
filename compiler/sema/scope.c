// What names mean. Bindings are one stack, and a map leads from a name to its latest binding, so a
// lookup takes the same time however many there are. A name is a binding of the current frame, or else
// a const, or else one that the language declares.
#include "ir/datatype.h"
#include "sema/checker.h"

#include <math.h>
#include <string.h>

static const char *const literal_names[] = {"false", "true", "inf", "nan"};

// 1 + the index of the name's latest binding, or 0.
static int latest_binding(const Checker *checker, const char *name) {
  return (int)(intptr_t)map_find(&checker->latest_bindings, (const void *)&name, sizeof name);
}

static void set_latest_binding(Checker *checker, const char *name, int number) {
  *map_slot(checker->arena, &checker->latest_bindings, (const void *)&name, sizeof name) =
      (void *)(intptr_t)number;
}

void scope_reveal(Checker *checker, int index, const Name *name) {
  Binding *binding = &checker->bindings.items[index];
  binding->name = name;
  binding->shadowed = latest_binding(checker, name->text);
  set_latest_binding(checker, name->text, index + 1);
}

void scope_bind(Checker *checker, const Name *name, Value value) {
  if (value.kind == VALUE_TYPED) value.factors[0] = value.factors[1] = NULL; // a name rounds
  ARRAY_PUSH(checker->arena, &checker->bindings, (Binding){.value = value});
  if (name) scope_reveal(checker, checker->bindings.count - 1, name);
}

void scope_close(Checker *checker, int first_binding) {
  while (checker->bindings.count > first_binding) {
    const Binding *binding = &checker->bindings.items[--checker->bindings.count];
    if (binding->name) set_latest_binding(checker, binding->name->text, binding->shadowed);
  }
}

const Binding *scope_find(const Checker *checker, const char *name) {
  int number = latest_binding(checker, name);
  return number > checker->frame->first_binding ? &checker->bindings.items[number - 1] : NULL;
}

// A const that is a tile is built again wherever its last operations are out of reach.
static bool const_is_at_hand(const Checker *checker, const Definition *definition) {
  if (!definition->block) return false;
  if (value_is_poison(definition->value) || value_is_static(definition->value)) return true;
  return !checker->unit.extent_check && block_contains(definition->block, checker->builder.block);
}

Value check_const(Checker *checker, Definition *definition, const Expr *site) {
  const Decl *decl = definition->decl;
  if (decl->is_broken) return checker_poison(checker);
  if (const_is_at_hand(checker, definition)) {
    Value value = definition->value;
    if (value.is_constant) value.op = build_constant(&checker->builder, value.op->type, value.op->as.bits);
    return value;
  }
  if (site && definition->is_active)
    return checker_error(checker, site->span, "const '%s' depends on itself", decl->name.text);
  if (!checker_enter(checker, definition, site, checker->bindings.count)) return checker_poison(checker);
  definition->is_active = true;
  Value value = check_expression(checker, decl->value);
  if (value.kind == VALUE_NOTHING) value = value_as_operand(checker, value);
  if (value.kind == VALUE_TYPED) value.factors[0] = value.factors[1] = NULL;
  definition->is_active = false;
  checker_leave(checker);
  if (!checker->unit.extent_check) {
    definition->value = value;
    definition->block = checker->builder.block;
  }
  return value;
}

static const Element *find_element(Checker *checker, const char *name) {
  Datatype *type = datatype_named(&checker->options->datatypes, name);
  return type && datatype_prepare(checker->context, type) ? &type->element : element_named(name);
}

static bool is_among(const char *name, const char *const *names, int count) {
  for (int i = 0; i < count; i++)
    if (names[i] && strcmp(name, names[i]) == 0) return true;
  return false;
}

bool sema_is_reserved(const char *name) {
  for (int i = 0; i < builtin_count; i++)
    if (strcmp(name, builtins[i].op.name) == 0) return true;
  return element_named(name) || strcmp(name, "size") == 0 || is_among(name, policy_names, POLICY_COUNT) ||
         is_among(name, literal_names, COUNT_OF(literal_names)) ||
         is_among(name, token_spellings, TOKEN_COUNT);
}

static bool find_predeclared(Checker *checker, const char *name, Value *value) {
  const Element *element = find_element(checker, name);
  if (element) {
    *value = (Value){.kind = VALUE_TYPE, .element = element};
    return true;
  }
  for (int i = 0; i < POLICY_COUNT; i++) {
    if (strcmp(name, policy_names[i]) != 0) continue;
    *value = (Value){.kind = VALUE_POLICY, .policy = (Policy)i};
    return true;
  }
  for (int i = 0; i < COUNT_OF(literal_names); i++) {
    if (strcmp(name, literal_names[i]) != 0) continue;
    *value = i < 2 ? value_constant(build_bool(&checker->builder, i), (Span){0})
                   : value_real(i == 2 ? INFINITY : NAN, (Span){0});
    return true;
  }
  return false;
}

static const char *suggest(Checker *checker, const char *name, bool only_types) {
  Candidates candidates = {.count = 0};
  for (int i = checker->bindings.count - 1, seen = 0;
       i >= checker->frame->first_binding && seen < MAX_CANDIDATES / 2; i--, seen++) {
    const Binding *binding = &checker->bindings.items[i];
    if (binding->name && (!only_types || binding->value.kind == VALUE_TYPE))
      candidates_add(&candidates, binding->name->text);
  }
  for (int i = 0; i < ELEMENT_BUILTIN_COUNT; i++) candidates_add(&candidates, element_builtins[i]->name);
  for (int i = 0; i < checker->options->datatypes.count; i++)
    candidates_add(&candidates, checker->options->datatypes.items[i]->element.name);
  if (only_types) {
    candidates_add(&candidates, "size");
  } else {
    for (int i = 0; i < POLICY_COUNT; i++) candidates_add(&candidates, policy_names[i]);
    for (int i = 0; i < COUNT_OF(literal_names); i++) candidates_add(&candidates, literal_names[i]);
    candidates_add_namespace(&candidates, &checker->module.consts);
  }
  return candidates_suggestion(checker->context, &candidates, name);
}

static bool is_range_of_heading(const Checker *checker, const char *name) {
  const Stmt *loop = checker->unit.control.heading;
  for (int i = 0; loop && loop->loop.ranges.count > 1 && i < loop->loop.ranges.count; i++)
    if (loop->loop.ranges.items[i].variable.text == name) return true;
  return false;
}

static Value report_unknown_name(Checker *checker, const Expr *expr) {
  const char *name = expr->text;
  if (checker->module.is_incomplete || !checker_would_report(checker, expr->span))
    return checker_poison(checker);
  if (is_range_of_heading(checker, name))
    return checker_error(checker, expr->span,
                         "the ranges of a 'parallel' cannot use each other's variables, such as '%s'", name);
  if (namespace_find(&checker->module.fns, name, checker->frame->definition->file) ||
      map_find(&checker->builtins, (const void *)&name, sizeof name))
    return checker_error(checker, expr->span, "'%s' is a function; call it as %s(...)", name, name);
  return checker_error(checker, expr->span, "unknown name '%s'%s", name, suggest(checker, name, false));
}

Value check_name(Checker *checker, const Expr *expr) {
  const Binding *binding = scope_find(checker, expr->text);
  if (binding) {
    Value value = binding->value;
    const ExtentCheck *extent = checker->unit.extent_check;
    if (extent && binding - checker->bindings.items < extent->first_binding &&
        !value_move_to_entry(checker, &value))
      return checker_error_about(checker, expr->span, binding->name,
                                 "extents and strides can use only constants and the kernel's integer "
                                 "parameters, and '%s' is not made of those",
                                 expr->text);
    const Op *op = value.kind == VALUE_TYPED ? value.op : NULL;
    if (extent && extent->mentions && op && op->code == OP_ARGUMENT && !op->parent->owner)
      extent->mentions[op->as.index].shapes_block = true;
    return value;
  }
  Definition *definition =
      namespace_find(&checker->module.consts, expr->text, checker->frame->definition->file);
  if (definition) return check_const(checker, definition, expr);
  Value value;
  return find_predeclared(checker, expr->text, &value) ? value : report_unknown_name(checker, expr);
}

Value scope_find_type(Checker *checker, const Name *name) {
  const Binding *binding = scope_find(checker, name->text);
  Definition *definition =
      namespace_find(&checker->module.consts, name->text, checker->frame->definition->file);
  Value value = value_nothing(name->span);
  if (binding) {
    value = binding->value;
  } else if (definition && !definition->is_active) {
    Expr site = {.kind = EXPR_NAME, .span = name->span, .text = name->text};
    value = check_const(checker, definition, arena_copy(checker->arena, &site, sizeof site));
  }
  const Element *element = value.kind == VALUE_TYPE ? NULL : find_element(checker, name->text);
  return element ? (Value){.kind = VALUE_TYPE, .element = element} : value;
}

const Element *check_element(Checker *checker, const Name *name) {
  Value value = scope_find_type(checker, name);
  if (value.kind == VALUE_TYPE) return value.element;
  if (value_is_poison(value) || !checker_would_report(checker, name->span)) {
    checker_poison(checker);
  } else if (strcmp(name->text, "size") == 0) {
    checker_error(checker, name->span, "only a kernel's scalar parameter can be a 'size'; use i64");
  } else if (value.kind != VALUE_NOTHING) {
    checker_error(checker, name->span, "'%s' is not a type; it is %s", name->text,
                  value_description(checker, value));
  } else {
    checker_error(checker, name->span, "unknown type '%s'%s", name->text, suggest(checker, name->text, true));
  }
  return NULL;
}
