"""The gate and the rotation, by a clock that the tests turn."""

import pytest

from engines import Progress
from engines.types.fairness import TURN_SECONDS, Gate
from engines.worker.turns import Rotation, through

WAITING = Progress("Waiting")


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def joined(gate, clock, visitors):
    tickets = []
    for visitor in visitors:
        clock.now += 0.001
        tickets.append(gate.join(visitor))
        gate.admit()
    return tickets


def holders(gate):
    return "".join(ticket.visitor[0] for ticket in gate.inside)


def test_the_last_place_is_kept_for_another_visitor():
    gate = Gate(4, clock := Clock())
    joined(gate, clock, "aaaaaa")
    assert holders(gate) == "aaa"
    joined(gate, clock, "b")
    assert holders(gate) == "aaab"


def test_a_newcomer_displaces_the_newest_job_of_whoever_holds_most_once_it_has_had_its_turn():
    gate = Gate(4, clock := Clock())
    *_, newest, _, newcomer = joined(gate, clock, ["a#1", "a#2", "a#3", "b", "c"])
    assert not newcomer.is_inside
    clock.now += TURN_SECONDS
    gate.admit()
    assert (newcomer.is_inside, newest.is_inside) == (True, False)
    gate.leave(newcomer)
    gate.admit()
    assert newest.is_inside


def test_addresses_with_many_jobs_do_not_undo_each_others_work_nor_keep_a_newcomer_out():
    gate = Gate(2, clock := Clock())
    tickets = joined(gate, clock, "abc" * 24)
    for _ in range(20):
        clock.now += TURN_SECONDS
        gate.admit()
    assert sum(ticket.was_displaced for ticket in tickets) == 1
    assert joined(gate, clock, "d")[0].is_inside


def test_a_stream_of_invented_names_does_not_keep_a_newcomer_out():
    gate = Gate(2, clock := Clock())
    *_, newcomer = joined(gate, clock, ["a#0", "b#0", "c"])
    for number in range(1, 3):
        clock.now += TURN_SECONDS / 2
        joined(gate, clock, [f"a#{number}", f"b#{number}"])
    assert newcomer.is_inside


def test_short_jobs_are_served_by_address_in_rotation():
    gate = Gate(2, clock := Clock())
    joined(gate, clock, "aaaaabbbbbcccccd")
    served = ""
    for _ in range(4):
        served += gate.inside[0].visitor
        gate.leave(gate.inside[0])
        gate.admit()
    assert served == "abcd"


def test_displaced_steps_are_closed_and_start_again(monkeypatch):
    monkeypatch.setattr("engines.worker.turns.SLICE_SECONDS", -1)
    gate = Gate(2, clock := Clock())
    log = []

    def steps():
        try:
            yield from (1, None, 2)
        finally:
            log.append("closed")

    joined(gate, clock, "a")
    job = through(gate, "b", WAITING, steps)
    assert [next(job), next(job)] == [1, None]
    clock.now += 2 * TURN_SECONDS
    [newcomer] = joined(gate, clock, "c")
    assert (next(job), log) == (WAITING, ["closed"])
    gate.leave(newcomer)
    assert list(filter(None, job)) == [1, 2]
    assert holders(gate) == "a"


def test_the_thread_is_shared_by_address_however_many_jobs_and_names_each_has():
    rotation = Rotation(set, clock := Clock())
    visitors = {job: f"a#{job}" for job in range(200)} | {200: "b"}
    for job, visitor in visitors.items():
        rotation.add(job, visitor)
    served = ""
    for _ in range(40):
        for job in rotation.round():
            clock.now += 0.5
            served += visitors[job][0]
            if job != 200:  # each of these takes a single step, so only its address remembers it
                rotation.remove(job)
        assert rotation.was_cut_short
    assert served == "ab" * 20


def test_cheap_jobs_are_advanced_in_every_round_beside_costly_ones():
    rotation = Rotation(set, clock := Clock())
    for job, visitor in enumerate("aab"):
        rotation.add(job, visitor)
    rounds = []
    for _ in range(6):
        rounds.append([])
        for job in rotation.round():
            clock.now += 0.0001 if job == 2 else 1
            rounds[-1].append(job)
    assert rounds[1:] == [[2, 1], [2, 0], [2, 1], [2, 0], [2, 1]]


@pytest.mark.parametrize("step", [1, 64])  # seconds; after the second, an address's time has faded by its next turn
def test_the_batch_keeps_half_of_the_thread_and_a_newcomer_does_not_wait_for_it(step):
    rotation = Rotation(lambda: {0}, clock := Clock())
    for job in range(4):
        rotation.add(job, str(job))

    def run_round():
        jobs = []
        for job in rotation.round():
            jobs.append(job)
            clock.now += step * (job in (1, 2, 3))
        clock.now += step / 4  # the batch's step
        return jobs

    rounds = [run_round() for _ in range(11)]
    assert rounds == [[0, 1], [0, 2], [0, 3], [0], [0], [0], [0, 1], [0], [0], [0], [0, 2]]
    rotation.add(4, "b")
    assert run_round() == [0, 4]
