// Picks the axis along which a statement's vectors lie, and their width: the axis on which its loads
// and its store are contiguous, unless that is too short to fill a vector or the user has said otherwise.
#include "ir/formula.h"
#include "lower/axes.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/site.h"

// What evaluating one vector along some axis takes.
typedef struct Work {
  int operations, strided_accesses, widest_bytes;
  bool has_math;
} Work;

// A formula has no addresses or checks, so several of its operations make as much code as one of a recipe.
enum { MATH_OPERATIONS = 20, SIMPLE_OPERATIONS = 4 };
enum { MOST_ABREAST = 4, REGISTERS_OF_A_CHAIN = 8, MOST_OPERATIONS_ABREAST = 3 * MATH_OPERATIONS };

static bool is_strided(Vectorizer *vectorizer, const Op *region, int axis) {
  if (region->code != OP_VIEW) {
    const Op *stride = vectorizer->storage[region->id].strides[axis];
    return !op_equals(stride, 1) && !op_equals(stride, 0);
  }
  for (int parent_axis = 0;; parent_axis++) {
    Subscript subscript = view_subscript(region, parent_axis);
    axis -=
        subscript.kind == SUBSCRIPT_GATHER ? subscript.start->type.rank : subscript.kind == SUBSCRIPT_WINDOW;
    if (axis < 0)
      return subscript.kind == SUBSCRIPT_GATHER || !op_equals(subscript.step, 1) ||
             is_strided(vectorizer, region->operands[0], parent_axis);
  }
}

static void work_add(Vectorizer *vectorizer, Work *work, const Op *tile, int axis) {
  if (axis == AXIS_UNIFORM) return;
  work->operations += tile->code == OP_MATH ? MATH_OPERATIONS : 1;
  work->has_math |= tile->code == OP_MATH;
  work->widest_bytes = (int)int_max(work->widest_bytes, element_bytes(tile->type.element));
  if (tile->code == OP_APPLY) {
    work->operations += op_calls_c(tile) ? MATH_OPERATIONS : tile->as.formula->operations / SIMPLE_OPERATIONS;
    work->widest_bytes = (int)int_max(work->widest_bytes, tile->as.formula->widest_bytes);
  }
  if (tile->code == OP_LOAD || tile->code == OP_INSIDE) {
    work->strided_accesses += axis == AXIS_MIXED || is_strided(vectorizer, tile->operands[0], axis);
  } else if (op_needs_dense_operand(tile)) {
    work->strided_accesses += axis != type_last_long_axis(tile->type);
  } else {
    for (int i = 0; i < tile->operand_count; i++)
      if (type_is_tile(tile->operands[i]->type))
        work_add(vectorizer, work, tile->operands[i], op_source_axis(tile, axis));
  }
}

// A math function is one long chain of operations that wait for each other, and a processor sees too few
// iterations ahead to overlap enough of them. Vectors that run abreast also share the test for its slow path.
static int vectors_abreast(const Target *target, Work work, int64_t vectors) {
  if (!work.has_math || work.strided_accesses || work.operations > MOST_OPERATIONS_ABREAST) return 1;
  int abreast = (int)int_min(target->vector_registers / REGISTERS_OF_A_CHAIN, MOST_ABREAST);
  while (abreast > vectors) abreast /= 2;
  return abreast;
}

VectorPlan vector_plan(Vectorizer *vectorizer, const Op *tile, const Op *region) {
  const Distribution *stated = tile->code == OP_LOAD ? tile->as.distribution : NULL;
  VectorPlan best = {.axis = -1, .width = 1, .operations = 1};
  double best_cost = 0;
  for (int axis = tile->type.rank - 1; axis >= 0; axis--) {
    if (tile->type.extents[axis] == 1) continue;
    Work work = {.widest_bytes = 1};
    work_add(vectorizer, &work, tile, axis);
    if (region) work.strided_accesses += 2 * is_strided(vectorizer, region, axis); // scatters are the slower
    int64_t width = int_min(int_max(vectorizer->lowering->target->vector_bytes / work.widest_bytes, 1),
                            tile->type.extents[axis]);
    double cost = (double)(work.operations + 1) / (double)width + work.strided_accesses;
    if (stated && distribution_lane_run(stated, axis) > 1) {
      width = int_min(width, distribution_lane_run(stated, axis));
      cost = 0;
    }
    if (best.axis >= 0 && cost >= best_cost) continue;
    int abreast = vectors_abreast(vectorizer->lowering->target, work, tile->type.extents[axis] / width);
    best = (VectorPlan){axis, (int)width, work.operations, abreast, work.has_math, work.strided_accesses > 0};
    best_cost = cost;
  }
  return best;
}
