"""Installing: from the requirements, from a wheel, and from a git URL."""

import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile

import httpx2
import pytest
from gradio_client import Client
from huggingface_hub.repocard import metadata_load
from playwright.sync_api import expect

from engines import Settings
from engines.bundle.bundle import Bundle
from tests.support import CHAT, EXAMPLES, ROOT, SPEECH, VISION, wait_until
from tests.support.conversation import Talk
from tests.support.server import assert_four_tabs_answer, free_port, serving
from tests.support.speech_page import SpeechPage

PIP = [sys.executable, "-m", "pip", "--quiet"]
REQUIREMENTS = (ROOT / "requirements.txt").read_text()
EXAMPLES_OF_MANUAL = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
ENGINE_EXAMPLE, TAB_EXAMPLE, PAGE_EXAMPLE = EXAMPLES_OF_MANUAL

pytestmark = pytest.mark.timeout(1800)  # without pip's cache, llama.cpp is compiled again


def run(*command, **options):
    return subprocess.check_output([*map(str, command)], text=True, **options)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree as a fresh git repository."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
    for step in ("init -q", "add .", "-c user.name=test -c user.email=test@test.invalid commit -qm test"):
        run("git", *step.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, checkout)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The `bin` folder of an environment that has only the wheel and what it asks for."""
    environment = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    quick = {"CMAKE_ARGS": f"-DCMAKE_PROJECT_INCLUDE={ROOT / 'native/quick-build.cmake'}"}
    run(*PIP, "--python", environment, "install", "--no-compile", wheel, env=os.environ | quick)
    yield environment / "bin"
    shutil.rmtree(environment)


@pytest.fixture
def project(tmp_path):
    """Options that run a program in a project whose own modules have the same names as Quartet's."""
    for name in ("app", "demos", "engines", "native"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a module of the project was imported')")
    return {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path), "GRADIO_ANALYTICS_ENABLED": "False"}}


def test_the_wheel_holds_the_whole_program_under_one_name(checkout, wheel):
    packed = set(zipfile.ZipFile(wheel).namelist())
    sources = (path for top in ("assets", "demos", "engines", "native") for path in (checkout / top).rglob("*.*"))
    assert {f"quartet/{path.relative_to(checkout)}" for path in sources} <= packed
    assert all(name.startswith("quartet") for name in packed)


def test_what_is_under_the_gpl_is_only_an_extra(wheel):
    (metadata,) = (folder / "METADATA" for folder in zipfile.Path(wheel).iterdir() if "dist-info" in folder.name)
    (piper,) = re.findall(r"(?m)^Requires-Dist: piper.*", metadata.read_text(encoding="utf-8"))
    assert piper.endswith("extra == 'voice'")


def test_a_git_url_installs_the_same_files(checkout, wheel, tmp_path):
    run(*PIP, "install", "--no-deps", "--no-compile", "--target", tmp_path / "git", f"git+{checkout.as_uri()}")
    zipfile.ZipFile(wheel).extractall(tmp_path / "wheel")
    assert contents(tmp_path / "git/quartet") == contents(tmp_path / "wheel/quartet")


def test_the_command_serves_all_four_tabs(installed, project):
    with serving(
        command=[installed / "quartet"], env=project["env"], chat=CHAT, vision=VISION, speech=SPEECH
    ) as server:
        assert_four_tabs_answer(server.url)


def test_the_command_deploys_the_same_program_as_a_checkout(installed, project, tmp_path):
    flags = ["--chat", CHAT, "--tabs", "chat", "--embedding", "none", "--reranker", "none", "--no-trial"]
    run(installed / "quartet", "deploy", "owner/name", "--dry-run", "space", *flags, **project)
    written = contents(tmp_path / "space")
    assert b"\npiper-tts" in written["requirements.txt"]
    assert b"en_US-ljspeech-medium.onnx.json" in written["README.md"]  # among what the Space preloads
    program = Bundle(Settings(chat=(), vision=None, speech=None)).files
    assert all(written[name] == program[name] for name in program if name.endswith(".py") or "/" in name)


def test_the_manuals_engine_example_runs_from_the_wheel(installed, project):
    assert "Paris" in run(installed / "python", "-c", ENGINE_EXAMPLE, **project)


def test_the_manuals_own_tab_runs_from_the_wheel(installed, project):
    port = free_port()
    environment = project["env"] | {"GRADIO_SERVER_PORT": str(port)}
    with serving(command=[installed / "python", "-c", TAB_EXAMPLE], port=port, env=environment) as server:
        tabs = Client(server.url, auth=("me", "secret"), verbose=False, analytics_enabled=False)
        assert len(set(tabs.submit("the sea", api_name="/write"))) > 2  # it grows
        assert server.client("me:secret").models.retrieve("chat").root == CHAT
        assert httpx2.post(f"{server.url}/gradio_api/call/write", json={"data": ["a"]}).status_code == 401
    assert server.process.returncode == 0


def test_the_manuals_page_example_runs_from_the_wheel(installed, project, page):
    port = free_port()
    project["env"]["GRADIO_SERVER_PORT"] = str(port)
    with subprocess.Popen([installed / "python", "-c", PAGE_EXAMPLE], **project) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), 300)
            page.goto(f"http://127.0.0.1:{port}")
            chat = Talk(page)
            chat.set()
            expect(chat.ask("What is the capital of France?")).to_contain_text("Paris")
            page.get_by_role("tab", name="Listen").click()
            speech = SpeechPage(page)
            speech.add({"note.wav": (EXAMPLES / "speech.wav").read_bytes()})
            expect(speech.tab).to_contain_text("station")
            assert speech.tab.locator("p.facts").first.evaluate("line => getComputedStyle(line).display") == "flex"
        finally:
            process.terminate()


def test_the_projects_card_agrees_with_its_requirements():
    front = metadata_load(ROOT / "README.md")
    assert (front["sdk"], front["app_file"], front["python_version"]) == (
        "gradio",
        "app.py",
        "3.12",
    )  # ZeroGPU has no 3.11
    assert f"gradio=={front['sdk_version']}\n" in REQUIREMENTS


def test_uv_reads_the_requirements():
    """This environment meets them, so nothing is left to fetch."""
    run(sys.executable, "-m", "uv", "pip", "install", "--dry-run", "--offline", "-r", ROOT / "requirements.txt")
