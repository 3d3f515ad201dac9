// Extents and strides are arbitrary expressions, so they are solved by trying values, one unknown at a
// time. The equations for an unknown are the extents, or strides, that setting it alone makes known.
#include "driver/infer.h"

#include "driver/codes.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <inttypes.h>

enum { SCAN = 4096 }; // how many neighbouring values are tried
static const int64_t largest_value = INT64_C(1) << 48;

typedef struct Equation {
  const Op *op;
  int64_t goal;
  int buffer;
} Equation;

typedef ARRAY(Equation) Equations;

// Keeps those that the parameter decides.
static Equations equations_for(Call *call, int parameter, const Equations *all) {
  Equations open = {0}, decided = {0};
  int64_t value;
  for (int i = 0; i < all->count; i++)
    if (!call_evaluate(call, all->items[i].op, &value))
      ARRAY_PUSH(&call->context->arena, &open, all->items[i]);
  call_set_integer(call, parameter, 1);
  for (int i = 0; i < open.count; i++)
    if (call_evaluate(call, open.items[i].op, &value))
      ARRAY_PUSH(&call->context->arena, &decided, open.items[i]);
  call_forget(call, parameter);
  return decided;
}

typedef enum { EXACTLY, AT_LEAST } Relation;

static bool equations_hold(const Call *call, const Equations *equations, Relation relation) {
  for (int i = 0; i < equations->count; i++) {
    int64_t value, goal = equations->items[i].goal;
    call_evaluate(call, equations->items[i].op, &value);
    if (value < goal || (relation == EXACTLY && value > goal)) return false;
  }
  return true;
}

// The least value at which every side reaches its goal, supposing that they grow with it.
static int64_t least_reaching(Call *call, int parameter, const Equations *equations) {
  int64_t low = -1, high = 1;
  while (high < largest_value && call_set_integer(call, parameter, high) &&
         !equations_hold(call, equations, AT_LEAST))
    high *= 2;
  while (high - low > 1) {
    int64_t middle = low + (high - low) / 2;
    if (!call_set_integer(call, parameter, middle) || equations_hold(call, equations, AT_LEAST))
      high = middle;
    else
      low = middle;
  }
  return high;
}

typedef struct Solutions {
  int count;
  int64_t first, second;
} Solutions;

static void solutions_add(Solutions *solutions, int64_t value) {
  if (solutions->count == 0) solutions->first = value;
  if (solutions->count == 1) solutions->second = value;
  solutions->count++;
}

// Tries the small values, which catches sides that do not grow, and those around where growing ones meet
// their goals. If the kernel refuses every solution, any will serve to show the user why.
static Solutions size_solve(Call *call, int parameter, const Equations *equations) {
  int64_t start = least_reaching(call, parameter, equations);
  Solutions accepted = {0}, refused = {0};
  for (int64_t value = 0; value < start + SCAN; value = value == SCAN ? int_max(SCAN + 1, start) : value + 1)
    if (call_set_integer(call, parameter, value) && equations_hold(call, equations, EXACTLY))
      solutions_add(call->refusal ? &refused : &accepted, value);
  call_forget(call, parameter);
  return accepted.count ? accepted : (Solutions){.count = refused.count > 0, .first = refused.first};
}

static void size_report(Call *call, int parameter, const Equations *equations, Solutions solutions,
                        const NpyArray *arrays) {
  const Parameter *parameters = call->kernel->parameters;
  const char *name = parameters[parameter].name;
  if (solutions.count)
    diagnostic_error(call->context, parameters[parameter].span,
                     "the shapes allow both %s = %" PRId64 " and %s = %" PRId64 "; give %s=VALUE", name,
                     solutions.first, name, solutions.second, name);
  else
    diagnostic_error(call->context, parameters[parameter].span, "no value of '%s' fits the shapes", name);
  for (int i = 0; i < equations->count; i++) {
    int buffer = equations->items[i].buffer;
    if (i && buffer == equations->items[i - 1].buffer) continue;
    diagnostic_note(call->context, parameters[buffer].span, "'%s' has the shape %s", parameters[buffer].name,
                    npy_shape_name(&call->context->arena, arrays[buffer].rank, arrays[buffer].extents));
  }
}

// Solves what it can, and says whether there was any. With `arrays`, it reports the rest.
static bool sizes_solve(Call *call, const Equations *all, const NpyArray *arrays) {
  bool progress = false;
  for (int i = 0; i < call->count; i++) {
    if (!call_is_integer(call, i) || call_knows(call, i)) continue;
    Equations equations = equations_for(call, i, all);
    if (!equations.count) continue;
    Solutions solutions = size_solve(call, i, &equations);
    if (solutions.count == 1)
      progress |= call_set_integer(call, i, solutions.first);
    else if (arrays)
      size_report(call, i, &equations, solutions, arrays);
  }
  return progress;
}

// The length of a row of elements that share bytes says little, since the file may hold either. So it is used
// only in a second round, and only if nothing else has given it.
static void equations_solve(Call *call, const NpyArray *arrays, bool of_narrow_rows, Equations *all) {
  for (int i = 0; i < call->count; i++) {
    for (int axis = 0; call->buffers[i] && arrays[i].element && axis < arrays[i].rank; axis++) {
      const Op *extent = call_extent(call, i, axis);
      if (of_narrow_rows !=
          (axis == arrays[i].rank - 1 && parameter_per_byte(&call->kernel->parameters[i]) > 1))
        continue;
      ARRAY_PUSH(&call->context->arena, all, (Equation){extent, arrays[i].extents[axis], i});
      if (extent->code == OP_ARGUMENT && !call_knows(call, extent->as.index))
        call_set_integer(call, extent->as.index, arrays[i].extents[axis]);
    }
  }
  while (sizes_solve(call, all, NULL)) continue;
}

bool infer_sizes(Call *call, const NpyArray *arrays) {
  Equations all = {0};
  equations_solve(call, arrays, false, &all);
  equations_solve(call, arrays, true, &all);
  int errors_before = call->context->error_count;
  sizes_solve(call, &all, arrays);
  return call->context->error_count == errors_before;
}

// How many elements the axes with known strides span.
static int64_t known_span(const Call *call, int buffer) {
  int64_t span = 1;
  for (int axis = 0; axis < call->buffers[buffer]->type.rank; axis++) {
    int64_t extent, stride, reach;
    if (!call_evaluate(call, call_extent(call, buffer, axis), &extent) || extent <= 0 ||
        !call_evaluate(call, call_stride(call, buffer, axis), &stride))
      continue;
    if (__builtin_mul_overflow(extent - 1, stride, &reach) || __builtin_add_overflow(span, reach, &span))
      return INT64_MAX;
  }
  return span;
}

// Sets one stride parameter: the last that decides a stride, since inner axes tend to come last.
static bool stride_solve(Call *call, int64_t padding) {
  Equations all = {0};
  for (int i = 0; i < call->count; i++)
    for (int axis = 0; call->buffers[i] && axis < call->buffers[i]->type.rank; axis++)
      ARRAY_PUSH(&call->context->arena, &all, (Equation){call_stride(call, i, axis), known_span(call, i), i});

  int undecided = -1;
  for (int i = call->count - 1; i >= 0; i--) {
    if (!call_is_integer(call, i) || call_knows(call, i) || !usage_is_stride(call->usages[i])) continue;
    Equations equations = equations_for(call, i, &all);
    if (equations.count) return call_set_integer(call, i, least_reaching(call, i, &equations) + padding);
    undecided = i;
  }
  return undecided >= 0 && call_set_integer(call, undecided, 1); // as for one factor of `a * b`
}

void infer_strides(Call *call, int64_t padding) {
  while (stride_solve(call, padding)) continue;
}
