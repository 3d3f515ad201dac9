// The generated header. It includes tile.h where that can be found, and otherwise declares the little
// that it needs of it, under a guard that tile.h shares.
#include "driver/header.h"

#include "driver/c_names.h"
#include "driver/externs.h"
#include "driver/files.h"
#include "ir/packing.h"
#include "support/diagnostic.h"

#include <string.h>

enum { LINE_WIDTH = 100 };

static const char preamble[] = "#include <stdbool.h>\n"
                               "#include <stddef.h>\n"
                               "#include <stdint.h>\n"
                               "\n"
                               "#ifdef __has_include\n"
                               "#if __has_include(\"tile.h\")\n"
                               "#include \"tile.h\"\n"
                               "#endif\n"
                               "#endif\n"
                               "\n"
                               "#ifdef __cplusplus\n"
                               "extern \"C\" {\n"
                               "#endif\n"
                               "\n"
                               "#ifndef TILE_STATUS_DEFINED\n"
                               "#define TILE_STATUS_DEFINED\n"
                               "typedef enum tile_status {\n"
                               "  TILE_OK = 0,\n"
                               "  TILE_ERR_ARGUMENT = 1,\n"
                               "  TILE_ERR_CPU = 2,\n"
                               "  TILE_ERR_MEMORY = 3,\n"
                               "  TILE_ERR_REQUIRE = 4,\n"
                               "  TILE_ERR_UNSUPPORTED = 5\n"
                               "} tile_status;\n"
                               "const char *tile_last_error(void);\n"
                               "#endif\n";

static bool name_check(Context *context, const Function *kernel, const char *name, const char *prefix) {
  const char *owner = c_name_function_owner(name);
  if (owner)
    diagnostic_error(context, kernel->span, "the name '%s' is reserved by %s; rename the kernel or use %s",
                     name, owner, *prefix ? "another --prefix" : "--prefix");
  else if (c_name_is_in_system_library(name))
    diagnostic_warning(context, kernel->span,
                       "this system's C library also has a '%s', which the kernel will replace", name);
  return !owner;
}

bool header_check_names(Context *context, const FunctionList *kernels, const char *prefix) {
  Arena *arena = &context->arena;
  Map exporters = {0};
  bool ok = externs_check(context, kernels, prefix);
  for (int i = 0; i < kernels->count; i++) {
    const Function *kernel = kernels->items[i];
    for (Part part = kernel_first_part(kernel); part < PART_COUNT; part++) {
      const char *name = string_format(arena, "%s%s", prefix, kernel_interface(arena, kernel, part).name);
      void **exporter = map_slot(arena, &exporters, name, strlen(name));
      if (*exporter)
        diagnostic_error(context, kernel->span, "both '%s' and '%s' need the C name '%s'; rename one",
                         ((const Function *)*exporter)->name, kernel->name, name);
      ok &= !*exporter && name_check(context, kernel, name, prefix);
      *exporter = (void *)kernel;
    }
  }
  return ok;
}

// Leaves out whatever could end a comment, start one, continue its line or make a trigraph.
static void comment_print_text(Text *text, const char *words) {
  for (const char *c = words; *c; c++) {
    bool joins = c != words && ((c[0] == '/' && c[-1] == '*') || (c[0] == '*' && c[-1] == '/'));
    bool is_plain = *c >= ' ' && *c <= '~' && *c != '\\' && *c != '?';
    text_print(text, "%s%c", joins ? " " : "", is_plain ? *c : '_');
  }
}

static const char *c_type(Arena *arena, const Element *element) {
  if (element == &element_bool) return "bool";
  if (element == &element_f32) return "float";
  if (element == &element_f64) return "double";
  return string_format(arena, "%sint%d_t", element->kind == ELEMENT_SIGNED ? "" : "u", element->bits);
}

// A reserved name gets the first of `new_`, `new_1`, ... that no other parameter has.
static const char **parameter_names(Arena *arena, const Interface *interface) {
  int count = interface->count;
  const char **names = ARENA_ARRAY(arena, const char *, count);
  Map taken = {0};
  for (int i = 0; i < count; i++) {
    names[i] = interface->parameters[i].name;
    *map_slot(arena, &taken, names[i], strlen(names[i])) = (void *)names;
  }
  for (int i = 0; i < count; i++) {
    if (!c_name_is_reserved_for_parameter(names[i])) continue;
    const char *stem = string_format(arena, "%s_", names[i]);
    if (c_name_is_reserved_for_parameter(stem)) stem = string_format(arena, "arg_%s", stem);
    names[i] = stem;
    for (int number = 1; map_find(&taken, names[i], strlen(names[i])); number++)
      names[i] = string_format(arena, "%s%d", stem, number);
    *map_slot(arena, &taken, names[i], strlen(names[i])) = (void *)names;
  }
  return names;
}

static void prototype_print(Text *text, const Function *kernel, Part part, const char *prefix) {
  Arena *arena = text->arena;
  Interface interface = kernel_interface(arena, kernel, part);
  bool is_measure = part == PART_MEASURE; // in C, it returns its last parameter
  int count = interface.count - is_measure;
  const char **names = parameter_names(arena, &interface);
  size_t line_start = text->length;
  text_print(text, "%s %s%s(%s", is_measure ? "size_t" : "tile_status", prefix, interface.name,
             count ? "" : "void");
  for (int i = 0; i < count; i++) {
    const Parameter *parameter = &interface.parameters[i];
    const char *declaration =
        string_format(arena, "%s%s %s%s", parameter->access == ACCESS_READ ? "const " : "",
                      parameter->is_block ? "void" : c_type(arena, parameter->element),
                      parameter->access == ACCESS_VALUE ? "" : "*", names[i]);
    bool wraps = i && text->length - line_start + strlen(declaration) + strlen(", );") > LINE_WIDTH;
    if (wraps) line_start = text->length + strlen(",\n");
    text_print(text, "%s%s", wraps ? ",\n    " : i ? ", " : "", declaration);
  }
  text_print(text, ");\n");
}

static void kernel_print(Text *text, const Function *kernel, const char *prefix) {
  text_print(text, "\n/* %s", kernel->name);
  for (int i = 0; i < kernel->body->arguments.count; i++) {
    text_print(text, "\n *   ");
    comment_print_text(text, kernel->parameters[i].declaration);
  }
  if (kernel_has_packed_buffers(kernel))
    text_print(text, "\n * In place of its packed buffers it takes one block, which %s_pack fills.",
               kernel->name);
  text_print(text, "\n */\n");
  for (Part part = kernel_first_part(kernel); part < PART_COUNT; part++)
    prototype_print(text, kernel, part, prefix);
}

static void externs_print(Text *text, const FunctionList *kernels) {
  CallList calls = kernels_c_calls(text->arena, kernels);
  if (calls.count) text_print(text, "\n/* The kernels call these for their datatypes. Link them in. */\n");
  for (int i = 0; i < calls.count; i++) {
    const Op *call = calls.items[i];
    text_print(text, "%s %s(", c_type(text->arena, call->type.element), call->as.formula->name);
    for (int operand = 0; operand < call->operand_count; operand++)
      text_print(text, "%s%s", operand ? ", " : "",
                 c_type(text->arena, call->operands[operand]->type.element));
    text_print(text, ");\n");
  }
}

void header_print(Text *text, const FunctionList *kernels, const char *prefix, const char *source_path) {
  text_print(text, "/* Generated by tilec from ");
  comment_print_text(text, path_base(source_path));
  text_print(text, ". Do not edit. */\n");
  // No two objects in one program define the same kernel, so the first one's name is unique.
  const char *first = kernels->count ? kernels->items[0]->name : "";
  text_print(text, "#ifndef TILE_KERNELS_%s%s\n#define TILE_KERNELS_%s%s\n\n", prefix, first, prefix, first);
  text_print(text, "%s", preamble);
  externs_print(text, kernels);
  for (int i = 0; i < kernels->count; i++) kernel_print(text, kernels->items[i], prefix);
  text_print(text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
