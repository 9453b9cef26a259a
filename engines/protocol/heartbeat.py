"""How a worker shows that it is making progress.

It writes the step that it is on to a few bytes that it shares with the server. That costs no message for each token,
and can be read while the worker is frozen.
"""

import itertools
import mmap
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")

NO_JOB = -1
MARGIN = 8  # a step may take this many times as long as it is expected to
# Multiply-adds a second on one core. A machine slower than this gets more time for every step.
USUAL_SPEED = 30e9
UNKNOWN_MODEL_BYTES = 4e9  # taken for one that only a device reads

_LAYOUT = struct.Struct("qqd")
PAGE_BYTES = _LAYOUT.size


class Step(NamedTuple):
    """A stretch of work between two signs of life."""

    number: int  # 0 until the worker serves
    job: int  # NO_JOB for work that jobs share
    deadline: float  # seconds


def read_step(page: mmap.mmap) -> Step:
    return Step(*_LAYOUT.unpack_from(page))


class Heartbeat:
    """The steps that a worker's threads are on. The server is shown the oldest, so a hang in any thread is seen."""

    def __init__(self) -> None:
        self._page: mmap.mmap | bytearray = bytearray(PAGE_BYTES)
        self._steps: dict[int, Step] = {}  # by thread, oldest first
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._least_deadline = 0.0
        self._seconds_per_cell = 0.0
        self._last_pass_seconds = 0.0

    @property
    def job(self) -> int:
        """The one that this thread is working for."""
        step = self._steps.get(threading.get_ident())
        return step.job if step else NO_JOB

    def connect(self, page: mmap.mmap, step_seconds: float, model_bytes: int) -> None:
        speed = _core_speed()
        self._least_deadline = step_seconds * max(1, USUAL_SPEED / speed)
        self._seconds_per_cell = (model_bytes or UNKNOWN_MODEL_BYTES) / speed  # a byte is about one weight
        self._page = page

    def record(self, job: int = NO_JOB, *, cells: float = 0) -> None:
        """This thread begins a step, which may take `cells` tokens, patches or frames through the model."""
        expected = max(cells * self._seconds_per_cell, self._last_pass_seconds) if cells else 0
        self._replace(Step(next(self._numbers), job, max(self._least_deadline, MARGIN * expected)))

    @contextmanager
    def forward_pass(self, cells: float) -> Iterator[None]:
        """A step of its own for the model. It is timed, so that a model which is slow for its size gets longer."""
        self.record(self.job, cells=cells)
        began = time.monotonic()
        try:
            yield
        finally:
            self._last_pass_seconds = time.monotonic() - began
            self.record(self.job)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """This thread waits for another, which has deadlines of its own."""
        job = self.job
        self._replace(None)
        try:
            yield
        finally:
            self.record(job)

    def watched(self, work: Callable[P, T]) -> Callable[P, T]:
        """`work`, as a step of the present job that another thread will run."""
        job = self.job

        def run(*arguments: P.args, **keywords: P.kwargs) -> T:
            self.record(job)
            try:
                return work(*arguments, **keywords)
            finally:
                self._replace(None)

        return run

    def _replace(self, step: Step | None) -> None:
        thread = threading.get_ident()
        with self._lock:
            self._steps.pop(thread, None)
            if step:
                self._steps[thread] = step
            if oldest := next(iter(self._steps.values()), None):
                self._page[:] = _LAYOUT.pack(*oldest)


def _core_speed() -> float:
    """Multiply-adds a second, from the best of a few small matrix products."""
    side = 256
    matrix = np.ones((side, side), np.float32)
    seconds = []
    for _ in range(8):
        began = time.perf_counter()
        np.matmul(matrix, matrix)
        seconds.append(time.perf_counter() - began)
    return side**3 / min(seconds)


# One for the process, as its logger is. Until it is connected, nobody watches it.
heartbeat = Heartbeat()
