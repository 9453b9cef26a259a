"""Workers, budgets and fall-backs."""

import importlib.util
import os
import signal
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from engines import BadInput, Busy, Limits, Message, ModelSettings, Quartet, Sampling, Settings, Unavailable
from engines.supervisor.pool import WORKER_OVERHEAD
from tests.support import CHAT, ROOT, chat_only, greedy, tiny

ENDLESS = greedy(4000, logit_bias={30: 100})


class OnlyHere(dict):
    """Like a class of a script's own, it can be pickled here and not read back in a worker."""

    def __reduce__(self):
        return importlib.import_module, ("the_callers_script",)


def test_a_memory_that_cannot_be_cut_back_still_serves_follow_ups(tmp_path):
    path = tiny.text_gguf(tmp_path / "mamba.gguf", "mamba")
    sampling = greedy(3, logit_bias={4649: 100}, logprobs=0)
    turns = [Message("user", "One"), Message("assistant", " France" * 3), Message("user", "Two")]
    with chat_only(path) as quartet:
        first, cached, again = (quartet.chat.reply(each, sampling) for each in (turns[:1], turns, turns))
    assert cached.finished.cached_tokens >= first.finished.prompt_tokens
    assert again.finished.cached_tokens == 0
    assert cached.tokens[0].chosen.logprob == pytest.approx(again.tokens[0].chosen.logprob, abs=0.01)


def test_models_load_on_demand_and_leave_under_the_memory_budget(tmp_path):
    names = tuple(str(tiny.text_gguf(tmp_path / f"{name}.gguf", "llama")) for name in "ab")
    with Quartet(Settings(chat=names, vision=None, speech=None, memory_mb=550)) as quartet:
        quartet.wait()
        assert [model.status.state for model in quartet.pool.of("chat")] == ["ready", "standby"]
        assert quartet.chat.reply("Hi", greedy(2), model="b.gguf").finished
        assert [model.status.state for model in quartet.pool.of("chat")] == ["standby", "ready"]


def test_a_model_that_is_added_later_counts_with_its_weights(tmp_path):
    small = tiny.text_gguf(tmp_path / "small.gguf", "llama")
    with chat_only(small, memory_mb=5000) as quartet:
        assert quartet.chat.reply("Hi", greedy(1)).finished
        first = quartet.chat.model()
        # Room for another worker, but not for its 145 MB of weights.
        quartet.pool.settings = replace(quartet.settings, memory_mb=(first.memory + WORKER_OVERHEAD) // 10**6 + 70)
        with quartet.chat.stream("Hi", ENDLESS):
            os.kill(first.pid, signal.SIGSTOP)
            with pytest.raises(Busy, match="memory budget"):
                quartet.pool.add_from_hub(CHAT)
            os.kill(first.pid, signal.SIGCONT)
        assert quartet.pool.of("chat") == [first]
        quartet.pool.add_from_hub(CHAT)
        assert [model.status.state for model in quartet.pool.of("chat")] == ["standby", "ready"]


def test_a_worker_that_is_always_killed_while_loading_is_backed_off_from(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with chat_only(CHAT) as quartet:
        with pytest.raises(Unavailable, match="lack of memory"):
            quartet.wait()
        assert quartet.chat.model().restarts == 2


def test_a_request_that_cannot_cross_the_pipe_fails_alone(quartet):
    unpicklable = defaultdict(lambda: 0, {30: 1})
    for bias in (unpicklable, OnlyHere({30: 1})):
        with pytest.raises(BadInput, match="plain dicts"):
            quartet.chat.reply("Hi", greedy(1, logit_bias=bias))
    assert quartet.chat.reply("Hi", greedy(1)).finished
    assert quartet.chat.model().restarts == 0


def test_settings_that_nothing_will_read_get_a_warning(tmp_path, caplog):
    name = str(tiny.text_gguf(tmp_path / "tiny.gguf", "llama"))
    models = {name: ModelSettings(remote_timeout=5, kv_type="f32"), "owner/typo": ModelSettings()}
    with Quartet(Settings(chat=name, vision=None, speech=None, models=models)) as quartet:
        quartet.wait()
    assert "settings for owner/typo" in caplog.text
    assert "which ignores remote_timeout." in caplog.text


def test_a_models_own_sampling_fills_what_a_request_leaves_out():
    with chat_only(CHAT, ModelSettings(sampling=greedy(3, logit_bias={4649: 100}))) as quartet:
        assert quartet.chat.reply("Hi").text == "France France France"
        assert quartet.chat.reply("Hi", Sampling(max_tokens=1)).text == "France"


def test_the_queue_and_each_visitors_share_are_bounded():
    with chat_only(CHAT, ModelSettings(parallel=1), limits=Limits(queue_depth=2, requests_per_visitor=2)) as quartet:
        streams = [quartet.chat.stream("Hi", ENDLESS, visitor=visitor) for visitor in ("a#1", "a#1")]
        with pytest.raises(Busy, match="requests_per_visitor"):
            quartet.chat.stream("Hi", visitor="a#invented")
        streams += [quartet.chat.stream("Hi", ENDLESS, visitor=visitor) for visitor in "bc"]
        with pytest.raises(Busy, match="queue_depth"):  # it made way for c
            list(streams[1])
        with pytest.raises(Busy, match="queue_depth"):
            quartet.chat.stream("Hi", visitor="d")
        for stream in streams:
            stream.cancel()
        assert quartet.chat.reply("Hi", greedy(2)).finished


def test_an_own_build_is_used_and_doctor_names_a_wrong_one(tmp_path):
    def doctor(*flags):
        command = [sys.executable, ROOT / "app.py", "doctor", "--tabs", "lab", "--chat", CHAT, *flags]
        return subprocess.run(command, capture_output=True, text=True)

    with chat_only(CHAT, llama_lib=Path(importlib.util.find_spec("llama_cpp").origin).with_name("lib")) as quartet:
        assert quartet.chat.reply("Hi", greedy(2)).text

    subprocess.run(["cc", "-shared", "-x", "c", "-", "-o", tmp_path / "libllama.so"], input=b"int x;", check=True)
    assert "not the version that the bindings were made for" in doctor("--llama-lib", tmp_path).stderr
    with chat_only(CHAT, llama_lib=tmp_path) as quartet, pytest.raises(Unavailable, match="doctor"):
        quartet.wait()


def test_importing_loads_no_library_and_starts_no_thread():
    script = (
        "import sys, threading, app\n"
        "from engines.worker.backends import llama, onnx, whisper\n"
        "print({'llama_cpp', '_pywhispercpp', 'onnxruntime', 'gradio'} & set(sys.modules), threading.active_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set() 1\n"
