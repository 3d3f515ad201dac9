// The whole way from tile IR to loop IR. One table drives running, verifying and dumping.
#include "lower/passes.h"

#include "ir/packing.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "support/diagnostic.h"
#include "support/timings.h"

#include <string.h>

typedef enum { FOR_CPU = 1, FOR_GPU = 2, FOR_BOTH = FOR_CPU | FOR_GPU } Audience;

static const struct {
  const char *name;
  Level level;
  Audience audience;
  Pass *run;
} passes[] = {
    {"raise", LEVEL_TILE, FOR_BOTH, pass_raise},
    {"simplify", LEVEL_TILE, FOR_BOTH, pass_simplify},
    {"route", LEVEL_DISTRIBUTED, FOR_CPU, pass_route},
    {"route", LEVEL_DISTRIBUTED, FOR_GPU, pass_gpu_route},
    {"select", LEVEL_DISTRIBUTED, FOR_BOTH, pass_select},
    {"distribute", LEVEL_DISTRIBUTED, FOR_CPU, pass_distribute},
    {"prepack", LEVEL_DISTRIBUTED, FOR_BOTH, pass_prepack},
    {"fuse", LEVEL_DISTRIBUTED, FOR_BOTH, pass_fuse},
    {"reorder", LEVEL_DISTRIBUTED, FOR_CPU, pass_reorder},
    {"grid", LEVEL_DISTRIBUTED, FOR_GPU, pass_grid},
    {"distribute", LEVEL_DISTRIBUTED, FOR_GPU, pass_gpu_distribute},
    {"vectorize", LEVEL_LOOP, FOR_CPU, pass_vectorize},
    {"version", LEVEL_LOOP, FOR_CPU, pass_version},
    {"threads", LEVEL_LOOP, FOR_GPU, pass_threads},
    {"access", LEVEL_LOOP, FOR_GPU, pass_access},
    {"apply", LEVEL_LOOP, FOR_BOTH, pass_apply},
    {"legalize", LEVEL_LOOP, FOR_BOTH, pass_legalize},
    {"outline", LEVEL_LOOP, FOR_BOTH, pass_outline},
};

// The first of that name, since a CPU and a GPU may each have one.
static int pass_index(const char *name) {
  for (int i = 0; i < COUNT_OF(passes); i++)
    if (strcmp(passes[i].name, name) == 0) return i;
  return -1;
}

bool lower_has_pass(const char *name) {
  return pass_index(name) >= 0;
}

const char *lower_pass_names(Arena *arena) {
  Text text = {.arena = arena};
  for (int i = 0; i < COUNT_OF(passes); i++)
    if (pass_index(passes[i].name) == i) text_print(&text, "%s%s", i ? ", " : "", passes[i].name);
  return text_string(&text);
}

static bool is_dumped(const Lowering *lowering, const char *pass) {
  return lowering->dump_after &&
         (strcmp(lowering->dump_after, pass) == 0 || strcmp(lowering->dump_after, "all") == 0);
}

static const Function *lower_from(Lowering *lowering, const Function *kernel, int first, Level level);

// The functions that measure and fill a block go on from where they were split off, without comment.
static const Function *lower_parts(Lowering *lowering, const Function *kernel, int first, Level level) {
  Arena *arena = &lowering->context->arena;
  Packing *packing = arena_copy(arena, kernel->packing, sizeof *packing);
  Function alone = *kernel;
  alone.packing = NULL;
  kernel = lower_from(lowering, arena_copy(arena, &alone, sizeof alone), first, level);
  Lowering quiet = *lowering;
  quiet.explanation = NULL;
  for (Part part = 0; kernel && part < PART_KERNEL; part++) {
    // Measuring needs no GPU, and its answer is for the host.
    quiet.target =
        part == PART_MEASURE && target_is_gpu(lowering->target) ? lowering->target->host : lowering->target;
    packing->functions[part] = lower_from(&quiet, packing->functions[part], first, level);
    if (!packing->functions[part]) return NULL;
  }
  if (!kernel) return NULL;
  Function *whole = arena_copy(arena, kernel, sizeof *kernel);
  whole->packing = packing;
  return whole;
}

static const Function *lower_from(Lowering *lowering, const Function *kernel, int first, Level level) {
  for (int i = first; i < COUNT_OF(passes) && passes[i].level <= level; i++) {
    if (!(passes[i].audience & (target_is_gpu(lowering->target) ? FOR_GPU : FOR_CPU))) continue;
    double start = clock_seconds();
    kernel = passes[i].run(lowering, kernel);
    timings_add(lowering->context->timings, passes[i].name, start);
    if (!kernel) return NULL;
    if (is_dumped(lowering, passes[i].name)) {
      text_print(lowering->dump, "// after %s, for %s\n", passes[i].name, lowering->target->name);
      function_print(lowering->dump, kernel);
    }
    const char *fault = lowering->verify ? function_verify(&lowering->context->arena, kernel) : NULL;
    if (fault) {
      diagnostic_error(lowering->context, kernel->span, "internal error after %s: %s", passes[i].name, fault);
      return NULL;
    }
    if (kernel->packing) return lower_parts(lowering, kernel, i + 1, level);
  }
  return kernel;
}

const Function *lower_kernel(Lowering *lowering, const Function *kernel, Level level) {
  return lower_from(lowering, kernel, 0, level);
}
