"""SentencePiece models, which the older tokenizers come as."""

import re
from pathlib import Path
from typing import Any

from engines.errors import Unavailable

_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")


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
    byte = _BYTE_TOKEN.fullmatch(text)
    return bytes.fromhex(byte[1]) if byte else text.replace("▁", " ").encode()
