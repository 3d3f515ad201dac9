// What one thread does by itself. Arithmetic and plain accesses are the interpreter's own: its values are
// pointed at the thread's slots just before each. A copy moves no byte until it is awaited, which is the
// latest that hardware may, and nothing may touch its destination in between.
#include "interp/gpu/block.h"

#include <string.h>

enum { WIDEST_BYTES = 16 };

// A thread's own allocation lies in its slots.
typedef struct Private {
  Pointer pointer;
  Storage storage;
  unsigned char bytes[];
} Private;

static size_t allocation_bytes(const Op *op) {
  return (size_t)op->operands[0]->as.bits * (size_t)element_bytes(op->type.element);
}

int64_t op_slot_count(const Op *op) {
  if (op->type.kind != TYPE_POINTER) return op->type.kind == TYPE_VALUE ? type_count(op->type) : 0;
  size_t bytes = op->code == OP_ALLOCATE ? sizeof(Private) + allocation_bytes(op) : sizeof(Pointer);
  return (int64_t)((bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}

void thread_set_pointer(const ThreadBlock *block, const Thread *thread, const Op *op, Pointer pointer) {
  memcpy(thread_slots(block, thread, op), &pointer, sizeof pointer);
}

static Pointer thread_pointer(const ThreadBlock *block, const Thread *thread, const Op *op) {
  Pointer pointer;
  memcpy(&pointer, thread_slots(block, thread, op), sizeof pointer);
  return pointer;
}

static int64_t thread_integer(const ThreadBlock *block, const Thread *thread, const Op *op, int index) {
  return (int64_t)*thread_slots(block, thread, op->operands[index]);
}

Pointer thread_place(const ThreadBlock *block, const Thread *thread, const Op *op, int first) {
  return pointer_advance(thread_pointer(block, thread, op->operands[first]),
                         op->operands[first]->type.element, thread_integer(block, thread, op, first + 1));
}

static unsigned char *range_address(Machine *machine, const Op *op, Pointer pointer, int bytes,
                                    int alignment) {
  const Storage *storage = pointer.storage;
  if (pointer.offset > storage->size || storage->size - pointer.offset < (size_t)bytes)
    machine_fault(machine, op, "%d bytes are not all inside %s", bytes, storage->name);
  else if ((uintptr_t)(storage->bytes + pointer.offset) & (uintptr_t)(alignment - 1))
    machine_fault(machine, op, "%d bytes of %s are not aligned", bytes, storage->name);
  return machine_is_running(machine) ? storage->bytes + pointer.offset : NULL;
}

unsigned char *aligned_address(Machine *machine, const Op *op, Pointer pointer, int bytes) {
  return range_address(machine, op, pointer, bytes, bytes);
}

// A GPU moves only whole vectors, and in memory that threads share they must be aligned.
static unsigned char *vector_address(const ThreadBlock *block, const Thread *thread, const Op *op,
                                     int bytes) {
  Machine *machine = block->machine;
  Pointer pointer = thread_place(block, thread, op, 0);
  bool writes = op->code == OP_WRITE;
  if (op->operand_count > 2 + writes || op->operands[1]->type.rank)
    machine_fault(machine, op, "a vector has a mask or gathers");
  if (pointer.storage->is_private) return range_address(machine, op, pointer, bytes, 1);
  if (!op->as.access.is_aligned) machine_fault(machine, op, "a vector is not known to be aligned");
  if (writes && pointer.storage->is_read_only)
    machine_fault(machine, op, "%s is read-only", pointer.storage->name);
  unsigned char *address =
      range_address(machine, op, pointer, bytes, bytes < WIDEST_BYTES ? bytes : WIDEST_BYTES);
  if (address) race_check(machine, op, pointer, (size_t)bytes, writes);
  return address;
}

static void vector_move(const ThreadBlock *block, const Thread *thread, const Op *op, const Op *vector) {
  const Element *element = vector->type.element;
  int count = (int)vector->type.extents[0], size = element_bytes(element);
  unsigned char *address = vector_address(block, thread, op, count * size);
  uint64_t *lanes = thread_slots(block, thread, vector);
  for (int lane = 0; address && lane < count; lane++, address += size)
    if (op->code == OP_WRITE)
      memory_write(address, element, lanes[lane]);
    else
      lanes[lane] = memory_read(address, element);
}

static void value_bind(const ThreadBlock *block, const Thread *thread, const Op *op) {
  Value *value = machine_value(block->machine, op);
  value->elements = thread_slots(block, thread, op);
  if (op->type.kind == TYPE_POINTER) value->pointer = thread_pointer(block, thread, op);
}

static void common_op_run(const ThreadBlock *block, const Thread *thread, const Op *op) {
  value_bind(block, thread, op);
  for (int i = 0; i < op->operand_count; i++) value_bind(block, thread, op->operands[i]);
  bool gives_pointer = op->type.kind == TYPE_POINTER;
  if (gives_pointer || (op->operand_count && op->operands[0]->type.kind == TYPE_POINTER))
    interp_pointer_op(block->machine, op);
  else
    interp_tile_op(block->machine, op);
  if (gives_pointer) thread_set_pointer(block, thread, op, machine_value(block->machine, op)->pointer);
}

static void private_allocate(const ThreadBlock *block, const Thread *thread, const Op *op) {
  unsigned char *start = (unsigned char *)thread_slots(block, thread, op);
  Storage storage = {.name = "a thread's registers",
                     .bytes = start + sizeof(Private),
                     .size = allocation_bytes(op),
                     .is_private = true};
  const Storage *own = memcpy(start + offsetof(Private, storage), &storage, sizeof storage);
  thread_set_pointer(block, thread, op, (Pointer){own, 0});
  storage_spoil(&storage);
}

static void copy_begin(const ThreadBlock *block, Thread *thread, const Op *op) {
  Machine *machine = block->machine;
  Copy copy = {op, thread_place(block, thread, op, 0), thread_place(block, thread, op, 2), thread->groups};
  if (copy.to.storage != machine->task_frame || copy.from.storage == machine->task_frame)
    machine_fault(machine, op, "it must go from global to shared memory");
  if (!aligned_address(machine, op, copy.to, op->as.bytes) ||
      !aligned_address(machine, op, copy.from, op->as.bytes))
    return;
  race_check(machine, op, copy.from, (size_t)op->as.bytes, false);
  race_begin_copy(machine, op, copy.to, (size_t)op->as.bytes);
  ARRAY_PUSH(block->arena, &thread->copies, copy);
}

static void copies_await(Machine *machine, Thread *thread, int unfinished) {
  int kept = 0;
  for (int i = 0; i < thread->copies.count; i++) {
    Copy copy = thread->copies.items[i];
    if (copy.group >= thread->groups - unfinished) {
      thread->copies.items[kept++] = copy;
      continue;
    }
    size_t bytes = (size_t)copy.op->as.bytes;
    race_check(machine, copy.op, copy.from, bytes, false);
    race_end_copy(machine, copy.op, copy.to, bytes);
    memcpy(copy.to.storage->bytes + copy.to.offset, copy.from.storage->bytes + copy.from.offset, bytes);
  }
  thread->copies.count = kept;
}

static uint64_t *loop_variable(const ThreadBlock *block, const Thread *thread, const Op *loop) {
  return thread_slots(block, thread, loop->blocks[0]->arguments.items[0]);
}

// Sets the variable to `value`, if the loop has such an iteration.
static bool loop_goes_to(const ThreadBlock *block, const Thread *thread, const Op *loop, int64_t value) {
  *loop_variable(block, thread, loop) = (uint64_t)value;
  return value < thread_integer(block, thread, loop, 1) && thread_integer(block, thread, loop, 2) > 0;
}

static bool loop_steps(const ThreadBlock *block, const Thread *thread, const Op *loop) {
  int64_t next = 0;
  return !__builtin_add_overflow((int64_t)*loop_variable(block, thread, loop),
                                 thread_integer(block, thread, loop, 2), &next) &&
         loop_goes_to(block, thread, loop, next);
}

void thread_advance(const ThreadBlock *block, Thread *thread) {
  const Op *op = thread->at;
  for (; op && !op->next; op = op->parent->owner) {
    const Op *owner = op->parent->owner;
    if (!owner || owner->code != OP_FOR || !loop_steps(block, thread, owner)) continue;
    thread->at = op->parent->first;
    return;
  }
  thread->at = op ? op->next : NULL;
}

// Returns the first operation of the block that it enters, or null.
static const Op *thread_run_op(const ThreadBlock *block, Thread *thread, const Op *op) {
  Machine *machine = block->machine;
  switch (op->code) {
  case OP_IF: return op->blocks[!thread_integer(block, thread, op, 0)]->first;
  case OP_FOR:
    return loop_goes_to(block, thread, op, thread_integer(block, thread, op, 0)) ? op->blocks[0]->first
                                                                                 : NULL;
  case OP_BREAK:
    while (thread->at->code != OP_FOR) thread->at = thread->at->parent->owner;
    break;
  case OP_REQUIRE:
    if (!thread_integer(block, thread, op, 0)) machine_fail_require(machine, op);
    break;
  case OP_THREAD: *thread_slots(block, thread, op) = (uint64_t)machine->thread; break;
  case OP_ALLOCATE: private_allocate(block, thread, op); break;
  case OP_COPY: copy_begin(block, thread, op); break;
  case OP_COMMIT: thread->groups++; break;
  case OP_AWAIT: copies_await(machine, thread, op->as.groups); break;
  case OP_READ:
  case OP_WRITE: {
    const Op *moved = op->code == OP_READ ? op : op->operands[2];
    if (moved->type.rank)
      vector_move(block, thread, op, moved);
    else
      common_op_run(block, thread, op);
    break;
  }
  // These two are most of what a product does.
  case OP_EXTRACT:
    *thread_slots(block, thread, op) = thread_slots(block, thread, op->operands[0])[op->operands[1]->as.bits];
    break;
  case OP_ASSEMBLE:
    for (int i = 0; i < op->operand_count; i++)
      thread_slots(block, thread, op)[i] = (uint64_t)thread_integer(block, thread, op, i);
    break;
  default: common_op_run(block, thread, op);
  }
  return NULL;
}

static bool needs_others(Opcode code) {
  return code == OP_BARRIER || code == OP_EXCHANGE || code == OP_MATRIX_READ || code == OP_WARP_PRODUCT;
}

void thread_run(const ThreadBlock *block, Thread *thread) {
  Machine *machine = block->machine;
  machine->thread = (int)(thread - block->threads);
  while (thread->at && !needs_others(thread->at->code) && machine_is_running(machine)) {
    machine->outcome.operations++;
    const Op *entered = thread_run_op(block, thread, thread->at);
    if (entered)
      thread->at = entered;
    else
      thread_advance(block, thread);
  }
}
