"""A recording sent whole to a remote server, and its verbose_json as events."""

from bisect import bisect_right
from collections.abc import AsyncIterator
from contextlib import suppress

from engines.media.audio import open_audio
from engines.types.capabilities import Capability
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.languages import language_code
from engines.types.transcription import Language, Segment, SpeechEvent, Transcribe, Transcribed, Word
from engines.worker.backends.remote.server import Server

CAPABILITIES = frozenset(
    {Capability.LANGUAGE, Capability.TRANSLATE, Capability.PROMPT, Capability.TEMPERATURE, Capability.WORDS}
)


async def transcribe(server: Server, request: Transcribe) -> AsyncIterator[SpeechEvent]:
    options = request.options
    fields = {
        "model": server.model,
        "response_format": "verbose_json",
        "language": options.language,
        "prompt": options.prompt,
        "temperature": options.temperature,
        "timestamp_granularities[]": None if options.translate else ["segment", "word"],
    }
    yield Progress("Transcribing")
    # Some servers go by the file's ending. The rest of its name is the visitor's own business.
    name = "audio.wav" if isinstance(request.audio, bytes) else "audio" + (request.audio.suffix or ".wav")
    with open_audio(request.audio) as file:
        path = "audio/translations" if options.translate else "audio/transcriptions"
        given = {field: value for field, value in fields.items() if value}
        reply = await server.call("POST", path, data=given, files={"file": (name, file)})
    with suppress(BadInput):
        yield Language(language_code(reply.get("language") or ""))
    duration = float(reply.get("duration") or 0)
    entries = reply.get("segments") or [{"start": 0, "end": duration, "text": reply["text"]}]
    words: list[list[Word]] = [[] for _ in entries]
    starts = [entry["start"] for entry in entries]
    for word in reply.get("words") or ():
        place = max(0, bisect_right(starts, (word["start"] + word["end"]) / 2) - 1)
        words[place].append(Word(word["start"], word["end"], " " + word["word"].strip(), word.get("probability", 1)))
    for entry, own in zip(entries, words, strict=True):
        text = entry["text"].strip()
        # Words that lack the segment's punctuation or spacing would make worse subtitles than none.
        exact = "".join(word.text for word in own).strip() == text
        if text:
            yield Segment(entry["start"], entry["end"], text, tuple(own) * exact, entry.get("new_speaker", False))
    yield Transcribed(duration)
