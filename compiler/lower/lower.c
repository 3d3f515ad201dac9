// The whole way from tile IR to loop IR. One table drives running, verifying and dumping.
#include "lower/passes.h"

#include "ir/print.h"
#include "ir/verify.h"
#include "support/diagnostic.h"

#include <string.h>

static const struct {
  const char *name;
  Level level;
  Pass *run;
} passes[] = {
    {"raise", LEVEL_TILE, pass_raise},          {"simplify", LEVEL_TILE, pass_simplify},
    {"select", LEVEL_DISTRIBUTED, pass_select}, {"distribute", LEVEL_DISTRIBUTED, pass_distribute},
    {"fuse", LEVEL_DISTRIBUTED, pass_fuse},     {"vectorize", LEVEL_LOOP, pass_vectorize},
    {"legalize", LEVEL_LOOP, pass_legalize},    {"outline", LEVEL_LOOP, pass_outline},
};

bool lower_has_pass(const char *name) {
  for (int i = 0; i < COUNT_OF(passes); i++)
    if (strcmp(passes[i].name, name) == 0) return true;
  return false;
}

static bool is_dumped(const Lowering *lowering, const char *pass) {
  return lowering->dump_after &&
         (strcmp(lowering->dump_after, pass) == 0 || strcmp(lowering->dump_after, "all") == 0);
}

const Function *lower_kernel(Lowering *lowering, const Function *kernel, Level level) {
  for (int i = 0; i < COUNT_OF(passes) && passes[i].level <= level; i++) {
    kernel = passes[i].run(lowering, kernel);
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
  }
  return kernel;
}
