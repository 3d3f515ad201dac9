// `tilec targets`: lists the names that --target takes, and which of them this processor runs.
// A GPU's are simulated.
#include "driver/command.h"

#include <stdio.h>
#include <string.h>

static bool runs_on(const Target *target, const Target *native) {
  for (int i = 0; i < target->features.count; i++)
    if (!target_has_feature(native, target->features.items[i]->name)) return false;
  return strcmp(target->arch, native->arch) == 0;
}

static void target_print(const Target *target, const Target *native) {
  bool is_gpu = target_is_gpu(target);
  const char *here = is_gpu ? "sim" : runs_on(target, native) ? "yes" : "no";
  printf("%-16s %-8s %-15s %2d x %*d bits  %-4s ", target->name, target->arch, target->cpu,
         target->vector_registers, is_gpu ? 2 : 3, is_gpu ? element_u32.bits : 8 * target->vector_bytes,
         here);
  for (int i = 0; i < target->features.count; i++)
    printf("%c%s", i ? ',' : ' ', target->features.items[i]->name);
  putchar('\n');
}

static bool targets(Invocation *invocation) {
  const Pipeline *pipeline = invocation_pipeline(invocation);
  if (!pipeline) return false;
  const Target *native = pipeline->targets.items[0];
  printf("%-16s %-8s %-15s %-14s %-4s  %s\n", "name", "arch", "tuned for", "registers", "here", "features");
  TargetList rows = tables_targets(pipeline->tables);
  for (int i = 0; i < rows.count; i++) target_print(rows.items[i], native);

  TargetList members = tables_resolve_targets(pipeline->tables, "portable");
  printf("\nportable stands for");
  for (int i = 0; i < members.count; i++) printf("%c%s", i ? ',' : ' ', members.items[i]->name);
  putchar('\n');
  return true;
}

const Command command_targets = {.name = "targets",
                                 .summary = "Lists the processors that can be compiled for.",
                                 .example = "tilec targets --table mine.yaml",
                                 .shared = SHARED_TABLES,
                                 .run = targets};
