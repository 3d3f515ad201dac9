// A product is a store of `c + a * b` to c itself, under three loops such that a depends on m and k, b on
// k and n, and c on m and n. Each way to give those roles to the enclosing loops is tried, and the sound
// one with the largest tiles is kept. Other loops may stand anywhere, and stay as they are.
//
// A way is sound if each element that the nest writes belongs to one pair of m and n alone. Then the pairs
// are independent and can run side by side, each with its statements in their old order. Only the sum over
// k is reordered, which the language allows. Whatever this file does not understand leaves the nest alone.
#include "lower/nest.h"

#include "support/integers.h"

// These bound the search. Steps are bounded so that a tile's positions cannot wrap back into a buffer.
enum { MAX_NEST_OPS = 256, MAX_NEST_VARIABLES = 8, MAX_STEP = 1 << 20 };

static const int64_t tile_extents[NEST_AXES] = {[NEST_M] = 240, [NEST_K] = 256, [NEST_N] = 256};

Lift nest_lift(const Nest *nest, const Op *op) {
  if (block_contains(nest->root->blocks[0], op->parent)) return nest->lifts[op->id];
  return (Lift){0};
}

AxisSet nest_axes(const Nest *nest, Role role) {
  static const NestAxis absent[ROLE_COUNT] = {[ROLE_A] = NEST_N, [ROLE_B] = NEST_M, [ROLE_C] = NEST_K};
  AxisSet axes = 0;
  for (int axis = 0; axis < NEST_AXES; axis++)
    if (nest->variables[axis] && axis != (int)absent[role]) axes |= axis_set_of(axis);
  return axes;
}

// ---- The statement

static bool is_old_value(const Op *value, const Op *store) {
  return value->code == OP_LOAD && value->operands[0] == store->operands[0] && value->parent == store->parent;
}

// An integer product may be converted before it is added, unless it could have wrapped by then.
static const Op *product_beneath(const Op *addend, const Range *ranges) {
  const Op *product = addend->code == OP_CONVERT ? addend->operands[0] : addend;
  if (product->code != OP_MUL || !element_is_integer(product->type.element)) return NULL;
  Range ideal = range_multiply(ranges[product->operands[0]->id], ranges[product->operands[1]->id]);
  return range_stays_congruent(product->type.element, ideal, addend->type.element) ? product : NULL;
}

// The operation whose first two operands `store` multiplies and adds to its place, or null. Of floats only
// OP_MULADD will do, since the others promise a rounding that an instruction need not keep.
static const Op *product_of_update(const Op *store, const Range *ranges) {
  if (store->code != OP_STORE || store->operands[1]->type.rank != 0) return NULL;
  const Op *sum = store->operands[1];
  if (sum->code == OP_MULADD) return is_old_value(sum->operands[2], store) ? sum : NULL;
  if (sum->code != OP_ADD || (sum->type.element != &element_i32 && sum->type.element != &element_i64))
    return NULL;
  for (int side = 0; side < 2; side++)
    if (is_old_value(sum->operands[side], store)) return product_beneath(sum->operands[1 - side], ranges);
  return NULL;
}

// ---- What each operation becomes

static int64_t position_step(const Nest *nest, const Op *op) {
  if (op->operand_count != 2) return 0;
  Lift left = nest_lift(nest, op->operands[0]), right = nest_lift(nest, op->operands[1]);
  if (left.axes && right.axes) return 0;
  int64_t factor = 0;
  switch (op->code) {
  case OP_ADD: return left.step + right.step;
  case OP_SUB: return left.step;
  case OP_MUL:
    if (!op_is_integer(op->operands[1], &factor) || factor < 1 || factor > MAX_STEP) return 0;
    return left.step * factor <= MAX_STEP ? left.step * factor : 0;
  default: return 0;
  }
}

static bool lift_arithmetic(const Nest *nest, const Op *op, Lift *lift) {
  bool has_data = false;
  for (int i = 0; i < op->operand_count; i++) {
    Lift operand = nest_lift(nest, op->operands[i]);
    lift->is_position |= operand.is_position;
    has_data |= operand.axes && !operand.is_position;
  }
  if (lift->is_position) lift->step = position_step(nest, op);
  return !lift->axes || (op_has(op, TRAIT_ELEMENTWISE) && !(lift->is_position && has_data));
}

// A position that moves with one of the three loops becomes a window.
static bool lift_subscript(const Nest *nest, Subscript subscript, AxisSet *taken, Lift *lift) {
  Lift start = nest_lift(nest, subscript.start);
  if (subscript.kind == SUBSCRIPT_WINDOW) {
    Lift count = nest_lift(nest, subscript.count), step = nest_lift(nest, subscript.step);
    lift->slides |= start.varies || step.varies;
    lift->runs_along[lift->rank++] = NEST_NO_AXIS;
    return !(start.axes | count.axes | step.axes);
  }
  if (!start.axes) return subscript.kind == SUBSCRIPT_POSITION;
  if (start.step == 0 || (*taken & start.axes)) return false;
  *taken |= start.axes;
  lift->slides |= start.varies;
  lift->runs_along[lift->rank++] = (uint8_t)__builtin_ctz(start.axes);
  return true;
}

static bool lift_view(const Nest *nest, const Op *view, Lift *lift) {
  Lift parent = nest_lift(nest, view->operands[0]);
  AxisSet taken = parent.axes;
  lift->slides = parent.slides;
  int rank = parent.axes ? parent.rank : view->operands[0]->type.rank;
  for (int axis = 0, next = 0; axis < rank; axis++) {
    if (parent.axes && parent.runs_along[axis] != NEST_NO_AXIS)
      lift->runs_along[lift->rank++] = parent.runs_along[axis];
    else if (!lift_subscript(nest, view_subscript(view, next++), &taken, lift))
      return false;
  }
  return true;
}

static bool is_under(const Nest *nest, NestAxis axis, const Op *op) {
  return nest->variables[axis] && block_contains(nest->variables[axis]->parent, op->parent);
}

// A scalar `var` of one pair of m and n becomes a tile.
static bool lift_local(const Nest *nest, const Op *local, Lift *lift) {
  for (int axis = 0; axis < NEST_AXES; axis++) {
    if (!is_under(nest, axis, local)) continue;
    lift->axes |= axis_set_of(axis);
    lift->runs_along[lift->rank++] = (uint8_t)axis;
  }
  return local->type.rank == 0 && lift->axes == nest_axes(nest, ROLE_C);
}

static bool has_gather(const Op *region) {
  for (; region->code == OP_VIEW; region = region->operands[0])
    for (int i = 1; i < region->operand_count; i++)
      if (region->operands[i]->type.kind == TYPE_REGION) return true;
  return false;
}

// Memory that the nest writes must be reached through one region alone, or pairs might meet in it.
static bool lift_access(const Nest *nest, const Op *access, Lift *lift) {
  Op *region = access->operands[0];
  FOR_EACH_NESTED_OP (op, nest->root->blocks[0]) {
    if (op->code != OP_STORE || region_root(op->operands[0]) != region_root(region)) continue;
    if (op->operands[0] != region) return false;
    lift->is_written = true;
  }
  return !has_gather(region) && (!lift->axes || region->type.rank == 0);
}

static bool lift_load(const Nest *nest, const Op *load, Lift *lift) {
  const Op *pad = load->operands[1];
  if (lift->axes && (pad->code != OP_CONSTANT || pad->as.bits != 0)) return false;
  return __builtin_popcount(lift->axes) < NEST_AXES && lift_access(nest, load, lift);
}

static bool lift_store(const Nest *nest, const Op *store, Lift *lift) {
  Lift place = nest_lift(nest, store->operands[0]), value = nest_lift(nest, store->operands[1]);
  if (place.axes != nest_axes(nest, ROLE_C) || place.slides || value.is_position) return false;
  return (store == nest->update || !is_under(nest, NEST_K, store)) && lift_access(nest, store, lift);
}

static void lift_variables(const Nest *nest, const Op *loop) {
  for (int i = 0; i < loop->blocks[0]->arguments.count; i++) {
    const Op *variable = loop->blocks[0]->arguments.items[i];
    nest->lifts[variable->id] = (Lift){.varies = true};
    for (int axis = 0; axis < NEST_AXES; axis++)
      if (variable == nest->variables[axis])
        nest->lifts[variable->id] = (Lift){.axes = axis_set_of(axis), .is_position = true, .step = 1};
  }
}

static bool lift_op(const Nest *nest, const Op *op) {
  Lift *lift = &nest->lifts[op->id];
  *lift = (Lift){0};
  for (int i = 0; i < op->operand_count; i++) {
    Lift operand = nest_lift(nest, op->operands[i]);
    lift->axes |= operand.axes;
    lift->varies |= operand.varies;
    lift->is_written |= operand.is_written;
  }
  switch (op->code) {
  case OP_FOR:
  case OP_PARALLEL: lift_variables(nest, op); return !lift->axes;
  case OP_LOCAL: return lift_local(nest, op, lift);
  case OP_VIEW: return lift_view(nest, op, lift);
  case OP_LOAD: return lift_load(nest, op, lift);
  case OP_STORE: return lift_store(nest, op, lift);
  default: return op_has(op, TRAIT_PURE) && lift_arithmetic(nest, op, lift);
  }
}

// ---- The search

static bool take_factors(Nest *nest, const Op *product) {
  bool is_reversed = nest_lift(nest, product->operands[0]).axes != nest_axes(nest, ROLE_A);
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    nest->factors[role] = product->operands[is_reversed ? ROLE_B - role : role];
    Lift lift = nest_lift(nest, nest->factors[role]);
    if (lift.axes != nest_axes(nest, role) || lift.is_position || lift.is_written) return false;
  }
  return true;
}

static bool take_range(Nest *nest, NestAxis axis) {
  const Op *variable = nest->variables[axis];
  nest->extents[axis] = 1;
  if (!variable) return true;
  if (!nest->root || variable->parent->depth < nest->root->blocks[0]->depth)
    nest->root = variable->parent->owner;
  Op *const *range = variable_range(variable);
  int64_t start = 0, end = 0, count = INT64_MAX;
  if (op_is_integer(range[0], &start) && op_is_integer(range[1], &end) &&
      __builtin_sub_overflow(end, start, &count))
    return false;
  nest->extents[axis] = int_min(count, tile_extents[axis]);
  nest->is_ragged[axis] = count > 0 && count % nest->extents[axis] != 0;
  return count > 0 && op_equals(range[2], 1);
}

// Completes a nest that has its update and its variables.
static bool nest_prove(Nest *nest, const Op *product) {
  for (int axis = 0; axis < NEST_AXES; axis++)
    if (!take_range(nest, axis)) return false;
  if (nest->variables[NEST_K]->parent->owner->code != OP_FOR) return false;
  lift_variables(nest, nest->root);
  FOR_EACH_NESTED_OP (op, nest->root->blocks[0])
    if (!lift_op(nest, op)) return false;
  return take_factors(nest, product);
}

// Larger tiles first; between the two ways round, the one that stores rows.
static int64_t nest_worth(const Nest *nest) {
  int64_t worth = MAX_NEST_OPS;
  for (int axis = 0; axis < NEST_AXES; axis++) worth *= int_min(nest->extents[axis], tile_extents[NEST_M]);
  FOR_EACH_NESTED_OP (op, nest->root->blocks[0])
    if (op->code == OP_STORE && nest_lift(nest, op->operands[0]).runs_along[0] == NEST_N) worth--;
  return worth;
}

typedef struct Search {
  const Op *loop;
  Lift *lifts;
  Nest best;
  const Op *best_product;
  int64_t best_worth;
} Search;

static void search_try(Search *search, Nest nest, const Op *product) {
  const Op *const *v = nest.variables;
  if (v[NEST_M] == v[NEST_K] || v[NEST_M] == v[NEST_N] || v[NEST_K] == v[NEST_N]) return;
  if (!nest_prove(&nest, product) || nest_worth(&nest) <= search->best_worth) return;
  search->best = nest;
  search->best_product = product;
  search->best_worth = nest_worth(&nest);
}

static void search_update(Search *search, const Op *update, const Op *product) {
  const Op *variables[MAX_NEST_VARIABLES + 1] = {0}; // innermost first, then null for "no m"
  int count = 0;
  for (const Block *block = update->parent; block != search->loop->parent; block = block->owner->parent)
    for (int i = block->arguments.count - 1; i >= 0 && count < MAX_NEST_VARIABLES; i--)
      variables[count++] = block->arguments.items[i];
  for (int k = 0; k < count; k++)
    for (int n = 0; n < count; n++)
      for (int m = 0; m <= count; m++)
        search_try(search,
                   (Nest){.variables = {variables[m], variables[k], variables[n]},
                          .update = update,
                          .lifts = search->lifts},
                   product);
}

bool nest_find(Nest *nest, const Op *loop, const Range *ranges, Lift *lifts) {
  int size = 0;
  FOR_EACH_NESTED_OP (op, loop->blocks[0])
    if (++size > MAX_NEST_OPS) return false;
  Search search = {.loop = loop, .lifts = lifts};
  FOR_EACH_NESTED_OP (op, loop->blocks[0]) {
    const Op *product = product_of_update(op, ranges);
    if (product) search_update(&search, op, product);
  }
  *nest = search.best;
  // Later tries have written over its lifts.
  return nest->root == loop && nest_prove(nest, search.best_product);
}
