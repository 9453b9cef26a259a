"""Reading order: a table is read across its rows, and prose in columns is read down them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import numpy as np

from engines.worker.backends.documents.ocr import Line

MIN_PROSE_WORDS = 5  # in a line of a column; a table's cells have fewer
MIN_COLUMN_ROWS = 3


@dataclass(frozen=True)
class _Placed:
    """A line on the page once its slant is taken out. In pixels."""

    line: Line
    left: float
    right: float
    middle: float
    height: float

    @property
    def is_prose(self) -> bool:
        return len(self.line.text.split()) >= MIN_PROSE_WORDS


Row = list[_Placed]


def reading_order(lines: Sequence[Line]) -> list[list[Line]]:
    """The rows of a page, each from left to right."""
    if not lines:
        return []
    return [[placed.line for placed in row] for row in _order(_level(lines))]


def _level(lines: Sequence[Line]) -> list[_Placed]:
    # Summing the top edges weighs each by its length, and long lines show the slant best.
    across, down = sum((line.quad[1] - line.quad[0] for line in lines), np.zeros(2))
    slant = math.atan2(down, across)
    rotation = np.array([[math.cos(slant), -math.sin(slant)], [math.sin(slant), math.cos(slant)]])
    placed = []
    for line in lines:
        x, y = (line.quad @ rotation).T
        height = math.dist(line.quad[0], line.quad[3])
        placed.append(_Placed(line, left=x.min(), right=x.max(), middle=y.mean(), height=height))
    return placed


def _order(lines: Sequence[_Placed]) -> list[Row]:
    rows = _rows(lines)
    gutter = _gutter(rows)
    if gutter is None:
        return rows
    ordered = []
    for crosses, group in groupby(rows, lambda row: any(line.left < gutter < line.right for line in row)):
        block = list(group)
        left = [line for row in block for line in row if line.right <= gutter]
        right = [line for row in block for line in row if line.left >= gutter]
        if not crosses and _is_column(left) and _is_column(right):
            ordered += _order(left) + _order(right)
        else:
            ordered += block
    return ordered


def _rows(lines: Sequence[_Placed]) -> list[Row]:
    rows: list[Row] = []
    for line in sorted(lines, key=lambda line: line.middle):
        if rows and _belongs(line, rows[-1]):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.left) for row in rows]


def _belongs(line: _Placed, row: Row) -> bool:
    """Whether a line is level with a row, and not under any line of it."""
    nearest = row[-1]
    if line.middle - nearest.middle > min(line.height, nearest.height) / 2:
        return False
    return all(min(line.right, other.right) - max(line.left, other.left) < line.height for other in row)


def _gutter(rows: Sequence[Row]) -> float | None:
    """The middle of the gap between the first two columns of prose, if the page has such columns."""
    pairs = [row[:2] for row in rows if len(row) > 1 and row[0].is_prose and row[1].is_prose]
    if len(pairs) < MIN_COLUMN_ROWS:
        return None
    start_of_second = median(second.left for _, second in pairs)
    ends_of_first = [first.right for first, _ in pairs if first.right < start_of_second]
    return (max(ends_of_first) + start_of_second) / 2 if ends_of_first else None


def _is_column(lines: Sequence[_Placed]) -> bool:
    return sum(line.is_prose for line in lines) >= max(MIN_COLUMN_ROWS, len(lines) / 2)
