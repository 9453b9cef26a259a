"""A recording sent whole to a remote server, and its transcript as events."""

from bisect import bisect_right
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av

from engines.media.containers import open_audio, open_container
from engines.types.capabilities import Capability
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.languages import language_code
from engines.types.transcription import Language, Notice, Segment, SpeechEvent, Transcribe, Transcribed, Word
from engines.worker.backends.remote.server import Server

CAPABILITIES = frozenset(
    {Capability.LANGUAGE, Capability.TRANSLATE, Capability.PROMPT, Capability.TEMPERATURE, Capability.WORDS}
)
# FFmpeg's names for containers, where they are not the suffix that servers know.
SUFFIXES = {"mov": "mp4", "matroska": "webm", "asf": "wma", "mpegts": "ts"}
NO_TIMES = Notice("The remote server gives no times, so the transcript is one segment.")


class RemoteSpeech:
    """A speech model on a remote server."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._gives_times = True  # until it refuses verbose_json

    async def transcribe(self, request: Transcribe) -> AsyncIterator[SpeechEvent]:
        yield Progress("Transcribing")
        suffix, declared_seconds = _describe(request.audio)
        # Some servers go by the suffix. The rest of the file's name is the visitor's own business.
        reply = await self._transcript(request, f"audio.{suffix}")
        language = request.options.language
        if not (language and request.options.translate):  # a translation's reply may name English
            with suppress(BadInput):
                language = language_code(reply.get("language") or "")
        if language:
            yield Language(language)
        finished = Transcribed(float(reply.get("duration") or declared_seconds))
        if reply.get("segments"):
            for segment in _segments(reply, language):
                yield segment
        elif reply["text"].strip():
            yield Segment(start=0, end=finished.duration, text=reply["text"].strip(), language=language)
            finished = finished.with_notices(NO_TIMES)
        yield finished

    async def _transcript(self, request: Transcribe, name: str) -> Any:
        if self._gives_times:
            try:
                return await self._upload(request, name, "verbose_json")
            except BadInput as refusal:
                if "response_format" not in str(refusal) and "verbose_json" not in str(refusal):
                    raise
                self._gives_times = False
        return await self._upload(request, name, "json")

    async def _upload(self, request: Transcribe, name: str, response_format: str) -> Any:
        options = request.options
        fields: dict[str, object] = {
            "model": self._server.model,
            "response_format": response_format,
            "language": options.language,
            "prompt": options.prompt,
            "temperature": options.temperature,
        }
        if response_format == "verbose_json" and not options.translate:
            fields["timestamp_granularities[]"] = ["segment", "word"]
        given = {field: value for field, value in fields.items() if value}
        path = "audio/translations" if options.translate else "audio/transcriptions"
        with open_audio(request.audio) as file:
            return await self._server.call("POST", path, data=given, files={"file": (name, file)})


def _describe(audio: Path | bytes) -> tuple[str, float]:
    """The suffix that fits a recording's content, and the seconds that its header declares."""
    with open_container(audio) as container:
        name = container.format.name.partition(",")[0]
        return SUFFIXES.get(name, name), (container.duration or 0) / av.time_base


def _segments(reply: dict[str, Any], language: str | None) -> Iterator[Segment]:
    """verbose_json lists the words apart. Each goes to the segment that holds its middle."""
    entries = reply["segments"]
    starts = [entry["start"] for entry in entries]
    words: list[list[Word]] = [[] for _ in entries]
    for word in reply.get("words") or ():
        place = max(0, bisect_right(starts, (word["start"] + word["end"]) / 2) - 1)
        words[place].append(Word(word["start"], word["end"], " " + word["word"].strip(), word.get("probability", 1)))
    for entry, own in zip(entries, words, strict=True):
        text = entry["text"].strip()
        # Words that lack the segment's punctuation or spacing would make worse subtitles than none.
        exact = "".join(word.text for word in own).strip() == text
        if text:
            yield Segment(
                start=entry["start"],
                end=entry["end"],
                text=text,
                words=tuple(own) if exact else (),
                new_speaker=entry.get("new_speaker", False),
                language=language,
            )
