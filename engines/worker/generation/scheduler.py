"""Continuous batching: who runs, and which cells each step evaluates. Bookkeeping only."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from engines.types.messages import Tokens
from engines.worker.generation.decoder import BatchEntry, Capacity, KvPool
from engines.worker.generation.prefix_cache import PrefixCache
from engines.worker.generation.sequence import Outputs, Sequence

# Free cells wanted for each running sequence before another joins, so that it is not put out again at once.
HEADROOM = 32


@dataclass(frozen=True)
class Plan:
    """One step."""

    entries: dict[Sequence, BatchEntry]
    preempted: list[Sequence]  # these lost their slots, and will be evaluated again from what is still cached


class Scheduler:
    """Keeps the running sequences within the KV pool, and shares each step fairly among them."""

    def __init__(self, pool: KvPool, capacity: Capacity) -> None:
        self.capacity = capacity
        self.cache = PrefixCache(pool, capacity)
        self.waiting: list[Sequence] = []  # in order of arrival
        self.running: list[Sequence] = []  # in order of admission

    def add(self, sequence: Sequence) -> None:
        self.waiting.append(sequence)

    def remove(self, sequence: Sequence) -> None:
        if sequence.slot is not None:
            self.cache.release(sequence.slot)
            self.running.remove(sequence)
            sequence.slot = None
            sequence.draft = ()
        elif sequence in self.waiting:
            self.waiting.remove(sequence)

    def plan(self, prefill: int) -> Plan:
        """The next step: a token for every sequence that is answering, and about `prefill` cells of prompts."""
        preempted = self._preempt() + self._make_way()
        admitted = self._admit()
        room = self.capacity.cells - self._demand()
        entries = {}
        # Shortest first, and each takes at most an even share, so a short prompt never waits for a long one.
        ordered = sorted(self.running, key=lambda sequence: sequence.pending)
        for rank, sequence in enumerate(ordered):
            draft = sequence.draft[:room] if sequence.pending == 1 else ()
            share = self.capacity.fixed_prefill or max(1, prefill // (len(ordered) - rank))
            if self.capacity.whole_prompt and not sequence.evaluated:
                share = self.capacity.whole_prompt
            entries[sequence] = _entry(sequence, share, draft)
            room -= len(draft)
            if sequence.pending > 1:
                prefill -= len(entries[sequence].span)
        self.cache.shrink_to(room)
        # Cells that lie among others' are slow to move, so that waits for a newcomer, or for a rest.
        if admitted or not self.running:
            self.cache.swap_out_idle()
        return Plan(entries, preempted)

    def record(self, sequence: Sequence, entry: BatchEntry) -> None:
        """Note that an entry was evaluated. Tokens chosen from it must already be in the sequence."""
        assert sequence.slot is not None
        evaluated = kept = sequence.evaluated + len(entry.span)
        if sequence.outputs is Outputs.NEXT_LOGITS and entry.outputs > 1:
            # The newest token has yet to be evaluated, and the draft from its place on was evaluated for nothing.
            kept = min(evaluated, len(sequence) - 1)
        self.cache.record(sequence.slot, sequence.cells, evaluated, kept)

    def _demand(self) -> int:
        return sum(map(len, self.running))

    def _preempt(self) -> list[Sequence]:
        """When answers outgrow the pool, the newest sequence waits."""
        preempted = []
        while self._demand() > self.capacity.cells:
            preempted.append(self._put_back(self.running[-1]))
        return preempted

    def _make_way(self) -> list[Sequence]:
        """A request or a visitor that runs several sequences gives up the newest, for one that runs none."""
        preempted = []
        while self.waiting and not self._fits(first := self._next()):
            surplus = self._surplus(first, attrgetter("visitor")) or self._surplus(first, attrgetter("request"))
            if not surplus:
                break
            preempted.append(self._put_back(surplus[-1]))
        return preempted

    def _surplus(self, newcomer: Sequence, owner: Callable[[Sequence], object]) -> list[Sequence]:
        """The running sequences of the owners who have several, if the newcomer's owner has none."""
        counts = Counter(map(owner, self.running))
        if counts[owner(newcomer)]:
            return []
        return [sequence for sequence in self.running if counts[owner(sequence)] > 1]

    def _put_back(self, sequence: Sequence) -> Sequence:
        self.remove(sequence)
        self.waiting.insert(0, sequence)
        return sequence

    def _next(self) -> Sequence:
        """A request with nothing running goes first, and then the visitor with the fewest running sequences."""
        requests = {sequence.request for sequence in self.running}
        served = Counter(sequence.visitor for sequence in self.running)
        return min(self.waiting, key=lambda sequence: (sequence.request in requests, served[sequence.visitor]))

    def _fits(self, sequence: Sequence) -> bool:
        cells = self._demand() + len(sequence) + HEADROOM * len(self.running)
        return len(self.running) < self.capacity.parallel and cells <= self.capacity.cells

    def _admit(self) -> list[Sequence]:
        admitted = []
        while self.waiting and self._fits(first := self._next()):
            self.waiting.remove(first)
            self.running.append(first)
            reuse = first.outputs is Outputs.NEXT_LOGITS and not self.capacity.whole_prompt
            first.slot = self.cache.claim(first.cells, reuse=reuse)
            if first.cached is None:
                first.cached = first.evaluated
            admitted.append(first)
        return admitted


def _entry(sequence: Sequence, limit: int, draft: tuple[int, ...]) -> BatchEntry:
    assert sequence.slot is not None
    span = sequence.cells.span(sequence.evaluated, limit)
    if sequence.outputs is not Outputs.NEXT_LOGITS:
        outputs = len(span)
    elif len(span) < sequence.pending:
        outputs = 0
    elif isinstance(span, Tokens):
        span = Tokens(span.ids + draft)
        outputs = 1 + len(draft)
    else:
        outputs = 1
    return BatchEntry(
        slot=sequence.slot.number,
        position=sequence.cells.position(sequence.evaluated),
        span=span,
        outputs=outputs,
        hidden=sequence.outputs is Outputs.HIDDEN_STATES,
        shortlist=sequence.shortlist,
    )
