"""Spaces, installs and nginx."""

import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack

import httpx2
import pytest
from gradio_client import Client
from huggingface_hub.repocard import metadata_load

from engines.types import catalogue
from tests.support import CHAT, ROOT, SPEECH, VISION, wait_until
from tests.support.hub import running_hub
from tests.support.server import Server, assert_four_tabs_answer, free_port, serving

HELLO = {"model": "chat", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}
REQUIREMENTS = (ROOT / "requirements.txt").read_text()


def run(*command, **options):
    return subprocess.run([*map(str, command)], check=True, **options)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree as a fresh git repository."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
    for step in ("init -q", "add .", "-c user.name=test -c user.email=test@test.invalid commit -qm test"):
        run("git", *step.split(), cwd=folder)
    return folder


def test_the_repository_is_a_valid_space(checkout):
    front = metadata_load(ROOT / "README.md")
    assert (front["sdk"], front["app_file"], front["python_version"]) == ("gradio", "app.py", "3.11")
    assert f"gradio=={front['sdk_version']}\n" in REQUIREMENTS
    assert front["models"] == [catalogue.DEFAULT_CHAT, catalogue.DEFAULT_VISION, catalogue.DEFAULT_SPEECH]
    assert all(path.stat().st_size < 1_000_000 for path in checkout.glob("[!.]*/**/*"))


def test_the_requirements_resolve_as_a_space_installs_them(tmp_path):
    (tmp_path / "requirements.txt").write_text(REQUIREMENTS)
    gradio = f"gradio[oauth,mcp]=={metadata_load(ROOT / 'README.md')['sdk_version']}"
    pip = [sys.executable, "-m", "pip", "install", "--dry-run", "--ignore-installed", "-r", "requirements.txt", gradio]
    assert "Would install" in run(*pip, cwd=tmp_path, stdout=subprocess.PIPE, text=True).stdout


def test_deploy_publishes_what_a_dry_run_writes_and_that_serves(tmp_path):
    deploy = [sys.executable, ROOT / "app.py", "deploy", "owner/name", "--api-key", "sesame-4711"]
    deploy += ["--chat", CHAT, "--vision", "none", "--speech", "none"]
    with running_hub() as hub:
        run(*deploy, "--dry-run", folder := tmp_path / "space")
        run(*deploy, env=os.environ | hub.environment(tmp_path))
    assert hub.space == {
        str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
    assert hub.secrets == {"QUARTET_API_KEY": "sesame-4711"}
    assert not any(b"sesame-4711" in data for data in hub.space.values())
    assert b"--prefer-binary" in hub.space["requirements.txt"]
    assert metadata_load(folder / "README.md")["models"] == [CHAT]
    with serving(command=[sys.executable, folder / "app.py"], chat=None, vision=None, speech=None) as server:
        assert [model["id"] for model in server.health()["models"]] == [CHAT]
        assert server.client().chat.completions.create(**HELLO).choices


@pytest.mark.timeout(1800)  # without pip's cache, llama.cpp is compiled again
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_serves_all_four_tabs(checkout, tmp_path, source):
    pip, target = [sys.executable, "-m", "pip", "--quiet"], f"git+{checkout.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, checkout)
        packed = set(zipfile.ZipFile(target := next(tmp_path.glob("*.whl"))).namelist())
        sources = (path for top in ("assets", "demos", "engines", "native") for path in (checkout / top).rglob("*.*"))
        assert {f"quartet/{path.relative_to(checkout)}" for path in sources} <= packed
        assert all(name.startswith("quartet") for name in packed)
    run(sys.executable, "-m", "venv", "--without-pip", environment := tmp_path / "environment")
    quick = {"CMAKE_ARGS": f"-DCMAKE_PROJECT_INCLUDE={ROOT / 'native/quick-build.cmake'}"}
    run(*pip, "--python", environment, "install", "--no-compile", target, env=os.environ | quick)
    with serving(command=[environment / "bin/quartet"], chat=CHAT, vision=VISION, speech=SPEECH) as server:
        assert_four_tabs_answer(server.url)
    shutil.rmtree(environment)


def test_two_replicas_behind_nginx(tmp_path):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed")
    with ExitStack() as running:
        replicas = [running.enter_context(serving(chat=CHAT, env={"QUARTET_TRUSTED_PROXIES": "1"})) for _ in range(2)]
        site, address = (ROOT / "deploy/nginx.conf").read_text(), f"127.0.0.1:{free_port()}"
        for port, replica in zip((7861, 7862), replicas, strict=True):
            site = site.replace(f"127.0.0.1:{port};", replica.url.removeprefix("http://") + ";")
        scratch = "".join(f"{kind}_temp_path t;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        http = f"access_log off; {scratch}\n{site.replace('8080', address)}"
        (tmp_path / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} http {{ {http} }}")
        process = running.enter_context(subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "log"]))
        running.callback(process.terminate)
        front = Server(f"http://{address}", process, tmp_path / "log")
        wait_until(front.health)

        def replica_of(browser):
            return browser.get("/config").json()["app_id"]

        seen = set()
        for _ in range(20):
            with httpx2.Client(base_url=front.url) as browser:
                browser.get("/health", headers={"Accept": "text/html"})
                seen.add(own := replica_of(browser))
                assert replica_of(browser) == own
        assert len(seen) == 2
        endless = HELLO | {"max_tokens": 4000, "logit_bias": {"30": 100}, "stream": True}
        with front.client().chat.completions.create(**endless) as stream:
            next(stream)
            assert sum(replica.metric("quartet_requests_in_flight") for replica in replicas) == 1
        assert Client(front.url, verbose=False, analytics_enabled=False).predict("Hi", max_tokens=2, api_name="/chat")
