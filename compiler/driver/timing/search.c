// A pattern search. A move that won is made again. Then each setting in turn moves alone: two places along
// its values, which halves or doubles a tile, then four, one and three. Tile sizes trade against each other
// for room in the caches, so when no such move is left, several settings move at once, at random.
#include "driver/timing/search.h"

#include "support/integers.h"
#include "support/random.h"

#include <math.h>
#include <string.h>

enum { MAX_LOSSES = 80, RANDOM_ATTEMPTS = 4096, ATTEMPTS_PER_RADIUS = 32, MAJORITY = 3 };

static const int single_steps[] = {-2, 2, -4, 4, -1, 1, -3, 3};

static size_t point_bytes(const Search *search) {
  return (size_t)search->space->count * sizeof(int);
}

// Whether the point is new, which it no longer is after this.
static bool point_claim(Search *search, const int *point) {
  void **slot = map_slot(search->arena, &search->tried, point, point_bytes(search));
  if (*slot) return false;
  *slot = search->arena;
  return true;
}

Search search_new(Arena *arena, const Space *space, const int *first) {
  Search search = {.arena = arena,
                   .space = space,
                   .best = ARENA_ARRAY(arena, int, space->count),
                   .suggested = first,
                   .last_move = ARENA_ARRAY(arena, int, space->count)};
  for (int i = 0; i < space->count; i++) search.best[i] = space->items[i].start;
  point_claim(&search, search.best);
  return search;
}

// A move past the end of a setting's values stops there.
static bool move_claim(Search *search, const int *move, int *point) {
  for (int i = 0; i < search->space->count; i++)
    point[i] = (int)int_max(0, int_min(search->best[i] + move[i], search->space->items[i].values.count - 1));
  return point_claim(search, point);
}

const int *search_next(Search *search) {
  int count = search->space->count;
  if (search->losses++ >= MAX_LOSSES) return NULL;
  if (point_claim(search, search->suggested)) return search->suggested;
  int *point = ARENA_ARRAY(search->arena, int, count), *move = ARENA_ARRAY(search->arena, int, count);
  if (move_claim(search, search->last_move, point)) return point;
  for (int i = 0; i < COUNT_OF(single_steps) * count; i++) {
    memset(move, 0, point_bytes(search));
    move[i % count] = single_steps[i / count];
    if (move_claim(search, move, point)) return point;
  }
  for (int attempt = 0; attempt < RANDOM_ATTEMPTS; attempt++) {
    int radius = 2 + (search->losses / 16) + (attempt / ATTEMPTS_PER_RADIUS);
    for (int i = 0; i < count; i++)
      move[i] = (int)(random_next(&search->random) % ((2 * radius) + 1)) - radius;
    if (move_claim(search, move, point)) return point;
  }
  return NULL;
}

void search_accept(Search *search, const int *point) {
  for (int i = 0; i < search->space->count; i++) {
    search->last_move[i] = point == search->suggested ? 0 : point[i] - search->best[i];
    search->best[i] = point[i];
  }
  search->losses = 0;
}

bool rematches_suffice(double claimed, const double *speedups, int count) {
  if (count == 1) return fabs(speedups[0] - claimed) < (claimed - 1) / 2;
  int faster = 0;
  for (int i = 0; i < count; i++) faster += speedups[i] > 1;
  return faster >= MAJORITY || count - faster >= MAJORITY;
}
