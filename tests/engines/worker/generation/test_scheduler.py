"""The real batcher, scheduler and prefix cache, over a toy model whose pool refuses to overflow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engines import Rows, Tokens
from engines.worker.generation.batcher import Batcher, Task
from engines.worker.generation.decoder import Capacity
from engines.worker.generation.pooling import Pooling
from engines.worker.generation.prefix_cache import Author
from engines.worker.generation.prompt.cells import keys_of
from engines.worker.generation.scheduler import ADAPTER_TURN
from engines.worker.generation.sequence import Sequence

CONTEXT = 160


def state_after(keys):
    """The toy model's output for a cell: [next token, position]. It depends on every cell up to that one."""
    return [hash(tuple(keys)) % 3, len(keys)]


class ToyDecoder:
    """A copied prefix shares its cells, and one that is swapped in does not, as in llama.cpp."""

    def __init__(self, swaps=False, **sizes):
        self.capacity = Capacity(**{"context": CONTEXT, "cells": 400, "slots": 8, "parallel": 4, "batch": 64} | sizes)
        self.swap = self if swaps else None
        self.slots = [[] for _ in range(self.capacity.slots)]  # of cells, each a list that holds its key

    def keys(self, slot):
        return [key for [key] in self.slots[slot]]

    def add(self, slot, keys):
        self.slots[slot] += [[key] for key in keys]
        assert len({id(cell) for cells in self.slots for cell in cells}) <= self.capacity.cells

    def cut(self, slot, position):
        assert position < len(self.slots[slot])
        assert self.capacity.can_cut or position == 0
        del self.slots[slot][position:]

    def copy(self, source, target, position):
        assert not self.slots[target]
        assert position <= len(self.slots[source])
        assert self.capacity.can_cut or position == len(self.slots[source])
        self.slots[target] = self.slots[source][:position]

    def swap_out(self, slot):
        keys = self.keys(slot)
        self.slots[slot] = []
        return keys

    def swap_in(self, slot, cells):
        assert not self.slots[slot]
        self.add(slot, cells)

    def decode(self, entries, threads):
        assert len(entries) <= self.capacity.parallel
        assert len({entry.adapter for entry in entries}) == 1
        return [self.evaluate(entry) for entry in entries]

    def evaluate(self, entry):
        assert entry.position == len(self.slots[entry.slot])
        self.add(entry.slot, keys_of(entry.span))
        keys = self.keys(entry.slot)
        ends = range(len(keys) - entry.outputs + 1, len(keys) + 1)
        return np.array([state_after(keys[:end]) for end in ends], np.float32)


class Answer(Task):
    """Takes the toy model's tokens. Its drafts are right for a while, and then wrong."""

    def __init__(self, spans, length, visitor="", right_drafts=0, public=0):
        super().__init__(Sequence(spans, Author(visitor, public)))
        self.expected = list(self.sequence.cells.keys)
        for _ in range(length):
            self.expected.append(state_after(self.expected)[0])
        self.right_drafts = right_drafts

    def draft(self, cost):
        coming = self.expected[len(self.sequence) : -1]
        return (*coming[: self.right_drafts], 7, 7)[: len(coming)] if self.right_drafts else ()

    def consume(self, outputs):
        for (token, _), drafted in zip(outputs, (*self.sequence.draft, None), strict=False):
            self.sequence.append_token(int(token))
            self.done = len(self.sequence) == len(self.expected)
            if self.done or token != drafted:
                return


class Worker:
    """Runs tasks as the worker's loop does. By its clock, a step takes a quarter of a second."""

    def __init__(self, **options):
        self.decoder = ToyDecoder(**options)
        self.batcher = Batcher(self.decoder, speculate=True)
        self.jobs = {}
        self.now = 0
        self.batcher._scheduler._clock = lambda: self.now

    def start(self, task):
        self.jobs[task] = self.batcher.run(task)
        return task

    def cancel(self, task):
        self.jobs.pop(task).close()

    def step(self):
        for task, steps in list(self.jobs.items()):
            if not any(event is None for event in steps):
                del self.jobs[task]
        self.batcher._cells_per_second = 0  # the smallest steps, whatever the clock says
        self.batcher.step(1)
        self.now += 0.25

    def seconds_until_answer(self, task):
        began = self.now
        self.start(task)
        while len(task.sequence) == task.sequence.prompt_length:
            self.step()
        return self.now - began

    def cached(self, task):
        self.start(task)
        self.finish()
        return task.sequence.cached

    def finish(self):
        for _ in range(5000):
            self.step()
            if not self.jobs:
                return
        raise AssertionError("the tasks never ended")


def run_of(token, count):
    return Tokens((token,) * count)


def assert_right(task):
    keys = list(task.sequence.cells.keys)
    if isinstance(task, Answer):
        assert keys == task.expected
    else:
        total = np.sum([state_after(keys[: end + 1]) for end in range(len(keys))], axis=0)
        np.testing.assert_allclose(task.vector(), total / np.linalg.norm(total), rtol=1e-5)


tokens = st.builds(run_of, st.integers(0, 1), st.sampled_from([1, 5, 40, 40]))
rows = st.builds(lambda n, value, causal: Rows(np.full((n, 2), value), causal), *[st.integers(1, 4)] * 2, st.booleans())
prompts = st.lists(tokens | tokens | rows, min_size=1, max_size=3)
visitors = st.sampled_from(["a#1", "a#1", "a#2", "b", "c"])
answers = st.builds(Answer, prompts, st.integers(1, 40), visitors, st.integers(0, 7), st.sampled_from([0, 5]))
tasks = answers | answers | st.builds(Pooling, prompts, st.builds(Author, visitors))
# A task, the steps since the one before it, and after how many steps it is cancelled.
jobs = st.tuples(tasks, st.sampled_from([0, 0, 3, 25]), st.none() | st.none() | st.integers(1, 20))
memories = st.sampled_from([{"swaps": True}, {"swaps": True}, {}, {"can_cut": False}])


@settings(max_examples=400)
@given(st.lists(jobs, min_size=3, max_size=10), st.integers(CONTEXT, 2 * CONTEXT), st.integers(1, 4), memories)
def test_every_task_gets_what_it_would_alone_and_the_pool_never_overflows(work, cells, parallel, memory):
    worker = Worker(cells=cells, parallel=parallel, slots=2 * parallel, **memory)
    cancels = {}
    now = 0
    for task, pause, patience in work:
        for _ in range(pause):
            worker.step()
            now += 1
            for cancelled in [each for each in worker.jobs if cancels.get(each) == now]:
                worker.cancel(cancelled)
        worker.start(task)
        if patience:
            cancels[task] = now + patience
    worker.finish()
    for task, _, _ in work:
        if task.done or task not in cancels:
            assert_right(task)
    if memory.get("swaps"):
        assert not any(worker.decoder.slots)


def test_newcomers_who_share_the_start_of_a_long_idle_chat_fit_the_pool():
    worker = Worker(swaps=True, cells=2 * CONTEXT)
    shared = run_of(1, 62)
    worker.start(Answer([shared, run_of(2, 88)], 1))
    worker.finish()
    answering = worker.start(Answer([run_of(3, 120)], 30))
    while answering.sequence.pending > 1:
        worker.step()
    newcomers = [worker.start(Answer([shared, run_of(question, 2)], 2)) for question in (4, 5)]
    worker.finish()
    for task in (answering, *newcomers):
        assert_right(task)
    assert [task.sequence.cached for task in newcomers] == [62, 62]


@pytest.mark.parametrize("memory", [{"can_cut": False}, {"can_cut": False, "swaps": True}, {"sliding_window": 20}])
def test_a_memory_that_cannot_be_cut_back_resumes_each_turn_and_spares_other_visitors(memory):
    worker = Worker(slots=4, parallel=2, cells=1000, **memory)
    worker.cached(Answer([run_of(9, 40), run_of(8, 4)], 2, "b"))
    history = [run_of(1, 40)]
    found = []
    for turn in range(2, 7):
        answer = Answer([*history, run_of(0, 4)], 5, "a")  # the next turn has neither this opening nor this answer
        found.append(worker.cached(answer))
        assert_right(answer)
        history.append(run_of(turn, 10))
    assert found == [0, 28, 38, 48, 58]
    assert worker.cached(Answer([*history[:-1], run_of(0, 4)], 5, "a")) == 68  # Retry
    assert worker.cached(Answer([run_of(9, 50)], 2, "b")) == 28
    assert worker.cached(Answer(history, 2, "c")) == 0


def test_a_preempted_embedding_starts_its_sum_again():
    worker = Worker(cells=200)
    worker.start(Answer([run_of(1, 20)], 120, right_drafts=15))
    pooling = worker.start(Pooling([run_of(2, 140)], Author()))
    progress = []
    while worker.jobs:
        worker.step()
        progress.append(pooling.sequence.evaluated)
    preempted_at = progress.index(0, 1)
    assert 0 < progress[preempted_at - 1] < 130
    assert_right(pooling)


def test_a_long_prompt_does_not_hold_up_an_answer():
    worker = Worker()
    short = worker.start(Answer([run_of(5, 1)], 20))
    long = worker.start(Answer([run_of(6, 40)], 1))
    for _ in range(4):
        worker.step()
    assert len(short.sequence) == 5
    assert 0 < long.sequence.pending < 40


def test_a_visitor_with_many_requests_does_not_shut_out_another():
    worker = Worker(parallel=2)
    tasks = [worker.start(Answer([run_of(1, 1)], 5, visitor)) for visitor in "aaab"]
    worker.step()
    assert [len(task.sequence) for task in tasks] == [2, 1, 1, 2]


@pytest.mark.parametrize("shortage", [{"parallel": 3}, {"cells": 230}])
def test_a_request_for_many_answers_makes_way_for_a_newcomer(shortage):
    worker = Worker(**shortage)
    many = [Answer([run_of(1, 40)], 60) for _ in range(6)]
    for task in many:
        task.sequence.request = many[0]
        worker.start(task)
    while len(many[0].sequence) < 45:
        worker.step()
    newcomer = worker.start(Answer([run_of(2, 1)], 2))
    worker.step()
    assert len(newcomer.sequence) == 2
    worker.finish()
    for task in (*many, newcomer):
        assert_right(task)


@pytest.mark.parametrize("shortage", [{"parallel": 3}, {"cells": 230}])
def test_a_visitor_who_holds_every_slot_makes_way_for_another(shortage):
    worker = Worker(**shortage)
    many = [worker.start(Answer([run_of(1, 40)], 60, "a")) for _ in range(6)]
    while len(many[0].sequence) < 45:
        worker.step()
    newcomer = worker.start(Answer([run_of(2, 1)], 2, "b"))
    worker.step()
    assert len(newcomer.sequence) == 2
    worker.finish()
    for task in (*many, newcomer):
        assert_right(task)


def test_visitors_who_alternate_each_find_their_prefix():
    worker = Worker(swaps=True)
    cached = []
    for token, more in ((1, ()), (2, ()), (1, (7,)), (2, (7,))):
        task = worker.start(Answer([Tokens((token,) * 20 + more)], 1))
        worker.finish()
        cached.append(task.sequence.cached)
    assert cached == [0, 0, 20, 20]


@pytest.mark.parametrize("memory", [{}, {"swaps": True}])
def test_a_prefix_is_served_to_its_author_and_only_the_owners_opening_to_others(memory):
    worker = Worker(**memory)
    secret = [run_of(1, 40), run_of(2, 5)]

    def cached(visitor, public):
        return worker.cached(Answer([*secret, run_of(3, 1)], 1, visitor, public=public))

    assert cached("a#1", public=40) == 0
    assert cached("a#2", public=40) == 40
    assert cached("b", public=0) == 0
    assert cached("a#1", public=40) == 45


def test_what_a_visitor_typed_is_not_served_as_the_owners_opening():
    worker = Worker()
    worker.cached(Answer([run_of(1, 30), run_of(2, 5)], 1, "a"))
    assert worker.cached(Answer([run_of(1, 45)], 1, "b", public=40)) == 0


@pytest.mark.parametrize("holders", ["abcd", "abcdefgh" * 3, [f"{a}#{n}" for a in "abcde" for n in range(5)]])
@pytest.mark.parametrize("newcomer", ["z", "a#neighbour"])
def test_a_newcomer_is_answered_while_long_answers_hold_every_slot(holders, newcomer):
    worker = Worker(cells=1000)
    long = [worker.start(Answer([run_of(1, 2)], 150, visitor)) for visitor in holders]
    for _ in range(8):
        worker.step()
    most = 1.25 if newcomer == "z" else 5
    assert worker.seconds_until_answer(Answer([run_of(2, 2)], 1, newcomer)) <= most
    worker.finish()
    for task in long:
        assert_right(task)


def test_more_long_answers_than_slots_take_turns():
    worker = Worker(parallel=2, cells=1000)
    tasks = [worker.start(Answer([run_of(1, 2)], 150, visitor)) for visitor in "abc"]
    for _ in range(120):
        worker.step()
    assert all(50 < len(task.sequence) < 110 for task in tasks)


def test_invented_names_win_an_address_no_more_slots():
    worker = Worker()
    many = [worker.start(Answer([run_of(1, 2)], 100, f"a#{number}")) for number in range(8)]
    worker.step()
    others = [worker.start(Answer([run_of(1, 2)], 100, "b")) for _ in range(8)]
    worker.step()
    assert [sum(task.sequence.slot is not None for task in tasks) for tasks in (many, others)] == [2, 2]


def test_a_prompt_that_fills_the_pool_makes_way_and_keeps_most_of_its_cells():
    worker = Worker(context=1000, cells=1000)
    long = worker.start(Answer([run_of(1, 990)], 5, "a"))
    while long.sequence.evaluated < 980:
        worker.step()
    assert worker.seconds_until_answer(Answer([run_of(2, 30)], 1, "b")) <= 1
    worker.step()
    assert long.sequence.evaluated > 880
    worker.finish()
    assert_right(long)


def test_adapters_take_turns_with_their_base_and_share_no_cells_with_it():
    worker = Worker()

    def answer(adapter, length=60):
        task = Answer([Tokens((1, 2, 3, 4))], length, right_drafts=2)
        task.sequence.author = Author(adapter=adapter)
        return task

    tasks = [worker.start(answer(0))]
    for adapter in (7, 9):
        tasks.append(answer(adapter))
        assert worker.seconds_until_answer(tasks[-1]) <= 3 * ADAPTER_TURN
    assert not any(task.done for task in tasks)
    worker.finish()
    assert [(task.sequence.cached, task.sequence.cells.keys) for task in tasks] == [(0, tasks[0].expected)] * 3
    assert worker.cached(answer(7, 1)) == 3
