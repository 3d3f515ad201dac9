// Regions, by their definition: a position of a view names a position of its parent, and so on down to
// memory, and it is outside if it is outside anywhere on the way. Nothing is clipped or combined in
// advance, as the lowering does, and positions have 128 bits, so that none wraps.
#include "interp/machine.h"

#include "ir/formula.h"
#include "ir/scalar.h"

#include <string.h>

__extension__ typedef __int128 Position;

// One subscript, with its operands' values.
typedef struct Cut {
  SubscriptKind kind;
  int64_t start, step;
  const Region *positions;
} Cut;

struct Region {
  const Element *element;
  int rank;
  int64_t extents[MAX_RANK];
  const Region *parent; // of a view, which has a cut for each axis of its parent
  Cut cuts[MAX_RANK];
  Pointer origin; // of the others
  int64_t strides[MAX_RANK];
  int field_bits;
};

// Where one element lies. It has no address if it is outside.
typedef struct Cell {
  unsigned char *address;
  int field_bits, shift;
} Cell;

static uint64_t cell_read(Cell cell, const Element *element) {
  uint64_t bits = memory_read(cell.address, element);
  return cell.field_bits ? bits >> cell.shift & ((1U << cell.field_bits) - 1) : bits;
}

static void cell_write(Cell cell, const Element *element, uint64_t bits) {
  uint64_t own = ((1U << cell.field_bits) - 1) << cell.shift;
  memory_write(cell.address, element, own ? (*cell.address & ~own) | (bits << cell.shift & own) : bits);
}

static Region *region_start(Machine *machine, const Op *op) {
  Value *value = machine_value(machine, op);
  if (!value->region) value->region = ARENA_NEW(&machine->arena, Region);
  value->region->element = op->type.element;
  value->region->rank = op->type.rank;
  return value->region;
}

static void buffer_run(Machine *machine, const Op *op) {
  Region *region = region_start(machine, op);
  region->origin = machine_operand(machine, op, 0)->pointer;
  region->field_bits = op->as.field_bits;
  for (int axis = 0; axis < region->rank; axis++) {
    region->extents[axis] = machine_integer(machine, op, 1 + axis);
    region->strides[axis] = machine_integer(machine, op, 1 + region->rank + axis);
  }
}

// An OP_SCRATCH or an OP_LOCAL.
static void dense_run(Machine *machine, const Op *op) {
  Region *region = region_start(machine, op);
  bool is_scratch = op->code == OP_SCRATCH;
  int64_t count = 1;
  for (int axis = region->rank - 1; axis >= 0; axis--) {
    region->extents[axis] = is_scratch ? machine_integer(machine, op, axis) : op->type.extents[axis];
    region->strides[axis] = count;
    if (__builtin_mul_overflow(count, region->extents[axis], &count)) count = INT64_MAX;
  }
  Storage **storage = &machine_value(machine, op)->storage;
  if (!storage_reserve(machine, storage, op->name ? op->name : "a temporary", count,
                       element_bytes(region->element)))
    return;
  region->origin = (Pointer){*storage, 0};
  if (is_scratch)
    memset((*storage)->bytes, 0, (*storage)->size);
  else
    storage_spoil(*storage);
}

static int64_t integer_of(const Machine *machine, const Op *op) {
  return (int64_t)machine_value(machine, op)->elements[0];
}

static void view_run(Machine *machine, const Op *op) {
  Region *view = region_start(machine, op);
  view->parent = machine_operand(machine, op, 0)->region;
  int64_t *extent = view->extents;
  for (int axis = 0; axis < view->parent->rank; axis++) {
    Subscript subscript = view_subscript(op, axis);
    Cut *cut = &view->cuts[axis];
    cut->kind = subscript.kind;
    if (cut->kind == SUBSCRIPT_GATHER) {
      cut->positions = machine_value(machine, subscript.start)->region;
      for (int own = 0; own < cut->positions->rank; own++) *extent++ = cut->positions->extents[own];
      continue;
    }
    cut->start = integer_of(machine, subscript.start);
    if (cut->kind == SUBSCRIPT_WINDOW) {
      cut->step = integer_of(machine, subscript.step);
      *extent++ = integer_of(machine, subscript.count);
    }
  }
}

static Position position_read(Cell cell, const Element *element) {
  uint64_t bits = cell_read(cell, element);
  return element->kind == ELEMENT_SIGNED ? (Position)scalar_to_integer(element, bits) : (Position)bits;
}

static Cell region_locate(Machine *machine, const Op *op, const Region *region, const Position *position,
                          bool writes) {
  for (int axis = 0; axis < region->rank; axis++)
    if (position[axis] < 0 || position[axis] >= region->extents[axis]) return (Cell){0};
  if (!region->parent) {
    uint64_t offset = 0;
    for (int axis = 0; axis < region->rank; axis++)
      offset += (uint64_t)position[axis] * (uint64_t)region->strides[axis];
    uint64_t per_byte = region->field_bits ? 8 / region->field_bits : 1;
    Pointer pointer = pointer_advance(region->origin, region->element, (int64_t)(offset / per_byte));
    return (Cell){pointer_address(machine, op, pointer, region->element, writes), region->field_bits,
                  (int)(offset % per_byte) * region->field_bits};
  }
  Position named[MAX_RANK] = {0};
  for (int axis = 0; axis < region->parent->rank; axis++) {
    const Cut *cut = &region->cuts[axis];
    if (cut->kind == SUBSCRIPT_GATHER) {
      Cell cell = region_locate(machine, op, cut->positions, position, false);
      if (!cell.address) return cell;
      named[axis] = position_read(cell, cut->positions->element);
      position += cut->positions->rank;
    } else {
      named[axis] = cut->start + (cut->kind == SUBSCRIPT_WINDOW ? *position++ * cut->step : 0);
    }
  }
  return region_locate(machine, op, region->parent, named, writes);
}

// Where each element of a region of fixed extents lies. All are found before any is written, because a
// store may overwrite its own subscripts.
typedef struct Places {
  const Element *element;
  int64_t count;
  Cell *cells;
} Places;

static Places places_find(Machine *machine, const Op *op, int operand, bool writes) {
  const Region *region = machine_operand(machine, op, operand)->region;
  Places places = {region->element, type_count(op->operands[operand]->type), NULL};
  if (!storage_reserve(machine, &machine->work, "work", places.count, sizeof *places.cells))
    return (Places){0};
  places.cells = (Cell *)machine->work->bytes;
  Position position[MAX_RANK] = {0};
  for (int64_t i = 0; i < places.count; i++) {
    places.cells[i] = region_locate(machine, op, region, position, writes);
    for (int axis = region->rank - 1; axis >= 0 && ++position[axis] == region->extents[axis]; axis--)
      position[axis] = 0;
  }
  return places;
}

static void places_read(Places places, uint64_t pad, uint64_t *elements) {
  for (int64_t i = 0; i < places.count; i++)
    elements[i] = places.cells[i].address ? cell_read(places.cells[i], places.element) : pad;
}

static void places_write(Places places, const uint64_t *elements) {
  for (int64_t i = 0; i < places.count; i++)
    if (places.cells[i].address) cell_write(places.cells[i], places.element, elements[i]);
}

static void places_add(Places places, const Formula *sum, const uint64_t *elements) {
  const Element *element = places.element;
  for (int64_t i = 0; i < places.count; i++) {
    Cell cell = places.cells[i];
    if (cell.address && sum)
      cell_write(
          cell, element,
          formula_evaluate(sum, element, element, (uint64_t[]){cell_read(cell, element), elements[i]}));
    else if (cell.address)
      memory_add(cell.address, element, elements[i]);
  }
}

static void inside_run(Machine *machine, const Op *op) {
  Places places = places_find(machine, op, 0, false);
  for (int64_t i = 0; i < places.count; i++)
    machine_value(machine, op)->elements[i] = places.cells[i].address != NULL;
}

static void gemm_run(Machine *machine, const Op *op) {
  Places places = places_find(machine, op, 2, true);
  Storage **room = &machine_value(machine, op)->storage;
  if (!machine_is_running(machine) || !storage_reserve(machine, room, "sums", places.count, sizeof(uint64_t)))
    return;
  uint64_t *sums = (uint64_t *)(*room)->bytes;
  if (machine_integer(machine, op, 3))
    memset(sums, 0, (*room)->size);
  else
    places_read(places, 0, sums);
  interp_product(machine, op, sums);
  places_write(places, sums);
}

void interp_region_op(Machine *machine, const Op *op) {
  switch (op->code) {
  case OP_BUFFER: buffer_run(machine, op); break;
  case OP_SCRATCH:
  case OP_LOCAL: dense_run(machine, op); break;
  case OP_VIEW: view_run(machine, op); break;
  case OP_INSIDE: inside_run(machine, op); break;
  case OP_LOAD:
    places_read(places_find(machine, op, 0, false), machine_operand(machine, op, 1)->elements[0],
                machine_value(machine, op)->elements);
    break;
  case OP_STORE:
    places_write(places_find(machine, op, 0, true), machine_operand(machine, op, 1)->elements);
    break;
  case OP_ATOMIC_ADD:
    places_add(places_find(machine, op, 0, true), op->as.formula, machine_operand(machine, op, 1)->elements);
    break;
  default: gemm_run(machine, op);
  }
}
