"""The Space that `deploy` writes, built and run as the Hub would: on ZeroGPU, the hardware with the most conditions."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.repocard import metadata_load
from playwright.sync_api import expect

from tests.support import ROOT, spare_cache, tiny
from tests.support.conversation import Talk
from tests.support.hub import commit_of, running_hub
from tests.support.server import free_port, serving

MODELS = ["test/preloaded", "test/updated", "test/gated"]
# What the Hub installs beside the requirements. It also adds torch, which is left out here for its size.
HUB_REQUIREMENTS = ["gradio[oauth,mcp]=={sdk_version}", "uvicorn>=0.14.0", "websockets>=10.4", "spaces==0.51.3"]
# Without its capabilities, root has an ordinary user's rights over files.
AS_ORDINARY_USER = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
RESIZER = ROOT / "tests/scripts/node_modules/iframe-resizer/js/iframeResizer.min.js"
HUB_PAGE = """<!doctype html><body style="margin: 0"><header style="height: 100px"></header>
<iframe src="{url}" scrolling="no" style="width: 100%; height: 600px; border: 0"></iframe>
<script>{resizer}</script><script>iFrameResize({{ checkOrigin: false }}, "iframe")</script>"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with running_hub() as hub:
        for name in MODELS:
            hub.repositories[name] = tmp_path_factory.mktemp("repository")
            tiny.checkpoint(hub.repositories[name])
        hub.gated["test/gated"] = ["test"]
        yield hub


@pytest.fixture(scope="module")
def home(hub, tmp_path_factory):
    """The home folder of the Space's user after a build: the files in app/, the packages, and the preloaded models."""
    home = tmp_path_factory.mktemp("home")
    flags = [
        *(f"--chat={name}" for name in MODELS),
        "--tabs=chat,lab",
        "--embedding=none",
        "--reranker=none",
        "--no-trial",
    ]
    command = [sys.executable, ROOT / "app.py", "deploy", "owner/name", "--dry-run", home / "app", *flags]
    subprocess.run(command, env=os.environ | hub.environment(tmp_path_factory.mktemp("owner")), check=True)
    card = metadata_load(home / "app/README.md")

    # It sees this environment's packages too, so pip fetches only what the Hub's pins change, and compiles nothing.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "venv"], check=True)
    packages = Path(site.getsitepackages([home / "venv"])[0])
    (packages / "tests.pth").write_text(site.getsitepackages()[0])
    listed = (home / "app/requirements.txt").read_text().splitlines(keepends=True)
    (home / "requirements.txt").write_text("".join(line for line in listed if "--extra-index-url" not in line))
    pins = [requirement.format(**card) for requirement in HUB_REQUIREMENTS]
    pip = [home / "venv/bin/python", "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, "-r", home / "requirements.txt", *pins], check=True)
    (packages / "spaces/reloading/server.py").unlink()  # the Hub's hot reloading, which listens on every interface

    for repo, files in map(str.split, card["preload_from_hub"]):
        commit = commit_of(hub.repositories[repo])
        for file in files.split(","):
            hf_hub_download(repo, file, revision=commit, endpoint=hub.url, cache_dir=home / ".cache/huggingface/hub")
    subprocess.run(["chmod", "-R", "a-w", home / ".cache"], check=True)
    spare_cache(home / ".quartet")
    yield home
    subprocess.run(["chmod", "-R", "u+w", home / ".cache"], check=True)


@pytest.fixture(scope="module")
def space(hub, home):
    hub.repositories["test/updated"] = shutil.copytree(hub.repositories["test/updated"], home / "newer commit")
    hub.xet_status = 200  # Xet has a folder of its own in the read-only cache
    port = free_port()
    variables = hub.environment(home / ".cache/huggingface") | {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "SYSTEM": "spaces",
        "SPACE_ID": "owner/name",
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": hub.url,
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_SSR_MODE": "true",
        "GRADIO_ANALYTICS_ENABLED": "False",
    }
    start = [*AS_ORDINARY_USER, "sh", "-c", "cd ~/app && exec ~/venv/bin/python app.py"]
    with serving(command=start, port=port, env=variables, chat=None, vision=None, speech=None) as server:
        yield server


def test_it_has_the_hubs_pydantic_and_reports_its_start_to_zerogpu(hub, home, space):
    version = subprocess.check_output([home / "venv/bin/python", "-c", "import pydantic; print(pydantic.VERSION)"])
    assert version.startswith(b"2.12.")
    assert "/startup-report" in hub.requests


@pytest.mark.parametrize("model", MODELS)
def test_each_model_answers_and_only_what_was_not_preloaded_is_downloaded(home, space, model):
    client = space.client()
    assert client.chat.completions.create(model=model, messages=[{"role": "user", "content": "Hi"}], max_tokens=2).usage
    assert client.responses.create(model=model, input="Hi", max_output_tokens=16).usage.output_tokens
    downloaded = home / ".quartet/hub" / f"models--{model.replace('/', '--')}"
    assert downloaded.exists() == (model != "test/preloaded")


def test_the_page_answers_in_the_hubs_frame_with_its_message_box_in_view(hub, space, page):
    html = HUB_PAGE.format(url=space.url, resizer=RESIZER.read_text())
    page.route(f"{hub.url}/spaces/owner/name", lambda route: route.fulfill(content_type="text/html", body=html))
    page.context.grant_permissions(["local-network-access"])
    page.goto(f"{hub.url}/spaces/owner/name")
    chat = Talk(page.frame_locator("iframe"))
    chat.set(grammar='root ::= "Hello"')
    expect(chat.ask("Hi")).to_have_text("Hello")
    page.evaluate("scrollTo(0, 0)")
    box = chat.box.bounding_box()  # in the outer window
    assert page.locator("iframe").bounding_box()["height"] > 600
    assert box["y"] + box["height"] <= page.viewport_size["height"]
