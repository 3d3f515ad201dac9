// Command lines, read the way C compilers read theirs: flags and operands in any order, a value either
// as the next word or attached (-DX=1, --target=haswell), and `--` before operands that look like flags.
#include "driver/command.h"

#include "driver/externs.h"
#include "driver/tuning.h"
#include "lower/lower.h"
#include "support/diagnostic.h"
#include "support/timings.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
  SharedFlags from;
  Flag flag;
} shared_flags[] = {
    {SHARED_TARGETS, {"--target", "A[,B...]", "the processors to compile for (default: native)", false}},
    {SHARED_SOURCE, {"-D", "NAME=VALUE", "override a setting in every kernel that has it", true}},
    {SHARED_SOURCE, {"-I", "DIR", "look for imports here too", true}},
    {SHARED_TABLES, {"--table", "FILE", "add a YAML table of intrinsics, datatypes or targets", true}},
    {SHARED_SOURCE, {"--tuning", "FILE", "take settings from the records that 'tilec tune' wrote", true}},
    {SHARED_SOURCE, {"--dump-after", "PASS", "print the IR on standard error after a pass, or 'all'", false}},
    {SHARED_SOURCE, {"--verify-ir", NULL, "check the IR after every pass", false}},
    {SHARED_SOURCE, {"--time-passes", NULL, "print each pass's time on standard error", false}},
    {0, {"--help", NULL, "print this text", true}},
    {0, {"--version", NULL, "print the version", true}},
};

// The command's own flags and then the shared ones; null past the last.
static const Flag *command_flag(const Command *command, int index) {
  for (const Flag *flag = command->flags; flag && flag->name; flag++)
    if (index-- == 0) return flag;
  for (int i = 0; i < COUNT_OF(shared_flags); i++)
    if (shared_flags[i].from <= command->shared && index-- == 0) return &shared_flags[i].flag;
  return NULL;
}

void command_print_flags(const Command *command) {
  const Flag *flag;
  for (int i = 0; (flag = command_flag(command, i)); i++)
    printf("  %s %-*s %s\n", flag->name, 20 - (int)strlen(flag->name), flag->value ? flag->value : "",
           flag->help);
}

void invocation_usage_error(Invocation *invocation, const char *format, ...) {
  Text text = {.arena = &invocation->context->arena};
  va_list arguments;
  va_start(arguments, format);
  text_vprint(&text, format, arguments);
  va_end(arguments);
  diagnostic_error(invocation->context, (Span){0}, "%s", text_string(&text));
  invocation->is_misused = true;
}

static const GivenFlag *invocation_find(const Invocation *invocation, const char *name) {
  for (int i = 0; i < invocation->flags.count; i++)
    if (strcmp(invocation->flags.items[i].flag->name, name) == 0) return &invocation->flags.items[i];
  return NULL;
}

bool invocation_has(const Invocation *invocation, const char *flag) {
  return invocation_find(invocation, flag) != NULL;
}

const char *invocation_value(const Invocation *invocation, const char *flag) {
  const GivenFlag *given = invocation_find(invocation, flag);
  return given ? given->value : NULL;
}

NameList invocation_values(const Invocation *invocation, const char *flag) {
  NameList values = {0};
  for (int i = 0; i < invocation->flags.count; i++)
    if (strcmp(invocation->flags.items[i].flag->name, flag) == 0)
      ARRAY_PUSH(&invocation->context->arena, &values, invocation->flags.items[i].value);
  return values;
}

NameList invocation_assignments(const Invocation *invocation) {
  return (NameList){.items = invocation->operands.items + 1, .count = invocation->operands.count - 1};
}

// The flag that `word` spells, with the value that is attached to it, if any.
static GivenFlag flag_match(const Command *command, const char *word) {
  const Flag *flag;
  for (int i = 0; (flag = command_flag(command, i)); i++) {
    size_t length = strlen(flag->name);
    if (strncmp(word, flag->name, length) != 0) continue;
    const char *rest = word + length;
    if (!*rest) return (GivenFlag){flag, NULL};
    if (flag->value && flag->name[1] != '-') return (GivenFlag){flag, rest};
    if (flag->value && *rest == '=') return (GivenFlag){flag, rest + 1};
  }
  return (GivenFlag){0};
}

// Such a word is not taken as the value of the flag before it, which was more likely forgotten.
static bool is_long_flag(const Command *command, const char *word) {
  return word[0] == '-' && word[1] == '-' && flag_match(command, word).flag;
}

static void flag_report_unknown(Invocation *invocation, const char *word) {
  NameList names = {0};
  const Flag *flag;
  for (int i = 0; (flag = command_flag(invocation->command, i)); i++)
    ARRAY_PUSH(&invocation->context->arena, &names, flag->name);
  invocation_usage_error(invocation, "unknown option '%s'%s", word,
                         diagnostic_suggestion(invocation->context, word, names.items, names.count));
}

static bool is_assignment(const char *text) {
  const char *equals = strchr(text, '=');
  return equals && equals != text && equals[1];
}

static void flag_add(Invocation *invocation, GivenFlag given) {
  const Flag *flag = given.flag;
  if (flag->value && (!given.value || !*given.value))
    invocation_usage_error(invocation, "'%s' needs a value: %s %s", flag->name, flag->name, flag->value);
  else if (flag->value && !flag->repeats && invocation_has(invocation, flag->name))
    invocation_usage_error(invocation, "'%s' is given twice", flag->name);
  else if (flag->value && strchr(flag->value, '=') && !is_assignment(given.value))
    invocation_usage_error(invocation, "'%s' takes %s, not '%s'", flag->name, flag->value, given.value);
  else
    ARRAY_PUSH(&invocation->context->arena, &invocation->flags, given);
}

// The source goes first, wherever it stood among the assignments.
static void operands_order(NameList *operands) {
  int source = 0;
  while (source < operands->count && is_assignment(operands->items[source]) &&
         access(operands->items[source], F_OK) != 0)
    source++;
  for (; source > 0 && source < operands->count; source--) {
    const char *assignment = operands->items[source - 1];
    operands->items[source - 1] = operands->items[source];
    operands->items[source] = assignment;
  }
}

static void operands_check(Invocation *invocation) {
  const Command *command = invocation->command;
  NameList *operands = &invocation->operands;
  if (operands->count > command->max_operands) {
    invocation_usage_error(invocation, "unexpected argument '%s'", operands->items[command->max_operands]);
    return;
  }
  if (command->shared != SHARED_SOURCE) return;
  if (!operands->count) invocation_usage_error(invocation, "no input file");
  operands_order(operands);
  for (int i = 1; i < operands->count; i++) {
    const char *operand = operands->items[i];
    if (!is_assignment(operand)) invocation_usage_error(invocation, "expected NAME=VALUE, not '%s'", operand);
    int length = (int)strcspn(operand, "=");
    for (int j = 1; j < i && !invocation->is_misused; j++)
      if (strncmp(operands->items[j], operand, length + 1) == 0)
        invocation_usage_error(invocation, "'%.*s' is given twice", length, operand);
  }
}

bool invocation_parse(Invocation *invocation, int count, char *const *arguments) {
  bool flags_ended = false;
  for (int i = 0; i < count && !invocation->is_misused; i++) {
    const char *word = arguments[i];
    if (flags_ended || word[0] != '-') {
      ARRAY_PUSH(&invocation->context->arena, &invocation->operands, word);
    } else if (strcmp(word, "--") == 0) {
      flags_ended = true;
    } else {
      GivenFlag given = flag_match(invocation->command, strcmp(word, "-h") == 0 ? "--help" : word);
      if (given.flag && given.flag->value && !given.value && i + 1 < count &&
          !is_long_flag(invocation->command, arguments[i + 1]))
        given.value = arguments[++i];
      if (given.flag)
        flag_add(invocation, given);
      else
        flag_report_unknown(invocation, word);
    }
  }
  if (invocation->is_misused) return false;
  if (invocation_has(invocation, "--help") || invocation_has(invocation, "--version")) return true;

  operands_check(invocation);
  const char *pass = invocation_value(invocation, "--dump-after");
  if (pass && strcmp(pass, "all") != 0 && !lower_has_pass(pass))
    invocation_usage_error(invocation, "there is no pass called '%s'; give %s or all", pass,
                           lower_pass_names(&invocation->context->arena));
  return !invocation->is_misused;
}

Define assignment_split(Context *context, const char *assignment) {
  size_t length = strcspn(assignment, "=");
  return (Define){name_intern(context, assignment, length), assignment + length + 1};
}

// As in C compilers, the last definition of a name counts.
static void define_add(Context *context, SemaOptions *options, const char *assignment) {
  Define define = assignment_split(context, assignment);
  for (int i = 0; i < options->defines.count; i++) {
    if (options->defines.items[i].name != define.name) continue;
    options->defines.items[i] = define;
    return;
  }
  ARRAY_PUSH(&context->arena, &options->defines, define);
}

static bool options_read(const Invocation *invocation, PipelineOptions *options) {
  Context *context = invocation->context;
  *options = (PipelineOptions){.targets = invocation_value(invocation, "--target"),
                               .verify = invocation_has(invocation, "--verify-ir"),
                               .dump_after = invocation_value(invocation, "--dump-after"),
                               .dump = &context->messages};
  bool ok = true;
  for (int i = 0; i < invocation->flags.count; i++) {
    const char *name = invocation->flags.items[i].flag->name, *value = invocation->flags.items[i].value;
    if (strcmp(name, "-D") == 0) define_add(context, &options->sema, value);
    if (strcmp(name, "-I") == 0) ARRAY_PUSH(&context->arena, &options->sema.import_directories, value);
    if (strcmp(name, "--table") == 0) {
      const Source *table = source_read(context, value, (Span){0});
      ARRAY_PUSH(&context->arena, &options->tables, table);
      ok &= table != NULL;
    }
    if (strcmp(name, "--tuning") == 0) {
      const Source *records = source_read(context, value, (Span){0});
      ARRAY_PUSH(&context->arena, &options->tunings, records);
      ok &= records != NULL;
    }
  }
  return ok;
}

Pipeline *invocation_pipeline(Invocation *invocation) {
  Context *context = invocation->context;
  PipelineOptions options;
  if (invocation_has(invocation, "--time-passes")) context->timings = timings_new(&context->arena);
  double start = clock_seconds();
  Pipeline *pipeline = options_read(invocation, &options) ? pipeline_new(context, &options) : NULL;
  timings_add(context->timings, "tables", start);
  if (invocation->command->shared != SHARED_SOURCE) return pipeline;

  const Source *source = source_read(context, invocation->operands.items[0], (Span){0});
  if (!source) return NULL;
  if (pipeline) return pipeline_check(pipeline, source) ? pipeline : NULL;
  // The source's own errors do not depend on those of the tables, unless it may use their datatypes.
  for (int i = 0; i < options.tables.count; i++)
    if (!options.tables.items[i] || strstr(options.tables.items[i]->text, "datatypes")) return NULL;
  options.sema.datatypes = tables_datatypes(tables_new(context, codegen_host(context)));
  sema_check(context, source, &options.sema);
  return NULL;
}

bool program_select(Pipeline *pipeline, const char *name) {
  Context *context = pipeline->context;
  FunctionList *kernels = &pipeline->program.kernels;
  if (!kernels->count) diagnostic_error(context, (Span){0}, "'%s' has no kernels", pipeline->source->path);
  if (!kernels->count || !name) return kernels->count > 0;

  Text names = {.arena = &context->arena};
  for (int i = 0; i < kernels->count; i++) {
    if (strcmp(kernels->items[i]->name, name) == 0) {
      *kernels = (FunctionList){.items = &kernels->items[i], .count = 1};
      return true;
    }
    text_print(&names, "%s%s", i ? ", " : "", kernels->items[i]->name);
  }
  diagnostic_error(context, (Span){0}, "there is no kernel called '%s'; the file has %s", name, names.bytes);
  return false;
}

bool invocation_link(const Invocation *invocation, const Pipeline *pipeline) {
  NameList libraries = invocation_values(invocation, "--link");
  return externs_link(invocation->context, &pipeline->program.kernels, &libraries);
}

// Settings and parameters are easily mixed up, and no name is both.
static bool assignments_check(const Invocation *invocation, const Pipeline *pipeline) {
  Context *context = invocation->context;
  Variation kernel = tuning_vary(pipeline, pipeline->program.kernels.items[0]->name, (DefineList){0});
  NameList assignments = invocation_assignments(invocation);
  for (int i = 0; i < assignments.count; i++) {
    const char *name = assignment_split(context, assignments.items[i]).name;
    if (variation_setting(&kernel, name))
      diagnostic_error(context, (Span){0}, "'%s' is a setting, not a parameter; give -D %s", name,
                       assignments.items[i]);
  }
  return !context->error_count;
}

Pipeline *invocation_one_kernel(Invocation *invocation) {
  Pipeline *pipeline = invocation_pipeline(invocation);
  if (!pipeline || !program_select(pipeline, invocation_value(invocation, "--kernel"))) return NULL;
  pipeline->program.kernels.count = 1;
  return invocation_link(invocation, pipeline) && assignments_check(invocation, pipeline) ? pipeline : NULL;
}

void messages_flush(Context *context) {
  fflush(stdout);
  fputs(text_string(&context->messages), stderr);
  context->messages = (Text){.arena = &context->arena};
}
