"""Draws ratios as an SVG chart.

Bars grow both ways from 1 on a logarithmic scale, so a loss is as long as the win that would undo it. One
that runs off the scale ends in a point, and every bar has its figure beside it.
"""

import math
from dataclasses import dataclass
from xml.sax.saxutils import escape

LIMIT = 2.0  # the scale runs from its inverse to it
TICKS = (0.5, 0.67, 0.8, 1, 1.25, 1.5, 2)
COLUMNS = ("one thread", "all threads")
LABEL_WIDTH, HALF_WIDTH, FIGURE_WIDTH, ROW_HEIGHT, BAR_HEIGHT, MARGIN = 200, 120, 84, 16, 10, 16
COLUMN_WIDTH = 2 * HALF_WIDTH + FIGURE_WIDTH + MARGIN
WIDTH = LABEL_WIDTH + len(COLUMNS) * COLUMN_WIDTH + MARGIN
WIN, LOSS, INK, FAINT, GRID = "#2166ac", "#c2410c", "#1f2328", "#656d76", "#e4e7eb"


@dataclass
class Bar:
    ratio: float
    tuned: float | None = None


@dataclass
class Row:
    label: str
    bars: list[Bar]  # one for each of COLUMNS
    is_summary: bool = False


@dataclass
class Panel:
    title: str
    rows: list[Row]


def position(column: int, ratio: float) -> float:
    middle = LABEL_WIDTH + column * COLUMN_WIDTH + MARGIN + HALF_WIDTH
    return round(middle + HALF_WIDTH * math.log(min(max(ratio, 1 / LIMIT), LIMIT), LIMIT), 1)


def colour(ratio: float) -> str:
    return WIN if ratio >= 1 else LOSS


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = INK, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}" fill="{fill}"{weight}>{escape(words)}</text>'


def diamond(x: float, y: float) -> str:
    return f'<path d="M{x} {y - 5}l5 5-5 5-5-5z" fill="white" stroke="{INK}" stroke-width="1.3"/>'


def draw_bar(column: int, y: int, bar: Bar, bold: bool) -> list[str]:
    start, end = position(column, 1), position(column, bar.ratio)
    tip = end + (6 if bar.ratio > LIMIT else -6 if bar.ratio < 1 / LIMIT else 0)
    top, bottom = y - BAR_HEIGHT // 2, y + BAR_HEIGHT // 2
    figure = position(column, LIMIT) + 44
    shapes = [
        f'<path d="M{start} {top}H{end}L{tip} {y}L{end} {bottom}H{start}z" fill="{colour(bar.ratio)}"/>',
        text(figure, y, f"{bar.ratio:.2f}", "end", colour(bar.ratio), bold),
    ]
    if bar.tuned is not None:
        shapes.append(diamond(position(column, bar.tuned), y))
        shapes.append(text(figure + 40, y, f"({bar.tuned:.2f})", "end", colour(bar.tuned), bold))
    return shapes


def draw_panel(panel: Panel, top: int) -> list[str]:
    first, bottom = top + ROW_HEIGHT // 2, top + ROW_HEIGHT * len(panel.rows) + ROW_HEIGHT // 2
    shapes = [text(MARGIN, top, panel.title, bold=True)]
    for column in range(len(COLUMNS)):
        for tick in TICKS:
            x = position(column, tick)
            shapes.append(f'<path d="M{x} {first}V{bottom}" stroke="{FAINT if tick == 1 else GRID}"/>')
            shapes.append(text(x, top, f"{tick:g}", "middle", FAINT))
    for number, row in enumerate(panel.rows, 1):
        y = top + ROW_HEIGHT * number
        shapes.append(text(LABEL_WIDTH, y, row.label, "end", bold=row.is_summary))
        for column, bar in enumerate(row.bars):
            shapes += draw_bar(column, y, bar, row.is_summary)
    return shapes


def draw(panels: list[Panel]) -> str:
    title = "The best peer's time over tilec's"
    shapes = [text(MARGIN, 20, title, bold=True)]
    for x, fill, words in ((300, LOSS, "tilec is slower"), (430, WIN, "tilec is faster")):
        shapes += [f'<path d="M{x} 15h14v10h-14z" fill="{fill}"/>', text(x + 20, 20, words)]
    if any(bar.tuned for panel in panels for row in panel.rows for bar in row.bars):
        shapes += [diamond(567, 20), text(580, 20, "tuned for the shape (in brackets)")]
    shapes += [text(position(i, 1), 48, name, "middle", bold=True) for i, name in enumerate(COLUMNS)]
    top = 70
    for panel in panels:
        shapes += draw_panel(panel, top)
        top += ROW_HEIGHT * (len(panel.rows) + 2)
    size = f'viewBox="0 0 {WIDTH} {top}" width="{WIDTH}"'
    font = 'font-family="Helvetica, Arial, sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    ground = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, f"<title>{title}</title>", ground, *shapes, "</svg>\n"])
