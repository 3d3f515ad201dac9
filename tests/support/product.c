// Integers are random over their whole range, and the first rows and columns hold nothing but the extremes,
// which is what an instruction that saturates gets wrong. Floats are whole numbers small enough that every
// sum is exact in any order, so they too are compared bit for bit.
#include "support/product.h"

enum { MAX_ELEMENTS = 1 << 15, MARGIN = 64, MARGIN_BYTE = 0xA5, FLOAT_LIMIT = 127, B_LIMIT = 64 };

static const struct {
  int64_t low, high;
  int bytes, fraction_bits; // an integer has no fraction
} types[] = {
    [OF_u8] = {0, UINT8_MAX, 1, 0},
    [OF_i8] = {INT8_MIN, INT8_MAX, 1, 0},
    [OF_i16] = {INT16_MIN, INT16_MAX, 2, 0},
    [OF_i32] = {INT32_MIN, INT32_MAX, 4, 0},
    [OF_i64] = {INT64_MIN, INT64_MAX, 8, 0},
    [OF_f16] = {-FLOAT_LIMIT, FLOAT_LIMIT, 2, 10},
    [OF_bf16] = {-FLOAT_LIMIT, FLOAT_LIMIT, 2, 7},
    [OF_f32] = {-FLOAT_LIMIT, FLOAT_LIMIT, 4, 23},
    [OF_f64] = {-FLOAT_LIMIT, FLOAT_LIMIT, 8, 52},
};

// The values of A, B and C, and the same as a kernel takes them. Sums wrap, as the language's do.
static uint64_t values[3][MAX_ELEMENTS];
static _Alignas(uint64_t) uint8_t memory[3][MARGIN + MAX_ELEMENTS * sizeof(uint64_t) + MARGIN];

static uint64_t encode(MatrixType type, uint64_t value) {
  int fraction_bits = types[type].fraction_bits;
  if (!fraction_bits || !value) return value;
  int sign_bit = 8 * types[type].bytes - 1;
  uint64_t is_negative = value >> 63;
  uint64_t magnitude = is_negative ? -value : value;
  int exponent = 63 - __builtin_clzll(magnitude);
  uint64_t bias = (UINT64_C(1) << (sign_bit - fraction_bits - 1)) - 1;
  uint64_t fraction = (magnitude ^ UINT64_C(1) << exponent) << (fraction_bits - exponent);
  return is_negative << sign_bit | (bias + exponent) << fraction_bits | fraction;
}

static uint64_t random_between(uint64_t *state, int64_t low, int64_t high) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  uint64_t bits = *state ^ *state >> 32;
  uint64_t count = (uint64_t)high - (uint64_t)low + 1;
  return (uint64_t)low + (count ? bits % count : bits);
}

// Fills `lines` rows of A or C, or columns of B, each `length` long.
static Matrix fill(const ProductCase *product, int which, int64_t lines, int64_t length) {
  MatrixType type = product->types[which];
  bool is_limited = which == 1 && (product->flags & PRODUCT_LIMITS_B);
  bool is_across = which == 1 && !(product->flags & PRODUCT_TRANSPOSES_B);
  int64_t low = is_limited && types[type].low < 0 ? -B_LIMIT : types[type].low;
  int64_t high = is_limited ? B_LIMIT : types[type].high;
  if (type == OF_i8 && (product->flags & PRODUCT_AVOIDS_SIGN)) low = 0;
  int bytes = types[type].bytes;
  uint8_t *data = memory[which] + MARGIN;
  uint64_t state = (uint64_t)(lines * 1000 + length) * 3 + which;
  for (int64_t line = 0; line < lines; line++) {
    for (int64_t i = 0; i < length; i++) {
      uint64_t value = line < 2 ? (uint64_t)(line ? low : high) : random_between(&state, low, high);
      values[which][line * length + i] = value;
      uint64_t bits = encode(type, value);
      int64_t place = is_across ? i * lines + line : line * length + i;
      for (int byte = 0; byte < bytes; byte++) data[place * bytes + byte] = (uint8_t)(bits >> 8 * byte);
    }
  }
  size_t size = (size_t)(lines * length * bytes);
  for (int i = 0; i < MARGIN; i++) memory[which][i] = data[size + i] = MARGIN_BYTE;
  return (Matrix){data, size};
}

// Drops two of each four values of A, keeps the rest at the front of its memory, and returns their codes.
static Matrix thin_out(const ProductCase *product, ProductSizes sizes, Matrix *a) {
  static const uint8_t legal[] = {0x4, 0x8, 0xC, 0x9, 0xD, 0xE};
  static uint8_t codes[MAX_ELEMENTS / 4];
  int bytes = types[product->types[0]].bytes;
  int64_t row_bytes = (sizes.k + 7) / 8, groups = sizes.k / 4;
  uint8_t *data = a->data;
  uint64_t state = (uint64_t)sizes.k;
  for (int64_t group = 0; group < sizes.m * groups; group++) {
    int code = legal[random_between(&state, 0, sizeof legal - 1)];
    uint8_t *pair = &codes[group / groups * row_bytes + group % groups / 2];
    *pair = (uint8_t)(group % groups % 2 ? *pair | code << 4 : code);
    for (int position = 0; position < 4; position++) {
      bool is_second = position == code >> 2, is_kept = is_second || position == (code & 3);
      if (!is_kept) values[0][4 * group + position] = 0;
      for (int byte = 0; is_kept && byte < bytes; byte++)
        data[(2 * group + is_second) * bytes + byte] = data[(4 * group + position) * bytes + byte];
    }
  }
  a->bytes /= 2;
  return (Matrix){codes, (size_t)(sizes.m * row_bytes)};
}

static bool element_is_right(const ProductCase *product, ProductSizes sizes, int64_t row, int64_t column) {
  int64_t place = row * sizes.n + column;
  uint64_t sum = product->flags & PRODUCT_ACCUMULATES ? values[2][place] : 0;
  for (int64_t k = 0; k < sizes.k; k++) sum += values[0][row * sizes.k + k] * values[1][column * sizes.k + k];
  uint64_t bits = encode(product->types[2], sum);
  int bytes = types[product->types[2]].bytes;
  for (int byte = 0; byte < bytes; byte++)
    if (memory[2][MARGIN + place * bytes + byte] != (uint8_t)(bits >> 8 * byte)) return false;
  return true;
}

const char *product_check(const ProductCase *product, ProductSizes sizes) {
  if (product->flags & PRODUCT_IS_SPARSE) sizes.k = (sizes.k + 3) / 4 * 4;
  if (sizes.m * sizes.k > MAX_ELEMENTS || sizes.n * sizes.k > MAX_ELEMENTS ||
      sizes.m * sizes.n > MAX_ELEMENTS)
    return "the sizes are too large for the checker";
  Matrix matrices[] = {fill(product, 0, sizes.m, sizes.k),
                       fill(product, 1, sizes.n, sizes.k),
                       fill(product, 2, sizes.m, sizes.n),
                       {0}};
  if (product->flags & PRODUCT_IS_SPARSE) matrices[3] = thin_out(product, sizes, &matrices[0]);
  if (!product->run(product->kernel, sizes, matrices)) return "the call failed";
  for (int i = 0; i < MARGIN; i++)
    if (memory[2][i] != MARGIN_BYTE || memory[2][MARGIN + matrices[2].bytes + i] != MARGIN_BYTE)
      return "memory beside C was written";
  for (int64_t row = 0; row < sizes.m; row++)
    for (int64_t column = 0; column < sizes.n; column++)
      if (!element_is_right(product, sizes, row, column)) return "an element is wrong";
  return NULL;
}
