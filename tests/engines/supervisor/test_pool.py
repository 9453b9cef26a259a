"""Workers, budgets and fall-backs."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

from engines import Busy, Limits, Message, ModelSettings, Quartet, Settings, Unavailable
from tests.support import CHAT, ROOT, chat_only, greedy, tiny, wait_until

ENDLESS = greedy(4000, logit_bias={30: 100})
# Loaded by each worker before anything else: llama.cpp then claims a GPU, on which loading goes wrong.
BROKEN_GPU = """
import os
from llama_cpp import llama_cpp as library
load = library.llama_model_load_from_splits
library.llama_supports_gpu_offload = lambda: True
library.llama_model_load_from_splits = lambda paths, count, p: {} if p.n_gpu_layers else load(paths, count, p)
"""


def test_a_memory_that_cannot_be_cut_back_still_serves_follow_ups(tmp_path):
    path = tiny.text_gguf(tmp_path / "mamba.gguf", "mamba")
    sampling = greedy(3, logit_bias={4649: 100}, logprobs=0)
    turns = [Message("user", "One"), Message("assistant", " France" * 3), Message("user", "Two")]
    with chat_only(path) as quartet:
        first, cached, again = (quartet.chat.reply(each, sampling) for each in (turns[:1], turns, turns))
    assert cached.finished.cached_tokens >= first.finished.prompt_tokens
    assert again.finished.cached_tokens == 0
    assert cached.choices[0].chosen.logprob == pytest.approx(again.choices[0].chosen.logprob, abs=0.01)


def test_models_load_on_demand_and_leave_under_the_memory_budget(tmp_path):
    names = tuple(str(tiny.text_gguf(tmp_path / f"{name}.gguf", "llama")) for name in "ab")
    with Quartet(Settings(chat=names, vision=None, speech=None, memory_mb=550)) as quartet:
        quartet.wait()
        assert [model.status.state for model in quartet.pool.models] == ["ready", "standby"]
        assert quartet.chat.reply("Hi", greedy(2), model="b.gguf").finished
        assert [model.status.state for model in quartet.pool.models] == ["standby", "ready"]


def test_the_queue_and_each_visitors_share_are_bounded():
    with chat_only(CHAT, ModelSettings(parallel=1), limits=Limits(queue_depth=2, requests_per_visitor=2)) as quartet:
        streams = [quartet.chat.stream("Hi", ENDLESS, visitor="a") for _ in range(2)]
        with pytest.raises(Busy, match="requests_per_visitor"):
            quartet.chat.stream("Hi", visitor="a")
        streams.append(quartet.chat.stream("Hi", ENDLESS, visitor="b"))
        with pytest.raises(Busy, match="queue_depth"):
            quartet.chat.stream("Hi", visitor="c")
        for stream in streams:
            stream.cancel()
        assert quartet.chat.reply("Hi", greedy(2)).finished


def test_engines_divide_the_cores_while_both_have_work(quartet):
    chat, vision = quartet.pool.of("chat", "vision")
    with quartet.chat.stream("Hi", ENDLESS):
        with quartet.chat.stream("Hi", ENDLESS, model="vision"):
            assert chat.threads + vision.threads == max(2, quartet.settings.threads)
        wait_until(lambda: chat.threads == quartet.settings.threads)


@pytest.mark.parametrize("failure", ["None", "os.abort()"])
def test_a_gpu_that_fails_to_load_gives_way_to_the_cpu(tmp_path, monkeypatch, failure):
    (tmp_path / "sitecustomize.py").write_text(BROKEN_GPU.format(failure))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with chat_only(CHAT) as quartet:
        quartet.wait()
        assert quartet.chat.reply("Hi", greedy(2)).text
        assert "GPU failed" in quartet.chat.model().status.detail


def test_an_own_build_is_used_and_doctor_names_a_wrong_one(tmp_path):
    def doctor(*flags):
        return subprocess.run([sys.executable, ROOT / "app.py", "doctor", *flags], capture_output=True, text=True)

    healthy = doctor()
    assert all(subject in healthy.stdout for subject in ("llama-cpp-python", "CPU features", "Threads", "devices"))
    assert "llama.cpp:" not in healthy.stderr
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
