"""The server's record of a job."""

from dataclasses import dataclass
from typing import Any

from engines.protocol import wire
from engines.supervisor.stream import Stream
from engines.types.events import Progress, Started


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
