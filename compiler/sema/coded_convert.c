// Conversions to and from table types: by the C function for the two types if there is one, and otherwise by
// way of `decodes_to`. What a table lacks is noted, a stand-in of the right type lets checking go on, and all
// is reported together at the end.
#include "sema/coded.h"

#include <string.h>

const Formula *coded_extern(const Checker *checker, const Datatype *type, const char *operation) {
  return datatype_extern(type, (Extern){.operation = operation, .arch = checker->options->arch});
}

static const Formula *cast_extern(const Checker *checker, const Element *from, const Element *to) {
  const char *arch = checker->options->arch;
  const Formula *function =
      datatype_extern(element_datatype(to), (Extern){.operation = "cast", .from = from->name, .arch = arch});
  return function ? function
                  : datatype_extern(element_datatype(from),
                                    (Extern){.operation = "cast", .to = to->name, .arch = arch});
}

// What a C function leaves above a narrow code must not reach its neighbours.
Op *coded_call(Checker *checker, const Formula *function, const Element *result, Op *const *codes) {
  Builder *builder = &checker->builder;
  Op *call = build_apply(builder, function, element_stored(result), codes);
  const Datatype *type = element_datatype(result);
  return type ? build_binary(builder, OP_AND, call, build_constant(builder, call->type, datatype_mask(type)))
              : call;
}

void coded_lack(Checker *checker, const Datatype *type, Span span, const char *what) {
  checker->unit.has_failed = true;
  for (int i = 0; i < checker->lacks.count; i++)
    if (checker->lacks.items[i].type == type && strcmp(checker->lacks.items[i].what, what) == 0) return;
  ARRAY_PUSH(checker->arena, &checker->lacks, (Lack){type, what, span});
}

static bool is_first_of_its_type(const Checker *checker, int index) {
  for (int i = 0; i < index; i++)
    if (checker->lacks.items[i].type == checker->lacks.items[index].type) return false;
  return true;
}

void coded_report_lacks(Checker *checker) {
  const Lack *lacks = checker->lacks.items;
  int count = checker->lacks.count;
  if (!count) return;
  Text text = {.arena = checker->arena};
  for (int first = 0; first < count; first++) {
    if (!is_first_of_its_type(checker, first)) continue;
    text_print(&text, "%sthe table of '%s' lacks what this file needs: %s", first ? "; " : "",
               lacks[first].type->element.name, lacks[first].what);
    for (int i = first + 1; i < count; i++)
      if (lacks[i].type == lacks[first].type) text_print(&text, ", %s", lacks[i].what);
  }
  diagnostic_error(checker->context, lacks[0].span, "%s", text_string(&text));
  for (int i = 1; i < count; i++)
    diagnostic_note(checker->context, lacks[i].span, "%s is first needed here", lacks[i].what);
}

static Value value_of_element(Checker *checker, Op *op, const Element *element, Value source) {
  const Datatype *type = element_datatype(element);
  Value value = type ? coded_of_code(checker, type, op, source.span) : value_typed(op, source.span);
  value.is_constant = value_is_static(source) && value.op->code == OP_CONSTANT;
  return value;
}

static Value stand_in(Checker *checker, Value value, const Element *element, const Datatype *type,
                      const char *what) {
  coded_lack(checker, type, value.span, what);
  Type shape = type_with_element(value_shape(value), element_stored(element));
  return value_of_element(checker, build_constant(&checker->builder, shape, 0), element, value);
}

static Op *build_zero_for_padding(Builder *builder, Value value, Op *converted) {
  if (value.datatype->has_zero || value.datatype->element.bits == 64) return converted;
  Op *is_code = build_binary(builder, OP_LE, value.op,
                             build_constant(builder, value.op->type, datatype_mask(value.datatype)));
  return build_select(builder, is_code, converted, build_constant(builder, converted->type, 0));
}

Value value_decoded(Checker *checker, Value value) {
  const Datatype *type = value.datatype;
  if (!type) return value;
  if (!type->decode) {
    coded_lack(checker, type, value.span, "decode");
    return checker_poison(checker);
  }
  Op *code = coded_code(checker, value);
  Op *decoded = build_apply(&checker->builder, type->decode, type->decodes_to, &code);
  value = value_of_element(checker, build_zero_for_padding(&checker->builder, value, decoded),
                           type->decodes_to, value);
  value.among = type;
  return value;
}

static Value value_encoded(Checker *checker, Value value, const Datatype *type) {
  if (!type->encode) return stand_in(checker, value, &type->element, type, "encode");
  value = value_convert(checker, value, type->decodes_to);
  if (value_is_poison(value)) return value;
  return value_of_element(checker, build_apply(&checker->builder, type->encode, type->storage, &value.op),
                          &type->element, value);
}

Value coded_of_constants(Checker *checker, const Datatype *type, Value numbers) {
  if (value_is_poison(numbers)) return numbers;
  Op *codes = coded_call(checker, coded_extern(checker, type, "constant"), &type->element, &numbers.op);
  return coded_of_code(checker, type, codes, numbers.span);
}

static Value convert_constant(Checker *checker, Value value, const Datatype *type) {
  const Formula *function = coded_extern(checker, type, "constant");
  if (!function && type->decodes_to) return value_encoded(checker, value, type);
  if (!function) return stand_in(checker, value, &type->element, type, "constant");
  return coded_of_constants(checker, type, value_convert(checker, value, &element_f64));
}

Value coded_convert(Checker *checker, Value value, const Element *element) {
  const Datatype *from = value.datatype;
  const Datatype *to = element_datatype(element);
  if (from == to) return value;
  if (value_is_number(value)) return convert_constant(checker, value, to);
  const Element *own = value_shape(value).element;
  const Formula *function = cast_extern(checker, own, element);
  if (function) {
    Op *argument = from ? coded_code(checker, value) : value.op;
    Op *result = coded_call(checker, function, element, &argument);
    if (!to) result = build_zero_for_padding(&checker->builder, value, result);
    return value_of_element(checker, result, element, value);
  }
  if (from && from->decode) return value_convert(checker, value_decoded(checker, value), element);
  if (to && to->decodes_to) return value_encoded(checker, value, to);
  return from ? stand_in(checker, value, element, from,
                         string_format(checker->arena, "cast to %s", element->name))
              : stand_in(checker, value, element, to,
                         string_format(checker->arena, "cast from %s", own->name));
}

// One that is only decoded keeps its narrow type, which the choice of an instruction goes by.
Value coded_factor(Checker *checker, Value factor, const Element *sum) {
  const Datatype *type = factor.datatype;
  if (!type && !element_datatype(sum)) return factor;
  bool only_decodes =
      type && type->decode && !element_datatype(sum) && !cast_extern(checker, &type->element, sum);
  return only_decodes ? value_decoded(checker, factor) : coded_convert(checker, factor, sum);
}

// An integer type must hold the constant, and a float type rounds it.
static Value coerce_constant(Checker *checker, Value value, const Datatype *type) {
  if (!type->decodes_to || element_is_float(type->decodes_to) || !type->encode)
    return convert_constant(checker, value, type);
  uint64_t bits = constant_bits(value, type->decodes_to);
  if (constant_fits(value, type->decodes_to) && datatype_decode(type, datatype_encode(type, bits)) == bits)
    return convert_constant(checker, value, type);
  return checker_error(checker, value.span, "the constant %s does not fit in %s",
                       constant_text(checker, value), type->element.name);
}

Value coded_coerce(Checker *checker, Value value, const Element *element) {
  const Datatype *from = value.datatype;
  if (value_is_number(value)) return coerce_constant(checker, value, element_datatype(element));
  const Element *own = value_shape(value).element;
  if (own == element) return value;
  if (value.among && &value.among->element == element) return coded_convert(checker, value, element);
  if (!element_datatype(element) && from->decodes_to && element_holds(element, from->decodes_to))
    return coded_convert(checker, value, element);
  return checker_error(checker, value.span, "%s does not convert to %s without being asked; write %s(...)",
                       own->name, element->name, element->name);
}

// A type with no way to make a zero gets code 0.
Op *coded_zero(Checker *checker, const Datatype *type) {
  Builder *builder = &checker->builder;
  const Element *source = &element_f64;
  const Formula *function = coded_extern(checker, type, "constant");
  for (int i = ELEMENT_BUILTIN_COUNT - 1; !function && i >= 0; i--) {
    source = element_builtins[i];
    function = cast_extern(checker, source, &type->element);
  }
  if (!function || type->has_zero || type->encode)
    return build_constant(builder, type_scalar(type->storage), type->zero);
  Op *zero = build_constant(builder, type_scalar(source), 0);
  return coded_call(checker, function, &type->element, &zero);
}
