// A product runs its warps one after another. Unless it is swept (sweep.h), it packs b and takes a row of
// warps at a time: the few rows of a that they share stay in the nearest cache, and b streams past. Only the
// part of c that is wanted and that the operands' padding cannot leave unchanged is computed, so an edge tile
// costs what it holds.
#include "lower/vectorize/arithmetic.h"
#include "lower/vectorize/panels.h"
#include "lower/vectorize/sweep.h"

// A b that is streamed is taken this many rows at a time, which the processor's prefetcher can follow.
enum { SLICE_DEPTH = 32 };

typedef struct RowWalk {
  Grid grid;
  Panels b;
  Stream a_now;   // if a's memory is read a row of warps at a time
  Stream next[2]; // by role
  Fetch fetches[2];
  Op *offsets[2];
  bool has_sweep;
} RowWalk;

static void fetches_plan(RowWalk *walk) {
  const Grid *grid = &walk->grid;
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  Op *const *operands = grid->gemm->operands;
  int64_t steps = distribution_extent(grid->warp.b, 0) / grid_step_depth(grid);
  int64_t across = side_warps(&grid->columns);
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    Stream *next = &walk->next[role];
    *next = stream_of_next_tile(vectorizer, operands[role], steps * CACHE_LINE_BYTES);
    bool is_by_rows = role == ROLE_A && !grid->warp.a && !grid->a_rows.is_packed_whole && next->first &&
                      !next->is_transposed;
    if (next->first)
      next->rows = build_select(builder, walk->b.is_streamed, build_i64(builder, 0), next->rows);
    if (is_by_rows) walk->a_now = stream_of_tile(vectorizer, operands[role]);
    walk->fetches[role] = is_by_rows
                              ? fetch_plan(next, grid->rows.full, steps, across)
                              : fetch_plan(next, next->most_rows, steps, side_warps(&grid->rows) * across);
    if (next->first) walk->offsets[role] = fetch_offsets(vectorizer, &walk->fetches[role], next);
  }
}

// A row of warps fetches the rows of a for the one after it, which may be in the next tile.
static FetchTurn turn_at_next_rows(const RowWalk *walk) {
  const Grid *grid = &walk->grid;
  Builder *builder = grid->vectorizer->builder;
  Op *row = plus(builder, grid->rows.position, grid->rows.full);
  Op *is_here = is_below(builder, row, grid->rows.range.hi);
  Stream rows = walk->next[ROLE_A];
  Op *here = build_offset(builder, walk->a_now.first, product_of(builder, row, rows.stride));
  rows.first = build_select(builder, is_here, here, rows.first);
  rows.rows = lesser(builder,
                     build_select(builder, is_here, difference(builder, grid->rows.range.hi, row), rows.rows),
                     build_i64(builder, grid->rows.full));
  return fetch_first_turn(builder, &walk->fetches[ROLE_A], &rows, walk->offsets[ROLE_A]);
}

// A whole tile is fetched by the last warps, since the cache would drop it again if it came early.
static FetchTurn turn_at_next_tile(const RowWalk *walk, Role role) {
  const Grid *grid = &walk->grid;
  Builder *builder = grid->vectorizer->builder;
  FetchTurn turn = fetch_first_turn(builder, &walk->fetches[role], &walk->next[role], walk->offsets[role]);
  Op *across = side_full_warps(builder, &grid->columns);
  Op *idle =
      difference(builder, product_of(builder, side_full_warps(builder, &grid->rows), across), turn.end);
  turn.number = difference(builder, product_of(builder, grid->rows.number, across),
                           greater(builder, idle, build_i64(builder, 0)));
  return turn;
}

static WarpCall walk_call(const RowWalk *walk, WarpCall call, int width) {
  const Grid *grid = &walk->grid;
  grid_take_columns(grid, &call, width);
  call.arguments.b = pack_address(grid->vectorizer, grid->gemm->operands[ROLE_B], grid->depth.lo,
                                  side_piece_position(grid->vectorizer->builder, &grid->columns, width));
  if (walk->has_sweep) sweep_lend_warp(grid, &call);
  return call;
}

// The whole warps of a row are one run, and only they prefetch.
static void walk_whole_warps(RowWalk *walk, WarpCall call) {
  Grid *grid = &walk->grid;
  Builder *builder = grid->vectorizer->builder;
  side_move_to_warp(builder, &grid->columns, build_i64(builder, 0));
  call = walk_call(walk, call, grid->columns.full);
  call.warp.run = side_warps(&grid->columns) > 1 ? RUN_ACROSS : RUN_NONE;
  call.arguments.count = side_full_warps(builder, &grid->columns);
  for (int role = ROLE_A; role <= ROLE_B; role++) {
    call.warp.fetches[role] = walk->fetches[role];
    if (walk->fetches[role].lines)
      call.arguments.turns[role] =
          role == ROLE_A && walk->a_now.first ? turn_at_next_rows(walk) : turn_at_next_tile(walk, role);
  }
  for (Branch branch = branch_on(builder, is_below(builder, build_i64(builder, 0), call.arguments.count));
       branch_next(&branch);)
    if (branch.is_taken) warp_call(grid->vectorizer, call);
}

// One row of warps, each of `height` instructions.
static void walk_row(RowWalk *walk, int height) {
  Grid *grid = &walk->grid;
  Side *columns = &grid->columns;
  Builder *builder = grid->vectorizer->builder;
  WarpCall call = grid_take_rows(grid, height);
  if (height == grid->rows.full) {
    walk_whole_warps(walk, call);
  } else {
    side_loop_whole(builder, columns, build_i64(builder, 0));
    warp_call(grid->vectorizer, walk_call(walk, call, columns->full));
    builder_leave(builder);
  }
  side_move_to_warp(builder, columns, side_full_warps(builder, columns));
  for (int width = piece_after(columns->full); width; width = piece_after(width))
    for (Branch branch = branch_on(builder, side_has_piece(builder, columns, width)); branch_next(&branch);)
      if (branch.is_taken) warp_call(grid->vectorizer, walk_call(walk, call, width));
}

static void walk_rows(RowWalk walk) {
  Grid *grid = &walk.grid;
  Vectorizer *vectorizer = grid->vectorizer;
  Builder *builder = vectorizer->builder;
  walk.b = panels_place(vectorizer, grid->gemm, grid->rows.range, (Box){{grid->depth, grid->columns.range}});
  if (!grid->warp.a) rows_place_by_warps(vectorizer, &grid->a_rows, grid->rows.full, grid->rows.range);
  fetches_plan(&walk);

  if (walk.b.is_deferred) {
    grid_enter_slices(grid, build_select(builder, walk.b.is_streamed,
                                         build_i64(builder, int_round_up(SLICE_DEPTH, grid_step_depth(grid))),
                                         build_i64(builder, distribution_extent(grid->warp.b, 0))));
    panels_pack(vectorizer, &walk.b, grid->depth);
  }
  side_loop(builder, &grid->rows);
  rows_enter(vectorizer, &grid->a_rows,
             (Interval){grid->rows.position, sum(builder, grid->rows.position, grid->rows.count)});
  for (int height = grid->rows.full; height; height = piece_after(height))
    for (Branch branch = branch_on(builder, side_has_piece(builder, &grid->rows, height));
         branch_next(&branch);)
      if (branch.is_taken) walk_row(&walk, height);
  builder_leave(builder);
  if (walk.b.is_deferred) builder_leave(builder);
}

static void grid_emit(Grid grid) {
  Vectorizer *vectorizer = grid.vectorizer;
  if (!grid.warp.a) grid.a_rows = rows_find(vectorizer, grid.gemm, grid.rows.range, grid.depth);
  Op *sweeps = sweep_condition(&grid);
  for (Branch branch = branch_on(vectorizer->builder, sweeps); branch_next(&branch);) {
    if (branch.is_taken)
      sweep_emit(grid);
    else
      walk_rows((RowWalk){.grid = grid, .has_sweep = !op_equals(sweeps, false)});
  }
}

void vectorize_product(Vectorizer *vectorizer, const Op *gemm) {
  Reach reach = product_reach(vectorizer, gemm, fragment_can_clear(gemm->as.product->intrinsic));
  Grid grid = grid_new(vectorizer, gemm, reach);
  for (Branch branch = branch_on(vectorizer->builder, reach.has_work); branch_next(&branch);)
    if (branch.is_taken) grid_emit(grid);
}
