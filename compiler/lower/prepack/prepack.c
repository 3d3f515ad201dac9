// Splits a kernel that has packed buffers in three, by the plan. The pack function is the slice of the
// kernel that computes the slots' values, and the kernel reads them instead. The later passes lower all
// three alike.
#include "lower/passes.h"

#include "ir/print.h"
#include "lower/prepack/block.h"

#include <inttypes.h>

// The interpreter pays for a whole tile however short the row is.
enum { COPIED_AT_ONCE = 128 };

static void copy_checks(Writer *writer, bool has_buffers) {
  for (int i = 0; i < writer->plan->checks.count; i++) {
    Check check = writer->plan->checks.items[i];
    if (has_buffers || !check.needs_buffers) writer_value(writer, check.require);
  }
}

static const Function *measure_build(Context *context, const Plan *plan) {
  Writer writer;
  writer_start(&writer, context, plan, PART_MEASURE);
  Builder *builder = &writer.rewriter.builder;
  copy_checks(&writer, false);
  block_measure(&writer);
  build_store(builder, build_dense_region(builder, writer.block, writer.bytes->type), writer.bytes);
  return writer_finish(&writer);
}

// Enters a `parallel` with these starts, ends and steps, and returns its variables.
static Op *const *enter_parallel(Builder *builder, int64_t ranges, Op *const *operands) {
  Op *parallel = build_op(builder, OP_PARALLEL, (Type){0}, 3 * (int)ranges, operands, PLAIN);
  builder_enter(builder, parallel->blocks[0]);
  return parallel->blocks[0]->arguments.items;
}

static void slot_fill(Writer *writer, const Slot *slot) {
  Builder *builder = &writer->rewriter.builder;
  builder->span = slot->holding.value->span;
  Op *value = writer_value(writer, slot->holding.value);
  if (slot->holding.is_transposed) value = build_transpose(builder, value);
  Op *pointer = block_slot_address(writer, slot);
  if (slot->holding.distribution)
    build_op(builder, OP_PACK, (Type){0}, OPERANDS(pointer, value),
             ATTRIBUTE(distribution, slot->holding.distribution));
  else
    build_store(builder, block_slot_region(writer, slot), value);
}

static void group_fill(Writer *writer, const Group *group) {
  Builder *builder = &writer->rewriter.builder;
  const Loops *loops = &group->loops;
  Op *ranges[3 * MAX_GROUP_LOOPS];
  for (int i = 0; i < 3 * loops->count; i++)
    ranges[i] = writer_value(writer, variable_range(loops->variables[i / 3])[i % 3]);
  Op *const *variables = loops->count ? enter_parallel(builder, loops->count, ranges) : NULL;
  for (int i = 0; i < loops->count; i++) writer->rewriter.values[loops->variables[i]->id] = variables[i];
  for (int i = 0; i < group->slots.count; i++) slot_fill(writer, group->slots.items[i]);
  if (loops->count) builder_leave(builder);
}

static void copy_fill(Writer *writer, int index) {
  Builder *builder = &writer->rewriter.builder;
  Op *source = writer_value(writer, writer->plan->copied.items[index]);
  Op *copy = block_copy(writer, index);
  int last = source->type.rank - 1;
  Op *one = build_i64(builder, 1);
  Op *run = build_i64(builder, COPIED_AT_ONCE);
  Op *ranges[MAX_RANK][3];
  for (int axis = 0; axis <= last; axis++) {
    ranges[axis][0] = build_i64(builder, 0);
    ranges[axis][1] = build_extent(builder, source, axis);
    ranges[axis][2] = axis == last ? run : one;
  }
  Op *const *position = enter_parallel(builder, last + 1, (Op *const *)ranges);
  Subscript subscripts[MAX_RANK];
  for (int axis = 0; axis < last; axis++)
    subscripts[axis] = (Subscript){SUBSCRIPT_POSITION, .start = position[axis]};
  subscripts[last] = (Subscript){SUBSCRIPT_WINDOW, position[last], run, one};
  Op *row = build_load(builder, build_view(builder, source, subscripts), NULL);
  build_store(builder, build_view(builder, copy, subscripts), row);
  builder_leave(builder);
}

static const Function *pack_build(Context *context, const Plan *plan, uint64_t tag) {
  Writer writer;
  writer_start(&writer, context, plan, PART_PACK);
  copy_checks(&writer, true);
  block_measure(&writer);
  block_write_header(&writer, tag);
  for (int i = 0; i < plan->groups.count; i++) group_fill(&writer, plan->groups.items[i]);
  for (int i = 0; i < plan->copied.count; i++) copy_fill(&writer, i);
  return writer_finish(&writer);
}

static Op *slot_read(Writer *writer, const Slot *slot) {
  Builder *builder = &writer->rewriter.builder;
  Op *pointer = block_slot_address(writer, slot);
  Type type = holding_type(slot->holding);
  if (!slot->holding.distribution) return build_load(builder, block_slot_region(writer, slot), NULL);
  Op *ahead = build_i64(builder, slot->group->loops.count ? slot->group->bytes : 0);
  return build_op(builder, OP_PACKED, type, OPERANDS(pointer, ahead),
                  ATTRIBUTE(distribution, slot->holding.distribution));
}

// The transposes have been done on the way into the slots.
static Op *decoded(Writer *writer, Holding holding) {
  const Op *op = holding.value;
  const Slot *slot = plan_find_slot(writer->plan, holding);
  if (slot) return slot_read(writer, slot);
  if (!op->type.rank) return rewrite_value(&writer->rewriter, op);
  Op *operands[3] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = decoded(writer, holding_of_operand(holding, i));
  if (op->code == OP_TRANSPOSE) return operands[0];
  return build_op(&writer->rewriter.builder, op->code, holding_type(holding), op->operand_count, operands,
                  op->as);
}

static Op *kernel_op(Rewriter *rewriter, Op *op) {
  Writer *writer = rewriter->state;
  Fate fate = writer->plan->fates[op->id];
  if (fate == FATE_KEPT) return rewrite_copy(rewriter, op);
  if (fate == FATE_DROPPED || fate == FATE_COPIED) return rewrite_value(rewriter, op);
  Op *value = decoded(writer, holding_of(op));
  return op->code == OP_DISTRIBUTE
             ? build_op(&rewriter->builder, OP_DISTRIBUTE, op->type, OPERANDS(value), op->as)
             : value;
}

// The block is checked first. The checks of the sizes come before that, for the sake of their messages.
static Function *kernel_build(Context *context, const Plan *plan, uint64_t tag) {
  Writer writer;
  writer_start(&writer, context, plan, PART_KERNEL);
  copy_checks(&writer, false);
  block_measure(&writer);
  block_check_header(&writer, tag);
  for (int i = 0; i < plan->copied.count; i++) {
    Op *copy = writer.rewriter.values[plan->copied.items[i]->id] = block_copy(&writer, i);
    copy->name = plan->copied.items[i]->name;
  }
  writer.rewriter.rule = kernel_op;
  rewrite_block(&writer.rewriter, plan->kernel->body);
  return writer_finish(&writer);
}

// FNV-1a of all that tells one build from another. The layout follows from the kernel's IR.
static uint64_t tag_of(const Lowering *lowering, const Function *kernel) {
  Arena scratch = {0};
  Text text = {.arena = &scratch};
  text_print(&text, "block 1 %s %s ", lowering->target->name, lowering->prefix ? lowering->prefix : "");
  function_print(&text, kernel);
  uint64_t hash = UINT64_C(0xCBF29CE484222325);
  for (size_t i = 0; i < text.length; i++)
    hash = (hash ^ (unsigned char)text.bytes[i]) * UINT64_C(0x100000001B3);
  arena_free(&scratch);
  return hash;
}

static void explain_group(Text *text, const Group *group) {
  text_print(text, "  packed block: %" PRId64 " bytes", group->bytes);
  for (int i = 0; i < group->loops.count; i++) {
    const char *name = group->loops.variables[i]->name;
    text_print(text, "%s%s", i ? " and " : " for each ", name ? name : "tile");
  }
  text_print(text, "\n");
  for (int i = 0; i < group->slots.count; i++) {
    Holding holding = group->slots.items[i]->holding;
    text_print(text, "    %s", type_name(text->arena, holding_type(holding)));
    if (holding.value->span.source)
      text_print(text, " from line %d", span_location(holding.value->span).line);
    text_print(text, ", %s\n",
               holding.distribution ? distribution_name(text->arena, holding.distribution) : "row-major");
  }
}

static void explain_block(Text *text, const Plan *plan) {
  for (int i = 0; i < plan->groups.count; i++) explain_group(text, plan->groups.items[i]);
  for (int i = 0; i < plan->copied.count; i++)
    text_print(text, "  packed block: a plain copy of '%s', for reads that cannot be laid out ahead\n",
               plan->copied.items[i]->name);
}

const Function *pass_prepack(Lowering *lowering, const Function *function) {
  if (!kernel_has_packed_buffers(function)) return function;
  Context *context = lowering->context;
  const Plan *plan = plan_new(context, function);
  if (!plan) return NULL;
  if (lowering->explanation) explain_block(lowering->explanation, plan);
  uint64_t tag = tag_of(lowering, function);
  Packing packing = {function, {[PART_MEASURE] = measure_build(context, plan)}};
  packing.functions[PART_PACK] = pack_build(context, plan, tag);
  Function *kernel = kernel_build(context, plan, tag);
  kernel->packing = arena_copy(&context->arena, &packing, sizeof packing);
  return kernel;
}
