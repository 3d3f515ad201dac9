// A kernel's parameters and scratch buffers. What a call must check about them is ordinary IR at the
// start of the kernel, so the interpreter and compiled code fail in the same way.
#include "sema/coded.h"

#include <inttypes.h>
#include <string.h>

typedef struct Layout {
  const Name *name;
  Type type;
  unsigned run_time_axes;
  bool is_dense;
  Parameter *mentions; // the kernel's parameters, if the buffer is packed
  int field_bits;
  Op *extents[MAX_RANK], *strides[MAX_RANK];
} Layout;

static const char *failure_message(Checker *checker, const Name *name, const char *fault) {
  return string_format(checker->arena, "%.100s: '%.100s' %s", checker->builder.function->name, name->text,
                       fault);
}

static void refuse_if(Checker *checker, Op *is_bad, const char *message) {
  build_require(checker, build_unary(&checker->builder, OP_NOT, is_bad), FAILURE_ARGUMENT, message);
}

static bool is_size(const Checker *checker, const Op *op) {
  return op->code == OP_ARGUMENT && checker->builder.function->parameters[op->as.index].is_size;
}

// An extent or a stride.
static Value check_measure(Checker *checker, const Expr *expr, const char *what) {
  Builder *builder = &checker->builder;
  Value value = check_index(checker, expr, what);
  if (value_is_poison(value) || is_size(checker, value.op)) return value;
  if (value.is_constant && (int64_t)value.op->as.bits < 0)
    return checker_error(checker, expr->span, "%s cannot be negative, but is %" PRId64, what,
                         (int64_t)value.op->as.bits);
  overflow_refuse(checker, build_binary(builder, OP_LT, value.op, build_i64(builder, 0)));
  return value;
}

static bool check_measures(Checker *checker, ExprList extents, ExprList strides, Layout *layout) {
  ExtentCheck check = {failure_message(checker, layout->name,
                                       strides.count
                                           ? "has an extent or a stride that is negative or overflows"
                                           : "has an extent that is negative or overflows"),
                       checker->bindings.count,
                       build_bool(&checker->builder, false),
                       layout->mentions,
                       {0}};
  checker->unit.extent_check = &check;
  bool is_sound = true;
  for (int i = 0; i < extents.count + strides.count; i++) {
    bool is_extent = i < extents.count;
    int axis = is_extent ? i : i - extents.count;
    Value value = check_measure(checker, (is_extent ? extents : strides).items[axis],
                                is_extent ? "an extent" : "a stride");
    is_sound &= !value_is_poison(value);
    if (!is_sound) continue;
    (is_extent ? layout->extents : layout->strides)[axis] = value.op;
    if (!is_extent) continue;
    layout->type.extents[axis] = value.is_constant ? (int64_t)value.op->as.bits : EXTENT_DYNAMIC;
    layout->run_time_axes |= (unsigned)!value.is_constant << axis;
  }
  checker->unit.extent_check = NULL;
  checker->builder.span = layout->name->span;
  refuse_if(checker, check.is_bad, check.failure);
  return is_sound;
}

// The layout comes with its name and its element, which is null after an error.
static bool check_layout(Checker *checker, const TypeSyntax *type, ExprList strides, Layout *layout) {
  const Name *name = layout->name;
  int rank = type->extents.count;
  layout->type.kind = TYPE_REGION;
  layout->type.rank = rank;
  layout->is_dense = strides.count == 0;
  if (rank > MAX_RANK) {
    checker_error(checker, type->span, "a buffer's rank is at most %d, but this has %d", MAX_RANK, rank);
    return false;
  }
  if (strides.count && strides.count != rank) {
    checker_error(checker, strides.items[0]->span, "'%s' has rank %d, so it needs that many strides, not %d",
                  name->text, rank, strides.count);
    strides.count = 0;
    layout->is_dense = true;
  }
  return check_measures(checker, type->extents, strides, layout) && layout->type.element;
}

static Op *build_watched(Builder *builder, Opcode code, Op *a, Op *b, Op **overflows) {
  if (!op_equals(a, code == OP_MUL) && !op_equals(b, code == OP_MUL))
    *overflows =
        build_binary(builder, OP_OR, *overflows,
                     build_binary(builder, code == OP_MUL ? OP_MUL_OVERFLOWS : OP_ADD_OVERFLOWS, a, b));
  return build_binary(builder, code, a, b);
}

// A row of elements that share bytes is rounded up, so that the next starts on a byte.
static Op *build_whole_bytes(Builder *builder, const Layout *layout, Op *extent, Op **overflows) {
  int64_t per_byte = 8 / layout->field_bits;
  return build_binary(builder, OP_AND,
                      build_watched(builder, OP_ADD, extent, build_i64(builder, per_byte - 1), overflows),
                      build_i64(builder, -per_byte));
}

// Refuses a buffer whose bytes cannot be counted, and gives whether it has any. Fills in dense strides.
static Op *build_size_check(Checker *checker, Layout *layout) {
  Builder *builder = &checker->builder;
  Op *one = build_i64(builder, 1);
  Op *span = one;
  Op *overflows = build_bool(builder, false);
  Op *has_elements = build_bool(builder, true);
  for (int axis = layout->type.rank - 1; axis >= 0; axis--) {
    Op *extent = layout->extents[axis];
    has_elements = build_binary(builder, OP_AND, has_elements, build_binary(builder, OP_LE, one, extent));
    if (layout->is_dense) {
      layout->strides[axis] = span;
      if (layout->field_bits && axis == layout->type.rank - 1)
        extent = build_whole_bytes(builder, layout, extent, &overflows);
      span = build_watched(builder, OP_MUL, span, extent, &overflows);
    } else {
      Op *reach = build_watched(builder, OP_MUL, build_binary(builder, OP_SUB, extent, one),
                                layout->strides[axis], &overflows);
      span = build_watched(builder, OP_ADD, span, reach, &overflows);
    }
  }
  Op *most = build_i64(builder, INT64_MAX / element_bytes(element_carried(layout->type.element)));
  overflows = build_binary(builder, OP_OR, overflows, build_binary(builder, OP_LT, most, span));
  refuse_if(checker, build_binary(builder, OP_AND, has_elements, overflows),
            failure_message(checker, layout->name, "is so large that its size in bytes overflows"));
  return has_elements;
}

static void bind_buffer(Checker *checker, const Layout *layout, Op *op, Access access) {
  op->name = layout->name->text;
  Value value = region_of(checker, op, layout->type.element, layout->name, STORAGE_BUFFER, access);
  value.region.run_time_axes = layout->run_time_axes;
  scope_bind(checker, layout->name, value);
}

static const char *respell_constant(void *state, const char *name) {
  Checker *checker = state;
  const Binding *binding = scope_find(checker, name);
  const Definition *definition =
      namespace_find(&checker->module.consts, name, checker->frame->definition->file);
  Value value = binding ? binding->value : definition ? definition->value : value_nothing((Span){0});
  if (value.kind == VALUE_TYPE) return value.element->name;
  if (value.is_constant && value.op->type.element == &element_bool)
    return value.op->as.bits ? "true" : "false";
  return value_is_number(value) ? constant_text(checker, value) : name;
}

static void print_measures(Checker *checker, Text *text, ExprList list, Op *const *ops) {
  for (int i = 0; i < list.count; i++) {
    int64_t value = 0;
    if (i) text_print(text, ", ");
    if (op_is_integer(ops[i], &value))
      text_print(text, "%" PRId64, value);
    else
      text_print(text, "%s", span_spelling(checker->context, list.items[i]->span, respell_constant, checker));
  }
}

static const char *buffer_declaration(Checker *checker, const ParameterSyntax *syntax, const Layout *layout) {
  Text text = {.arena = checker->arena};
  text_print(&text, "%s%s: %s[",
             syntax->mode == MODE_OUT      ? "out "
             : syntax->mode == MODE_INOUT  ? "inout "
             : syntax->mode == MODE_PACKED ? "packed "
                                           : "",
             syntax->name.text, layout->type.element->name);
  print_measures(checker, &text, syntax->type.extents, layout->extents);
  text_print(&text, "]");
  if (!layout->is_dense) {
    text_print(&text, " stride(");
    print_measures(checker, &text, syntax->strides, layout->strides);
    text_print(&text, ")");
  }
  return text_string(&text);
}

static void check_buffer(Checker *checker, const ParameterSyntax *syntax, Parameter *parameters,
                         Op *pointer) {
  Parameter *parameter = &parameters[pointer->as.index];
  Builder *builder = &checker->builder;
  Layout layout = {.name = &syntax->name,
                   .type.element = parameter->datatype ? &parameter->datatype->element : parameter->element,
                   .field_bits = datatype_field_bits(parameter->datatype),
                   .mentions = parameter->is_packed ? parameters : NULL};
  if (layout.field_bits && syntax->strides.count)
    checker_error(checker, syntax->strides.items[0]->span,
                  "%s is narrower than a byte, so '%s' cannot have strides", layout.type.element->name,
                  syntax->name.text);
  if (!check_layout(checker, &syntax->type, syntax->strides, &layout)) {
    scope_bind(checker, &syntax->name, checker_poison(checker));
    return;
  }
  Op *has_elements = build_size_check(checker, &layout);
  Op *is_null = build_op(builder, OP_IS_NULL, type_scalar(&element_bool), OPERANDS(pointer), PLAIN);
  refuse_if(checker, build_binary(builder, OP_AND, has_elements, is_null),
            failure_message(checker, &syntax->name, "is a null pointer, but is not empty"));
  Op *operands[1 + 2 * MAX_RANK] = {pointer};
  int rank = layout.type.rank;
  for (int axis = 0; axis < rank; axis++) {
    operands[1 + axis] = layout.extents[axis];
    operands[1 + rank + axis] = layout.strides[axis];
  }
  parameter->declaration = buffer_declaration(checker, syntax, &layout);
  bind_buffer(checker, &layout,
              build_op(builder, OP_BUFFER, type_with_element(layout.type, parameter->element), 1 + 2 * rank,
                       operands, ATTRIBUTE(field_bits, layout.field_bits)),
              parameter->access);
}

// Makes the function's argument. A scalar is then complete; a buffer's extents may use later ones.
static Parameter declare_parameter(Checker *checker, const ParameterSyntax *syntax) {
  Builder *builder = &checker->builder;
  const Name *name = &syntax->name;
  bool is_scalar = syntax->type.extents.count == 0;
  Parameter parameter = {.name = name->text, .span = name->span};
  parameter.is_size = is_scalar && strcmp(syntax->type.element.text, "size") == 0 &&
                      scope_find_type(checker, &syntax->type.element).kind != VALUE_TYPE;
  parameter.element = parameter.is_size ? &element_i64 : check_element(checker, &syntax->type.element);
  bool is_sound = parameter.element != NULL;
  const Element *element = is_sound ? parameter.element : &element_i64;
  parameter.datatype = element_datatype(element);
  parameter.element = element_stored(parameter.element);
  builder->span = name->span;
  Op *argument =
      build_parameter(builder, (is_scalar ? type_scalar : type_pointer)(element_stored(element)), name->text);
  if (!is_scalar) {
    parameter.access = syntax->mode == MODE_OUT     ? ACCESS_OUT
                       : syntax->mode == MODE_INOUT ? ACCESS_INOUT
                                                    : ACCESS_READ;
    parameter.is_packed = syntax->mode == MODE_PACKED;
    parameter.has_strides = syntax->strides.count > 0;
    return parameter;
  }
  if (syntax->mode != MODE_PLAIN || syntax->strides.count) {
    checker_error(checker, syntax->span, "'%s' is a scalar, and only a buffer, such as %s[1], can %s",
                  name->text, element->name,
                  syntax->strides.count ? "have strides" : "be 'out', 'inout' or 'packed'");
    is_sound = false;
  }
  parameter.declaration =
      string_format(checker->arena, "%s: %s", name->text, parameter.is_size ? "size" : element->name);
  if (parameter.is_size)
    build_require(checker, build_binary(builder, OP_LE, build_i64(builder, 0), argument), FAILURE_ARGUMENT,
                  failure_message(checker, name, "is a size, and cannot be negative"));
  Value value = parameter.datatype ? coded_of_low_bits(checker, parameter.datatype, argument)
                                   : value_typed(argument, name->span);
  scope_bind(checker, name, is_sound ? value : checker_poison(checker));
  return parameter;
}

void check_parameters(Checker *checker, const Decl *kernel) {
  Function *function = checker->builder.function;
  int count = kernel->parameters.count;
  const ParameterSyntax *syntax = kernel->parameters.items;
  Parameter *parameters = ARENA_ARRAY(checker->arena, Parameter, count);
  function->parameters = parameters;
  for (int i = 0; i < count; i++) parameters[i] = declare_parameter(checker, &syntax[i]);
  for (int i = 0; i < count && checker_spend(checker, syntax[i].span, 1); i++)
    if (parameters[i].access != ACCESS_VALUE)
      check_buffer(checker, &syntax[i], parameters, function->body->arguments.items[i]);
  checker->unit.prologue_end = function->body->last;
}

// Where the next scratch buffer goes: after the leading `require`s and the scratch buffers before it.
static Builder prologue_builder(Checker *checker) {
  Function *function = checker->builder.function;
  const Op *end = checker->unit.prologue_end;
  Op *before = end ? end->next : function->body->first;
  bool has_scratch = end && end->code == OP_SCRATCH;
  for (const Op *op = before; op && !has_scratch; op = op->next) {
    if (op->code == OP_REQUIRE || op->code == OP_CONSTANT)
      before = op->next;
    else if (op_has(op, TRAIT_EFFECT))
      break;
  }
  return before ? builder_before(checker->context, function, before)
                : builder_at_end(checker->context, function);
}

static bool check_scratch_place(Checker *checker, const Stmt *stmt) {
  const char *fault = NULL;
  if (checker->builder.function->kind != FUNCTION_KERNEL || checker->unit.extent_check ||
      checker->unit.in_setting)
    fault = "can only be declared in the body of a kernel";
  else if (checker->unit.control.in_loop)
    fault = "must be declared outside any loop";
  else if (stmt->declare.type->extents.count == 0)
    fault = "needs extents; for a scalar, use 'var'";
  if (fault) checker_error(checker, stmt->span, "a 'scratch' buffer %s", fault);
  return !fault;
}

void check_scratch(Checker *checker, const Stmt *stmt) {
  const Name *name = &stmt->declare.name;
  if (!check_scratch_place(checker, stmt)) {
    scope_bind(checker, name, checker_poison(checker));
    return;
  }
  Builder body = checker->builder;
  checker->builder = prologue_builder(checker);
  Layout layout = {.name = name, .type.element = check_element(checker, &stmt->declare.type->element)};
  if (check_layout(checker, stmt->declare.type, (ExprList){0}, &layout)) {
    build_size_check(checker, &layout);
    Op *scratch = build_op(&checker->builder, OP_SCRATCH,
                           type_with_element(layout.type, element_carried(layout.type.element)),
                           layout.type.rank, layout.extents, PLAIN);
    checker->unit.prologue_end = scratch;
    bind_buffer(checker, &layout, scratch, ACCESS_INOUT);
  } else {
    scope_bind(checker, name, checker_poison(checker));
  }
  checker->builder = body;
}
