"""Several jobs in a row, offered as one Stream."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from engines.supervisor.model import Model
from engines.supervisor.stream import Stream
from engines.types.errors import QuartetError, Unavailable

log = logging.getLogger("quartet.engines")

T = TypeVar("T")
Submit = Callable[[object], Stream[Any]]


def compose(model: Model, visitor: str, steps: Callable[[Submit], Iterable[T]]) -> Stream[T]:
    """Run `steps` on a thread. Cancelling the stream cancels the jobs it has submitted, and refuses it any more."""
    jobs: list[Stream[Any]] = []
    cancelled = threading.Event()

    def cancel() -> None:
        cancelled.set()
        while jobs:
            jobs.pop().cancel()

    def submit(request: object) -> Stream[Any]:
        jobs.append(job := model.submit(request, visitor))
        if cancelled.is_set():
            raise Unavailable("The request was stopped.")
        return job

    def run() -> None:
        failure = None
        try:
            for event in steps(submit):
                stream.put(event)
        except QuartetError as error:
            failure = error
        except Exception:
            log.exception("A composed job failed")
            failure = Unavailable("The request failed. The server's log has the details.")
        stream.end(None if cancelled.is_set() else failure)
        cancel()

    stream: Stream[T] = Stream(cancel)
    threading.Thread(target=run, daemon=True).start()
    return stream
