// A fragment is written as a distribution is printed: a list of factors for the rows, one for the columns,
// and perhaps one of replicas. A factor's weight follows an @, unless it is the one that the order gives.
#include "tables/fragments.h"

#include "support/diagnostic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER = 1 << 10, MAX_WRITTEN_FACTORS = 16, CODES_BITS = 32 };

static const char codes_key[] = "codes";

void fragments_declare(Context *context, const Node *node, Intrinsic *entry) {
  if (!field_mapping(context, node)) return;
  if (entry->arch && strcmp(entry->arch, "nvptx64") != 0)
    diagnostic_error(context, node->span, "only an entry for 'nvptx64' has fragments");
  entry->has_fragments = true;
  entry->is_sparse = node_find(node, codes_key) != NULL;
}

static bool skip(const char **text, const char *word) {
  bool is_there = strncmp(*text, word, strlen(word)) == 0;
  if (is_there) *text += strlen(word);
  return is_there;
}

static bool number_read(const char **text, int64_t least, int64_t *number) {
  char *end = NULL;
  *number = strtol(*text, &end, 10);
  *text = end;
  return *number >= least && *number <= MAX_NUMBER;
}

// Leaves a weight that is not written at 0.
static bool factor_read(Context *context, const Node *node, Factor *factor) {
  const char *text = node->kind == NODE_SCALAR ? node->text : "";
  factor->holder = skip(&text, "lane(") ? HOLDER_LANE : skip(&text, "reg(") ? HOLDER_REGISTER : HOLDER_WARP;
  if (factor->holder != HOLDER_WARP && number_read(&text, 2, &factor->extent) && skip(&text, ")") &&
      (!skip(&text, "@") || number_read(&text, 1, &factor->weight)) && !*text)
    return true;
  diagnostic_error(context, node->span, "expected a factor such as 'lane(4)' or 'reg(2)@4'");
  return false;
}

static bool weights_complete(Distribution *distribution) {
  int64_t lighter[HOLDER_COUNT] = {1, 1, 1};
  for (int i = distribution->factor_count - 1; i >= 0; i--) {
    Factor *factor = &distribution->factors[i];
    if (!factor->weight) factor->weight = lighter[factor->holder];
    lighter[factor->holder] *= factor->extent;
    if (lighter[factor->holder] > MAX_NUMBER) return false;
  }
  return distribution_is_valid(distribution);
}

static bool distribution_read(Context *context, const Node *node, Distribution *distribution) {
  *distribution = (Distribution){.rank = 2};
  if (node->items.count != 2 && node->items.count != 3) {
    diagnostic_error(context, node->span,
                     "expected lists of factors for the rows, the columns and any replicas");
    return false;
  }
  for (int axis = 0; axis < node->items.count; axis++) {
    NodeList factors = field_list(context, node->items.items[axis]);
    for (int i = 0; i < factors.count && distribution->factor_count < MAX_WRITTEN_FACTORS; i++) {
      Factor *factor = &distribution->factors[distribution->factor_count++];
      factor->axis = axis < 2 ? axis : AXIS_REPLICATED;
      if (!factor_read(context, factors.items[i], factor)) return false;
    }
  }
  if (weights_complete(distribution)) return true;
  diagnostic_error(context, node->span,
                   "these factors do not number the lanes and the registers without gaps");
  return false;
}

static bool replicates(const Distribution *distribution, Holder holder) {
  for (int i = 0; i < distribution->factor_count; i++)
    if (distribution->factors[i].axis == AXIS_REPLICATED && distribution->factors[i].holder == holder)
      return true;
  return false;
}

static const char *fragment_fault(Arena *arena, const Intrinsic *entry, int fragment) {
  const int64_t shapes[FRAGMENT_COUNT][2] = {
      {entry->m, entry->is_sparse ? entry->k / GROUP_DEPTH * GROUP_KEPT : entry->k},
      {entry->k, entry->n},
      {entry->m, entry->n},
      {entry->m, entry->k / CODE_DEPTH}};
  const int64_t *shape = shapes[fragment];
  const Distribution *distribution = &entry->fragments[fragment];
  if (distribution_extent(distribution, 0) != shape[0] || distribution_extent(distribution, 1) != shape[1])
    return string_format(arena, "must cover %" PRId64 " x %" PRId64 " elements", shape[0], shape[1]);
  if (distribution_holders(distribution, HOLDER_LANE) != WARP_LANES) return "must have 32 lanes";
  if (replicates(distribution, HOLDER_REGISTER)) return "may replicate only lanes";
  if (fragment == ROLE_C && replicates(distribution, HOLDER_LANE)) return "is written, so it has no replicas";
  int64_t bits =
      distribution_holders(distribution, HOLDER_REGISTER) * intrinsic_fragment_element(entry, fragment)->bits;
  if (bits % element_u32.bits || type_count(intrinsic_fragment_type(entry, fragment)) > MAX_FRAGMENT_WORDS)
    return "must fill from 1 to 16 registers in each lane";
  if (fragment == FRAGMENT_CODES && (bits != CODES_BITS || entry->k % CODE_DEPTH))
    return "must fill one register in each lane";
  return NULL;
}

// Then the description's axes are the fragments', and its operands are in the order of their roles.
static bool is_declared_plainly(const Intrinsic *entry) {
  for (int role = 0; role < ROLE_COUNT; role++) {
    const IntrinsicOperand *operand = &entry->operands[role];
    Distribution plain = {.rank = 2};
    for (int axis = 0; axis < 2; axis++)
      distribution_append(&plain, axis, HOLDER_LANE, distribution_extent(&operand->layout, axis));
    if (operand->parameter != role || operand->load || operand->store ||
        !distribution_equal(&plain, &operand->layout))
      return false;
  }
  return true;
}

void fragments_read(Context *context, const Node *node, Intrinsic *entry) {
  Key keys[FRAGMENT_COUNT + 1] = {[FRAGMENT_CODES] = {codes_key, false}};
  for (int role = 0; role < ROLE_COUNT; role++) keys[role] = (Key){entry->operands[role].name, true};
  field_record(context, node, "the fragments", keys);
  if (!is_declared_plainly(entry)) {
    diagnostic_error(context, node->span,
                     "an entry with fragments takes a[m, k], b[k, n] and c[m, n], in that order, and has no "
                     "'load' or 'store'");
    return;
  }
  for (int i = 0; i < intrinsic_fragment_count(entry); i++) {
    const Node *written = node_find(node, keys[i].name);
    if (!written || !distribution_read(context, written, &entry->fragments[i])) continue;
    const char *fault = fragment_fault(&context->arena, entry, i);
    if (fault) diagnostic_error(context, written->span, "the fragment of '%s' %s", keys[i].name, fault);
  }
}
