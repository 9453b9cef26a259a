"""Ready means that a model has answered: on a build that faults, and on a GPU that is too small or does not work."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from engines import ModelSettings, Quartet, Settings, Unavailable
from engines.models.kernels import built
from native.binding import NativeError
from native.cpu import instruction_sets
from tests.support import CHAT, ROOT, SPEECH, VISION, chat_only, greedy, tiny

# Loaded by each worker before anything else. llama.cpp then claims a GPU with this much free memory, which holds
# `room` layers. The model's weights really stay on the CPU.
FAKE_GPU = """
import os, sys
if "engines.worker.main" in sys.orig_argv:
    from llama_cpp import llama_cpp as library
    from native.llama import ggml
    load, decode = library.llama_model_load_from_splits, library.llama_decode
    layers = []
    def loading(paths, count, parameters):
        layers.append(parameters.n_gpu_layers)
        return load(paths, count, parameters) if layers[0] <= {room} else {too_many}
    ggml.free_gpu_memory = lambda: {free}
    library.llama_supports_gpu_offload = lambda: True
    library.llama_model_load_from_splits = loading
    library.llama_decode = lambda *arguments: {decoding} if layers[0] else decode(*arguments)
"""
WORKS = "decode(*arguments)"
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is preloaded")


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    def preload(layout):
        library = tmp_path / "faulty.so"
        source = Path(__file__).with_name("faulty_layout.cpp")
        subprocess.run(["c++", "-shared", "-fPIC", f'-DLAYOUT="{layout}"', source, "-o", library], check=True)
        monkeypatch.setenv("LD_PRELOAD", str(library))

    return preload


@pytest.fixture
def own_cache(tmp_path):
    """It has the usual one's models and kernels, but no trial, and keeps what a test makes a model remember."""
    usual, own = Settings().cache_dir, tmp_path / "cache"
    (own / "kernels").mkdir(parents=True)
    with suppress(NativeError):
        shutil.copy(built(usual), own / "kernels")
    for name in ("names", "converted"):
        (usual / name).mkdir(parents=True, exist_ok=True)
        (own / name).symlink_to(usual / name)
    return own


def doctor(cache, *flags):
    command = [sys.executable, ROOT / "app.py", "doctor", "--cache-dir", cache, *flags]
    return subprocess.run(command, capture_output=True, text=True)


@needs_linux
@pytest.mark.parametrize("how", ["kernels", "no kernels", "mapped", "no compiler"])
def test_a_build_whose_amx_faults_answers_at_the_first_attempt(faulty, own_cache, monkeypatch, how):
    faulty("AMX")
    if how == "no compiler":
        shutil.rmtree(own_cache / "kernels")
        monkeypatch.setenv("CC", "no-such-compiler")
    options = ModelSettings(kernels=how != "no kernels", mmap=how == "mapped")
    with chat_only(CHAT, options, cache_dir=own_cache) as quartet:
        assert "Paris" in quartet.chat.reply("What is the capital of France?", greedy(8)).text
        assert quartet.chat.model().restarts == 0


@needs_linux
def test_doctor_runs_every_role_on_such_a_build(faulty, own_cache):
    faulty("AMX")
    result = doctor(own_cache, "--chat", CHAT, "--vision", VISION, "--speech", SPEECH, "--speakers", "none")
    assert result.returncode == 0, result.stderr
    answering = [line.split()[0] for line in result.stdout.splitlines() if line.endswith(" answers.")]
    assert answering == ["chat", "vision", "speech", "embedding", "reranker", "voice", "documents"]
    assert all(subject in result.stdout for subject in ("llama-cpp-python", "CPU features", "Threads", "devices"))
    assert ("Q8_0" in result.stdout) == bool(instruction_sets().get("AVX2"))


@needs_linux
def test_an_unknown_fault_is_stepped_down_from_once_and_doctor_names_it(faulty, own_cache, tmp_path, caplog):
    faulty("ANOTHER")
    model = tiny.text_gguf(tmp_path / "tiny.gguf", "llama")
    restarts = []
    for _ in range(2):
        with chat_only(model, cache_dir=own_cache) as quartet:
            assert quartet.chat.reply("Hi", greedy(2)).finished  # which was sent to the worker that died
            restarts.append(quartet.chat.model().restarts)
    assert restarts == [1, 0]
    assert caplog.text.count("without ggml's repacked weights") == 2
    (broken := tmp_path / "ggml-broken.bin").write_text("not a model")
    result = doctor(own_cache, "--chat", model, "--speech", broken, "--tabs", "lab")
    assert result.returncode == 1
    assert "speech: " in result.stderr
    assert ("trial crashed" in result.stderr) == bool(instruction_sets().get("AVX2"))


@pytest.mark.parametrize(
    ("gpu", "runs_on", "restarts"),
    [
        ({"free": 100e6, "room": 31, "too_many": None, "decoding": WORKS}, "GPU for 18 layers", 0),
        ({"free": 1e9, "room": 25, "too_many": "os.abort()", "decoding": WORKS}, "GPU for 23 layers", 1),
        ({"free": 1e9, "room": 31, "too_many": None, "decoding": "-3"}, "CPU", 4),
    ],
    ids=["small", "smaller than it says", "fails to decode"],
)
def test_a_gpu_gets_as_many_layers_as_work(own_cache, tmp_path, monkeypatch, gpu, runs_on, restarts):
    (tmp_path / "sitecustomize.py").write_text(FAKE_GPU.format(**gpu))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with chat_only(CHAT, cache_dir=own_cache, kernels=False) as quartet:
        assert "Paris" in quartet.chat.reply("What is the capital of France?", greedy(8)).text
        model = quartet.chat.model()
        assert dict(model.info.card)["Runs on"].startswith(runs_on)
        assert (model.restarts, "failed on this machine" in model.status.detail) == (restarts, restarts > 0)


def test_a_back_end_is_refused_for_a_role_that_it_cannot_serve():
    with Quartet(Settings(chat=(), vision=None, speech="sophgo:model.bmodel")) as quartet:
        with pytest.raises(Unavailable, match="sophgo back end cannot serve as the speech model"):
            quartet.wait()


def test_a_model_that_computes_no_numbers_is_never_ready(own_cache, tmp_path):
    path = tiny.text_gguf(tmp_path / "nan.gguf", "llama")
    with path.open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"\xff" * 4)  # the last weight of the final norm
    with chat_only(path, cache_dir=own_cache) as quartet, pytest.raises(Unavailable, match="no sound result"):
        quartet.wait()
    assert not (own_cache / "setups").exists()
