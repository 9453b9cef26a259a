"""Quartet's matrix products against ggml's own."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pytest

from engines import ModelSettings
from native import kernels
from native.cpu import instruction_sets
from native.errors import NativeError
from tests.support import CHAT, ROOT, chat_only, greedy, tiny

needs_avx2 = pytest.mark.skipif(not instruction_sets().get("AVX2"), reason="the kernels are for AVX2 on Linux")


def has_kernels(quartet):
    return any(kernels.fingerprint() in part.path for part in psutil.Process(quartet.chat.model().pid).memory_maps())


@needs_avx2
def test_products_equal_ggmls_but_for_the_order_of_sums(tmp_path):
    def products(*cache):
        command = [sys.executable, "-m", "tests.native.products", tmp_path / "out.npz", *cache]
        subprocess.run(command, cwd=ROOT, env={**os.environ, "OMP_WAIT_POLICY": "passive"}, check=True)
        return dict(np.load(tmp_path / "out.npz"))

    stock, ours = products(), products(tmp_path)
    for name, expected in stock.items():
        np.testing.assert_allclose(ours[name], expected, atol=2e-5 * np.abs(expected).max(), err_msg=name)
    # Bits that differ show which products the kernels took.
    taken = {tuple(name.split()[:3]) for name in stock if not np.array_equal(ours[name], stock[name])}
    shapes = [("q8", "8"), ("q8", "13"), ("q8", "67"), ("attention", "16"), ("attention", "256")]
    assert taken == {(library, *shape) for library in ("llama", "whisper") for shape in shapes}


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
