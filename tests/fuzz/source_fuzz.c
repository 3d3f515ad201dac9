// Any bytes, through the parser and the checker. Each kernel must come out as sound IR or have an error
// reported, and the report must be safe to print.
#include "ir/verify.h"
#include "sema/sema.h"
#include "syntax/tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  abort();
}

static int count_kernels(Context *context, const Source *source) {
  SyntaxTree tree = syntax_parse_file(context, source);
  int count = 0;
  for (int i = 0; i < tree.decls.count; i++)
    count += tree.decls.items[i]->kind == DECL_KERNEL || tree.decls.items[i]->kind == DECL_INSTANCE;
  return count;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // An import would read whatever file the fuzzer names.
  if (memmem(data, size, "import", strlen("import"))) return -1;
  Context *context = context_new();
  const Source *source = source_from_text(context, "fuzz.tile", (const char *)data, size);
  Program program = sema_check(context, source, &(SemaOptions){0});
  for (int i = 0; i < program.kernels.count; i++) {
    const char *fault = function_verify(&context->arena, program.kernels.items[i]);
    if (fault) fail(fault);
  }
  for (size_t i = 0; i < context->messages.length; i++) {
    unsigned char byte = (unsigned char)context->messages.bytes[i];
    if (byte < ' ' && byte != '\n') fail("a diagnostic holds a control byte");
  }
  if (context->error_count == 0 && program.kernels.count != count_kernels(context, source))
    fail("a kernel was dropped without an error");
  context_free(context);
  return 0;
}
