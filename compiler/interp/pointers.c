// Loop IR's memory. A pointer remembers its allocation, so an access that hardware would let pass,
// because it lands in a neighbour, is a fault here.
#include "interp/machine.h"

#include "ir/intrinsic.h"
#include "ir/scalar.h"

#include <string.h>

// The address that one lane of an access names, or null after a fault.
static unsigned char *lane_address(Machine *machine, const Op *op, int64_t lane, bool writes) {
  const Element *element = op->operands[0]->type.element;
  const Type *type = &op->operands[1]->type;
  const Value *offsets = machine_operand(machine, op, 1);
  int64_t offset = scalar_to_integer(type->element, offsets->elements[type->rank ? lane : 0]);
  Pointer pointer = pointer_advance(machine_operand(machine, op, 0)->pointer, element, offset);
  return pointer_address(machine, op, pointer_advance(pointer, element, type->rank ? 0 : lane), element,
                         writes);
}

static bool lane_is_active(const Machine *machine, const Op *op, int mask, int64_t lane) {
  return op->operand_count <= mask || machine_operand(machine, op, mask)->elements[lane];
}

static void read_run(Machine *machine, const Op *op, Value *result) {
  for (int64_t lane = 0; lane < result->count; lane++) {
    if (!lane_is_active(machine, op, 2, lane)) {
      result->elements[lane] = machine_operand(machine, op, 3)->elements[lane];
      continue;
    }
    const unsigned char *address = lane_address(machine, op, lane, false);
    if (address) result->elements[lane] = memory_read(address, op->type.element);
  }
}

static void write_run(Machine *machine, const Op *op) {
  const Value *value = machine_operand(machine, op, 2);
  for (int64_t lane = 0; lane < value->count; lane++) {
    unsigned char *address =
        lane_is_active(machine, op, 3, lane) ? lane_address(machine, op, lane, true) : NULL;
    if (address) memory_write(address, op->operands[0]->type.element, value->elements[lane]);
  }
}

static void atomic_run(Machine *machine, const Op *op, Value *result) {
  const Element *element = op->operands[0]->type.element;
  unsigned char *address = lane_address(machine, op, 0, true);
  if (!address) return;
  uint64_t operand = machine_operand(machine, op, 2)->elements[0];
  if (op->code == OP_ATOMIC_WRITE_SUM) {
    memory_add(address, element, operand);
    return;
  }
  result->elements[0] = memory_read(address, element);
  if (result->elements[0] == operand)
    memory_write(address, element, machine_operand(machine, op, 3)->elements[0]);
}

static void fragment_run(Machine *machine, const Op *op) {
  bool writes = op->code == OP_FRAGMENT_WRITE;
  const IntrinsicOperand *operand = &op->as.entry.intrinsic->operands[op->as.entry.role];
  const Element *element = operand->element;
  Value *value = writes ? machine_operand(machine, op, 2) : machine_value(machine, op);
  int64_t columns = value->count / operand->declared_rows;
  Pointer row = machine_operand(machine, op, 0)->pointer;
  for (int64_t i = 0; i < value->count; i++) {
    if (i && i % columns == 0) row = pointer_advance(row, element, machine_integer(machine, op, 1));
    unsigned char *address =
        pointer_address(machine, op, pointer_advance(row, element, i % columns), element, writes);
    if (!address) return;
    if (writes)
      memory_write(address, element, value->elements[i]);
    else
      value->elements[i] = memory_read(address, element);
  }
}

// An OP_PACKED or an OP_PACK.
static void packed_run(Machine *machine, const Op *op) {
  bool writes = op->code == OP_PACK;
  const Op *tile = writes ? op->operands[1] : op;
  const Element *element = tile->type.element;
  Value *value = machine_value(machine, tile);
  for (int64_t i = 0; i < value->count; i++) {
    int64_t position[] = {i / tile->type.extents[1], i % tile->type.extents[1]};
    Pointer pointer = pointer_advance(machine_operand(machine, op, 0)->pointer, element,
                                      distribution_packed_offset(op->as.distribution, position));
    unsigned char *address = pointer_address(machine, op, pointer, element, writes);
    if (!address) return;
    if (writes)
      memory_write(address, element, value->elements[i]);
    else
      value->elements[i] = memory_read(address, element);
  }
}

static void allocate_run(Machine *machine, const Op *op, Value *result) {
  if (!storage_reserve(machine, &result->storage, op->name ? op->name : "an allocation",
                       machine_integer(machine, op, 0), element_bytes(op->type.element)))
    return;
  result->pointer = (Pointer){result->storage, 0};
  if (op->as.allocation.zeroed)
    memset(result->storage->bytes, 0, result->storage->size);
  else
    storage_spoil(result->storage);
}

static void enter_run(Machine *machine, const Op *op, Value *result) {
  if (!storage_reserve(machine, &result->storage, "the kernel's frame", machine_integer(machine, op, 0), 1) ||
      !storage_reserve(machine, &machine->task_frame, "a task's frame", machine_integer(machine, op, 1), 1))
    return;
  result->pointer = (Pointer){result->storage, 0};
  if (op->as.is_on_gpu)
    memset(result->storage->bytes, 0, result->storage->size);
  else
    storage_spoil(result->storage);
}

void interp_pointer_op(Machine *machine, const Op *op) {
  Value *result = machine_value(machine, op);
  Pointer pointer = machine_operand(machine, op, 0)->pointer;
  switch (op->code) {
  case OP_ALLOCATE: allocate_run(machine, op, result); break;
  case OP_ENTER: enter_run(machine, op, result); break;
  case OP_IS_NULL: result->elements[0] = !machine->wants_shapes_only && !pointer.storage->bytes; break;
  case OP_ADDRESS: result->elements[0] = (uintptr_t)pointer.storage->bytes + pointer.offset; break;
  case OP_PACKED:
  case OP_PACK: packed_run(machine, op); break;
  case OP_BITCAST: result->pointer = pointer; break;
  case OP_SELECT:
    result->pointer = machine_operand(machine, op, machine_integer(machine, op, 0) ? 1 : 2)->pointer;
    break;
  case OP_OFFSET:
    result->pointer = pointer_advance(pointer, op->type.element, machine_integer(machine, op, 1));
    break;
  case OP_FETCH:
  case OP_READ: read_run(machine, op, result); break;
  case OP_WRITE: write_run(machine, op); break;
  case OP_ATOMIC_WRITE_SUM:
  case OP_COMPARE_SWAP: atomic_run(machine, op, result); break;
  case OP_FRAGMENT_READ:
  case OP_FRAGMENT_WRITE: fragment_run(machine, op); break;
  default: break; // a prefetch changes no value
  }
}
