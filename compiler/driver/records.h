// Tuning records, and the YAML files that hold them. docs/tuning.md describes the format.
#pragma once

#include "ir/target.h"
#include "sema/sema.h"

typedef struct Record {
  Span span; // of the kernel's name
  const char *kernel, *target;
  const char *file;        // the source's name, or null
  const char *fingerprint; // null if it holds whatever the kernel's text
  DefineList defines;      // it holds only under these -D flags
  DefineList settings;
  DefineList measured; // for the reader
  const char *note;    // likewise; may be null
} Record;

typedef ARRAY(Record) RecordList;

// Appends the file's records. False after diagnostics.
bool records_read(Context *context, const Source *file, RecordList *records);
void records_print(Text *text, const RecordList *records);

// Takes the place of the record for the same kernel, target and defines, or else goes last.
void records_put(Arena *arena, RecordList *records, Record record);

// What records call a target. `native` differs between machines, so it goes by its processor's name.
const char *record_target_name(const Target *target);
bool record_is_for(const Record *record, const Target *target, const DefineList *defines);

// A user's text, such as a file's name, as a record holds it: YAML cannot hold every byte.
const char *record_spelling(Arena *arena, const char *text);
bool record_value_is_valid(const char *text); // for a setting
