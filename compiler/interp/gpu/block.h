// One block of a GPU while it is simulated. A thread is a place in the task and a row of slots, one for the
// value of each operation, so it can be stopped anywhere.
#pragma once

#include "interp/machine.h"

// An asynchronous copy that no OP_AWAIT has covered yet.
typedef struct Copy {
  const Op *op;
  Pointer to, from;
  int64_t group;
} Copy;

typedef struct Thread {
  const Op *at; // the next operation; null once it has ended
  uint64_t *slots;
  ARRAY(Copy) copies;
  int64_t groups; // committed so far
} Thread;

typedef struct ThreadBlock {
  Machine *machine;
  const Function *task;
  Arena *arena;    // lasts for the launch
  int64_t *places; // by id: the first of an operation's slots
  Thread *threads;
  Map products; // what warp.c has prepared for each entry
} ThreadBlock;

static inline uint64_t *thread_slots(const ThreadBlock *block, const Thread *thread, const Op *op) {
  return thread->slots + block->places[op->id];
}

// thread.c
int64_t op_slot_count(const Op *op);
void thread_set_pointer(const ThreadBlock *block, const Thread *thread, const Op *op, Pointer pointer);
// Where the operands from `first` on, a pointer and an offset, point.
Pointer thread_place(const ThreadBlock *block, const Thread *thread, const Op *op, int first);
// The bytes there, or null after a fault: they must be inside, and aligned to their number.
unsigned char *aligned_address(Machine *machine, const Op *op, Pointer pointer, int bytes);
// Runs it up to an operation that needs other threads, or to its end.
void thread_run(const ThreadBlock *block, Thread *thread);
void thread_advance(const ThreadBlock *block, Thread *thread); // past the operation that it is at

// warp.c: runs the operation that all of these lanes are at.
void warp_run_op(ThreadBlock *block, const Thread *lanes);
