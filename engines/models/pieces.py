"""SentencePiece models, and the two ways in which vocabularies spell bytes."""

import re
from pathlib import Path
from typing import Any

from engines.types.errors import Unavailable

# Keys that Quartet adds to a GGUF file, for what llama.cpp's tokenizer does not do.
COMPOSES_KEY = "quartet.tokenizer.nfc"
LEADING_SPACE_KEY = "quartet.tokenizer.leading_space"

SPACE = "▁"  # U+2581, as SentencePiece writes a space
BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")
# Byte-level vocabularies write a printable byte as itself, and the others as the characters from U+0100 on.
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_TO_LATIN_1 = {0x100 + rank: byte for rank, byte in enumerate(_UNPRINTABLE)}


def open_sentencepiece(path: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor()
    try:
        pieces.load_from_serialized_proto(path.read_bytes())
    except (RuntimeError, ValueError):
        raise Unavailable(f"{path.name} is truncated or not a SentencePiece model.") from None
    return pieces


def piece_bytes(text: str) -> bytes:
    """The bytes of a token in SentencePiece's spelling."""
    byte = BYTE_TOKEN.fullmatch(text)
    return bytes.fromhex(byte[1]) if byte else text.replace(SPACE, " ").encode()


def byte_level_bytes(text: str) -> bytes:
    return text.translate(_TO_LATIN_1).encode("latin-1", "replace")
