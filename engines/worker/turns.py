"""How the jobs of one worker take turns: at its thread, and at a Gate."""

import time
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import closing

from engines.protocol.runner import JobSteps
from engines.types.events import Progress
from engines.types.fairness import Gate, Ticket, address_of

ROUND_SECONDS = 0.02  # enough for every job that only passes on its events
SLICE_SECONDS = 0.05
HALF_LIFE_SECONDS = 5.0  # of the time that a job is remembered to have taken
FADED = 1e-6  # seconds


class Rotation:
    """The order in which jobs get the worker's thread: first the address that has had least of it lately.

    A round ends once it has taken ROUND_SECONDS, and the batch of answers then gets as long as that round took.
    So the batch waits for one costly step at a time and keeps half of the thread, however many jobs have such steps.
    """

    def __init__(self, batched: Callable[[], Collection[int]], clock: Callable[[], float] = time.perf_counter) -> None:
        self._batched = batched
        self._clock = clock
        self._accounts: dict[int, tuple[Hashable, ...]] = {}  # by job: its address, its visitor and itself
        self._seconds: dict[Hashable, float] = {}  # by account; they outlast their jobs, until they have faded
        self._costly: set[int] = set()  # jobs that have taken a step longer than a round
        self._began = clock()
        self._batch_until = self._began
        self.was_cut_short = False  # the last round

    def add(self, job: int, visitor: str) -> None:
        self._accounts[job] = (("address", address_of(visitor)), ("visitor", visitor), job)

    def remove(self, job: int) -> None:
        del self._accounts[job]
        self._costly.discard(job)

    def round(self) -> Iterator[int]:
        """Jobs to advance. Each is charged the time until the next is asked for."""
        batched = self._batched()
        yield from [job for job in self._accounts if job in batched]
        self._begin_round()
        others = [job for job in self._accounts if job not in batched]
        for job in sorted(others, key=self._usage):
            before = self._clock()
            is_newcomer = job not in self._costly and self._usage(job)[0] < SLICE_SECONDS
            if before < self._batch_until and not is_newcomer and self._batched():
                continue
            accounts = self._accounts[job]
            yield job
            now = self._clock()
            for account in accounts:
                self._seconds[account] = self._seconds.get(account, 0) + now - before
            if now - before > ROUND_SECONDS and job in self._accounts:
                self._costly.add(job)
            if now - self._began > ROUND_SECONDS:
                self._batch_until = max(self._batch_until, now + (now - self._began))
                self.was_cut_short = True
                return

    def _begin_round(self) -> None:
        decay = 0.5 ** ((self._clock() - self._began) / HALF_LIFE_SECONDS)
        self._seconds = {account: seconds * decay for account, seconds in self._seconds.items() if seconds > FADED}
        self._began = self._clock()
        self.was_cut_short = False

    def _usage(self, job: int) -> list[float]:
        return [self._seconds.get(account, 0) for account in self._accounts[job]]


def in_slices(steps: JobSteps) -> JobSteps:
    """For steps that wait for nothing: pause only once they have taken SLICE_SECONDS.

    Each pause may last as long as another job's costly step, so many tiny steps would make a small job slow.
    """
    with closing(steps):
        resumed = time.perf_counter()
        for event in steps:
            if event is not None:
                yield event
            elif time.perf_counter() - resumed > SLICE_SECONDS:
                yield None
                resumed = time.perf_counter()


def wait_at(gate: Gate, ticket: Ticket, waiting: Progress) -> JobSteps:
    """Pause until the ticket holds a place."""
    gate.admit()
    if not ticket.is_inside:
        yield waiting
    while not ticket.is_inside:
        yield None
        gate.admit()


def through(gate: Gate, visitor: str, waiting: Progress, start: Callable[[], JobSteps]) -> JobSteps:
    """Run the steps that `start` gives in a place at the gate. If they are displaced, they start again later."""
    ticket = gate.join(visitor)
    try:
        while True:
            yield from wait_at(gate, ticket, waiting)
            with closing(in_slices(start())) as steps:
                for event in steps:
                    yield event
                    if not ticket.is_inside:
                        break
                else:
                    return
    finally:
        gate.leave(ticket)
