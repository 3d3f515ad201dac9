// A file holds a buffer's elements in its declared shape, whatever its strides; they are spread into memory
// for the call. Sizes that are left out follow from the files' shapes, and strides from the sizes.
#include "driver/workload.h"

#include "driver/codes.h"
#include "driver/command.h"
#include "driver/files.h"
#include "driver/infer.h"
#include "driver/typical.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool assignment_bind(Workload *workload, const char *assignment) {
  Define given = assignment_split(workload->context, assignment);
  int parameter = call_find_parameter(workload->call, given.name);
  if (parameter >= 0) {
    workload->values[parameter] = given.value;
    return true;
  }
  NameList names = {0};
  for (int i = 0; i < workload->call->count; i++)
    ARRAY_PUSH(&workload->context->arena, &names, workload->parameters[i].name);
  diagnostic_error(workload->context, workload->call->kernel->span, "'%s' has no parameter called '%s'%s",
                   workload->call->kernel->name, given.name,
                   diagnostic_suggestion(workload->context, given.name, names.items, names.count));
  return false;
}

// Null, or what is wrong with the parameter's file.
static const char *array_read(Workload *workload, int parameter) {
  Arena *arena = &workload->context->arena;
  Text file = {.arena = arena};
  if (!file_read(workload->values[parameter], &file))
    return string_format(arena, "cannot be read: %s", strerror(errno));
  NpyArray *array = &workload->arrays[parameter];
  const char *fault = npy_parse(arena, text_string(&file), file.length, array);
  if (fault) return fault;

  const Parameter *declared = &workload->parameters[parameter];
  const Element *storage = npy_storage(declared->element);
  if (array->element != storage)
    return string_format(arena, "holds %s (%s), but '%s' takes %s", npy_type_name(arena, array->element),
                         array->element->name, declared->declaration, npy_type_name(arena, storage));
  const Op *buffer = workload->call->buffers[parameter];
  int rank = buffer ? buffer->type.rank : 0;
  if (array->rank != rank)
    return string_format(arena, "has the shape %s, but '%s' has rank %d",
                         npy_shape_name(arena, array->rank, array->extents), declared->declaration, rank);
  return NULL;
}

static bool file_fault(const Workload *workload, int parameter, const char *fault) {
  diagnostic_error(workload->context, workload->parameters[parameter].span, "'%s' %s",
                   workload->values[parameter], fault);
  return false;
}

static bool is_npy_path(const char *text) {
  const char *dot = strrchr(text, '.');
  return dot && strcmp(dot, ".npy") == 0;
}

// A flag is off, and any other scalar that is no integer is 1.
static bool parameter_make_up(Workload *workload, int parameter) {
  const Parameter *declared = &workload->parameters[parameter];
  if (declared->access != ACCESS_VALUE || call_is_integer(workload->call, parameter)) return true;
  return call_set_text(workload->call, parameter, declared->element == &element_bool ? "false" : "1");
}

static bool parameter_read(Workload *workload, int parameter) {
  const Parameter *declared = &workload->parameters[parameter];
  const char *value = workload->values[parameter];
  if (!value && workload->kind == WORKLOAD_TYPICAL) return parameter_make_up(workload, parameter);
  if (declared->access == ACCESS_OUT && workload->kind == WORKLOAD_TYPICAL)
    return file_fault(workload, parameter, "would not be written: only 'tilec run' writes outputs");
  if (!value && !call_is_integer(workload->call, parameter)) {
    diagnostic_error(workload->context, declared->span, "'%s' is missing; give %s=%s", declared->name,
                     declared->name, declared->access == ACCESS_VALUE ? "VALUE" : "FILE.npy");
    return false;
  }
  if (!value || declared->access == ACCESS_OUT) return true;
  if (declared->access == ACCESS_VALUE && !is_npy_path(value))
    return call_set_text(workload->call, parameter, value);

  const char *fault = array_read(workload, parameter);
  if (fault) return file_fault(workload, parameter, fault);
  if (declared->access == ACCESS_VALUE)
    call_set_bits(workload->call, parameter,
                  element_load(declared->element, workload->arrays[parameter].data, 0));
  return true;
}

static bool integers_are_known(const Workload *workload, bool with_strides) {
  bool ok = true;
  for (int i = 0; i < workload->call->count; i++) {
    if (!call_is_integer(workload->call, i) || call_knows(workload->call, i)) continue;
    if (!with_strides && usage_is_stride(workload->call->usages[i])) continue;
    const char *name = workload->parameters[i].name;
    diagnostic_error(workload->context, workload->parameters[i].span, "'%s' is missing%s; give %s=VALUE",
                     name, workload->kind == WORKLOAD_GIVEN ? " and cannot be inferred from the shapes" : "",
                     name);
    ok = false;
  }
  return ok;
}

// Elements narrower than a byte come one to a byte of the file, or in the bytes that hold them in memory.
static bool holds_raw_bytes(const Workload *workload, int parameter) {
  const NpyArray *array = &workload->arrays[parameter];
  int per_byte = parameter_per_byte(&workload->parameters[parameter]);
  int64_t extent = 0;
  return per_byte > 1 && array->rank &&
         call_evaluate(workload->call, call_extent(workload->call, parameter, array->rank - 1), &extent) &&
         extent > 1 && array->extents[array->rank - 1] == int_ceil_div(extent, per_byte);
}

// An extent that takes a loop or a `var` is known only once the shapes have been found.
static bool shape_matches(const Workload *workload, int parameter, bool has_shapes) {
  const NpyArray *array = &workload->arrays[parameter];
  if (!array->element) return true;
  int64_t extents[MAX_RANK];
  for (int axis = 0; axis < array->rank; axis++)
    if (!call_evaluate(workload->call, call_extent(workload->call, parameter, axis), &extents[axis]))
      extents[axis] = (has_shapes ? workload->call->shapes[parameter].extents : array->extents)[axis];
  int compared = array->rank - holds_raw_bytes(workload, parameter);
  if (memcmp(extents, array->extents, compared * sizeof extents[0]) == 0) return true;
  Arena *arena = &workload->context->arena;
  return file_fault(workload, parameter,
                    string_format(arena, "has the shape %s, but '%s' is %s with %s",
                                  npy_shape_name(arena, array->rank, array->extents),
                                  workload->parameters[parameter].declaration,
                                  npy_shape_name(arena, array->rank, extents),
                                  call_describe(workload->call)));
}

bool workload_fault(const Workload *workload, const char *message) {
  diagnostic_error(workload->context, (Span){0}, "'%s' failed with %s: %s", workload->call->kernel->name,
                   call_describe(workload->call), message);
  return false;
}

static bool arguments_read(Workload *workload, const NameList *assignments) {
  bool ok = true;
  for (int i = 0; i < assignments->count; i++) ok &= assignment_bind(workload, assignments->items[i]);
  if (!ok) return false;
  for (int i = 0; i < workload->call->count; i++) ok &= parameter_read(workload, i);
  if (!ok || !infer_sizes(workload->call, workload->arrays) || !integers_are_known(workload, false))
    return false;
  for (int i = 0; i < workload->call->count; i++) ok &= shape_matches(workload, i, false);
  if (!ok) return false;
  infer_strides(workload->call, 0);
  if (!integers_are_known(workload, true)) return false;
  const char *fault = call_find_shapes(workload->call);
  if (fault) return workload_fault(workload, fault);
  for (int i = 0; i < workload->call->count; i++) ok &= shape_matches(workload, i, true);
  return ok;
}

static bool buffer_fill(Workload *workload, int parameter) {
  Argument *argument = &workload->call->arguments[parameter];
  const NpyArray *array = &workload->arrays[parameter];
  const BufferShape *shape = &workload->call->shapes[parameter];
  const Element *element = array->element;
  const Parameter *declared = &workload->parameters[parameter];
  if (holds_raw_bytes(workload, parameter)) {
    memcpy(argument->data, array->data, argument->bytes);
    return true;
  }
  for (int64_t i = 0; i < array->count; i++)
    parameter_store(declared, argument->data, shape_offset(shape, i), element_load(element, array->data, i));
  for (int64_t i = 0; i < array->count; i++)
    if (parameter_load(declared, argument->data, shape_offset(shape, i)) !=
        element_load(element, array->data, i))
      return file_fault(workload, parameter,
                        parameter_per_byte(declared) > 1
                            ? "has a code with too many bits for its type"
                            : "has different values at positions that the strides put in one place");
  return true;
}

static bool buffer_make(Workload *workload, int parameter) {
  Argument *argument = &workload->call->arguments[parameter];
  bool is_typical = workload->kind == WORKLOAD_TYPICAL; // and so aligned, as a careful caller's would be
  workload->memory[parameter] = guarded_new(argument->bytes, is_typical ? GUARD_BEFORE : GUARD_AFTER);
  argument->data = workload->memory[parameter].data;
  if (!argument->data) return workload_fault(workload, "its buffers need more memory than there is");
  if (workload->values[parameter]) return buffer_fill(workload, parameter);
  if (workload->parameters[parameter].access != ACCESS_OUT)
    typical_fill(workload->call, parameter, argument->data);
  return true;
}

// The system would promise the memory, and end this process or another once it was filled.
static bool memory_suffices(const Workload *workload) {
  double bytes = 0;
  for (int i = 0; i < workload->call->count; i++)
    bytes +=
        (double)workload->call->arguments[i].bytes * (workload->parameters[i].access == ACCESS_READ ? 1 : 2);
  return workload->kind == WORKLOAD_GIVEN ||
         bytes < (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) ||
         workload_fault(workload, "its buffers need more memory than there is");
}

bool workload_read(Workload *workload, Context *context, const Function *kernel, NameList assignments,
                   WorkloadKind kind) {
  Call *call = call_new(context, kernel);
  *workload = (Workload){.context = context,
                         .kind = kind,
                         .call = call,
                         .parameters = kernel->parameters,
                         .values = ARENA_ARRAY(&context->arena, const char *, call->count),
                         .arrays = ARENA_ARRAY(&context->arena, NpyArray, call->count),
                         .memory = ARENA_ARRAY(&context->arena, Guarded, call->count)};
  bool ok = arguments_read(workload, &assignments) && memory_suffices(workload);
  if (ok && kind == WORKLOAD_TYPICAL && call->refusal)
    ok = workload_fault(workload, call->refusal->as.failure.message);
  for (int i = 0; ok && i < call->count; i++) ok = !call->buffers[i] || buffer_make(workload, i);
  return ok;
}

void workload_free(Workload *workload) {
  for (int i = 0; workload->call && i < workload->call->count; i++) guarded_free(&workload->memory[i]);
}
