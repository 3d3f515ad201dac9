// Statements that write a tile to a region. Each element is written by the one thread that holds it, but
// every thread has its own copy of a scalar `var`.
#include "ir/formula.h"
#include "lower/gpu/spread.h"

#include <string.h>

typedef struct Store {
  const Op *region, *value;
  bool is_atomic;
  const Formula *formula; // of an atomic one
  bool may_collide;
  Attribute table; // of a constant tile
} Store;

static bool may_name_twice(const Op *region) {
  for (; region->code == OP_VIEW; region = region->operands[0])
    for (int axis = 0; axis < region->operands[0]->type.rank; axis++) {
      Subscript subscript = view_subscript(region, axis);
      if (subscript.kind == SUBSCRIPT_GATHER ||
          (subscript.step && (!op_is_integer(subscript.step, NULL) || op_equals(subscript.step, 0))))
        return true;
    }
  return false;
}

// Elements narrower than a byte share it with other threads', so they are stored by an atomic "sum" that
// forgets what was there.
static const Formula *formula_replacing(Context *context) {
  Function *routine = function_new(&context->arena, "replace", FUNCTION_ROUTINE, LEVEL_TILE);
  Builder builder = builder_at_end(context, routine);
  build_parameter(&builder, type_scalar(&element_u8), "old");
  Op *field = build_parameter(&builder, type_scalar(&element_u8), "field");
  build_op(&builder, OP_RETURN, (Type){0}, OPERANDS(field), PLAIN);
  return formula_of_routine(&context->arena, routine->name, routine);
}

static Attribute table_of(Arena *arena, const Op *tile) {
  Attribute as = ATTRIBUTE(table.count, (int)int_power_of_two_above(type_count(tile->type)));
  uint64_t *entries = ARENA_ARRAY(arena, uint64_t, as.table.count);
  as.table.entries = memcpy(entries, tile->as.elements, (size_t)type_count(tile->type) * sizeof *entries);
  return as;
}

static Op *store_value(Chunk *chunk, const Store *store) {
  if (store->value->code != OP_CONSTANT_TILE) return chunk_widen(chunk, chunk_evaluate(chunk, store->value));
  Builder *builder = chunk->threader->builder;
  Op *index = build_convert(builder, chunk_flat_index(chunk, store->value->type), &element_u32);
  return build_op(builder, OP_LOOKUP, type_scalar(store->value->type.element), OPERANDS(index), store->table);
}

static void visit_store(Chunk *chunk, void *state) {
  const Store *store = state;
  Builder *builder = chunk->threader->builder;
  Op *value = store_value(chunk, store);
  if (local_is_in_registers(store->region)) {
    build_write(builder, chunk->site.vectorizer->storage[store->region->id].pointer, chunk_register(chunk),
                value);
    return;
  }
  Place place = region_place(&chunk->site, store->region, chunk->position);
  if (store->is_atomic) {
    place_add(&chunk->site, place, store->formula, value);
    return;
  }
  Op *operands[] = {place.pointer, place.offset, value, place.mask};
  build_op(builder, OP_WRITE, (Type){0}, place.mask ? 4 : 3, operands,
           ATTRIBUTE(access.may_collide, store->may_collide));
}

void threads_store(Threader *threader, const Op *statement) {
  Vectorizer *vectorizer = &threader->vectorizer;
  const Op *region = statement->operands[0], *value = statement->operands[1];
  if (value->type.rank && value->code == OP_REDUCE) {
    threads_reduce(threader, value, region);
  } else if (value->type.rank && value->code == OP_CUMSUM) {
    threads_cumsum(threader, value, region);
  } else if (!value->type.rank && local_is_in_registers(region)) {
    build_write(threader->builder, vectorizer->storage[region->id].pointer, NULL,
                vectorize_scalar(vectorizer, value));
  } else {
    Store store = {region, value, .is_atomic = true, .may_collide = may_name_twice(region)};
    if (statement->code == OP_ATOMIC_ADD)
      store.formula = statement->as.formula;
    else if (region_field_bits(region))
      store.formula = formula_replacing(threader->builder->context);
    else
      store.is_atomic = false;
    if (value->code == OP_CONSTANT_TILE) store.table = table_of(vectorizer->arena, value);
    threader_touch(threader, touches_of_writing(threader, region) |
                                 (value->type.rank ? touches_of_reading(threader, value) : 0));
    Spread spread =
        spread_for(threader, value, region, store.is_atomic || store.table.table.count ? 1 : INT32_MAX);
    spread_visit(threader, &spread, visit_store, &store);
  }
}

typedef struct Transfer {
  const Op *local;
  Op *registers;
  bool writes;
} Transfer;

static void visit_transfer(Chunk *chunk, void *state) {
  const Transfer *transfer = state;
  Builder *builder = chunk->threader->builder;
  Place place = region_place(&chunk->site, transfer->local, chunk->position);
  if (transfer->writes)
    place_write(&chunk->site, place,
                build_read(builder, place.type, transfer->registers, chunk_register(chunk)));
  else
    build_write(builder, transfer->registers, chunk_register(chunk),
                place_read(&chunk->site, place, build_constant(builder, type_scalar(place.type.element), 0)));
}

void threads_transfer(Threader *threader, Op *local, const Distribution *distribution, Op *registers,
                      bool writes) {
  int most = threader->vectorizer.lowering->target->vector_bytes / element_bytes(local->type.element);
  Spread spread = spread_held(local->type, distribution, most);
  spread_visit(threader, &spread, visit_transfer, &(Transfer){local, registers, writes});
}
