// Control: blocks, loops and calls. Iterations of `parallel`, and tasks, run one after another.
#include "interp/machine.h"
#include "tile_abi.h"

#include "interp/parts.h"
#include "ir/intrinsic.h"

#include <stdlib.h>
#include <string.h>

// How a block ended.
typedef enum { FLOW_NEXT, FLOW_BREAK, FLOW_STOP } Flow;

static Flow block_run(Machine *machine, const Block *block);

static Value *frame_of(Machine *machine, const Function *function) {
  void **frame = map_slot(&machine->arena, &machine->frames, (const void *)&function, sizeof(void *));
  if (!*frame) *frame = ARENA_ARRAY(&machine->arena, Value, function->op_count);
  return *frame;
}

// The place of an operation's value in a frame, with room for its elements.
static Value *value_place(Machine *machine, Value *frame, const Op *op) {
  Value *value = &frame[op->id];
  if (op->type.kind == TYPE_VALUE && !value->elements) {
    value->count = type_count(op->type);
    value->elements = ARENA_ARRAY(&machine->arena, uint64_t, value->count);
  }
  return value;
}

static Value *parameter_place(Machine *machine, const Function *function, int index) {
  return value_place(machine, frame_of(machine, function), function->body->arguments.items[index]);
}

static void value_copy(Value *to, const Value *from) {
  if (to->elements) memcpy(to->elements, from->elements, (size_t)to->count * sizeof(uint64_t));
  to->pointer = from->pointer;
}

// Its parameters have been set.
static void function_run(Machine *machine, const Function *function) {
  Value *caller = machine->values;
  machine->values = frame_of(machine, function);
  block_run(machine, function->body);
  machine->values = caller;
}

static void call_run(Machine *machine, const Op *op) {
  for (int i = 0; i < op->operand_count; i++)
    value_copy(parameter_place(machine, op->as.callee, i), machine_operand(machine, op, i));
  function_run(machine, op->as.callee);
}

static void task_run(Machine *machine, const Function *task, int64_t first, int64_t end, int64_t share) {
  if (first >= end || !machine_is_running(machine)) return;
  parameter_place(machine, task, 1)->elements[0] = (uint64_t)first;
  parameter_place(machine, task, 2)->elements[0] = (uint64_t)end;
  if (task->takes_share) parameter_place(machine, task, 3)->elements[0] = (uint64_t)share;
  storage_spoil(machine->task_frame);
  if (machine->task_frame->size >= TILE_RT_CLEARED_BYTES)
    memset(machine->task_frame->bytes, 0, TILE_RT_CLEARED_BYTES);
  function_run(machine, task);
}

// The iterations go to two tasks, so that one that depends on its bounds or on what its frame held shows. If
// it may, the second goes in four shares.
static void launch_run(Machine *machine, const Op *op) {
  const Function *task = op->as.callee;
  if (!machine->task_frame) {
    machine_fault(machine, op, "no frame has been entered");
    return;
  }
  if (task->threads) {
    interp_gpu_launch(machine, op);
    return;
  }
  parameter_place(machine, task, 0)->pointer = (Pointer){machine->task_frame, 0};
  for (int i = launch_first_captured(op), to = task_first_captured(task); i < op->operand_count; i++, to++)
    value_copy(parameter_place(machine, task, to), machine_operand(machine, op, i));
  int64_t count = machine_integer(machine, op, 1);
  bool is_shared = task->takes_share && machine_integer(machine, op, 2 + OFFER_SHARES) > 1;
  int rows = 1 + (is_shared && machine_integer(machine, op, 2 + OFFER_ROWS) > 1);
  int columns = 1 + (is_shared && machine_integer(machine, op, 2 + OFFER_COLUMNS) > 1);
  task_run(machine, task, 0, count / 2, 0);
  for (int part = 0; part < rows * columns; part++)
    task_run(machine, task, count / 2, count, tile_rt_share(part % rows, rows, part / rows, columns));
}

// Runs the entry's description on buffers that hold the operands.
static void intrinsic_run(Machine *machine, const Op *op) {
  const Intrinsic *intrinsic = op->as.entry.intrinsic;
  for (int i = 0; i < op->operand_count; i++) {
    const Value *operand = machine_operand(machine, op, i);
    const Element *element = op->operands[i]->type.element;
    Value *buffer = parameter_place(machine, intrinsic->computes, i);
    if (buffer->elements) {
      value_copy(buffer, operand);
      continue;
    }
    if (!storage_reserve(machine, &buffer->storage, "an operand", operand->count, element_bytes(element)))
      return;
    buffer->pointer = (Pointer){buffer->storage, 0};
    for (int64_t lane = 0; lane < operand->count; lane++)
      memory_write(buffer->storage->bytes + lane * element_bytes(element), element, operand->elements[lane]);
  }
  function_run(machine, intrinsic->computes);
  const Storage *sums =
      parameter_place(machine, intrinsic->computes, intrinsic->operands[ROLE_C].parameter)->storage;
  Value *result = machine_value(machine, op);
  for (int64_t lane = 0; lane < result->count; lane++)
    result->elements[lane] =
        memory_read(sums->bytes + lane * element_bytes(op->type.element), op->type.element);
}

// Runs range number `range` of an OP_FOR or OP_PARALLEL, and within it those that follow.
static Flow loop_run(Machine *machine, const Op *op, int range) {
  const Block *body = op->blocks[0];
  if (range == body->arguments.count) return block_run(machine, body);
  Value *variable = value_place(machine, machine->values, body->arguments.items[range]);
  int64_t end = machine_integer(machine, op, 3 * range + 1);
  int64_t step = machine_integer(machine, op, 3 * range + 2);
  bool is_cut_short = step < 1;
  for (int64_t i = machine_integer(machine, op, 3 * range); !is_cut_short && i < end;) {
    variable->elements[0] = (uint64_t)i;
    Flow flow = loop_run(machine, op, range + 1);
    if (flow != FLOW_NEXT) return flow == FLOW_BREAK ? FLOW_NEXT : flow;
    is_cut_short = __builtin_add_overflow(i, step, &i);
  }
  if (is_cut_short && op->code == OP_FOR && op->as.cannot_wrap)
    machine_fault(machine, op, "a loop that is marked as unable to wrap does, or has a step below 1");
  return FLOW_NEXT;
}

static bool op_is_about_regions(const Op *op) {
  return op->type.kind == TYPE_REGION || op_is_product(op) ||
         (op->operand_count && op->operands[0]->type.kind == TYPE_REGION);
}

static bool op_is_about_pointers(const Op *op) {
  return op->type.kind == TYPE_POINTER || (op->operand_count && op->operands[0]->type.kind == TYPE_POINTER);
}

static Flow op_run(Machine *machine, const Op *op) {
  value_place(machine, machine->values, op);
  switch (op->code) {
  case OP_IF: return block_run(machine, op->blocks[machine_integer(machine, op, 0) ? 0 : 1]);
  case OP_FOR:
  case OP_PARALLEL: return loop_run(machine, op, 0);
  case OP_BREAK: return FLOW_BREAK;
  case OP_RETURN: return FLOW_STOP;
  case OP_REQUIRE:
    if (!machine_integer(machine, op, 0)) machine_fail_require(machine, op);
    break;
  case OP_CACHE_BYTES: machine_value(machine, op)->elements[0] = 0; break;
  case OP_CALL: call_run(machine, op); break;
  case OP_LAUNCH: launch_run(machine, op); break;
  case OP_INTRINSIC: intrinsic_run(machine, op); break;
  default:
    if (op_is_about_regions(op))
      interp_region_op(machine, op);
    else if (op_is_about_pointers(op))
      interp_pointer_op(machine, op);
    else
      interp_tile_op(machine, op);
  }
  return FLOW_NEXT;
}

static Flow block_run(Machine *machine, const Block *block) {
  FOR_EACH_OP (op, block) {
    machine->outcome.operations++;
    Flow flow = op_run(machine, op);
    if (!machine_is_running(machine)) return FLOW_STOP;
    if (flow != FLOW_NEXT) return flow;
  }
  return FLOW_NEXT;
}

static void machine_start(Machine *machine, const Function *kernel, const Argument *arguments) {
  machine->values = frame_of(machine, kernel);
  for (int i = 0; i < kernel->body->arguments.count; i++) {
    Value *value = parameter_place(machine, kernel, i);
    if (value->elements) {
      value->elements[0] = arguments[i].bits;
      continue;
    }
    const Parameter *parameter = kernel->parameters ? &kernel->parameters[i] : NULL;
    Storage *storage = ARENA_NEW(&machine->arena, Storage);
    *storage = (Storage){.name = parameter ? parameter->name : "an argument",
                         .bytes = arguments[i].data,
                         .size = arguments[i].data ? arguments[i].bytes : 0,
                         .is_read_only = parameter && parameter->access == ACCESS_READ};
    value->pointer = (Pointer){storage, 0};
  }
}

static Outcome machine_finish(Machine *machine) {
  for (int i = 0; i < machine->allocations.count; i++) free(machine->allocations.items[i]->bytes);
  arena_free(&machine->arena);
  return machine->outcome;
}

typedef struct Callee {
  Context *context;
  const Function *kernel;
} Callee;

Outcome interp_run_function(Context *context, const Function *function, const Argument *arguments) {
  Machine machine = {.context = context};
  machine_start(&machine, function, arguments);
  block_run(&machine, function->body);
  return machine_finish(&machine);
}

static Outcome callee_run(void *state, Part part, const Argument *arguments) {
  const Callee *callee = state;
  return interp_run_function(callee->context, kernel_part(callee->kernel, part), arguments);
}

Outcome interp_run(Context *context, const Function *kernel, const Argument *arguments) {
  return parts_run(kernel, arguments, callee_run, &(Callee){context, kernel});
}

static BufferShape buffer_shape(const Machine *machine, const Op *buffer) {
  BufferShape shape = {.rank = buffer->type.rank};
  uint64_t last = 0; // wraps only if the kernel's own checks refuse the sizes
  bool is_empty = false;
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.extents[axis] = machine_integer(machine, buffer, 1 + axis);
    shape.strides[axis] = machine_integer(machine, buffer, 1 + shape.rank + axis);
    last += ((uint64_t)shape.extents[axis] - 1) * (uint64_t)shape.strides[axis];
    is_empty = is_empty || shape.extents[axis] == 0;
  }
  shape.span = is_empty ? 0 : (int64_t)(last + 1);
  return shape;
}

// Whether the kernel's opening, its checks and buffers, may go on with this operation.
static bool op_may_be_in_opening(const Op *op) {
  if (op->code == OP_REQUIRE) return op->as.failure.kind == FAILURE_ARGUMENT;
  return op->code == OP_BUFFER || op->code == OP_IS_NULL || op_has(op, TRAIT_PURE);
}

Outcome interp_shapes(Context *context, const Function *kernel, const Argument *arguments,
                      BufferShape *shapes) {
  Machine machine = {.context = context, .wants_shapes_only = true};
  machine_start(&machine, kernel, arguments);
  const Op *last_buffer = kernel->body->last;
  while (last_buffer && last_buffer->code != OP_BUFFER) last_buffer = last_buffer->previous;
  // Up to there anything may come, since an extent can call a `fn`.
  for (const Op *op = kernel->body->first;
       op && (last_buffer || op_may_be_in_opening(op)) && machine_is_running(&machine); op = op->next) {
    if (op == last_buffer) last_buffer = NULL;
    op_run(&machine, op);
    if (op->code == OP_BUFFER) shapes[op->operands[0]->as.index] = buffer_shape(&machine, op);
  }
  return machine_finish(&machine);
}
