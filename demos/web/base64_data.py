"""Files inside JSON."""

import binascii
import io
import math
import re
import string
from collections.abc import Iterator

from engines import BadInput

SLICE_CHARS = 1 << 20  # coded at a time, so that neither the GIL nor a copy of the whole is held
_DATA_URL = re.compile(r"data:[^,]{0,1000};base64,")
_TO_STANDARD = bytes.maketrans(b"-_", b"+/")
_NOT_DIGITS = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/-_".encode()))


def from_base64(text: str, name: str, start: int = 0) -> bytes:
    """Either alphabet, with or without padding and line breaks."""
    file = io.BytesIO()
    digits = b""
    try:
        for offset in range(start, len(text), SLICE_CHARS):
            digits += text[offset : offset + SLICE_CHARS].encode("ascii").translate(_TO_STANDARD, _NOT_DIGITS)
            whole = len(digits) - len(digits) % 4
            file.write(binascii.a2b_base64(digits[:whole]))
            digits = digits[whole:]
        file.write(binascii.a2b_base64(digits + b"=" * (-len(digits) % 4)))
    except ValueError:
        raise BadInput(f"The data of {name} is not base64.") from None
    return file.getvalue()


def base64_slices(data: bytes) -> Iterator[bytes]:
    """Joined, they are the base64 of `data`."""
    size = 3 * math.ceil(SLICE_CHARS / 4)  # only whole triples of bytes need no padding
    for start in range(0, len(data), size):
        yield binascii.b2a_base64(data[start : start + size], newline=False)


def from_data_url(url: str, name: str) -> bytes:
    header = _DATA_URL.match(url)
    if not header:
        raise BadInput(f"{name} takes only data URLs (data:TYPE;base64,...). Nothing is fetched.")
    return from_base64(url, name, header.end())
