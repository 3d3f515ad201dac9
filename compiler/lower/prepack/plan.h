// What lies in the block of a kernel's packed buffers.
//
// A value is known *ahead* if it follows from those buffers, their sizes, and the variables of loops whose
// ranges follow from the sizes. Such a value can have a slot for each iteration of those loops. The slots
// of one iteration lie side by side, in a *group*, so the kernel reads the block from front to back.
// Whatever else the kernel reads, it finds in a plain copy of the buffer.
#pragma once

#include "ir/distribution.h"

enum {
  MAX_GROUP_LOOPS = 8,
  MAX_BLOCK_GROWTH = 3, // slots may take so many times the buffers' bytes
};

// Loop variables, outermost first. It is compared as bytes.
typedef struct Loops {
  int64_t count;
  const Op *variables[MAX_GROUP_LOOPS];
} Loops;

typedef struct Slot Slot;

typedef struct Group {
  int number;
  Loops loops;
  ARRAY(Slot *) slots; // in the order of the text
  int64_t bytes;       // of one iteration
} Group;

// How a value is held. It is compared as bytes.
typedef struct Holding {
  const Op *value;
  const Distribution *distribution; // null for row-major order
  int64_t is_transposed;
} Holding;

struct Slot {
  Holding holding;
  Group *group;
  int64_t offset; // within an iteration
};

// What becomes of an operation in the kernel.
typedef enum {
  FATE_DROPPED,
  FATE_KEPT,
  FATE_SLOT,    // it is read from a slot
  FATE_DECODED, // an OP_DISTRIBUTE that is computed, element by element, from slots of its distribution
  FATE_COPIED,  // a packed buffer that is replaced by its copy
} Fate;

// A check of the arguments that the pack function can make.
typedef struct Check {
  const Op *require;
  bool needs_buffers; // and not just their sizes
} Check;

typedef struct Plan {
  const Function *kernel;
  Fate *fates; // by id
  ARRAY(Check) checks;
  ARRAY(const Op *) copied;
  ARRAY(Group *) groups;
  Map slots; // by holding
} Plan;

// Null after a diagnostic.
const Plan *plan_new(Context *context, const Function *kernel);

const Slot *plan_find_slot(const Plan *plan, Holding holding); // or null

// The holding of a value that is read from a slot as it stands.
Holding holding_of(const Op *op);
// In decoding, the holding of an operand of what is held so.
Holding holding_of_operand(Holding holding, int index);
Type holding_type(Holding holding);
int64_t holding_bytes(Holding holding);
// Not 0 if its elements share bytes, as they did in their buffer. Each row then starts on a byte.
int holding_field_bits(Holding holding);

static inline Op *const *variable_range(const Op *variable) {
  return variable->parent->owner->operands + (3 * (ptrdiff_t)variable->as.index);
}
