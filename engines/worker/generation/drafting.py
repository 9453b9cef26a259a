"""Prompt-lookup speculation: guess that the answer goes on as it did when these words last appeared.

A guess is kept only where the sampler, run as usual, picks the same token. So guessing changes the speed
and never the distribution.
"""

from itertools import accumulate
from operator import mul

GRAM_SIZES = (6, 3, 2)  # suffix lengths to look up, best first
DRAFT_SIZES = (0, 3, 7, 11, 15)  # with the sure token, whole tiles of the matrix kernels
# The longer the answer has been repeating, the likelier it goes on. Each rate covers STRIDE lengths of match.
FIRST_HIT_RATES, STRIDE = (0.4, 0.75, 0.93), 4
MEMORY = 0.9  # weight of the past in a running hit rate


class NgramDrafter:
    def __init__(self, keys: list[int]) -> None:
        self._keys = keys  # the prompt's own list, which grows
        self._follows: dict[tuple[int, ...], int] = {}  # n-gram -> the cell after its latest appearance
        self._indexed = 0
        self._source: int | None = None  # the cell that the next token is expected to repeat
        self._matched = 0  # tokens before it that the answer has just repeated
        self._hit_rates = list(FIRST_HIT_RATES)

    def observe(self) -> None:
        """Call after each new token. Every expectation is scored, drafted or not, so learning costs nothing."""
        keys = self._keys
        if self._source is not None:
            hit, band = keys[self._source] == keys[-1], _band(self._matched)
            self._hit_rates[band] = MEMORY * self._hit_rates[band] + (1 - MEMORY) * hit
            if hit:
                self._source, self._matched = self._source + 1, self._matched + 1
                return
        for end in range(self._indexed, len(keys)):
            for size in GRAM_SIZES:
                self._follows[tuple(keys[max(0, end - size) : end])] = end
        self._indexed = len(keys)
        suffixes = (tuple(keys[-size:]) for size in GRAM_SIZES)
        gram = next((gram for gram in suffixes if gram in self._follows), ())
        self._source, self._matched = self._follows.get(gram), len(gram)

    def draft(self, cost: float, limit: int) -> tuple[int, ...]:
        """As many guesses as are expected to pay, when each costs `cost` of a plain step."""
        if self._source is None:
            return ()
        rates = (self._hit_rates[_band(self._matched + ahead)] for ahead in range(DRAFT_SIZES[-1]))
        tokens = list(accumulate(accumulate(rates, mul, initial=1.0)))  # expected from a step, by its guesses
        size = max(DRAFT_SIZES, key=lambda size: tokens[size] / (1 + cost * size))
        guesses = self._keys[self._source : self._source + max(0, min(size, limit))]
        return tuple(guesses) if min(guesses, default=0) >= 0 else ()


def _band(matched: int) -> int:
    return min(matched // STRIDE, len(FIRST_HIT_RATES) - 1)
