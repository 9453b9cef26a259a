"""From messages to token ids, with rows and pictures left in their places."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from engines.types.documents import Document
from engines.types.errors import BadInput
from engines.types.messages import Message, Part, Picture, Rows, Tokens
from engines.worker.generation.decoder import Vocabulary
from engines.worker.generation.prompt.template import ChatTemplate

PromptPart = Tokens | Rows | Picture


class PromptBuilder:
    def __init__(self, vocabulary: Vocabulary, template_source: str) -> None:
        self._vocabulary = vocabulary
        bos, eos = (self._text_of(token) for token in (vocabulary.bos, vocabulary.eos))
        self.template = ChatTemplate(template_source, bos, eos)
        controls = sorted(filter(None, vocabulary.control_tokens), key=len, reverse=True)
        self._control = re.compile("(" + ("|".join(map(re.escape, controls)) or "(?!)") + ")")
        # Both marks are unguessable, and made of characters that a template's filters leave alone.
        nonce = secrets.randbits(96)
        self._shield = f"\ue000{nonce}\ue001"  # breaks up control-token text that a user typed
        self._hole = f"\ue002{nonce}-"  # then an index and U+E003: where a part that is not text goes
        self._holes = re.compile(rf"{self._hole}(\d+)\ue003")

    def chat(self, messages: Sequence[Message]) -> list[PromptPart]:
        if not self.template.takes_system and any(message.role == "system" for message in messages):
            raise BadInput("This model's chat template has no system role. Put that text in the first message.")
        held: list[PromptPart] = []
        turns = [(message.role, "".join(self._mask(message.parts, held))) for message in messages]
        pieces = self._holes.split(self.template.render(turns))
        laid: list[PromptPart] = []
        for text, index in zip(pieces[::2], [*pieces[1::2], None], strict=True):
            part = None if index is None else held[int(index)]
            # Vision models were trained on "User:<image>", without the space that precedes text.
            laid.append(self._encode(text.removesuffix(" ") if isinstance(part, Picture) else text))
            laid += [] if part is None else [part]
        return self._finish(laid)

    def raw(self, parts: Iterable[Part], *, special: bool = True) -> list[PromptPart]:
        """With no template, the caller writes the control tokens."""
        encode = self._vocabulary.encode
        joined = (part for part in _join_text(parts) if not isinstance(part, Document))
        return self._finish([Tokens(tuple(encode(p, special=special))) if isinstance(p, str) else p for p in joined])

    def _mask(self, parts: Iterable[Part], held: list[PromptPart]) -> Iterator[str]:
        for part in _join_text(parts):
            if isinstance(part, str):
                yield self._control.sub(lambda match: self._shield.join(match[0]), part)
            else:
                assert not isinstance(part, Document)  # Documents has put its passages in its place
                yield f"{self._hole}{len(held)}\ue003"
                held.append(part)

    def _encode(self, text: str) -> Tokens:
        vocabulary = self._vocabulary
        if self._shield not in text:
            return Tokens(tuple(vocabulary.encode(text, special=True)))
        ids = []
        for index, piece in enumerate(self._control.split(text)):
            plain = piece.replace(self._shield, "")
            ids += [vocabulary.control_tokens[piece]] if index % 2 else vocabulary.encode(plain)
        return Tokens(tuple(ids))

    def _finish(self, laid: list[PromptPart]) -> list[PromptPart]:
        """Drop empty spans, and add BOS if the model wants it and the text has not brought it."""
        laid = [part for part in laid if not isinstance(part, Tokens) or part.ids]
        bos = self._vocabulary.bos
        present = laid and isinstance(laid[0], Tokens) and laid[0].ids[0] == bos
        return [Tokens((bos,)), *laid] if bos is not None and self._vocabulary.adds_bos and not present else laid

    def _text_of(self, token: int | None) -> str:
        return "" if token is None else self._vocabulary.piece(token, special=True).decode(errors="replace")


def _join_text(parts: Iterable[Part]) -> Iterator[Part]:
    """Neighbouring texts become one, so that they are tokenized, and shielded, together."""
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        members = list(group)
        yield from ["".join(map(str, members))] if is_text else members
