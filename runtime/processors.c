// How many threads to use when the program does not say. A container often sees every processor of its
// machine but may use only a few processors' worth of time, so the cgroup's quota counts too.
#include "internal.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int smaller(long long a, int b) {
  return a < b ? (int)a : b;
}

// The number in a file's first or second word, or 0 if there is none.
static long long read_number(const char *mount, const char *group, const char *name, int word) {
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) >= (int)sizeof path) return 0;
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  long long numbers[2] = {0};
  int count = fscanf(file, "%lld %lld", &numbers[0], &numbers[1]);
  fclose(file);
  return word < count ? numbers[word] : 0;
}

static int group_quota(const char *mount, const char *group, bool unified) {
  long long quota = read_number(mount, group, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
  long long period = read_number(mount, group, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
  return quota > 0 && period > 0 ? smaller((quota - 1) / period + 1, INT_MAX) : INT_MAX;
}

// Every ancestor's quota binds. Going up also finds a container's own group, which is mounted as the root.
static int lineage_quota(const char *mount, char *group, bool unified) {
  int quota = group_quota(mount, group, unified);
  for (char *slash; (slash = strrchr(group, '/'));) {
    *slash = '\0';
    quota = smaller(group_quota(mount, group, unified), quota);
  }
  return quota;
}

static bool lists_cpu(char *controllers) {
  for (const char *name; (name = strsep(&controllers, ","));)
    if (strcmp(name, "cpu") == 0) return true;
  return false;
}

// A line is "id:controllers:group". Version 2, the unified hierarchy, lists no controllers.
static int line_quota(char *line, const char *mount) {
  strsep(&line, ":");
  char *controllers = strsep(&line, ":");
  char *group = strsep(&line, "\n");
  if (!group) return INT_MAX;
  if (!*controllers) return lineage_quota(mount, group, true);
  if (!lists_cpu(controllers)) return INT_MAX;
  char cpu_mount[PATH_MAX];
  snprintf(cpu_mount, sizeof cpu_mount, "%s/cpu", mount);
  return lineage_quota(cpu_mount, group, false);
}

int tile_cgroup_quota(const char *membership, const char *mount) {
  FILE *file = fopen(membership, "re");
  if (!file) return INT_MAX;
  int quota = INT_MAX;
  char line[PATH_MAX];
  while (fgets(line, sizeof line, file)) quota = smaller(line_quota(line, mount), quota);
  fclose(file);
  return quota;
}

static int affinity_count(void) {
  cpu_set_t mask[8]; // the call fails if the mask is shorter than the system's
  return sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask) : 1;
}

int tile_default_threads(void) {
  const char *text = getenv("TILE_THREADS");
  char *end = NULL;
  long long count = text ? strtoll(text, &end, 10) : 0;
  if (count <= 0 || *end)
    count = smaller(affinity_count(), tile_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
  return smaller(count, MAX_THREADS);
}
