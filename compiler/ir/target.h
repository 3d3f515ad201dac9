// A processor to compile for, as its table row describes it.
#pragma once

#include "ir/intrinsic.h"
#include "tile_abi.h"

typedef struct Feature {
  const char *name; // LLVM's
  Span span;
  const char *arch;
  const char *extension; // the assembler's name for it, if its instructions must be turned on; else null
  NameList implies;
  ARRAY(tile_rt_probe) probes; // how a running program finds out
} Feature;

enum { BYPASS_AUTO = -1 }; // it follows from the cache of the processor that runs the code

typedef struct Target {
  const char *name;
  Span span;
  const char *arch, *triple;
  const char *cpu;                 // only tunes: `features` alone says which instructions may be used
  ARRAY(const Feature *) features; // with all that they imply
  int vector_bytes, vector_registers;
  int64_t l1_bytes, l2_bytes;
  int64_t bypass_bytes; // the smallest output that is written past the caches, 0 or BYPASS_AUTO
  int masked_bytes;     // the narrowest element with masked loads and stores, or 0
  bool converts_f16;    // in hardware, to and from f32
  bool rounds_floats;   // to integers, in hardware
  bool has_fma;
  bool shuffles_by_lanes; // one vector can say which lanes to take from another

  // Of a GPU.
  int64_t shared_bytes;      // the most that a block may have
  int capability;            // 80 for sm_80
  bool is_exact;             // later GPUs do not run its code
  const struct Target *host; // the baseline of this machine, which checks arguments and launches
} Target;

static inline bool target_is_gpu(const Target *target) {
  return target->host != NULL;
}

bool target_has_feature(const Target *target, const char *name);
bool target_can_issue(const Target *target, const Intrinsic *intrinsic);
bool target_is_better(const Target *a, const Target *b); // wider vectors, then more features

// Targets with vectors of 16 bytes shuffle only bytes by lanes.
static inline bool target_permutes_words(const Target *target) {
  return target->shuffles_by_lanes && target->vector_bytes > 16;
}
