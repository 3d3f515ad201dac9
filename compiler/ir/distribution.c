// The algebra of distributions. Everything here regroups the digits of a position, so each function is
// one walk over the factors.
#include "ir/distribution.h"

#include <assert.h>
#include <inttypes.h>

bool distribution_append(Distribution *distribution, int axis, Holder holder, int64_t extent) {
  if (extent == 1) return true;
  if (distribution->factor_count == MAX_FACTORS) return false;
  for (int i = 0; i < distribution->factor_count; i++)
    if (distribution->factors[i].holder == holder) distribution->factors[i].weight *= extent;
  distribution->factors[distribution->factor_count++] = (Factor){axis, holder, extent, 1};
  return true;
}

Distribution distribution_compose(const Distribution *outer, const Distribution *inner) {
  // No factor is below 2, so only a tile far past the language's limit could have too many.
  assert(outer->rank == inner->rank && outer->factor_count + inner->factor_count <= MAX_FACTORS);
  Distribution result = *outer;
  for (int i = 0; i < outer->factor_count; i++)
    result.factors[i].weight *= distribution_holders(inner, outer->factors[i].holder);
  for (int i = 0; i < inner->factor_count; i++) result.factors[result.factor_count++] = inner->factors[i];
  return result;
}

Distribution distribution_transpose(const Distribution *distribution) {
  Distribution result = *distribution;
  int last = result.rank - 1;
  for (int i = 0; i < result.factor_count; i++) {
    int *axis = &result.factors[i].axis;
    if (*axis != AXIS_REPLICATED && *axis >= last - 1) *axis = *axis == last ? last - 1 : last;
  }
  return result;
}

// Adds a factor, into the one before if their digits are neighbours in the holder's number too.
static void factor_merge(Distribution *distribution, Factor factor) {
  if (distribution->factor_count) {
    Factor *outer = &distribution->factors[distribution->factor_count - 1];
    if (outer->axis == factor.axis && outer->holder == factor.holder &&
        outer->weight == factor.weight * factor.extent) {
      outer->extent *= factor.extent;
      outer->weight = factor.weight;
      return;
    }
  }
  distribution->factors[distribution->factor_count++] = factor;
}

// The holder's factor whose weight is the greatest below `limit`, or null.
static const Factor *factor_below(const Distribution *distribution, Holder holder, int64_t limit) {
  const Factor *best = NULL;
  for (int i = 0; i < distribution->factor_count; i++) {
    const Factor *factor = &distribution->factors[i];
    if (factor->holder == holder && factor->weight < limit && (!best || factor->weight > best->weight))
      best = factor;
  }
  return best;
}

// The result is a normal form: axis by axis, and then the replicas by holder and falling weight.
Distribution distribution_simplify(const Distribution *distribution) {
  Distribution result = {.rank = distribution->rank};
  for (int axis = 0; axis < distribution->rank; axis++)
    for (int i = 0; i < distribution->factor_count; i++)
      if (distribution->factors[i].axis == axis) factor_merge(&result, distribution->factors[i]);
  for (Holder holder = 0; holder < HOLDER_COUNT; holder++)
    for (const Factor *factor = factor_below(distribution, holder, INT64_MAX); factor;
         factor = factor_below(distribution, holder, factor->weight))
      if (factor->axis == AXIS_REPLICATED) factor_merge(&result, *factor);
  return result;
}

// Its weight must be the product of the extents of its holder's lighter factors, and no other's weight.
static bool factor_is_valid(const Distribution *distribution, const Factor *factor) {
  if (factor->axis < AXIS_REPLICATED || factor->axis >= distribution->rank || factor->extent < 2 ||
      (unsigned)factor->holder >= HOLDER_COUNT)
    return false;
  int64_t lighter = 1;
  for (int i = 0; i < distribution->factor_count; i++) {
    const Factor *other = &distribution->factors[i];
    if (other == factor || other->holder != factor->holder || other->weight > factor->weight) continue;
    if (other->weight == factor->weight || __builtin_mul_overflow(lighter, other->extent, &lighter))
      return false;
  }
  return lighter == factor->weight;
}

bool distribution_is_valid(const Distribution *distribution) {
  if (distribution->rank < 0 || distribution->rank > MAX_RANK || distribution->factor_count < 0 ||
      distribution->factor_count > MAX_FACTORS)
    return false;
  for (int i = 0; i < distribution->factor_count; i++)
    if (!factor_is_valid(distribution, &distribution->factors[i])) return false;
  return true;
}

static bool factor_equal(Factor a, Factor b) {
  return a.axis == b.axis && a.holder == b.holder && a.extent == b.extent && a.weight == b.weight;
}

// By meaning: how the factors are cut up and interleaved does not matter.
bool distribution_equal(const Distribution *a, const Distribution *b) {
  Distribution left = distribution_simplify(a);
  Distribution right = distribution_simplify(b);
  if (left.rank != right.rank || left.factor_count != right.factor_count) return false;
  for (int i = 0; i < left.factor_count; i++)
    if (!factor_equal(left.factors[i], right.factors[i])) return false;
  return true;
}

int64_t distribution_extent(const Distribution *distribution, int axis) {
  int64_t extent = 1;
  for (int i = 0; i < distribution->factor_count; i++)
    if (distribution->factors[i].axis == axis) extent *= distribution->factors[i].extent;
  return extent;
}

int64_t distribution_holders(const Distribution *distribution, Holder holder) {
  int64_t count = 1;
  for (int i = 0; i < distribution->factor_count; i++)
    if (distribution->factors[i].holder == holder) count *= distribution->factors[i].extent;
  return count;
}

// Each factor's digit of a position. That of a replica is zero.
static void position_digits(const Distribution *distribution, const int64_t *position, int64_t *digits) {
  int64_t rest[MAX_RANK] = {0};
  for (int axis = 0; axis < distribution->rank; axis++) rest[axis] = position[axis];
  for (int i = distribution->factor_count - 1; i >= 0; i--) {
    const Factor *factor = &distribution->factors[i];
    if (factor->axis == AXIS_REPLICATED) continue;
    digits[i] = rest[factor->axis] % factor->extent;
    rest[factor->axis] /= factor->extent;
  }
}

Owner distribution_owner(const Distribution *distribution, const int64_t *position) {
  int64_t digits[MAX_FACTORS] = {0};
  position_digits(distribution, position, digits);
  Owner owner = {{0}};
  for (int i = 0; i < distribution->factor_count; i++)
    owner.numbers[distribution->factors[i].holder] += digits[i] * distribution->factors[i].weight;
  return owner;
}

void distribution_position(const Distribution *distribution, Owner owner, int64_t *position) {
  for (int axis = 0; axis < distribution->rank; axis++) position[axis] = 0;
  for (int i = 0; i < distribution->factor_count; i++) {
    const Factor *factor = &distribution->factors[i];
    if (factor->axis == AXIS_REPLICATED) continue;
    int64_t digit = owner.numbers[factor->holder] / factor->weight % factor->extent;
    position[factor->axis] = position[factor->axis] * factor->extent + digit;
  }
}

int64_t distribution_packed_stride(const Distribution *distribution, int factor) {
  const Factor *own = &distribution->factors[factor];
  if (own->axis == AXIS_REPLICATED) return 0;
  int64_t stride = 1;
  for (int i = 0; i < distribution->factor_count; i++) {
    const Factor *other = &distribution->factors[i];
    bool is_inner = other->holder == own->holder ? other->weight < own->weight : other->holder > own->holder;
    if (is_inner && other->axis != AXIS_REPLICATED) stride *= other->extent;
  }
  return stride;
}

int64_t distribution_packed_offset(const Distribution *distribution, const int64_t *position) {
  int64_t digits[MAX_FACTORS] = {0};
  position_digits(distribution, position, digits);
  int64_t offset = 0;
  for (int i = 0; i < distribution->factor_count; i++)
    offset += digits[i] * distribution_packed_stride(distribution, i);
  return offset;
}

int64_t distribution_lane_run(const Distribution *distribution, int axis) {
  int64_t run = 1;
  for (int i = distribution->factor_count - 1; i >= 0; i--) {
    const Factor *factor = &distribution->factors[i];
    if (factor->axis != axis) continue;
    if (factor->holder != HOLDER_LANE || factor->weight != run) break;
    run *= factor->extent;
  }
  return run;
}

// `unwritten` counts each holder's digits that are still to come. The language gives a factor that
// weight, so any other, which only the compiler can make, is shown after an @.
static void axis_print(Text *text, const Distribution *distribution, int axis, int64_t *unwritten) {
  static const char *const names[HOLDER_COUNT] = {"warp", "reg", "lane"};
  const char *separator = "";
  text_print(text, "[");
  for (int i = 0; i < distribution->factor_count; i++) {
    const Factor *factor = &distribution->factors[i];
    if (factor->axis != axis) continue;
    text_print(text, "%s%s(%" PRId64 ")", separator, names[factor->holder], factor->extent);
    unwritten[factor->holder] /= factor->extent;
    if (factor->weight != unwritten[factor->holder]) text_print(text, "@%" PRId64, factor->weight);
    separator = ", ";
  }
  text_print(text, "]");
}

const char *distribution_name(Arena *arena, const Distribution *distribution) {
  int64_t unwritten[HOLDER_COUNT];
  for (Holder holder = 0; holder < HOLDER_COUNT; holder++)
    unwritten[holder] = distribution_holders(distribution, holder);
  Text text = {.arena = arena};
  text_print(&text, "[");
  for (int axis = 0; axis < distribution->rank; axis++) {
    if (axis) text_print(&text, ", ");
    axis_print(&text, distribution, axis, unwritten);
  }
  text_print(&text, "]");
  if (distribution_extent(distribution, AXIS_REPLICATED) > 1) {
    text_print(&text, " replicated ");
    axis_print(&text, distribution, AXIS_REPLICATED, unwritten);
  }
  return text_string(&text);
}
