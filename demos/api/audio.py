"""/v1/audio/transcriptions and /v1/audio/translations."""

import shutil
import tempfile
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import Request
from starlette.responses import Response

from demos.api.http import while_connected
from demos.transcripts import MEDIA_TYPES, check_format, render
from demos.web.async_stream import gather
from demos.web.uploads import upload_folder
from demos.web.visitors import visitor_of
from engines import BadInput, Quartet, SpeechOptions, Transcript, Unavailable

GRANULARITIES = ("timestamp_granularities[]", "timestamp_granularities")
KNOWN = {"file", "model", "language", "prompt", "response_format", "temperature", "beam_size", *GRANULARITIES}
HARMLESS = {("stream", "false"), ("chunking_strategy", "auto")}


async def transcribe(quartet: Quartet, request: Request) -> Response:
    return await _serve(quartet, request, translate=False)


async def translate(quartet: Quartet, request: Request) -> Response:
    return await _serve(quartet, request, translate=True)


async def _serve(quartet: Quartet, request: Request, *, translate: bool) -> Response:
    try:
        form = await request.form(max_files=1, max_fields=32)
    except (HTTPException, MultiPartException, ValueError):
        raise BadInput("The request must be multipart/form-data with one file.") from None
    try:
        if not isinstance(upload := form.get("file"), UploadFile):
            raise BadInput("Send the recording as a file in the multipart field `file`.")
        options, shape, words = _read(form, translate)
        with tempfile.NamedTemporaryFile(dir=upload_folder()) as copy:  # the worker needs a path
            await run_in_threadpool(shutil.copyfileobj, upload.file, copy.file)
            copy.flush()
            model = str(form.get("model") or "")
            # Many programs have OpenAI's own name built in.
            model = "speech" if model == "whisper-1" else model
            stream = quartet.speech.transcribe(Path(copy.name), options, model=model, visitor=visitor_of(request))

            async def respond() -> Response:
                transcript = Transcript().add(await gather(stream))
                if not transcript.finished:
                    raise Unavailable("The transcription was cut off.")
                text = await run_in_threadpool(render, transcript, shape, words=words, translated=translate)
                return Response(text, media_type=MEDIA_TYPES[shape])

            with stream:
                return await while_connected(request, respond())
    finally:
        await form.close()


def _read(form: FormData, translate: bool) -> tuple[SpeechOptions, str, bool]:
    """The options, the response format, and whether word times are wanted."""
    fields = {name: value for name, value in form.items() if isinstance(value, str) and value}
    for name, value in fields.items():
        if name not in KNOWN and (name, value.lower()) not in HARMLESS:
            raise BadInput(f"The parameter {name[:60]} is not supported.")
    check_format(shape := fields.get("response_format", "json"))
    granularities = {value for name in GRANULARITIES for value in form.getlist(name)}
    if granularities - {"word", "segment"}:
        raise BadInput("timestamp_granularities takes word and segment.")
    if "word" in granularities and shape != "verbose_json":
        raise BadInput("timestamp_granularities needs response_format to be verbose_json.")
    try:
        beams, temperature = int(fields.get("beam_size", 1)), float(fields.get("temperature", 0))
    except ValueError:
        raise BadInput("temperature must be a number, and beam_size a whole number.") from None
    options = SpeechOptions(fields.get("language"), translate, fields.get("prompt", ""), beams, temperature)
    return options, shape, "word" in granularities
