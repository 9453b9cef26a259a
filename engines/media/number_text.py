"""Arrays written as JSON or CSV, the ways that programs, spreadsheets and people write them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.media.number_table import is_comment, read_table
from engines.media.text import parse_json
from engines.types.errors import BadInput
from engines.types.limits import Limits

LONGEST_VALUE = 64  # bytes, with its indentation
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "\u200b": "", "\x1a": ""})
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_LABEL = re.compile(r"\s*(\[[^\W\d]\w*\]|[\[{])[,;\t|] *[-+.\d]")  # a table's row for a token such as [CLS]


def check_value_count(data: bytes, limits: Limits) -> None:
    """Before the text is decoded. A value may come with two of these marks, as with a decimal comma."""
    marks = len(data) - len(data.translate(None, b",;|\t\n"))
    spaces_after_digits = data.translate(_DIGITS_AS_ZERO).count(b"0 ")
    values = max((marks + spaces_after_digits) // 2, len(data) // LONGEST_VALUE)
    limits.check("json_values", values, "The file has about {} values")


def read_numbers(text: str, limits: Limits, width: int | None = None) -> dict[str, NDArray[Any]]:
    if "\0" in text:
        return {}
    lines = [line for line in text.translate(_TYPOGRAPHY).split("\n") if line.strip()]
    content = [line for line in lines if not is_comment(line)]
    if content and content[0].lstrip().startswith(("[", "{")) and not _LABEL.match(content[0]):
        return _from_json(content, limits)
    limits.check("json_values", sum(map(text.count, ";\t\n")) + text.count(",") // 2, "The table has about {} values")
    return {"": read_table(lines, width)} if lines else {}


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
