"""Text files of any kind."""

import re

# Control characters other than white space and a terminal's escape, and the mark of a byte that did not decode.
UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
MAX_UNPRINTABLE = 0.03  # as a share of the characters
SAMPLE = 10_000  # characters


def is_garbled(text: str) -> bool:
    sample = text[:SAMPLE]
    return len(UNPRINTABLE.findall(sample)) > max(1, MAX_UNPRINTABLE * len(sample))
