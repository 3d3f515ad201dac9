// The picture of one distribution.
#pragma once

#include "driver/picture/canvas.h"
#include "ir/distribution.h"

enum { FIGURE_LEFT = 16 };

typedef struct Figure {
  const char *title;
  const Distribution *distribution;
  const char *memory; // where the tile lies in the distribution's order; null if nowhere
} Figure;

// Each draws below all that the canvas has.
void figure_draw_legend(Canvas *canvas);
void figure_draw(Canvas *canvas, const Figure *figure);
