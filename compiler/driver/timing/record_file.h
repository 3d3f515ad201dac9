// The file that `tilec tune` keeps its records in.
#pragma once

#include "driver/pipeline.h"

// The records that it has so far, if it exists. False, after diagnostics, if it holds anything else or
// cannot be written, which is better known before a search than after.
bool record_file_open(const Pipeline *pipeline, const char *path, RecordList *records);

// Adds records to it, all at once. False after diagnostics, with the file as it was.
bool record_file_update(const Pipeline *pipeline, const char *path, const RecordList *fresh);
