"""The server's connections. Left alone, uvicorn would wait for a request's headers without end."""

import asyncio
import errno
import logging
import resource
import time
from functools import partial
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

log = logging.getLogger("quartet.http")

IDLE_SECONDS = 30.0  # for all of a request's headers to arrive
READ_BYTES = 1 << 20  # at a time. In asyncio's own 256 kB, a large upload takes far more CPU.
SOCKET_READ_BYTES = 1 << 16  # a WebSocket's read is parsed in one go, and may hold thousands of messages
OPEN_FILES = 10_240  # the most that macOS grants. Shells often start a program with 256 or 1,024.
COMPLAINT_SECONDS = 60.0


def manage_connections(server: uvicorn.Server) -> None:
    """Call it on the server's event loop. It applies to connections that are opened from then on."""
    idle = _IdleConnections(most=_raise_file_limit() // 4)
    server.config.http_protocol_class = cast(type[asyncio.Protocol], partial(_Connection, idle))
    server.config.ws_per_message_deflate = False  # one read could unpack into gigabytes, and audio hardly shrinks
    # Once it has freed a block this large, glibc reuses smaller ones. Else each read would fault in new pages.
    bytes(16 * READ_BYTES)
    asyncio.get_running_loop().set_exception_handler(_LoopErrors())


def close_connections(server: uvicorn.Server) -> None:
    """Call it on any thread. A server that is stopping would otherwise wait for every stream to end."""
    for connection in list(server.server_state.connections):
        connection.loop.call_soon_threadsafe(connection.transport.close)


class _Connection(H11Protocol):
    """It is idle from its opening, or from the end of a response, until a request's headers have arrived."""

    def __init__(self, idle: "_IdleConnections", **options: Any) -> None:
        super().__init__(**options)
        self._idle = idle

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._read_at_most(READ_BYTES)
        self._idle.add(transport)

    def handle_websocket_upgrade(self, event: Any) -> None:
        self._read_at_most(SOCKET_READ_BYTES)
        super().handle_websocket_upgrade(event)

    def handle_events(self) -> None:
        request = self.scope
        super().handle_events()
        if self.scope is not request:
            self._idle.discard(self.transport)

    def on_response_complete(self) -> None:
        self._idle.add(self.transport)  # first, since the next request may be waiting
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle.discard(self.transport)
        super().connection_lost(exc)

    def _read_at_most(self, size: int) -> None:
        if hasattr(self.transport, "max_size"):  # uvloop's has none
            self.transport.max_size = size


class _IdleConnections:
    """Each is closed after IDLE_SECONDS. Past `most`, the oldest goes at once, so that a newcomer finds room."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._timers: dict[asyncio.Transport, asyncio.TimerHandle] = {}  # oldest first

    def add(self, transport: asyncio.Transport) -> None:
        self.discard(transport)
        self._timers[transport] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._close, transport)
        if len(self._timers) > self._most:
            self._close(next(iter(self._timers)))

    def discard(self, transport: asyncio.Transport) -> None:
        if timer := self._timers.pop(transport, None):
            timer.cancel()

    def _close(self, transport: asyncio.Transport) -> None:
        self.discard(transport)
        transport.close()


class _LoopErrors:
    """Out of file descriptors, asyncio would log thousands of tracebacks a second."""

    def __init__(self) -> None:
        self._complained = -COMPLAINT_SECONDS

    def __call__(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if getattr(context.get("exception"), "errno", None) not in (errno.EMFILE, errno.ENFILE):
            loop.default_exception_handler(context)
        elif time.monotonic() - self._complained >= COMPLAINT_SECONDS:
            self._complained = time.monotonic()
            log.warning("The server is at its limit of open files (ulimit -n), so new connections must wait.")


def _raise_file_limit() -> int:
    """Gives the number of files that the process may have open, or OPEN_FILES if that is less."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted
