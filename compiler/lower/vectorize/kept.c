#include "lower/vectorize/kept.h"

#include "lower/frame.h"
#include "lower/reuse.h"
#include "lower/vectorize/arithmetic.h"

#include <inttypes.h>

enum {
  FRAME_BYTES = 2 << 20, // packs are kept in what the rest leaves of one huge page,
  SPARE_BYTES = 24 << 10,
  MOST_CACHES = 56, // up to this multiple of the nearest cache
  MAX_SLOTS = 64,
  MAX_KEPT = FRAME_CLEARED_BYTES / sizeof(int64_t),
  MAX_SCALARS = 12,
  BOX_ENDS = 4,
  TOO_FEW_SHARERS = 2, // for a pack that a product could do without
};

static void scalars_collect(Arena *arena, Kept *kept, const Op *op) {
  if (op->code == OP_CONSTANT || !block_contains(kept->parallel->blocks[0], op->parent)) return;
  if (op->type.kind == TYPE_REGION || type_is_tile(op->type)) {
    for (int i = 0; i < op->operand_count && kept->scalars.count <= MAX_SCALARS; i++)
      scalars_collect(arena, kept, op->operands[i]);
    return;
  }
  for (int i = 0; i < kept->scalars.count; i++)
    if (kept->scalars.items[i] == op) return;
  ARRAY_PUSH(arena, &kept->scalars, op);
}

static Kept *kept_new(Vectorizer *vectorizer, const Reuse *reuse, const Op *parallel, const Op *distribute) {
  RangeSet ranges = reuse_ranges(reuse, parallel, distribute);
  int count = parallel->blocks[0]->arguments.count;
  Kept kept = {.parallel = parallel, .distribute = distribute, .first_range = count};
  while (ranges && kept.first_range && (ranges >> (kept.first_range - 1) & 1)) kept.first_range--;
  if (kept.first_range == count || !vectorizer->demands[distribute->id] ||
      vectorizer->storage[distribute->id].feeds_small_product)
    return NULL;
  scalars_collect(vectorizer->arena, &kept, distribute);
  return kept.scalars.count > MAX_SCALARS ? NULL : arena_copy(vectorizer->arena, &kept, sizeof kept);
}

static int64_t most_iterations(const Op *loop) {
  int64_t range[3];
  for (int i = 0; i < 3; i++)
    if (!op_is_integer(loop->operands[i], &range[i]) || range[i] != (int32_t)range[i]) return MAX_SLOTS;
  return int_max(int_ceil_div(range[1] - range[0], int_max(range[2], 1)), 1);
}

// How often an iteration may come by, up to the most slots.
static int64_t most_turns(const Kept *kept) {
  int64_t turns = 1;
  for (const Op *owner = kept->distribute->parent->owner; owner != kept->parallel;
       owner = owner->parent->owner)
    if (owner->code == OP_FOR) turns = int_min(turns * most_iterations(owner), MAX_SLOTS);
  return turns;
}

// Roughly what else a thread needs: its locals, and the operands that its products compute.
static int64_t other_bytes(const Vectorizer *vectorizer, const Op *parallel) {
  int64_t bytes = SPARE_BYTES + vectorizer->lowering->target->l1_bytes; // with a swept panel
  FOR_EACH_NESTED_OP (op, parallel->blocks[0]) {
    const Op *tile = op->code == OP_GEMM ? op->operands[ROLE_A] : op;
    if (op->code == OP_LOCAL || (tile != op && tile->code != OP_LOAD))
      bytes += type_count(tile->type) * element_bytes(tile->type.element);
  }
  return bytes;
}

static void parallel_plan(Vectorizer *vectorizer, const Reuse *reuse, const Op *parallel) {
  Kept **first = &vectorizer->storage[parallel->id].kept;
  int count = 0;
  int64_t bytes = 0;
  int64_t room = int_max(FRAME_BYTES - other_bytes(vectorizer, parallel), FRAME_BYTES / 2);
  room = int_min(room, MOST_CACHES * vectorizer->lowering->target->l1_bytes);
  FOR_EACH_NESTED_OP (op, parallel->blocks[0]) {
    if (op->code != OP_DISTRIBUTE || count == MAX_KEPT || bytes + distribute_bytes(op) > room) continue;
    Kept *kept = kept_new(vectorizer, reuse, parallel, op);
    if (!kept) continue;
    kept->next = *first;
    *first = vectorizer->storage[op->id].kept = kept;
    bytes += distribute_bytes(op);
    count++;
  }
  for (Kept *kept = *first; kept; kept = kept->next)
    kept->slots = int_min(room / int_max(bytes, 1), most_turns(kept));
}

void kept_plan(Vectorizer *vectorizer, const Function *function) {
  Reuse reuse = reuse_new(vectorizer->arena, function, vectorizer->lowering->target);
  FOR_EACH_NESTED_OP (op, function->body) {
    if (op->code != OP_PARALLEL) continue;
    reuse_analyse(&reuse, op);
    parallel_plan(vectorizer, &reuse, op);
  }
}

static Op *lasting_allocate(Builder *builder, const Element *element, int64_t count, bool is_zeroed) {
  Attribute as = ATTRIBUTE(allocation.lasting, true);
  as.allocation.zeroed = is_zeroed;
  return build_op(builder, OP_ALLOCATE, type_pointer(element), OPERANDS(build_i64(builder, count)), as);
}

static int64_t slot_elements(const Kept *kept) {
  return int_round_up(distribute_bytes(kept->distribute), FRAME_ALIGNMENT) /
         element_bytes(kept->distribute->type.element);
}

static int tag_words(const Kept *kept) {
  return kept->scalars.count + BOX_ENDS;
}

// Whether one of the ranges that share the pack has more than `count` iterations. Only speed depends on it,
// so it does not matter if a sum wraps.
static Op *is_shared_by_more_than(Vectorizer *vectorizer, const Kept *kept, int count) {
  Builder *builder = vectorizer->builder;
  Op *is_shared = build_bool(builder, false);
  for (int i = kept->first_range; i < kept->parallel->blocks[0]->arguments.count; i++) {
    Op *const *range = &kept->parallel->operands[3 * (ptrdiff_t)i];
    Op *beyond = sum(builder, vectorize_scalar(vectorizer, range[0]),
                     times(builder, vectorize_scalar(vectorizer, range[2]), count));
    is_shared = build_binary(builder, OP_OR, is_shared,
                             is_below(builder, beyond, vectorize_scalar(vectorizer, range[1])));
  }
  return is_shared;
}

void kept_declare(Vectorizer *vectorizer, const Op *parallel) {
  Builder *builder = vectorizer->builder;
  Kept *kept = vectorizer->storage[parallel->id].kept;
  if (!kept) return;
  Op *words = lasting_allocate(builder, &element_i64, MAX_KEPT, true);
  for (int64_t number = 0; kept; kept = kept->next, number++) {
    kept->filled = build_offset(builder, words, build_i64(builder, number));
    kept->tags = lasting_allocate(builder, &element_i64, kept->slots * tag_words(kept), false);
    kept->memory =
        lasting_allocate(builder, kept->distribute->type.element, kept->slots * slot_elements(kept), false);
    if (vectorizer->lowering->explanation)
      text_print(vectorizer->lowering->explanation,
                 "  a thread keeps up to %" PRId64 " packs of line %d for its next iterations\n", kept->slots,
                 span_location(kept->distribute->span).line);
  }
  for (kept = vectorizer->storage[parallel->id].kept; kept; kept = kept->next) {
    kept->turn = build_variable(builder, type_scalar(&element_i64));
    build_write(builder, kept->turn, NULL, build_i64(builder, 0));
    kept->is_reused = is_shared_by_more_than(vectorizer, kept, 1);
  }
}

static Op *tag_word(Vectorizer *vectorizer, const Kept *kept, Box box, int index) {
  if (index < BOX_ENDS) return index % 2 ? box.axes[index / 2].hi : box.axes[index / 2].lo;
  Builder *builder = vectorizer->builder;
  Op *scalar = vectorize_scalar(vectorizer, kept->scalars.items[index - BOX_ENDS]);
  if (scalar->type.kind == TYPE_POINTER) return build_pointer_bits(builder, scalar);
  const Element *element = scalar->type.element;
  if (element_is_float(element))
    scalar = build_bitcast(builder, scalar, element_integer(ELEMENT_UNSIGNED, element->bits));
  return build_convert(builder, scalar, &element_i64);
}

static Op *tag_offset(Builder *builder, const Kept *kept, int index) {
  return plus(builder, times(builder, kept->slot, tag_words(kept)), index);
}

static Op *word_read(Builder *builder, Op *pointer, Op *offset) {
  return build_read(builder, type_scalar(&element_i64), pointer, offset);
}

static Op *slot_bit(Builder *builder, const Kept *kept) {
  return build_binary(builder, OP_SHL, build_i64(builder, 1), kept->slot);
}

Op *kept_slot_address(Builder *builder, const Kept *kept, Op *slot) {
  return build_offset(builder, kept->memory, times(builder, slot, slot_elements(kept)));
}

Op *kept_pays(Vectorizer *vectorizer, const Kept *kept) {
  Builder *builder = vectorizer->builder;
  Op *has_slot = is_below(builder, word_read(builder, kept->turn, NULL), build_i64(builder, kept->slots));
  return both(builder, has_slot, is_shared_by_more_than(vectorizer, kept, TOO_FEW_SHARERS));
}

// Turns beyond the slots share the last. Without reuse they all share the first, which stays in the cache.
Op *kept_find(Vectorizer *vectorizer, Kept *kept, Box box) {
  Builder *builder = vectorizer->builder;
  Op *turn = word_read(builder, kept->turn, NULL);
  kept->slot = lesser(builder, turn, build_i64(builder, kept->slots - 1));
  build_write(builder, kept->turn, NULL,
              sum(builder, kept->slot, build_convert(builder, kept->is_reused, &element_i64)));

  Op *is_found = build_variable(builder, type_scalar(&element_bool));
  Op *is_filled = build_convert(
      builder, both(builder, word_read(builder, kept->filled, NULL), slot_bit(builder, kept)), &element_bool);
  for (Branch branch = branch_on(builder, is_filled); branch_next(&branch);) {
    Op *is_equal = build_bool(builder, branch.is_taken);
    for (int i = 0; branch.is_taken && i < tag_words(kept); i++)
      is_equal =
          both(builder, is_equal,
               build_binary(builder, OP_EQ, word_read(builder, kept->tags, tag_offset(builder, kept, i)),
                            tag_word(vectorizer, kept, box, i)));
    build_write(builder, is_found, NULL, is_equal);
  }
  kept->is_found = build_read(builder, type_scalar(&element_bool), is_found, NULL);
  return kept_slot_address(builder, kept, kept->slot);
}

void kept_fill(Vectorizer *vectorizer, const Kept *kept, Box box) {
  Builder *builder = vectorizer->builder;
  for (int i = 0; i < tag_words(kept); i++)
    build_write(builder, kept->tags, tag_offset(builder, kept, i), tag_word(vectorizer, kept, box, i));
  build_write(builder, kept->filled, NULL,
              build_binary(builder, OP_OR, word_read(builder, kept->filled, NULL), slot_bit(builder, kept)));
}
