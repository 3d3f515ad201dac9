// The order is a recipe in tile IR, so that `prepack` computes it ahead like any other. It is a sort without
// a branch: a value's rank is the number of smaller keys, and each place picks the value that belongs there.
#include "lower/teams.h"

#include "lower/decompress.h"
#include "support/integers.h"

const unsigned run_sharers[RUN_COUNT] = {07, 03, 05, 06, 0};

enum { LAST_RUN = RUN_COUNT - 1, SET_BITS = 4 };

// ---- Sources

static bool is_decoding(const Op *tile) {
  return op_has(tile, TRAIT_ELEMENTWISE) && tile->operand_count == 1;
}

static Op *source_of(Op *tile) {
  while (is_decoding(tile)) tile = tile->operands[0];
  return tile;
}

// What `tile` would be with another source.
static Op *build_decoded(Builder *builder, const Op *tile, Op *source) {
  if (!is_decoding(tile)) return source;
  Op *operand = build_decoded(builder, tile->operands[0], source);
  return build_op(builder, tile->code, type_with_element(operand->type, tile->type.element),
                  OPERANDS(operand), tile->as);
}

static bool is_loaded(const Op *source) {
  if (source->code == OP_TRANSPOSE) source = source->operands[0];
  return source->code == OP_LOAD && !region_field_bits(source->operands[0]);
}

int64_t teams_element_bytes(Op *values, Op *codes) {
  int64_t depth = values->type.extents[1] / GROUP_KEPT * GROUP_DEPTH;
  bool can_form = is_loaded(source_of(values)) && is_loaded(source_of(codes)) &&
                  codes->type.extents[1] * codes->type.element->bits == depth;
  return can_form ? element_bytes(source_of(values)->type.element) : 0;
}

// Loads a source again, with `axis` rounded up to whole teams.
static Op *build_in_whole_teams(Builder *builder, Op *source, int axis) {
  if (source->code == OP_TRANSPOSE)
    return build_transpose(builder, build_in_whole_teams(builder, source->operands[0], 1 - axis));
  Subscript windows[2];
  for (int i = 0; i < 2; i++)
    windows[i] =
        (Subscript){SUBSCRIPT_WINDOW, build_i64(builder, 0),
                    build_i64(builder, int_round_up(source->type.extents[i], i == axis ? TEAM_ROWS : 1)),
                    build_i64(builder, 1)};
  return build_load(builder, build_view(builder, source->operands[0], windows), source->operands[1]);
}

// ---- Tiles, as NumPy has them

#define RESHAPED(builder, tile, ...)                                                                         \
  build_reshape(builder, tile,                                                                               \
                type_shaped(TYPE_VALUE, (tile)->type.element, COUNT_OF(((int64_t[]){__VA_ARGS__})),          \
                            (int64_t[]){__VA_ARGS__}))

// 0, 1, 2... along one axis of `shape`.
static Op *build_counting(Builder *builder, Type shape, int axis) {
  Type line = type_with_element(shape, &element_i32);
  for (int i = 0; i < shape.rank; i++) line.extents[i] = i == axis ? shape.extents[i] : 1;
  Op *numbers = build_op(builder, OP_IOTA, type_vector(&element_i32, shape.extents[axis]), 0, NULL, PLAIN);
  return build_convert(builder, build_broadcast(builder, build_reshape(builder, numbers, line), shape),
                       &element_u32);
}

static Op *build_sum(Builder *builder, Op *tile, int axis) {
  Attribute as = ATTRIBUTE(reduction.kind, REDUCE_SUM);
  as.reduction.axis = axis;
  Type type = tile->type;
  type.extents[axis] = 1;
  return build_op(builder, OP_REDUCE, type, OPERANDS(tile), as);
}

// Field number `index` of each word.
static Op *build_field(Builder *builder, Op *words, Op *index, int bits) {
  Op *shift = build_with(builder, OP_MUL, index, bits);
  return build_with(builder, OP_AND, build_binary(builder, OP_SHR, words, shift), (1 << bits) - 1);
}

static Op *build_u32(Builder *builder, int64_t value) {
  return build_integer(builder, type_scalar(&element_u32), value);
}

// ---- Who keeps what

// Any other code becomes a legal one, so that it cannot disturb the rest of its team.
static Op *build_legal(Builder *builder, Op *codes) {
  Op *is_legal = build_binary(builder, OP_LT, build_with(builder, OP_AND, codes, GROUP_DEPTH - 1),
                              build_with(builder, OP_SHR, codes, POSITION_BITS));
  return build_select(builder, is_legal, codes, build_u32(builder, 1 << POSITION_BITS));
}

// From the positions [teams, members, groups, kept], a word for each team and group. It has a field for each
// column, with the set of members that keep it.
static Op *build_keepers(Builder *builder, Op *positions) {
  Op *bit = build_binary(builder, OP_ADD, build_with(builder, OP_MUL, positions, SET_BITS),
                         build_counting(builder, positions->type, 1));
  return build_sum(builder, build_sum(builder, build_binary(builder, OP_SHL, build_u32(builder, 1), bit), 1),
                   3);
}

// The run that the column at each position asks for. One with a single keeper is free to go anywhere.
static Op *build_runs(Builder *builder, Op *keepers, Op *positions) {
  int64_t run_of_set = 0;
  for (unsigned set = 0; set < 1 << TEAM_ROWS; set++) {
    int64_t run = 0;
    while (run < LAST_RUN && run_sharers[run] != set) run++;
    run_of_set |= run << (set * SET_BITS);
  }
  Op *sets = build_field(builder, build_broadcast(builder, keepers, positions->type), positions, SET_BITS);
  return build_field(builder, build_u32(builder, run_of_set), sets, SET_BITS);
}

// [teams, 1, panels, 1], with a field for each run but the last: how many columns ask for it.
static Op *build_run_lengths(Builder *builder, Op *keepers, int64_t depth) {
  Type columns = keepers->type;
  columns.extents[3] = GROUP_DEPTH;
  Op *runs = build_runs(builder, keepers, build_counting(builder, columns, 3));
  Op *ones = build_select(
      builder, build_with(builder, OP_LT, runs, LAST_RUN),
      build_binary(builder, OP_SHL, build_u32(builder, 1), build_with(builder, OP_MUL, runs, RUN_END_BITS)),
      build_u32(builder, 0));
  int64_t panels = columns.extents[2] * GROUP_DEPTH / depth;
  return build_sum(builder, RESHAPED(builder, ones, columns.extents[0], 1, panels, depth), 3);
}

// ---- Sorting, along the last axis of [teams, members, panels, steps]

// Each step of `tile` beside each step: its own varies on `axis`, which is 3 or 4.
static Op *build_paired(Builder *builder, Op *tile, int axis) {
  const int64_t *extents = tile->type.extents;
  Type pairs = tile->type;
  pairs.extents[pairs.rank++] = extents[3];
  Type own = pairs;
  own.extents[axis == 3 ? 4 : 3] = 1;
  return build_broadcast(builder, build_reshape(builder, tile, own), pairs);
}

// Those of one run stay in the order of their columns, which is the same for every member.
static Op *build_ranks(Builder *builder, Op *runs) {
  Op *keys = build_binary(builder, OP_ADD, build_with(builder, OP_MUL, runs, MAX_TEAM_DEPTH),
                          build_counting(builder, runs->type, 3));
  Op *is_before =
      build_binary(builder, OP_LT, build_paired(builder, keys, 3), build_paired(builder, keys, 4));
  return build_reshape(builder, build_sum(builder, build_convert(builder, is_before, &element_u32), 3),
                       runs->type);
}

// Each member sits out one run of pairs, and fills that gap with its last values. Those are free ones while
// it has any, and then those of the last run of pairs, which so gets shorter for both of its members. The
// first member sits out that very run, and its free values come next anyway.
static Op *build_places(Builder *builder, Op *ranks, Op *lengths, Op *ends) {
  Op *last_of_pairs = build_u32(builder, LAST_RUN - 1);
  Op *run = build_binary(builder, OP_SUB, last_of_pairs, build_counting(builder, ranks->type, 1));
  Op *start = build_field(builder, build_broadcast(builder, ends, ranks->type),
                          build_with(builder, OP_SUB, run, 1), RUN_END_BITS);
  Op *gap =
      build_select(builder, build_binary(builder, OP_LT, run, last_of_pairs),
                   build_field(builder, build_broadcast(builder, lengths, ranks->type), run, RUN_END_BITS),
                   build_u32(builder, 0));
  int64_t steps = ranks->type.extents[3];
  Op *moved = build_binary(builder, OP_ADD, ranks, gap);
  Op *wrapped = build_binary(builder, OP_ADD, start, build_with(builder, OP_SUB, moved, steps));
  return build_select(builder, build_binary(builder, OP_LT, ranks, start), ranks,
                      build_select(builder, build_with(builder, OP_LT, moved, steps), moved, wrapped));
}

// Moves each element to its place, as bits.
static Op *build_placed(Builder *builder, Op *tile, Op *places) {
  const Element *element = tile->type.element;
  const Element *word = element->bits > element_u32.bits ? &element_u64 : &element_u32;
  const Element *bits = element_integer(ELEMENT_UNSIGNED, element->bits);
  tile = build_reshape(builder, tile, type_with_element(places->type, element));
  Op *offers = build_paired(builder, build_convert(builder, build_bitcast(builder, tile, bits), word), 3);
  Op *is_here = build_binary(builder, OP_EQ, build_paired(builder, places, 3),
                             build_counting(builder, offers->type, 4));
  Op *placed = build_sum(
      builder, build_select(builder, is_here, offers, build_constant(builder, type_scalar(word), 0)), 3);
  const int64_t *extents = places->type.extents;
  placed = build_bitcast(builder, build_convert(builder, placed, bits), element);
  return RESHAPED(builder, placed, extents[0] * TEAM_ROWS, extents[2] * extents[3]);
}

Teams build_teams(Builder *builder, Op *values, Op *codes, int64_t depth) {
  Op *source = build_in_whole_teams(builder, source_of(values), 0);
  int64_t teams = source->type.extents[0] / TEAM_ROWS, groups = source->type.extents[1] / GROUP_KEPT;
  int64_t panels = groups * GROUP_DEPTH / depth, steps = source->type.extents[1] / panels;
  codes = build_decoded(builder, codes, build_in_whole_teams(builder, source_of(codes), 0));
  codes =
      build_legal(builder, build_convert(builder, build_group_codes(builder, codes, groups), &element_u32));

  Type kept = type_shaped(TYPE_VALUE, &element_u32, 4, (int64_t[]){teams, TEAM_ROWS, groups, GROUP_KEPT});
  codes = build_broadcast(builder, RESHAPED(builder, codes, teams, TEAM_ROWS, groups, 1), kept);
  Op *positions = build_field(builder, codes, build_counting(builder, kept, 3), POSITION_BITS);
  Op *keepers = build_keepers(builder, positions);
  Op *lengths = build_run_lengths(builder, keepers, depth);
  Op *ends = build_with(builder, OP_MUL, lengths, 0x01010101); // each field adds up those below it

  Op *runs = build_runs(builder, keepers, positions);
  runs = RESHAPED(builder, runs, teams, TEAM_ROWS, panels, steps);
  Op *places = build_places(builder, build_ranks(builder, runs), lengths, ends);
  Op *group = build_with(builder, OP_DIV, build_counting(builder, places->type, 3), GROUP_KEPT);
  Op *columns = build_binary(builder, OP_ADD, build_with(builder, OP_MUL, group, GROUP_DEPTH),
                             build_reshape(builder, positions, places->type));
  return (Teams){build_decoded(builder, values, build_placed(builder, source, places)),
                 build_placed(builder, build_convert(builder, columns, &element_u8), places),
                 RESHAPED(builder, ends, teams, panels)};
}
