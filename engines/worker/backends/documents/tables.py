"""Rows of print as lines of text. Where the runs of several rows stand in columns, each keeps its column."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

from engines.worker.backends.documents.layout import Row, TextRun, reading_order
from engines.worker.backends.documents.notation import is_right_to_left, table_row

WORD_GAP = 0.6  # line heights. Runs that are closer are one cell.
ROW_GAP = 2.5  # line heights of white that end a table
MIN_FILLED = 0.3  # the share of a table's cells that hold something
MAX_SPANNING = 0.25  # the share of a table's runs that reach over several columns
MAX_COLUMNS = 100
MAX_HEADING_ROWS = 3
MAX_SHORT_CELL = 2  # lines
MAX_CELL_LINES = 20
MARKER = re.compile(r"[^\w\s]|\(?\w{1,2}\)")  # a bullet, a tick, a currency sign or "(a)"


@dataclass
class _Column:
    left: float
    right: float
    cells: dict[int, str]  # by row

    def overlaps(self, run: TextRun) -> bool:
        slack = run.height / 5
        return run.left + slack < self.right and run.right - slack > self.left


def as_text(runs: Sequence[TextRun]) -> str:
    return "\n".join(line for block in reading_order(runs) for line in as_lines(block))


def as_lines(rows: Sequence[Row]) -> list[str]:
    lines = []
    for group in _groups(_with_tall_cells([_cells(row) for row in rows])):
        grid = _grid(group) or [[run.text for run in row] for row in group]
        is_table = len(group) > 1 and _is_table(grid)
        for cells in _with_wrapped_lines_joined(grid) if is_table else grid:
            if is_right_to_left("".join(map("".join, grid)) if is_table else "".join(cells)):
                cells = cells[::-1]
            lines.append(table_row(cells) if is_table else " ".join(filter(None, cells)))
    return lines


def _is_table(grid: list[list[str]]) -> bool:
    """A label and its value need no bars between them. A figure with nothing before it does."""
    if len({len(cells) for cells in grid}) > 1:
        return False
    return len(grid[0]) > 2 or any(not cells[0] and not re.search(r"[^\W\d]", cells[-1]) for cells in grid)


def _cells(row: Row) -> Row:
    groups = [[row[0]]]
    for before, run in pairwise(row):
        is_marked = MARKER.fullmatch(before.text) and not MARKER.fullmatch(run.text) and before.text not in "-–—"
        if run.left - before.right < (2 if is_marked else WORD_GAP) * min(before.height, run.height):
            groups[-1].append(run)
        else:
            groups.append([run])
    return [reduce(TextRun.joined, runs[::-1] if is_right_to_left(runs[0].text) else runs) for runs in groups]


def _with_tall_cells(rows: list[Row]) -> list[Row]:
    """Word processors draw a table cell by cell, which tells the lines of one cell from the rows of the table."""
    row_of = {run: number for number, row in enumerate(rows) for run in row}
    tall: dict[int, list[Row]] = {}  # by the row in which they begin
    taken: set[TextRun] = set()
    for cells in filter(_is_tall_row, _as_drawn(run for run in row_of if run.order)):
        own = {line for cell in cells for line in cell}
        first, last = min(map(row_of.__getitem__, own)), max(map(row_of.__getitem__, own))
        joined = [replace(reduce(TextRun.joined, cell), lines=len(cell)) for cell in cells]
        # A value that was printed over the table later must stay in the line of its label.
        others = (run for row in rows[first : last + 1] for run in row if run not in own and run not in taken)
        if all(any(run.left < cell.right and run.right > cell.left for cell in joined) for run in others):
            tall.setdefault(first, []).append(joined)
            taken |= own
    rest = ([run for run in row if run not in taken] for row in rows)
    return [row for number, own_row in enumerate(rest) for row in [*tall.get(number, ()), own_row] if row]


def _as_drawn(runs: Iterable[TextRun]) -> list[list[list[TextRun]]]:
    """Rows of cells of lines: drawing goes down a cell, then to the right, and then back to the left."""
    rows: list[list[list[TextRun]]] = []
    for run in sorted(runs, key=lambda run: run.order):
        cell = rows[-1][-1] if rows else []
        if cell and _is_next_line(cell[-1], run):
            cell.append(run)
        elif cell and all(run.left >= line.right for line in cell) and run.top < cell[-1].bottom + run.height:
            rows[-1].append([run])
        else:
            rows.append([[run]])
    return rows


def _is_next_line(above: TextRun, run: TextRun) -> bool:
    shifts = (run.left - above.left, run.right - above.right, (run.left + run.right - above.left - above.right) / 2)
    return min(map(abs, shifts)) < 2 * run.height and run.height / 2 < run.top - above.top < 2 * run.height


def _is_tall_row(cells: list[list[TextRun]]) -> bool:
    """A table that is drawn column by column looks the same, but the lines of its columns are not wrapped text."""
    heights = [len(cell) for cell in cells]
    if min(heights) > MAX_SHORT_CELL or not min(heights) < max(heights) <= MAX_CELL_LINES:
        return False
    ends = [cell[0].left for cell in cells[1:]] + [max(line.right for line in cells[-1])]
    return all(_is_wrapped(cell, end) for cell, end in zip(cells, ends, strict=True))


def _is_wrapped(lines: list[TextRun], end: float) -> bool:
    """Whether most lines go on in the next, or leave no room for its first word. The next cell begins at `end`."""
    if sum(not any(map(str.isalpha, line.text)) for line in lines) > 1:  # figures under each other
        return False
    wrapped = 0
    for line, following in pairwise(lines):
        word = (following.right - following.left) * (len(following.text.split()[0]) + 1) / len(following.text)
        goes_on = following.text[0].isalpha() and not following.text[0].isupper()
        wrapped += not line.text.endswith(":") and (goes_on or line.right + word + line.height > end)
    return 2 * wrapped >= len(lines) - 1


def _groups(rows: list[Row]) -> Iterator[list[Row]]:
    """Neighbouring rows that may be one table. A row of one run belongs if it stays in one column of the rest."""
    group: list[Row] = []
    widest: Row = []
    for row in rows:
        is_near = (
            bool(group) and min(run.top for run in row) - max(run.bottom for run in group[-1]) < ROW_GAP * row[0].height
        )
        crossed = sum(run.left < row[0].right and run.right > row[0].left for run in widest)
        if group and not (is_near and len(widest) > 1 and (len(row) > 1 or crossed == 1)):
            yield from _without_tail(group)
            group, widest = [], []
        group.append(row)
        widest = max(widest, row, key=len)
    yield from _without_tail(group)


def _without_tail(group: list[Row]) -> Iterator[list[Row]]:
    """Short lines that follow a table at its left edge, such as a heading, are no part of it."""
    edge = min((row[0].right for row in group if len(row) > 1), default=0)
    end = len(group)
    while end > 1 and len(last := group[end - 1]) == 1 and last[0].left < edge:
        end -= 1
    yield from filter(None, [group[:end], *([row] for row in group[end:])])


def _grid(rows: list[Row]) -> list[list[str]] | None:
    """The cells of each row, if the runs stand in columns. The fullest rows say where those are."""
    if len(rows) < 2 or max(map(len, rows)) > MAX_COLUMNS:
        return None
    columns: list[_Column] = []
    spanning = 0
    for number, row in sorted(enumerate(rows), key=lambda entry: -len(entry[1])):
        for run in row:
            found = [column for column in columns if column.overlaps(run)]
            free = [column for column in found if number not in column.cells]
            spanning += len(found) > 1
            if not free:
                columns.append(_Column(run.left, run.right, {number: run.text}))
                columns.sort(key=lambda column: column.left)
                continue
            free[0].cells[number] = run.text
            if len(found) == 1:
                free[0].left, free[0].right = min(free[0].left, run.left), max(free[0].right, run.right)
        if len(columns) > MAX_COLUMNS:
            return None
    _unite_with_headings(columns)
    count = sum(map(len, rows))
    is_sparse = count < MIN_FILLED * len(rows) * len(columns) and len(columns) > max(map(len, rows)) + 1
    if is_sparse or spanning > MAX_SPANNING * count or (len(rows) == 2 and len(columns) > max(map(len, rows))):
        return None
    return [[column.cells.get(number, "") for column in columns] for number in range(len(rows))]


def _unite_with_headings(columns: list[_Column]) -> None:
    """A heading at the left of its column, and figures at the right of it, need not overlap."""
    for heading in [column for column in columns if max(column.cells) < MAX_HEADING_ROWS]:
        at = columns.index(heading)
        unheaded = [column for column in columns[max(0, at - 1) : at + 2] if min(column.cells) > max(heading.cells)]
        if unheaded:
            nearest = min(unheaded, key=lambda column: max(column.left - heading.right, heading.left - column.right))
            nearest.cells |= heading.cells
            del columns[at]


def _with_wrapped_lines_joined(grid: list[list[str]]) -> list[list[str]]:
    """A row that only goes on with sentences of the row above is the rest of its cells."""
    rows = [grid[0]]
    for cells in grid[1:]:
        pairs = [(above, cell) for above, cell in zip(rows[-1], cells, strict=True) if cell]
        goes_on = all(above.count(" ") > 1 and cell[0].islower() for above, cell in pairs)
        if goes_on and len(pairs) < sum(map(bool, rows[-1])):
            rows[-1] = [f"{above} {cell}".strip() for above, cell in zip(rows[-1], cells, strict=True)]
        else:
            rows.append(cells)
    return rows
