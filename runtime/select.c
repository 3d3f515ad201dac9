// Picks the variant of an object that this processor can run, by reading the bits that the object's own
// probes name, and finds the size of its cache. With error.c it needs only getenv, strcmp and one call to the
// system, so it also runs on an emulator with no operating system.
#include "internal.h"

#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REQUEST_STATE_PERMISSION = 0x1023 }; // ARCH_REQ_XCOMP_PERM, which older headers lack

// A leaf that the processor does not have reads as zeros.
static uint32_t cpuid_read(uint32_t leaf, uint32_t subleaf, tile_rt_source source) {
  unsigned words[4] = {0};
  __get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]);
  return words[source - TILE_RT_CPUID_EAX];
}

static uint64_t saved_state(void) {
  if (!(cpuid_read(1, 0, TILE_RT_CPUID_ECX) & bit_OSXSAVE)) return 0; // reading it would trap
  uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return (uint64_t)high << 32 | low;
}

static uint64_t probe_read(const tile_rt_probe *probe) {
  switch (probe->source) {
  case TILE_RT_CPUID_EAX:
  case TILE_RT_CPUID_EBX:
  case TILE_RT_CPUID_ECX:
  case TILE_RT_CPUID_EDX: return cpuid_read(probe->leaf, probe->subleaf, probe->source);
  case TILE_RT_XCR0: return saved_state();
  case TILE_RT_PERMISSION:
    return syscall(SYS_arch_prctl, (long)REQUEST_STATE_PERMISSION, (long)probe->bit) == 0 ? UINT64_MAX : 0;
  default: return 0;
  }
}

// Each subleaf describes one cache, and gives its ways, partitions, line and sets, each less one.
static int64_t largest_listed_cache(uint32_t leaf) {
  enum { MOST_CACHES = 8, KIND_BITS = 31 };
  int64_t largest = 0;
  for (uint32_t i = 0; i < MOST_CACHES && cpuid_read(leaf, i, TILE_RT_CPUID_EAX) & KIND_BITS; i++) {
    int64_t shape = cpuid_read(leaf, i, TILE_RT_CPUID_EBX), sets = cpuid_read(leaf, i, TILE_RT_CPUID_ECX);
    int64_t set_bytes = ((shape >> 22) + 1) * ((shape >> 12 & 1023) + 1) * ((shape & 4095) + 1), bytes;
    if (!__builtin_mul_overflow(set_bytes, sets + 1, &bytes) && bytes > largest) largest = bytes;
  }
  return largest;
}

static int64_t cache_bytes_read(void) {
  const uint32_t intel_leaf = 4, amd_leaf = 0x8000001d;
  int64_t bytes = largest_listed_cache(intel_leaf);
  return bytes ? bytes : largest_listed_cache(amd_leaf);
}
#else
#include <sys/auxv.h>

static int64_t cache_bytes_read(void) {
  return 0;
}

static uint64_t probe_read(const tile_rt_probe *probe) {
  switch (probe->source) {
  case TILE_RT_HWCAP: return getauxval(AT_HWCAP);
  case TILE_RT_HWCAP2: return getauxval(AT_HWCAP2);
  default: return 0;
  }
}
#endif

// In a virtual machine it takes many microseconds to ask. Threads that race get the same answer.
int64_t tile_rt_cache_bytes(void) {
  static _Atomic int64_t known = -1;
  if (known < 0) known = cache_bytes_read();
  return known;
}

// Stops at the first, so that no permission is asked for a feature that the processor lacks.
static const char *missing_feature(const tile_rt_variant *variant) {
  for (int64_t i = 0; i < variant->probe_count; i++) {
    const tile_rt_probe *probe = &variant->probes[i];
    if (probe->bit >= 64 || !(probe_read(probe) >> probe->bit & 1)) return probe->feature;
  }
  return NULL;
}

static int32_t select_first(const tile_rt_variant *variants, int32_t begin, int32_t end) {
  for (int32_t i = begin; i < end; i++)
    if (!missing_feature(&variants[i])) return i;

  tile_rt_fail(TILE_ERR_CPU, "this processor cannot run the kernel");
  for (int32_t i = begin; i < end; i++) {
    const char *feature = missing_feature(&variants[i]);
    if (!feature) return i; // a permission was granted at the second asking
    tile_error_append(i == begin ? ": target " : "; target ");
    tile_error_append(variants[i].name);
    tile_error_append(" needs ");
    tile_error_append(feature);
  }
  return -1;
}

static int32_t select_named(const tile_rt_variant *variants, int32_t count, const char *name) {
  for (int32_t i = 0; i < count; i++)
    if (strcmp(variants[i].name, name) == 0) return select_first(variants, i, i + 1);

  tile_rt_fail(TILE_ERR_CPU, "TILE_TARGET is '");
  tile_error_append(name);
  for (int32_t i = 0; i < count; i++) {
    tile_error_append(i == 0 ? "', but the kernel was compiled for " : ", ");
    tile_error_append(variants[i].name);
  }
  return -1;
}

int32_t tile_rt_select(const tile_rt_variant *variants, int32_t count) {
  // An object with one variant offers no choice, and may share a program with objects that do.
  const char *name = count > 1 ? getenv("TILE_TARGET") : NULL;
  return name && *name ? select_named(variants, count, name) : select_first(variants, 0, count);
}
