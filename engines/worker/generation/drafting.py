"""Prompt-lookup speculation: draft the tokens that followed when the answer's last words appeared before.

A drafted token is kept only where the sampler, run as usual, picks the same one. So drafting changes the speed
and never the distribution.
"""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from operator import mul

GRAM_SIZES = (8, 4, 2, 1)  # suffix lengths to look up, best first
DRAFT_SIZES = (0, 1, 3, 7, 11, 15, 23, 31)  # with the sure token, whole tiles of the matrix kernels
# The longer the answer has been repeating, the likelier it goes on.
MATCH_BOUNDS = (2, 4, 8, 16)
FIRST_HIT_RATES = (0.2, 0.45, 0.75, 0.9, 0.95)
# An edit breaks off a copy, which then goes on from nearly the same place.
MIN_COPY = 4  # tokens
EDIT_TOKENS = 6  # that an edit may take out, or put in
RESUMED_MATCH = 8  # what a match at that place is worth
CONFIDENT = 0.8  # a hit rate that a draft model would not better
DECAY = 0.92  # weight of the past in a running hit rate


class NgramDrafter:
    """An index of one sequence's n-grams, and how often following them has been right."""

    def __init__(self) -> None:
        self._follows: dict[tuple[int, ...], int] = {}  # n-gram -> the cell after its latest appearance
        self._indexed = 0
        self._source: int | None = None  # the cell that the next token is expected to repeat
        self._matched = 0  # tokens before it that the answer has just repeated
        self._edit: tuple[int, int] | None = None  # where a copy broke off: in its source, and in the answer
        self._hit_rates = list(FIRST_HIT_RATES)

    @property
    def is_confident(self) -> bool:
        return self._source is not None and self._hit_rates[_band(self._matched)] > CONFIDENT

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
            if self._matched >= MIN_COPY:
                self._edit = (self._source, len(keys))
        if resumed := self._after_edit(keys):
            self._source = resumed
            self._matched = RESUMED_MATCH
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

    def _after_edit(self, keys: Sequence[int]) -> int | None:
        """The cell after the newest token, if that is found where a copy broke off a moment ago."""
        if not self._edit or len(keys) - self._edit[1] > EDIT_TOKENS:
            return None
        near = range(self._edit[0], min(self._edit[0] + EDIT_TOKENS, len(keys) - 1))
        return next((cell + 1 for cell in near if keys[cell] == keys[-1]), None)

    def _index(self, keys: Sequence[int]) -> None:
        for end in range(self._indexed, len(keys)):
            for size in GRAM_SIZES:
                self._follows[tuple(keys[max(0, end - size) : end])] = end
        self._indexed = len(keys)


def _band(matched: int) -> int:
    return bisect(MATCH_BOUNDS, matched)
