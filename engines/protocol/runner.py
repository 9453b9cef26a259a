"""The contract between a worker process and the back end that it hosts."""

import threading
from collections.abc import Collection, Generator
from dataclasses import dataclass, field
from typing import Any

from engines.models.files import Adapter
from engines.types.errors import Unavailable
from engines.types.model import ModelInfo
from engines.types.requests import Request

# What a job yields is sent to its caller. Yielding None pauses the job, so that the others can go on.
JobSteps = Generator[object | None, None, None]


@dataclass(frozen=True)
class Job:
    """A request in a worker. The model has every capability that it needs."""

    request: Request[Any]
    visitor: str = ""
    # Set from another thread, so a native abort callback can see it in the middle of a call.
    cancelled: threading.Event = field(default_factory=threading.Event)


class Runner:
    """A loaded model. One thread calls every method, so a Runner needs no locks.

    The worker runs jobs in turn, each until it pauses, calls `step`, and starts again. A job that is cancelled has its
    generator closed, so `finally` is the place to release what it holds. A step that outlasts its
    deadline ends the worker, so one that runs the model says so to `heartbeat`.
    """

    info: ModelInfo
    threads: int = 1  # this worker's present share of the cores; updated from another thread

    def run(self, job: Job) -> JobSteps:
        raise NotImplementedError

    def adapted(self, adapter: Adapter) -> "Runner":
        """The Runner for an adapter's jobs. This one's `step` and `close` cover it."""
        raise Unavailable(f"Its base runs on {self.info.backend}, which applies no adapters.")

    def step(self) -> None:
        """Do one short part of the work that jobs share, such as a batch."""

    def batched_jobs(self) -> Collection[int]:
        """The numbers of the jobs that `step` works on. They only pass on its events, and so need no turn."""
        return ()

    def wake(self) -> None:
        """Called from another thread when a job arrives or is cancelled, for a `step` that sleeps."""

    def close(self) -> None:
        """Free the handles."""


class WaitingRunner(Runner):
    """For a back end whose work runs on other threads. They call `wake` when a job has something to report."""

    def __init__(self) -> None:
        self._changed = threading.Event()

    def step(self) -> None:
        self._changed.wait(0.25)  # the worker must go on recording heartbeats
        self._changed.clear()

    def wake(self) -> None:
        self._changed.set()
