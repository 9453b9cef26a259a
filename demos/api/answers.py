"""Following a language model's answers, for the routes that generate text."""

import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing

from engines.internal import Started, TextEvent

from demos.web.async_stream import follow
from engines import Finished, Progress, Stream, Unavailable

# Seconds between batches. Waking the server and the client for each token would take cores from the model.
FIRST_PAUSE = 0.005
LAST_PAUSE = 0.06


async def follow_answers(stream: Stream[TextEvent], n: int = 1) -> AsyncIterator[list[TextEvent]]:
    """Events in batches. The first holds `Started`, so a prompt that is refused raises before anything is sent."""
    batch: list[TextEvent] = []
    started = False
    unfinished = n
    async with aclosing(follow(stream, FIRST_PAUSE, LAST_PAUSE)) as batches:
        async for events in batches:
            batch += (event for event in events if not isinstance(event, Progress))
            started = started or any(isinstance(event, Started) for event in events)
            unfinished -= sum(isinstance(event, Finished) for event in events)
            if started and batch:
                yield batch
                batch = []
    if unfinished:
        raise Unavailable("The answer was cut off.")


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)
