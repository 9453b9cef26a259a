"""A worker process: prepare one model, load it, and take turns among its jobs."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import IO

from engines.models import kernels
from engines.models.resolve import resolve
from engines.protocol import wire
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.errors import QuartetError, Unavailable
from engines.types.model import WorkerSpec
from engines.worker.backends.registry import open_runner

log = logging.getLogger("quartet.worker")

GRACE_SECONDS = 1.0  # for freeing handles once the server is gone; a native call may take far longer


class Inbox:
    """Reads the server's messages on its own thread, so a cancel is seen during a native call."""

    def __init__(self, messages: Iterator[object], threads: int) -> None:
        self.arrivals: queue.SimpleQueue[tuple[int, Job] | None] = queue.SimpleQueue()
        self.jobs: dict[int, Job] = {}
        self.threads = threads
        self.runner: Runner | None = None
        threading.Thread(target=self._read, args=(messages,), daemon=True).start()

    def _read(self, messages: Iterator[object]) -> None:
        for message in messages:
            match message:
                case wire.Submit(number, request, visitor):
                    self.jobs[number] = new = Job(request, visitor)
                    self.arrivals.put((number, new))
                case wire.Cancel(number) if job := self.jobs.get(number):
                    job.cancelled.set()
                case wire.Share(threads):
                    self.threads = threads
            if self.runner:
                self.runner.threads = self.threads
                self.runner.wake()
        for job in list(self.jobs.values()):
            job.cancelled.set()
        self.arrivals.put(None)
        if self.runner:
            self.runner.wake()
        time.sleep(GRACE_SECONDS)
        os._exit(0)


def serve(runner: Runner, inbox: Inbox, send: Callable[[object], None]) -> None:
    active: dict[int, JobSteps] = {}
    while True:
        while not (active and inbox.arrivals.empty()):
            arrival = inbox.arrivals.get()
            if arrival is None:
                return
            number, job = arrival
            active[number] = runner.run(job)
        for number, turns in list(active.items()):
            if end := _take_turn(number, inbox.jobs[number], turns, send):
                del active[number], inbox.jobs[number]
                send(end)
        runner.step()


def _take_turn(number: int, job: Job, turns: JobSteps, send: Callable[[object], None]) -> wire.End | None:
    try:
        if not job.cancelled.is_set():
            for event in turns:
                if event is None:
                    return None
                send(wire.Event(number, event))
        turns.close()
    except Exception as error:
        return wire.End(number, _for_users(error, "The model could not serve this request"))
    return wire.End(number)


def _for_users(error: Exception, summary: str) -> QuartetError:
    if isinstance(error, QuartetError):
        return error
    log.error(summary, exc_info=error)
    return Unavailable(f"{summary} ({type(error).__name__}). The server's log has the details.")


def _run(incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    def send(message: object) -> None:
        wire.send(outgoing, message)

    messages = wire.receive(incoming)
    spec = next(messages, None)
    if not isinstance(spec, WorkerSpec):
        return
    inbox = Inbox(messages, spec.threads)
    try:
        if spec.options.kernels:
            kernels.install(spec.cache_dir)
        files = resolve(spec, send)
        send(wire.Prepared(files.size))
        if not spec.load:
            return
        inbox.runner = open_runner(files, spec, send)
    except Exception as error:
        send(_for_users(error, "The model could not be loaded"))
        return
    with closing(inbox.runner) as runner:
        runner.threads = inbox.threads
        send(runner.info)
        serve(runner, inbox, send)


def main() -> None:
    # Native libraries print to standard output, so the replies move to a descriptor of their own.
    outgoing = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    logging.basicConfig(format="%(levelname)s %(message)s")
    for name in ("quartet", "native", "engines"):
        logging.getLogger(name).setLevel(logging.DEBUG)
    with suppress(BrokenPipeError):
        _run(sys.stdin.buffer, outgoing)
    # The inbox thread holds standard input's lock, which a normal exit would wait for.
    os._exit(0)


if __name__ == "__main__":
    main()
