"""Continuous batching: who runs, and which cells each step evaluates. Bookkeeping only."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from engines.types.fairness import Shares, address_of, send_back
from engines.types.messages import Tokens
from engines.worker.generation.decoder import BatchEntry, Capacity, KvPool
from engines.worker.generation.prefix_cache import PrefixCache
from engines.worker.generation.sequence import Outputs, Sequence

# Free cells wanted for each running sequence before another joins, so that it is not put out again at once.
HEADROOM = 32
SMALL_PROMPT = 512  # cells
# How long a sequence runs before it makes way for a visitor who has none running.
SHORT_TURN = 1.0  # seconds, for a small prompt that has yet to start
LONG_TURN = 4.0  # seconds of answering, for any other
# A long turn also lasts this many times its reading, which is lost if its cells are evicted while it waits.
TURN_PER_READING = 4
# The last cells of a prompt open the answer, and a template often writes them otherwise in the next turn.
ANSWER_OPENING = 16
# An adapter acts on a whole step, and llama.cpp takes some 25 ms to change it. So adapters and their base take turns.
ADAPTER_TURN = 0.5  # seconds


@dataclass(frozen=True)
class Plan:
    """One step."""

    entries: dict[Sequence, BatchEntry]
    preempted: list[Sequence]  # these lost their slots, and will be evaluated again from what is still cached


class Scheduler:
    """Keeps the running sequences within the KV pool, and shares each step fairly among them."""

    def __init__(self, pool: KvPool, capacity: Capacity, clock: Callable[[], float] = time.monotonic) -> None:
        self.capacity = capacity
        self.cache = PrefixCache(pool, capacity)
        self.waiting: list[Sequence] = []  # each visitor's in order of arrival, after their preempted ones
        self.running: list[Sequence] = []  # in order of admission
        self._clock = clock
        self._adapter = 0  # whose turn it is
        self._turn_began = 0.0

    @property
    def in_turn(self) -> list[Sequence]:
        """The running sequences that the present adapter, or the base, answers."""
        return [sequence for sequence in self.running if sequence.author.adapter == self._adapter]

    def add(self, sequence: Sequence) -> None:
        sequence.since = self._clock()
        self.waiting.append(sequence)

    def remove(self, sequence: Sequence) -> None:
        if sequence.slot is not None:
            self.cache.release(sequence.slot)
            self.running.remove(sequence)
            sequence.slot = None
            sequence.draft = ()
            sequence.answering_since = None
            send_back(self.waiting, sequence.visitor)
        elif sequence in self.waiting:
            self.waiting.remove(sequence)

    def vacate(self) -> list[Sequence]:
        """Empty the pool. Returns the sequences that were running."""
        preempted = [self._put_back(sequence) for sequence in self.running[::-1]]
        self.cache.shrink_to(0)
        return preempted

    def plan(self, prefill: int) -> Plan:
        """The next step: a token for every sequence that is answering, and about `prefill` cells of prompts."""
        preempted = []
        while self._demand() > self.capacity.cells:  # the answers have outgrown the pool
            preempted.append(self._put_back(self.running[-1]))
        admitted = []
        while self.waiting and (making_way := self._making_way(first := self._next())) is not None:
            preempted += map(self._put_back, making_way)
            admitted.append(self._admit(first))
        self._pass_turn()
        room = self.capacity.cells - self._demand()
        entries = {}
        # Shortest first, and each takes only its share, so a short prompt never waits for a long one.
        ordered = sorted(self.in_turn, key=lambda sequence: sequence.pending)
        for rank, sequence in enumerate(ordered):
            draft = sequence.draft[:room] if sequence.pending == 1 else ()
            share = self._stop_at_checkpoint(sequence, self._share(sequence, ordered[rank:], prefill))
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
        if sequence.outputs is Outputs.NEXT_LOGITS and entry.outputs and sequence.answering_since is None:
            sequence.answering_since = self._clock()

    def _pass_turn(self) -> None:
        if self.in_turn and self._clock() - self._turn_began < ADAPTER_TURN:
            return
        adapters = sorted({sequence.author.adapter for sequence in self.running}) or [self._adapter]
        following = next((adapter for adapter in adapters if adapter > self._adapter), adapters[0])
        if following != self._adapter:
            for sequence in self.in_turn:
                sequence.draft = ()
            self._adapter = following
            self._turn_began = self._clock()

    def _demand(self) -> int:
        return sum(map(len, self.running))

    def _share(self, sequence: Sequence, unserved: list[Sequence], prefill: int) -> int:
        """The most cells that it may take in this step, of the `prefill` that is left for the `unserved`."""
        if self.capacity.whole_prompt and not sequence.evaluated:
            return self.capacity.whole_prompt
        if self.capacity.fixed_prefill:
            # An answer that is read again goes a token at a time, as it was written, and so gives the same bits.
            return max(1, min(self.capacity.fixed_prefill, sequence.prompt_length - sequence.evaluated))
        if sequence.pending == 1:
            return 1
        addresses = [address_of(each.visitor) for each in unserved]
        sharers = len(set(addresses)) * addresses.count(address_of(sequence.visitor))
        if sequence.pending <= SMALL_PROMPT and sum(each.visitor == sequence.visitor for each in self.running) == 1:
            sharers = min(sharers, 2)
        return max(1, prefill // sharers)

    def _stop_at_checkpoint(self, sequence: Sequence, share: int) -> int:
        """A memory that cannot be cut back is saved just before a prompt's end, where the next turn can begin."""
        end = sequence.prompt_length
        reads_freely = not (self.capacity.whole_prompt or self.capacity.fixed_prefill)
        if end <= 2 * ANSWER_OPENING or self.cache.can_cut(end) or not (reads_freely and _can_resume(sequence)):
            return share
        checkpoint = sequence.cells.boundary(end - ANSWER_OPENING)
        if sequence.slot and sequence.evaluated == checkpoint:
            self.cache.checkpoint(sequence.slot, sequence.cells.position(checkpoint))
        return min(share, checkpoint - sequence.evaluated) if sequence.evaluated < checkpoint else share

    def _next(self) -> Sequence:
        """Of whoever has the fewest running: a request with nothing running, or else a small one, or the oldest."""
        shares = Shares(sequence.visitor for sequence in self.running)
        requests = {sequence.request for sequence in self.running}

        def rank(sequence: Sequence) -> tuple[int, int, bool, bool]:
            of_address, own = shares.of(sequence.visitor)
            return of_address, own, sequence.request in requests, bool(own) or not _is_small_and_new(sequence)

        return min(self.waiting, key=rank)

    def _making_way(self, claimant: Sequence) -> list[Sequence] | None:
        """The running sequences that must wait so that it fits, or None if it must wait itself."""
        staying = list(self.running)
        while not self._fits(claimant, staying):
            leaving = _surplus(claimant, staying) or self._past_its_turn(claimant, staying)
            if leaving is None:
                return None
            staying.remove(leaving)
        return [sequence for sequence in reversed(self.running) if sequence not in staying]

    def _fits(self, sequence: Sequence, beside: list[Sequence]) -> bool:
        cells = sum(map(len, beside)) + len(sequence) + HEADROOM * len(beside)
        return len(beside) < self.capacity.parallel and cells <= self.capacity.cells

    def _past_its_turn(self, claimant: Sequence, running: list[Sequence]) -> Sequence | None:
        """When every visitor runs a single sequence, they take turns. The one that has run longest makes way."""
        if self.capacity.whole_prompt:  # such a model reads a prompt in another way than an answer
            return None
        now = self._clock()
        shares = Shares(sequence.visitor for sequence in running)
        rivals = [rival for rival in running if shares.shuts_out(rival.visitor, claimant.visitor)]
        if _is_small_and_new(claimant):
            due = [rival for rival in rivals if _can_resume(rival) and now - rival.since >= SHORT_TURN]
            # Of those that must start again, the newest loses least.
            due += [rival for rival in reversed(rivals) if not _can_resume(rival) and len(rival) > SMALL_PROMPT]
        elif claimant.cached is None or now - claimant.since >= LONG_TURN:
            due = [rival for rival in rivals if _has_had_long_turn(rival, now)]
        else:
            due = []
        return next(iter(due), None)

    def _admit(self, sequence: Sequence) -> Sequence:
        self.waiting.remove(sequence)
        self.running.append(sequence)
        reusable = len(sequence) if _can_resume(sequence) else sequence.first_wanted
        sequence.slot = self.cache.claim(sequence.cells, sequence.author, 0 if self.capacity.whole_prompt else reusable)
        sequence.since = self._clock()
        if sequence.cached is None:
            sequence.cached = sequence.evaluated
        return sequence

    def _put_back(self, sequence: Sequence) -> Sequence:
        """It waits behind other addresses' sequences, and ahead of the others of its own."""
        self.waiting.insert(0, sequence)
        self.remove(sequence)
        sequence.since = self._clock()
        return sequence


def _surplus(claimant: Sequence, running: list[Sequence]) -> Sequence | None:
    """The newest sequence of whoever runs more than their share, or else of a request that runs several."""
    surplus = Shares(sequence.visitor for sequence in running).surplus(running, claimant.visitor)
    requests = [sequence.request for sequence in running]
    if surplus or claimant.request in requests:
        return surplus
    own = (rival for rival in reversed(running) if rival.visitor == claimant.visitor)
    return next((rival for rival in own if requests.count(rival.request) > 1), None)


def _is_small_and_new(sequence: Sequence) -> bool:
    return sequence.cached is None and len(sequence) <= SMALL_PROMPT


def _can_resume(sequence: Sequence) -> bool:
    return sequence.outputs is Outputs.NEXT_LOGITS


def _has_had_long_turn(sequence: Sequence, now: float) -> bool:
    if sequence.answering_since is None:
        return False
    reading = sequence.answering_since - sequence.since
    return now - sequence.answering_since >= max(LONG_TURN, TURN_PER_READING * reading)


def _entry(sequence: Sequence, limit: int, draft: tuple[int, ...]) -> BatchEntry:
    assert sequence.slot is not None
    span = sequence.cells.span(sequence.evaluated, limit)
    if sequence.outputs is not Outputs.NEXT_LOGITS:
        outputs = max(0, len(span) - max(0, sequence.first_wanted - sequence.evaluated))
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
        adapter=sequence.author.adapter,
    )
