#include "lower/vectorize/fetch.h"

#include "lower/vectorize/arithmetic.h"

enum { MAX_LINES_IN_A_STEP = 3 };

static int table_width(const Vectorizer *vectorizer) {
  return (int)int_max(vectorizer->lowering->target->vector_bytes / element_bytes(&element_i32), 1);
}

static int64_t row_lines(const Stream *stream) {
  return int_ceil_div(stream->row_bytes, CACHE_LINE_BYTES);
}

Fetch fetch_plan(const Stream *stream, int64_t rows, int64_t steps, int64_t calls) {
  Fetch fetch = {0};
  if (!stream->first) return fetch;
  do {
    fetch.entries = ++fetch.lines * steps;
    fetch.rows = int_max(int_min(fetch.entries / row_lines(stream), rows), 1);
    fetch.pieces = int_ceil_div(row_lines(stream), fetch.entries);
  } while (fetch.lines < MAX_LINES_IN_A_STEP && int_ceil_div(rows, fetch.rows) * fetch.pieces > calls);
  return fetch;
}

// An offset that wraps only fetches the wrong line.
Op *fetch_offsets(Vectorizer *vectorizer, const Fetch *fetch, const Stream *stream) {
  Op *offsets =
      storage_allocate(vectorizer, &element_i32, 2 * int_round_up(fetch->entries, table_width(vectorizer)));
  Builder *builder = vectorizer->builder;
  Site site = {.vectorizer = vectorizer, .width = table_width(vectorizer)};
  Op *at = build_counted_for(builder, build_i64(builder, 0), build_i64(builder, fetch->entries), site.width);
  Op *entry = sum(builder, lane_numbers(&site, &element_u32), build_convert(builder, at, &element_u32));
  Op *row =
      build_with(builder, OP_MIN, build_with(builder, OP_DIV, entry, row_lines(stream)), fetch->rows - 1);
  Op *byte =
      build_with(builder, OP_MUL, build_with(builder, OP_MOD, entry, row_lines(stream)), CACHE_LINE_BYTES);
  Op *offset =
      sum(builder, product_of(builder, row, build_convert(builder, stream->stride, &element_u32)), byte);
  offset = build_convert(builder, offset, &element_i32);
  build_write(builder, offsets, at, offset);
  builder_leave(builder);

  at = build_counted_for(builder, build_i64(builder, 0), build_i64(builder, fetch->entries), site.width);
  build_write(builder, offsets, plus(builder, at, fetch->entries), build_constant(builder, offset->type, 0));
  builder_leave(builder);
  return offsets;
}

FetchTurn fetch_first_turn(Builder *builder, const Fetch *fetch, const Stream *stream, Op *offsets) {
  Op *end = times(builder, quotient(builder, plus(builder, stream->rows, fetch->rows - 1), fetch->rows),
                  fetch->pieces);
  return (FetchTurn){stream->first, stream->stride, offsets, build_i64(builder, 0), end};
}

FetchShare fetch_share(Builder *builder, const Fetch *fetch, FetchTurn turn, Op *spare) {
  Op *is_due = both(builder, is_at_most(builder, build_i64(builder, 0), turn.number),
                    is_below(builder, turn.number, turn.end));
  Op *row = times(builder, quotient(builder, turn.number, fetch->pieces), fetch->rows);
  Op *byte = times(builder, modulo(builder, turn.number, fetch->pieces), fetch->entries * CACHE_LINE_BYTES);
  Op *first = build_offset(builder, turn.first, sum(builder, product_of(builder, row, turn.stride), byte));
  Op *zeros = build_offset(builder, turn.offsets, build_i64(builder, fetch->entries));
  return (FetchShare){build_select(builder, is_due, first, build_pointer_cast(builder, spare, &element_u8)),
                      build_select(builder, is_due, turn.offsets, zeros)};
}
