// What a program needs under Bochs, where there is no C library and there are no threads. The runtime's own
// select.c and error.c are linked, so a target's probes are really tried; the rest has serial stand-ins.
#include "tile_abi.h"

#include <string.h>

// The environment is empty, and the one other system call, for permission to use tiles, succeeds.
__asm__(".globl _start, write, memset, memcpy, getenv, syscall, strcmp\n"
        "_start: call main; mov %eax, %edi; mov $60, %eax; syscall\n"
        "write: mov $1, %eax; syscall; ret\n"
        "memset: mov %rdi, %r8; mov %esi, %eax; mov %rdx, %rcx; rep stosb; mov %r8, %rax; ret\n"
        "memcpy: mov %rdi, %rax; mov %rdx, %rcx; rep movsb; ret\n"
        "getenv: syscall: xor %eax, %eax; ret\n"
        "strcmp: ud2\n");

enum { FRAME_BYTES = 2 << 20 };

static _Alignas(64) char kernel_frame[FRAME_BYTES], task_frame[FRAME_BYTES];

void *tile_rt_enter(int64_t bytes, int64_t task_bytes) {
  if (bytes <= FRAME_BYTES && task_bytes <= FRAME_BYTES) return kernel_frame;
  tile_rt_fail(TILE_ERR_MEMORY, "the frame is too large for the emulator");
  return NULL;
}

void tile_rt_leave(void *frame) {
  (void)frame;
}

tile_status tile_rt_launch2(void *frame, tile_rt_task *task, const void *captured, int64_t count) {
  (void)frame;
  memset(task_frame, 0, TILE_RT_CLEARED_BYTES);
  return count > 0 ? task(captured, task_frame, 0, count) : TILE_OK;
}

tile_status tile_rt_launch_shared(void *frame, tile_rt_shared_task *task, const void *captured, int64_t count,
                                  const tile_rt_offer *offer) {
  (void)frame, (void)offer;
  memset(task_frame, 0, TILE_RT_CLEARED_BYTES);
  return count > 0 ? task(captured, task_frame, 0, count, 0) : TILE_OK;
}
