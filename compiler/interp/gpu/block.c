// Runs a launch, block after block. Each warp in turn runs as far as the next barrier, and within a warp each
// lane runs alone as far as the next operation that needs them all. That is only one of the orders that
// hardware may take; races.c shows that no other would give another result. Threads that must meet and do not
// are a fault.
#include "interp/gpu/block.h"

#include <string.h>

enum { TASK_FRAME, TASK_FIRST, TASK_END, TASK_CAPTURED }; // parameters
enum { LAUNCH_CAPTURED = 2 };                             // operands before the first

static bool threads_have_met(Machine *machine, const Thread *threads, int count) {
  for (int i = 1; i < count && machine_is_running(machine); i++)
    if (threads[i].at != threads[0].at)
      machine_fault(machine, threads[0].at ? threads[0].at : threads[i].at,
                    "some threads reach this and others do not");
  return machine_is_running(machine);
}

static void warp_run(ThreadBlock *block, Thread *lanes) {
  while (true) {
    for (int lane = 0; lane < WARP_LANES; lane++) thread_run(block, &lanes[lane]);
    if (!threads_have_met(block->machine, lanes, WARP_LANES) || !lanes->at || lanes->at->code == OP_BARRIER)
      return;
    warp_run_op(block, lanes);
    for (int lane = 0; lane < WARP_LANES; lane++) thread_advance(block, &lanes[lane]);
  }
}

static void block_run(ThreadBlock *block) {
  Machine *machine = block->machine;
  int count = block->task->threads;
  while (true) {
    machine->epoch++;
    for (int first = 0; first < count; first += WARP_LANES) warp_run(block, &block->threads[first]);
    if (!threads_have_met(machine, block->threads, count) || !block->threads->at) break;
    for (int i = 0; i < count; i++) thread_advance(block, &block->threads[i]);
  }
  for (int i = 0; i < count; i++)
    if (block->threads[i].copies.count)
      machine_fault(machine, block->threads[i].copies.items->op, "nothing awaits this");
}

static void thread_start(const ThreadBlock *block, Thread *thread, const Op *launch, const Value *host,
                         int64_t iteration) {
  const Block *body = block->task->body;
  Op *const *parameters = body->arguments.items;
  thread->at = body->first;
  thread_set_pointer(block, thread, parameters[TASK_FRAME], (Pointer){block->machine->task_frame, 0});
  *thread_slots(block, thread, parameters[TASK_FIRST]) = (uint64_t)iteration;
  *thread_slots(block, thread, parameters[TASK_END]) = (uint64_t)iteration + 1;
  for (int i = TASK_CAPTURED; i < body->arguments.count; i++) {
    const Value *value = &host[launch->operands[i - TASK_CAPTURED + LAUNCH_CAPTURED]->id];
    if (parameters[i]->type.kind == TYPE_POINTER)
      thread_set_pointer(block, thread, parameters[i], value->pointer);
    else
      memcpy(thread_slots(block, thread, parameters[i]), value->elements,
             (size_t)value->count * sizeof(uint64_t));
  }
}

static int64_t op_place(ThreadBlock *block, const Op *op, int64_t place) {
  block->places[op->id] = place;
  if (op->type.kind == TYPE_VALUE) block->machine->values[op->id].count = type_count(op->type);
  return place + op_slot_count(op);
}

// Returns how many slots a thread has.
static int64_t block_lay_out(ThreadBlock *block, const Block *body, int64_t place) {
  for (int i = 0; i < body->arguments.count; i++) place = op_place(block, body->arguments.items[i], place);
  FOR_EACH_OP (op, body) {
    place = op_place(block, op, place);
    // The two sides of an `if` share their slots, since a thread is in only one.
    int64_t end = place;
    for (int i = 0; i < 2 && op->blocks[i]; i++) {
      int64_t own = block_lay_out(block, op->blocks[i], place);
      end = own > end ? own : end;
    }
    place = end;
  }
  return place;
}

void interp_gpu_launch(Machine *machine, const Op *op) {
  const Function *task = op->as.callee;
  int64_t count = machine_integer(machine, op, 1);
  if (count <= 0 || !storage_reserve(machine, &machine->task_frame, "shared memory", task->shared_bytes, 1))
    return;
  Arena arena = {0};
  Value *host = machine->values;
  machine->values = ARENA_ARRAY(&arena, Value, task->op_count);
  ThreadBlock block = {.machine = machine,
                       .task = task,
                       .arena = &arena,
                       .places = ARENA_ARRAY(&arena, int64_t, task->op_count),
                       .threads = ARENA_ARRAY(&arena, Thread, task->threads)};
  int64_t slots = block_lay_out(&block, task->body, 0);
  for (int i = 0; i < task->threads; i++) block.threads[i].slots = ARENA_ARRAY(&arena, uint64_t, slots);

  machine->is_on_gpu = true;
  for (int64_t iteration = 0; iteration < count && machine_is_running(machine); iteration++) {
    storage_spoil(machine->task_frame);
    for (int i = 0; i < task->threads; i++) thread_start(&block, &block.threads[i], op, host, iteration);
    block_run(&block);
  }
  machine->is_on_gpu = false;
  machine->values = host;
  arena_free(&arena);
}
