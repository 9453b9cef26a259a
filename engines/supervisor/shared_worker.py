"""An adapter's place in the worker of its base."""

import queue
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, Protocol

from engines.models.files import Adapter
from engines.protocol import wire
from engines.supervisor.stream import Stream
from engines.types.errors import QuartetError, Unavailable
from engines.types.events import Progress
from engines.types.model import Status

POLL_SECONDS = 0.05  # between reports of how the base's download goes


class Base(Protocol):
    """The model that an adapter was trained on."""

    name: str
    status: Status
    width: int

    @property
    def pid(self) -> int | None: ...
    def submit_packed(self, request: wire.Packed, visitor: str, adapter: Adapter | None = None) -> Stream[Any]: ...


class SharedWorker:
    """Takes and gives the messages of a WorkerProcess, and has no process: each job becomes a job of the base.

    So the base's queue, watchdog and restarts cover the adapter's jobs too.
    """

    memory = 0  # it is counted with the base

    def __init__(self, base: Base, adapter: Adapter) -> None:
        self._base = base
        self._adapter = adapter
        self._streams: dict[int, Stream[Any]] = {}  # by the adapter's numbers for its jobs
        self._messages: queue.SimpleQueue[object | None] = queue.SimpleQueue()
        self._may_load: queue.SimpleQueue[bool] = queue.SimpleQueue()

    @property
    def pid(self) -> int | None:
        return self._base.pid

    def send(self, message: object) -> None:
        """Call it with the pool's lock held, under which the base delivers its events too."""
        match message:
            case wire.Load():
                self._may_load.put(True)
            case wire.Submit():
                self._submit(message)
            case wire.Cancel(number) if stream := self._streams.pop(number, None):
                stream.cancel()

    def messages(self) -> Iterator[object]:
        try:
            yield from self._start()
        except QuartetError as error:
            yield error
        yield from iter(self._messages.get, None)

    def stop(self) -> None:
        self._may_load.put(False)
        self._messages.put(None)
        for stream in list(self._streams.values()):
            stream.cancel()

    def _start(self) -> Iterator[object]:
        while (status := self._base.status).state == "loading":
            yield Progress(status.detail, status.fraction)
            time.sleep(POLL_SECONDS)
        if status.state == "failed":
            raise Unavailable(f"Its base, {self._base.name}, is not available. {status.detail}")
        yield wire.Prepared("llama", 0, self._base.width)
        if self._may_load.get():
            yield from self._base.submit_packed(wire.pack(wire.Describe()), "", self._adapter)

    def _submit(self, job: wire.Submit) -> None:
        try:
            stream = self._base.submit_packed(job.request, job.visitor, self._adapter)
        except QuartetError as error:
            self._messages.put(wire.End(job.job, error))
        else:
            self._streams[job.job] = stream
            stream.watch(partial(self._pass_on, job.job, stream))

    def _pass_on(self, number: int, stream: Stream[Any]) -> None:
        failure = None
        try:
            while events := stream.take(wait=False):
                for event in events:
                    self._messages.put(wire.Event(number, event))
            if events is not None:
                return
        except QuartetError as error:
            failure = error
        if self._streams.pop(number, None):
            self._messages.put(wire.End(number, failure))
