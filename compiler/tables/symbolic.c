// An interpreter of tile IR whose elements are symbols. Indices and loop bounds fold to constants, so all
// that is left is the arithmetic on the operands, however the description spelled its way there.
//
// An integer symbol equals its term modulo the width of its type. So narrowing is always sound, and
// widening is sound when the term's range shows that nothing has wrapped yet.
#include "tables/symbolic.h"

#include "ir/scalar.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <string.h>

// What an operation gave. A loop reuses the room on each iteration.
typedef struct Slot {
  int64_t extents[MAX_RANK];
  int64_t count, capacity;
  Symbol *symbols; // of a value, or the storage of a buffer or a local
  Symbol **cells;  // of a region: null where a position is outside
} Slot;

typedef struct Run {
  Context *context;
  Arena *arena;
  Slot *slots;
  int64_t work;
  bool failed, breaking;
} Run;

static void run_fail(Run *run, const Op *op, const char *reason) {
  if (!run->failed)
    diagnostic_error(run->context, op->span, "the description is not a matrix product: %s", reason);
  run->failed = true;
}

static bool run_charge(Run *run, const Op *op, int64_t work) {
  if (work > SYMBOLIC_MAX_WORK - run->work) run_fail(run, op, "it does more work than any instruction");
  if (!run->failed) run->work += work;
  return !run->failed;
}

static Slot *run_operand(const Run *run, const Op *op, int index) {
  return &run->slots[op->operands[index]->id];
}

static int64_t run_integer(Run *run, const Op *user, const Op *value, Symbol symbol) {
  if (symbol.term) run_fail(run, user, "a position, a bound or a condition depends on an operand");
  return symbol.term ? 0 : scalar_to_integer(value->type.element, symbol.bits);
}

static int64_t run_scalar(Run *run, const Op *user, const Op *value) {
  return run_integer(run, user, value, run->slots[value->id].symbols[0]);
}

// Room for the result of `op`, or null after a failure.
static Slot *run_reserve(Run *run, const Op *op, Type shape) {
  Slot *slot = &run->slots[op->id];
  slot->count = type_count(shape);
  if (!run_charge(run, op, int_max(slot->count, 1))) return NULL;
  memcpy(slot->extents, shape.extents, sizeof slot->extents);
  if (slot->count > slot->capacity) {
    slot->capacity = slot->count;
    slot->symbols = ARENA_ARRAY(run->arena, Symbol, slot->count);
    if (shape.kind == TYPE_REGION) slot->cells = ARENA_ARRAY(run->arena, Symbol *, slot->count);
  }
  return slot;
}

static Symbol symbol_of(Run *run, Term term) {
  return (Symbol){.term = arena_copy(run->arena, &term, sizeof term)};
}

static bool symbol_equals(Symbol symbol, const Element *element, double value) {
  return !symbol.term && scalar_to_double(element, symbol.bits) == value;
}

static Symbol symbol_fold(Opcode code, const Element *element, Symbol a, Symbol b) {
  return (Symbol){
      .bits = scalar_evaluate(code, (Attribute){.raw = {0}}, element, element, (uint64_t[]){a.bits, b.bits})};
}

static Symbol symbol_add(Run *run, const Op *op, const Element *element, Symbol a, Symbol b) {
  if (!a.term && !b.term) return symbol_fold(OP_ADD, element, a, b);
  if (symbol_equals(a, element, 0)) return b;
  if (symbol_equals(b, element, 0)) return a;
  if (!a.term || !b.term) {
    run_fail(run, op, "it adds a constant");
    return a;
  }
  int summands = a.term->summands + b.term->summands;
  if (summands > SYMBOLIC_MAX_ELEMENTS) run_fail(run, op, "it adds more products than any instruction");
  if (run->failed) return a;
  return symbol_of(run, (Term){.kind = TERM_SUM,
                               .summands = summands,
                               .left = a.term,
                               .right = b.term,
                               .range = range_add(a.term->range, b.term->range)});
}

static Symbol symbol_multiply(Run *run, const Op *op, const Element *element, Symbol a, Symbol b) {
  if (!a.term && !b.term) return symbol_fold(OP_MUL, element, a, b);
  if (symbol_equals(a, element, 1) || symbol_equals(b, element, 0)) return b;
  if (symbol_equals(b, element, 1) || symbol_equals(a, element, 0)) return a;
  if (!a.term || !b.term) {
    run_fail(run, op, "it multiplies by a constant");
    return a;
  }
  if (a.term->kind != TERM_INPUT || b.term->kind != TERM_INPUT)
    run_fail(run, op, "it multiplies a sum or a product, and not two elements");
  return symbol_of(run, (Term){.kind = TERM_PRODUCT,
                               .summands = 1,
                               .left = a.term,
                               .right = b.term,
                               .range = range_multiply(a.term->range, b.term->range)});
}

// Whether a symbol still stands for its term after a conversion.
static bool term_survives(const Term *term, const Element *from, const Element *to) {
  if (element_is_float(from)) return from == to || (term->kind == TERM_INPUT && element_holds(to, from));
  if (element_is_integer(to)) return range_stays_congruent(from, term->range, to);
  return range_contains(range_of_element(from), term->range) && range_converts_exactly(from, term->range, to);
}

static Symbol symbol_convert(Run *run, const Op *op, const Element *from, const Element *to, Symbol symbol) {
  if (!symbol.term) return (Symbol){.bits = scalar_convert(to, from, symbol.bits)};
  if (term_survives(symbol.term, from, to)) return symbol;
  const char *reason;
  if (symbol.term->kind != TERM_INPUT && to->bits > from->bits)
    reason = string_format(run->arena, "it multiplies or adds in %s before widening to %s, and so can %s",
                           from->name, to->name, element_is_float(from) ? "round" : "wrap");
  else
    reason = string_format(run->arena, "going from %s to %s can change a value", from->name, to->name);
  run_fail(run, op, reason);
  return symbol;
}

static Symbol symbol_apply(Run *run, const Op *op, const Symbol *operands) {
  const Element *element = op->type.element;
  const Element *last = op->operands[op->operand_count - 1]->type.element;
  if (!operands[0].term && !operands[1].term && !operands[2].term) {
    uint64_t bits[] = {operands[0].bits, operands[1].bits, operands[2].bits};
    return (Symbol){.bits = scalar_evaluate(op->code, op->as, element, last, bits)};
  }
  switch (op->code) {
  case OP_ADD: return symbol_add(run, op, element, operands[0], operands[1]);
  case OP_MUL: return symbol_multiply(run, op, element, operands[0], operands[1]);
  case OP_MULADD:
  case OP_FMA:
    return symbol_add(run, op, element, symbol_multiply(run, op, element, operands[0], operands[1]),
                      operands[2]);
  case OP_SELECT: return operands[run_integer(run, op, op->operands[0], operands[0]) ? 1 : 2];
  case OP_CONVERT: return symbol_convert(run, op, last, element, operands[0]);
  case OP_BITCAST:
    if (element_is_integer(element) && element_is_integer(last)) return operands[0];
    break;
  default: break;
  }
  run_fail(run, op, string_format(run->arena, "it applies '%s' to an operand", opcode_infos[op->code].name));
  return operands[0];
}

static Symbol element_of_map(Run *run, const Op *op, int64_t index) {
  Symbol operands[3] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = run_operand(run, op, i)->symbols[index];
  return symbol_apply(run, op, operands);
}

static int64_t broadcast_source(Type from, Type to, int64_t index) {
  int64_t source = 0, stride = 1;
  for (int back = 1; back <= from.rank; back++) {
    int64_t extent = to.extents[to.rank - back];
    if (from.extents[from.rank - back] > 1) source += index % extent * stride;
    stride *= from.extents[from.rank - back];
    index /= extent;
  }
  return source;
}

static int64_t transpose_source(Type to, int64_t index) {
  int64_t rows = to.extents[to.rank - 2], columns = to.extents[to.rank - 1];
  int64_t within = index % (rows * columns);
  return index - within + within % columns * rows + within / columns;
}

static Symbol element_of_sum(Run *run, const Op *op, int64_t index) {
  Type from = op->operands[0]->type;
  int axis = op->as.reduction.axis;
  int64_t length = axis == ALL_AXES ? type_count(from) : from.extents[axis], stride = 1;
  for (int inner = axis + 1; axis != ALL_AXES && inner < from.rank; inner++) stride *= from.extents[inner];
  const Symbol *line = run_operand(run, op, 0)->symbols + index / stride * stride * length + index % stride;
  Symbol sum = {0};
  for (int64_t i = 0; i < length && run_charge(run, op, 1); i++)
    sum = symbol_add(run, op, op->type.element, sum, line[i * stride]);
  return sum;
}

static Symbol element_of(Run *run, const Op *op, int64_t index) {
  if (op_has(op, TRAIT_ELEMENTWISE)) return element_of_map(run, op, index);
  switch (op->code) {
  case OP_CONSTANT: return (Symbol){.bits = op->as.bits};
  case OP_CONSTANT_TILE: return (Symbol){.bits = op->as.elements[index]};
  case OP_IOTA: return (Symbol){.bits = (uint64_t)index};
  case OP_IS_NULL: return (Symbol){.bits = false};
  case OP_RESHAPE: return run_operand(run, op, 0)->symbols[index];
  case OP_TRANSPOSE: return run_operand(run, op, 0)->symbols[transpose_source(op->type, index)];
  case OP_BROADCAST:
    return run_operand(run, op, 0)->symbols[broadcast_source(op->operands[0]->type, op->type, index)];
  case OP_INSIDE: return (Symbol){.bits = run_operand(run, op, 0)->cells[index] != NULL};
  case OP_LOAD: {
    const Symbol *cell = run_operand(run, op, 0)->cells[index];
    return cell ? *cell : run_operand(run, op, 1)->symbols[0];
  }
  case OP_REDUCE:
    if (op->as.reduction.kind == REDUCE_SUM) return element_of_sum(run, op, index);
    break;
  default: break;
  }
  run_fail(run, op, string_format(run->arena, "it uses '%s'", opcode_infos[op->code].name));
  return (Symbol){0};
}

static void run_value(Run *run, const Op *op) {
  Slot *slot = run_reserve(run, op, op->type);
  for (int64_t i = 0; slot && i < slot->count && !run->failed; i++) slot->symbols[i] = element_of(run, op, i);
}

static void run_storage(Run *run, const Op *op) {
  if (!type_is_fixed(op->type)) run_fail(run, op, "its extents are not constants");
  Slot *slot = run->failed ? NULL : run_reserve(run, op, op->type);
  for (int64_t i = 0; slot && i < slot->count; i++) {
    slot->symbols[i] = (Symbol){0};
    slot->cells[i] = &slot->symbols[i];
  }
}

// The positions that a subscript selects on one axis of the parent.
typedef struct Selection {
  int64_t start, count, step;
  const Op *gather;
} Selection;

static Selection run_subscript(Run *run, const Op *view, int axis, Type *shape) {
  Subscript subscript = view_subscript(view, axis);
  if (subscript.kind == SUBSCRIPT_GATHER) {
    const Slot *positions = &run->slots[subscript.start->id];
    for (int i = 0; i < subscript.start->type.rank; i++)
      shape->extents[shape->rank++] = positions->extents[i];
    return (Selection){.count = positions->count, .gather = subscript.start};
  }
  Selection selection = {.start = run_scalar(run, view, subscript.start), .count = 1};
  if (subscript.kind == SUBSCRIPT_WINDOW) {
    selection.count = shape->extents[shape->rank++] = run_scalar(run, view, subscript.count);
    selection.step = run_scalar(run, view, subscript.step);
  }
  return selection;
}

static Bound selection_position(Run *run, const Op *view, Selection selection, int64_t index) {
  if (!selection.gather) return selection.start + (Bound)index * selection.step;
  const Symbol *cell = run->slots[selection.gather->id].cells[index];
  return cell ? run_integer(run, view, selection.gather, *cell) : -1;
}

static Symbol *view_cell(Run *run, const Op *view, const Selection *selections, int64_t index) {
  const Slot *parent = run_operand(run, view, 0);
  int64_t offset = 0, stride = 1;
  for (int axis = view->operands[0]->type.rank - 1; axis >= 0; axis--) {
    int64_t count = selections[axis].count, digit = 0;
    if (count > 1) {
      digit = index % count;
      index /= count;
    }
    Bound position = selection_position(run, view, selections[axis], digit);
    if (position < 0 || position >= parent->extents[axis]) return NULL;
    offset += (int64_t)position * stride;
    stride *= parent->extents[axis];
  }
  return parent->cells[offset];
}

static void run_view(Run *run, const Op *view) {
  Selection selections[MAX_RANK] = {0};
  Type shape = {.kind = TYPE_REGION};
  for (int axis = 0; axis < view->operands[0]->type.rank; axis++)
    selections[axis] = run_subscript(run, view, axis, &shape);
  Slot *slot = run_reserve(run, view, shape);
  bool is_empty = run_operand(run, view, 0)->count == 0;
  for (int64_t i = 0; slot && i < slot->count; i++)
    slot->cells[i] = is_empty ? NULL : view_cell(run, view, selections, i);
}

static void run_store(Run *run, const Op *op) {
  const Slot *region = run_operand(run, op, 0);
  const Symbol *values = run_operand(run, op, 1)->symbols;
  for (int64_t i = 0; i < region->count && run_charge(run, op, 1); i++) {
    Symbol *cell = region->cells[i];
    if (!cell) continue;
    *cell = op->code == OP_STORE ? values[i]
                                 : symbol_add(run, op, op->operands[1]->type.element, *cell, values[i]);
  }
}

static Symbol gemm_factor(Run *run, const Op *gemm, Role role, int64_t index) {
  return symbol_convert(run, gemm, gemm->operands[role]->type.element, gemm->operands[ROLE_C]->type.element,
                        run_operand(run, gemm, role)->symbols[index]);
}

static void run_gemm(Run *run, const Op *op) {
  const Slot *c = run_operand(run, op, ROLE_C);
  const Element *element = op->operands[ROLE_C]->type.element;
  int64_t columns = c->extents[1], depth = op->operands[ROLE_A]->type.extents[1];
  bool clear = run_scalar(run, op, op->operands[3]);
  for (int64_t i = 0; i < c->count && run_charge(run, op, depth); i++) {
    if (!c->cells[i]) continue;
    Symbol sum = clear ? (Symbol){0} : *c->cells[i];
    for (int64_t k = 0; k < depth; k++) {
      Symbol a = gemm_factor(run, op, ROLE_A, i / columns * depth + k);
      Symbol b = gemm_factor(run, op, ROLE_B, k * columns + i % columns);
      sum = symbol_add(run, op, element, sum, symbol_multiply(run, op, element, a, b));
    }
    *c->cells[i] = sum;
  }
}

static void run_block(Run *run, const Block *block);

// Runs the range `level` of a loop, and those inside it.
static void run_loop(Run *run, const Op *loop, int level) {
  const Block *body = loop->blocks[0];
  if (level == body->arguments.count) {
    run_block(run, body);
    return;
  }
  Op *const *range = &loop->operands[(ptrdiff_t)3 * level];
  int64_t end = run_scalar(run, loop, range[1]), step = run_scalar(run, loop, range[2]);
  const Op *variable = body->arguments.items[level];
  for (Bound i = run_scalar(run, loop, range[0]); step > 0 && i < end && !run->breaking; i += step) {
    if (!run_charge(run, loop, 1)) return;
    Slot *slot = run_reserve(run, variable, variable->type);
    if (!slot) return;
    slot->symbols[0].bits = (uint64_t)i;
    run_loop(run, loop, level + 1);
  }
  run->breaking = false;
}

static void run_op(Run *run, const Op *op) {
  switch (op->code) {
  case OP_BUFFER: break; // filled before the run
  case OP_SCRATCH:
  case OP_LOCAL: run_storage(run, op); break;
  case OP_VIEW: run_view(run, op); break;
  case OP_STORE:
  case OP_ATOMIC_ADD: run_store(run, op); break;
  case OP_GEMM: run_gemm(run, op); break;
  case OP_IF: run_block(run, op->blocks[run_scalar(run, op, op->operands[0]) ? 0 : 1]); break;
  case OP_FOR:
  case OP_PARALLEL: run_loop(run, op, 0); break;
  case OP_BREAK: run->breaking = true; break;
  case OP_REQUIRE:
    if (!run_scalar(run, op, op->operands[0])) run_fail(run, op, "this requirement fails");
    break;
  default: run_value(run, op);
  }
}

static void run_block(Run *run, const Block *block) {
  for (const Op *op = block->first; op && !run->failed && !run->breaking; op = op->next) run_op(run, op);
}

static void run_fill(Run *run, const Op *buffer, int parameter) {
  run_storage(run, buffer);
  Slot *slot = &run->slots[buffer->id];
  Term input = {.kind = TERM_INPUT, .parameter = parameter, .summands = 1};
  input.range = range_of_element(buffer->type.element);
  for (; !run->failed && input.position < slot->count; input.position++)
    slot->symbols[input.position] = symbol_of(run, input);
}

const Symbol *symbolic_run(Context *context, Arena *arena, const Function *kernel, Op *const *buffers,
                           int result) {
  Run run = {.context = context, .arena = arena, .slots = ARENA_ARRAY(arena, Slot, kernel->op_count)};
  for (int i = 0; i < kernel->body->arguments.count; i++) run_fill(&run, buffers[i], i);
  run_block(&run, kernel->body);
  return run.failed ? NULL : run.slots[buffers[result]->id].symbols;
}
