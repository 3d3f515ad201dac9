// The entry is wrapped in a kernel of loop IR, which goes through the code generator like any other, and the
// description runs in the interpreter. An entry with `load` and `store` functions gets a second kernel that
// uses them, on rows with gaps between, so that one that ignores its stride is caught too.
#include "driver/audit.h"

#include "codegen/codegen.h"
#include "codegen/isolate.h"
#include "driver/audit_input.h"
#include "driver/call.h"
#include "ir/builder.h"
#include "lower/match.h"
#include "support/integers.h"

#include <inttypes.h>
#include <string.h>

enum {
  RESULT = ROLE_COUNT, // the wrappers take a, b and c, and then room for the new c
  WRAPPER_PARAMETERS = RESULT + 1,
  ROW_GAP_BYTES = 64,
  GAP_FILLER = 0x5A,
  AUDIT_SECONDS = 20,
  AUDIT_PRODUCTS = 1 << 18, // how many the inputs hold together, within these bounds on their number
  MIN_INPUTS = 32,
  MAX_INPUTS = 500,
};

typedef enum { WRAPPER_PLAIN, WRAPPER_OWN_MOVES } Wrapper;

// How one of a wrapper's parameters lies in memory, in bytes.
typedef struct Rows {
  const IntrinsicOperand *operand;
  bool has_own_move;
  int64_t count, length, stride;
} Rows;

static Rows rows_of(const Intrinsic *intrinsic, Wrapper wrapper, int parameter) {
  const IntrinsicOperand *operand = &intrinsic->operands[parameter == RESULT ? ROLE_C : parameter];
  bool has_own_move = wrapper == WRAPPER_OWN_MOVES && (parameter == RESULT ? operand->store : operand->load);
  int64_t length = operand_lanes(operand) / operand->declared_rows * element_bytes(operand->element);
  return (Rows){operand, has_own_move, operand->declared_rows, length,
                length + (has_own_move ? ROW_GAP_BYTES : 0)};
}

static Op *build_stride(Builder *builder, Rows rows) {
  return build_i64(builder, rows.stride / element_bytes(rows.operand->element));
}

static Attribute entry_attribute(const Intrinsic *intrinsic, Role role) {
  Attribute as = ATTRIBUTE(entry.intrinsic, intrinsic);
  as.entry.role = role;
  return as;
}

static const Function *wrapper_build(Context *context, const Intrinsic *intrinsic, Wrapper wrapper) {
  Arena *arena = &context->arena;
  Function *kernel =
      function_new(arena, string_format(arena, "audit%d", wrapper), FUNCTION_KERNEL, LEVEL_LOOP);
  Parameter *parameters = ARENA_ARRAY(arena, Parameter, WRAPPER_PARAMETERS);
  kernel->parameters = parameters;
  kernel->span = intrinsic->span;
  Builder builder = builder_at_end(context, kernel);
  Op *pointers[WRAPPER_PARAMETERS], *operands[ROLE_COUNT];
  for (int i = 0; i < WRAPPER_PARAMETERS; i++) {
    const IntrinsicOperand *operand = rows_of(intrinsic, wrapper, i).operand;
    parameters[i] = (Parameter){
        .name = operand->name, .access = i == RESULT ? ACCESS_OUT : ACCESS_READ, .element = operand->element};
    pointers[i] = build_parameter(&builder, type_pointer(operand->element), NULL);
  }
  for (int role = 0; role < ROLE_COUNT; role++) {
    Rows rows = rows_of(intrinsic, wrapper, role);
    Type type = type_vector(rows.operand->element, operand_lanes(rows.operand));
    operands[rows.operand->parameter] = rows.has_own_move
                                            ? build_op(&builder, OP_FRAGMENT_READ, type,
                                                       OPERANDS(pointers[role], build_stride(&builder, rows)),
                                                       entry_attribute(intrinsic, role))
                                            : build_read(&builder, type, pointers[role], NULL);
  }
  Rows rows = rows_of(intrinsic, wrapper, RESULT);
  Op *sums = build_op(&builder, OP_INTRINSIC, operands[rows.operand->parameter]->type, ROLE_COUNT, operands,
                      ATTRIBUTE(entry.intrinsic, intrinsic));
  if (rows.has_own_move)
    build_op(&builder, OP_FRAGMENT_WRITE, (Type){.kind = TYPE_NONE},
             OPERANDS(pointers[RESULT], build_stride(&builder, rows), sums),
             entry_attribute(intrinsic, ROLE_C));
  else
    build_write(&builder, pointers[RESULT], NULL, sums);
  return kernel;
}

typedef struct Auditor {
  Context *context;
  const Intrinsic *intrinsic;
  Executable *code;
  AuditInput input;
  void *wanted, *got;               // the new c, from the description and from the code
  char *spread[WRAPPER_PARAMETERS]; // room for each parameter with its gaps
  Text *detail;
} Auditor;

static size_t operand_bytes(const IntrinsicOperand *operand) {
  return (size_t)(operand_lanes(operand) * element_bytes(operand->element));
}

static void run_description(Auditor *auditor) {
  const IntrinsicOperand *operands = auditor->intrinsic->operands;
  memcpy(auditor->wanted, auditor->input.operands[ROLE_C], operand_bytes(&operands[ROLE_C]));
  Argument arguments[ROLE_COUNT];
  for (int role = 0; role < ROLE_COUNT; role++)
    arguments[operands[role].parameter] =
        (Argument){.data = role == ROLE_C ? auditor->wanted : auditor->input.operands[role],
                   .bytes = operand_bytes(&operands[role])};
  // It cannot fail: the recogniser has run it, and nothing in it depends on the inputs.
  (void)interp_run(auditor->context, auditor->intrinsic->computes, arguments);
}

static Outcome run_wrapper(Auditor *auditor, Wrapper wrapper) {
  Argument arguments[WRAPPER_PARAMETERS];
  for (int i = 0; i < WRAPPER_PARAMETERS; i++) {
    Rows rows = rows_of(auditor->intrinsic, wrapper, i);
    arguments[i] = (Argument){.data = auditor->spread[i], .bytes = (size_t)(rows.count * rows.stride)};
    memset(auditor->spread[i], GAP_FILLER, arguments[i].bytes);
    for (int64_t row = 0; i != RESULT && row < rows.count; row++)
      memcpy(auditor->spread[i] + row * rows.stride, (char *)auditor->input.operands[i] + row * rows.length,
             (size_t)rows.length);
  }
  Outcome outcome = executable_run(auditor->code, (int)wrapper, arguments);
  Rows rows = rows_of(auditor->intrinsic, wrapper, RESULT);
  for (int64_t row = 0; row < rows.count; row++)
    memcpy((char *)auditor->got + row * rows.length, auditor->spread[RESULT] + row * rows.stride,
           (size_t)rows.length);
  return outcome;
}

static void print_operand(Text *text, const IntrinsicOperand *operand, const void *data) {
  text_print(text, "\n    %s = ", operand->name);
  for (int64_t lane = 0; lane < operand_lanes(operand); lane++)
    text_print(text, "%s%s", lane ? ", " : "[",
               element_describe(text->arena, operand->element, element_load(operand->element, data, lane)));
  text_print(text, "]");
}

static bool results_agree(const Auditor *auditor, Wrapper wrapper) {
  const Intrinsic *intrinsic = auditor->intrinsic;
  const IntrinsicOperand *c = &intrinsic->operands[ROLE_C];
  Text *detail = auditor->detail;
  for (int64_t lane = 0; lane < operand_lanes(c); lane++) {
    uint64_t got = element_load(c->element, auditor->got, lane),
             wanted = element_load(c->element, auditor->wanted, lane);
    if (audit_accepts(&auditor->input, intrinsic, lane, got, wanted)) continue;
    text_print(detail, "%selement %" PRId64 " of %s is %s, and the description gives %s, on this input:",
               wrapper == WRAPPER_OWN_MOVES ? "with its load and store functions, " : "", lane, c->name,
               element_describe(detail->arena, c->element, got),
               element_describe(detail->arena, c->element, wanted));
    for (int role = 0; role < ROLE_COUNT; role++)
      print_operand(detail, &intrinsic->operands[role], auditor->input.operands[role]);
    return false;
  }
  return true;
}

static Verdict run_inputs(Auditor *auditor, Wrapper last) {
  const Intrinsic *intrinsic = auditor->intrinsic;
  int count = (int)int_max(
      MIN_INPUTS, int_min(MAX_INPUTS, AUDIT_PRODUCTS / (intrinsic->m * intrinsic->n * intrinsic->k)));
  for (int number = 0; number < count; number++) {
    audit_input_fill(&auditor->input, intrinsic, number);
    run_description(auditor);
    for (Wrapper wrapper = WRAPPER_PLAIN; wrapper <= last; wrapper++) {
      Outcome outcome = run_wrapper(auditor, wrapper);
      if (outcome.status != TILE_OK) {
        text_print(auditor->detail, "%s", outcome.message);
        return AUDIT_NOT_RUN;
      }
      if (!results_agree(auditor, wrapper)) return AUDIT_FAILED;
    }
  }
  text_print(auditor->detail, "%d inputs", count);
  return AUDIT_PASSED;
}

typedef struct Subject {
  const Intrinsic *intrinsic;
  const Target *native;
} Subject;

static Verdict subject_run(Context *context, Subject subject, Text *detail) {
  Arena *arena = &context->arena;
  const Intrinsic *intrinsic = subject.intrinsic;
  Auditor auditor = {.context = context, .intrinsic = intrinsic, .detail = detail};
  bool has_own_moves = false;
  for (int i = 0; i < WRAPPER_PARAMETERS; i++) {
    Rows rows = rows_of(intrinsic, WRAPPER_OWN_MOVES, i);
    has_own_moves |= rows.has_own_move;
    auditor.spread[i] = arena_allocate(arena, (size_t)(rows.count * rows.stride));
    if (i != RESULT) auditor.input.operands[i] = arena_allocate(arena, operand_bytes(rows.operand));
  }
  auditor.wanted = arena_allocate(arena, operand_bytes(&intrinsic->operands[ROLE_C]));
  auditor.got = arena_allocate(arena, operand_bytes(&intrinsic->operands[ROLE_C]));

  FunctionList wrappers = {0};
  ARRAY_PUSH(arena, &wrappers, wrapper_build(context, intrinsic, WRAPPER_PLAIN));
  if (has_own_moves) ARRAY_PUSH(arena, &wrappers, wrapper_build(context, intrinsic, WRAPPER_OWN_MOVES));
  Unit unit = {.source_name = intrinsic->name,
               .prefix = "",
               .targets = {.items = &subject.native, .count = 1},
               .kernels = &wrappers};
  auditor.code = executable_load(context, &unit);
  if (!auditor.code) {
    text_print(detail, "it does not compile");
    return AUDIT_FAILED;
  }
  Verdict verdict = run_inputs(&auditor, has_own_moves ? WRAPPER_OWN_MOVES : WRAPPER_PLAIN);
  executable_free(auditor.code);
  return verdict;
}

// This runs in a child process. Its output is one byte for the verdict, then the detail.
static bool subject_report(Context *context, const void *subject, Text *output) {
  Text detail = {.arena = &context->arena};
  Verdict verdict = subject_run(context, *(const Subject *)subject, &detail);
  text_print(output, "%c%s", '0' + verdict, text_string(&detail));
  return true;
}

Audit intrinsic_audit(Context *context, const Intrinsic *intrinsic, const Target *native) {
  const char *obstacle = target_obstacle(&context->arena, intrinsic, native);
  if (obstacle) return (Audit){AUDIT_NOT_RUN, obstacle};
  Text output = {.arena = &context->arena};
  Isolation child = isolate(context, subject_report, &(Subject){intrinsic, native}, AUDIT_SECONDS, &output);
  if (!child.finished) return (Audit){AUDIT_FAILED, child.complaint};
  Audit audit = {(Verdict)(output.bytes[0] - '0'), output.bytes + 1};
  if (audit.verdict != AUDIT_PASSED || !intrinsic->lanewise) return audit;
  Audit second = intrinsic_audit(context, intrinsic->lanewise, native);
  if (second.verdict == AUDIT_PASSED) return audit;
  return (Audit){second.verdict, string_format(&context->arena, "lane by lane, %s", second.detail)};
}
