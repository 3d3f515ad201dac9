// The target `native`: those of the host's features that the table knows, the sizes of the best row that
// the host can run, and the host's own caches.
#include "tables/loader.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

// '+' or '-' as the list has it, or 0 if it does not mention the feature.
static char listed_sign(const char *list, const char *name) {
  size_t length = strlen(name);
  for (const char *at = strstr(list, name); at; at = strstr(at + 1, name)) {
    bool starts = at - list == 1 || (at - list > 1 && at[-2] == ',');
    if (starts && (at[length] == ',' || !at[length])) return at[-1];
  }
  return 0;
}

static bool host_is_this_machine(const Tables *tables) {
  struct utsname system;
  return !uname(&system) && !strcmp(system.machine, tables->host_arch);
}

// LLVM lists only a few of an Arm processor's features, so the kernel is asked about the others.
static bool kernel_reports(const Feature *feature) {
  for (int i = 0; i < feature->probes.count; i++) {
    tile_rt_probe probe = feature->probes.items[i];
    if (probe.source != TILE_RT_HWCAP && probe.source != TILE_RT_HWCAP2) return false;
    if (!(getauxval(probe.source == TILE_RT_HWCAP ? AT_HWCAP : AT_HWCAP2) >> probe.bit & 1)) return false;
  }
  return feature->probes.count > 0;
}

// A virtual machine may hide one feature and still show another that LLVM takes to imply it.
static void add_unless_denied(const Tables *tables, const Feature *feature, Target *native) {
  int count = native->features.count;
  feature_add_to_target(tables, feature, native);
  for (int i = count; i < native->features.count; i++)
    if (listed_sign(tables->host.features, native->features.items[i]->name) == '-')
      native->features.count = count;
}

static bool can_run(const Target *native, const Target *row) {
  for (int i = 0; i < row->features.count; i++)
    if (!target_has_feature(native, row->features.items[i]->name)) return false;
  return !strcmp(native->arch, row->arch);
}

static const Target *best_row(const Tables *tables, const Target *native) {
  static const Target modest = {
      .vector_bytes = 16, .vector_registers = 16, .l1_bytes = 1 << 15, .l2_bytes = 1 << 18};
  const Target *best = &modest;
  for (int i = 0; i < tables->rows.count; i++) {
    const Target *row = tables->rows.items[i];
    if (target_is_better(row, best) && can_run(native, row)) best = row;
  }
  return best;
}

static int64_t cache_bytes(int name, int64_t otherwise) {
  long bytes = sysconf(name);
  return bytes > 0 ? bytes : otherwise;
}

const Target *native_target(const Tables *tables) {
  bool is_here = host_is_this_machine(tables);
  Target found = {.arch = tables->host_arch};
  for (int i = 0; i < tables->features.count; i++) {
    const Feature *feature = tables->features.items[i];
    if (strcmp(feature->arch, found.arch) != 0) continue;
    char sign = listed_sign(tables->host.features, feature->name);
    if (sign == '+' || (!sign && is_here && kernel_reports(feature)))
      add_unless_denied(tables, feature, &found);
  }
  Target *native = arena_copy(&tables->context->arena, best_row(tables, &found), sizeof found);
  native->name = "native";
  native->span = (Span){0};
  native->arch = found.arch;
  native->triple = tables->host.triple;
  native->cpu = tables->host.cpu;
  native->features = found.features;
  if (is_here) native->l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, native->l1_bytes);
  if (is_here) native->l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, native->l2_bytes);
  return native;
}
