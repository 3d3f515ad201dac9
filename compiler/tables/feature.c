// The `features` section: what each of LLVM's features turns on with it, and how a program probes for it.
// Architectures reuse names such as `aes`, so a feature is known by its architecture and its name.
#include "support/diagnostic.h"
#include "tables/loader.h"

#include <stdio.h>
#include <string.h>

static const char *const archs[] = {"x86_64", "aarch64", "nvptx64", "any"};
enum { REAL_ARCH_COUNT = COUNT_OF(archs) - 1, MAX_KEY_BYTES = 256 };

const char *arch_read(Context *context, const Node *node, bool may_be_any) {
  int index = field_choice(context, node, "architecture", archs, REAL_ARCH_COUNT + may_be_any);
  return index < 0 ? NULL : archs[index];
}

const char *arch_of_triple(Context *context, const char *triple) {
  return name_intern(context, triple, strcspn(triple, "-"));
}

static size_t feature_key(char key[MAX_KEY_BYTES], const char *arch, const char *name) {
  (void)snprintf(key, MAX_KEY_BYTES, "%s %s", arch, name);
  return strlen(key);
}

const Feature *feature_find(const Tables *tables, const char *arch, const char *name) {
  char key[MAX_KEY_BYTES];
  return map_find(&tables->features_by_name, key, feature_key(key, arch, name));
}

static void report_unknown_feature(const Tables *tables, const Node *node, const char *arch) {
  Context *context = tables->context;
  NameList known = {0};
  for (int i = 0; i < tables->features.count; i++) {
    const Feature *feature = tables->features.items[i];
    if (!strcmp(feature->name, node->text)) {
      diagnostic_error(context, node->span, "the feature '%s' belongs to the architecture '%s', not to '%s'",
                       feature->name, feature->arch, arch);
      return;
    }
    if (!strcmp(feature->arch, arch)) ARRAY_PUSH(&context->arena, &known, feature->name);
  }
  diagnostic_error(context, node->span, "unknown feature '%s' for the architecture '%s'%s", node->text, arch,
                   diagnostic_suggestion(context, node->text, known.items, known.count));
}

NameList features_read(Loader *loader, const Node *list, const char *arch) {
  NodeList nodes = field_list(loader->context, list);
  NameList names = {0};
  for (int i = 0; i < nodes.count; i++) {
    const char *name = field_name(loader->context, nodes.items[i]);
    if (!name || !arch) continue;
    if (feature_find(loader->tables, arch, name))
      ARRAY_PUSH(&loader->context->arena, &names, name);
    else
      report_unknown_feature(loader->tables, nodes.items[i], arch);
  }
  return names;
}

static void add_unvisited(const Tables *tables, const Feature *feature, Target *target, Map *visited) {
  Arena *arena = &tables->context->arena;
  void **mark = map_slot(arena, visited, feature->name, strlen(feature->name));
  if (*mark) return;
  *mark = target;
  for (int i = 0; i < feature->implies.count; i++) {
    const char *implied = feature->implies.items[i];
    if (!target_has_feature(target, implied))
      add_unvisited(tables, feature_find(tables, feature->arch, implied), target, visited);
  }
  ARRAY_PUSH(arena, &target->features, feature);
}

void feature_add_to_target(const Tables *tables, const Feature *feature, Target *target) {
  Map visited = {0}; // features may imply each other
  if (!target_has_feature(target, feature->name)) add_unvisited(tables, feature, target, &visited);
}

static void probe_load(Context *context, const Node *node, Feature *feature) {
  static const Key keys[] = {{"source", true}, {"leaf", false}, {"subleaf", false}, {"bit", true}, {0}};
  static const char *const sources[] = {
      [TILE_RT_CPUID_EAX] = "eax", [TILE_RT_CPUID_EBX] = "ebx", [TILE_RT_CPUID_ECX] = "ecx",
      [TILE_RT_CPUID_EDX] = "edx", [TILE_RT_XCR0] = "xcr0",     [TILE_RT_PERMISSION] = "permission",
      [TILE_RT_HWCAP] = "hwcap",   [TILE_RT_HWCAP2] = "hwcap2",
  };
  if (!field_record(context, node, "a probe", keys)) return;
  int source = field_choice(context, node_find(node, "source"), "source", sources, COUNT_OF(sources));
  if (source < 0) return;
  bool is_cpuid = source <= TILE_RT_CPUID_EDX;
  if (is_cpuid && !node_find(node, "leaf"))
    diagnostic_error(context, node->span, "missing key 'leaf' in a probe of CPUID");
  tile_rt_probe probe = {.feature = feature->name, .source = (uint32_t)source};
  probe.leaf = (uint32_t)field_integer(context, node_find(node, "leaf"), 0, UINT32_MAX, 0);
  probe.subleaf = (uint32_t)field_integer(context, node_find(node, "subleaf"), 0, UINT32_MAX, 0);
  probe.bit = (uint32_t)field_integer(context, node_find(node, "bit"), 0, is_cpuid ? 31 : 63, 0);
  ARRAY_PUSH(&context->arena, &feature->probes, probe);
}

// A feature that is defined again changes in place, so that targets which have it see the change.
static Feature *feature_declare(Loader *loader, const Node *node) {
  static const Key keys[] = {{"name", true},       {"arch", true},   {"implies", false},
                             {"extension", false}, {"probes", true}, {0}};
  Context *context = loader->context;
  Tables *tables = loader->tables;
  if (!field_record(context, node, "a feature", keys)) return NULL;
  const char *arch = arch_read(context, node_find(node, "arch"), false);
  const char *name =
      arch ? loader_define(loader, string_format(&context->arena, "%s feature", arch), node) : NULL;
  if (!name) return NULL;
  char key[MAX_KEY_BYTES];
  void **slot = map_slot(&context->arena, &tables->features_by_name, key, feature_key(key, arch, name));
  if (!*slot) {
    *slot = ARENA_NEW(&context->arena, Feature);
    ARRAY_PUSH(&context->arena, &tables->features, *slot);
  }
  Feature *feature = *slot;
  *feature = (Feature){.name = name, .span = node_find(node, "name")->span, .arch = arch};
  feature->extension = field_name(context, node_find(node, "extension"));
  NodeList probes = field_list(context, node_find(node, "probes"));
  for (int i = 0; i < probes.count; i++) probe_load(context, probes.items[i], feature);
  return feature;
}

void features_load(Loader *loader, NodeList definitions) {
  Feature **features = ARENA_ARRAY(&loader->context->arena, Feature *, definitions.count);
  for (int i = 0; i < definitions.count; i++) features[i] = feature_declare(loader, definitions.items[i]);
  for (int i = 0; i < definitions.count; i++)
    if (features[i])
      features[i]->implies =
          features_read(loader, node_find(definitions.items[i], "implies"), features[i]->arch);
}
