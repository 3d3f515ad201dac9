// `tilec FILE`: a source to an object, its interfaces and a depfile. Everything is made in memory first.
#include "driver/c_names.h"
#include "driver/command.h"
#include "driver/depfile.h"
#include "driver/files.h"
#include "driver/header.h"
#include "driver/outputs.h"
#include "driver/python/module.h"
#include "driver/shared_library.h"
#include "ir/packing.h"
#include "ir/print.h"
#include "support/diagnostic.h"

#include <string.h>
#include <unistd.h>

typedef enum { FORM_IR, FORM_CODE, FORM_LIBRARY } Form;

typedef struct EmitKind {
  const char *name;
  const char *extension; // of the default output; text has none and goes to standard output
  Form form;
  Level level;
  OutputKind code;
} EmitKind;

static const EmitKind emit_kinds[] = {
    {"obj", ".o", FORM_CODE, LEVEL_LOOP, OUTPUT_OBJECT},
    {"shared", ".so", FORM_LIBRARY, LEVEL_LOOP, OUTPUT_OBJECT},
    {"asm", NULL, FORM_CODE, LEVEL_LOOP, OUTPUT_ASSEMBLY},
    {"llvm", NULL, FORM_CODE, LEVEL_LOOP, OUTPUT_LLVM},
    {.name = "loop", .form = FORM_IR, .level = LEVEL_LOOP},
    {.name = "dist", .form = FORM_IR, .level = LEVEL_DISTRIBUTED},
    {.name = "tile", .form = FORM_IR, .level = LEVEL_TILE},
};
#define EMIT_KIND_NAMES "obj, shared, asm, llvm, loop, dist or tile"

// What the command line asks for. A path is null if that output is not wanted.
typedef struct Request {
  const EmitKind *kind;
  const char *output, *header, *python, *depfile;
  const char *prefix;
  NameList products; // the outputs that are files, apart from the depfile
} Request;

static const EmitKind *emit_kind_named(const char *name) {
  for (int i = 0; i < COUNT_OF(emit_kinds); i++)
    if (!name || strcmp(emit_kinds[i].name, name) == 0) return &emit_kinds[i];
  return NULL;
}

static void request_add_product(Arena *arena, Request *request, const char *path) {
  if (path && strcmp(path, "-") != 0) ARRAY_PUSH(arena, &request->products, path);
}

// Python would import k.so in place of k.py, so the library of a module is libk.so.
static const char *default_output(Arena *arena, const Request *request, const char *source) {
  if (!request->kind->extension) return "-";
  return string_format(arena, "%s%s", request->python ? "lib" : "",
                       path_with_extension(arena, path_base(source), request->kind->extension));
}

static bool request_read(Invocation *invocation, Request *request) {
  Arena *arena = &invocation->context->arena;
  const char *kind = invocation_value(invocation, "--emit"),
             *python = invocation_value(invocation, "--python");
  if (python && !kind) kind = "shared";
  const char *prefix = invocation_value(invocation, "--prefix");
  *request = (Request){.kind = emit_kind_named(kind),
                       .output = invocation_value(invocation, "-o"),
                       .header = invocation_value(invocation, "--header"),
                       .python = python,
                       .depfile = invocation_value(invocation, "-MF"),
                       .prefix = prefix ? prefix : ""};
  if (!request->kind) {
    invocation_usage_error(invocation, "--emit takes " EMIT_KIND_NAMES ", not '%s'", kind);
    return false;
  }
  if (prefix && !c_name_is_identifier(prefix))
    invocation_usage_error(invocation, "the prefix '%s' cannot start a C name", prefix);

  if (!request->output && (kind || !request->header))
    request->output = default_output(arena, request, invocation->operands.items[0]);
  if (python && (request->kind->form != FORM_LIBRARY || strcmp(request->output, "-") == 0))
    invocation_usage_error(invocation, "--python needs a library to load; give --emit shared -o FILE");
  request_add_product(arena, request, request->output);
  request_add_product(arena, request, request->header);
  request_add_product(arena, request, request->python);

  if (!request->depfile && !invocation_has(invocation, "-MD")) return !invocation->is_misused;
  if (!request->products.count)
    invocation_usage_error(invocation, "a depfile needs an output file to name; give -o FILE");
  else if (!request->depfile)
    request->depfile = path_with_extension(arena, request->products.items[0], ".d");
  return !invocation->is_misused;
}

static void unit_print(Text *text, const Unit *unit) {
  for (int t = 0; t < unit->targets.count; t++) {
    if (unit->targets.count > 1) text_print(text, "// target %s\n", unit->targets.items[t]->name);
    for (int i = 0; i < unit->kernels[t].count; i++) {
      for (Part part = 0; part < PART_COUNT; part++) {
        const Function *function = kernel_part(unit->kernels[t].items[i], part);
        if (function) function_print(text, function);
      }
    }
  }
}

static bool output_make(Pipeline *pipeline, const EmitKind *kind, Text *contents) {
  const Unit *unit = pipeline_lower(pipeline, kind->level);
  if (!unit) return false;
  if (kind->form == FORM_LIBRARY) return shared_library_link(pipeline->context, unit, contents);
  if (kind->form == FORM_CODE) return codegen_emit(pipeline->context, unit, kind->code, contents);
  unit_print(contents, unit);
  return true;
}

static bool module_make(const Pipeline *pipeline, const Request *request, Text *contents) {
  Arena *arena = &pipeline->context->arena;
  const char *library = path_seen_from(arena, request->python, request->output);
  const char *rival = path_with_extension(arena, request->python, ".so");
  if (strcmp(library, path_base(rival)) == 0 || access(rival, F_OK) == 0)
    diagnostic_warning(pipeline->context, (Span){0}, "'import' will find '%s' in place of '%s'; rename one",
                       rival, request->python);
  return python_module_print(contents, pipeline, library);
}

static bool compile(Invocation *invocation) {
  Context *context = invocation->context;
  Request request;
  Pipeline *pipeline = request_read(invocation, &request) ? invocation_pipeline(invocation) : NULL;
  if (!pipeline) return false;
  pipeline->options.prefix = request.prefix;
  pipeline->options.line_tables = invocation_has(invocation, "-g");
  const FunctionList *kernels = &pipeline->program.kernels;
  bool has_c_names = request.header || request.kind->form != FORM_IR;
  if (has_c_names && !header_check_names(context, kernels, request.prefix)) return false;

  Outputs outputs = {.context = context, .inputs = pipeline_inputs(pipeline)};
  if (request.output) {
    Text *contents = outputs_add(&outputs, request.output, request.kind->form == FORM_LIBRARY);
    if (!output_make(pipeline, request.kind, contents)) return false;
  }
  if (request.header)
    header_print(outputs_add(&outputs, request.header, false), kernels, request.prefix,
                 pipeline->source->path);
  if (request.python && !module_make(pipeline, &request, outputs_add(&outputs, request.python, false)))
    return false;
  if (request.depfile && !depfile_print(context, outputs_add(&outputs, request.depfile, false),
                                        &request.products, &outputs.inputs))
    return false;
  return !context->error_count && outputs_commit(&outputs);
}

static const Flag flags[] = {
    {"-o", "FILE", "the output; - is standard output", false},
    {"--header", "FILE", "a header for C and C++; without -o or --emit, the only output", false},
    {"--python", "FILE.py", "a Python module for the library; implies --emit shared", false},
    {"--emit", "KIND", EMIT_KIND_NAMES " (default: obj)", false},
    {"--prefix", "P", "put P before each kernel's C name", false},
    {"-g", NULL, "add line tables for debuggers and profilers", false},
    {"-MD", NULL, "write a depfile beside the output", false},
    {"-MF", "FILE", "write the depfile here", false},
    {0},
};

const Command command_compile = {.operands = "FILE",
                                 .summary = "Compiles the kernels of a .tile file to C functions.",
                                 .example = "tilec matmul.tile -o matmul.o --header matmul.h\n"
                                            "tilec matmul.tile --python matmul.py",
                                 .max_operands = 1,
                                 .shared = SHARED_SOURCE,
                                 .flags = flags,
                                 .run = compile};
