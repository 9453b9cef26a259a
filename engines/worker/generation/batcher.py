"""The core loop: plan a step, run it, hand each task its outputs."""

import time
from collections import deque

from engines.protocol.runner import JobSteps
from engines.types.events import Progress
from engines.types.messages import Floats
from engines.worker.generation.decoder import Decoder
from engines.worker.generation.scheduler import Scheduler, Sequence

# Seconds of prefill in one step. They bound how long Stop takes, and how long other streams pause.
STEP_ALONE, STEP_SHARED = 0.6, 0.3
# What one more token adds to a step, as a share of a one-token step. Measured on AVX2 with Q8_0 weights.
TOKEN_COST = 0.33


class Task:
    """A sequence, and what to make of its outputs."""

    def __init__(self, sequence: Sequence) -> None:
        self.sequence = sequence
        self.events: deque[object] = deque()
        self.done = False
        self.error: Exception | None = None

    def consume(self, outputs: Floats) -> None:
        raise NotImplementedError

    def guess(self, cost: float) -> tuple[int, ...]:
        return ()

    def close(self) -> None:
        """Free what the task holds."""


class Batcher:
    def __init__(self, decoder: Decoder, *, speculate: bool) -> None:
        self._decoder = decoder
        self._scheduler = Scheduler(decoder, decoder.capacity)
        self._speculate = speculate and decoder.capacity.can_cut
        self._tasks: dict[Sequence, Task] = {}
        self._cells_per_second = 50.0

    def run(self, task: Task) -> JobSteps:
        """Pass on a task's events while `step` works on it."""
        self._tasks[task.sequence] = task
        self._scheduler.add(task.sequence)
        try:
            while task.events or not task.done:
                yield task.events.popleft() if task.events else None
            if task.error:
                raise task.error
        finally:
            self._scheduler.remove(task.sequence)
            del self._tasks[task.sequence]
            task.close()

    def step(self, threads: int) -> None:
        plan = self._scheduler.plan(self._prepare())
        if not plan:
            self._decoder.rest()
            return
        began = time.perf_counter()
        # A failure here leaves the memory in doubt, so it is left to end the worker, which restarts.
        results = self._decoder.decode([piece for _, piece in plan], threads)
        if any(sequence.pending > len(piece.span) for sequence, piece in plan):
            rate = sum(len(piece.span) for _, piece in plan) / (time.perf_counter() - began)
            self._cells_per_second = (self._cells_per_second + rate) / 2
        for (sequence, piece), outputs in zip(plan, results, strict=True):
            task = self._tasks[sequence]
            try:
                if len(outputs):
                    task.consume(outputs)
            except Exception as error:
                task.error, task.done = error, True
            self._scheduler.record(sequence, piece)
            if task.done:
                self._scheduler.remove(sequence)
            elif not len(outputs):
                task.events.append(Progress("Reading the prompt", 1 - sequence.pending / len(sequence.prompt)))

    def _prepare(self) -> int:
        """Renew the guesses, and return how many cells of prompts the step may take."""
        answering = [sequence for sequence in self._scheduler.running if sequence.pending == 1]
        # A guess delays every stream in the step, but can only speed up its own.
        streams = len(answering)
        cost = TOKEN_COST * streams / (1 + TOKEN_COST * (streams - 1))
        for sequence in answering:
            sequence.draft = self._tasks[sequence].guess(cost) if self._speculate else ()
        cells = int(self._cells_per_second * (STEP_SHARED if answering else STEP_ALONE))
        # The matrix kernels work on tiles of columns, and a ragged edge is slower.
        return min(self._decoder.capacity.batch, max(8, cells - cells % 8))
