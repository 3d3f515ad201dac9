// Calls: finds what is called, pairs arguments with parameters, and expands a `fn` in place. Only a type
// among the bindings can be called, so a variable may share a function's name.
#include "sema/checker.h"

#include <string.h>

enum { WORK_OF_CALL = 2 };

typedef struct Signature {
  const char *const *names;
  int count, required, positional;
} Signature;

static bool report_count(Checker *checker, const Expr *call, Signature signature, int given) {
  const char *bound = signature.required == signature.positional ? ""
                      : given > signature.positional             ? "at most "
                                                                 : "at least ";
  int wanted = given > signature.positional ? signature.positional : signature.required;
  checker_error(checker, call->span, "'%s' takes %s%d argument%s%s, but is given %d", call->call.callee.text,
                bound, wanted, wanted == 1 ? "" : "s",
                signature.positional < signature.count ? " before its options" : "", given);
  return false;
}

static bool match_named(Checker *checker, const Expr *call, Signature signature, NamedExpr argument,
                        const Expr **matched) {
  const Name *name = &argument.name;
  if (!name->text) {
    checker_error(checker, argument.value->span, "an argument without a name cannot follow one with a name");
    return false;
  }
  if (!checker_spend(checker, name->span, signature.count)) return false;
  int index = 0;
  while (index < signature.count && strcmp(signature.names[index], name->text) != 0) index++;
  if (index == signature.count) {
    checker_error(checker, name->span, "'%s' has no option or parameter '%s'%s", call->call.callee.text,
                  name->text,
                  diagnostic_suggestion(checker->context, name->text, signature.names, signature.count));
    return false;
  }
  if (matched[index]) {
    checker_error(checker, name->span, "'%s' is given twice", name->text);
    return false;
  }
  matched[index] = argument.value;
  return true;
}

static bool match_arguments(Checker *checker, const Expr *call, Signature signature, const Expr **matched) {
  NamedExprList arguments = call->call.arguments;
  int unnamed = 0;
  while (unnamed < arguments.count && !arguments.items[unnamed].name.text) unnamed++;
  if (!checker_spend(checker, call->span, unnamed / 8)) return false;
  if (unnamed > signature.positional) return report_count(checker, call, signature, unnamed);
  for (int i = 0; i < unnamed; i++) matched[i] = arguments.items[i].value;
  bool is_sound = true;
  for (int i = unnamed; i < arguments.count; i++)
    is_sound &= match_named(checker, call, signature, arguments.items[i], matched);
  for (int i = 0; is_sound && i < signature.required; i++)
    if (!matched[i]) return report_count(checker, call, signature, i);
  return is_sound;
}

static Value call_builtin(Checker *checker, const Expr *expr, const Builtin *builtin) {
  Call call = {.builtin = builtin, .span = expr->span};
  if (builtin->parameters) {
    Signature signature = {builtin->parameters, 0, builtin->required, builtin->positional};
    while (signature.names[signature.count]) signature.count++;
    if (!match_arguments(checker, expr, signature, call.arguments)) return checker_poison(checker);
  }
  return builtin->check(checker, &call);
}

Value call_expand(Checker *checker, Definition *fn, const Expr *site, int first_binding) {
  const Decl *decl = fn->decl;
  if (!checker_enter(checker, fn, site, first_binding)) {
    scope_close(checker, first_binding);
    return checker_poison(checker);
  }
  for (int i = 0; i < decl->parameters.count; i++)
    scope_reveal(checker, first_binding + i, &decl->parameters.items[i].name);
  Control control = checker->unit.control;
  checker->unit.control.innermost = LOOP_NONE;
  checker->unit.control.heading = NULL;
  fn->is_active = true;
  Value result = check_statements(checker, decl->body);
  fn->is_active = false;
  checker->unit.control = control;
  checker_leave(checker);
  if (result.kind == VALUE_TYPED) result.factors[0] = result.factors[1] = NULL;
  return result;
}

// An `inout` argument is the caller's own storage, so two of them can be one tile with two names.
static Value check_inout_argument(Checker *checker, const Expr *expr, int first_binding) {
  Value place = check_writable(checker, expr);
  if (value_is_poison(place)) return place;
  place.region.name = NULL;
  if (place.region.storage->kind != STORAGE_VAR) return place;
  checker_spend(checker, expr->span, checker->bindings.count - first_binding);
  for (int i = first_binding; i < checker->bindings.count; i++) {
    const Value *other = &checker->bindings.items[i].value;
    if (other->kind == VALUE_REGION && other->region.op == place.region.op && place.region.depth == 0)
      checker_warning(checker, expr->span,
                      "this 'var' is given to two 'inout' arguments, so a write to either changes both");
  }
  return place;
}

static Value check_argument(Checker *checker, const ParameterSyntax *parameter, const Expr *expr,
                            int first_binding) {
  if (parameter->mode == MODE_INOUT) return check_inout_argument(checker, expr, first_binding);
  Value value = check_expression(checker, expr);
  if (value.kind == VALUE_NOTHING) return value_as_operand(checker, value);
  return freshness_name(checker, value, &parameter->name, true);
}

static Value call_fn(Checker *checker, const Expr *expr, Definition *fn) {
  const Decl *decl = fn->decl;
  int count = decl->parameters.count;
  if (decl->is_broken || !checker_spend(checker, expr->span, WORK_OF_CALL + count / 8))
    return checker_poison(checker);
  if (fn->is_active)
    return checker_error(checker, expr->span, "'%s' is called from within itself, and a fn cannot recurse",
                         decl->name.text);
  if (expansion_count(&checker->module, fn) > MAX_OPERATIONS) {
    checker_refuse_size(checker, expr->span);
    return checker_poison(checker);
  }
  const Expr **matched = ARENA_ARRAY(checker->arena, const Expr *, count);
  if (!match_arguments(checker, expr, (Signature){fn->parameter_names, count, count, count}, matched))
    return checker_poison(checker);
  int first_binding = checker->bindings.count;
  for (int i = 0; i < count; i++)
    scope_bind(checker, NULL, check_argument(checker, &decl->parameters.items[i], matched[i], first_binding));
  return call_expand(checker, fn, expr, first_binding);
}

static Value report_unknown_function(Checker *checker, const Name *name, Value meaning) {
  if (checker->module.is_incomplete || value_is_poison(meaning) || !checker_would_report(checker, name->span))
    return checker_poison(checker);
  if (meaning.kind != VALUE_NOTHING)
    return checker_error(checker, name->span, "'%s' is not a function; it is %s", name->text,
                         value_description(checker, meaning));
  if (namespace_find(&checker->module.kernels, name->text, checker->frame->definition->file))
    return checker_error(checker, name->span, "'%s' is a kernel, and only a fn can be called", name->text);
  Candidates candidates = {.count = 0};
  for (int i = 0; i < builtin_count; i++) candidates_add(&candidates, builtins[i].op.name);
  for (int i = 0; i < ELEMENT_BUILTIN_COUNT; i++) candidates_add(&candidates, element_builtins[i]->name);
  candidates_add_namespace(&candidates, &checker->module.fns);
  return checker_error(checker, name->span, "unknown function '%s'%s", name->text,
                       candidates_suggestion(checker->context, &candidates, name->text));
}

Value check_call(Checker *checker, const Expr *expr) {
  const Name *name = &expr->call.callee;
  const Binding *binding = scope_find(checker, name->text);
  if (binding && binding->value.kind == VALUE_TYPE)
    return check_conversion(checker, expr, binding->value.element);
  Definition *fn = namespace_find(&checker->module.fns, name->text, checker->frame->definition->file);
  if (fn) return call_fn(checker, expr, fn);
  const Builtin *builtin = map_find(&checker->builtins, (const void *)&name->text, sizeof name->text);
  if (builtin) return call_builtin(checker, expr, builtin);
  Value meaning = scope_find_type(checker, name);
  if (meaning.kind == VALUE_TYPE) return check_conversion(checker, expr, meaning.element);
  return report_unknown_function(checker, name, meaning);
}
