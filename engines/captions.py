"""Live captions: speech is recognised again as it grows, and settled once a pause follows it."""

import threading
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from engines.media.audio import RATE, Recording, append_to_wav, wav_bytes
from engines.speech import Speech, Transcript
from engines.supervisor.stream import Stream
from engines.types.limits import Limits
from engines.types.messages import Floats
from engines.types.transcription import Segment, SpeechEvent, SpeechOptions

# All in seconds.
LEAST_AUDIO = 1.5  # less is too little to tell the language from
SETTLING_PAUSE = 0.6
LONGEST_OPEN = 9.0  # past this, all but the last words settle without a pause, which bounds each pass's cost
OPEN_TAIL = 2.0


class Captions:
    """`hear` never waits for the model: audio that arrives during a pass joins the next one."""

    def __init__(
        self, speech: Speech, limits: Limits, options: SpeechOptions, visitor: str = "", save_to: Path | None = None
    ) -> None:
        self.save_to = save_to  # a WAV file that holds all that has been heard, whole after each piece
        self.settled = Transcript()
        self.tentative = ""
        self._speech, self._limits, self.options, self._visitor = speech, limits, options, visitor
        self._open = np.zeros(0, np.float32)  # the audio after the settled segments
        self._offset = 0.0  # where it starts in the whole
        self._pass: tuple[Stream[SpeechEvent], Transcript] | None = None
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
        """Wait for the rest to be recognised."""
        with self._lock:
            if self._pass:
                self._pass[0].cancel()
            if len(self._open):
                self._settle(Transcript().add(self._start()), len(self._open) / RATE)

    def _extended(self, audio: bytes) -> Floats:
        extended = self._open
        for block in Recording(audio, self._limits).blocks():
            extended = np.concatenate([extended, block])
            self._limits.check("caption_lag_seconds", len(extended) / RATE, "The captions are {} s behind")
        self._limits.check("audio_hours", (self._offset + len(extended) / RATE) / 3600, "The captions ran {} hours")
        return extended

    def _advance(self) -> None:
        if self._pass:
            (stream, heard), self._pass = self._pass, None  # so that a failed pass is not asked again
            heard.add(stream.take(wait=False) or [])
            if not heard.finished:
                self._pass = stream, heard
                return
            self._settle(heard, self._settled_until(heard, heard.finished.duration))
        if len(self._open) >= LEAST_AUDIO * RATE:
            self._pass = self._start(), Transcript()

    def _start(self) -> Stream[SpeechEvent]:
        return self._speech.transcribe(wav_bytes(self._open), self.options, visitor=self._visitor)

    def _settled_until(self, heard: Transcript, duration: float) -> float:
        if not heard.segments:
            return max(0, duration - 1)  # speech may be just beginning
        if duration - heard.segments[-1].end >= SETTLING_PAUSE:
            return heard.segments[-1].end + SETTLING_PAUSE / 3
        if duration < LONGEST_OPEN:
            return 0
        # The widest gap between words, or between the segments of a back end that gives no words.
        parts = [part for segment in heard.segments for part in segment.words or (segment,)]
        gaps = [(after.start - part.end, part.end) for part, after in pairwise(parts)]
        gap, end = max((each for each in gaps if OPEN_TAIL < each[1] < duration - OPEN_TAIL), default=(0, duration))
        return end + gap / 2

    def _settle(self, heard: Transcript, until: float) -> None:
        rest = []
        for segment in heard.segments:
            words = tuple(word for word in segment.words if word.end <= until)
            if segment.end <= until:
                self.settled.segments.append(_moved(segment, self._offset))
            elif words:
                text = "".join(word.text for word in words).strip()
                self.settled.segments.append(_moved(Segment(segment.start, words[-1].end, text, words), self._offset))
                rest.append("".join(word.text for word in segment.words[len(words) :]).strip())
            else:
                rest.append(segment.text)
        self.tentative = " ".join(rest)
        if self.settled.segments and heard.language and not self.settled.language:
            self.settled.language = heard.language
            self.options = replace(self.options, language=heard.language.code)
        self._open = self._open[round(until * RATE) :]
        self._offset += until


def _moved(segment: Segment, seconds: float) -> Segment:
    words = tuple(replace(word, start=word.start + seconds, end=word.end + seconds) for word in segment.words)
    return replace(segment, start=segment.start + seconds, end=segment.end + seconds, words=words)
