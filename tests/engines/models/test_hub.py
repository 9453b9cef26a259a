"""Fetching and caching, against a stand-in hub."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from engines import Limits, ModelSettings, Sampling, Unavailable
from engines.models.resolve import resolve
from engines.models.store import build_once
from engines.types.model import WorkerSpec
from tests.support import ROOT, chat_only, greedy, tiny
from tests.support.hub import commit_of, hub_of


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
    (root / "checkpoint/generation_config.json").write_text('{"do_sample": false}')
    shutil.copytree(root / "checkpoint", root / "nested/final")
    tiny.checkpoint(root / "odd", model_type="gpt_neox")
    return root


@pytest.fixture
def hub(folders, tmp_path, monkeypatch):
    with hub_of(folders, tmp_path, monkeypatch) as hub:
        yield hub


def answer(name):
    with chat_only(name) as quartet:
        return quartet.chat.reply("Hi", greedy(4)).text


def command(*arguments, chat="test/checkpoint", **options):
    flags = ["--chat", chat, "--vision", "none", "--speech", "none", "--embedding", "none", "--reranker", "none"]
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
        ("test/gguf@v9", "no such branch"),
    ],
)
def test_each_failure_names_its_cause(hub, name, cause):
    hub.gated["test/checkpoint"] = []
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
    left = {path.name for path in tmp_path.rglob("model.gguf*")}
    assert left == {"model.gguf.lock", "model.gguf.head.json", "model.gguf.head.json.lock"}  # of the first fetch
    assert answer("test/checkpoint")


def recorded(tmp_path, name):
    """What a start finds in the cache."""
    spec = WorkerSpec(name, "chat", ModelSettings(), Limits(), tmp_path / "quartet", 1)
    return resolve(spec, lambda progress: pytest.fail(f"not in the cache: {progress}"))


def test_a_revision_and_a_folder_are_followed_and_the_sampling_is_kept(hub, folders, tmp_path):
    hub.repositories["test/odd@refs/pr/1"] = folders / "nested"
    name = "https://huggingface.co/test/odd/tree/refs%2Fpr%2F1/final"
    assert answer(name)
    assert "final/model.safetensors" in hub.downloads
    assert recorded(tmp_path, name).sampling == Sampling(temperature=0)


@pytest.mark.parametrize("name", ["test/checkpoint", "test/gguf"])
def test_fetch_mends_a_file_that_was_cut_short_in_the_cache(hub, tmp_path, name):
    command("fetch", chat=name, check=True)
    weights = recorded(tmp_path, name).weights[0]
    whole = weights.read_bytes()
    os.truncate(weights, 1000)
    command("fetch", chat=name, check=True)
    assert weights.read_bytes() == whole


def leave_as_the_first_release(tmp_path, record_name, weights):
    record = {"version": 1, "backend": "llama", "weights": [str(weights)], "projector": None}
    (tmp_path / "quartet/names").mkdir(parents=True)
    (tmp_path / "quartet/names" / record_name).write_text(json.dumps(record | {"size": weights.stat().st_size}))


def test_weights_that_the_first_release_converted_are_used_with_no_network(hub, folders, tmp_path):
    revision = commit_of(folders / "checkpoint")[:12]
    weights = tmp_path / f"quartet/converted/test--checkpoint/{revision}-Q8_0-v1/model.gguf"
    weights.parent.mkdir(parents=True)
    shutil.copy(folders / "gguf/m-Q8_0.gguf", weights)
    leave_as_the_first_release(tmp_path, "chat--test--checkpoint--v1-2105ebfde57b.json", weights)
    assert answer("test/checkpoint")
    assert hub.requests == []
    command("fetch", check=True)
    assert "model.safetensors" not in hub.downloads


def test_a_draft_head_that_the_first_release_recorded_is_dropped(hub, tmp_path):
    (head := tmp_path / "mtp-m-Q8_0.gguf").write_text("no model")
    leave_as_the_first_release(tmp_path, "chat--test--gguf--v1-80a5c5484113.json", head)
    assert answer("test/gguf")


XET_DOWNLOAD = """
from engines.models import hub
from engines.models.names import HubName
from engines.types.settings import default_cache_dir

hub.REPORT_SECONDS = -1
repository = hub.Repository(HubName("test/gguf"), lambda progress: print(progress.fraction or 0), default_cache_dir())
print(repository.fetch("m-Q8_0.gguf"))
"""


def test_a_download_through_xet_has_one_rising_progress(hub, folders, tmp_path):
    hub.xet_status = 200
    environment = os.environ | hub.environment(tmp_path / "home")
    printed = subprocess.check_output([sys.executable, "-c", XET_DOWNLOAD], cwd=ROOT, env=environment, text=True)
    *lines, path = printed.splitlines()
    fractions = [float(line) for line in lines]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert hub.downloads == []
    assert Path(path).read_bytes() == (folders / "gguf/m-Q8_0.gguf").read_bytes()


def test_a_failure_of_xet_names_its_cause(hub, monkeypatch):
    hub.xet_status = 403
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "0")
    with pytest.raises(Unavailable, match="file storage answered 403 Forbidden"):
        answer("test/gguf")


def test_fetch_goes_on_without_a_speakers_model(hub):
    result = command("fetch", "--speakers", "test/nothing", chat="test/gguf", check=True)
    assert b"without a speakers model" in result.stdout


def test_a_killed_conversion_is_done_again(tmp_path):
    script = (
        "import os, pathlib, sys; from engines.models.store import build_once\n"
        "build_once(pathlib.Path(sys.argv[1]), lambda path: (path.write_text('half'), os.kill(os.getpid(), 9)))"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "model"], cwd=ROOT, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert build_once(tmp_path / "model", lambda path: path.write_text("whole")).read_text() == "whole"
    assert not (tmp_path / "model.partial").exists()
