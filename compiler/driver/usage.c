// Uses flow backward from where they arise: to operands, and through memory to all that is stored
// there, until nothing changes.
#include "driver/usage.h"

#include "support/integers.h"

typedef struct Flow {
  Usage *usages; // by operation
  bool changed;
} Flow;

static void flow_add(Flow *flow, const Op *op, Usage more) {
  Usage *usage = &flow->usages[op->id];
  flow->changed |= (more.uses & ~usage->uses) || more.tile > usage->tile || (more.extent && !usage->extent);
  *usage = (Usage){usage->uses | more.uses, int_max(usage->tile, more.tile),
                   usage->extent ? usage->extent : more.extent};
}

static void flow_add_operands(Flow *flow, const Op *op, int begin, int end, Usage more) {
  for (int i = begin; i < end; i++) flow_add(flow, op->operands[i], more);
}

static void flow_ranges(Flow *flow, const Op *loop) {
  for (int i = 0; i < loop->operand_count; i += 3) {
    int64_t step;
    if (!op_is_integer(loop->operands[i + 2], &step) || step == 1) step = 0;
    const Op *extent = flow->usages[loop->blocks[0]->arguments.items[i / 3]->id].extent;
    flow_add_operands(flow, loop, i, i + 3, (Usage){.uses = USE_BOUND, .extent = extent});
    flow_add(flow, loop->operands[i + 1], (Usage){.tile = step});
  }
}

static void flow_view(Flow *flow, const Op *view) {
  Usage own = flow->usages[view->id];
  const Op *parent = view->operands[0];
  flow_add(flow, parent, own);
  unsigned destination = own.uses & (USE_WRITTEN | USE_DESTINATION) ? USE_DESTINATION : 0;
  flow_add_operands(flow, view, 1, view->operand_count, (Usage){.uses = USE_POSITION | destination});
  for (int axis = 0; parent->code == OP_BUFFER && axis < parent->type.rank; axis++)
    flow_add(flow, view_subscript(view, axis).start, (Usage){.extent = parent->operands[1 + axis]});
}

static void flow_store(Flow *flow, const Op *store) {
  flow_add(flow, store->operands[0], (Usage){.uses = USE_WRITTEN});
  Usage contents = flow->usages[region_root(store->operands[0])->id];
  contents.uses &= ~(unsigned)USE_WRITTEN;
  flow_add(flow, store->operands[1], contents);
}

static void flow_step(Flow *flow, const Op *op) {
  Usage own = flow->usages[op->id];
  int count = op->operand_count, rank = op->type.rank;
  switch (op->code) {
  case OP_BUFFER:
    flow_add(flow, op->operands[0], own);
    flow_add_operands(flow, op, 1, 1 + rank, (Usage){.uses = USE_EXTENT});
    flow_add_operands(flow, op, 1 + rank, count, (Usage){.uses = USE_STRIDE});
    break;
  case OP_SCRATCH: flow_add_operands(flow, op, 0, count, (Usage){.uses = USE_EXTENT}); break;
  case OP_FOR:
  case OP_PARALLEL: flow_ranges(flow, op); break;
  case OP_VIEW: flow_view(flow, op); break;
  case OP_GEMM: flow_add(flow, op->operands[ROLE_C], (Usage){.uses = USE_WRITTEN}); break;
  case OP_GEMM_SP:
    flow_add(flow, op->operands[ROLE_C], (Usage){.uses = USE_WRITTEN});
    flow_add(flow, op->operands[OPERAND_CODES], (Usage){.uses = USE_CODES});
    break;
  case OP_STORE: flow_store(flow, op); break;
  default: flow_add_operands(flow, op, 0, count, own);
  }
}

const Usage *kernel_usages(Arena *arena, const Function *kernel) {
  ARRAY(const Op *) ops = {0};
  FOR_EACH_NESTED_OP (op, kernel->body) ARRAY_PUSH(arena, &ops, op);
  Flow flow = {.usages = ARENA_ARRAY(arena, Usage, kernel->op_count)};
  do {
    flow.changed = false;
    for (int i = ops.count - 1; i >= 0; i--) flow_step(&flow, ops.items[i]);
  } while (flow.changed);

  const Block *body = kernel->body;
  Usage *usages = ARENA_ARRAY(arena, Usage, body->arguments.count);
  for (int i = 0; i < body->arguments.count; i++) usages[i] = flow.usages[body->arguments.items[i]->id];
  return usages;
}
