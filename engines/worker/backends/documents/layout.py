"""Reading order: a table is read across its rows, and prose in columns is read down them.

It serves a PDF's own text and OCR alike, since both give runs of print at places on a page.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from engines.worker.backends.documents.notation import is_right_to_left

MIN_COLUMN_LINES = 3
MIN_PROSE_CHARS = 12  # in a line of a column
MIN_WORDY_CHARS = 30  # in a line that is too long to be a label or a value
MIN_RUN_ON = 0.3  # the share of a column's lines whose sentence goes on in the next
MAX_GUTTERS = 4  # that are tried on one stretch of a page
MAX_NEIGHBOURS = 50  # of a row, that a run is compared with
MAX_DEPTH = 8  # of columns within columns
WIDE_SPACE = 1.5  # line heights of white between two rows, which may end a column
UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff\uac00-\ud7af]")  # scripts that say much in few characters


@dataclass(frozen=True, slots=True)
class TextRun:
    """Print with no wide gap in it. The page is upright, and `top` is less than `bottom`."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    order: int = 0  # in which a PDF draws it; 0 where that is not known
    lines: int = 1  # more in a table's cell

    @property
    def height(self) -> float:
        """Of one line."""
        return (self.bottom - self.top) / self.lines

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def joined(self, other: "TextRun") -> "TextRun":
        """With the run that is read after it."""
        left, top = min(self.left, other.left), min(self.top, other.top)
        right, bottom = max(self.right, other.right), max(self.bottom, other.bottom)
        is_broken_word = self.text[-2:-1].isalpha() and self.text.endswith("-") and other.top > self.middle
        return TextRun(
            self.text + " " * (not is_broken_word) + other.text, left, top, right, bottom, self.order, self.lines
        )


Row = list[TextRun]  # from left to right


def reading_order(runs: Sequence[TextRun], depth: int = 0) -> list[list[Row]]:
    """The page as blocks, such as a heading or a column, each with its rows."""
    rows = _rows(runs)
    for gutter in _gutters(rows) if depth < MAX_DEPTH else ():
        stretches = list(_stretches(rows, gutter))
        if not any(is_columns for is_columns, _ in stretches):
            continue
        parts = []
        for is_columns, stretch in stretches:
            if is_columns:
                parts += [side for band in _bands(stretch) for side in _sides_in_order(band, gutter)]
            else:
                parts.append([run for row in stretch for run in row])
        return [block for part in parts for block in reading_order(part, depth + 1)]
    return [rows] if rows else []


def _rows(runs: Sequence[TextRun]) -> list[Row]:
    rows: list[Row] = []
    for run in sorted(runs, key=lambda run: run.middle):
        if rows and _belongs(run, rows[-1]):
            rows[-1].append(run)
        else:
            rows.append([run])
    return [sorted(row, key=lambda run: run.left) for row in rows]


def _belongs(run: TextRun, row: Row) -> bool:
    """Whether a run is level with a row, and not under any run of it."""
    nearest = row[-1]
    height = min(run.height, nearest.height)
    if run.middle - nearest.middle > height / 2:
        return False
    lower = (other for other in row[-MAX_NEIGHBOURS:] if run.middle - other.middle > height / 4)
    return all(min(run.right, other.right) - max(run.left, other.left) < height for other in lower)


def _gutters(rows: Sequence[Row]) -> list[float]:
    """Places just before an edge at which long lines begin, or just after one at which they end."""
    edges: Counter[float] = Counter()
    for row in rows:
        for before, after in pairwise(row):
            step = min(before.height, after.height) / 2 or 1
            if len(after.text) >= MIN_PROSE_CHARS and not is_right_to_left(after.text):
                edges[round(after.left - step)] += 1
            if len(before.text) >= MIN_PROSE_CHARS:
                edges[round(before.right + step)] += 1
    # Scans are uneven, so a place is judged by the rows that it parts, and not by those that suggested it.
    gaps = [(before.right, after.left) for row in rows for before, after in pairwise(row)]
    places = [place for place, _ in edges.most_common(4 * MAX_GUTTERS)]
    parted = {frozenset(gap for gap in gaps if gap[0] <= place <= gap[1]): place for place in reversed(places)}
    return [parted[key] for key in sorted(parted, key=len, reverse=True)[:MAX_GUTTERS] if key]


def _stretches(rows: Sequence[Row], gutter: float) -> Iterator[tuple[bool, list[Row]]]:
    """The rows in stretches, each with whether it is set in columns."""
    for crosses, group in groupby(rows, lambda row: any(run.left < gutter < run.right for run in row)):
        stretch = list(group)
        pieces = [] if crosses else _parted_by_space(stretch)
        # A running head or a table may lie above or below the columns, and leave their gutter free.
        sides = (_sides(piece, gutter) for piece in pieces)
        with_prose = [at for at, both in enumerate(sides) if any(map(_is_prose, both)) or all(map(_is_wordy, both))]
        if not with_prose:
            yield False, stretch
            continue
        start = sum(map(len, pieces[: with_prose[0]]))
        end = sum(map(len, pieces[: with_prose[-1] + 1]))
        yield False, stretch[:start]
        yield _are_columns(*_sides(stretch[start:end], gutter)), stretch[start:end]
        yield False, stretch[end:]


def _parted_by_space(rows: list[Row]) -> list[list[Row]]:
    pieces = [[rows[0]]]
    for above, row in pairwise(rows):
        if min(run.top for run in row) - max(run.bottom for run in above) > WIDE_SPACE * row[0].height:
            pieces.append([])
        pieces[-1].append(row)
    return pieces


def _sides(rows: Sequence[Row], gutter: float) -> tuple[list[TextRun], list[TextRun]]:
    runs = [run for row in rows for run in row]
    return [run for run in runs if run.left < gutter], [run for run in runs if run.left >= gutter]


def _sides_in_order(rows: Sequence[Row], gutter: float) -> list[list[TextRun]]:
    left, right = _sides(rows, gutter)
    return [right, left] if is_right_to_left("".join(run.text for run in left + right)) else [left, right]


def _are_columns(left: list[TextRun], right: list[TextRun]) -> bool:
    """Prose on both sides settles it. Otherwise they must have been drawn apart, and not be labels and values."""
    if not left or not right:
        return False
    if _is_prose(left) and _is_prose(right):
        return True
    drawn = sorted((run.order, side) for side, runs in enumerate((left, right)) for run in runs if run.order)
    changes_of_side = sum(before[1] != after[1] for before, after in pairwise(drawn))
    if not 0 < changes_of_side <= max(2, min(len(left), len(right)) / 5):
        return False
    fewer, more = sorted((left, right), key=len)
    baselines = {round(run.bottom) + offset for run in more for offset in (-1, 0, 1)}
    aligned = sum(round(run.bottom) in baselines for run in fewer) / len(fewer)
    return aligned < 0.7 or (_is_wordy(left) and _is_wordy(right))


def _is_wordy(runs: list[TextRun]) -> bool:
    return sum(len(run.text) >= MIN_WORDY_CHARS for run in runs) >= max(MIN_COLUMN_LINES, len(runs) / 4)


def _is_prose(runs: list[TextRun]) -> bool:
    """Whether sentences run on from line to line, as they do not from one row of a table to the next."""
    rows = _rows(runs)
    if len(rows) < MIN_COLUMN_LINES:
        return False
    return sum(_runs_on(above, below) for above, below in pairwise(rows)) >= max(2, MIN_RUN_ON * len(rows))


def _runs_on(above: Row, below: Row) -> bool:
    line = max(above, key=lambda run: len(run.text))
    following = next((run for run in below if run.right > line.left), None)
    if following is None or following.top - line.bottom > 1.2 * line.height:
        return False
    is_long = len(line.text) + len(UNSPACED.findall(line.text)) >= MIN_PROSE_CHARS
    has_words = " " in line.text or bool(UNSPACED.search(line.text))
    first = following.text[0]
    return is_long and has_words and line.text[-1] not in ".:?!。" and first.isalpha() and not first.isupper()


def _bands(rows: list[Row]) -> list[list[Row]]:
    """A table of long cells looks like columns, but it is drawn cell by cell, a whole band before the next."""
    drawn_until = list(accumulate((max(run.order for run in row) for row in rows), max))
    drawn_from = list(accumulate((min(run.order for run in row) for row in reversed(rows)), min))[::-1]
    starts = [0, *(at for at in range(1, len(rows)) if drawn_until[at - 1] < drawn_from[at])]
    bands = [rows[start:end] for start, end in pairwise([*starts, len(rows)])]
    is_row_by_row = sum(len(band) == 1 for band in bands) > len(rows) / 2
    return [rows] if is_row_by_row else bands
