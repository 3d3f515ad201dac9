// Buffers that show any access outside them. One edge touches a page that cannot be read or written,
// so a stray access there faults at once. The other edge cannot also lie on a page boundary, so the
// rest of its page holds a canary, which shows stray writes, with another such page beyond it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { GUARD_AFTER, GUARD_BEFORE } GuardSide;

typedef struct Guarded {
  void *data; // zeroed; null if the memory could not be had
  size_t bytes;
  unsigned char *mapping;
  size_t mapping_bytes;
} Guarded;

// A buffer of no bytes has an address too, and touching it faults.
Guarded guarded_new(size_t bytes, GuardSide side);
void guarded_free(Guarded *buffer);

// Makes a write to the buffer fault. False if the system refuses.
bool guarded_make_read_only(const Guarded *buffer);

// Whether nothing around the buffer was written.
bool guarded_is_intact(const Guarded *buffer);

// Whether `address` is in the buffer, its canary or its guard pages.
bool guarded_surrounds(const Guarded *buffer, const void *address);
