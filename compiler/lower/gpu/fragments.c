// Nothing here knows an instruction. The operand's distribution says which elements each lane's registers
// hold. If that is how a matrix read deals them out, plain or transposed, one such read fills four registers;
// otherwise each lane reads its own elements, in runs where they are neighbours.
#include "lower/gpu/fragments.h"

enum { WORD_BYTES = 4, MOST_MATRICES = 4, LANES_PER_ROW = WARP_LANES / MATRIX_ROWS };

typedef struct Reader {
  Builder *builder;
  Stage stage; // in the fragment's element
  const Distribution *distribution;
  int per_word;  // elements in one of the values that a fragment is made of
  Op *origin[2]; // the warp's position, at the first instruction
} Reader;

typedef struct Position {
  int64_t at[MAX_RANK];
} Position;

static Position position_of(const Reader *reader, int lane, int64_t reg) {
  Position position;
  distribution_position(reader->distribution, (Owner){{[HOLDER_LANE] = lane, [HOLDER_REGISTER] = reg}},
                        position.at);
  return position;
}

static bool is_dealt_as_matrix(const Reader *reader, bool is_transposed) {
  int along = reader->stage.spread.axis != is_transposed;
  int bytes = element_bytes(reader->stage.element);
  if (bytes > WORD_BYTES || (is_transposed && bytes != 2)) return false;
  for (int lane = 0; lane < WARP_LANES; lane++)
    for (int i = 0; i < reader->per_word; i++) {
      Position position = position_of(reader, lane, i);
      if (position.at[!along] != lane / LANES_PER_ROW ||
          position.at[along] != lane % LANES_PER_ROW * reader->per_word + i)
        return false;
    }
  return true;
}

static void read_matrices(const Reader *reader, int64_t reg, int count, bool is_transposed, Op **words) {
  Builder *builder = reader->builder;
  Op *matrix =
      build_with(builder, OP_MOD, build_with(builder, OP_DIV, lane_number(builder), MATRIX_ROWS), count);
  Coordinate at[2];
  for (int axis = 0; axis < 2; axis++) {
    int64_t least = INT64_MAX;
    for (int i = 0; i < count; i++)
      least = int_min(least, position_of(reader, 0, reg + (int64_t)i * reader->per_word).at[axis]);
    Op *own = build_u32(builder, 0);
    for (int i = 0; i < count; i++) {
      int64_t further = position_of(reader, 0, reg + (int64_t)i * reader->per_word).at[axis] - least;
      own = build_select(builder, build_with(builder, OP_EQ, matrix, i), build_u32(builder, further), own);
    }
    if (axis != reader->stage.spread.axis)
      own = sum(builder, own, build_with(builder, OP_MOD, lane_number(builder), MATRIX_ROWS));
    at[axis] = (Coordinate){sum(builder, reader->origin[axis], own), least};
  }
  Op *read = build_op(builder, OP_MATRIX_READ, type_vector(&element_u32, count),
                      OPERANDS(reader->stage.pointer, stage_offset(builder, &reader->stage, at)),
                      ATTRIBUTE(is_transposed, is_transposed));
  for (int i = 0; i < count; i++) words[i] = build_extract(builder, read, i);
}

// How many of a lane's registers hold neighbours in one piece of a row.
static int register_run(const Reader *reader) {
  Type covered = type_shaped(TYPE_VALUE, reader->stage.element, 2,
                             (int64_t[]){distribution_extent(reader->distribution, 0),
                                         distribution_extent(reader->distribution, 1)});
  Spread spread =
      spread_held(covered, reader->distribution, MATRIX_ROW_BYTES / element_bytes(covered.element));
  return spread.axis == reader->stage.spread.axis ? spread.width : 1;
}

// The `count` values of `element` that start where this lane's register `reg` lies.
static Op *read_own(const Reader *reader, int64_t reg, const Element *element, int count) {
  Builder *builder = reader->builder;
  Coordinate at[2];
  for (int axis = 0; axis < 2; axis++) {
    Op *own = holder_position(builder, reader->distribution, HOLDER_LANE, lane_number(builder), axis);
    at[axis] = (Coordinate){sum(builder, reader->origin[axis], own), position_of(reader, 0, reg).at[axis]};
  }
  Op *address = build_offset(builder, reader->stage.pointer, stage_offset(builder, &reader->stage, at));
  address = build_pointer_cast(builder, address, element);
  return build_op(builder, OP_READ, type_vector(element, count), OPERANDS(address, build_i64(builder, 0)),
                  ATTRIBUTE(access.is_aligned, true));
}

static Op *word_of_elements(const Reader *reader, int64_t reg) {
  Builder *builder = reader->builder;
  const Element *bits = element_integer(ELEMENT_UNSIGNED, reader->stage.element->bits);
  Op *word = build_u32(builder, 0);
  for (int i = 0; i < reader->per_word; i++) {
    Op *element =
        build_convert(builder, build_extract(builder, read_own(reader, reg + i, bits, 1), 0), &element_u32);
    word = build_binary(builder, OP_OR, word, build_with(builder, OP_SHL, element, (int64_t)i * bits->bits));
  }
  return word;
}

static void words_read(const Reader *reader, int64_t reg, const Element *element, int count, Op **words) {
  bool is_transposed = is_dealt_as_matrix(reader, true);
  bool is_matrix = is_transposed || is_dealt_as_matrix(reader, false);
  int run = register_run(reader) / reader->per_word;
  for (int done = 0, some = 0; done < count; done += some, reg += (int64_t)some * reader->per_word) {
    some = is_matrix ? run_dividing(MOST_MATRICES, count - done) : run_dividing(count, run);
    if (is_matrix) {
      read_matrices(reader, reg, some, is_transposed, words + done);
    } else if (run) {
      Op *read = read_own(reader, reg, element, some);
      for (int i = 0; i < some; i++) words[done + i] = build_extract(reader->builder, read, i);
    } else {
      words[done] = word_of_elements(reader, reg);
    }
  }
  for (int i = 0; i < count; i++) words[i] = build_bitcast(reader->builder, words[i], element);
}

// The hardware's result is undefined unless each code's positions rise, and padding is all zeros. A code
// whose positions do not becomes that of 0 and 1.
static Op *codes_made_legal(Builder *builder, Op *word) {
  enum { POSITIONS = 0x33333333, FIRST_TWO = 0x44444444, CODE = 15 };
  Op *first = build_with(builder, OP_AND, word, POSITIONS);
  Op *second = build_with(builder, OP_AND, build_with(builder, OP_SHR, word, POSITION_BITS), POSITIONS);
  Op *rise =
      difference(builder, build_with(builder, OP_ADD, second, POSITIONS), first); // 4 or more if they do
  Op *is_legal = build_with(builder, OP_SHR, build_with(builder, OP_AND, rise, FIRST_TWO), POSITION_BITS);
  Op *kept = both(builder, build_with(builder, OP_XOR, word, FIRST_TWO),
                  build_with(builder, OP_MUL, is_legal, CODE));
  return build_with(builder, OP_XOR, kept, FIRST_TWO);
}

static Reader reader_new(Builder *builder, const Product *product, const Stage *stage, Op *first) {
  const Element *element = intrinsic_fragment_element(product->intrinsic, stage->fragment);
  Reader reader = {builder, *stage, product_distribution(product, stage->fragment),
                   .per_word = (int)int_max(WORD_BYTES / element_bytes(element), 1)};
  reader.stage.element = element;
  reader.stage.columns = stage->columns * stage->element->bits / element->bits;
  reader.stage.pointer = build_pointer_cast(builder, stage->pointer, element);
  for (int axis = 0; axis < 2; axis++)
    reader.origin[axis] =
        holder_position(builder, reader.distribution, HOLDER_WARP, warp_number(builder), axis);
  int deep = stage->fragment != ROLE_B;
  int64_t depth = distribution_extent(&product->intrinsic->fragments[stage->fragment], deep);
  reader.origin[deep] = build_with(builder, OP_MUL, first, depth);
  return reader;
}

Op **stage_read(Threader *threader, const Product *product, const Stage *stage, Op *first, int step) {
  Builder *builder = threader->builder;
  Reader reader = reader_new(builder, product, stage, first);
  Type type = intrinsic_fragment_type(product->intrinsic, stage->fragment);
  int length = (int)type_count(type),
      count = stage->fragment == ROLE_B ? product->warp_columns : product->warp_rows;
  Op **words = ARENA_ARRAY(threader->vectorizer.arena, Op *, count * length);
  words_read(&reader, (int64_t)step * count * length * reader.per_word, type.element, count * length, words);
  Op **fragments = ARENA_ARRAY(threader->vectorizer.arena, Op *, count);
  for (int i = 0; i < count; i++, words += length) {
    if (stage->fragment == FRAGMENT_CODES) words[0] = codes_made_legal(builder, words[0]);
    fragments[i] = build_op(builder, OP_ASSEMBLE, type, length, words, PLAIN);
  }
  return fragments;
}
