// The last pass. Each `parallel` becomes a task over its flattened iterations, and storage that does
// not belong on the stack becomes an address in a frame. The kernel asks for all of its memory at
// once, after its checks and before it writes, so a call that lacks memory has done nothing.
//
// The kernel's frame holds what frame.c laid out, and then the zeroed storage, whose sizes are known
// only at run time.
//
// On a GPU a task is run by one block for each iteration, and its frame is the block's shared memory. All
// small storage is a thread's own, and nothing is split off, since a call would send registers to memory.
#include "ir/rewrite.h"
#include "lower/counting.h"
#include "lower/frame.h"
#include "lower/passes.h"
#include "lower/split.h"
#include "support/integers.h"

#include <inttypes.h>

typedef ARRAY(Op *) OpList;

typedef struct Outliner {
  Context *context;
  const Function *kernel;
  bool is_for_gpu;
  FrameLayout layout;
  const Op *entry;  // the operation before which the kernel takes its frame, or null if it needs none
  Op *frame;        // of the function being built; null before the entry
  Op *share;        // of the task being built, if it takes one
  Op **task_values; // one table serves every task, so that the time does not grow with their number
  int task_count;
} Outliner;

static bool is_zeroed(const Op *op) {
  return op->code == OP_ALLOCATE && allocation_is_scratch(op);
}

static bool is_in_frame(const Outliner *outliner, const Op *op) {
  return op->code == OP_ALLOCATE && (is_zeroed(op) || outliner->layout.offsets[op->id] != FRAME_ON_STACK);
}

static bool needs_frame(const Outliner *outliner) {
  FOR_EACH_NESTED_OP (op, outliner->kernel->body)
    if (op->code == OP_PARALLEL || is_in_frame(outliner, op)) return true;
  return false;
}

// The first operation that may write or that uses the frame.
static const Op *find_entry(const Outliner *outliner) {
  FOR_EACH_OP (op, outliner->kernel->body) {
    if (op_has(op, TRAIT_EFFECT) && op->code != OP_REQUIRE) return op;
    for (int i = 0; i < op->operand_count; i++)
      if (is_in_frame(outliner, op->operands[i])) return op;
  }
  return NULL;
}

static Op *build_address(Builder *builder, Op *frame, Op *offset, Type type) {
  return build_op(builder, OP_BITCAST, type, OPERANDS(build_offset(builder, frame, offset)), PLAIN);
}

static Op *fixed_address(Rewriter *rewriter, const Op *allocation) {
  const Outliner *outliner = rewriter->state;
  Op *offset = build_i64(&rewriter->builder, outliner->layout.offsets[allocation->id]);
  return build_address(&rewriter->builder, outliner->frame, offset, allocation->type);
}

// An extent depends on the arguments alone, so it can be computed before its place in the text.
static Op *rewrite_early(Rewriter *rewriter, Op *op) {
  if (!rewrite_value(rewriter, op)) {
    for (int i = 0; i < op->operand_count; i++) rewrite_early(rewriter, op->operands[i]);
    rewriter->values[op->id] = rewrite_copy(rewriter, op);
  }
  return rewrite_value(rewriter, op);
}

// Where zeroed storage that starts at `offset` ends, aligned.
static Op *zeroed_end(Rewriter *rewriter, const Op *allocation, Op *offset) {
  Builder *builder = &rewriter->builder;
  Op *bytes = build_saturating(builder, OP_MUL, rewrite_early(rewriter, allocation->operands[0]),
                               build_i64(builder, element_bytes(allocation->type.element)));
  Op *end = build_saturating(builder, OP_ADD, offset, bytes);
  end = build_saturating(builder, OP_ADD, end, build_i64(builder, FRAME_ALIGNMENT - 1));
  return build_binary(builder, OP_AND, end, build_i64(builder, -FRAME_ALIGNMENT));
}

static void build_clear(Builder *builder, Op *frame, Op *start, Op *end) {
  Op *offset = build_counted_for(builder, start, end, FRAME_ALIGNMENT);
  build_write(builder, frame, offset, build_constant(builder, type_vector(&element_u8, FRAME_ALIGNMENT), 0));
  builder_leave(builder);
}

// Takes the frame, and gives the outermost block's storage its addresses.
static void enter_frame(Rewriter *rewriter) {
  Outliner *outliner = rewriter->state;
  Builder *builder = &rewriter->builder;
  OpList offsets = {0}; // of each zeroed allocation
  Op *fixed_bytes = build_i64(builder, outliner->layout.bytes);
  Op *bytes = fixed_bytes;
  FOR_EACH_OP (op, outliner->kernel->body) {
    if (!is_zeroed(op)) continue;
    ARRAY_PUSH(&outliner->context->arena, &offsets, bytes);
    bytes = zeroed_end(rewriter, op, bytes);
  }
  outliner->frame = build_op(builder, OP_ENTER, type_pointer(&element_u8),
                             OPERANDS(bytes, build_i64(builder, outliner->layout.task_bytes)),
                             ATTRIBUTE(is_on_gpu, outliner->is_for_gpu));
  if (offsets.count && !outliner->is_for_gpu) build_clear(builder, outliner->frame, fixed_bytes, bytes);

  int next = 0;
  FOR_EACH_OP (op, outliner->kernel->body) {
    if (is_zeroed(op) && next < offsets.count)
      rewriter->values[op->id] = build_address(builder, outliner->frame, offsets.items[next++], op->type);
    else if (is_in_frame(outliner, op))
      rewriter->values[op->id] = fixed_address(rewriter, op);
  }
}

// The start, end and step of one of a `parallel`'s ranges.
typedef struct Range {
  Op *start, *end, *step;
} Range;

static Range parallel_range(const Rewriter *rewriter, const Op *parallel, int index) {
  return (Range){rewrite_operand(rewriter, parallel, 3 * index),
                 rewrite_operand(rewriter, parallel, (3 * index) + 1),
                 rewrite_operand(rewriter, parallel, (3 * index) + 2)};
}

// A task while it is being built.
typedef struct Task {
  Rewriter rewriter;
  const Rewriter *kernel;
  OpList operands; // of its launch
  OpList imports;  // the old operations outside the `parallel` that have a value in the task
} Task;

// The task's own copy of a value of the new kernel.
static Op *task_capture(Task *task, Op *value) {
  Builder *builder = &task->rewriter.builder;
  if (value->code == OP_CONSTANT || value->code == OP_CONSTANT_TILE)
    return build_op(builder, value->code, value->type, 0, NULL, value->as);
  if (value->code == OP_BROADCAST)
    return build_broadcast(builder, task_capture(task, value->operands[0]), value->type);
  ARRAY_PUSH(&builder->context->arena, &task->operands, value);
  return build_parameter(builder, value->type, value->name);
}

static void task_import(Task *task, Op *outer) {
  if (rewrite_value(&task->rewriter, outer)) return;
  task->rewriter.values[outer->id] = task_capture(task, rewrite_value(task->kernel, outer));
  ARRAY_PUSH(&task->rewriter.builder.context->arena, &task->imports, outer);
}

static void task_import_all(Task *task, const Op *parallel) {
  const Block *body = parallel->blocks[0];
  for (int i = 0; i < parallel->operand_count; i++)
    if (i % 3 != 1) task_import(task, parallel->operands[i]); // counts take the place of the ends
  FOR_EACH_NESTED_OP (op, body)
    for (int i = 0; op->code != OP_SHARE && i < op->operand_count; i++)
      if (op->operands[i]->parent->depth < body->depth) task_import(task, op->operands[i]);
}

static void bind_variable(Rewriter *rewriter, const Op *parallel, int index, Op *iteration) {
  Builder *builder = &rewriter->builder;
  Range range = parallel_range(rewriter, parallel, index);
  rewriter->values[parallel->blocks[0]->arguments.items[index]->id] =
      build_binary(builder, OP_ADD, range.start, build_binary(builder, OP_MUL, iteration, range.step));
}

// Binds the variables of the ranges up to `last` to the digits of a flattened iteration.
static void bind_variables(Rewriter *rewriter, const Op *parallel, Op *const *counts, int last,
                           Op *iteration) {
  Builder *builder = &rewriter->builder;
  for (int index = last; index > 0; index--) {
    bind_variable(rewriter, parallel, index, build_unsigned(builder, OP_MOD, iteration, counts[index]));
    iteration = build_unsigned(builder, OP_DIV, iteration, counts[index]);
  }
  bind_variable(rewriter, parallel, 0, iteration);
}

// The smallest loops have only one row, and a division is a good part of their time.
static Op *row_of(Builder *builder, Op *iteration, Op *row_length) {
  Op *row = build_variable(builder, iteration->type);
  build_write(builder, row, NULL, build_i64(builder, 0));
  build_if(builder, build_binary(builder, OP_LE, row_length, iteration));
  build_write(builder, row, NULL, build_unsigned(builder, OP_DIV, iteration, row_length));
  builder_leave(builder);
  return build_read(builder, iteration->type, row, NULL);
}

// A row is one run of the last range. Enters a loop over the rows that [*first, *end) touches, binds
// the other ranges' variables, and narrows the bounds to that row, so that only a row costs divisions.
static void enter_rows(Rewriter *rewriter, const Op *parallel, Op *const *counts, Op **first, Op **end) {
  Builder *builder = &rewriter->builder;
  int last = parallel->blocks[0]->arguments.count - 1;
  Op *one = build_i64(builder, 1);
  Op *first_row = row_of(builder, *first, counts[last]);
  Op *last_row = row_of(builder, build_binary(builder, OP_SUB, *end, one), counts[last]);
  Op *row = build_counted_for(builder, first_row, build_binary(builder, OP_ADD, last_row, one), 1);
  Op *row_start = build_binary(builder, OP_MUL, row, counts[last]);
  *first =
      build_binary(builder, OP_MAX, build_binary(builder, OP_SUB, *first, row_start), build_i64(builder, 0));
  *end = build_binary(builder, OP_MIN, build_binary(builder, OP_SUB, *end, row_start), counts[last]);
  bind_variables(rewriter, parallel, counts, last - 1, row);
}

// `counts` are the kernel's, and are replaced by the task's.
static void task_build(Task *task, const Op *parallel, Op **counts) {
  Rewriter *rewriter = &task->rewriter;
  Builder *builder = &rewriter->builder;
  Outliner *outliner = rewriter->state;
  int ranges = parallel->blocks[0]->arguments.count;
  Op *kernel_frame = outliner->frame;
  outliner->frame = build_parameter(builder, type_pointer(&element_u8), "frame");
  Op *first = build_parameter(builder, type_scalar(&element_i64), "first");
  Op *end = build_parameter(builder, type_scalar(&element_i64), "end");
  if (builder->function->takes_share)
    outliner->share = build_parameter(builder, type_scalar(&element_i64), "share");
  for (int index = 1; index < ranges; index++) counts[index] = task_capture(task, counts[index]);
  task_import_all(task, parallel);

  if (outliner->is_for_gpu) {
    bind_variables(rewriter, parallel, counts, ranges - 1, first);
  } else {
    if (ranges > 1) enter_rows(rewriter, parallel, counts, &first, &end);
    bind_variable(rewriter, parallel, ranges - 1, build_counted_for(builder, first, end, 1));
  }
  rewrite_block(rewriter, parallel->blocks[0]);
  function_sweep(&outliner->context->arena, builder->function);

  for (int i = 0; i < task->imports.count; i++) rewriter->values[task->imports.items[i]->id] = NULL;
  outliner->frame = kernel_frame;
}

static int64_t shared_bytes(const Outliner *outliner, const Op *parallel) {
  int64_t bytes = 0, count = 0;
  FOR_EACH_NESTED_OP (op, parallel->blocks[0])
    if (is_in_frame(outliner, op) && op_is_integer(op->operands[0], &count))
      bytes = int_max(bytes, outliner->layout.offsets[op->id] + count * element_bytes(op->type.element));
  return bytes;
}

static const Function *function_finish(const Outliner *outliner, const Function *function) {
  return outliner->is_for_gpu ? function : function_split(outliner->context, function);
}

static Op *outline_parallel(Rewriter *rewriter, const Op *parallel) {
  Outliner *outliner = rewriter->state;
  Builder *builder = &rewriter->builder;
  Arena *arena = &outliner->context->arena;
  int ranges = parallel->blocks[0]->arguments.count;
  Op **counts = ARENA_ARRAY(arena, Op *, ranges);
  Op *total = NULL;
  for (int index = 0; index < ranges; index++) {
    Range range = parallel_range(rewriter, parallel, index);
    counts[index] = build_trip_count(builder, range.start, range.end, range.step);
    total = total ? build_saturating(builder, OP_MUL, total, counts[index]) : counts[index];
  }

  const char *name = string_format(arena, "task%d", outliner->task_count++);
  Function *function = function_new(arena, name, FUNCTION_TASK, LEVEL_LOOP);
  function->span = parallel->span;
  if (outliner->is_for_gpu) {
    function->name = string_format(arena, "%s_%s", outliner->kernel->name, name);
    function->threads = parallel->as.threads;
    function->shared_bytes = shared_bytes(outliner, parallel);
  }
  Task task = {.rewriter = {builder_at_end(outliner->context, function), outliner->task_values,
                            rewriter->rule, outliner},
               .kernel = rewriter};
  ARRAY_PUSH(arena, &task.operands, outliner->frame);
  ARRAY_PUSH(arena, &task.operands, total);
  FOR_EACH_OP (op, parallel->blocks[0]) {
    if (op->code != OP_SHARE) continue;
    function->takes_share = true;
    for (int i = 0; i < OFFER_COUNT; i++) ARRAY_PUSH(arena, &task.operands, rewrite_operand(rewriter, op, i));
  }
  task_build(&task, parallel, counts);
  return build_op(builder, OP_LAUNCH, (Type){0}, task.operands.count, task.operands.items,
                  ATTRIBUTE(callee, function_finish(outliner, function)));
}

static Op *outline_op(Rewriter *rewriter, Op *op) {
  const Outliner *outliner = rewriter->state;
  if (op == outliner->entry) enter_frame(rewriter);
  if (op->code == OP_PARALLEL) return outline_parallel(rewriter, op);
  if (op->code == OP_SHARE) return outliner->share;
  if (!is_in_frame(outliner, op)) return rewrite_copy(rewriter, op);
  // The outermost block's storage gets its address from enter_frame, whether that is past or to come.
  return op->parent->owner ? fixed_address(rewriter, op) : rewrite_value(rewriter, op);
}

static void explain_scratch(Text *text, const Outliner *outliner) {
  text_print(text, "  scratch: %" PRId64 " bytes for the call", outliner->layout.bytes);
  bool has_zeroed = false;
  FOR_EACH_OP (op, outliner->kernel->body) has_zeroed |= is_zeroed(op);
  if (has_zeroed) text_print(text, " beside its `scratch` buffers");
  if (outliner->task_count && !outliner->is_for_gpu)
    text_print(text, ", and %" PRId64 " for each thread", outliner->layout.task_bytes);
  text_print(text, "\n");
}

const Function *pass_outline(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  bool is_for_gpu = target_is_gpu(lowering->target);
  Outliner outliner = {.context = lowering->context,
                       .kernel = function,
                       .is_for_gpu = is_for_gpu,
                       .layout = frame_layout(arena, function, is_for_gpu ? INT64_MAX : FRAME_STACK_BYTES),
                       .task_values = ARENA_ARRAY(arena, Op *, function->op_count)};
  if (needs_frame(&outliner)) outliner.entry = find_entry(&outliner);
  const Function *result = function_rewrite(lowering->context, function, LEVEL_LOOP, outline_op, &outliner);
  if (lowering->explanation) explain_scratch(lowering->explanation, &outliner);
  return function_finish(&outliner, result);
}
