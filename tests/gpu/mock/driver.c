// A stand-in for libcuda.so.1, for one thread. Its memory is the host's, and it runs a launch at once. What
// would be a fault on a GPU, or a misuse of the driver, ends the process with a message.
//
//   MOCK_CAPABILITY=90   the GPU's, which is 80 by default
//   MOCK_SHARED=101376   the most shared memory that it gives a block
//   MOCK_FAIL=NAME       that function fails; an allocation for lack of memory
//   MOCK_LOG=1           print each call that matters, with its stream
#include "ptx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_VALUE = 1,
  NOT_FOUND = 500,
  MOST_ALLOCATIONS = 64,
  ALIGNMENT = 256
};

static struct {
  void *start;
  size_t bytes;
} allocations[MOST_ALLOCATIONS];
static void *current_context;
static Module *modules[256]; // so that they stay reachable
static size_t module_count;

void mock_fail(const char *what, const char *detail) {
  (void)fprintf(stderr, "mock driver: %s %.100s\n", what, detail);
  _Exit(3);
}

static int setting(const char *name, int otherwise) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static bool is_failing(const char *function) {
  const char *name = getenv("MOCK_FAIL");
  return name && strcmp(name, function) == 0;
}

// Notes a call that needs a context, and says whether it is to fail.
static bool call_fails(const char *function, const void *stream) {
  if (!current_context) mock_fail("no context is current in", function);
  if (setting("MOCK_LOG", 0)) printf("%s on %p\n", function, stream);
  return is_failing(function);
}

// To the byte, as compute-sanitizer has it.
bool memory_is_allocated(uint64_t address, size_t bytes) {
  for (int i = 0; i < MOST_ALLOCATIONS; i++) {
    uint64_t offset = address - (uintptr_t)allocations[i].start;
    if (offset < allocations[i].bytes && bytes <= allocations[i].bytes - offset) return true;
  }
  return false;
}

static void *checked(const void *memory, size_t bytes) {
  if (bytes && !memory_is_allocated((uintptr_t)memory, bytes)) mock_fail("that is not the GPU's memory", "");
  return (void *)memory;
}

__attribute__((destructor)) static void report_leaks(void) {
  for (int i = 0; i < MOST_ALLOCATIONS; i++)
    if (allocations[i].start) mock_fail("memory was never freed", "");
}

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's.
int cuInit(unsigned flags) {
  return flags ? INVALID_VALUE : is_failing(__func__) ? NO_DEVICE : 0;
}

int cuGetErrorString(int error, const char **text) {
  *text = error == NO_DEVICE ? "no device" : error == OUT_OF_MEMORY ? "out of memory" : "planted error";
  return 0;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuCtxGetDevice(int *device) {
  return current_context ? cuDeviceGet(device, 0) : INVALID_VALUE;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  int capability = setting("MOCK_CAPABILITY", 80);
  *value = attribute == 75   ? capability / 10
           : attribute == 76 ? capability % 10
                             : setting("MOCK_SHARED", capability == 90 ? 232448 : 166912);
  return device || (attribute != 75 && attribute != 76 && attribute != 97) ? INVALID_VALUE : 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  *context = (void *)&current_context;
  return device ? INVALID_VALUE : 0;
}

int cuCtxGetCurrent(void **context) {
  *context = current_context;
  return 0;
}

int cuCtxSetCurrent(void *context) {
  current_context = context;
  return 0;
}

int cuLibraryLoadData(Module **library, const char *ptx, void *jit_options, void **jit_values,
                      unsigned jit_count, void *options, void **values, unsigned count) {
  const char *target = strstr(ptx, ".target");
  if (jit_options || jit_values || jit_count || options || values || count || !target ||
      module_count == 256 || is_failing(__func__))
    return INVALID_VALUE;
  if (setting("MOCK_LOG", 0)) printf("%s of %.*s\n", __func__, (int)strcspn(target, "\n"), target);
  *library = modules[module_count++] = module_parse(ptx);
  return 0;
}

int cuLibraryGetKernel(Entry **kernel, const Module *library, const char *name) {
  for (int i = 0; i < library->entry_count; i++) {
    *kernel = &library->entries[i];
    if (strcmp((*kernel)->name, name) == 0) return 0;
  }
  return NOT_FOUND;
}

int cuKernelGetFunction(Entry **function, Entry *kernel) {
  *function = kernel;
  return 0;
}

int cuFuncSetAttribute(Entry *function, int attribute, int value) {
  function->most_shared_bytes = value;
  return attribute == 8 ? 0 : INVALID_VALUE;
}

int cuLaunchKernel(const Entry *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **arguments,
                   void **extra) {
  if (call_fails(__func__, stream) || !grid_x || grid_x > INT32_MAX ||
      grid_y * grid_z * block_y * block_z != 1 || block_x % LANES || block_x > 1024 ||
      shared_bytes > (unsigned)function->most_shared_bytes || extra)
    return INVALID_VALUE;
  // A huge grid is only described.
  if (grid_x > 1U << 20)
    printf("%u blocks from %lld\n", grid_x, (long long)*(const int64_t *)arguments[1]);
  else
    entry_run(function, grid_x, block_x, shared_bytes, arguments);
  return 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
  int i = 0;
  while (i < MOST_ALLOCATIONS && allocations[i].start) i++;
  if (!bytes) return INVALID_VALUE;
  if (i == MOST_ALLOCATIONS || bytes > 1U << 30 || posix_memalign(memory, ALIGNMENT, bytes))
    return OUT_OF_MEMORY;
  allocations[i].start = memset(*memory, 0xA5, bytes);
  allocations[i].bytes = bytes;
  return 0;
}

int cuMemFree_v2(void *memory) {
  for (int i = 0; memory && i < MOST_ALLOCATIONS; i++) {
    if (allocations[i].start != memory) continue;
    free(memory);
    memset(&allocations[i], 0, sizeof allocations[i]);
    return 0;
  }
  mock_fail("that cannot be freed", "");
}

int cuMemAllocAsync(void **memory, size_t bytes, void *stream) {
  return call_fails(__func__, stream) ? OUT_OF_MEMORY : cuMemAlloc_v2(memory, bytes);
}

int cuMemFreeAsync(void *memory, void *stream) {
  return call_fails(__func__, stream) ? INVALID_VALUE : cuMemFree_v2(memory);
}

int cuMemsetD8Async(void *memory, unsigned char byte, size_t bytes, void *stream) {
  memset(checked(memory, bytes), byte, bytes);
  return call_fails(__func__, stream) ? INVALID_VALUE : 0;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
  memcpy(checked(to, bytes), from, bytes);
  return 0;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
  memcpy(to, checked(from, bytes), bytes);
  return 0;
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
  return call_fails(__func__, stream) ? INVALID_VALUE : cuMemcpyDtoH_v2(to, from, bytes);
}

int cuStreamSynchronize(void *stream) {
  return call_fails(__func__, stream) ? INVALID_VALUE : 0;
}
// NOLINTEND(readability-identifier-naming)
