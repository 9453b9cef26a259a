"""Several jobs in a row, offered as one Stream."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from engines.supervisor.model import Model
from engines.supervisor.stream import Stream
from engines.types.errors import QuartetError, Unavailable
from engines.types.requests import Event, Request

log = logging.getLogger("quartet.supervisor")

T = TypeVar("T")


class JobGroup:
    """The jobs behind one composed stream. Once it is cancelled, so are they, and no more can start."""

    def __init__(self, model: Model, visitor: str) -> None:
        self.model = model
        self.visitor = visitor
        self.cancelled = threading.Event()
        self._streams: list[Stream[Any]] = []

    def submit(self, request: Request[Event]) -> Stream[Event]:
        return self.adopt(self.model.submit(request, self.visitor))

    def adopt(self, stream: Stream[T]) -> Stream[T]:
        """Take on a job that was started elsewhere, such as on another model."""
        self._streams.append(stream)
        if self.cancelled.is_set():
            raise Unavailable("The request was stopped.")
        return stream

    def cancel(self) -> None:
        self.cancelled.set()
        for stream in self._streams:
            stream.cancel()


def compose(model: Model, visitor: str, steps: Callable[[JobGroup], Iterable[T]]) -> Stream[T]:
    """Run `steps` on a thread, and stream what it yields."""
    jobs = JobGroup(model, visitor)
    stream: Stream[T] = Stream(jobs.cancel, model.name)
    threading.Thread(target=relay, args=(lambda: steps(jobs), stream, jobs), daemon=True).start()
    return stream


def relay(steps: Callable[[], Iterable[T]], stream: Stream[T], jobs: JobGroup) -> None:
    """Put what `steps` yields into the stream, and then end it and its jobs."""
    failure = None
    try:
        for event in steps():
            stream.put(event)
    except QuartetError as error:
        failure = error
    except Exception:
        log.exception("A composed job failed")
        failure = Unavailable("The request failed. The server's log has the details.")
    stream.end(None if jobs.cancelled.is_set() else failure)
    jobs.cancel()
