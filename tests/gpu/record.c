// Calls each kernel of a file on the CPU, at the awkward sizes of `tilec check` and at some that are whole
// tiles, and keeps the calls for check.c. The C that it prints calls the same kernels for a GPU, whose names
// start with PREFIX.
//
//   record PREFIX DATA-FILE SOURCE EVERY [SETTING=VALUE...]      only every EVERYth awkward size is kept
#include "calls.h"

#include "driver/pipeline.h"
#include "driver/sample.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_PREFIX = 1, WORD_DATA, WORD_SOURCE, WORD_EVERY, WORD_SETTINGS };
enum { MOST_TILE = 1024 };
enum { MOST_BYTES_IF_AWKWARD = 192 << 10, MOST_BYTES_IF_WHOLE = 2 << 20 }; // of a call's buffers

typedef struct Recorder {
  Context *context;
  Executable *executable;
  Text data;
  int every;
} Recorder;

// A sum's order and a tensor core's rounding differ from the CPU's, and a 16-bit float turns that into one of
// its units.
static double tolerance_of(const Function *kernel) {
  int precision = element_f64.precision;
  double tolerance = 0;
  FOR_EACH_NESTED_OP (op, kernel->body) {
    const Element *element = op->type.element;
    if (op->type.kind != TYPE_VALUE || !element_is_float(element)) continue;
    if (element->precision < precision) precision = element_f32.precision;
    if (op->code == OP_CONVERT && element_is_short_float(element))
      tolerance = fmax(tolerance, ldexp(4, -element->precision));
  }
  return tolerance + ldexp(1024, -precision);
}

static Comparison comparison_of(const Parameter *parameter) {
  const Element *element = parameter->element;
  if (parameter->access != ACCESS_OUT && parameter->access != ACCESS_INOUT) return COMPARED_NEVER;
  if (element_is_short_float(element)) return element == &element_f16 ? COMPARED_AS_F16 : COMPARED_AS_BF16;
  return element == &element_f32   ? COMPARED_AS_F32
         : element == &element_f64 ? COMPARED_AS_F64
                                   : COMPARED_AS_BYTES;
}

// A GPU's atomics take the whole word around a narrow element, and one of under a byte is stored by an
// atomic. That is harmless at a buffer's end, but compute-sanitizer reports it.
static int32_t spare_bytes(const Function *kernel, const Parameter *parameter, size_t bytes) {
  bool has_atomics = false;
  FOR_EACH_NESTED_OP (op, kernel->body)
    has_atomics |= op->code == OP_ATOMIC_ADD || (op->code == OP_STORE && region_field_bits(op->operands[0]));
  return has_atomics && comparison_of(parameter) != COMPARED_NEVER ? (int32_t)(-bytes % sizeof(uint32_t)) : 0;
}

static void data_append(Text *data, const void *bytes, size_t count) {
  static const char zeros[RECORD_ALIGNMENT];
  text_append(data, bytes, count);
  text_append(data, zeros, -count % RECORD_ALIGNMENT);
}

static size_t call_bytes(const Call *call) {
  size_t bytes = 0;
  for (int i = 0; i < call->count; i++) bytes += call->buffers[i] ? call->arguments[i].bytes : 0;
  return bytes;
}

// A call that is too large, or that the kernel refuses, is left out.
static bool call_record(Recorder *recorder, Sampler *sampler, int kernel, int round, size_t most_bytes) {
  const Call *call = sampler->call;
  if (sampler_choose_scalars(sampler, round) || call->count > MOST_PARAMETERS ||
      call_bytes(call) > most_bytes)
    return false;
  Arena *arena = &recorder->context->arena;
  Argument *arguments = arena_copy(arena, call->arguments, (size_t)call->count * sizeof *arguments);
  const void *before[MOST_PARAMETERS] = {0};
  for (int i = 0; i < call->count; i++) {
    if (!call->buffers[i]) continue;
    arguments[i].data = arena_allocate(arena, arguments[i].bytes + 1);
    sampler_fill(sampler, i, arguments[i].data);
    before[i] = arena_copy(arena, arguments[i].data, arguments[i].bytes + 1);
  }
  if (executable_run(recorder->executable, kernel, arguments).status != TILE_OK) return false;
  RecordedCall head = {
      .kernel = kernel, .argument_count = call->count, .tolerance = tolerance_of(call->kernel)};
  (void)snprintf(head.description, sizeof head.description, "%s", call_describe(call));
  data_append(&recorder->data, &head, sizeof head);
  for (int i = 0; i < call->count; i++) {
    const Parameter *parameter = &call->kernel->parameters[i];
    RecordedArgument argument = {(int16_t)(before[i] != NULL), (int16_t)comparison_of(parameter),
                                 spare_bytes(call->kernel, parameter, arguments[i].bytes),
                                 before[i] ? arguments[i].bytes : arguments[i].bits};
    data_append(&recorder->data, &argument, sizeof argument);
    if (before[i]) data_append(&recorder->data, before[i], arguments[i].bytes);
    if (argument.comparison != COMPARED_NEVER)
      data_append(&recorder->data, arguments[i].data, arguments[i].bytes);
  }
  return true;
}

// Only whole, aligned tiles are copied without checks, and only a long loop reuses its slots. The last size
// is usually the one that is looped over.
static void kernel_record(Recorder *recorder, const Function *kernel, int index) {
  Sampler sampler = sampler_new(call_new(recorder->context, kernel));
  for (int round = sampler.round_count - 1; round >= 0;)
    round -= call_record(recorder, &sampler, index, round, MOST_BYTES_IF_AWKWARD) ? recorder->every : 1;
  Call *call = call_new(recorder->context, kernel);
  for (int i = 0; i < sampler.sizes.count; i++) {
    int size = sampler.sizes.items[i];
    int64_t tile = call->usages[size].tile;
    if (tile > 1 && tile <= MOST_TILE)
      call_set_integer(call, size, i == sampler.sizes.count - 1 ? 4 * tile : tile);
  }
  sampler = sampler_new(call);
  call_record(recorder, &sampler, index, 0, MOST_BYTES_IF_WHOLE);
}

static void part_print(Arena *arena, const char *prefix, const Function *kernel, Part part) {
  Interface interface = kernel_interface(arena, kernel, part);
  printf("%s%s(", prefix, interface.name);
  for (int i = 0; i < interface.count - (part == PART_MEASURE); i++) {
    const Parameter *parameter = &interface.parameters[i];
    const Element *element = parameter->element;
    const char *member = element_is_float(element) && element->bits > 16 ? element->name : "i64";
    printf("%s", i ? ", " : "");
    if (parameter->is_block)
      printf("*block");
    else
      printf("values[%d].%s", interface.sources[i], parameter->access == ACCESS_VALUE ? member : "pointer");
  }
  printf(")");
}

static void caller_print(Arena *arena, const char *prefix, const Function *kernel, int index) {
  printf("static tile_status call%d(const CallValue *values, void **block) {\n", index);
  if (kernel_has_packed_buffers(kernel)) {
    printf("  *block = device_allocate(NULL, ");
    part_print(arena, prefix, kernel, PART_MEASURE);
    printf(");\n  tile_status status = ");
    part_print(arena, prefix, kernel, PART_PACK);
    printf(";\n  if (status != TILE_OK) return status;\n");
  }
  printf("  return ");
  part_print(arena, prefix, kernel, PART_KERNEL);
  printf(";\n}\n");
}

// The data file is named from the folder that the C is compiled in.
static void recording_print(Arena *arena, const char *prefix, const FunctionList *kernels) {
  printf("#include \"calls.h\"\n#include \"device.h\"\n#include \"%s.h\"\n", prefix);
  for (int i = 0; i < kernels->count; i++) caller_print(arena, prefix, kernels->items[i], i);
  printf("static const RecordedKernel kernels[] = {\n");
  for (int i = 0; i < kernels->count; i++) printf("  {\"%s\", call%d},\n", kernels->items[i]->name, i);
  printf("};\nextern const unsigned char %sstart[], %send[];\n", prefix, prefix);
  printf("__asm__(\".pushsection .rodata\\n.balign 8\\n%sstart: .incbin "
         "\\\"%s.calls\\\"\\n%send:\\n.popsection\");\n",
         prefix, prefix, prefix);
  printf("const Recording %srecording = {kernels, %d, %sstart, %send};\n", prefix, kernels->count, prefix,
         prefix);
}

int main(int count, char **words) {
  if (count < WORD_SETTINGS) return 2;
  Context *context = context_new();
  PipelineOptions options = {0};
  for (int i = WORD_SETTINGS; i < count; i++) {
    char *equals = strchr(words[i], '=');
    if (!equals) continue;
    *equals = '\0';
    ARRAY_PUSH(&context->arena, &options.sema.defines, (Define){.name = words[i], .value = equals + 1});
  }
  Pipeline *pipeline = pipeline_new(context, &options);
  const Source *source = source_read(context, words[WORD_SOURCE], (Span){0});
  Recorder recorder = {
      .context = context, .data.arena = &context->arena, .every = (int)strtol(words[WORD_EVERY], NULL, 10)};
  if (pipeline && source && recorder.every > 0 && pipeline_check(pipeline, source))
    recorder.executable = pipeline_load(pipeline);
  (void)fputs(text_string(&context->messages), stderr);
  FILE *file = recorder.executable ? fopen(words[WORD_DATA], "wb") : NULL;
  bool is_written = false;
  if (file) {
    const FunctionList *kernels = &pipeline->program.kernels;
    for (int i = 0; i < kernels->count; i++) kernel_record(&recorder, kernels->items[i], i);
    recording_print(&context->arena, words[WORD_PREFIX], kernels);
    is_written = fwrite(text_string(&recorder.data), 1, recorder.data.length, file) == recorder.data.length;
    is_written &= fclose(file) == 0;
  }
  executable_free(recorder.executable);
  context_free(context);
  return !is_written;
}
