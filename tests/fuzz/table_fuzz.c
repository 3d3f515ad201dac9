// Any bytes as a user's table: it is refused with an error in that file, or what it adds is whole.
#include "ir/datatype.h"
#include "tables/shipped.h"
#include "tables/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Loading the real shipped tables would take most of each run, so the linker is given this in their place.
static const char shipped[] =
    "features: [{name: sse2, arch: x86_64, probes: []}, {name: avx2, arch: x86_64, implies: [sse2], probes: "
    "[]}]\n"
    "targets: [{name: haswell, triple: x86_64-linux, cpu: haswell, features: [avx2], vector_bytes: 32,\n"
    "           vector_registers: 16, l1_bytes: 4096, l2_bytes: 4096}]\n";
const ShippedFile shipped_files[] = {{"shipped.yaml", shipped, sizeof shipped - 1}};
const int shipped_file_count = COUNT_OF(shipped_files);

static void insist(bool holds, const Context *context) {
  if (holds) return;
  fputs(text_string(&context->messages), stderr);
  abort();
}

static bool entry_is_whole(const Intrinsic *entry) {
  return entry->name && entry->arch && entry->llvm && entry->function && entry->cycles > 0 &&
         entry->m * entry->n * entry->k > 0 &&
         span_location((Span){entry->llvm, entry->llvm->length, entry->llvm->length}).line > 0;
}

static bool target_is_whole(const Target *target) {
  return target->name && target->arch && target->triple && target->cpu && target->vector_bytes > 0 &&
         target->vector_registers > 0 && target->l1_bytes > 0 && target->l2_bytes > 0;
}

// Its formulas must run, and what it calls zero must decode to that.
static bool datatype_is_whole(const Datatype *type) {
  if (!type->element.name || !type->storage || type->code < 129 || type->code > 255) return false;
  if (!type->decodes_to) return !type->decode && !type->encode;
  uint64_t last = datatype_decode(type, datatype_mask(type));
  if (type->encode && datatype_encode(type, last) > datatype_mask(type)) return false;
  return type->has_zero == (datatype_decode(type, type->zero) == 0);
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Context *context = context_new();
  Tables *tables = tables_new(context, (Host){"x86_64-pc-linux-gnu", "x86-64", "+sse2"});
  const Source *source = source_from_text(context, "fuzz.yaml", (const char *)data, size);
  bool is_loaded = tables_add(tables, source);
  insist(is_loaded == !context->error_count, context);
  insist(is_loaded || strstr(text_string(&context->messages), "fuzz.yaml:"), context);

  IntrinsicList entries = tables_intrinsics_for(tables, &(Target){.arch = "none"});
  for (int i = 0; i < entries.count; i++)
    if (entries.items[i]->span.source == source) insist(entry_is_whole(entries.items[i]), context);
  DatatypeList types = tables_datatypes(tables);
  for (int i = 0; i < types.count; i++) {
    if (types.items[i]->span.source == source) insist(datatype_is_whole(types.items[i]), context);
    for (int j = 0; j < i; j++) insist(types.items[i]->code != types.items[j]->code, context);
  }
  TargetList targets = tables_targets(tables);
  for (int i = 0; i < targets.count; i++) {
    insist(target_is_whole(targets.items[i]), context);
    tables_resolve_targets(tables, targets.items[i]->name);
  }
  context_free(context);
  return 0;
}
