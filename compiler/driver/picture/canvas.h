// An SVG image that grows to hold what is drawn on it. Coordinates are pixels from the top left.
#pragma once

#include "support/text.h"

// Start with `Canvas canvas = {.body = {.arena = arena}}`.
typedef struct Canvas {
  Text body;
  int width, height;
} Canvas;

typedef struct Box {
  int x, y, width, height;
} Box;

typedef enum {
  STYLE_TITLE,
  STYLE_HEADING,
  STYLE_NOTE,
  STYLE_CODE,
  STYLE_CELL,
  STYLE_TICK,
  STYLE_ROW_TICK
} Style;

// Labels may be any bytes, and stay text. `y` is their baseline. Returns the label's width, about.
int canvas_label(Canvas *canvas, int x, int y, Style style, const char *colour, const char *label);
void canvas_box(Canvas *canvas, Box box, const char *fill, const char *outline);
void canvas_arrow(Canvas *canvas, int x, int y, int length); // to the right
void canvas_rule(Canvas *canvas, int y);                     // across the whole image

void canvas_print(Text *text, const Canvas *canvas);
