"""Fewer threads beside a busy program."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from engines.worker.generation.contention import RETRY_SECONDS, Contention
from native.cpu import seconds_waited_for_cores
from tests.support import wait_until


class Machine:
    def __init__(self):
        self.now = self.waited = 0.0
        self.contention = Contention(lambda: self.waited, lambda: self.now)

    def threads_after(self, seconds, waiting, allowed=2):
        self.now += seconds
        self.waited += seconds * waiting
        return self.contention.usable(allowed)


def test_a_lost_core_costs_a_thread_until_all_are_tried_again():
    machine = Machine()
    assert machine.threads_after(0.2, waiting=0.15) == 2
    assert machine.threads_after(0.2, waiting=0.9) == 1
    assert machine.threads_after(RETRY_SECONDS / 2, waiting=0) == 1
    assert machine.threads_after(RETRY_SECONDS, waiting=0) == 2


def test_one_short_wait_changes_nothing():
    machine = Machine()
    assert machine.threads_after(0.02, waiting=1) == 2
    assert machine.threads_after(0.1, waiting=0) == 2


@pytest.mark.parametrize(("waiting", "allowed", "left"), [(3.2, 8, 5), (0.5, 8, 7), (5, 2, 1), (1, 1, 1)])
def test_as_many_threads_are_given_up_as_cores_were_lost(waiting, allowed, left):
    assert Machine().threads_after(0.2, waiting, allowed) == left


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="only Linux counts it")
def test_time_without_a_core_is_counted():
    cores = os.sched_getaffinity(0)
    before = seconds_waited_for_cores()
    os.sched_setaffinity(0, {min(cores)})
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:  # it inherits that one core
        try:
            wait_until(lambda: sum(range(3_000_000)) and seconds_waited_for_cores() > before + 0.05)
        finally:
            busy.kill()
            os.sched_setaffinity(0, cores)
    assert seconds_waited_for_cores() > before
