// Every random decision behind a program, kept as a tree with one group for each statement and
// expression. Any tree replays as a valid program, and zero is always the simplest choice, so a failure
// is shrunk by simplifying the tree, with no knowledge of the language.
#pragma once

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum { GROUP_OTHER, GROUP_EXPRESSION, GROUP_STATEMENT } GroupKind;

typedef struct Choices Choices;
struct Choices {
  GroupKind kind;
  ARRAY(int) values;
  ARRAY(Choices *) groups;
};

// How far a group has been read.
typedef struct Cursor {
  Choices *group;
  int value, child;
} Cursor;

// With a `random` state it records new choices; without, it replays, and what is missing is zero.
typedef struct Chooser {
  Arena *arena;
  uint64_t *random;
  Cursor at;
} Chooser;

uint64_t random_next(uint64_t *state);
int random_below(uint64_t *state, int bound);

int choose_below(Chooser *chooser, int bound);
int choose_weighted(Chooser *chooser, const int *weights, int count);
bool choose_percent(Chooser *chooser, int percent);

// Starts a group, and returns what `chooser->at` must be set to in order to end it.
Cursor chooser_enter(Chooser *chooser, GroupKind kind);

// Simplifies the tree in place, as far as `still_fails` allows.
typedef bool FailureTest(Choices *root, void *state);
void choices_shrink(Choices *root, FailureTest *still_fails, void *state);
