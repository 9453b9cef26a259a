"""Credentials, files and limits on a server that strangers can reach."""

import os
import socket
from contextlib import ExitStack

import httpx2
import openai
import pytest
from gradio_client import Client

from demos.api import api_routes
from demos.web.uploads import remove_older
from engines import Quartet
from tests.support import CHAT, EXAMPLES, SPEECH, wait_until
from tests.support.server import begin_request, serving

HELLO = {"model": "chat", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "limits.toml"
    config.write_text("[limits]\nupload_mb = 1\nbody_mb = 1\nrequests_per_visitor = 2\n")
    with serving("--auth", "me:secret", "--api-key", "sesame", "--config", config, chat=CHAT, speech=SPEECH) as server:
        yield server


def test_no_route_runs_a_model_without_a_credential(locked):
    gradio = ["queue/join", "call/chat", "call/v2/chat", "run/chat", "api/chat", "upload"]
    routes = [(route.method, route.path) for route in api_routes(Quartet()) if route.path != "/health"]
    for method, path in [*routes, *(("POST", f"/gradio_api/{name}") for name in gradio), ("GET", "/config")]:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            response = httpx2.request(method, locked.url + path, json={"data": [], "fn_index": 0}, headers=headers)
            assert response.status_code == 401, path
    assert httpx2.get(f"{locked.url}/health").status_code == 200


def test_gradios_housekeeping_is_locked_too(locked):
    reads = ["token", "user", "login_check", "heartbeat/a", "startup-events", "stream/a/1/1/playlist.m3u8"]
    for path in ["/openapi.json", "/docs", *(f"/gradio_api/{name}" for name in reads)]:
        assert httpx2.get(locked.url + path).status_code in (401, 404), path
    for name in ("cancel", "reset", "stream/a", "stream/a/close", "component_server"):
        assert httpx2.post(f"{locked.url}/gradio_api/{name}", json={}).status_code == 401, name


@pytest.mark.parametrize("path", ["/gradio_api/queue/join", "/gradio_api/upload", "/v1/completions"])
def test_a_stranger_is_refused_before_any_of_the_body_has_come(locked, path):
    with begin_request(locked, path, length=1000) as connection:
        assert b" 401 " in connection.recv(100)


def test_a_login_must_be_short(locked):
    assert httpx2.post(f"{locked.url}/login", data={"username": "a" * 20_000, "password": "b"}).status_code == 413


def test_bodies_that_are_still_arriving_count_against_the_allowance(locked):
    def status():
        return httpx2.post(
            f"{locked.url}/v1/completions", json={}, headers={"Authorization": "Bearer sesame"}
        ).status_code

    def stalled():
        return begin_request(locked, "/v1/completions", length=1000, headers={"Authorization": "Bearer sesame"})

    with stalled(), stalled():
        wait_until(lambda: status() == 429)
    wait_until(lambda: status() == 400)


def test_either_credential_opens_both_the_page_and_the_api(locked):
    for key in ("sesame", "me:secret"):
        assert locked.client(key).chat.completions.create(**HELLO).choices
    for login in (("me", "secret"), ("anyone", "sesame")):
        tabs = Client(locked.url, auth=login, verbose=False, analytics_enabled=False)
        assert tabs.predict("Hi", max_tokens=2, api_name="/chat")


@pytest.mark.parametrize(
    ("path", "limit"),
    [("/v1/completions", "body_mb"), ("/v1/audio/transcriptions", "upload_mb"), ("/gradio_api/queue/join", "body_mb")],
)
def test_oversized_bodies_are_refused_whether_declared_or_not(locked, path, limit):
    data = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + b" " * 1_100_000
    headers = {"Authorization": "Bearer sesame", "Content-Type": "multipart/form-data; boundary=b"}
    for content in (data, iter([data])):
        response = httpx2.post(locked.url + path, content=content, headers=headers)
        assert (response.status_code, limit in response.text) == (413, True)


def test_a_visitor_past_their_share_gets_429(locked):
    create = locked.client("sesame").chat.completions.create
    with ExitStack() as streams:
        for _ in range(2):
            streams.enter_context(create(**HELLO | {"max_tokens": 4000}, logit_bias={"30": 100}, stream=True))
        with pytest.raises(openai.RateLimitError, match="requests_per_visitor"):
            create(**HELLO)


def test_visitors_cannot_name_a_path_or_a_url(server, tmp_path):
    (private := tmp_path / "private.wav").write_bytes((EXAMPLES / "speech.wav").read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.wav"
        for name in (str(private), f"{EXAMPLES}/../../README.md", url):
            file = {"path": name, "url": url, "meta": {"_type": "gradio.FileData"}}
            response = httpx2.post(
                f"{server.url}/gradio_api/call/transcribe", json={"data": [file, "", False, "", "text"]}
            )
            assert (response.status_code, "must be uploaded" in response.text) == (400, True)
            for route in ("file=", "proxy="):
                assert httpx2.get(f"{server.url}/gradio_api/{route}{name}").status_code in (403, 404)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_old_uploads_are_removed_but_not_examples_or_a_new_copy_of_an_old_file(tmp_path):
    for name in ("old", "example", "copy"):
        (tmp_path / name).write_text(name)
    moment = (tmp_path / "copy").stat().st_ctime + 0.001
    wait_until(lambda: os.utime(tmp_path / "copy", (100, 100)) or (tmp_path / "copy").stat().st_ctime > moment)
    remove_older(tmp_path, moment, {tmp_path / "example"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy", "example"]
