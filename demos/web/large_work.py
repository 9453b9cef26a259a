"""Work on a large request, kept off the event loop and out of the threads that small requests use."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.requests import Request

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
