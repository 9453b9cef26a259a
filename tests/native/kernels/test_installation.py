"""Building, loading and choosing the kernels."""

import logging
import re
import shutil

import psutil
import pytest

from engines import ModelSettings, Settings
from engines.models import kernels as installation
from engines.models import store
from native import kernels
from native.binding import NativeError
from native.cpu import instruction_sets
from tests.support import CHAT, ROOT, chat_only, greedy, tiny

needs_avx2 = pytest.mark.skipif(not instruction_sets().get("AVX2"), reason="the kernels are for AVX2 on Linux")


def has_kernels(quartet):
    return any(kernels.fingerprint() in part.path for part in psutil.Process(quartet.chat.model().pid).memory_maps())


def test_only_a_clear_loss_or_a_wrong_result_is_left_to_ggml():
    speed_ups = {"Q4_K": 0.99, "Q5_K": 0.9, "Q8_0": 0.7, "Q6_K": 1.5, "attention": 0}
    assert installation.slower_work(speed_ups) == ["Q8_0"]
    assert installation.wrong_work(speed_ups) == ["attention"]


@needs_avx2
def test_the_trial_runs_once_for_each_kind_of_cpu(tmp_path, monkeypatch):
    shutil.copytree(installation.built(Settings().cache_dir).parent, tmp_path / "kernels")
    monkeypatch.setattr(kernels, "preload", lambda *_, **found: choices.append(found))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    choices, records = [], []
    for kind in ("one", "one", "another"):
        monkeypatch.setattr(installation, "cpu_kind", lambda kind=kind: kind)
        installation.install(tmp_path)
        records.append((tmp_path / f"kernels/trial-{installation.machine()}.json").stat().st_ino)
    assert records[0] == records[1] != records[2]
    assert [choice["wrong"] for choice in choices] == [[]] * 3


@needs_avx2
def test_a_cache_that_cannot_be_written_still_gives_them(tmp_path, monkeypatch):
    def refuse(_):
        raise PermissionError

    library = installation.built(Settings().cache_dir)
    monkeypatch.setattr(store, "_locked", refuse)  # permissions would not stop root
    monkeypatch.setattr(installation, "cpu_kind", lambda: "one that has had no trial")
    monkeypatch.setattr(kernels, "preload", lambda path, **_: loaded.append(path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    loaded = []
    installation.install(Settings().cache_dir)
    assert loaded == [library]


@needs_avx2
@pytest.mark.parametrize(("slower", "repacked"), [((), set()), (("IQ4_NL",), {"iq4_nl"}), (("Q4_0",), {"q4_0"})])
def test_a_format_that_is_left_to_ggml_takes_no_other_along(tmp_path, caplog, slower, repacked):
    caplog.set_level(logging.DEBUG, "quartet.native")
    formats = {"blk.0.attn_q.weight": "Q4_0", "blk.0.ffn_up.weight": "IQ4_NL"}
    model = tiny.text_gguf(tmp_path / "mixed.gguf", "llama", formats=formats)
    (tmp_path / "kernels").mkdir()
    shutil.copy(installation.built(Settings().cache_dir), tmp_path / "kernels")
    trial = dict.fromkeys(kernels.WORK, 2) | dict.fromkeys(slower, 0.5)
    store.remember(tmp_path / f"kernels/trial-{installation.machine()}.json", trial)
    with chat_only(model, cache_dir=tmp_path) as quartet:
        assert quartet.chat.reply("Hi", greedy(2)).finished
    assert set(re.findall(r"repack tensor \S+ with (\w+)_\dx\d", caplog.text)) == repacked


@needs_avx2
def test_a_model_answers_alike_with_and_without_them():
    answers = {}
    for wanted in (True, False):
        with chat_only(CHAT, ModelSettings(kernels=wanted)) as quartet:
            answers[wanted] = quartet.chat.reply("What is the capital of France?", greedy(7)).text
            assert has_kernels(quartet) == wanted
    assert answers[True] == answers[False] == "The capital of France is Paris."


@pytest.mark.parametrize("compiler", ["false", "no-such-compiler"])
def test_without_a_working_compiler_models_run_and_the_log_says_why(tmp_path, monkeypatch, caplog, compiler):
    monkeypatch.setenv("CC", compiler)
    with chat_only(tiny.text_gguf(tmp_path / "tiny.gguf", "llama"), cache_dir=tmp_path) as quartet:
        assert quartet.chat.reply("Hi", greedy(2)).finished
        assert not has_kernels(quartet)
    assert caplog.text.count("kernels are not used, since") == 1


def test_they_were_checked_against_the_pinned_releases():
    requirements = (ROOT / "requirements.txt").read_text()
    assert all(f"{package}=={version}" in requirements for package, version in kernels.CHECKED.items())


@needs_avx2
@pytest.mark.parametrize("package", ["llama-cpp-python", "not-installed"])
def test_they_stay_out_of_any_other_release(monkeypatch, package):
    monkeypatch.setitem(kernels.CHECKED, package, "0.0.1")
    with pytest.raises(NativeError, match=f"written for {package}"):
        kernels.check_supported()
