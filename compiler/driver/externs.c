// Libraries stay loaded until the process ends.
#include "driver/externs.h"

#include "driver/c_names.h"
#include "support/diagnostic.h"

#include <dlfcn.h>
#include <string.h>

static const char *name_fault(Arena *arena, const char *name, const FunctionList *kernels,
                              const char *prefix) {
  const char *owner = c_name_function_owner(name);
  if (owner) return string_format(arena, "is reserved by %s", owner);
  for (int i = 0; i < kernels->count; i++)
    if (strcmp(string_format(arena, "%s%s", prefix, kernels->items[i]->name), name) == 0)
      return "is also the name of a kernel";
  return NULL;
}

bool externs_check(Context *context, const FunctionList *kernels, const char *prefix) {
  CallList calls = kernels_c_calls(&context->arena, kernels);
  bool ok = true;
  for (int i = 0; i < calls.count; i++) {
    const Formula *function = calls.items[i]->as.formula;
    const char *fault = name_fault(&context->arena, function->name, kernels, prefix);
    for (int earlier = 0; earlier < i; earlier++)
      if (strcmp(calls.items[earlier]->as.formula->name, function->name) == 0)
        fault = "is already used with other types";
    if (fault) diagnostic_error(context, function->span, "the C function '%s' %s", function->name, fault);
    ok &= !fault;
  }
  return ok;
}

// A bare name would be looked for among the system's libraries, and not here.
static void *library_open(Context *context, const char *path) {
  void *library = dlopen(strchr(path, '/') ? path : string_format(&context->arena, "./%s", path), RTLD_NOW);
  if (!library) diagnostic_error(context, (Span){0}, "cannot load '%s': %s", path, dlerror());
  return library;
}

static void function_find(Formula *function, void *const *libraries, int count) {
  for (int i = 0; i < count && !function->address; i++) {
    void *address = dlsym(libraries[i], function->name);
    memcpy((void *)&function->address, (const void *)&address, sizeof address);
  }
}

bool externs_link(Context *context, const FunctionList *kernels, const NameList *libraries) {
  void **handles = ARENA_ARRAY(&context->arena, void *, libraries->count);
  bool ok = externs_check(context, kernels, "kernel_");
  for (int i = 0; i < libraries->count; i++)
    ok &= (handles[i] = library_open(context, libraries->items[i])) != NULL;
  if (!ok) return false;
  CallList all = kernels_all_c_calls(&context->arena, kernels);
  for (int i = 0; i < all.count; i++)
    function_find((Formula *)all.items[i]->as.formula, handles, libraries->count);

  CallList calls = kernels_c_calls(&context->arena, kernels);
  Text missing = {.arena = &context->arena};
  for (int i = 0; i < calls.count; i++)
    if (!calls.items[i]->as.formula->address)
      text_print(&missing, "%s%s", missing.length ? ", " : "", calls.items[i]->as.formula->name);
  if (missing.length)
    diagnostic_error(context, (Span){0}, "no library has the C functions %s; give one with --link LIB.so",
                     text_string(&missing));
  return !missing.length;
}
