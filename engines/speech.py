"""Speech to text: check a recording's size and options, and hand it to the worker of a speech model."""

import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from engines.chat import check_parts
from engines.media.containers import audio_tracks
from engines.media.playback import playable_copy
from engines.media.subtitles import plain_text
from engines.supervisor.compose import JobGroup, compose
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.errors import BadInput, QuartetError
from engines.types.events import Progress
from engines.types.limits import MEGABYTE
from engines.types.transcription import (
    FINDING_SPEAKERS,
    NO_SPEAKERS,
    AudioTrack,
    Diarize,
    Diarized,
    Language,
    Notice,
    Segment,
    SpeechEvent,
    SpeechOptions,
    Transcribe,
    Transcribed,
    with_named_speakers,
)


@dataclass
class Transcript:
    """A transcript so far, gathered from its events."""

    segments: list[Segment] = field(default_factory=list)
    language: Language | None = None
    progress: Progress | None = None
    finished: Transcribed | None = None
    notices: list[Notice] = field(default_factory=list)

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
                case Diarized():
                    self.segments = list(event.segments)
                case Transcribed():
                    self.finished = event
                    self.notices += event.notices
        return self


class Speech:
    """The speech-to-text engine. A recording is an audio or video file, or its bytes."""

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
        """Recognise the speech in a recording. A file must stay until the end."""
        options = options or SpeechOptions()
        file = self._checked(audio)
        check_parts([options.prompt], self._limits)
        chosen = self.model(model)
        request = Transcribe(file, options)
        events = chosen.submit(request, visitor)
        if not options.diarize:
            return events
        return compose(chosen, visitor, lambda jobs: self._then_speakers(jobs, jobs.adopt(events), request))

    def diarize(
        self,
        audio: bytes | str | os.PathLike[str],
        transcript: Transcript,
        options: SpeechOptions | None = None,
        *,
        visitor: str = "",
    ) -> Stream[SpeechEvent]:
        """Find who speaks a finished transcript of the recording. The events are `Diarized`, and `Transcribed`."""
        request = Diarize(self._checked(audio), options or SpeechOptions(), tuple(transcript.segments))
        finished = Transcribed(transcript.finished.duration if transcript.finished else 0.0)
        return compose(self.model(), visitor, lambda jobs: self._speakers(jobs, request, finished))

    def tracks(self, audio: bytes | str | os.PathLike[str]) -> list[AudioTrack]:
        """A recording's audio tracks. Only its header is read."""
        return audio_tracks(self._checked(audio))

    def playable(
        self,
        audio: str | os.PathLike[str],
        folder: str | os.PathLike[str],
        *,
        track: int | None = None,
        cancelled: threading.Event | None = None,
    ) -> Path:
        """A file that browsers play on the transcript's clock: the recording itself, or a new one in `folder`."""
        self._checked(audio)
        return playable_copy(Path(audio), Path(folder), self._limits, track, cancelled or threading.Event())

    def _then_speakers(self, jobs: JobGroup, events: Stream[SpeechEvent], request: Transcribe) -> Iterator[SpeechEvent]:
        heard = Transcript()
        for event in events:
            heard.add([event])
            if not isinstance(event, Transcribed | Diarized):
                yield event
        if heard.finished:
            labelling = Diarize(request.audio, request.options, tuple(heard.segments))
            yield from self._speakers(jobs, labelling, heard.finished)

    def _speakers(self, jobs: JobGroup, request: Diarize, finished: Transcribed) -> Iterator[SpeechEvent]:
        """The speaker model's failure costs the labels, and never the transcript."""
        split_by_channel = len({segment.speaker for segment in request.segments}) > 1
        if split_by_channel or request.options.speaker_count == 1 or not request.segments:
            yield Diarized(with_named_speakers(request.segments))
        else:
            yield Progress(FINDING_SPEAKERS)
            try:
                yield from jobs.adopt(self._pool.find(None, "speakers").submit(request, jobs.visitor))
            except QuartetError as error:
                finished = finished.with_notices(Notice(f"{NO_SPEAKERS}. {error}"))
        if not jobs.cancelled.is_set():
            yield finished

    def _checked(self, audio: bytes | str | os.PathLike[str]) -> bytes | Path:
        file = audio if isinstance(audio, bytes) else Path(audio).absolute()
        if isinstance(file, Path) and not file.is_file():
            raise BadInput("The recording does not exist, or is not a file.")
        size = len(file) if isinstance(file, bytes) else file.stat().st_size
        if not size:
            raise BadInput("The file is empty.")
        self._limits.check("upload_mb", size / MEGABYTE, "The file has {} MB")
        return file
