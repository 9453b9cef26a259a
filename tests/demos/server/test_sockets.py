"""The guard's limits on a WebSocket."""

import asyncio
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from anyio.from_thread import start_blocking_portal
from starlette.testclient import TestClient, WebSocketDenialResponse
from starlette.websockets import WebSocket, WebSocketDisconnect

from demos.server.guard import Guard
from demos.web.access import KEY
from demos.web.routes import Route, SizeLimit
from demos.web.talk import BACKLOG_CHARS, TalkSocket
from engines import Limits, Settings


async def echo(scope, receive, send):
    socket = WebSocket(scope, receive, send)
    await socket.accept(*scope["subprotocols"])
    async for text in socket.iter_text():
        await socket.send_text(text)


@pytest.fixture
def connector():
    """Sockets are open until the test ends, all on one event loop."""
    with ExitStack() as opened:

        def connector(key=None, **limits):
            route = Route("WEBSOCKET", "/", KEY, SizeLimit.NO_BODY, lambda error: {"why": str(error)}, echo)
            settings = Settings(api_key=key, trusted_proxies=1, limits=Limits(**limits))
            client = TestClient(Guard([route], settings, lambda: None))
            client.portal = opened.enter_context(start_blocking_portal())

            def connect(address="192.0.2.1", protocols=None, **headers):
                headers["x-forwarded-for"] = address
                return opened.enter_context(client.websocket_connect("/", protocols, headers=headers))

            return connect

        yield connector


def assert_closed(socket, cause, code):
    assert cause in socket.receive_json()["why"]
    assert socket.receive()["code"] == code


def test_a_browser_shows_its_key_as_a_protocol_which_is_not_echoed(connector):
    connect = connector("sesame")
    assert connect(protocols=["openai-insecure-api-key.sesame", "realtime"]).accepted_subprotocol == "realtime"
    assert connect(authorization="Bearer sesame")
    with pytest.raises(WebSocketDenialResponse) as refusal:
        connect(protocols=["realtime", "openai-insecure-api-key.barley"])
    assert refusal.value.status_code == 401


def test_a_large_message_ends_the_connection(connector):
    socket = connector(body_mb=1)()
    socket.send_text("a" * 1_100_000)
    assert_closed(socket, "body_mb", 1009)


def test_an_idle_connection_is_closed(connector):
    assert_closed(connector(socket_idle_seconds=1)(), "socket_idle_seconds", 1000)


def test_an_address_has_its_share_and_a_newcomer_gets_in(connector):
    connect = connector(sockets=2, sockets_per_visitor=2)
    first, second = connect(), connect()
    with pytest.raises(WebSocketDenialResponse) as refusal:
        connect()
    assert refusal.value.status_code == 429
    assert_closed(connect(origin="http://testserver"), "sockets_per_visitor", 1013)
    newcomer = connect("192.0.2.2")
    assert_closed(second, "a visitor who had fewer", 1013)
    assert_closed(connect("192.0.2.3", origin="http://testserver"), "(sockets)", 1013)
    for socket in (first, newcomer):
        socket.send_text("Still here")
        assert socket.receive_text() == "Still here"


class DepartedClient:
    """It has sent more than will ever be read, and has hung up behind that."""

    def __init__(self):
        self.scope = {"subprotocols": ()}

    async def accept(self, _protocol):
        pass

    async def receive(self):
        return {"type": "websocket.receive", "text": "a" * BACKLOG_CHARS}

    async def send_text(self, _text):
        raise WebSocketDisconnect


def test_a_hang_up_behind_a_full_backlog_ends_the_work():
    socket = TalkSocket(DepartedClient())
    handled = []

    async def handle(message):
        handled.append(message)
        socket.send({"type": "heard"})

    listener = SimpleNamespace(is_waiting=False, clear=lambda: None)
    with start_blocking_portal() as portal:
        portal.call(asyncio.wait_for, socket.serve(listener, handle), 30)
    assert 0 < len(handled) < 5
