// A loop provides the operands of the products in its body where it can. One that does not depend on it is
// staged before it. One that is a plain load, at a place that follows from the loop's variable, gets a ring
// of slots and is copied some iterations ahead:
//
//   start the copies of the first slots - 1 iterations, each a group
//   for each iteration:
//     await its group; barrier             which also ends all reading of the slot before it
//     start the copies for that slot
//     the body
#include "lower/counting.h"
#include "lower/gpu/stage.h"

enum { MAX_FORESEEN = 200 }; // operations

typedef struct Feed {
  Stage *stage; // what the product reads
  Op *slots;
} Feed;

typedef struct Ring {
  Threader *threader;
  const Op *loop;
  ARRAY(Feed) feeds;
  Touches reads; // in starting the copies
  Op *start, *step, *trips;
} Ring;

static bool is_foreseeable(const Op *loop, const Op *op, int *budget) {
  if (op->code == OP_ARGUMENT || !block_contains(loop->blocks[0], op->parent)) return true;
  if (!op_has(op, TRAIT_PURE) || --*budget < 0) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (type_is_tile(op->operands[i]->type) || !is_foreseeable(loop, op->operands[i], budget)) return false;
  return true;
}

static bool can_copy_ahead(const Threader *threader, const Op *loop, const Op *tile) {
  const Op *load = tile_copied_load(threader, tile);
  const Timeline *timeline = &threader->timeline;
  int budget = MAX_FORESEEN;
  return load && is_foreseeable(loop, load->operands[0], &budget) &&
         is_foreseeable(loop, load->operands[1], &budget) &&
         !timeline_disturbs(timeline, load->operands[0], timeline->moment[loop->id], timeline->end[loop->id]);
}

// Lets what follows from the loop's variable be computed for this iteration, before the body is.
static void ring_bind(const Ring *ring, Op *iteration) {
  Vectorizer *vectorizer = &ring->threader->vectorizer;
  const Block *body = ring->loop->blocks[0];
  vectorizer->rewriter->values[body->arguments.items[0]->id] =
      sum(vectorizer->builder, ring->start, product_of(vectorizer->builder, iteration, ring->step));
  FOR_EACH_OP (op, body)
    if (op->code == OP_BUFFER && is_foreseeable(ring->loop, op, &(int){MAX_FORESEEN}))
      storage_declare(vectorizer, op);
}

static void operand_provide(Ring *ring, const Op *gemm, int fragment) {
  Threader *threader = ring->threader;
  Arena *arena = threader->vectorizer.arena;
  const Op *tile = product_operand(gemm, fragment);
  bool is_invariant = !block_contains(ring->loop->blocks[0], tile->parent);
  if (!is_invariant && !can_copy_ahead(threader, ring->loop, tile)) return;
  ring_bind(ring, build_i64(threader->builder, 0));
  Stage *stage = ARENA_NEW(arena, Stage);
  *stage = stage_plan(threader, gemm, fragment);
  threader->staged[gemm->id][fragment] = stage;
  threader->has_slots = true;
  if (is_invariant) {
    stages_provide(threader, &stage, 1);
    return;
  }
  Op *slots = shared_allocate(threader, tile, stage->element, stage_count(stage) * threader->slots);
  ARRAY_PUSH(arena, &ring->feeds, (Feed){stage, slots});
  ring->reads |= touches_of_reading(threader, tile);
}

static void ring_turn_to(const Ring *ring, Op *slot) {
  Builder *builder = ring->threader->builder;
  for (int i = 0; i < ring->feeds.count; i++) {
    Feed feed = ring->feeds.items[i];
    Op *offset =
        build_with(builder, OP_MUL, build_convert(builder, slot, &element_u32), stage_count(feed.stage));
    feed.stage->pointer = build_offset(builder, feed.slots, build_convert(builder, offset, &element_i64));
  }
}

// Past the last iteration the group is empty, which keeps the count of groups simple.
static void ring_fill(const Ring *ring, Op *iteration, Op *slot) {
  Builder *builder = ring->threader->builder;
  build_if(builder, is_below(builder, iteration, ring->trips));
  ring_bind(ring, iteration);
  ring_turn_to(ring, slot);
  for (int i = 0; i < ring->feeds.count; i++) stage_fill(ring->threader, ring->feeds.items[i].stage);
  builder_leave(builder);
  build_op(builder, OP_COMMIT, (Type){0}, 0, NULL, PLAIN);
}

static void ring_run(const Ring *ring) {
  Threader *threader = ring->threader;
  Builder *builder = threader->builder;
  int ahead = threader->slots - 1;
  Op *zero = build_i64(builder, 0);
  threader_touch(threader, WRITES_SHARED | ring->reads);
  Op *early = build_counted_for(builder, zero, build_i64(builder, ahead), 1);
  ring_fill(ring, early, early);
  builder_leave(builder);

  Type number = type_scalar(&element_u32);
  Op *latest = build_variable(builder, number);
  build_write(builder, latest, NULL, build_u32(builder, ahead));
  Op *iteration = build_counted_for(builder, zero, ring->trips, 1);
  Op *spent = build_read(builder, number, latest, NULL);
  Op *slot = build_select(builder, build_with(builder, OP_EQ, spent, ahead), build_u32(builder, 0),
                          build_with(builder, OP_ADD, spent, 1));
  build_write(builder, latest, NULL, slot);
  build_op(builder, OP_AWAIT, (Type){0}, 0, NULL, ATTRIBUTE(groups, ahead - 1));
  threader_barrier(threader);
  threader_touch(threader, ring->reads);
  ring_fill(ring, plus(builder, iteration, ahead), spent);
  ring_bind(ring, iteration);
  ring_turn_to(ring, slot);
  rewrite_block(threader->vectorizer.rewriter, ring->loop->blocks[0]);
  builder_leave(builder);
  // A `break` leaves copies under way.
  build_op(builder, OP_AWAIT, (Type){0}, 0, NULL, ATTRIBUTE(groups, 0));
}

void threads_loop(Threader *threader, Op *loop) {
  Rewriter *rewriter = threader->vectorizer.rewriter;
  Ring ring = {.threader = threader,
               .loop = loop,
               .start = rewrite_operand(rewriter, loop, 0),
               .step = rewrite_operand(rewriter, loop, 2)};
  FOR_EACH_OP (op, loop->blocks[0])
    for (int i = 0;
         threader->slots > 1 && op_is_product(op) && i < intrinsic_fragment_count(op->as.product->intrinsic);
         i++)
      if (i != ROLE_C) operand_provide(&ring, op, i);

  // An iteration may follow any part of another, and so may what comes after the loop.
  Touches touches = threader->pending | touches_within(threader, loop->blocks[0]);
  if (ring.feeds.count) {
    ring.trips =
        build_trip_count(threader->builder, ring.start, rewrite_operand(rewriter, loop, 1), ring.step);
    ring_run(&ring);
  } else {
    threader->pending = touches;
    rewrite_copy(rewriter, loop);
  }
  threader->pending = touches;
}
