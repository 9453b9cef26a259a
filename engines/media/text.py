"""Text files, and JSON from anywhere."""

import json
import math
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import chardet

from engines.types.errors import BadInput, TooLarge
from engines.types.limits import Limits

SLICE_BYTES = 1 << 18  # measured at a time, so that the GIL is never held for long
_COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]*[mK]")  # in a terminal's log; chardet takes many for a binary file
_DEPTH_CHANGES = {**dict.fromkeys(b"[{", 1), **dict.fromkeys(b"]}", -1)}
_ALL_BUT_PUNCTUATION = bytes(set(range(256)) - set(b'[]{},:"'))


def decode_text(data: bytes) -> str:
    """A text file in whatever encoding it was saved, with every line ending as a newline."""
    plain = _COLOUR_CODE.sub(b"", data)
    encoding = chardet.detect(
        plain, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True, max_bytes=len(plain) or 1
    )["encoding"]
    if encoding is None:
        raise BadInput("The file is not text.")
    return data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def parse_json(
    text: str | bytes | bytearray, limits: Limits, what: str = "The request", *, max_nodes: float = math.inf
) -> Any:
    """Bytes are UTF-8. Its size is judged from its punctuation, before any value is built.

    Nodes are lists, objects and keys, which cost many times what a number does.
    """
    _check_size(text, limits, what, max_nodes)
    try:
        return json.loads(text if isinstance(text, str) else text.decode("utf-8-sig", "surrogatepass"))
    except RecursionError:
        raise TooLarge(f"{what} is nested too deeply; the limit (json_depth) is {limits.json_depth}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{what} is not valid JSON: it is not in UTF-8.") from None
    except ValueError as error:
        raise BadInput(f"{what} is not valid JSON: {error}.") from None


def _check_size(text: str | bytes | bytearray, limits: Limits, what: str, max_nodes: float) -> None:
    values = 0
    nodes = 0
    quotes = 0
    depth = 0
    for punctuation in _punctuation(text):
        between_quotes = punctuation.split(b'"')
        outside_strings = b"".join(between_quotes[quotes % 2 :: 2])
        quotes += len(between_quotes) - 1
        # Each value follows a comma or an opening bracket, and has at most four quotes, with its key.
        values += sum(map(outside_strings.count, b",[{"))
        limits.check("json_values", max(values, quotes // 4), what + " has at least {} values")
        nodes += sum(map(outside_strings.count, b":[{"))
        if nodes > max_nodes:
            raise TooLarge(f"{what} has at least {nodes:,} lists, objects and keys; the limit is {max_nodes:,}.")
        brackets = outside_strings.translate(None, b",:")
        depths = list(accumulate(map(_DEPTH_CHANGES.__getitem__, brackets), initial=depth))
        limits.check("json_depth", max(depths), what + " is nested at least {} deep")
        depth = depths[-1]
        if min(depths) < 0:  # the parser will stop here, and name the place
            return


def _punctuation(text: str | bytes | bytearray) -> Iterator[bytes]:
    """The brackets, commas, colons and unescaped quotes of each slice."""
    escape = b""  # a backslash that ended the last slice
    for start in range(0, len(text), SLICE_BYTES):
        part = text[start : start + SLICE_BYTES]
        data = escape + (part.encode(errors="replace") if isinstance(part, str) else part)
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
        escape = b"\\" if data.endswith(b"\\") else b""
        yield data.translate(None, _ALL_BUT_PUNCTUATION)
