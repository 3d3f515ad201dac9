#include "support/agreement.h"

#include "driver/call.h"
#include "driver/guarded.h"
#include "ir/scalar.h"
#include "ir/verify.h"
#include "support/random.h"
#include "support/test.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_PARAMETERS = 16 };

const char *specimen_messages(const Specimen *specimen) {
  return text_string(&specimen->context->messages);
}

Specimen specimen_new(const char *target, const char *table, const char *text) {
  Context *context = context_new();
  Specimen specimen = {.context = context};
  specimen.pipeline = pipeline_new(context, &(PipelineOptions){.targets = target, .verify = true});
  ck_assert_msg(specimen.pipeline, "%s", specimen_messages(&specimen));
  if (table) {
    const Source *source =
        source_read(context, string_format(&context->arena, SOURCE_DIR "/%s", table), (Span){0});
    ck_assert_msg(source && tables_add(specimen.pipeline->tables, source), "%s",
                  specimen_messages(&specimen));
  }
  ck_assert_msg(pipeline_check(specimen.pipeline, source_from_text(context, "test.tile", text, strlen(text))),
                "%s", specimen_messages(&specimen));
  specimen.kernel = specimen.pipeline->program.kernels.items[0];
  specimen.lowering = (Lowering){.context = context,
                                 .tables = specimen.pipeline->tables,
                                 .target = specimen.pipeline->targets.items[0],
                                 .verify = true,
                                 .explanation = ARENA_NEW(&context->arena, Text)};
  specimen.lowering.explanation->arena = &context->arena;
  return specimen;
}

Executable *specimen_compile(const Specimen *specimen) {
  Executable *code = pipeline_load(specimen->pipeline);
  ck_assert_msg(code, "%s", specimen_messages(specimen));
  return code;
}

int function_count_ops(const Function *function, Opcode code) {
  int count = 0;
  FOR_EACH_NESTED_OP (op, function->body) count += op->code == code;
  return count;
}

typedef struct Arguments {
  int count;
  Argument values[MAX_PARAMETERS];
  Guarded buffers[MAX_PARAMETERS];
} Arguments;

// A quarter of the integers are the least or the greatest of a signed or an unsigned type.
static uint64_t element_draw(const Element *element, uint64_t *state) {
  uint64_t bits = random_next(state), top = UINT64_C(1) << (element->bits - 1);
  if (element_is_float(element)) return scalar_from_double(element, (double)(bits % 9) - 4);
  uint64_t extremes[] = {0, top - 1, top, UINT64_MAX};
  return scalar_from_integer(element, (int64_t)(bits % 4 ? random_next(state) : extremes[bits / 4 % 4]));
}

// The same every time.
static Arguments arguments_new(const Specimen *specimen, const int64_t *scalars) {
  const Parameter *parameters = specimen->kernel->parameters;
  Arguments arguments = {.count = specimen->kernel->body->arguments.count};
  ck_assert_int_le(arguments.count, MAX_PARAMETERS);
  for (int i = 0; i < arguments.count; i++)
    if (parameters[i].access == ACCESS_VALUE)
      arguments.values[i].bits = scalar_from_integer(parameters[i].element, *scalars++);
  BufferShape shapes[MAX_PARAMETERS];
  ck_assert_int_eq(interp_shapes(specimen->context, specimen->kernel, arguments.values, shapes).status,
                   TILE_OK);
  uint64_t state = 1;
  for (int i = 0; i < arguments.count; i++) {
    if (parameters[i].access == ACCESS_VALUE) continue;
    const Element *element = parameters[i].element;
    Guarded buffer = arguments.buffers[i] =
        guarded_new((size_t)shapes[i].span * element_bytes(element), GUARD_AFTER);
    arguments.values[i] = (Argument){.data = buffer.data, .bytes = buffer.bytes};
    for (int64_t at = 0; at < shapes[i].span; at++)
      element_store(element, buffer.data, at, element_draw(element, &state));
  }
  return arguments;
}

static void buffers_compare(Arena *arena, const Parameter *parameter, const Guarded *got,
                            const Guarded *wanted) {
  const Element *element = parameter->element;
  ck_assert(guarded_is_intact(got));
  for (int64_t at = 0; at < (int64_t)got->bytes / element_bytes(element); at++) {
    uint64_t actual = element_load(element, got->data, at),
             expected = element_load(element, wanted->data, at);
    // The sign of a sum of zeros may depend on padding.
    if (actual == expected || (element_is_float(element) &&
                               scalar_to_double(element, actual) == scalar_to_double(element, expected)))
      continue;
    ck_abort_msg("element %" PRId64 " of %s is %s, not %s", at, parameter->name,
                 element_describe(arena, element, actual), element_describe(arena, element, expected));
  }
}

static void check_results(const Specimen *specimen, Outcome outcome, Arguments *got, const int64_t *scalars) {
  ck_assert_msg(outcome.status == TILE_OK, "%s", outcome.message);
  Arguments wanted = arguments_new(specimen, scalars);
  ck_assert_int_eq(interp_run(specimen->context, specimen->kernel, wanted.values).status, TILE_OK);
  for (int i = 0; i < got->count; i++) {
    if (specimen->kernel->parameters[i].access == ACCESS_VALUE) continue;
    buffers_compare(&specimen->context->arena, &specimen->kernel->parameters[i], &got->buffers[i],
                    &wanted.buffers[i]);
    guarded_free(&got->buffers[i]);
    guarded_free(&wanted.buffers[i]);
  }
}

void specimen_check_lowered(const Specimen *specimen, const Function *lowered, const int64_t *scalars) {
  ck_assert_msg(lowered, "%s", specimen_messages(specimen));
  const char *fault = function_verify(&specimen->context->arena, lowered);
  ck_assert_msg(!fault, "%s", fault);
  Arguments got = arguments_new(specimen, scalars);
  check_results(specimen, interp_run(specimen->context, lowered, got.values), &got, scalars);
}

void specimen_check_compiled(const Specimen *specimen, Executable *code, const int64_t *scalars) {
  Arguments got = arguments_new(specimen, scalars);
  check_results(specimen, executable_run(code, 0, got.values), &got, scalars);
}
