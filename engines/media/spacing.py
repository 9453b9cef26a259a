"""Where words part and how wide they are, in scripts with spaces and without."""

import re
import unicodedata

# As ranges for a pattern: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han, which put no spaces between words.
UNSPACED_LETTERS = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WIDE_MARKS = "\u3001-\u303f\uff00-\uffef"

UNSPACED = re.compile(f"[{UNSPACED_LETTERS}{_WIDE_MARKS}]")
_WORD = re.compile(rf"\s*(?:[{UNSPACED_LETTERS}][^\w\s]*|[^\s{UNSPACED_LETTERS}]+)")


def split_words(text: str) -> list[str]:
    """Each word with the space before it. In a script without spaces, a letter with its marks counts as a word."""
    return _WORD.findall(text.rstrip())


def space_between(before: str, after: str) -> str:
    return "" if UNSPACED.match(before[-1:]) and UNSPACED.match(after) else " "


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
