"""From messages to token ids, with rows and pictures left in their places."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby

from engines.types.answer_options import AnswerOptions
from engines.types.documents import Document
from engines.types.messages import Message, Part, Picture, Rows, Tokens
from engines.worker.generation.decoder import Vocabulary
from engines.worker.generation.encoding import encode_bounded
from engines.worker.generation.prompt.conversation import ConversationRenderer, Rendered
from engines.worker.generation.prompt.escaping import Escaper
from engines.worker.generation.prompt.normaliser import Normaliser
from engines.worker.generation.prompt.template import ChatTemplate

PromptPart = Tokens | Rows | Picture


@dataclass(frozen=True)
class Prompt:
    """What a model is to read."""

    parts: list[PromptPart]
    rendered: Rendered | None = None  # a bare prompt has been through no template

    def __iter__(self) -> Iterator[PromptPart]:
        return iter(self.parts)


class PromptBuilder:
    """Makes one model's prompts. Given its `context`, it refuses early a text that cannot possibly fit."""

    def __init__(
        self, vocabulary: Vocabulary, template_source: str, context: int = 0, normaliser: Normaliser | None = None
    ) -> None:
        self._normaliser = normaliser or Normaliser()
        self._context = context
        self._vocabulary = vocabulary
        self._escaper = Escaper(vocabulary, template_source, self._normaliser)
        self.template = ChatTemplate(template_source, self.text_of(vocabulary.bos), self.text_of(vocabulary.eos))
        self.renderer = ConversationRenderer(self.template, self._escaper)
        # Nobody can guess it. An index and U+E003 follow: together they stand for a part that is not text.
        self._hole = f"\ue002{secrets.randbits(96)}-"
        self._holes = re.compile(rf"{self._hole}(\d+)\ue003")
        self._encode = lru_cache(1)(self._escaped_tokens)  # a prompt is measured first, and then built

    def chat(
        self, messages: Sequence[Message], options: AnswerOptions | None = None, *, constrained: bool = False
    ) -> Prompt:
        held: list[PromptPart] = []
        texts = [replace(message, content=self._with_holes(message.parts, held)) for message in messages]
        rendered = self.renderer.render(texts, options or AnswerOptions(), constrained=constrained)
        *runs, last = self._holes.split(rendered.text)
        parts: list[PromptPart] = []
        for text, index in zip(runs[::2], runs[1::2], strict=True):
            part = held[int(index)]
            # Vision models were trained on "User:<image>", without the space that precedes text.
            parts += [self._encode(text.removesuffix(" ") if isinstance(part, Picture) else text), part]
        return Prompt(self._finish([*parts, self._encode(last)]), rendered)

    def raw(self, parts: Iterable[Part], *, special: bool = True, add_bos: bool = True) -> list[PromptPart]:
        """With no template, the caller writes the control tokens."""
        joined = list(_join_text(parts))
        if self._normaliser.leading_space and joined and isinstance(first := joined[0], str):
            opened = first.startswith((" ", *self._vocabulary.control_tokens)) or not first
            joined[0] = first if opened else f" {first}"
        encoded = [self.tokens(part, special=special) if isinstance(part, str) else part for part in joined]
        return self._finish(encoded) if add_bos else encoded

    def tokens(self, text: str, *, special: bool = False) -> Tokens:
        encode = partial(self._vocabulary.encode, special=special)
        return Tokens(tuple(encode_bounded(self._normaliser(text), encode, self._context)))

    def size_in_message(self, text: str) -> int:
        """Markup that a user typed is escaped, and so takes more tokens than `tokens` gives."""
        return len(self._escaped_tokens(self._escaper.mark(text)))

    def _with_holes(self, parts: Iterable[Part], held: list[PromptPart]) -> str:
        """One text for all the parts. Those that are not text are added to `held`."""
        text = ""
        for part in _join_text(parts):
            if isinstance(part, str):
                text += part
            else:
                text += f"{self._hole}{len(held)}\ue003"
                held.append(part)
        return text

    def _escaped_tokens(self, text: str) -> Tokens:
        return Tokens(tuple(encode_bounded(text, self._escaper.encode, self._context)))

    def _finish(self, parts: list[PromptPart]) -> list[PromptPart]:
        """Drop empty spans, and add BOS if the model wants it and the text has not brought it."""
        parts = [part for part in parts if not isinstance(part, Tokens) or part.ids]
        bos = self._vocabulary.bos
        present = parts and isinstance(parts[0], Tokens) and parts[0].ids[0] == bos
        return [Tokens((bos,)), *parts] if bos is not None and self._vocabulary.adds_bos and not present else parts

    def text_of(self, token: int | None) -> str:
        return "" if token is None else self._vocabulary.piece(token, special=True).decode(errors="replace")


def _join_text(parts: Iterable[Part]) -> Iterator[str | PromptPart]:
    """Neighbouring texts become one, so that they are tokenized together."""
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        if is_text:
            yield "".join(map(str, group))
            continue
        for part in group:
            assert not isinstance(part, Document)  # the server has put its passages in its place
            yield part
