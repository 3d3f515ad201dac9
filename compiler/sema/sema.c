// The ways in: every kernel and instance of a file with its settings, or one `fn` of a library.
#include "sema/coded.h"
#include "sema/fingerprint.h"

#include <limits.h>
#include <string.h>

struct Library {
  SemaOptions options;
  Checker checker;
  Map routines;
};

// Overrides map the name of a setting to the expression that takes the place of its default.
static void override_set(Checker *checker, Map *overrides, const char *name, const Expr *value) {
  *map_slot(checker->arena, overrides, (const void *)&name, sizeof name) = (void *)value;
}

static const Expr *override_find(const Map *overrides, const char *name) {
  return map_find(overrides, (const void *)&name, sizeof name);
}

static void checker_start(Checker *checker, Context *context, const Source *source,
                          const SemaOptions *options) {
  *checker = (Checker){.context = context,
                       .arena = &context->arena,
                       .options = options,
                       .module = module_load(context, source, options)};
  for (int i = 0; i < builtin_count; i++) {
    const char *name = name_intern(context, builtins[i].op.name, strlen(builtins[i].op.name));
    *map_slot(checker->arena, &checker->builtins, (const void *)&name, sizeof name) = (void *)&builtins[i];
  }
  // Every const is checked, used or not. What that builds is dropped.
  checker_start_function(checker, "const", FUNCTION_ROUTINE, (Span){0});
  for (int i = 0; i < checker->module.consts.all.count; i++)
    check_const(checker, checker->module.consts.all.items[i], NULL);
}

static void add_settings(Candidates *candidates, const Decl *kernel) {
  for (int i = 0; i < kernel->settings.count && candidates->count < MAX_CANDIDATES; i++)
    candidates_add(candidates, kernel->settings.items[i].name.text);
}

static bool has_setting(const Decl *kernel, const char *name) {
  for (int i = 0; i < kernel->settings.count; i++)
    if (kernel->settings.items[i].name.text == name) return true;
  return false;
}

static void check_define_is_used(Checker *checker, const char *name) {
  Candidates candidates = {.count = 0};
  for (int i = 0; i < checker->module.kernels.all.count; i++) {
    const Decl *decl = checker->module.kernels.all.items[i]->decl;
    if (decl->kind != DECL_KERNEL) continue;
    if (decl->is_broken || has_setting(decl, name)) return;
    add_settings(&candidates, decl);
  }
  if (!checker->module.is_incomplete)
    diagnostic_error(checker->context, (Span){0}, "-D %s: no kernel has a setting '%s'%s", name, name,
                     candidates_suggestion(checker->context, &candidates, name));
}

const char *defines_find(const DefineList *defines, const char *name) {
  for (int i = 0; i < defines->count; i++)
    if (strcmp(defines->items[i].name, name) == 0) return defines->items[i].value;
  return NULL;
}

// `origin` says in diagnostics where the values came from.
static Map parse_defines(Checker *checker, const DefineList *given, const char *origin) {
  Context *context = checker->context;
  Map defines = {0};
  for (int i = 0; i < given->count; i++) {
    Define define = given->items[i];
    const char *name = name_intern(context, define.name, strlen(define.name));
    check_define_is_used(checker, name);
    const char *path = string_format(checker->arena, "<%s %s>", origin, name);
    const Source *source = source_from_text(context, path, define.value, strlen(define.value));
    override_set(checker, &defines, name, syntax_parse_expression(context, source));
  }
  return defines;
}

// The kernel at the end of a chain of instances, whose settings are gathered on the way; null if there is
// none.
static Definition *resolve_kernel(Checker *checker, Definition *definition, Map *overrides) {
  for (int depth = 0; !definition->decl->is_broken; depth++) {
    const Decl *decl = definition->decl;
    if (decl->kind == DECL_KERNEL) return definition;
    if (depth == MAX_NESTING) {
      checker_error(checker, checker->builder.function->span,
                    "this instance does not lead to a kernel within the nesting limit of %d", MAX_NESTING);
      return NULL;
    }
    for (int i = 0; i < decl->settings.count; i++) {
      const NamedExpr *setting = &decl->settings.items[i];
      if (!override_find(overrides, setting->name.text))
        override_set(checker, overrides, setting->name.text, setting->value);
    }
    definition = namespace_find(&checker->module.kernels, decl->original.text, INT_MAX);
    if (definition) continue;
    Candidates candidates = {.count = 0};
    candidates_add_namespace(&candidates, &checker->module.kernels);
    if (!checker->module.is_incomplete && checker_would_report(checker, decl->original.span))
      checker_error(checker, decl->original.span, "there is no kernel '%s' in this file%s",
                    decl->original.text,
                    candidates_suggestion(checker->context, &candidates, decl->original.text));
    return NULL;
  }
  return NULL;
}

static Value check_setting(Checker *checker, const Expr *expr) {
  Value value = check_expression(checker, expr);
  if (value_is_poison(value) || value_is_static(value)) return value;
  return checker_error(checker, expr->span,
                       "a setting must be a constant number, bool, type or policy, not %s",
                       value_description(checker, value));
}

static Setting setting_of(const char *name, Value value) {
  if (value.kind == VALUE_POLICY) return (Setting){name, SETTING_POLICY, value.policy};
  if (value.kind == VALUE_INTEGER && value.integer == (int64_t)value.integer)
    return (Setting){name, SETTING_INTEGER, (int64_t)value.integer};
  return (Setting){name, SETTING_OTHER, 0};
}

// A default may use the settings before it. What overrides one sees only consts.
static SettingList check_settings(Checker *checker, const Definition *kernel, const Map *overrides,
                                  const Map *defines) {
  SettingList settings = {0};
  checker->unit.in_setting = true;
  for (int i = 0; i < kernel->decl->settings.count; i++) {
    const NamedExpr *setting = &kernel->decl->settings.items[i];
    const char *name = setting->name.text;
    const Expr *override = override_find(overrides, name);
    if (!override) override = override_find(defines, name);
    if (override) checker_enter(checker, kernel, NULL, checker->bindings.count);
    Value value = check_setting(checker, override ? override : setting->value);
    if (override) checker_leave(checker);
    scope_bind(checker, &setting->name, value);
    ARRAY_PUSH(checker->arena, &settings, setting_of(name, value));
  }
  checker->unit.in_setting = false;
  return settings;
}

// The kernel's settings are all that is bound so far.
static void check_instance_names(Checker *checker, const Decl *instance, const Decl *kernel) {
  for (int i = 0; i < instance->settings.count; i++) {
    const Name *name = &instance->settings.items[i].name;
    if (scope_find(checker, name->text)) continue;
    Candidates candidates = {.count = 0};
    add_settings(&candidates, kernel);
    diagnostic_error(checker->context, name->span, "kernel '%s' has no setting '%s'%s", kernel->name.text,
                     name->text,
                     diagnostic_is_saturated(checker->context)
                         ? ""
                         : candidates_suggestion(checker->context, &candidates, name->text));
    checker_poison(checker);
  }
}

static Variation check_kernel(Checker *checker, Definition *definition, Map overrides, const Map *defines) {
  const Decl *decl = definition->decl;
  checker_start_function(checker, decl->name.text, FUNCTION_KERNEL, decl->name.span);
  Definition *kernel = resolve_kernel(checker, definition, &overrides);
  if (!kernel) return (Variation){0};
  checker_enter(checker, definition, NULL, 0);
  if (expansion_count(&checker->module, kernel) > MAX_OPERATIONS)
    checker_refuse_size(checker, decl->name.span);
  SettingList settings = check_settings(checker, kernel, &overrides, defines);
  if (kernel != definition) check_instance_names(checker, decl, kernel->decl);
  check_parameters(checker, kernel->decl);
  check_statements(checker, kernel->decl->body);
  checker_spend(checker, decl->name.span, 0);
  checker_leave(checker);
  return (Variation){.function = checker->unit.has_failed ? NULL : checker->builder.function,
                     .settings = settings};
}

Program sema_check(Context *context, const Source *source, const SemaOptions *options) {
  const SemaOptions none = {0};
  if (!options) options = &none;
  Checker checker;
  checker_start(&checker, context, source, options);
  Map defines = parse_defines(&checker, &options->defines, "-D");
  Program program = checker.module.program;
  for (int i = 0; i < checker.module.kernels.all.count && !checker.has_given_up; i++) {
    const Function *kernel =
        check_kernel(&checker, checker.module.kernels.all.items[i], (Map){0}, &defines).function;
    if (kernel) ARRAY_PUSH(&context->arena, &program.kernels, kernel);
  }
  coded_report_lacks(&checker);
  return program;
}

Variation sema_vary(Context *context, const Source *source, const SemaOptions *options, const char *kernel,
                    DefineList settings) {
  int errors = context->error_count;
  Checker checker;
  checker_start(&checker, context, source, options);
  Map defines = parse_defines(&checker, &options->defines, "-D");
  Definition *definition =
      namespace_find(&checker.module.kernels, name_intern(context, kernel, strlen(kernel)), INT_MAX);
  Variation variation =
      check_kernel(&checker, definition, parse_defines(&checker, &settings, "setting"), &defines);
  coded_report_lacks(&checker);
  if (context->error_count != errors) return (Variation){0};
  variation.fingerprint = fingerprint_of(context, &checker.module, definition->decl);
  return variation;
}

const Setting *variation_setting(const Variation *variation, const char *name) {
  for (int i = 0; i < variation->settings.count; i++)
    if (strcmp(variation->settings.items[i].name, name) == 0) return &variation->settings.items[i];
  return NULL;
}

Library *library_load(Context *context, const Source *source) {
  int errors = context->error_count;
  Library *library = ARENA_NEW(&context->arena, Library);
  checker_start(&library->checker, context, source, &library->options);
  return context->error_count == errors ? library : NULL;
}

// A result with no type takes `wanted`, if there is one.
static const Function *check_routine(Checker *checker, Definition *fn, int count,
                                     const Element *const *elements, const Element *wanted) {
  const Decl *decl = fn->decl;
  Builder *builder = &checker->builder;
  checker_start_function(checker, decl->name.text, FUNCTION_ROUTINE, decl->name.span);
  if (count != decl->parameters.count) {
    checker_error(checker, decl->name.span, "'%s' must have %d parameters here", decl->name.text, count);
    return NULL;
  }
  for (int i = 0; i < count; i++) {
    const Name *name = &decl->parameters.items[i].name;
    scope_bind(checker, NULL,
               value_typed(build_parameter(builder, type_scalar(elements[i]), name->text), name->span));
  }
  Value result = call_expand(checker, fn, NULL, 0);
  if (value_is_untyped(result) && wanted) result = value_coerce(checker, result, wanted);
  result = value_settle(checker, result);
  if (checker->unit.has_failed) return NULL;
  if (result.kind != VALUE_TYPED || result.op->type.rank > 0) {
    checker_error(checker, decl->name.span, "'%s' must return a scalar here", decl->name.text);
    return NULL;
  }
  build_op(builder, OP_RETURN, (Type){0}, OPERANDS(result.op), PLAIN);
  return builder->function;
}

static Definition *library_find(Library *library, const char *name) {
  Checker *checker = &library->checker;
  return namespace_find(&checker->module.fns, name_intern(checker->context, name, strlen(name)), INT_MAX);
}

const Function *library_expand(Library *library, const char *name, const Element *parameter,
                               const Element *result) {
  Definition *fn = library_find(library, name);
  return fn ? check_routine(&library->checker, fn, 1, &parameter, result) : NULL;
}

const Function *library_routine(Library *library, const char *name, int count,
                                const Element *const *elements) {
  Checker *checker = &library->checker;
  Definition *fn = library_find(library, name);
  if (!fn) return NULL;
  Text key = {.arena = checker->arena};
  text_print(&key, "%s", name);
  for (int i = 0; i < count; i++) text_print(&key, " %s", elements[i]->name);
  void **slot = map_slot(checker->arena, &library->routines, key.bytes, key.length);
  if (!*slot) *slot = (void *)check_routine(checker, fn, count, elements, count ? elements[0] : NULL);
  return *slot;
}
