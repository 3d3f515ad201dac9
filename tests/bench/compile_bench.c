// How long tilec takes over each example, for this processor, and how large the objects are.
#include "bench.h"
#include "program.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXAMPLES SOURCE_DIR "/dsl-examples/"

static const char object[] = BENCH_DIRECTORY "/compiled.o", f32_matmul[] = BENCH_DIRECTORY "/matmul_f32.tile";

static void compile_report(const char *what, const char *const *command) {
  double seconds = program_run(command);
  struct stat file;
  if (stat(object, &file) != 0) die("tilec wrote no %s", object);
  figure_report(what, "%.2f s, %.1f KiB", seconds, (double)file.st_size / 1024);
}

// An example's table has its name.
static void example_report(const char *path) {
  const char *table = text_format("%.*s.yaml", (int)(strlen(path) - strlen(".tile")), path);
  compile_report(
      text_format("`%s`", path + strlen(EXAMPLES)),
      (const char *[]){TILEC, path, "-o", object, access(table, F_OK) ? NULL : "--table", table, NULL});
}

static void f32_matmul_write(void) {
  FILE *from = fopen(EXAMPLES "matmul.tile", "r"), *to = fopen(f32_matmul, "w");
  if (!from || !to) die("cannot copy matmul.tile");
  for (char line[1024]; fgets(line, sizeof line, from);)
    if (strncmp(line, "instance ", strlen("instance ")) != 0) fputs(line, to);
  if (fclose(from) || fclose(to)) die("cannot copy matmul.tile");
}

static void conclude(double seconds) {
  (void)seconds;
  glob_t examples;
  if (glob(EXAMPLES "*.tile", 0, NULL, &examples) != 0) die("there are no examples in %s", EXAMPLES);
  glob(EXAMPLES "*/*.tile", GLOB_APPEND, NULL, &examples);
  for (size_t i = 0; i < examples.gl_pathc; i++) example_report(examples.gl_pathv[i]);
  globfree(&examples);

  f32_matmul_write();
  compile_report("the f32 kernel of `matmul.tile` alone",
                 (const char *[]){TILEC, f32_matmul, "-o", object, NULL});
  for (int size = 64; size <= 1024; size *= 4)
    compile_report(text_format("the same with `BM`, `BN` and `BK` at %d", size),
                   (const char *[]){TILEC, f32_matmul, "-o", object, "-D", text_format("BM=%d", size), "-D",
                                    text_format("BN=%d", size), "-D", text_format("BK=%d", size), NULL});
}

const Family family = {"Compile time and object size, for this processor", .conclude = conclude};
