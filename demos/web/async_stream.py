"""Reading a job's events from the event loop, with no thread parked on it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from engines import Stream, Unavailable

T = TypeVar("T")
R = TypeVar("R")


async def follow(stream: Stream[T], pause: float = 0.0, longest: float = 0.0) -> AsyncGenerator[list[T], None]:
    """Events in batches, with a `pause` that grows to `longest` seconds. A reader who goes away cancels the job."""
    loop = asyncio.get_running_loop()
    arrived = asyncio.Event()
    ended = asyncio.Event()
    resting = False

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has closed
            if stream.ended:
                loop.call_soon_threadsafe(ended.set)
            if not resting:
                loop.call_soon_threadsafe(arrived.set)

    stream.watch(wake)
    with stream:
        while (events := stream.take(wait=False)) is not None:
            if events:
                yield events
                resting = True
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), 0 if stream.ended else pause)
                resting = False
                pause = min(longest, pause * 1.25)
            else:
                await arrived.wait()
                arrived.clear()


async def interleaved(sources: Iterator[AsyncIterator[T]], at_once: int) -> AsyncGenerator[T, None]:
    """The items of all the sources, as they come. The next source begins when one of those under way has ended."""
    awaited: dict[asyncio.Future[T | None], AsyncIterator[T]] = {}

    def advance(source: AsyncIterator[T]) -> None:
        awaited[asyncio.ensure_future(anext(source, None))] = source

    try:
        for source in islice(sources, at_once):
            advance(source)
        while awaited:
            done, _ = await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
            for future in done:
                source = awaited.pop(future)
                if (item := future.result()) is not None:
                    advance(source)
                    yield item
                elif following := next(sources, None):
                    advance(following)
    finally:
        for future in awaited:
            future.cancel()


async def gather(stream: Stream[T]) -> list[T]:
    return [event async for events in follow(stream) for event in events]


async def result_of(stream: Stream[Any], kind: type[R]) -> R:
    """The job's last event of that type."""
    found = [event for event in await gather(stream) if isinstance(event, kind)]
    if not found:
        raise Unavailable("The request was cut off.")
    return found[-1]
