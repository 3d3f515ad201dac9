#include "generator/choices.h"

// SplitMix64, which gives unrelated streams for neighbouring seeds.
uint64_t random_next(uint64_t *state) {
  uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
  bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
  return bits ^ (bits >> 31);
}

int random_below(uint64_t *state, int bound) {
  return (int)(random_next(state) % (uint64_t)bound);
}

static int choice_record(Chooser *chooser, int value) {
  ARRAY_PUSH(chooser->arena, &chooser->at.group->values, value);
  return value;
}

static int choice_replay(Chooser *chooser, int bound) {
  Cursor *at = &chooser->at;
  return at->value < at->group->values.count ? at->group->values.items[at->value++] % bound : 0;
}

int choose_below(Chooser *chooser, int bound) {
  return chooser->random ? choice_record(chooser, random_below(chooser->random, bound))
                         : choice_replay(chooser, bound);
}

int choose_weighted(Chooser *chooser, const int *weights, int count) {
  if (!chooser->random) return choice_replay(chooser, count);
  int total = weights[0];
  for (int i = 1; i < count; i++) total += weights[i];
  int index = 0;
  for (int rest = random_below(chooser->random, total); index + 1 < count && rest >= weights[index]; index++)
    rest -= weights[index];
  return choice_record(chooser, index);
}

bool choose_percent(Chooser *chooser, int percent) {
  return choose_weighted(chooser, (int[]){100 - percent, percent}, 2);
}

Cursor chooser_enter(Chooser *chooser, GroupKind kind) {
  Cursor outer = chooser->at;
  bool is_known = outer.child < outer.group->groups.count;
  Choices *group = is_known ? outer.group->groups.items[outer.child] : ARENA_NEW(chooser->arena, Choices);
  if (chooser->random) {
    group->kind = kind;
    ARRAY_PUSH(chooser->arena, &outer.group->groups, group);
  }
  outer.child++;
  chooser->at = (Cursor){.group = group};
  return outer;
}

typedef struct Shrinker {
  Choices *root;
  FailureTest *still_fails;
  void *state;
  bool has_shrunk;
} Shrinker;

static bool shrinker_accepts(Shrinker *shrinker) {
  bool fails = shrinker->still_fails(shrinker->root, shrinker->state);
  shrinker->has_shrunk |= fails;
  return fails;
}

static bool group_try(Shrinker *shrinker, Choices *group, Choices simpler) {
  Choices before = *group;
  *group = simpler;
  if (shrinker_accepts(shrinker)) return true;
  *group = before;
  return false;
}

// Tries to replace `group` by each of the outermost groups of its kind in `within`.
static bool group_hoist(Shrinker *shrinker, Choices *group, Choices within) {
  for (int i = 0; i < within.groups.count; i++) {
    Choices part = *within.groups.items[i];
    if (part.kind == group->kind ? group_try(shrinker, group, part) : group_hoist(shrinker, group, part))
      return true;
  }
  return false;
}

static void groups_shrink(Shrinker *shrinker, Choices *group) {
  if (group->values.count + group->groups.count == 0 ||
      group_try(shrinker, group, (Choices){.kind = group->kind}))
    return;
  while (group->kind != GROUP_OTHER && group_hoist(shrinker, group, *group)) continue;
  for (int i = 0; i < group->groups.count; i++) groups_shrink(shrinker, group->groups.items[i]);
}

static void value_shrink(Shrinker *shrinker, int *value) {
  int before = *value;
  int smaller[] = {0, before / 2, before - 1};
  for (int i = 0; before && i < COUNT_OF(smaller); i++) {
    *value = smaller[i];
    if (shrinker_accepts(shrinker)) return;
  }
  *value = before;
}

static void values_shrink(Shrinker *shrinker, Choices *group) {
  for (int i = 0; i < group->values.count; i++) value_shrink(shrinker, &group->values.items[i]);
  for (int i = 0; i < group->groups.count; i++) values_shrink(shrinker, group->groups.items[i]);
}

void choices_shrink(Choices *root, FailureTest *still_fails, void *state) {
  Shrinker shrinker = {root, still_fails, state, true};
  while (shrinker.has_shrunk) {
    shrinker.has_shrunk = false;
    groups_shrink(&shrinker, root);
    values_shrink(&shrinker, root);
  }
}
