// MKL as a contender. Its functions have the same names as OpenBLAS's, so it is loaded at run time, and its
// interface binds to its own definitions first. Its threads are those of the other peers' OpenMP.
#include "product.h"

#include <dlfcn.h>
#include <mkl.h>
#include <stdio.h>
#include <string.h>

static struct {
  char version[256];
  __typeof__(MKL_Set_Num_Threads) *set_threads;
  __typeof__(cblas_sgemm) *sgemm;
  __typeof__(cblas_sgemv) *sgemv;
  __typeof__(cblas_gemm_bf16bf16f32) *gemm_bf16;
  __typeof__(cblas_gemm_s8u8s32) *gemm_u8i8;
  __typeof__(mkl_cblas_jit_create_sgemm) *jit_create;
  __typeof__(mkl_jit_get_sgemm_ptr) *jit_kernel;
  __typeof__(mkl_jit_destroy) *jit_destroy;
} mkl;

static void *library_load(const char *path, int flags) {
  void *library = dlopen(path, RTLD_LAZY | flags);
  if (!library) die("cannot load MKL: %s", dlerror());
  return library;
}

static void *function_find(void *library, const char *name) {
  void *function = dlsym(library, name);
  if (!function) die("MKL has no %s", name);
  return function;
}

static void mkl_load(void) {
  library_load(MKL_DIRECTORY "/libmkl_core.so", RTLD_GLOBAL);
  library_load(MKL_DIRECTORY "/libmkl_gnu_thread.so", RTLD_GLOBAL);
  void *interface = library_load(MKL_DIRECTORY "/libmkl_intel_lp64.so", RTLD_GLOBAL | RTLD_DEEPBIND);
  mkl.set_threads = function_find(interface, "MKL_Set_Num_Threads");
  mkl.sgemm = function_find(interface, "cblas_sgemm");
  mkl.sgemv = function_find(interface, "cblas_sgemv");
  mkl.gemm_bf16 = function_find(interface, "cblas_gemm_bf16bf16f32");
  mkl.gemm_u8i8 = function_find(interface, "cblas_gemm_s8u8s32");
  mkl.jit_create = function_find(interface, "mkl_cblas_jit_create_sgemm");
  mkl.jit_kernel = function_find(interface, "mkl_jit_get_sgemm_ptr");
  mkl.jit_destroy = function_find(interface, "mkl_jit_destroy");

  MKLVersion version;
  __typeof__(MKL_Get_Version) *get_version = function_find(interface, "MKL_Get_Version");
  get_version(&version);
  // The code path's name is a sentence, of which the first clause is enough.
  const char *path = version.Processor, *rest = strstr(path, " with ");
  snprintf(mkl.version, sizeof mkl.version, "MKL %d.%d for %.*s", version.MajorVersion, version.UpdateVersion,
           (int)(rest ? (size_t)(rest - path) : strlen(path)), path);
}

const char *mkl_version(void) {
  if (!mkl.sgemm) mkl_load();
  return mkl.version;
}

static void enter(Case *c, const char *name, const char *function, void *state, void (*run)(void *)) {
  mkl.set_threads(c->threads);
  case_add(c, (Contender){ROLE_PEER, name, function, state, .run = run});
}

// ---- Kernels generated for one shape

typedef struct Generated {
  const Product *product;
  void *handle;
  sgemm_jit_kernel_t kernel;
} Generated;

static void run_generated(void *state) {
  const Generated *g = state;
  g->kernel(g->handle, g->product->a, g->product->b, g->product->c);
}

static void generated_destroy(void *handle) {
  mkl.jit_destroy(handle);
}

static void generated_enter(Case *c, const Product *p) {
  Generated *g = case_allocate(c, sizeof *g);
  mkl_jit_status_t status = mkl.jit_create(&g->handle, MKL_ROW_MAJOR, MKL_NOTRANS, MKL_NOTRANS, p->m, p->n,
                                           p->k, 1, p->k, p->n, 0, p->n);
  if (status == MKL_JIT_ERROR) die("MKL cannot generate a kernel");
  case_defer(c, generated_destroy, g->handle);
  if (status == MKL_NO_JIT) return; // it would only call sgemm
  g->product = p;
  g->kernel = mkl.jit_kernel(g->handle);
  enter(c, "MKL JIT", "jit_create_sgemm", g, run_generated);
}

// ---- The BLAS interface

static void run_sgemm(void *state) {
  const Product *p = state;
  mkl.sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1, p->a, p->k, p->b, p->n, 0, p->c,
            p->n);
}

static void run_sgemv(void *state) {
  const Product *p = state;
  mkl.sgemv(CblasRowMajor, CblasTrans, p->k, p->n, 1, p->b, p->n, p->a, 1, 0, p->c, 1);
}

static void run_bf16(void *state) {
  const Product *p = state;
  mkl.gemm_bf16(CblasRowMajor, CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1, p->a, p->k, p->b, p->n, 0,
                p->c, p->n);
}

// In row-major order it is A that is unsigned, despite the function's name.
static void run_u8i8(void *state) {
  const Product *p = state;
  const MKL_INT32 offset = 0;
  mkl.gemm_u8i8(CblasRowMajor, CblasNoTrans, CblasTrans, CblasFixOffset, p->m, p->n, p->k, 1, p->a, p->k, 0,
                p->b, p->k, 0, 0, p->c, p->n, &offset);
}

void mkl_enter_f32(Case *c, Product *p) {
  enter(c, "MKL", "sgemm", p, run_sgemm);
  if (p->m == 1) enter(c, "MKL gemv", "sgemv", p, run_sgemv);
  if (product_is_small(p)) generated_enter(c, p);
}

void mkl_enter_bf16(Case *c, Product *p) {
  enter(c, "MKL bf16", "gemm_bf16bf16f32", p, run_bf16);
}

void mkl_enter_u8i8(Case *c, Product *p) {
  enter(c, "MKL", "gemm_s8u8s32", p, run_u8i8);
}
