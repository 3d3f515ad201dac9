// `tilec intrinsics`: lists the table's entries as the compiler has understood them, or verifies them.
#include "driver/audit.h"
#include "driver/command.h"
#include "support/diagnostic.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static void intrinsic_print(Arena *arena, const Intrinsic *entry) {
  const IntrinsicOperand *operands = entry->operands;
  printf("%-18s %-8s %-14s %-20s %6g ", entry->name, entry->arch,
         string_format(arena, "%" PRId64 " x %" PRId64 " x %" PRId64, entry->m, entry->n, entry->k),
         string_format(arena, "%s += %s * %s", operands[ROLE_C].element->name, operands[ROLE_A].element->name,
                       operands[ROLE_B].element->name),
         entry->cycles);
  for (int i = 0; i < entry->features.count; i++) printf("%c%s", i ? ',' : ' ', entry->features.items[i]);
  if (entry->features.count == 0) printf(" none");
  for (int role = 0; role < ROLE_COUNT; role++)
    if (operands[role].is_limited)
      printf("; exact when %s is in [%" PRId64 ", %" PRId64 "]", operands[role].name, operands[role].low,
             operands[role].high);
  if (entry->lanewise) printf("; also lane by lane");
  if (entry->is_sparse) printf("; for gemm_sp");
  puts(entry->flushes_subnormals ? "; flushes subnormals" : "");
}

static void intrinsics_list(Arena *arena, IntrinsicList entries) {
  printf("%-18s %-8s %-14s %-20s %6s  %s\n", "name", "arch", "m x n x k", "computes", "cycles", "features");
  for (int i = 0; i < entries.count; i++) intrinsic_print(arena, entries.items[i]);
}

static bool intrinsics_verify(Context *context, IntrinsicList entries, const Target *native) {
  static const char *const words[] = {
      [AUDIT_PASSED] = "ok", [AUDIT_FAILED] = "FAILED", [AUDIT_NOT_RUN] = "not run"};
  int counts[COUNT_OF(words)] = {0};
  for (int i = 0; i < entries.count; i++) {
    Audit audit = intrinsic_audit(context, entries.items[i], native);
    printf("%-18s %s: %s\n", entries.items[i]->name, words[audit.verdict], audit.detail);
    if (audit.verdict == AUDIT_FAILED)
      diagnostic_error(context, entries.items[i]->span, "'%s' does not compute its description",
                       entries.items[i]->name);
    messages_flush(context);
    counts[audit.verdict]++;
  }
  printf("%d passed, %d failed, %d not run\n", counts[AUDIT_PASSED], counts[AUDIT_FAILED],
         counts[AUDIT_NOT_RUN]);
  return counts[AUDIT_FAILED] == 0;
}

// The entries that the command line names, or else all.
static IntrinsicList intrinsics_named(Context *context, IntrinsicList all, NameList wanted) {
  if (wanted.count == 0) return all;
  const char **names = ARENA_ARRAY(&context->arena, const char *, all.count);
  for (int i = 0; i < all.count; i++) names[i] = all.items[i]->name;
  IntrinsicList found = {0};
  for (int w = 0; w < wanted.count; w++) {
    int i = 0;
    while (i < all.count && strcmp(names[i], wanted.items[w]) != 0) i++;
    if (i < all.count)
      ARRAY_PUSH(&context->arena, &found, all.items[i]);
    else
      diagnostic_error(context, (Span){0}, "unknown intrinsic '%s'%s", wanted.items[w],
                       diagnostic_suggestion(context, wanted.items[w], names, all.count));
  }
  return found;
}

static bool intrinsics(Invocation *invocation) {
  Context *context = invocation->context;
  const Pipeline *pipeline = invocation_pipeline(invocation);
  if (!pipeline) return false;
  IntrinsicList entries =
      intrinsics_named(context, tables_intrinsics(pipeline->tables), invocation->operands);
  if (context->error_count) return false;
  if (invocation_has(invocation, "--verify"))
    return intrinsics_verify(context, entries, pipeline->targets.items[0]);
  intrinsics_list(&context->arena, entries);
  return true;
}

static const Flag flags[] = {
    {"--verify", NULL, "run each entry against its description", false},
    {0},
};

const Command command_intrinsics = {.name = "intrinsics",
                                    .operands = "[NAME...]",
                                    .summary = "Lists the instructions in the tables, or verifies them.",
                                    .example = "tilec intrinsics --table mine.yaml --verify",
                                    .max_operands = INT_MAX,
                                    .shared = SHARED_TABLES,
                                    .flags = flags,
                                    .run = intrinsics};
