"""Connections that bring no request."""

import asyncio
import socket
import threading
from contextlib import ExitStack

import httpx2
import pytest
import uvicorn
from starlette.responses import StreamingResponse

from demos.server import connections
from tests.support import wait_until
from tests.support.server import free_port

REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture
def port(monkeypatch):
    """Of a server that keeps four idle connections. Its answer to /slow outlasts the time allowed to one."""
    monkeypatch.setattr(connections, "OPEN_FILES", 16)

    async def app(scope, receive, send):
        async def pieces():
            await asyncio.sleep(3 * connections.IDLE_SECONDS if scope["path"] == "/slow" else 0)
            yield "Done"

        await StreamingResponse(pieces())(scope, receive, send)

    async def serve():
        server.config.load()
        connections.manage_connections(server)
        await server.serve()

    server = uvicorn.Server(uvicorn.Config(app, port=free_port(), lifespan="off", log_config=None))
    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    wait_until(lambda: server.started)
    yield server.config.port
    server.should_exit = True
    thread.join()


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)


@pytest.mark.parametrize("sent", [b"", REQUEST[:-2], REQUEST + b"G"])
def test_a_connection_that_brings_no_request_is_closed(port, monkeypatch, sent):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.3)
    with connect(port) as connection:
        connection.sendall(sent)
        assert (b"Done" in connection.makefile("rb").read()) == sent.startswith(REQUEST)


def test_a_connection_that_waits_for_its_answer_is_kept(port, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.3)
    assert httpx2.get(f"http://127.0.0.1:{port}/slow", timeout=60).text == "Done"


def test_of_too_many_the_oldest_makes_room(port, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 3600)
    with ExitStack() as stack:
        oldest, *_, newest = (stack.enter_context(connect(port)) for _ in range(5))
        assert oldest.recv(1) == b""
        newest.sendall(REQUEST)
        assert b" 200 " in newest.recv(100)
