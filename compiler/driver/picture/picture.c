// Finds the distributions in a kernel's IR: those of products' operands, of the user's loads, and of what
// lies in a packed block. Nothing here knows what the target is like.
#include "driver/picture/picture.h"

#include "driver/files.h"
#include "driver/picture/figure.h"

#include <string.h>

static const char in_block[] = "in the packed block, in this order";

typedef struct Gallery {
  Canvas *canvas;
  Map titles; // of the figures so far, with their distributions, since a `fn` may be expanded many times
} Gallery;

static void gallery_add(Gallery *gallery, const Op *op, const char *subject, Type type, Figure figure) {
  Arena *arena = gallery->canvas->body.arena;
  if (!figure.distribution || !figure.distribution->rank) return;
  Text title = {.arena = arena};
  if (op->span.source) {
    Location at = span_location(op->span);
    text_print(&title, "%s:%d: ", path_base(at.path), at.line);
  }
  text_print(&title, "%s, %s", subject, type_name(arena, type_with_kind(type, TYPE_VALUE)));
  bool is_padded = false;
  for (int axis = 0; axis < type.rank; axis++)
    is_padded |= distribution_extent(figure.distribution, axis) > type.extents[axis];
  if (is_padded) text_print(&title, ", rounded up");
  figure.title = title.bytes;

  const char *key = string_format(arena, "%s %s", title.bytes, distribution_name(arena, figure.distribution));
  void **seen = map_slot(arena, &gallery->titles, key, strlen(key));
  if (!*seen && gallery->titles.count == 1) figure_draw_legend(gallery->canvas);
  if (!*seen) figure_draw(gallery->canvas, &figure);
  *seen = gallery;
}

static void operand_add(Gallery *gallery, const Op *product, int index, const char *name) {
  const Op *operand = product->operands[index];
  const Product *plan = product->as.product;
  const Intrinsic *intrinsic = plan->intrinsic;
  Figure figure = {.distribution = index < ROLE_COUNT ? plan->distributions[index] : plan->sparse.codes};
  if (operand->code == OP_DISTRIBUTE) {
    figure.distribution = operand->as.distribution;
    figure.memory = operand->operands[0]->code == OP_PACKED ? in_block : "packed in this order";
  }
  const char *subject = string_format(gallery->canvas->body.arena, "%s of the product%s%s", name,
                                      intrinsic ? " on " : "", intrinsic ? intrinsic->name : "");
  gallery_add(gallery, product, subject, operand->type, figure);
}

static void op_add(Gallery *gallery, const Op *op) {
  static const char *const roles[ROLE_COUNT] = {"a", "b", "c"};
  for (int role = 0; op_is_product(op) && role < ROLE_COUNT; role++)
    operand_add(gallery, op, role, roles[role]);
  if (op->code == OP_GEMM_SP) operand_add(gallery, op, OPERAND_CODES, "the 2:4 codes");
  if (op->code == OP_LOAD)
    gallery_add(gallery, op, "a load", op->type, (Figure){.distribution = op->as.distribution});
  // What goes into a product as it lies is shown as that operand.
  for (int i = 0; op->code != OP_DISTRIBUTE && i < op->operand_count; i++)
    if (op->operands[i]->code == OP_PACKED)
      gallery_add(gallery, op->operands[i], "a packed buffer's tile", op->operands[i]->type,
                  (Figure){.distribution = op->operands[i]->as.distribution, .memory = in_block});
}

void picture_add_kernel(Canvas *canvas, const Function *kernel, const Target *target) {
  int y = canvas->height + 28;
  canvas_label(canvas, FIGURE_LEFT, y, STYLE_TITLE, "black",
               string_format(canvas->body.arena, "kernel %s, for %s", kernel->name, target->name));
  Gallery gallery = {.canvas = canvas};
  FOR_EACH_NESTED_OP (op, kernel->body) op_add(&gallery, op);
  if (!gallery.titles.count)
    canvas_label(canvas, FIGURE_LEFT, y + 20, STYLE_NOTE, "#666",
                 "No tile has a distribution: there is no product, and no load names one.");
}
