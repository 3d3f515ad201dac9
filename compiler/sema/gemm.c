// `gemm` and `gemm_sp`: their operands' shapes and types, their options, and what can be seen of their rule
// on overlap.
#include "sema/coded.h"
#include "support/integers.h"

#include <inttypes.h>

enum {
  OPTION_TRANSPOSE_A = ROLE_COUNT,
  OPTION_TRANSPOSE_B,
  OPTION_CLEAR_ACCUM,
  OPTION_POLICY,
  OPTION_K_PACK,
  OPTION_WG_WAIT,
  OPTION_INTRINSIC,
};
enum { MAX_K_PACK = 8 };

#define OPTIONS "transpose_A", "transpose_B", "clear_accum", "policy", "k_pack", "wg_wait", "intrinsic", NULL
const char *const gemm_parameters[] = {"A", "B", "C", OPTIONS};
const char *const gemm_sp_parameters[] = {"A_sparse", "E", "B", "C", OPTIONS};

static bool check_rank(Checker *checker, const Call *call, Value value, const char *name) {
  if (value_is_poison(value)) return false;
  if (value_shape(value).rank == 2) return true;
  checker_error(checker, value.span, "operand %s of '%s' must have rank 2, but is %s", name,
                call->builtin->op.name, value_description(checker, value));
  return false;
}

// A or B as the product uses it, or poison.
static Value check_factor(Checker *checker, const Call *call, Role role, Value given) {
  Value tile = value_settle(checker, value_as_operand(checker, given));
  bool is_sound = check_rank(checker, call, tile, gemm_parameters[role]);
  int option = role == ROLE_A ? OPTION_TRANSPOSE_A : OPTION_TRANSPOSE_B;
  const Expr *expr = call->arguments[option];
  if (!expr) return is_sound ? tile : checker_poison(checker);
  bool is_constant = false;
  Op *transposes = check_condition(checker, expr, gemm_parameters[option], &is_constant);
  if (transposes && !is_constant)
    checker_error(checker, expr->span, "%s must be a constant", gemm_parameters[option]);
  if (!is_sound || !transposes || !is_constant) return checker_poison(checker);
  if (transposes->as.bits) tile.op = build_transpose(&checker->builder, tile.op);
  return tile;
}

static Value check_option(Checker *checker, const Call *call, int option, ValueKind kind,
                          const char *wanted) {
  if (!call->arguments[option]) return value_nothing(call->span);
  Value value = check_expression(checker, call->arguments[option]);
  if (value.kind == kind || value_is_poison(value)) return value;
  return checker_error(checker, value.span, "%s must be %s, not %s", gemm_parameters[option], wanted,
                       value_description(checker, value));
}

static int check_count_option(Checker *checker, const Call *call, int option, int least, int most) {
  int64_t value = 0;
  if (call->arguments[option])
    check_constant_integer(checker, call->arguments[option], gemm_parameters[option], least, most, &value);
  return (int)value;
}

static const Product *check_product(Checker *checker, const Call *call) {
  Product *product = ARENA_NEW(checker->arena, Product);
  Value policy = check_option(checker, call, OPTION_POLICY, VALUE_POLICY, "square, full_row or full_col");
  if (policy.kind == VALUE_POLICY) product->policy = policy.policy;
  product->k_pack = check_count_option(checker, call, OPTION_K_PACK, 1, MAX_K_PACK);
  product->wg_wait = check_count_option(checker, call, OPTION_WG_WAIT, -1, INT32_MAX);
  Value intrinsic =
      check_option(checker, call, OPTION_INTRINSIC, VALUE_STRING, "the name of a table entry, in quotes");
  if (intrinsic.kind == VALUE_STRING) {
    product->intrinsic_name = intrinsic.string;
    product->intrinsic_span = intrinsic.span;
  }
  return product;
}

static bool check_codes(Checker *checker, Value codes, Type a, Type b) {
  Arena *arena = checker->arena;
  Type type = value_shape(codes);
  if (!element_is_integer(type.element) &&
      !(type.element->bits < 8 && element_is_integer(value_shape(value_decoded(checker, codes)).element))) {
    checker_error(checker, codes.span, "operand E of 'gemm_sp' must hold integers, not %s",
                  type.element->name);
    return false;
  }
  int64_t extents[] = {a.extents[0], int_ceil_div(b.extents[0], type.element->bits)};
  Type wanted = type_shaped(TYPE_VALUE, type.element, 2, extents);
  if (!type_equal(type, wanted))
    checker_error(checker, codes.span,
                  "operand E of 'gemm_sp' is %s, but the codes of %" PRId64 " rows with K = %" PRId64
                  " take %s",
                  type_name(arena, type), a.extents[0], b.extents[0], type_name(arena, wanted));
  return type_equal(type, wanted);
}

static bool check_sparse_shapes(Checker *checker, Span span, Type a, Value codes, Type b) {
  Arena *arena = checker->arena;
  if (2 * a.extents[1] != b.extents[0])
    checker_error(checker, span,
                  "the operands of 'gemm_sp' disagree on K: B's must be twice A_sparse's, but as multiplied, "
                  "A_sparse is %s and B is %s",
                  type_name(arena, a), type_name(arena, b));
  else if (b.extents[0] % GROUP_DEPTH)
    checker_error(checker, span, "'gemm_sp' works on groups of four along K, but K is %" PRId64,
                  b.extents[0]);
  else
    return check_codes(checker, codes, a, b);
  return false;
}

static bool check_shapes(Checker *checker, Span span, Type a, const Value *codes, Type b, Type c) {
  Arena *arena = checker->arena;
  if (codes && !check_sparse_shapes(checker, span, a, *codes, b)) return false;
  if (!codes && a.extents[1] != b.extents[0])
    checker_error(checker, span, "the operands of 'gemm' disagree on K: as multiplied, A is %s and B is %s",
                  type_name(arena, a), type_name(arena, b));
  else if (c.extents[0] != a.extents[0] || c.extents[1] != b.extents[1])
    checker_error(checker, span, "the product of %s and %s is %" PRId64 " x %" PRId64 ", but C is %s",
                  type_name(arena, a), type_name(arena, b), a.extents[0], b.extents[1], type_name(arena, c));
  else
    return true;
  return false;
}

static bool check_accumulator(Checker *checker, const Call *call, Value c) {
  if (!check_rank(checker, call, c, "C")) return false;
  const Element *element = value_shape(c).element;
  if (element == &element_f32 || element == &element_f64 || element == &element_i32 ||
      element == &element_i64)
    return true;
  const Datatype *type = element_datatype(element);
  if (type && call->builtin->check == builtin_gemm &&
      (!type->decode || coded_extern(checker, type, "add") || coded_extern(checker, type, "mul")))
    return true;
  checker_error(checker, c.span, "operand C of '%s' must be f32, f64, i32 or i64, not %s%s",
                call->builtin->op.name, element->name,
                type && call->builtin->check == builtin_gemm ? ", which has no 'add' and 'mul' of its own"
                                                             : "");
  return false;
}

// The product converts numbers by itself, but for floats to integers.
static Value convert_factor(Checker *checker, Span span, Value factor, const Element *sum) {
  factor = coded_factor(checker, factor, sum);
  const Element *own = value_shape(factor).element;
  bool truncates = element_is_float(own) && element_is_integer(sum);
  if (truncates)
    checker_warning(checker, span,
                    "C holds integers, so these floats lose their fractions before the product");
  return truncates || own == &element_bool ? value_convert(checker, factor, sum) : factor;
}

static bool subscripts_meet(Subscript a, Subscript b) {
  if (a.kind == SUBSCRIPT_GATHER || b.kind == SUBSCRIPT_GATHER) return a.kind == b.kind && a.start == b.start;
  if (a.start == b.start) return true;
  int64_t starts[2];
  int64_t counts[2] = {1, 1};
  const Subscript *both[] = {&a, &b};
  for (int i = 0; i < 2; i++) {
    if (!op_is_integer(both[i]->start, &starts[i])) return false;
    if (both[i]->kind == SUBSCRIPT_WINDOW &&
        !(op_equals(both[i]->step, 1) && op_is_integer(both[i]->count, &counts[i])))
      return false;
  }
  return starts[0] < (Exact)starts[1] + counts[1] && starts[1] < (Exact)starts[0] + counts[0];
}

static bool is_cut_from(const Op *region, const Op *whole) {
  while (region != whole && region->code == OP_VIEW) region = region->operands[0];
  return region == whole;
}

// True only if they overlap whatever the arguments are; other cases are the caller's promise.
static bool regions_overlap(const Op *a, const Op *b) {
  if (is_cut_from(a, b) || is_cut_from(b, a)) return true;
  if (a->code != OP_VIEW || b->code != OP_VIEW || a->operands[0] != b->operands[0]) return false;
  for (int axis = 0; axis < a->operands[0]->type.rank; axis++)
    if (!subscripts_meet(view_subscript(a, axis), view_subscript(b, axis))) return false;
  return true;
}

// Integers narrower than a byte are joined in pairs until they fill one.
static Op *codes_in_bytes(Checker *checker, Value codes) {
  Builder *builder = &checker->builder;
  int bits = value_shape(codes).element->bits;
  Op *tile = value_decoded(checker, codes).op;
  if (bits >= 8) return tile;
  Type padded = type_with_element(tile->type, &element_u8);
  padded.extents[1] = int_round_up(padded.extents[1], 8 / bits);
  tile = build_convert(builder, tile, &element_u8);
  if (!type_same_shape(padded, tile->type)) {
    Op *local = build_local(builder, tile->type, "codes");
    build_store(builder, local, tile);
    tile = build_load(builder, build_corner(builder, local, padded), NULL);
  }
  for (; bits < 8; bits *= 2) {
    Type pairs = type_with_element(tile->type, &element_u16);
    pairs.extents[1] /= 2;
    tile = build_op(builder, OP_REPACK, pairs, OPERANDS(build_with(builder, OP_AND, tile, (1 << bits) - 1)),
                    PLAIN);
    tile = build_convert(builder,
                         build_binary(builder, OP_OR, tile, build_with(builder, OP_SHR, tile, 8 - bits)),
                         &element_u8);
  }
  return tile;
}

// `call` has gemm's parameters. `codes` is null in a dense product, and poison after an error.
static Value check_gemm(Checker *checker, const Call *call, const Value *codes) {
  Value given[ROLE_C];
  Value factors[ROLE_C];
  for (int role = ROLE_A; role < ROLE_C; role++) {
    given[role] = check_expression(checker, call->arguments[role]);
    factors[role] = check_factor(checker, call, (Role)role, given[role]);
  }
  Value c = check_place(checker, call->arguments[ROLE_C]);
  bool has_accumulator = check_accumulator(checker, call, c);
  Builder *builder = &checker->builder;
  bool is_constant = true;
  const Expr *option = call->arguments[OPTION_CLEAR_ACCUM];
  Op *clears =
      option ? check_condition(checker, option, "clear_accum", &is_constant) : build_bool(builder, false);
  const Product *product = check_product(checker, call);
  if (value_is_poison(factors[ROLE_A]) || value_is_poison(factors[ROLE_B]) || !has_accumulator || !clears ||
      (codes && value_is_poison(*codes)))
    return checker_poison(checker);

  Type sum = value_shape(c);
  bool fits = check_shapes(checker, call->span, value_shape(factors[ROLE_A]), codes,
                           value_shape(factors[ROLE_B]), sum);
  if (is_constant && !clears->as.bits) region_check_readable(checker, c);
  for (int role = ROLE_A; role < ROLE_C; role++) {
    factors[role] = convert_factor(checker, given[role].span, factors[role], sum.element);
    if (given[role].kind == VALUE_REGION && regions_overlap(given[role].region.op, c.region.op))
      checker_error(checker, c.span, "operand C of '%s' overlaps operand %s; load that with load_tile first",
                    call->builtin->op.name, gemm_parameters[role]);
  }
  builder->span = call->span;
  if (codes && element_datatype(sum.element))
    return checker_error(checker, c.span, "operand C of 'gemm_sp' must be f32, f64, i32 or i64, not %s",
                         sum.element->name);
  if (element_datatype(sum.element))
    return fits ? coded_gemm(checker, call->span, factors, c, clears, product) : checker_poison(checker);
  if (codes && !fits) return checker_poison(checker);
  Op *operands[] = {factors[ROLE_A].op, factors[ROLE_B].op, c.region.op, clears,
                    codes ? codes_in_bytes(checker, *codes) : NULL};
  build_op(builder, codes ? OP_GEMM_SP : OP_GEMM, (Type){0}, OPERAND_CODES + (codes != NULL), operands,
           ATTRIBUTE(product, product));
  freshness_write(checker, c.region.storage);
  return value_nothing(call->span);
}

Value builtin_gemm(Checker *checker, const Call *call) {
  return check_gemm(checker, call, NULL);
}

Value builtin_gemm_sp(Checker *checker, const Call *call) {
  Value codes = value_settle(checker, check_operand(checker, call->arguments[1]));
  if (!check_rank(checker, call, codes, "E")) codes = checker_poison(checker);
  Call dense = *call;
  for (int i = ROLE_B; gemm_parameters[i]; i++) dense.arguments[i] = call->arguments[i + 1];
  return check_gemm(checker, &dense, &codes);
}
