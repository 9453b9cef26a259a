"""Constrained output: llguidance says which tokens may come next."""

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
from llguidance import LLMatcher, LLParserLimits, LLTokenizer, TokenizerWrapper

from engines.types.errors import BadInput
from engines.types.messages import Floats
from engines.worker.generation.decoder import Vocabulary
from engines.worker.generation.encoding import any_of, encode_within
from engines.worker.generation.output.budget import Budget

# A GBNF grammar that is read by the character needs more parser items than a schema does.
_LIMITS = LLParserLimits(step_max_items=250_000, verbose_errors=False)
_CONTROL = b"\xff"  # llguidance knows a control token by this first byte
_PLACE = re.compile(r"^at [0-9()]+: ")  # in a grammar that the user has never seen
_PLAIN_CAUSES = {"NoExtensionBias": "no text can satisfy it."}


class OutputVocabulary:
    """A vocabulary as answers are read: the control tokens that mark reasoning or calls have their text.

    So a format is a matter of text alone, whether a model has one token for a marker or spells it out.
    """

    def __init__(self, vocabulary: Vocabulary, is_marker: Callable[[str], bool]) -> None:
        self._vocabulary = vocabulary
        self._markers = {
            text: token
            for text, token in vocabulary.control_tokens.items()
            if text and is_marker(text) and not vocabulary.ends_text(token)
        }
        self._pieces = {token: text.encode() for text, token in self._markers.items()}
        self._marker = any_of(self._markers)

    def piece(self, token: int) -> bytes:
        return self._pieces.get(token) or self._vocabulary.piece(token)

    def encode(self, text: str) -> list[int]:
        ids = []
        for index, run in enumerate(self._marker.split(text)):
            ids += [self._markers[run]] if index % 2 else encode_within(self._vocabulary, run)
        return ids

    def named(self, text: str) -> list[int]:
        """Like `encode`, but any control token can be named."""
        control = self._vocabulary.control_tokens
        return [control[text]] if text in control else self.encode(text)

    @cached_property
    def ends(self) -> list[int]:
        """The tokens that end an answer."""
        return [token for token in range(self._vocabulary.size) if self._vocabulary.ends_text(token)]

    @cached_property
    def tokenizer(self) -> LLTokenizer:
        vocabulary = self._vocabulary
        if not self.ends:
            raise BadInput("This model has no token that ends an answer, so it cannot keep to a schema or a grammar.")
        pieces = [b"" if token in self.ends else self.piece(token) for token in range(vocabulary.size)]
        tokens = [piece or _CONTROL + vocabulary.piece(token, special=True) for token, piece in enumerate(pieces)]
        return LLTokenizer(TokenizerWrapper(_Tokenizer(tokens, self.ends[0], self.encode)), eos_token=self.ends)


@cache
def output_vocabulary(vocabulary: Vocabulary, is_marker: Callable[[str], bool]) -> OutputVocabulary:
    """One for all the runners of a model, since its tokenizer is slow to build."""
    return OutputVocabulary(vocabulary, is_marker)


class _Tokenizer:
    """What llguidance's TokenizerWrapper takes."""

    bos_token_id = None

    def __init__(self, tokens: list[bytes], eos: int, encode: Callable[[str], list[int]]) -> None:
        self.tokens = tokens
        self.eos_token_id = eos
        self._encode = encode

    def __call__(self, text: bytes | str) -> list[int]:
        return self._encode(text if isinstance(text, str) else text.decode())


class TokenMask:
    """One place in a text that must follow any of some grammars.

    They have a matcher each. In one grammar, a call that begins with a brace would shut out a JSON object,
    since llguidance's lexer takes the longer terminal and never goes back.
    """

    def __init__(self, matchers: Sequence[LLMatcher], tokenizer: LLTokenizer, budget: Budget) -> None:
        self._matchers = matchers  # those that the text so far fits
        self._tokenizer = tokenizer
        self._budget = budget

    def apply(self, logits: Floats) -> None:
        allowed = np.zeros(len(logits), np.uint8)
        masks = self._budget.spend(lambda: [matcher.compute_logit_bias() for matcher in self._matchers])
        for matcher, mask in zip(self._matchers, masks, strict=True):
            _check(matcher, self._budget.subject)
            allowed |= np.frombuffer(mask, np.uint8)[: len(logits)]
        logits[allowed == 0] = -np.inf

    def accept(self, token: int) -> None:
        fitting = [matcher for matcher in self._matchers if matcher.consume_token(token)]
        if not fitting:
            _check(self._matchers[0], self._budget.subject)
            raise BadInput(f"{self._budget.subject} allows no token of this model's vocabulary here.")
        self._matchers = fitting

    def keep_last(self) -> None:
        """Hold the text to the last of its grammars alone."""
        self._matchers = self._matchers[-1:]

    def after(self, text: str) -> "TokenMask | None":
        """A mask of its own, for the place after `text`. None if no grammar allows that text."""
        tokens = self._tokenizer.greedy_tokenize(text)
        copies = [matcher.deep_copy() for matcher in self._matchers]
        fitting = [matcher for matcher in copies if matcher.try_consume_tokens(tokens) == len(tokens)]
        return TokenMask(fitting, self._tokenizer, self._budget) if fitting else None


def compile_grammar(grammar: str, tokenizer: LLTokenizer, subject: str) -> LLMatcher:
    """`subject` names the grammar's source in an error."""
    matcher = LLMatcher(tokenizer, LLMatcher.grammar_from_lark(grammar), log_level=0, limits=_LIMITS)
    _check(matcher, subject)
    return matcher


def _check(matcher: LLMatcher, subject: str) -> None:
    if matcher.is_error():
        cause = _PLACE.sub("", matcher.get_error().splitlines()[0])
        raise BadInput(f"{subject} cannot be used: {_PLAIN_CAUSES.get(cause, cause)}")
