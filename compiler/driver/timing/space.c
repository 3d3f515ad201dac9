// Nothing in the language marks a setting as a matter of speed, so the kernel is checked again with another
// value and the two are compared. The setting is searched if the C signature stays and the *schedule* moves:
// a loop's step, a number that sizes are divided by, or a product's `policy` or `k_pack`. That finds tile
// sizes however they travel through `let`s and `fn`s, and leaves types, flags, head sizes, window widths and
// iteration counts alone. A setting that also bears on the results is caught when those are compared.
#include "driver/timing/space.h"

#include "driver/muted.h"
#include "driver/tuning.h"
#include "support/diagnostic.h"
#include "support/integers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_K_PACK = 8, MAX_TILE = 1 << 20 };

typedef enum { DECISION_TILE, DECISION_POLICY, DECISION_K_PACK } DecisionKind;

typedef struct Decision {
  DecisionKind kind;
  int64_t value;
  const Op *whole; // what a tile is a part of
  Span span;
} Decision;

typedef ARRAY(Decision) Schedule;

static Schedule schedule_of(Arena *arena, const Function *kernel) {
  Schedule schedule = {0};
  bool *is_size = ARENA_ARRAY(arena, bool, kernel->op_count); // made of parameters and constants alone
  for (int i = 0; i < kernel->body->arguments.count; i++)
    is_size[kernel->body->arguments.items[i]->id] = true;
  FOR_EACH_NESTED_OP (op, kernel->body) {
    is_size[op->id] = op->code == OP_CONSTANT || op_has(op, TRAIT_ELEMENTWISE);
    for (int i = 0; i < op->operand_count; i++) is_size[op->id] &= is_size[op->operands[i]->id];
    int64_t value;
    if (op->code == OP_DIV && is_size[op->id] && op_is_integer(op->operands[1], &value))
      ARRAY_PUSH(arena, &schedule, (Decision){DECISION_TILE, value, op->operands[0], op->span});
    for (int i = 2; i < op->operand_count && (op->code == OP_FOR || op->code == OP_PARALLEL); i += 3)
      if (op_is_integer(op->operands[i], &value))
        ARRAY_PUSH(arena, &schedule, (Decision){DECISION_TILE, value, op->operands[i - 1], op->span});
    if (!op_is_product(op)) continue;
    ARRAY_PUSH(arena, &schedule, (Decision){DECISION_POLICY, op->as.product->policy, NULL, op->span});
    ARRAY_PUSH(arena, &schedule, (Decision){DECISION_K_PACK, op->as.product->k_pack, NULL, op->span});
  }
  return schedule;
}

// The decisions that both kernels make, in the same place, but otherwise.
static Schedule schedule_changes(Arena *arena, const Function *kernel, const Function *other) {
  Schedule before = schedule_of(arena, kernel), after = schedule_of(arena, other), changes = {0};
  for (int i = 0, next = 0; i < before.count; i++) {
    Decision decision = before.items[i];
    int j = next;
    while (j < after.count &&
           (after.items[j].kind != decision.kind || after.items[j].span.begin != decision.span.begin))
      j++;
    if (j == after.count) continue;
    if (after.items[j].value != decision.value) ARRAY_PUSH(arena, &changes, decision);
    next = j + 1;
  }
  return changes;
}

static const char *value_name(Arena *arena, SettingKind kind, int64_t value) {
  return kind == SETTING_POLICY ? policy_names[value] : string_format(arena, "%" PRId64, value);
}

// The kernel with some other value of the setting that it accepts, or null.
static const Function *neighbour_find(const Pipeline *pipeline, const Function *kernel, Setting setting) {
  Context *context = pipeline->context;
  int64_t value = setting.value;
  const int64_t others[] = {setting.kind == SETTING_POLICY ? (value + 1) % POLICY_COUNT : 2 * value,
                            value / 2, value + 1};
  const Function *found = NULL;
  Muted muted = diagnostics_mute(context);
  for (int i = 0; !found && i < (setting.kind == SETTING_POLICY ? 1 : COUNT_OF(others)); i++) {
    Define define = {setting.name, value_name(&context->arena, setting.kind, others[i])};
    if (others[i] > 0 || setting.kind == SETTING_POLICY)
      found = tuning_vary(pipeline, kernel->name, (DefineList){.items = &define, .count = 1}).function;
  }
  diagnostics_unmute(context, muted);
  return found;
}

static int64_t largest_size(const Call *call) {
  int64_t largest = 1;
  for (int i = 0; i < call->count; i++) {
    if (call_is_integer(call, i)) largest = int_max(largest, (int64_t)call->arguments[i].bits);
    for (int axis = 0; call->buffers[i] && axis < call->shapes[i].rank; axis++)
      largest = int_max(largest, call->shapes[i].extents[axis]);
  }
  return largest;
}

// Powers of two and three times them, which suit register blocks, up to one that covers all that is tiled.
static NameList tile_sizes(Arena *arena, const Call *call, const Schedule *changes) {
  int64_t largest = 1;
  for (int i = 0; i < changes->count; i++) {
    int64_t whole = 0;
    if (changes->items[i].whole && !call_evaluate(call, changes->items[i].whole, &whole))
      whole = largest_size(call);
    largest = int_max(largest, whole);
  }
  NameList values = {0};
  for (int64_t size = 1;; size += (size & (size - 1)) ? size / 3 : int_max(1, size / 2)) {
    ARRAY_PUSH(arena, &values, value_name(arena, SETTING_INTEGER, size));
    if (size >= int_min(largest, MAX_TILE)) return values;
  }
}

// None if the setting is not one to search.
static NameList values_find(const Pipeline *pipeline, const Call *call, Setting setting) {
  Arena *arena = &pipeline->context->arena;
  NameList values = {0};
  bool is_size = setting.kind == SETTING_INTEGER && setting.value >= 1 && setting.value <= MAX_TILE;
  const Function *other =
      is_size || setting.kind == SETTING_POLICY ? neighbour_find(pipeline, call->kernel, setting) : NULL;
  if (!other || signature_difference(call->kernel, other)) return values;
  Schedule changes = schedule_changes(arena, call->kernel, other);
  if (!changes.count) return values;
  if (is_size && changes.items[0].kind != DECISION_K_PACK) return tile_sizes(arena, call, &changes);
  for (int i = 0; i < (is_size ? MAX_K_PACK : POLICY_COUNT); i++)
    ARRAY_PUSH(arena, &values, value_name(arena, setting.kind, i + is_size));
  return values;
}

static int dimension_find(const Dimension *dimension, const char *value) {
  for (int i = 0; i < dimension->values.count; i++)
    if (strcmp(dimension->values.items[i], value) == 0) return i;
  return -1;
}

static void dimension_add(Arena *arena, Dimension *dimension, const char *value) {
  if (dimension_find(dimension, value) >= 0) return;
  NameList *values = &dimension->values;
  ARRAY_PUSH(arena, values, value);
  int place = values->count - 1;
  for (; place > 0 && strtod(values->items[place - 1], NULL) > strtod(value, NULL); place--)
    values->items[place] = values->items[place - 1];
  values->items[place] = value;
}

static bool varied_add(const Pipeline *pipeline, Define varied, Dimension *dimension) {
  Context *context = pipeline->context;
  int errors = context->error_count;
  if (defines_find(&pipeline->options.sema.defines, varied.name))
    diagnostic_error(context, (Span){0}, "'%s' is given to both -D and --vary", varied.name);
  for (const char *at = varied.value; context->error_count == errors; at++) {
    const char *value = name_intern(context, at, strcspn(at, ","));
    if (!record_value_is_valid(value)) {
      diagnostic_error(context, (Span){0}, "--vary %s: '%s' is not a number or a name", varied.name, value);
      break;
    }
    dimension_add(&context->arena, dimension, value);
    at += strlen(value);
    if (!*at) break;
  }
  return context->error_count == errors;
}

static bool varied_are_known(Context *context, const Variation *kernel, DefineList varied) {
  for (int i = 0; i < varied.count; i++) {
    const char *name = varied.items[i].name;
    const Setting *setting = tuning_setting(context, (Span){0}, kernel, name);
    if (setting && setting->kind == SETTING_OTHER)
      diagnostic_error(context, (Span){0}, "--vary %s: only an integer or a policy can be tuned", name);
    if (!setting || setting->kind == SETTING_OTHER) return false;
  }
  return true;
}

bool space_find(const Pipeline *pipeline, const Variation *kernel, const Call *call, DefineList varied,
                DefineList recorded, Space *space) {
  Arena *arena = &pipeline->context->arena;
  if (!varied_are_known(pipeline->context, kernel, varied)) return false;
  for (int i = 0; i < kernel->settings.count; i++) {
    Setting setting = kernel->settings.items[i];
    Dimension dimension = {.name = setting.name, .values = values_find(pipeline, call, setting)};
    const char *old = setting.kind == SETTING_OTHER ? NULL : defines_find(&recorded, setting.name);
    if (!dimension.values.count && !old && !defines_find(&varied, setting.name)) continue;
    bool is_pinned = defines_find(&pipeline->options.sema.defines, setting.name) != NULL;
    if (varied.count || is_pinned) dimension.values.count = 0;
    for (int j = 0; j < varied.count; j++)
      if (strcmp(varied.items[j].name, setting.name) == 0 &&
          !varied_add(pipeline, varied.items[j], &dimension))
        return false;
    if (old && !is_pinned) dimension_add(arena, &dimension, old);
    const char *own = value_name(arena, setting.kind, setting.value);
    dimension_add(arena, &dimension, own);
    dimension.start = dimension_find(&dimension, own);
    ARRAY_PUSH(arena, space, dimension);
  }
  return true;
}

DefineList space_settings(Arena *arena, const Space *space, const int *point) {
  DefineList settings = {0};
  for (int i = 0; i < space->count; i++)
    ARRAY_PUSH(arena, &settings, (Define){space->items[i].name, space->items[i].values.items[point[i]]});
  return settings;
}

int *space_locate(Arena *arena, const Space *space, DefineList settings) {
  int *point = ARENA_ARRAY(arena, int, space->count);
  for (int i = 0; i < space->count; i++) {
    const char *value = defines_find(&settings, space->items[i].name);
    int place = value ? dimension_find(&space->items[i], value) : -1;
    point[i] = place < 0 ? space->items[i].start : place;
  }
  return point;
}
