// Names, functions, and the kernel around the statements.
#include "generator/writer.h"

#include <ctype.h>
#include <string.h>

void line_write(Writer *writer, const char *format, ...) {
  text_print(writer->body, "%*s", 2 * writer->indent, "");
  va_list arguments;
  va_start(arguments, format);
  text_vprint(writer->body, format, arguments);
  va_end(arguments);
  text_print(writer->body, "\n");
}

static Name *name_make(Writer *writer, NameKind kind, const char *text, Type type) {
  Name *name = ARENA_NEW(writer->arena, Name);
  *name = (Name){.kind = kind,
                 .name = text,
                 .text = text,
                 .type = type,
                 .is_readable = true,
                 .is_writable = kind == NAME_VAR,
                 .is_own = writer->range_count > 0};
  return name;
}

Name *name_new(Writer *writer, NameKind kind, const char *prefix, Type type) {
  return name_make(writer, kind, FORMAT("%s%d", prefix, ++writer->name_count), type);
}

Name *local_new(Writer *writer, NameKind kind, const char *prefix, Type type) {
  Name *name = name_new(writer, kind, prefix, type);
  ARRAY_PUSH(writer->arena, &writer->locals, name);
  return name;
}

void parameter_declare(Writer *writer, const char *declaration, Input input) {
  text_print(&writer->parameters, "%s%s", writer->sample.inputs.count ? ", " : "", declaration);
  ARRAY_PUSH(writer->arena, &writer->sample.inputs, input);
}

Names names_visible(Writer *writer) {
  Names names = {0};
  for (int i = writer->locals.count - 1; i >= 0; i--)
    ARRAY_PUSH(writer->arena, &names, writer->locals.items[i]);
  for (int i = writer->globals.count - 1; i >= 0; i--)
    ARRAY_PUSH(writer->arena, &names, writer->globals.items[i]);
  return names;
}

// It makes a choice even among none, so that the later ones keep their meaning when a name is shrunk away.
Name *name_pick(Writer *writer, Names candidates) {
  int index = pick_below(writer, candidates.count ? candidates.count : 1);
  return candidates.count ? candidates.items[index] : NULL;
}

bool name_may_be_written(const Writer *writer, const Name *name) {
  return name->is_writable && (name->is_own || !writer->range_count);
}

static bool text_mentions(const char *text, const char *name) {
  for (const char *at = strstr(text, name); at; at = strstr(at + 1, name))
    if ((at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[strlen(name)]))
      return true;
  return false;
}

const char *function_make(Writer *writer, const char *body, bool may_assign) {
  Text parameters = {.arena = writer->arena};
  Text arguments = {.arena = writer->arena};
  Names names = names_visible(writer);
  for (int i = 0; i < names.count; i++) {
    const Name *name = names.items[i];
    if (!text_mentions(body, name->name)) continue;
    const char *comma = arguments.length ? ", " : "";
    bool is_inout = may_assign && name->kind == NAME_VAR && name_may_be_written(writer, name);
    text_print(&parameters, "%s%s%s", comma, is_inout ? "inout " : "", name->name);
    text_print(&arguments, "%s%s", comma, name->name);
  }
  int number = ++writer->name_count;
  text_print(&writer->functions, "fn helper%d(%s) {\n%s}\n", number, text_string(&parameters), body);
  return FORMAT("helper%d(%s)", number, text_string(&arguments));
}

static void sizes_declare(Writer *writer) {
  static const char *const names[SIZE_COUNT] = {"M", "N", "K"};
  static const int values[] = {1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 15, 16, 17, 19, 23, 31, 32, 33, 41};
  Cursor outer = chooser_enter(&writer->chooser, GROUP_OTHER);
  for (int size = 0; size < SIZE_COUNT; size++) {
    Name *name = name_make(writer, NAME_VALUE, names[size], type_scalar(&element_i64));
    ARRAY_PUSH(writer->arena, &writer->globals, name);
    parameter_declare(writer, FORMAT("%s: size", names[size]), (Input){0});
    // The first call has large sizes, so that most of its windows are inside.
    writer->sample.sizes[0][size] = values[COUNT_OF(values) - 1 - pick_below(writer, 8)];
    for (int run = 1; run < RUN_COUNT; run++) writer->sample.sizes[run][size] = PICK(values);
  }
  writer->chooser.at = outer;
}

// Scratch is seen only through a copy.
static void scratch_copy_out(Writer *writer) {
  for (int i = 0, count = writer->globals.count; i < count; i++) {
    const Name *scratch = writer->globals.items[i];
    if (scratch->name[0] != 'S') continue;
    Type type = type_with_kind(scratch->type, TYPE_VALUE);
    Text windows = {.arena = writer->arena};
    for (int axis = 0; axis < type.rank; axis++) {
      if (type.extents[axis] == EXTENT_DYNAMIC) type.extents[axis] = 5;
      text_print(&windows, "%s0:+%d", axis ? ", " : "", (int)type.extents[axis]);
    }
    parameter_declare(writer, FORMAT("out copy%d: %s", i, type_name(writer->arena, type)),
                      (Input){.data = DATA_NONE});
    line_write(writer, "copy%d[%s] = %s[%s];", i, windows.bytes, scratch->name, windows.bytes);
  }
}

Sample sample_write(Arena *arena, Chooser chooser) {
  Text body = {.arena = arena};
  Writer *writer = &(Writer){.arena = arena,
                             .chooser = chooser,
                             .functions = body,
                             .parameters = body,
                             .scratch = body,
                             .body = &body,
                             .indent = 1};
  sizes_declare(writer);
  statements_write(writer, 3);
  scratch_copy_out(writer);
  block_close(writer, 0);
  const char *functions = text_string(&writer->functions);
  bool rounds = strstr(functions, "rounded(") || strstr(body.bytes, "rounded(");
  writer->sample.text =
      FORMAT("%s%skernel sample(%s) {\n%s%s", rounds ? "fn rounded(x) { let y = x; return y; }\n" : "",
             functions, writer->parameters.bytes, text_string(&writer->scratch), body.bytes);
  return writer->sample;
}
