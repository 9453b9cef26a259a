"""Encoding a stretch of text that does not stand at the start."""

import re
from collections.abc import Iterable

from engines.worker.generation.decoder import Vocabulary

_LEAD = "\x02"  # no vocabulary merges it with what follows


def encode_within(vocabulary: Vocabulary, text: str) -> list[int]:
    """SentencePiece puts a space before a text. Here a control character takes it, and both are dropped."""
    return vocabulary.encode(_LEAD + text)[len(vocabulary.encode(_LEAD)) :]


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of the texts, as its one group. Its `split` puts them at the odd places."""
    longest_first = sorted(filter(None, texts), key=len, reverse=True)
    return re.compile("(" + ("|".join(map(re.escape, longest_first)) or "(?!)") + ")")
