// One rule for each opcode: how many operands it has, a test of their types, and that test in words.
#include "ir/signature.h"

#include "ir/formula.h"
#include "ir/intrinsic.h"
#include "support/integers.h"

static Type operand_type(const Op *op, int index) {
  return op->operands[index]->type;
}

static bool is_scalar_of(Type type, const Element *element) {
  return type_equal(type, type_scalar(element));
}

static bool is_value_of(Type type, const Element *element) {
  return type.kind == TYPE_VALUE && type.element == element;
}

static bool is_mask_for(Type mask, Type value) {
  return type_equal(mask, type_with_element(value, &element_bool));
}

static bool gives_nothing(const Op *op) {
  return op->type.kind == TYPE_NONE;
}

static bool operands_have_type(const Op *op, int first, Type type) {
  for (int i = first; i < op->operand_count; i++)
    if (!type_equal(operand_type(op, i), type)) return false;
  return true;
}

static bool operands_are_indices(const Op *op, int first) {
  return operands_have_type(op, first, type_scalar(&element_i64));
}

static bool is_arithmetic(const Element *element) {
  return element_is_integer(element) || element == &element_f32 || element == &element_f64;
}

// Element by element.

static bool fits_uniform(const Op *op) {
  return op->type.kind == TYPE_VALUE && operands_have_type(op, 0, op->type);
}

static bool fits_numbers(const Op *op) {
  return fits_uniform(op) && is_arithmetic(op->type.element);
}

static bool fits_integers(const Op *op) {
  return fits_uniform(op) && element_is_integer(op->type.element);
}

static bool fits_bits(const Op *op) {
  return fits_uniform(op) && !element_is_float(op->type.element);
}

static bool fits_floats(const Op *op) {
  return fits_numbers(op) && element_is_float(op->type.element);
}

static bool fits_math(const Op *op) {
  return fits_floats(op) && (unsigned)op->as.math < MATH_COUNT;
}

static bool fits_comparison(const Op *op) {
  Type type = operand_type(op, 0);
  bool takes_bools = op->code == OP_EQ || op->code == OP_NE;
  return type.kind == TYPE_VALUE && operands_have_type(op, 1, type) && is_mask_for(op->type, type) &&
         (is_arithmetic(type.element) || (takes_bools && type.element == &element_bool));
}

static bool fits_overflow(const Op *op) {
  return operands_are_indices(op, 0) && is_scalar_of(op->type, &element_bool);
}

static bool fits_select(const Op *op) {
  if (op->type.kind == TYPE_POINTER)
    return type_equal(op->operands[0]->type, type_scalar(&element_bool)) &&
           type_equal(op->operands[1]->type, op->type) && type_equal(op->operands[2]->type, op->type);
  return op->type.kind == TYPE_VALUE && is_mask_for(operand_type(op, 0), op->type) &&
         operands_have_type(op, 1, op->type);
}

static bool value_to_value(const Op *op) {
  return op->type.kind == TYPE_VALUE && operand_type(op, 0).kind == TYPE_VALUE;
}

static bool fits_convert(const Op *op) {
  return value_to_value(op) && type_same_shape(op->type, operand_type(op, 0));
}

static bool fits_apply(const Op *op) {
  return fits_convert(op) && op->as.formula && op->operand_count == op->as.formula->operand_count &&
         operands_have_type(op, 1, operand_type(op, 0));
}

static bool fits_lookup(const Op *op) {
  return fits_convert(op) && is_value_of(operand_type(op, 0), &element_u32) && op->as.table.entries &&
         int_is_power_of_two(op->as.table.count);
}

static bool fits_bitcast(const Op *op) {
  Type from = operand_type(op, 0);
  if (from.kind == TYPE_POINTER) return op->type.kind == TYPE_POINTER;
  return fits_convert(op) && from.element->bits == op->type.element->bits;
}

// Whole tiles.

static bool bits_fit(const Element *element, uint64_t bits) {
  return element == &element_bool ? bits <= 1 : element->bits == 64 || bits >> element->bits == 0;
}

static bool fits_constant(const Op *op) {
  return op->type.kind == TYPE_VALUE && bits_fit(op->type.element, op->as.bits);
}

static bool fits_constant_tile(const Op *op) {
  if (op->type.kind != TYPE_VALUE || !op->as.elements) return false;
  for (int64_t i = 0; i < type_count(op->type); i++)
    if (!bits_fit(op->type.element, op->as.elements[i])) return false;
  return true;
}

static bool fits_iota(const Op *op) {
  return is_value_of(op->type, &element_i32) && op->type.rank == 1;
}

static bool keeps_element(const Op *op) {
  return value_to_value(op) && op->type.element == operand_type(op, 0).element;
}

static bool fits_broadcast(const Op *op) {
  Type from = operand_type(op, 0);
  if (!keeps_element(op) || from.rank > op->type.rank) return false;
  for (int back = 1; back <= from.rank; back++) {
    int64_t extent = from.extents[from.rank - back];
    if (extent != 1 && extent != op->type.extents[op->type.rank - back]) return false;
  }
  return true;
}

static bool fits_reshape(const Op *op) {
  return keeps_element(op) && type_count(op->type) == type_count(operand_type(op, 0));
}

static bool fits_transpose(const Op *op) {
  Type from = operand_type(op, 0);
  if (from.kind != TYPE_VALUE || from.rank < 2) return false;
  Type swapped = from;
  swapped.extents[from.rank - 1] = from.extents[from.rank - 2];
  swapped.extents[from.rank - 2] = from.extents[from.rank - 1];
  return type_equal(op->type, swapped);
}

static bool fits_repack(const Op *op) {
  Type from = operand_type(op, 0);
  if (!value_to_value(op)) return false;
  for (int axis = 0; axis < from.rank - 1 || axis < op->type.rank - 1; axis++)
    if (from.extents[axis] != op->type.extents[axis]) return false;
  return type_count(from) * from.element->bits == type_count(op->type) * op->type.element->bits;
}

static bool fits_reduce(const Op *op) {
  Type type = operand_type(op, 0);
  int axis = op->as.reduction.axis;
  if (type.kind != TYPE_VALUE || !is_arithmetic(type.element) || axis < ALL_AXES || axis >= type.rank ||
      (unsigned)op->as.reduction.kind > REDUCE_ARGMAX)
    return false;
  if (op->as.reduction.kind == REDUCE_ARGMAX) type.element = &element_i32;
  if (axis == ALL_AXES) return is_scalar_of(op->type, type.element);
  type.extents[axis] = 1;
  return type_equal(op->type, type);
}

static bool fits_cumsum(const Op *op) {
  return fits_numbers(op) && op->as.reduction.axis >= 0 && op->as.reduction.axis < op->type.rank;
}

static bool distribution_covers(const Distribution *distribution, Type type) {
  if (!distribution || !distribution_is_valid(distribution) || distribution->rank != type.rank) return false;
  for (int axis = 0; axis < type.rank; axis++)
    if (distribution_extent(distribution, axis) < type.extents[axis]) return false;
  return true;
}

static bool fits_distribute(const Op *op) {
  return fits_uniform(op) && distribution_covers(op->as.distribution, op->type);
}

// Regions.

// A fixed extent must be the constant that the operation was given.
static bool extent_is_given_by(int64_t extent, const Op *count) {
  return extent == EXTENT_DYNAMIC || op_equals(count, extent);
}

static bool extents_are_given_from(const Op *op, int first) {
  for (int axis = 0; axis < op->type.rank; axis++)
    if (!extent_is_given_by(op->type.extents[axis], op->operands[first + axis])) return false;
  return operands_are_indices(op, first);
}

static bool fits_buffer(const Op *op) {
  return op->type.kind == TYPE_REGION && op->operand_count == 1 + 2 * op->type.rank &&
         type_equal(operand_type(op, 0), type_pointer(op->type.element)) && extents_are_given_from(op, 1);
}

static bool fits_scratch(const Op *op) {
  return op->type.kind == TYPE_REGION && op->operand_count == op->type.rank && extents_are_given_from(op, 0);
}

static bool is_fixed_region(Type type) {
  return type.kind == TYPE_REGION && type_is_fixed(type);
}

static bool fits_local(const Op *op) {
  return is_fixed_region(op->type);
}

// Checks one subscript against the view's axes from `*axis` on, and moves past those that it makes.
static bool subscript_fits(Subscript subscript, Type view, int *axis) {
  Type start = subscript.start->type;
  const int64_t *extents = view.extents + *axis;
  *axis += subscript.kind == SUBSCRIPT_GATHER ? start.rank : subscript.kind == SUBSCRIPT_WINDOW;
  if (*axis > view.rank) return false;
  if (subscript.kind == SUBSCRIPT_GATHER)
    return element_is_integer(start.element) &&
           type_equal(start, type_shaped(TYPE_REGION, start.element, start.rank, extents));
  if (!is_scalar_of(start, &element_i64)) return false;
  return subscript.kind == SUBSCRIPT_POSITION ||
         (is_scalar_of(subscript.count->type, &element_i64) &&
          is_scalar_of(subscript.step->type, &element_i64) && extent_is_given_by(*extents, subscript.count));
}

static bool fits_view(const Op *op) {
  Type parent = operand_type(op, 0);
  if (parent.kind != TYPE_REGION || op->type.kind != TYPE_REGION || parent.element != op->type.element)
    return false;
  int operand_count = 1;
  for (int axis = 0; axis < parent.rank; axis++) {
    if (op->as.subscripts[axis] > SUBSCRIPT_GATHER) return false;
    operand_count += op->as.subscripts[axis] == SUBSCRIPT_WINDOW ? 3 : 1;
  }
  if (operand_count != op->operand_count) return false;
  int own = 0;
  for (int axis = 0; axis < parent.rank; axis++)
    if (!subscript_fits(view_subscript(op, axis), op->type, &own)) return false;
  return own == op->type.rank;
}

static bool is_contents_of(Type value, Type region) {
  return is_fixed_region(region) && type_equal(value, type_with_kind(region, TYPE_VALUE));
}

static bool fits_inside(const Op *op) {
  return is_contents_of(op->type, type_with_element(operand_type(op, 0), &element_bool));
}

static bool fits_load(const Op *op) {
  return is_contents_of(op->type, operand_type(op, 0)) &&
         is_scalar_of(operand_type(op, 1), op->type.element) &&
         (!op->as.distribution || distribution_covers(op->as.distribution, op->type));
}

static bool fits_store(const Op *op) {
  return gives_nothing(op) && is_contents_of(operand_type(op, 1), operand_type(op, 0));
}

static bool fits_gemm(const Op *op) {
  Type a = operand_type(op, 0);
  Type b = operand_type(op, 1);
  Type c = operand_type(op, 2);
  if (op->code == OP_GEMM_SP) a.extents[1] *= GROUP_DEPTH / GROUP_KEPT;
  return gives_nothing(op) && op->as.product && a.kind == TYPE_VALUE && b.kind == TYPE_VALUE &&
         is_fixed_region(c) && a.rank == 2 && b.rank == 2 && c.rank == 2 && a.extents[0] == c.extents[0] &&
         a.extents[1] == b.extents[0] && b.extents[1] == c.extents[1] && is_arithmetic(c.element) &&
         is_scalar_of(operand_type(op, 3), &element_bool);
}

static bool fits_gemm_sp(const Op *op) {
  Type codes = operand_type(op, OPERAND_CODES);
  int64_t depth = operand_type(op, ROLE_B).extents[0];
  return fits_gemm(op) && depth % GROUP_DEPTH == 0 && codes.kind == TYPE_VALUE && codes.rank == 2 &&
         element_is_integer(codes.element) && codes.extents[0] == operand_type(op, ROLE_A).extents[0] &&
         codes.extents[1] == (depth + codes.element->bits - 1) / codes.element->bits;
}

static bool fits_gemm_thin(const Op *op) {
  return fits_gemm(op) && op->as.product->intrinsic && op->as.product->intrinsic->is_lanewise;
}

// Control.

static bool fits_condition(const Op *op) {
  return gives_nothing(op) && is_scalar_of(operand_type(op, 0), &element_bool) &&
         (op->code != OP_REQUIRE || op->as.failure.message);
}

static bool fits_loop(const Op *op) {
  const Block *body = op->blocks[0];
  for (int i = 0; i < body->arguments.count; i++)
    if (!is_scalar_of(body->arguments.items[i]->type, &element_i64)) return false;
  return gives_nothing(op) && op->operand_count == 3 * body->arguments.count && operands_are_indices(op, 0);
}

static bool fits_is_null(const Op *op) {
  return operand_type(op, 0).kind == TYPE_POINTER && is_scalar_of(op->type, &element_bool);
}

static bool fits_return(const Op *op) {
  return gives_nothing(op) && operand_type(op, 0).kind == TYPE_VALUE;
}

// Loop IR.

static bool fits_allocate(const Op *op) {
  return op->type.kind == TYPE_POINTER && operands_are_indices(op, 0) &&
         (op->as.allocation.zeroed || op_is_integer(op->operands[0], NULL));
}

static bool fits_offset(const Op *op) {
  return op->type.kind == TYPE_POINTER && type_equal(op->type, operand_type(op, 0)) &&
         operands_are_indices(op, 1);
}

// The first two operands are a pointer and an offset, or one offset for each lane, that can hold `value`.
static bool addresses(const Op *op, Type value) {
  Type offset = operand_type(op, 1);
  bool is_scattered =
      type_is_tile(offset) && element_is_integer(offset.element) && type_same_shape(offset, value);
  return value.kind == TYPE_VALUE && type_equal(operand_type(op, 0), type_pointer(value.element)) &&
         (is_scattered || is_scalar_of(offset, &element_i64));
}

static bool fits_read(const Op *op) {
  return addresses(op, op->type) &&
         (op->operand_count == 2 || (op->operand_count == 4 && is_mask_for(operand_type(op, 2), op->type) &&
                                     operands_have_type(op, 3, op->type)));
}

static bool fits_write(const Op *op) {
  Type value = operand_type(op, 2);
  return gives_nothing(op) && addresses(op, value) &&
         (op->operand_count == 3 || is_mask_for(operand_type(op, 3), value));
}

static bool fits_atomic_sum(const Op *op) {
  return fits_write(op) && operand_type(op, 2).rank == 0;
}

static bool fits_compare_swap(const Op *op) {
  return addresses(op, op->type) && op->type.rank == 0 && element_is_integer(op->type.element) &&
         operands_have_type(op, 2, op->type);
}

static bool fits_prefetch(const Op *op) {
  return gives_nothing(op) && operand_type(op, 0).kind == TYPE_POINTER && operands_are_indices(op, 1) &&
         (op->as.cache_level == 1 || op->as.cache_level == 2);
}

static bool fits_shuffle(const Op *op) {
  Type from = operand_type(op, 0);
  if (!keeps_element(op) || from.rank != 1 || op->type.rank != 1 || !operands_have_type(op, 1, from) ||
      !op->as.lanes)
    return false;
  for (int64_t i = 0; i < op->type.extents[0]; i++)
    if (op->as.lanes[i] < 0 || op->as.lanes[i] >= 2 * from.extents[0]) return false;
  return true;
}

static bool fits_permute(const Op *op) {
  return op->type.rank == 1 && type_equal(operand_type(op, 0), op->type) &&
         operands_have_type(op, 1, type_with_element(op->type, &element_u32));
}

static bool fits_extract(const Op *op) {
  Type from = operand_type(op, 0);
  int64_t lane = 0;
  return keeps_element(op) && from.rank == 1 && op->type.rank == 0 && op_is_integer(op->operands[1], &lane) &&
         lane >= 0 && lane < from.extents[0];
}

static bool fits_any(const Op *op) {
  return keeps_element(op) && operand_type(op, 0).rank == 1 && is_scalar_of(op->type, &element_bool);
}

static bool is_entry_operand(Type type, const IntrinsicOperand *operand) {
  return is_value_of(type, operand->element) &&
         type_count(type) == distribution_holders(&operand->layout, HOLDER_LANE);
}

static bool fits_intrinsic(const Op *op) {
  const Intrinsic *entry = op->as.entry.intrinsic;
  if (!entry) return false;
  for (Role role = 0; role < ROLE_COUNT; role++)
    if (!is_entry_operand(operand_type(op, entry->operands[role].parameter), &entry->operands[role]))
      return false;
  return type_equal(op->type, operand_type(op, entry->operands[ROLE_C].parameter));
}

static bool fits_fragment(const Op *op) {
  if (!op->as.entry.intrinsic || (unsigned)op->as.entry.role >= ROLE_COUNT) return false;
  const IntrinsicOperand *operand = &op->as.entry.intrinsic->operands[op->as.entry.role];
  bool writes = op->code == OP_FRAGMENT_WRITE;
  Type value = writes ? operand_type(op, 2) : op->type;
  return (writes ? operand->store && gives_nothing(op) : operand->load != NULL) &&
         is_entry_operand(value, operand) && addresses(op, value) && operand_type(op, 1).rank == 0;
}

// The operands from `first` on are the callee's parameters from `parameter` on.
static bool passes_to(const Op *op, FunctionKind kind, int first, int parameter) {
  const Function *callee = op->as.callee;
  if (!gives_nothing(op) || callee->kind != kind ||
      op->operand_count - first != callee->body->arguments.count - parameter)
    return false;
  for (int i = first; i < op->operand_count; i++)
    if (!type_equal(operand_type(op, i), callee->body->arguments.items[parameter++]->type)) return false;
  return true;
}

static bool fits_call(const Op *op) {
  return passes_to(op, FUNCTION_INNER, 0, 0);
}

static bool fits_enter(const Op *op) {
  return type_equal(op->type, type_pointer(&element_u8)) && operands_are_indices(op, 0);
}

static bool fits_launch(const Op *op) {
  if (!op->as.callee || op->operand_count < launch_first_captured(op)) return false;
  for (int i = 1; i < launch_first_captured(op); i++)
    if (!is_scalar_of(operand_type(op, i), &element_i64)) return false;
  return type_equal(operand_type(op, 0), type_pointer(&element_u8)) &&
         passes_to(op, FUNCTION_TASK, launch_first_captured(op), task_first_captured(op->as.callee));
}

static bool fits_share(const Op *op) {
  return is_scalar_of(op->type, &element_i64) && operands_are_indices(op, 0);
}

// Packed buffers.

static bool is_packed_at(const Op *op, Type tile) {
  const Distribution *distribution = op->as.distribution;
  return type_is_tile(tile) && type_equal(operand_type(op, 0), type_pointer(tile.element)) && distribution &&
         distribution->rank == tile.rank;
}

static bool fits_packed(const Op *op) {
  return is_packed_at(op, op->type) && operands_are_indices(op, 1);
}

static bool fits_pack(const Op *op) {
  return is_packed_at(op, operand_type(op, 1)) && gives_nothing(op);
}

static bool gives_i64(const Op *op) {
  return is_scalar_of(op->type, &element_i64);
}

static bool fits_address(const Op *op) {
  return operand_type(op, 0).kind == TYPE_POINTER && gives_i64(op);
}

// A GPU's threads.

static bool fits_words(const Op *op) {
  return is_scalar_of(op->type, &element_u32) && operands_have_type(op, 0, op->type);
}

static bool fits_assemble(const Op *op) {
  return type_equal(op->type, type_vector(op->type.element, op->operand_count)) &&
         operands_have_type(op, 0, type_scalar(op->type.element));
}

static bool is_place(const Op *op, int first) {
  return operand_type(op, first).kind == TYPE_POINTER &&
         is_scalar_of(operand_type(op, first + 1), &element_i64);
}

static bool fits_copy(const Op *op) {
  return gives_nothing(op) && is_place(op, 0) && is_place(op, 2) &&
         (op->as.bytes == 4 || op->as.bytes == 8 || op->as.bytes == 16);
}

static bool fits_matrix_read(const Op *op) {
  return is_place(op, 0) && is_value_of(op->type, &element_u32) && op->type.rank == 1 &&
         4 % op->type.extents[0] == 0;
}

static bool fits_warp_product(const Op *op) {
  const Intrinsic *entry = op->as.entry.intrinsic;
  if (!entry || op->operand_count != intrinsic_fragment_count(entry)) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!type_equal(operand_type(op, i), intrinsic_fragment_type(entry, i))) return false;
  return type_equal(op->type, operand_type(op, ROLE_C));
}

enum { MANY = INT32_MAX };

typedef struct Signature {
  int fewest, most; // operands
  bool (*fits)(const Op *op);
  const char *rule;
} Signature;

static const char numbers[] = "takes and gives numbers of one type, and no 16-bit floats";
static const char integers[] = "takes and gives integers of one type";
static const char bit_patterns[] = "takes and gives integers or bools of one type";
static const char floats[] = "takes and gives f32 or f64 values of one type";
static const char comparison[] =
    "compares numbers of one type, not 16-bit floats, and gives bools of their shape";
static const char overflow[] = "takes i64 scalars and gives a bool";
static const char store[] = "takes a region of fixed extents and a value of its shape and element";
static const char ranges[] = "takes three i64 scalars for each of its i64 variables";
static const char fragment[] = "moves an operand that its entry has a function for, by a pointer and an i64";

static const Signature signatures[OPCODE_COUNT] = {
    [OP_CONSTANT] = {0, 0, fits_constant, "gives a value whose bits fit its element"},
    [OP_CONSTANT_TILE] = {0, 0, fits_constant_tile, "gives a value whose bits fit its element"},
    [OP_NEG] = {1, 1, fits_numbers, numbers},
    [OP_NOT] = {1, 1, fits_bits, bit_patterns},
    [OP_ABS] = {1, 1, fits_numbers, numbers},
    [OP_ADD] = {2, 2, fits_numbers, numbers},
    [OP_SUB] = {2, 2, fits_numbers, numbers},
    [OP_MUL] = {2, 2, fits_numbers, numbers},
    [OP_DIV] = {2, 2, fits_numbers, numbers},
    [OP_MOD] = {2, 2, fits_numbers, numbers},
    [OP_SHL] = {2, 2, fits_integers, integers},
    [OP_SHR] = {2, 2, fits_integers, integers},
    [OP_AND] = {2, 2, fits_bits, bit_patterns},
    [OP_OR] = {2, 2, fits_bits, bit_patterns},
    [OP_XOR] = {2, 2, fits_bits, bit_patterns},
    [OP_MIN] = {2, 2, fits_numbers, numbers},
    [OP_MAX] = {2, 2, fits_numbers, numbers},
    [OP_EQ] = {2, 2, fits_comparison, comparison},
    [OP_NE] = {2, 2, fits_comparison, comparison},
    [OP_LT] = {2, 2, fits_comparison, comparison},
    [OP_LE] = {2, 2, fits_comparison, comparison},
    [OP_ADD_OVERFLOWS] = {2, 2, fits_overflow, overflow},
    [OP_SUB_OVERFLOWS] = {2, 2, fits_overflow, overflow},
    [OP_MUL_OVERFLOWS] = {2, 2, fits_overflow, overflow},
    [OP_SELECT] = {3, 3, fits_select, "takes bools of its shape and two values of its type"},
    [OP_MULADD] = {3, 3, fits_floats, floats},
    [OP_FMA] = {3, 3, fits_floats, floats},
    [OP_SQRT] = {1, 1, fits_floats, floats},
    [OP_FLOOR] = {1, 1, fits_floats, floats},
    [OP_CEIL] = {1, 1, fits_floats, floats},
    [OP_ROUND] = {1, 1, fits_floats, floats},
    [OP_MATH] = {1, 1, fits_math, floats},
    [OP_APPLY] = {1, MAX_FORMULA_OPERANDS, fits_apply,
                  "takes its formula's operands, of one type and its shape"},
    [OP_LOOKUP] = {1, 1, fits_lookup, "takes u32 values of its shape, and has a power of two of entries"},
    [OP_CONVERT] = {1, 1, fits_convert, "keeps a value's shape"},
    [OP_BITCAST] = {1, 1, fits_bitcast, "keeps a value's shape and width, or casts a pointer"},
    [OP_IOTA] = {0, 0, fits_iota, "gives an i32 tile of rank 1"},
    [OP_BROADCAST] = {1, 1, fits_broadcast, "only adds leading axes and stretches those of extent 1"},
    [OP_RESHAPE] = {1, 1, fits_reshape, "keeps a value's element and count"},
    [OP_TRANSPOSE] = {1, 1, fits_transpose, "swaps a tile's last two extents"},
    [OP_REPACK] = {1, 1, fits_repack, "keeps a value's bytes and leading axes"},
    [OP_REDUCE] = {1, 1, fits_reduce, "takes numbers, and gives a scalar or makes one of their extents 1"},
    [OP_CUMSUM] = {1, 1, fits_cumsum, "keeps the type of a tile of numbers and runs along one of its axes"},
    [OP_DISTRIBUTE] = {1, 1, fits_distribute, "keeps a tile's type and has a distribution that covers it"},
    [OP_PACKED] = {2, 2, fits_packed,
                   "takes a pointer to its tile's element and an i64, and has a distribution"},
    [OP_PACK] = {2, 2, fits_pack, "takes a pointer and a tile of its element, and has a distribution"},
    [OP_BUFFER] = {1, MANY, fits_buffer, "takes a pointer, then its region's extents and strides as i64"},
    [OP_SCRATCH] = {0, MANY, fits_scratch, "takes its region's extents as i64"},
    [OP_LOCAL] = {0, 0, fits_local, "gives a region of fixed extents"},
    [OP_VIEW] = {1, MANY, fits_view, "takes a region and a subscript for each axis, which give its extents"},
    [OP_INSIDE] = {1, 1, fits_inside, "gives bools in the shape of a region of fixed extents"},
    [OP_LOAD] = {2, 2, fits_load,
                 "gives what a region of fixed extents holds, with a scalar pad of its element"},
    [OP_STORE] = {2, 2, fits_store, store},
    [OP_ATOMIC_ADD] = {2, 2, fits_store, store},
    [OP_GEMM] = {4, 4, fits_gemm,
                 "takes tiles [M, K] and [K, N], a region [M, N] and a bool, and has a plan"},
    [OP_GEMM_SP] = {5, 8, fits_gemm_sp, "takes what a gemm does with half of a, and a code for each group"},
    [OP_GEMM_THIN] = {4, 4, fits_gemm_thin, "takes what a gemm does, and has a lanewise intrinsic"},
    [OP_IF] = {1, 1, fits_condition, "takes a bool"},
    [OP_FOR] = {3, 3, fits_loop, ranges},
    [OP_PARALLEL] = {3, MANY, fits_loop, ranges},
    [OP_BREAK] = {0, 0, gives_nothing, "has no result"},
    [OP_REQUIRE] = {1, 1, fits_condition, "takes a bool and has a message"},
    [OP_IS_NULL] = {1, 1, fits_is_null, "takes a pointer and gives a bool"},
    [OP_ADDRESS] = {1, 1, fits_address, "takes a pointer and gives an i64"},
    [OP_RETURN] = {1, 1, fits_return, "takes a value and has no result"},
    [OP_ALLOCATE] = {1, 1, fits_allocate,
                     "takes an i64, a constant unless it is zeroed, and gives a pointer"},
    [OP_OFFSET] = {2, 2, fits_offset, "takes a pointer of its type and an i64"},
    [OP_READ] = {2, 4, fits_read,
                 "takes a pointer to its element, offsets, and a mask and a value or neither"},
    [OP_WRITE] = {3, 4, fits_write,
                  "takes a pointer to the value's element, offsets, and a mask of its shape"},
    [OP_ATOMIC_WRITE_SUM] = {3, 3, fits_atomic_sum, "takes a pointer, an i64 and a scalar of its element"},
    [OP_COMPARE_SWAP] = {4, 4, fits_compare_swap, "takes a pointer, an i64 and two integers of its type"},
    [OP_PREFETCH] = {2, 2, fits_prefetch, "takes a pointer and an i64, for cache level 1 or 2"},
    [OP_CACHE_BYTES] = {0, 0, gives_i64, "gives an i64"},
    [OP_SHUFFLE] = {2, 2, fits_shuffle, "takes two vectors of one type and names lanes that they have"},
    [OP_PERMUTE] = {2, 2, fits_permute, "takes a vector of its own type and a u32 for each lane"},
    [OP_EXTRACT] = {2, 2, fits_extract, "takes a vector and a constant lane of it, and gives a scalar"},
    [OP_ANY] = {1, 1, fits_any, "takes a vector of bools and gives a bool"},
    [OP_INTRINSIC] = {ROLE_COUNT, ROLE_COUNT, fits_intrinsic,
                      "takes its entry's operands and gives the new c"},
    [OP_FRAGMENT_READ] = {2, 2, fits_fragment, fragment},
    [OP_FRAGMENT_WRITE] = {3, 3, fits_fragment, fragment},
    [OP_CALL] = {0, MANY, fits_call, "takes the parameters of an inner function"},
    [OP_ENTER] = {2, 2, fits_enter, "takes two i64 and gives a *u8"},
    [OP_LAUNCH] = {2, MANY, fits_launch, "takes the frame, an i64 and what its task captures"},
    [OP_SHARE] = {OFFER_COUNT, OFFER_COUNT, fits_share, "takes four i64 and gives one"},
    [OP_THREAD] = {0, 0, fits_words, "gives a u32"},
    [OP_BARRIER] = {0, 0, gives_nothing, "has no result"},
    [OP_EXCHANGE] = {2, 2, fits_words, "takes two u32 and gives one"},
    [OP_ASSEMBLE] = {1, MAX_FRAGMENT_WORDS, fits_assemble, "takes a scalar for each lane of its vector"},
    [OP_COPY] = {4, 4, fits_copy, "takes two pointers, each with an i64, and copies 4, 8 or 16 bytes"},
    [OP_COMMIT] = {0, 0, gives_nothing, "has no result"},
    [OP_AWAIT] = {0, 0, gives_nothing, "has no result"},
    [OP_MATRIX_READ] = {2, 2, fits_matrix_read, "takes a pointer and an i64, and gives 1, 2 or 4 u32"},
    [OP_WARP_PRODUCT] = {ROLE_COUNT, FRAGMENT_COUNT, fits_warp_product,
                         "takes its entry's fragments and gives the new c"},
    [OP_FETCH] = {2, 2, fits_read, "takes a pointer to its element and an i64"},
};

const char *op_check_signature(const Op *op) {
  const Signature *signature = &signatures[op->code];
  if (!signature->fits) return "may not stand in a block";
  if (op->operand_count < signature->fewest || op->operand_count > signature->most)
    return "has the wrong number of operands";
  return signature->fits(op) ? NULL : signature->rule;
}
