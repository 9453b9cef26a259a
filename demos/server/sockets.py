"""WebSockets while they are open: how many, how long idle, and how large their messages."""

import asyncio
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demos.web.errors import HttpError
from demos.web.visitors import visitor_of
from engines import Busy, Limits
from engines.internal import MEGABYTE, Shares

KEY_PROTOCOL = "openai-insecure-api-key."  # a browser can set no header on a WebSocket, but it can offer protocols
MESSAGE_MB = 16  # just below the size at which uvicorn hangs up


def read_protocols(scope: Scope) -> None:
    """Move a key from the offered protocols to the Authorization header, so that it is checked and never echoed."""
    offered = scope.get("subprotocols", [])
    scope["subprotocols"] = [name for name in offered if not name.startswith(KEY_PROTOCOL)]
    if key := next((name.removeprefix(KEY_PROTOCOL) for name in offered if name.startswith(KEY_PROTOCOL)), None):
        MutableHeaders(scope=scope)["Authorization"] = f"Bearer {key}"


@dataclass(eq=False)
class _OpenSocket:
    visitor: str
    deadline: asyncio.Timeout
    was_displaced: bool = False


class Sockets:
    """The sockets that are open."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open: list[_OpenSocket] = []

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Run `app` within the limits. Past one, it is ended and the cause is raised."""
        idle_seconds = self._limits.socket_idle_seconds
        connection = HTTPConnection(scope)
        socket = _OpenSocket(visitor_of(connection), asyncio.timeout(idle_seconds))
        try:
            self._make_room(socket.visitor)
        except Busy:
            if "origin" in connection.headers:  # a browser shows its script nothing of a refused handshake
                await send({"type": "websocket.accept", "subprotocol": next(iter(scope["subprotocols"]), None)})
            raise

        def keep_open() -> None:
            if socket in self._open and not socket.deadline.expired():
                socket.deadline.reschedule(asyncio.get_running_loop().time() + idle_seconds)

        async def receiving() -> Message:
            message = await receive()
            self._check_size(len(message.get("bytes") or message.get("text") or ""))
            keep_open()
            return message

        async def sending(message: Message) -> None:
            await send(message)
            keep_open()

        self._open.append(socket)
        try:
            async with socket.deadline:
                await app(scope, receiving, sending)
        except TimeoutError:
            if socket.was_displaced:
                raise Busy("The server is full, and gave this connection's place to a visitor who had fewer.") from None
            cause = f"The connection was idle; the limit (socket_idle_seconds) is {idle_seconds}."
            raise HttpError(408, cause, "session_expired") from None
        finally:
            if not socket.was_displaced:
                self._open.remove(socket)

    def _make_room(self, visitor: str) -> None:
        shares = Shares(socket.visitor for socket in self._open)
        limit = self._limits.sockets_per_visitor
        if shares.of(visitor)[0] >= limit:
            raise Busy(f"You have too many connections open; the limit (sockets_per_visitor) is {limit}.")
        if len(self._open) < self._limits.sockets:
            return
        spare = shares.surplus(self._open, visitor)
        if not spare:
            raise Busy(f"The server has too many connections open; the limit (sockets) is {self._limits.sockets}.")
        spare.was_displaced = True
        self._open.remove(spare)
        if not spare.deadline.expired():
            spare.deadline.reschedule(0)

    def _check_size(self, size: int) -> None:
        self._limits.check("body_mb", size / MEGABYTE, "The message has {} MB")
        if size > MESSAGE_MB * MEGABYTE:
            raise HttpError(413, f"A message can have {MESSAGE_MB} MB at most.", "limit_exceeded")
