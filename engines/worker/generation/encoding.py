"""Encoding a text: one that does not stand at the start, and one that may be far too long."""

import re
from collections.abc import Callable, Iterable

from engines.types.errors import ContextOverflow
from engines.worker.generation.decoder import Vocabulary

_LEAD = "\x02"  # no vocabulary merges it with what follows


def encode_within(vocabulary: Vocabulary, text: str) -> list[int]:
    """SentencePiece puts a space before a text. Here a control character takes it, and both are dropped."""
    return vocabulary.encode(_LEAD + text)[len(vocabulary.encode(_LEAD)) :]


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of the texts, as its one group. Its `split` puts them at the odd places."""
    longest_first = sorted(filter(None, texts), key=len, reverse=True)
    return re.compile("(" + ("|".join(map(re.escape, longest_first)) or "(?!)") + ")")


CHUNK_CHARS = 4096
MIN_CHUNKS = 4  # a shorter text is cheap to encode, whatever it holds
MAX_CHARS_PER_TOKEN = 16  # prose has about 4


def encode_bounded(text: str, encode: Callable[[str], list[int]], context: int) -> list[int]:
    """A long text is first encoded in chunks, and refused once they hold twice the context.

    llama.cpp's time for a whole text grows with the square of the special tokens in it.
    Long runs of spaces or dashes make few tokens, and slowly, so characters have a bound of their own.
    """
    if context and len(text) > MIN_CHUNKS * CHUNK_CHARS:
        most_chars = MAX_CHARS_PER_TOKEN * context
        tokens = 0
        for end in range(CHUNK_CHARS, len(text), CHUNK_CHARS):
            tokens += len(encode(text[end - CHUNK_CHARS : end]))
            if tokens > 2 * context:
                estimate = round(tokens * len(text) / end)
                raise ContextOverflow(
                    f"The text takes about {estimate:,} tokens, and the model's context holds {context:,}."
                )
            if end > most_chars:
                raise ContextOverflow(f"The text has {len(text):,} characters, and this model takes {most_chars:,}.")
    return encode(text)
