// oneDNN as a contender: a short list of primitives, made ahead and then run in order.
#pragma once

#include "bench.h"

#include <dnnl.h>

enum { MAX_STEPS = 4, MAX_STEP_ARGUMENTS = 5 };

typedef struct Onednn {
  Case *owner;
  dnnl_engine_t engine;
  dnnl_stream_t stream;
  char kernels[256];
  int step_count;
  struct {
    dnnl_primitive_t primitive;
    int argument_count;
    dnnl_exec_arg_t arguments[MAX_STEP_ARGUMENTS];
  } steps[MAX_STEPS];
} Onednn;

typedef struct OnednnArgument {
  int role; // DNNL_ARG_*; 0 ends a list
  const_dnnl_memory_desc_t layout;
  void *data;
} OnednnArgument;

void onednn_check(dnnl_status_t status);
void onednn_set_threads(int threads);
const char *onednn_instruction_set(void);

Onednn *onednn_create(Case *c);
// `sizes` ends with 0.
dnnl_memory_desc_t onednn_layout(Onednn *onednn, dnnl_data_type_t type, dnnl_format_tag_t order,
                                 const dnnl_dims_t sizes);
// Takes ownership of `description`.
void onednn_append(Onednn *onednn, dnnl_primitive_desc_t description, const OnednnArgument *arguments);
// `arguments` begins with the source, the weights and the destination. `attributes` may be null.
void onednn_append_matmul(Onednn *onednn, const_dnnl_primitive_attr_t attributes,
                          const OnednnArgument *arguments);
void onednn_run(void *state);
void onednn_enter(Onednn *onednn, Role role, const char *name);
