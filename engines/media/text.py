"""Text files, and JSON from anywhere."""

import codecs
import json
from typing import Any

from engines.types.errors import BadInput, TooLarge
from engines.types.limits import Limits


def decode_text(data: bytes) -> str:
    """UTF-8, or what Notepad, Excel and PowerShell write instead, with every line ending as a newline."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
