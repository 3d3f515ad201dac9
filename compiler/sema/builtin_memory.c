// load_tile with its distribution, store_tile and atomic_add.
#include "ir/distribution.h"
#include "sema/checker.h"

#include <inttypes.h>
#include <string.h>

static const char *const holder_words[HOLDER_COUNT] = {
    [HOLDER_WARP] = "warp", [HOLDER_REGISTER] = "reg", [HOLDER_LANE] = "lane"};

static bool check_factor(Checker *checker, const Expr *expr, Holder *holder, int64_t *extent) {
  const char *word = expr->kind == EXPR_CALL ? expr->call.callee.text : "";
  for (int i = 0; i < HOLDER_COUNT; i++) {
    if (strcmp(word, holder_words[i]) != 0 || expr->call.arguments.count != 1 ||
        expr->call.arguments.items[0].name.text)
      continue;
    *holder = (Holder)i;
    return check_constant_integer(checker, expr->call.arguments.items[0].value, "a factor", 1,
                                  MAX_TILE_ELEMENTS, extent);
  }
  checker_error(checker, expr->span, "a factor of a distribution is warp(n), reg(n) or lane(n)%s",
                diagnostic_suggestion(checker->context, word, holder_words, HOLDER_COUNT));
  return false;
}

static bool check_axis_factors(Checker *checker, const Expr *list, int axis, int64_t extent,
                               Distribution *distribution) {
  if (list->kind != EXPR_LIST) {
    checker_error(checker, list->span, "expected a list of factors for this axis, such as [reg(2), lane(8)]");
    return false;
  }
  int64_t product = 1;
  bool has_room = true;
  for (int i = 0; i < list->list.count; i++) {
    Holder holder = HOLDER_WARP;
    int64_t factor = 1;
    if (!check_factor(checker, list->list.items[i], &holder, &factor)) return false;
    if (__builtin_mul_overflow(product, factor, &product)) product = INT64_MAX;
    if (product <= extent) has_room &= distribution_append(distribution, axis, holder, factor);
  }
  if (product != extent)
    checker_error(checker, list->span,
                  "these factors multiply to %" PRId64 ", but axis %d has extent %" PRId64, product, axis,
                  extent);
  else if (!has_room)
    checker_error(checker, list->span, "a distribution has at most %d factors", MAX_FACTORS);
  return product == extent && has_room;
}

static const Distribution *check_distribution(Checker *checker, const Expr *expr, Type shape) {
  if (expr->kind != EXPR_LIST || expr->list.count != shape.rank) {
    checker_error(checker, expr->span,
                  "the distribution of %s is a list of %d list%s of factors, one for each axis",
                  type_name(checker->arena, shape), shape.rank, shape.rank == 1 ? "" : "s");
    return NULL;
  }
  if (!checker_spend(checker, expr->span, MAX_FACTORS)) return NULL;
  Distribution *distribution = ARENA_NEW(checker->arena, Distribution);
  distribution->rank = shape.rank;
  bool is_sound = true;
  for (int axis = 0; axis < shape.rank; axis++)
    is_sound &= check_axis_factors(checker, expr->list.items[axis], axis, shape.extents[axis], distribution);
  return is_sound ? distribution : NULL;
}

static Op *check_pad(Checker *checker, const Expr *expr, const Element *element) {
  Value pad = check_operand(checker, expr);
  if (value_shape(pad).rank > 0)
    pad =
        checker_error(checker, expr->span, "'pad' must be a scalar, not %s", value_description(checker, pad));
  pad = (value_is_untyped(pad) ? value_coerce : value_convert)(checker, pad, element);
  return value_is_poison(pad) ? NULL : pad.op;
}

Value builtin_load_tile(Checker *checker, const Call *call) {
  Value region = check_reference(checker, call->arguments[0]);
  // A `fn` may be given a tile where it expects a region; all of a tile is inside.
  if (region.kind == VALUE_TYPED && region.op->type.rank > 0) region = region_of_tile(checker, region);
  if (value_is_poison(region)) return region;
  if (region.kind != VALUE_REGION)
    return checker_error(checker, region.span, "'load_tile' takes a region, not %s",
                         value_description(checker, region));
  Type shape = value_shape(region);
  Op *pad = call->arguments[1] ? check_pad(checker, call->arguments[1], shape.element) : NULL;
  bool is_loadable = type_is_fixed(shape) && type_count(shape) <= MAX_TILE_ELEMENTS;
  const Distribution *distribution =
      call->arguments[2] && is_loadable ? check_distribution(checker, call->arguments[2], shape) : NULL;
  return region_load(checker, region, pad, distribution);
}

Value builtin_write(Checker *checker, const Call *call) {
  Opcode code = call->builtin->op.code;
  Value place = check_place(checker, call->arguments[0]);
  if (code == OP_ATOMIC_ADD && value_shape(place).element == &element_bool)
    place = checker_error(checker, place.span, "'atomic_add' takes numbers, not %s",
                          value_description(checker, place));
  region_write(checker, code, place, check_operand(checker, call->arguments[1]));
  return value_nothing(call->span);
}
