"""Text files, and JSON from anywhere."""

import json
from typing import Any

from charset_normalizer import from_bytes

from engines.types.errors import BadInput, TooLarge
from engines.types.limits import Limits


def decode_text(data: bytes) -> str:
    """A text file in whatever encoding it was saved, with every line ending as a newline."""
    text = from_bytes(data).best()
    if text is None:
        raise BadInput("The file is not text.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str | bytes, limits: Limits, what: str = "The request") -> Any:
    # Commas bound the number of values, and counting them is far cheaper than parsing.
    commas = text.count(",") if isinstance(text, str) else text.count(b",")
    limits.check("json_values", commas, what + " has about {} values")
    try:
        value = json.loads(text)
    except RecursionError:
        raise TooLarge(f"{what} is nested too deeply; the limit (json_depth) is {limits.json_depth}.") from None
    except ValueError as error:
        raise BadInput(f"{what} is not valid JSON: {error}.") from None
    level, depth = [value], 0
    while containers := [item for item in level if isinstance(item, list | dict)]:
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    limits.check("json_depth", depth, what + " is nested {} deep")
    return value
