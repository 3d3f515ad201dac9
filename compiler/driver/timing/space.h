// The settings of a kernel that the tuner may change, and the values that it may give them.
#pragma once

#include "driver/call.h"
#include "driver/pipeline.h"

typedef struct Dimension {
  const char *name;
  NameList values; // numbers ascend
  int start;       // which is the source's own
} Dimension;

typedef ARRAY(Dimension) Space;

// `varied` holds the user's NAME=A,B,C; if there are any, nothing else is searched. The `recorded` settings,
// from an earlier search, are always a point. A setting that -D gives has one value. False after diagnostics.
bool space_find(const Pipeline *pipeline, const Variation *kernel, const Call *call, DefineList varied,
                DefineList recorded, Space *space);

// A point is an index into each dimension's values.
DefineList space_settings(Arena *arena, const Space *space, const int *point);
// The point with those of the settings that the space has, and the source's own for the rest.
int *space_locate(Arena *arena, const Space *space, DefineList settings);
