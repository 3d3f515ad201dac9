// Integers must be equal. Floats may differ, because sums may be reordered, a multiply and an add may fuse,
// and math functions are good to 4 ULP. With u the unit roundoff, reordering a sum of n terms moves it by
// about n u times the size of its partial sums. sum_length estimates n, and the size is taken as
// the largest of the value, the buffer's root mean square and 1, the bound on the inputs: a sum that
// cancels is no more accurate than its neighbours. A kernel that rounds to a 16-bit float can turn any such
// difference into one unit of that type.
#include "driver/compare.h"

#include "driver/codes.h"
#include "ir/scalar.h"
#include "support/integers.h"

#include <inttypes.h>
#include <math.h>

enum { CHAIN_ROUNDOFFS = 64 }; // room for several math functions in a row

// A sum may run along a buffer, over a whole tile, or over all the inputs that one element of an output has.
static int64_t sum_length(const Call *call, int output) {
  int64_t longest = 0;
  for (int i = 0; i < call->count; i++) {
    if (!call->buffers[i]) continue;
    longest = int_max(longest, call->shapes[i].span / int_max(call->shapes[output].span, 1));
    for (int axis = 0; axis < call->shapes[i].rank; axis++)
      longest = int_max(longest, call->shapes[i].extents[axis]);
  }
  FOR_EACH_NESTED_OP (op, call->kernel->body)
    if (op->code == OP_REDUCE && op->as.reduction.kind == REDUCE_SUM)
      longest = int_max(longest, type_count(op->operands[0]->type) / type_count(op->type));
  return longest;
}

static double relative_tolerance(const Call *call, int output) {
  double arithmetic = 0, storage = 0;
  FOR_EACH_NESTED_OP (op, call->kernel->body) {
    const Element *element = op_is_product(op) ? op->operands[2]->type.element : op->type.element;
    bool rounds =
        op_is_product(op) || op->code == OP_REDUCE || op->code == OP_CUMSUM || op_has(op, TRAIT_ELEMENTWISE);
    if (!rounds || !element_is_float(element)) continue;
    if (element->bits > 16) arithmetic = fmax(arithmetic, ldexp(1, -element->precision));
    if (element->bits == 16 && op->code == OP_CONVERT) storage = fmax(storage, ldexp(2, -element->precision));
  }
  // With nothing to reorder, even the conversions must agree.
  return arithmetic ? (CHAIN_ROUNDOFFS + (double)sum_length(call, output)) * arithmetic + storage : 0;
}

static double root_mean_square(const Element *element, const void *data, int64_t count) {
  double norm = 0;
  for (int64_t i = 0; i < count; i++) {
    double value = scalar_to_double(element, element_load(element, data, i));
    if (isfinite(value)) norm = hypot(norm, value / sqrt((double)count));
  }
  return norm;
}

static const char *position_describe(Arena *arena, const char *name, const BufferShape *shape,
                                     int64_t offset) {
  int64_t position = 0, count = shape_count(shape);
  while (position < count && shape_offset(shape, position) != offset) position++;
  if (position == count) return string_format(arena, "the gap at offset %" PRId64 " of %s", offset, name);
  const char *subscripts = "]";
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    subscripts = string_format(arena, "%s%" PRId64 "%s", axis ? ", " : "[", position % shape->extents[axis],
                               subscripts);
    position /= shape->extents[axis];
  }
  return string_format(arena, "%s%s", name, subscripts);
}

static bool floats_agree(double got, double wanted, double tolerance, double scale) {
  if (!isfinite(got) || !isfinite(wanted)) return got == wanted || (isnan(got) && isnan(wanted));
  return fabs(got - wanted) <= tolerance * fmax(fabs(wanted), scale);
}

// Codes agree if their values do, or if numbers that agree could have been encoded to them.
static bool codes_agree(const Datatype *type, uint64_t got, uint64_t wanted, double tolerance) {
  double a = 0, b = 0;
  if (!number_of_code(type, got, &a) || !number_of_code(type, wanted, &b)) return false;
  if (floats_agree(a, b, tolerance, 1)) return true;
  double middle = (a + b) / 2, slack = copysign(tolerance * fmax(fabs(middle), 1), a - b);
  uint64_t towards_got = 0, towards_wanted = 0;
  return tolerance > 0 && code_of_number(type, middle + slack, &towards_got) &&
         code_of_number(type, middle - slack, &towards_wanted) && towards_got == got &&
         towards_wanted == wanted;
}

const char *buffer_compare(const Call *call, int parameter, const void *compiled, const void *interpreted) {
  Arena *arena = &call->context->arena;
  const Parameter *declared = &call->kernel->parameters[parameter];
  const Element *element = declared->element;
  const BufferShape *shape = &call->shapes[parameter];
  bool is_float = element_is_float(element);
  double tolerance = is_float || declared->datatype ? relative_tolerance(call, parameter) : 0;
  double scale = is_float ? fmax(1, root_mean_square(element, interpreted, shape->span)) : 0;

  const char *first = NULL;
  int64_t differing = 0;
  for (int64_t i = 0; i < shape->span; i++) {
    uint64_t got = parameter_load(declared, compiled, i), wanted = parameter_load(declared, interpreted, i);
    if (got == wanted || (declared->datatype && codes_agree(declared->datatype, got, wanted, tolerance)))
      continue;
    if (is_float &&
        floats_agree(scalar_to_double(element, got), scalar_to_double(element, wanted), tolerance, scale))
      continue;
    if (differing++) continue;
    first = string_format(arena, "%s is %s compiled and %s interpreted",
                          position_describe(arena, declared->name, shape, i),
                          element_describe(arena, element, got), element_describe(arena, element, wanted));
  }
  if (!first) return NULL;
  return string_format(arena, "%s (a mismatch in %" PRId64 " of %" PRId64 " elements)", first, differing,
                       shape->span);
}
