// The rounds are: every size 1; each size in turn at its tile size + 1, - 1, 0, + 0 and doubled + 1, with the
// others small; and a few with all sizes drawn at once. Sizes that the kernel refuses are nudged at random
// until it accepts them.
#include "driver/sample.h"

#include "driver/codes.h"
#include "driver/infer.h"
#include "ir/scalar.h"
#include "support/integers.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>

enum {
  ROUNDS_PER_SIZE = 5,
  MIXED_ROUNDS = 4,
  ATTEMPTS = 4000,
  CODE_ATTEMPTS = 32,
  DEFAULT_TILE = 16,      // for a size that no loop steps through: a vector's width
  MAX_CONSTANT = 1 << 16, // larger ones are limits, not sizes to aim for
  MAX_VOLUME = 1 << 22,
  FEW_TILES = 8, // allowed whatever their volume: two along each axis of a product
};

static const int64_t small_sizes[] = {1, 2, 3, 3, 5, 5, 7, 7, 13, 17, 37};

static int64_t random_below(Sampler *sampler, int64_t limit) {
  return (int64_t)(random_next(&sampler->state) % (uint64_t)limit);
}

static int64_t random_small_size(Sampler *sampler) {
  return small_sizes[random_below(sampler, COUNT_OF(small_sizes))];
}

// Within [-1, 1], with so few digits that sums of products are mostly exact in any order. Otherwise
// a harmless difference in rounding could tip a comparison, or grow in a division.
static double random_fraction(Sampler *sampler, const Element *element) {
  int64_t scale = element == &element_f64 ? 1 << 23 : 1 << 9;
  return (double)(random_below(sampler, 2 * scale + 1) - scale) / (double)scale;
}

Sampler sampler_new(Call *call) {
  Arena *arena = &call->context->arena;
  bool *is_fixed = ARENA_ARRAY(arena, bool, call->count);
  Sampler sampler = {.call = call, .is_fixed = is_fixed};
  for (int i = 0; i < call->count; i++) {
    is_fixed[i] = call_knows(call, i);
    if (call_is_integer(call, i) && !is_fixed[i] && !usage_is_stride(call->usages[i]))
      ARRAY_PUSH(arena, &sampler.sizes, i);
    if (call_is_integer(call, i) && is_fixed[i] && call->arguments[i].bits - 1 < MAX_CONSTANT)
      ARRAY_PUSH(arena, &sampler.constants, (int64_t)call->arguments[i].bits);
  }
  ARRAY_PUSH(arena, &sampler.constants, 2);
  for (int i = 0; i < call->prelude.count; i++) {
    int64_t value;
    if (op_is_integer(call->prelude.items[i], &value) && value > 2 && value <= MAX_CONSTANT)
      ARRAY_PUSH(arena, &sampler.constants, value);
  }
  sampler.round_count = 1 + ROUNDS_PER_SIZE * sampler.sizes.count + MIXED_ROUNDS;
  return sampler;
}

// The step of the loops over a size; 1 if it has no tiles.
static int64_t size_tile(const Sampler *sampler, int size) {
  int64_t tile = sampler->call->usages[sampler->sizes.items[size]].tile;
  return tile && tile <= MAX_CONSTANT ? tile : 1;
}

static int64_t size_near_tile(const Sampler *sampler, int size, int64_t kind) {
  int64_t tile = size_tile(sampler, size) > 1 ? size_tile(sampler, size) : DEFAULT_TILE;
  const int64_t sizes[ROUNDS_PER_SIZE] = {tile + 1, tile - 1, 0, tile, 2 * tile + 1};
  return sizes[kind];
}

// The interpreter computes whole tiles, so its time goes by their number and volume. This halves sizes
// other than `focus` until that is small.
static void sizes_limit(Sampler *sampler, int64_t *values, int focus) {
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    double tiles = 1, volume = 1;
    for (int i = 0; i < sampler->sizes.count; i++) {
      tiles *= (double)int_ceil_div(int_max(values[i], 1), size_tile(sampler, i));
      volume *= (double)size_tile(sampler, i);
    }
    if (tiles <= FEW_TILES || tiles * volume <= MAX_VOLUME) return;
    int size = (int)random_below(sampler, sampler->sizes.count);
    if (size != focus && values[size] > size_tile(sampler, size)) values[size] = values[size] / 2 | 1;
  }
}

static void sizes_draw(Sampler *sampler, int round, int64_t *values) {
  int count = sampler->sizes.count, focus = -1;
  for (int i = 0; i < count; i++) values[i] = round ? random_small_size(sampler) : 1;
  if (!round || !count) return;
  if (round <= ROUNDS_PER_SIZE * count) {
    focus = (round - 1) % count;
    values[focus] = size_near_tile(sampler, focus, (round - 1) / count);
  }
  bool is_last = round == sampler->round_count - 1;
  for (int i = 0; i < count && focus < 0; i++)
    if (is_last || random_below(sampler, 2))
      values[i] = size_near_tile(sampler, i, is_last ? 0 : random_below(sampler, 2));
  sizes_limit(sampler, values, focus);
}

static int64_t size_nudge(Sampler *sampler, int64_t value, int64_t other) {
  int64_t constant = sampler->constants.items[random_below(sampler, sampler->constants.count)];
  switch (random_below(sampler, 8)) {
  case 0: return constant - 1 + random_below(sampler, 3);
  case 1: return other;
  case 2: return other * (1 + random_below(sampler, 4));
  case 3: return value + random_below(sampler, constant + 1);
  case 4: return random_small_size(sampler);
  case 5: return int_power_of_two_above(value);
  default: return int_round_up(value, constant);
  }
}

// A float type gets the fractions that built-in ones do, where it can hold them. Others get any code.
static uint64_t code_draw(Sampler *sampler, const Datatype *type) {
  bool is_integer = type->decodes_to && element_is_integer(type->decodes_to);
  uint64_t code = 0;
  for (int attempt = 0; attempt < CODE_ATTEMPTS; attempt++) {
    if (is_integer || !code_of_number(type, random_fraction(sampler, &element_f32), &code))
      code = random_next(&sampler->state) & datatype_mask(type);
    double number = 0;
    if (is_integer || !number_of_code(type, code, &number) || fabs(number) <= 1) break;
  }
  return code;
}

static uint64_t scalar_draw(Sampler *sampler, const Element *element) {
  if (element == &element_bool) return random_next(&sampler->state) & 1;
  int64_t choice = random_below(sampler, 6); // kernels often treat 0 and 1 apart
  return scalar_from_double(element, choice < 2 ? (double)choice : fabs(random_fraction(sampler, element)));
}

// Whether each axis steps over all those with smaller strides.
static bool elements_are_apart(const BufferShape *shape) {
  for (int axis = 0; axis < shape->rank && shape->span; axis++) {
    int64_t reach = 0;
    for (int other = 0; other < shape->rank; other++)
      if (other != axis && shape->strides[other] <= shape->strides[axis])
        reach += (shape->extents[other] - 1) * shape->strides[other];
    if (shape->extents[axis] > 1 && shape->strides[axis] <= reach) return false;
  }
  return true;
}

// A stride may have to be a multiple of something, so later attempts pad it further.
static const char *scalars_try(Sampler *sampler, const int64_t *values, int attempt) {
  Call *call = sampler->call;
  const Parameter *parameters = call->kernel->parameters;
  for (int i = 0; i < call->count; i++) {
    if (call->buffers[i] || sampler->is_fixed[i]) continue;
    if (call_is_integer(call, i))
      call_forget(call, i);
    else if (parameters[i].datatype)
      call_set_bits(call, i, code_draw(sampler, parameters[i].datatype));
    else
      call_set_bits(call, i, scalar_draw(sampler, parameters[i].element));
  }
  for (int i = 0; i < sampler->sizes.count; i++)
    if (!call_set_integer(call, sampler->sizes.items[i], values[i]))
      call_set_integer(call, sampler->sizes.items[i], values[i] % INT8_MAX);
  if (!call->refusal) infer_strides(call, random_below(sampler, 3 + attempt / 16));
  if (call->refusal) return call->refusal->as.failure.message;

  const char *fault = call_find_shapes(call);
  for (int i = 0; !fault && i < call->count; i++)
    if (call->buffers[i] && parameters[i].access != ACCESS_READ && !elements_are_apart(&call->shapes[i]))
      fault = "the elements of a buffer that is written overlap";
  return fault;
}

const char *sampler_choose_scalars(Sampler *sampler, int round) {
  int count = sampler->sizes.count;
  int64_t *wanted = ARENA_ARRAY(&sampler->call->context->arena, int64_t, count);
  int64_t *values = ARENA_ARRAY(&sampler->call->context->arena, int64_t, count);
  sampler->state = (uint64_t)round;
  sizes_draw(sampler, round, wanted);
  const char *fault = NULL;
  int furthest_check = -1;
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    // Early attempts change one size, to stay close to what the round is for.
    for (int i = 0; i < count; i++) values[i] = wanted[i];
    int64_t nudges = attempt && count ? 1 + random_below(sampler, int_min(1 + attempt / 16, 2 * count)) : 0;
    while (nudges--) {
      int64_t *value = &values[random_below(sampler, count)];
      *value = int_min(size_nudge(sampler, *value, values[random_below(sampler, count)]), 4 * MAX_CONSTANT);
    }
    if (!(fault = scalars_try(sampler, values, attempt))) break;
    // Sizes that got past more checks than any before are the new starting point.
    const Op *refusal = sampler->call->refusal;
    if (!refusal || refusal->id <= furthest_check) continue;
    furthest_check = refusal->id;
    for (int i = 0; i < count; i++) wanted[i] = values[i];
  }
  return fault;
}

// The extent of some axis of some buffer, which is what a position or a bound is likely measured against.
static int64_t random_extent(Sampler *sampler) {
  const Call *call = sampler->call;
  for (;;) {
    int64_t parameter = random_below(sampler, call->count);
    const BufferShape *shape = &call->shapes[parameter];
    if (call->buffers[parameter]) return shape->extents[random_below(sampler, shape->rank)];
  }
}

static int integers_compare(const void *a, const void *b) {
  int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
  return (left > right) - (left < right);
}

// Bounds ascend, like the offsets of a sparse matrix. Where stores go is a permutation, since writing one
// place twice has no one right result. Other positions are anywhere from just before to just past an axis.
static void positions_fill(Sampler *sampler, int parameter, void *data) {
  const Call *call = sampler->call;
  const Element *element = call->kernel->parameters[parameter].element;
  unsigned uses = call->usages[parameter].uses;
  int64_t count = call->shapes[parameter].span;
  Arena arena = {0};
  int64_t *values = ARENA_ARRAY(&arena, int64_t, count);
  for (int64_t i = 0; i < count; i++) {
    if (uses & USE_BOUND) {
      values[i] = random_below(sampler, random_extent(sampler) + 1);
    } else if (uses & USE_DESTINATION) {
      int64_t other = random_below(sampler, i + 1);
      values[i] = values[other];
      values[other] = i;
    } else {
      values[i] = random_below(sampler, random_extent(sampler) + 2) - 1;
    }
  }
  if (uses & USE_BOUND) qsort(values, (size_t)count, sizeof *values, integers_compare);
  for (int64_t i = 0; i < count; i++) element_store(element, data, i, (uint64_t)values[i]);
  arena_free(&arena);
}

static uint64_t element_draw(Sampler *sampler, const Element *element, bool is_small) {
  if (element_is_float(element)) return scalar_from_double(element, random_fraction(sampler, element));
  if (element == &element_bool) return random_below(sampler, 2) ? random_next(&sampler->state) : 0;
  if (is_small) return (uint64_t)(random_below(sampler, 17) - (element->kind == ELEMENT_SIGNED ? 8 : 0));
  return random_next(&sampler->state);
}

// Any other code has no one right result.
static uint64_t legal_codes_draw(Sampler *sampler) {
  static const uint8_t legal[] = {0x4, 0x8, 0xC, 0x9, 0xD, 0xE};
  uint64_t codes = 0;
  for (int i = 0; i < 16; i++) codes = codes << 4 | legal[random_below(sampler, COUNT_OF(legal))];
  return codes;
}

void sampler_fill_values(Sampler *sampler, int parameter, void *data, int64_t count, bool is_small) {
  const Call *call = sampler->call;
  const Parameter *declared = &call->kernel->parameters[parameter];
  bool holds_codes = element_is_integer(declared->element) && (call->usages[parameter].uses & USE_CODES);
  for (int64_t i = 0; i < count; i++)
    parameter_store(declared, data, i,
                    declared->datatype ? code_draw(sampler, declared->datatype)
                    : holds_codes      ? legal_codes_draw(sampler)
                                       : element_draw(sampler, declared->element, is_small));
}

void sampler_fill(Sampler *sampler, int parameter, void *data) {
  const Call *call = sampler->call;
  const Parameter *declared = &call->kernel->parameters[parameter];
  if (!declared->datatype && element_is_integer(declared->element) && usage_steers(call->usages[parameter])) {
    positions_fill(sampler, parameter, data);
    return;
  }
  // For ties, which full-range values seldom have.
  bool is_small = !declared->datatype && random_below(sampler, 4) == 0;
  sampler_fill_values(sampler, parameter, data, call->shapes[parameter].span, is_small);
}
