// Values are moved as bits, so every type takes the same way and none is rounded. Where a group fits in
// one integer, each value is shifted to its place, which keeps whole vectors of groups in flight.
// The result is a recipe like any other: it fuses into a pack, and is computed ahead if its sources are
// packed.
#include "lower/decompress.h"

static Type shape_of(const Element *element, int rank, const int64_t *extents) {
  return type_shaped(TYPE_VALUE, element, rank, extents);
}

// The same bytes as a tile of `element`, whose width must divide a row's.
static Op *build_reinterpreted(Builder *builder, Op *tile, const Element *element) {
  if (tile->type.element->bits == element->bits) return build_bitcast(builder, tile, element);
  Type type = type_with_element(tile->type, element);
  type.extents[type.rank - 1] = type.extents[type.rank - 1] * tile->type.element->bits / element->bits;
  return build_op(builder, OP_REPACK, type, OPERANDS(tile), PLAIN);
}

static Op *leading_columns(Builder *builder, Op *tile, int64_t count) {
  if (tile->type.extents[1] == count) return tile;
  Op *local = build_local(builder, tile->type, "codes");
  build_store(builder, local, tile);
  Type shape = tile->type;
  shape.extents[1] = count;
  return build_load(builder, build_corner(builder, local, shape), NULL);
}

Op *build_code_words(Builder *builder, Op *codes, int64_t depth) {
  return leading_columns(builder, build_reinterpreted(builder, codes, &element_u32), depth / WORD_DEPTH);
}

Op *build_group_codes(Builder *builder, Op *codes, int64_t groups) {
  Op *pairs = build_convert(builder, build_reinterpreted(builder, codes, &element_u8), &element_u32);
  Op *apart =
      build_convert(builder,
                    build_binary(builder, OP_OR, build_with(builder, OP_AND, pairs, 0x0F),
                                 build_with(builder, OP_SHL, build_with(builder, OP_AND, pairs, 0xF0), 4)),
                    &element_u16);
  return leading_columns(builder, build_reinterpreted(builder, apart, &element_u8), groups);
}

static Op *position_of(Builder *builder, Op *codes, Op *which) {
  Op *shifted = build_binary(builder, OP_SHR, codes, build_with(builder, OP_MUL, which, POSITION_BITS));
  return build_with(builder, OP_AND, shifted, GROUP_DEPTH - 1);
}

static Op *expand_by_shifting(Builder *builder, Op *values, Op *codes) {
  int64_t bits = values->type.element->bits;
  const Element *word = element_integer(ELEMENT_UNSIGNED, (int)(GROUP_DEPTH * bits));
  Op *pairs =
      build_reinterpreted(builder, values, element_integer(ELEMENT_UNSIGNED, (int)(GROUP_KEPT * bits)));
  pairs = build_convert(builder, pairs, word);
  codes = build_convert(builder, codes, word);
  Op *kept[] = {build_with(builder, OP_AND, pairs, (INT64_C(1) << bits) - 1),
                build_with(builder, OP_SHR, pairs, bits)};
  for (int i = 0; i < GROUP_KEPT; i++) {
    Op *position = position_of(builder, codes, build_integer(builder, type_scalar(word), i));
    kept[i] = build_binary(builder, OP_SHL, kept[i], build_with(builder, OP_MUL, position, bits));
  }
  return build_reinterpreted(builder, build_binary(builder, OP_OR, kept[0], kept[1]), values->type.element);
}

// `tile`, reshaped to `extents` and repeated to fill `shape`.
static Op *spread_over(Builder *builder, Op *tile, const int64_t *extents, Type shape) {
  return build_broadcast(
      builder, build_reshape(builder, tile, shape_of(tile->type.element, shape.rank, extents)), shape);
}

static Op *counting(Builder *builder, int64_t count) {
  return build_op(builder, OP_IOTA, type_vector(&element_i32, count), 0, NULL, PLAIN);
}

// Each value is offered to each position of its group, and as unsigned bits it beats the zeros.
static Op *expand_by_selecting(Builder *builder, Op *values, Op *codes) {
  int64_t rows = codes->type.extents[0], groups = codes->type.extents[1];
  const Element *word = element_integer(ELEMENT_UNSIGNED, values->type.element->bits);
  Type offers = shape_of(word, 4, (int64_t[]){rows, groups, GROUP_KEPT, GROUP_DEPTH});
  codes = spread_over(builder, build_convert(builder, codes, &element_i32), (int64_t[]){rows, groups, 1, 1},
                      offers);
  Op *which = spread_over(builder, counting(builder, GROUP_KEPT), (int64_t[]){1, 1, GROUP_KEPT, 1}, offers);
  Op *is_here = build_binary(builder, OP_EQ, position_of(builder, codes, which),
                             build_broadcast(builder, counting(builder, GROUP_DEPTH), offers));
  Op *kept = spread_over(builder, build_bitcast(builder, values, word),
                         (int64_t[]){rows, groups, GROUP_KEPT, 1}, offers);
  Op *offered = build_select(builder, is_here, kept, build_constant(builder, type_scalar(word), 0));

  Attribute as = ATTRIBUTE(reduction.kind, REDUCE_MAX);
  as.reduction.axis = 2;
  Op *placed = build_op(builder, OP_REDUCE, shape_of(word, 4, (int64_t[]){rows, groups, 1, GROUP_DEPTH}),
                        OPERANDS(offered), as);
  placed = build_reshape(builder, placed, shape_of(word, 2, (int64_t[]){rows, groups * GROUP_DEPTH}));
  return build_bitcast(builder, placed, values->type.element);
}

Op *build_expanded(Builder *builder, Op *values, Op *codes) {
  codes = build_group_codes(builder, codes, values->type.extents[1] / GROUP_KEPT);
  bool fits_a_word = values->type.element->bits * GROUP_DEPTH <= element_u64.bits;
  return (fits_a_word ? expand_by_shifting : expand_by_selecting)(builder, values, codes);
}
