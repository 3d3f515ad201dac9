// What generated objects call. Programs do not include this, but objects that users have built depend
// on it, so nothing here may change.
#pragma once

#include "tile.h"

#include <stdint.h>

typedef enum {
  TILE_RT_CPUID_EAX,
  TILE_RT_CPUID_EBX,
  TILE_RT_CPUID_ECX,
  TILE_RT_CPUID_EDX,  // of `leaf` and `subleaf`
  TILE_RT_XCR0,       // state that the operating system saves
  TILE_RT_PERMISSION, // state that a process must ask for; asking is part of the probe
  TILE_RT_HWCAP,
  TILE_RT_HWCAP2,
} tile_rt_source;

// One bit that must be set. Objects carry their own probes, so the runtime knows no features.
typedef struct tile_rt_probe {
  const char *feature;
  uint32_t source, leaf, subleaf, bit;
} tile_rt_probe;

typedef struct tile_rt_variant {
  const char *name;
  const tile_rt_probe *probes;
  int64_t probe_count;
} tile_rt_variant;

// The index of the first variant that this processor runs, or of the one that TILE_TARGET names.
// Otherwise -1, with the error text set. The object remembers an index and does not ask again.
int32_t tile_rt_select(const tile_rt_variant *variants, int32_t count);

// The size of the last cache, of which a processor may have several, or 0 if it does not say.
int64_t tile_rt_cache_bytes(void);

// Sets the calling thread's error text to `message`, a constant, and returns `status`.
tile_status tile_rt_fail(tile_status status, const char *message);

// Reserves all the memory that a call needs, and returns the kernel's own `bytes`, aligned to 64.
// Null, with the error text set, if there is not enough or a size is negative.
void *tile_rt_enter(int64_t bytes, int64_t task_bytes);
void tile_rt_leave(void *frame);

// Runs iterations [begin, end), with `task_bytes` of its own at `frame`, aligned to 64. The frame is as an
// earlier part of the same loop left it, or else it starts with so many zero bytes, unless it is empty.
enum { TILE_RT_CLEARED_BYTES = 64 };
typedef tile_status tile_rt_task(const void *captured, void *frame, int64_t begin, int64_t end);

// Runs `count` iterations on the pool. If some fail, one's status and text become the caller's.
tile_status tile_rt_launch2(void *frame, tile_rt_task *task, const void *captured, int64_t count);

// The same, for objects from before a task's frame was cleared. Later ones would give wrong results with the
// runtime of that time, so they use a name that it lacks.
tile_status tile_rt_launch(void *frame, tile_rt_task *task, const void *captured, int64_t count);

// A task that can do a share of each of its iterations, and cannot fail. A share is four fractions, from the
// low bits up: how much of the rows to leave out before it and after it, and then of the columns. So 0 is
// all.
enum { TILE_RT_SHARE_BITS = 16, TILE_RT_SHARE_WHOLE = 1 << TILE_RT_SHARE_BITS };
typedef tile_status tile_rt_shared_task(const void *captured, void *frame, int64_t begin, int64_t end,
                                        int64_t share);

// Part number `row` of `rows`, and `column` of `columns`.
static inline int64_t tile_rt_share(int row, int rows, int column, int columns) {
  const int parts[2][2] = {{row, rows}, {column, columns}};
  uint64_t share = 0;
  for (int axis = 1; axis >= 0; axis--) {
    int part = parts[axis][0], count = parts[axis][1];
    uint64_t from = (part * TILE_RT_SHARE_WHOLE + count - 1) / count;
    uint64_t to = ((part + 1) * TILE_RT_SHARE_WHOLE + count - 1) / count;
    share = (share << TILE_RT_SHARE_BITS | (TILE_RT_SHARE_WHOLE - to)) << TILE_RT_SHARE_BITS | from;
  }
  return (int64_t)share;
}

// An estimate of a loop's largest iteration.
typedef struct tile_rt_offer {
  int64_t shares;        // the most that its work pays for; below 2, no iteration may be shared
  int64_t rows, columns; // the most parts that it has each way
  int64_t large;         // how many iterations are about as large
} tile_rt_offer;

// As tile_rt_launch2, but iterations are shared if threads would otherwise be idle.
tile_status tile_rt_launch_shared(void *frame, tile_rt_shared_task *task, const void *captured, int64_t count,
                                  const tile_rt_offer *offer);
