"""/v1/audio/speech and /v1/audio/voices."""

import base64
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Literal

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from demos.api.bodies import Body
from demos.api.model_names import own_name
from demos.api.streaming import UNBUFFERED, event_stream
from demos.web import Json
from demos.web.async_stream import follow
from demos.web.visitors import visitor_of
from engines import BadInput, Progress, Quartet, Sound, Stream, Unavailable
from engines.internal import OPENAI_VOICES, SoundEncoder, SoundFormat


class SpeechBody(Body):
    input: str
    voice: str | dict[Literal["id"], str] | None = None
    instructions: str | None = None
    response_format: SoundFormat | None = None
    speed: float | None = None
    stream_format: Literal["audio", "sse"] | None = None
    stream: bool | None = None  # some clients send it; sound is streamed either way


async def speak(quartet: Quartet, request: Request, body: SpeechBody) -> Response:
    """Speech from text, sent as it is made."""
    body.extras(set())
    if body.instructions:
        raise BadInput("The parameter instructions is not supported: a Piper voice has one manner of speaking.")
    speed = 1 if body.speed is None else body.speed
    stream = quartet.voice.speak(body.input, voice=_voice(quartet, body), speed=speed, visitor=visitor_of(request))
    encoder = SoundEncoder(body.response_format or "mp3")
    parts = _encoded(stream, encoder, len(body.input))
    if body.stream_format == "sse":
        return await event_stream(_events(parts, encoder, len(body.input)))
    first = await anext(parts)  # so that a refusal still gets its status code

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for part in parts:
            yield part

    return StreamingResponse(whole(), headers=UNBUFFERED, media_type=encoder.media_type)


async def list_voices(quartet: Quartet, request: Request) -> Response:
    """The voices that speech can be asked in, the default first."""
    return JSONResponse({"voices": [{"id": name, "name": name} for name in quartet.voice.names]})


def _voice(quartet: Quartet, body: SpeechBody) -> str | None:
    """Either field may name a voice, since some clients let their user set only one of them."""
    model = own_name(quartet, body.model, "voice")
    quartet.voice.check(model)
    voice = body.voice.get("id") if isinstance(body.voice, dict) else body.voice
    return model if not voice or voice in OPENAI_VOICES else voice


async def _encoded(stream: Stream[Progress | Sound], encoder: SoundEncoder, length: int) -> AsyncGenerator[bytes, None]:
    """The parts of one file. The first comes with the first sound, and may be empty."""
    said = 0  # characters
    async with aclosing(follow(stream)) as batches:
        async for events in batches:
            sounds = [event for event in events if isinstance(event, Sound)]
            said += sum(len(sound.text) for sound in sounds)
            if pcm := b"".join(sound.pcm for sound in sounds):
                yield await run_in_threadpool(encoder.add, pcm)
    if said < length:
        raise Unavailable("The speech was cut off.")
    if not encoder.seconds:
        raise BadInput("The text has no words to speak.")
    yield encoder.finish()


async def _events(parts: AsyncGenerator[bytes, None], encoder: SoundEncoder, length: int) -> AsyncIterator[list[Json]]:
    async with aclosing(parts):
        async for part in parts:
            if part:
                yield [{"type": "speech.audio.delta", "audio": base64.b64encode(part).decode()}]
    hundredths = round(100 * encoder.seconds)
    usage = {"input_tokens": length, "output_tokens": hundredths, "total_tokens": length + hundredths}
    yield [{"type": "speech.audio.done", "usage": usage}]
