// A figure zooms in three steps: the tile by warp, the first warp by register, the first register by lane.
// Each panel is a table of the factors that are left, with the innermost ones that belong to later panels
// drawn as one cell. Long tables lose their middle, so a figure's size does not grow with its tile's.
// A strip below shows the first elements in packed order. All this follows from the distribution alone.
#include "driver/picture/figure.h"

#include "support/integers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
  CELL_HEIGHT = 20,
  LINE = 15,
  PANEL_GAP = 44,
  MAX_ROWS = 8,
  MAX_COLUMNS = 8,
  MAX_NARROW_COLUMNS = 16,
  GAP = -1
};
enum { STRIP_CELL = 30, STRIP_LANES = 5, STRIP_CELLS = 26 };

static const char ink[] = "#222", faint[] = "#666";

static const struct {
  const char *name, *keyword, *mark, *colour;
  int lightest[3], darkest[3]; // of the cells, as red, green and blue
} holders[HOLDER_COUNT] = {
    {"warp", "warp", "w", "#1d5fae", {228, 239, 252}, {128, 178, 234}},
    {"register", "reg", "r", "#1e7a3a", {226, 245, 231}, {118, 200, 140}},
    {"lane", "lane", "", "#b35400", {254, 241, 226}, {244, 166, 92}},
};

// Higher numbers are darker, so that the order shows. The first few are the ones most seen, and differ most.
static const char *shade(Arena *arena, const Distribution *distribution, Holder holder, int64_t number) {
  double depth = sqrt((double)number / (double)distribution_holders(distribution, holder));
  const int *from = holders[holder].lightest, *to = holders[holder].darkest;
  Text text = {.arena = arena};
  for (int i = 0; i < 3; i++)
    text_print(&text, "%s%02x", i ? "" : "#", from[i] + (int)(depth * (to[i] - from[i])));
  return text_string(&text);
}

static const char *holder_name(Arena *arena, Holder holder, int64_t number) {
  return string_format(arena, "%s%" PRId64, holders[holder].mark, number);
}

static const char *number_name(Arena *arena, int64_t number) {
  return string_format(arena, "%" PRId64, number);
}

static const char *counted(Arena *arena, int64_t count, const char *noun) {
  return string_format(arena, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

// Of `count` things, those that fit in `room` places: all, or the first ones, a GAP and the last.
static int64_t shown_at(int place, int64_t count, int room) {
  return count <= room || place < room - 2 ? place : place == room - 2 ? GAP : count - 1;
}

// ---- Panels

// The rows or the columns of a panel. The last axis runs across, and all the others down.
typedef struct Side {
  int first_axis, end_axis;
  int64_t count; // of cells
  int room;
} Side;

typedef struct Panel {
  const Distribution *distribution;
  Holder holder;
  bool is_digit[MAX_FACTORS]; // the factor tells cells apart
  int64_t cell[MAX_RANK];     // how many of the panel's elements a cell has along each axis
  int64_t extents[MAX_RANK];  // of the whole panel
  Side rows, columns;
} Panel;

static Panel panel_new(const Distribution *distribution, Holder holder) {
  int rank = distribution->rank;
  Panel panel = {.distribution = distribution,
                 .holder = holder,
                 .rows = {0, rank - 1, 1, MAX_ROWS},
                 .columns = {rank - 1, rank, 1, MAX_COLUMNS}};
  for (int axis = 0; axis < rank; axis++) {
    panel.cell[axis] = panel.extents[axis] = 1;
    bool is_in_cell = true;
    for (int i = distribution->factor_count - 1; i >= 0; i--) {
      const Factor *factor = &distribution->factors[i];
      if (factor->axis != axis) continue;
      is_in_cell &= factor->holder > holder;
      if (factor->holder < holder) continue;
      panel.extents[axis] *= factor->extent;
      panel.is_digit[i] = !is_in_cell;
      *(is_in_cell         ? &panel.cell[axis]
        : axis == rank - 1 ? &panel.columns.count
                           : &panel.rows.count) *= factor->extent;
    }
  }
  bool has_short_labels = panel.cell[rank - 1] == 1 && distribution_holders(distribution, holder) <= 100;
  if (has_short_labels) panel.columns.room = MAX_NARROW_COLUMNS;
  return panel;
}

// Fills in the side's axes of the position at which its cell `index` starts.
static void side_position(const Panel *panel, const Side *side, int64_t index, int64_t *position) {
  for (int axis = side->end_axis - 1; axis >= side->first_axis; axis--) {
    position[axis] = 0;
    int64_t place_value = 1;
    for (int i = panel->distribution->factor_count - 1; i >= 0; i--) {
      const Factor *factor = &panel->distribution->factors[i];
      if (factor->axis != axis) continue;
      if (panel->is_digit[i]) {
        position[axis] += index % factor->extent * place_value;
        index /= factor->extent;
      }
      place_value *= factor->extent;
    }
  }
}

static int side_places(const Side *side) {
  return (int)int_min(side->count, side->room);
}

// The positions that a row or a column covers, as a subscript has them.
static const char *side_tick(Arena *arena, const Panel *panel, const Side *side, int place) {
  int64_t index = shown_at(place, side->count, side->room), position[MAX_RANK];
  if (index == GAP) return "";
  side_position(panel, side, index, position);
  Text text = {.arena = arena};
  for (int axis = side->first_axis; axis < side->end_axis; axis++) {
    text_print(&text, "%s%" PRId64, text.length ? ", " : "", position[axis]);
    if (panel->cell[axis] > 1) text_print(&text, ":%" PRId64, position[axis] + panel->cell[axis]);
  }
  return text_string(&text);
}

static int side_tick_width(Arena *arena, const Panel *panel, const Side *side) {
  int64_t longest = 0;
  for (int place = 0; place < side_places(side); place++)
    longest = int_max(longest, (int64_t)strlen(side_tick(arena, panel, side, place)));
  return 6 * (int)longest + 6;
}

static void cell_draw(Canvas *canvas, const Panel *panel, Box box, int row_place, int column_place) {
  int64_t row = shown_at(row_place, panel->rows.count, panel->rows.room);
  int64_t column = shown_at(column_place, panel->columns.count, panel->columns.room);
  const char *label = row != GAP ? "…" : column != GAP ? "⋮" : "";
  if (row != GAP && column != GAP) {
    int64_t position[MAX_RANK];
    side_position(panel, &panel->rows, row, position);
    side_position(panel, &panel->columns, column, position);
    int64_t number = distribution_owner(panel->distribution, position).numbers[panel->holder];
    Arena *arena = canvas->body.arena;
    canvas_box(canvas, (Box){box.x, box.y, box.width - 2, box.height - 2},
               shade(arena, panel->distribution, panel->holder, number),
               number || panel->holder == HOLDER_LANE ? "none" : ink);
    label = holder_name(arena, panel->holder, number);
  }
  canvas_label(canvas, box.x + box.width / 2 - 1, box.y + 13, STYLE_CELL, ink, label);
}

static const char *shape_name(Arena *arena, int rank, const int64_t *extents) {
  Text text = {.arena = arena};
  for (int axis = 0; axis < rank; axis++) text_print(&text, "%s%" PRId64, axis ? " × " : "", extents[axis]);
  return text_string(&text);
}

// A cell shows the first holder of its elements. This names the others, for the first cell.
static const char *replicas_note(Arena *arena, const Distribution *distribution, Holder holder) {
  enum { ROOM = 5 };
  Distribution replicas = {.rank = 1};
  for (int i = 0; i < distribution->factor_count; i++) {
    Factor factor = distribution->factors[i];
    if (factor.axis != AXIS_REPLICATED || factor.holder != holder) continue;
    factor.axis = 0;
    replicas.factors[replicas.factor_count++] = factor;
  }
  int64_t count = distribution_extent(&replicas, 0);
  if (count == 1) return NULL;
  Text text = {.arena = arena};
  text_print(&text, "%s also stands for", holder_name(arena, holder, 0));
  for (int place = 1; place < int_min(count, ROOM); place++) {
    int64_t index = shown_at(place, count, ROOM);
    text_print(&text, "%s ", place > 1 ? "," : "");
    if (index == GAP)
      text_print(&text, "…");
    else
      text_print(&text, "%s",
                 holder_name(arena, holder, distribution_owner(&replicas, &index).numbers[holder]));
  }
  return text_string(&text);
}

// Returns its width.
static int panel_draw(Canvas *canvas, const Distribution *distribution, Holder holder, int x, int y) {
  static const char *const headings[HOLDER_COUNT] = {"the tile, by warp", "w0, by register", "r0, by lane"};
  Arena *arena = canvas->body.arena;
  Panel panel = panel_new(distribution, holder);
  int64_t count = distribution_holders(distribution, holder);
  int64_t width = canvas_label(canvas, x, y, STYLE_HEADING, holders[holder].colour, headings[holder]);
  const char *size = string_format(arena, "%s in %s", shape_name(arena, distribution->rank, panel.extents),
                                   counted(arena, count, holders[holder].name));
  width = int_max(width, canvas_label(canvas, x, y + LINE, STYLE_NOTE, faint, size));

  int left = x + side_tick_width(arena, &panel, &panel.rows), top = y + 2 * LINE + 6;
  int cell_width = (int)int_max(side_tick_width(arena, &panel, &panel.columns),
                                7 * (int64_t)strlen(holder_name(arena, holder, count - 1)) + 10);
  for (int column = 0; column < side_places(&panel.columns); column++)
    canvas_label(canvas, left + column * cell_width + cell_width / 2 - 1, top - 4, STYLE_TICK, faint,
                 side_tick(arena, &panel, &panel.columns, column));
  for (int row = 0; row < side_places(&panel.rows); row++, top += CELL_HEIGHT) {
    canvas_label(canvas, left - 4, top + 12, STYLE_ROW_TICK, faint,
                 side_tick(arena, &panel, &panel.rows, row));
    for (int column = 0; column < side_places(&panel.columns); column++)
      cell_draw(canvas, &panel, (Box){left + column * cell_width, top, cell_width, CELL_HEIGHT}, row, column);
  }
  const char *note = replicas_note(arena, distribution, holder);
  if (note) width = int_max(width, canvas_label(canvas, x, top + 12, STYLE_NOTE, faint, note));
  return (int)int_max(width, left - x + side_places(&panel.columns) * cell_width);
}

// ---- Packed order

static void packed_position(const Distribution *distribution, int64_t offset, int64_t *position) {
  for (int axis = 0; axis < distribution->rank; axis++) position[axis] = 0;
  for (int i = 0; i < distribution->factor_count; i++) {
    const Factor *factor = &distribution->factors[i];
    if (factor->axis == AXIS_REPLICATED) continue;
    int64_t digit = offset / distribution_packed_stride(distribution, i) % factor->extent;
    position[factor->axis] = position[factor->axis] * factor->extent + digit;
  }
}

// How many elements lie together for one of the holder's, or with HOLDER_WARP - 1 for the tile.
static int64_t packed_run(const Distribution *distribution, int holder) {
  int64_t run = 1;
  for (int i = 0; i < distribution->factor_count; i++)
    if (distribution->factors[i].axis != AXIS_REPLICATED && (int)distribution->factors[i].holder > holder)
      run *= distribution->factors[i].extent;
  return run;
}

// The elements of one register, each with its position. Returns where the next starts.
static int register_draw(Canvas *canvas, const Distribution *distribution, int64_t offset, int x, int y) {
  Arena *arena = canvas->body.arena;
  int64_t lanes = packed_run(distribution, HOLDER_REGISTER), position[MAX_RANK];
  int places = (int)int_min(lanes, STRIP_LANES), height = distribution->rank * LINE + 4;
  packed_position(distribution, offset, position);
  Owner owner = distribution_owner(distribution, position);
  int64_t number = owner.numbers[HOLDER_REGISTER];
  if (!number)
    canvas_label(canvas, x, y, STYLE_NOTE, holders[HOLDER_WARP].colour,
                 holder_name(arena, HOLDER_WARP, owner.numbers[HOLDER_WARP]));
  canvas_label(canvas, x, y + LINE, STYLE_NOTE, holders[HOLDER_REGISTER].colour,
               holder_name(arena, HOLDER_REGISTER, number));
  y += LINE + 4;
  canvas_box(canvas, (Box){x, y, places * STRIP_CELL - 3, height},
             shade(arena, distribution, HOLDER_REGISTER, number), "none");
  for (int place = 0; place < places; place++, x += STRIP_CELL) {
    int64_t lane = shown_at(place, lanes, STRIP_LANES);
    int middle = x + STRIP_CELL / 2 - 1;
    if (lane != GAP) packed_position(distribution, offset + lane, position);
    for (int axis = 0; axis < distribution->rank; axis++)
      canvas_label(canvas, middle, y + (axis + 1) * LINE - 2, STYLE_CELL, ink,
                   lane == GAP ? "…" : number_name(arena, position[axis]));
    if (lane == 0 || lane == lanes - 1)
      canvas_label(canvas, middle, y + height + 11, STYLE_TICK, faint, number_name(arena, offset + lane));
  }
  return x;
}

// The first warp's first registers, and the start of the next warp.
static void strip_draw(Canvas *canvas, const Figure *figure, int y) {
  const Distribution *distribution = figure->distribution;
  Arena *arena = canvas->body.arena;
  canvas_label(canvas, FIGURE_LEFT, y, STYLE_HEADING, ink, figure->memory);
  y += LINE + 2;
  for (int axis = 0; axis <= distribution->rank; axis++) {
    const char *name = axis == distribution->rank ? "offset"
                       : distribution->rank == 2  ? axis ? "column" : "row"
                                                  : string_format(arena, "axis %d", axis);
    canvas_label(canvas, FIGURE_LEFT, y + (axis + 2) * LINE + 2 + 2 * (axis == distribution->rank),
                 STYLE_NOTE, faint, name);
  }
  int64_t lanes = packed_run(distribution, HOLDER_REGISTER), warp = packed_run(distribution, HOLDER_WARP);
  int64_t tile = packed_run(distribution, HOLDER_WARP - 1);
  int64_t room = STRIP_CELLS / int_min(lanes, STRIP_LANES) * lanes, offset = 0;
  int x = FIGURE_LEFT + 50;
  for (; offset < int_min(warp, room); offset += lanes) x = register_draw(canvas, distribution, offset, x, y);
  if (offset < warp) x += 8 + canvas_label(canvas, x + 2, y + 2 * LINE + 4, STYLE_CODE, ink, "…");
  if (warp < tile) x = register_draw(canvas, distribution, warp, x, y);
  if (warp < tile && warp + lanes < tile) canvas_label(canvas, x + 2, y + 2 * LINE + 4, STYLE_CODE, ink, "…");
}

// ---- The figure

// Each factor has the colour of the panel that shows it.
static void name_draw(Canvas *canvas, const Distribution *distribution, int y) {
  Arena *arena = canvas->body.arena;
  int x = FIGURE_LEFT;
  for (const char *rest = distribution_name(arena, distribution); *rest;) {
    int length = *rest == ' ' ? 1 : (int)int_max(1, (int64_t)strcspn(rest, "[], "));
    const char *colour = ink;
    for (Holder holder = 0; holder < HOLDER_COUNT; holder++)
      if (strncmp(rest, holders[holder].keyword, strlen(holders[holder].keyword)) == 0)
        colour = holders[holder].colour;
    x += *rest == ' '
             ? 8
             : canvas_label(canvas, x, y, STYLE_CODE, colour, string_format(arena, "%.*s", length, rest));
    rest += length;
  }
}

void figure_draw_legend(Canvas *canvas) {
  static const char *const lines[] = {
      "A cell names who holds the elements at the grey positions. Outlined cells are enlarged to the right.",
      "In a distribution the outermost factor is first, and @n makes a factor count its holders in steps of "
      "n."};
  for (int i = 0, y = canvas->height + 4; i < COUNT_OF(lines); i++, y += LINE)
    canvas_label(canvas, FIGURE_LEFT, y, STYLE_NOTE, faint, lines[i]);
}

void figure_draw(Canvas *canvas, const Figure *figure) {
  int y = canvas->height;
  canvas_rule(canvas, y);
  canvas_label(canvas, FIGURE_LEFT, y + 22, STYLE_HEADING, ink, figure->title);
  name_draw(canvas, figure->distribution, y + 41);
  y += 68;
  int x = FIGURE_LEFT;
  for (Holder holder = 0; holder < HOLDER_COUNT; holder++) {
    if (holder) canvas_arrow(canvas, x - PANEL_GAP + 10, y - 4, PANEL_GAP - 20);
    x += panel_draw(canvas, figure->distribution, holder, x, y) + PANEL_GAP;
  }
  if (figure->memory) strip_draw(canvas, figure, canvas->height + 10);
}
