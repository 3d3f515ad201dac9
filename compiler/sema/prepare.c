// Turns a datatype's `decode`, `encode` and `values` into formulas, and learns from them what the compiler
// wants to know: which code is zero, and the range of an integer type.
#include "ir/scalar.h"
#include "sema/flatten.h"
#include "sema/nearest.h"
#include "sema/sema.h"
#include "support/diagnostic.h"

enum { MAX_SURVEYED_BITS = 8 };

// A routine of one scalar while it is being built.
typedef struct Draft {
  Builder builder;
  Op *argument;
} Draft;

static Draft draft_new(Context *context, const Datatype *type, const char *verb, const Element *argument) {
  const char *name = string_format(&context->arena, "%s.%s", type->element.name, verb);
  Function *function = function_new(&context->arena, name, FUNCTION_ROUTINE, LEVEL_TILE);
  function->span = type->span;
  Draft draft = {.builder = builder_at_end(context, function)};
  draft.argument = build_parameter(&draft.builder, type_scalar(argument), NULL);
  return draft;
}

static Formula *draft_finish(Draft *draft, Op *result) {
  Arena *arena = &draft->builder.context->arena;
  Function *function = draft->builder.function;
  build_op(&draft->builder, OP_RETURN, (Type){0}, OPERANDS(result), PLAIN);
  function_sweep(arena, function);
  return formula_of_routine(arena, function->name, function);
}

// Arithmetic widens, so a result is converted like T(x) unless it is of the wrong kind. Null after an error.
static Op *draft_expand(Draft *draft, const Source *text, const char *name, const Element *result) {
  Context *context = draft->builder.context;
  int errors = context->error_count;
  Library *library = library_load(context, text);
  const Function *routine =
      library ? library_expand(library, name, draft->argument->type.element, result) : NULL;
  if (!routine && context->error_count == errors)
    diagnostic_error(context, (Span){text, 0, text->length}, "expected a fn called '%s'", name);
  Op *value = routine ? routine_flatten(&draft->builder, routine, &draft->argument) : NULL;
  if (!value) return NULL;
  const Element *own = value->type.element;
  if (own != &element_bool && (element_is_float(result) || !element_is_float(own)))
    return build_convert(&draft->builder, value, result);
  diagnostic_error(context, routine->span, "'%s' must return %s, not %s", name, result->name, own->name);
  return NULL;
}

static Op *build_masked(Builder *builder, const Datatype *type, Op *code) {
  return build_binary(builder, OP_AND, code, build_constant(builder, code->type, datatype_mask(type)));
}

static Formula *decoder_build(Context *context, const Datatype *type) {
  Draft draft = draft_new(context, type, "decode", type->storage);
  Builder *builder = &draft.builder;
  draft.argument = build_masked(builder, type, draft.argument);
  if (type->decode_text) {
    Op *value = draft_expand(&draft, type->decode_text, "decode", type->decodes_to);
    return value ? draft_finish(&draft, value) : NULL;
  }
  Attribute as = ATTRIBUTE(table.entries, type->values);
  as.table.count = 1 << type->element.bits;
  return draft_finish(&draft, build_op(builder, OP_LOOKUP, type_scalar(type->decodes_to),
                                       OPERANDS(build_convert(builder, draft.argument, &element_u32)), as));
}

static const Formula *encoder_build(Context *context, const Datatype *type) {
  Draft draft = draft_new(context, type, "encode", type->decodes_to);
  Builder *builder = &draft.builder;
  Op *code = type->encode_text ? draft_expand(&draft, type->encode_text, "encode", type->storage)
                               : build_nearest_code(builder, type, draft.argument);
  return code ? draft_finish(&draft, build_masked(builder, type, build_convert(builder, code, type->storage)))
              : NULL;
}

// A narrow type's every code is tried, which gives a tighter range than the analysis of its decoder does.
static void survey(Datatype *type, Formula *decoder) {
  type->zero = type->encode ? datatype_encode(type, 0) : 0;
  type->has_zero = datatype_decode(type, type->zero) == 0;
  if (type->element.bits > MAX_SURVEYED_BITS || (type->has_zero && element_is_float(type->decodes_to)))
    return;
  for (uint64_t code = 0; code <= datatype_mask(type); code++) {
    uint64_t bits = datatype_decode(type, code);
    Range own = range_of_constant(type->decodes_to, bits);
    decoder->range = code ? range_union(decoder->range, own) : own;
    if (bits || type->has_zero) continue;
    type->has_zero = true;
    type->zero = code;
  }
}

bool datatype_prepare(Context *context, Datatype *type) {
  if (type->is_prepared || !type->decodes_to) return true;
  int errors = context->error_count;
  Formula *decoder = decoder_build(context, type);
  type->decode = decoder;
  if (type->encode_text || type->values) type->encode = encoder_build(context, type);
  if (!decoder || context->error_count > errors) return false;
  survey(type, decoder);
  type->is_prepared = true;
  if (type->has_zero || type->element.bits < 64) return true;
  diagnostic_error(context, type->span,
                   "a type of 64 bits must have a zero, for padding: 'decode' must give 0 for %s",
                   type->encode ? "what 'encode' gives for 0" : "code 0");
  return false;
}
