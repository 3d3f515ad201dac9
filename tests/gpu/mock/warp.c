// shfl, ldmatrix and mma, written from the PTX manual and not from the compiler's table. Lane 4 g + t is
// thread t of group g.
#include "ptx.h"

#include <string.h>

enum { ROWS = 16, COLUMNS = 8, MOST_DEPTH = 64 };

static void shuffle(Thread *lanes, const Instruction *instruction) {
  if (!has(instruction, ".idx.") || (uint32_t)operand_value(lanes, instruction, 3) != LANES - 1 ||
      (uint32_t)operand_value(lanes, instruction, 4) != UINT32_MAX)
    mock_fail("unknown form of", instruction->text);
  uint64_t taken[LANES];
  for (int lane = 0; lane < LANES; lane++)
    taken[lane] = operand_value(&lanes[operand_value(&lanes[lane], instruction, 2) % LANES], instruction, 1);
  for (int lane = 0; lane < LANES; lane++) *result_place(&lanes[lane], instruction, 0) = taken[lane];
}

static void matrices_load(Thread *lanes, const Instruction *instruction) {
  uint16_t matrices[MOST_TERMS][8][8] = {{{0}}};
  int count = instruction->operands[0].count;
  bool transposes = has(instruction, ".trans.");
  for (int lane = 0; lane < 8 * count; lane++)
    memcpy(matrices[lane / 8][lane % 8],
           memory_at(&lanes[lane], &instruction->operands[1], true, sizeof matrices[0][0]),
           sizeof matrices[0][0]);
  for (int lane = 0; lane < LANES; lane++)
    for (int i = 0; i < count; i++) {
      int row = lane / 4, column = lane % 4 * 2;
      uint64_t low = transposes ? matrices[i][column][row] : matrices[i][row][column];
      uint64_t high = transposes ? matrices[i][column + 1][row] : matrices[i][row][column + 1];
      *result_place(&lanes[lane], instruction, i) = high << 16 | low;
    }
}

// Element `i` of a lane's fragment. Operand 1 is a, and 2 is b.
static double fragment_element(const Thread *lane, const Instruction *instruction, int operand, int i) {
  Kind kind = instruction->kinds[operand];
  int per_word = 32 / kind.bits;
  uint64_t bits = extended(kind, term_value(lane, instruction->operands[operand].terms[i / per_word]) >>
                                     i % per_word * kind.bits);
  return kind.bits == 16 ? number_of(kind, bits) : (double)(int64_t)bits;
}

// The column of the dense a at which kept value `kept` of a row belongs. The selector is 0.
static int sparse_column(const Thread *lanes, const Instruction *instruction, int row, int kept) {
  bool has_bytes = instruction->kinds[1].bits == 8;
  int thread = has_bytes ? row / 8 + kept / 16 * 2 : kept / 8;
  int bit = has_bytes ? kept % 16 * 2 : row / 8 * 16 + kept % 8 * 2;
  uint64_t codes = operand_value(&lanes[row % 8 * 4 + thread], instruction, 4), code = codes >> bit / 4 * 4;
  if ((code & 3) >= (code >> 2 & 3) || operand_value(lanes, instruction, 5))
    mock_fail("undefined metadata in", instruction->text);
  return kept / 2 * 4 + (int)(codes >> bit & 3);
}

static void multiply(Thread *lanes, const Instruction *instruction) {
  double a[ROWS][MOST_DEPTH] = {{0}}, b[MOST_DEPTH][COLUMNS] = {{0}};
  int per_word = 32 / instruction->kinds[1].bits;
  for (int lane = 0; lane < LANES; lane++) {
    int group = lane / 4, first = lane % 4 * per_word;
    for (int i = 0; i < instruction->operands[1].count * per_word; i++) {
      int word = i / per_word, row = group + word % 2 * 8,
          column = word / 2 * 4 * per_word + first + i % per_word;
      if (instruction->operand_count > 4) column = sparse_column(lanes, instruction, row, column);
      a[row][column] = fragment_element(&lanes[lane], instruction, 1, i);
    }
    for (int i = 0; i < instruction->operands[2].count * per_word; i++)
      b[i / per_word * 4 * per_word + first + i % per_word][group] =
          fragment_element(&lanes[lane], instruction, 2, i);
  }
  Kind kind = instruction->kinds[0];
  for (int lane = 0; lane < LANES; lane++) {
    uint64_t sums[MOST_TERMS];
    for (int i = 0; i < MOST_TERMS; i++) {
      double sum = 0;
      for (int k = 0; k < MOST_DEPTH; k++) sum += a[lane / 4 + i / 2 * 8][k] * b[k][lane % 4 * 2 + i % 2];
      uint64_t c = term_value(&lanes[lane], instruction->operands[3].terms[i]);
      sums[i] = kind.letter == 'f' ? bits_of(kind, number_of(kind, c) + sum) : c + (uint64_t)(int64_t)sum;
    }
    for (int i = 0; i < MOST_TERMS; i++) *result_place(&lanes[lane], instruction, i) = sums[i];
  }
}

void warp_step(Thread *lanes, const Instruction *instruction) {
  char first = instruction->text[0];
  (first == 's' ? shuffle : first == 'l' ? matrices_load : multiply)(lanes, instruction);
}
