#include "support/map.h"

#include <stdint.h>
#include <string.h>

struct MapEntry {
  const void *key; // null in a free entry
  uint32_t key_bytes, hash;
  void *value;
};

static uint32_t hash_bytes(const unsigned char *bytes, size_t count) {
  uint64_t hash = count;
  for (size_t at = 0; at < count; at += sizeof hash) {
    uint64_t word = 0;
    memcpy(&word, bytes + at, count - at < sizeof word ? count - at : sizeof word);
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 29;
  }
  return (uint32_t)((hash * 0x9E3779B97F4A7C15U) >> 32);
}

// The entry that holds the key, or the free one where it belongs.
static MapEntry *map_probe(const Map *map, const void *key, size_t key_bytes, uint32_t hash) {
  for (size_t at = hash;; at++) {
    MapEntry *entry = &map->entries[at & (map->capacity - 1)];
    if (!entry->key) return entry;
    if (entry->hash == hash && entry->key_bytes == key_bytes && memcmp(entry->key, key, key_bytes) == 0)
      return entry;
  }
}

static void map_grow(Arena *arena, Map *map) {
  Map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 8};
  larger.entries = ARENA_ARRAY(arena, MapEntry, larger.capacity);
  for (size_t i = 0; i < map->capacity; i++) {
    const MapEntry *entry = &map->entries[i];
    if (entry->key) *map_probe(&larger, entry->key, entry->key_bytes, entry->hash) = *entry;
  }
  *map = larger;
}

void *map_find(const Map *map, const void *key, size_t key_bytes) {
  return map->capacity ? map_probe(map, key, key_bytes, hash_bytes(key, key_bytes))->value : NULL;
}

void **map_slot(Arena *arena, Map *map, const void *key, size_t key_bytes) {
  if (4 * map->count >= 3 * map->capacity) map_grow(arena, map);
  uint32_t hash = hash_bytes(key, key_bytes);
  MapEntry *entry = map_probe(map, key, key_bytes, hash);
  if (!entry->key) {
    *entry = (MapEntry){arena_copy(arena, key, key_bytes), (uint32_t)key_bytes, hash, NULL};
    map->count++;
  }
  return &entry->value;
}
