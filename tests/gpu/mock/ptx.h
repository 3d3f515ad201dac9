// Reads and runs the PTX that tilec writes, so that tests see the values that its objects give. It shares no
// code with the compiler. It knows only the instructions that LLVM has been seen to choose, and says so of
// any other.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LANES = 32, MOST_TERMS = 4, MOST_OPERANDS = 6, MOST_TYPES = 4, SHARED_BASE = 1024, WORD_BYTES = 128 };

// Registers, labels, parameters and variables are all names, and every thread has a value for each.
typedef struct Term {
  int name; // 0 for none, whose value is 0
  uint64_t number;
} Term;

typedef struct Operand {
  int count; // more than 1 for a list in braces
  Term terms[MOST_TERMS];
} Operand;

typedef struct Kind {
  char letter; // 'b', 'u', 's', 'f' or, for a predicate, 'p'
  int bits;
  int parts; // 2 for a pair in one register, such as f16x2
} Kind;

typedef struct Instruction Instruction;
typedef struct Thread Thread;
typedef void Action(Thread *thread, const Instruction *instruction);

struct Instruction {
  char text[WORD_BYTES]; // the opcode with its modifiers, each followed by a dot
  Action *action;        // null until it first runs
  int guard;
  bool is_negated;
  int kind_count, operand_count;
  Kind kinds[MOST_TYPES];
  Operand operands[MOST_OPERANDS];
};

typedef struct Module Module;

typedef struct Entry {
  Module *module;
  char name[WORD_BYTES];
  int start;
  int first_parameter, parameter_count; // their names are numbered in a row
  int most_shared_bytes;
} Entry;

typedef struct Name {
  char text[WORD_BYTES];
  uint64_t value; // at the start
  size_t bytes;   // of a variable
} Name;

struct Module {
  Instruction *instructions;
  Name *names;
  Entry *entries;
  int instruction_count, name_count, entry_count;
};

struct Thread {
  uint64_t *values;
  int at; // the next instruction, or -1 once it has returned
  const Module *module;
  unsigned char *shared;
  size_t shared_bytes;
};

// parse.c
Module *module_parse(const char *ptx);
int module_name(Module *module, const char *text);

// driver.c
_Noreturn void mock_fail(const char *what, const char *detail);
bool memory_is_allocated(uint64_t address, size_t bytes);

// arithmetic.c
bool has(const Instruction *instruction, const char *modifier); // such as ".wide."
uint64_t extended(Kind kind, uint64_t bits);
double number_of(Kind kind, uint64_t bits);
uint64_t bits_of(Kind kind, long double number);
Action *arithmetic_action(const Instruction *instruction); // or null

// run.c
void entry_run(const Entry *entry, unsigned blocks, unsigned count, unsigned shared_bytes, void **arguments);
unsigned char *memory_at(const Thread *thread, const Operand *address, bool is_shared, size_t bytes);

// warp.c: runs what all of these lanes are at.
void warp_step(Thread *lanes, const Instruction *instruction);

static inline uint64_t term_value(const Thread *thread, Term term) {
  return thread->values[term.name] + term.number;
}
static inline uint64_t operand_value(const Thread *thread, const Instruction *instruction, int index) {
  return term_value(thread, instruction->operands[index].terms[0]);
}
static inline uint64_t *result_place(const Thread *thread, const Instruction *instruction, int term) {
  return &thread->values[instruction->operands[0].terms[term].name];
}
