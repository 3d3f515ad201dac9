// Sources as files: their encodings, how places in them are shown, and the limits on what they may hold.
#include "ir/print.h"
#include "ir/verify.h"
#include "sema/sema.h"
#include "support/diagnostic.h"
#include "support/test.h"

#include <string.h>

static Program check_text(Context *context, const char *text) {
  return sema_check(context, source_from_text(context, "a.tile", text, strlen(text)), &(SemaOptions){0});
}

static const char *tile_ir(Context *context, const char *source) {
  Program program = check_text(context, source);
  ck_assert_str_eq(text_string(&context->messages), "");
  Text text = {.arena = &context->arena};
  function_print(&text, program.kernels.items[0]);
  text_print(&text, "%s", program.kernels.items[0]->parameters[1].declaration);
  return text_string(&text);
}

START_TEST(encodings_give_the_same_code) {
  Context *context = context_new();
  const char *plain =
      "// a\nkernel k(N: size, out Y: f32[N +\n 1]) {\n  require N >\n 2; // b\n  Y[0] = 1;\n}\n";
  const char *other = "\xEF\xBB\xBF// \xC3\xA9\r\nkernel\tk(N: size, out Y: f32[N\t+\r\n\t1]) {\r\n"
                      "\trequire N >\r\n/* \xE2\x89\xA5 */ 2; // \xFF\r\n\tY[0] = 1;\r\n} // end";
  ck_assert_str_eq(tile_ir(context, plain), tile_ir(context, other));
  context_free(context);
}
END_TEST

START_TEST(underlines_the_span_and_spells_out_control_bytes) {
  Context *context = context_new();
  const char text[] = "one\r\n\t\xC3\xA9\033[2J\0 bad\xFF end\r\n";
  const Source *source = source_from_text(context, "a.tile", text, sizeof text - 1);
  diagnostic_error(context, (Span){source, 14, 17}, "'%s'", "\033");
  diagnostic_note(context, (Span){0}, "nowhere");
  ck_assert_str_eq(text_string(&context->messages), "a.tile:2:10: error: '<1B>'\n"
                                                    "    2 |     \xC3\xA9<1B>[2J<00> bad<FF> end\n"
                                                    "      |                  ^~~\n"
                                                    "tilec: note: nowhere\n");
  context_free(context);
}
END_TEST

START_TEST(clips_a_long_line) {
  Context *context = context_new();
  const char *text = string_format(&context->arena, "const A = %100000s oops %100000s;", "", "");
  check_text(context, text);
  const char *messages = text_string(&context->messages);
  ck_assert_ptr_nonnull(strstr(messages, "a.tile:1:100012: error: unknown name 'oops'"));
  ck_assert_uint_lt(strlen(messages), 400);
  const char *excerpt = strchr(messages, '\n') + 1;
  const char *underline = strchr(excerpt, '\n') + 1;
  ck_assert_int_eq(strstr(excerpt, "oops") - excerpt, strstr(underline, "^~~~\n") - underline);
  context_free(context);
}
END_TEST

START_TEST(reports_quoted_text_at_its_origin) {
  Context *context = context_new();
  const char *outer = "key: |\n  const A =\n    b;\n";
  Source *quoted = source_from_text(context, "quoted", "const A =\nb;", 12);
  quoted->origin = source_from_text(context, "table.yaml", outer, strlen(outer));
  quoted->origin_offsets = (const uint32_t[]){9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 23, 24, 25};
  sema_check(context, quoted, &(SemaOptions){0});
  ck_assert_str_eq(text_string(&context->messages), "table.yaml:3:5: error: unknown name 'b'\n"
                                                    "    3 |     b;\n"
                                                    "      |     ^\n");
  context_free(context);
}
END_TEST

START_TEST(says_why_a_file_cannot_be_read) {
  const char *const cases[][2] = {{SOURCE_DIR, "Is a directory"},
                                  {SOURCE_DIR "/absent.tile", "No such file"},
                                  {"/dev/zero", "over the limit of 4 MiB"}};
  Context *context = context_new();
  ck_assert_ptr_null(source_read(context, cases[_i][0], (Span){0}));
  ck_assert_ptr_nonnull(strstr(text_string(&context->messages), cases[_i][1]));
  context_free(context);
}
END_TEST

// head, `count` times opening, middle, `count` times closing, tail. In the opening, `#` stands for its
// number, from 0, and `$` for the next one.
typedef struct Pattern {
  const char *head, *opening, *middle, *closing, *tail;
  int count;
  const char *error; // the only one; null if the source is sound
} Pattern;

#define KERNEL "kernel k(n: i64, inout Y: i64[4]) {"
static const char too_deep[] = "deeper than the limit of 256", too_long[] = "limit of 2^20 operations";

static const Pattern patterns[] = {
    {KERNEL "Y[0] =", "(", "n", ")", ";}", 256, NULL},
    {KERNEL "Y[0] =", "(", "n", ")", ";}", 257, too_deep},
    {KERNEL, "if n > 0 {", "", "}", "}", 256, NULL},
    {KERNEL, "if n > 0 {", "", "}", "}", 257, too_deep},
    {KERNEL "Y[0] =", "-", "n", "", ";}", 100000, too_deep},
    {KERNEL "Y[0] =", "abs(", "n", "", "", 100000, too_deep},
    {KERNEL "Y[0] =", "Y[", "0", "]", ";}", 100000, too_deep},
    {KERNEL "Y[0] =", "[", "", "", "", 100000, too_deep},
    {KERNEL "Y", "[:]", "= 0", "", ";}", 100000, too_deep},
    {KERNEL "parallel", " i# in 0..n,", "{}", "", "}", 1000, too_deep},
    {KERNEL "let r0 = Y;", "let r$ = r#[:];", "", "", "}", 1000, too_deep},
    {"", "fn f#(x) { return f$(x); }", "fn f250(x) { return x; }", "", KERNEL "f0(n);}", 250, NULL},
    {"", "fn f#(x) { return f$(x); }", "fn f9999(x) { return x; }", "", KERNEL "f0(n);}", 9999, too_deep},
    {"", "const C# = C$;", "const C9999 = 1;", "", "", 9999, too_deep},
    {"const C0 = 1;", "const C$ = C# * C#;", "", "", KERNEL "Y[0] = C9999;}", 9999, NULL},
    {"const C0 = iota(4);", "const C$ = C# * C#;", "", "", KERNEL "Y = C60;}", 60, NULL},
    {"fn f0(x) { return x * x; }", "fn f$(x) { return f#(f#(x)); }", "", "", KERNEL "Y[0] = f60(n);}", 60,
     too_long},
    {"fn f0(x) { return x * x; }", "fn f$(x) { return f#(f#(x)); }", "", "",
     KERNEL "if false { Y[0] = f60(n); } }", 60, NULL},
    {"fn f0(x) { x[0] += 1; }", "fn f$(x) { if true { f#(x); f#(x); } }", "", "", KERNEL "f60(Y);}", 60,
     too_long},
    {KERNEL "Y[0] = 0", "+1", "", "", ";}", (1 << 20) - 1, NULL},
    {KERNEL "Y[0] = 0", "+1", "", "", ";}", 1 << 20, too_long},
    {"fn f0() {}", "fn f$() { f#(); f#(); }", "", "", KERNEL "f60();}", 60, too_long},
    {"fn f0() { oops; }", "fn f$() { f#(); f#(); }", "", "", KERNEL "f60();}", 60, "unknown name"},
    {KERNEL "let c0 = 1;", "let c$ = select(n > #, c#, c#);", "", "", "Y[0] = c60;}", 60, NULL},
    {KERNEL "Y[0] = n", " + n", "", "", ";}", 100000, NULL},
    {KERNEL, "if n == # { Y[0] = #; } else ", "{}", "", "}", 20000, NULL},
    {KERNEL "let v0 = n;", "let v$ = v# * v0;", "", "", "}", 50000, NULL},
};

static const char *pattern_text(Arena *arena, const Pattern *pattern) {
  Text text = {.arena = arena};
  text_print(&text, "%s", pattern->head);
  for (int i = 0; i < pattern->count; i++) {
    for (const char *at = pattern->opening; *at; at++) {
      if (*at == '#' || *at == '$')
        text_print(&text, "%d", i + (*at == '$'));
      else
        text_append(&text, at, 1);
    }
  }
  text_print(&text, "%s", pattern->middle);
  for (int i = 0; i < pattern->count; i++) text_append(&text, pattern->closing, strlen(pattern->closing));
  text_print(&text, "%s", pattern->tail);
  return text_string(&text);
}

START_TEST(refuses_only_what_is_past_a_limit) {
  const Pattern *pattern = &patterns[_i];
  Context *context = context_new();
  Program program = check_text(context, pattern_text(&context->arena, pattern));
  const char *messages = text_string(&context->messages);
  ck_assert_msg(context->error_count == (pattern->error != NULL), "%.500s", messages);
  if (pattern->error)
    ck_assert_msg(strstr(messages, pattern->error), "%.500s", messages);
  else
    ck_assert_pstr_eq(function_verify(&context->arena, program.kernels.items[0]), NULL);
  context_free(context);
}
END_TEST

START_TEST(stops_after_too_many_errors) {
  Context *context = context_new();
  const Pattern pattern = {KERNEL, _i ? "unknown#;" : "@ ", "", "", "}", 100000, NULL};
  check_text(context, pattern_text(&context->arena, &pattern));
  ck_assert_ptr_nonnull(strstr(text_string(&context->messages), "too many errors"));
  ck_assert_uint_lt(context->messages.length, 1 << 20);
  context_free(context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("source");
  TCase *test = tcase_create("source");
  tcase_add_test(test, encodings_give_the_same_code);
  tcase_add_test(test, underlines_the_span_and_spells_out_control_bytes);
  tcase_add_test(test, clips_a_long_line);
  tcase_add_test(test, reports_quoted_text_at_its_origin);
  tcase_add_loop_test(test, says_why_a_file_cannot_be_read, 0, 3);
  tcase_add_loop_test(test, refuses_only_what_is_past_a_limit, 0, COUNT_OF(patterns));
  tcase_add_loop_test(test, stops_after_too_many_errors, 0, 2);
  suite_add_tcase(suite, test);
  return suite;
}
