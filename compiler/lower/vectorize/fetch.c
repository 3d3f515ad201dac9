#include "lower/vectorize/fetch.h"

#include "lower/vectorize/arithmetic.h"

enum { MAX_LINES_IN_A_STEP = 3 };

static int table_width(const Vectorizer *vectorizer) {
  return (int)int_max(vectorizer->lowering->target->vector_bytes / element_bytes(&element_i32), 1);
}

static int64_t row_lines(const Stream *stream) {
  return int_ceil_div(stream->row_bytes, CACHE_LINE_BYTES);
}

Fetch fetch_plan(Vectorizer *vectorizer, const Stream *stream, int64_t rows, int64_t steps, int64_t calls) {
  Fetch fetch = {0};
  if (!stream->first) return fetch;
  do {
    fetch.entries = ++fetch.lines * steps;
    fetch.rows = int_max(int_min(fetch.entries / row_lines(stream), rows), 1);
    fetch.pieces = int_ceil_div(row_lines(stream), fetch.entries);
  } while (fetch.lines < MAX_LINES_IN_A_STEP && int_ceil_div(rows, fetch.rows) * fetch.pieces > calls);
  fetch.offsets =
      storage_allocate(vectorizer, &element_i32, 2 * int_round_up(fetch.entries, table_width(vectorizer)));
  return fetch;
}

// An offset that wraps only fetches the wrong line.
void fetch_prepare(Vectorizer *vectorizer, const Fetch *fetch, const Stream *stream) {
  if (!fetch->lines) return;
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
  build_write(builder, fetch->offsets, at, offset);
  builder_leave(builder);

  at = build_counted_for(builder, build_i64(builder, 0), build_i64(builder, fetch->entries), site.width);
  build_write(builder, fetch->offsets, plus(builder, at, fetch->entries),
              build_constant(builder, offset->type, 0));
  builder_leave(builder);
}

Op *fetch_calls(Builder *builder, const Fetch *fetch, const Stream *stream) {
  return times(builder, quotient(builder, plus(builder, stream->rows, fetch->rows - 1), fetch->rows),
               fetch->pieces);
}

FetchShare fetch_share(Builder *builder, const Fetch *fetch, const Stream *stream, Op *call, Op *spare) {
  Op *is_due = both(builder, is_at_most(builder, build_i64(builder, 0), call),
                    is_below(builder, call, fetch_calls(builder, fetch, stream)));
  Op *row = times(builder, quotient(builder, call, fetch->pieces), fetch->rows);
  Op *byte = times(builder, modulo(builder, call, fetch->pieces), fetch->entries * CACHE_LINE_BYTES);
  Op *first =
      build_offset(builder, stream->first, sum(builder, product_of(builder, row, stream->stride), byte));
  Op *zeros = build_offset(builder, fetch->offsets, build_i64(builder, fetch->entries));
  return (FetchShare){build_select(builder, is_due, first, build_pointer_cast(builder, spare, &element_u8)),
                      build_select(builder, is_due, fetch->offsets, zeros)};
}
