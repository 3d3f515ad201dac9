// PTX as a list of words. Declarations of registers are skipped, since a name gets its number where it first
// appears.
#include "ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct Parser {
  const char *at;
  char word[WORD_BYTES]; // empty at the end
  Module *module;
} Parser;

#define APPEND(items, count) ((items) = grown((items), (count), sizeof *(items)), &(items)[(count)++])

static void *grown(void *items, int count, size_t bytes) {
  char *larger = count & (count - 1) ? items : realloc(items, (count ? 2 * (size_t)count : 1) * bytes);
  if (!larger) mock_fail("no memory", "");
  memset(larger + (size_t)count * bytes, 0, bytes);
  return larger;
}

int module_name(Module *module, const char *text) {
  for (int i = module->name_count - 1; i >= 0; i--)
    if (strcmp(module->names[i].text, text) == 0) return i;
  memcpy(APPEND(module->names, module->name_count)->text, text, strlen(text));
  return module->name_count - 1;
}

static bool continues_word(const char *at) {
  return isalnum((unsigned char)*at) || (*at && strchr("%$_.-", *at)) ||
         (*at == ':' && (at[1] == ':' || at[-1] == ':'));
}

static void advance(Parser *parser) {
  const char *at = parser->at + strspn(parser->at, " \t\n");
  while (strncmp(at, "//", 2) == 0) {
    at += strcspn(at, "\n");
    at += strspn(at, " \t\n");
  }
  size_t length = 0;
  while (continues_word(at + length)) length++;
  if (!length && *at) length = 1;
  if (length >= WORD_BYTES - 1) mock_fail("a word is too long", at);
  memcpy(parser->word, at, length);
  parser->word[length] = '\0';
  parser->at = at + length;
}

static bool is(const Parser *parser, const char *word) {
  return strcmp(parser->word, word) == 0;
}

static bool accept(Parser *parser, const char *word) {
  bool is_there = is(parser, word);
  if (is_there) advance(parser);
  return is_there;
}

static void skip_past(Parser *parser, const char *word) {
  while (*parser->word && !accept(parser, word)) advance(parser);
}

static Term term_parse(Parser *parser) {
  Term term = {0};
  do {
    const char *word = parser->word;
    if (word[0] == '0' && word[1] && strchr("fd", word[1]))
      term.number += strtoull(word + 2, NULL, 16);
    else if (isdigit((unsigned char)*word) || *word == '-')
      term.number += strtoull(word, NULL, 0);
    else
      term.name = module_name(parser->module, word);
    advance(parser);
  } while (accept(parser, "+"));
  return term;
}

static void operand_parse(Parser *parser, Operand *operand) {
  bool is_list = accept(parser, "{");
  accept(parser, "[");
  do operand->terms[operand->count++] = term_parse(parser);
  while (is_list && operand->count < MOST_TERMS && accept(parser, ","));
  accept(parser, is_list ? "}" : "]");
}

// A bf16 has the letter 'h'. Returns false for any other modifier.
static bool kind_parse(const char *word, Kind *kind) {
  bool is_brain = strncmp(word, "bf16", 4) == 0;
  if (strncmp(word, "pred", 4) == 0) {
    *kind = (Kind){'p', 1, 1};
    return true;
  }
  if (!is_brain && !(*word && strchr("busf", *word) && isdigit((unsigned char)word[1]))) return false;
  char *end = NULL;
  *kind = (Kind){is_brain ? (char)'h' : *word, (int)strtol(word + 1 + is_brain, &end, 10), 1};
  kind->parts = *end == 'x' ? 2 : 1;
  return true;
}

static void instruction_parse(Parser *parser) {
  Instruction instruction = {0};
  if (accept(parser, "@")) {
    instruction.is_negated = accept(parser, "!");
    instruction.guard = term_parse(parser).name;
  }
  memcpy(instruction.text, parser->word, sizeof instruction.text);
  advance(parser);
  Module *module = parser->module;
  if (accept(parser, ":")) {
    int label = module_name(module, instruction.text);
    module->names[label].value = (uint64_t)module->instruction_count;
    return;
  }
  for (const char *dot = strchr(instruction.text, '.'); dot && instruction.kind_count < MOST_TYPES;
       dot = strchr(dot + 1, '.'))
    instruction.kind_count += kind_parse(dot + 1, &instruction.kinds[instruction.kind_count]);
  memcpy(instruction.text + strlen(instruction.text), ".", 2);
  while (!accept(parser, ";")) {
    if (instruction.operand_count == MOST_OPERANDS) mock_fail("cannot read", instruction.text);
    operand_parse(parser, &instruction.operands[instruction.operand_count++]);
    accept(parser, ",");
  }
  *APPEND(module->instructions, module->instruction_count) = instruction;
}

// .global .align 4 .b8 name[16] = {1, 2};
static void variable_parse(Parser *parser) {
  Kind kind = {.bits = 8};
  for (; *parser->word == '.' || isdigit((unsigned char)*parser->word); advance(parser))
    kind_parse(parser->word + 1, &kind);
  int name = term_parse(parser).name;
  size_t size = (size_t)kind.bits / 8, count = accept(parser, "[") ? term_parse(parser).number : 1;
  unsigned char *bytes = calloc(count + 1, size);
  parser->module->names[name].value = (uintptr_t)bytes;
  parser->module->names[name].bytes = count * size;
  while (accept(parser, "]") || accept(parser, "=") || accept(parser, "{")) continue;
  for (size_t i = 0; bytes && i < count && !is(parser, "}") && !is(parser, ";"); i++, accept(parser, ",")) {
    uint64_t value = term_parse(parser).number;
    memcpy(bytes + i * size, &value, size);
  }
  skip_past(parser, ";");
}

// All threads get the same `.local` memory, which serves for the brief uses that LLVM makes of it.
static void entry_parse(Parser *parser) {
  Module *module = parser->module;
  Entry *entry = APPEND(module->entries, module->entry_count);
  *entry = (Entry){.module = module,
                   .start = module->instruction_count,
                   .first_parameter = module->name_count,
                   .most_shared_bytes = 48 << 10};
  memcpy(entry->name, parser->word, sizeof entry->name);
  for (skip_past(parser, "("); *parser->word && !is(parser, ")"); advance(parser))
    if (strstr(parser->word, "_param_"))
      entry->parameter_count = module_name(module, parser->word) - entry->first_parameter + 1;
  skip_past(parser, "{");
  for (int depth = 1; depth && *parser->word;) {
    if (accept(parser, "{"))
      depth++;
    else if (accept(parser, "}"))
      depth--;
    else if (accept(parser, ".local"))
      variable_parse(parser);
    else if (*parser->word == '.')
      skip_past(parser, ";");
    else
      instruction_parse(parser);
  }
}

Module *module_parse(const char *ptx) {
  Parser parser = {.at = ptx, .module = calloc(1, sizeof(Module))};
  if (!parser.module) mock_fail("no memory", "");
  module_name(parser.module, "");
  int shared = module_name(parser.module, "tile_shared");
  parser.module->names[shared].value = SHARED_BASE;
  for (advance(&parser); *parser.word;) {
    if (accept(&parser, ".entry"))
      entry_parse(&parser);
    else if (accept(&parser, ".global"))
      variable_parse(&parser);
    else
      advance(&parser);
  }
  return parser.module;
}
