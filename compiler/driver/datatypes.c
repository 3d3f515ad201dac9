// `tilec datatypes`: lists the table types, or describes the one with a name or a code.
#include "driver/command.h"
#include "ir/datatype.h"
#include "support/diagnostic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void row_print(const Datatype *type) {
  const char *const means[] = {type->decode_text ? "decode" : NULL, type->values ? "values" : NULL,
                               type->encode_text ? "encode" : NULL, type->externs.count ? "extern" : NULL};
  printf("%-16s %4d %4d  %-11s", type->element.name, type->code, type->element.bits,
         type->decodes_to ? type->decodes_to->name : "-");
  for (int i = 0; i < COUNT_OF(means); i++)
    if (means[i]) printf(" %s", means[i]);
  putchar('\n');
}

static void extern_print(const Extern *line) {
  printf("  %s", line->operation);
  if (line->from || line->to)
    printf(" %s %s", line->from ? "from" : "to", line->from ? line->from : line->to);
  if (line->arch) printf(" on %s", line->arch);
  printf(": %s\n", line->formula.name);
}

static const Datatype *datatype_find(Context *context, const DatatypeList *types, const char *word) {
  char *end = NULL;
  long code = strtol(word, &end, 10);
  NameList names = {0};
  for (int i = 0; i < types->count; i++) {
    const Datatype *type = types->items[i];
    if (*end ? strcmp(type->element.name, word) == 0 : type->code == code) return type;
    ARRAY_PUSH(&context->arena, &names, type->element.name);
  }
  if (element_named(word))
    diagnostic_error(context, (Span){0}, "'%s' is built in, and is in no table", word);
  else
    diagnostic_error(context, (Span){0}, "no datatype has the %s '%s'%s", *end ? "name" : "code", word,
                     diagnostic_suggestion(context, word, names.items, names.count));
  return NULL;
}

static bool datatypes(Invocation *invocation) {
  const Pipeline *pipeline = invocation_pipeline(invocation);
  if (!pipeline) return false;
  DatatypeList types = tables_datatypes(pipeline->tables);
  const Datatype *wanted = invocation->operands.count
                               ? datatype_find(invocation->context, &types, invocation->operands.items[0])
                               : NULL;
  if (invocation->operands.count && !wanted) return false;
  printf("%-16s %4s %4s  %-11s %s\n", "name", "code", "bits", "decodes to", "defined by");
  for (int i = 0; i < types.count; i++)
    if (!wanted || types.items[i] == wanted) row_print(types.items[i]);
  for (int i = 0; wanted && i < wanted->externs.count; i++) extern_print(wanted->externs.items[i]);
  return true;
}

const Command command_datatypes = {.name = "datatypes",
                                   .operands = "[NAME|CODE]",
                                   .summary = "Lists the table datatypes, or looks one up.",
                                   .example = "tilec datatypes --table mine.yaml",
                                   .max_operands = 1,
                                   .shared = SHARED_TABLES,
                                   .run = datatypes};
