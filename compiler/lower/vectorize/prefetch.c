#include "lower/vectorize/prefetch.h"

#include "lower/reuse.h"
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/bounds.h"
#include "lower/vectorize/bypass.h"
#include "lower/vectorize/kept.h"
#include "lower/vectorize/packed.h"

enum { MAX_LOOPS = 6, MAX_RECOMPUTED = 400, NEAR_BYTES = 32 << 10 };

Op *stream_row(Builder *builder, const Stream *stream, Op *row, Op *spare) {
  Op *address = build_offset(builder, stream->first, product_of(builder, row, stream->stride));
  return build_select(builder, is_below(builder, row, stream->rows), address,
                      build_pointer_cast(builder, spare, &element_u8));
}

// The loops around a statement, from the innermost, and their variables' values next time round. A thread
// mostly runs neighbouring iterations of a `parallel`, so its ranges count as loops too.
typedef struct Advance {
  int count, budget;
  const Op *variables[MAX_LOOPS];
  Op *next[MAX_LOOPS];
  Op *is_over;            // there is no next time
  Op *changes[MAX_LOOPS]; // the variable is stepped or starts again
  int for_count;          // within the `parallel`
} Advance;

static Op *last_variable(const Op *loop) {
  return loop->blocks[0]->arguments.items[loop->blocks[0]->arguments.count - 1];
}

static void advance_add(Builder *builder, Advance *advance, Op *variable, Op *const *range) {
  Op *stepped = sum(builder, variable, range[2]);
  Op *ends = is_at_most(builder, range[1], stepped);
  advance->variables[advance->count] = variable;
  advance->changes[advance->count] = advance->is_over;
  advance->next[advance->count++] =
      build_select(builder, advance->is_over, build_select(builder, ends, range[0], stepped), variable);
  advance->is_over = both(builder, advance->is_over, ends);
}

static Advance advance_new(Builder *builder) {
  Advance advance = {.budget = MAX_RECOMPUTED, .is_over = build_bool(builder, true)};
  for (const Op *loop = builder->block->owner; loop; loop = loop->parent->owner) {
    if (loop->code == OP_IF) continue;
    if (loop->code == OP_PARALLEL) advance.for_count = advance.count;
    for (int i = loop->blocks[0]->arguments.count - 1; i >= 0 && advance.count < MAX_LOOPS; i--)
      advance_add(builder, &advance, loop->blocks[0]->arguments.items[i], &loop->operands[3 * (ptrdiff_t)i]);
    if (loop->code == OP_PARALLEL) break;
  }
  return advance;
}

// Whether the variable at `index`, or one outside it, is another next time.
static Op *advance_reaches(const Advance *advance, int index) {
  return index < advance->count ? advance->changes[index] : advance->is_over;
}

// A guess at a value next time round: only arithmetic is done again. A wrong guess is harmless.
static Op *value_next(Builder *builder, Op *value, Advance *advance) {
  for (int i = 0; i < advance->count; i++)
    if (value == advance->variables[i]) return advance->next[i];
  if (!block_contains(advance->variables[advance->count - 1]->parent, value->parent) ||
      !op_has(value, TRAIT_PURE) || --advance->budget < 0)
    return value;
  Op *operands[3] = {0};
  for (int i = 0; i < value->operand_count; i++)
    operands[i] = value_next(builder, value->operands[i], advance);
  return build_op(builder, value->code, value->type, value->operand_count, operands, value->as);
}

// The first load of a buffer in a tile's recipe that has the tile's own size.
static const Op *main_region(const Op *tile, bool *is_transposed) {
  if (tile->code == OP_LOAD)
    return tile->type.rank == 2 && region_root(tile->operands[0])->code != OP_LOCAL ? tile->operands[0]
                                                                                    : NULL;
  const Op *region = NULL;
  for (int i = 0; !region && tile->code != OP_BROADCAST && i < tile->operand_count; i++)
    if (type_is_tile(tile->operands[i]->type)) region = main_region(tile->operands[i], is_transposed);
  *is_transposed ^= region && tile->code == OP_TRANSPOSE;
  return region;
}

Stream stream_of_tile(Vectorizer *vectorizer, const Op *tile) {
  Builder *builder = vectorizer->builder;
  bool is_transposed = false;
  const Op *region = main_region(tile, &is_transposed);
  Storage layout;
  if (!region || !region_layout(vectorizer, region, &layout)) return (Stream){0};
  int along = op_equals(layout.strides[1], 1);
  if (!op_equals(layout.strides[along], 1)) return (Stream){0};
  Op *rows = region_bounds(vectorizer, region).box.axes[1 - along].hi;
  int bytes = element_bytes(region->type.element);
  return (Stream){build_pointer_cast(builder, layout.pointer, &element_u8),
                  times(builder, layout.strides[1 - along], bytes),
                  rows,
                  region->type.extents[1 - along],
                  region->type.extents[along] * bytes,
                  along == is_transposed};
}

// A block is read from front to back, so the next slot is at a fixed distance.
static Stream stream_of_next_slot(Vectorizer *vectorizer, const Op *packed, int64_t row_bytes) {
  Builder *builder = vectorizer->builder;
  if (op_equals(packed->operands[1], 0)) return (Stream){0};
  const Distribution *distribution = packed->as.distribution;
  int64_t rows = int_ceil_div(distribution_extent(distribution, 0) * distribution_extent(distribution, 1) *
                                  element_bytes(packed->type.element),
                              row_bytes);
  Op *slot = build_pointer_cast(builder, vectorize_scalar(vectorizer, packed->operands[0]), &element_u8);
  return (Stream){build_offset(builder, slot, vectorize_scalar(vectorizer, packed->operands[1])),
                  build_i64(builder, row_bytes),
                  build_i64(builder, rows),
                  rows,
                  row_bytes,
                  false};
}

// The next slot is likely to be filled if this one was, or if it is the first of an iteration that packs the
// same tiles as this one.
static Stream stream_or_kept(Builder *builder, Stream source, const Kept *kept, const Advance *advance) {
  int shared_ranges = kept->parallel->blocks[0]->arguments.count - kept->first_range;
  Op *starts_again = advance_reaches(advance, advance->for_count);
  Op *stays = build_unary(builder, OP_NOT, advance_reaches(advance, advance->for_count + shared_ranges));
  Op *slot = plus(builder, kept->slot, 1);
  Op *goes_on = both(builder, kept->is_found, is_below(builder, slot, build_i64(builder, kept->slots)));
  Op *is_kept = build_select(builder, starts_again, stays, goes_on);
  slot = build_select(builder, starts_again, build_i64(builder, 0), slot);

  int64_t rows = distribute_bytes(kept->distribute) / source.row_bytes;
  source.first = build_select(
      builder, is_kept, build_pointer_cast(builder, kept_slot_address(builder, kept, slot), &element_u8),
      source.first);
  source.stride = build_select(builder, is_kept, build_i64(builder, source.row_bytes), source.stride);
  source.rows = build_select(builder, is_kept, build_i64(builder, rows), source.rows);
  source.most_rows = int_max(source.most_rows, rows);
  return source;
}

Stream stream_of_next_tile(Vectorizer *vectorizer, const Op *tile, int64_t warp_bytes) {
  Builder *builder = vectorizer->builder;
  const Op *packed = packed_source(tile);
  if (packed) return stream_of_next_slot(vectorizer, packed, warp_bytes);
  Advance advance = advance_new(builder);
  Stream stream = stream_of_tile(vectorizer, tile);
  // The builder has put the address outside the innermost loop unless it depends on it.
  if (!stream.first || !advance.count || !block_contains(advance.variables[0]->parent, stream.first->parent))
    return (Stream){0};
  stream.first = value_next(builder, stream.first, &advance);
  stream.rows = build_select(builder, advance.is_over, build_i64(builder, 0),
                             value_next(builder, stream.rows, &advance));
  const Kept *kept = vectorizer->storage[tile->id].kept;
  return kept ? stream_or_kept(builder, stream, kept, &advance) : stream;
}

// Whether a scalar, or the place of a region, can be had where `local` is declared.
static bool is_known_at(const Op *op, const Op *local, int *budget) {
  if (op->id < local->id) return true;
  bool is_arithmetic = op_has(op, TRAIT_PURE) && opcode_infos[op->code].last_level == LEVEL_LOOP;
  if ((op->code != OP_VIEW && !is_arithmetic) || --*budget < 0) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!is_known_at(op->operands[i], local, budget)) return false;
  return true;
}

static bool goes_from_local(const Op *store, const Op *source) {
  return store->code == OP_STORE && source->code == OP_LOCAL && source->parent == store->parent &&
         is_known_at(store->operands[0], source, &(int){MAX_RECOMPUTED});
}

static void loads_note_pass(Vectorizer *vectorizer, const Op *tile, const Op *pass) {
  if (tile->code == OP_LOAD) {
    Storage *source = &vectorizer->storage[region_root(tile->operands[0])->id];
    source->feeds_math |= pass->code == OP_MATH;
    if (pass->code == OP_REDUCE) source->last_reduced = tile;
    if (goes_from_local(pass, tile->operands[0])) source->destination = pass->operands[0];
  }
  for (int i = 0; op_has(tile, TRAIT_ELEMENTWISE) && i < tile->operand_count; i++)
    if (type_is_tile(tile->operands[i]->type)) loads_note_pass(vectorizer, tile->operands[i], pass);
}

void prefetch_note_pass(Vectorizer *vectorizer, const Op *op) {
  bool stores_to_buffer = op->code == OP_STORE && region_root(op->operands[0])->code == OP_BUFFER;
  if ((op->code == OP_MATH || op->code == OP_REDUCE || stores_to_buffer) && op->operands[0]->type.rank == 1)
    loads_note_pass(vectorizer, op->operands[stores_to_buffer], op);
}

bool load_prefetches(const Site *site, const Op *load) {
  const Storage *source = &site->vectorizer->storage[region_root(load->operands[0])->id];
  return source->feeds_math ? site->has_math : !source->last_reduced || source->last_reduced == load;
}

static void vector_prefetch(const Site *site, Op *pointer, Op *offset) {
  Builder *builder = site->vectorizer->builder;
  for (int lane = 0; lane < site->width; lane += CACHE_LINE_BYTES / element_bytes(pointer->type.element))
    build_prefetch(builder, pointer, plus(builder, offset, lane), 1);
}

void local_prefetch_destination(Site *site, const Op *local, const Index *position) {
  Vectorizer *vectorizer = site->vectorizer;
  Builder *builder = vectorizer->builder;
  const Storage *own = &vectorizer->storage[local->id];
  Storage layout;
  if (!own->destination || !site->has_math || !site->streams ||
      !region_layout(vectorizer, own->destination, &layout) || !op_equals(layout.strides[0], 1))
    return;
  Op *spare = build_pointer_cast(builder, own->pointer, layout.pointer->type.element);
  vector_prefetch(site,
                  build_select(builder, bypass_pays(vectorizer, own->destination), spare, layout.pointer),
                  position[0].base);
  vectorizer->storage[own->destination->id].is_prefetched = true;
}

void place_prefetch_next_task(Site *site, const Op *region, Place place) {
  Builder *builder = site->vectorizer->builder;
  const Op *parallel = builder->block->owner;
  while (parallel && parallel->code != OP_PARALLEL) parallel = parallel->parent->owner;
  if (!parallel || !site->streams || region->type.rank != 1 || !place.type.rank || place.offset->type.rank ||
      region_root((Op *)region)->code == OP_LOCAL || site->vectorizer->storage[region->id].is_prefetched)
    return;

  Advance advance = {.count = 1, .budget = MAX_RECOMPUTED, .variables = {last_variable(parallel)}};
  advance.next[0] = sum(builder, last_variable(parallel), parallel->operands[parallel->operand_count - 1]);
  Op *start = region_place(site, region, (Index[]){index_uniform(build_i64(builder, 0))}).offset;
  Op *distance = difference(builder, value_next(builder, start, &advance), start);
  if (op_equals(distance, 0)) return;
  // What lies far ahead would be evicted before its turn, and so fetched twice.
  int bytes = element_bytes(place.type.element);
  distance = build_select(builder, is_below(builder, distance, build_i64(builder, NEAR_BYTES / bytes)),
                          distance, build_i64(builder, 0));
  vector_prefetch(site, build_offset(builder, place.pointer, distance), place.offset);
}
