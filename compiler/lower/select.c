// Gives each product its table entry: the one that the kernel names, or else the best that is exact.
// match.c judges the entries, adapt.c rewrites the product and thin.c may give it a second route; this file
// decides, and says why.
#include "lower/passes.h"
#include "lower/thin.h"
#include "support/diagnostic.h"

#include <inttypes.h>
#include <string.h>

typedef struct Selector {
  Lowering *lowering;
  Arena *arena;
  IntrinsicList entries;
  const Range *ranges;
  ThinPlanner thin;
  bool failed;
} Selector;

// Of equals the later entry wins, so that a user's table goes before the shipped ones.
static const Match *choose_best(const Selector *selector, const Op *gemm, const Match *matches) {
  const Match *best = NULL;
  for (int i = 0; i < selector->entries.count; i++)
    if (!matches[i].obstacle && !matches[i].doubt && !(best && match_beats(best, &matches[i])))
      best = &matches[i];
  if (!best)
    diagnostic_error(selector->lowering->context, gemm->span,
                     "no table entry multiplies %s by %s into %s on %s",
                     gemm->operands[ROLE_A]->type.element->name, gemm->operands[ROLE_B]->type.element->name,
                     gemm->operands[ROLE_C]->type.element->name, selector->lowering->target->name);
  return best;
}

static void report_unknown(const Selector *selector, const Product *product) {
  Context *context = selector->lowering->context;
  const char **names = ARENA_ARRAY(selector->arena, const char *, selector->entries.count);
  for (int i = 0; i < selector->entries.count; i++) names[i] = selector->entries.items[i]->name;
  diagnostic_error(context, product->intrinsic_span, "unknown intrinsic '%s'%s", product->intrinsic_name,
                   diagnostic_suggestion(context, product->intrinsic_name, names, selector->entries.count));
}

static const Match *choose_named(const Selector *selector, const Product *product, const Match *matches) {
  Context *context = selector->lowering->context;
  const char *name = product->intrinsic_name;
  for (const Match *match = matches; match < matches + selector->entries.count; match++) {
    if (strcmp(match->intrinsic->name, name) != 0) continue;
    if (match->obstacle) {
      diagnostic_error(context, product->intrinsic_span, "intrinsic '%s' does not fit: %s", name,
                       match->obstacle);
      return NULL;
    }
    if (match->doubt)
      diagnostic_warning(context, product->intrinsic_span, "intrinsic '%s' may be inexact here: %s", name,
                         match->doubt);
    return match;
  }
  report_unknown(selector, product);
  return NULL;
}

static double match_rate(const Match *match, const Problem *problem) {
  return (double)problem->m * (double)problem->n * (double)problem->k / match->cycles;
}

static void explain_factor(Text *text, const Multiplicand *factor) {
  text_print(text, "%s", factor->element->name);
  if (!element_is_float(factor->element) && !range_contains(factor->range, range_of_element(factor->element)))
    text_print(text, " in %s", range_name(text->arena, factor->range));
}

static void explain_problem(Text *text, const Op *gemm, const Problem *problem) {
  if (gemm->span.source) {
    Location at = span_location(gemm->span);
    text_print(text, "%s:%d:%d: ", at.path, at.line, at.column);
  }
  text_print(text, "product of %" PRId64 " x %" PRId64 " x %" PRId64 ", ", problem->m, problem->n,
             problem->k);
  explain_factor(text, &problem->factors[ROLE_A]);
  text_print(text, " by ");
  explain_factor(text, &problem->factors[ROLE_B]);
  text_print(text, " into %s\n", problem->accumulator->name);
}

static void explain_choice(Text *text, const Problem *problem, const Match *match) {
  const Intrinsic *entry = match->intrinsic;
  text_print(
      text, "  uses %s: %" PRId64 " x %" PRId64 " x %" PRId64 ", %s by %s, %.4g multiply-adds a cycle here\n",
      entry->name, entry->m, entry->n, entry->k, entry->operands[ROLE_A].element->name,
      entry->operands[ROLE_B].element->name, match_rate(match, problem));
  if (match->is_swapped) text_print(text, "    with the roles swapped, as C' += B' A'\n");
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    const IntrinsicOperand *operand = &entry->operands[role];
    const char *name = (role == ROLE_A) != match->is_swapped ? "A" : "B";
    if (match->is_shifted[role])
      text_print(text, "    with %s shifted into %s, and a second, thin product to correct for it\n", name,
                 operand->element->name);
    if (operand->is_limited && !match->doubt)
      text_print(text, "    exact, since %s is known to be in [%" PRId64 ", %" PRId64 "]\n", name,
                 operand->low, operand->high);
  }
  if (match->doubt) text_print(text, "    although %s\n", match->doubt);
}

static void explain_loser(Text *text, const Op *gemm, const Problem *problem, const Match *loser,
                          const Match *winner) {
  text_print(text, "  not %s: ", loser->intrinsic->name);
  if (loser->obstacle || loser->doubt)
    text_print(text, "%s\n", loser->obstacle ? loser->obstacle : loser->doubt);
  else if (gemm->as.product->intrinsic_name)
    text_print(text, "the kernel names another; it would do %.4g a cycle\n", match_rate(loser, problem));
  else if (loser->cycles > winner->cycles)
    text_print(text, "it is slower, at %.4g a cycle\n", match_rate(loser, problem));
  else
    text_print(text, "it is as fast, but %s\n",
               match_beats(winner, loser) ? "needs more rewriting or padding"
                                          : "comes earlier in the tables");
}

static void explain(const Selector *selector, const Op *gemm, const Problem *problem, const Match *matches,
                    const Match *chosen) {
  Text *text = selector->lowering->explanation;
  explain_problem(text, gemm, problem);
  explain_choice(text, problem, chosen);
  for (const Match *match = matches; match < matches + selector->entries.count; match++)
    if (match != chosen && intrinsic_suits_architecture(match->intrinsic, selector->lowering->target))
      explain_loser(text, gemm, problem, match, chosen);
}

static Op *select_rule(Rewriter *rewriter, Op *op) {
  if (op->code != OP_GEMM) return rewrite_copy(rewriter, op);
  Selector *selector = rewriter->state;
  Problem problem = problem_of_gemm(op, selector->ranges);
  Arena scratch = {0};
  Match *matches = ARENA_ARRAY(&scratch, Match, selector->entries.count);
  for (int i = 0; i < selector->entries.count; i++)
    matches[i] = match_entry(&scratch, &problem, selector->entries.items[i], selector->lowering->target);

  const Match *chosen = op->as.product->intrinsic_name ? choose_named(selector, op->as.product, matches)
                                                       : choose_best(selector, op, matches);
  if (chosen) {
    if (selector->lowering->explanation) explain(selector, op, &problem, matches, chosen);
    thin_route(&selector->thin, rewriter, op, chosen);
  }
  selector->failed |= !chosen;
  arena_free(&scratch);
  return NULL;
}

const Function *pass_select(Lowering *lowering, const Function *function) {
  Arena *arena = &lowering->context->arena;
  Selector selector = {.lowering = lowering,
                       .arena = arena,
                       .entries = tables_intrinsics_for(lowering->tables, lowering->target),
                       .ranges = function_ranges(arena, function)};
  selector.thin = thin_planner_new(lowering, function, selector.entries, selector.ranges);
  const Function *selected =
      function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, select_rule, &selector);
  return selector.failed ? NULL : selected;
}
