#include "support/engine.h"

#include "support/test.h"

#include <string.h>

#ifdef __x86_64__
static const char *const engine_names[ENGINE_COUNT] = {"the interpreter", "x86-64", "x86-64-v3", "native"};
#else
static const char *const engine_names[ENGINE_COUNT] = {"the interpreter", "armv8-a", "neoverse-n1", "native"};
#endif

static bool host_runs(const Pipeline *pipeline) {
  const Target *host = tables_resolve_targets(pipeline->tables, "native").items[0];
  const Target *target = pipeline->targets.items[0];
  for (int i = 0; i < target->features.count; i++)
    if (!target_has_feature(host, target->features.items[i]->name)) return false;
  return true;
}

static Engine *engine_new(Context *context, EngineKind kind, const Source *source) {
  bool is_compiled = kind != ENGINE_INTERPRETER;
  Engine *engine = ARENA_NEW(&context->arena, Engine);
  *engine = (Engine){.name = engine_names[kind], .context = context};
  engine->pipeline =
      pipeline_new(context, &(PipelineOptions){.targets = is_compiled ? engine->name : NULL, .verify = true});
  ck_assert_msg(source && engine->pipeline, "%.2000s", text_string(&context->messages));
  if (!host_runs(engine->pipeline)) {
    test_skip(string_format(&context->arena, "this processor does not run %s", engine->name));
    context_free(context);
    return NULL;
  }
  if (pipeline_check(engine->pipeline, source) && is_compiled)
    engine->executable = pipeline_load(engine->pipeline);
  ck_assert_msg(!context->error_count, "%s: %.2000s", engine->name, text_string(&context->messages));
  return engine;
}

Engine *engine_from_text(EngineKind kind, const char *text) {
  Context *context = context_new();
  return engine_new(context, kind, source_from_text(context, "test.tile", text, strlen(text)));
}

Engine *engine_from_file(EngineKind kind, const char *path_in_source_tree) {
  Context *context = context_new();
  const char *path = string_format(&context->arena, "%s/%s", SOURCE_DIR, path_in_source_tree);
  return engine_new(context, kind, source_read(context, path, (Span){0}));
}

void engine_free(Engine *engine) {
  if (engine->executable) executable_free(engine->executable);
  context_free(engine->context);
}

static int kernel_index(const Engine *engine, const char *name) {
  FunctionList kernels = engine->pipeline->program.kernels;
  int index = 0;
  while (index < kernels.count && strcmp(kernels.items[index]->name, name) != 0) index++;
  ck_assert_msg(index < kernels.count, "there is no kernel called %s", name);
  return index;
}

const Function *engine_kernel(const Engine *engine, const char *name) {
  return engine->pipeline->program.kernels.items[kernel_index(engine, name)];
}

void call_add_scalar(Call *call, uint64_t bits) {
  ck_assert_int_lt(call->count, CALL_MAX_ARGUMENTS);
  call->arguments[call->count++] = (Argument){.bits = bits};
}

void *call_add_buffer(Call *call, size_t bytes) {
  ck_assert_int_lt(call->count, CALL_MAX_ARGUMENTS);
  Guarded buffer = guarded_new(bytes, call->side);
  ck_assert_ptr_nonnull(buffer.data);
  call->buffers[call->count] = buffer;
  call->arguments[call->count++] = (Argument){.data = buffer.data, .bytes = bytes};
  return buffer.data;
}

void call_free(Call *call) {
  for (int i = 0; i < call->count; i++)
    if (call->buffers[i].data) guarded_free(&call->buffers[i]);
}

Outcome engine_try(Engine *engine, const char *kernel, const Call *call) {
  const Function *function = engine_kernel(engine, kernel);
  ck_assert_int_eq(call->count, function->body->arguments.count);
  Outcome outcome = engine->executable
                        ? executable_run(engine->executable, kernel_index(engine, kernel), call->arguments)
                        : interp_run(engine->context, function, call->arguments);
  ck_assert_msg(!outcome.is_fault, "%s on %s: %s", kernel, engine->name, outcome.message);
  for (int i = 0; i < call->count; i++)
    ck_assert_msg(!call->buffers[i].data || guarded_is_intact(&call->buffers[i]), "%s on %s wrote outside %s",
                  kernel, engine->name, function->parameters[i].name);
  return outcome;
}

void engine_run(Engine *engine, const char *kernel, const Call *call) {
  Outcome outcome = engine_try(engine, kernel, call);
  ck_assert_msg(outcome.status == TILE_OK, "%s on %s: %s", kernel, engine->name, outcome.message);
}
