"""A share link, with Gradio's tunnel replaced so that no test opens a real one."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import openai
import pytest
from websockets.sync.client import connect

from tests.support import CHAT, ROOT, wait_until
from tests.support.server import serving
from tests.support.tunnel import NAME, tunnel

HELLO = {"model": "chat", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}
PATH = "/v1/chat/completions"
WITH_TUNNEL = """
import sys
sys.path.insert(0, {root!r})
import app, demos.web.outgoing, gradio.networking
def tunnel(**_):
    {outcome}
gradio.networking.setup_tunnel = tunnel
demos.web.outgoing.HEADER_SECONDS = 1
app.main()
"""


def sharing(outcome, *flags, **models):
    command = [sys.executable, "-c", WITH_TUNNEL.format(root=str(ROOT), outcome=outcome)]
    return serving("--share", *flags, command=command, **models)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "limits.toml"
    config.write_text("[limits]\nrequests_per_visitor = 1\nstep_seconds = 300\n")
    with sharing(f"return 'https://{NAME}'", "--config", config, chat=CHAT) as server:
        wait_until(lambda: "Public link" in server.log.read_text())
        yield server


@contextmanager
def paused_model(server):
    [worker] = server.workers()
    worker.suspend()
    try:
        yield worker.resume
    finally:
        worker.resume()


def test_the_owner_is_told_who_can_use_the_link(shared):
    assert "ANYONE who has this link" in shared.log.read_text()


def test_a_websocket_passes_the_link_from_its_own_page(shared):
    with tunnel(shared, "203.0.113.1") as link, socket.create_connection(("127.0.0.1", link.base_url.port)) as way:
        with connect(f"ws://{NAME}/v1/realtime", sock=way, origin=f"https://{NAME}") as connection:
            assert json.loads(connection.recv())["type"] == "session.created"


def test_a_failed_tunnel_leaves_a_local_server():
    with sharing("raise ValueError") as server:
        wait_until(lambda: "goes on serving locally" in server.log.read_text())
        assert server.health()["ready"]
        assert httpx2.get(f"{server.url}/health", headers={"Host": NAME}).status_code == 403


def test_headers_pass_the_tunnel_before_a_slow_answer_has_begun(shared):
    with (
        tunnel(shared, "203.0.113.5") as link,
        paused_model(shared) as resume,
        link.stream("POST", PATH, json=HELLO) as response,
    ):
        assert response.status_code == 200
        resume()
        assert json.loads(response.read())["usage"]["completion_tokens"] == 2


def test_each_visitor_has_an_allowance_whatever_they_claim(shared):
    with (
        tunnel(shared, "203.0.113.6") as first,
        tunnel(shared, "203.0.113.7") as second,
        paused_model(shared) as resume,
        first.stream("POST", PATH, json=HELLO) as held,
        second.stream("POST", PATH, json=HELLO) as beside,
    ):
        wait_until(lambda: shared.metric("quartet_requests_in_flight") == 2)
        disguised = first.post(PATH, json=HELLO, headers={"X-Forwarded-For": "198.51.100.1"})
        assert "requests_per_visitor" in disguised.json()["error"]["message"]
        resume()
        assert all(json.loads(response.read())["choices"] for response in (held, beside))


LATE_CALLS = [
    lambda client: client.chat.completions.create(**HELLO),
    lambda client: client.completions.create(model="chat", prompt="Hi"),
    lambda client: client.embeddings.create(model="chat", input="Hi"),
    lambda client: client.responses.create(model="chat", input="Hi"),
    lambda client: client.post("/lens", body={"input": "Hi"}, cast_to=object),
]
LATE_STREAMS = [
    lambda client: list(client.chat.completions.create(**HELLO, stream=True)),
    lambda client: list(client.responses.create(model="chat", input="Hi", stream=True)),
]


def test_an_error_after_the_headers_is_an_error_to_the_stock_client(shared):
    statuses = []

    def error_of(number, call):
        http = httpx2.Client(event_hooks={"response": [lambda response: statuses.append(response.status_code)]})
        headers = {"X-Forwarded-For": f"203.0.113.{100 + number}"}
        with pytest.raises(openai.APIError) as raised:
            call(shared.client().with_options(default_headers=headers, http_client=http))
        return type(raised.value)

    calls = LATE_CALLS + LATE_STREAMS
    [worker] = shared.workers()
    worker.suspend()
    with ThreadPoolExecutor(len(calls)) as threads:
        errors = threads.map(error_of, range(len(calls)), calls)
        try:
            wait_until(lambda: statuses == [200] * len(calls))
        finally:
            worker.kill()
    assert list(errors) == [openai.APIConnectionError] * len(LATE_CALLS) + [openai.APIError] * len(LATE_STREAMS)
