// tests/cli/matching.sh plants bugs for `tilec intrinsics --verify`. This covers the entries that it cannot
// run here: told that the processor is the newest, an audit compiles them, and only then is turned away.
#include "driver/audit.h"
#include "driver/pipeline.h"
#include "support/test.h"

START_TEST(audits_compile_for_the_newest_processor) {
  Context *context = context_new();
  Pipeline *pipeline = pipeline_new(context, &(PipelineOptions){.targets = "portable"});
  ck_assert_ptr_nonnull(pipeline);
  IntrinsicList entries = tables_intrinsics(pipeline->tables);
  ck_assert_int_gt(entries.count, 0);
  for (int i = 0; i < entries.count; i++) {
    Audit audit = intrinsic_audit(context, entries.items[i], pipeline->targets.items[0]);
    ck_assert_msg(audit.verdict != AUDIT_FAILED, "%s: %s\n%s", entries.items[i]->name, audit.detail,
                  text_string(&context->messages));
  }
  context_free(context);
}
END_TEST

Suite *test_suite(void) {
  Suite *suite = suite_create("audit");
  TCase *tests = tcase_create("audit");
  tcase_add_test(tests, audits_compile_for_the_newest_processor);
  suite_add_tcase(suite, tests);
  return suite;
}
