"""How a worker ended, and when a model that has failed is tried again. The rule is the same for every role."""

import math
import signal
from dataclasses import dataclass

PATIENCE = 3  # failures in a row, from which a model is failing
FIRST_WAIT = 5.0  # seconds; each further wait is twice as long
LONGEST_WAIT = 60.0
FORGOTTEN_AFTER = 5 * LONGEST_WAIT  # without a failure

_HINTS: dict[int, str] = {
    signal.SIGILL: "the native libraries were built for another CPU",
    signal.SIGKILL: "often for lack of memory",
}


@dataclass(frozen=True)
class Exit:
    """How a process ended."""

    code: int  # its exit status, or minus the number of the signal

    @property
    def from_outside(self) -> bool:
        return -self.code in (signal.SIGKILL, signal.SIGTERM)

    def __str__(self) -> str:
        if self.code >= 0:
            return f"exit status {self.code}"
        name = (signal.strsignal(-self.code) or f"signal {-self.code}").lower()
        hint = _HINTS.get(-self.code)
        return f"{name}: {hint}" if hint else name


class Recovery:
    """One model's failures since it last served a request: loads, crashes, hangs and errors of its own alike."""

    def __init__(self) -> None:
        self._failures = 0
        self._last_failure = -math.inf
        self._loaded_since = False
        self._wait = 0.0
        self._retry_at = -math.inf

    def served(self) -> None:
        self._failures = 0
        self._wait = 0.0
        self._retry_at = -math.inf

    def loaded(self) -> None:
        """It is no longer failing. The count stands, so that a model which only ever loads waits longer each time."""
        self._loaded_since = True
        self._retry_at = -math.inf

    def failed(self, now: float, *, lasting: bool = False) -> None:
        """`lasting`: the same would happen again at once, so the back-off begins now."""
        if now - self._last_failure > FORGOTTEN_AFTER:
            self.served()
        self._failures += 1
        self._loaded_since = False
        if not self.seconds_to_wait(now) and (lasting or self._failures >= PATIENCE):
            self._wait = min(LONGEST_WAIT, 2 * self._wait or FIRST_WAIT)
            self._retry_at = now + self._wait
        self._last_failure = now

    def is_failing(self, now: float) -> bool:
        return self._failures >= PATIENCE and not self._loaded_since and now - self._last_failure <= FORGOTTEN_AFTER

    def seconds_to_wait(self, now: float) -> int:
        return math.ceil(max(0, self._retry_at - now))
