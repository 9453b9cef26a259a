"""Heat maps, line charts and pictures with a grid over them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from engines.internal import Position

COLOURS = ("var(--color-accent)", "#f59e0b", "#6366f1", "#f43f5e", "#78716c")
# A line chart's plotting area.
WIDTH = 440
HEIGHT = 160
MAX_COLUMNS = 64


@dataclass(frozen=True)
class Cell:
    """One square of a heat map."""

    heat: float  # from -1 to 1; NaN while it is not known
    text: str = ""
    tip: str = ""
    action: str = ""  # what a click sets, as `field=value`

    def html(self, tag: str) -> str:
        if math.isnan(self.heat):
            return f"<{tag}></{tag}>"
        kind = ' class="against"' if self.heat < 0 else ""
        action = f' data-set="{escape(self.action)}"' if self.action else ""
        style = f"--heat:{min(1, abs(self.heat)):.2f}"
        return f'<{tag}{kind} style="{style}" title="{escape(self.tip)}"{action}>{escape(self.text)}</{tag}>'


@dataclass(frozen=True)
class Layout:
    """How one prompt's positions are shown."""

    positions: Sequence[Position]
    slots: Sequence[str]  # the name of each run of rows
    pictures: Mapping[str, Sequence[str]]  # by slot: its pictures, as data URLs

    def label(self, index: int) -> str:
        position = self.positions[index]
        return quoted(position.text) if position.span is None else f"{{{self.slots[position.span]}}}"

    def patches(self) -> list[tuple[str, list[int]]]:
        """Each slot whose rows are a square of a picture's patches, and their positions."""
        runs = [
            (slot, [index for index, position in enumerate(self.positions) if position.span == span])
            for span, slot in enumerate(self.slots)
        ]
        return [(slot, run) for slot, run in runs if self.pictures.get(slot) and math.sqrt(len(run)).is_integer()]

    def columns(self) -> list[int]:
        """The positions that get a column: not those that are drawn over a picture."""
        drawn = {index for _, run in self.patches() for index in run}
        return [index for index in range(len(self.positions)) if index not in drawn][-MAX_COLUMNS:]

    def left_out(self) -> str:
        hidden = len(self.positions) - len(self.columns()) - sum(len(run) for _, run in self.patches())
        return (
            caption(f"The first {hidden} positions are not drawn. The Python below gives them all.") if hidden else ""
        )


def quoted(token: str) -> str:
    """With its spaces and line breaks visible."""
    return token.replace(" ", "␣").replace("\n", "↵").replace("\t", "⇥") or "∅"


def caption(text: str) -> str:
    return f'<p class="caption">{escape(text)}</p>'


def headline(text: str) -> str:
    return f'<p class="headline">{escape(text)}</p>'


def heat_map(corner: str, columns: Iterable[str], rows: Mapping[int, Iterable[Cell]], *, slim: bool = False) -> str:
    """`rows` go by their numbers, from the top."""
    head = "".join(f'<th scope="col">{escape(label)}</th>' for label in columns)
    body = "".join(
        f'<tr><th scope="row">{number}</th>{"".join(cell.html("td") for cell in cells)}</tr>'
        for number, cells in rows.items()
    )
    kind = "heat slim" if slim else "heat"
    return f'<div class="{kind}" tabindex="0"><table><tr><th>{corner}</th>{head}</tr>{body}</table></div>'


def overlay(pictures: Sequence[str], cells: Sequence[Cell]) -> str:
    """The patches run left to right, then down. Several pictures show through each other."""
    images = "".join(
        f'<img src="{url}" alt="" style="opacity:{1 / number:.2f}">' for number, url in enumerate(pictures, 1)
    )
    grid = "".join(cell.html("span") for cell in cells)
    return f'<div class="overlay" style="--side:{math.isqrt(len(cells))}">{images}<div>{grid}</div></div>'


def line_chart(title: str, lines: Mapping[str, Sequence[tuple[float, float]]], right: float) -> str:
    """Each line's points are (x from 0 to `right`, a probability)."""
    shapes = [_axes(right)]
    legend = []
    for (name, points), colour in zip(lines.items(), COLOURS, strict=False):
        corners = " ".join(f"{x / right * WIDTH:.1f},{(1 - y) * HEIGHT:.1f}" for x, y in points)
        shapes.append(f'<polyline points="{corners}" style="stroke: {colour}"/>')
        legend.append(f'<span style="border-color: {colour}">{escape(name)}</span>')
    return (
        f'<figure class="sweep">{caption(title)}'
        f'<svg viewBox="-42 -8 {WIDTH + 54} {HEIGHT + 30}" role="img">{"".join(shapes)}</svg>'
        f"<figcaption>{''.join(legend)}</figcaption></figure>"
    )


def _axes(right: float) -> str:
    return "".join(
        f'<line x2="{WIDTH}" y1="{share * HEIGHT}" y2="{share * HEIGHT}"/>'
        f'<text x="-6" y="{share * HEIGHT + 4}" text-anchor="end">{1 - share:.0%}</text>'
        f'<text x="{share * WIDTH}" y="{HEIGHT + 18}" text-anchor="middle">{share * right:g}</text>'
        for share in (0, 0.25, 0.5, 0.75, 1)
    )
