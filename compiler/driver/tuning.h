// Applies tuning records: for each kernel and target that has one, the kernel with the record's settings.
#pragma once

#include "driver/pipeline.h"

// Fills in the pipeline's `tuned` from its records, once its source has been checked without errors.
void tuning_apply(Pipeline *pipeline);

// The last of the most specific records that hold for a kernel as it is now, or null.
const Record *tuning_find(const Pipeline *pipeline, const RecordList *records, const Variation *kernel,
                          const Target *target);

// One kernel of the pipeline's source, with other values for some of its settings.
Variation tuning_vary(const Pipeline *pipeline, const char *kernel, DefineList settings);

const Setting *tuning_setting(Context *context, Span blame, const Variation *kernel,
                              const char *name); // null after a diagnostic

// The first parameter that C callers would see otherwise in the two, or null.
const Parameter *signature_difference(const Function *kernel, const Function *other);
