// Matrix products: a `gemm` or `gemm_sp` of anything into anything, the tiled loop that kernels are written
// with, and plain loop nests for the compiler to recognise.
#include "generator/writer.h"

static const Element *sum_element_pick(Writer *writer) {
  static const Element *const elements[] = {&element_i32, &element_f32, &element_i32,
                                            &element_f32, &element_f64, &element_i64};
  return PICK(elements);
}

// Often the pairs that have instructions of their own.
static void factor_elements_pick(Writer *writer, const Element *sum, const Element **factors) {
  static const Element *const bytes[] = {&element_u8, &element_i8};
  bool are_bytes = sum == &element_i32 && pick_percent(writer, 40);
  factors[0] = are_bytes ? PICK(bytes) : element_pick_within(writer, sum);
  factors[1] = are_bytes                  ? PICK(bytes)
               : pick_percent(writer, 40) ? element_pick_within(writer, sum)
                                          : factors[0];
}

static DataKind data_for(const Element *sum) {
  return element_is_float(sum) ? DATA_SMALL : DATA_ANY;
}

static Type matrix(const Element *element, int64_t rows, int64_t columns, bool is_transposed) {
  return type_shaped(TYPE_VALUE, element, 2,
                     is_transposed ? (int64_t[]){columns, rows} : (int64_t[]){rows, columns});
}

static const char *options_pick(Writer *writer, const Element *sum, const bool *is_transposed) {
  static const char *const policies[] = {"square", "full_row", "full_col"};
  Text text = {.arena = writer->arena};
  if (is_transposed[0]) text_print(&text, ", transpose_A = true");
  if (is_transposed[1]) text_print(&text, ", transpose_B = true");
  if (pick_percent(writer, 40)) text_print(&text, ", policy = %s", PICK(policies));
  if (pick_percent(writer, 30)) text_print(&text, ", k_pack = %d", 1 + pick_below(writer, 8));
  if (pick_percent(writer, 5)) text_print(&text, ", intrinsic = \"madd_%s_generic\"", sum->name);
  if (pick_percent(writer, 5)) text_print(&text, ", wg_wait = %d", pick_below(writer, 3) - 1);
  return text_string(&text);
}

// Ranges near those that make a narrower or an inexact instruction fit.
static const char *range_limit(Writer *writer, const char *integers) {
  static const int bounds[] = {63, 64, 65, 127, 15};
  switch (choose_weighted(&writer->chooser, (int[]){70, 10, 8, 6, 6}, 5)) {
  case 1: return FORMAT("(%s & %d)", integers, PICK(bounds));
  case 2: return FORMAT("clamp(%s, 0, %d)", integers, PICK(bounds));
  case 3: return FORMAT("(%s >> %d)", integers, 1 + pick_below(writer, 2));
  case 4: return FORMAT("((i32(%s) & 255) - %d)", integers, PICK(bounds) + 1);
  default: return integers;
  }
}

static const char *factor_write(Writer *writer, Type type, const Element *sum) {
  if (!element_is_float(sum))
    return range_limit(writer, pick_percent(writer, 50) ? expression_write(writer, type)
                                                        : place_pick(writer, type, USE_READ).text);
  if (type.element->kind != ELEMENT_UNSIGNED) return small_write(writer, type);
  // What is small and negative would be large here.
  return pick_percent(writer, 50) ? FORMAT("(%s & 15)", expression_write(writer, type))
                                  : small_region_write(writer, type);
}

// A second product by the same b, whose packed copy the compiler may share or hoist.
static void sharing_gemm_write(Writer *writer, const char *b, Type c, Type a, bool is_transposed) {
  if (pick_percent(writer, 30)) statements_write(writer, 1);
  if (pick_percent(writer, 60)) c.extents[0] = a.extents[0] = extent_pick(writer, c.extents[0]);
  const Name *sums = var_declare(writer, c, data_for(c.element));
  const char *loop =
      pick_percent(writer, 40) ? FORMAT("for n%d in 0..M %% 3", ++writer->name_count) : "if N != 3";
  const char *left = factor_write(writer, a, c.element);
  line_write(writer, "%s { gemm(%s, %s, %s%s); }", loop, left, b, sums->name,
             options_pick(writer, c.element, (bool[]){false, is_transposed}));
}

bool gemm_write(Writer *writer) {
  const Element *sum = sum_element_pick(writer);
  Type type = shape_pick(writer, sum);
  int64_t limit = count_limit(writer);
  if (type.rank != 2) {
    int rows = extent_pick(writer, 65);
    type = matrix(sum, rows, extent_pick(writer, limit / rows), false);
  }
  int depth = extent_pick(writer, 2 * limit / (type.extents[0] + type.extents[1]));
  if (pick_percent(writer, 20)) depth = (int)type.extents[1];
  if (pick_percent(writer, 40)) var_declare(writer, type, data_for(sum));
  Place c = place_pick(writer, type, USE_ACCUMULATE);
  const Element *factors[2];
  factor_elements_pick(writer, sum, factors);
  bool is_transposed[2];
  for (int i = 0; i < 2; i++) is_transposed[i] = pick_percent(writer, 25);
  // A var may be its own product's operand, since tiles never alias.
  bool is_own_factor = c.base->kind == NAME_VAR && !element_is_float(sum) && pick_percent(writer, 20);
  writer->hidden = c.base->root;
  Type left = matrix(factors[0], type.extents[0], depth, is_transposed[0]);
  const char *a =
      is_own_factor ? place_in(writer, c.base, left, USE_READ).text : factor_write(writer, left, sum);
  const char *b = factor_write(writer, matrix(factors[1], depth, type.extents[1], is_transposed[1]), sum);
  writer->hidden = NULL;
  const char *clear = pick_percent(writer, 15) ? "true" : NULL;
  if (pick_percent(writer, 15)) clear = expression_write(writer, type_scalar(&element_bool));
  const char *gemm = FORMAT("gemm(%s, %s, %s%s%s);", a, b, c.text, options_pick(writer, sum, is_transposed),
                            clear ? FORMAT(", clear_accum = %s", clear) : "");
  if (!pick_percent(writer, 25) || !loop_write(writer, gemm)) line_write(writer, "%s", gemm);
  if (pick_percent(writer, 20))
    sharing_gemm_write(writer, b, type, matrix(factors[0], type.extents[0], depth, false), is_transposed[1]);
  return true;
}

// Whatever `bits` hold, each of the 16 codes is mapped to a legal one.
static const char *legal_codes(Writer *writer, Type type, const char *bits) {
  Text text = {.arena = writer->arena};
  for (int shift = 0; shift < type.element->bits; shift += 4)
    text_print(&text, "%s(u64(0x9DE48C9DE48C9DE4) >> 4 * (u64(%s) >> %d & 15) & 15) << %d",
               shift ? " | " : "", bits, shift, shift);
  return FORMAT("%s(%s)", type.element->name, text_string(&text));
}

static const char *codes_write(Writer *writer, int64_t rows, int64_t depth) {
  const Element *element = integer_pick(writer);
  Type type = matrix(element, rows, (depth + element->bits - 1) / element->bits, false);
  const char *bits = FORMAT("bits%d", ++writer->name_count);
  const char *value = expression_write(writer, type);
  line_write(writer, "let %s = %s(%s);", bits, element->name, value);
  return legal_codes(writer, type, bits);
}

bool sparse_gemm_write(Writer *writer) {
  static const int depths[] = {32, 32, 64, 96, 4, 8, 20, 48};
  const Element *sum = sum_element_pick(writer);
  int depth = PICK(depths);
  int rows = extent_pick(writer, 40);
  Type type = matrix(sum, rows, extent_pick(writer, 40), false);
  if (pick_percent(writer, 40)) var_declare(writer, type, data_for(sum));
  const char *codes = codes_write(writer, rows, depth);
  Place c = place_pick(writer, type, USE_ACCUMULATE);
  const Element *factors[2];
  factor_elements_pick(writer, sum, factors);
  bool is_transposed[2];
  for (int i = 0; i < 2; i++) is_transposed[i] = pick_percent(writer, 25);
  writer->hidden = c.base->root;
  const char *a = factor_write(writer, matrix(factors[0], rows, depth / 2, is_transposed[0]), sum);
  const char *b = factor_write(writer, matrix(factors[1], depth, type.extents[1], is_transposed[1]), sum);
  writer->hidden = NULL;
  const char *clear =
      pick_percent(writer, 30) ? expression_write(writer, type_scalar(&element_bool)) : "false";
  line_write(writer, "gemm_sp(%s, %s, %s, %s%s, clear_accum = %s);", a, codes, b, c.text,
             options_pick(writer, sum, is_transposed), clear);
  return true;
}

static const char *pair_text(Writer *writer, const char *first, const char *second, bool is_swapped) {
  return FORMAT("%s, %s", is_swapped ? second : first, is_swapped ? first : second);
}

// The axes are M, N and K. These are new inputs A[M, K] and B[K, N], perhaps transposed, as subscripted.
typedef struct Factors {
  const char *texts[2];
  bool is_transposed[2];
} Factors;

static Factors factors_declare(Writer *writer, const Element *sum, const char *const *extents,
                               const char *const *subscripts, bool must_run_along_k) {
  static const int axes[2][2] = {{0, 2}, {2, 1}};
  const Element *elements[2];
  factor_elements_pick(writer, sum, elements);
  Factors factors;
  for (int i = 0; i < 2; i++) {
    bool is_swapped = factors.is_transposed[i] = pick_percent(writer, 30) || (i == 1 && must_run_along_k);
    const char *rows = pick_percent(writer, 15) ? size_pick(writer) : extents[axes[i][0]];
    const Name *input = input_new(writer, elements[i], data_for(sum),
                                  pair_text(writer, rows, extents[axes[i][1]], is_swapped));
    factors.texts[i] = FORMAT("%s%s[%s]", input->name, pick_percent(writer, 15) ? "[1:, -1:N]" : "",
                              pair_text(writer, subscripts[axes[i][0]], subscripts[axes[i][1]], is_swapped));
  }
  return factors;
}

// Threads can share an iteration if it ends in one of the first forms. The others must prevent that, one way
// or both.
static void result_write(Writer *writer, const Name *sums) {
  Type type = sums->type;
  Name *buffer = buffer_new(writer, type, USE_ACCUMULATE, sums->data);
  const char *own = buffer->text, *name = sums->name;
  buffer->data = DATA_ANY; // it now holds more than small numbers
  int axis = pick_below(writer, 2);
  switch (choose_weighted(&writer->chooser, (int[]){25, 10, 10, 10, 10, 25, 10}, 7)) {
  case 0: line_write(writer, "%s = %s;", own, name); break;
  case 1: line_write(writer, "%s += %s;", own, name); break;
  case 2: line_write(writer, "atomic_add(%s, %s);", own, name); break;
  case 3: line_write(writer, "%s = %s - reduce_max(%s, axis = %d);", own, own, name, axis); break;
  case 4: line_write(writer, "%s = %s - reduce_max(%s, axis = %d);", own, name, own, axis); break;
  case 5:
    line_write(writer, "%s = %s - %s[%d:+%d, %d:+%d];", own, name, own, -axis, (int)type.extents[0], axis - 1,
               (int)type.extents[1]);
    break;
  default: line_write(writer, "%s = %s - %s;", own, name, place_in(writer, buffer, type, USE_READ).text);
  }
}

// With a step of 1, an iteration's own part of a buffer lacks that axis.
static bool own_part_is_a_matrix(const Writer *writer) {
  return writer->ranges[0].step > 1 && writer->ranges[1].step > 1;
}

// Stores the sums in that way or in the usual one.
static void tiled_product_close(Writer *writer, const Name *sums, int local_count) {
  if (sums && own_part_is_a_matrix(writer) && pick_percent(writer, 60)) {
    result_write(writer, sums);
    writer->locals.count = local_count;
  } else if (pick_percent(writer, 60)) {
    statements_write(writer, 2);
  }
  parallel_close(writer, local_count);
}

bool tiled_product_write(Writer *writer) {
  static const int tiles[] = {8, 6, 16, 17, 24, 32, 48, 64, 130};
  static const int thin_tiles[][3] = {{1, 17, 128}, {2, 8, 130}, {3, 32, 256}, {6, 6, 200}, {17, 24, 256}};
  if (writer->block_depth) return false;
  const int *thin = pick_percent(writer, 30) ? PICK(thin_tiles) : NULL;
  const char *const extents[] = {"M", "N * 2", thin ? "K * 15 + 1" : "K * 2 + 1"};
  int local_count = writer->locals.count;
  const Element *sum = sum_element_pick(writer);
  Range ranges[3];
  const char *windows[3];
  const char *heads[3];
  for (int i = 0; i < 3; i++) {
    ranges[i] = (Range){local_new(writer, NAME_COUNTER, "n", type_scalar(&element_i64))->name, extents[i],
                        thin ? thin[i] : PICK(tiles)};
    windows[i] = FORMAT("%s:+%d", ranges[i].counter, ranges[i].step);
    heads[i] = FORMAT("%s in 0..%s step %d", ranges[i].counter, extents[i], ranges[i].step);
  }
  writer->locals.count--; // the last counter is not in scope yet
  Factors factors = factors_declare(writer, sum, extents, windows, thin != NULL);
  parallel_open(writer, ranges, 2, FORMAT("parallel %s, %s", heads[0], heads[1]));
  Type type = matrix(sum, ranges[0].step, ranges[1].step, false);
  const Name *sums = own_part_is_a_matrix(writer) && pick_percent(writer, 20)
                         ? NULL
                         : var_declare(writer, type, data_for(sum));
  const char *c = sums ? sums->name : buffer_new(writer, type, USE_ACCUMULATE, data_for(sum))->text;
  const char *clear = pick_percent(writer, 25) ? FORMAT(", clear_accum = %s == 0", ranges[2].counter) : "";
  line_write(writer, "for %s { gemm(%s, %s, %s%s%s); }", heads[2], factors.texts[0], factors.texts[1], c,
             options_pick(writer, sum, factors.is_transposed), clear);
  tiled_product_close(writer, sums, local_count);
  return true;
}

// The tiled loop of a 2:4 product, whose B may be thin or wide at run time.
bool tiled_sparse_product_write(Writer *writer) {
  static const int tiles[] = {1, 3, 8, 17, 32, 48, 130};
  static const int depths[] = {32, 64, 160, 24};
  if (writer->block_depth) return false;
  int local_count = writer->locals.count;
  const Element *sum = sum_element_pick(writer), *elements[2];
  factor_elements_pick(writer, sum, elements);
  Range ranges[2];
  for (int i = 0; i < 2; i++)
    ranges[i] = (Range){local_new(writer, NAME_COUNTER, "n", type_scalar(&element_i64))->name, i ? "N" : "M",
                        PICK(tiles)};
  const char *rows = FORMAT("%s:+%d", ranges[0].counter, ranges[0].step);
  const char *columns = FORMAT("%s:+%d", ranges[1].counter, ranges[1].step);
  const char *a = input_new(writer, elements[0], data_for(sum), "M, K * 4")->name;
  const char *e = input_new(writer, &element_u8, DATA_CODES, "M, K")->name;
  const char *b = input_new(writer, elements[1], data_for(sum), "K * 8, N")->name;
  parallel_open(writer, ranges, 2,
                FORMAT("parallel %s in 0..M step %d, %s in 0..N step %d", ranges[0].counter, ranges[0].step,
                       ranges[1].counter, ranges[1].step));
  const Name *sums = var_declare(writer, matrix(sum, ranges[0].step, ranges[1].step, false), data_for(sum));
  int depth = PICK(depths);
  line_write(
      writer,
      "for k in 0..K * 8 step %d { gemm_sp(%s[%s, k / 2:+%d], %s[%s, k / 8:+%d], %s[k:+%d, %s], %s%s); }",
      depth, a, rows, depth / 2, e, rows, depth / 8, b, depth, columns, sums->name,
      options_pick(writer, sum, (bool[]){false, false}));
  tiled_product_close(writer, sums, local_count);
  return true;
}

// Mostly the counter itself. The others make a nest harder to recognise, or no product at all.
static const char *nest_subscript(Writer *writer, const char *const *counters, int axis) {
  const char *counter = counters[axis];
  switch (choose_weighted(&writer->chooser, (int[]){76, 6, 6, 4, 4, 4}, 6)) {
  case 1: return FORMAT("%s * 2 - 1", counter);
  case 2: return FORMAT("%s + K %% 3", counter);
  case 3: return FORMAT("9 - %s", counter);
  case 4: return FORMAT("%s / 2", counter);
  case 5: return FORMAT("%s + %s", counter, counters[pick_below(writer, 3)]);
  default: return counter;
  }
}

static const char *nest_factor(Writer *writer, const Element *sum, const char *element,
                               int percent_computed) {
  if (!element_is_float(sum)) element = range_limit(writer, element);
  return FORMAT("(%s(%s)%s)", sum->name, element, pick_percent(writer, percent_computed) ? " + 1" : "");
}

// The sum is kept in a var, with work before and after it.
static void dot_nest_write(Writer *writer, const Element *sum, const char *const *loops, const char *c,
                           const char *product) {
  const char *first = pick_percent(writer, 50)   ? small_write(writer, type_scalar(sum))
                      : pick_percent(writer, 50) ? c
                                                 : "0";
  line_write(writer, "%s { %s { var sum: %s = %s; %s { sum += %s; } %s = %s; } }", loops[0], loops[1],
             sum->name, first, loops[2], product, c, pick_percent(writer, 40) ? "min(sum, 9) + 1" : "sum");
}

bool product_nest_write(Writer *writer) {
  static const char *const sizes[] = {"M", "N", "K"};
  static const char *const starts[] = {"0", "0", "0", "0", "1", "-1"};
  if (writer->loop_depth) return false;
  const Element *sum = sum_element_pick(writer);
  const char *counters[3];
  const char *extents[3];
  const char *subscripts[3];
  for (int i = 0; i < 3; i++) counters[i] = FORMAT("n%d", ++writer->name_count);
  for (int i = 0; i < 3; i++) {
    extents[i] = pick_percent(writer, 70) ? sizes[i] : FORMAT("%d", extent_pick(writer, 33));
    subscripts[i] = nest_subscript(writer, counters, i);
  }
  Factors factors = factors_declare(writer, sum, extents, subscripts, false);
  Type type = matrix(sum, 17, 17, false);
  const Name *base = pick_percent(writer, 25) ? var_declare(writer, type, data_for(sum))
                                              : buffer_new(writer, type, USE_ACCUMULATE, data_for(sum));
  bool is_dot = pick_percent(writer, 30);
  const char *column = is_dot ? counters[1] : nest_subscript(writer, counters, 1);
  const char *c =
      FORMAT("%s[%s]", base->name, pair_text(writer, counters[0], column, pick_percent(writer, 20)));
  const char *loops[3];
  bool has_parallel = base->root && pick_percent(writer, 30); // each row is its own
  for (int i = 0; i < 3; i++) {
    bool is_parallel = i == 0 && has_parallel;
    const char *end = pick_percent(writer, 15) ? size_pick(writer) : extents[i];
    loops[i] = FORMAT("%s %s in %s..%s", is_parallel ? "parallel" : "for", counters[i], PICK(starts), end);
  }
  int percent_computed = pick_percent(writer, 35) ? 80 : 0;
  const char *a = nest_factor(writer, sum, factors.texts[0], percent_computed);
  const char *product = FORMAT("%s * %s", a, nest_factor(writer, sum, factors.texts[1], percent_computed));
  if (is_dot) {
    if (has_parallel) writer->hidden = base->root; // a first value must not read another iteration's row
    dot_nest_write(writer, sum, loops, c, product);
    writer->hidden = NULL;
    return true;
  }
  int first = pick_below(writer, 3);
  int turn = 1 + pick_below(writer, 2);
  line_write(writer, "%s { %s { %s { %s += %s; } } }", loops[first], loops[(first + turn) % 3],
             loops[(first + 2 * turn) % 3], c, product);
  return true;
}
