"""Continuous batching: who runs, and which cells each step evaluates. Bookkeeping only."""

from collections import Counter
from dataclasses import dataclass

from engines.types.messages import Tokens
from engines.worker.generation.decoder import BatchEntry, Capacity, Memory
from engines.worker.generation.prefix_cache import PrefixCache, Slot
from engines.worker.generation.prompt.cells import Prompt

# Free cells wanted for each running sequence before another joins, so that it is not put out again at once.
HEADROOM = 32


@dataclass(eq=False)
class Sequence:
    prompt: Prompt
    visitor: str = ""
    hidden: bool = False  # every cell's hidden state is wanted, so no prefix can be skipped
    draft: tuple[int, ...] = ()  # guesses at the tokens to come
    slot: Slot | None = None
    cached: int | None = None  # cells found in the cache when it first ran

    @property
    def pending(self) -> int:
        return len(self.prompt) - (self.slot.length if self.slot else 0)


class Scheduler:
    def __init__(self, memory: Memory, capacity: Capacity) -> None:
        self.capacity = capacity
        self.cache = PrefixCache(memory, capacity)
        self.waiting: list[Sequence] = []  # in order of arrival
        self.running: list[Sequence] = []  # in order of admission

    def add(self, sequence: Sequence) -> None:
        self.waiting.append(sequence)

    def remove(self, sequence: Sequence) -> None:
        if sequence.slot:
            self.cache.release(sequence.slot)
            self.running.remove(sequence)
            sequence.slot = None
        elif sequence in self.waiting:
            self.waiting.remove(sequence)

    def plan(self, prefill: int) -> list[tuple[Sequence, BatchEntry]]:
        """The next step: a token for every sequence that is answering, and about `prefill` cells of prompts."""
        self._preempt()
        self._admit()
        room = self.capacity.cells - self._demand()
        step = []
        # Shortest first, and each takes at most an even share, so a short prompt never waits for a long one.
        ordered = sorted(self.running, key=lambda sequence: sequence.pending)
        for rank, sequence in enumerate(ordered):
            draft = sequence.draft[:room] if sequence.pending == 1 else ()
            opening = self.capacity.first_piece if sequence.pending == len(sequence.prompt) else 0
            share = opening or max(1, prefill // (len(ordered) - rank))
            piece = _piece(sequence, share, draft)
            room -= len(draft)
            prefill -= len(piece.span) if sequence.pending > 1 else 0
            step.append((sequence, piece))
        self.cache.shrink_to(room)
        return step

    def record(self, sequence: Sequence, piece: BatchEntry) -> None:
        """Note that a piece was evaluated. Tokens chosen from it must already be in the prompt."""
        assert sequence.slot
        sequence.slot.length += len(piece.span)
        if piece.outputs > 1 and not piece.hidden:
            # What follows the last right guess was evaluated for nothing.
            self.cache.cut(sequence.slot, min(sequence.slot.length, len(sequence.prompt) - 1))

    def _demand(self) -> int:
        return sum(len(sequence.prompt) for sequence in self.running)

    def _preempt(self) -> None:
        """When answers outgrow the pool, the newest waits, and later evaluates again whatever was evicted."""
        while self._demand() > self.capacity.cells:
            newest = self.running[-1]
            self.remove(newest)
            self.waiting.insert(0, newest)

    def _admit(self) -> None:
        while self.waiting and len(self.running) < self.capacity.parallel:
            served = Counter(sequence.visitor for sequence in self.running)
            first = min(self.waiting, key=lambda sequence: served[sequence.visitor])
            if self._demand() + len(first.prompt) + HEADROOM * len(self.running) > self.capacity.cells:
                return
            self.waiting.remove(first)
            self.running.append(first)
            first.slot = self.cache.claim(first.prompt, reuse=not (first.hidden or self.capacity.first_piece))
            if first.cached is None:
                first.cached = first.slot.length


def _piece(sequence: Sequence, limit: int, draft: tuple[int, ...]) -> BatchEntry:
    assert sequence.slot
    start = sequence.slot.length
    span = sequence.prompt.span(start, limit)
    outputs = len(span) if sequence.hidden else int(len(span) == sequence.pending)
    if draft and isinstance(span, Tokens):
        span, outputs = Tokens(span.ids + draft), 1 + len(draft)
    return BatchEntry(sequence.slot.number, sequence.prompt.position(start), span, outputs, sequence.hidden)
