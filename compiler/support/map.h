// A hash map from byte strings to pointers. It cannot be iterated, so the order of its keys never
// reaches the output. All zeros is an empty map.
#pragma once

#include "support/arena.h"

typedef struct MapEntry MapEntry;

typedef struct Map {
  MapEntry *entries;
  size_t count, capacity;
} Map;

// The value under `key`, or null.
void *map_find(const Map *map, const void *key, size_t key_bytes);

// Where the value under `key` is kept, null at first. Good until the next call; the key is copied.
void **map_slot(Arena *arena, Map *map, const void *key, size_t key_bytes);
