// `tilec compress`: the 2:4 form of a matrix in a .npy file. The work is libtile_sparse's own function.
#include "driver/command.h"
#include "driver/files.h"
#include "driver/npy.h"
#include "driver/outputs.h"
#include "sparse/common.h"
#include "support/diagnostic.h"

#include <errno.h>
#include <string.h>

enum { DENSE, VALUES, META, OPERAND_COUNT };

static bool dtype_find(const Element *element, tile_dtype *dtype) {
  for (*dtype = 0; dtype_describe(*dtype); (*dtype)++)
    if (strcmp(dtype_describe(*dtype)->name, element->name) == 0) return true;
  return false;
}

// Null, or what is wrong with the file.
static const char *dense_read(const Invocation *invocation, NpyArray *dense, tile_dtype *dtype) {
  Arena *arena = &invocation->context->arena;
  Text file = {.arena = arena};
  if (!file_read(invocation->operands.items[DENSE], &file))
    return string_format(arena, "cannot be read: %s", strerror(errno));
  const char *fault = npy_parse(arena, text_string(&file), file.length, dense);
  if (fault) return fault;
  if (dense->rank != 2)
    return string_format(arena, "has the shape %s, which is not a matrix's",
                         npy_shape_name(arena, dense->rank, dense->extents));
  const Element *element = invocation_has(invocation, "--bf16") ? &element_bf16 : dense->element;
  if (npy_storage(element) != dense->element)
    return string_format(arena, "holds %s, but --bf16 takes uint16", npy_type_name(arena, dense->element));
  return dtype_find(element, dtype) ? NULL : "does not hold numbers";
}

static void matrix_write(Outputs *outputs, const char *path, const Element *element, int64_t rows,
                         int64_t cols, const void *data) {
  Text *file = outputs_add(outputs, path, false);
  npy_print_header(file, element, 2, (int64_t[]){rows, cols});
  text_append(file, data, rows * cols * element_bytes(element));
}

static bool compress(Invocation *invocation) {
  Context *context = invocation->context;
  const char **paths = invocation->operands.items;
  if (invocation->operands.count < OPERAND_COUNT) {
    invocation_usage_error(invocation, "expected three files: %s", invocation->command->operands);
    return false;
  }
  NpyArray dense = {.element = &element_f32};
  tile_dtype dtype = TILE_F32;
  const char *fault = dense_read(invocation, &dense, &dtype);
  if (fault) {
    diagnostic_error(context, (Span){0}, "'%s' %s", paths[DENSE], fault);
    return false;
  }

  int64_t rows = dense.extents[0], cols = dense.extents[1], metadata_cols = cols / 8 + (cols % 8 != 0);
  void *values = arena_allocate(&context->arena, dense.count / 2 * element_bytes(dense.element));
  uint8_t *metadata = arena_allocate(&context->arena, rows * metadata_cols);
  if (tile_2of4_compress(dtype, rows, cols, dense.data, values, metadata,
                         invocation_has(invocation, "--prune")) != TILE_OK) {
    diagnostic_error(context, (Span){0}, "in '%s', %s%s", paths[DENSE], tile_last_error(),
                     cols % 4 ? "" : "; --prune keeps the two largest");
    return false;
  }
  Outputs outputs = {.context = context, .inputs = {.items = paths, .count = 1}};
  matrix_write(&outputs, paths[VALUES], dense.element, rows, cols / 2, values);
  matrix_write(&outputs, paths[META], &element_u8, rows, metadata_cols, metadata);
  return outputs_commit(&outputs);
}

static const Flag flags[] = {
    {"--prune", NULL, "keep the two values of greatest magnitude in a fuller group", false},
    {"--bf16", NULL, "take the file's uint16 elements as bf16", false},
    {0},
};

const Command command_compress = {.name = "compress",
                                  .operands = "DENSE.npy VALUES.npy META.npy",
                                  .summary = "Writes the 2:4 form of a matrix.",
                                  .example = "tilec compress dense.npy values.npy meta.npy --prune",
                                  .max_operands = OPERAND_COUNT,
                                  .flags = flags,
                                  .run = compress};
