// The probes are tile kernels, compiled for this processor, so they use what its tables offer however tilec
// itself was built. The arithmetic peak is that of multiply-adds on registers or, if it is higher, that of
// a product whose operands stay in the first cache, which finds dot-product and matrix instructions.
#include "driver/timing/peaks.h"

#include "driver/muted.h"
#include "driver/timing/runner.h"
#include "driver/workload.h"
#include "support/integers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { CHAINS = 12, STREAMS = 4, MIN_READ_BYTES = 256 << 20, MAX_READ_BYTES = 1 << 30 };
static const double probe_seconds = 0.15;

#define CHAINS_PROBE                                                                                         \
  "const T = %s; const LANES = %d;"                                                                          \
  "kernel chains(threads: size, steps: size, X: T[LANES], out Y: T[threads, LANES]) {"                       \
  "  parallel t in 0..threads {"                                                                             \
  "    let factor = X[0]; let addend = X[1];"                                                                \
  "    var sums: T[LANES] = X[:];"                                                                           \
  "    for i in 0..steps { sums = sums * factor + addend; }"                                                 \
  "    Y[t, :] = sums;"                                                                                      \
  "  }"                                                                                                      \
  "}"

#define PRODUCT_PROBE                                                                                        \
  "const TA = %s; const TB = %s; const TC = %s; const K = %d;"                                               \
  "kernel product(threads: size, steps: size,"                                                               \
  "               packed A: TA[96, K], packed B: TB[K, 64], out C: TC[threads, 96, 64]) {"                   \
  "  parallel t in 0..threads {"                                                                             \
  "    var sums: TC[96, 64] = 0;"                                                                            \
  "    for i in 0..steps { gemm(A[:, :], B[:, :], sums); }"                                                  \
  "    C[t, :, :] = sums;"                                                                                   \
  "  }"                                                                                                      \
  "}"

// Several streams keep more reads in flight than one does.
#define READ_PROBE                                                                                           \
  "const STREAMS = %d;"                                                                                      \
  "kernel read(threads: size, steps: size, X: f32[threads, STREAMS, steps, 16], out Y: f32[threads]) {"      \
  "  parallel t in 0..threads {"                                                                             \
  "    var sums: f32[STREAMS, 16] = 0;"                                                                      \
  "    for i in 0..steps { sums += X[t, :, i, :]; }"                                                         \
  "    Y[t] = reduce_sum(sums);"                                                                             \
  "  }"                                                                                                      \
  "}"

static double executable_rate(Executable *executable, const Call *call) {
  Copies copies;
  double rate = 0;
  if (copies_make(&copies, call)) {
    Runner runner = runner_start(executable, &copies);
    Samples times = runner_sample(&runner, probe_seconds);
    if (runner.outcome.status == TILE_OK)
      rate = work_count(call, call->kernel).operations / samples_quantile(&times, 0);
    runner_free(&runner);
  }
  copies_free(&copies);
  return rate;
}

static Pipeline pipeline_native(const Pipeline *user) {
  return (Pipeline){.context = user->context,
                    .tables = user->tables,
                    .targets = tables_resolve_targets(user->tables, "native")};
}

// The operations per second of the probe's best run. Its failure is none of the user's errors.
static double probe_rate(const Pipeline *user, const char *text, int64_t steps) {
  Context *context = user->context;
  Muted muted = diagnostics_mute(context);
  Pipeline pipeline = pipeline_native(user);
  const char *sizes[] = {string_format(&context->arena, "threads=%d", tile_get_threads()),
                         string_format(&context->arena, "steps=%" PRId64, steps)};
  Workload workload = {0};
  bool is_ready = pipeline_check(&pipeline, source_from_text(context, "<probe>", text, strlen(text))) &&
                  workload_read(&workload, context, pipeline.program.kernels.items[0],
                                (NameList){.items = sizes, .count = COUNT_OF(sizes)}, WORKLOAD_TYPICAL);
  Executable *executable = is_ready ? pipeline_load(&pipeline) : NULL;
  double rate = executable ? executable_rate(executable, workload.call) : 0;
  executable_free(executable);
  workload_free(&workload);
  diagnostics_unmute(context, muted);
  return rate;
}

double peak_operations(const Pipeline *pipeline, Work work) {
  Arena *arena = &pipeline->context->arena;
  const Element *element = work.element;
  if (element->bits < 32) element = element_is_float(element) ? &element_f32 : &element_i32;
  int lanes = CHAINS * pipeline_native(pipeline).targets.items[0]->vector_bytes / element_bytes(element);
  double rate = probe_rate(pipeline, string_format(arena, CHAINS_PROBE, element->name, lanes), 1 << 19);
  const Element *a = work.operands[0], *b = work.operands[1];
  if (!a) return rate;
  const char *product =
      string_format(arena, PRODUCT_PROBE, a->name, b->name, element->name, 256 / element_bytes(b));
  return fmax(rate, probe_rate(pipeline, product, 1 << 7));
}

double peak_bytes(const Pipeline *pipeline) {
  int64_t bytes = int_min(MAX_READ_BYTES, int_max(MIN_READ_BYTES, 4 * sysconf(_SC_LEVEL3_CACHE_SIZE)));
  // An odd count keeps the streams in different sets of the caches.
  int64_t steps = bytes / tile_get_threads() / STREAMS / 64 | 1;
  return sizeof(float) *
         probe_rate(pipeline, string_format(&pipeline->context->arena, READ_PROBE, STREAMS), steps);
}
