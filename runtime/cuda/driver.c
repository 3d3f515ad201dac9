// Loads and starts the CUDA driver, once for the process. If that fails, every later call is told why.
#include "driver.h"

#include "tile_abi.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_BYTES = 256 };

static const struct {
  const char *name;
  size_t offset;
} symbols[] = {
    {"cuInit", offsetof(Driver, init)},
    {"cuGetErrorString", offsetof(Driver, error_string)},
    {"cuDeviceGet", offsetof(Driver, device_get)},
    {"cuDeviceGetAttribute", offsetof(Driver, device_attribute)},
    {"cuDevicePrimaryCtxRetain", offsetof(Driver, primary_context)},
    {"cuCtxGetCurrent", offsetof(Driver, context_get)},
    {"cuCtxSetCurrent", offsetof(Driver, context_set)},
    {"cuCtxGetDevice", offsetof(Driver, context_device)},
    {"cuLibraryLoadData", offsetof(Driver, library_load)},
    {"cuLibraryGetKernel", offsetof(Driver, library_kernel)},
    {"cuKernelGetFunction", offsetof(Driver, kernel_function)},
    {"cuFuncSetAttribute", offsetof(Driver, function_set)},
    {"cuLaunchKernel", offsetof(Driver, launch)},
    {"cuMemAllocAsync", offsetof(Driver, allocate)},
    {"cuMemFreeAsync", offsetof(Driver, release)},
    {"cuMemsetD8Async", offsetof(Driver, fill)},
    {"cuMemcpyDtoHAsync_v2", offsetof(Driver, copy_to_host)},
    {"cuStreamSynchronize", offsetof(Driver, synchronize)},
};

static Driver driver;
static char obstacle[TEXT_BYTES]; // empty once the driver has started

tile_status tile_cuda_fail(tile_status status, const char *format, ...) {
  char text[TEXT_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  return tile_rt_fail(status, text);
}

static const char *error_text(int error) {
  const char *text = NULL;
  return driver.error_string(error, &text) == 0 && text ? text : "an unknown error";
}

tile_status tile_cuda_check(int error, const char *action) {
  if (!error) return TILE_OK;
  return tile_cuda_fail(error == DRIVER_OUT_OF_MEMORY ? TILE_ERR_MEMORY : TILE_ERR_CPU,
                        "cannot %s: %s (CUDA error %d)", action, error_text(error), error);
}

static void driver_load(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    (void)snprintf(obstacle, sizeof obstacle, "there is no CUDA driver: %s", dlerror());
    return;
  }
  for (size_t i = 0; i < sizeof symbols / sizeof symbols[0]; i++) {
    void *address = dlsym(library, symbols[i].name);
    if (!address) {
      (void)snprintf(obstacle, sizeof obstacle, "the CUDA driver is too old: it has no %s", symbols[i].name);
      return;
    }
    memcpy((char *)&driver + symbols[i].offset, (const void *)&address, sizeof address);
  }
  int error = driver.init(0);
  if (error)
    (void)snprintf(obstacle, sizeof obstacle, "there is no GPU to use: %s (CUDA error %d)", error_text(error),
                   error);
}

// The reference is kept until the process ends, as CUDA's own runtime keeps its.
static int primary_context_enter(void) {
  int device = 0;
  void *context = NULL;
  int error = driver.device_get(&device, 0);
  if (!error) error = driver.primary_context(&context, device);
  return error ? error : driver.context_set(context);
}

const Driver *tile_cuda_driver(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, driver_load);
  if (*obstacle) {
    tile_rt_fail(TILE_ERR_CPU, obstacle);
    return NULL;
  }
  void *context = NULL;
  int error = driver.context_get(&context);
  if (!error && !context) error = primary_context_enter();
  return tile_cuda_check(error, "get a CUDA context") == TILE_OK ? &driver : NULL;
}
