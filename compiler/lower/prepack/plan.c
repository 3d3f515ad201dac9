// One walk forwards finds what is known ahead. One walk backwards, from the kernel's effects, stops at the
// first value on each path that deserves a slot: one that is no larger than the data that it comes from,
// so that narrow data stays narrow, and that does not make the block much larger than the buffers.
#include "lower/prepack/plan.h"

#include "lower/counting.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <limits.h>

enum {
  MAX_RECIPE = 400,      // operations on tiles, counted as a tree
  MAX_DEPTH = 400,       // of any operations
  SAMPLE_SIZE = 1 << 16, // growth is judged with every size at this value
  CACHE_LINE_BYTES = 64,
  NEGLIGIBLE_SHARE = 32, // alignment may waste one byte in this many
};

typedef struct Facts {
  bool is_ahead, reads_packed, is_check;
  Loops loops;
  int uses, size, depth;
  double share; // the bytes of packed data that it alone stands for
  Op *sample;   // its value at the sample size, if it is a scalar that follows from the sizes
} Facts;

typedef struct Planner {
  Context *context;
  Plan *plan;
  Facts *facts;    // by id
  Builder sampler; // is given constants only, and so folds everything
  double room;     // the bytes that slots may still take at the sample size
  Map groups;      // by loops
} Planner;

static Facts *facts_of(const Planner *planner, const Op *op) {
  return &planner->facts[op->id];
}

Holding holding_of(const Op *op) {
  return op->code == OP_DISTRIBUTE ? (Holding){op->operands[0], op->as.distribution, false}
                                   : (Holding){op, NULL, false};
}

Holding holding_of_operand(Holding holding, int index) {
  holding.is_transposed ^= holding.value->code == OP_TRANSPOSE;
  holding.value = holding.value->operands[index];
  return holding;
}

Type holding_type(Holding holding) {
  Type type = holding.value->type;
  for (int axis = 0; holding.is_transposed && axis < 2; axis++)
    type.extents[axis] = holding.value->type.extents[1 - axis];
  return type;
}

static int64_t value_bytes(const Op *op) {
  return type_count(op->type) * element_bytes(op->type.element);
}

int holding_field_bits(Holding holding) {
  const Op *load = holding.value;
  if (holding.distribution || load->code != OP_LOAD || !load->type.rank || !op_equals(load->operands[1], 0))
    return 0;
  return region_field_bits(load->operands[0]);
}

int64_t holding_bytes(Holding holding) {
  int field_bits = holding_field_bits(holding);
  if (field_bits) {
    int64_t row = holding.value->type.extents[holding.value->type.rank - 1];
    return type_count(holding.value->type) / row * int_ceil_div(row, CHAR_BIT / field_bits);
  }
  if (!holding.distribution) return value_bytes(holding.value);
  int64_t bytes = element_bytes(holding.value->type.element);
  for (int axis = 0; axis < holding.distribution->rank; axis++)
    bytes *= distribution_extent(holding.distribution, axis);
  return bytes;
}

const Slot *plan_find_slot(const Plan *plan, Holding holding) {
  return map_find(&plan->slots, &holding, sizeof holding);
}

// Forwards.

// The variables in scope at one place were all made in the order of their nesting.
static bool loops_add(Loops *loops, const Op *variable) {
  int64_t at = 0;
  while (at < loops->count && loops->variables[at]->id < variable->id) at++;
  if (at < loops->count && loops->variables[at] == variable) return true;
  if (loops->count == MAX_GROUP_LOOPS) return false;
  for (int64_t i = loops->count++; i > at; i--) loops->variables[i] = loops->variables[i - 1];
  loops->variables[at] = variable;
  return true;
}

static void learn_parameter(Planner *planner, const Op *argument) {
  const Parameter *parameter = &planner->plan->kernel->parameters[argument->as.index];
  Facts *facts = facts_of(planner, argument);
  facts->is_ahead = parameter->is_packed || parameter->shapes_block;
  facts->reads_packed = parameter->is_packed;
  if (parameter->shapes_block)
    facts->sample = build_integer(&planner->sampler, argument->type,
                                  int_min(SAMPLE_SIZE, INT64_C(1) << (parameter->element->bits - 2)));
}

static void learn_variable(Planner *planner, const Op *variable) {
  Facts *facts = facts_of(planner, variable);
  facts->is_ahead = loops_add(&facts->loops, variable);
  for (int i = 0; i < 3; i++)
    facts->is_ahead &= facts_of(planner, variable_range(variable)[i])->sample != NULL;
}

static Op *sample_of(Planner *planner, const Op *op) {
  if (op->type.rank || (op->code != OP_CONSTANT && !op_has(op, TRAIT_ELEMENTWISE))) return NULL;
  Op *operands[3] = {0};
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = facts_of(planner, op->operands[i])->sample;
    if (!operands[i]) return NULL;
  }
  return build_op(&planner->sampler, op->code, op->type, op->operand_count, operands, op->as);
}

static double sampled(const Op *sample) {
  int64_t value = SAMPLE_SIZE;
  op_is_integer(sample, &value);
  return (double)value;
}

static void learn_buffer(Planner *planner, const Op *buffer) {
  double bytes = element_bytes(buffer->type.element);
  for (int axis = 0; axis < buffer->type.rank; axis++) {
    const Op *sample = facts_of(planner, buffer->operands[1 + axis])->sample;
    bytes *= sample ? sampled(sample) : SAMPLE_SIZE;
  }
  planner->room += MAX_BLOCK_GROWTH * bytes;
}

// A route's operands are worth a slot each, even where another route has its own or A grows by expanding.
// What is only converted or decoded stays narrow.
static void learn_routed_operand(Planner *planner, const Op *operand) {
  while (operand->code == OP_DISTRIBUTE ||
         (op_has(operand, TRAIT_ELEMENTWISE) && operand->operand_count == 1))
    operand = operand->operands[0];
  facts_of(planner, operand)->share = (double)value_bytes(operand);
}

static void learn(Planner *planner, const Op *op) {
  Facts *facts = facts_of(planner, op);
  facts->is_ahead = op_has(op, TRAIT_PURE) || op->code == OP_LOAD;
  facts->size = type_is_tile(op->type);
  for (int i = 0; i < op->operand_count; i++) {
    const Facts *operand = facts_of(planner, op->operands[i]);
    facts->is_ahead &= operand->is_ahead;
    facts->reads_packed |= operand->reads_packed;
    facts->size = (int)int_min(facts->size + operand->size, MAX_RECIPE);
    facts->depth = (int)int_max(facts->depth, operand->depth + 1);
    facts->share += operand->share / operand->uses;
    for (int v = 0; v < operand->loops.count; v++)
      facts->is_ahead &= loops_add(&facts->loops, operand->loops.variables[v]);
  }
  if (op->code == OP_LOAD) {
    int bits = region_field_bits(op->operands[0]);
    facts->share = (double)value_bytes(op) * (bits ? bits : CHAR_BIT) / CHAR_BIT;
  }
  if (op->code == OP_BUFFER && facts->reads_packed) learn_buffer(planner, op);
  if (op_is_product(op) && op->as.product->route) learn_routed_operand(planner, op->operands[ROLE_A]);
  for (int i = OPERAND_CODES; op->code == OP_GEMM_SP && i < op->operand_count; i++)
    learn_routed_operand(planner, op->operands[i]);
  if (op->code == OP_REDUCE) facts->size = 1; // it gets memory, so no recipe is followed through it
  facts->sample = sample_of(planner, op);
  for (int i = 0; op->blocks[0] && i < op->blocks[0]->arguments.count; i++)
    learn_variable(planner, op->blocks[0]->arguments.items[i]);
}

// Backwards.

// The first iteration is free, so that a buffer smaller than a tile can have a slot.
static double slot_cost(Planner *planner, Holding holding) {
  const Loops *loops = &facts_of(planner, holding.value)->loops;
  double iterations = 1;
  for (int i = 0; i < loops->count; i++) {
    Op *range[3];
    for (int j = 0; j < 3; j++) range[j] = facts_of(planner, variable_range(loops->variables[i])[j])->sample;
    iterations *= sampled(build_trip_count(&planner->sampler, range[0], range[1], range[2]));
  }
  return iterations < 1 ? 0 : (iterations - 1) * (double)holding_bytes(holding);
}

static bool deserves_slot(const Planner *planner, Holding holding) {
  const Op *value = holding.value;
  const Facts *facts = facts_of(planner, value);
  return facts->is_ahead && facts->reads_packed && value->type.kind == TYPE_VALUE &&
         facts->size < MAX_RECIPE && facts->depth < MAX_DEPTH &&
         ((double)value_bytes(value) <= facts->share || holding_field_bits(holding));
}

static bool slot_reserve(Planner *planner, Holding holding) {
  if (plan_find_slot(planner->plan, holding)) return true;
  double cost = slot_cost(planner, holding);
  if (cost > planner->room) return false;
  planner->room -= cost;
  Arena *arena = &planner->context->arena;
  const Loops *loops = &facts_of(planner, holding.value)->loops;
  void **known = map_slot(arena, &planner->groups, loops, sizeof *loops);
  if (!*known) {
    *known = arena_copy(arena, &(Group){planner->plan->groups.count, .loops = *loops}, sizeof(Group));
    ARRAY_PUSH(arena, &planner->plan->groups, *known);
  }
  Slot *slot = arena_copy(arena, &(Slot){.holding = holding, .group = *known}, sizeof(Slot));
  ARRAY_PUSH(arena, &slot->group->slots, slot);
  *map_slot(arena, &planner->plan->slots, &holding, sizeof holding) = slot;
  return true;
}

static void keep(Planner *planner, const Op *op) {
  planner->plan->fates[op->id] = FATE_KEPT;
}

// What it costs to hold the sources of a value that is computed from them element by element; more than
// there is room for if it is computed in any other way.
static double decoding_cost(Planner *planner, Holding holding) {
  const Op *op = holding.value;
  if (op->code == OP_CONSTANT || (op->code == OP_BROADCAST && !op->operands[0]->type.rank)) return 0;
  if (deserves_slot(planner, holding))
    return plan_find_slot(planner->plan, holding) ? 0 : slot_cost(planner, holding);
  if (op->code != OP_TRANSPOSE && !op_has(op, TRAIT_ELEMENTWISE)) return (2 * planner->room) + 1;
  double cost = 0;
  for (int i = 0; i < op->operand_count; i++) cost += decoding_cost(planner, holding_of_operand(holding, i));
  return cost;
}

static void decoding_reserve(Planner *planner, Holding holding) {
  const Op *op = holding.value;
  if (op->code == OP_BROADCAST && !op->operands[0]->type.rank)
    keep(planner, op->operands[0]);
  else if (!deserves_slot(planner, holding) || !slot_reserve(planner, holding))
    for (int i = 0; i < op->operand_count; i++) decoding_reserve(planner, holding_of_operand(holding, i));
}

static bool is_decodable(Planner *planner, const Op *op) {
  const Facts *facts = facts_of(planner, op);
  return op->code == OP_DISTRIBUTE && facts->reads_packed && facts->size < MAX_RECIPE &&
         decoding_cost(planner, holding_of(op)) <= planner->room;
}

static Fate fate_of_wanted(Planner *planner, const Op *op) {
  if (op->code == OP_BUFFER && facts_of(planner, op)->reads_packed) {
    ARRAY_PUSH(&planner->context->arena, &planner->plan->copied, op);
    int measures = op->as.field_bits ? 2 * op->type.rank : op->type.rank;
    for (int i = 0; i < measures; i++) keep(planner, op->operands[1 + i]);
    return FATE_COPIED;
  }
  if (deserves_slot(planner, holding_of(op)) && slot_reserve(planner, holding_of(op))) return FATE_SLOT;
  if (is_decodable(planner, op)) {
    decoding_reserve(planner, holding_of(op));
    return FATE_DECODED;
  }
  for (int i = 0; i < op->operand_count; i++) keep(planner, op->operands[i]);
  return FATE_KEPT;
}

// Only those that open the kernel: a `require` of the user's must fail before a later check does.
static void find_checks(Planner *planner) {
  FOR_EACH_OP (op, planner->plan->kernel->body) {
    if (op->code != OP_REQUIRE) continue;
    if (op->as.failure.kind != FAILURE_ARGUMENT) return;
    const Facts *condition = facts_of(planner, op->operands[0]);
    facts_of(planner, op)->is_check = condition->is_ahead;
    if (condition->is_ahead)
      ARRAY_PUSH(&planner->context->arena, &planner->plan->checks, ((Check){op, condition->reads_packed}));
  }
}

static void decide(Planner *planner, const Block *block) {
  Fate *fates = planner->plan->fates;
  FOR_EACH_OP_BACKWARD (op, block) {
    for (int i = 1; i >= 0; i--)
      if (op->blocks[i]) decide(planner, op->blocks[i]);
    if (facts_of(planner, op)->is_check) continue;
    if (fates[op->id] == FATE_KEPT || op_has(op, TRAIT_EFFECT)) fates[op->id] = fate_of_wanted(planner, op);
  }
}

static int64_t aligned(int64_t offset, int64_t bytes, int64_t least) {
  int64_t line = int_round_up(offset, CACHE_LINE_BYTES);
  return (line - offset) * NEGLIGIBLE_SHARE <= bytes ? line : int_round_up(offset, least);
}

static void group_arrange(Group *group) {
  Slot **slots = group->slots.items;
  for (int i = 0, j = group->slots.count - 1; i < j; i++, j--) {
    Slot *first = slots[i];
    slots[i] = slots[j];
    slots[j] = first;
  }
  int64_t widest = 1;
  for (int i = 0; i < group->slots.count; i++) {
    int64_t element = element_bytes(slots[i]->holding.value->type.element);
    slots[i]->offset = aligned(group->bytes, holding_bytes(slots[i]->holding), element);
    group->bytes = slots[i]->offset + holding_bytes(slots[i]->holding);
    widest = int_max(widest, element);
  }
  group->bytes = aligned(group->bytes, group->bytes, widest);
}

static bool copies_are_ahead(const Planner *planner) {
  for (int i = 0; i < planner->plan->copied.count; i++) {
    const Op *buffer = planner->plan->copied.items[i];
    if (facts_of(planner, buffer)->is_ahead) continue;
    diagnostic_error(planner->context, buffer->span,
                     "the extents and strides of a 'packed' buffer cannot be computed with a 'var'");
    return false;
  }
  return true;
}

const Plan *plan_new(Context *context, const Function *kernel) {
  Arena *arena = &context->arena;
  Plan *plan = ARENA_NEW(arena, Plan);
  *plan = (Plan){.kernel = kernel, .fates = ARENA_ARRAY(arena, Fate, kernel->op_count)};
  Planner planner = {
      .context = context,
      .plan = plan,
      .facts = ARENA_ARRAY(arena, Facts, kernel->op_count),
      .sampler = builder_at_end(context, function_new(arena, "sample", FUNCTION_ROUTINE, LEVEL_TILE))};
  FOR_EACH_NESTED_OP (op, kernel->body)
    for (int i = 0; i < op->operand_count; i++) facts_of(&planner, op->operands[i])->uses++;
  for (int i = 0; i < kernel->body->arguments.count; i++)
    learn_parameter(&planner, kernel->body->arguments.items[i]);
  FOR_EACH_NESTED_OP (op, kernel->body) learn(&planner, op);
  find_checks(&planner);
  decide(&planner, kernel->body);
  for (int i = 0; i < plan->groups.count; i++) group_arrange(plan->groups.items[i]);
  return copies_are_ahead(&planner) ? plan : NULL;
}
