// Keeps the bookkeeping of oneDNN's C interface out of the families.
#include "onednn.h"

#include <dnnl_debug.h>
#include <stdio.h>
#include <string.h>

// Declared here since the OpenMP that counts is oneDNN's, and not the C compiler's.
void omp_set_num_threads(int threads);

void onednn_set_threads(int threads) {
  omp_set_num_threads(threads);
}

void onednn_check(dnnl_status_t status) {
  if (status != dnnl_success) die("oneDNN failed: %s", dnnl_status2str(status));
}

const char *onednn_instruction_set(void) {
  return dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
}

static void onednn_destroy(void *state) {
  Onednn *onednn = state;
  for (int i = 0; i < onednn->step_count; i++) {
    dnnl_primitive_destroy(onednn->steps[i].primitive);
    for (int j = 0; j < onednn->steps[i].argument_count; j++)
      dnnl_memory_destroy(onednn->steps[i].arguments[j].memory);
  }
  dnnl_stream_destroy(onednn->stream);
  dnnl_engine_destroy(onednn->engine);
}

Onednn *onednn_create(Case *c) {
  Onednn *onednn = case_allocate(c, sizeof *onednn);
  onednn->owner = c;
  onednn_check(dnnl_engine_create(&onednn->engine, dnnl_cpu, 0));
  onednn_check(dnnl_stream_create(&onednn->stream, onednn->engine, dnnl_stream_default_flags));
  case_defer(c, onednn_destroy, onednn);
  return onednn;
}

static void layout_destroy(void *layout) {
  dnnl_memory_desc_destroy(layout);
}

dnnl_memory_desc_t onednn_layout(Onednn *onednn, dnnl_data_type_t type, dnnl_format_tag_t order,
                                 const dnnl_dims_t sizes) {
  int rank = 0;
  while (sizes[rank]) rank++;
  dnnl_memory_desc_t layout;
  onednn_check(dnnl_memory_desc_create_with_tag(&layout, rank, sizes, type, order));
  case_defer(onednn->owner, layout_destroy, layout);
  return layout;
}

static void description_destroy(void *description) {
  dnnl_primitive_desc_destroy(description);
}

void onednn_append(Onednn *onednn, dnnl_primitive_desc_t description, const OnednnArgument *arguments) {
  if (onednn->step_count == MAX_STEPS) die("too many oneDNN primitives");
  case_defer(onednn->owner, description_destroy, description);
  int step = onednn->step_count++;
  onednn_check(dnnl_primitive_create(&onednn->steps[step].primitive, description));
  for (; arguments->role; arguments++) {
    dnnl_exec_arg_t *argument = &onednn->steps[step].arguments[onednn->steps[step].argument_count++];
    argument->arg = arguments->role;
    onednn_check(dnnl_memory_create(&argument->memory, arguments->layout, onednn->engine, arguments->data));
  }

  const char *kernel;
  onednn_check(dnnl_primitive_desc_query(description, dnnl_query_impl_info_str, 0, (void *)&kernel));
  size_t used = strlen(onednn->kernels);
  if (!strstr(onednn->kernels, kernel))
    snprintf(onednn->kernels + used, sizeof onednn->kernels - used, "%s%s", used ? ", " : "", kernel);
}

void onednn_append_matmul(Onednn *onednn, const_dnnl_primitive_attr_t attributes,
                          const OnednnArgument *arguments) {
  dnnl_primitive_desc_t matmul;
  onednn_check(dnnl_matmul_primitive_desc_create(&matmul, onednn->engine, arguments[0].layout,
                                                 arguments[1].layout, NULL, arguments[2].layout, attributes));
  onednn_append(onednn, matmul, arguments);
}

void onednn_run(void *state) {
  Onednn *onednn = state;
  for (int i = 0; i < onednn->step_count; i++)
    onednn_check(dnnl_primitive_execute(onednn->steps[i].primitive, onednn->stream,
                                        onednn->steps[i].argument_count, onednn->steps[i].arguments));
  onednn_check(dnnl_stream_wait(onednn->stream));
}

void onednn_enter(Onednn *onednn, Role role, const char *name) {
  case_add(
      onednn->owner,
      (Contender){.role = role, .name = name, .kernel = onednn->kernels, .state = onednn, .run = onednn_run});
}
