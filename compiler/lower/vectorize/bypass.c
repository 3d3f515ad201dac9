#include "lower/vectorize/bypass.h"

#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/prefetch.h"

enum { NARROWEST_BYTES = 16, SHORTEST_ROW_BYTES = 8 * CACHE_LINE_BYTES };

static bool is_output(const Function *function, const Op *root) {
  return root->code == OP_BUFFER && root->operands[0]->code == OP_ARGUMENT &&
         function->parameters[root->operands[0]->as.index].access == ACCESS_OUT;
}

// The end of a task is where such stores become visible.
static bool is_in_parallel(const Block *block) {
  return block->owner && (block->owner->code == OP_PARALLEL || is_in_parallel(block->owner->parent));
}

static bool fills_lines(const Walk *walk, Place place) {
  if (!walk->site.streams || walk->snakes || place.mask || place.field_bits || !place.type.rank ||
      place.offset->type.rank)
    return false;
  int64_t bytes = element_bytes(place.type.element);
  int64_t row_bytes = walk->tile->type.extents[walk->plan.axis] * bytes;
  return int_is_power_of_two(walk->site.width) && walk->site.width * bytes >= NARROWEST_BYTES &&
         row_bytes >= SHORTEST_ROW_BYTES && row_bytes % CACHE_LINE_BYTES == 0;
}

// A kernel asks once, before its loops.
static Op *build_cache_bytes(Builder *builder) {
  Block *block = builder->block;
  Op *before = builder->before;
  for (; builder->block->owner; builder->block = builder->before->parent)
    builder->before = builder->block->owner;
  Op *bytes = build_op(builder, OP_CACHE_BYTES, type_scalar(&element_i64), 0, NULL, PLAIN);
  builder->block = block;
  builder->before = before;
  return bytes;
}

// Or 0 for none. An output mostly shares the cache with an input of its own size.
static Op *smallest_bypassing_bytes(Builder *builder, const Target *target) {
  return target->bypass_bytes == BYPASS_AUTO ? quotient(builder, build_cache_bytes(builder), 2)
                                             : build_i64(builder, target->bypass_bytes);
}

static Op *is_large(Vectorizer *vectorizer, const Op *buffer) {
  Builder *builder = vectorizer->builder;
  Op *bytes = build_i64(builder, element_bytes(buffer->type.element));
  for (int axis = 0; axis < buffer->type.rank; axis++)
    bytes = product_of(builder, bytes, region_bounds(vectorizer, buffer).box.axes[axis].hi);
  Op *smallest = smallest_bypassing_bytes(builder, vectorizer->lowering->target);
  return both(builder, is_below(builder, build_i64(builder, 0), smallest),
              is_at_most(builder, smallest, bytes));
}

// An output that is also an input has just been read into the caches.
static Op *is_no_input(Vectorizer *vectorizer, const Op *buffer) {
  Builder *builder = vectorizer->builder;
  Op *own = build_pointer_bits(builder, vectorizer->storage[buffer->id].pointer);
  Op *differs = build_bool(builder, true);
  FOR_EACH_OP (other, buffer->parent) {
    Op *pointer = vectorizer->storage[other->id].pointer;
    if (other->code == OP_BUFFER && other != buffer && pointer && other->type.element == buffer->type.element)
      differs =
          both(builder, differs, build_binary(builder, OP_NE, own, build_pointer_bits(builder, pointer)));
  }
  return differs;
}

static Op *starts_a_line(Walk *walk, const Index *position) {
  Builder *builder = walk->site.vectorizer->builder;
  Index first[MAX_RANK] = {0};
  for (int axis = 0; axis < walk->tile->type.rank; axis++)
    first[axis] = axis == walk->plan.axis ? index_uniform(walk->interior_start) : position[axis];
  Place place = region_place(&walk->site, walk->region, first);
  Op *address = build_pointer_bits(builder, build_offset(builder, place.pointer, place.offset));
  return build_binary(builder, OP_EQ, modulo(builder, address, CACHE_LINE_BYTES), build_i64(builder, 0));
}

Op *bypass_pays(Vectorizer *vectorizer, const Op *region) {
  Builder *builder = vectorizer->builder;
  const Op *root = region_root((Op *)region);
  if (!vectorizer->lowering->target->bypass_bytes || !is_output(builder->function, root) ||
      !is_in_parallel(builder->block))
    return build_bool(builder, false);
  return both(builder, is_large(vectorizer, root), is_no_input(vectorizer, root));
}

Op *bypass_condition(Walk *walk, const Index *position, Place place) {
  Builder *builder = walk->site.vectorizer->builder;
  if (!fills_lines(walk, place)) return build_bool(builder, false);
  Op *pays = bypass_pays(walk->site.vectorizer, walk->region);
  return both(builder, pays, starts_a_line(walk, position));
}

void bypass_write(Builder *builder, Place place, Op *value) {
  build_op(builder, OP_WRITE, (Type){0},
           OPERANDS(place.pointer, place.offset, build_broadcast(builder, value, place.type)),
           ATTRIBUTE(access.bypasses_caches, true));
}
