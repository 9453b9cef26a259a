"""A response on its way out: its padding while it is slow, and its end if it fails.

The tunnel of a share link waits 60 seconds for a response's headers. So the headers go out before that, with the
status 200, and are followed by padding that the body's format ignores. A later error must still read as an error.
"""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from demos.web.errors import ErrorShape, HttpError, error_response

HEADER_SECONDS = 45.0  # from the end of the request's body
PADDING_SECONDS = 15.0
MEDIA_TYPE_KEY = "quartet.media_type"

JSON = "application/json"
EVENTS = "text/event-stream"

CLOSE_CODES = {408: 1000, 413: 1009, 429: 1013, 500: 1011, 503: 1013}  # a WebSocket's, by status
POLICY_VIOLATION = 1008  # for any other
CLOSE_SECONDS = 5.0  # for a client that has stopped reading


@dataclass(frozen=True)
class _Padding:
    filler: bytes = b"\n"
    opening: bytes = b""  # what must stand before any filler


PADDINGS = {
    JSON: _Padding(),
    EVENTS: _Padding(filler=b": waiting\n"),
    "text/plain": _Padding(),
    "text/vtt": _Padding(opening=b"WEBVTT"),
}


def will_answer_with(request: Request, media_type: str) -> None:
    """For a padded route whose answer is not JSON."""
    request.scope[MEDIA_TYPE_KEY] = media_type


class OutgoingResponse:
    """One request's response. Its `send` takes the place of the connection's."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope = scope
        self._receive = receive
        self._send = send
        self._media_type: str | None = None  # in the headers, once they have gone out
        self._early = False  # they went out before the route had answered
        self._answering = False  # the route has begun its answer
        self._ended = False

    async def send(self, message: Message) -> None:
        """Send a part of the route's own answer."""
        self._answering = True
        if message["type"] == "http.response.start":
            if self._early:
                assert message["status"] == 200, "a padded route raises its errors"
                return
            self._media_type = Headers(raw=message["headers"]).get("content-type", "").partition(";")[0]
        elif message["type"] == "http.response.body":
            self._ended = not message.get("more_body")
            if self._early:
                message = {**message, "body": message["body"].removeprefix(self._padding.opening)}
        await self._send(message)

    async def fail(self, error: HttpError, shape: ErrorShape) -> None:
        """End the response so that no client can take it for a success."""
        if not self._answering and not self._early:
            await error_response(error, shape)(self._scope, self._receive, self._send)
        elif self._scope["type"] == "websocket":
            with suppress(OSError, RuntimeError):  # it is closed already, or its client does not read
                async with asyncio.timeout(CLOSE_SECONDS):
                    await self._send({"type": "websocket.send", "text": json.dumps(shape(error))})
                    code = CLOSE_CODES.get(error.status, POLICY_VIOLATION)
                    await self._send({"type": "websocket.close", "code": code})
        elif self._media_type == EVENTS and not self._ended:
            event = f"event: error\ndata: {json.dumps(shape(error))}\n\n"
            await self._send({"type": "http.response.body", "body": event.encode()})
        elif not self._answering:
            # The body is left unfinished, which breaks the connection. In case a proxy hides that, it is not JSON.
            await self._send_part(f"\nError {error.status}: {error}\n".encode(errors="replace"))

    @contextmanager
    def padded(self, request_arrived: asyncio.Event) -> Iterator[None]:
        task = asyncio.create_task(self._pad(request_arrived))
        try:
            yield
        finally:
            task.cancel()

    @property
    def _padding(self) -> _Padding:
        return PADDINGS[self._media_type or JSON]

    async def _pad(self, request_arrived: asyncio.Event) -> None:
        await request_arrived.wait()
        await asyncio.sleep(HEADER_SECONDS)
        if not self._answering:
            await self._start_early()
        # An event stream is sent in whole events, so padding fits between any two pieces of it.
        while not self._answering or (self._media_type == EVENTS and not self._ended):
            await self._send_part(self._padding.filler)
            await asyncio.sleep(PADDING_SECONDS)

    async def _start_early(self) -> None:
        self._early = True
        self._media_type = self._scope.get(MEDIA_TYPE_KEY, JSON)
        headers = [(b"content-type", f"{self._media_type}; charset=utf-8".encode()), (b"x-accel-buffering", b"no")]
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send_part(self._padding.opening)

    async def _send_part(self, part: bytes) -> None:
        await self._send({"type": "http.response.body", "body": part, "more_body": True})
