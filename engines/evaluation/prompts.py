"""A file of prompts: JSON Lines, CSV, or one prompt a line."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engines.media.text import decode_text, parse_json
from engines.types.errors import BadInput
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Message

FIELDS = ("prompt", "messages", "expect")
DELIMITERS = "\t;,"  # the rarest in prose first, since a table of one column shows none

Records = Iterator[tuple[int, Any]]  # a line's number, and its record or the BadInput that stands for it


@dataclass(frozen=True)
class Case:
    """One prompt of the file."""

    line: int
    messages: tuple[Message, ...]
    expect: str | None = None  # a text that a right answer holds


@dataclass
class PromptFile:
    cases: list[Case] = field(default_factory=list)
    bad_lines: dict[int, str] = field(default_factory=dict)  # the cause, by the line's number
    unused_fields: set[str] = field(default_factory=set)


def read_prompts(path: Path, limits: Limits) -> PromptFile:
    try:
        limits.check("document_mb", path.stat().st_size / MEGABYTE, "The file has {} MB")
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    file = PromptFile()
    for line, record in _rows(text, path.suffix.lower(), limits):
        try:
            file.cases.append(_case(line, record))
            file.unused_fields |= record.keys() - FIELDS
        except BadInput as error:
            file.bad_lines[line] = str(error)
    return file


def _rows(text: str, suffix: str, limits: Limits) -> Records:
    if suffix in (".csv", ".tsv"):
        return _table_rows(text)
    if suffix == ".json" and text.lstrip().startswith("["):
        return enumerate(parse_json(text, limits, "The file"), 1)
    # `splitlines` would also split at separators that JSON allows inside a string.
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if suffix in (".jsonl", ".ndjson", ".json") or all(line.startswith('{"') for _, line in lines):
        return ((number, _json_record(line, limits)) for number, line in lines)
    return ((number, {"prompt": line}) for number, line in lines)


def _json_record(line: str, limits: Limits) -> Any:
    try:
        return parse_json(line, limits, "It")
    except BadInput as error:
        return error


def _table_rows(text: str) -> Records:
    """The header is the first row with a cell `prompt`, and the delimiter is the one that gives it most columns."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    tables = [_cells(text, delimiter) for delimiter in DELIMITERS]
    (header_line, names), table = max(((_header(table), table) for table in tables), key=lambda pair: len(pair[0][1]))
    if not names:
        raise BadInput("The table has no column `prompt`. Give it a header row, with `prompt` and perhaps `expect`.")
    for line, cells in table.items():
        if line < header_line:
            yield line, BadInput("It stands above the header.")
        elif any(cells[len(names) :]):
            yield line, BadInput(f"It has {len(cells)} cells, and the header has {len(names)}.")
        elif line > header_line:
            yield line, {name: cell for name, cell in zip(names, cells, strict=False) if cell}


def _cells(text: str, delimiter: str) -> dict[int, list[str]]:
    """The rows that hold anything, by the line on which each begins."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = {}
    line = 1
    for cells in reader:
        rows[line] = [cell.strip() for cell in cells]
        line = reader.line_num + 1
    return {line: cells for line, cells in rows.items() if any(cells)}


def _header(table: dict[int, list[str]]) -> tuple[int, list[str]]:
    lowered = ((line, [cell.lower() for cell in cells]) for line, cells in table.items())
    return next(((line, names) for line, names in lowered if "prompt" in names), (0, []))


def _case(line: int, record: Any) -> Case:
    if isinstance(record, BadInput):
        raise record
    if not isinstance(record, dict) or not (asked := record.get("messages") or record.get("prompt")):
        raise BadInput("It has neither `prompt` nor `messages`.")
    messages = _messages(asked)
    expect = record.get("expect")
    if isinstance(expect, list | dict):
        raise BadInput("`expect` must be one text.")
    if messages[-1].role == "assistant":  # a row of training data, which ends with the answer
        answer = messages.pop().text
        expect = answer if expect is None else expect
    if not any(message.role == "user" and message.text.strip() for message in messages):
        raise BadInput("It has no question.")
    return Case(line, tuple(messages), None if expect is None else str(expect).strip() or None)


def _messages(asked: Any) -> list[Message]:
    if isinstance(asked, str):
        return [Message("user", asked)]
    if not isinstance(asked, list) or not all(_is_message(entry) for entry in asked):
        raise BadInput("A prompt must be a text, or a list of messages that each have a `role` and a text `content`.")
    return [Message("system" if entry["role"] == "developer" else entry["role"], entry["content"]) for entry in asked]


def _is_message(entry: Any) -> bool:
    return isinstance(entry, dict) and "role" in entry and isinstance(entry.get("content"), str)
