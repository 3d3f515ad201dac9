// Takes bounds checks out of a loop that walks a list, such as a sparse row. Its statements are so small
// that checks would be most of its work, so it gets versions.
//
// One test before the loop covers the checks that do not change and those on the loop's own variable. If
// it holds, only checks on what the loop reads are left. If not, the loop is at an edge: it takes no
// shortcuts, and without their branches the builder can hoist its masks.
#include "lower/passes.h"

#include "lower/indirect.h"

enum {
  MAX_COPIED_OPERATIONS = 600,
  CACHES_OF_ROWS = 2, // up to here, hits are too common to repay a prefetch
};

typedef enum { VERSION_NONE, VERSION_INTERIOR, VERSION_EDGE } Version;

typedef struct Versioning {
  const Target *target;
  Version version; // of the loop that is being copied
  const Op *loop;
  const Op *prefetched; // the shortcut whose rows this copy prefetches, or null
  bool *is_covered;     // by the id of a check
} Versioning;

static bool steps_with(const Op *loop, const Op *op);

static int side_that_steps(const Op *loop, const Op *op) {
  for (int side = 0; side < 2; side++)
    if (loop_leaves_alone(loop, op->operands[1 - side]) && steps_with(loop, op->operands[side])) return side;
  return -1;
}

// Whether `op` is the loop's variable plus an invariant, modulo 2^64.
static bool steps_with(const Op *loop, const Op *op) {
  if (op->code == OP_ADD) return side_that_steps(loop, op) >= 0;
  if (op->code != OP_CONVERT) return op == loop_variable(loop);
  return element_is_integer(op->type.element) && op->type.element->bits == 64 &&
         steps_with(loop, op->operands[0]);
}

static bool bounds_the_variable(const Op *loop, const Op *check) {
  return (check->code == OP_LT || check->code == OP_LE) && side_that_steps(loop, check) >= 0;
}

// A stepping value, or a bound on one, where the loop's variable is `position`.
static Op *value_at(Rewriter *rewriter, const Op *loop, const Op *op, Op *position) {
  if (op == loop_variable(loop)) return position;
  if (loop_leaves_alone(loop, op)) return rewrite_value(rewriter, op);
  Op *operands[2] = {0};
  for (int i = 0; i < op->operand_count; i++)
    operands[i] = value_at(rewriter, loop, op->operands[i], position);
  return build_op(&rewriter->builder, op->code, op->type, op->operand_count, operands, op->as);
}

// A bound holds throughout if it holds at the nearer end, and the value does not wrap on the way there.
static Op *holds_throughout(Rewriter *rewriter, const Op *loop, const Op *check) {
  Builder *builder = &rewriter->builder;
  Op *first = rewrite_operand(rewriter, loop, 0);
  Op *last = build_binary(builder, OP_ADD, rewrite_operand(rewriter, loop, 1), build_i64(builder, -1));
  int side = side_that_steps(loop, check);
  const Op *value = check->operands[side];
  Op *rises = build_binary(builder, OP_LE, value_at(rewriter, loop, value, first),
                           value_at(rewriter, loop, value, last));
  return build_binary(builder, OP_AND, rises, value_at(rewriter, loop, check, side ? first : last));
}

// Adds to `test` the parts of a check that can be made before the loop.
static Op *check_cover(Rewriter *rewriter, const Op *check, Op *test) {
  Versioning *versioning = rewriter->state;
  const Op *loop = versioning->loop;
  if (versioning->is_covered[check->id]) return test;
  if (check->code == OP_AND && !loop_leaves_alone(loop, check))
    return check_cover(rewriter, check->operands[1], check_cover(rewriter, check->operands[0], test));
  if (!loop_leaves_alone(loop, check) && !bounds_the_variable(loop, check)) return test;
  versioning->is_covered[check->id] = true;
  Op *holds = loop_leaves_alone(loop, check) ? rewrite_value(rewriter, check)
                                             : holds_throughout(rewriter, loop, check);
  return build_binary(&rewriter->builder, OP_AND, test, holds);
}

static bool op_is_shortcut(const Op *op) {
  return op->code == OP_IF && op->as.is_shortcut;
}

// The mask of a scalar read or the condition of a shortcut, or null.
static const Op *op_check(const Op *op) {
  if (op_is_shortcut(op)) return op->operands[0];
  return op->code == OP_READ && op->operand_count > 2 && !op->type.rank ? op->operands[2] : NULL;
}

static bool walks_a_list(const Op *loop) {
  int operations = 0;
  bool reads_list = false;
  FOR_EACH_NESTED_OP (op, loop->blocks[0]) {
    if (op->code == OP_FOR || ++operations > MAX_COPIED_OPERATIONS) return false;
    reads_list |= op->code == OP_READ && op_check(op) && steps_with(loop, op->operands[1]);
  }
  return reads_list;
}

// Its first block is for the failure, which LLVM is told is rare so that it keeps registers for the other.
static Op *branch_on_failure(Builder *builder, Op *check) {
  return build_op(builder, OP_IF, (Type){0}, OPERANDS(build_unary(builder, OP_NOT, check)),
                  ATTRIBUTE(is_rare, true));
}

// The bound that a check puts on a value from the list, or null.
static const Op *check_row_count(const Versioning *versioning, const Op *check) {
  if (versioning->is_covered[check->id]) return NULL;
  if (check->code == OP_LT)
    return loop_leaves_alone(versioning->loop, check->operands[1]) ? check->operands[1] : NULL;
  const Op *count = NULL;
  for (int i = 0; check->code == OP_AND && !count && i < 2; i++)
    count = check_row_count(versioning, check->operands[i]);
  return count;
}

// Prefetches slow down a loop whose rows are in the cache, so they go in a copy of their own.
static void interior_loop_copy(Rewriter *rewriter, Op *loop) {
  Versioning *versioning = rewriter->state;
  Builder *builder = &rewriter->builder;
  FOR_EACH_OP (op, loop->blocks[0]) {
    const Op *rows = op_is_shortcut(op) ? check_row_count(versioning, op_check(op)) : NULL;
    int64_t row_bytes = rows ? indirect_row_bytes(loop, op) : 0;
    if (!row_bytes) continue;
    Op *cached_rows =
        build_integer(builder, rows->type, CACHES_OF_ROWS * versioning->target->l2_bytes / row_bytes);
    build_if(builder, build_binary(builder, OP_LT, cached_rows, rewrite_value(rewriter, rows)));
    versioning->prefetched = op;
    rewrite_copy(rewriter, loop);
    versioning->prefetched = NULL;
    build_else(builder);
    rewrite_copy(rewriter, loop);
    builder_leave(builder);
    return;
  }
  rewrite_copy(rewriter, loop);
}

static void loop_version(Rewriter *rewriter, Op *loop) {
  Versioning *versioning = rewriter->state;
  Builder *builder = &rewriter->builder;
  versioning->loop = loop;
  Op *test = build_bool(builder, true);
  FOR_EACH_NESTED_OP (op, loop->blocks[0]) {
    if (op_check(op)) test = check_cover(rewriter, op_check(op), test);
    if (read_is_indirect(loop, op)) indirect_first_row(rewriter, loop, op);
  }

  Op *branch = branch_on_failure(builder, test);
  for (int side = 0; side < 2; side++) {
    builder_enter(builder, branch->blocks[side]);
    versioning->version = side ? VERSION_INTERIOR : VERSION_EDGE;
    if (side)
      interior_loop_copy(rewriter, loop);
    else
      rewrite_copy(rewriter, loop);
  }
  builder_leave(builder);
  versioning->version = VERSION_NONE;

  FOR_EACH_NESTED_OP (op, loop->blocks[0])
    for (int i = 0; i < op->operand_count; i++) versioning->is_covered[op->operands[i]->id] = false;
}

static Op *check_left(Rewriter *rewriter, const Op *check) {
  const Versioning *versioning = rewriter->state;
  return versioning->is_covered[check->id] ? build_bool(&rewriter->builder, true)
                                           : rewrite_value(rewriter, check);
}

// The masks there are known to be false. If they were not told, the check would be kept in a register.
static void failure_copy(Rewriter *rewriter, const Block *block, Op *failed) {
  const Block *body = ((const Versioning *)rewriter->state)->loop->blocks[0];
  Arena *arena = &rewriter->builder.context->arena;
  ARRAY(Op **) uses = {0};
  for (const Op *op = body->first; op != block->owner; op = op_following(op, body))
    if (rewrite_value(rewriter, op) == failed) ARRAY_PUSH(arena, &uses, &rewriter->values[op->id]);
  for (int i = 0; i < uses.count; i++) *uses.items[i] = build_bool(&rewriter->builder, false);
  rewrite_block(rewriter, block);
  for (int i = 0; i < uses.count; i++) *uses.items[i] = failed;
}

static void shortcut_copy(Rewriter *rewriter, const Op *shortcut) {
  const Versioning *versioning = rewriter->state;
  Builder *builder = &rewriter->builder;
  Op *left = check_left(rewriter, op_check(shortcut));
  if (op_equals(left, 1)) {
    rewrite_block(rewriter, shortcut->blocks[0]);
    return;
  }
  if (shortcut == versioning->prefetched) indirect_prefetch(rewriter, versioning->loop, shortcut);
  builder_enter(builder, branch_on_failure(builder, left)->blocks[0]);
  failure_copy(rewriter, shortcut->blocks[1], left);
  build_else(builder);
  rewrite_block(rewriter, shortcut->blocks[0]);
  builder_leave(builder);
}

static Op *interior_copy(Rewriter *rewriter, Op *op) {
  const Versioning *versioning = rewriter->state;
  Builder *builder = &rewriter->builder;
  if (op->code == OP_AND && type_equal(op->type, type_scalar(&element_bool))) {
    Op *first = check_left(rewriter, op->operands[0]);
    return build_binary(builder, OP_AND, first, check_left(rewriter, op->operands[1]));
  }
  if (read_is_indirect(versioning->loop, op)) return indirect_read_copy(rewriter, versioning->loop, op);
  if (op->code == OP_READ && op_check(op) && op_equals(check_left(rewriter, op_check(op)), 1))
    return build_read(builder, op->type, rewrite_operand(rewriter, op, 0), rewrite_operand(rewriter, op, 1));
  if (!op_is_shortcut(op)) return rewrite_copy(rewriter, op);
  shortcut_copy(rewriter, op);
  return NULL;
}

static Op *version_op(Rewriter *rewriter, Op *op) {
  const Versioning *versioning = rewriter->state;
  if (versioning->version == VERSION_INTERIOR) return interior_copy(rewriter, op);
  if (versioning->version == VERSION_EDGE && op_is_shortcut(op))
    rewrite_block(rewriter, op->blocks[1]);
  else if (op->code == OP_FOR && walks_a_list(op))
    loop_version(rewriter, op);
  else
    return rewrite_copy(rewriter, op);
  return NULL;
}

const Function *pass_version(Lowering *lowering, const Function *function) {
  bool is_needed = false;
  FOR_EACH_NESTED_OP (op, function->body) is_needed |= op->code == OP_FOR && walks_a_list(op);
  if (!is_needed) return function;
  Versioning versioning = {.target = lowering->target,
                           .is_covered = ARENA_ARRAY(&lowering->context->arena, bool, function->op_count)};
  return function_rewrite(lowering->context, function, LEVEL_LOOP, version_op, &versioning);
}
