// The interpreter's memory, and how a run fails.
#include "interp/machine.h"

#include "ir/scalar.h"

#include <inttypes.h>
#include <stdlib.h>

void machine_fail(Machine *machine, tile_status status, const char *message) {
  if (machine_is_running(machine)) machine->outcome = (Outcome){.status = status, .message = message};
}

void machine_fail_require(Machine *machine, const Op *require) {
  bool is_argument = require->as.failure.kind == FAILURE_ARGUMENT;
  machine_fail(machine, is_argument ? TILE_ERR_ARGUMENT : TILE_ERR_REQUIRE, require->as.failure.message);
}

void machine_fault(Machine *machine, const Op *op, const char *format, ...) {
  if (!machine_is_running(machine)) return;
  Text text = {.arena = &machine->context->arena};
  if (op->span.source) {
    Location place = span_location(op->span);
    text_print(&text, "%s:%d:%d: ", place.path, place.line, place.column);
  }
  text_print(&text, "%s: ", opcode_infos[op->code].name);
  va_list arguments;
  va_start(arguments, format);
  text_vprint(&text, format, arguments);
  va_end(arguments);
  machine->outcome = (Outcome){.status = TILE_ERR_MEMORY, .message = text_string(&text), .is_fault = true};
}

bool storage_reserve(Machine *machine, Storage **storage, const char *name, int64_t count, int item_bytes) {
  if (!*storage) {
    *storage = ARENA_NEW(&machine->arena, Storage);
    ARRAY_PUSH(&machine->arena, &machine->allocations, *storage);
  }
  Storage *own = *storage;
  own->name = name;
  int64_t size = 0;
  bool fits = count >= 0 && !__builtin_mul_overflow(count, item_bytes, &size);
  if (fits && (!own->bytes || (size_t)size > own->capacity)) {
    free(own->bytes);
    own->capacity = size ? (size_t)size : 1;
    own->bytes = malloc(own->capacity);
  }
  if (!fits || !own->bytes) {
    machine_fail(machine, TILE_ERR_MEMORY, "not enough memory");
    return false;
  }
  own->size = (size_t)size;
  return true;
}

// The pattern is a NaN in every float type and far from zero in every integer type but the narrowest.
void storage_spoil(const Storage *storage) {
  for (size_t i = 0; i < storage->size; i++) storage->bytes[i] = i % 2 ? 0xFF : 0xF5;
}

unsigned char *pointer_address(Machine *machine, const Op *op, Pointer pointer, const Element *element,
                               bool writes) {
  const Storage *storage = pointer.storage;
  if (pointer.offset > storage->size || storage->size - pointer.offset < (size_t)element_bytes(element)) {
    machine_fault(machine, op, "byte %" PRId64 " is outside the %zu bytes of %s", (int64_t)pointer.offset,
                  storage->size, storage->name);
    return NULL;
  }
  if (writes && storage->is_read_only) {
    machine_fault(machine, op, "%s is read-only", storage->name);
    return NULL;
  }
  if (machine->is_on_gpu) race_check(machine, op, pointer, (size_t)element_bytes(element), writes);
  return storage->bytes + pointer.offset;
}

Pointer pointer_advance(Pointer pointer, const Element *element, int64_t count) {
  pointer.offset += (uint64_t)count * (uint64_t)element_bytes(element);
  return pointer;
}

// Every machine that the compiler runs on or compiles for puts the low byte first.
uint64_t memory_read(const unsigned char *address, const Element *element) {
  uint64_t bits = 0;
  for (int i = 0; i < element_bytes(element); i++) bits |= (uint64_t)address[i] << (8 * i);
  return element->kind == ELEMENT_BOOL ? bits != 0 : bits;
}

void memory_write(unsigned char *address, const Element *element, uint64_t bits) {
  for (int i = 0; i < element_bytes(element); i++) address[i] = (unsigned char)(bits >> (8 * i));
}

void memory_add(unsigned char *address, const Element *element, uint64_t bits) {
  uint64_t terms[] = {memory_read(address, element), bits};
  memory_write(address, element, scalar_evaluate(OP_ADD, (Attribute){0}, element, element, terms));
}
