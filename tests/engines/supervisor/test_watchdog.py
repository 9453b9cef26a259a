"""Workers that hang, and workers that only seem to."""

import mmap
import os
import signal
import threading

import pytest

from engines import Limits, Reply, Unavailable
from engines.protocol.heartbeat import NO_JOB, PAGE_BYTES, Heartbeat, Step, read_step
from engines.supervisor.watchdog import TICK_SECONDS, Activity, Liveness, Vitals, Watchdog
from engines.types.events import Started
from tests.support import chat_only, greedy, tiny, wait_until

ENDLESS = greedy(4000, logit_bias={30: 100})
# Loaded by each worker before anything else. A request with this seed spins for ever on its first token.
SPINNING_SEED = """
from engines.worker.generation.output.completion import Completion
consume = Completion.consume
def spin(self, outputs):
    while self._sampling.seed == 13:
        pass
    consume(self, outputs)
Completion.consume = spin
"""


def verdicts(seconds, *, core_share, activity, number=1):
    """Of one step with a deadline of 20 seconds."""
    watchdog = Watchdog(20)
    step = Step(number, NO_JOB, 20 if number else 0)
    ticks = range(round(seconds / TICK_SECONDS) + 1)
    return [watchdog.judge(Vitals(step, tick * TICK_SECONDS * core_share, activity)) for tick in ticks]


@pytest.mark.parametrize(
    ("core_share", "activity"),
    [
        (1, Activity.RUNNABLE),
        (16, Activity.RUNNABLE),
        (1, Activity.ASLEEP),
        (0, Activity.ASLEEP),
        (0, Activity.STOPPED),
    ],
)
def test_a_step_that_spins_or_is_frozen_hangs_at_its_deadline(core_share, activity):
    seen = verdicts(20, core_share=core_share, activity=activity)
    assert (seen[10], seen[-2], seen[-1]) == (Liveness.WELL, Liveness.STALLED, Liveness.HUNG)


@pytest.mark.parametrize("core_share", [0, 0.02])
def test_waiting_for_a_core_is_no_hang(core_share):
    assert set(verdicts(300, core_share=core_share, activity=Activity.RUNNABLE)) == {Liveness.WELL}


def test_loading_takes_any_time_unless_it_is_stopped():
    assert set(verdicts(300, core_share=0, activity=Activity.ASLEEP, number=0)) == {Liveness.WELL}
    assert verdicts(20, core_share=0, activity=Activity.STOPPED, number=0)[-1] is Liveness.HUNG


def test_each_step_starts_afresh():
    watchdog = Watchdog(20)
    seen = {watchdog.judge(Vitals(Step(1 + tick // 30, 0, 20), tick, Activity.RUNNABLE)) for tick in range(300)}
    assert Liveness.HUNG not in seen


def connected(model_bytes):
    page = mmap.mmap(-1, PAGE_BYTES)
    heartbeat = Heartbeat()
    heartbeat.connect(page, 20, model_bytes)
    return heartbeat, page


def test_a_large_model_gets_longer_but_only_for_its_passes():
    heartbeat, page = connected(40 * 10**9)
    heartbeat.record(7)
    plain = read_step(page)
    with heartbeat.forward_pass(512):
        assert read_step(page).job == 7
        assert read_step(page).deadline > 10 * plain.deadline
    assert read_step(page).deadline == plain.deadline >= 20


def test_a_thread_that_hangs_is_not_hidden_by_one_that_beats():
    heartbeat, page = connected(1)
    begun = threading.Event()
    released = threading.Event()
    heartbeat.record(3)
    lane = threading.Thread(target=heartbeat.watched(lambda: (begun.set(), released.wait())))
    lane.start()
    begun.wait()
    heartbeat.record(4)
    stuck = read_step(page)
    heartbeat.record(5)
    after = read_step(page)
    released.set()
    lane.join()
    assert (stuck.job, after, read_step(page).job) == (3, stuck, 5)


@pytest.fixture
def impatient(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SPINNING_SEED)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with chat_only(tiny.text_gguf(tmp_path / "tiny.gguf", "llama"), limits=Limits(step_seconds=3)) as quartet:
        quartet.wait()
        yield quartet.chat


def test_a_frozen_worker_is_replaced_and_its_waiting_requests_are_answered(impatient):
    model = impatient.model()
    begun = impatient.stream("Hi", ENDLESS)
    wait_until(lambda: Reply().add(begun.take()).text)
    os.kill(model.pid, signal.SIGSTOP)
    waiting = impatient.stream("Hi", greedy(2))
    wait_until(lambda: model.status.state == "loading")
    assert Reply().add(waiting).finished
    with pytest.raises(Unavailable, match="stopped making progress"):
        list(begun)
    assert (model.restarts, model.status.state) == (1, "ready")


def test_the_request_that_spins_is_the_one_that_fails(impatient):
    guilty = impatient.stream("Hi", greedy(2, seed=13))
    bystander = impatient.stream("word " * 40, greedy(2))
    with pytest.raises(Unavailable, match="This request held"):
        list(guilty)
    events = list(bystander)
    assert sum(isinstance(event, Started) for event in events) == 1
    assert Reply().add(events).finished
    assert impatient.model().restarts == 1
