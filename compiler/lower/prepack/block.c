#include "lower/prepack/block.h"

#include "lower/counting.h"
#include "support/integers.h"

enum { HEADER_TAG, HEADER_PADDING, HEADER_SIZES };
enum { ALIGNMENT = 64 };

void writer_start(Writer *writer, Context *context, const Plan *plan, Part part) {
  Arena *arena = &context->arena;
  const Function *source = plan->kernel;
  Interface interface = kernel_interface(arena, source, part);
  Function *function = function_new(arena, interface.name, FUNCTION_KERNEL, source->level);
  function->span = source->span;
  function->parameters = interface.parameters;
  *writer = (Writer){.rewriter = {builder_at_end(context, function),
                                  ARENA_ARRAY(arena, Op *, source->op_count), .state = writer},
                     .plan = plan,
                     .interface = interface};
  for (int i = 0; i < interface.count; i++) {
    const Parameter *parameter = &interface.parameters[i];
    const Op *old = interface.sources[i] < 0 ? NULL : source->body->arguments.items[interface.sources[i]];
    *(old ? &writer->rewriter.values[old->id] : &writer->block) = build_parameter(
        &writer->rewriter.builder, old ? old->type : type_pointer(parameter->element), parameter->name);
  }
}

Function *writer_finish(Writer *writer) {
  Builder *builder = &writer->rewriter.builder;
  function_sweep(&builder->context->arena, builder->function);
  return builder->function;
}

Op *writer_value(Writer *writer, const Op *old) {
  Rewriter *rewriter = &writer->rewriter;
  Op *known = rewrite_value(rewriter, old);
  if (known && block_contains(known->parent, rewriter->builder.block)) return known;
  for (int i = 0; i < old->operand_count; i++) writer_value(writer, old->operands[i]);
  Op *value = rewriter->values[old->id] = rewrite_copy(rewriter, (Op *)old);
  if (!value->name && value->code != OP_CONSTANT) value->name = old->name;
  return value;
}

static void require(Writer *writer, Op *holds, const char *fault) {
  Builder *builder = &writer->rewriter.builder;
  Attribute as = ATTRIBUTE(failure.kind, FAILURE_ARGUMENT);
  as.failure.message = string_format(&builder->context->arena, "%.100s: %s", writer->interface.name, fault);
  build_op(builder, OP_REQUIRE, (Type){0}, OPERANDS(holds), as);
}

static Op *variable_trips(Writer *writer, const Op *variable) {
  Op *range[3];
  for (int i = 0; i < 3; i++) range[i] = writer_value(writer, variable_range(variable)[i]);
  return build_trip_count(&writer->rewriter.builder, range[0], range[1], range[2]);
}

static Op *group_bytes(Writer *writer, const Group *group) {
  Builder *builder = &writer->rewriter.builder;
  Op *bytes = build_i64(builder, group->bytes);
  for (int i = 0; i < group->loops.count; i++)
    bytes = build_saturating(builder, OP_MUL, bytes, variable_trips(writer, group->loops.variables[i]));
  return bytes;
}

static Op *copy_bytes(Writer *writer, const Op *buffer) {
  Builder *builder = &writer->rewriter.builder;
  Op *bytes = build_i64(builder, element_bytes(buffer->type.element));
  for (int axis = 0; axis < buffer->type.rank; axis++) {
    Op *extent = writer_value(writer, buffer->operands[1 + axis]);
    if (buffer->as.field_bits && axis == buffer->type.rank - 1)
      extent = build_trip_count(builder, build_i64(builder, 0), extent,
                                build_i64(builder, 8 / buffer->as.field_bits));
    bytes = build_saturating(builder, OP_MUL, bytes, extent);
  }
  return bytes;
}

static int64_t header_words(const Writer *writer) {
  const Function *source = writer->plan->kernel;
  int64_t words = HEADER_SIZES;
  for (int i = 0; i < source->body->arguments.count; i++) words += source->parameters[i].shapes_block;
  return words;
}

static Op *header_bytes(Writer *writer) {
  return build_i64(&writer->rewriter.builder, header_words(writer) * element_bytes(&element_i64));
}

// The bytes from an offset or an address to the next cache line.
static Op *padding_after(Builder *builder, Op *end) {
  return build_binary(builder, OP_AND, build_unary(builder, OP_NEG, end), build_i64(builder, ALIGNMENT - 1));
}

void block_measure(Writer *writer) {
  Builder *builder = &writer->rewriter.builder;
  const Plan *plan = writer->plan;
  int groups = plan->groups.count;
  writer->starts = ARENA_ARRAY(&builder->context->arena, Op *, groups + plan->copied.count);
  Op *end = build_i64(builder, 0);
  for (int i = 0; i < groups + plan->copied.count; i++) {
    writer->starts[i] = build_saturating(builder, OP_ADD, end, padding_after(builder, end));
    end = build_saturating(builder, OP_ADD, writer->starts[i],
                           i < groups ? group_bytes(writer, plan->groups.items[i])
                                      : copy_bytes(writer, plan->copied.items[i - groups]));
  }
  Op *overhead = build_binary(builder, OP_ADD, header_bytes(writer), build_i64(builder, ALIGNMENT));
  writer->bytes = build_saturating(builder, OP_ADD, end, overhead);
  require(writer, build_binary(builder, OP_LT, writer->bytes, build_i64(builder, INT64_MAX)),
          "the packed block is so large that its size in bytes overflows");
}

// `extents` are the new values of those of `shape`.
static Op *build_row_major(Builder *builder, Op *pointer, Type shape, Op *const *extents) {
  Op *operands[1 + (2 * MAX_RANK)] = {pointer};
  Op *stride = build_i64(builder, 1);
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    operands[1 + axis] = extents[axis];
    operands[1 + shape.rank + axis] = stride;
    stride = build_binary(builder, OP_MUL, stride, extents[axis]);
  }
  return build_op(builder, OP_BUFFER, type_with_kind(shape, TYPE_REGION), 1 + (2 * shape.rank), operands,
                  PLAIN);
}

Op *build_dense_region(Builder *builder, Op *pointer, Type shape) {
  Op *extents[MAX_RANK] = {0};
  for (int axis = 0; axis < shape.rank; axis++) extents[axis] = build_i64(builder, shape.extents[axis]);
  return build_row_major(builder, pointer, shape, extents);
}

static Op *header_word(Writer *writer, int64_t index) {
  Builder *builder = &writer->rewriter.builder;
  Op *word = build_offset(builder, build_pointer_cast(builder, writer->block, &element_i64),
                          build_i64(builder, index));
  return build_dense_region(builder, word, type_scalar(&element_i64));
}

static Op *size_value(Writer *writer, int parameter) {
  Op *size = writer_value(writer, writer->plan->kernel->body->arguments.items[parameter]);
  return build_convert(&writer->rewriter.builder, size, &element_i64);
}

static void refuse_null(Writer *writer) {
  Builder *builder = &writer->rewriter.builder;
  Op *is_null = build_op(builder, OP_IS_NULL, type_scalar(&element_bool), OPERANDS(writer->block), PLAIN);
  require(writer, build_unary(builder, OP_NOT, is_null), "the packed block is a null pointer");
}

static void find_data(Writer *writer, Op *padding) {
  Builder *builder = &writer->rewriter.builder;
  writer->data =
      build_offset(builder, writer->block, build_binary(builder, OP_ADD, header_bytes(writer), padding));
}

void block_write_header(Writer *writer, uint64_t tag) {
  Builder *builder = &writer->rewriter.builder;
  const Function *source = writer->plan->kernel;
  refuse_null(writer);
  Op *address = build_pointer_bits(builder, writer->block);
  Op *padding = padding_after(builder, build_binary(builder, OP_ADD, address, header_bytes(writer)));
  build_store(builder, header_word(writer, HEADER_TAG), build_i64(builder, (int64_t)tag));
  build_store(builder, header_word(writer, HEADER_PADDING), padding);
  for (int i = 0, word = HEADER_SIZES; i < source->body->arguments.count; i++)
    if (source->parameters[i].shapes_block)
      build_store(builder, header_word(writer, word++), size_value(writer, i));
  find_data(writer, padding);
}

static Op *header_holds(Writer *writer, int64_t index, Op *value) {
  Builder *builder = &writer->rewriter.builder;
  return build_binary(builder, OP_EQ, build_load(builder, header_word(writer, index), NULL), value);
}

// The tag goes first: a foreign block may have a shorter header.
void block_check_header(Writer *writer, uint64_t tag) {
  Builder *builder = &writer->rewriter.builder;
  Arena *arena = &builder->context->arena;
  const Function *source = writer->plan->kernel;
  refuse_null(writer);
  require(writer, header_holds(writer, HEADER_TAG, build_i64(builder, (int64_t)tag)),
          "the block was not packed by this build and variant of the kernel");
  for (int i = 0, word = HEADER_SIZES; i < source->body->arguments.count; i++)
    if (source->parameters[i].shapes_block)
      require(writer, header_holds(writer, word++, size_value(writer, i)),
              string_format(arena, "the block was packed for another value of '%.100s'",
                            source->parameters[i].name));
  Op *padding = build_load(builder, header_word(writer, HEADER_PADDING), NULL);
  find_data(writer, build_binary(builder, OP_AND, padding, build_i64(builder, ALIGNMENT - 1)));
}

static Op *variable_iteration(Writer *writer, const Op *variable) {
  Builder *builder = &writer->rewriter.builder;
  Op *const *range = variable_range(variable);
  Op *distance =
      build_binary(builder, OP_SUB, writer_value(writer, variable), writer_value(writer, range[0]));
  Op *steps = build_binary(builder, OP_DIV, build_convert(builder, distance, &element_u64),
                           build_convert(builder, writer_value(writer, range[2]), &element_u64));
  return build_convert(builder, steps, &element_i64);
}

Op *block_slot_address(Writer *writer, const Slot *slot) {
  Builder *builder = &writer->rewriter.builder;
  const Group *group = slot->group;
  Op *iteration = build_i64(builder, 0);
  for (int i = 0; i < group->loops.count; i++) {
    const Op *variable = group->loops.variables[i];
    iteration = build_binary(builder, OP_MUL, iteration, variable_trips(writer, variable));
    iteration = build_binary(builder, OP_ADD, iteration, variable_iteration(writer, variable));
  }
  Op *pointer = build_offset(builder, writer->data, writer->starts[group->number]);
  pointer = build_offset(builder, pointer,
                         build_binary(builder, OP_MUL, iteration, build_i64(builder, group->bytes)));
  pointer = build_offset(builder, pointer, build_i64(builder, slot->offset));
  return build_pointer_cast(builder, pointer, slot->holding.value->type.element);
}

Op *block_slot_region(Writer *writer, const Slot *slot) {
  Builder *builder = &writer->rewriter.builder;
  Type shape = holding_type(slot->holding);
  int bits = holding_field_bits(slot->holding);
  Op *pointer = block_slot_address(writer, slot);
  if (!bits) return build_dense_region(builder, pointer, shape);
  Op *operands[1 + (2 * MAX_RANK)] = {pointer};
  int64_t stride = 1;
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    operands[1 + axis] = build_i64(builder, shape.extents[axis]);
    operands[1 + shape.rank + axis] = build_i64(builder, stride);
    stride = int_round_up(stride * shape.extents[axis], 8 / bits);
  }
  return build_op(builder, OP_BUFFER, type_with_kind(shape, TYPE_REGION), 1 + (2 * shape.rank), operands,
                  ATTRIBUTE(field_bits, bits));
}

Op *block_copy(Writer *writer, int index) {
  Builder *builder = &writer->rewriter.builder;
  const Op *buffer = writer->plan->copied.items[index];
  Op *extents[MAX_RANK] = {0};
  for (int axis = 0; axis < buffer->type.rank; axis++)
    extents[axis] = writer_value(writer, buffer->operands[1 + axis]);
  Op *pointer = build_offset(builder, writer->data, writer->starts[writer->plan->groups.count + index]);
  if (!buffer->as.field_bits)
    return build_row_major(builder, build_pointer_cast(builder, pointer, buffer->type.element), buffer->type,
                           extents);
  // Elements that share bytes are dense already, so the copy has the buffer's own strides.
  Op *operands[1 + (2 * MAX_RANK)] = {pointer};
  for (int i = 1; i < buffer->operand_count; i++) operands[i] = writer_value(writer, buffer->operands[i]);
  return build_op(builder, OP_BUFFER, buffer->type, buffer->operand_count, operands, buffer->as);
}
