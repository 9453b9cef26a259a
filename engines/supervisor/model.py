"""One configured model as the server sees it: its state, its jobs, and a worker that is kept alive."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

from engines.models.names import display_name
from engines.protocol import wire
from engines.protocol.runner import LOADING_ON_GPU
from engines.supervisor.metrics import ModelMetrics
from engines.supervisor.process import WorkerProcess
from engines.supervisor.stream import Stream
from engines.types.errors import Busy, QuartetError, Unavailable
from engines.types.events import Progress
from engines.types.model import ModelInfo, WorkerSpec

# A worker that dies this often is left down until someone asks for a retry.
MAX_CRASHES, CRASH_WINDOW_SECONDS = 10, 60.0

State = Literal["standby", "loading", "ready", "failed"]


@dataclass(frozen=True)
class Status:
    state: State  # standby: loads when it is first asked
    detail: str = ""
    fraction: float | None = None


class Host(Protocol):
    """What the models of one server share."""

    lock: threading.Condition

    def admit(self, visitor: str) -> None: ...
    def make_room(self, model: "Model") -> None: ...
    def share_cores(self) -> None: ...


class Model:
    def __init__(self, spec: WorkerSpec, host: Host, environment: Mapping[str, str]) -> None:
        self.spec = spec
        self.name = display_name(spec.name)
        self.status = Status("standby")
        self.info: ModelInfo | None = None  # kept while the model is unloaded
        self.size = 0  # bytes of weights
        self.restarts = 0
        self.metrics = ModelMetrics()
        self.last_used = 0.0
        self._host = host
        self._environment = environment
        self._worker: WorkerProcess | None = None
        self._loads = False  # whether the present worker will serve, or only fetch
        self._jobs: dict[int, tuple[Stream[Any], str]] = {}
        self._numbers = itertools.count()
        self._crashes: deque[float] = deque(maxlen=MAX_CRASHES)
        self.threads = spec.threads
        self._closed = False

    @property
    def launch(self) -> WorkerSpec:
        """The first release's name for `spec`."""
        return self.spec

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    @property
    def visitors(self) -> list[str]:
        """The owner of each job in flight."""
        with self._host.lock:
            return [visitor for _, visitor in self._jobs.values()]

    def start(self, *, load: bool = True) -> None:
        """Begin loading, or try again after a failure. With `load=False`, only fetch and convert."""
        with self._host.lock:
            if self._closed or (self._worker and (self._loads or not load)):
                return
            self.unload()
            if load:
                self._host.make_room(self)
            self._loads, self.threads = load, self.spec.threads
            self._worker = WorkerProcess(replace(self.spec, load=load), self._environment)
            self._set(Status("loading", "Starting"))
            threading.Thread(target=self._listen, args=(self._worker,), daemon=True).start()

    def fetch(self) -> None:
        """Begin to download and convert the newest revision, without loading it."""
        self.spec = replace(self.spec, refresh=True)
        self.start(load=False)

    def wait(self, timeout: float | None = None) -> None:
        """Return once loading has ended well."""
        with self._host.lock:
            self._host.lock.wait_for(lambda: self.status.state != "loading", timeout)
            if self.status.state in ("loading", "failed"):
                raise Unavailable(f"{self.name} is not ready. {self.status.detail}")

    def describe(self) -> ModelInfo:
        """What the model can do, loading it first if it has never been loaded."""
        with self._host.lock:
            if self.info is None and self.status.state != "failed":
                self.start()
            if self.info is None:
                self.wait()
            if self.info is None:
                raise Unavailable(f"{self.name} was shut down.")
            return self.info

    def submit(self, request: object, visitor: str = "") -> Stream[Any]:
        """Start a job. While the model loads, the job waits and is told the progress."""
        with self._host.lock:
            if self._closed or self.status.state == "failed":
                raise Unavailable(f"{self.name} is not available. {self.status.detail}".strip())
            depth = self.spec.limits.queue_depth
            if len(self._jobs) >= self.spec.options.parallel + depth:
                raise Busy(f"{self.name} has a full queue; the limit (queue_depth) is {depth}. Try again soon.")
            self._host.admit(visitor)
            self.start()
            assert self._worker
            number = next(self._numbers)
            stream: Stream[Any] = Stream(lambda: self._cancel(number))
            self._jobs[number] = (stream, visitor)
            self.last_used = time.monotonic()
            self._host.share_cores()
            self._worker.send(wire.Submit(number, request, visitor))
            return stream

    def set_threads(self, threads: int) -> None:
        if self._worker and threads != self.threads:
            self.threads = threads
            self._worker.send(wire.Share(threads))

    def unload(self) -> None:
        """Let the worker go, without waiting for it. The next job loads the model again."""
        with self._host.lock:
            if worker := self._worker:
                self._worker = None
                self._fail_jobs(Unavailable(f"{self.name} was shut down."))
                self._set(Status("standby"))
                threading.Thread(target=worker.stop).start()

    def close(self) -> None:
        with self._host.lock:
            self._closed, worker = True, self._worker
            self.unload()
        if worker:
            worker.stop()

    def _cancel(self, number: int) -> None:
        with self._host.lock:
            if self._jobs.pop(number, None) and self._worker:
                self.metrics.outcomes["cancelled"] += 1
                self._worker.send(wire.Cancel(number))
                self._host.share_cores()

    def _listen(self, worker: WorkerProcess) -> None:
        for message in worker.messages():
            with self._host.lock:
                if worker is self._worker:
                    self._handle(message)
        if worker is self._worker:
            cause = worker.post_mortem()
            with self._host.lock:
                if worker is self._worker:
                    self._recover(cause)

    def _handle(self, message: object) -> None:
        match message:
            case wire.Event(number, value) if number in self._jobs:
                self.metrics.count(value)
                self._jobs[number][0].put(value)
            case wire.End(number, error) if number in self._jobs:
                self.metrics.outcomes["failed" if error else "done"] += 1
                self._jobs.pop(number)[0].end(error)
                self._host.share_cores()
            case Progress(stage, fraction):
                self._set(Status("loading", stage, fraction))
                for stream, _ in self._jobs.values():
                    stream.put(message)
            case wire.Prepared(size):
                self.size = size
                if not self._loads:
                    self.unload()
            case ModelInfo():
                self.info = message
                self._set(Status("ready", message.notice))
                self._host.share_cores()
            case QuartetError():
                self._give_up(str(message))

    def _recover(self, cause: str) -> None:
        self._worker = None
        self._crashes.append(time.monotonic())
        repeating = len(self._crashes) == MAX_CRASHES
        repeating = repeating and self._crashes[-1] - self._crashes[0] < CRASH_WINDOW_SECONDS
        # A worker that is killed from outside while loading may do better next time; one that aborts will not.
        aborted_loading = self.status.state == "loading" and not cause.startswith(("killed", "terminated"))
        if self.status.detail == LOADING_ON_GPU:
            self.spec = replace(self.spec, gpu_failed=True)
        elif repeating or aborted_loading:
            self._give_up(f"Its worker stopped ({cause}). The server's log has the details.")
            return
        self._fail_jobs(Unavailable(f"The worker of {self.name} stopped ({cause}) and is restarting. Try again."))
        self.restarts += 1
        self.start(load=self._loads)

    def _give_up(self, reason: str) -> None:
        self._fail_jobs(Unavailable(f"{self.name} is not available. {reason}"))
        self.unload()
        self._set(Status("failed", reason))

    def _fail_jobs(self, error: QuartetError) -> None:
        while self._jobs:
            self.metrics.outcomes["failed"] += 1
            self._jobs.popitem()[1][0].end(error)
        self._host.share_cores()

    def _set(self, status: Status) -> None:
        self.status = status
        self._host.lock.notify_all()
