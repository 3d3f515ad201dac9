#include "lower/demand.h"

#include "lower/axes.h"
#include "lower/timeline.h"

enum { MAX_ANTICIPATED = 100 }; // operations that are computed early for one limit

typedef ARRAY(Op *) OpList;

typedef struct Analysis {
  Arena *arena;
  Timeline timeline;
  AxisDemand **demands;
  OpList *writers; // by the id of a local: the statements that write all of it
  OpList pending;
} Analysis;

static const AxisDemand whole = {.is_whole = true};

// Whether `value` is known at `place`, or follows by scalar arithmetic from what is.
static bool is_foreseeable(const Analysis *analysis, const Op *value, const Op *place, int *budget) {
  const int *moment = analysis->timeline.moment;
  if (block_contains(value->parent, place->parent) &&
      (value->code == OP_ARGUMENT || moment[value->id] < moment[place->id]))
    return true;
  if (value->code == OP_LOCAL) return true; // a limit needs only its extents
  if (!op_has(value, TRAIT_PURE) || --*budget < 0) return false;
  for (int i = 0; i < value->operand_count; i++)
    if (type_is_tile(value->operands[i]->type) ||
        !is_foreseeable(analysis, value->operands[i], place, budget))
      return false;
  return true;
}

// Adds a limit, and says whether that changed anything.
static bool demand_add_limit(const Analysis *analysis, const Op *op, AxisDemand *demand, Limit limit) {
  for (int i = 0; i < demand->count; i++)
    if (demand->limits[i].region == limit.region && demand->limits[i].axis == limit.axis) return false;
  int budget = MAX_ANTICIPATED;
  bool is_computed_here = op->code == OP_LOCAL || op->code == OP_DISTRIBUTE;
  if (demand->count == MAX_LIMITS ||
      (is_computed_here && !is_foreseeable(analysis, limit.region, op, &budget)))
    *demand = whole;
  else
    demand->limits[demand->count++] = limit;
  return true;
}

static void demand_add(Analysis *analysis, Op *op, const AxisDemand *axes) {
  if (op->type.rank == 0) return;
  bool changed = !analysis->demands[op->id];
  if (changed) analysis->demands[op->id] = ARENA_ARRAY(analysis->arena, AxisDemand, op->type.rank);
  for (int axis = 0; axis < op->type.rank; axis++) {
    AxisDemand *demand = &analysis->demands[op->id][axis];
    if (axes[axis].is_whole && !demand->is_whole) {
      *demand = whole;
      changed = true;
    }
    for (int i = 0; i < axes[axis].count && !demand->is_whole; i++)
      changed |= demand_add_limit(analysis, op, demand, axes[axis].limits[i]);
  }
  if (changed) ARRAY_PUSH(analysis->arena, &analysis->pending, op);
}

static void demand_whole(Analysis *analysis, Op *op) {
  demand_add(analysis, op, (AxisDemand[MAX_RANK]){whole, whole, whole, whole, whole, whole});
}

static void pass_to_writers(Analysis *analysis, const Op *local, const AxisDemand *axes) {
  const OpList *writers = &analysis->writers[local->id];
  for (int i = 0; i < writers->count; i++) {
    Op *const *operands = writers->items[i]->operands;
    if (op_is_product(writers->items[i])) {
      demand_add(analysis, operands[ROLE_A], (AxisDemand[MAX_RANK]){axes[0], whole});
      demand_add(analysis, operands[ROLE_B], (AxisDemand[MAX_RANK]){whole, axes[1]});
      if (writers->items[i]->code == OP_GEMM_SP)
        demand_add(analysis, operands[OPERAND_CODES], (AxisDemand[MAX_RANK]){axes[0], whole});
      for (int extra = OPERAND_TEAM_VALUES; extra < writers->items[i]->operand_count; extra++)
        demand_whole(analysis, operands[extra]);
    } else {
      demand_add(analysis, operands[1], axes);
    }
  }
}

static void pass_to_operands(Analysis *analysis, const Op *op, const AxisDemand *axes) {
  AxisDemand passed[MAX_RANK] = {whole, whole, whole, whole, whole, whole};
  bool is_scan = op->code == OP_REDUCE || op->code == OP_CUMSUM;
  for (int axis = 0; op->operand_count && axis < op->type.rank; axis++) {
    int source = is_scan && axis == op->as.reduction.axis ? AXIS_MIXED : op_same_axis(op, axis);
    if (source >= 0) passed[source] = axes[axis];
  }
  for (int i = 0; i < op->operand_count; i++)
    if (type_is_tile(op->operands[i]->type) || op->operands[i]->code == OP_LOCAL)
      demand_add(analysis, op->operands[i], passed);
}

// What an operation wants whether or not anything wants its result.
static void demand_seed(Analysis *analysis, Op *op) {
  Op *written = op_written_region(op);
  if (written && written->code == OP_LOCAL) {
    ARRAY_PUSH(analysis->arena, &analysis->writers[written->id], op);
  } else if (written) {
    AxisDemand inside[MAX_RANK] = {0};
    for (int axis = 0; axis < written->type.rank; axis++)
      inside[axis] = (AxisDemand){.count = 1, .limits = {{written, axis}}};
    demand_add(analysis, op->operands[1], inside);
  } else if (op->code == OP_VIEW || op->code == OP_PACK ||
             (op->type.kind == TYPE_VALUE && op->type.rank == 0)) {
    for (int i = 0; i < op->operand_count; i++)
      if (type_is_tile(op->operands[i]->type) || op->operands[i]->code == OP_LOCAL)
        demand_whole(analysis, op->operands[i]);
  }
}

AxisDemand **demand_analyse(Arena *arena, const Function *function) {
  Analysis analysis = {.arena = arena,
                       .timeline = timeline_new(arena, function),
                       .demands = ARENA_ARRAY(arena, AxisDemand *, function->op_count),
                       .writers = ARENA_ARRAY(arena, OpList, function->op_count)};
  FOR_EACH_NESTED_OP (op, function->body) demand_seed(&analysis, op);
  // Demand only grows, and at most a few times on each axis, so this ends soon.
  while (analysis.pending.count) {
    const Op *op = analysis.pending.items[--analysis.pending.count];
    (op->code == OP_LOCAL ? pass_to_writers : pass_to_operands)(&analysis, op, analysis.demands[op->id]);
  }
  return analysis.demands;
}
