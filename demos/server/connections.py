"""Closing connections that bring no request. uvicorn waits for a request's headers without end."""

import asyncio
import errno
import logging
import resource
import time
from typing import Any

import uvicorn

log = logging.getLogger("quartet.http")

IDLE_SECONDS = 30.0
CHECK_SECONDS = 1.0
COMPLAINT_SECONDS = 60.0
OPEN_FILES = 10_240  # the most that macOS grants. Shells often start a program with 256 or 1,024.


class IdleConnections:
    """Watches one server's connections. Make it on the server's event loop."""

    def __init__(self, server: uvicorn.Server) -> None:
        self._server = server
        self._idle_since: dict[Any, tuple[object, float]] = {}  # by connection: its last request, and the time
        self._most = _raise_file_limit() // 4
        self._complained = -COMPLAINT_SECONDS
        self._loop = asyncio.get_running_loop()
        self._loop.set_exception_handler(self._report)
        self._close_idle()

    def _close_idle(self) -> None:
        """Past the most that may be idle, the oldest go at once, so that a newcomer finds a file descriptor."""
        now = time.monotonic()
        idle_since = {}
        for connection in filter(_is_idle, self._server.server_state.connections):
            request = getattr(connection, "cycle", None)
            earlier, since = self._idle_since.get(connection, (request, now))
            idle_since[connection] = (request, since if earlier is request else now)
        self._idle_since = idle_since
        newest_first = sorted(idle_since, key=lambda connection: idle_since[connection][1], reverse=True)
        for rank, connection in enumerate(newest_first):
            if rank >= self._most or now - idle_since[connection][1] >= IDLE_SECONDS:
                connection.transport.close()
        self._loop.call_later(CHECK_SECONDS, self._close_idle)

    def _report(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Out of file descriptors, asyncio would log thousands of tracebacks a second."""
        if getattr(context.get("exception"), "errno", None) not in (errno.EMFILE, errno.ENFILE):
            loop.default_exception_handler(context)
        elif time.monotonic() - self._complained >= COMPLAINT_SECONDS:
            self._complained = time.monotonic()
            log.warning("The server is at its limit of open files (ulimit -n), so new connections must wait.")


def close_connections(server: uvicorn.Server) -> None:
    """From any thread. A server that is stopping would wait for every stream to end."""
    for connection in list(server.server_state.connections):
        connection.loop.call_soon_threadsafe(connection.transport.close)


def _is_idle(connection: Any) -> bool:
    """uvicorn keeps a connection's latest request in `cycle`. A WebSocket has no such attribute."""
    return hasattr(connection, "cycle") and (connection.cycle is None or connection.cycle.response_complete)


def _raise_file_limit() -> int:
    """The number of files that the process may have open, or OPEN_FILES if that is less."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted
