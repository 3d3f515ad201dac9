// A step of the inner loop holds a row of b's fragments, and passes a's over them one at a time. Every
// block that fits the registers is priced by a small model of that loop, edges included.
#include "lower/register_block.h"

#include "support/integers.h"

#include <math.h>

enum {
  MAX_COLUMNS = 16,
  LATENCY = 4, // cycles; with too few accumulators to fill them, each instruction waits for the one before it
};

// The cycles that a fragment's load adds, as a share of an instruction's. b comes from further away.
static const double cost_of_a = 0.1;
static const double cost_of_b = 0.21;
static const double shortest_issue = 0.5; // cycles

static int fragment_registers(const Target *target, const Intrinsic *intrinsic, Role role) {
  const IntrinsicOperand *operand = &intrinsic->operands[role];
  int64_t bytes = distribution_holders(&operand->layout, HOLDER_LANE) * element_bytes(operand->element);
  return intrinsic->registers ? 1 : (int)int_ceil_div(bytes, target->vector_bytes);
}

int register_block_registers(const Target *target, const Intrinsic *intrinsic, RegisterBlock block) {
  return block.rows * block.columns * fragment_registers(target, intrinsic, ROLE_C) +
         block.columns * fragment_registers(target, intrinsic, ROLE_B) +
         fragment_registers(target, intrinsic, ROLE_A) + intrinsic->temporaries;
}

// What is left at an edge is done in blocks whose sides are powers of two.
static int64_t pieces(int64_t extent, int side) {
  return extent / side + __builtin_popcountll((uint64_t)(extent % side));
}

static double block_cost(const Intrinsic *intrinsic, RegisterBlock block, int64_t rows, int64_t columns) {
  double row_pieces = (double)pieces(rows, block.rows);
  double column_pieces = (double)pieces(columns, block.columns);
  double issue = (double)(rows * columns);
  double waiting = row_pieces * column_pieces * LATENCY / fmax(intrinsic->cycles, shortest_issue);
  return (issue > waiting ? issue : waiting) + cost_of_a * (double)rows * column_pieces +
         cost_of_b * (double)columns * row_pieces;
}

static RegisterBlock cheapest_block(const Target *target, const Intrinsic *intrinsic, RegisterBlock most,
                                    int64_t rows, int64_t columns) {
  int registers = intrinsic->registers ? intrinsic->registers : target->vector_registers;
  RegisterBlock best = {1, 1};
  for (RegisterBlock block = {1, 1}; block.columns <= int_min(most.columns, columns); block.columns++)
    for (block.rows = 1; block.rows <= int_min(most.rows, rows); block.rows++)
      if (register_block_registers(target, intrinsic, block) <= registers &&
          block_cost(intrinsic, block, rows, columns) < block_cost(intrinsic, best, rows, columns))
        best = block;
  return best;
}

RegisterBlock register_block_choose(const Target *target, const Intrinsic *intrinsic, Policy policy,
                                    int64_t rows, int64_t columns) {
  RegisterBlock most = {MAX_BLOCK_ROWS, MAX_COLUMNS};
  RegisterBlock square = cheapest_block(target, intrinsic, most, rows, columns);
  if (policy == POLICY_SQUARE) return square;
  // The other policies halve one side of the square block, and the other side grows into the room.
  if (policy == POLICY_FULL_ROW)
    most.rows = (int)int_max(square.rows / 2, 1);
  else
    most.columns = (int)int_max(square.columns / 2, 1);
  return cheapest_block(target, intrinsic, most, rows, columns);
}
