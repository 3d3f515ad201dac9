// The `intrinsics` section. An entry's description is checked as a kernel and then read for its meaning;
// only then are its operands known, and with them the keys that name one. Its LLVM text is codegen's to
// judge.
//
// Reading a description runs it, which for a large instruction takes longer than loading all else. So a
// user's is read at once, to report its mistakes, and a shipped one when it is first wanted.
#include "support/diagnostic.h"
#include "tables/fragments.h"
#include "tables/lanewise.h"
#include "tables/loader.h"
#include "tables/recognise.h"
#include "tables/variant.h"

#include <string.h>

struct TableEntry {
  Intrinsic intrinsic;
  const Node *unread; // its definition, until the operands have been read from it
};

static const Key entry_keys[] = {
    {"name", true},        {"arch", true},        {"features", false},    {"cycles", true},
    {"computes", true},    {"llvm", true},        {"temporaries", false}, {"registers", false},
    {"exact_when", false}, {"subnormals", false}, {"load", false},        {"store", false},
    {"variants", false},   {"fragments", false},  {"lanewise", false},    {0},
};

static bool read_description(Context *context, const Node *node, Intrinsic *entry) {
  const Source *source = field_source(context, node);
  if (!source) return false;
  int errors = context->error_count;
  Program program = sema_check(context, source, &(SemaOptions){0});
  if (context->error_count > errors) return false;
  if (program.kernels.count != 1) {
    diagnostic_error(context, program.kernels.count ? program.kernels.items[1]->span : node->span,
                     "'computes' must hold exactly one kernel");
    return false;
  }
  entry->computes = program.kernels.items[0];
  entry->function = entry->computes->name;
  return intrinsic_recognise(context, entry);
}

typedef void OperandReader(Context *context, Pair pair, Role role, IntrinsicOperand *operand);

static void read_range(Context *context, Pair pair, Role role, IntrinsicOperand *operand) {
  const Element *element = operand->element;
  if (role == ROLE_C || !element_is_integer(element)) {
    diagnostic_error(context, pair.key->span, "only a factor of an integer type can be given a range");
    return;
  }
  if (pair.value->items.count != 2) {
    diagnostic_error(context, pair.value->span, "expected a range, as [lowest, highest]");
    return;
  }
  bool is_signed = element->kind == ELEMENT_SIGNED;
  int magnitude_bits = element->bits - is_signed;
  int64_t highest = magnitude_bits >= 63 ? INT64_MAX : (INT64_C(1) << magnitude_bits) - 1;
  int64_t lowest = is_signed ? -highest - 1 : 0;
  operand->is_limited = true;
  operand->low = field_integer(context, pair.value->items.items[0], lowest, highest, lowest);
  operand->high = field_integer(context, pair.value->items.items[1], operand->low, highest, highest);
}

static void read_load(Context *context, Pair pair, Role role, IntrinsicOperand *operand) {
  (void)role;
  operand->load = field_name(context, pair.value);
}

static void read_store(Context *context, Pair pair, Role role, IntrinsicOperand *operand) {
  if (role == ROLE_C)
    operand->store = field_name(context, pair.value);
  else
    diagnostic_error(context, pair.key->span, "'%s' is only read, so it is never stored", operand->name);
}

// Reads a mapping whose keys are the names of operands.
static void read_by_operand(Context *context, const Node *node, Intrinsic *entry, OperandReader *read) {
  if (!field_mapping(context, node)) return;
  const char *names[ROLE_COUNT];
  for (int role = 0; role < ROLE_COUNT; role++) names[role] = entry->operands[role].name;
  for (int i = 0; i < node->pairs.count; i++) {
    int role = field_choice(context, node->pairs.items[i].key, "operand", names, ROLE_COUNT);
    if (role >= 0) read(context, node->pairs.items[i], (Role)role, &entry->operands[role]);
  }
}

static bool read_operands(Context *context, const Node *node, Intrinsic *entry) {
  if (!read_description(context, node_find(node, "computes"), entry)) return false;
  read_by_operand(context, node_find(node, "exact_when"), entry, read_range);
  read_by_operand(context, node_find(node, "load"), entry, read_load);
  read_by_operand(context, node_find(node, "store"), entry, read_store);
  if (entry->has_fragments) fragments_read(context, node_find(node, "fragments"), entry);
  lanewise_read(context, node_find(node, "lanewise"), entry);
  return true;
}

// It goes last even if it replaces another, because the later of two equally good entries is chosen.
static void entry_add(Tables *tables, TableEntry *entry) {
  int kept = 0;
  for (int i = 0; i < tables->entries.count; i++)
    if (strcmp(tables->entries.items[i]->intrinsic.name, entry->intrinsic.name) != 0)
      tables->entries.items[kept++] = tables->entries.items[i];
  tables->entries.count = kept;
  ARRAY_PUSH(&tables->context->arena, &tables->entries, entry);
}

static bool entry_load(Loader *loader, const Node *node) {
  static const char *const subnormals[] = {"kept", "flushed"};
  Context *context = loader->context;
  int errors = context->error_count;
  if (!field_record(context, node, "an intrinsic", entry_keys)) return false;
  TableEntry *slot = ARENA_NEW(&context->arena, TableEntry);
  Intrinsic *entry = &slot->intrinsic;
  entry->name = loader_define(loader, "intrinsic", node);
  entry->span = entry->name ? node_find(node, "name")->span : node->span;
  entry->arch = arch_read(context, node_find(node, "arch"), true);
  entry->features = features_read(loader, node_find(node, "features"), entry->arch);
  entry->cycles = field_positive(context, node_find(node, "cycles"), 1);
  entry->temporaries = (int)field_integer(context, node_find(node, "temporaries"), 0, 64, 0);
  entry->registers = (int)field_integer(context, node_find(node, "registers"), ROLE_COUNT, 256, 0);
  entry->flushes_subnormals = field_choice(context, node_find(node, "subnormals"), "treatment of subnormals",
                                           subnormals, COUNT_OF(subnormals)) == 1;
  entry->llvm = field_source(context, node_find(node, "llvm"));
  fragments_declare(context, node_find(node, "fragments"), entry);
  if (loader->is_shipped)
    slot->unread = node;
  else if (!read_operands(context, node, entry))
    return false;
  if (!entry->name || context->error_count > errors) return false;
  entry_add(loader->tables, slot);
  return true;
}

// Stops at the first variant with a mistake, because the others would mostly repeat it.
static void variants_load(Loader *loader, const Node *entry, const Node *list) {
  Context *context = loader->context;
  if (list->is_null || (list->kind == NODE_LIST && !list->items.count))
    diagnostic_error(context, list->span, "expected at least one variant");
  NodeList variants = field_list(context, list);
  for (int i = 0; i < variants.count; i++) {
    const Node *node = variant_apply(context, entry, variants.items[i], &loader->weight);
    const Node *nested = node ? node_find(node, "variants") : NULL;
    if (nested) diagnostic_error(context, nested->span, "a variant cannot have variants of its own");
    if (node && !nested && entry_load(loader, node)) continue;
    diagnostic_note(context, variants.items[i]->span, "in this variant");
    return;
  }
}

void intrinsics_load(Loader *loader, NodeList definitions) {
  for (int i = 0; i < definitions.count && loader->weight <= DOCUMENT_MAX_WEIGHT; i++) {
    const Node *variants = node_find(definitions.items[i], "variants");
    if (variants)
      variants_load(loader, definitions.items[i], variants);
    else
      entry_load(loader, definitions.items[i]);
  }
}

IntrinsicList tables_intrinsics_for(const Tables *tables, const Target *target) {
  IntrinsicList list = {0};
  for (int i = 0; i < tables->entries.count; i++) {
    TableEntry *entry = tables->entries.items[i];
    if (entry->unread && (!target || target_can_issue(target, &entry->intrinsic))) {
      if (!read_operands(tables->context, entry->unread, &entry->intrinsic)) continue;
      entry->unread = NULL;
    }
    ARRAY_PUSH(&tables->context->arena, &list, &entry->intrinsic);
  }
  return list;
}

IntrinsicList tables_intrinsics(const Tables *tables) {
  return tables_intrinsics_for(tables, NULL);
}
