// Runs each kernel that "products.def" lists, as PRODUCT(name, A, B, C, flags), at sizes that end inside
// every tile and every instruction. It prints a line for each failure. The exit status is 0 if all are right,
// 2 if the processor is refused, and otherwise 1. Of the C library it uses only `write`.
#include "emulation/packed.h"
#include "support/product.h"
#include "tile.h"

#include <unistd.h>

typedef tile_status Kernel(int64_t m, int64_t n, int64_t k, const void *a, const void *b, void *c);
typedef tile_status SparseKernel(int64_t m, int64_t n, int64_t k, const void *a, const void *e, const void *b,
                                 void *c);

typedef struct Listed {
  const char *name;
  Kernel *kernel;
  MatrixType types[3];
  unsigned flags;
} Listed;

// The script that builds this writes the list. It is empty for a linter.
#if __has_include("products.def")
#define PRODUCT(name, a, b, c, flags) Kernel name;
#include "products.def"
#undef PRODUCT
#define PRODUCT(name, a, b, c, flags) {#name, name, {OF_##a, OF_##b, OF_##c}, flags},
#endif
static const Listed listed[] = {
#ifdef PRODUCT
#include "products.def"
#endif
    {0}};

static const ProductSizes sizes[] = {{1, 1, 1},    {2, 3, 0},    {0, 3, 2},    {241, 5, 3}, {3, 257, 5},
                                     {7, 17, 515}, {19, 1, 100}, {37, 83, 70}, {2, 21, 150}};

static tile_status last_status;

static bool call(const void *kernel, ProductSizes size, const Matrix *matrices) {
  const Listed *entry = kernel;
  if (entry->flags & PRODUCT_IS_SPARSE)
    last_status = ((SparseKernel *)(void (*)(void))entry->kernel)(
        size.m, size.n, size.k, matrices[0].data, matrices[3].data, matrices[1].data, matrices[2].data);
  else
    last_status = entry->kernel(size.m, size.n, size.k, matrices[0].data, matrices[1].data, matrices[2].data);
  return last_status == TILE_OK;
}

static void print(const char *text) {
  while (*text && write(STDOUT_FILENO, text, 1) == 1) text++;
}

static void print_number(int64_t number) {
  if (number >= 10) print_number(number / 10);
  print((char[]){(char)('0' + number % 10), '\0'});
}

static bool is_right(const Listed *entry, ProductSizes size) {
  ProductCase product = {{entry->types[0], entry->types[1], entry->types[2]}, entry->flags, call, entry};
  const char *fault = product_check(&product, size);
  if (!fault) return true;
  print(entry->name);
  const int64_t extents[] = {size.m, size.n, size.k};
  for (int i = 0; i < 3; i++) {
    print(i ? " x " : " at ");
    print_number(extents[i]);
  }
  print(": ");
  print(last_status == TILE_OK ? fault : tile_last_error());
  print("\n");
  return false;
}

int main(void) {
  int status = listed[0].name ? 0 : 1;
  for (const Listed *entry = listed; entry->name; entry++) {
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
      if (!is_right(entry, sizes[i])) status = 1;
      if (last_status == TILE_ERR_CPU) return 2;
    }
  }
  const char *fault = packed_kernels_check();
  if (fault) print(fault);
  return fault ? 1 : status;
}
