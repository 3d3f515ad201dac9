// Statements that write a tile to a region.
#include "ir/formula.h"
#include "lower/inline.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/bypass.h"
#include "lower/vectorize/fields.h"
#include "lower/vectorize/prefetch.h"
#include "lower/vectorize/walk.h"

static Box box_written(Vectorizer *vectorizer, const Op *region) {
  return region->code == OP_LOCAL ? vectorizer->storage[region->id].wanted
                                  : region_bounds(vectorizer, region).box;
}

static void visit_store(Walk *walk, const Index *position, Op *value) {
  Place place = region_place(&walk->site, walk->region, position);
  Builder *builder = walk->site.vectorizer->builder;
  for (Branch branch = branch_on(builder, bypass_condition(walk, position, place)); branch_next(&branch);) {
    if (branch.is_taken) {
      bypass_write(builder, place, value);
    } else {
      place_prefetch_next_task(&walk->site, walk->region, place);
      local_prefetch_destination(&walk->site, walk->region, position);
      place_write(&walk->site, place, value);
    }
  }
}

static void store_constants(Vectorizer *vectorizer, const Op *local, const Op *tile) {
  Builder *builder = vectorizer->builder;
  int64_t count = type_count(tile->type);
  int64_t width = int_max(vectorizer->lowering->target->vector_bytes / element_bytes(tile->type.element), 1);
  for (int64_t at = 0; at < count; at += width) {
    Type type = type_vector(tile->type.element, int_min(width, count - at));
    Op *vector =
        build_op(builder, OP_CONSTANT_TILE, type, 0, NULL, ATTRIBUTE(elements, tile->as.elements + at));
    build_write(builder, vectorizer->storage[local->id].pointer, build_i64(builder, at), vector);
  }
}

void vectorize_store(Vectorizer *vectorizer, Op *region, Op *value) {
  // pass_fuse has given each of these a local of its own.
  if (value->code == OP_CONSTANT_TILE) {
    store_constants(vectorizer, region, value);
  } else if (value->code == OP_CUMSUM) {
    vectorize_cumsum(vectorizer, value, region);
  } else if (value->code == OP_REDUCE && value->type.rank) {
    vectorize_reduce(vectorizer, value, region);
  } else {
    Walk walk = {.tile = value,
                 .region = region,
                 .box = box_written(vectorizer, region),
                 .plan = vector_plan(vectorizer, value, region),
                 .visit = visit_store};
    // A strided row touches a cache line for each element, and the next row wants the same lines. Turning
    // round finds the latest of them still there. Contiguous rows run forwards, as prefetchers expect.
    walk.snakes = walk.plan.is_strided;
    walk_emit(vectorizer, &walk);
  }
}

void vectorize_zeros(Vectorizer *vectorizer, Op *local) {
  vectorize_store(vectorizer, local,
                  &(Op){.code = OP_CONSTANT, .type = type_with_kind(local->type, TYPE_VALUE)});
}

// What the word at `place` holds once the value has been added to its element.
static Op *word_after_adding(Builder *builder, Place place, const Formula *formula, Op *word, Op *value) {
  if (formula && place.field_bits) {
    Op *total =
        routine_inline(builder, formula->routine, (Op *[]){field_of_byte(builder, place, word), value});
    return byte_with_field(builder, place, word, total);
  }
  if (formula) return routine_inline(builder, formula->routine, (Op *[]){word, value});
  Op *old = build_convert(builder, build_bitcast(builder, word, value->type.element), &element_f32);
  Op *total = sum(builder, old, build_convert(builder, value, &element_f32));
  return build_bitcast(builder, build_convert(builder, total, value->type.element), word->type.element);
}

// No processor adds 16-bit floats or table types atomically, so this retries until nobody else got in
// between.
static void add_by_swapping(Builder *builder, Place place, const Formula *formula, Op *value) {
  Type word = type_scalar(element_integer(ELEMENT_UNSIGNED, value->type.element->bits));
  Op *words = build_pointer_cast(builder, place.pointer, word.element);
  Op *offset = place.field_bits ? quotient(builder, place.offset, 8 / place.field_bits) : place.offset;
  Op *guess = build_variable(builder, word);
  build_write(builder, guess, NULL, build_constant(builder, word, 0));
  build_for(builder, build_i64(builder, 0), build_i64(builder, INT64_MAX), build_i64(builder, 1));
  Op *expected = build_read(builder, word, guess, NULL);
  Op *wanted = word_after_adding(builder, place, formula, expected, value);
  Op *found = build_op(builder, OP_COMPARE_SWAP, word, OPERANDS(words, offset, expected, wanted), PLAIN);
  build_write(builder, guess, NULL, found);
  build_if(builder, build_binary(builder, OP_EQ, found, expected));
  build_op(builder, OP_BREAK, (Type){0}, 0, NULL, PLAIN);
  builder_leave(builder);
  builder_leave(builder);
}

void place_add(Site *site, Place place, const Formula *formula, Op *value) {
  Builder *builder = site->vectorizer->builder;
  for (Branch branch = branch_on(builder, place.mask ? place.mask : build_bool(builder, true));
       branch_next(&branch);) {
    if (!branch.is_taken) continue;
    if (formula || element_is_short_float(value->type.element))
      add_by_swapping(builder, place, formula, value);
    else
      build_op(builder, OP_ATOMIC_WRITE_SUM, (Type){0}, OPERANDS(place.pointer, place.offset, value), PLAIN);
  }
}

static void visit_atomic_add(Walk *walk, const Index *position, Op *value) {
  place_add(&walk->site, region_place(&walk->site, walk->region, position), walk->state, value);
}

void vectorize_atomic_add(Vectorizer *vectorizer, const Op *add) {
  Op *region = add->operands[0];
  walk_emit(vectorizer, &(Walk){.tile = add->operands[1],
                                .state = (void *)add->as.formula,
                                .region = region,
                                .box = box_written(vectorizer, region),
                                .plan = {.axis = -1},
                                .visit = visit_atomic_add});
}
