// The image uses only what every viewer draws alike. All its text is monospaced, so that widths are known.
#include "driver/picture/canvas.h"

#include "support/diagnostic.h"
#include "support/integers.h"

enum { MARGIN = 16 };

typedef enum { ANCHOR_START, ANCHOR_MIDDLE, ANCHOR_END } Anchor;

static const struct {
  int size;
  Anchor anchor;
  bool is_bold;
} styles[] = {
    [STYLE_TITLE] = {17, ANCHOR_START, true},  [STYLE_HEADING] = {13, ANCHOR_START, true},
    [STYLE_NOTE] = {11, ANCHOR_START, false},  [STYLE_CODE] = {13, ANCHOR_START, false},
    [STYLE_CELL] = {11, ANCHOR_MIDDLE, false}, [STYLE_TICK] = {9, ANCHOR_MIDDLE, false},
    [STYLE_ROW_TICK] = {9, ANCHOR_END, false},
};

static void canvas_reach(Canvas *canvas, int x, int y) {
  canvas->width = (int)int_max(canvas->width, x + MARGIN);
  canvas->height = (int)int_max(canvas->height, y + MARGIN);
}

int canvas_label(Canvas *canvas, int x, int y, Style style, const char *colour, const char *label) {
  static const char *const anchors[] = {"", " text-anchor=\"middle\"", " text-anchor=\"end\""};
  Text *body = &canvas->body;
  text_print(body, "<text x=\"%d\" y=\"%d\" font-size=\"%d\" fill=\"%s\"%s%s>", x, y, styles[style].size,
             colour, anchors[styles[style].anchor], styles[style].is_bold ? " font-weight=\"bold\"" : "");
  int characters = 0;
  for (const char *c = string_visible(body->arena, label); *c; c++) {
    bool is_markup = *c == '<' || *c == '>' || *c == '&';
    text_print(body, is_markup ? "&#%d;" : "%c", *c);
    characters += ((unsigned char)*c & 0xC0) != 0x80;
  }
  text_print(body, "</text>\n");
  int width = (characters * styles[style].size * 61 + 50) / 100;
  canvas_reach(canvas, x + width * (ANCHOR_END - (int)styles[style].anchor) / 2, y);
  return width;
}

void canvas_box(Canvas *canvas, Box box, const char *fill, const char *outline) {
  text_print(&canvas->body,
             "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\" stroke=\"%s\"/>\n", box.x, box.y,
             box.width, box.height, fill, outline);
  canvas_reach(canvas, box.x + box.width, box.y + box.height);
}

void canvas_arrow(Canvas *canvas, int x, int y, int length) {
  text_print(&canvas->body, "<path d=\"M%d %dh%dm-5 -4l5 4l-5 4\" fill=\"none\" stroke=\"#555\"/>\n", x, y,
             length);
}

void canvas_rule(Canvas *canvas, int y) {
  text_print(&canvas->body, "<rect y=\"%d\" width=\"100%%\" height=\"1\" fill=\"#ccc\"/>\n", y);
}

void canvas_print(Text *text, const Canvas *canvas) {
  text_print(text,
             "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
             "font-family=\"DejaVu Sans Mono, Menlo, monospace\">\n"
             "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s</svg>\n",
             canvas->width, canvas->height, canvas->width, canvas->height, text_string(&canvas->body));
}
