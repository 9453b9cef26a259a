"""Telling a worker that hangs from one that is slow."""

from dataclasses import dataclass
from enum import Enum, auto

from engines.protocol.heartbeat import Step

TICK_SECONDS = 0.5
STALLED_SHARE = 1 / 3  # of a step's deadline, after which the model is no longer called ready


class Activity(Enum):
    """What the operating system says of a process."""

    RUNNABLE = auto()  # it runs, or waits for a core or for the disk
    ASLEEP = auto()
    STOPPED = auto()  # by a signal


@dataclass(frozen=True)
class Vitals:
    """A worker at one moment."""

    step: Step
    cpu_seconds: float  # of all its threads, since it started
    activity: Activity


class Liveness(Enum):
    WELL = auto()
    STALLED = auto()
    HUNG = auto()


class Watchdog:
    """Holds each step of one worker to its deadline. It is shown the worker's vitals at every tick.

    A step is charged for the time in which it ran, and for the time in which it would not run. It is not charged for
    waiting for a core, so a busy machine is no hang. Ticks are counted and no clock is read, so neither is a machine
    that was suspended.
    """

    def __init__(self, step_seconds: float) -> None:
        self._step_seconds = step_seconds
        self._last: Vitals | None = None
        self._charged = 0.0

    def judge(self, vitals: Vitals) -> Liveness:
        last = self._last
        self._last = vitals
        # A download or a conversion has no steps, and may take any time.
        is_loading = not vitals.step.number and vitals.activity is not Activity.STOPPED
        if last is None or last.step.number != vitals.step.number or is_loading:
            self._charged = 0.0
            return Liveness.WELL
        ran = vitals.cpu_seconds - last.cpu_seconds
        if ran or vitals.activity is Activity.RUNNABLE:
            self._charged += min(ran, TICK_SECONDS)
        else:
            self._charged += TICK_SECONDS
        deadline = vitals.step.deadline or self._step_seconds
        if self._charged >= deadline:
            return Liveness.HUNG
        return Liveness.STALLED if self._charged >= STALLED_SHARE * deadline else Liveness.WELL
