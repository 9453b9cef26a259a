"""Keeping users' text from being read as a model's markup."""

import re
import secrets
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from engines.worker.generation.decoder import Vocabulary
from engines.worker.generation.encoding import any_of, encode_within
from engines.worker.generation.formats.reasoning import REASONING_FORMATS

_TAG = re.compile(r"<[^<>\s]{3,40}>|\[/?[A-Z_]{3,40}\]")
_TOOL_TAGS = ("<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>")
_BAR = re.compile("[|｜]")


class Escaper:
    """Puts marks into the markup that a user typed, and encodes a rendered prompt so that it stays text.

    A tokenizer can be told to pass over control tokens. It always finds added tokens such as `<tool_call>`,
    so those are encoded in two halves. The marks also hide both from a template's own tests.
    """

    def __init__(self, vocabulary: Vocabulary, template_source: str, normalise: Callable[[str], str]) -> None:
        self._normalise = normalise
        self._vocabulary = vocabulary
        self._control = any_of(vocabulary.control_tokens)
        known = [marker for format_ in REASONING_FORMATS for marker in format_.markers]
        # Other added tokens, such as Gemma's <table>, are ordinary words.
        self._markup = {*_TAG.findall(" ".join([template_source, *known])), *_TOOL_TAGS}
        # Nobody can guess them, and digits pass through any filter unchanged.
        nonce = secrets.randbits(96)
        self._join = f"{nonce}0"  # vanishes
        self._cut = f"{nonce}1"  # the texts on its two sides are encoded apart
        self._is_one_token = lru_cache(1024)(lambda text: len(encode_within(vocabulary, text)) == 1)

    def mark(self, text: str) -> str:
        text = self._normalise(text)  # first, since composing can make markup: the Kelvin sign becomes K
        text = self._control.sub(lambda match: self._join.join(match[0]), text)
        return _TAG.sub(lambda match: self._mark_tag(match[0]), text)

    def mark_json(self, value: Any) -> Any:
        """Mark every string in it, keys included."""
        if isinstance(value, dict):
            return {self.mark(key): self.mark_json(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.mark_json(each) for each in value]
        return self.mark(value) if isinstance(value, str) else value

    def encode(self, text: str) -> list[int]:
        vocabulary = self._vocabulary
        if self._join not in text and self._cut not in text:
            return vocabulary.encode(text, special=True)
        ids = []
        for index, run in enumerate(self._control.split(text)):
            if index % 2:
                ids.append(vocabulary.control_tokens[run])
                continue
            first, *others = run.replace(self._join, "").split(self._cut)
            ids += vocabulary.encode(first)
            for other in others:
                ids += encode_within(vocabulary, other)
        return ids

    def _mark_tag(self, tag: str) -> str:
        if tag not in self._markup and not _BAR.search(tag):
            return tag
        return tag[0] + (self._cut if self._is_one_token(tag) else self._join) + tag[1:]
