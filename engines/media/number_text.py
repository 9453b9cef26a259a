"""Arrays written as JSON or CSV, the ways that programs, spreadsheets and people write them."""

import csv
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.media.text import parse_json
from engines.types.errors import BadInput
from engines.types.limits import Limits

_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "\u200b": "", "\x1a": ""})
_COMMENT = re.compile(r"\s*#(?![A-Z][A-Z/0]*[!?]|N/A|NV|##)")  # and not a spreadsheet's error, such as #DIV/0!
_ONE_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")


def read_numbers(text: str, limits: Limits) -> dict[str, NDArray[Any]]:
    if "\0" in text:
        return {}
    lines = [line for line in text.translate(_TYPOGRAPHY).split("\n") if line.strip()]
    lines = [line for line in lines if not _COMMENT.match(line)]
    if lines and lines[0].lstrip().startswith(("[", "{")):
        return _from_json(lines, limits)
    limits.check("json_values", sum(map(text.count, ";\t\n")) + text.count(",") // 2, "The table has about {} values")
    return {"": _from_table(lines)} if lines else {}


def _from_json(lines: list[str], limits: Limits) -> dict[str, NDArray[Any]]:
    one_per_line = len(lines) > 1 and all(line.strip()[0] + line.strip()[-1] in ("[]", "{}") for line in lines)
    value = parse_json(f"[{','.join(lines)}]" if one_per_line else "\n".join(lines), limits, "The file")
    entries = value if isinstance(value, dict) else {"": value}
    arrays = {}
    for name, entry in entries.items():
        if isinstance(entry, list):
            # Records, as in an answer from an embeddings API.
            rows = [_first_list(item) if isinstance(item, dict) else item for item in entry]
            try:
                array = np.array(rows)
            except ValueError:
                raise BadInput("The rows in the file differ in length.") from None
            if array.dtype.kind in "fiu":
                arrays[name] = array
            elif len(entries) == 1:
                raise BadInput("The file holds values that are not numbers.")
    return arrays


def _first_list(record: dict[str, Any]) -> Any:
    return next((value for value in record.values() if isinstance(value, list)), None)


def _from_table(lines: list[str]) -> NDArray[np.float64]:
    rows = _split([line for line in lines if not re.fullmatch(r'"?sep=."?\s*', line)])
    header = None
    while len(rows) > 1 and _is_header(rows[0]):
        header, rows = rows[0], rows[1:]
    # Labels, or the index that pandas and R write under an empty heading.
    if rows and ((header and not header[0]) or all(len(row) > 1 and _number(row[0]) is None for row in rows)):
        rows = [row[1:] for row in rows]
    table = [[_number(cell) for cell in row] for row in rows]
    for index, (row, values) in enumerate(zip(rows, table, strict=True), 1):
        if None in values:
            column = values.index(None)
            raise BadInput(f"Row {index}, column {column + 1} holds {row[column][:30]!r}, which is not a number.")
        if len(values) != len(table[0]):
            raise BadInput(f"Row {index} has {len(values)} numbers, and row 1 has {len(table[0])}.")
    return np.array(table, np.float64)


def _split(lines: list[str]) -> list[list[str]]:
    if all(_ONE_DECIMAL_COMMA.fullmatch(line.strip()) for line in lines[1:]) and len(lines) > 2:
        return [[line.strip()] for line in lines]  # one column, not two
    last = lines[-1].strip() if lines else ""
    spaced = all(_number(cell) is not None and cell[-1] != "," for cell in last.split()) and " " in last
    delimiter = next((mark for mark in ";\t|," if mark in last), ",")
    if delimiter == "," and spaced:
        delimiter, lines = " ", [line.strip() for line in lines]
    try:
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
    except csv.Error as error:
        raise BadInput(f"The file is not a table of numbers: {error}.") from None
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return [row for row in rows if row]


def _is_header(row: list[str]) -> bool:
    cells = row[1:] or row  # the first cell may be a label
    counting = len(row) > 2 and any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))
    return counting or all(_number(cell) is None for cell in cells)


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None
