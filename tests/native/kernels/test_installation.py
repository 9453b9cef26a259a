"""Building, loading and choosing the kernels."""

import subprocess
import sys

import psutil
import pytest

from engines import ModelSettings, Settings
from engines.doctor import examine
from engines.models import kernels as installation
from native import kernels
from native.binding import NativeError
from native.cpu import instruction_sets
from tests.support import CHAT, ROOT, chat_only, greedy, tiny

needs_avx2 = pytest.mark.skipif(not instruction_sets().get("AVX2"), reason="the kernels are for AVX2 on Linux")


def has_kernels(quartet):
    return any(kernels.fingerprint() in part.path for part in psutil.Process(quartet.chat.model().pid).memory_maps())


@needs_avx2
def test_doctor_shows_from_real_products_that_they_are_in_use():
    [finding] = (each for each in examine(Settings()) if each.subject == "Quartet's kernels")
    assert finding.value.startswith("in use")
    assert all(work in finding.value for work in (*kernels.FORMATS, "attention"))


def test_on_a_cpu_where_ggml_may_win_the_choice_is_measured_once(tmp_path, monkeypatch):
    trials = []
    monkeypatch.setattr(installation, "measure", lambda path, _: trials.append(path) or {"Q8_0": 0.8, "Q4_K": 1.5})
    library = tmp_path / "kernels.so"
    monkeypatch.setattr(installation, "instruction_sets", lambda: {"AVX2": True, "AVX512": False})
    assert installation.slower_work(library) == []
    monkeypatch.setattr(installation, "instruction_sets", lambda: {"AVX2": True, "AVX512": True})
    assert installation.slower_work(library) == installation.slower_work(library) == ["Q8_0"]
    assert len(trials) == 1
    monkeypatch.setattr(installation, "instruction_sets", lambda: {"AVX2": True, "AVX_VNNI": True})
    installation.slower_work(library)
    assert len(trials) == 2


@needs_avx2
def test_a_model_answers_alike_with_and_without_them():
    answers = {}
    for wanted in (True, False):
        with chat_only(CHAT, ModelSettings(kernels=wanted)) as quartet:
            answers[wanted] = quartet.chat.reply("What is the capital of France?", greedy(7)).text
            assert has_kernels(quartet) == wanted
    assert answers[True] == answers[False] == "The capital of France is Paris."


@pytest.mark.parametrize("compiler", ["false", "no-such-compiler"])
def test_without_a_working_compiler_models_run_and_doctor_says_why(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CC", compiler)
    with chat_only(tiny.text_gguf(tmp_path / "tiny.gguf", "llama"), cache_dir=tmp_path) as quartet:
        assert quartet.chat.reply("Hi", greedy(2)).finished
        assert not has_kernels(quartet)
    doctor = [sys.executable, ROOT / "app.py", "doctor", "--cache-dir", tmp_path]
    assert "not used, since" in subprocess.run(doctor, capture_output=True, text=True).stdout


def test_they_were_checked_against_the_pinned_releases():
    requirements = (ROOT / "requirements.txt").read_text()
    assert all(f"{package}=={version}" in requirements for package, version in kernels.CHECKED.items())


@needs_avx2
@pytest.mark.parametrize("package", ["llama-cpp-python", "not-installed"])
def test_they_stay_out_of_any_other_release(monkeypatch, package):
    monkeypatch.setitem(kernels.CHECKED, package, "0.0.1")
    with pytest.raises(NativeError, match=f"written for {package}"):
        kernels.check_supported()
