"""Live captions: speech is recognised again as it grows, and settled once a pause follows it."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from engines.chat import check_parts
from engines.media.audio import RATE, Recording, append_to_wav, wav_bytes
from engines.speech import Speech, Transcript
from engines.supervisor.stream import Stream
from engines.types.limits import Limits
from engines.types.messages import Floats
from engines.types.transcription import (
    NO_SPEAKERS,
    Language,
    Notice,
    Segment,
    SpeechEvent,
    SpeechOptions,
    Transcribe,
    Word,
    add_notice,
    main_language,
)

# All in seconds.
MIN_AUDIO = 1.5  # less is too little to tell the language from
LANGUAGE_SECONDS = 3.0  # of speech settled at once, whose language is then expected of what follows
SETTLING_PAUSE = 0.6
MAX_OPEN = 9.0  # past this, all but the last words settle without a pause, which bounds each pass's cost
OPEN_TAIL = 2.0
SEAM = 0.35  # words that come again this soon after a cut were cut through, and not said twice

MAX_DOUBLED_WORDS = 3

NO_AUDIO_KEPT = f"{NO_SPEAKERS}, since the audio was not kept."


@dataclass(frozen=True)
class _Pass:
    """One recognition of the open audio, under way."""

    stream: Stream[SpeechEvent]
    heard: Transcript = field(default_factory=Transcript)


class Captions:
    """A transcript of audio that comes in pieces.

    `hear` never waits for the model: audio that arrives during a pass joins the next one.
    """

    def __init__(
        self, speech: Speech, limits: Limits, options: SpeechOptions, visitor: str = "", save_to: Path | None = None
    ) -> None:
        self.options = options
        self.save_to = save_to  # a WAV file that holds all that has been heard, whole after each piece
        self.settled = Transcript()
        self.tentative = ""
        self._speech = speech
        self._limits = limits
        self._visitor = visitor
        self._open = np.zeros(0, np.float32)  # the audio after the settled segments
        self._offset = 0.0  # where it starts in the whole
        self._expected_language: str | None = None
        self._pass: _Pass | None = None
        self._last_number = -1
        self._lock = threading.Lock()  # a piece may be sent again while its first copy is being heard

    def hear(self, number: int, audio: bytes) -> None:
        """Take the next piece of audio. After an error, give the same piece again: it counts only once."""
        with self._lock:
            if number > self._last_number:
                extended = self._extended(audio)
                if self.save_to:
                    append_to_wav(self.save_to, extended[len(self._open) :])
                self._open = extended
                self._last_number = number
            self._advance()

    def finish(self) -> None:
        """Wait for the rest to be recognised, and for the speakers if the options ask for them."""
        with self._lock:
            if self._pass:
                self._pass.stream.cancel()
                self._pass = None
            if len(self._open):
                self._settle(Transcript().add(self._start()), math.inf)
            if self.options.diarize and self.settled.segments:
                self._label_speakers()

    def _extended(self, audio: bytes) -> Floats:
        extended = self._open
        for block in Recording(audio, self._limits).blocks():
            extended = np.concatenate([extended, block])
            self._limits.check("caption_lag_seconds", len(extended) / RATE, "The captions are {} s behind")
        self._limits.check("audio_hours", (self._offset + len(extended) / RATE) / 3600, "The captions ran {} hours")
        return extended

    def _advance(self) -> None:
        if self._pass:
            current = self._pass
            self._pass = None  # so that a failed pass is not asked again
            heard = current.heard.add(current.stream.take(wait=False) or [])
            if not heard.finished:
                self._pass = current
                return
            self._settle(heard, _settled_until(heard, heard.finished.duration))
        if len(self._open) >= MIN_AUDIO * RATE:
            self._pass = _Pass(self._start())

    def _start(self) -> Stream[SpeechEvent]:
        options = replace(self.options, track=None, diarize=False, speaker_count=None)
        check_parts([options.prompt], self._limits)
        request = Transcribe(wav_bytes(self._open), options, self._expected_language)
        return self._speech.model().submit(request, self._visitor)

    def _settle(self, heard: Transcript, until: float) -> None:
        settled = []
        rest = []
        for segment in self._after_seam(heard.segments):
            count = sum(word.end <= until for word in segment.words)
            if segment.end <= until:
                settled.append(segment)
            elif count:
                settled.append(segment.with_words(segment.words[:count]))
                rest.append("".join(word.text for word in segment.words[count:]).strip())
            else:
                rest.append(segment.text)
        self.tentative = " ".join(rest)
        self.settled.segments += [_moved(segment, self._offset) for segment in settled]
        self._keep_notices(heard.notices, until)
        if settled:
            self._keep_language(settled, heard.language)
        dropped = round(min(len(self._open), until * RATE))
        self._open = self._open[dropped:]
        self._offset += dropped / RATE

    def _after_seam(self, segments: list[Segment]) -> list[Segment]:
        """Without the opening words that are settled already. Word times are estimates, so a cut may fall early."""
        last = self.settled.segments[-1].words if self.settled.segments else ()
        first = segments[0].words if segments else ()
        if not last or not first or self._offset + first[0].start - last[-1].end > SEAM:
            return segments
        counts = range(min(MAX_DOUBLED_WORDS, len(first)), 0, -1)
        doubled = next((count for count in counts if _spelling(last[-count:]) == _spelling(first[:count])), 0)
        rest = first[doubled:]
        return [segments[0].with_words(rest), *segments[1:]] if rest else segments[1:]

    def _keep_notices(self, notices: list[Notice], until: float) -> None:
        for notice in notices:
            if notice.start is not None and notice.end is not None and notice.start < until:
                start = self._offset + notice.start
                end = self._offset + min(notice.end, until)
                add_notice(self.settled.notices, Notice(notice.text, start, end))

    def _keep_language(self, settled: list[Segment], detected: Language | None) -> None:
        if sum(segment.end - segment.start for segment in settled) >= LANGUAGE_SECONDS or not self._expected_language:
            self._expected_language = main_language(settled)
        code = main_language(self.settled.segments)
        if not self.settled.language:
            self.settled.language = detected
        elif code and code != self.settled.language.code:
            self.settled.language = Language(code)

    def _label_speakers(self) -> None:
        if not self.save_to:
            self.settled.notices.append(Notice(NO_AUDIO_KEPT))
            return
        options = replace(self.options, track=None)
        labelled = Transcript(self.settled.segments)
        labelled.add(self._speech.diarize(self.save_to, self.settled, options, visitor=self._visitor))
        self.settled.segments = labelled.segments
        self.settled.notices += labelled.notices


def _settled_until(heard: Transcript, duration: float) -> float:
    if not heard.segments:
        return max(0, duration - 1)  # speech may be just beginning
    if duration - heard.segments[-1].end >= SETTLING_PAUSE:
        return heard.segments[-1].end + SETTLING_PAUSE / 3
    if duration < MAX_OPEN:
        return 0
    # The widest gap between words, or between the segments of a back end that gives no words.
    parts = [part for segment in heard.segments for part in segment.words or (segment,)]
    gaps = [(after.start - part.end, part.end) for part, after in pairwise(parts)]
    gap, end = max((each for each in gaps if OPEN_TAIL < each[1] < duration - OPEN_TAIL), default=(0, duration))
    return end + gap / 2


def _spelling(words: Sequence[Word]) -> list[str]:
    return ["".join(filter(str.isalnum, word.text)).casefold() for word in words]


def _moved(segment: Segment, seconds: float) -> Segment:
    words = tuple(replace(word, start=word.start + seconds, end=word.end + seconds) for word in segment.words)
    return replace(segment, start=segment.start + seconds, end=segment.end + seconds, words=words)
