// The prelude is evaluated again whenever a scalar changes. Unlike the interpreter, this carries on past
// what it does not know.
#include "driver/call.h"

#include "driver/codes.h"
#include "ir/scalar.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SCALAR_OPERANDS = 3 };

static bool is_scalar_arithmetic(const Op *op) {
  return op->type.kind == TYPE_VALUE && op->type.rank == 0 &&
         (op->code == OP_CONSTANT || op_has(op, TRAIT_ELEMENTWISE));
}

static Known op_evaluate(const Known *values, const Op *op) {
  if (op->code == OP_CONSTANT) return (Known){true, op->as.bits};
  uint64_t operands[MAX_SCALAR_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++) {
    if (!values[op->operands[i]->id].is_known) return (Known){0};
    operands[i] = values[op->operands[i]->id].bits;
  }
  const Element *operand = op->operands[op->operand_count - 1]->type.element;
  return (Known){true, scalar_evaluate(op->code, op->as, op->type.element, operand, operands)};
}

static void prelude_evaluate(Call *call) {
  call->refusal = NULL;
  for (int i = 0; i < call->prelude.count; i++) {
    const Op *op = call->prelude.items[i];
    int64_t holds;
    if (op->code != OP_REQUIRE)
      call->values[op->id] = op_evaluate(call->values, op);
    else if (!call->refusal && call_evaluate(call, op->operands[0], &holds) && !holds)
      call->refusal = op;
  }
}

Call *call_new(Context *context, const Function *kernel) {
  Arena *arena = &context->arena;
  int count = kernel->body->arguments.count;
  Call *call = ARENA_NEW(arena, Call);
  *call = (Call){.context = context,
                 .kernel = kernel,
                 .count = count,
                 .usages = kernel_usages(arena, kernel),
                 .buffers = ARENA_ARRAY(arena, const Op *, count),
                 .arguments = ARENA_ARRAY(arena, Argument, count),
                 .shapes = ARENA_ARRAY(arena, BufferShape, count),
                 .values = ARENA_ARRAY(arena, Known, kernel->op_count)};
  bool has_begun = false;
  FOR_EACH_OP (op, kernel->body) {
    has_begun |= op->blocks[0] || op->code == OP_STORE;
    if (op->code == OP_BUFFER) call->buffers[op->operands[0]->as.index] = op;
    if (!has_begun && (op->code == OP_REQUIRE || is_scalar_arithmetic(op)))
      ARRAY_PUSH(arena, &call->prelude, op);
  }
  prelude_evaluate(call);
  return call;
}

int call_find_parameter(const Call *call, const char *name) {
  for (int i = 0; i < call->count; i++)
    if (strcmp(call->kernel->parameters[i].name, name) == 0) return i;
  return -1;
}

bool call_is_integer(const Call *call, int parameter) {
  return !call->buffers[parameter] && !call->kernel->parameters[parameter].datatype &&
         element_is_integer(call->kernel->parameters[parameter].element);
}

static Known *parameter_value(const Call *call, int parameter) {
  return &call->values[call->kernel->body->arguments.items[parameter]->id];
}

bool call_knows(const Call *call, int parameter) {
  return parameter_value(call, parameter)->is_known;
}

static void call_set(Call *call, int parameter, Known value) {
  *parameter_value(call, parameter) = value;
  call->arguments[parameter].bits = value.bits;
  prelude_evaluate(call);
}

void call_set_bits(Call *call, int parameter, uint64_t bits) {
  call_set(call, parameter, (Known){true, bits});
}

void call_forget(Call *call, int parameter) {
  call_set(call, parameter, (Known){0});
}

bool call_set_integer(Call *call, int parameter, int64_t value) {
  const Element *element = call->kernel->parameters[parameter].element;
  uint64_t bits = scalar_from_integer(element, value);
  bool fits = scalar_to_integer(element, bits) == value && (value >= 0 || element->kind == ELEMENT_SIGNED);
  call_set(call, parameter, fits ? (Known){true, bits} : (Known){0});
  return fits;
}

static bool integer_parse(const Element *element, const char *text, uint64_t *bits) {
  bool is_negative = text[0] == '-';
  const char *digits = text + (is_negative || text[0] == '+');
  if (*digits < '0' || *digits > '9') return false;
  char *end;
  errno = 0;
  uint64_t magnitude = strtoull(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
  uint64_t largest = UINT64_MAX >> (64 - element->bits);
  if (element->kind == ELEMENT_SIGNED)
    largest = largest / 2 + is_negative;
  else if (is_negative)
    largest = 0;
  *bits = scalar_from_integer(element, (int64_t)(is_negative ? -magnitude : magnitude));
  return !*end && !errno && magnitude <= largest;
}

static bool element_parse(const Element *element, const char *text, uint64_t *bits) {
  if (element_is_integer(element)) return integer_parse(element, text, bits);
  if (element == &element_bool) {
    *bits = strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return *bits || strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0;
  }
  char *end;
  *bits = scalar_from_double(element, element == &element_f32 ? strtof(text, &end) : strtod(text, &end));
  return end != text && !*end;
}

// A table type's value is a number to encode, or in hexadecimal the code itself.
static bool parameter_parse(const Parameter *parameter, const char *text, uint64_t *bits) {
  const Datatype *type = parameter->datatype;
  if (!type) return element_parse(parameter->element, text, bits);
  if (strncasecmp(text, "0x", 2) == 0)
    return integer_parse(type->storage, text, bits) && *bits <= datatype_mask(type);
  return element_parse(&element_f64, text, bits) &&
         code_of_number(type, scalar_to_double(&element_f64, *bits), bits);
}

bool call_set_text(Call *call, int parameter, const char *text) {
  const Parameter *declared = &call->kernel->parameters[parameter];
  uint64_t bits;
  if (!parameter_parse(declared, text, &bits) || (declared->is_size && (int64_t)bits < 0)) {
    diagnostic_error(call->context, (Span){0}, "'%s' is not a value for '%s'", text, declared->declaration);
    return false;
  }
  call_set_bits(call, parameter, bits);
  return true;
}

const Op *call_extent(const Call *call, int parameter, int axis) {
  return call->buffers[parameter]->operands[1 + axis];
}

const Op *call_stride(const Call *call, int parameter, int axis) {
  return call_extent(call, parameter, call->buffers[parameter]->type.rank + axis);
}

bool call_evaluate(const Call *call, const Op *op, int64_t *value) {
  *value = (int64_t)call->values[op->id].bits;
  return call->values[op->id].is_known;
}

const char *call_find_shapes(Call *call) {
  Outcome outcome = interp_shapes(call->context, call->kernel, call->arguments, call->shapes);
  if (outcome.status != TILE_OK) return outcome.message;
  for (int i = 0; i < call->count; i++) {
    if (!call->buffers[i]) continue;
    const Parameter *parameter = &call->kernel->parameters[i];
    int per_byte = parameter_per_byte(parameter);
    call->shapes[i].span = int_round_up(call->shapes[i].span, per_byte);
    if (__builtin_mul_overflow(call->shapes[i].span / per_byte, element_bytes(parameter->element),
                               &call->arguments[i].bytes))
      return "a buffer's size overflows";
  }
  return NULL;
}

const char *call_describe(const Call *call) {
  Text text = {.arena = &call->context->arena};
  for (int i = 0; i < call->count; i++) {
    const Parameter *parameter = &call->kernel->parameters[i];
    if (call_knows(call, i))
      text_print(&text, "%s%s = %s", text.length ? ", " : "", parameter->name,
                 element_describe(text.arena, parameter->element, call->arguments[i].bits));
  }
  return text.length ? text_string(&text) : "no scalars";
}

int64_t shape_count(const BufferShape *shape) {
  return type_count(type_shaped(TYPE_REGION, NULL, shape->rank, shape->extents));
}

int64_t shape_offset(const BufferShape *shape, int64_t position) {
  int64_t offset = 0;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    offset += position % shape->extents[axis] * shape->strides[axis];
    position /= shape->extents[axis];
  }
  return offset;
}

uint64_t element_load(const Element *element, const void *data, int64_t offset) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)data + offset * element_bytes(element), element_bytes(element));
  return element == &element_bool ? bits != 0 : bits;
}

void element_store(const Element *element, void *data, int64_t offset, uint64_t bits) {
  memcpy((char *)data + offset * element_bytes(element), &bits, element_bytes(element));
}

const char *element_describe(Arena *arena, const Element *element, uint64_t bits) {
  switch (element->kind) {
  case ELEMENT_BOOL: return bits ? "true" : "false";
  case ELEMENT_SIGNED: return string_format(arena, "%" PRId64, scalar_to_integer(element, bits));
  case ELEMENT_UNSIGNED: return string_format(arena, "%" PRIu64, bits);
  default: return string_format(arena, "%.*g", element->bits == 64 ? 17 : 9, scalar_to_double(element, bits));
  }
}
