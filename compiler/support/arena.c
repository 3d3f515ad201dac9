#include "support/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 16, ALIGNMENT = alignof(max_align_t) };

struct ArenaChunk {
  ArenaChunk *previous;
  alignas(max_align_t) char bytes[];
};

static char *chunk_add(Arena *arena, size_t bytes) {
  ArenaChunk *chunk = calloc(1, sizeof(ArenaChunk) + bytes);
  if (!chunk) {
    fputs("tilec: error: out of memory\n", stderr);
    exit(1);
  }
  chunk->previous = arena->chunks;
  arena->chunks = chunk;
  return chunk->bytes;
}

void *arena_allocate(Arena *arena, size_t bytes) {
  bytes = bytes ? (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
  // A large request gets its own chunk, so that the rest of the current one is not wasted.
  if (bytes > CHUNK_BYTES / 4) return chunk_add(arena, bytes);
  if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
    arena->next = chunk_add(arena, CHUNK_BYTES);
    arena->end = arena->next + CHUNK_BYTES;
  }
  char *result = arena->next;
  arena->next += bytes;
  return result;
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
  void *copy = arena_allocate(arena, bytes);
  if (bytes) memcpy(copy, data, bytes);
  return copy;
}

void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t item_bytes) {
  if (items && count < *capacity) return items;
  *capacity = count < 4 ? 4 : 2 * count;
  void *larger = arena_allocate(arena, (size_t)*capacity * item_bytes);
  if (items) memcpy(larger, items, (size_t)count * item_bytes);
  return larger;
}

void arena_free(Arena *arena) {
  for (ArenaChunk *chunk = arena->chunks; chunk;) {
    ArenaChunk *previous = chunk->previous;
    free(chunk);
    chunk = previous;
  }
  *arena = (Arena){0};
}
