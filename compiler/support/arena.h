// Memory for one compilation. Nothing is freed until the whole arena is, so no structure in the
// compiler has an owner or a destructor. Running out of memory ends the process with a message.
#pragma once

#include <stddef.h>

typedef struct ArenaChunk ArenaChunk;

typedef struct Arena {
  ArenaChunk *chunks;
  char *next, *end;
} Arena;

// Zeroed, aligned for any type, and never null.
void *arena_allocate(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t bytes) __attribute__((returns_nonnull));
void arena_free(Arena *arena);

#define ARENA_NEW(arena, T) ((T *)arena_allocate((arena), sizeof(T)))
#define ARENA_ARRAY(arena, T, count) ((T *)arena_allocate((arena), sizeof(T) * (size_t)(count)))

// A growing array in an arena. All zeros is an empty one.
#define ARRAY(T)                                                                                             \
  struct {                                                                                                   \
    T *items;                                                                                                \
    int count, capacity;                                                                                     \
  }

// `array` is a pointer and is evaluated more than once; `item` must not push to the same array.
#define ARRAY_PUSH(arena, array, ...)                                                                        \
  ((array)->items =                                                                                          \
       (__typeof__((array)->items))arena_grow((arena), (void *)(array)->items, (array)->count,               \
                                              &(array)->capacity, sizeof(__typeof__(*(array)->items))),      \
   (array)->items[(array)->count] = (__VA_ARGS__), (void)(array)->count++)

// Returns `items`, or a larger copy if it has no room for one more.
void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
