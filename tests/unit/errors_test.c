// Runs each file of tests/errors, whose comments say what is reported; see the README there.
#include "sema/sema.h"
#include "support/test.h"
#include "tables/tables.h"

#include <glob.h>
#include <string.h>

typedef struct Expectation {
  const char *heading; // path:line:
  const char *severity, *text;
  bool is_met;
} Expectation;

typedef ARRAY(Expectation) Expectations;

static const char *const severities[] = {"error: ", "warning: ", "note: "};

static glob_t find_files(void) {
  glob_t files = {0};
  glob(SOURCE_DIR "/tests/errors/*.tile", 0, NULL, &files);
  return files;
}

static void read_expectations(Arena *arena, const Source *source, Expectations *expectations) {
  for (const char *at = source->text; (at = strstr(at, "// ")); at++) {
    for (int i = 0; i < COUNT_OF(severities); i++) {
      if (strncmp(at + 3, severities[i], strlen(severities[i])) != 0) continue;
      const char *start = at + 3 + strlen(severities[i]);
      char *text = arena_copy(arena, start, strcspn(start, "\n") + 1);
      text[strcspn(start, "\n")] = '\0';
      char *next = strstr(text, " // ");
      if (next) *next = '\0';
      Location location = span_location((Span){source, (uint32_t)(at - source->text), 0});
      const char *heading = string_format(arena, "%s:%d:", location.path, location.line);
      ARRAY_PUSH(arena, expectations, (Expectation){heading, severities[i], text, false});
    }
  }
}

static bool meet(Expectations expectations, const char *line) {
  for (int i = 0; i < expectations.count; i++) {
    Expectation *expectation = &expectations.items[i];
    if (expectation->is_met || strncmp(line, expectation->heading, strlen(expectation->heading)) != 0)
      continue;
    const char *message = strstr(line + strlen(expectation->heading), expectation->severity);
    if (message && strstr(message, expectation->text)) return expectation->is_met = true;
  }
  return false;
}

START_TEST(reports_what_the_comments_say) {
  glob_t files = find_files();
  Context *context = context_new();
  const Source *source = source_read(context, files.gl_pathv[_i], (Span){0});
  ck_assert_ptr_nonnull(source);
  Tables *tables = tables_new(context, (Host){"x86_64-pc-linux-gnu", "x86-64", "+sse2"});
  Program program = sema_check(context, source, &(SemaOptions){.datatypes = tables_datatypes(tables)});
  Expectations expectations = {0};
  for (int i = 0; i < program.sources.count; i++)
    read_expectations(&context->arena, program.sources.items[i], &expectations);
  ck_assert_int_gt(context->error_count, 0);

  char *rest = context->messages.bytes;
  for (const char *line = NULL; (line = strsep(&rest, "\n"));)
    if (*line && *line != ' ') ck_assert_msg(meet(expectations, line), "not expected: %s", line);
  for (int i = 0; i < expectations.count; i++) {
    Expectation expectation = expectations.items[i];
    ck_assert_msg(expectation.is_met, "not reported: %s %s%s", expectation.heading, expectation.severity,
                  expectation.text);
  }
  context_free(context);
  globfree(&files);
}
END_TEST

Suite *test_suite(void) {
  static glob_t files; // the suite keeps pointers to the names
  files = find_files();
  Suite *suite = suite_create("errors");
  for (int i = 0; i < (int)files.gl_pathc; i++) {
    TCase *test = tcase_create(strrchr(files.gl_pathv[i], '/') + 1);
    tcase_add_loop_test(test, reports_what_the_comments_say, i, i + 1);
    suite_add_tcase(suite, test);
  }
  return suite;
}
