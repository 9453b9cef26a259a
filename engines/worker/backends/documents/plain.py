"""Text files of any kind."""

import re

from engines.media.text import decode_text
from engines.types.documents import Document, Page
from engines.types.errors import BadInput

# Control characters other than white space and a terminal's escape, and the mark of a byte that did not decode.
UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
MAX_UNPRINTABLE = 0.03  # as a share of the characters
SAMPLE = 10_000  # characters
UNKNOWN_KIND = "The file is not a PDF, a Word document (.docx), text or a picture, or it is damaged."


def read_text(data: bytes) -> Document:
    try:
        text = decode_text(data)
    except BadInput:
        raise BadInput(UNKNOWN_KIND) from None
    if is_garbled(text):
        raise BadInput(UNKNOWN_KIND)
    return Document("", (Page("", text.replace("\0", "").rstrip()),))


def is_garbled(text: str) -> bool:
    sample = text[:SAMPLE]
    return len(UNPRINTABLE.findall(sample)) > max(1, MAX_UNPRINTABLE * len(sample))
