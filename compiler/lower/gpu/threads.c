// From distributed IR to the loop IR of one thread. As in `vectorize`, regions and tiles leave nothing where
// they stand, and each statement evaluates them. Outside a `parallel`, only scalars are left for the host.
//
// More slots hide more of memory's latency, but take more shared memory. So the kernel is lowered with the
// most first, and again with fewer until it fits.
#include "lower/axes.h"
#include "lower/frame.h"
#include "lower/gpu/threader.h"
#include "lower/passes.h"
#include "support/diagnostic.h"

#include <inttypes.h>

enum { MOST_SLOTS = 3 };

static int64_t tile_bytes(const Op *op) {
  return type_count(op->type) * element_bytes(op->type.element);
}

Op *shared_allocate(Threader *threader, const Op *owner, const Element *element, int64_t count) {
  Builder *builder = threader->builder;
  if (!threader->largest || tile_bytes(owner) > tile_bytes(threader->largest)) threader->largest = owner;
  return build_op(builder, OP_ALLOCATE, type_pointer(element), OPERANDS(build_i64(builder, count)), PLAIN);
}

// One outside a `parallel` lies in the call's frame, in global memory.
static void local_declare(Threader *threader, const Op *local) {
  Builder *builder = threader->builder;
  Storage *storage = &threader->vectorizer.storage[local->id];
  Type shape = local->type;
  for (int axis = 0; axis < shape.rank; axis++)
    storage->strides[axis] = build_i64(builder, type_dense_stride(shape, axis));
  if (local_is_in_registers(local))
    storage->pointer = build_variable(
        builder, type_vector(shape.element, distribution_holders(local->as.distribution, HOLDER_REGISTER)));
  else if (threader->parallel)
    storage->pointer = shared_allocate(threader, local, shape.element, type_count(shape));
  else
    storage->pointer = build_op(builder, OP_ALLOCATE, type_pointer(shape.element),
                                OPERANDS(build_i64(builder, type_count(shape))), PLAIN);
  storage->pointer->name = local->name;
}

static void threads_parallel(Threader *threader, Op *parallel) {
  threader->parallel = parallel;
  threader->warps = parallel->as.threads / WARP_LANES;
  threader->pending = 0;
  rewrite_copy(threader->vectorizer.rewriter, parallel);
  threader->parallel = NULL;
}

static void threads_if(Threader *threader, const Op *op) {
  Rewriter *rewriter = threader->vectorizer.rewriter;
  Op *copy = build_op(threader->builder, OP_IF, op->type, OPERANDS(rewrite_operand(rewriter, op, 0)), op->as);
  Touches before = threader->pending, after = 0;
  for (int i = 0; i < 2; i++) {
    threader->pending = before;
    builder_enter(threader->builder, copy->blocks[i]);
    rewrite_block(rewriter, op->blocks[i]);
    builder_leave(threader->builder);
    after |= threader->pending;
  }
  threader->pending = after;
}

static Op *threads_value(Threader *threader, Op *op) {
  if (op->type.kind == TYPE_REGION || type_is_tile(op->type)) return NULL;
  if (op->code == OP_REDUCE) return threads_reduce(threader, op, NULL);
  if (opcode_infos[op->code].last_level == LEVEL_LOOP) return rewrite_copy(threader->vectorizer.rewriter, op);
  if (threader->parallel) threader_touch(threader, touches_of_reading(threader, op));
  return vectorize_element(&threader->vectorizer, op);
}

static Op *threads_op(Rewriter *rewriter, Op *op) {
  Threader *threader = rewriter->state;
  threader->vectorizer.rewriter = rewriter;
  threader->vectorizer.builder = threader->builder = &rewriter->builder;
  if (op->code == OP_FOR && !threader->parallel) return rewrite_copy(rewriter, op);
  switch (op->code) {
  case OP_BUFFER:
  case OP_SCRATCH: storage_declare(&threader->vectorizer, op); return NULL;
  case OP_LOCAL: local_declare(threader, op); return NULL;
  case OP_STORE:
  case OP_ATOMIC_ADD: threads_store(threader, op); return NULL;
  case OP_GEMM:
  case OP_GEMM_SP: threads_product(threader, op); return NULL;
  case OP_PARALLEL: threads_parallel(threader, op); return NULL;
  case OP_FOR: threads_loop(threader, op); return NULL;
  case OP_IF: threads_if(threader, op); return NULL;
  default: return threads_value(threader, op);
  }
}

static void report_excess(const Lowering *lowering, const Op *largest, int64_t bytes) {
  Arena *arena = &lowering->context->arena;
  const Target *target = lowering->target;
  int64_t parts = int_power_of_two_above(int_ceil_div(bytes, target->shared_bytes));
  Type whole = type_with_kind(largest->type, TYPE_VALUE), part = whole;
  for (int64_t left = parts; left > 1; left /= 2) {
    int longest = 0;
    for (int axis = 0; axis < part.rank; axis++)
      longest = part.extents[axis] > part.extents[longest] ? axis : longest;
    part.extents[longest] = int_max(part.extents[longest] / 2, 1);
  }
  diagnostic_error(lowering->context, largest->span,
                   "a block's tiles need %" PRId64 " bytes of shared memory, and %s has %" PRId64
                   "; they would fit at 1/%" PRId64 " of their size, such as %s in place of this %s",
                   bytes, target->name, target->shared_bytes, parts, type_name(arena, part),
                   type_name(arena, whole));
}

const Function *pass_threads(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  for (int slots = MOST_SLOTS;; slots--) {
    Threader threader = {.vectorizer = {.lowering = lowering,
                                        .arena = arena,
                                        .storage = ARENA_ARRAY(arena, Storage, function->op_count)},
                         .timeline = timeline_new(arena, function),
                         .slots = slots,
                         .staged =
                             arena_allocate(arena, sizeof *threader.staged * (size_t)function->op_count)};
    const Function *result = function_rewrite(lowering->context, function, LEVEL_LOOP, threads_op, &threader);
    int64_t bytes = frame_layout(arena, result, INT64_MAX).task_bytes, room = lowering->target->shared_bytes;
    // A third slot may not take the last two fifths, which smaller GPUs of one generation lack.
    if (bytes <= (slots > 2 && threader.has_slots ? room / 5 * 3 : room)) {
      if (lowering->explanation)
        text_print(lowering->explanation,
                   "  shared memory: %" PRId64 " bytes; loops copy operands %d iterations ahead\n", bytes,
                   threader.has_slots ? slots - 1 : 0);
      return result;
    }
    if (threader.has_slots) continue;
    report_excess(lowering, threader.largest, bytes);
    return NULL;
  }
}
