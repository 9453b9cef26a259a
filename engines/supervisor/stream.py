"""A job as the server sees it: its record, and the stream of its events."""

import queue
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from engines.protocol import wire
from engines.types.errors import QuartetError, Unavailable
from engines.types.events import Progress, Started

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class _End:
    error: QuartetError | None


class Stream(Generic[T]):
    """A job's events, in order. Leaving a loop over it early, or `cancel` from any thread, stops the job.

    Events wait here, not in the worker, so a caller who stops reading holds nobody else up.
    """

    def __init__(self, on_cancel: Callable[[], None], model: str = "") -> None:
        self.model = model  # the name of the model that answers
        self._events: queue.SimpleQueue[T | _End] = queue.SimpleQueue()
        self.ended = False  # no more events will come; some may still wait to be taken
        self._on_cancel = on_cancel
        self._end: _End | None = None
        self._watcher: Callable[[], None] | None = None

    def put(self, event: T) -> None:
        self._deliver(event)

    def end(self, error: QuartetError | None = None) -> None:
        self.ended = True
        self._deliver(_End(error))

    def cancel(self) -> None:
        self._on_cancel()
        self.end()

    def watch(self, watcher: Callable[[], None]) -> None:
        """Have `watcher` called, from any thread, whenever `take` has something new."""
        self._watcher = watcher

    def take(self, *, wait: bool = True) -> list[T] | None:
        """The events that have arrived, or None after the last. The job's error is raised after its events."""
        events: list[T] = []
        while self._end is None and ((wait and not events) or not self._events.empty()):
            item = self._events.get()
            if isinstance(item, _End):
                self._end = item
            else:
                events.append(item)
        if events or self._end is None:
            return events
        if self._end.error:
            raise self._end.error
        return None

    def result(self, kind: type[R]) -> R:
        """Wait for the job to end, and return its last event of that type."""
        found = [event for event in self if isinstance(event, kind)]
        if not found:
            raise Unavailable("The request was stopped before it had a result.")
        return found[-1]

    def __iter__(self) -> Iterator[T]:
        with self:
            while (events := self.take()) is not None:
                yield from events

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def _deliver(self, item: T | _End) -> None:
        self._events.put(item)
        if self._watcher:
            self._watcher()


@dataclass
class PendingJob:
    """A request that a worker has yet to finish."""

    stream: Stream[Any]
    visitor: str
    resubmission: wire.Submit | None  # kept for as long as another worker could run it without the caller noticing
    started: bool = False

    def deliver(self, event: object) -> None:
        if isinstance(event, Started):
            if self.started:  # by the worker before this one
                return
            self.started = True
        elif not isinstance(event, Progress):
            self.resubmission = None
        self.stream.put(event)
