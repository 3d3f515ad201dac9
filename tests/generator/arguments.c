#include "generator/arguments.h"

#include "ir/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { UNWRITTEN_BYTE = 0xA5 };

static uint64_t small_value(uint64_t *random, const Element *element, int low, int high) {
  if (element->kind == ELEMENT_UNSIGNED && low < 0) low = 0;
  return scalar_from_integer(element, low + random_below(random, high - low + 1));
}

static uint64_t any_value(uint64_t *random, const Element *element) {
  static const double floats[] = {0,     -0.0,  0.5,  1.5,      -2.5,      255.5, 65520, 2147483648.0,
                                  -1e19, 1e-40, 6e-8, INFINITY, -INFINITY, NAN};
  uint64_t bits = random_next(random) >> (64 - element->bits);
  uint64_t top = UINT64_C(1) << (element->bits - 1);
  int kind = random_below(random, 16);
  if (kind < 4) return small_value(random, element, -4, 9);
  if (!element_is_float(element))
    return kind == 4 ? top : kind == 5 ? top - 1 : kind == 6 ? top | (top - 1) : bits;
  if (kind == 4) return scalar_from_double(element, floats[random_below(random, COUNT_OF(floats))]);
  return kind == 5 ? bits : scalar_from_double(element, (random_below(random, 2000001) - 1000000) / 3001.0);
}

static uint64_t legal_code(uint64_t *random) {
  static const uint8_t codes[] = {0x4, 0x8, 0xC, 0x9, 0xD, 0xE};
  return codes[random_below(random, sizeof codes)];
}

static uint64_t value_pick(uint64_t *random, const Element *element, DataKind data) {
  if (element == &element_bool) return (uint64_t)random_below(random, 2);
  if (data == DATA_CODES) {
    uint64_t low = legal_code(random);
    return legal_code(random) << 4 | low;
  }
  if (data == DATA_SMALL) return small_value(random, element, -4, 4);
  return data == DATA_NEARBY && random_below(random, 16) ? small_value(random, element, -1, 8)
                                                         : any_value(random, element);
}

static void buffer_fill(uint64_t *random, unsigned char *bytes, int64_t count, const Element *element,
                        DataKind data) {
  enum { PRIME = 101 }; // above the length of any list of distinct positions
  size_t width = (size_t)element_bytes(element);
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = value_pick(random, element, data);
    if (element == &element_bool) bits *= (uint64_t)1 + (uint64_t)random_below(random, 255);
    if (data == DATA_DISTINCT) bits = scalar_from_integer(element, (i * PRIME + 3) % (count + 2) - 1);
    if (data == DATA_NONE) memset(&bits, UNWRITTEN_BYTE, sizeof bits);
    memcpy(bytes + (size_t)i * width, &bits, width);
  }
}

static void buffer_make(const Arguments *arguments, int index, int64_t span, uint64_t *random) {
  const Parameter *parameter = &arguments->kernel->parameters[index];
  const Input *inputs = arguments->sample->inputs.items;
  if (inputs[index].is_in_place) {
    arguments->values[index] = arguments->values[index - 1];
    return;
  }
  Guarded buffer = guarded_new((size_t)(span * element_bytes(parameter->element)),
                               random_below(random, 2) ? GUARD_BEFORE : GUARD_AFTER);
  if (!buffer.data) abort();
  buffer_fill(random, buffer.data, span, parameter->element, inputs[index].data);
  bool is_written_in_place = index + 1 < arguments->sample->inputs.count && inputs[index + 1].is_in_place;
  if (parameter->access == ACCESS_READ && !is_written_in_place) guarded_make_read_only(&buffer);
  arguments->buffers[index] = buffer;
  arguments->values[index] = (Argument){.data = buffer.data, .bytes = buffer.bytes};
}

Arguments arguments_new(Context *context, const Sample *sample, const Function *kernel, int run,
                        uint64_t seed) {
  int count = sample->inputs.count;
  Arguments arguments = {sample, kernel, ARENA_ARRAY(&context->arena, Argument, count),
                         ARENA_ARRAY(&context->arena, Guarded, count)};
  uint64_t random = seed * RUN_COUNT + (uint64_t)run;
  for (int i = 0; i < count; i++)
    if (kernel->parameters[i].access == ACCESS_VALUE)
      arguments.values[i].bits =
          i < SIZE_COUNT ? (uint64_t)sample->sizes[run][i]
                         : value_pick(&random, kernel->parameters[i].element, sample->inputs.items[i].data);
  BufferShape *shapes = ARENA_ARRAY(&context->arena, BufferShape, count);
  if (interp_shapes(context, kernel, arguments.values, shapes).status != TILE_OK) abort();
  for (int i = 0; i < count; i++)
    if (kernel->parameters[i].access != ACCESS_VALUE) buffer_make(&arguments, i, shapes[i].span, &random);
  return arguments;
}

void arguments_free(const Arguments *arguments) {
  for (int i = 0; i < arguments->sample->inputs.count; i++)
    if (arguments->buffers[i].data) guarded_free(&arguments->buffers[i]);
}

static size_t element_count(const Arguments *arguments, int index) {
  return arguments->values[index].bytes / (size_t)element_bytes(arguments->kernel->parameters[index].element);
}

static uint64_t element_at(const Arguments *arguments, int index, size_t position) {
  size_t width = (size_t)element_bytes(arguments->kernel->parameters[index].element);
  uint64_t bits = 0;
  memcpy(&bits, (const unsigned char *)arguments->values[index].data + position * width, width);
  return bits;
}

static const char *element_text(Arena *arena, const Element *element, uint64_t bits) {
  if (element_is_float(element)) return string_format(arena, "%.17g", scalar_to_double(element, bits));
  if (element->kind == ELEMENT_SIGNED)
    return string_format(arena, "%" PRId64, scalar_to_integer(element, bits));
  return string_format(
      arena, bits > UINT16_MAX || (element == &element_bool && bits > 1) ? "0x%" PRIX64 : "%" PRIu64, bits);
}

static bool elements_agree(const Element *element, uint64_t a, uint64_t b) {
  if (element == &element_bool) return !a == !b;
  if (a == b || !element_is_float(element)) return a == b;
  double x = scalar_to_double(element, a);
  double y = scalar_to_double(element, b);
  return x == y || (isnan(x) && isnan(y));
}

const char *arguments_compare(Arena *arena, const Arguments *actual, const Arguments *expected) {
  for (int i = 0; i < actual->sample->inputs.count; i++) {
    const Parameter *parameter = &actual->kernel->parameters[i];
    if (actual->buffers[i].data && !guarded_is_intact(&actual->buffers[i]))
      return string_format(arena, "memory next to %s was written", parameter->name);
    for (size_t at = 0; parameter->access >= ACCESS_OUT && at < element_count(actual, i); at++) {
      uint64_t got = element_at(actual, i, at);
      uint64_t wanted = element_at(expected, i, at);
      if (!elements_agree(parameter->element, got, wanted))
        return string_format(arena, "element %zu of %s is %s, not %s", at, parameter->name,
                             element_text(arena, parameter->element, got),
                             element_text(arena, parameter->element, wanted));
    }
  }
  return NULL;
}

// With `before`, elements that kept their value are written as `_`.
static void buffer_print(Text *text, const Arguments *arguments, int index, const Arguments *before) {
  const Parameter *parameter = &arguments->kernel->parameters[index];
  text_print(text, "\n//>   %s =", parameter->name);
  size_t count = element_count(arguments, index);
  for (size_t at = 0, repeats; at < count; at += repeats) {
    uint64_t bits = element_at(arguments, index, at);
    bool is_kept = before && element_at(before, index, at) == bits;
    for (repeats = 1; at + repeats < count; repeats++)
      if (element_at(arguments, index, at + repeats) !=
          (is_kept ? element_at(before, index, at + repeats) : bits))
        break;
    text_print(text, " %s", is_kept ? "_" : element_text(text->arena, parameter->element, bits));
    if (repeats > 1) text_print(text, "*%zu", repeats);
  }
}

const char *arguments_as_case(Arena *arena, const Arguments *before, const Arguments *after,
                              tile_status status) {
  const Parameter *parameters = before->kernel->parameters;
  int count = before->sample->inputs.count;
  Text text = {.arena = arena};
  text_print(&text, "//> run sample");
  for (int i = 0; i < count; i++)
    if (parameters[i].access == ACCESS_VALUE)
      text_print(&text, "%s %s = %s", i ? "," : "", parameters[i].name,
                 element_text(arena, parameters[i].element, before->values[i].bits));
  for (int i = 0; i < count; i++)
    if (before->values[i].bytes && before->sample->inputs.items[i].data != DATA_NONE)
      buffer_print(&text, before, i, NULL);
  text_print(&text, "\n//> %sgives", status == TILE_OK ? "" : "fails require ");
  for (int i = 0; i < count; i++)
    if (after->values[i].bytes && parameters[i].access >= ACCESS_OUT) buffer_print(&text, after, i, before);
  return text_string(&text);
}
