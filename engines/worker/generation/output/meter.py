"""Counting and timing an answer."""

import time

from engines.types.events import Finished, FinishReason


class Meter:
    def __init__(self) -> None:
        self.tokens = 0
        self._began = self._first = self._last = time.perf_counter()

    def tick(self) -> None:
        self.tokens += 1
        self._last = time.perf_counter()
        if self.tokens == 1:
            self._first = self._last

    def finished(self, reason: FinishReason, prompt_tokens: int, cached: int = 0, guessed: int = 0) -> Finished:
        rate = (self.tokens - 1) / (self._last - self._first) if self._last > self._first else 0.0
        return Finished(reason, prompt_tokens, self.tokens, cached, self._first - self._began, rate, guessed)
