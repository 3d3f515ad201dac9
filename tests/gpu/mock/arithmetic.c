// The instructions from registers to registers. A result is stored extended by its own type, and every reader
// cuts and extends it by the type that it reads.
#include "ptx.h"

#include <math.h>
#include <string.h>

bool has(const Instruction *instruction, const char *modifier) {
  return strstr(instruction->text, modifier) != NULL;
}

uint64_t extended(Kind kind, uint64_t bits) {
  int spare = 64 - kind.bits;
  return kind.letter == 's' ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}

typedef union Float {
  uint64_t bits;
  _Float16 half;
  float single;
  double whole;
} Float;

double number_of(Kind kind, uint64_t bits) {
  Float value = {kind.letter == 'h' ? bits << 16 : bits};
  if (kind.letter == 'h' || kind.bits == 32) return value.single;
  return kind.bits == 16 ? (double)value.half : value.whole;
}

uint64_t bits_of(Kind kind, long double number) {
  Float value = {0};
  if (kind.bits == 16) value.half = (_Float16)(double)number;
  if (kind.bits == 32) value.single = (float)number;
  if (kind.bits == 64) value.whole = (double)number;
  return value.bits;
}

// The operands after the first, as integers and as floats of the instruction's type.
typedef struct Inputs {
  const Instruction *instruction;
  Kind kind;
  uint64_t a, b, c, raw[MOST_OPERANDS];
  double x, y, z;
} Inputs;

static bool is_less(const Inputs *in, uint64_t a, uint64_t b) {
  return in->kind.letter == 's' ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t product(const Inputs *in) {
  bool is_signed = in->kind.letter == 's';
  unsigned __int128 whole = is_signed ? (unsigned __int128)((__int128)(int64_t)in->a * (int64_t)in->b)
                                      : (unsigned __int128)in->a * in->b;
  return (uint64_t)(has(in->instruction, ".hi.") ? whole >> in->kind.bits : whole);
}

static uint64_t quotient(const Inputs *in) {
  if (in->kind.letter != 's') return in->b ? in->a / in->b : 0;
  return in->b ? (uint64_t)((__int128)(int64_t)in->a / (int64_t)in->b) : 0;
}

static uint64_t shifted_right(const Inputs *in) {
  uint32_t count = (uint32_t)in->raw[2];
  if (in->kind.letter == 's') return (uint64_t)((int64_t)in->a >> (count < 63 ? count : 63));
  return count < 64 ? in->a >> count : 0;
}

static uint64_t funnel_shifted(const Inputs *in) {
  uint64_t count = has(in->instruction, ".wrap.") ? in->c % 32
                   : in->c < 32                   ? in->c
                                                  : 32,
           pair = in->b << 32 | in->a;
  return has(in->instruction, ".l.") ? pair << count >> 32 : pair >> count;
}

static uint64_t field_extracted(const Inputs *in) {
  int length = (int)(in->c & 255);
  return length ? extended((Kind){in->kind.letter, length, 1}, shifted_right(in)) : 0;
}

static uint64_t field_inserted(const Inputs *in) {
  uint64_t mask = ((UINT64_C(1) << (in->raw[4] & 63)) - 1) << in->c;
  return (in->b & ~mask) | (in->a << in->c & mask);
}

static uint64_t permuted(const Inputs *in) {
  uint64_t result = 0, pair = in->b << 32 | in->a;
  for (int i = 0; i < 4; i++) {
    uint64_t selector = in->c >> 4 * i, byte = pair >> 8 * (selector & 7) & 255;
    result |= (selector & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
  }
  return result;
}

static uint64_t compared(const Inputs *in) {
  const char *how = in->instruction->text + strlen("setp.");
  bool is_float = in->kind.letter == 'f';
  if (is_float && (isnan(in->x) || isnan(in->y))) return how[2] == 'u' || how[1] == 'a';
  bool less = is_float ? in->x < in->y : is_less(in, in->a, in->b),
       same = is_float ? in->x == in->y : in->a == in->b;
  switch (how[0]) {
  case 'e': return same;
  case 'n': return how[1] == 'e' ? !same : how[1] == 'u';
  case 'l': return less || (same && strchr("es", how[1]));
  default: return !less && (!same || strchr("es", how[1]));
  }
}

static double extreme(const Inputs *in, double number) {
  return has(in->instruction, ".NaN.") && (isnan(in->x) || isnan(in->y)) ? NAN : number;
}

static uint64_t converted(const Inputs *in) {
  const Instruction *instruction = in->instruction;
  Kind to = instruction->kinds[0], from = in->kind;
  if (to.letter != 'f' && from.letter != 'f') return in->a;
  long double number = from.letter == 'f'   ? (long double)in->x
                       : from.letter == 's' ? (long double)(int64_t)in->a
                                            : (long double)in->a;
  if (has(instruction, ".rzi.")) number = truncl(number);
  if (has(instruction, ".rmi.")) number = floorl(number);
  if (has(instruction, ".rpi.")) number = ceill(number);
  if (has(instruction, ".rni.")) number = nearbyintl(number);
  if (to.letter == 'f')
    return to.parts == 2 ? bits_of(to, number) << 16 | bits_of(to, in->y) : bits_of(to, number);
  long double limit = ldexpl(1, to.bits - (to.letter == 's'));
  number = isnan(number) ? 0 : fminl(fmaxl(number, to.letter == 's' ? -limit : 0), limit - 1);
  return number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
}

static Inputs inputs_of(const Thread *thread, const Instruction *instruction, int part) {
  Inputs in = {.instruction = instruction, .kind = instruction->kinds[instruction->kind_count - 1]};
  for (int i = 1; i < instruction->operand_count; i++)
    in.raw[i] = operand_value(thread, instruction, i) >> part * in.kind.bits;
  in.a = extended(in.kind, in.raw[1]);
  in.b = extended(in.kind, in.raw[2]);
  in.c = extended(in.kind, in.raw[3]);
  if (in.kind.letter != 'f') return in;
  in.x = number_of(in.kind, in.a);
  in.y = number_of(in.kind, in.b);
  in.z = number_of(in.kind, in.c);
  return in;
}

static void compute(Thread *thread, const Instruction *instruction, uint64_t (*function)(const Inputs *)) {
  Kind kind = instruction->kinds[0];
  Inputs in = inputs_of(thread, instruction, 0);
  uint64_t result = function(&in);
  if (in.kind.parts == 2) {
    in = inputs_of(thread, instruction, 1);
    result = (result & UINT16_MAX) | function(&in) << 16;
  }
  if (kind.parts == 2 || (instruction->text[0] == 'm' && has(instruction, ".wide."))) kind.bits *= 2;
  *result_place(thread, instruction, 0) = extended(kind, result);
}

// Each opcode, with its result for integers and bits, and for floats.
#define FLOAT(number) bits_of(in->kind, (number))
#define OPCODES(X)                                                                                           \
  X(add, in->a + in->b, FLOAT(in->x + in->y))                                                                \
  X(sub, in->a - in->b, FLOAT(in->x - in->y))                                                                \
  X(mul, product(in), FLOAT(in->x * in->y))                                                                  \
  X(mad, product(in) + in->raw[3], 0)                                                                        \
  X(fma, 0,                                                                                                  \
    FLOAT(in->kind.bits == 32 ? fmaf((float)in->x, (float)in->y, (float)in->z) : fma(in->x, in->y, in->z)))  \
  X(div, quotient(in), FLOAT(in->x / in->y))                                                                 \
  X(rem, in->a - quotient(in) * in->b, 0)                                                                    \
  X(rcp, 0, FLOAT(1 / in->x))                                                                                \
  X(sqrt, 0, FLOAT(sqrt(in->x)))                                                                             \
  X(neg, -in->a, in->a ^ UINT64_C(1) << (in->kind.bits - 1))                                                 \
  X(abs, is_less(in, in->a, 0) ? -in->a : in->a, in->a & ~(UINT64_C(1) << (in->kind.bits - 1)))              \
  X(copysign, 0, FLOAT(copysign(in->y, in->x)))                                                              \
  X(min, is_less(in, in->a, in->b) ? in->a : in->b, FLOAT(extreme(in, fmin(in->x, in->y))))                  \
  X(max, is_less(in, in->a, in->b) ? in->b : in->a, FLOAT(extreme(in, fmax(in->x, in->y))))                  \
  X(and, (in->a & in->b), 0)                                                                                 \
  X(or, in->a | in->b, 0)                                                                                    \
  X(xor, in->a ^ in->b, 0)                                                                                   \
  X(not, ~in->a, 0)                                                                                          \
  X(shl, (uint32_t)in->raw[2] < 64 ? in->a << (uint32_t)in->raw[2] : 0, 0)                                   \
  X(shr, shifted_right(in), 0)                                                                               \
  X(shf, funnel_shifted(in), 0)                                                                              \
  X(bfe, field_extracted(in), 0)                                                                             \
  X(bfi, field_inserted(in), 0)                                                                              \
  X(prmt, permuted(in), 0)                                                                                   \
  X(setp, compared(in), compared(in))                                                                        \
  X(selp, in->raw[3] & 1 ? in->a : in->b, in->raw[3] & 1 ? in->a : in->b)                                    \
  X(cvt, converted(in), converted(in))

#define DEFINE(name, on_integers, on_floats)                                                                 \
  static uint64_t name##_of_integers(const Inputs *in) {                                                     \
    (void)in;                                                                                                \
    return (on_integers);                                                                                    \
  }                                                                                                          \
  static uint64_t name##_of_floats(const Inputs *in) {                                                       \
    (void)in;                                                                                                \
    return (on_floats);                                                                                      \
  }                                                                                                          \
  static void name##_run(Thread *thread, const Instruction *instruction) {                                   \
    compute(thread, instruction,                                                                             \
            instruction->kinds[0].letter == 'f' ? name##_of_floats : name##_of_integers);                    \
  }
OPCODES(DEFINE)

Action *arithmetic_action(const Instruction *instruction) {
#define ROW(name, on_integers, on_floats) {#name ".", name##_run},
  static const struct {
    const char *prefix;
    Action *action;
  } rows[] = {OPCODES(ROW)};
  // These would give other values than the language promises.
  if (has(instruction, ".approx.") || has(instruction, ".ftz.") || has(instruction, ".full.") ||
      has(instruction, ".cc."))
    return NULL;
  for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
    if (strncmp(instruction->text, rows[i].prefix, strlen(rows[i].prefix)) == 0) return rows[i].action;
  return NULL;
}
