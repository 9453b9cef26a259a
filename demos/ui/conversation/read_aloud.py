"""Read aloud. The page asks for an answer's speech an excerpt at a time, so it holds no connection while it plays."""

import base64
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict

from pydantic import BaseModel

from demos.web.async_stream import follow
from engines import Quartet, Sound
from engines.internal import Bookmark


class SpokenPiece(BaseModel):
    pcm: str = ""  # in base64
    text: str = ""  # the written text that it says
    stage: str = ""  # instead, while the voice loads
    bookmark: dict[str, object] | None = None  # instead, at the end: to send with the next call


async def read_aloud(
    quartet: Quartet, rest: str, bookmark: Bookmark, finished: bool, visitor: str
) -> AsyncGenerator[SpokenPiece, None]:
    """`rest` is the text that has yet to be said."""
    stream = quartet.voice.speak_excerpt(rest, bookmark, finished=finished, visitor=visitor)
    async with aclosing(follow(stream)) as batches:
        async for events in batches:
            for event in events:
                if isinstance(event, Sound):
                    yield SpokenPiece(pcm=base64.b64encode(event.pcm).decode(), text=event.text)
                else:
                    yield SpokenPiece(stage=event.stage)
    yield SpokenPiece(bookmark=asdict(bookmark))
