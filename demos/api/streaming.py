"""Answers that are sent in pieces: a model's text as it comes, server-sent events, and large arrays."""

import json
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

from starlette.responses import Response, StreamingResponse

from demos.web import Json
from demos.web.async_stream import follow
from demos.web.base64_data import base64_slices
from demos.web.outgoing import EVENTS, JSON
from engines import Finished, Progress, Started, Stream, Unavailable
from engines.internal import TextEvent, save_rows

# Seconds between batches. Waking the server and the client for each token would take cores from the model.
FIRST_PAUSE = 0.005
LAST_PAUSE = 0.06
UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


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


async def event_stream(batches: AsyncIterator[list[Json]], *, named: bool = False) -> Response:
    """Server-sent events. The first batch is awaited here, so that a refusal still gets its status code.

    `named` is the framing of Responses: each event is named after its `type`, and no [DONE] follows the last.
    """
    first = await anext(batches)

    def frame(payload: Json) -> str:
        name = f"event: {payload['type']}\n" if named else ""
        return f"{name}data: {json.dumps(payload)}\n\n"

    async def body() -> AsyncIterator[str]:
        yield "".join(map(frame, first))
        async for batch in batches:
            yield "".join(map(frame, batch))
        if not named:
            yield "data: [DONE]\n\n"

    return StreamingResponse(body(), headers=UNBUFFERED, media_type=EVENTS)


def array_response(fields: Json, array: Any) -> Response:
    """`data` is a .npy file in base64. To encode hidden states at once would hold the GIL for half a second."""

    def pieces() -> Iterator[bytes]:
        yield json.dumps(fields | {"data": ""}).removesuffix('"}').encode()
        yield from base64_slices(save_rows(array))
        yield b'"}'

    return StreamingResponse(pieces(), media_type=JSON)


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)
