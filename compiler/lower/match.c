// An entry is tried with A and B in either role. An operand fits if its values convert exactly, or, for
// one integer operand, if they would fit the entry's element of the other signedness. Ways that fit are
// ranked by the cycles that they take on the product's shape, padding included.
#include "lower/match.h"

#include "support/integers.h"

#include <string.h>

// Swapping the roles transposes all three operands. The charge is in proportion, so that entries still
// rank by their speed. It is heavier where swapping would only save padding, since a thin product has
// few multiply-adds to spread the transposing over.
static const double swap_charge_for_types = 1.25, swap_charge_for_shape = 2.5;

bool op_keeps_values(const Op *op, const Range *ranges) {
  if (op->code == OP_TRANSPOSE || op->code == OP_RESHAPE || op->code == OP_BROADCAST) return true;
  if (op->code != OP_CONVERT) return false;
  const Op *source = op->operands[0];
  return range_converts_exactly(source->type.element, ranges[source->id], op->type.element);
}

static Multiplicand multiplicand_of(const Op *value, const Element *accumulator, const Range *ranges) {
  while (op_keeps_values(value, ranges)) value = value->operands[0];
  if (range_converts_exactly(value->type.element, ranges[value->id], accumulator))
    return (Multiplicand){value->type.element, ranges[value->id], true};
  return (Multiplicand){accumulator, range_of_element(accumulator), false};
}

Problem problem_of_gemm(const Op *gemm, const Range *ranges) {
  Type b = gemm->operands[ROLE_B]->type, c = gemm->operands[ROLE_C]->type;
  Problem problem = {.m = c.extents[0], .n = c.extents[1], .k = b.extents[0], .accumulator = c.element};
  for (int role = ROLE_A; role <= ROLE_B; role++)
    problem.factors[role] = multiplicand_of(gemm->operands[role], c.element, ranges);
  return problem;
}

bool intrinsic_suits_architecture(const Intrinsic *intrinsic, const Target *target) {
  return (strcmp(intrinsic->arch, "any") == 0 && !target_is_gpu(target)) ||
         strcmp(intrinsic->arch, target->arch) == 0;
}

const char *target_obstacle(Arena *arena, const Intrinsic *intrinsic, const Target *target) {
  if (target_is_gpu(target) && !intrinsic->has_fragments) return "it has no 'fragments', which a GPU needs";
  if (!intrinsic_suits_architecture(intrinsic, target))
    return string_format(arena, "it is for %s, and %s is %s", intrinsic->arch, target->name, target->arch);
  for (int i = 0; i < intrinsic->features.count; i++)
    if (!target_has_feature(target, intrinsic->features.items[i]))
      return string_format(arena, "it needs %s, which %s lacks", intrinsic->features.items[i], target->name);
  return NULL;
}

// Sums that wrap have the same bits whether they are signed or not.
static const char *accumulator_obstacle(Arena *arena, const Element *has, const Element *wanted) {
  if (has == wanted || (element_is_integer(has) && element_is_integer(wanted) && has->bits == wanted->bits))
    return NULL;
  return string_format(arena, "it adds in %s, and C is %s", has->name, wanted->name);
}

// What flipping the top bit adds to a value, as it becomes an `element`.
static Range shift_into(const Element *element) {
  return range_of_constant(element, UINT64_C(1) << (element->bits - 1));
}

static bool fits_when_shifted(const Multiplicand *factor, const Element *element) {
  return !element_is_float(factor->element) && element_is_integer(element) &&
         range_contains(range_of_element(element), range_add(factor->range, shift_into(element)));
}

// The entry also sees the zeros that fill its last block, and the constant of a correction.
static const char *limit_doubt(Arena *arena, const IntrinsicOperand *operand, const Multiplicand *factor,
                               const char *name, bool is_shifted) {
  if (!operand->is_limited) return NULL;
  Range limit = {operand->low, operand->high}, seen = factor->range;
  const char *claim =
      string_format(arena, "it is exact only when %s is in %s", operand->name, range_name(arena, limit));
  if (element_is_float(factor->element))
    return string_format(arena, "%s, and %s has no known range", claim, name);
  if (is_shifted)
    seen = range_union(range_add(seen, shift_into(operand->element)), shift_into(operand->element));
  seen = range_union(seen, (Range){0, 0});
  if (range_contains(limit, seen)) return NULL;
  return string_format(arena, "%s, and %s%s may be in %s", claim, name, is_shifted ? ", once shifted," : "",
                       range_name(arena, seen));
}

static void match_operand(Arena *arena, Match *match, const Problem *problem, Role role) {
  Role source = match->is_swapped ? ROLE_B - role : role;
  const char *name = source == ROLE_A ? "A" : "B";
  const Multiplicand *factor = &problem->factors[source];
  const IntrinsicOperand *operand = &match->intrinsic->operands[role];
  if (!range_converts_exactly(factor->element, factor->range, operand->element)) {
    // The correction cancels only in sums that wrap. With both shifted, no zero padding could be skipped.
    match->is_shifted[role] = element_is_integer(problem->accumulator) && !match->is_shifted[ROLE_A] &&
                              fits_when_shifted(factor, operand->element);
    if (!match->is_shifted[role] && !match->obstacle)
      match->obstacle = string_format(arena, "%s is %s, which does not convert exactly to its %s", name,
                                      factor->element->name, operand->element->name);
  }
  if (!match->obstacle && !match->doubt)
    match->doubt = limit_doubt(arena, operand, factor, name, match->is_shifted[role]);
}

static const char *subnormal_doubt(const Intrinsic *intrinsic, const Problem *problem) {
  bool may_flush =
      problem->factors[ROLE_A].element == &element_bf16 && problem->factors[ROLE_B].element == &element_bf16;
  if (!intrinsic->flushes_subnormals || may_flush) return NULL;
  return "it flushes subnormals, which only a product of bf16 operands may";
}

// A correction is one more row or column of blocks, and a subtraction from each block of C.
static void match_count(Match *match, const Problem *problem) {
  const Intrinsic *entry = match->intrinsic;
  int64_t rows = int_ceil_div(match->is_swapped ? problem->n : problem->m, entry->m);
  int64_t columns = int_ceil_div(match->is_swapped ? problem->m : problem->n, entry->n);
  int64_t issues = (rows + match->is_shifted[ROLE_A]) * (columns + match->is_shifted[ROLE_B]) *
                   int_ceil_div(problem->k, entry->k);
  if (match->is_shifted[ROLE_A] || match->is_shifted[ROLE_B]) issues += rows * columns;
  match->cycles = (double)issues * entry->cycles;
  match->lanes = (double)issues * (double)(entry->m * entry->n * entry->k);
}

static Match match_roles(Arena *arena, const Problem *problem, const Intrinsic *intrinsic, bool is_swapped) {
  Match match = {
      .intrinsic = intrinsic, .is_swapped = is_swapped, .doubt = subnormal_doubt(intrinsic, problem)};
  match_operand(arena, &match, problem, ROLE_A);
  match_operand(arena, &match, problem, ROLE_B);
  match_count(&match, problem);
  return match;
}

static int match_shifts(const Match *match) {
  return match->is_shifted[ROLE_A] + match->is_shifted[ROLE_B];
}

Match match_oriented(Arena *arena, const Problem *problem, const Intrinsic *intrinsic, const Target *target,
                     bool is_swapped) {
  const char *obstacle = target_obstacle(arena, intrinsic, target);
  if (!obstacle)
    obstacle = accumulator_obstacle(arena, intrinsic->operands[ROLE_C].element, problem->accumulator);
  if (obstacle) return (Match){.intrinsic = intrinsic, .obstacle = obstacle};
  return match_roles(arena, problem, intrinsic, is_swapped);
}

Match match_entry(Arena *arena, const Problem *problem, const Intrinsic *intrinsic, const Target *target) {
  if (intrinsic->is_sparse) return (Match){.intrinsic = intrinsic, .obstacle = "it is for gemm_sp"};
  Match direct = match_oriented(arena, problem, intrinsic, target, false);
  Match swapped = match_oriented(arena, problem, intrinsic, target, true);
  if (swapped.obstacle) return direct;
  swapped.cycles *= direct.obstacle || direct.doubt ? swap_charge_for_types : swap_charge_for_shape;
  if (direct.obstacle) return swapped;
  // Whoever names an inexact entry knows which operand is small, so speed must not change the roles.
  if (direct.doubt && swapped.doubt) return match_shifts(&swapped) < match_shifts(&direct) ? swapped : direct;
  return match_beats(&swapped, &direct) ? swapped : direct;
}

bool match_beats(const Match *a, const Match *b) {
  if (!a->doubt != !b->doubt) return !a->doubt;
  if (a->cycles != b->cycles) return a->cycles < b->cycles;
  int rewrites_a = match_shifts(a) + a->is_swapped, rewrites_b = match_shifts(b) + b->is_swapped;
  return rewrites_a != rewrites_b ? rewrites_a < rewrites_b : a->lanes < b->lanes;
}
