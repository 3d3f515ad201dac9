#include "device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int (*allocate)(void **memory, size_t bytes);
static int (*release)(void *memory);
static int (*copy_in)(void *to, const void *from, size_t bytes);
static int (*copy_out)(void *to, const void *from, size_t bytes);

static void require(int error, const char *what) {
  if (!error) return;
  (void)fprintf(stderr, "%s failed, with error %d\n", what, error);
  exit(1);
}

void symbol_load(void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  require(!address, name);
  memcpy(function, (const void *)&address, sizeof address);
}

void device_open(const char *program) {
  if (tile_cuda_synchronize() != TILE_OK) {
    printf("%s: nothing was run, because this machine has no GPU to use (%s).\n"
           "Copy the program to one that has.\n",
           program, tile_last_error());
    exit(STATUS_NO_GPU);
  }
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  symbol_load(driver, "cuMemAlloc_v2", (void *)&allocate);
  symbol_load(driver, "cuMemFree_v2", (void *)&release);
  symbol_load(driver, "cuMemcpyHtoD_v2", (void *)&copy_in);
  symbol_load(driver, "cuMemcpyDtoH_v2", (void *)&copy_out);
}

void *device_allocate(const void *data, size_t bytes) {
  void *memory = NULL;
  if (bytes) require(allocate(&memory, bytes), "allocating on the GPU");
  if (bytes && data) require(copy_in(memory, data, bytes), "copying to the GPU");
  return memory;
}

void device_read(void *to, const void *from, size_t bytes) {
  if (bytes) require(copy_out(to, from, bytes), "copying from the GPU");
}

void device_free(void *memory) {
  if (memory) require(release(memory), "freeing on the GPU");
}
