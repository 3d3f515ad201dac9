// Errors with the way that led to them, and the limits on expansion.
#include "sema/checker.h"

enum {
  // Steps of the checker. They bound its time where expansion builds nothing, as on constants.
  MAX_WORK = 8 * MAX_OPERATIONS,
  WORK_OF_ERROR = 64, // even one that is not repeated has had its message prepared
  BLOCKS_PER_STEP = 32,
  NOTES_AT_EACH_END = 16,
};

void checker_start_function(Checker *checker, const char *name, FunctionKind kind, Span span) {
  Function *function = function_new(checker->arena, name, kind, LEVEL_TILE);
  function->span = span;
  checker->builder = builder_at_end(checker->context, function);
  checker->unit = (Unit){0};
}

static void note_frames(Checker *checker) {
  int count = 0;
  for (const Frame *frame = checker->frame; frame; frame = frame->parent) count++;
  int index = 0;
  for (const Frame *frame = checker->frame; frame; frame = frame->parent, index++) {
    const Decl *decl = frame->definition->decl;
    if (index >= NOTES_AT_EACH_END && index < count - NOTES_AT_EACH_END) {
      if (index == NOTES_AT_EACH_END)
        diagnostic_note(checker->context, frame->site ? *frame->site : decl->name.span,
                        "and in %d more calls from here on", count - 2 * NOTES_AT_EACH_END);
    } else if (decl->kind == DECL_FN && frame->site) {
      diagnostic_note(checker->context, *frame->site, "in fn '%s', called here", decl->name.text);
    } else if (decl->kind == DECL_INSTANCE && !frame->parent) {
      diagnostic_note(checker->context, decl->name.span, "in instance '%s'", decl->name.text);
    }
  }
}

bool checker_would_report(const Checker *checker, Span span) {
  return !checker->has_given_up && !map_find(&checker->reported, &span, sizeof span);
}

static bool claim_place(Checker *checker, Span span) {
  if (!checker_would_report(checker, span)) return false;
  *map_slot(checker->arena, &checker->reported, &span, sizeof span) = checker;
  return true;
}

static void report(Checker *checker, Span span, const Name *name, const char *format, va_list arguments) {
  checker->unit.work += WORK_OF_ERROR;
  if (!claim_place(checker, span)) return;
  Text message = {.arena = checker->arena};
  text_vprint(&message, format, arguments);
  diagnostic_error(checker->context, span, "%s", text_string(&message));
  if (name) diagnostic_note(checker->context, name->span, "'%s' is declared here", name->text);
  note_frames(checker);
  checker->has_given_up = diagnostic_is_saturated(checker->context);
}

Value checker_poison(Checker *checker) {
  checker->unit.has_failed = true;
  return (Value){.kind = VALUE_POISON};
}

Value checker_error(Checker *checker, Span span, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(checker, span, NULL, format, arguments);
  va_end(arguments);
  return checker_poison(checker);
}

Value checker_error_about(Checker *checker, Span span, const Name *name, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(checker, span, name, format, arguments);
  va_end(arguments);
  return checker_poison(checker);
}

void checker_warning(Checker *checker, Span span, const char *message) {
  // Its own key, so that an error at the same place is still reported.
  if (!claim_place(checker, (Span){span.source, span.begin, UINT32_MAX})) return;
  diagnostic_warning(checker->context, span, "%s", message);
  note_frames(checker);
}

void checker_refuse_size(Checker *checker, Span span) {
  if (!checker->unit.has_failed)
    checker_error(checker, span, "'%s' expands to more than the limit of 2^20 operations%s",
                  checker->builder.function->name,
                  checker->unit.work > MAX_WORK ? ", or of 2^23 steps to reach them" : "");
  checker->has_given_up = true;
}

bool checker_spend(Checker *checker, Span span, int work) {
  // The builder walks the enclosing blocks for each operation.
  checker->unit.work += work + checker->builder.block->depth / BLOCKS_PER_STEP;
  if (checker->unit.work > MAX_WORK || checker->builder.function->op_count > MAX_OPERATIONS)
    checker_refuse_size(checker, span);
  checker->unit.has_failed |= checker->has_given_up;
  return !checker->has_given_up;
}

bool checker_enter(Checker *checker, const Definition *definition, const Expr *site, int first_binding) {
  int nesting = site ? checker->frame->nesting + site->nesting + 1 : 0;
  if (site && nesting + definition->decl->max_nesting > MAX_NESTING) {
    checker_error(checker, site->span, "with '%s' expanded here, nesting is deeper than the limit of %d",
                  definition->decl->name.text, MAX_NESTING);
    checker->has_given_up = true;
    return false;
  }
  Frame frame = {checker->frame, definition, site ? &site->span : NULL, nesting, first_binding};
  checker->frame = arena_copy(checker->arena, &frame, sizeof frame);
  return true;
}

void checker_leave(Checker *checker) {
  scope_close(checker, checker->frame->first_binding);
  checker->frame = checker->frame->parent;
}
