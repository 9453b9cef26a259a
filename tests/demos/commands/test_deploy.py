"""`deploy`, against a stand-in hub."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from types import SimpleNamespace

import pytest
from huggingface_hub import SpaceCard

from demos.commands.deploy import contents, hardware
from demos.commands.deploy.trial import try_here
from engines import BadInput, Limits, ModelSettings, Sampling, Settings, Unavailable
from engines.bundle.bundle import Bundle
from engines.bundle.checks import CheckedModel
from engines.config import load_settings
from engines.types.catalogue import DEFAULT_CHAT, DEFAULT_CHAT_CONTEXT
from tests.support import CHAT, EXAMPLES, ROOT, spare_cache, tiny
from tests.support.hub import commit_of, hub_of

THE, END_OF_TURN = 260, 2  # tokens of CHAT
ONLY_CHAT = ["--vision", "none", "--speech", "none", "--embedding", "none", "--reranker", "none", "--voice", "none"]
WITHOUT_WAITING = """import app
from demos.commands.deploy import space
space.POLL_SECONDS, space.STALE_SECONDS = 0, 1
app.main()"""
CONFIG = '''
title = "Böb's \\"bot\\": 1"
description = """Answers **briefly**, and [cites](https://example.invalid) nothing at all, ever, to anybody. 🎻"""
accent = "crimson"
logo = "my logo.jpg"
tabs = ["chat"]
chat = ["test/checkpoint@v1", "mine:F16"]
embedding = "none"
reranker = "none"
voice = "none"
port = 1234

[limits]
queue_depth = 7

[examples]
chat = []
vision = [{file = "other/my logo.jpg", question = "Who?"}]

[models."mine:F16"]
thinking = false
remote_key = "sesame-4711"
sampling = {temperature = 0, stop = ["\\n"], logit_bias = {30 = -1.5}}
'''


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("repositories")
    tiny.checkpoint(root / "checkpoint")
    (root / "checkpoint/optimizer.pt").write_text("not needed")
    tiny.checkpoint(root / "odd", model_type="gpt_neox")
    for name in ("gguf", "broken"):
        (root / name).mkdir()
    whole = tiny.text_gguf(root / "gguf/m-Q8_0.gguf", "llama").read_bytes()
    (root / "broken/half.gguf").write_bytes(whole[: len(whole) // 2])
    return root


@pytest.fixture
def hub(folders, tmp_path, monkeypatch):
    with hub_of(folders, tmp_path, monkeypatch) as hub:
        monkeypatch.chdir(tmp_path)
        yield hub


def run(*arguments, **variables):
    """The exit status, and all that was printed."""
    command = [sys.executable, "-c", WITHOUT_WAITING, "deploy", "owner/name", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert "Traceback" not in result.stdout
    return result.returncode, result.stdout


def deploy(model, *flags, **variables):
    return run("--chat", model, *ONLY_CHAT, *flags, **variables)


def test_a_page_of_ones_own_is_published_whole(hub, folders, tmp_path):
    hub.repositories["test/checkpoint@v1"] = folders / "checkpoint"
    shutil.copytree(folders / "checkpoint", "mine")
    (tmp_path / "other").mkdir()
    shutil.copy(EXAMPLES / "cat.jpg", "my logo.jpg")
    shutil.copy(EXAMPLES / "rocket.jpg", "other/my logo.jpg")
    (tmp_path / "own.toml").write_text(CONFIG)

    status, printed = run("--config", "own.toml", "--api-key", "sesame-4711", QUARTET_METRICS_KEY="sesame-4711")
    assert (status, printed.splitlines()[-1]) == (0, f"The Space is up: {hub.url}/spaces/owner/name")
    assert "settings of this machine: port." in printed
    files = hub.space.files
    assert hub.space.secrets == {"QUARTET_API_KEY": "sesame-4711", "QUARTET_METRICS_KEY": "sesame-4711"}
    assert (hub.space.hardware, hub.space.visibility, hub.space.ever_public) == ("cpu-basic", "protected", set())
    assert "Strangers can see its login form and /health, but none of its files" in printed
    assert not any(b"sesame-4711" in data or bytes(tmp_path) in data for data in files.values())
    assert [name for name in files if "/mine/" in name] == ["files/1/mine/ggml-model-F16.gguf"]

    card = SpaceCard(files["README.md"].decode()).data
    assert (card["title"], card["colorFrom"], card["models"]) == ('Böb\'s "bot": 1', "red", ["test/checkpoint"])
    assert card["short_description"] == "Answers briefly, and cites nothing at all, ever, to…"
    ((repo, preloaded, commit),) = map(str.split, card["preload_from_hub"])
    assert (repo, commit) == ("test/checkpoint", commit_of(folders / "checkpoint"))
    assert set(preloaded.split(",")) == set(hub.downloads)

    assert "They hold your own weights (mine)" in run("--config", "own.toml", "--no-trial", "--dry-run", "space")[1]
    space = tmp_path / "space"
    assert files == {str(path.relative_to(space)): path.read_bytes() for path in space.rglob("*") if path.is_file()}
    subprocess.run(["git", "init", "-q"], cwd=space, check=True)
    filters = subprocess.check_output(["git", "check-attr", "filter", *hub.space.large], cwd=space, text=True)
    assert filters.count("filter: lfs") == len(hub.space.large) > 5

    here = load_settings({"config": "own.toml"}, {})
    there = load_settings({"config": space / "quartet.toml"}, {})
    for name in ("title", "description", "accent", "tabs", "limits", "vision", "speech", "embedding", "speakers"):
        assert getattr(there, name) == getattr(here, name)
    assert there.examples.chat == ()
    assert there.logo.read_bytes() == here.logo.read_bytes()
    assert there.examples.vision[0].file.read_bytes() == here.examples.vision[0].file.read_bytes()
    assert there.models[there.chat[1]] == replace(here.models["mine:F16"], remote_key=None)

    kernel_sources = [path.relative_to(ROOT) for path in (ROOT / "native/kernels").rglob("*.[ch]")]
    assert kernel_sources
    assert all((space / path).is_file() for path in kernel_sources)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("test/nothing", "missing from the Hub"),
        ("test/odd", "Unsupported architecture"),
        ("test/checkpoint", "gated"),
        ("test/broken", "truncated"),
        ("openai:http://127.0.0.1:7929/v1#big", "cannot be taken along"),
    ],
)
def test_a_model_that_cannot_start_is_refused_before_anything_is_published(hub, model, cause):
    hub.gated["test/checkpoint"] = []
    status, printed = deploy(model)
    assert (status, hub.space.exists) == (1, False)
    assert cause in printed
    assert "model.safetensors" not in hub.downloads


@pytest.mark.parametrize(("token", "fault"), [(THE, "loops, and ends with"), (END_OF_TURN, "is empty")])
def test_an_example_whose_answer_is_ruined_stops_it(token, fault):
    ruined = {CHAT: ModelSettings(sampling=Sampling(logit_bias={token: 100}))}
    settings = Settings(chat=(CHAT,), tabs=("chat",), embedding=None, models=ruined, limits=Limits(output_tokens=9))
    with pytest.raises(Unavailable, match=f"example 'What is the capital of Australia.' {fault}"):
        try_here(settings, Bundle(settings), print)


def test_the_trial_leaves_the_dataset_of_votes_alone(monkeypatch):
    monkeypatch.setattr("demos.feedback.dataset.PrivateHub", lambda: pytest.fail("the trial asked the Hub"))
    settings = Settings(chat=(CHAT,), tabs=("chat",), feedback="hf:owner/votes")
    said = []
    try_here(settings, SimpleNamespace(models=[]), said.append)
    assert said == []


def test_votes_go_to_a_dataset_and_outlive_a_restart(hub):
    assert "loses its disk" in deploy("test/gguf", "--no-trial", QUARTET_FEEDBACK="votes")[1]
    flags = {"QUARTET_FEEDBACK": "hf:owner/votes"}
    assert "a token to write to the dataset owner/votes" in deploy("test/gguf", "--no-trial", **flags)[1]
    assert not hub.space.exists
    assert deploy("test/gguf", "--no-trial", SPACE_HF_TOKEN="writer", **flags)[0] == 0
    key = hub.space.secrets["QUARTET_SIGNING_KEY"]
    assert deploy("test/gguf", "--no-trial", **flags)[0] == 0
    assert hub.space.secrets == {"HF_TOKEN": "writer", "QUARTET_SIGNING_KEY": key}


def test_a_logo_that_would_stop_the_space_is_refused(hub, tmp_path):
    assert "does not exist" in deploy("test/gguf", "--logo", "logo.png")[1]
    (tmp_path / "logo.png").write_text("no picture")
    assert "not a picture" in deploy("test/gguf", "--logo", "logo.png")[1]
    assert not hub.space.exists


def test_a_local_projector_and_adapters_go_along(folders, tmp_path):
    for name in ("eye.gguf", "pirate.gguf", "adapter_config.json", "adapter_model.safetensors", "optimizer.pt"):
        (tmp_path / name).write_text(name)
    model = str(folders / "gguf/m-Q8_0.gguf")
    loras = {"peft": str(tmp_path), "ready": str(tmp_path / "pirate.gguf")}
    options = ModelSettings(projector=str(tmp_path / "eye.gguf"), loras=loras)
    bundle = Bundle(Settings(chat=(), speech=None, vision=model, models={model: options}))
    assert bundle.local_weights == ["m-Q8_0.gguf", "eye.gguf", tmp_path.name, "pirate.gguf"]
    files = bundle.files
    config = tomllib.loads(files["quartet.toml"].decode())
    there = config["models"][config["vision"]]
    peft = there["loras"]["peft"]
    for path in (config["vision"], there["projector"], there["loras"]["ready"], f"{peft}/adapter_model.safetensors"):
        assert files[path.removeprefix("./")].name == path.rpartition("/")[2]
    assert not any("optimizer" in path for path in files)


def test_an_adapter_takes_its_base_along_and_shares_it_there(folders, tmp_path):
    base = str(folders / "checkpoint")
    adapter = tmp_path / "tuned"
    adapter.mkdir()
    config = {"peft_type": "LORA", "r": 1, "lora_alpha": 1, "base_model_name_or_path": base}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    (adapter / "adapter_model.safetensors").write_text("weights")
    settings = Settings(compare=(str(adapter), f"{base}:F16"), tabs=("chat",), cache_dir=spare_cache(tmp_path / "c"))
    bundle = Bundle(replace(settings, embedding=None, reranker=None, voice=(), speech=None, speakers=None))
    there = tomllib.loads(bundle.files["quartet.toml"].decode())
    assert there["compare"] == ["./files/1/tuned", "./files/2/checkpoint:F16"]
    assert there["models"]["./files/1/tuned"] == {"base": "./files/2/checkpoint:F16"}
    assert [path.rpartition(".")[2] for path in bundle.carried] == ["safetensors", "json", "gguf"]
    assert bundle.local_weights == ["tuned", "checkpoint"]


def test_a_local_recogniser_goes_along(tmp_path):
    for name in ("inference.onnx", "inference.yml"):
        (tmp_path / name).write_text(name)
    bundle = Bundle(Settings(chat=(), speech=None, vision=None, ocr=str(tmp_path)))
    there = tomllib.loads(bundle.files["quartet.toml"].decode())["ocr"].removeprefix("./")
    assert bundle.carried == [f"{there}/inference.onnx", f"{there}/inference.yml"]
    assert bundle.local_weights == [tmp_path.name]


def test_a_gated_model_takes_a_token_of_the_spaces_own(hub):
    hub.gated["test/gguf"] = ["test", "reader"]
    assert "SPACE_HF_TOKEN" in deploy("test/gguf", "--no-trial")[1]
    assert "gated" in deploy("test/gguf", "--no-trial", SPACE_HF_TOKEN="stranger")[1]
    assert not hub.space.exists
    assert deploy("test/gguf", "--no-trial", SPACE_HF_TOKEN="reader")[0] == 0
    assert (hub.space.secrets, hub.space.visibility) == ({"HF_TOKEN": "reader"}, "public")
    assert b"preload_from_hub" not in hub.space.files["README.md"]
    assert hub.downloads == []


def test_a_second_deploy_removes_only_what_the_first_left_and_is_not_judged_by_it(hub):
    space = hub.space
    space.exists = True
    space.files = {"quartet.toml": b"", "engines/old.py": b"", "notes.md": b"mine"}
    space.secrets = {"QUARTET_AUTH": "a:b"}
    space.build = ("RUNTIME_ERROR", "BUILDING", "APP_STARTING", "RUNNING")
    status, printed = deploy("test/gguf", "--no-trial")
    assert (status, len(space.files)) == (1, 3)
    assert "is public, and its files would hold the settings of a locked page" in printed

    status, printed = deploy("test/gguf", "--no-trial", "--visibility", "private")
    assert (status, space.visibility, space.ever_public) == (0, "private", set())
    assert "keeps its secrets QUARTET_AUTH" in printed
    assert space.files.keys() & {"engines/old.py", "notes.md"} == {"notes.md"}


def test_a_free_account_gets_zerogpu_and_its_weights_stay_private(hub, folders):
    hub.unpaid = {"cpu-basic", "protected"}
    status, printed = deploy(str(folders / "gguf"), "--no-trial")
    assert (status, hub.space.hardware, hub.space.visibility) == (0, "zero-a10g", "private")
    assert not hub.space.ever_public
    assert "run on the CPU there" in printed
    assert "neither its page nor its files" in printed


def test_weights_become_public_only_on_request_and_only_once_all_has_passed(hub, folders):
    hub.space.update(exists=True, visibility="private", files={"old.gguf": b""})
    flags = ["--no-trial", "--visibility", "public", "--hardware", "cpu-upgrade"]
    assert deploy("test/nothing", *flags)[0] == 1
    assert (hub.space.exists, hub.space.hardware, hub.space.ever_public) == (True, "cpu-basic", set())

    status, printed = deploy(str(folders / "gguf/m-Q8_0.gguf"), *flags)
    assert (status, hub.space.hardware, hub.space.visibility) == (0, "cpu-upgrade", "public")
    assert "all their history" in printed
    assert "\n  files/1/m-Q8_0.gguf\n" in printed


@pytest.mark.parametrize(
    ("present", "flags", "cause"),
    [
        (None, [], "zero-a10g requires a subscription. CPU hardware and protected visibility need a paid plan"),
        (None, ["--hardware", "t4-small"], "built for the CPU"),
        ("l4x1", [], "'l4x1', since its Spaces are built for the CPU"),
        ("zero-a10g", ["--hardware", "cpu-basic"], "cpu-basic requires a subscription"),
    ],
)
def test_hardware_that_cannot_be_had_or_used_is_refused_before_any_download(hub, present, flags, cause):
    hub.unpaid = {"cpu-basic", "zero-a10g"}
    hub.space.update(exists=bool(present), hardware=present)
    status, printed = deploy("test/checkpoint", *flags)
    assert (status, hub.downloads, hub.space.exists, hub.space.hardware) == (1, [], bool(present), present)
    assert cause in printed


@pytest.mark.parametrize(("stage", "cause"), [("BUILD_ERROR", "No matching distribution"), ("RUNNING", "disk is full")])
def test_a_space_that_does_not_come_up_is_reported(hub, stage, cause):
    hub.space.build = ("BUILDING", stage)
    hub.space.log = "Collecting gradio\nERROR: No matching distribution\n"
    hub.space.health = {"models": [{"id": "m", "role": "chat", "state": "failed", "detail": "The disk is full."}]}
    status, printed = deploy("test/gguf", "--no-trial")
    assert status == 1
    assert cause in printed


def test_a_dry_run_needs_no_network(hub, tmp_path):
    status, printed = run("--dry-run", "space", HF_HUB_OFFLINE="1")
    assert status == 0
    assert "was not checked" in printed
    assert load_settings({"config": tmp_path / "space/quartet.toml"}, {}) == Settings(cache_dir="~/.quartet")


@pytest.mark.parametrize("given", [{}, {"context": "4096"}])
def test_the_default_model_has_the_same_context_there(given, tmp_path):
    here = load_settings({"chat": "none", "vision": "none", "speech": "none", **given}, {})
    (tmp_path / "there.toml").write_bytes(Bundle(here).files["quartet.toml"])
    there = load_settings({"config": tmp_path / "there.toml"}, {})
    assert there.for_model(DEFAULT_CHAT).context == (4096 if given else DEFAULT_CHAT_CONTEXT)


def sized(role, gigabytes):
    return CheckedModel("m", role, (), disk=gigabytes * 10**9, memory=gigabytes * 10**9)


def test_chat_models_take_turns_in_memory_and_other_roles_add_up():
    assert "10.5 GB of memory" in hardware.check_fit([sized("chat", 10), sized("chat", 9)], "cpu-basic")
    both = [sized("chat", 10), sized("vision", 9)]
    assert hardware.check_fit(both, "cpu-upgrade")
    with pytest.raises(BadInput, match="cpu-basic has 16"):
        hardware.check_fit(both, "cpu-basic")


@pytest.mark.parametrize(
    ("accent", "colour"), [("#334", "indigo"), ("#777", "gray"), ("teal", "green"), ("gold", "yellow")]
)
def test_the_card_takes_the_nearest_colour(accent, colour):
    card = SpaceCard(contents.card((ROOT / "README.md").read_text(), Settings(accent=accent), []))
    assert card.data["colorFrom"] == colour
