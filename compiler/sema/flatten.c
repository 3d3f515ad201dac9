// Both sides of an `if` run, loops are unrolled, and a `var` is the latest value chosen for it. A subscript
// of a constant tile becomes an OP_LOOKUP. None of this can change a result, because no operation can fail.
#include "sema/flatten.h"

#include "ir/formula.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <string.h>

enum { MAX_STEPS = 8 * MAX_FORMULA_OPERATIONS, MAX_TABLE_ENTRIES = 1 << 16 };

typedef struct Flattener {
  Builder *builder;
  Op **values;       // by id; of a scalar local, what it holds
  const Op **tables; // by the id of a local: the constant tile that it holds
  Op *running;       // no `break` has left the innermost loop
  int steps;
  bool has_failed;
} Flattener;

static void flatten_block(Flattener *flattener, const Block *block, Op *active);

static void refuse(Flattener *flattener, const Op *op, const char *reason) {
  if (!flattener->has_failed)
    diagnostic_error(flattener->builder->context, op->span, "a datatype's fn %s", reason);
  flattener->has_failed = true;
}

static void refuse_operation(Flattener *flattener, const Op *op) {
  refuse(flattener, op, "can use only scalars, and single elements of constant tiles of rank 1");
}

static Op *operand_of(const Flattener *flattener, const Op *op, int index) {
  return flattener->values[op->operands[index]->id];
}

static void flatten_for(Flattener *flattener, const Op *loop, Op *active) {
  Builder *builder = flattener->builder;
  int64_t range[3] = {0};
  for (int i = 0; i < COUNT_OF(range); i++)
    if (!op_is_integer(operand_of(flattener, loop, i), &range[i]))
      refuse(flattener, loop, "can loop only over a constant range; 'break' may leave it early");
  Op *outer = flattener->running;
  active = build_binary(builder, OP_AND, active, outer);
  flattener->running = build_bool(builder, true);
  for (Bound i = range[0]; i < range[1] && range[2] > 0 && loop->blocks[0]->first && !flattener->has_failed;
       i += range[2]) {
    flattener->values[loop->blocks[0]->arguments.items[0]->id] = build_i64(builder, (int64_t)i);
    flatten_block(flattener, loop->blocks[0], active);
  }
  flattener->running = outer;
}

static void flatten_store(Flattener *flattener, const Op *store, Op *active) {
  Builder *builder = flattener->builder;
  const Op *local = store->operands[0];
  const Op *value = store->operands[1];
  if (local->code == OP_LOCAL && local->type.rank == 0) {
    Op **held = &flattener->values[local->id];
    Op *applies = build_binary(builder, OP_AND, active, flattener->running);
    *held = *held ? build_select(builder, applies, flattener->values[value->id], *held)
                  : flattener->values[value->id];
  } else if (local->code == OP_LOCAL && value->code == OP_CONSTANT_TILE && value->type.rank == 1 &&
             value->type.extents[0] <= MAX_TABLE_ENTRIES && !flattener->tables[local->id]) {
    flattener->tables[local->id] = value;
  } else {
    refuse_operation(flattener, store);
  }
}

static Op *flatten_lookup(Builder *builder, const Op *tile, Op *position, Op *pad) {
  int64_t count = tile->type.extents[0];
  Attribute as = ATTRIBUTE(table.count, (int)int_power_of_two_above(count));
  uint64_t *entries = ARENA_ARRAY(&builder->context->arena, uint64_t, as.table.count);
  memcpy(entries, tile->as.elements, (size_t)count * sizeof *entries);
  as.table.entries = entries;
  Op *found =
      build_op(builder, OP_LOOKUP, pad->type, OPERANDS(build_convert(builder, position, &element_u32)), as);
  Op *is_inside = build_binary(builder, OP_LT, build_convert(builder, position, &element_u64),
                               build_constant(builder, type_scalar(&element_u64), (uint64_t)count));
  return build_select(builder, is_inside, found, pad);
}

static Op *flatten_load(Flattener *flattener, const Op *load) {
  const Op *region = load->operands[0];
  if (load->type.rank == 0 && region->code == OP_LOCAL) return flattener->values[region->id];
  if (load->type.rank == 0 && flattener->tables[region->operands[0]->id])
    return flatten_lookup(flattener->builder, flattener->tables[region->operands[0]->id],
                          operand_of(flattener, region, 1), operand_of(flattener, load, 1));
  refuse_operation(flattener, load);
  return NULL;
}

static Op *flatten_scalar(Flattener *flattener, const Op *op) {
  if (op->type.rank || (op->code != OP_CONSTANT && !op_has(op, TRAIT_ELEMENTWISE))) {
    refuse_operation(flattener, op);
    return NULL;
  }
  Op *operands[MAX_FORMULA_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = operand_of(flattener, op, i);
  return build_op(flattener->builder, op->code, op->type, op->operand_count, operands, op->as);
}

static Op *flatten_op(Flattener *flattener, const Op *op, Op *active) {
  Builder *builder = flattener->builder;
  switch (op->code) {
  case OP_LOCAL: flattener->tables[op->id] = NULL; return NULL;
  case OP_CONSTANT_TILE:
  case OP_VIEW: return NULL;
  case OP_LOAD: return flatten_load(flattener, op);
  case OP_STORE: flatten_store(flattener, op, active); return NULL;
  case OP_FOR: flatten_for(flattener, op, active); return NULL;
  case OP_RETURN: return operand_of(flattener, op, 0);
  case OP_BREAK:
    flattener->running =
        build_binary(builder, OP_AND, flattener->running, build_unary(builder, OP_NOT, active));
    return NULL;
  case OP_IF: {
    Op *condition = operand_of(flattener, op, 0);
    flatten_block(flattener, op->blocks[0], build_binary(builder, OP_AND, active, condition));
    flatten_block(flattener, op->blocks[1],
                  build_binary(builder, OP_AND, active, build_unary(builder, OP_NOT, condition)));
    return NULL;
  }
  default: return flatten_scalar(flattener, op);
  }
}

static void flatten_block(Flattener *flattener, const Block *block, Op *active) {
  enum { ROOM_TO_FINISH = 64 };
  FOR_EACH_OP (op, block) {
    if (++flattener->steps > MAX_STEPS ||
        flattener->builder->function->op_count > MAX_FORMULA_OPERATIONS - ROOM_TO_FINISH)
      refuse(flattener, op, "expands to more than the limit of 2^13 operations");
    if (flattener->has_failed) return;
    flattener->values[op->id] = flatten_op(flattener, op, active);
  }
}

Op *routine_flatten(Builder *builder, const Function *routine, Op *const *arguments) {
  Arena *arena = &builder->context->arena;
  Flattener flattener = {.builder = builder,
                         .values = ARENA_ARRAY(arena, Op *, routine->op_count),
                         .tables = ARENA_ARRAY(arena, const Op *, routine->op_count),
                         .running = build_bool(builder, true)};
  for (int i = 0; i < routine->body->arguments.count; i++)
    flattener.values[routine->body->arguments.items[i]->id] = arguments[i];
  flatten_block(&flattener, routine->body, flattener.running);
  return flattener.has_failed ? NULL : flattener.values[routine->body->last->id];
}
