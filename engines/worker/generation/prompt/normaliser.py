"""What a model's tokenizer does to a text before it splits it, and llama.cpp leaves out."""

import re
import unicodedata
from dataclasses import dataclass

# Sorting a run of accents takes time by its square, so a run far longer than any word's is composed in pieces.
_LONG_RUN = re.compile(r"(\W{64})")


@dataclass(frozen=True)
class Normaliser:
    composes: bool = False  # letters and their accents, as NFC
    leading_space: bool = False  # before a prompt that starts with a word

    def __call__(self, text: str) -> str:
        if not self.composes or text.isascii():
            return text
        return "".join(unicodedata.normalize("NFC", piece) for piece in _LONG_RUN.split(text))
