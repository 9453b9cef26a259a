"""Processes that decode visitors' files, so that the server itself never does."""

import pickle
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from engines.installation import module_command
from engines.supervisor.model import Host
from engines.supervisor.stream import Stream
from engines.types.errors import BadInput, Busy, QuartetError, TooLarge, Unavailable
from engines.types.fairness import Gate, Shares, Ticket
from engines.types.limits import Limits

T = TypeVar("T")

MAX_RUNNING = 2
POLL_SECONDS = 0.25  # for the end of a turn, while a job waits


class _Process:
    """The server's handle on one run of engines/worker/media.py."""

    def __init__(self, limits: Limits, environment: Mapping[str, str]) -> None:
        self._limits = limits
        self._process = subprocess.Popen(
            module_command("engines.worker.media", str(limits.decoding_mb), str(limits.decoding_seconds)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the server
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, task: Callable[[], object]) -> object:
        """The task's result, or its QuartetError."""
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(task, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
        if self._process.returncode == -signal.SIGALRM:
            limit = self._limits.decoding_seconds
            return TooLarge(f"Decoding takes too long; the limit (decoding_seconds) is {limit:,}.")
        return BadInput("The decoder crashed. If it does so again, the file is the cause.")

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # closes the pipes, and waits
            pass


@dataclass
class _Job:
    task: Callable[[], object]
    stream: Stream[Any]
    process: _Process | None = None  # while it runs


class MediaPool:
    """Runs decoding tasks in a few processes of bounded memory and time.

    A thread would hold the GIL, could not be stopped, and would take the server with it if it crashed.
    """

    def __init__(self, host: Host, limits: Limits, environment: Mapping[str, str]) -> None:
        self.limits = limits
        self._host = host
        self._environment = environment
        self._gate = Gate(MAX_RUNNING)
        self._jobs: dict[Ticket, _Job] = {}  # running or waiting, oldest first
        self._poll: threading.Timer | None = None
        self._spare: _Process | None = None  # kept from the last job, since starting one takes most of a second
        self._closed = False

    @property
    def visitors(self) -> list[str]:
        """The owner of each job in flight."""
        with self._host.lock:
            return [ticket.visitor for ticket in self._jobs]

    @property
    def running(self) -> int:
        """The jobs that have a process, and so a core."""
        with self._host.lock:
            return sum(job.process is not None for job in self._jobs.values())

    def submit(self, task: Callable[[], T], visitor: str = "") -> Stream[T]:
        """The one event is the result of `task`, which must pickle: a `partial` of a module's function does."""
        with self._host.lock:
            if self._closed:
                raise Unavailable("The server was shut down.")
            self._host.admit(visitor)
            if len(self._jobs) >= MAX_RUNNING + self.limits.queue_depth:
                self._free_place(visitor)
            ticket = self._gate.join(visitor)
            stream: Stream[T] = Stream(lambda: self._cancel(ticket))
            self._jobs[ticket] = _Job(task, stream)
            self._dispatch()
            return stream

    def close(self) -> None:
        with self._host.lock:
            self._closed = True
            for ticket, job in list(self._jobs.items()):
                job.stream.end(Unavailable("The server was shut down."))
                self._cancel(ticket)
            if self._spare:
                self._spare.close()

    def _free_place(self, visitor: str) -> None:
        """In a full queue, whoever holds more than their share loses their newest waiting job."""
        depth = self.limits.queue_depth
        refusal = Busy(f"Too many files wait to be decoded; the limit (queue_depth) is {depth}. Try again soon.")
        waiting = [ticket for ticket in self._jobs if not ticket.is_inside]
        ticket = Shares(self.visitors).surplus(waiting, visitor)
        if ticket is None:
            raise refusal
        self._jobs[ticket].stream.end(refusal)
        self._cancel(ticket)

    def _dispatch(self) -> None:
        if self._closed:
            return
        self._gate.admit()
        for ticket, job in self._jobs.items():
            if job.process and not ticket.is_inside:  # it was displaced, and will start again
                job.process.kill()
                job.process = None
            elif ticket.is_inside and not job.process:
                job.process = self._take_process()
                threading.Thread(target=self._run, args=(ticket, job, job.process), daemon=True).start()
        self._host.share_cores()
        if self._gate.waiting and not self._poll:
            self._poll = threading.Timer(POLL_SECONDS, self._dispatch_again)
            self._poll.daemon = True
            self._poll.start()

    def _dispatch_again(self) -> None:
        with self._host.lock:
            self._poll = None
            self._dispatch()

    def _take_process(self) -> _Process:
        spare = self._spare
        self._spare = None
        if spare and spare.alive:
            return spare
        if spare:
            spare.close()
        return _Process(self.limits, self._environment)

    def _run(self, ticket: Ticket, job: _Job, process: _Process) -> None:
        outcome = process.call(job.task)
        with self._host.lock:
            is_wanted = job.process is process  # or else it was killed
            reused = is_wanted and self._spare is None
            if reused:
                self._spare = process
            if is_wanted:
                self._remove(ticket)
        if is_wanted and isinstance(outcome, QuartetError):
            job.stream.end(self._host.explained(outcome))
        elif is_wanted:
            job.stream.put(outcome)
            job.stream.end()
        if not reused:
            process.close()

    def _cancel(self, ticket: Ticket) -> None:
        with self._host.lock:
            if job := self._jobs.get(ticket):
                if job.process:
                    job.process.kill()
                self._remove(ticket)

    def _remove(self, ticket: Ticket) -> None:
        self._jobs.pop(ticket).process = None
        self._gate.leave(ticket)
        self._dispatch()
