"""Speech to text: check a recording's size and options, and hand it to the worker of a speech model."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from engines.chat import check_parts
from engines.media.subtitles import plain_text
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.limits import MEGABYTE
from engines.types.transcription import Language, Segment, SpeechEvent, SpeechOptions, Transcribe, Transcribed


@dataclass
class Transcript:
    """A transcript so far, gathered from its events."""

    segments: list[Segment] = field(default_factory=list)
    language: Language | None = None
    progress: Progress | None = None
    finished: Transcribed | None = None

    @property
    def text(self) -> str:
        return plain_text(self.segments)

    def add(self, events: Iterable[SpeechEvent]) -> "Transcript":
        for event in events:
            match event:
                case Progress():
                    self.progress = event
                case Language():
                    self.language = event
                case Segment():
                    self.segments.append(event)
                case Transcribed():
                    self.finished = event
        return self


class Speech:
    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._limits = pool.settings.limits

    def model(self, name: str | None = None) -> Model:
        return self._pool.find(name, "speech")

    def transcribe(
        self,
        audio: bytes | str | os.PathLike[str],
        options: SpeechOptions | None = None,
        *,
        model: str | None = None,
        visitor: str = "",
    ) -> Stream[SpeechEvent]:
        """Recognise the speech in an audio or video file, or in its bytes. A file must stay until the end."""
        options, file = options or SpeechOptions(), audio if isinstance(audio, bytes) else Path(audio).absolute()
        if isinstance(file, Path) and not file.is_file():
            raise BadInput("The recording does not exist, or is not a file.")
        size = len(file) if isinstance(file, bytes) else file.stat().st_size
        if not size:
            raise BadInput("The file is empty.")
        self._limits.check("upload_mb", size / MEGABYTE, "The file has {} MB")
        check_parts([options.prompt], self._limits)
        return self.model(model).submit(Transcribe(file, options), visitor)
