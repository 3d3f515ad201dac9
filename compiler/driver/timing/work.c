// Walks the kernel with the values of its scalars but not of its tiles, of which it knows only how much
// lies inside the buffers. So padding is not work, and loops that follow an index buffer have their real
// lengths. A long loop is sampled evenly, apart from its last iteration, which is the one with an edge.
//
// A kernel with matrix products has only those counted. Any other has one operation for each element of
// each arithmetic operation on data, on floats if it has any.
#include "driver/timing/work.h"

#include "ir/scalar.h"

#include <math.h>

enum { ITERATION_BUDGET = 1 << 15, MAX_SCALAR_OPERANDS = 3 };

// In doubles, since positions may be anything and the count need not be exact when they are absurd.
typedef struct Axis {
  double begin, end; // the positions that are inside
  double stride;
} Axis;

typedef struct State {
  Known scalar;
  Axis axes[MAX_RANK];
  bool is_outside;      // all of it
  const Argument *data; // of a region whose elements steer the kernel
  double offset;
} State;

typedef struct Walk {
  const Call *call;
  State *states;  // by operation
  double *totals; // likewise
  bool has_products, is_breaking;
} Walk;

// How many iterations one visit stands for, and how many it may spend on the loops within.
typedef struct Share {
  double weight, budget;
} Share;

static void block_walk(Walk *walk, const Block *block, Share share);

static State *state_of(const Walk *walk, const Op *op) {
  return &walk->states[op->id];
}

static bool is_known(const Walk *walk, const Op *op) {
  return state_of(walk, op)->scalar.is_known;
}

static double integer_or(const Walk *walk, const Op *op, double otherwise) {
  return is_known(walk, op) ? (double)(int64_t)state_of(walk, op)->scalar.bits : otherwise;
}

static double axis_inside(Axis axis) {
  return fmax(0, axis.end - axis.begin);
}

static double count_inside(const State *state, int rank) {
  double count = !state->is_outside;
  for (int axis = 0; axis < rank; axis++) count *= axis_inside(state->axes[axis]);
  return count;
}

static State state_whole(Type type) {
  State state = {0};
  for (int axis = 0; axis < type.rank; axis++) state.axes[axis].end = (double)type.extents[axis];
  return state;
}

static State buffer_state(const Walk *walk, const Op *op) {
  State state = {0};
  int rank = op->type.rank, first = op->code == OP_BUFFER;
  for (int axis = 0; axis < rank; axis++) {
    state.axes[axis].end = integer_or(walk, op->operands[first + axis], 1);
    if (first) state.axes[axis].stride = integer_or(walk, op->operands[first + rank + axis], 0);
  }
  int parameter = first ? op->operands[0]->as.index : -1;
  if (first && usage_steers(walk->call->usages[parameter]) && element_is_integer(op->type.element) &&
      !op->as.field_bits)
    state.data = &walk->call->arguments[parameter];
  return state;
}

static State view_state(const Walk *walk, const Op *view) {
  const State *parent = state_of(walk, view->operands[0]);
  State state = {.is_outside = parent->is_outside, .data = parent->data, .offset = parent->offset};
  int rank = 0;
  for (int axis = 0; axis < view->operands[0]->type.rank; axis++) {
    Subscript subscript = view_subscript(view, axis);
    Axis outer = parent->axes[axis];
    if (subscript.kind == SUBSCRIPT_GATHER) {
      for (int i = 0; i < subscript.start->type.rank; i++)
        state.axes[rank++] = state_of(walk, subscript.start)->axes[i];
      state.data = NULL;
      continue;
    }
    double start = integer_or(walk, subscript.start, outer.begin);
    if (!is_known(walk, subscript.start)) state.data = NULL;
    state.offset += start * outer.stride;
    if (subscript.kind == SUBSCRIPT_POSITION) {
      state.is_outside |= start < outer.begin || start >= outer.end;
      continue;
    }
    double step = integer_or(walk, subscript.step, 0), count = integer_or(walk, subscript.count, 1);
    if (step <= 0) state.data = NULL;
    state.axes[rank++] = step <= 0
                             ? (Axis){0, count, 0}
                             : (Axis){fmax(0, ceil((outer.begin - start) / step)),
                                      fmin(count, ceil((outer.end - start) / step)), step * outer.stride};
  }
  return state;
}

static State load_state(const Walk *walk, const Op *load) {
  State state = *state_of(walk, load->operands[0]);
  if (load->type.rank) return state;
  if (state.is_outside) return (State){.scalar = state_of(walk, load->operands[1])->scalar};
  if (!state.data || state.offset < 0 ||
      state.offset * element_bytes(load->type.element) >= (double)state.data->bytes)
    return (State){0};
  return (State){.scalar = {true, element_load(load->type.element, state.data->data, (int64_t)state.offset)}};
}

static State elementwise_state(const Walk *walk, const Op *op) {
  State state = state_whole(op->type);
  uint64_t operands[MAX_SCALAR_OPERANDS] = {0};
  bool are_known = op->type.rank == 0;
  for (int i = 0; i < op->operand_count; i++) {
    const State *operand = state_of(walk, op->operands[i]);
    are_known &= operand->scalar.is_known;
    operands[i] = operand->scalar.bits;
    state.is_outside |= operand->is_outside;
    for (int axis = 0; axis < op->type.rank; axis++)
      if (axis_inside(operand->axes[axis]) < axis_inside(state.axes[axis]))
        state.axes[axis] = operand->axes[axis];
  }
  const Element *last = op->operands[op->operand_count - 1]->type.element;
  if (are_known)
    state.scalar = (Known){true, scalar_evaluate(op->code, op->as, op->type.element, last, operands)};
  return state;
}

// For what moves a tile's elements about or reduces them.
static State rearranged_state(const Walk *walk, const Op *op) {
  const State *from = state_of(walk, op->operands[0]);
  Type old = op->operands[0]->type, type = op->type;
  State state = state_whole(type);
  state.is_outside = from->is_outside && type.rank > 0;
  int kept = 0;
  if (op->code == OP_RESHAPE || op->code == OP_REPACK) {
    for (; kept < type.rank && old.extents[kept] == type.extents[kept]; kept++)
      state.axes[kept] = from->axes[kept];
    int rest = kept;
    while (rest < type.rank - 1 && type.extents[rest] == 1) rest++;
    for (int axis = kept; axis < old.rank && rest < type.rank; axis++)
      state.axes[rest].end *= axis_inside(from->axes[axis]) / (double)old.extents[axis];
    return state;
  }
  for (int axis = 0; axis < type.rank; axis++) {
    int source = axis + old.rank - type.rank;
    if (op->code == OP_TRANSPOSE && axis >= type.rank - 2) source = (2 * type.rank) - 3 - axis;
    if (source >= 0 && old.extents[source] == type.extents[axis]) state.axes[axis] = from->axes[source];
  }
  return state;
}

static Axis axis_shorter(Axis a, Axis b) {
  return axis_inside(a) < axis_inside(b) ? a : b;
}

// A 2:4 product does half the operations of its dense form.
static double product_walk(const Walk *walk, const Op *op) {
  const State *a = state_of(walk, op->operands[ROLE_A]), *b = state_of(walk, op->operands[ROLE_B]);
  State *c = state_of(walk, op->operands[ROLE_C]);
  double depth = fmin(axis_inside(a->axes[1]), axis_inside(b->axes[0]) / (op->code == OP_GEMM_SP ? 2 : 1));
  State result = {.axes = {a->axes[0], b->axes[1]}, .is_outside = a->is_outside || b->is_outside};
  if (op->operands[ROLE_C]->code == OP_LOCAL)
    *c = (State){.axes = {a->axes[0], b->axes[1]}};
  else
    for (int axis = 0; axis < 2; axis++) result.axes[axis] = axis_shorter(result.axes[axis], c->axes[axis]);
  return 2 * depth * count_inside(&result, 2);
}

static int loop_depth(const Block *block) {
  int deepest = 0;
  FOR_EACH_OP (op, block)
    for (int i = 0; i < 2 && op->blocks[i]; i++) {
      int depth = op->blocks[i]->arguments.count + loop_depth(op->blocks[i]);
      if (depth > deepest) deepest = depth;
    }
  return deepest;
}

// A range that depends on data counts as one iteration.
static void range_walk(Walk *walk, const Op *loop, int range, Share share) {
  const Block *body = loop->blocks[0];
  if (range == body->arguments.count) {
    block_walk(walk, body, share);
    return;
  }
  Op *const *bounds = &loop->operands[(ptrdiff_t)3 * range];
  double start = integer_or(walk, bounds[0], 0), step = integer_or(walk, bounds[2], 1);
  double count = step < 1 ? 0 : ceil((integer_or(walk, bounds[1], start + step) - start) / step);
  int depth = body->arguments.count - range + loop_depth(body);
  int visits = (int)fmax(0, fmin(count, fmax(1, round(pow(share.budget, 1.0 / depth)))));
  for (int visit = 0; visit < visits && !walk->is_breaking; visit++) {
    bool is_last = visit == visits - 1 && visits > 1;
    double stands_for = is_last ? 1 : visits == 1 ? count : (count - 1) / (visits - 1);
    double value = start + (step * (is_last ? count - 1 : floor((visit + 0.5) * stands_for)));
    state_of(walk, body->arguments.items[range])->scalar =
        (Known){is_known(walk, bounds[0]), scalar_from_integer(&element_i64, (int64_t)fmin(value, 0x1p62))};
    range_walk(walk, loop, range + 1, (Share){share.weight * stands_for, share.budget / visits});
  }
  walk->is_breaking = false;
}

// A condition that depends on data counts as true, but does not end a loop.
static void branch_walk(Walk *walk, const Op *op, Share share) {
  Known condition = state_of(walk, op->operands[0])->scalar;
  block_walk(walk, op->blocks[condition.is_known && !condition.bits], share);
  walk->is_breaking &= condition.is_known;
}

static double operations_per_element(Opcode code) {
  switch (code) {
  case OP_MULADD:
  case OP_FMA: return 2;
  case OP_ADD:
  case OP_SUB:
  case OP_MUL:
  case OP_DIV:
  case OP_MOD:
  case OP_MIN:
  case OP_MAX:
  case OP_SQRT:
  case OP_MATH: return 1;
  default: return 0;
  }
}

// Gives the operations that it does itself.
static double op_walk(Walk *walk, const Op *op, Share share) {
  State *state = state_of(walk, op);
  if (op_has(op, TRAIT_ELEMENTWISE) && op->operand_count) {
    *state = elementwise_state(walk, op);
    return state->scalar.is_known ? 0 : operations_per_element(op->code) * count_inside(state, op->type.rank);
  }
  switch (op->code) {
  case OP_CONSTANT:
    *state = state_whole(op->type);
    state->scalar = (Known){op->type.rank == 0, op->as.bits};
    break;
  case OP_BUFFER:
  case OP_SCRATCH: *state = buffer_state(walk, op); break;
  case OP_VIEW: *state = view_state(walk, op); break;
  case OP_LOAD: *state = load_state(walk, op); break;
  case OP_BROADCAST:
  case OP_RESHAPE:
  case OP_TRANSPOSE:
  case OP_REPACK:
  case OP_DISTRIBUTE: *state = rearranged_state(walk, op); break;
  case OP_REDUCE:
  case OP_CUMSUM:
    *state = rearranged_state(walk, op);
    return count_inside(state_of(walk, op->operands[0]), op->operands[0]->type.rank);
  case OP_ATOMIC_ADD: return count_inside(state_of(walk, op->operands[0]), op->operands[0]->type.rank);
  case OP_STORE:
    // So that a product of what an earlier one gave, as in attention, leaves out the padding too.
    if (walk->has_products && op->operands[0]->code == OP_LOCAL && op->operands[0]->type.rank == 2)
      for (int axis = 0; axis < 2; axis++)
        state_of(walk, op->operands[0])->axes[axis] = state_of(walk, op->operands[1])->axes[axis];
    break;
  case OP_GEMM:
  case OP_GEMM_SP: return product_walk(walk, op);
  case OP_IF: branch_walk(walk, op, share); break;
  case OP_FOR:
  case OP_PARALLEL: range_walk(walk, op, 0, share); break;
  case OP_BREAK: walk->is_breaking = true; break;
  default: *state = state_whole(op->type);
  }
  return 0;
}

static void block_walk(Walk *walk, const Block *block, Share share) {
  for (const Op *op = block->first; op && !walk->is_breaking; op = op->next) {
    double operations = op_walk(walk, op, share);
    walk->totals[op->id] += share.weight * operations;
  }
}

static const Element *op_element(const Op *op) {
  return op->operands[op_is_product(op) ? ROLE_C : 0]->type.element;
}

// Only the highest rank that a kernel has is counted.
static int op_rank(const Op *op) {
  return op_is_product(op) ? 2 : element_is_float(op_element(op));
}

static Work totals_sum(const Function *kernel, const double *totals) {
  const Op *busiest = NULL;
  FOR_EACH_NESTED_OP (op, kernel->body)
    if (totals[op->id] > 0 && (!busiest || op_rank(op) > op_rank(busiest) ||
                               (op_rank(op) == op_rank(busiest) && totals[op->id] > totals[busiest->id])))
      busiest = op;
  if (!busiest) return (Work){0};
  Work work = {.element = op_element(busiest)};
  FOR_EACH_NESTED_OP (op, kernel->body)
    if (totals[op->id] > 0 && op_rank(op) == op_rank(busiest)) work.operations += totals[op->id];
  for (int i = 0; i < 2 && op_is_product(busiest); i++) work.operands[i] = busiest->operands[i]->type.element;
  return work;
}

Work work_count(const Call *call, const Function *kernel) {
  Arena arena = {0};
  Walk walk = {.call = call,
               .states = ARENA_ARRAY(&arena, State, kernel->op_count),
               .totals = ARENA_ARRAY(&arena, double, kernel->op_count)};
  for (int i = 0; i < call->count; i++)
    state_of(&walk, kernel->body->arguments.items[i])->scalar =
        (Known){!call->buffers[i], call->arguments[i].bits};
  FOR_EACH_NESTED_OP (op, kernel->body) walk.has_products |= op_is_product(op);
  block_walk(&walk, kernel->body, (Share){1, ITERATION_BUDGET});

  Work work = totals_sum(kernel, walk.totals);
  arena_free(&arena);
  return work;
}
