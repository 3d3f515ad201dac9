// Runs each file of tests/cases in the interpreter and on each target, with the guard page on either side.
// tests/cases/README.md describes the `//>` lines that give a file's inputs and expected values.
#include "ir/scalar.h"
#include "support/engine.h"
#include "support/test.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { UNWRITTEN_BYTE = 0xA5 };

typedef struct Word {
  const char *text;
  int line;
} Word;

// A part of a file's `//>` lines.
typedef struct Words {
  const Word *first, *end;
} Words;

// One `run`, up to the next.
typedef struct Run {
  Engine *engine;
  const Function *kernel;
  const char *place; // for messages
  Words given, expected;
  tile_status status;
} Run;

static Words words_of(Arena *arena, const Source *source) {
  ARRAY(Word) words = {0};
  char *rest = arena_copy(arena, source->text, source->length + 1);
  for (int line = 1; rest; line++) {
    char *marker = strstr(strsep(&rest, "\n"), "//>");
    for (char *tail = marker ? marker + strlen("//>") : NULL; tail;) {
      const char *text = strsep(&tail, " ,\r");
      if (*text) ARRAY_PUSH(arena, &words, (Word){text, line});
    }
  }
  ck_assert_msg(words.count, "%s runs nothing", source->path);
  return (Words){words.items, words.items + words.count};
}

static bool word_is(const Word *word, const char *text) {
  return strcmp(word->text, text) == 0;
}

// The first such word, or the end.
static const Word *words_find(Words words, const char *text) {
  while (words.first < words.end && !word_is(words.first, text)) words.first++;
  return words.first;
}

// What follows `name =`, up to the next name. `first` is null if there is no such name.
static Words words_assigned_to(Words words, const char *name) {
  const Word *word = words_find(words, name);
  if (words.end - word < 2 || !word_is(word + 1, "=")) return (Words){0};
  const Word *next = words_find((Words){word + 2, words.end}, "=");
  return (Words){word + 2, next == words.end ? next : next - 1};
}

static uint64_t parse_element(const Run *run, const Element *element, const char *text, const char **rest) {
  char *end = NULL;
  uint64_t bits = 0;
  errno = 0;
  if (strncmp(text, "0x", 2) == 0)
    bits = strtoull(text, &end, 16);
  else if (element_is_float(element))
    bits = scalar_from_double(element, strtod(text, &end));
  else
    bits = strtoull(text, &end, 10);
  ck_assert_msg(end > text && (!errno || element_is_float(element)), "%s: bad value '%s'", run->place, text);
  *rest = end;
  return bits;
}

// Stores the values of one word from `position` on, and gives the position after them.
static size_t fill_word(const Run *run, const Element *element, const char *text, char *data, size_t position,
                        size_t count) {
  size_t size = (size_t)element_bytes(element);
  const char *range = strstr(text, "..");
  const char *rest = text + 1;
  int64_t first = range ? strtoll(text, NULL, 10) : 0;
  uint64_t bits = range || *text == '_' ? 0 : parse_element(run, element, text, &rest);
  size_t repeats = 1;
  if (range)
    repeats = (size_t)(strtoll(range + 2, NULL, 10) - first);
  else if (*rest == '*')
    repeats = rest[1] ? strtoull(rest + 1, NULL, 10) : count - position;
  else
    ck_assert_msg(!*rest, "%s: bad value '%s'", run->place, text);
  ck_assert_msg(repeats <= count - position, "%s: '%s' goes past %zu values", run->place, text, count);
  for (size_t i = 0; i < repeats && *text != '_'; i++) {
    if (range) bits = scalar_from_integer(element, first + (int64_t)i);
    memcpy(data + (position + i) * size, &bits, size);
  }
  return position + repeats;
}

static void fill(const Run *run, const Parameter *parameter, Words words, void *data, size_t bytes) {
  Words values = words_assigned_to(words, parameter->name);
  if (!values.first) return;
  size_t count = bytes / (size_t)element_bytes(parameter->element), position = 0;
  for (const Word *word = values.first; word < values.end; word++)
    position = fill_word(run, parameter->element, word->text, data, position, count);
  ck_assert_msg(position == count, "%s: %s needs %zu values and has %zu", run->place, parameter->name, count,
                position);
}

static void check_names(const Run *run, Words words) {
  int assignments = 0;
  for (const Word *word = words.first; word < words.end; word++) assignments += word_is(word, "=");
  for (int i = 0; i < run->kernel->body->arguments.count; i++)
    assignments -= words_assigned_to(words, run->kernel->parameters[i].name).first != NULL;
  ck_assert_msg(assignments == 0, "%s: a name is unknown or repeated", run->place);
}

static Call call_of(const Run *run, GuardSide side) {
  int count = run->kernel->body->arguments.count;
  ck_assert_int_le(count, CALL_MAX_ARGUMENTS);
  Argument scalars[CALL_MAX_ARGUMENTS] = {0};
  for (int i = 0; i < count; i++) {
    const Parameter *parameter = &run->kernel->parameters[i];
    if (parameter->access == ACCESS_VALUE)
      fill(run, parameter, run->given, &scalars[i].bits, (size_t)element_bytes(parameter->element));
  }
  BufferShape shapes[CALL_MAX_ARGUMENTS] = {0};
  bool has_shapes = interp_shapes(run->engine->context, run->kernel, scalars, shapes).status == TILE_OK;
  Call call = {.side = side};
  for (int i = 0; i < count; i++) {
    const Parameter *parameter = &run->kernel->parameters[i];
    Words values = words_assigned_to(run->given, parameter->name);
    if (parameter->access == ACCESS_VALUE || (values.first < values.end && word_is(values.first, "null"))) {
      call_add_scalar(&call, scalars[i].bits);
      continue;
    }
    size_t bytes = has_shapes ? (size_t)(shapes[i].span * element_bytes(parameter->element)) : 0;
    fill(run, parameter, run->given, memset(call_add_buffer(&call, bytes), UNWRITTEN_BYTE, bytes), bytes);
    if (parameter->access == ACCESS_READ) ck_assert(guarded_make_read_only(&call.buffers[i]));
  }
  return call;
}

static const char *element_text(Arena *arena, const Element *element, uint64_t bits) {
  if (element_is_float(element))
    return string_format(arena, "%.17g (0x%" PRIX64 ")", scalar_to_double(element, bits), bits);
  return string_format(arena, "%" PRId64, scalar_to_integer(element, bits));
}

static bool is_nan(const Element *element, uint64_t bits) {
  return element_is_float(element) && isnan(scalar_to_double(element, bits));
}

static void compare(const Run *run, const Parameter *parameter, const Argument *actual,
                    const char *expected) {
  Arena *arena = &run->engine->context->arena;
  const Element *element = parameter->element;
  size_t size = (size_t)element_bytes(element);
  for (size_t i = 0; i < actual->bytes / size; i++) {
    uint64_t got = 0, wanted = 0;
    memcpy(&got, (const char *)actual->data + i * size, size);
    memcpy(&wanted, expected + i * size, size);
    if (got == wanted || (is_nan(element, got) && is_nan(element, wanted))) continue;
    ck_abort_msg("%s: element %zu of %s is %s, not %s", run->place, i, parameter->name,
                 element_text(arena, element, got), element_text(arena, element, wanted));
  }
}

static void perform(const Run *run, GuardSide side) {
  Call call = call_of(run, side);
  char *expected[CALL_MAX_ARGUMENTS] = {0};
  for (int i = 0; i < call.count; i++) {
    const Argument *argument = &call.arguments[i];
    if (!argument->data) continue;
    expected[i] = arena_copy(&run->engine->context->arena, argument->data, argument->bytes);
    fill(run, &run->kernel->parameters[i], run->expected, expected[i], argument->bytes);
  }
  Outcome outcome = engine_try(run->engine, run->kernel->name, &call);
  ck_assert_msg(outcome.status == run->status, "%s: the status is %d, not %d: %s", run->place, outcome.status,
                run->status, outcome.message ? outcome.message : "no error");
  for (int i = 0; i < call.count; i++)
    if (expected[i]) compare(run, &run->kernel->parameters[i], &call.arguments[i], expected[i]);
  call_free(&call);
}

static Run run_of(Engine *engine, Words words) {
  Run run = {.engine = engine,
             .place = string_format(&engine->context->arena, "%s:%d on %s", engine->pipeline->source->path,
                                    words.first->line, engine->name)};
  const Word *fails = words_find(words, "fails");
  const Word *gives = words_find((Words){words.first, fails}, "gives");
  ck_assert_msg(word_is(words.first, "run") && gives - words.first >= 2 && gives < words.end,
                "%s: expected 'run KERNEL', then 'gives' or 'fails'", run.place);
  run.kernel = engine_kernel(engine, words.first[1].text);
  run.given = (Words){words.first + 2, gives};
  run.expected = (Words){gives, fails};
  if (fails < words.end) {
    ck_assert_msg(fails + 2 == words.end && (word_is(fails + 1, "require") || word_is(fails + 1, "argument")),
                  "%s: expected 'fails require' or 'fails argument' at the end", run.place);
    run.status = word_is(fails + 1, "require") ? TILE_ERR_REQUIRE : TILE_ERR_ARGUMENT;
  }
  check_names(&run, run.given);
  check_names(&run, run.expected);
  return run;
}

static glob_t files;

START_TEST(gives_expected_values) {
  const char *path = files.gl_pathv[_i / ENGINE_COUNT] + strlen(SOURCE_DIR "/");
  Engine *engine = engine_from_file((EngineKind)(_i % ENGINE_COUNT), path);
  if (!engine) return;
  Words words = words_of(&engine->context->arena, engine->pipeline->source);
  while (words.first < words.end) {
    const Word *next = words_find((Words){words.first + 1, words.end}, "run");
    Run run = run_of(engine, (Words){words.first, next});
    perform(&run, GUARD_AFTER);
    perform(&run, GUARD_BEFORE);
    words.first = next;
  }
  engine_free(engine);
}
END_TEST

// Each file is a test case with its name, so CK_RUN_CASE=gather.tile runs that one.
Suite *test_suite(void) {
  Suite *suite = suite_create("cases");
  if (glob(SOURCE_DIR "/tests/cases/*.tile", 0, NULL, &files) != 0) abort();
  for (int i = 0; i < (int)files.gl_pathc; i++) {
    TCase *file = tcase_create(strrchr(files.gl_pathv[i], '/') + 1);
    tcase_add_loop_test(file, gives_expected_values, i * ENGINE_COUNT, (i + 1) * ENGINE_COUNT);
    suite_add_tcase(suite, file);
  }
  return suite;
}
