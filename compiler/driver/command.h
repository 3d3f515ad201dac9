// A subcommand is one file that defines a Command, and one row of the table in main.c. Parsing, --help
// and the exit status all follow from that description.
#pragma once

#include "driver/pipeline.h"

enum { EXIT_INPUT = 1, EXIT_USAGE = 2 };

typedef struct Flag {
  const char *name;  // with its dashes
  const char *value; // what the help calls its value; null if it takes none
  const char *help;
  bool repeats;
} Flag;

typedef struct Invocation Invocation;

// Which of the flags that commands share this one takes. Each includes those before it.
typedef enum {
  SHARED_TABLES = 1, // --table
  SHARED_TARGETS,    // --target
  SHARED_SOURCE,     // -D, -I, --tuning and those that watch the passes; the first operand is a .tile file
} SharedFlags;

typedef struct Command {
  const char *name;     // null for compiling, which needs no word
  const char *operands; // for the help
  const char *summary;
  const char *example; // whole command lines, one to a line
  int max_operands;
  SharedFlags shared;
  const Flag *flags; // its own, up to one with no name; may be null
  // Prints results on standard output and leaves diagnostics in the context. False if it failed.
  bool (*run)(Invocation *invocation);
} Command;

typedef struct GivenFlag {
  const Flag *flag;
  const char *value;
} GivenFlag;

struct Invocation {
  Context *context;
  const Command *command;
  ARRAY(GivenFlag) flags;
  NameList operands;
  bool is_misused; // the command line is at fault, not the input
};

extern const Command command_compile, command_run, command_check, command_bench, command_tune,
    command_explain, command_intrinsics, command_datatypes, command_targets, command_compress;

// Reads what follows the command's name. False after a usage error.
bool invocation_parse(Invocation *invocation, int count, char *const *arguments);
void invocation_usage_error(Invocation *invocation, const char *format, ...) PRINTF_LIKE(2);

bool invocation_has(const Invocation *invocation, const char *flag);
const char *invocation_value(const Invocation *invocation, const char *flag); // null if it was not given
NameList invocation_values(const Invocation *invocation, const char *flag);   // of one that repeats
NameList invocation_assignments(const Invocation *invocation); // the NAME=VALUE after the source

// A pipeline set up by the shared flags. With SHARED_SOURCE it has also checked the source.
// Null after diagnostics.
Pipeline *invocation_pipeline(Invocation *invocation);

// Leaves in the program the kernel of this name, or with no name all. False, after a diagnostic, if none.
bool program_select(Pipeline *pipeline, const char *name);

// For a command that runs kernels: loads the libraries of its --link flags. False after diagnostics.
bool invocation_link(const Invocation *invocation, const Pipeline *pipeline);
#define LINK_FLAG {"--link", "LIB.so", "find datatypes' C functions in this library", true}

// The pipeline, linked, with only the kernel that --kernel names or else the first. Null after diagnostics.
Pipeline *invocation_one_kernel(Invocation *invocation);

// Prints the diagnostics so far and forgets them, to keep them in order with a command's own output.
void messages_flush(Context *context);

void command_print_flags(const Command *command);

// The two sides of NAME=VALUE. The name is interned.
Define assignment_split(Context *context, const char *assignment);
