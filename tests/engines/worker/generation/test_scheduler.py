"""The scheduler against a toy memory that checks every cell it is given."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engines import Rows, Tokens
from engines.worker.generation.decoder import Capacity
from engines.worker.generation.prompt.cells import Prompt
from engines.worker.generation.scheduler import Scheduler, Sequence

CONTEXT = 48


class Memory:
    def __init__(self, capacity):
        self.capacity, self.slots = capacity, [[] for _ in range(capacity.slots)]

    def cut(self, slot, position):
        assert self.capacity.can_cut or position == 0
        del self.slots[slot][position:]

    def copy(self, source, target, position):
        assert not self.slots[target]
        assert self.capacity.can_cut or position == len(self.slots[source])
        self.slots[target] = self.slots[source][:position]

    def evaluate(self, piece):
        assert piece.position == len(self.slots[piece.slot])
        self.slots[piece.slot] += Prompt([piece.span]).keys
        assert sum(map(len, self.slots)) <= self.capacity.cells


def step(scheduler, memory, prefill=8):
    """Every answer is a run of ones. Returns the sequences that got a token."""
    answered = []
    for sequence, piece in scheduler.plan(prefill):
        memory.evaluate(piece)
        if piece.outputs:
            keys = sequence.prompt.keys
            assert memory.slots[piece.slot][: len(keys)] == keys
            keys.append(1)
            for guess in sequence.draft[: piece.outputs - 1]:
                if guess != 1:
                    break
                keys.append(1)
            answered.append(sequence)
        scheduler.record(sequence, piece)
    return answered


def system(**sizes):
    capacity = Capacity(**{"context": CONTEXT, "cells": 400, "slots": 8, "parallel": 4, "batch": 64} | sizes)
    memory = Memory(capacity)
    return Scheduler(memory, capacity), memory


def sequence_of(ids, visitor=""):
    return Sequence(Prompt([Tokens(tuple(ids))]), visitor)


tokens = st.lists(st.integers(0, 2), min_size=1, max_size=8).map(lambda ids: Tokens(tuple(ids)))
rows = st.builds(lambda n, value, causal: Rows(np.full((n, 2), value), causal), *[st.integers(1, 4)] * 2, st.booleans())
jobs = st.tuples(st.lists(tokens | rows, min_size=1, max_size=3), st.integers(1, 12), st.integers(0, 30), st.booleans())


@given(st.lists(jobs, max_size=12), st.integers(CONTEXT, 200), st.integers(1, 4), st.booleans(), st.randoms())
def test_every_job_ends_and_sees_exactly_its_own_prompt(work, cells, parallel, can_cut, random):
    scheduler, memory = system(cells=cells, parallel=parallel, slots=2 * parallel, can_cut=can_cut)
    goals, ended = {}, 0
    for now in range(1000):
        for spans, length, arrival, cancels in work:
            if arrival == now:
                sequence = Sequence(Prompt(spans), random.choice("ab"))
                goals[sequence] = len(sequence.prompt) + length, now + length if cancels else None
                scheduler.add(sequence)
        for sequence in scheduler.running:
            sequence.draft = tuple(random.choices((0, 1), k=random.randrange(4))) if can_cut else ()
        step(scheduler, memory)
        assert len(scheduler.running) <= parallel
        for sequence, (length, cancelled_at) in list(goals.items()):
            if len(sequence.prompt) >= length or cancelled_at == now:
                scheduler.remove(sequence)
                del goals[sequence]
                ended += 1
        if ended == len(work):
            break
    assert ended == len(work)
    assert not any(slot.busy for slot in scheduler.cache.slots)


def test_a_long_prompt_does_not_hold_up_an_answer():
    scheduler, memory = system()
    scheduler.add(short := sequence_of([5]))
    scheduler.add(long := sequence_of(range(40)))
    assert [step(scheduler, memory) for _ in range(4)] == [[short]] * 4
    assert 0 < long.pending < 40


def test_a_visitor_with_many_requests_does_not_shut_out_another():
    scheduler, memory = system(parallel=2)
    for visitor in "aaab":
        scheduler.add(sequence_of([1], visitor))
    assert [sequence.visitor for sequence in step(scheduler, memory)] == ["a", "b"]


def test_visitors_who_alternate_each_find_their_prefix():
    scheduler, memory = system()
    cached = []
    for ids in ([1] * 20, [2] * 20, [1] * 20 + [7], [2] * 20 + [7]):
        scheduler.add(sequence := sequence_of(ids))
        step(scheduler, memory, prefill=64)
        scheduler.remove(sequence)
        cached.append(sequence.cached)
    assert cached == [0, 0, 20, 20]
