"""Request bodies as they arrive: their size, their pace, and their share of the server's memory and disk."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from demos.web.routes import SizeLimit
from demos.web.uploads import NO_ROOM, upload_folder
from demos.web.visitors import visitor_of
from engines import BadInput, Busy, Limits, QuartetError, TooLarge
from engines.internal import MEGABYTE, address_of

DISK_RESERVE = 200 * MEGABYTE
SILENCE_SECONDS = 60  # after which a sender is taken to have gone
LOGIN_BYTES = 16_000
SMALL_BODY = MEGABYTE  # is never refused for the memory that others hold
# The memory for larger ones, as multiples of `body_mb`.
BODIES_PER_VISITOR = 2
BODIES_IN_ALL = 5


class Intake:
    """The bodies of the requests in flight."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bodies: set[IncomingBody] = set()

    @contextmanager
    def taking(self, request: Request, size_limit: SizeLimit) -> Iterator["IncomingBody"]:
        """Refuses at once what the headers show to be too much. The body is counted until the block ends."""
        body = IncomingBody(request, self, size_limit)
        limit = self._limits.requests_per_visitor
        if sum(other.address == body.address and not other.arrived.is_set() for other in self._bodies) >= limit:
            raise Busy(f"You have too many requests in flight; the limit (requests_per_visitor) is {limit}.")
        length = request.headers.get("content-length", "")
        self.check(body, int(length) if length.isdecimal() else 0, "The request has {} MB")
        self._bodies.add(body)
        try:
            yield body
        finally:
            self._bodies.remove(body)

    def check(self, body: "IncomingBody", size: int, what: str) -> None:
        """Whether the body may grow to `size` bytes."""
        if body.size_limit is SizeLimit.LOGIN and size > LOGIN_BYTES:
            raise TooLarge("The login is too long.")
        self._limits.check("upload_mb" if body.is_upload else "body_mb", size / MEGABYTE, what)
        if body.is_upload:
            if shutil.disk_usage(upload_folder()).free < size - body.received + DISK_RESERVE:
                raise Busy(NO_ROOM)
        elif size > SMALL_BODY:
            self._check_memory(body, size)

    def _check_memory(self, body: "IncomingBody", size: int) -> None:
        """Only bytes that have arrived count against others, so a length that is merely declared holds nothing."""
        others = [each for each in self._bodies if each is not body and not each.is_upload]
        large = [each for each in others if each.received > SMALL_BODY]
        own = sum(each.received for each in large if each.address == body.address)
        everyone = sum(each.received for each in large)
        largest = self._limits.body_mb * MEGABYTE
        if own + size > BODIES_PER_VISITOR * largest:
            raise Busy("Your requests in flight are too large together. Send this one when another has ended.")
        if everyone + size > BODIES_IN_ALL * largest:
            raise Busy("The server is holding too many large requests. Try again soon.")


class IncomingBody:
    """One request's body. Its `receive` takes the place of the connection's."""

    def __init__(self, request: Request, intake: Intake, size_limit: SizeLimit) -> None:
        self.address = address_of(visitor_of(request))
        self.size_limit = size_limit
        self.is_upload = size_limit is SizeLimit.UPLOAD
        self._is_form = request.headers.get("content-type", "").startswith("multipart/")
        self.received = 0  # bytes
        self.arrived = asyncio.Event()  # all of it
        self.failure: QuartetError | ClientDisconnect | None = None  # why it was broken off
        self._receive = request.receive
        self._intake = intake

    async def receive(self) -> Message:
        if self.arrived.is_set():
            return await self._receive()
        try:
            return await self._next_piece()
        except (QuartetError, ClientDisconnect) as error:
            self.failure = error
            if self._is_form:  # Gradio closes and removes a partial file after this one error, and no other
                raise MultiPartException(str(error)) from None
            raise

    async def _next_piece(self) -> Message:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                message = await self._receive()
        except TimeoutError:
            raise BadInput(f"The rest of the request did not arrive within {SILENCE_SECONDS} seconds.") from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        size = self.received + len(message.get("body", b""))
        self._intake.check(self, size, "The request has more than {} MB")
        self.received = size
        if not message.get("more_body"):
            self.arrived.set()
        return message
