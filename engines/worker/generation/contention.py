"""Answering with fewer threads while other programs hold some of the cores.

A step meets at some hundreds of barriers, and at each one all wait for any thread that has lost its core.
"""

import time
from collections.abc import Callable

from native.cpu import seconds_waited_for_cores

WINDOW_SECONDS = 0.1
# Threads that wait for a core, on average. From here on, one thread alone is quicker than two.
CONTENDED = 0.4
RETRY_SECONDS = 1.5  # until all the threads are tried again


class Contention:
    """Counts the cores that this process asked for lately, and did not get."""

    def __init__(
        self, waited: Callable[[], float] = seconds_waited_for_cores, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._waited = waited
        self._clock = clock
        self._window_began = clock()
        self._waited_before = waited()
        self._lost_cores = 0
        self._retry_at = 0.0

    def usable(self, threads: int) -> int:
        """Call it before every step."""
        now = self._clock()
        if now >= self._retry_at:
            self._lost_cores = 0
        if now - self._window_began >= WINDOW_SECONDS:
            waited = self._waited()
            waiting_threads = (waited - self._waited_before) / (now - self._window_began)
            self._window_began = now
            self._waited_before = waited
            if waiting_threads > CONTENDED:
                self._lost_cores += max(1, round(waiting_threads))
                self._retry_at = now + RETRY_SECONDS
        return max(1, threads - self._lost_cores)
