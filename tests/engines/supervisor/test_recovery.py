import signal

import pytest

from engines.protocol.wire import Stage
from engines.supervisor.recovery import Exit, Recovery, Remedy

KILLED = Exit(-signal.SIGKILL)
ABORTED = Exit(-signal.SIGABRT)


def remedies(deaths, seconds_apart):
    recovery = Recovery()
    return [recovery.after(*death, now=number * seconds_apart) for number, death in enumerate(deaths)]


@pytest.mark.parametrize("seconds_apart", [0.1, 7, 600])
def test_the_third_killed_load_is_the_last_however_long_each_took(seconds_apart):
    assert remedies([(KILLED, Stage.LOADING)] * 3, seconds_apart) == [Remedy.RESTART, Remedy.RESTART, Remedy.GIVE_UP]


def test_a_load_that_succeeded_clears_the_count():
    deaths = [(KILLED, Stage.FETCHING), (KILLED, Stage.LOADING), (KILLED, Stage.SERVING)] * 2
    assert set(remedies(deaths, 1)) == {Remedy.RESTART}


def test_a_load_that_aborts_is_tried_again_only_without_the_gpu():
    deaths = [(ABORTED, Stage.LOADING_ON_GPU), (ABORTED, Stage.LOADING)]
    assert remedies(deaths, 1) == [Remedy.RESTART_ON_CPU, Remedy.GIVE_UP]


@pytest.mark.parametrize(("seconds_apart", "last"), [(1, Remedy.GIVE_UP), (45, Remedy.RESTART)])
def test_only_frequent_crashes_take_a_model_down(seconds_apart, last):
    assert remedies([(ABORTED, Stage.SERVING)] * 10, seconds_apart) == [Remedy.RESTART] * 9 + [last]
