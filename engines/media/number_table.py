"""A matrix written as CSV, the ways that programs, spreadsheets and people write one.

A heading or an index is dropped only where it cannot be data. Where it could be either, the doubt is named.
"""

import csv
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engines.types.errors import BadInput

Table = list[list[str]]

MAX_HEADINGS = 20  # rows of titles and names above the numbers
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")
_ONLY_A_DECIMAL = re.compile(r",0\d|^-0,|\d[eE]")  # nobody writes a whole number as 05, -0 or 1e3
_COMMENT = re.compile(r"\s*#(?![A-Z][A-Z/0]*[!?]|N/A|NV|##)")  # and not a spreadsheet's error, such as #DIV/0!
_WHOLE = re.compile(r"[-+]?\d+")


def is_comment(line: str) -> bool:
    """By its looks alone. In a table, it may still be the row of a token such as ##ing."""
    return bool(_COMMENT.match(line))


def read_table(lines: list[str], width: int | None) -> NDArray[np.float64]:
    """`width`, where it is known, tells an index from a column of data."""
    table = _split([line for line in lines if not re.fullmatch(r'"?sep=."?\s*', line)], width)
    heading: list[str] = []
    while table and not table[-1]:  # spreadsheets write out the rows that were ever used
        table.pop()
    for _ in range(MAX_HEADINGS):
        filled = [number for number, row in enumerate(table[:MAX_HEADINGS]) if row]
        if len(filled) > 1 and _is_heading(table[filled[0]], [row for row in table[filled[1] :] if row]):
            heading, table = table[filled[0]], table[filled[0] + 1 :]
    if [] in table:
        raise BadInput(f"Row {table.index([]) + 1} has only empty cells.")
    if table and _has_index(table, heading, width):
        table = [row[1:] for row in table]
    return np.array([_numbers(row, number, len(table[0])) for number, row in enumerate(table, 1)], np.float64)


def _split(lines: list[str], width: int | None) -> Table:
    """A row of empty cells becomes an empty list."""
    content = [line for line in lines if not is_comment(line)]
    if _is_one_column(content, width):
        return [[line.strip()] for line in content]
    last = next((line for line in reversed(content or lines) if line.strip(",;\t| \r")), "")
    delimiter = _delimiter(last.strip())
    length = len(_cells(last, delimiter))
    rows = [(_cells(line, delimiter), is_comment(line)) for line in lines]
    return [row for row, marked in rows if not marked or _is_labelled_row(row, length, width)]


def _delimiter(line: str) -> str:
    """The mark that leaves numbers after the first cell, which may be a label that is itself a mark."""
    if " " in line and all(_number(cell) is not None and cell[-1] != "," for cell in line.split()):
        return "\t" if "\t" in line else " "
    present = [mark for mark in ";\t|," if mark in line]
    return next((mark for mark in present if _are_numbers(_cells(line, mark)[1:])), present[0] if present else ",")


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        [row] = csv.reader([line.strip() if delimiter == " " else line], delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise BadInput(f"The file is not a table of numbers: {error}.") from None
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_labelled_row(row: list[str], length: int, width: int | None) -> bool:
    """Whether a line that starts with # is data, and neither a remark nor a row that was commented out."""
    if len(row) != length or not _are_numbers(row[1:]):
        return False
    return length - 1 == width or _number(row[0].lstrip("#")) is None


def _are_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and None not in map(_number, cells)


def _is_one_column(lines: list[str], width: int | None) -> bool:
    """`1,2` is one number with a decimal comma, or two whole ones."""
    body = [line.strip() for line in lines[1:]]
    if len(body) < 2 or not all(map(_DECIMAL_COMMA.fullmatch, body)):
        return False
    if any("," not in line or _ONLY_A_DECIMAL.search(line) for line in body):
        return True
    if width == 2:
        return False
    raise BadInput(f"{body[0]!r} could be one number or two. Use decimal points, or semicolons between the columns.")


def _is_heading(row: list[str], below: Table) -> bool:
    names = row[1:] or row  # the first cell may label a row of data
    if all(_number(cell) is None for cell in names):
        # Columns have different names. The same word in every cell marks values that are missing.
        return len(names) < 2 or len(set(names)) > 1
    if _number(row[0]) is None:
        # pandas numbers its columns from 0, after the index's name, which may be empty.
        return _counts(names, first=0) and (not row[0] or _number(below[0][0]) is not None)
    if len(row) < 3 or not (_counts(row, first=0) or _counts(row, first=1)):
        return False
    if all(_WHOLE.fullmatch(cell) for other in below for cell in other):
        raise BadInput(f"The first row, {','.join(row[:3])}…, could be data or a heading. Write data as {row[1]}.0.")
    return True


def _has_index(table: Table, heading: list[str], width: int | None) -> bool:
    if any(len(row) < 2 for row in table):
        return False
    firsts = [row[0] for row in table]
    if (heading and not heading[0]) or all(_number(cell) is None for cell in firsts):
        return True
    if heading and _number(heading[0]) is None and _counts(heading[1:], first=0):
        return True
    one_too_wide = width is not None and len(table[0]) == width + 1
    if one_too_wide and None in map(_number, firsts):  # words, and some that look like numbers
        return True
    if len(table[0]) == width or not all(map(_WHOLE.fullmatch, firsts)):
        return False
    counts = _counts(firsts, first=0) or _counts(firsts, first=1)
    stands_out = counts or bool(heading) or not all(_WHOLE.fullmatch(cell) for row in table for cell in row)
    return (one_too_wide and stands_out) or (counts and len(table) > 2)


def _counts(cells: Sequence[str], first: int) -> bool:
    return list(cells) == [str(first + number) for number in range(len(cells))]


def _numbers(row: list[str], number: int, length: int) -> list[float | None]:
    values = [_number(cell) for cell in row]
    if None in values:
        column = values.index(None)
        raise BadInput(f"Row {number}, column {column + 1} holds {row[column][:30]!r}, which is not a number.")
    if len(values) != length:
        raise BadInput(f"Row {number} has {len(values)} numbers, and row 1 has {length}.")
    return values


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None
