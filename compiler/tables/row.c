// The `targets` section, and the meaning of `--target`. A row describes one processor, from nothing or as
// a change to an earlier row. A group names several rows, for hosts of one architecture.
#include "support/diagnostic.h"
#include "support/integers.h"
#include "tables/loader.h"

#include <stdlib.h>
#include <string.h>

enum { OLDEST_CAPABILITY = 80 }; // the first with asynchronous copies

static int row_index(const Tables *tables, const char *name) {
  for (int i = 0; i < tables->rows.count; i++)
    if (!strcmp(tables->rows.items[i]->name, name)) return i;
  return -1;
}

static const Target *row_read_reference(const Tables *tables, const Node *node) {
  Context *context = tables->context;
  const char *name = field_name(context, node);
  if (!name) return NULL;
  int index = row_index(tables, name);
  if (index >= 0) return tables->rows.items[index];
  NameList known = {0};
  for (int i = 0; i < tables->rows.count; i++)
    ARRAY_PUSH(&context->arena, &known, tables->rows.items[i]->name);
  diagnostic_error(context, node->span, "no target '%s' is defined before this%s", name,
                   diagnostic_suggestion(context, name, known.items, known.count));
  return NULL;
}

static const char *target_define(Loader *loader, const char *what, const Node *node) {
  const char *name = loader_define(loader, what, node);
  if (!name || strcmp(name, "native") != 0) return name;
  diagnostic_error(loader->context, node_find(node, "name")->span,
                   "'native' always stands for this processor, and cannot be defined");
  return NULL;
}

static int read_power_of_two(Context *context, const Node *node, int low, int high, int otherwise) {
  int value = (int)field_integer(context, node, low, high, otherwise);
  if (!value || int_is_power_of_two(value)) return value;
  diagnostic_error(context, node->span, "expected a power of two, but found %d", value);
  return otherwise;
}

static bool row_is_gpu(const Target *row) {
  return row->arch && strcmp(row->arch, "nvptx64") == 0;
}

// The name of a GPU's processor says which GPUs run its code.
static void row_read_gpu(const Tables *tables, const Node *node, Target *row) {
  Context *context = tables->context;
  const Node *shared = node_find(node, "shared_bytes");
  if (!row_is_gpu(row)) {
    if (shared && row->arch) diagnostic_error(context, shared->span, "only a GPU has shared memory");
    return;
  }
  if (!shared && !row->shared_bytes)
    diagnostic_error(context, node->span, "missing key 'shared_bytes' in a GPU");
  row->shared_bytes = field_integer(context, shared, 1 << 10, 1 << 20, row->shared_bytes);
  Target host = {
      .name = "host", .arch = tables->host_arch, .triple = tables->host.triple, .vector_bytes = 16};
  row->host = arena_copy(&context->arena, &host, sizeof host);
  if (!node_find(node, "cpu") || !row->cpu) return;
  char *suffix = NULL;
  long capability =
      strncmp(row->cpu, "sm_", strlen("sm_")) ? 0 : strtol(row->cpu + strlen("sm_"), &suffix, 10);
  if (capability < OLDEST_CAPABILITY || capability > INT16_MAX)
    diagnostic_error(context, node_find(node, "cpu")->span, "expected 'sm_%d' or a later GPU",
                     OLDEST_CAPABILITY);
  row->capability = (int)capability;
  row->is_exact = suffix && *suffix;
}

static int64_t read_bypass_bytes(Context *context, const Node *node, int64_t otherwise) {
  if (node && node->kind == NODE_SCALAR && strcmp(node->text, "auto") == 0) return BYPASS_AUTO;
  return field_integer(context, node, 0, 1 << 30, otherwise);
}

static void row_read_sizes(Context *context, const Node *node, Target *row) {
  row->vector_bytes = read_power_of_two(context, node_find(node, "vector_bytes"), 16, 64, row->vector_bytes);
  row->masked_bytes = read_power_of_two(context, node_find(node, "masked_bytes"), 0, 8, row->masked_bytes);
  row->vector_registers = (int)field_integer(context, node_find(node, "vector_registers"), 8,
                                             row_is_gpu(row) ? 255 : 64, row->vector_registers);
  row->l1_bytes = field_integer(context, node_find(node, "l1_bytes"), 1 << 10, 1 << 30, row->l1_bytes);
  row->l2_bytes = field_integer(context, node_find(node, "l2_bytes"), 1 << 10, 1 << 30, row->l2_bytes);
  row->bypass_bytes = read_bypass_bytes(context, node_find(node, "bypass_bytes"), row->bypass_bytes);
  row->converts_f16 = field_bool(context, node_find(node, "converts_f16"), row->converts_f16);
  row->rounds_floats = field_bool(context, node_find(node, "rounds_floats"), row->rounds_floats);
  row->shuffles_by_lanes = field_bool(context, node_find(node, "shuffles_by_lanes"), row->shuffles_by_lanes);
  row->has_fma = field_bool(context, node_find(node, "has_fma"), row->has_fma);
}

static void row_read_triple(Context *context, const Node *node, Target *row) {
  const char *triple = field_name(context, node);
  if (!triple) return;
  const char *arch = arch_of_triple(context, triple);
  if (row->arch && strcmp(row->arch, arch) != 0) {
    diagnostic_error(context, node->span, "the target that this one extends is for '%s'", row->arch);
  } else if (strcmp(arch, "x86_64") != 0 && strcmp(arch, "aarch64") != 0 && strcmp(arch, "nvptx64") != 0) {
    diagnostic_error(context, node->span,
                     "tilec compiles for 'x86_64', 'aarch64' and 'nvptx64', not for '%s'", arch);
  } else {
    row->triple = triple;
    row->arch = arch;
  }
}

// A copy of the row with its features found again, as the table now defines them.
static Target *row_copy(const Tables *tables, const Target *row) {
  Target *copy = arena_copy(&tables->context->arena, row, sizeof *row);
  memset(&copy->features, 0, sizeof copy->features);
  for (int i = 0; i < row->features.count; i++) feature_add_to_target(tables, row->features.items[i], copy);
  return copy;
}

static void row_load(Loader *loader, const Node *node) {
  Context *context = loader->context;
  Tables *tables = loader->tables;
  bool is_new = !node_find(node, "extends");
  const Key keys[] = {
      {"name", true},
      {"extends", false},
      {"triple", is_new},
      {"cpu", is_new},
      {"features", false},
      {"vector_bytes", is_new},
      {"vector_registers", is_new},
      {"l1_bytes", is_new},
      {"l2_bytes", is_new},
      {"bypass_bytes", false},
      {"shared_bytes", false},
      {"masked_bytes", false},
      {"converts_f16", false},
      {"rounds_floats", false},
      {"has_fma", false},
      {"shuffles_by_lanes", false},
      {0},
  };
  int errors = context->error_count;
  if (!field_record(context, node, "a target", keys)) return;
  const Target *base = row_read_reference(tables, node_find(node, "extends"));
  Target *row = base ? row_copy(tables, base) : ARENA_NEW(&context->arena, Target);
  row->name = target_define(loader, "target", node);
  row_read_triple(context, node_find(node, "triple"), row);
  row_read_sizes(context, node, row);
  if (node_find(node, "cpu")) row->cpu = field_name(context, node_find(node, "cpu"));
  row_read_gpu(tables, node, row);
  NameList features = features_read(loader, node_find(node, "features"), row->arch);
  if (!row->name || context->error_count > errors) return;

  // LLVM's objections to a row are nearly always to its processor's name.
  row->span = node_find(node, node_find(node, "cpu") ? "cpu" : "name")->span;
  for (int i = 0; i < features.count; i++)
    feature_add_to_target(tables, feature_find(tables, row->arch, features.items[i]), row);
  int index = row_index(tables, row->name);
  if (index >= 0)
    tables->rows.items[index] = row;
  else
    ARRAY_PUSH(&context->arena, &tables->rows, row);
  for (int i = 0; i < tables->groups.count; i++)
    if (!strcmp(tables->groups.items[i].name, row->name)) tables->groups.items[i].members.count = 0;
}

static void group_load(Loader *loader, const Node *node) {
  static const Key keys[] = {{"name", true}, {"arch", true}, {"members", true}, {0}};
  Context *context = loader->context;
  int errors = context->error_count;
  field_record(context, node, "a group of targets", keys);
  TargetGroup group = {.arch = arch_read(context, node_find(node, "arch"), false)};
  if (!group.arch) return;
  group.name = target_define(loader, string_format(&context->arena, "%s group", group.arch), node);
  NodeList members = field_list(context, node_find(node, "members"));
  for (int i = 0; i < members.count; i++) {
    const Target *member = row_read_reference(loader->tables, members.items[i]);
    if (member && strcmp(member->arch, group.arch) != 0)
      diagnostic_error(context, members.items[i]->span, "'%s' is not for '%s'", member->name, group.arch);
    if (member) ARRAY_PUSH(&context->arena, &group.members, member->name);
  }
  if (context->error_count > errors) return;
  if (members.count)
    ARRAY_PUSH(&context->arena, &loader->tables->groups, group);
  else
    diagnostic_error(context, node_find(node, "members")->span, "a group needs at least one member");
}

void targets_load(Loader *loader, NodeList definitions) {
  for (int i = 0; i < definitions.count; i++) {
    if (node_find(definitions.items[i], "members"))
      group_load(loader, definitions.items[i]);
    else
      row_load(loader, definitions.items[i]);
  }
}

// A shipped target becomes a user's, which LLVM is not trusted with, once one of its features is.
static const Target *with_blame(Arena *arena, const Target *target) {
  for (int i = 0; i < target->features.count && !span_is_users(target->span); i++) {
    if (!span_is_users(target->features.items[i]->span)) continue;
    Target *copy = arena_copy(arena, target, sizeof *target);
    copy->span = target->features.items[i]->span;
    return copy;
  }
  return target;
}

void targets_refresh(Tables *tables) {
  Arena *arena = &tables->context->arena;
  for (int i = 0; i < tables->rows.count; i++)
    tables->rows.items[i] = row_copy(tables, tables->rows.items[i]);
  tables->targets = (TargetList){0};
  ARRAY_PUSH(arena, &tables->targets, with_blame(arena, native_target(tables)));
  for (int i = 0; i < tables->rows.count; i++)
    ARRAY_PUSH(arena, &tables->targets, with_blame(arena, tables->rows.items[i]));
}

// The latest group of this name for this host, unless a row has since replaced it.
static const TargetGroup *group_find(const Tables *tables, const char *name) {
  for (int i = tables->groups.count - 1; i >= 0; i--) {
    const TargetGroup *group = &tables->groups.items[i];
    if (group->members.count && !strcmp(group->name, name) && !strcmp(group->arch, tables->host_arch))
      return group;
  }
  return NULL;
}

static void report_unknown_target(const Tables *tables, const char *name) {
  Context *context = tables->context;
  NameList known = {0};
  for (int i = 0; i < tables->targets.count; i++)
    ARRAY_PUSH(&context->arena, &known, tables->targets.items[i]->name);
  for (int i = 0; i < tables->groups.count; i++)
    if (group_find(tables, tables->groups.items[i].name))
      ARRAY_PUSH(&context->arena, &known, tables->groups.items[i].name);
  const char *hint = diagnostic_suggestion(context, name, known.items, known.count);
  diagnostic_error(context, (Span){0}, "unknown target '%s'%s", name,
                   *hint ? hint : "; 'tilec targets' lists them");
}

// Keeps the list best first, with equals in the order given and no target twice.
static void choose_target(const Tables *tables, const char *name, TargetList *chosen) {
  int index = row_index(tables, name);
  if (index < 0 && strcmp(name, "native") != 0) {
    report_unknown_target(tables, name);
    return;
  }
  const Target *target = tables->targets.items[index + 1];
  for (int i = 0; i < chosen->count; i++)
    if (chosen->items[i] == target) return;
  ARRAY_PUSH(&tables->context->arena, chosen, target);
  for (int i = chosen->count - 1; i > 0 && target_is_better(target, chosen->items[i - 1]); i--) {
    chosen->items[i] = chosen->items[i - 1];
    chosen->items[i - 1] = target;
  }
}

TargetList tables_resolve_targets(Tables *tables, const char *names) {
  Context *context = tables->context;
  int errors = context->error_count;
  TargetList chosen = {0};
  for (const char *at = names;; at++) {
    const char *name = name_intern(context, at, strcspn(at, ","));
    const TargetGroup *group = group_find(tables, name);
    if (!group) choose_target(tables, name, &chosen);
    for (int i = 0; group && i < group->members.count; i++)
      choose_target(tables, group->members.items[i], &chosen);
    at += strlen(name);
    if (!*at) break;
  }
  for (int i = 1; i < chosen.count && context->error_count == errors; i++) {
    const Target *first = chosen.items[0];
    const Target *other = chosen.items[i];
    if (strcmp(first->arch, other->arch) != 0)
      diagnostic_error(context, (Span){0},
                       "one object cannot hold both '%s', which is for %s, and '%s', for %s", first->name,
                       first->arch, other->name, other->arch);
  }
  return context->error_count == errors ? chosen : (TargetList){0};
}
