// What the runtime finds out about its machine: processor features, the affinity mask and cgroup quotas.
#include "internal.h"
#include "support/test.h"

#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// ---- Variants

#ifdef __x86_64__
static const tile_rt_probe probes[] = {{"baseline", TILE_RT_CPUID_EDX, 1, 0, 26},
                                       {"absent", TILE_RT_XCR0, 0, 0, 63}};
#else
static const tile_rt_probe probes[] = {{"baseline", TILE_RT_HWCAP, 0, 0, 1},
                                       {"absent", TILE_RT_XCR0, 0, 0, 0}};
#endif

static const tile_rt_variant variants[] = {{"future", probes, 2}, {"common", probes, 1}, {"any", NULL, 0}};

START_TEST(the_first_variant_that_runs_is_chosen) {
  unsetenv("TILE_TARGET");
  ck_assert_int_eq(tile_rt_select(variants, 3), 1);
  ck_assert_int_eq(tile_rt_select(variants, 1), -1);
  ck_assert_ptr_nonnull(strstr(tile_last_error(), "future needs absent"));
}
END_TEST

START_TEST(the_environment_names_a_variant) {
  setenv("TILE_TARGET", "any", 1);
  ck_assert_int_eq(tile_rt_select(variants, 3), 2);
  ck_assert_int_eq(tile_rt_select(variants + 1, 1), 0);
  setenv("TILE_TARGET", "", 1);
  ck_assert_int_eq(tile_rt_select(variants, 3), 1);
  setenv("TILE_TARGET", "future", 1);
  ck_assert_int_eq(tile_rt_select(variants, 3), -1);
  ck_assert_ptr_nonnull(strstr(tile_last_error(), "future needs absent"));
  setenv("TILE_TARGET", "other", 1);
  ck_assert_int_eq(tile_rt_select(variants, 3), -1);
  ck_assert_str_eq(tile_last_error(),
                   "TILE_TARGET is 'other', but the kernel was compiled for future, common, any");
}
END_TEST

START_TEST(a_long_error_is_cut_short) {
  char name[2 * ERROR_CAPACITY] = "";
  setenv("TILE_TARGET", memset(name, 'x', sizeof name - 1), 1);
  ck_assert_int_eq(tile_rt_select(variants, 3), -1);
  ck_assert_uint_eq(strlen(tile_last_error()), ERROR_CAPACITY - 1);
}
END_TEST

#ifdef __x86_64__
static bool holds(tile_rt_source source, uint32_t leaf, uint32_t bit) {
  return tile_rt_select(&(tile_rt_variant){"x", &(tile_rt_probe){"y", source, leaf, 0, bit}, 1}, 1) == 0;
}

START_TEST(probes_agree_with_the_c_compiler) {
  ck_assert(holds(TILE_RT_CPUID_ECX, 1, 20) == !!__builtin_cpu_supports("sse4.2"));
  ck_assert((holds(TILE_RT_CPUID_EBX, 7, 5) && holds(TILE_RT_XCR0, 0, 2)) ==
            !!__builtin_cpu_supports("avx2"));
  ck_assert((holds(TILE_RT_CPUID_EBX, 7, 16) && holds(TILE_RT_XCR0, 0, 7)) ==
            !!__builtin_cpu_supports("avx512f"));
  for (int bit = 0; bit < 32; bit++) ck_assert(!holds(TILE_RT_CPUID_EAX, 0x1000, bit)); // no such leaf
  ck_assert(!holds(TILE_RT_PERMISSION, 0, 63));
}
END_TEST
#endif

// ---- The number of threads

START_TEST(the_default_follows_the_environment_and_then_affinity) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);

  static const struct {
    const char *text;
    int threads;
  } cases[] = {{"5", 5}, {"", 1}, {"0", 1}, {"-3", 1}, {"4x", 1}, {"99999999999999999999", MAX_THREADS}};
  setenv("TILE_THREADS", cases[_i].text, 1);
  ck_assert_int_eq(tile_get_threads(), cases[_i].threads);
  tile_set_threads(3);
  ck_assert_int_eq(tile_get_threads(), 3);
  tile_set_threads(0);
  ck_assert_int_eq(tile_get_threads(), cases[_i].threads);
}
END_TEST

static void file_write(const char *path, const char *text) {
  for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
    char directory[64];
    snprintf(directory, sizeof directory, "%.*s", (int)(slash - path), path);
    mkdir(directory, 0700);
  }
  FILE *file = fopen(path, "w");
  if (!file) return; // the quota will be wrong
  fputs(text, file);
  fclose(file);
}

static int entry_remove(const char *path, const struct stat *status, int type, struct FTW *position) {
  (void)status, (void)type, (void)position;
  return remove(path);
}

static const struct {
  const char *membership, *files[3][2];
  int quota;
} cgroups[] = {
    {"0::/\n", {{"cpu.max", "250000 100000\n"}}, 3},
    {"0::/\n", {{"cpu.max", "max 100000\n"}}, INT_MAX},
    {"0::/\n", {{"cpu.max", "1000 100000\n"}}, 1},
    {"0::/\n", {{"cpu.max", "1000 0\n"}}, INT_MAX},
    {"0::/a/b\n", {{"a/b/cpu.max", "800 100\n"}, {"a/cpu.max", "400 100\n"}, {"cpu.max", "600 100\n"}}, 4},
    {"3:cpu,cpuacct:/a\n0::/\n",
     {{"cpu/a/cpu.cfs_quota_us", "200\n"}, {"cpu/a/cpu.cfs_period_us", "100\n"}},
     2},
    {"3:cpu:/docker/id\n", {{"cpu/cpu.cfs_quota_us", "500\n"}, {"cpu/cpu.cfs_period_us", "100\n"}}, 5},
    {"3:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100\n"}}, INT_MAX},
    {"3:cpuset:/\n", {{"cpu/cpu.cfs_quota_us", "500\n"}, {"cpu/cpu.cfs_period_us", "100\n"}}, INT_MAX},
    {"nonsense\n\n:", {{0}}, INT_MAX},
};

START_TEST(cgroup_quotas_are_read) {
  char root[] = "/tmp/cgroup-XXXXXX";
  ck_assert_int_eq(mkdtemp(root) ? chdir(root) : -1, 0);
  file_write("membership", cgroups[_i].membership);
  for (int i = 0; i < 3 && cgroups[_i].files[i][0]; i++)
    file_write(cgroups[_i].files[i][0], cgroups[_i].files[i][1]);
  int quota = tile_cgroup_quota("membership", root);
  nftw(root, entry_remove, 4, FTW_DEPTH | FTW_PHYS);
  ck_assert_int_eq(quota, cgroups[_i].quota);
}
END_TEST

Suite *test_suite(void) {
  TCase *tests = tcase_create("machine");
  tcase_add_test(tests, the_first_variant_that_runs_is_chosen);
  tcase_add_test(tests, the_environment_names_a_variant);
  tcase_add_test(tests, a_long_error_is_cut_short);
#ifdef __x86_64__
  tcase_add_test(tests, probes_agree_with_the_c_compiler);
#endif
  tcase_add_loop_test(tests, the_default_follows_the_environment_and_then_affinity, 0, 6);
  tcase_add_loop_test(tests, cgroup_quotas_are_read, 0, sizeof cgroups / sizeof *cgroups);
  Suite *suite = suite_create("runtime_machine");
  suite_add_tcase(suite, tests);
  return suite;
}
