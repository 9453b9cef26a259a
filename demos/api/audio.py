"""/v1/audio/transcriptions and /v1/audio/translations."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, WithJsonSchema
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import Response

from demos.api.bodies import validated
from demos.api.model_names import own_name
from demos.api.streaming import event_stream
from demos.transcripts import MEDIA_TYPES, check_format, diarized_segment, notice_fields, render
from demos.web import Json
from demos.web.async_stream import follow
from demos.web.outgoing import EVENTS, will_answer_with
from demos.web.uploads import read_form
from demos.web.visitors import visitor_of
from demos.web.work import while_connected
from engines import BadInput, Quartet, Segment, SpeechOptions, Transcript, Unavailable
from engines.internal import check_recording_start

STREAMED_FORMATS = ("json", "text", "diarized_json")
LISTS = ("timestamp_granularities", "languages", "keywords")  # a form repeats their names, often with [] after them


class AudioForm(BaseModel):
    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    file: Annotated[UploadFile, WithJsonSchema({"type": "string", "contentMediaType": "application/octet-stream"})]
    model: str | None = None
    language: str | None = None
    languages: list[str] = []
    prompt: str = ""
    keywords: list[str] = []
    response_format: str = "json"
    temperature: float = 0
    stream: bool = False
    timestamp_granularities: list[Literal["word", "segment"]] = []
    chunking_strategy: Literal["auto"] = "auto"
    # Quartet's own:
    beam_size: int = 1
    track: int | None = None
    voice_detection: bool = True
    diarize: bool = False
    speaker_count: int | None = None

    @property
    def wants_words(self) -> bool:
        return "word" in self.timestamp_granularities

    def options(self, *, translate: bool) -> SpeechOptions:
        """Whisper is told one language, or finds it. It takes keywords as it takes any spelling: from its prompt."""
        return SpeechOptions(
            language=self.language or (self.languages[0] if len(self.languages) == 1 else None),
            translate=translate,
            prompt=" ".join(filter(None, (self.prompt, ", ".join(self.keywords)))),
            beam_size=self.beam_size,
            temperature=self.temperature,
            voice_detection=self.voice_detection,
            track=self.track,
            diarize=self.diarize or self.response_format == "diarized_json",
            speaker_count=self.speaker_count,
        )


async def transcribe(quartet: Quartet, request: Request) -> Response:
    """Turn speech into text."""
    return await _serve(quartet, request, translate=False)


async def translate(quartet: Quartet, request: Request) -> Response:
    """Turn speech into English text."""
    return await _serve(quartet, request, translate=True)


async def _serve(quartet: Quartet, request: Request, *, translate: bool) -> Response:
    form = await read_form(request, check_recording_start)
    try:
        body = _read(form)
        options = body.options(translate=translate)
        will_answer_with(request, EVENTS if body.stream else MEDIA_TYPES[body.response_format])
        growing = _transcript_so_far(quartet, body, options, visitor_of(request))
        answer = event_stream(_events(growing, body, options)) if body.stream else _whole(growing, body, options)
        return await while_connected(request, answer)
    except BaseException:
        await form.close()
        raise


async def _transcript_so_far(
    quartet: Quartet, body: AudioForm, options: SpeechOptions, visitor: str
) -> AsyncGenerator[Transcript, None]:
    """The one transcript, each time that it has grown. The last time, it is finished, and the file is removed."""
    transcript = Transcript()
    model = own_name(quartet, body.model, "speech")
    with (
        body.file.file as file,
        quartet.speech.transcribe(file.name, options, model=model, visitor=visitor) as stream,
    ):
        async for events in follow(stream):
            yield transcript.add(events)
    if not transcript.finished:
        raise Unavailable("The transcription was cut off.")


async def _whole(growing: AsyncIterator[Transcript], body: AudioForm, options: SpeechOptions) -> Response:
    *_, transcript = [each async for each in growing]
    text = await run_in_threadpool(
        render, transcript, body.response_format, words=body.wants_words, translated=options.translate
    )
    return Response(text, media_type=MEDIA_TYPES[body.response_format])


async def _events(
    growing: AsyncGenerator[Transcript, None], body: AudioForm, options: SpeechOptions
) -> AsyncIterator[list[Json]]:
    """OpenAI's events, in batches. Speakers are known only at the end, so diarized segments come then."""
    diarized = body.response_format == "diarized_json"
    sent = 0  # segments
    async with aclosing(growing):
        async for transcript in growing:
            events: list[Json] = []
            if transcript.finished or not options.diarize:
                for number in range(sent, len(transcript.segments)):
                    events += _segment_events(transcript.segments, number, diarized)
                sent = len(transcript.segments)
            if transcript.finished:
                events.append({"type": "transcript.text.done", "text": transcript.text, **notice_fields(transcript)})
            # The first batch sends the headers. By the first segment, a bad file has had its 400.
            if events or transcript.segments:
                yield events


def _segment_events(segments: list[Segment], number: int, diarized: bool) -> list[Json]:
    """The deltas add up to the whole text, so each holds what parts its segment from the one before."""
    before = segments[max(0, number - 1) : number]
    text = Transcript([*before, segments[number]]).text.removeprefix(Transcript(before).text)
    delta = {"type": "transcript.text.delta", "delta": text}
    if not diarized:
        return [delta]
    segment = diarized_segment(number, segments[number])
    return [{**delta, "segment_id": segment["id"]}, segment]


def _read(form: FormData) -> AudioForm:
    if not isinstance(form.get("file"), UploadFile):
        raise BadInput("Send the recording as a file in the multipart field `file`.")
    fields: Json = {}
    for spelling, value in form.multi_items():
        name = spelling.removesuffix("[]")
        if value != "":
            fields[name] = [*fields.get(name, ()), value] if name in LISTS else value
    body = validated(AudioForm, fields)
    check_format(body.response_format)
    if body.wants_words and body.response_format != "verbose_json":
        raise BadInput("timestamp_granularities needs response_format to be verbose_json.")
    if body.stream and body.response_format not in STREAMED_FORMATS:
        raise BadInput(f"stream needs response_format to be one of {', '.join(STREAMED_FORMATS)}.")
    return body
