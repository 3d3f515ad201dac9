// Most entries with one row spread `a` over the lanes and then issue an instruction that would as well take a
// whole vector. `lanewise` names a function that does only the second part. It becomes an intrinsic of its
// own, with a description written here, so it is linked, interpreted and verified like any other.
#include "tables/lanewise.h"

#include "sema/sema.h"
#include "support/diagnostic.h"
#include "tables/field.h"

#include <inttypes.h>
#include <string.h>

static const char *lanewise_obstacle(const Intrinsic *entry) {
  if (entry->has_fragments) return "has 'fragments'";
  if (entry->m != 1) return "has several rows";
  bool has_own_moves = entry->registers != 0;
  for (int role = 0; role < ROLE_COUNT; role++)
    has_own_moves |= entry->operands[role].load || entry->operands[role].store;
  return has_own_moves ? "has 'registers', 'load' or 'store'" : NULL;
}

static const Function *description_of(Context *context, const Intrinsic *entry) {
  static const char *const names[ROLE_COUNT] = {"a", "b", "inout c"};
  const char *parameters[ROLE_COUNT] = {0};
  for (int role = 0; role < ROLE_COUNT; role++)
    parameters[entry->operands[role].parameter] =
        string_format(&context->arena, "%s: %s[%" PRId64 ", %" PRId64 "]", names[role],
                      entry->operands[role].element->name, entry->n, role == ROLE_C ? 1 : entry->k);
  const char *sum = entry->operands[ROLE_C].element->name;
  const char *text = string_format(&context->arena,
                                   "kernel lanewise(%s, %s, %s) {\n"
                                   "  c[:, :] += reduce_sum(%s(a[:, :]) * %s(b[:, :]), axis = 1);\n"
                                   "}\n",
                                   parameters[0], parameters[1], parameters[2], sum, sum);
  Program program =
      sema_check(context, source_from_text(context, entry->name, text, strlen(text)), &(SemaOptions){0});
  return program.kernels.count ? program.kernels.items[0] : NULL;
}

void lanewise_read(Context *context, const Node *node, Intrinsic *entry) {
  const char *function = field_name(context, node);
  if (!function || !entry->name) return;
  const char *obstacle = lanewise_obstacle(entry);
  if (obstacle) {
    diagnostic_error(context, node->span, "an entry that %s cannot be 'lanewise'", obstacle);
    return;
  }
  Intrinsic *lanewise = arena_copy(&context->arena, entry, sizeof *entry);
  lanewise->is_lanewise = true;
  lanewise->function = function;
  lanewise->computes = description_of(context, entry);
  for (int role = 0; role < ROLE_COUNT; role++) {
    Distribution *layout = &lanewise->operands[role].layout;
    *layout = (Distribution){.rank = 2};
    distribution_append(layout, 1, HOLDER_LANE, entry->n);
    if (role != ROLE_C) distribution_append(layout, 0, HOLDER_LANE, entry->k);
  }
  entry->lanewise = lanewise;
}
