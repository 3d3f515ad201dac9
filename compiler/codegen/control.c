// Walks blocks, and turns structured control into branches. A loop is tested once before it and then
// at its bottom, which is the form that LLVM's back end expects.
#include "codegen/emitter.h"

#include "support/integers.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

enum { INNER_LOOP_ALIGNMENT = 64 };

// Blocks are made before their contents, and LLVM lays them out by default in the order of the list.
static void continue_in(Emitter *emitter, LLVMBasicBlockRef block) {
  LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(emitter->builder));
  LLVMPositionBuilderAtEnd(emitter->builder, block);
}

static void emit_if(Emitter *emitter, const Op *op) {
  LLVMBasicBlockRef arms[2] = {llvm_add_block(emitter->machine, "then"),
                               llvm_add_block(emitter->machine, "else")};
  LLVMBasicBlockRef join = llvm_add_block(emitter->machine, "join");
  LLVMValueRef branch = LLVMBuildCondBr(emitter->builder, emitter_operand(emitter, op, 0), arms[0], arms[1]);
  if (op->as.is_rare) llvm_expect(emitter->machine, branch, false);
  for (int i = 0; i < 2; i++) {
    continue_in(emitter, arms[i]);
    emit_block(emitter, op->blocks[i]);
    LLVMBuildBr(emitter->builder, join);
  }
  continue_in(emitter, join);
}

static bool has_loop(const Block *block) {
  FOR_EACH_NESTED_OP (op, block)
    if (op->code == OP_FOR) return true;
  return false;
}

// So that the speed of a product's inner loop does not depend on where the linker puts it.
static void align_loop(Machine *machine, LLVMValueRef back_edge) {
  LLVMMetadataRef hint[] = {llvm_metadata_string(machine, "llvm.loop.align"),
                            LLVMValueAsMetadata(llvm_i32(machine, INNER_LOOP_ALIGNMENT))};
  // A loop's node starts with a reference to itself.
  LLVMMetadataRef self = LLVMTemporaryMDNode(machine->llvm, NULL, 0);
  LLVMMetadataRef fields[] = {self, LLVMMDNodeInContext2(machine->llvm, hint, COUNT_OF(hint))};
  LLVMMetadataRef loop = LLVMMDNodeInContext2(machine->llvm, fields, COUNT_OF(fields));
  LLVMMetadataReplaceAllUsesWith(self, loop);
  llvm_attach(machine, back_edge, "llvm.loop", loop);
}

// Steps `variable` and goes back to its block, or on to the loop's exit.
static void emit_back_edge(Emitter *emitter, const Op *op, LLVMValueRef variable) {
  LLVMBuilderRef builder = emitter->builder;
  LLVMValueRef end = emitter_operand(emitter, op, 1);
  LLVMValueRef step = emitter_operand(emitter, op, 2);
  bool cannot_wrap = op->as.cannot_wrap || op_equals(op->operands[2], 1);
  LLVMValueRef next =
      cannot_wrap ? LLVMBuildNSWAdd(builder, variable, step, "") : LLVMBuildAdd(builder, variable, step, "");
  // The distance that is left always fits in an unsigned number.
  LLVMValueRef goes_on =
      cannot_wrap ? LLVMBuildICmp(builder, LLVMIntSLT, next, end, "")
                  : LLVMBuildICmp(builder, LLVMIntULT, step, LLVMBuildSub(builder, end, variable, ""), "");
  llvm_add_incoming(variable, next, LLVMGetInsertBlock(builder));
  LLVMValueRef branch =
      LLVMBuildCondBr(builder, goes_on, LLVMGetInstructionParent(variable), emitter->loop_exit);
  if (emitter->function->kind == FUNCTION_INNER && !has_loop(op->blocks[0]))
    align_loop(emitter->machine, branch);
}

static void emit_for(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  LLVMBuilderRef builder = emitter->builder;
  LLVMValueRef start = emitter_operand(emitter, op, 0);
  LLVMValueRef has_room = LLVMBuildICmp(builder, LLVMIntSLT, start, emitter_operand(emitter, op, 1), "");
  LLVMValueRef advances =
      LLVMBuildICmp(builder, LLVMIntSGT, emitter_operand(emitter, op, 2), llvm_i64(machine, 0), "");
  LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
  LLVMBasicBlockRef outer_exit = emitter->loop_exit;
  LLVMBasicBlockRef body = llvm_add_block(machine, "for");
  emitter->loop_exit = llvm_add_block(machine, "done");
  LLVMBuildCondBr(builder, LLVMBuildAnd(builder, has_room, advances, ""), body, emitter->loop_exit);

  continue_in(emitter, body);
  LLVMValueRef variable = LLVMBuildPhi(builder, LLVMTypeOf(start), "");
  llvm_add_incoming(variable, start, before);
  emitter->values[op->blocks[0]->arguments.items[0]->id] =
      op->as.is_coarse ? llvm_opaque(machine, variable) : variable;
  emit_block(emitter, op->blocks[0]);
  lines_locate(emitter->variant->lines, op->span);
  emit_back_edge(emitter, op, variable);
  continue_in(emitter, emitter->loop_exit);
  emitter->loop_exit = outer_exit;
}

static void emit_break(Emitter *emitter) {
  LLVMBuildBr(emitter->builder, emitter->loop_exit);
  continue_in(emitter, llvm_add_block(emitter->machine, "unreachable"));
}

static LLVMValueRef emit_shuffle(Emitter *emitter, const Op *op) {
  int count = (int)type_count(op->type);
  LLVMValueRef *lanes = ARENA_ARRAY(&emitter->machine->context->arena, LLVMValueRef, count);
  for (int i = 0; i < count; i++) lanes[i] = llvm_i32(emitter->machine, op->as.lanes[i]);
  return LLVMBuildShuffleVector(emitter->builder, emitter_operand(emitter, op, 0),
                                emitter_operand(emitter, op, 1), LLVMConstVector(lanes, (unsigned)count), "");
}

// A register block fills the registers, and fits only in the order in which loop IR issues it. LLVM would
// hoist loads and put off additions, and then spill. It moves nothing past an empty piece of assembly.
static LLVMValueRef pin_in_order(Emitter *emitter, LLVMValueRef fragment, Type type) {
  enum { NARROWEST_VECTOR_BYTES = 16 };
  const Target *target = emitter->variant->target;
  int64_t bytes = type_count(type) * element_bytes(type.element);
  bool is_one_register =
      int_is_power_of_two(bytes) && bytes >= NARROWEST_VECTOR_BYTES && bytes <= target->vector_bytes;
  if (!is_one_register) return fragment;
  const char *constraints = strcmp(target->arch, "aarch64") == 0 ? "=w,0" : "=v,0";
  LLVMTypeRef vector = LLVMTypeOf(fragment);
  LLVMTypeRef signature = LLVMFunctionType(vector, &vector, 1, false);
  LLVMValueRef nothing = LLVMGetInlineAsm(signature, "", 0, constraints, strlen(constraints), true, false,
                                          LLVMInlineAsmDialectATT, false);
  return LLVMBuildCall2(emitter->builder, signature, nothing, &fragment, 1, "");
}

static LLVMValueRef emit_entry_use(Emitter *emitter, const Op *op) {
  const Intrinsic *intrinsic = op->as.entry.intrinsic;
  const Entry *entry = map_find(&emitter->variant->entries, (const void *)&intrinsic, sizeof(Intrinsic *));
  Machine *machine = emitter->machine;
  LLVMValueRef operands[FRAGMENT_COUNT] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = emitter_operand(emitter, op, i);
  if (op->code == OP_INTRINSIC) {
    // An entry may multiply before it needs c, so b is pinned too. Later uses take the pinned b, or both
    // would need a register. A b that is read last of all is left free to become a memory operand.
    int place = intrinsic->operands[ROLE_B].parameter;
    const Op *b = op->operands[place];
    if (b->parent == op->parent && b->next != op) {
      operands[place] = emitter->values[b->id] = pin_in_order(emitter, operands[place], b->type);
      // A fused multiply-add overwrites the latest of the operands that end there, and that must be c.
      place = intrinsic->operands[ROLE_C].parameter;
      if (!intrinsic->temporaries) operands[place] = pin_in_order(emitter, operands[place], op->type);
    }
    LLVMValueRef c = entry_call(machine, entry->compute, operands, llvm_type(machine, op->type));
    return pin_in_order(emitter, c, op->type);
  }

  LLVMValueRef element = llvm_i64(machine, element_bytes(op->operands[0]->type.element));
  operands[1] = LLVMBuildMul(emitter->builder, operands[1], element, "");
  if (op->code == OP_FRAGMENT_WRITE)
    return entry_call(machine, entry->stores[op->as.entry.role], operands, NULL);
  return entry_call(machine, entry->loads[op->as.entry.role], operands, llvm_type(machine, op->type));
}

static LLVMValueRef emit_assemble(Emitter *emitter, const Op *op) {
  LLVMValueRef vector = LLVMGetPoison(llvm_type(emitter->machine, op->type));
  for (int i = 0; i < op->operand_count; i++)
    vector = LLVMBuildInsertElement(emitter->builder, vector, emitter_operand(emitter, op, i),
                                    llvm_i32(emitter->machine, i), "");
  return vector;
}

static LLVMValueRef emit_op(Emitter *emitter, const Op *op) {
  Machine *machine = emitter->machine;
  LLVMValueRef first = op->operand_count ? emitter_operand(emitter, op, 0) : NULL;
  switch (op->code) {
  case OP_CONSTANT: return llvm_constant(machine, op->type, op->as.bits);
  case OP_CONSTANT_TILE: return llvm_constant_vector(machine, op->type, op->as.elements);
  case OP_BROADCAST: return llvm_splat(machine, first, op->type);
  case OP_SHUFFLE: return emit_shuffle(emitter, op);
  case OP_PERMUTE: return emit_permute(emitter, op);
  case OP_EXTRACT:
    return LLVMBuildExtractElement(emitter->builder, first, emitter_operand(emitter, op, 1), "");
  case OP_ANY: return llvm_apply(machine, "llvm.vector.reduce.or", VALUES(first));
  case OP_ADDRESS:
    return LLVMBuildPtrToInt(emitter->builder, first, llvm_integer_type(emitter->machine, 64), "");
  case OP_CACHE_BYTES:
    return llvm_call_runtime(machine, "tile_rt_cache_bytes", llvm_integer_type(machine, 64), 0, NULL);
  case OP_IS_NULL: return LLVMBuildIsNull(emitter->builder, first, "");
  case OP_INTRINSIC:
  case OP_FRAGMENT_READ:
  case OP_FRAGMENT_WRITE: return emit_entry_use(emitter, op);
  case OP_ASSEMBLE: return emit_assemble(emitter, op);
  case OP_THREAD:
  case OP_BARRIER:
  case OP_EXCHANGE:
  case OP_COPY:
  case OP_COMMIT:
  case OP_AWAIT:
  case OP_MATRIX_READ:
  case OP_WARP_PRODUCT: return emit_device_op(emitter, op);
  case OP_FETCH: return host_fetch(emitter, op);
  case OP_CALL: return emit_call(emitter, op);
  case OP_ENTER: return emit_enter(emitter, op);
  case OP_LAUNCH: emit_launch(emitter, op); return NULL;
  case OP_REQUIRE: emit_require(emitter, op); return NULL;
  case OP_IF: emit_if(emitter, op); return NULL;
  case OP_READ:
    return op->as.access.is_pinned ? pin_in_order(emitter, emit_memory(emitter, op), op->type)
                                   : emit_memory(emitter, op);
  case OP_FOR: emit_for(emitter, op); return NULL;
  case OP_BREAK: emit_break(emitter); return NULL;
  default: return op_has(op, TRAIT_ELEMENTWISE) ? emit_elementwise(emitter, op) : emit_memory(emitter, op);
  }
}

void emit_block(Emitter *emitter, const Block *block) {
  FOR_EACH_OP (op, block) {
    lines_locate(emitter->variant->lines, op->span);
    emitter->values[op->id] = emit_op(emitter, op);
  }
}
