// Everything about a product follows from its table entry. The entry gives the lanes of each operand,
// the register block and `k_pack` give its registers, and what is left of the tile goes to warps. With
// 6 x 4 instructions of 1 x 16 x 1 and a `k_pack` of 4, a 256 x 256 tile of b is
//
//   [[reg(64), reg(4)], [warp(4), reg(4), lane(16)]]
//
// An operand is packed by storing it in the order of its distribution, so the pack is an OP_DISTRIBUTE.
// That is pure: the builder shares it between products, and hoists it out of loops.
#include "lower/passes.h"

#include "ir/intrinsic.h"
#include "ir/rewrite.h"
#include "lower/register_block.h"
#include "support/integers.h"

#include <inttypes.h>

enum { USUAL_STEP_DEPTHS = 4 };

// With a `k_pack` of 1 a warp reads its operands strictly from front to back, which is what the nearest
// cache's prefetcher follows best. A step then issues the most depths that leave no step of K partly empty.
static void choose_k_pack(Product *product, int64_t depths) {
  product->step_depths = product->k_pack ? product->k_pack : USUAL_STEP_DEPTHS;
  if (product->k_pack) return;
  product->k_pack = 1;
  while (depths % product->step_depths) product->step_depths /= 2;
}

typedef struct Split {
  int axis;
  Holder holder;
  int64_t extent;
} Split;

// `splits` run from the outermost in memory to the innermost. Equal distributions get one address.
static const Distribution *distribution_of(Context *context, const IntrinsicOperand *operand, int count,
                                           const Split *splits) {
  Distribution fragments = {.rank = 2};
  for (int i = 0; i < count; i++)
    distribution_append(&fragments, splits[i].axis, splits[i].holder, splits[i].extent);
  Distribution whole = distribution_compose(&fragments, &operand->layout);
  return bytes_intern(context, &whole, sizeof whole);
}

static bool is_alike(const Product *earlier, const Product *product) {
  return earlier && earlier->intrinsic == product->intrinsic && earlier->policy == product->policy &&
         earlier->k_pack == product->k_pack && earlier->step_depths == product->step_depths;
}

// `earlier` has the last product of the same a and the last by the same b, or nulls. A thin product is better
// off with the operand that one of them has packed than with its own best block.
static void plan_product(Lowering *lowering, Product *product, const Product *const *earlier, int64_t m,
                         int64_t n, int64_t k) {
  const Intrinsic *intrinsic = product->intrinsic;
  int64_t rows = int_ceil_div(m, intrinsic->m);
  int64_t columns = int_ceil_div(n, intrinsic->n);
  int64_t depths = int_ceil_div(k, intrinsic->k);
  choose_k_pack(product, depths);
  // An instruction that takes one row of a at a time is best served by rows, which often need no copy.
  product->reads_rows =
      intrinsic->m == 1 && distribution_lane_run(&intrinsic->operands[ROLE_A].layout, 1) == intrinsic->k;
  bool shares_b = is_alike(earlier[ROLE_B], product) && rows <= earlier[ROLE_B]->warp_rows;
  bool shares_a = !shares_b && !product->reads_rows && is_alike(earlier[ROLE_A], product) &&
                  columns <= earlier[ROLE_A]->warp_columns;
  RegisterBlock block =
      shares_b   ? (RegisterBlock){(int)rows, earlier[ROLE_B]->warp_columns}
      : shares_a ? (RegisterBlock){earlier[ROLE_A]->warp_rows, (int)columns}
                 : register_block_choose(lowering->target, intrinsic, product->policy, rows, columns);
  product->warp_rows = block.rows;
  product->warp_columns = block.columns;

  int64_t warps_down = int_ceil_div(rows, block.rows);
  int64_t warps_across = int_ceil_div(columns, block.columns);
  int64_t groups = int_round_up(depths, product->step_depths) / product->k_pack;
  Split a_rows = {0, HOLDER_REGISTER, block.rows};
  Split a_groups = {1, HOLDER_REGISTER, groups};
  Split a[] = {{0, HOLDER_WARP, warps_down},
               {AXIS_REPLICATED, HOLDER_WARP, warps_across},
               product->reads_rows ? a_rows : a_groups,
               product->reads_rows ? a_groups : a_rows,
               {1, HOLDER_REGISTER, product->k_pack}};
  Split b[] = {{AXIS_REPLICATED, HOLDER_WARP, warps_down},
               {1, HOLDER_WARP, warps_across},
               {0, HOLDER_REGISTER, groups},
               {1, HOLDER_REGISTER, block.columns},
               {0, HOLDER_REGISTER, product->k_pack}};
  Split c[] = {{0, HOLDER_WARP, warps_down},
               {1, HOLDER_WARP, warps_across},
               {0, HOLDER_REGISTER, block.rows},
               {1, HOLDER_REGISTER, block.columns}};
  product->distributions[ROLE_A] =
      shares_a ? earlier[ROLE_A]->distributions[ROLE_A]
               : distribution_of(lowering->context, &intrinsic->operands[ROLE_A], COUNT_OF(a), a);
  product->distributions[ROLE_B] =
      shares_b ? earlier[ROLE_B]->distributions[ROLE_B]
               : distribution_of(lowering->context, &intrinsic->operands[ROLE_B], COUNT_OF(b), b);
  product->distributions[ROLE_C] =
      distribution_of(lowering->context, &intrinsic->operands[ROLE_C], COUNT_OF(c), c);
}

static void explain_plan(const Lowering *lowering, const Product *product, Span span) {
  const Intrinsic *intrinsic = product->intrinsic;
  RegisterBlock block = {product->warp_rows, product->warp_columns};
  text_print(lowering->explanation,
             "the product at line %d on %s: warps of %" PRId64 " x %" PRId64
             " in %d registers, policy %s, k_pack %d\n",
             span_location(span).line, intrinsic->name, block.rows * intrinsic->m,
             block.columns * intrinsic->n, register_block_registers(lowering->target, intrinsic, block),
             policy_names[product->policy], product->k_pack);
  const char *const places[] = {product->reads_rows ? "read in place where its rows allow, else packed"
                                                    : "packed",
                                "packed", "accumulated in place"};
  for (int role = 0; role < ROLE_COUNT; role++)
    text_print(lowering->explanation, "  %c: %s, %s\n", 'a' + role,
               distribution_name(&lowering->context->arena, product->distributions[role]), places[role]);
}

typedef struct Distributor {
  Lowering *lowering;
  const Product **last[2]; // by the role and the id of an old factor
  const Product **plans;   // by the id of an old product
} Distributor;

static bool is_one_line(const Op *gemm) {
  const int64_t *extents = gemm->operands[ROLE_C]->type.extents;
  return extents[0] == 1 || extents[1] == 1;
}

static void distributor_plan(const Distributor *distributor, const Op *gemm) {
  Lowering *lowering = distributor->lowering;
  Product *product = arena_copy(&lowering->context->arena, gemm->as.product, sizeof *product);
  const Product *earlier[2];
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    const Product **last = &distributor->last[role][gemm->operands[role]->id];
    earlier[role] = *last;
    *last = product;
  }
  const int64_t *a = gemm->operands[ROLE_A]->type.extents;
  plan_product(lowering, product, earlier, a[0], gemm->operands[ROLE_B]->type.extents[1], a[1]);
  distributor->plans[gemm->id] = product;
}

static Op *distribute_op(Rewriter *rewriter, Op *op) {
  if (op->code != OP_GEMM) return rewrite_copy(rewriter, op);
  const Distributor *distributor = rewriter->state;
  Lowering *lowering = distributor->lowering;
  Builder *builder = &rewriter->builder;
  Op *a = rewrite_operand(rewriter, op, ROLE_A);
  Op *b = rewrite_operand(rewriter, op, ROLE_B);
  const Product *product = distributor->plans[op->id];
  if (lowering->explanation) explain_plan(lowering, product, op->span);

  if (!product->reads_rows)
    a = build_op(builder, OP_DISTRIBUTE, a->type, OPERANDS(a),
                 ATTRIBUTE(distribution, product->distributions[ROLE_A]));
  b = build_op(builder, OP_DISTRIBUTE, b->type, OPERANDS(b),
               ATTRIBUTE(distribution, product->distributions[ROLE_B]));
  return build_op(builder, OP_GEMM, op->type,
                  OPERANDS(a, b, rewrite_operand(rewriter, op, ROLE_C), rewrite_operand(rewriter, op, 3)),
                  ATTRIBUTE(product, product));
}

const Function *pass_distribute(Lowering *lowering, const Function *function) {
  Distributor distributor = {.lowering = lowering,
                             .plans =
                                 ARENA_ARRAY(&lowering->context->arena, const Product *, function->op_count)};
  for (int role = ROLE_A; role <= ROLE_B; role++)
    distributor.last[role] = ARENA_ARRAY(&lowering->context->arena, const Product *, function->op_count);
  // A single row or column is planned last, so that it can share the pack of a product that follows it.
  for (int lines = 0; lines < 2; lines++)
    FOR_EACH_NESTED_OP (op, function->body)
      if (op->code == OP_GEMM && is_one_line(op) == lines) distributor_plan(&distributor, op);
  return function_rewrite(lowering->context, function, LEVEL_DISTRIBUTED, distribute_op, &distributor);
}
