// How codes get into values and out again: loads, stores and bitcasts.
#include "sema/coded.h"

#include <inttypes.h>

const Element *element_stored(const Element *element) {
  return element_datatype(element) ? element_datatype(element)->storage : element;
}

const Element *element_carried(const Element *element) {
  const Datatype *type = element_datatype(element);
  if (!type || type->has_zero || element->bits < 8 || element->bits == 64) return element_stored(element);
  return element_integer(ELEMENT_UNSIGNED, 2 * element->bits);
}

Value coded_of_code(Checker *checker, const Datatype *type, Op *code, Span span) {
  Value value = value_typed(build_convert(&checker->builder, code, element_carried(&type->element)), span);
  value.datatype = type;
  return value;
}

Value coded_of_low_bits(Checker *checker, const Datatype *type, Op *bits) {
  Op *mask = build_constant(&checker->builder, bits->type, datatype_mask(type));
  return coded_of_code(checker, type, build_binary(&checker->builder, OP_AND, bits, mask), bits->span);
}

static Op *build_code(Builder *builder, const Datatype *type, Op *carried) {
  Op *code = build_convert(builder, carried, type->storage);
  if (type->has_zero) return code;
  return build_binary(builder, OP_AND, code, build_constant(builder, code->type, datatype_mask(type)));
}

Op *coded_code(Checker *checker, Value value) {
  return build_code(&checker->builder, value.datatype, value.op);
}

static Op *build_padding(Checker *checker, const Datatype *type) {
  Builder *builder = &checker->builder;
  Op *zero = build_convert(builder, coded_zero(checker, type), element_carried(&type->element));
  uint64_t mark = type->has_zero ? 0 : datatype_mask(type) + 1;
  return build_binary(builder, OP_OR, zero, build_constant(builder, zero->type, mark));
}

// Scratch memory starts as zero bytes, so it holds how each element differs from the type's zero.
static Op *build_scratch_difference(Checker *checker, Region region, Op *carried) {
  if (region_root(region.op)->code != OP_SCRATCH) return carried;
  return build_binary(&checker->builder, OP_XOR, carried, build_padding(checker, region.storage->datatype));
}

Value coded_load(Checker *checker, Value region, Op *pad, const Distribution *distribution) {
  Builder *builder = &checker->builder;
  const Datatype *type = region.region.storage->datatype;
  Op *view = region.region.op;
  Type stored = type_with_kind(view->type, TYPE_VALUE);
  if (!pad)
    pad = view->code == OP_LOCAL ? build_constant(builder, type_scalar(stored.element), 0)
                                 : build_padding(checker, type);
  Op *stored_pad =
      build_convert(builder, build_scratch_difference(checker, region.region, pad), stored.element);
  Op *tile =
      build_op(builder, OP_LOAD, stored, OPERANDS(view, stored_pad), ATTRIBUTE(distribution, distribution));
  if (stored.element != pad->type.element) {
    Op *inside =
        build_op(builder, OP_INSIDE, type_with_element(stored, &element_bool), OPERANDS(view), PLAIN);
    tile = build_select(builder, inside, build_convert(builder, tile, pad->type.element), pad);
  }
  return coded_of_code(checker, type, build_scratch_difference(checker, region.region, tile), region.span);
}

Op *coded_for_storage(Checker *checker, Region place, Op *carried) {
  if (region_root(place.op)->code != OP_BUFFER) return build_scratch_difference(checker, place, carried);
  return build_code(&checker->builder, place.storage->datatype, carried);
}

const Formula *coded_stored_sum(Checker *checker, Value place) {
  const Datatype *type = place.region.storage->datatype;
  Builder *builder = &checker->builder;
  Builder kernel = *builder;
  Function *routine = function_new(checker->arena, "sum", FUNCTION_ROUTINE, LEVEL_TILE);
  *builder = builder_at_end(checker->context, routine);
  Value terms[2];
  for (int i = 0; i < 2; i++) {
    Op *stored = build_parameter(builder, type_scalar(place.region.op->type.element), NULL);
    terms[i] =
        coded_of_code(checker, type, build_scratch_difference(checker, place.region, stored), place.span);
  }
  Value sum = value_convert(
      checker, operator_apply(checker, operator_binary(TOKEN_PLUS), place.span, 2, terms), &type->element);
  Op *result = value_is_poison(sum) ? terms[0].op : sum.op;
  build_op(builder, OP_RETURN, (Type){0}, OPERANDS(coded_for_storage(checker, place.region, result)), PLAIN);
  *builder = kernel;
  return formula_of_routine(checker->arena, routine->name, routine);
}

// The integer with a byte for each of the codes that share a byte in memory.
static const Element *spread_element(const Datatype *type) {
  return element_integer(ELEMENT_UNSIGNED, 64 / type->element.bits);
}

// Moves each code of a word from a multiple of `from` bits to the same multiple of `to` bits.
static Op *build_respaced(Builder *builder, const Datatype *type, Op *word, int from, int to) {
  Op *result = build_constant(builder, word->type, 0);
  for (int64_t i = 0; i < 8 / type->element.bits; i++) {
    Op *code = build_binary(builder, OP_SHR, word, build_integer(builder, word->type, i * from));
    code = build_binary(builder, OP_AND, code, build_constant(builder, word->type, datatype_mask(type)));
    result = build_binary(builder, OP_OR, result,
                          build_binary(builder, OP_SHL, code, build_integer(builder, word->type, i * to)));
  }
  return result;
}

// The value as built-in integers with the same bits, unless it is already as wide as `to`.
Value coded_bitcast_source(Checker *checker, Span span, Value value, const Element *to) {
  Builder *builder = &checker->builder;
  const Datatype *type = value.datatype;
  if (!type) return value;
  Op *codes = coded_code(checker, value);
  value.op = codes;
  value.datatype = NULL;
  if (!datatype_field_bits(type) || to->bits == type->element.bits) return value;
  Type words = type_with_element(codes->type, spread_element(type));
  int64_t bits = (words.rank ? words.extents[words.rank - 1] : 1) * type->element.bits;
  if (bits % 8 || bits % to->bits)
    return checker_error(
        checker, span, "cannot bitcast %s to %s: its last axis holds %" PRId64 " bits, not a multiple of %d",
        type_name(checker->arena, type_with_element(words, &type->element)), to->name, bits,
        to->bits > 8 ? to->bits : 8);
  words.extents[words.rank - 1] = bits / 8;
  Op *word = build_op(builder, OP_REPACK, words, OPERANDS(codes), PLAIN);
  return value_typed(
      build_convert(builder, build_respaced(builder, type, word, 8, type->element.bits), &element_u8), span);
}

// Splits bytes into the codes that they hold.
Value coded_bitcast_result(Checker *checker, Value bytes, const Datatype *type) {
  Builder *builder = &checker->builder;
  Type codes = bytes.op->type.rank ? bytes.op->type : type_vector(&element_u8, 1);
  Op *word = build_convert(builder, build_reshape(builder, bytes.op, codes), spread_element(type));
  codes.extents[codes.rank - 1] *= 8 / type->element.bits;
  if (!shape_check_size(checker, bytes.span, codes)) return checker_poison(checker);
  word = build_respaced(builder, type, word, type->element.bits, 8);
  return coded_of_code(checker, type, build_op(builder, OP_REPACK, codes, OPERANDS(word), PLAIN), bytes.span);
}
