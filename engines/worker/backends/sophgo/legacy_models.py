"""The prompt formats and stopping rules of the two older libraries."""

import re
from collections.abc import Iterator, Sequence
from ctypes import CDLL
from itertools import takewhile
from pathlib import Path

from engines.models.pieces import open_sentencepiece
from engines.types.errors import BadInput, Unavailable
from engines.types.messages import Message
from native.sophgo.chat import MAX_TOKENS, BaichuanHandle, QwenHandle


class Baichuan:
    """Baichuan 2 behind libtpuchat, which takes text and gives text."""

    name = "libtpuchat"
    context = 503  # the library refuses prompts of more than 502 tokens

    def __init__(self, library: CDLL, device: int, model: Path, tokenizer: Path) -> None:
        self._pieces = open_sentencepiece(tokenizer)
        self._handle = BaichuanHandle(library, device, model, tokenizer)
        self.close = self._handle.close

    def count(self, messages: Sequence[Message]) -> int:
        return 1 + len(self._pieces.encode(self._prompt(messages)))  # the library adds BOS

    def answer(self, messages: Sequence[Message]) -> Iterator[bytes]:
        piece = self._handle.first(self._prompt(messages))
        if piece.startswith(b"Error: your question is too large"):
            raise BadInput("libtpuchat refused the prompt as too long.")
        if piece:  # the library does not check its first token for the end, which decodes to nothing
            yield piece
            yield from takewhile(lambda piece: piece not in (b"_GETEOS_", b"_GETMAX_"), iter(self._handle.next, None))

    def _prompt(self, messages: Sequence[Message]) -> str:
        marks = {"system": "", "user": "<reserved_106>", "assistant": "<reserved_107>"}
        # The library tokenizes the whole text itself, so an invisible joiner keeps a typed mark from being one.
        texts = (marks[each.role] + each.text.replace("<reserved_", "<\u2060reserved_") for each in messages)
        return "".join(texts).replace("\0", "") + marks["assistant"]


class Qwen:
    """Qwen behind libqwenc, which takes and gives token ids."""

    name = "libqwenc"
    context = MAX_TOKENS
    END_OF_TEXT = 151_643
    START = 151_644
    END = 151_645

    def __init__(self, library: CDLL, devices: Sequence[int], model: Path, tokenizer: Path) -> None:
        if not re.fullmatch(rb"(?:[A-Za-z0-9+/=]+ \d+\r?\n?)++", tokenizer.read_bytes()):  # the library would abort
            raise Unavailable(f"{tokenizer.name} is truncated or not a tiktoken file.")
        self._handle = QwenHandle(library, devices, model, tokenizer)
        self.close = self._handle.close

    def count(self, messages: Sequence[Message]) -> int:
        return len(self._prompt(messages))

    def answer(self, messages: Sequence[Message]) -> Iterator[bytes]:
        token = self._handle.first(self._prompt(messages))
        # From END_OF_TEXT on, ids are control tokens, or padding that the library aborts on.
        while token < self.END_OF_TEXT:
            yield self._handle.piece(token)
            token = self._handle.next()

    def _prompt(self, messages: Sequence[Message]) -> list[int]:
        """ChatML. The library's own template has a fixed system prompt, and leaves out the assistant's role."""
        system = [] if messages[0].role == "system" else [Message("system", "You are a helpful assistant.")]
        newline = self._encode("\n")
        ids = []
        for message in (*system, *messages):
            # Cut inside "<|", typed control tokens are text.
            runs = re.split(r"(?<=<)(?=\|)", f"{message.role}\n{message.text}".replace("\0", ""))
            ids += [self.START, *(token for run in runs for token in self._encode(run)), self.END, *newline]
        return [*ids, self.START, *self._encode("assistant\n")]

    def _encode(self, text: str) -> list[int]:
        """The library only tokenizes inside its template, so the text is marked and then cut out."""
        ids = self._handle.templated("<|im_start|>" + text)
        if len(ids) >= MAX_TOKENS:  # its beginning was dropped
            return self._encode(text[: len(text) // 2]) + self._encode(text[len(text) // 2 :])
        mark = [place for place, token in enumerate(ids) if token == self.START][2]
        return ids[mark + 1 : ids.index(self.END, mark)]
