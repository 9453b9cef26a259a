"""How a prompt's positions are shown, and the lines of text between plots."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from demos.lab.views.plots import Plot
from engines.internal import Position

Parts = list[str | Plot]  # a view, from the top; a text is HTML

MAX_COLUMNS = 64


@dataclass(frozen=True)
class Layout:
    """How one prompt's positions are shown."""

    positions: Sequence[Position]
    slots: Sequence[str]  # the name of each run of rows
    pictures: Mapping[str, Sequence[str]]  # by slot: its pictures, as data URLs

    def text(self, index: int) -> str:
        position = self.positions[index]
        return position.text if position.span is None else f"{{{self.slots[position.span]}}}"

    def label(self, index: int) -> str:
        return quoted(self.text(index))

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


def headline(text: str) -> str:
    return f'<p class="headline">{escape(text)}</p>'


def caption(text: str) -> str:
    return f'<p class="caption">{escape(text)}</p>'


def invitation(text: str) -> str:
    """What a click does. A saved page hides it."""
    return f'<p class="caption live">{escape(text)}</p>'


def notice(text: str) -> str:
    return f'<p class="notice" role="status">{escape(text)}</p>'


def as_html(parts: Parts, source: str) -> str:
    return "".join(part if isinstance(part, str) else part.html(source) for part in parts)
