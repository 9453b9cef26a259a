import os
import shutil
from dataclasses import replace

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from engines import Quartet, Settings
from engines.types.catalogue import DEFAULT_CHAT, DEFAULT_EMBEDDING, DEFAULT_RERANKER
from native.cpu import usable_cores
from tests.support import CHAT, EXAMPLES, SPEECH, VISION
from tests.support.server import serving

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")
expect.set_options(timeout=90_000)
# ggml's threads spin while they wait for each other, so test processes that run side by side divide the cores.
if processes := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    os.environ["CPU_CORES"] = str(max(1, usable_cores() // int(processes)))
# `make test-no-kernels` sets this for the servers. Settings that a test makes itself do not read the environment.
if os.environ.get("QUARTET_KERNELS") == "false":
    with_kernels = Settings.for_model
    Settings.for_model = lambda self, name: replace(with_kernels(self, name), kernels=False)


@pytest.fixture(scope="session")
def quartet():
    """The Python API. Each model loads when it is first used."""
    engines = Quartet(Settings(chat=(CHAT,), vision=VISION, speech=SPEECH, speakers=None))
    yield engines
    engines.close()


@pytest.fixture(scope="session")
def server():
    flags = ("--cors-origins", "https://listed.test", "--voice", *Settings.voice)
    with serving(*flags, chat=CHAT, vision=VISION, speech=SPEECH) as running:
        yield running


@pytest.fixture(scope="session")
def granite(tmp_path_factory):
    """The default chat, embedding and reranking models, for what the smallest ones are too weak to do."""
    # Stock clients send no temperature, and their answers must not vary.
    config = tmp_path_factory.mktemp("granite") / "quartet.toml"
    config.write_text(f'[models."{DEFAULT_CHAT}"]\nsampling = {{ temperature = 0 }}\n')
    encoders = ("--embedding", DEFAULT_EMBEDDING, "--reranker", DEFAULT_RERANKER)
    with serving("--config", config, *encoders, chat=DEFAULT_CHAT) as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = next(found, None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    arguments = [
        "--disable-background-networking",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={EXAMPLES / 'speech.wav'}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=arguments)


@pytest.fixture
def page(browser):
    """A new visitor. The test fails if the page's scripts throw, or if it asks anything of a third party."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, permissions=["microphone", "camera"])
    page = context.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    context.route(lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"), refuse)
    yield page
    context.close()
    assert not faults
