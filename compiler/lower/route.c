// Rewrites each sparse product to take its routes, which sparse_plan.c chooses. How wide B is may only be
// known at run time, so two routes become the sides of an `if`. Each is right for any size: the condition
// only decides which is faster.
#include "lower/adapt.h"
#include "lower/decompress.h"
#include "lower/passes.h"
#include "lower/sparse_plan.h"
#include "lower/teams.h"
#include "lower/vectorize/arithmetic.h"

typedef struct Router {
  const Lowering *lowering;
  const Range *ranges;
  const bool
      *is_late; // by id: whether it depends on more than packed buffers, their sizes and loops over those
} Router;

static const bool *late_values(Arena *arena, const Function *kernel) {
  bool *is_late = ARENA_ARRAY(arena, bool, kernel->op_count);
  for (int i = 0; i < kernel->body->arguments.count; i++)
    is_late[kernel->body->arguments.items[i]->id] =
        !kernel->parameters[i].is_packed && !kernel->parameters[i].shapes_block;
  FOR_EACH_NESTED_OP (op, kernel->body) {
    is_late[op->id] = !op_has(op, TRAIT_PURE) && op->code != OP_LOAD;
    for (int i = 0; i < op->operand_count; i++) is_late[op->id] |= is_late[op->operands[i]->id];
    for (int i = 0; op->blocks[0] && i < 3 * op->blocks[0]->arguments.count; i++)
      is_late[op->blocks[0]->arguments.items[i / 3]->id] |= is_late[op->operands[i]->id];
  }
  return is_late;
}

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

// Panel by panel, then by teams of `rows`, then by the panel's `columns`. A spare team at the end lets a warp
// read a whole vector from any step.
static Op *build_held_by_panel(Builder *builder, Op *tile, int64_t rows, int64_t columns) {
  Distribution distribution = {.rank = 2};
  distribution_append(&distribution, 1, HOLDER_WARP, tile->type.extents[1] / columns);
  distribution_append(&distribution, 0, HOLDER_WARP, tile->type.extents[0] / rows + 1);
  distribution_append(&distribution, 1, HOLDER_REGISTER, columns);
  distribution_append(&distribution, 0, HOLDER_LANE, rows);
  return build_held(builder, tile, bytes_intern(builder->context, &distribution, sizeof distribution));
}

// The warps read none of the plain `a`, so it stays as the route for a thin B has it.
static void build_team_route(Builder *builder, const Operands *operands, const Product *product) {
  Op *a = operands->factors[ROLE_A];
  int64_t steps = product->sparse.depth / GROUP_DEPTH * GROUP_KEPT;
  Teams teams = build_teams(builder, build_convert(builder, a, held_element(operands, product, ROLE_A)),
                            operands->codes, product->sparse.depth);
  Op *all[OPERAND_TEAM_ENDS + 1] = {[ROLE_C] = operands->c, operands->clear};
  all[ROLE_A] = build_held(builder, a, product->distributions[ROLE_A]);
  all[OPERAND_CODES] = build_held_codes(builder, operands, product);
  all[OPERAND_TEAM_VALUES] = build_held_by_panel(builder, teams.values, TEAM_ROWS, steps);
  all[OPERAND_TEAM_COLUMNS] = build_held_by_panel(builder, teams.columns, TEAM_ROWS, steps);
  all[OPERAND_TEAM_ENDS] = build_held_by_panel(builder, teams.ends, 1, 1);
  all[ROLE_B] = build_held_factor(builder, operands, product, ROLE_B);
  build_op(builder, OP_GEMM_SP, (Type){0}, COUNT_OF(all), all, ATTRIBUTE(product, product));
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
  if (product->sparse.has_teams) {
    build_team_route(builder, operands, product);
    return;
  }
  Op *a = build_held_factor(builder, operands, product, ROLE_A);
  Op *codes = build_held_codes(builder, operands, product);
  Op *b = build_held_factor(builder, operands, product, ROLE_B);
  build_op(builder, OP_GEMM_SP, (Type){0}, OPERANDS(a, b, operands->c, operands->clear, codes), as);
}

static void build_routes(Builder *builder, const Operands *operands, const Routes *routes, Op *is_thin) {
  if (!routes->thin) {
    build_route(builder, operands, routes->wide);
    return;
  }
  // What both sides hold alike is made before them, so that there is one of it.
  if (is_thin->code != OP_CONSTANT && routes->wide->route != ROUTE_EXPANDED) {
    build_held_codes(builder, operands, routes->thin);
    if (routes->wide->sparse.has_teams ||
        held_element(operands, routes->thin, ROLE_A) == held_element(operands, routes->wide, ROLE_A))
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
  bool is_late =
      router->is_late[op->operands[ROLE_A]->id] || router->is_late[op->operands[OPERAND_CODES]->id];
  int64_t team_bytes = is_late ? 0 : teams_element_bytes(operands.factors[ROLE_A], operands.codes);
  Routes routes = routes_choose(router->lowering, &operands.problem, op->as.product, team_bytes);
  Op *is_thin = NULL;
  if (routes.thin)
    is_thin = build_ends_within(builder, operands.factors[ROLE_B], 1, routes.thin->sparse.columns);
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
  Arena *arena = &lowering->context->arena;
  Router router = {lowering, function_ranges(arena, function), late_values(arena, function)};
  return function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, route_rule, &router);
}
