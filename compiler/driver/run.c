// `tilec run`: one call of one kernel, on .npy files. A file holds a buffer's elements in its declared
// shape, whatever its strides; they are spread into memory for the call and collected afterwards.
#include "driver/codes.h"
#include "driver/command.h"
#include "driver/files.h"
#include "driver/guarded.h"
#include "driver/infer.h"
#include "driver/outputs.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

// Each array has one item for each parameter.
typedef struct Run {
  Context *context;
  Call *call;
  const Parameter *parameters;
  const char **values; // what the command line says, or null
  NpyArray *arrays;
  Guarded *memory;
} Run;

static bool assignment_bind(Run *run, const char *assignment) {
  Define given = assignment_split(run->context, assignment);
  int parameter = call_find_parameter(run->call, given.name);
  if (parameter >= 0) {
    run->values[parameter] = given.value;
    return true;
  }
  NameList names = {0};
  for (int i = 0; i < run->call->count; i++)
    ARRAY_PUSH(&run->context->arena, &names, run->parameters[i].name);
  diagnostic_error(run->context, run->call->kernel->span, "'%s' has no parameter called '%s'%s",
                   run->call->kernel->name, given.name,
                   diagnostic_suggestion(run->context, given.name, names.items, names.count));
  return false;
}

// Null, or what is wrong with the parameter's file.
static const char *array_read(Run *run, int parameter) {
  Arena *arena = &run->context->arena;
  Text file = {.arena = arena};
  if (!file_read(run->values[parameter], &file))
    return string_format(arena, "cannot be read: %s", strerror(errno));
  NpyArray *array = &run->arrays[parameter];
  const char *fault = npy_parse(arena, text_string(&file), file.length, array);
  if (fault) return fault;

  const Parameter *declared = &run->parameters[parameter];
  const Element *storage = npy_storage(declared->element);
  if (array->element != storage)
    return string_format(arena, "holds %s (%s), but '%s' takes %s", npy_type_name(arena, array->element),
                         array->element->name, declared->declaration, npy_type_name(arena, storage));
  const Op *buffer = run->call->buffers[parameter];
  int rank = buffer ? buffer->type.rank : 0;
  if (array->rank != rank)
    return string_format(arena, "has the shape %s, but '%s' has rank %d",
                         npy_shape_name(arena, array->rank, array->extents), declared->declaration, rank);
  return NULL;
}

static bool file_fault(const Run *run, int parameter, const char *fault) {
  diagnostic_error(run->context, run->parameters[parameter].span, "'%s' %s", run->values[parameter], fault);
  return false;
}

static bool is_npy_path(const char *text) {
  const char *dot = strrchr(text, '.');
  return dot && strcmp(dot, ".npy") == 0;
}

static bool parameter_read(Run *run, int parameter) {
  const Parameter *declared = &run->parameters[parameter];
  const char *value = run->values[parameter];
  if (!value && !call_is_integer(run->call, parameter)) {
    diagnostic_error(run->context, declared->span, "'%s' is missing; give %s=%s", declared->name,
                     declared->name, declared->access == ACCESS_VALUE ? "VALUE" : "FILE.npy");
    return false;
  }
  if (!value || declared->access == ACCESS_OUT) return true;
  if (declared->access == ACCESS_VALUE && !is_npy_path(value))
    return call_set_text(run->call, parameter, value);

  const char *fault = array_read(run, parameter);
  if (fault) return file_fault(run, parameter, fault);
  if (declared->access == ACCESS_VALUE)
    call_set_bits(run->call, parameter, element_load(declared->element, run->arrays[parameter].data, 0));
  return true;
}

static bool integers_are_known(const Run *run, bool with_strides) {
  bool ok = true;
  for (int i = 0; i < run->call->count; i++) {
    if (!call_is_integer(run->call, i) || call_knows(run->call, i)) continue;
    if (!with_strides && usage_is_stride(run->call->usages[i])) continue;
    const char *name = run->parameters[i].name;
    diagnostic_error(run->context, run->parameters[i].span,
                     "'%s' is missing and cannot be inferred from the shapes; give %s=VALUE", name, name);
    ok = false;
  }
  return ok;
}

// Elements narrower than a byte come one to a byte of the file, or in the bytes that hold them in memory.
static bool holds_raw_bytes(const Run *run, int parameter) {
  const NpyArray *array = &run->arrays[parameter];
  int per_byte = parameter_per_byte(&run->parameters[parameter]);
  int64_t extent = 0;
  return per_byte > 1 && array->rank &&
         call_evaluate(run->call, call_extent(run->call, parameter, array->rank - 1), &extent) &&
         extent > 1 && array->extents[array->rank - 1] == int_ceil_div(extent, per_byte);
}

// An extent that takes a loop or a `var` is known only once the shapes have been found.
static bool shape_matches(const Run *run, int parameter, bool has_shapes) {
  const NpyArray *array = &run->arrays[parameter];
  if (!array->element) return true;
  int64_t extents[MAX_RANK];
  for (int axis = 0; axis < array->rank; axis++)
    if (!call_evaluate(run->call, call_extent(run->call, parameter, axis), &extents[axis]))
      extents[axis] = (has_shapes ? run->call->shapes[parameter].extents : array->extents)[axis];
  int compared = array->rank - holds_raw_bytes(run, parameter);
  if (memcmp(extents, array->extents, compared * sizeof extents[0]) == 0) return true;
  Arena *arena = &run->context->arena;
  return file_fault(run, parameter,
                    string_format(arena, "has the shape %s, but '%s' is %s with %s",
                                  npy_shape_name(arena, array->rank, array->extents),
                                  run->parameters[parameter].declaration,
                                  npy_shape_name(arena, array->rank, extents), call_describe(run->call)));
}

static bool call_fault(const Run *run, const char *message) {
  diagnostic_error(run->context, (Span){0}, "'%s' failed with %s: %s", run->call->kernel->name,
                   call_describe(run->call), message);
  return false;
}

static bool arguments_read(Run *run, const NameList *operands) {
  bool ok = true;
  for (int i = 1; i < operands->count; i++) ok &= assignment_bind(run, operands->items[i]);
  if (!ok) return false;
  for (int i = 0; i < run->call->count; i++) ok &= parameter_read(run, i);
  if (!ok || !infer_sizes(run->call, run->arrays) || !integers_are_known(run, false)) return false;
  for (int i = 0; i < run->call->count; i++) ok &= shape_matches(run, i, false);
  if (!ok) return false;
  infer_strides(run->call, 0);
  if (!integers_are_known(run, true)) return false;
  const char *fault = call_find_shapes(run->call);
  if (fault) return call_fault(run, fault);
  for (int i = 0; i < run->call->count; i++) ok &= shape_matches(run, i, true);
  return ok;
}

static bool buffer_fill(Run *run, int parameter) {
  Argument *argument = &run->call->arguments[parameter];
  run->memory[parameter] = guarded_new(argument->bytes, GUARD_AFTER);
  argument->data = run->memory[parameter].data;
  if (!argument->data) return file_fault(run, parameter, "needs more memory than there is");

  const NpyArray *array = &run->arrays[parameter];
  const BufferShape *shape = &run->call->shapes[parameter];
  const Element *element = array->element;
  const Parameter *declared = &run->parameters[parameter];
  if (holds_raw_bytes(run, parameter)) {
    memcpy(argument->data, array->data, argument->bytes);
    return true;
  }
  for (int64_t i = 0; i < array->count; i++)
    parameter_store(declared, argument->data, shape_offset(shape, i), element_load(element, array->data, i));
  for (int64_t i = 0; i < array->count; i++)
    if (parameter_load(declared, argument->data, shape_offset(shape, i)) !=
        element_load(element, array->data, i))
      return file_fault(run, parameter,
                        parameter_per_byte(declared) > 1
                            ? "has a code with too many bits for its type"
                            : "has different values at positions that the strides put in one place");
  return true;
}

static bool kernel_call(const Run *run, Pipeline *pipeline, bool interpret) {
  Executable *executable = interpret ? NULL : pipeline_load(pipeline);
  if (!interpret && !executable) return false;
  Outcome outcome = interpret ? interp_run(run->context, run->call->kernel, run->call->arguments)
                              : executable_run(executable, 0, run->call->arguments);
  bool ok = outcome.status == TILE_OK || call_fault(run, outcome.message);
  if (executable) executable_free(executable);
  return ok;
}

static bool results_write(const Run *run, const Pipeline *pipeline) {
  Outputs outputs = {.context = run->context, .inputs = pipeline_inputs(pipeline)};
  for (int i = 0; i < run->call->count; i++) {
    if (run->parameters[i].access != ACCESS_OUT && run->parameters[i].access != ACCESS_INOUT) continue;
    const BufferShape *shape = &run->call->shapes[i];
    const Element *element = run->parameters[i].element;
    Text *file = outputs_add(&outputs, run->values[i], false);
    npy_print_header(file, element, shape->rank, shape->extents);
    for (int64_t position = 0, count = shape_count(shape); position < count; position++) {
      uint64_t bits = parameter_load(&run->parameters[i], run->memory[i].data, shape_offset(shape, position));
      text_append(file, &bits, element_bytes(element));
    }
  }
  return outputs_commit(&outputs);
}

static bool run_kernel(Invocation *invocation) {
  Context *context = invocation->context;
  Pipeline *pipeline = invocation_pipeline(invocation);
  if (!pipeline || !program_select(pipeline, invocation_value(invocation, "--kernel"))) return false;
  Program *program = &pipeline->program;
  program->kernels.count = 1;
  if (!invocation_link(invocation, pipeline)) return false;

  Call *call = call_new(context, program->kernels.items[0]);
  Run run = {.context = context,
             .call = call,
             .parameters = call->kernel->parameters,
             .values = ARENA_ARRAY(&context->arena, const char *, call->count),
             .arrays = ARENA_ARRAY(&context->arena, NpyArray, call->count),
             .memory = ARENA_ARRAY(&context->arena, Guarded, call->count)};
  bool ok = arguments_read(&run, &invocation->operands);
  for (int i = 0; ok && i < call->count; i++) ok = !call->buffers[i] || buffer_fill(&run, i);
  ok = ok && kernel_call(&run, pipeline, invocation_has(invocation, "--interpret")) &&
       results_write(&run, pipeline);
  for (int i = 0; i < call->count; i++) guarded_free(&run.memory[i]);
  return ok;
}

static const Flag flags[] = {
    {"--kernel", "K", "the kernel or instance to run (default: the first)", false},
    {"--interpret", NULL, "use the interpreter instead of compiling", false},
    LINK_FLAG,
    {0},
};

const Command command_run = {.name = "run",
                             .operands = "FILE NAME=VALUE...",
                             .summary = "Runs a kernel on .npy files.",
                             .example = "tilec run matmul.tile A=a.npy B=b.npy C=c.npy",
                             .max_operands = INT_MAX,
                             .shared = SHARED_SOURCE,
                             .flags = flags,
                             .run = run_kernel};
