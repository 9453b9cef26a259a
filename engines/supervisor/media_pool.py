"""Processes that decode visitors' files, so that the server itself never does."""

import itertools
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
from engines.types.limits import Limits

T = TypeVar("T")

MAX_RUNNING = 2  # a visitor gets only one, so the other is left for everyone else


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
    visitor: str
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
        self._jobs: dict[int, _Job] = {}  # running or waiting, oldest first
        self._numbers = itertools.count()
        self._spare: _Process | None = None  # kept from the last job, since starting one takes most of a second
        self._closed = False

    @property
    def visitors(self) -> list[str]:
        """The owner of each job in flight."""
        with self._host.lock:
            return [job.visitor for job in self._jobs.values()]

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
            depth = self.limits.queue_depth
            if len(self._jobs) >= MAX_RUNNING + depth:
                raise Busy(f"Too many files wait to be decoded; the limit (queue_depth) is {depth}. Try again soon.")
            self._host.admit(visitor)
            number = next(self._numbers)
            stream: Stream[T] = Stream(lambda: self._cancel(number))
            self._jobs[number] = _Job(task, visitor, stream)
            self._dispatch()
            return stream

    def close(self) -> None:
        with self._host.lock:
            self._closed = True
            for number, job in list(self._jobs.items()):
                job.stream.end(Unavailable("The server was shut down."))
                self._cancel(number)
            if self._spare:
                self._spare.close()

    def _dispatch(self) -> None:
        for number, job in self._jobs.items():
            served = [other.visitor for other in self._jobs.values() if other.process]
            if len(served) < MAX_RUNNING and job.visitor not in served and not self._closed:
                job.process = self._take_process()
                threading.Thread(target=self._run, args=(number, job.task, job.process), daemon=True).start()
        self._host.share_cores()

    def _take_process(self) -> _Process:
        spare = self._spare
        self._spare = None
        if spare and spare.alive:
            return spare
        if spare:
            spare.close()
        return _Process(self.limits, self._environment)

    def _run(self, number: int, task: Callable[[], object], process: _Process) -> None:
        outcome = process.call(task)
        with self._host.lock:
            job = self._jobs.pop(number, None)
            reused = job is not None and self._spare is None
            if reused:
                self._spare = process
            self._dispatch()
        if job and isinstance(outcome, QuartetError):
            job.stream.end(self._host.explained(outcome))
        elif job:
            job.stream.put(outcome)
            job.stream.end()
        if not reused:
            process.close()

    def _cancel(self, number: int) -> None:
        with self._host.lock:
            job = self._jobs.pop(number, None)
            if job and job.process:
                job.process.kill()
                self._dispatch()
