// A product's kernel again, with settings tuned for one shape and number of threads. Each such kernel is a
// small shared object, which calls this program's runtime, so both of ours run on the same pool.
#include "product.h"
#include "program.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define DIRECTORY BENCH_DIRECTORY "/tuned"

typedef struct Tuned {
  const Product *product;
  tile_status (*kernel)(int64_t m, int64_t n, int64_t k, const void *a, const void *b, void *c);
} Tuned;

static void run_tuned(void *state) {
  const Tuned *tuned = state;
  const Product *p = tuned->product;
  tile_check(tuned->kernel(p->m, p->n, p->k, p->a, p->b, p->c));
}

// 0 if there is no such file.
static double modified(const char *path) {
  struct stat file;
  return stat(path, &file) ? 0 : (double)file.st_mtim.tv_sec + 1e-9 * (double)file.st_mtim.tv_nsec;
}

static void record_search(const Case *c, const Product *p, const char *source, const char *kernel,
                          const char *record) {
  if (*TILEFLAGS) die("tuning does not combine with TILEFLAGS");
  mkdir(DIRECTORY, 0777);
  program_run((const char *[]){TILEC, "tune", source, "--kernel", kernel, text_format("M=%" PRId64, p->m),
                               text_format("N=%" PRId64, p->n), text_format("K=%" PRId64, p->k), "--threads",
                               text_format("%d", c->threads), "--budget",
                               text_format("%g", c->tuning_seconds), "-o", record, NULL});
}

// The record's name and its line of settings.
static const char *record_describe(const char *record) {
  char settings[256] = "";
  FILE *file = fopen(record, "r");
  if (!file) die("cannot read %s", record);
  for (char line[1024]; fgets(line, sizeof line, file);) sscanf(line, " settings: %255[^\n]", settings);
  fclose(file);
  return text_format("%s %s", record + strlen(BENCH_DIRECTORY "/"), settings);
}

static void library_close(void *library) {
  dlclose(library);
}

void tuned_enter(Case *c, const Product *p, const char *example, const char *kernel) {
  const char *source = text_format(SOURCE_DIR "/dsl-examples/%s", example);
  const char *stem = text_format(DIRECTORY "/%s-%" PRId64 "x%" PRId64 "x%" PRId64 "-%d", kernel, p->m, p->n,
                                 p->k, c->threads);
  const char *record = text_format("%s.yaml", stem), *object = text_format("%s.o", stem),
             *shared = text_format("%s.so", stem);
  if (c->tuning_seconds > 0) record_search(c, p, source, kernel, record);
  if (*TILEFLAGS || modified(record) < modified(source)) return;

  if (modified(shared) < modified(record) || modified(shared) < modified(TILEC)) {
    program_run((const char *[]){TILEC, source, "--tuning", record, "-o", object, NULL});
    program_run((const char *[]){"cc", "-shared", object, "-lm", "-o", shared, NULL});
  }
  void *library = dlopen(shared, RTLD_NOW);
  Tuned *tuned = case_allocate(c, sizeof *tuned);
  *tuned = (Tuned){p, library ? dlsym(library, kernel) : NULL};
  if (!tuned->kernel) die("%s", dlerror());
  case_defer(c, library_close, library);
  case_add(c, (Contender){ROLE_TUNED, "tilec, tuned", record_describe(record), tuned, .run = run_tuned});
}
