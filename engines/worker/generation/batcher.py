"""The core loop: plan a step, run it, hand each task its outputs."""

import time
from collections import deque
from statistics import fmean, linear_regression

from engines.protocol.heartbeat import NO_JOB, heartbeat
from engines.protocol.runner import JobSteps
from engines.types.events import Progress
from engines.types.messages import Floats
from engines.worker.generation.contention import Contention
from engines.worker.generation.decoder import BatchEntry, Decoder
from engines.worker.generation.draft_model import DraftModel, DraftOrder
from engines.worker.generation.scheduler import Scheduler
from engines.worker.generation.sequence import Sequence

USUAL_TOKEN_COST = 0.2
# A busy machine's times say anything. Within these, a sure draft is always tried, and a hopeless one never.
LEAST_TOKEN_COST = 0.02
MOST_TOKEN_COST = 0.5
STEPS = 48
MIN_SPREAD = 8  # of the steps' sizes, as a sum of squares; with less, the slope is noise
FORGETTING = 0.02
# Running sequences. With more, a step is bound by arithmetic and not by memory, so a draft model only adds to it.
MOST_DRAFTED = 2


class StepCost:
    """A line through the times of recent steps in which every sequence was answering."""

    def __init__(self) -> None:
        self._token_cost = USUAL_TOKEN_COST  # as a share of a one-token step
        self._steps: deque[tuple[int, float]] = deque(maxlen=STEPS)  # tokens beyond the first, and seconds

    def record(self, tokens: int, seconds: float) -> None:
        self._steps.append((tokens - 1, seconds))
        extras, times = zip(*self._steps, strict=True)
        mean = fmean(extras)
        if sum((extra - mean) ** 2 for extra in extras) < MIN_SPREAD:
            self._token_cost += FORGETTING * (USUAL_TOKEN_COST - self._token_cost)
            return
        slope, one_token = linear_regression(extras, times)
        measured = slope / one_token if one_token > 0 else MOST_TOKEN_COST
        self._token_cost = min(max(measured, LEAST_TOKEN_COST), MOST_TOKEN_COST)

    def of_drafted_token(self, streams: int) -> float:
        """As a share of a step without drafts. It delays every stream in the step, but can only speed up its own."""
        return self._token_cost * streams / self._relative(streams)

    def plain_seconds(self, streams: int) -> float:
        """Of a step without drafts, or 0 before the first."""
        if not self._steps:
            return 0.0
        return fmean(seconds / self._relative(1 + extra) for extra, seconds in self._steps) * self._relative(streams)

    def _relative(self, tokens: int) -> float:
        return 1 + self._token_cost * (tokens - 1)


# Seconds of prefill in one step. They bound how long Stop takes, and how long other streams pause.
STEP_ALONE = 0.6
STEP_SHARED = 0.3


class Task:
    """A sequence, and what to make of its outputs."""

    def __init__(self, sequence: Sequence) -> None:
        self.sequence = sequence
        self.job = heartbeat.job
        self.events: deque[object] = deque()
        self.done = False
        self.error: Exception | None = None

    def consume(self, outputs: Floats) -> None:
        """Take one step's rows. `sequence.evaluated` still counts the cells before that step."""
        raise NotImplementedError

    def restart(self) -> None:
        """The sequence was preempted. If it wants an output for every cell, those will all come again."""

    def draft(self, cost: float) -> tuple[int, ...]:
        """Tokens that are worth checking in the next step, when each costs `cost` of a plain step."""
        return ()

    def draft_order(self) -> DraftOrder | None:
        """What a draft model could do for it, in the place of `draft`."""
        return None

    def close(self) -> None:
        """Free what the task holds."""


class Batcher:
    """Runs the tasks of all visitors through one Decoder, a step at a time."""

    def __init__(self, decoder: Decoder, *, speculate: bool, draft_model: DraftModel | None = None) -> None:
        self._decoder = decoder
        self._scheduler = Scheduler(decoder, decoder.capacity)
        self._speculate = speculate and decoder.capacity.can_cut
        self._draft_model = draft_model
        self._cost = StepCost()
        self._contention = Contention()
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
        usable = self._contention.usable(threads)
        if self._speculate:
            self._renew_drafts(usable)
        plan = self._scheduler.plan(self._prefill_budget())
        for sequence in plan.preempted:
            self._tasks[sequence].restart()
        if plan.entries:
            # A prompt's products are long and shared out as they go, so even part of a core helps there.
            reads_prompt = any(sequence.pending > 1 for sequence in plan.entries)
            results = self._decode(plan.entries, threads if reads_prompt else usable)
            for (sequence, entry), outputs in zip(plan.entries.items(), results, strict=True):
                self._deliver(self._tasks[sequence], entry, outputs)

    def jobs(self) -> set[int]:
        return {task.job for task in self._tasks.values()}

    def vacate(self) -> None:
        for sequence in self._scheduler.vacate():
            self._tasks[sequence].restart()

    def _answering(self) -> list[Sequence]:
        return [sequence for sequence in self._scheduler.running if sequence.pending == 1]

    def _renew_drafts(self, threads: int) -> None:
        """N-grams cost nothing to find, so the draft model is asked only where they have nothing likely to offer."""
        answering = [sequence for sequence in self._scheduler.in_turn if sequence.pending == 1]
        cost = self._cost.of_drafted_token(len(answering))
        wants_orders = self._draft_model and len(self._scheduler.running) <= MOST_DRAFTED
        orders = {}
        for sequence in answering:
            task = self._tasks[sequence]
            sequence.draft = task.draft(cost)
            if wants_orders and (order := task.draft_order()):
                orders[sequence] = order
        if self._draft_model:
            self._draft_model.keep_only(self._scheduler.running)
            step_seconds = self._cost.plain_seconds(len(answering))
            for sequence, draft in self._draft_model.drafts(orders, cost, step_seconds, threads).items():
                sequence.draft = draft or sequence.draft

    def _prefill_budget(self) -> int:
        """How many cells of prompts the step may take."""
        seconds = STEP_SHARED if self._answering() else STEP_ALONE
        cells = int(self._cells_per_second * seconds)
        # The matrix kernels work on tiles of columns, and a ragged edge is slower.
        return min(self._decoder.capacity.batch, max(8, cells - cells % 8))

    def _decode(self, entries: dict[Sequence, BatchEntry], threads: int) -> list[Floats]:
        jobs = {self._tasks[sequence].job for sequence in entries}
        heartbeat.record(jobs.pop() if len(jobs) == 1 else NO_JOB)
        cells = sum(len(entry.span) for entry in entries.values())
        began = time.perf_counter()
        # A failure here leaves the pool in doubt, so it is left to end the worker, which restarts.
        with heartbeat.forward_pass(cells):
            results = self._decoder.decode(list(entries.values()), threads)
        seconds = time.perf_counter() - began
        if all(sequence.pending == 1 for sequence in entries):
            self._cost.record(cells, seconds)
        budget_was_full = any(sequence.pending > len(entry.span) for sequence, entry in entries.items())
        if budget_was_full:
            rate = cells / seconds
            self._cells_per_second = (self._cells_per_second + rate) / 2
        return results

    def _deliver(self, task: Task, entry: BatchEntry, outputs: Floats) -> None:
        sequence = task.sequence
        if entry.outputs:
            heartbeat.record(task.job)
            try:
                task.consume(outputs)
            except Exception as error:
                task.error = error
                task.done = True
        self._scheduler.record(sequence, entry)
        if task.done:
            self._scheduler.remove(sequence)
        elif not entry.outputs:
            task.events.append(Progress("Reading the prompt", sequence.evaluated / len(sequence)))
