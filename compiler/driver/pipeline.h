// The compiler's stages in a row, for subcommands and tests:
//
//   Pipeline *pipeline = pipeline_new(context, &(PipelineOptions){.targets = "haswell"});
//   Executable *code = pipeline && pipeline_check(pipeline, source) ? pipeline_load(pipeline) : NULL;
//
// Each step gives null or false after diagnostics, which collect in the context.
#pragma once

#include "codegen/codegen.h"
#include "driver/records.h"

// All zeros compiles for this processor with the shipped tables.
typedef struct PipelineOptions {
  ARRAY(const Source *) tables;  // users' tables, in order
  ARRAY(const Source *) tunings; // files of tuning records; a later one wins
  const char *targets;           // such as "haswell,x86-64"; null is "native"
  SemaOptions sema;
  const char *prefix; // of the exported names; may be null
  bool line_tables;
  bool verify;            // the IR, after every pass
  const char *dump_after; // the name of a pass, "all" or null
  Text *dump;             // where that goes
  Text *explanation;      // where the passes say what they chose; may be null
} PipelineOptions;

// A kernel with the settings that a record gives it on one target.
typedef struct Tuned {
  const Function *kernel;
  const Target *target;
  DefineList settings; // the record's, less those that -D gives
} Tuned;

typedef struct Pipeline {
  Context *context;
  PipelineOptions options;
  Tables *tables;
  TargetList targets; // best first
  RecordList records;
  const Source *source; // from pipeline_check on
  Program program;      // likewise, without any tuning
  ARRAY(Tuned) tuned;   // likewise
} Pipeline;

// Loads the tables, has LLVM check all that users' tables add, used or not, and resolves the targets.
Pipeline *pipeline_new(Context *context, const PipelineOptions *options);

// Fills in `program`. A later call replaces it, so that one set of tables can serve many sources.
bool pipeline_check(Pipeline *pipeline, const Source *source);

// What is lowered for `target` in the place of a kernel of `program`; null if no record applies.
const Tuned *pipeline_tuned(const Pipeline *pipeline, const Function *kernel, const Target *target);

// Every kernel of `program` for every target, down to the end of `level`.
const Unit *pipeline_lower(Pipeline *pipeline, Level level);

// Lowers `program` and loads it into this process, with its kernels in the same order.
Executable *pipeline_load(Pipeline *pipeline);

// The same for one kernel on one target. The kernel is taken as it is, whatever records there are.
Executable *pipeline_load_one(const Pipeline *pipeline, const Function *kernel, const Target *target);

// The paths of all that has been read: the source, its imports, the users' tables and tuning records.
NameList pipeline_inputs(const Pipeline *pipeline);
