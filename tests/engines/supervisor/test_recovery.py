"""What failed is tried again on a later request, with a back-off."""

import os
import signal

import pytest

from engines import Quartet, Settings, Unavailable
from engines.supervisor import recovery as rule
from engines.supervisor.recovery import FORGOTTEN_AFTER, Recovery
from tests.support import chat_only, greedy, tiny, wait_until


def waits(recovery, failures, **how):
    """After each failure. The next comes as soon as the model may be tried."""
    now, found = 0, []
    for _ in range(failures):
        recovery.failed(now, **how)
        found.append(recovery.seconds_to_wait(now))
        now += found[-1] + 1
    return found


def test_the_wait_begins_at_the_third_failure_and_doubles_up_to_a_minute():
    assert waits(Recovery(), 8) == [0, 0, 5, 10, 20, 40, 60, 60]
    assert waits(Recovery(), 2, lasting=True) == [5, 10]


def test_an_answer_clears_the_count_and_a_load_does_not():
    recovery = Recovery()
    waits(recovery, 3)
    assert recovery.is_failing(10)
    recovery.loaded()
    assert not recovery.is_failing(10)
    recovery.failed(10)
    assert (recovery.is_failing(10), recovery.seconds_to_wait(10)) == (True, 10)
    recovery.served()
    assert waits(recovery, 2) == [0, 0]


def test_old_failures_are_forgotten():
    recovery = Recovery()
    waits(recovery, 3)
    later = 10 + FORGOTTEN_AFTER
    assert not recovery.is_failing(later)
    recovery.failed(later)
    assert not recovery.seconds_to_wait(later)


@pytest.fixture
def clock(monkeypatch):
    """Call it to let every back-off run out."""
    skipped = []
    seconds_to_wait = Recovery.seconds_to_wait
    failed = Recovery.failed
    monkeypatch.setattr(rule, "FIRST_WAIT", rule.LONGEST_WAIT)  # so that none runs out by itself
    monkeypatch.setattr(Recovery, "seconds_to_wait", lambda self, now: seconds_to_wait(self, now + sum(skipped)))
    monkeypatch.setattr(Recovery, "failed", lambda self, now, **how: failed(self, now + sum(skipped), **how))
    return lambda: skipped.append(rule.LONGEST_WAIT)


def test_a_model_that_could_not_load_comes_back_on_a_later_request(tmp_path, clock):
    (path := tmp_path / "model.gguf").write_text("not yet a model")
    with chat_only(path) as quartet:
        with pytest.raises(Unavailable, match=r"GGUF.* Try again in \d+ s") as refusal:
            quartet.chat.reply("Hi")
        assert 0 < refusal.value.retry_after <= 60
        tiny.text_gguf(path, "llama")
        with pytest.raises(Unavailable, match="Try again in"):
            quartet.chat.reply("Hi")
        assert not quartet.pool.check_health()
        clock()
        assert quartet.chat.reply("Hi", greedy(1)).finished
        assert quartet.pool.check_health()


def crash(model):
    model.start()
    model.wait()
    pid = model.pid
    os.kill(pid, signal.SIGSEGV)
    wait_until(lambda: model.pid != pid)


def test_a_model_that_keeps_crashing_is_unhealthy_until_a_probe_brings_it_back(tmp_path, clock):
    with chat_only(tiny.text_gguf(tmp_path / "tiny.gguf", "llama")) as quartet:
        for _ in range(3):
            crash(quartet.chat.model())
        assert not quartet.pool.check_health()
        assert quartet.chat.model().status.state == "failed"
        clock()
        wait_until(quartet.pool.check_health)


def test_the_reader_of_documents_is_held_to_the_same_rule(clock):
    with Quartet(Settings(chat=(), vision=None, speech=None)) as quartet:
        for _ in range(3):
            crash(quartet.pool.reader)
        assert not quartet.pool.check_health()
        with pytest.raises(Unavailable, match="Try again in"):
            quartet.documents.load(b"A sound file.")
        clock()
        assert quartet.documents.load(b"A sound file.").pages
        assert quartet.pool.check_health()
