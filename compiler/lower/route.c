// Rewrites each sparse product to take its routes, which sparse_plan.c chooses. How wide B is may only be
// known at run time, so two routes become the sides of an `if`. Each is right for any size: the condition
// only decides which is faster.
#include "lower/adapt.h"
#include "lower/decompress.h"
#include "lower/passes.h"
#include "lower/sparse_plan.h"
#include "lower/vectorize/arithmetic.h"

typedef struct Router {
  const Lowering *lowering;
  const Range *ranges;
} Router;

// The operands of one product. The factors are in their sources' elements, if those convert exactly.
typedef struct Operands {
  Problem problem;
  Op *factors[2], *codes, *c, *clear;
} Operands;

static Operands operands_of(Rewriter *rewriter, const Op *gemm, const Range *ranges) {
  Operands operands = {.problem = problem_of_gemm(gemm, ranges),
                       .codes = rewrite_operand(rewriter, gemm, OPERAND_CODES),
                       .c = rewrite_operand(rewriter, gemm, ROLE_C),
                       .clear = rewrite_operand(rewriter, gemm, 3)};
  for (int role = ROLE_A; role <= ROLE_B; role++)
    operands.factors[role] =
        build_convert(&rewriter->builder, adapt_source(rewriter, gemm->operands[role], ranges),
                      operands.problem.factors[role].element);
  return operands;
}

// Moving bits hides the values' range, which may be what lets a narrower entry multiply them.
static Op *build_within(Builder *builder, Op *tile, Range range) {
  const Element *element = tile->type.element;
  if (!element_is_integer(element)) return tile;
  range = range_union(range, (Range){0, 0});
  if (range_contains(range, range_of_element(element))) return tile;
  tile =
      build_binary(builder, OP_MAX, tile, build_integer(builder, type_scalar(element), (int64_t)range.low));
  return build_binary(builder, OP_MIN, tile,
                      build_integer(builder, type_scalar(element), (int64_t)range.high));
}

static Op *build_held(Builder *builder, Op *tile, const Distribution *distribution) {
  return build_op(builder, OP_DISTRIBUTE, tile->type, OPERANDS(tile), ATTRIBUTE(distribution, distribution));
}

// The element in which a route wants A or B in memory. What is streamed stays as narrow as it is.
static const Element *held_element(const Operands *operands, const Product *product, Role role) {
  const Element *own = operands->factors[role]->type.element;
  if (product->route == ROUTE_ADDRESSED) return product->intrinsic->operands[role].element;
  if (product->route == ROUTE_PERMUTED) return role == ROLE_A ? own : operands->problem.accumulator;
  Role taken_as = ROLE_B - role;
  const Element *element = product->intrinsic->operands[taken_as].element;
  if (product->sparse.is_shifted[taken_as])
    return element_integer(element->kind == ELEMENT_SIGNED ? ELEMENT_UNSIGNED : ELEMENT_SIGNED,
                           element->bits);
  return role == ROLE_A && own->bits < element->bits ? own : element;
}

static Op *build_held_factor(Builder *builder, const Operands *operands, const Product *product, Role role) {
  Op *tile = build_convert(builder, operands->factors[role], held_element(operands, product, role));
  return build_held(builder, tile, product->distributions[role]);
}

static Op *build_held_codes(Builder *builder, const Operands *operands, const Product *product) {
  return build_held(builder, build_code_words(builder, operands->codes, operands->problem.k),
                    product->sparse.codes);
}

static void build_route(Builder *builder, const Operands *operands, const Product *product) {
  Attribute as = ATTRIBUTE(product, product);
  if (product->route == ROUTE_EXPANDED) {
    Op *a = build_expanded(builder, operands->factors[ROLE_A], operands->codes);
    a = build_within(builder, a, operands->problem.factors[ROLE_A].range);
    build_op(builder, OP_GEMM, (Type){0},
             OPERANDS(a, operands->factors[ROLE_B], operands->c, operands->clear), as);
    return;
  }
  Op *a = build_held_factor(builder, operands, product, ROLE_A);
  Op *codes = build_held_codes(builder, operands, product);
  Op *b = build_held_factor(builder, operands, product, ROLE_B);
  build_op(builder, OP_GEMM_SP, (Type){0}, OPERANDS(a, b, operands->c, operands->clear, codes), as);
}

// Whether the region that B is loaded from ends within so many columns. False if it has none.
static Op *build_is_thin(Builder *builder, Op *b, int64_t columns) {
  int axis = 1;
  for (; b->code == OP_TRANSPOSE || op_has(b, TRAIT_ELEMENTWISE); b = b->operands[0])
    axis ^= b->code == OP_TRANSPOSE;
  if (b->code != OP_LOAD) return build_bool(builder, false);
  Subscript beyond[2];
  for (int i = 0; i < 2; i++)
    beyond[i] = (Subscript){SUBSCRIPT_POSITION, .start = build_i64(builder, i == axis ? columns : 0)};
  Op *is_inside = build_op(builder, OP_INSIDE, type_scalar(&element_bool),
                           OPERANDS(build_view(builder, b->operands[0], beyond)), PLAIN);
  return build_unary(builder, OP_NOT, is_inside);
}

static void build_routes(Builder *builder, const Operands *operands, const Routes *routes, Op *is_thin) {
  if (!routes->thin) {
    build_route(builder, operands, routes->wide);
    return;
  }
  // What both sides hold alike is made before them, so that there is one of it.
  if (is_thin->code != OP_CONSTANT && routes->wide->route != ROUTE_EXPANDED) {
    build_held_codes(builder, operands, routes->thin);
    if (held_element(operands, routes->thin, ROLE_A) == held_element(operands, routes->wide, ROLE_A))
      build_held_factor(builder, operands, routes->thin, ROLE_A);
  }
  for (Branch branch = branch_on(builder, is_thin); branch_next(&branch);)
    build_route(builder, operands, branch.is_taken ? routes->thin : routes->wide);
}

static Op *route_rule(Rewriter *rewriter, Op *op) {
  if (op->code != OP_GEMM_SP) return rewrite_copy(rewriter, op);
  const Router *router = rewriter->state;
  Builder *builder = &rewriter->builder;
  Operands operands = operands_of(rewriter, op, router->ranges);
  Routes routes = routes_choose(router->lowering, &operands.problem, op->as.product);
  Op *is_thin = NULL;
  if (routes.thin) is_thin = build_is_thin(builder, operands.factors[ROLE_B], routes.thin->sparse.columns);
  if (routes.thin && op_equals(is_thin, false)) {
    routes.thin = NULL;
    routes.no_thin = "B is not loaded from a region whose end would show its width";
  }
  if (router->lowering->explanation) routes_explain(router->lowering, &routes, op->span);

  Op *c = operands.c;
  if (c->code != OP_LOCAL) operands.c = adapt_stage(builder, c, operands.clear, c->type.element, false);
  build_routes(builder, &operands, &routes, is_thin);
  if (c != operands.c) build_store(builder, c, build_load(builder, operands.c, NULL));
  return NULL;
}

const Function *pass_route(Lowering *lowering, const Function *function) {
  bool has_any = false;
  FOR_EACH_NESTED_OP (op, function->body) has_any |= op->code == OP_GEMM_SP;
  if (!has_any) return function;
  Router router = {lowering, function_ranges(&lowering->context->arena, function)};
  return function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, route_rule, &router);
}
