// Blocks, control and memory. Every access must be aligned to its size, and inside an allocation or the
// shared memory that the launch asked for. Copies finish at once: the compiler's own simulation is what tests
// their order.
#include "ptx.h"

#include <stdlib.h>
#include <string.h>

static bool is_within(uint64_t address, size_t bytes, uint64_t start, size_t size) {
  return address - start <= size && bytes <= size - (address - start);
}

static bool is_variable(const Module *module, uint64_t address, size_t bytes) {
  for (int i = 0; i < module->name_count; i++)
    if (is_within(address, bytes, module->names[i].value, module->names[i].bytes)) return true;
  return false;
}

static unsigned char *pointer_to(uint64_t address) {
  unsigned char *pointer = NULL;
  memcpy((void *)&pointer, &address, sizeof address);
  return pointer;
}

unsigned char *memory_at(const Thread *thread, const Operand *address, bool is_shared, size_t bytes) {
  uint64_t at = term_value(thread, address->terms[0]);
  const char *opcode = thread->module->instructions[thread->at].text;
  if (at % bytes) mock_fail("an address is not aligned in", opcode);
  if (is_shared ? !is_within((uint32_t)at, bytes, SHARED_BASE, thread->shared_bytes)
                : !memory_is_allocated(at, bytes) && !is_variable(thread->module, at, bytes))
    mock_fail("an address is outside its memory in", opcode);
  return is_shared ? thread->shared + ((uint32_t)at - SHARED_BASE) : pointer_to(at);
}

// A generic address may be in either space.
static unsigned char *access_at(const Thread *thread, const Instruction *instruction, int operand,
                                size_t bytes) {
  uint64_t at = operand_value(thread, instruction, operand);
  bool is_generic_shared = !has(instruction, ".global.") &&
                           is_within(at, bytes, (uintptr_t)thread->shared, thread->shared_bytes) &&
                           at % bytes == 0;
  if (has(instruction, ".param.") || is_generic_shared) return pointer_to(at);
  return memory_at(thread, &instruction->operands[operand], has(instruction, ".shared."), bytes);
}

static uint64_t memory_read(const unsigned char *address, Kind kind) {
  uint64_t bits = 0;
  memcpy(&bits, address, (size_t)kind.bits / 8);
  return extended(kind, bits);
}

static void load(Thread *thread, const Instruction *instruction) {
  size_t size = (size_t)instruction->kinds[0].bits / 8, count = (size_t)instruction->operands[0].count;
  const unsigned char *address = access_at(thread, instruction, 1, size * count);
  for (size_t i = 0; i < count; i++)
    *result_place(thread, instruction, (int)i) = memory_read(address + i * size, instruction->kinds[0]);
}

static void store(Thread *thread, const Instruction *instruction) {
  size_t size = (size_t)instruction->kinds[0].bits / 8, count = (size_t)instruction->operands[1].count;
  unsigned char *address = access_at(thread, instruction, 0, size * count);
  for (size_t i = 0; i < count; i++) {
    uint64_t bits = term_value(thread, instruction->operands[1].terms[i]);
    memcpy(address + i * size, &bits, size);
  }
}

static void atomic(Thread *thread, const Instruction *instruction) {
  Kind kind = instruction->kinds[0];
  unsigned char *address = access_at(thread, instruction, 1, (size_t)kind.bits / 8);
  uint64_t old = memory_read(address, kind), given = extended(kind, operand_value(thread, instruction, 2)),
           next = old + given;
  if (has(instruction, ".cas."))
    next = old == given ? operand_value(thread, instruction, 3) : old;
  else if (!has(instruction, ".add."))
    mock_fail("unknown instruction", instruction->text);
  else if (kind.letter == 'f')
    next = bits_of(kind, number_of(kind, old) + number_of(kind, given));
  memcpy(address, &next, (size_t)kind.bits / 8);
  *result_place(thread, instruction, 0) = old;
}

static void copy(Thread *thread, const Instruction *instruction) {
  size_t bytes = operand_value(thread, instruction, 2);
  memcpy(memory_at(thread, &instruction->operands[0], true, bytes),
         memory_at(thread, &instruction->operands[1], false, bytes), bytes);
}

// A list on either side packs or unpacks.
static void move(Thread *thread, const Instruction *instruction) {
  const Operand *from = &instruction->operands[1];
  Kind part = {'b', instruction->kinds[0].bits / from->count, 1};
  uint64_t bits = 0;
  for (int i = 0; i < from->count; i++)
    bits |= extended(part, term_value(thread, from->terms[i])) << i * part.bits;
  part.bits = instruction->kinds[0].bits / instruction->operands[0].count;
  for (int i = 0; i < instruction->operands[0].count; i++)
    *result_place(thread, instruction, i) = extended(part, bits >> i * part.bits);
}

static void convert_address(Thread *thread, const Instruction *instruction) {
  uint64_t shift = has(instruction, ".shared.") ? (uintptr_t)thread->shared - SHARED_BASE : 0;
  *result_place(thread, instruction, 0) =
      operand_value(thread, instruction, 1) + (has(instruction, ".to.") ? -shift : shift);
}

static void branch(Thread *thread, const Instruction *instruction) {
  thread->at = (int)operand_value(thread, instruction, 0) - 1;
}

static void leave(Thread *thread, const Instruction *instruction) {
  (void)instruction;
  thread->at = -2;
}

static void pass(Thread *thread, const Instruction *instruction) {
  (void)thread, (void)instruction;
}

static void await_warp(Thread *thread, const Instruction *instruction) {
  (void)thread;
  mock_fail("one lane cannot run", instruction->text);
}

static Action *action_of(const Instruction *instruction) {
  static const struct {
    const char *prefix;
    Action *action;
  } rows[] = {{"ld.", load},
              {"st.", store},
              {"atom.", atomic},
              {"cp.async.cg.", copy},
              {"cp.async.ca.", copy},
              {"cp.async.", pass},
              {"mov.", move},
              {"cvta.", convert_address},
              {"bra.", branch},
              {"ret.", leave},
              {"bar.", await_warp},
              {"shfl.", await_warp},
              {"ldmatrix.", await_warp},
              {"mma.", await_warp}};
  for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
    if (strncmp(instruction->text, rows[i].prefix, strlen(rows[i].prefix)) == 0) return rows[i].action;
  Action *action = arithmetic_action(instruction);
  if (!action) mock_fail("unknown instruction", instruction->text);
  return action;
}

static void thread_run(Thread *thread) {
  for (; thread->at >= 0; thread->at++) {
    Instruction *instruction = &thread->module->instructions[thread->at];
    if (instruction->guard && (bool)(thread->values[instruction->guard] & 1) == instruction->is_negated)
      continue;
    if (!instruction->action) instruction->action = action_of(instruction);
    if (instruction->action == await_warp) return;
    instruction->action(thread, instruction);
  }
}

static void expect_together(const Thread *threads, unsigned count) {
  for (unsigned i = 1; i < count; i++)
    if (threads[i].at != threads[0].at) mock_fail("threads have parted", "");
}

static void warp_run(Thread *lanes) {
  while (true) {
    for (int lane = 0; lane < LANES; lane++) thread_run(&lanes[lane]);
    expect_together(lanes, LANES);
    if (lanes->at < 0 || lanes->module->instructions[lanes->at].text[0] == 'b') return;
    warp_step(lanes, &lanes->module->instructions[lanes->at]);
    for (int lane = 0; lane < LANES; lane++) lanes[lane].at++;
  }
}

static void block_run(Thread *threads, unsigned count) {
  while (true) {
    for (unsigned first = 0; first < count; first += LANES) warp_run(&threads[first]);
    expect_together(threads, count);
    if (threads->at < 0) return;
    for (unsigned i = 0; i < count; i++) threads[i].at++;
  }
}

void entry_run(const Entry *entry, unsigned blocks, unsigned count, unsigned shared_bytes, void **arguments) {
  Module *module = entry->module;
  int thread_name = module_name(module, "%tid.x"), block_name = module_name(module, "%ctaid.x");
  size_t names = (size_t)module->name_count;
  Thread *threads = calloc(count, sizeof *threads);
  uint64_t *values = calloc(count * names, sizeof *values);
  unsigned char *shared = malloc(shared_bytes + 1);
  if (!threads || !values || !shared) mock_fail("no memory", "");
  for (int i = 0; i < entry->parameter_count; i++)
    module->names[entry->first_parameter + i].value = (uintptr_t)arguments[i];
  for (size_t i = 0; i < names; i++) values[i] = module->names[i].value;
  for (unsigned i = 1; i < count; i++) memcpy(values + i * names, values, names * sizeof *values);
  for (unsigned block = 0; block < blocks; block++) {
    memset(shared, 0xFF, shared_bytes);
    for (unsigned i = 0; i < count; i++) {
      threads[i] = (Thread){values + i * names, entry->start, module, shared, shared_bytes};
      threads[i].values[thread_name] = i;
      threads[i].values[block_name] = block;
    }
    block_run(threads, count);
  }
  free(shared);
  free(values);
  free(threads);
}
