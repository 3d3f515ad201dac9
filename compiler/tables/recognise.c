// Running a description on symbols leaves, in each element of the accumulator, its old value and a set of
// products, each a pair of positions in the two factors. Nothing of the spelling survives that.
//
// The elements that share element 0's positions in one factor are its row, and those that share them in
// the other are its column. That row, that column and element 0's products give each operand's lanes
// along each axis. The layouts are factored from these, and then checked against every product.
#include "tables/recognise.h"

#include "support/diagnostic.h"
#include "tables/symbolic.h"

#include <inttypes.h>
#include <stdlib.h>

// One product, by its position in each factor.
typedef struct Pair {
  int positions[2];
} Pair;

typedef ARRAY(Pair) PairList;
typedef ARRAY(int) LaneList; // the lane of each position along an axis, where the other axis is at 0

typedef struct Reading {
  Context *context;
  Arena *arena; // for what is dropped after the reading
  const Function *kernel;
  Op *buffers[ROLE_COUNT];    // by parameter
  int parameters[ROLE_COUNT]; // by role
  int count;                  // of the accumulator's elements
  PairList *sums;             // for each of them, sorted by the position in a
} Reading;

static const char *role_name(const Reading *reading, Role role) {
  return reading->kernel->parameters[reading->parameters[role]].name;
}

static Type role_type(const Reading *reading, Role role) {
  return reading->buffers[reading->parameters[role]]->type;
}

static bool reading_fail(const Reading *reading, Role blamed, const char *reason) {
  diagnostic_error(reading->context, reading->kernel->parameters[reading->parameters[blamed]].span,
                   "the description is not a matrix product: %s", reason);
  return false;
}

static bool buffer_is_dense(const Op *buffer) {
  int64_t stride = 1;
  for (int axis = buffer->type.rank - 1; axis >= 0; axis--) {
    int64_t extent = buffer->type.extents[axis];
    if (extent > 1 && !op_equals(buffer->operands[1 + buffer->type.rank + axis], stride)) return false;
    stride *= extent;
  }
  return true;
}

static const char *operand_fault(const Parameter *parameter, const Op *buffer) {
  if (!buffer) return "must be a buffer; a single element is one of extent 1";
  if (parameter->access == ACCESS_OUT) return "must be 'inout', since an instruction adds to it";
  if (parameter->element->kind == ELEMENT_BOOL) return "must hold numbers";
  if (!type_is_fixed(buffer->type) || type_count(buffer->type) < 1)
    return "must have positive constant extents";
  if (type_count(buffer->type) > SYMBOLIC_MAX_ELEMENTS) return "has more elements than any register";
  return buffer_is_dense(buffer) ? NULL : "is a flat row-major vector, so it takes no 'stride'";
}

static bool read_signature(Reading *reading) {
  const Function *kernel = reading->kernel;
  int factors = 0, accumulators = 0;
  if (kernel->body->arguments.count == ROLE_COUNT) {
    FOR_EACH_OP (op, kernel->body) {
      if (op->code == OP_BUFFER) reading->buffers[op->operands[0]->as.index] = op;
    }
    for (int i = 0; i < ROLE_COUNT; i++) {
      const Parameter *parameter = &kernel->parameters[i];
      const char *fault = operand_fault(parameter, reading->buffers[i]);
      if (fault) {
        diagnostic_error(reading->context, parameter->span, "operand '%s' %s", parameter->name, fault);
        return false;
      }
      if (parameter->access == ACCESS_INOUT) {
        reading->parameters[ROLE_C] = i;
        accumulators++;
      } else {
        reading->parameters[factors++] = i;
      }
    }
  }
  if (accumulators == 1) return true;
  diagnostic_error(reading->context, kernel->span,
                   "a description takes three buffers: two to multiply, and an 'inout' one to add to");
  return false;
}

static bool add_pair(Reading *reading, PairList *pairs, const Term *product) {
  const Term *a = product->left, *b = product->right;
  if (a->parameter != reading->parameters[ROLE_A]) {
    a = product->right;
    b = product->left;
  }
  ARRAY_PUSH(reading->arena, pairs, (Pair){{a->position, b->position}});
  return a->parameter == reading->parameters[ROLE_A] && b->parameter == reading->parameters[ROLE_B];
}

// Lists the products in element `index`. Gives what is wrong with it, or null.
static const char *read_sum(Reading *reading, int index, const Term *sum) {
  ARRAY(const Term *) pending = {0};
  if (sum) ARRAY_PUSH(reading->arena, &pending, sum);
  int old_values = 0;
  while (pending.count > 0) {
    const Term *term = pending.items[--pending.count];
    if (term->kind == TERM_SUM) {
      ARRAY_PUSH(reading->arena, &pending, term->left);
      ARRAY_PUSH(reading->arena, &pending, term->right);
    } else if (term->kind == TERM_PRODUCT) {
      if (!add_pair(reading, &reading->sums[index], term))
        return "gets a product that is not of one element from each of the other operands";
    } else if (term->parameter == reading->parameters[ROLE_C] && term->position == index) {
      old_values++;
    } else {
      return "gets an element that is neither multiplied nor its own old value";
    }
  }
  if (old_values != 1) return old_values ? "gets its old value more than once" : "loses its old value";
  if (reading->sums[index].count == 0) return "gets no product";
  if (reading->sums[index].count != reading->sums[0].count)
    return "gets another number of products than element 0";
  return NULL;
}

static bool element_fail(const Reading *reading, int index, const char *fault) {
  return reading_fail(
      reading, ROLE_C,
      string_format(reading->arena, "element %d of '%s' %s", index, role_name(reading, ROLE_C), fault));
}

static bool read_sums(Reading *reading) {
  const Symbol *result = symbolic_run(reading->context, reading->arena, reading->kernel, reading->buffers,
                                      reading->parameters[ROLE_C]);
  if (!result) return false;
  reading->count = (int)type_count(role_type(reading, ROLE_C));
  reading->sums = ARENA_ARRAY(reading->arena, PairList, reading->count);
  int64_t products = 0;
  for (int i = 0; i < reading->count; i++) {
    const char *fault = read_sum(reading, i, result[i].term);
    products += reading->sums[i].count;
    if (!fault && products > SYMBOLIC_MAX_WORK) fault = "gets more products than any instruction makes";
    if (fault) return element_fail(reading, i, fault);
  }
  return true;
}

static int first_position(const Reading *reading, int index, Role role) {
  const PairList *pairs = &reading->sums[index];
  int first = pairs->items[0].positions[role];
  for (int i = 1; i < pairs->count; i++)
    if (pairs->items[i].positions[role] < first) first = pairs->items[i].positions[role];
  return first;
}

static int pair_compare(const void *left, const void *right) {
  const int *a = ((const Pair *)left)->positions, *b = ((const Pair *)right)->positions;
  return a[ROLE_A] != b[ROLE_A] ? a[ROLE_A] - b[ROLE_A] : a[ROLE_B] - b[ROLE_B];
}

static void exchange(int *two) {
  int first = two[0];
  two[0] = two[1];
  two[1] = first;
}

// Makes a the factor that the accumulator's first two lanes share.
static void orient(Reading *reading) {
  bool swap = reading->count > 1 && first_position(reading, 0, ROLE_A) != first_position(reading, 1, ROLE_A);
  if (swap) exchange(reading->parameters);
  for (int i = 0; i < reading->count; i++) {
    PairList *pairs = &reading->sums[i];
    for (int j = 0; swap && j < pairs->count; j++) exchange(pairs->items[j].positions);
    qsort(pairs->items, (size_t)pairs->count, sizeof(Pair), pair_compare);
  }
}

// lanes[role][axis], where the operands are a[m, k], b[k, n] and c[m, n].
static void read_axes(const Reading *reading, LaneList lanes[ROLE_COUNT][2]) {
  Arena *arena = reading->arena;
  int first_a = first_position(reading, 0, ROLE_A), first_b = first_position(reading, 0, ROLE_B);
  for (int i = 0; i < reading->count; i++) {
    int a = first_position(reading, i, ROLE_A), b = first_position(reading, i, ROLE_B);
    if (b == first_b) {
      ARRAY_PUSH(arena, &lanes[ROLE_C][0], i);
      ARRAY_PUSH(arena, &lanes[ROLE_A][0], a);
    }
    if (a == first_a) {
      ARRAY_PUSH(arena, &lanes[ROLE_C][1], i);
      ARRAY_PUSH(arena, &lanes[ROLE_B][1], b);
    }
  }
  for (int k = 0; k < reading->sums[0].count; k++) {
    ARRAY_PUSH(arena, &lanes[ROLE_A][1], reading->sums[0].items[k].positions[ROLE_A]);
    ARRAY_PUSH(arena, &lanes[ROLE_B][0], reading->sums[0].items[k].positions[ROLE_B]);
  }
}

// Appends the factors of an axis above place value `place`. Each is the longest run of even steps there.
static bool factor_axis(Distribution *layout, int axis, LaneList lanes, int64_t place) {
  if (place >= lanes.count) return lanes.count > 0 && lanes.items[0] == 0;
  int64_t weight = lanes.items[place], extent = 2;
  while (extent * place < lanes.count && lanes.items[extent * place] == extent * weight) extent++;
  if (weight < 1 || lanes.count % (extent * place) != 0) return false;
  for (int64_t i = 0; i < lanes.count; i += place) {
    int64_t digit = i / place % extent;
    if (lanes.items[i] != lanes.items[i - digit * place] + digit * weight) return false;
  }
  if (!factor_axis(layout, axis, lanes, place * extent)) return false;
  layout->factors[layout->factor_count++] = (Factor){axis, HOLDER_LANE, extent, weight};
  return true;
}

static bool read_layout(const Reading *reading, Role role, const LaneList *axes, Distribution *layout) {
  const char *name = role_name(reading, role);
  int64_t count = type_count(role_type(reading, role));
  if ((int64_t)axes[0].count * axes[1].count != count)
    return reading_fail(reading, role,
                        string_format(reading->arena,
                                      "'%s' has %" PRId64 " elements, but the products that share an "
                                      "element make it a matrix of %d by %d",
                                      name, count, axes[0].count, axes[1].count));
  *layout = (Distribution){.rank = 2};
  if (factor_axis(layout, 0, axes[0], 1) && factor_axis(layout, 1, axes[1], 1) &&
      distribution_is_valid(layout))
    return true;
  return reading_fail(
      reading, role,
      string_format(reading->arena, "the rows and columns of '%s' do not lie in regular steps", name));
}

static bool check_products(const Reading *reading, LaneList lanes[ROLE_COUNT][2]) {
  const LaneList *a = lanes[ROLE_A], *b = lanes[ROLE_B], *c = lanes[ROLE_C];
  for (int m = 0; m < c[0].count; m++)
    for (int n = 0; n < c[1].count; n++) {
      int index = c[0].items[m] + c[1].items[n];
      for (int k = 0; k < a[1].count; k++) {
        Pair expected = {{a[0].items[m] + a[1].items[k], b[0].items[k] + b[1].items[n]}};
        if (pair_compare(&expected, &reading->sums[index].items[k]) != 0)
          return element_fail(reading, index, "pairs its row and its column in another way than element 0");
      }
    }
  return true;
}

static bool read_product(Reading *reading, Intrinsic *intrinsic) {
  if (!read_signature(reading) || !read_sums(reading)) return false;
  orient(reading);
  LaneList lanes[ROLE_COUNT][2] = {0};
  read_axes(reading, lanes);
  for (int role = ROLE_C; role >= ROLE_A; role--) {
    IntrinsicOperand *operand = &intrinsic->operands[role];
    Type type = role_type(reading, role);
    operand->name = role_name(reading, role);
    operand->parameter = reading->parameters[role];
    operand->element = type.element;
    operand->declared_rows = type.rank > 1 ? type.extents[0] : 1;
    if (!read_layout(reading, role, lanes[role], &operand->layout)) return false;
  }
  intrinsic->m = lanes[ROLE_C][0].count;
  intrinsic->n = lanes[ROLE_C][1].count;
  intrinsic->k = lanes[ROLE_A][1].count;
  return check_products(reading, lanes);
}

bool intrinsic_recognise(Context *context, Intrinsic *intrinsic) {
  Arena scratch = {0};
  Reading reading = {.context = context, .arena = &scratch, .kernel = intrinsic->computes};
  bool is_product = read_product(&reading, intrinsic);
  arena_free(&scratch);
  return is_product;
}
