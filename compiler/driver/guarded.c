// A mapping is a guard, the whole pages that hold the buffer and its canary, and another guard.
#include "driver/guarded.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  GUARD_BYTES = 1 << 20, // wide enough that a step of some rows does not jump over it
  CANARY = 0xA5,
};

static unsigned char *pages_begin(const Guarded *buffer) {
  return buffer->mapping + GUARD_BYTES;
}

static size_t pages_bytes(const Guarded *buffer) {
  return buffer->mapping_bytes - 2 * (size_t)GUARD_BYTES;
}

Guarded guarded_new(size_t bytes, GuardSide side) {
  if (bytes > SIZE_MAX / 2) return (Guarded){0};
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t slack = (page - bytes % page) % page;
  Guarded buffer = {.bytes = bytes, .mapping_bytes = bytes + slack + 2 * (size_t)GUARD_BYTES};
  buffer.mapping = mmap(NULL, buffer.mapping_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (buffer.mapping == MAP_FAILED) return (Guarded){0};

  unsigned char *pages = pages_begin(&buffer);
  if (mprotect(pages, pages_bytes(&buffer), PROT_READ | PROT_WRITE) != 0) {
    guarded_free(&buffer);
    return buffer;
  }
  buffer.data = side == GUARD_AFTER ? pages + slack : pages;
  memset(side == GUARD_AFTER ? pages : pages + bytes, CANARY, slack);
  return buffer;
}

void guarded_free(Guarded *buffer) {
  if (buffer->mapping) munmap(buffer->mapping, buffer->mapping_bytes);
  *buffer = (Guarded){0};
}

bool guarded_make_read_only(const Guarded *buffer) {
  return mprotect(pages_begin(buffer), pages_bytes(buffer), PROT_READ) == 0;
}

static bool is_canary(const unsigned char *begin, const unsigned char *end) {
  while (begin < end && *begin == CANARY) begin++;
  return begin == end;
}

bool guarded_is_intact(const Guarded *buffer) {
  const unsigned char *pages = pages_begin(buffer), *data = buffer->data;
  return is_canary(pages, data) && is_canary(data + buffer->bytes, pages + pages_bytes(buffer));
}

bool guarded_surrounds(const Guarded *buffer, const void *address) {
  return (uintptr_t)address - (uintptr_t)buffer->mapping < buffer->mapping_bytes;
}
