"""How much time one request's grammars may take from the thread that all visitors share."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from engines.types.errors import BadInput

T = TypeVar("T")

# Of CPU time, so that a busy machine refuses nothing: what each step earns, and the most that can be saved up.
SECONDS_PER_STEP = 0.2
SPARE_SECONDS = 0.8
POLL_SECONDS = 0.1

# llguidance cannot be interrupted, so it runs where it can be left behind. Its own limits end it within seconds.
_threads = ThreadPoolExecutor(16, thread_name_prefix="grammar")


class Budget:
    """llguidance bounds its work by counts, and within them a token can still cost a thousand times the usual."""

    def __init__(self, subject: str, answers: int) -> None:
        self.subject = subject  # names the constraint in an error
        self._per_token = SECONDS_PER_STEP / answers
        self._left = SPARE_SECONDS

    def spend(self, work: Callable[[], T]) -> T:
        """Do the work for one token, or refuse the request."""
        self._left = min(SPARE_SECONDS, self._left + self._per_token)
        if self._left <= 0:
            raise self._refusal()
        began = time.process_time()
        future = _threads.submit(_timed, work)
        while time.process_time() - began < SPARE_SECONDS:
            if wait([future], POLL_SECONDS).done:
                result, seconds = future.result()
                self._left -= seconds
                return result
        future.cancel()
        self._left = -math.inf  # its other answers end too
        raise self._refusal()

    def _refusal(self) -> BadInput:
        return BadInput(f"{self.subject} takes too much work for each token. Simplify it, or ask for fewer answers.")


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    began = time.thread_time()
    return work(), time.thread_time() - began
