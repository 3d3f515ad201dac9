// The interpreter's state. Functions do not recurse, so each operation needs one place for its value,
// however often it runs, and memory does not grow with the trips of a loop.
#pragma once

#include "interp/interp.h"

typedef struct Shadow Shadow;
enum { SEVERAL_THREADS = -1 };

// One allocation. Every access is checked against the allocation that its pointer came from.
typedef struct Storage {
  const char *name;
  unsigned char *bytes;
  size_t size, capacity;
  bool is_read_only;
  bool is_private; // to one of a GPU's threads
  Shadow *shadow;  // for each byte, which of a GPU's threads have touched it
  size_t shadow_size;
} Storage;

typedef struct Pointer {
  const Storage *storage;
  uint64_t offset; // in bytes; it wraps
} Pointer;

typedef struct Region Region;

// Which members count depends on the operation's type.
typedef struct Value {
  uint64_t *elements; // row-major, each as in ir/scalar.h
  int64_t count;
  Pointer pointer;
  Region *region;
  Storage *storage; // what the operation itself allocated
} Value;

typedef struct Machine {
  Context *context;
  Arena arena; // lasts for one run
  Outcome outcome;
  Map frames;    // for each function, its values by id
  Value *values; // those of the running function
  ARRAY(Storage *) allocations;
  Storage *task_frame;
  Storage *work; // room that one operation uses and does not keep
  bool wants_shapes_only;
  bool is_on_gpu; // a block is running,
  int thread;     // and this is the thread at hand
  uint32_t epoch; // counts blocks and barriers
} Machine;

static inline bool machine_is_running(const Machine *machine) {
  return machine->outcome.status == TILE_OK;
}
static inline Value *machine_value(const Machine *machine, const Op *op) {
  return &machine->values[op->id];
}
static inline Value *machine_operand(const Machine *machine, const Op *op, int index) {
  return machine_value(machine, op->operands[index]);
}
// An operand that is an i64 or a bool.
static inline int64_t machine_integer(const Machine *machine, const Op *op, int index) {
  return (int64_t)machine_operand(machine, op, index)->elements[0];
}

// storage.c. The first failure ends the run, and later ones are ignored.
void machine_fail(Machine *machine, tile_status status, const char *message);
void machine_fail_require(Machine *machine, const Op *require);
void machine_fault(Machine *machine, const Op *op, const char *format, ...) PRINTF_LIKE(3);

// Makes `*storage`, or reuses it. False, after a failure, if there is no memory.
bool storage_reserve(Machine *machine, Storage **storage, const char *name, int64_t count, int item_bytes);
void storage_spoil(const Storage *storage); // fills it with what no right program depends on
// The address of one element, or null after a fault.
unsigned char *pointer_address(Machine *machine, const Op *op, Pointer pointer, const Element *element,
                               bool writes);
Pointer pointer_advance(Pointer pointer, const Element *element, int64_t count);
uint64_t memory_read(const unsigned char *address, const Element *element);
void memory_write(unsigned char *address, const Element *element, uint64_t bits);
void memory_add(unsigned char *address, const Element *element, uint64_t bits);

// Each of these runs one group of operations.
void interp_tile_op(Machine *machine, const Op *op);    // tiles.c
void interp_region_op(Machine *machine, const Op *op);  // regions.c
void interp_pointer_op(Machine *machine, const Op *op); // pointers.c

// gpu/block.c: runs the blocks of an OP_LAUNCH.
void interp_gpu_launch(Machine *machine, const Op *op);

// gpu/races.c. Each faults if the thread at hand may not yet make this access.
void race_check(Machine *machine, const Op *op, Pointer pointer, size_t bytes, bool writes);
void race_begin_copy(Machine *machine, const Op *op, Pointer pointer, size_t bytes);
void race_end_copy(Machine *machine, const Op *op, Pointer pointer, size_t bytes);

// product.c: c[m, n] += a[m, k] b[k, n] for either product, on `c`'s elements.
void interp_product(Machine *machine, const Op *op, uint64_t *c);
