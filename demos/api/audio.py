"""/v1/audio/transcriptions and /v1/audio/translations."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import Response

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

GRANULARITIES = ("timestamp_granularities[]", "timestamp_granularities")
OPENAI_FIELDS = {"file", "model", "language", "prompt", "response_format", "temperature", "stream", *GRANULARITIES}
OWN_FIELDS = {"beam_size", "track", "voice_detection", "diarize", "speaker_count"}
HARMLESS = {("chunking_strategy", "auto")}
STREAMED_FORMATS = ("json", "text", "diarized_json")
# Many programs have one of OpenAI's own names built in.
OPENAI_MODELS = {"whisper-1", "gpt-4o-transcribe", "gpt-4o-mini-transcribe", "gpt-4o-transcribe-diarize"}


@dataclass(frozen=True)
class _Fields:
    """The fields of a request, checked."""

    file: UploadFile
    model: str
    options: SpeechOptions
    response_format: str
    words: bool  # word times are wanted
    stream: bool


async def transcribe(quartet: Quartet, request: Request) -> Response:
    return await _serve(quartet, request, translate=False)


async def translate(quartet: Quartet, request: Request) -> Response:
    return await _serve(quartet, request, translate=True)


async def _serve(quartet: Quartet, request: Request, *, translate: bool) -> Response:
    form = await read_form(request, check_recording_start)
    try:
        body = _read(form, translate)
        will_answer_with(request, EVENTS if body.stream else MEDIA_TYPES[body.response_format])
        growing = _transcript_so_far(quartet, body, visitor_of(request))
        answer = event_stream(_events(growing, body)) if body.stream else _whole(growing, body)
        return await while_connected(request, answer)
    except BaseException:
        await form.close()
        raise


async def _transcript_so_far(quartet: Quartet, body: _Fields, visitor: str) -> AsyncGenerator[Transcript, None]:
    """The one transcript, each time that it has grown. The last time, it is finished, and the file is removed."""
    transcript = Transcript()
    with (
        body.file.file as file,
        quartet.speech.transcribe(file.name, body.options, model=body.model, visitor=visitor) as stream,
    ):
        async for events in follow(stream):
            yield transcript.add(events)
    if not transcript.finished:
        raise Unavailable("The transcription was cut off.")


async def _whole(growing: AsyncIterator[Transcript], body: _Fields) -> Response:
    *_, transcript = [each async for each in growing]
    text = await run_in_threadpool(
        render, transcript, body.response_format, words=body.words, translated=body.options.translate
    )
    return Response(text, media_type=MEDIA_TYPES[body.response_format])


async def _events(growing: AsyncGenerator[Transcript, None], body: _Fields) -> AsyncIterator[list[Json]]:
    """OpenAI's events, in batches. Speakers are known only at the end, so diarized segments come then."""
    diarized = body.response_format == "diarized_json"
    sent = 0  # segments
    async with aclosing(growing):
        async for transcript in growing:
            events: list[Json] = []
            if transcript.finished or not body.options.diarize:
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


def _read(form: FormData, translate: bool) -> _Fields:
    file = form.get("file")
    if not isinstance(file, UploadFile):
        raise BadInput("Send the recording as a file in the multipart field `file`.")
    fields = {name: value for name, value in form.items() if isinstance(value, str) and value}
    for name, value in fields.items():
        if name not in OPENAI_FIELDS | OWN_FIELDS and (name, value.lower()) not in HARMLESS:
            raise BadInput(f"The parameter {name[:60]} is not supported.")

    response_format = fields.get("response_format", "json")
    check_format(response_format)
    granularities = {value for name in GRANULARITIES for value in form.getlist(name)}
    if granularities - {"word", "segment"}:
        raise BadInput("timestamp_granularities takes word and segment.")
    if "word" in granularities and response_format != "verbose_json":
        raise BadInput("timestamp_granularities needs response_format to be verbose_json.")
    stream = _boolean(fields, "stream", default=False)
    if stream and response_format not in STREAMED_FORMATS:
        raise BadInput(f"stream needs response_format to be one of {', '.join(STREAMED_FORMATS)}.")

    model = fields.get("model", "")
    return _Fields(
        file=file,
        model="speech" if model in OPENAI_MODELS else model,
        options=_options(fields, translate, diarize=response_format == "diarized_json"),
        response_format=response_format,
        words="word" in granularities,
        stream=stream,
    )


def _options(fields: dict[str, str], translate: bool, *, diarize: bool) -> SpeechOptions:
    try:
        temperature = float(fields.get("temperature", 0))
    except ValueError:
        raise BadInput("temperature must be a number.") from None
    beam_size = _whole_number(fields, "beam_size")
    return SpeechOptions(
        language=fields.get("language"),
        translate=translate,
        prompt=fields.get("prompt", ""),
        beam_size=1 if beam_size is None else beam_size,
        temperature=temperature,
        voice_detection=_boolean(fields, "voice_detection", default=True),
        track=_whole_number(fields, "track"),
        diarize=_boolean(fields, "diarize", default=False) or diarize,
        speaker_count=_whole_number(fields, "speaker_count"),
    )


def _whole_number(fields: dict[str, str], name: str) -> int | None:
    try:
        return int(fields[name]) if name in fields else None
    except ValueError:
        raise BadInput(f"{name} must be a whole number.") from None


def _boolean(fields: dict[str, str], name: str, *, default: bool) -> bool:
    value = fields.get(name, str(default)).lower()
    if value not in ("true", "false"):
        raise BadInput(f"{name} must be true or false.")
    return value == "true"
