// Where scratch comes from. Replacing the allocator starts a new generation; a block of an older one no
// longer fits any request, so its owner replaces it at its next use and nobody has to be interrupted.
#include "internal.h"

#include <stdlib.h>
#include <sys/mman.h>

// The second-level cache is indexed by physical address. Packed tiles that fill much of it would evict
// each other if they lay on scattered small pages, so large blocks go on huge ones.
enum { LARGE_BLOCK = 256 << 10, HUGE_PAGE = 2 << 20 };

static size_t whole_huge_pages(size_t bytes) {
  return (bytes + HUGE_PAGE - 1) & ~(size_t)(HUGE_PAGE - 1);
}

static void *map_huge_pages(size_t bytes) {
  char *mapped = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  size_t before = whole_huge_pages((uintptr_t)mapped) - (uintptr_t)mapped;
  if (before) munmap(mapped, before);
  munmap(mapped + before + bytes, HUGE_PAGE - before);
  madvise(mapped + before, bytes, MADV_HUGEPAGE); // small pages still work if this is refused
  return mapped + before;
}

static void *default_allocate(void *context, size_t bytes, size_t alignment) {
  (void)context;
  return bytes < LARGE_BLOCK ? aligned_alloc(alignment, bytes) : map_huge_pages(whole_huge_pages(bytes));
}

static void default_release(void *context, void *memory, size_t bytes) {
  (void)context;
  if (bytes < LARGE_BLOCK)
    free(memory);
  else
    munmap(memory, whole_huge_pages(bytes));
}

static tile_allocator current = {default_allocate, default_release, NULL};
atomic_uint tile_allocator_generation;

void tile_allocator_replace(const tile_allocator *allocator) {
  tile_rt_lock();
  current = allocator ? *allocator : (tile_allocator){default_allocate, default_release, NULL};
  tile_allocator_generation++;
  tile_rt_unlock();
}

bool tile_scratch_replace(Scratch *scratch, size_t bytes) {
  tile_scratch_release(scratch);
  tile_rt_lock();
  tile_allocator allocator = current;
  unsigned generation = tile_allocator_generation;
  tile_rt_unlock();

  void *memory = allocator.allocate(allocator.context, bytes, CACHE_LINE);
  if (memory) *scratch = (Scratch){memory, bytes, allocator.release, allocator.context, generation};
  return memory != NULL;
}

void tile_scratch_release(Scratch *scratch) {
  Scratch old = *scratch; // the record may lie inside the block
  *scratch = (Scratch){0};
  if (old.memory) old.release(old.context, old.memory, old.bytes);
}
