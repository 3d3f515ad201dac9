// A record that has gone out of date is a warning and is not used, so that editing a kernel never breaks a
// build. One that was never right is an error.
#include "driver/tuning.h"

#include "driver/files.h"
#include "driver/muted.h"
#include "support/diagnostic.h"

#include <string.h>

Variation tuning_vary(const Pipeline *pipeline, const char *kernel, DefineList settings) {
  Context *context = pipeline->context;
  Muted muted = diagnostics_mute(context); // its warnings are those that the first check gave
  Variation variation = sema_vary(context, pipeline->source, &pipeline->options.sema, kernel, settings);
  const char *said = diagnostics_unmute(context, muted);
  if (variation.function) return variation;
  text_print(&context->messages, "%s", said);
  context->error_count++;
  return variation;
}

const Parameter *signature_difference(const Function *kernel, const Function *other) {
  for (int i = 0; i < kernel->body->arguments.count; i++)
    if (strcmp(kernel->parameters[i].declaration, other->parameters[i].declaration) != 0)
      return &kernel->parameters[i];
  return NULL;
}

static bool record_is_current(const Record *record, const Variation *kernel) {
  return !record->fingerprint || strcasecmp(record->fingerprint, kernel->fingerprint) == 0;
}

const Record *tuning_find(const Pipeline *pipeline, const RecordList *records, const Variation *kernel,
                          const Target *target) {
  const Record *found = NULL;
  for (int i = 0; i < records->count; i++) {
    const Record *record = &records->items[i];
    if (strcmp(record->kernel, kernel->function->name) == 0 && record_is_current(record, kernel) &&
        record_is_for(record, target, &pipeline->options.sema.defines) &&
        (!found || record->defines.count >= found->defines.count))
      found = record;
  }
  return found;
}

const Setting *tuning_setting(Context *context, Span blame, const Variation *kernel, const char *name) {
  const Setting *setting = variation_setting(kernel, name);
  if (setting) return setting;
  NameList names = {0};
  for (int i = 0; i < kernel->settings.count; i++)
    ARRAY_PUSH(&context->arena, &names, kernel->settings.items[i].name);
  diagnostic_error(context, blame, "kernel '%s' has no setting '%s'%s", kernel->function->name, name,
                   diagnostic_suggestion(context, name, names.items, names.count));
  return NULL;
}

static void record_apply(Pipeline *pipeline, const Record *record, const Variation *kernel,
                         const Target *target) {
  Context *context = pipeline->context;
  DefineList settings = {0};
  bool are_known = true;
  for (int i = 0; i < record->settings.count; i++) {
    Define setting = record->settings.items[i];
    are_known &= tuning_setting(context, record->span, kernel, setting.name) != NULL;
    if (!defines_find(&pipeline->options.sema.defines, setting.name))
      ARRAY_PUSH(&context->arena, &settings, setting);
  }
  if (!are_known) return;
  const Function *tuned = tuning_vary(pipeline, record->kernel, settings).function;
  const Parameter *changed = tuned ? signature_difference(kernel->function, tuned) : NULL;
  if (!tuned)
    diagnostic_note(context, record->span, "the settings are those of this record");
  else if (changed)
    diagnostic_error(context, record->span, "a record cannot change the parameter '%s' of '%s'; use -D",
                     changed->declaration, record->kernel);
  else
    ARRAY_PUSH(&context->arena, &pipeline->tuned, (Tuned){tuned, target, settings});
}

static void kernel_tune(Pipeline *pipeline, const char *name, const RecordList *records) {
  Variation kernel = tuning_vary(pipeline, name, (DefineList){0});
  bool has_record = false;
  for (int t = 0; kernel.function && t < pipeline->targets.count; t++) {
    const Target *target = pipeline->targets.items[t];
    const Record *found = tuning_find(pipeline, records, &kernel, target);
    if (found) record_apply(pipeline, found, &kernel, target);
    for (int i = 0; i < records->count; i++) {
      const Record *record = &records->items[i];
      if (!record_is_for(record, target, &pipeline->options.sema.defines)) continue;
      has_record = true;
      if (!record_is_current(record, &kernel))
        diagnostic_warning(pipeline->context, record->span,
                           "'%s' has changed since it was tuned for %s, so this record is not used; run "
                           "'tilec tune' again",
                           name, record->target);
    }
  }
  if (has_record) return;
  const Record *first = &records->items[0];
  diagnostic_warning(
      pipeline->context, first->span, "'%s' is not tuned for %s; this record is for %s%s", name,
      pipeline->targets.count > 1 ? "any of the targets" : record_target_name(pipeline->targets.items[0]),
      first->target, first->defines.count ? ", with the -D flags in its 'defines'" : "");
}

// One file may hold the records of many sources, so those of the others are no news.
static void strays_report(const Pipeline *pipeline, const NameList *kernels, bool has_own) {
  Context *context = pipeline->context;
  const char *file = record_spelling(&context->arena, path_base(pipeline->source->path));
  for (int i = 0; i < pipeline->records.count; i++) {
    const Record *record = &pipeline->records.items[i];
    bool is_known = false;
    for (int k = 0; k < kernels->count; k++) is_known |= strcmp(kernels->items[k], record->kernel) == 0;
    if (is_known || (record->file && strcmp(record->file, file) != 0 && has_own)) continue;
    diagnostic_warning(context, record->span, "there is no kernel '%s' in '%s'%s", record->kernel,
                       pipeline->source->path,
                       diagnostic_suggestion(context, record->kernel, kernels->items, kernels->count));
    has_own = true; // one warning says that the file is the wrong one
  }
}

void tuning_apply(Pipeline *pipeline) {
  Arena *arena = &pipeline->context->arena;
  NameList kernels = {0};
  bool has_own = false;
  for (int k = 0; k < pipeline->program.kernels.count; k++) {
    const char *name = pipeline->program.kernels.items[k]->name;
    ARRAY_PUSH(arena, &kernels, name);
    RecordList own = {0};
    for (int i = 0; i < pipeline->records.count; i++)
      if (strcmp(pipeline->records.items[i].kernel, name) == 0)
        ARRAY_PUSH(arena, &own, pipeline->records.items[i]);
    if (own.count) kernel_tune(pipeline, name, &own);
    has_own |= own.count > 0;
  }
  strays_report(pipeline, &kernels, has_own);
}
