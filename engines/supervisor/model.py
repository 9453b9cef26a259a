"""One configured model as the server sees it: its state, its jobs, and a worker that is kept alive."""

import itertools
import logging
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from engines.models.names import display_name
from engines.protocol import wire
from engines.protocol.wire import Stage
from engines.supervisor.metrics import ModelMetrics
from engines.supervisor.process import WorkerProcess
from engines.supervisor.recovery import Exit, Recovery, Remedy
from engines.supervisor.stream import PendingJob, Stream
from engines.supervisor.watchdog import TICK_SECONDS, Activity, Liveness, Vitals, Watchdog
from engines.types.errors import Busy, QuartetError, Unavailable
from engines.types.events import Progress
from engines.types.model import ModelInfo, Status, WorkerSpec
from engines.types.requests import Event, Request

log = logging.getLogger("quartet.supervisor")

STAGE_LABELS = {Stage.LOADING: "Loading", Stage.LOADING_ON_GPU: "Loading on the GPU"}
NOT_RESPONDING = Status("loading", "Not responding")


class Host(Protocol):
    """What the models of one server share."""

    lock: threading.Condition

    def admit(self, visitor: str) -> None: ...
    def explained(self, error: QuartetError) -> QuartetError: ...
    def make_room(self, model: "Model") -> None: ...
    def share_cores(self) -> None: ...


class Model:
    """A model's life cycle. It has a worker while it is loading or ready, and none on standby or after failing."""

    def __init__(self, spec: WorkerSpec, host: Host, environment: Mapping[str, str]) -> None:
        self.spec = spec
        self.name = display_name(spec.name)
        self.status = Status("standby")
        self.info: ModelInfo | None = None  # kept while the model is unloaded
        self.size = 0  # bytes of weights, once they are on disk
        self.width = 0  # floats in one of its rows, as those files state it
        self.threads = spec.threads
        self.restarts = 0
        self.metrics = ModelMetrics()
        self.last_used = 0.0
        self._host = host
        self._environment = environment
        self._worker: WorkerProcess | None = None
        self._stage = Stage.FETCHING
        self._will_load = False  # whether the present worker will serve, or only fetch
        self._recovery = Recovery()
        self._jobs: dict[int, PendingJob] = {}
        self._numbers = itertools.count()
        self._closed = False

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    @property
    def memory(self) -> int:
        """Resident bytes of the worker."""
        worker = self._worker
        return worker.memory if worker else 0

    @property
    def visitors(self) -> list[str]:
        """The owner of each job in flight."""
        with self._host.lock:
            return [job.visitor for job in self._jobs.values()]

    def start(self, *, load: bool = True) -> None:
        """Begin loading, or try again after a failure. With `load=False`, only fetch and convert."""
        with self._host.lock:
            if self._closed:
                return
            if self._worker:
                self._will_load |= load
                return
            self._will_load = load
            self._stage = Stage.FETCHING
            self.threads = self.spec.threads
            self._worker = WorkerProcess(self.spec, self._environment)
            self._set(Status("loading", "Starting"))
            threading.Thread(target=self._listen, args=(self._worker,), daemon=True).start()
            threading.Thread(target=self._watch, args=(self._worker,), daemon=True).start()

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
            if self.info is None and self.status.detail:
                raise Busy(self.status.detail)
            if self.info is None:
                raise Unavailable(f"{self.name} was shut down.")
            return self.info

    def submit(self, request: Request[Event], visitor: str = "") -> Stream[Event]:
        """Start a job. While the model loads, the job waits and is told the progress."""
        packed = wire.pack(request)
        with self._host.lock:
            self._check_open(visitor)
            self.start()
            assert self._worker
            number = next(self._numbers)
            stream: Stream[Event] = Stream(lambda: self._cancel(number), self.name)
            submission = wire.Submit(number, packed, visitor)
            self._jobs[number] = PendingJob(stream, visitor, submission)
            self.last_used = time.monotonic()
            self._host.share_cores()
            self._worker.send(submission)
            return stream

    def set_threads(self, threads: int) -> None:
        if self._worker and threads != self.threads:
            self.threads = threads
            self._worker.send(wire.Share(threads))

    def unload(self) -> None:
        """Let the worker go, without waiting for it. The next job loads the model again."""
        with self._host.lock:
            if self._worker:
                self._stop(Status("standby"), Unavailable(f"{self.name} was shut down."))

    def close(self) -> None:
        with self._host.lock:
            self._closed = True
            worker = self._worker
            self.unload()
        if worker:
            worker.stop()

    def _check_open(self, visitor: str) -> None:
        if self._closed or self.status.state == "failed":
            raise Unavailable(f"{self.name} is not available. {self.status.detail}".strip())
        depth = self.spec.limits.queue_depth
        if len(self._jobs) >= self.spec.options.parallel + depth:
            raise Busy(f"{self.name} has a full queue; the limit (queue_depth) is {depth}. Try again soon.")
        self._host.admit(visitor)
        if self.size and self.status.state == "standby":  # no worker need start to learn that it does not fit
            self._host.make_room(self)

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
                    self._handle(message, worker)
        if worker is self._worker:
            ending = worker.post_mortem()
            with self._host.lock:
                if worker is self._worker:
                    self._recover(ending)

    def _watch(self, worker: WorkerProcess) -> None:
        watchdog = Watchdog(self.spec.limits.step_seconds)
        while vitals := worker.vitals():
            verdict = watchdog.judge(vitals)
            with self._host.lock:
                if worker is not self._worker:
                    return
                if verdict is Liveness.HUNG:
                    self._replace_hung(worker, vitals)
                elif self.info and self._stage is Stage.SERVING:
                    self._set(NOT_RESPONDING if verdict is Liveness.STALLED else Status("ready", self.info.notice))
            time.sleep(TICK_SECONDS)

    def _replace_hung(self, worker: WorkerProcess, vitals: Vitals) -> None:
        """Jobs that had not begun to answer go to the next worker, but only once: one of them may be the cause."""
        log.warning("The worker of %s has stopped making progress, and is restarted.", self.name)
        worker.kill()
        if vitals.step.job in self._jobs and vitals.activity is not Activity.STOPPED:
            deadline = f"{vitals.step.deadline:.0f} seconds (step_seconds)"
            self._end_job(
                vitals.step.job, Unavailable(f"This request held {self.name} up for {deadline}, and was stopped.")
            )
        spared = {number: job for number, job in self._jobs.items() if job.resubmission}
        for number in spared:
            del self._jobs[number]
        error = Unavailable(f"The worker of {self.name} stopped making progress and is restarting. Try again.")
        self._restart(error)
        assert self._worker
        self._jobs |= spared
        self._host.share_cores()
        for job in spared.values():
            self._worker.send(job.resubmission)
            job.resubmission = None

    def _handle(self, message: object, worker: WorkerProcess) -> None:
        match message:
            case wire.Event(number, value) if number in self._jobs:
                self.metrics.count(value)
                self._jobs[number].deliver(value)
            case wire.End(number, error) if number in self._jobs:
                self._end_job(number, error)
                self._host.share_cores()
            case Progress():
                self._report(message)
            case wire.Prepared():
                self._prepared(message, worker)
            case Stage():
                self._stage = message
                self._report(Progress(STAGE_LABELS[message]))
            case ModelInfo():
                self.info = message
                self._stage = Stage.SERVING
                self._set(Status("ready", message.notice))
                self._host.share_cores()
            case QuartetError():
                self._give_up(str(message))

    def _report(self, progress: Progress) -> None:
        self._set(Status("loading", progress.stage, progress.fraction))
        for job in self._jobs.values():
            job.stream.put(progress)

    def _prepared(self, files: wire.Prepared, worker: WorkerProcess) -> None:
        """Only now is the model's size known, and with it whether it fits."""
        if not self.size and (unused := self.spec.options.unused_by(files.backend)):
            log.warning("%s runs on the %s back end, which ignores %s.", self.name, files.backend, ", ".join(unused))
        self.size = files.size
        self.width = files.width
        if not self._will_load:
            self.unload()
            return
        try:
            self._host.make_room(self)
        except Busy as refusal:
            self._stop(Status("standby", str(refusal)), refusal)
        else:
            worker.send(wire.Load())

    def _recover(self, ending: Exit) -> None:
        remedy = self._recovery.after(ending, self._stage, time.monotonic())
        if remedy is Remedy.GIVE_UP:
            self._give_up(f"Its worker stopped ({ending}). The server's log has the details.")
            return
        if remedy is Remedy.RESTART_ON_CPU:
            self.spec = replace(self.spec, gpu_failed=True)
        self._restart(Unavailable(f"The worker of {self.name} stopped ({ending}) and is restarting. Try again."))

    def _restart(self, error: QuartetError) -> None:
        self._stop(Status("loading", "Starting"), error)
        self.restarts += 1
        self.start(load=self._will_load)

    def _give_up(self, reason: str) -> None:
        self._stop(Status("failed", reason), Unavailable(f"{self.name} is not available. {reason}"))

    def _stop(self, status: Status, error: QuartetError) -> None:
        """Part with the worker, and end its jobs with `error`."""
        assert self._worker
        threading.Thread(target=self._worker.stop).start()
        self._worker = None
        self._set(status)
        for number in list(self._jobs):
            self._end_job(number, error)
        self._host.share_cores()

    def _end_job(self, number: int, error: QuartetError | None) -> None:
        self.metrics.outcomes["failed" if error else "done"] += 1
        self._jobs.pop(number).stream.end(error and self._host.explained(error))

    def _set(self, status: Status) -> None:
        self.status = status
        self._host.lock.notify_all()
