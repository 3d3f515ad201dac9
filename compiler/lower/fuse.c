// Fusion by default: a tile is a recipe, followed element by element inside the loop that stores, packs
// or reduces it. This pass finds the tiles for which that would be wrong or wasteful, and stores each to
// a local where it is defined. After it, any tile can be evaluated at any of its uses.
#include "lower/passes.h"

#include "ir/formula.h"
#include "ir/rewrite.h"
#include "lower/axes.h"
#include "lower/timeline.h"
#include "support/integers.h"

enum {
  MAX_RECIPE = 200, // operations, counted as a tree
  CHEAP = 2,        // work that is done again rather than stored
  COSTLY = 8,       // a division or a math function
};

// What is known of a tile and of the loops that will evaluate it.
typedef struct Tile {
  int size, cost, uses;
  bool is_stored;

  const Op *reader; // the last statement that evaluates it
  int until;        // the moment up to which its sources must not change
  bool is_shared;   // by several statements
  bool is_repeated; // in a loop, or under a broadcast
  bool is_moved;    // some element is read for another position than its own
} Tile;

typedef struct Fuser {
  Timeline timeline;
  Tile *tiles; // by id
} Fuser;

static bool is_recipe(const Op *op) {
  return type_is_tile(op->type) && op->code != OP_DISTRIBUTE;
}

static bool needs_memory(const Op *op) {
  return op->code == OP_REDUCE || op->code == OP_CUMSUM || op->code == OP_CONSTANT_TILE ||
         (op->code == OP_LOAD && op->as.distribution);
}

static int own_cost(const Op *op) {
  if (op->code == OP_APPLY) return op_calls_c(op) ? COSTLY : (int)int_min(op->as.formula->operations, COSTLY);
  if (op->code == OP_MATH || op->code == OP_DIV || op->code == OP_MOD || op->code == OP_SQRT) return COSTLY;
  return op_has(op, TRAIT_ELEMENTWISE) && op->code != OP_CONVERT && op->code != OP_BITCAST;
}

static void measure(Fuser *fuser, const Op *op) {
  Tile *tile = &fuser->tiles[op->id];
  tile->size = 1;
  tile->cost = own_cost(op);
  for (int i = 0; i < op->operand_count; i++) {
    Tile *operand = &fuser->tiles[op->operands[i]->id];
    if (!is_recipe(op->operands[i])) continue;
    operand->is_stored |= op_needs_dense_operand(op);
    if (operand->is_stored) continue;
    tile->size += operand->size;
    // An operand that is likely to be stored for its own sake costs its users nothing.
    if (op->code != OP_BROADCAST && (operand->uses == 1 || operand->cost <= CHEAP))
      tile->cost += operand->cost;
  }
  tile->is_stored = needs_memory(op) || tile->size > MAX_RECIPE;
}

// Whether two regions name the same positions, each of them once.
static bool same_positions(const Op *a, const Op *b) {
  for (; a->code == OP_VIEW && b->code == OP_VIEW; a = a->operands[0], b = b->operands[0]) {
    if (a->operands[0]->type.rank != b->operands[0]->type.rank) return false;
    for (int axis = 0; axis < a->operands[0]->type.rank; axis++) {
      Subscript first = view_subscript(a, axis);
      Subscript second = view_subscript(b, axis);
      if (first.kind != second.kind || first.start != second.start || first.step != second.step) return false;
      if (first.kind == SUBSCRIPT_GATHER ||
          (first.step && (!op_is_integer(first.step, NULL) || op_equals(first.step, 0))))
        return false;
    }
  }
  return a->code != OP_VIEW && b->code != OP_VIEW;
}

static bool sources_change(const Fuser *fuser, const Op *load) {
  const Tile *tile = &fuser->tiles[load->id];
  const Timeline *timeline = &fuser->timeline;
  Op *region = load->operands[0];
  if (timeline_disturbs(timeline, region, timeline->moment[load->id], tile->until)) return true;
  // A statement may overwrite what it reads, if it reads each element just before it writes it.
  int reading = timeline->moment[tile->reader->id];
  return timeline_disturbs(timeline, region, reading, reading + 1) &&
         (tile->is_moved || !same_positions(region, op_written_region(tile->reader)));
}

static bool should_store(const Fuser *fuser, const Op *op) {
  const Tile *tile = &fuser->tiles[op->id];
  if (op->code == OP_LOAD || op->code == OP_INSIDE) return sources_change(fuser, op);
  return tile->cost > (tile->is_repeated ? 0 : tile->is_shared ? CHEAP : INT32_MAX);
}

// Tells the operands of `op` when and how they are evaluated.
static void inform_operands(Fuser *fuser, const Op *op) {
  const Timeline *timeline = &fuser->timeline;
  Tile use = fuser->tiles[op->id];
  if (!is_recipe(op) || use.is_stored) use = (Tile){.reader = op, .until = timeline->moment[op->id]};
  use.is_repeated |= op->code == OP_BROADCAST;
  use.is_moved |= op_is_rearrangement(op) || op->code == OP_REPACK || op_is_product(op);
  for (int i = 0; i < op->operand_count; i++) {
    if (!is_recipe(op->operands[i])) continue;
    Tile *operand = &fuser->tiles[op->operands[i]->id];
    const Op *loop = loop_between(op->operands[i], op);
    int until = loop && timeline->end[loop->id] > use.until ? timeline->end[loop->id] : use.until;
    // A thin product runs instead of the other one that reads its operands.
    operand->is_shared |= use.is_shared || (operand->reader && operand->reader != use.reader &&
                                            use.reader->code != OP_GEMM_THIN);
    operand->is_repeated |= use.is_repeated || loop;
    operand->is_moved |= use.is_moved;
    if (until > operand->until) operand->until = until;
    if (!operand->reader || timeline->moment[use.reader->id] > timeline->moment[operand->reader->id])
      operand->reader = use.reader;
  }
}

// Backwards, so that every use of a tile is decided before the tile.
static void decide(Fuser *fuser, const Block *block) {
  FOR_EACH_OP_BACKWARD (op, block) {
    for (int i = 1; i >= 0; i--)
      if (op->blocks[i]) decide(fuser, op->blocks[i]);
    if (is_recipe(op)) fuser->tiles[op->id].is_stored |= should_store(fuser, op);
    inform_operands(fuser, op);
  }
}

static Op *fuse_op(Rewriter *rewriter, Op *op) {
  const Fuser *fuser = rewriter->state;
  Op *value = rewrite_copy(rewriter, op);
  if (!is_recipe(op) || !fuser->tiles[op->id].is_stored) return value;
  Op *local = build_local(&rewriter->builder, op->type, op->name);
  build_store(&rewriter->builder, local, value);
  return build_load(&rewriter->builder, local, NULL);
}

const Function *pass_fuse(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  Fuser fuser = {timeline_new(arena, function), ARENA_ARRAY(arena, Tile, function->op_count)};
  FOR_EACH_NESTED_OP (op, function->body)
    for (int i = 0; i < op->operand_count; i++) fuser.tiles[op->operands[i]->id].uses++;
  FOR_EACH_NESTED_OP (op, function->body)
    if (is_recipe(op)) measure(&fuser, op);
  decide(&fuser, function->body);
  return function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, fuse_op, &fuser);
}
