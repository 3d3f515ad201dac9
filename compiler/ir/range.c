// One forward sweep gives every value a range. Values are defined before they are used, so only memory
// could need a fixed point: a load gets its type's range, unless all writes to its local have been seen.
#include "ir/range.h"

#include "ir/formula.h"
#include "ir/scalar.h"

#include <inttypes.h>

// Far beyond any element, and far enough from overflow to be added to itself.
static const Bound bound_limit = (Bound)1 << 120;

static Bound bound_min(Bound a, Bound b) {
  return a < b ? a : b;
}

static Bound bound_max(Bound a, Bound b) {
  return a > b ? a : b;
}

static Bound bound_saturate(Bound a) {
  return bound_max(-bound_limit, bound_min(a, bound_limit));
}

static Bound bound_multiply(Bound a, Bound b) {
  double estimate = (double)a * (double)b;
  if (estimate > (double)bound_limit) return bound_limit;
  return estimate < -(double)bound_limit ? -bound_limit : a * b;
}

Range range_of_element(const Element *element) {
  Bound one = 1;
  switch (element->kind) {
  case ELEMENT_BOOL: return (Range){0, 1};
  case ELEMENT_SIGNED: return (Range){-(one << (element->bits - 1)), (one << (element->bits - 1)) - 1};
  case ELEMENT_UNSIGNED: return (Range){0, (one << element->bits) - 1};
  default: return (Range){-(one << element->precision), one << element->precision};
  }
}

Range range_of_constant(const Element *element, uint64_t bits) {
  Bound value = element->kind == ELEMENT_SIGNED ? (Bound)scalar_to_integer(element, bits) : (Bound)bits;
  return (Range){value, value};
}

Range range_union(Range a, Range b) {
  return (Range){bound_min(a.low, b.low), bound_max(a.high, b.high)};
}

Range range_add(Range a, Range b) {
  return (Range){bound_saturate(a.low + b.low), bound_saturate(a.high + b.high)};
}

static Range range_negate(Range a) {
  return (Range){-a.high, -a.low};
}

static Range range_scale(Range a, Bound factor) {
  Bound first = bound_multiply(a.low, factor), last = bound_multiply(a.high, factor);
  return (Range){bound_min(first, last), bound_max(first, last)};
}

Range range_multiply(Range a, Range b) {
  return range_union(range_scale(a, b.low), range_scale(a, b.high));
}

bool range_contains(Range outer, Range inner) {
  return outer.low <= inner.low && inner.high <= outer.high;
}

static const char *bound_name(Arena *arena, Bound bound) {
  return string_format(arena, "%s%" PRIu64, bound < 0 ? "-" : "", (uint64_t)(bound < 0 ? -bound : bound));
}

const char *range_name(Arena *arena, Range range) {
  return string_format(arena, "[%s, %s]", bound_name(arena, range.low), bound_name(arena, range.high));
}

bool range_converts_exactly(const Element *from, Range range, const Element *to) {
  return element_is_float(from) ? element_holds(to, from) : range_contains(range_of_element(to), range);
}

bool range_stays_congruent(const Element *from, Range ideal, const Element *to) {
  return to->bits <= from->bits || range_contains(range_of_element(from), ideal);
}

// What an operation gives when nothing is known: it fits no element, so the type's range is used.
static Range range_unknown(void) {
  return (Range){-bound_limit, bound_limit};
}

// Masking with a value that is not negative can only clear that value's bits.
static Range range_and(Range a, Range b) {
  if (a.low < 0 && b.low < 0) return range_unknown();
  return (Range){0, bound_min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
}

// Neither OR nor XOR sets a bit above its operands' highest.
static Range range_or(Range a, Range b) {
  if (a.low < 0 || b.low < 0) return range_unknown();
  Bound ones = 0;
  while (ones < bound_max(a.high, b.high)) ones = 2 * ones + 1;
  return (Range){0, ones};
}

static Range range_shift(Opcode code, Range a, Range count, int width) {
  if (!range_contains((Range){0, width - 1}, count)) count = (Range){0, width - 1};
  int least = (int)count.low, most = (int)count.high;
  if (code == OP_SHL) return range_multiply(a, (Range){(Bound)1 << least, (Bound)1 << most});
  return range_union((Range){a.low >> least, a.high >> least}, (Range){a.low >> most, a.high >> most});
}

static Range range_divide(Range a, Range divisor) {
  if (a.low < 0 || divisor.low <= 0) return range_unknown();
  return (Range){a.low / divisor.high, a.high / divisor.low};
}

static Range range_of_binary(const Op *op, Range a, Range b) {
  switch (op->code) {
  case OP_ADD: return range_add(a, b);
  case OP_SUB: return range_add(a, range_negate(b));
  case OP_MUL: return range_multiply(a, b);
  case OP_DIV: return range_divide(a, b);
  case OP_MOD: return b.low > 0 ? (Range){0, b.high - 1} : range_unknown();
  case OP_SHL:
  case OP_SHR: return range_shift(op->code, a, b, op->type.element->bits);
  case OP_AND: return range_and(a, b);
  case OP_OR:
  case OP_XOR: return range_or(a, b);
  case OP_MIN: return (Range){bound_min(a.low, b.low), bound_min(a.high, b.high)};
  case OP_MAX: return (Range){bound_max(a.low, b.low), bound_max(a.high, b.high)};
  default: return range_unknown();
  }
}

static Range range_of_unary(const Op *op, Range a) {
  switch (op->code) {
  case OP_NEG: return range_negate(a);
  case OP_ABS: return (Range){0, bound_max(a.high, -a.low)};
  case OP_CONVERT:
  case OP_BITCAST:
  case OP_BROADCAST:
  case OP_RESHAPE:
  case OP_TRANSPOSE: return a;
  default: return range_unknown();
  }
}

static Range range_of_table(const Element *element, const uint64_t *entries, int64_t count) {
  Range range = range_of_constant(element, entries[0]);
  for (int64_t i = 1; i < count; i++) range = range_union(range, range_of_constant(element, entries[i]));
  return range;
}

typedef struct Sweep {
  Range *ranges;    // of a region's root: all that has been written to it so far, and zero
  int *writes_left; // by the id of a root
} Sweep;

static Range range_of_load(const Sweep *sweep, const Op *load) {
  const Op *root = region_root(load->operands[0]);
  if (root->code != OP_LOCAL || sweep->writes_left[root->id] > 0) return range_unknown();
  return range_union(sweep->ranges[root->id], sweep->ranges[load->operands[1]->id]);
}

static Range range_of_op(const Sweep *sweep, const Op *op) {
  const Range *ranges = sweep->ranges;
  switch (op->code) {
  case OP_CONSTANT: return range_of_constant(op->type.element, op->as.bits);
  case OP_CONSTANT_TILE: return range_of_table(op->type.element, op->as.elements, type_count(op->type));
  case OP_LOOKUP: return range_of_table(op->type.element, op->as.table.entries, op->as.table.count);
  case OP_APPLY: return op_calls_c(op) ? range_unknown() : op->as.formula->range;
  case OP_IOTA: return (Range){0, type_count(op->type) - 1};
  case OP_SELECT: return range_union(ranges[op->operands[1]->id], ranges[op->operands[2]->id]);
  case OP_LOAD: return range_of_load(sweep, op);
  default: break;
  }
  if (op->operand_count == 0 || op->operands[0]->type.kind != TYPE_VALUE ||
      element_is_float(op->operands[0]->type.element))
    return range_unknown();
  Range first = ranges[op->operands[0]->id];
  if (op->operand_count == 1) return range_of_unary(op, first);
  return range_of_binary(op, first, ranges[op->operands[1]->id]);
}

static const Op *root_written_by(const Op *op) {
  if (op_is_product(op)) return region_root(op->operands[2]);
  return op->code == OP_STORE || op->code == OP_ATOMIC_ADD ? region_root(op->operands[0]) : NULL;
}

static void sweep_arguments(Sweep *sweep, const Block *block) {
  for (int i = 0; block && i < block->arguments.count; i++) {
    const Op *argument = block->arguments.items[i];
    sweep->ranges[argument->id] = range_of_element(argument->type.element);
  }
}

static void sweep_op(Sweep *sweep, const Op *op) {
  const Op *root = root_written_by(op);
  if (root) {
    Range written = op->code == OP_STORE ? sweep->ranges[op->operands[1]->id] : range_unknown();
    sweep->ranges[root->id] = range_union(sweep->ranges[root->id], written);
    sweep->writes_left[root->id]--;
  } else if (op->type.kind == TYPE_VALUE && !element_is_float(op->type.element)) {
    Range whole = range_of_element(op->type.element), ideal = range_of_op(sweep, op);
    sweep->ranges[op->id] = range_contains(whole, ideal) ? ideal : whole;
  }
  sweep_arguments(sweep, op->blocks[0]);
}

const Range *function_ranges(Arena *arena, const Function *function) {
  Sweep sweep = {ARENA_ARRAY(arena, Range, function->op_count), ARENA_ARRAY(arena, int, function->op_count)};
  FOR_EACH_NESTED_OP (op, function->body) {
    const Op *root = root_written_by(op);
    if (root) sweep.writes_left[root->id]++;
  }
  sweep_arguments(&sweep, function->body);
  FOR_EACH_NESTED_OP (op, function->body) sweep_op(&sweep, op);
  return sweep.ranges;
}
