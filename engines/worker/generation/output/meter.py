"""Counting and timing an answer."""

import time

from engines.types.events import Finished, FinishReason


class Meter:
    """Times an answer's tokens from the moment that it is made."""

    def __init__(self) -> None:
        self.tokens = 0
        self._began = time.perf_counter()
        self._first = self._began
        self._last = self._began

    def tick(self) -> None:
        self.tokens += 1
        self._last = time.perf_counter()
        if self.tokens == 1:
            self._first = self._last

    def finished(self, reason: FinishReason, prompt_tokens: int, cached: int = 0) -> Finished:
        seconds = self._last - self._first
        return Finished(
            reason,
            prompt_tokens=prompt_tokens,
            completion_tokens=self.tokens,
            cached_tokens=cached,
            first_token_seconds=self._first - self._began,
            tokens_per_second=(self.tokens - 1) / seconds if seconds else 0.0,
        )
