"""Reading a job's events from the event loop, with no thread parked on it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TypeVar

from engines import Stream

T = TypeVar("T")


async def follow(stream: Stream[T], interval: float = 0.0) -> AsyncGenerator[list[T], None]:
    """Events in batches at least `interval` seconds apart. The job is cancelled if the reader goes away."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(arrived.set)

    stream.watch(wake)
    with stream:
        while (events := stream.take(wait=False)) is not None:
            if events:
                yield events
                await asyncio.sleep(interval)
            else:
                await arrived.wait()
                arrived.clear()


async def gather(stream: Stream[T]) -> list[T]:
    return [event async for events in follow(stream) for event in events]
