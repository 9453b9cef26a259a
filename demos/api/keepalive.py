"""Keeping a slow answer's connection open through a proxy that gives up on silence.

The tunnel of a share link waits 60 seconds for a response's headers. So the headers go out before that, with the
status 200, and are followed by padding that the body's format ignores. An error after that can only be in the body.
"""

import asyncio
from dataclasses import dataclass

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADER_SECONDS = 45.0  # from the end of the request's body
PADDING_SECONDS = 15.0
KEY = "quartet.media_type"

JSON = "application/json"
EVENTS = "text/event-stream"


@dataclass(frozen=True)
class _Format:
    padding: bytes = b"\n"
    opening: bytes = b""  # what must stand before any padding


FORMATS = {
    JSON: _Format(),
    EVENTS: _Format(padding=b": waiting\n"),
    "text/plain": _Format(),
    "text/vtt": _Format(opening=b"WEBVTT"),
}


def will_answer_with(request: Request, media_type: str) -> None:
    """For a route whose answer is not JSON."""
    request.scope[KEY] = media_type


class KeptAlive:
    """One request, and the padding that is sent while its answer is silent."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope = scope
        self._receive = receive
        self._send = send
        self._body_arrived = asyncio.Event()
        self._started = False  # headers have gone out
        self._early = False  # they went out before the route had answered
        self._status = 0  # the route's own, once it has answered
        self._padding: asyncio.Task[None]

    async def serve(self, app: ASGIApp) -> None:
        self._padding = asyncio.create_task(self._pad())
        try:
            await app(self._scope, self._receiving, self._sending)
        finally:
            self._padding.cancel()

    @property
    def _media_type(self) -> str:
        return str(self._scope.get(KEY, JSON))

    async def _receiving(self) -> Message:
        message = await self._receive()
        if not message.get("more_body"):
            self._body_arrived.set()
        return message

    async def _pad(self) -> None:
        await self._body_arrived.wait()
        await asyncio.sleep(HEADER_SECONDS)
        body_format = FORMATS[self._media_type]
        if not self._started:
            self._started = True
            self._early = True
            headers = [(b"content-type", f"{self._media_type}; charset=utf-8".encode()), (b"x-accel-buffering", b"no")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            await self._send_part(body_format.opening)
        # An event stream is sent in whole events, so padding fits between any two pieces of it.
        while not self._status or (self._status == 200 and self._media_type == EVENTS):
            await self._send_part(body_format.padding)
            await asyncio.sleep(PADDING_SECONDS)

    async def _sending(self, message: Message) -> None:
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self._padding.cancel()
        if message["type"] == "http.response.start":
            self._status = message["status"]
            if not self._started:
                self._started = True
                await self._send(message)
        elif not self._early:
            await self._send(message)
        elif self._status == 200:
            await self._send({**message, "body": message["body"].removeprefix(FORMATS[self._media_type].opening)})
        else:
            await self._send_error(message["body"])

    async def _send_error(self, error: bytes) -> None:
        """Plain text has no place for one, so that answer is left unfinished, lest it pass for a transcript."""
        await self._send_part(b"data: " + error + b"\n\n" if self._media_type == EVENTS else error)
        if self._media_type in (JSON, EVENTS):
            await self._send({"type": "http.response.body", "body": b""})

    async def _send_part(self, part: bytes) -> None:
        await self._send({"type": "http.response.body", "body": part, "more_body": True})
