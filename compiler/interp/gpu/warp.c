// What the lanes of a warp do together. For a product, their fragments are put together into matrices, as the
// table says that they lie, and multiplied as a `gemm` is.
#include "interp/gpu/block.h"

#include "ir/intrinsic.h"

static void exchange_run(const ThreadBlock *block, const Thread *lanes, const Op *op) {
  for (int lane = 0; lane < WARP_LANES; lane++) {
    uint64_t source = *thread_slots(block, &lanes[lane], op->operands[1]) % WARP_LANES;
    *thread_slots(block, &lanes[lane], op) = *thread_slots(block, &lanes[source], op->operands[0]);
  }
}

static void matrix_read_run(const ThreadBlock *block, const Thread *lanes, const Op *op) {
  enum { WORDS_PER_ROW = 4 };
  Machine *machine = block->machine;
  for (int64_t matrix = 0; matrix < type_count(op->type); matrix++) {
    const unsigned char *rows[MATRIX_ROWS];
    for (int row = 0; row < MATRIX_ROWS; row++) {
      const Thread *naming = &lanes[matrix * MATRIX_ROWS + row];
      Pointer pointer = thread_place(block, naming, op, 0);
      if (pointer.storage != machine->task_frame) machine_fault(machine, op, "it must read shared memory");
      rows[row] = aligned_address(machine, op, pointer, MATRIX_ROW_BYTES);
      if (!rows[row]) return;
      machine->thread = SEVERAL_THREADS;
      race_check(machine, op, pointer, MATRIX_ROW_BYTES, false);
    }
    for (int lane = 0; lane < WARP_LANES; lane++) {
      uint64_t word = 0;
      for (size_t half = 0; half < 2; half++) {
        size_t down = (size_t)lane / WORDS_PER_ROW, across = (size_t)lane % WORDS_PER_ROW * 2 + half;
        const unsigned char *address =
            op->as.is_transposed ? rows[across] + 2 * down : rows[down] + 2 * across;
        word |= memory_read(address, &element_u16) << half * element_u16.bits;
      }
      thread_slots(block, &lanes[lane], op)[matrix] = word;
    }
  }
}

// An entry as one product of whole matrices. An operation's id is the number of its fragment.
typedef struct Whole {
  Op gemm, matrices[FRAGMENT_COUNT];
  Op *operands[OPERAND_CODES + 1];
  Value values[FRAGMENT_COUNT];
  int64_t registers[FRAGMENT_COUNT]; // in each lane
  int *indices[FRAGMENT_COUNT];      // by lane and register: the row-major position in the matrix
} Whole;

static void matrix_prepare(Arena *arena, Whole *whole, const Intrinsic *entry, int fragment) {
  const Distribution *held = &entry->fragments[fragment];
  int64_t extents[] = {distribution_extent(held, 0), distribution_extent(held, 1)};
  int64_t registers = whole->registers[fragment] = distribution_holders(held, HOLDER_REGISTER);
  whole->matrices[fragment] =
      (Op){.id = fragment,
           .type = type_shaped(TYPE_VALUE, intrinsic_fragment_element(entry, fragment), 2, extents)};
  whole->operands[fragment == FRAGMENT_CODES ? OPERAND_CODES : fragment] = &whole->matrices[fragment];
  whole->values[fragment].elements = ARENA_ARRAY(arena, uint64_t, extents[0] * extents[1]);
  whole->indices[fragment] = ARENA_ARRAY(arena, int, WARP_LANES *registers);
  for (int64_t i = 0; i < WARP_LANES * registers; i++) {
    int64_t position[MAX_RANK];
    distribution_position(held, (Owner){{[HOLDER_LANE] = i / registers, [HOLDER_REGISTER] = i % registers}},
                          position);
    whole->indices[fragment][i] = (int)(position[0] * extents[1] + position[1]);
  }
}

static Whole *whole_of(ThreadBlock *block, const Intrinsic *entry) {
  void **slot = map_slot(block->arena, &block->products, (const void *)&entry, sizeof(Intrinsic *));
  if (*slot) return *slot;
  Whole *whole = *slot = ARENA_NEW(block->arena, Whole);
  whole->gemm = (Op){.code = entry->is_sparse ? OP_GEMM_SP : OP_GEMM, .operands = whole->operands};
  for (int i = 0; i < intrinsic_fragment_count(entry); i++) matrix_prepare(block->arena, whole, entry, i);
  return whole;
}

// Writes the matrix, or with `compares` says whether it is already so.
static bool matrix_gather(const ThreadBlock *block, const Thread *lanes, Whole *whole, int fragment,
                          bool compares) {
  const Op *operand = lanes->at->operands[fragment];
  int bits = whole->matrices[fragment].type.element->bits;
  uint64_t mask = UINT64_MAX >> (element_u64.bits - bits);
  int64_t words = type_count(operand->type);
  const int *index = whole->indices[fragment];
  for (int lane = 0; lane < WARP_LANES; lane++)
    for (int64_t word = 0; word < words; word++)
      for (int shift = 0; shift < operand->type.element->bits; shift += bits) {
        uint64_t value = thread_slots(block, &lanes[lane], operand)[word] >> shift & mask;
        uint64_t *element = &whole->values[fragment].elements[*index++];
        if (compares && *element != value) return false;
        *element = value;
      }
  return true;
}

static bool codes_are_legal(const Whole *whole) {
  for (int64_t i = 0; i < type_count(whole->matrices[FRAGMENT_CODES].type); i++)
    for (int shift = 0; shift < CODE_DEPTH; shift += GROUP_DEPTH) {
      uint64_t code = whole->values[FRAGMENT_CODES].elements[i] >> shift;
      if (code % GROUP_DEPTH >= (code >> POSITION_BITS) % GROUP_DEPTH) return false;
    }
  return true;
}

static void product_run(ThreadBlock *block, const Thread *lanes, const Op *op) {
  Machine *machine = block->machine;
  const Intrinsic *entry = op->as.entry.intrinsic;
  Whole *whole = whole_of(block, entry);
  for (int i = 0; i < op->operand_count; i++) {
    matrix_gather(block, lanes, whole, i, false);
    if (distribution_extent(&entry->fragments[i], AXIS_REPLICATED) > 1 &&
        !matrix_gather(block, lanes, whole, i, true))
      machine_fault(machine, op, "lanes that must hold the same element do not");
  }
  if (entry->is_sparse && !codes_are_legal(whole))
    machine_fault(machine, op, "a code's positions do not rise");

  Value *own = machine->values;
  machine->values = whole->values;
  interp_product(machine, &whole->gemm, whole->values[ROLE_C].elements);
  machine->values = own;
  const int *index = whole->indices[ROLE_C];
  for (int lane = 0; lane < WARP_LANES; lane++)
    for (int64_t reg = 0; reg < whole->registers[ROLE_C]; reg++)
      thread_slots(block, &lanes[lane], op)[reg] = whole->values[ROLE_C].elements[*index++];
}

void warp_run_op(ThreadBlock *block, const Thread *lanes) {
  const Op *op = lanes->at;
  if (op->code == OP_EXCHANGE)
    exchange_run(block, lanes, op);
  else if (op->code == OP_MATRIX_READ)
    matrix_read_run(block, lanes, op);
  else
    product_run(block, lanes, op);
}
