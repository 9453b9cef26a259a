"""Prompt-lookup speculation: draft the tokens that followed when the answer's last words appeared before.

A drafted token is kept only where the sampler, run as usual, picks the same one. So drafting changes the speed
and never the distribution.
"""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

GRAM_SIZES = (6, 3, 2)  # suffix lengths to look up, best first
DRAFT_SIZES = (0, 3, 7, 11, 15)  # with the sure token, whole tiles of the matrix kernels
# The longer the answer has been repeating, the likelier it goes on. Each rate covers STRIDE lengths of match.
FIRST_HIT_RATES = (0.4, 0.75, 0.93)
STRIDE = 4
DECAY = 0.9  # weight of the past in a running hit rate


class NgramDrafter:
    """An index of one sequence's n-grams, and how often following them has been right."""

    def __init__(self) -> None:
        self._follows: dict[tuple[int, ...], int] = {}  # n-gram -> the cell after its latest appearance
        self._indexed = 0
        self._source: int | None = None  # the cell that the next token is expected to repeat
        self._matched = 0  # tokens before it that the answer has just repeated
        self._hit_rates = list(FIRST_HIT_RATES)

    def observe(self, keys: Sequence[int]) -> None:
        """Call after each new token. Every expectation is scored, drafted or not, so learning costs nothing."""
        if self._source is not None:
            hit = keys[self._source] == keys[-1]
            band = _band(self._matched)
            self._hit_rates[band] = DECAY * self._hit_rates[band] + (1 - DECAY) * hit
            if hit:
                self._source += 1
                self._matched += 1
                return
        self._index(keys)
        suffixes = (tuple(keys[-size:]) for size in GRAM_SIZES)
        gram = next((gram for gram in suffixes if gram in self._follows), ())
        self._source = self._follows.get(gram)
        self._matched = len(gram)

    def draft(self, keys: Sequence[int], cost: float, limit: int) -> tuple[int, ...]:
        """As many tokens as are expected to pay, when each costs `cost` of a plain step."""
        if self._source is None:
            return ()
        hit_rates = (self._hit_rates[_band(self._matched + ahead)] for ahead in range(DRAFT_SIZES[-1]))
        all_right = accumulate(hit_rates, mul, initial=1.0)
        expected_tokens = list(accumulate(all_right))  # from a step, by the size of its draft
        size = max(DRAFT_SIZES, key=lambda size: expected_tokens[size] / (1 + cost * size))
        draft = tuple(keys[self._source : self._source + max(0, min(size, limit))])
        holds_rows = min(draft, default=0) < 0
        return () if holds_rows else draft

    def _index(self, keys: Sequence[int]) -> None:
        for end in range(self._indexed, len(keys)):
            for size in GRAM_SIZES:
                self._follows[tuple(keys[max(0, end - size) : end])] = end
        self._indexed = len(keys)


def _band(matched: int) -> int:
    return min(matched // STRIDE, len(FIRST_HIT_RATES) - 1)
