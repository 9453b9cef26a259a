"""A request's work: off the event loop if it is large, and ended when its client leaves."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

T = TypeVar("T")

SMALL_BYTES = 100_000  # parsed in a few milliseconds at worst

# One thread: under the GIL more would be no faster, and each would add to the event loop's waits and to the memory.
_thread = ThreadPoolExecutor(1, "large-work")


async def work_on(size: int, work: Callable[[], T]) -> T:
    """Run `work`, whose input has `size` bytes. If the caller is cancelled while it waits its turn, it never runs."""
    if size <= SMALL_BYTES:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_thread, work)


async def whole_body(request: Request) -> bytearray:
    """Starlette's `body` holds the bytes twice while it joins them, and keeps them until the request ends."""
    body = bytearray()
    async for piece in request.stream():
        body += piece
    return body


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """If the client leaves first, `work` is cancelled and ClientDisconnect raised. Read the body before this."""

    async def disconnected() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working = asyncio.ensure_future(work)
    watching = asyncio.ensure_future(disconnected())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        watching.cancel()
