// Everything that a call puts on the stream: its frame, its launches and its fetches. Code is loaded as a
// library, which belongs to no context, so one handle in the object serves every GPU and thread of the
// process.
#include "driver.h"
#include "tile_cuda.h"
#include "tile_cuda_abi.h"

#include <pthread.h>
#include <stdbool.h>

enum { MOST_BLOCKS = INT32_MAX, DEFAULT_SHARED_BYTES = 48 << 10 };

static _Thread_local void *stream;
static pthread_mutex_t handles = PTHREAD_MUTEX_INITIALIZER; // guards those in modules and tasks

void tile_cuda_set_stream(void *new_stream) {
  stream = new_stream;
}

void *tile_cuda_get_stream(void) {
  return stream;
}

tile_status tile_cuda_synchronize(void) {
  const Driver *driver = tile_cuda_driver();
  return driver ? tile_cuda_check(driver->synchronize(stream), "finish the GPU's work") : TILE_ERR_CPU;
}

// Of the current GPU; 0 if the driver will not say.
static int device_attribute(const Driver *driver, int attribute) {
  int device = 0, value = 0;
  return driver->context_device(&device) || driver->device_attribute(&value, attribute, device) ? 0 : value;
}

static int device_capability(const Driver *driver) {
  return 10 * device_attribute(driver, DEVICE_CAPABILITY_MAJOR) +
         device_attribute(driver, DEVICE_CAPABILITY_MINOR);
}

static bool module_runs_on(const tile_rt_cuda_module *module, int capability) {
  return module->is_exact ? capability == module->capability : capability >= module->capability;
}

int32_t tile_rt_cuda_select(const tile_rt_cuda_module *modules, int32_t count) {
  const Driver *driver = count > 1 ? tile_cuda_driver() : NULL;
  for (int32_t i = 0; driver && i < count - 1; i++)
    if (module_runs_on(&modules[i], device_capability(driver))) return i;
  return count - 1;
}

static tile_status module_load(const Driver *driver, tile_rt_cuda_module *module) {
  int capability = device_capability(driver);
  if (!module_runs_on(module, capability))
    return tile_cuda_fail(TILE_ERR_CPU, "the kernel was compiled for %s, and this GPU is sm_%d",
                          module->target, capability);
  pthread_mutex_lock(&handles);
  void *library = module->library;
  int error = library ? 0 : driver->library_load(&library, module->ptx, NULL, NULL, 0, NULL, NULL, 0);
  if (!error) module->library = library;
  pthread_mutex_unlock(&handles);
  return tile_cuda_check(error, "load the kernel's PTX");
}

static tile_status zeros_allocate(const Driver *driver, size_t bytes, void **memory) {
  tile_status status =
      tile_cuda_check(driver->allocate(memory, bytes, stream), "allocate scratch memory on the GPU");
  if (status != TILE_OK) return status;
  status = tile_cuda_check(driver->fill(*memory, 0, bytes, stream), "clear scratch memory on the GPU");
  if (status != TILE_OK) driver->release(*memory, stream);
  return status;
}

tile_status tile_rt_cuda_enter(tile_rt_cuda_module *module, int64_t bytes, void **frame) {
  *frame = NULL;
  const Driver *driver = tile_cuda_driver();
  tile_status status = driver ? module_load(driver, module) : TILE_ERR_CPU;
  if (status != TILE_OK || !bytes) return status;
  // A size that overflowed is just below the greatest.
  if (bytes < 0 || bytes > INT64_MAX / 2)
    return tile_cuda_check(DRIVER_OUT_OF_MEMORY, "allocate scratch memory on the GPU");
  return zeros_allocate(driver, (size_t)bytes, frame);
}

void tile_rt_cuda_leave(void *frame) {
  const Driver *driver = frame ? tile_cuda_driver() : NULL;
  if (driver) driver->release(frame, stream);
}

tile_status tile_rt_cuda_fetch(void *to, const void *from, int64_t bytes) {
  const Driver *driver = tile_cuda_driver();
  if (!driver) return TILE_ERR_CPU;
  int error = driver->copy_to_host(to, from, (size_t)bytes, stream);
  return tile_cuda_check(error ? error : driver->synchronize(stream), "read from the GPU");
}

// The task as the current context has it, allowed all its shared memory.
static tile_status task_function(const Driver *driver, tile_rt_cuda_task *task, void **function) {
  pthread_mutex_lock(&handles);
  void *kernel = task->kernel;
  int error = kernel ? 0 : driver->library_kernel(&kernel, task->module->library, task->name);
  if (!error) task->kernel = kernel;
  pthread_mutex_unlock(&handles);
  if (!error) error = driver->kernel_function(function, kernel);
  if (!error && task->shared_bytes > DEFAULT_SHARED_BYTES) {
    int most = device_attribute(driver, DEVICE_MOST_SHARED_BYTES);
    if (task->shared_bytes > most)
      return tile_cuda_fail(
          TILE_ERR_CPU,
          "%s needs %d bytes of shared memory, and this GPU has %d; compile it with smaller tiles",
          task->name, task->shared_bytes, most);
    error = driver->function_set(*function, FUNCTION_MOST_SHARED_BYTES, task->shared_bytes);
  }
  return tile_cuda_check(error, "load the kernel's PTX");
}

static tile_status blocks_launch(const Driver *driver, const tile_rt_cuda_task *task, void *function,
                                 void **arguments, int64_t count, void *failure) {
  int error = 0;
  for (int64_t first = 0, blocks = 0; first < count && !error; first += blocks) {
    blocks = count - first < MOST_BLOCKS ? count - first : MOST_BLOCKS;
    arguments[0] = (void *)&failure;
    arguments[1] = &first;
    error = driver->launch(function, (unsigned)blocks, 1, 1, (unsigned)task->threads, 1, 1,
                           (unsigned)task->shared_bytes, stream, arguments, NULL);
    arguments[0] = arguments[1] = NULL;
  }
  return tile_cuda_check(error, "launch the kernel");
}

tile_status tile_rt_cuda_launch(tile_rt_cuda_task *task, void **arguments, int64_t count) {
  if (count <= 0) return TILE_OK;
  const Driver *driver = tile_cuda_driver();
  void *function = NULL, *word = NULL;
  tile_status status = driver ? task_function(driver, task, &function) : TILE_ERR_CPU;
  if (status != TILE_OK) return status;
  if (!task->failure_count) return blocks_launch(driver, task, function, arguments, count, NULL);

  int32_t number = 0;
  status = zeros_allocate(driver, sizeof number, &word);
  if (status != TILE_OK) return status;
  status = blocks_launch(driver, task, function, arguments, count, word);
  if (status == TILE_OK) status = tile_rt_cuda_fetch(&number, word, sizeof number);
  driver->release(word, stream);
  if (status != TILE_OK || number < 1 || number > task->failure_count) return status;
  const tile_rt_cuda_failure *failure = &task->failures[number - 1];
  return tile_cuda_fail((tile_status)failure->status, "%s", failure->message);
}
