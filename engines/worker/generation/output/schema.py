"""JSON-schema output: llguidance says which tokens may come next."""

from collections.abc import Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper

from engines.types.errors import BadInput
from engines.types.messages import Floats
from engines.worker.generation.decoder import Vocabulary

# Left free, a small model can fill its whole answer with white space.
WHITESPACE = r"[ ]?|\n[ ]{0,12}"
LEAD = "\x02"  # no vocabulary merges it with what follows


class SchemaMask:
    def __init__(self, schema: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        try:
            grammar = LLMatcher.grammar_from_json_schema(dict(schema), defaults={"whitespace_pattern": WHITESPACE})
        except ValueError as error:
            raise BadInput(f"The JSON schema cannot be used: {error}") from None
        self._matcher = LLMatcher(_tokenizer(vocabulary), grammar, log_level=0)
        self._check()

    def apply(self, logits: Floats) -> None:
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(logits)]
        self._check()
        logits[allowed == 0] = -np.inf

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)

    def _check(self) -> None:
        if self._matcher.is_error():
            raise BadInput(f"The JSON schema cannot be used: {self._matcher.get_error().splitlines()[0]}")


class _Adapter(SimpleNamespace):
    def __call__(self, text: str) -> list[int]:
        """SentencePiece puts a space before a text. Here a control character takes it, and both are dropped."""
        encode = self.vocabulary.encode
        return list(encode(LEAD + text)[len(encode(LEAD)) :])  # the TypeError on bytes tells llguidance to send str


@cache
def _tokenizer(vocabulary: Vocabulary) -> LLTokenizer:
    # llguidance marks control tokens with a leading 0xFF.
    pieces = [vocabulary.piece(t) or b"\xff" + vocabulary.piece(t, special=True) for t in range(vocabulary.size)]
    adapter = _Adapter(vocabulary=vocabulary, tokens=pieces, eos_token_id=vocabulary.eos, bos_token_id=None)
    return LLTokenizer(TokenizerWrapper(adapter))
