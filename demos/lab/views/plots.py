"""Plots. Each is drawn once, as SVG, for the page and for its downloads, and carries its numbers for a CSV file."""

import base64
import csv
import io
import json
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

Table = Sequence[Sequence[object]]  # the first row names the columns

COLOURS = ("#14b8a6", "#f59e0b", "#6366f1", "#f43f5e", "#78716c")
# Pixels.
LETTER = 6.7  # of the monospaced font, at its size of 11
LINE = 18
CHART_WIDTH = 440
CHART_HEIGHT = 150
PICTURE_EDGE = 448
LONGEST_LABEL = 14  # letters
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    title: str
    size: tuple[float, float]
    shapes: str
    table: Table

    def html(self, source: str) -> str:
        """`source` names the model, its precision and its edits. Both downloads carry it."""
        width, height = self.size
        links = [
            download_link("SVG", f"{self.name}.svg", self._standalone(source).encode()),
            download_link("CSV", f"{self.name}.csv", self._csv(source)),
        ]
        style = f'style="min-width:{0.75 * width:.0f}px;max-width:{1.15 * width:.0f}px"'
        drawing = _svg(width, height, f'role="img" aria-label="{_xml(self.title)}" {style}', self.shapes)
        return (
            f'<figure data-plot="{self.name}"><figcaption><span>{_xml(self.title)}</span>{"".join(links)}</figcaption>'
            f'<div class="scrolls" tabindex="0">{drawing}</div></figure>'
        )

    def _standalone(self, source: str) -> str:
        width = max(self.size[0], CHART_WIDTH)
        lines = [line for text in (self.title, source) for line in textwrap.wrap(text, int(width / LETTER) - 1)]
        heading = "".join(_text(4, number * LINE, line, "start") for number, line in enumerate(lines))
        top = (len(lines) + 0.5) * LINE
        shapes = f'<rect width="100%" height="100%" fill="white"/>{heading}'
        shapes += f'<g transform="translate(0 {top})">{self.shapes}</g>'
        height = top + self.size[1]
        return _svg(width, height, f'width="{width:.0f}" height="{height:.0f}"', shapes)

    def _csv(self, source: str) -> bytes:
        heading, *rows = self.table
        text = io.StringIO()
        csv.writer(text).writerows([[*heading, "model"], *(map(_csv_cell, [*row, source]) for row in rows)])
        return text.getvalue().encode("utf-8-sig", errors="replace")  # without the mark, Excel misreads accents


@dataclass(frozen=True)
class Cell:
    """One square of a heat map."""

    heat: float  # from -1 to 1; NaN while it is not known
    text: str = ""
    tip: str = ""
    click: Mapping[str, object] = field(default_factory=dict)  # see `clickable`
    outlined: bool = False

    def svg(self, x: float, y: float, width: float, height: float, colour: str = COLOURS[0]) -> str:
        if math.isnan(self.heat):
            return ""
        fill = f'fill="{colour if self.heat >= 0 else COLOURS[1]}" fill-opacity="{shade(self.heat):.2f}"'
        outline = ' stroke="currentColor"' if self.outlined else ""
        box = f'<rect x="{x:.1f}" y="{y:.1f}" width="{width - 1:.1f}" height="{height - 1:.1f}" {fill}{outline}/>'
        label = self.text and _text(x + width / 2, y + (height - LINE) / 2, _short(self.text, int(width / LETTER)))
        return f"<g{clickable(self.click)}><title>{_xml(self.tip)}</title>{box}{label}</g>"


def shade(heat: float) -> float:
    """An opacity under which text can still be read."""
    return 0.04 + 0.71 * min(1, abs(heat))


def clickable(click: Mapping[str, object]) -> str:
    """The attribute by which a click sets these fields of the form, in assets/js/lab/main.js."""
    return f' data-set="{escape(json.dumps(click))}"' if click else ""


def download_link(label: str, name: str, data: bytes) -> str:
    """It holds the file itself, and so works in a saved page too."""
    address = f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
    return f'<a download="{escape(name)}" href="{address}">{escape(label)}</a>'


def heat_map(
    name: str, title: str, corner: str, columns: Sequence[str], rows: Mapping[str, Sequence[Cell]], table: Table
) -> Plot:
    """`rows` go by their labels, from the top. The labels stand at both sides, since a wide map scrolls."""
    margin = LETTER * max(map(len, [corner, *rows])) + 8
    height = LINE if any(cell.text for cells in rows.values() for cell in cells) or len(rows) < 20 else 13
    shapes = [_text(margin - 4, 0, corner, "end")]
    x = margin
    for number, label in enumerate(columns):
        cells = [row[number] for row in rows.values()]
        letters = min(LONGEST_LABEL, max(4, len(label), *(len(cell.text) for cell in cells)))
        width = letters * LETTER + 6
        shapes.append(_text(x + width / 2, 0, _short(label, letters)))
        shapes += [cell.svg(x, LINE + row * height, width, height) for row, cell in enumerate(cells)]
        x += width
    is_wide = x > 1.5 * CHART_WIDTH
    for row, label in enumerate(rows):
        y = LINE + row * height + (height - LINE) / 2
        shapes += [_text(margin - 4, y, label, "end"), _text(x + 4, y, label, "start") * is_wide]
    return Plot(name, title, (x + margin * is_wide, LINE + len(rows) * height), "".join(shapes), table)


def overlay(name: str, title: str, pictures: Sequence[str], cells: Sequence[Cell], table: Table) -> Plot:
    """The patches run left to right, then down. Several pictures show through each other."""
    side = math.isqrt(len(cells))
    edge = PICTURE_EDGE / side
    images = "".join(
        f'<image href="{url}" width="{PICTURE_EDGE}" height="{PICTURE_EDGE}" opacity="{1 / number:.2f}"/>'
        for number, url in enumerate(pictures, 1)
    )
    grid = "".join(cell.svg(n % side * edge, n // side * edge, edge, edge, COLOURS[3]) for n, cell in enumerate(cells))
    legible = "<style>.over text { fill: white; stroke: black; stroke-width: 2.5px; paint-order: stroke }</style>"
    return Plot(name, title, (PICTURE_EDGE, PICTURE_EDGE), f'{legible}{images}<g class="over">{grid}</g>', table)


def line_chart(
    name: str,
    title: str,
    axes: tuple[str, str],
    lines: Mapping[str, Sequence[tuple[float, float]]],
    corner: tuple[float, float],
) -> Plot:
    """The points lie between the origin and `corner`. Heights are shown as percentages."""
    right, top = corner
    shapes = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        y = (1 - share) * CHART_HEIGHT
        tick = share * right if right == 1 else round(share * right)
        shapes += [
            f'<line x2="{CHART_WIDTH}" y1="{y}" y2="{y}" stroke="currentColor" stroke-opacity="0.2"/>',
            _text(-6, y - LINE / 2, f"{100 * share * top:.3g}%", "end"),
            _text(tick / right * CHART_WIDTH, CHART_HEIGHT, f"{tick:g}"),
        ]
    shapes.append(_text(CHART_WIDTH, CHART_HEIGHT + LINE, axes[0], "end"))
    for number, ((label, points), colour) in enumerate(zip(lines.items(), COLOURS, strict=False), 1):
        corners = " ".join(f"{x / right * CHART_WIDTH:.1f},{(1 - y / top) * CHART_HEIGHT:.1f}" for x, y in points)
        y = CHART_HEIGHT + number * LINE
        shapes += [
            f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="2.5" stroke-linejoin="round"/>',
            f'<rect y="{y + 4}" width="10" height="10" fill="{colour}"/>{_text(16, y, label, "start")}',
        ]
    table = [("line", *axes), *((label, *point) for label, points in lines.items() for point in points)]
    size = (CHART_WIDTH + 64, CHART_HEIGHT + (len(lines) + 2) * LINE)
    return Plot(name, title, size, f'<g transform="translate(50 10)">{"".join(shapes)}</g>', table)


def bar_chart(name: str, title: str, groups: Sequence[Sequence[tuple[str, float]]], table: Table) -> Plot:
    """Each group is a column of labelled probabilities."""
    left, length, width = LONGEST_LABEL * LETTER, 130, 280
    shapes = []
    for column, bars in enumerate(groups):
        x = column * width + left
        for row, (label, chance) in enumerate(bars):
            y = row * LINE
            shapes += [
                _text(x - 6, y, _short(label, LONGEST_LABEL - 1), "end"),
                f'<rect x="{x}" y="{y + 3}" width="{chance * length:.1f}" height="12" fill="{COLOURS[column]}"/>',
                _text(x + chance * length + 6, y, f"{chance:.1%}", "start"),
            ]
    return Plot(name, title, (len(groups) * width, max(1, *map(len, groups)) * LINE), "".join(shapes), table)


def _svg(width: float, height: float, attributes: str, shapes: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" {attributes} '
        f'font-family="monospace" font-size="11" fill="currentColor">{shapes}</svg>'
    )


def _text(x: float, top: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{top + 12.5:.1f}" text-anchor="{anchor}">{_xml(text)}</text>'


def _short(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _xml(text: str) -> str:
    return escape(_NOT_IN_XML.sub("\ufffd", text))


def _csv_cell(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula. An apostrophe keeps it a text."""
    if isinstance(value, str):
        return f"'{value}" if re.match(r"[\t\r]|\s*[-+=@＝＋－＠]", value) else value
    return f"{value:.6g}" if isinstance(value, float) else value
