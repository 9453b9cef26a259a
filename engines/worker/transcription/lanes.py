"""Sharing the cores among windows. One window on each core beats one window shared among them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Runner
from engines.types.fairness import Shares, send_back
from engines.worker.transcription.recogniser import Lane

T = TypeVar("T")

WINDOW_CELLS = 1500  # the most that an encoder takes through its weights in one call


@dataclass(eq=False)
class Listener:
    """One job, as the lanes know it."""

    visitor: str
    stopped: threading.Event = field(default_factory=threading.Event)
    windows: int = 0  # that it has started


class Lanes:
    """Visitors take the lanes in rotation. One more is kept for first windows, so that a clip starts at once.

    Only the worker's own thread calls the methods.
    """

    def __init__(self, runner: Runner, count: int) -> None:
        self.count = count
        self._runner = runner  # it has the worker's share of the cores, and is woken when a lane is free
        self._pool = ThreadPoolExecutor(count + 1)
        self._running: dict[Future[Any], str] = {}  # with the visitor of each
        self._first_windows: set[Future[Any]] = set()  # among those running
        self._waiting: list[Listener] = []

    def claim(self, listener: Listener) -> bool:
        """Whether the job may `start` a window now. If not, it keeps its place until it asks again or leaves."""
        for future in [future for future in self._running if future.done()]:
            self._first_windows.discard(future)
            send_back(self._waiting, self._running.pop(future))
        if listener not in self._waiting:
            self._waiting.append(listener)
        if self._next() is not listener:
            return False
        self._waiting.remove(listener)
        return True

    def start(self, work: Callable[[Lane], T], listener: Listener, *, last_window: bool) -> Future[T]:
        """A last window may use the cores that the other lanes leave."""
        sharers = len(self._running) + 1 if last_window else self.count

        def threads() -> int:
            heartbeat.record(heartbeat.job, cells=WINDOW_CELLS)  # a recogniser asks before each pass of its model
            return max(1, self._runner.threads // sharers)

        future = self._pool.submit(heartbeat.watched(work), Lane(threads, listener.stopped))
        self._running[future] = listener.visitor
        if not listener.windows:
            self._first_windows.add(future)
        listener.windows += 1
        future.add_done_callback(lambda _: self._runner.wake())
        return future

    def leave(self, listener: Listener) -> None:
        listener.stopped.set()
        if listener in self._waiting:
            self._waiting.remove(listener)
        self._runner.wake()

    def close(self) -> None:
        self._pool.shutdown()

    def _next(self) -> Listener | None:
        usable = min(self.count, self._runner.threads)
        if len(self._running) > usable:
            return None
        is_lane_free = len(self._running) - len(self._first_windows) < usable
        eligible = [listener for listener in self._waiting if is_lane_free or not listener.windows]
        shares = Shares(self._running.values())
        return min(eligible, key=lambda listener: shares.of(listener.visitor), default=None)
