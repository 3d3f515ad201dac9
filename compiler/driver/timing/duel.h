// One candidate against the best so far, in a child process, which may crash or hang without harm.
#pragma once

#include "driver/call.h"
#include "driver/pipeline.h"

typedef struct Entrant {
  DefineList settings;
  Executable *executable; // null until it has been compiled
} Entrant;

typedef struct Duel {
  const Pipeline *pipeline;
  const Target *target;
  const Call *call;
  Executable *standard; // the kernel with the source's own settings, whose results are the right ones
  Executable *incumbent;
  double incumbent_seconds; // 0 if that is not known yet
  double time_limit;
} Duel;

typedef enum { DUEL_SKIPPED, DUEL_UNSUPPORTED, DUEL_LOST, DUEL_WON } DuelKind;

typedef struct DuelResult {
  DuelKind kind;
  double seconds; // of one call of the challenger
  double speedup; // over the incumbent
  char reason[240];
} DuelResult;

DuelResult duel_run(const Duel *duel, Entrant challenger);
