"""Prompt-lookup speculation: guess that the answer goes on as it did when these words last appeared.

A guess is kept only where the sampler, run as usual, picks the same token. So guessing changes the speed
and never the distribution.
"""

GRAM_SIZES = (6, 3, 2)  # suffix lengths to look up, best first
DRAFT_SIZES = (0, 3, 7, 11, 15)  # with the sure token, whole tiles of ggml's matrix kernels; others cost as much
MEMORY = 0.88  # weight of the past in the running hit rate


class Lookup:
    def __init__(self, keys: list[int]) -> None:
        self._keys = keys  # the prompt's own list, which grows
        self._follows: dict[tuple[int, ...], int] = {}  # n-gram -> the cell after its latest appearance
        self._indexed = 0
        self._source: int | None = None  # the cell that the next token is expected to repeat
        self._hit_rate = 0.3

    def observe(self) -> None:
        """Call after each new token. Every expectation is scored, drafted or not, so learning costs nothing."""
        keys = self._keys
        if self._source is not None:
            hit = keys[self._source] == keys[-1]
            self._hit_rate = MEMORY * self._hit_rate + (1 - MEMORY) * hit
            if hit:
                self._source += 1
                return
        for end in range(self._indexed, len(keys)):
            for size in GRAM_SIZES:
                self._follows[tuple(keys[max(0, end - size) : end])] = end
        self._indexed = len(keys)
        suffixes = (tuple(keys[-size:]) for size in GRAM_SIZES)
        self._source = next((self._follows[gram] for gram in suffixes if gram in self._follows), None)

    def draft(self, cost: float, limit: int) -> tuple[int, ...]:
        """As many guesses as are expected to pay, when each costs `cost` of a plain step."""
        if self._source is None:
            return ()

        def speed(size: int) -> float:
            """The k-th guess is kept with probability hit_rate ** k."""
            return sum(self._hit_rate**k for k in range(size + 1)) / (1 + cost * size)

        guesses = self._keys[self._source : self._source + max(0, min(max(DRAFT_SIZES, key=speed), limit))]
        return tuple(guesses) if min(guesses, default=0) >= 0 else ()
