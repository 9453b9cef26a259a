"""What to do about a worker that has died."""

import signal
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

from engines.protocol.wire import Stage

# Past either of these, a model is left down until someone asks for a retry.
MAX_KILLED_LOADS = 3  # in a row, however long each one took
MAX_CRASHES = 10  # within the window
CRASH_WINDOW_SECONDS = 60.0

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


class Remedy(Enum):
    RESTART = auto()
    RESTART_ON_CPU = auto()
    GIVE_UP = auto()


class Recovery:
    """One model's recent deaths, and the remedy that they call for."""

    def __init__(self) -> None:
        self._killed_loads = 0
        self._crashes: deque[float] = deque(maxlen=MAX_CRASHES)

    def after(self, ending: Exit, stage: Stage, now: float) -> Remedy:
        if stage is Stage.LOADING_ON_GPU:
            return Remedy.RESTART_ON_CPU
        hopeless = self._crashes_often(now) if stage is Stage.SERVING else self._cannot_load(ending)
        if not hopeless:
            return Remedy.RESTART
        self._killed_loads = 0
        self._crashes.clear()
        return Remedy.GIVE_UP

    def _crashes_often(self, now: float) -> bool:
        self._killed_loads = 0
        self._crashes.append(now)
        return len(self._crashes) == MAX_CRASHES and now - self._crashes[0] < CRASH_WINDOW_SECONDS

    def _cannot_load(self, ending: Exit) -> bool:
        """A worker that is killed from outside may do better next time; one that aborts will not."""
        self._killed_loads += 1
        return not ending.from_outside or self._killed_loads == MAX_KILLED_LOADS
