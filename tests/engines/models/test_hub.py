"""Fetching and caching, against a stand-in hub."""

import resource
import signal
import subprocess
import sys

import pytest

from engines import Unavailable
from engines.models.store import build_once
from tests.support import ROOT, chat_only, greedy, tiny
from tests.support.hub import running_hub


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("repositories")
    for name in ("gguf", "broken"):
        (root / name).mkdir()
    tiny.text_gguf(root / "gguf/m-F16.gguf", "llama", split_max_tensors=8)
    whole = tiny.text_gguf(root / "gguf/m-Q8_0.gguf", "llama").read_bytes()
    (root / "broken/half.gguf").write_bytes(whole[: len(whole) // 2])
    tiny.checkpoint(root / "checkpoint")
    (root / "checkpoint/pytorch_model.bin").write_text("not needed")
    tiny.checkpoint(root / "odd", model_type="gpt_neox")
    return root


@pytest.fixture
def hub(folders, tmp_path, monkeypatch):
    with running_hub() as hub:
        hub.repositories = {f"test/{folder.name}": folder for folder in folders.iterdir()}
        for name, value in hub.environment(tmp_path / "home").items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        yield hub


def answer(name):
    with chat_only(name) as quartet:
        return quartet.chat.reply("Hi", greedy(4)).text


def command(*arguments, **options):
    flags = ["--chat", "test/checkpoint", "--vision", "none", "--speech", "none"]
    return subprocess.run([sys.executable, ROOT / "app.py", *arguments, *flags], capture_output=True, **options)


def test_only_the_chosen_gguf_is_fetched_and_split_files_load(hub):
    whole = answer("test/gguf")
    assert hub.downloads == ["m-Q8_0.gguf"]
    assert answer("test/gguf:f16") == answer("test/gguf/m-Q8_0.gguf") == whole
    assert hub.downloads[1:] == ["m-F16-00001-of-00002.gguf", "m-F16-00002-of-00002.gguf"]


def test_fetch_prepares_a_start_without_the_hub(hub):
    command("fetch", check=True)
    assert "pytorch_model.bin" not in hub.downloads
    hub.repositories.clear()
    assert answer("test/checkpoint")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("test/nothing", "missing from the Hub"),
        ("test/checkpoint", "gated"),
        ("test/odd", "Unsupported architecture"),
        ("test/broken", "truncated"),
        ("test/gguf:Q2_K", "choices are"),
    ],
)
def test_each_failure_names_its_cause(hub, name, cause):
    hub.gated.add("test/checkpoint")
    with pytest.raises(Unavailable, match=cause):
        answer(name)


def test_offline(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(Unavailable, match="offline"):
        answer("test/gguf")


def test_a_cut_download_is_not_trusted_and_a_retry_mends_it(hub):
    hub.cut_short.add("m-Q8_0.gguf")
    with chat_only("test/gguf") as quartet:
        with pytest.raises(Unavailable, match=r"truncated|cut short"):
            quartet.wait()
        hub.cut_short.clear()
        quartet.chat.model().start()
        assert quartet.chat.reply("Hi", greedy(4)).text


def test_a_full_disk_leaves_nothing_behind(hub, tmp_path):
    command("fetch", check=True)
    next(tmp_path.rglob("model.gguf")).unlink()
    result = command("fetch", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000,) * 2))
    assert b"disk is full" in result.stderr
    assert [path.name for path in tmp_path.rglob("model.gguf*")] in ([], ["model.gguf.lock"])
    assert answer("test/checkpoint")


def test_a_killed_conversion_is_done_again(tmp_path):
    script = (
        "import os, pathlib, sys; from engines.models.store import build_once\n"
        "build_once(pathlib.Path(sys.argv[1]), lambda path: (path.write_text('half'), os.kill(os.getpid(), 9)))"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "model"], cwd=ROOT, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert build_once(tmp_path / "model", lambda path: path.write_text("whole")).read_text() == "whole"
    assert not (tmp_path / "model.partial").exists()
