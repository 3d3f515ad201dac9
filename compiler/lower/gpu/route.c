// The first of a GPU's own passes. It refuses what only a processor can run, and gives each sparse product
// the table entry that takes its codes. Where none fits, A gets its zeros back and the product is a dense
// one.
#include "ir/formula.h"
#include "lower/adapt.h"
#include "lower/decompress.h"
#include "lower/passes.h"
#include "support/diagnostic.h"

#include <string.h>

typedef struct Router {
  const Lowering *lowering;
  IntrinsicList entries;
  const Range *ranges;
  bool failed;
} Router;

static Match match_sparse(const Router *router, const Problem *problem, const Intrinsic *entry) {
  const Lowering *lowering = router->lowering;
  Match match = match_oriented(&lowering->context->arena, problem, entry, lowering->target, false);
  if (!match.obstacle && (match.is_shifted[ROLE_A] || match.is_shifted[ROLE_B]))
    match.obstacle = "an operand has the other signedness";
  if (!match.obstacle) match.obstacle = match.doubt;
  return match;
}

// The best sparse entry, or null. A dense one that the kernel names is `select`'s to judge.
static const Intrinsic *choose_entry(Router *router, const Problem *problem, const Product *product) {
  Match best = {0};
  for (int i = 0; i < router->entries.count; i++) {
    const Intrinsic *entry = router->entries.items[i];
    if (!entry->is_sparse || (product->intrinsic_name && strcmp(product->intrinsic_name, entry->name) != 0))
      continue;
    Match match = match_sparse(router, problem, entry);
    if (match.obstacle && product->intrinsic_name) {
      diagnostic_error(router->lowering->context, product->intrinsic_span, "intrinsic '%s' does not fit: %s",
                       entry->name, match.obstacle);
      router->failed = true;
    }
    if (!match.obstacle && !(best.intrinsic && match_beats(&best, &match))) best = match;
  }
  return best.intrinsic;
}

static void explain(Text *text, const Op *gemm, const Intrinsic *entry) {
  Location at = span_location(gemm->span);
  text_print(text, "%s:%d:%d: 2:4 product\n", at.path, at.line, at.column);
  if (entry)
    text_print(text, "  uses %s, which takes the codes\n", entry->name);
  else
    text_print(text, "  A is expanded for a dense product, since no sparse entry is chosen\n");
}

static Op *route_rule(Rewriter *rewriter, Op *op) {
  if (op->code != OP_GEMM_SP) return rewrite_copy(rewriter, op);
  Router *router = rewriter->state;
  Builder *builder = &rewriter->builder;
  Problem problem = problem_of_gemm(op, router->ranges);
  Product *product = arena_copy(&builder->context->arena, op->as.product, sizeof *product);
  const Intrinsic *entry = product->intrinsic = choose_entry(router, &problem, product);
  product->route = entry ? ROUTE_DIRECT : ROUTE_EXPANDED;
  if (router->lowering->explanation) explain(router->lowering->explanation, op, entry);

  Op *operands[OPERAND_CODES + 1];
  for (int i = 0; i <= OPERAND_CODES; i++) operands[i] = rewrite_operand(rewriter, op, i);
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    operands[role] = build_convert(builder, adapt_source(rewriter, op->operands[role], router->ranges),
                                   problem.factors[role].element);
    if (entry) operands[role] = build_convert(builder, operands[role], entry->operands[role].element);
  }
  if (!entry) {
    operands[ROLE_A] = build_expanded(builder, operands[ROLE_A], operands[OPERAND_CODES]);
    return build_op(builder, OP_GEMM, (Type){0}, OPERAND_CODES, operands, ATTRIBUTE(product, product));
  }
  Op *c = operands[ROLE_C];
  const Element *sums = entry->operands[ROLE_C].element;
  if (c->code != OP_LOCAL || c->type.element != sums)
    operands[ROLE_C] = adapt_stage(builder, c, operands[3], sums, false);
  build_op(builder, OP_GEMM_SP, (Type){0}, COUNT_OF(operands), operands, ATTRIBUTE(product, product));
  if (operands[ROLE_C] != c)
    build_store(builder, c,
                build_convert(builder, build_load(builder, operands[ROLE_C], NULL), c->type.element));
  return NULL;
}

const Function *pass_gpu_route(Lowering *lowering, const Function *function) {
  Context *context = lowering->context;
  FOR_EACH_NESTED_OP (op, function->body) {
    if (!op_calls_c(op)) continue;
    diagnostic_error(context, op->span, "this needs the C function '%s', which %s cannot call",
                     op->as.formula->name, lowering->target->name);
    diagnostic_note(context, op->as.formula->span,
                    "a datatype with 'decode' and 'encode' is inlined instead");
    return NULL;
  }
  Router router = {.lowering = lowering,
                   .entries = tables_intrinsics_for(lowering->tables, lowering->target),
                   .ranges = function_ranges(&context->arena, function)};
  const Function *routed = function_rewrite(context, function, LEVEL_DISTRIBUTED, route_rule, &router);
  return router.failed ? NULL : routed;
}
