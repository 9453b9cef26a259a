"""Sharing the cores among windows. One window on each core beats one window shared among them."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Runner
from engines.worker.transcription.recogniser import Lane

T = TypeVar("T")

WINDOW_CELLS = 1500  # the most that an encoder takes through its weights in one call


class Lanes:
    """Jobs take the lanes in rotation. One more is kept for first windows, so that a clip starts at once.

    A job is known by its `stopped` event. Only the worker's own thread calls the methods.
    """

    def __init__(self, runner: Runner, count: int) -> None:
        self.count = count
        self._runner = runner  # it has the worker's share of the cores, and is woken when a lane is free
        self._pool = ThreadPoolExecutor(count + 1)
        self._running: list[Future[Any]] = []
        self._first_windows: set[Future[Any]] = set()  # among those running
        self._waiting: deque[threading.Event] = deque()

    def claim(self, stopped: threading.Event, *, first_window: bool) -> bool:
        """Whether the job may `start` a window now. If not, it keeps its place until it asks again or leaves."""
        self._running = [future for future in self._running if not future.done()]
        self._first_windows.intersection_update(self._running)
        if stopped not in self._waiting:
            self._waiting.append(stopped)
        usable = min(self.count, self._runner.threads)
        is_next = self._waiting[0] is stopped and len(self._running) - len(self._first_windows) < usable
        if len(self._running) > usable or not (first_window or is_next):
            return False
        self._waiting.remove(stopped)
        return True

    def start(
        self, work: Callable[[Lane], T], stopped: threading.Event, *, first_window: bool, last_window: bool
    ) -> Future[T]:
        """A last window may use the cores that the other lanes leave."""
        sharers = len(self._running) + 1 if last_window else self.count

        def threads() -> int:
            heartbeat.record(heartbeat.job, cells=WINDOW_CELLS)  # a recogniser asks before each pass of its model
            return max(1, self._runner.threads // sharers)

        future = self._pool.submit(heartbeat.watched(work), Lane(threads, stopped))
        self._running.append(future)
        if first_window:
            self._first_windows.add(future)
        future.add_done_callback(lambda _: self._runner.wake())
        return future

    def leave(self, stopped: threading.Event) -> None:
        stopped.set()
        if stopped in self._waiting:
            self._waiting.remove(stopped)
        self._runner.wake()

    def close(self) -> None:
        self._pool.shutdown()
