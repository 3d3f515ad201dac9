// Each run gets fresh copies of the arguments between guard pages.
#include "loop_kernel.h"

#include "driver/guarded.h"
#include "ir/scalar.h"
#include "ir/verify.h"
#include "lower/passes.h"
#include "test.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#ifdef __x86_64__
const char *const loop_kernel_targets[] = {"x86-64", "x86-64-v3", "native"};
#else
const char *const loop_kernel_targets[] = {"armv8-a", "neoverse-n1", "native"};
#endif

LoopKernel *loop_kernel_new(void) {
  Context *context = context_new();
  LoopKernel *kernel = ARENA_NEW(&context->arena, LoopKernel);
  Function *function = function_new(&context->arena, "tested", FUNCTION_KERNEL, LEVEL_LOOP);
  function->parameters = kernel->parameters;
  kernel->context = context;
  kernel->tables = tables_new(context, codegen_host(context));
  kernel->builder = builder_at_end(context, function);
  return kernel;
}

void loop_kernel_free(LoopKernel *kernel) {
  context_free(kernel->context);
}

static Op *add_parameter(LoopKernel *kernel, const char *name, Type type, Argument argument) {
  ck_assert_int_lt(kernel->count, LOOP_KERNEL_MAX_PARAMETERS);
  Access access = type.kind == TYPE_POINTER ? ACCESS_INOUT : ACCESS_VALUE;
  kernel->parameters[kernel->count] =
      (Parameter){.name = name, .access = access, .element = type.element, .declaration = name};
  kernel->arguments[kernel->count++] = argument;
  return build_parameter(&kernel->builder, type, name);
}

Op *loop_kernel_scalar(LoopKernel *kernel, const Element *element, uint64_t bits) {
  return add_parameter(kernel, "scalar", type_scalar(element), (Argument){.bits = bits});
}

Op *loop_kernel_i64(LoopKernel *kernel, int64_t value) {
  return loop_kernel_scalar(kernel, &element_i64, (uint64_t)value);
}

Op *loop_kernel_buffer(LoopKernel *kernel, const char *name, const Element *element, int64_t count,
                       const uint64_t *elements) {
  size_t size = (size_t)element_bytes(element);
  char *data = arena_allocate(&kernel->context->arena, (size_t)count * size);
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = elements ? elements[i] : scalar_from_integer(element, (i * 7 + kernel->count) % 101);
    memcpy(data + (size_t)i * size, &bits, size);
  }
  return add_parameter(kernel, name, type_pointer(element),
                       (Argument){.data = data, .bytes = (size_t)count * size});
}

static uint64_t element_at(const Element *element, const void *data, int64_t index) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)data + index * element_bytes(element), (size_t)element_bytes(element));
  return bits;
}

uint64_t loop_kernel_result(const LoopKernel *kernel, const Op *buffer, int64_t index) {
  return element_at(buffer->type.element, kernel->results[buffer->as.index].data, index);
}

const Target *loop_kernel_target(LoopKernel *kernel, const char *name) {
  TargetList targets = tables_resolve_targets(kernel->tables, name);
  ck_assert_msg(targets.count == 1, "%s", text_string(&kernel->context->messages));
  return targets.items[0];
}

static void assert_sound(Arena *arena, const Function *function) {
  const char *fault = function_verify(arena, function);
  ck_assert_msg(!fault, "%s", fault);
}

const Function *loop_kernel_outline(LoopKernel *kernel) {
  assert_sound(&kernel->context->arena, kernel->builder.function);
  Lowering lowering = {.context = kernel->context, .target = tables_targets(kernel->tables).items[0]};
  const Function *outlined = pass_outline(&lowering, kernel->builder.function);
  assert_sound(&kernel->context->arena, outlined);
  return outlined;
}

const Unit *loop_kernel_unit(LoopKernel *kernel, const char *targets) {
  Arena *arena = &kernel->context->arena;
  Unit unit = {
      .source_name = "tested.tile", .prefix = "", .targets = tables_resolve_targets(kernel->tables, targets)};
  ck_assert_msg(unit.targets.count, "%s", text_string(&kernel->context->messages));
  FunctionList *kernels = ARENA_ARRAY(arena, FunctionList, unit.targets.count);
  for (int t = 0; t < unit.targets.count; t++) ARRAY_PUSH(arena, &kernels[t], loop_kernel_outline(kernel));
  unit.kernels = kernels;
  return arena_copy(arena, &unit, sizeof unit);
}

typedef struct Run {
  Argument arguments[LOOP_KERNEL_MAX_PARAMETERS];
  Guarded buffers[LOOP_KERNEL_MAX_PARAMETERS];
} Run;

static void run_begin(const LoopKernel *kernel, Run *run, GuardSide side) {
  for (int i = 0; i < kernel->count; i++) {
    run->arguments[i] = kernel->arguments[i];
    if (!kernel->arguments[i].data) continue;
    run->buffers[i] = guarded_new(kernel->arguments[i].bytes, side);
    run->arguments[i].data =
        memcpy(run->buffers[i].data, kernel->arguments[i].data, kernel->arguments[i].bytes);
  }
}

static bool is_nan(const Element *element, uint64_t bits) {
  return element_is_float(element) && isnan(scalar_to_double(element, bits));
}

static void assert_buffer(const LoopKernel *kernel, int parameter, const void *data, const char *how) {
  const Element *element = kernel->parameters[parameter].element;
  for (int64_t i = 0; i < (int64_t)kernel->results[parameter].bytes / element_bytes(element); i++) {
    uint64_t expected = element_at(element, kernel->results[parameter].data, i);
    uint64_t actual = element_at(element, data, i);
    if (actual != expected && !(is_nan(element, actual) && is_nan(element, expected)))
      ck_abort_msg("%s: %s[%" PRId64 "] is %#" PRIx64 ", not %#" PRIx64, how,
                   kernel->parameters[parameter].name, i, actual, expected);
  }
}

static void run_end(const LoopKernel *kernel, Run *run, Outcome actual, Outcome expected, const char *how) {
  ck_assert_msg(!actual.is_fault && actual.status == expected.status, "%s: status %d: %s", how, actual.status,
                actual.message ? actual.message : "");
  if (expected.status == TILE_ERR_ARGUMENT || expected.status == TILE_ERR_REQUIRE)
    ck_assert_str_eq(actual.message, expected.message);
  for (int i = 0; i < kernel->count; i++) {
    if (!kernel->arguments[i].data) continue;
    assert_buffer(kernel, i, run->arguments[i].data, how);
    ck_assert(guarded_is_intact(&run->buffers[i]));
    guarded_free(&run->buffers[i]);
  }
}

static Outcome interpret_as_built(LoopKernel *kernel) {
  for (int i = 0; i < kernel->count; i++) {
    Argument *result = &kernel->results[i];
    *result = kernel->arguments[i];
    if (result->data) result->data = arena_copy(&kernel->context->arena, result->data, result->bytes);
  }
  Outcome outcome = interp_run(kernel->context, kernel->builder.function, kernel->results);
  ck_assert_msg(!outcome.is_fault, "%s", outcome.message);
  return outcome;
}

tile_status loop_kernel_agrees(LoopKernel *kernel, const char *target) {
  const Unit *unit = loop_kernel_unit(kernel, target);
  Outcome expected = interpret_as_built(kernel);
  Run *run = ARENA_NEW(&kernel->context->arena, Run);
  run_begin(kernel, run, GUARD_AFTER);
  run_end(kernel, run, interp_run(kernel->context, unit->kernels[0].items[0], run->arguments), expected,
          "outlined");

  Executable *executable = executable_load(kernel->context, unit);
  ck_assert_msg(executable, "%s", text_string(&kernel->context->messages));
  for (GuardSide side = GUARD_AFTER; side <= GUARD_BEFORE; side++) {
    run_begin(kernel, run, side);
    Outcome actual = executable_run(executable, 0, run->arguments);
    if (actual.status == TILE_ERR_CPU) {
      static bool has_skipped; // a test counts as skipped once, and each has a process of its own
      if (!has_skipped) test_skip(actual.message);
      has_skipped = true;
      break;
    }
    run_end(kernel, run, actual, expected, target);
  }
  executable_free(executable);
  return expected.status;
}
