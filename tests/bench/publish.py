"""Publishes the benchmark's results. Usage: publish.py PAGE.md RESULTS.tsv...

Each family's table replaces what stands between its markers in the page. The chart beside the page is
then drawn from all of the page's tables, so it also shows the families that were not run.
"""

import html
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

import chart

END = "<!-- end of bench -->"
BLOCK = re.compile(rf"^<!-- bench (\w+) -->\n(.*?)^{END}$", re.MULTILINE | re.DOTALL)
MEAN, WORST = "geometric mean", "worst"


@dataclass
class Result:
    """One of tilec's kernels against the best peer, for one shape and number of threads."""

    ratio: float
    lower: float
    upper: float
    speed: str
    peer: str
    share_of_peak: float


@dataclass(frozen=True, order=True)
class Column:
    threads: int
    tuned: bool

    def __str__(self) -> str:
        return f"{self.threads} thread{'s' if self.threads > 1 else ''}{', tuned' if self.tuned else ''}"


@dataclass
class Family:
    name: str
    facts: dict[str, str] = field(default_factory=dict)
    rows: dict[str, dict[Column, Result]] = field(default_factory=dict)
    figures: list[list[str]] = field(default_factory=list)


def read_family(path: Path) -> Family:
    """Reads what results.c wrote."""
    family = Family(path.stem)
    for line in path.read_text(encoding="utf-8").splitlines():
        kind, *fields = line.split("\t")
        if kind in ("row", "tuned"):
            shape, threads, ratio, lower, upper, speed, peer, share = fields
            result = Result(float(ratio), float(lower), float(upper), speed, peer, float(share))
            family.rows.setdefault(shape, {})[Column(int(threads), kind == "tuned")] = result
        elif kind == "figure":
            family.figures.append(fields)
        else:
            family.facts[kind] = fields[0]
    return family


# ---- Tables


def as_text(text: str) -> str:
    return text.replace("<", "&lt;").replace("|", "\\|")


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(as_text(cell) for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def ratio_cell(result: Result | None) -> str:
    return f"{result.ratio:.2f} ({result.lower:.2f}–{result.upper:.2f})" if result else ""


def ratio_table(family: Family) -> str:
    columns = sorted({column for results in family.rows.values() for column in results})
    rows = []
    for shape, results in family.rows.items():
        speed = results[columns[0]].speed
        peers = dict.fromkeys(results[column].peer for column in columns if column in results)
        rows.append([shape, *(ratio_cell(results.get(c)) for c in columns), speed, "; ".join(peers)])
    # A shape with no tuning record counts with its untuned ratio.
    ratios = [
        [
            results.get(column, results[Column(column.threads, False)]).ratio
            for results in family.rows.values()
        ]
        for column in columns
    ]
    rows.append([MEAN, *(f"**{geometric_mean(values):.2f}**" for values in ratios), "", ""])
    rows.append([WORST, *(f"{min(values):.2f}" for values in ratios), "", ""])
    return table(["shape", *map(str, columns), f"speed on {columns[0]}", "best peer"], rows)


def peak_table(family: Family) -> str:
    shares = {
        shape: {column: result.share_of_peak for column, result in results.items()}
        for shape, results in family.rows.items()
        if any(result.share_of_peak for result in results.values())
    }
    columns = sorted({column for row in shares.values() for column in row})
    rows = [[shape, *(f"{row[c]:.2f}" if c in row else "" for c in columns)] for shape, row in shares.items()]
    return table(["share of the FMA peak", *map(str, columns)], rows) if rows else ""


def family_text(family: Family) -> str:
    flags = f" TILEFLAGS='{family.facts['flags']}'" if family.facts["flags"] else ""
    command = f"make bench FAMILIES={family.name}{flags}"
    parts = [as_text(f"{family.facts['heading']}.\nFrom `{command}` on {family.facts['processor']}.")]
    if family.rows:
        parts += [ratio_table(family), peak_table(family)]
    if family.figures:
        parts.append(table(["what", "figure"], family.figures))
    return "\n\n".join(part for part in parts if part)


def with_family(page: str, family: Family) -> str:
    """A family that has no markers yet gets a section at the end."""
    block = f"<!-- bench {family.name} -->\n{family_text(family)}\n\n{END}"
    for match in BLOCK.finditer(page):
        if match[1] == family.name:
            return page[: match.start()] + block + page[match.end() :]
    return f"{page}\n## {as_text(family.facts['heading'].split(', against ')[0])}\n\n{block}\n"


# ---- The chart


def read_panel(title: str, block: str) -> chart.Panel | None:
    """Reads the table of ratios back from a family's block."""
    found = re.search(r"^\| shape .*(\n\|.*)+", block, re.MULTILINE)
    if not found:
        return None
    header, _, *rows = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in found[0].split("\n"))
    panel = chart.Panel(title, [])
    for shape, *cells in rows:
        bars: dict[str, chart.Bar] = {}
        for name, cell in zip(header[1:], cells):
            column = re.fullmatch(r"(\w+ threads?)(, tuned)?", name)
            if column and cell and column[2]:
                bars[column[1]].tuned = float(cell.split()[0])
            elif column and cell:
                bars[column[1]] = chart.Bar(float(cell.split()[0]))
        if shape != WORST:
            panel.rows.append(chart.Row(html.unescape(shape), list(bars.values()), is_summary=shape == MEAN))
    return panel


def read_panels(page: str) -> list[chart.Panel]:
    """Each is named after the heading above its block."""
    panels = []
    for match in BLOCK.finditer(page):
        headings = re.findall(r"^#+ (.*)", page[: match.start()], re.MULTILINE)
        panels.append(read_panel(headings[-1] if headings else match[1], match[2]))
    return [panel for panel in panels if panel]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit("usage: publish.py PAGE.md RESULTS.tsv...")
    page_path, *result_paths = map(Path, sys.argv[1:])
    chart_path = page_path.with_suffix(".svg")
    try:
        page = page_path.read_text(encoding="utf-8")
        if len(BLOCK.findall(page)) != page.count("<!-- bench "):
            sys.exit(f"{page_path}: a family's marker has no '{END}' after it")
        for path in result_paths:
            page = with_family(page, read_family(path))
        picture = chart.draw(read_panels(page))
        page_path.write_text(page, encoding="utf-8")
        chart_path.write_text(picture, encoding="utf-8")
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    print(f"Wrote {page_path} and {chart_path}")


if __name__ == "__main__":
    main()
