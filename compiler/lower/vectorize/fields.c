// Neighbouring lanes are moved as a vector of bytes, which shifts and shuffles take apart or put together. A
// window that may start inside a byte is two such vectors, one byte apart, shifted towards each other. A byte
// is touched only if a lane that is inside lies in it, and is read before it is written only if it may hold
// others too.
#include "lower/vectorize/fields.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/lanes.h"

enum { MAX_INSPECTED = 400 };

// A window of bytes that is `shift` bits short of where the lanes start.
typedef struct Window {
  Op *pointer, *first;
  Op *shift; // a u8 scalar
  int bits, per_byte, bytes;
} Window;

static bool is_multiple(const Op *value, int64_t factor, int *budget);

static bool operand_is_multiple(const Op *op, int index, int64_t factor, int *budget) {
  return is_multiple(op->operands[index], factor, budget);
}

// For a factor that is a power of two, which wrapping does not disturb.
static bool is_multiple(const Op *value, int64_t factor, int *budget) {
  if (--*budget < 0 || !element_is_integer(value->type.element)) return false;
  const Op *loop = value->parent->owner;
  switch (value->code) {
  case OP_CONSTANT: return value->as.bits % (uint64_t)factor == 0;
  case OP_ARGUMENT:
    return loop && operand_is_multiple(loop, 3 * value->as.index, factor, budget) &&
           operand_is_multiple(loop, 3 * value->as.index + 2, factor, budget);
  case OP_CONVERT: return operand_is_multiple(value, 0, factor, budget);
  case OP_MUL:
  case OP_AND:
    return operand_is_multiple(value, 1, factor, budget) || operand_is_multiple(value, 0, factor, budget);
  case OP_ADD:
  case OP_SUB:
  case OP_MIN:
  case OP_MAX:
    return operand_is_multiple(value, 1, factor, budget) && operand_is_multiple(value, 0, factor, budget);
  case OP_SELECT:
    return operand_is_multiple(value, 1, factor, budget) && operand_is_multiple(value, 2, factor, budget);
  default: return false;
  }
}

bool position_is_multiple(const Op *position, int64_t factor) {
  int budget = MAX_INSPECTED;
  return is_multiple(position, factor, &budget);
}

static Op *by_constant(Builder *builder, Opcode code, Op *a, int64_t b) {
  return build_binary(builder, code, a, build_integer(builder, a->type, b));
}

static Op *is_nonzero(Builder *builder, Op *a) {
  return by_constant(builder, OP_NE, a, 0);
}

static int field_mask(int bits) {
  return (1 << bits) - 1;
}

// The offset may be a vector; then each lane has a window of its own.
static Window window_of(Builder *builder, Place place) {
  int per_byte = 8 / place.field_bits;
  Op *phase = position_is_multiple(place.offset, per_byte)
                  ? build_i64(builder, 0)
                  : by_constant(builder, OP_AND, place.offset, per_byte - 1);
  return (Window){
      .pointer = place.pointer,
      .first = by_constant(builder, OP_DIV, place.offset, per_byte),
      .shift = by_constant(builder, OP_MUL, build_convert(builder, phase, &element_u8), place.field_bits),
      .bits = place.field_bits,
      .per_byte = per_byte,
      .bytes = (int)int_ceil_div(type_count(place.type), per_byte)};
}

// Each round halves the fields and doubles the lanes.
static Op *unpack(Builder *builder, Op *bytes, int bits) {
  for (int half = 4; half >= bits; half /= 2) {
    int count = (int)bytes->type.extents[0];
    int *lanes = ARENA_ARRAY(&builder->context->arena, int, 2 * count);
    for (int lane = 0; lane < 2 * count; lane++) lanes[lane] = lane / 2 + lane % 2 * count;
    bytes = build_shuffle(builder, by_constant(builder, OP_AND, bytes, field_mask(half)),
                          by_constant(builder, OP_SHR, bytes, half), 2 * count, lanes);
  }
  return bytes;
}

static Op *every_other(Builder *builder, Op *vector, int first) {
  int count = (int)vector->type.extents[0] / 2;
  int *lanes = ARENA_ARRAY(&builder->context->arena, int, count);
  for (int lane = 0; lane < count; lane++) lanes[lane] = first + 2 * lane;
  return build_shuffle(builder, vector, vector, count, lanes);
}

// Lanes past the end count as zero.
static Op *pack(Builder *builder, Window window, Op *fields) {
  fields = lanes_slice(builder, fields, 0, window.bytes * window.per_byte,
                       build_constant(builder, fields->type, 0));
  for (int half = window.bits; half < 8; half *= 2)
    fields = build_binary(builder, OP_OR, every_other(builder, fields, 0),
                          by_constant(builder, OP_SHL, every_other(builder, fields, 1), half));
  return fields;
}

// Bytes whose bits are set where they belong to a lane that is inside.
static Op *owned_bits(Builder *builder, Window window, Place place) {
  if (!place.mask && place.type.extents[0] % window.per_byte == 0)
    return build_constant(builder, type_vector(&element_u8, window.bytes), UINT8_MAX);
  Op *ones = build_integer(builder, place.type, field_mask(window.bits));
  return pack(builder, window,
              place.mask ? build_select(builder, place.mask, ones, build_constant(builder, place.type, 0))
                         : ones);
}

// The part of packed bytes that lies in the window's own bytes, or with `spills` in the ones after them.
static Op *shifted_part(Builder *builder, Window window, Op *bytes, bool spills) {
  if (!spills) return build_binary(builder, OP_SHL, bytes, window.shift);
  Op *rest = difference(builder, build_integer(builder, window.shift->type, 7), window.shift);
  return build_binary(builder, OP_SHR, by_constant(builder, OP_SHR, bytes, 1), rest);
}

static Place bytes_at(Window window, Op *offset, Type type, Op *mask) {
  return (Place){.pointer = window.pointer,
                 .offset = offset,
                 .mask = mask && !op_equals(mask, true) ? mask : NULL,
                 .type = type};
}

static Op *read_part(Site *site, Window window, Op *owned, bool spills) {
  Builder *builder = site->vectorizer->builder;
  Op *zero = build_constant(builder, type_scalar(&element_u8), 0);
  // With every lane inside no mask is needed: a window that spills nothing reads its own bytes again.
  if (op_equals(owned, UINT8_MAX)) {
    Op *step = spills ? build_convert(builder, is_nonzero(builder, window.shift), &element_i64)
                      : build_i64(builder, 0);
    return build_read(builder, owned->type, window.pointer, sum(builder, window.first, step));
  }
  Op *mask = is_nonzero(builder, shifted_part(builder, window, owned, spills));
  return place_read(site, bytes_at(window, plus(builder, window.first, spills), owned->type, mask), zero);
}

static Op *read_neighbours(Site *site, Place place, Window window) {
  Builder *builder = site->vectorizer->builder;
  Op *owned = owned_bits(builder, window, place);
  Op *bytes = read_part(site, window, owned, false);
  if (!op_equals(window.shift, 0)) {
    Op *spilt = build_binary(builder, OP_SHL, read_part(site, window, owned, true),
                             build_unary(builder, OP_NEG, window.shift));
    bytes = build_binary(builder, OP_OR, build_binary(builder, OP_SHR, bytes, window.shift), spilt);
  }
  return lanes_slice(builder, unpack(builder, bytes, window.bits), 0, (int)place.type.extents[0], NULL);
}

static bool has_neighbours(Place place) {
  return place.type.rank && !place.offset->type.rank;
}

Op *field_of_byte(Builder *builder, Place place, Op *byte) {
  Op *lowered = build_binary(builder, OP_SHR, byte, window_of(builder, place).shift);
  return by_constant(builder, OP_AND, lowered, field_mask(place.field_bits));
}

Op *byte_with_field(Builder *builder, Place place, Op *byte, Op *field) {
  Op *change = build_binary(builder, OP_XOR, field_of_byte(builder, place, byte), field);
  return build_binary(builder, OP_XOR, byte, shifted_part(builder, window_of(builder, place), change, false));
}

Op *fields_read(Site *site, Place place, Op *pad) {
  Builder *builder = site->vectorizer->builder;
  Window window = window_of(builder, place);
  Op *fields = NULL;
  if (has_neighbours(place)) {
    fields = read_neighbours(site, place, window);
  } else {
    Op *bytes = place_read(site, bytes_at(window, window.first, place.type, place.mask), pad);
    fields = field_of_byte(builder, place, bytes);
  }
  return place.mask ? build_select(builder, place.mask, fields, pad) : fields;
}

static void write_bits(Site *site, Window window, Op *offset, Op *bytes, Op *owned, Op *mask) {
  Builder *builder = site->vectorizer->builder;
  Place place = bytes_at(window, offset, bytes->type, mask);
  if (!op_equals(owned, UINT8_MAX)) {
    Op *old = place_read(site, place, build_constant(builder, type_scalar(&element_u8), 0));
    bytes = build_binary(builder, OP_OR, both(builder, old, build_unary(builder, OP_NOT, owned)),
                         both(builder, bytes, owned));
  }
  place_write(site, place, bytes);
}

static void write_neighbours(Site *site, Place place, Op *value) {
  Builder *builder = site->vectorizer->builder;
  Window window = window_of(builder, place);
  Op *owned = owned_bits(builder, window, place);
  Op *bytes = pack(builder, window, by_constant(builder, OP_AND, value, field_mask(window.bits)));
  for (int spills = 0; spills <= !op_equals(window.shift, 0); spills++) {
    Op *part = shifted_part(builder, window, owned, spills);
    write_bits(site, window, plus(builder, window.first, spills),
               shifted_part(builder, window, bytes, spills), part, is_nonzero(builder, part));
  }
}

static void write_one(Site *site, Place place, Op *value) {
  Builder *builder = site->vectorizer->builder;
  Window window = window_of(builder, place);
  Op *ones = build_integer(builder, value->type, field_mask(window.bits));
  write_bits(site, window, window.first, shifted_part(builder, window, value, false),
             shifted_part(builder, window, ones, false), place.mask);
}

// Scattered lanes may share a byte, so a loop writes one after another.
static void write_scattered(Site *site, Place place, Op *value) {
  Builder *builder = site->vectorizer->builder;
  Op *parts[] = {value, place.offset, place.mask};
  int count = place.mask ? 3 : 2;
  for (int i = 0; i < count; i++) {
    Op *variable = build_variable(builder, parts[i]->type);
    build_write(builder, variable, NULL, parts[i]);
    parts[i] = variable;
  }
  Op *lane = build_counted_for(builder, build_i64(builder, 0), build_i64(builder, place.type.extents[0]), 1);
  for (int i = 0; i < count; i++)
    parts[i] = build_read(builder, type_scalar(parts[i]->type.element), parts[i], lane);
  place.offset = parts[1];
  place.mask = parts[2];
  place.type = parts[0]->type;
  write_one(site, place, parts[0]);
  builder_leave(builder);
}

void fields_write(Site *site, Place place, Op *value) {
  value = build_broadcast(site->vectorizer->builder, value, place.type);
  if (has_neighbours(place))
    write_neighbours(site, place, value);
  else if (place.type.rank)
    write_scattered(site, place, value);
  else
    write_one(site, place, value);
}
