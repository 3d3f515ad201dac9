// Joins the stages. Each runs as far as it can before it gives up, so that one run reports all the
// errors that do not depend on each other.
#include "driver/pipeline.h"

#include "driver/tuning.h"
#include "lower/lower.h"
#include "support/diagnostic.h"
#include "support/timings.h"

#include <string.h>

static bool span_is_in(Span span, const Source *file) {
  const Source *source = span.source;
  while (source && source != file) source = source->origin;
  return source != NULL;
}

// The shipped entries are checked by the tests, which spares every run that cost.
static bool table_add(Pipeline *pipeline, const Source *file) {
  bool ok = tables_add(pipeline->tables, file);
  TargetList targets = tables_targets(pipeline->tables);
  Map blamed = {0}; // one feature can spoil many targets, and is reported once
  for (int i = 0; i < targets.count; i++) {
    const Span *span = &targets.items[i]->span;
    if (!span_is_in(*span, file)) continue;
    void **failed =
        map_slot(&pipeline->context->arena, &blamed, (const char *)&span->begin, sizeof span->begin);
    if (!*failed && !codegen_check_target(pipeline->context, targets.items[i])) *failed = pipeline;
    ok &= !*failed;
  }
  IntrinsicList intrinsics = tables_intrinsics(pipeline->tables);
  for (int i = 0; i < intrinsics.count; i++)
    if (span_is_in(intrinsics.items[i]->span, file))
      ok &= codegen_check_intrinsic(pipeline->context, intrinsics.items[i]);
  return ok;
}

Pipeline *pipeline_new(Context *context, const PipelineOptions *options) {
  Pipeline *pipeline = ARENA_NEW(&context->arena, Pipeline);
  pipeline->context = context;
  pipeline->options = *options;
  pipeline->tables = tables_new(context, codegen_host(context));
  if (!pipeline->tables) return NULL;

  bool ok = true;
  for (int i = 0; i < options->tables.count; i++) ok &= table_add(pipeline, options->tables.items[i]);
  for (int i = 0; i < options->tunings.count; i++)
    ok &= records_read(context, options->tunings.items[i], &pipeline->records);
  if (!ok) return NULL;

  pipeline->targets =
      tables_resolve_targets(pipeline->tables, options->targets ? options->targets : "native");
  if (!pipeline->targets.count) return NULL;
  pipeline->options.sema.datatypes = tables_datatypes(pipeline->tables);
  pipeline->options.sema.arch = pipeline->targets.items[0]->arch;
  return pipeline;
}

bool pipeline_check(Pipeline *pipeline, const Source *source) {
  int errors_before = pipeline->context->error_count;
  double start = clock_seconds();
  pipeline->source = source;
  pipeline->program = sema_check(pipeline->context, source, &pipeline->options.sema);
  pipeline->tuned.count = 0;
  if (pipeline->context->error_count == errors_before) tuning_apply(pipeline);
  timings_add(pipeline->context->timings, "parse and check", start);
  return pipeline->context->error_count == errors_before;
}

const Tuned *pipeline_tuned(const Pipeline *pipeline, const Function *kernel, const Target *target) {
  for (int i = 0; i < pipeline->tuned.count; i++) {
    const Tuned *tuned = &pipeline->tuned.items[i];
    if (tuned->target == target && strcmp(tuned->kernel->name, kernel->name) == 0) return tuned;
  }
  return NULL;
}

static bool target_lower(Pipeline *pipeline, const Target *target, Level level, FunctionList *lowered) {
  const PipelineOptions *options = &pipeline->options;
  Lowering lowering = {.context = pipeline->context,
                       .tables = pipeline->tables,
                       .target = target,
                       .prefix = options->prefix,
                       .verify = options->verify,
                       .dump_after = options->dump_after,
                       .dump = options->dump,
                       .explanation = options->explanation};
  const FunctionList *kernels = &pipeline->program.kernels;
  for (int i = 0; i < kernels->count; i++) {
    const Tuned *tuned = pipeline_tuned(pipeline, kernels->items[i], target);
    const Function *kernel = lower_kernel(&lowering, tuned ? tuned->kernel : kernels->items[i], level);
    if (kernel) ARRAY_PUSH(&pipeline->context->arena, lowered, kernel);
  }
  return lowered->count == kernels->count;
}

const Unit *pipeline_lower(Pipeline *pipeline, Level level) {
  Arena *arena = &pipeline->context->arena;
  FunctionList *kernels = ARENA_ARRAY(arena, FunctionList, pipeline->targets.count);
  // The next target would mostly repeat the errors of one that fails.
  for (int t = 0; t < pipeline->targets.count; t++)
    if (!target_lower(pipeline, pipeline->targets.items[t], level, &kernels[t])) return NULL;

  Unit *unit = ARENA_NEW(arena, Unit);
  *unit = (Unit){.source_name = pipeline->source->path,
                 .prefix = pipeline->options.prefix ? pipeline->options.prefix : "",
                 .line_tables = pipeline->options.line_tables,
                 .targets = pipeline->targets,
                 .kernels = kernels};
  return unit;
}

Executable *pipeline_load(Pipeline *pipeline) {
  const Unit *unit = pipeline_lower(pipeline, LEVEL_LOOP);
  if (!unit) return NULL;
  // Under its own name, a kernel such as `memset` would stand in for the C library's function.
  Unit renamed = *unit;
  renamed.prefix = "kernel_";
  return executable_load(pipeline->context, arena_copy(&pipeline->context->arena, &renamed, sizeof renamed));
}

Executable *pipeline_load_one(const Pipeline *pipeline, const Function *kernel, const Target *target) {
  if (target_is_gpu(target)) {
    diagnostic_error(pipeline->context, (Span){0}, "'%s' cannot be timed here: tilec only simulates a GPU",
                     target->name);
    return NULL;
  }
  Pipeline one = *pipeline;
  one.program.kernels = (FunctionList){.items = &kernel, .count = 1};
  one.targets = (TargetList){.items = &target, .count = 1};
  one.tuned.count = 0;
  return pipeline_load(&one);
}

NameList pipeline_inputs(const Pipeline *pipeline) {
  Arena *arena = &pipeline->context->arena;
  NameList paths = {0};
  for (int i = 0; i < pipeline->program.sources.count; i++)
    ARRAY_PUSH(arena, &paths, pipeline->program.sources.items[i]->path);
  for (int i = 0; i < pipeline->options.tables.count; i++)
    ARRAY_PUSH(arena, &paths, pipeline->options.tables.items[i]->path);
  for (int i = 0; i < pipeline->options.tunings.count; i++)
    ARRAY_PUSH(arena, &paths, pipeline->options.tunings.items[i]->path);
  return paths;
}
