"""One configured model as the server sees it: its state, its jobs, and a worker that is kept alive."""

import itertools
import logging
import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Protocol

from engines.models.files import Adapter
from engines.models.names import display_name
from engines.protocol import wire
from engines.supervisor.metrics import ModelMetrics
from engines.supervisor.process import WorkerProcess
from engines.supervisor.recovery import Exit, Recovery
from engines.supervisor.shared_worker import SharedWorker
from engines.supervisor.stream import PendingJob, Stream
from engines.supervisor.watchdog import TICK_SECONDS, Activity, Liveness, Vitals, Watchdog
from engines.types.errors import Busy, QuartetError, Unavailable
from engines.types.events import Progress
from engines.types.fairness import Shares
from engines.types.model import ModelInfo, ModelSetup, Status, WorkerSpec
from engines.types.requests import Event, Request

log = logging.getLogger("quartet.supervisor")

NOT_RESPONDING = Status("loading", "Not responding")


class Host(Protocol):
    """What the models of one server share."""

    lock: threading.Condition

    def admit(self, visitor: str) -> None: ...
    def base_for(self, adapter: "Model", name: str) -> "Model": ...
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
        self.base: Model | None = None  # known once its files have turned out to be an adapter
        self.size = 0  # bytes of weights, once they are on disk
        self.width = 0  # floats in one of its rows, as those files state it
        self.threads = spec.threads
        self.restarts = 0
        self.metrics = ModelMetrics()
        self.last_used = 0.0
        self._host = host
        self._environment = environment
        self._worker: WorkerProcess | SharedWorker | None = None
        self._serving = False  # whether the present worker has become ready
        self._fallback: ModelSetup | None = None  # to try if it fails before that
        self._will_load = False  # whether the present worker will serve, or only fetch
        self._recovery = Recovery()
        self._jobs: dict[int, PendingJob] = {}
        self._numbers = itertools.count()
        self._closed = False

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    @property
    def shares_worker(self) -> bool:
        """If so, its jobs are among those of its base too."""
        return isinstance(self._worker, SharedWorker)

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

    @property
    def is_failing(self) -> bool:
        return self._recovery.is_failing(time.monotonic())

    def start_if_due(self) -> None:
        """Begin loading, unless it is backing off. A worker whose requests keep failing is replaced when it is idle."""
        with self._host.lock:
            if self._seconds_to_wait and (self.status.state == "failed" or self.is_failing):
                return
            if self.is_failing and self._serving and not self._jobs:
                self.spec = replace(self.spec, retest=True)
                self.unload()
            self.start()

    def start(self, *, load: bool = True) -> None:
        """Begin loading now, even after a failure. With `load=False`, only fetch and convert."""
        with self._host.lock:
            if self._closed:
                return
            if self._worker:
                self._will_load |= load
                return
            self._will_load = load
            self._fallback = None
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
            if self.status.state == "failed":
                raise self._refusal()
            if self.status.state == "loading":
                raise Unavailable(f"{self.name} is not ready. {self.status.detail}")

    def describe(self) -> ModelInfo:
        """What the model can do, loading it first if it has never been loaded."""
        with self._host.lock:
            if self.info is None:
                self.start_if_due()
                self.wait()
            if self.info is None and self.status.detail:
                raise Busy(self.status.detail)
            if self.info is None:
                raise Unavailable(f"{self.name} was shut down.")
            return self.info

    def submit(self, request: Request[Event], visitor: str = "") -> Stream[Event]:
        """Start a job. While the model loads, the job waits and is told the progress."""
        return self.submit_packed(wire.pack(request), visitor)

    def submit_packed(self, request: wire.Packed, visitor: str, adapter: Adapter | None = None) -> Stream[Any]:
        with self._host.lock:
            self._check_open(visitor)
            self.start_if_due()
            if not self._worker:
                raise self._refusal()
            number = next(self._numbers)
            stream: Stream[Any] = Stream(lambda: self._cancel(number), self.name)
            submission = wire.Submit(number, request, visitor, adapter)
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
        if self._closed:
            raise Unavailable(f"{self.name} was shut down.")
        self._host.admit(visitor)
        if len(self._jobs) >= self.spec.options.parallel + self.spec.limits.queue_depth:
            self._free_place(visitor)
        if self.size and self.status.state == "standby":  # no worker need start to learn that it does not fit
            self._host.make_room(self)

    def _free_place(self, visitor: str) -> None:
        """In a full queue, whoever holds more than their share loses their newest job that has yet to answer."""
        depth = self.spec.limits.queue_depth
        refusal = Busy(f"{self.name} has a full queue; the limit (queue_depth) is {depth}. Try again soon.")
        job = Shares(self.visitors).surplus([job for job in self._jobs.values() if job.resubmission], visitor)
        if not job:
            raise refusal
        job.stream.end(refusal)
        job.stream.cancel()

    def _cancel(self, number: int) -> None:
        with self._host.lock:
            if self._jobs.pop(number, None) and self._worker:
                self.metrics.outcomes["cancelled"] += 1
                self._worker.send(wire.Cancel(number))
                self._host.share_cores()

    def _listen(self, worker: WorkerProcess | SharedWorker) -> None:
        for message in worker.messages():
            with self._host.lock:
                if worker is self._worker:
                    self._handle(message)
        if worker is self._worker and isinstance(worker, WorkerProcess):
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
                elif self.info and self._serving:
                    self._set(NOT_RESPONDING if verdict is Liveness.STALLED else Status("ready", self.info.notice))
            time.sleep(TICK_SECONDS)

    def _replace_hung(self, worker: WorkerProcess, vitals: Vitals) -> None:
        """Jobs that had not begun to answer go to the next worker, but only once: one of them may be the cause."""
        log.warning("The worker of %s has stopped making progress, and is restarted.", self.name)
        worker.kill()
        is_to_blame = vitals.activity is not Activity.STOPPED
        if is_to_blame and self._fallback:
            self._step_down(self._fallback)
            return
        if is_to_blame and vitals.step.job in self._jobs:
            deadline = f"{vitals.step.deadline:.0f} seconds (step_seconds)"
            self._end_job(
                vitals.step.job, Unavailable(f"This request held {self.name} up for {deadline}, and was stopped.")
            )
        spared = [number for number, job in self._jobs.items() if job.resubmission]
        self._fail("stopped making progress", spared=spared)
        for job in self._jobs.values():
            job.resubmission = None

    def _handle(self, message: object) -> None:
        match message:
            case wire.Event(number, value) if number in self._jobs:
                self.metrics.count(value)
                self._jobs[number].deliver(value)
            case wire.End(number, error) if number in self._jobs:
                if error is None:
                    self._recovery.served()
                elif isinstance(error, Unavailable):
                    self._recovery.failed(time.monotonic())
                self._end_job(number, error)
                self._host.share_cores()
            case Progress():
                self._report(message)
            case wire.Prepared():
                self._prepared(message)
            case wire.Adapts():
                self._move_to_base(message)
            case wire.Fallback(setup):
                self._fallback = setup
            case ModelInfo():
                self._become_ready(message)
            case Busy():  # its base is
                self._stop(Status("standby", str(message)), message)
            case QuartetError() if self._fallback:
                log.debug("%s: %s", self.name, message)
                self._step_down(self._fallback)
            case QuartetError():
                self._recovery.failed(time.monotonic(), lasting=True)
                self._give_up(str(message))

    def _become_ready(self, info: ModelInfo) -> None:
        if info.gave_up:
            log.warning("%s: %s", self.name, info.gave_up)
        self.info = info
        self._serving = True
        self._fallback = None
        self._recovery.loaded()
        self._set(Status("ready", info.notice))
        self._host.share_cores()

    def _report(self, progress: Progress) -> None:
        self._set(Status("loading", progress.stage, progress.fraction))
        for job in self._jobs.values():
            job.stream.put(progress)

    def _prepared(self, files: wire.Prepared) -> None:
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
            assert self._worker
            self._worker.send(wire.Load())

    def _move_to_base(self, found: wire.Adapts) -> None:
        try:
            self.base = base = self._host.base_for(self, found.base)
        except Unavailable as error:
            self._handle(error)
            return
        assert self._worker
        threading.Thread(target=self._worker.stop).start()
        self.spec = replace(self.spec, options=self.spec.options.for_adapter_of(base.spec.options))
        self._worker = worker = SharedWorker(base, Adapter(self.spec, found.files))
        base.start(load=self._will_load)
        for job in list(self._jobs.values()):
            worker.send(job.resubmission)
        self._host.share_cores()
        threading.Thread(target=self._listen, args=(worker,), daemon=True).start()

    def _recover(self, ending: Exit) -> None:
        """A worker that is killed from outside may do better next time. One that aborts while it loads will not."""
        if self._fallback and not ending.from_outside:
            self._step_down(self._fallback)
        else:
            self._fail(f"stopped ({ending})", lasting=not self._serving and not ending.from_outside)

    def _step_down(self, setup: ModelSetup) -> None:
        self.spec = replace(self.spec, setup=setup, retest=True)
        self._restart(spared=list(self._jobs))

    def _fail(self, what: str, *, lasting: bool = False, spared: Collection[int] = ()) -> None:
        """The worker is lost. Another takes its place at once, unless it is time to back off."""
        self._recovery.failed(time.monotonic(), lasting=lasting)
        if self._seconds_to_wait:
            self._give_up(f"Its worker {what}. The server's log has the details.")
        else:
            self._restart(what, spared=spared)

    def _restart(self, what: str = "stopped", *, spared: Collection[int]) -> None:
        """The `spared` jobs go to the next worker, and the others fail."""
        kept = {number: self._jobs.pop(number) for number in spared}
        error = Unavailable(f"The worker of {self.name} {what} and is restarting. Try again.")
        self._stop(Status("loading", "Starting"), error)
        self.restarts += 1
        self.start(load=self._will_load)
        assert self._worker
        self._jobs |= kept
        self._host.share_cores()
        for job in kept.values():
            self._worker.send(job.resubmission)

    def _give_up(self, reason: str) -> None:
        """Until a request comes after the back-off. If no setup worked, that one begins with the quickest again."""
        if not self._serving and self.spec.retest:
            self.spec = replace(self.spec, setup=ModelSetup())
        self.status = Status("failed", reason)
        self._stop(self.status, self._refusal())

    @property
    def _seconds_to_wait(self) -> int:
        return self._recovery.seconds_to_wait(time.monotonic())

    def _refusal(self) -> Unavailable:
        seconds = max(1, self._seconds_to_wait)
        return Unavailable(f"{self.name} is not available. {self.status.detail} Try again in {seconds} s.", seconds)

    def _stop(self, status: Status, error: QuartetError) -> None:
        """Part with the worker, and end its jobs with `error`."""
        assert self._worker
        threading.Thread(target=self._worker.stop).start()
        self._worker = None
        self._serving = False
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
