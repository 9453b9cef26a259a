"""Recognising a window so that all of its speech ends as text, or as a notice with its times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from engines.media.spacing import columns
from engines.types.transcription import UNCLEAR, Notice, Segment, SpeechOptions
from engines.worker.transcription.recogniser import Lane, Phrase, Recogniser, Recognition, Verdict
from engines.worker.transcription.window import FRAME_SECONDS, MARGIN, Window, runs, seconds_at

Finding = Phrase | Notice

# Seconds of speech that no word lies on, from which it counts as missed.
MISSED_ALONE = 0.4  # between two pauses
MISSED_BESIDE_WORDS = 1.0  # word times are estimates, so here it takes more
PAUSE_FRAMES = 6

# Letters for each second of speech. People say about 15: a slower text leaves something out, a faster one is invented.
MIN_PACE = 8.0
MAX_PACE = 45.0
MIN_PACED_SECONDS = 2.0
PACE_SLACK = 0.2  # seconds


@dataclass(frozen=True)
class WindowTranscriber:
    """Whisper skips, stops early and miscounts repeats, and does all three less in a shorter window.

    So whatever a result lacks is offered again in smaller parts, until it is heard or cannot be cut further.
    """

    recogniser: Recogniser
    lane: Lane
    options: SpeechOptions  # with the language

    def transcribe(self, window: Window, quick: Recognition | None = None) -> list[Finding]:
        """In order of time. Give the `quick` result if the window has been decoded already."""
        result = quick or self._recognise(window)
        halves = window.halves()
        if result.verdict is Verdict.DOUBTFUL or (result.verdict is Verdict.REPEATS and not halves):
            thorough = self._recognise(window, thorough=True)
            if thorough.verdict is not Verdict.DOUBTFUL or thorough.score > result.score:
                result = thorough
        if result.verdict is Verdict.NO_SPEECH:
            return [Notice(UNCLEAR, *window.times)]
        if halves and self._is_flawed(result, window):
            return self._each(halves)
        phrases = [phrase for phrase in result.phrases if not _too_fast(phrase.segment, window)]
        return self._completed(window, phrases) if phrases else [Notice(UNCLEAR, *window.times)]

    def _is_flawed(self, result: Recognition, window: Window) -> bool:
        segments = [phrase.segment for phrase in result.phrases]
        if result.verdict is Verdict.REPEATS or not segments or any(_too_fast(each, window) for each in segments):
            return True
        return self.options.voice_detection and any(_too_slow(each, window) for each in segments)

    def _completed(self, window: Window, phrases: Sequence[Phrase]) -> list[Finding]:
        found: list[Finding] = [self._in_language(phrase) for phrase in phrases]
        missed = _missed(phrases, window)
        if not self.options.voice_detection:  # sound between two phrases need not be speech
            missed = [(first, last) for first, last in missed if _follows(phrases, window, first)]
        if not missed:
            return found
        first, last = missed[0]
        before = _cut_before(window, first)
        after = _cut_after(window, last)
        if before == 0 and after == len(window.frames):  # the words lie beside the speech
            return [Notice(UNCLEAR, *window.times)]
        if before > 0 and _follows(phrases, window, first):  # it stopped early
            return found + self.transcribe(window.part(before))
        # Its words may be in the result, at the wrong time. So that none comes twice, all is heard anew.
        cuts = [0, before, after, len(window.frames)]
        return self._each([window.part(*span) for span in pairwise(cuts)])

    def _each(self, parts: Sequence[Window]) -> list[Finding]:
        return [finding for part in parts if part.voiced.any() for finding in self.transcribe(part)]

    def _recognise(self, window: Window, *, thorough: bool = False) -> Recognition:
        with self.recogniser.encode(window, self.lane, thorough=thorough) as encoding:
            return encoding.decode(self.options)

    def _in_language(self, phrase: Phrase) -> Phrase:
        return replace(phrase, segment=replace(phrase.segment, language=self.options.language))


def _too_slow(segment: Segment, window: Window) -> bool:
    seconds = _speech_seconds(segment, window)
    return seconds >= MIN_PACED_SECONDS and _letters(segment) < MIN_PACE * seconds


def _too_fast(segment: Segment, window: Window) -> bool:
    return _letters(segment) > MAX_PACE * (_speech_seconds(segment, window) + PACE_SLACK)


def _speech_seconds(segment: Segment, window: Window) -> float:
    return float((window.voiced & window.between(segment.start, segment.end)).sum()) * FRAME_SECONDS


def _letters(segment: Segment) -> int:
    """A wide character is a syllable, and counts as three."""
    return 2 * columns(segment.text) - len(segment.text)


def _missed(phrases: Sequence[Phrase], window: Window) -> list[tuple[int, int]]:
    """The stretches of speech that no word lies on, as frames of the window."""
    covered = np.zeros(len(window.frames), bool)
    for phrase in phrases:
        for part in phrase.segment.words or (phrase.segment,):
            covered |= window.between(part.start, part.end)
    missed = []
    for first, last in runs(~covered):
        spoken = first + np.flatnonzero(window.voiced[first:last])
        for stretch in np.split(spoken, np.flatnonzero(np.diff(spoken) > PAUSE_FRAMES) + 1):
            if len(stretch) * FRAME_SECONDS < MISSED_ALONE:
                continue
            start = int(stretch[0])
            stop = int(stretch[-1]) + 1
            beside_words = covered[max(0, start - PAUSE_FRAMES) : stop + PAUSE_FRAMES].any()
            if not beside_words or len(stretch) * FRAME_SECONDS >= MISSED_BESIDE_WORDS:
                missed.append((start, stop))
    return missed


def _follows(phrases: Sequence[Phrase], window: Window, frame: int) -> bool:
    return seconds_at(window.origins[frame]) >= phrases[-1].segment.end


def _cut_before(window: Window, frame: int) -> int:
    """In the pause before a frame, if there is one."""
    earlier = np.flatnonzero(window.voiced[:frame])
    return max(frame - MARGIN, (int(earlier[-1]) + 1 + frame) // 2) if len(earlier) else 0


def _cut_after(window: Window, frame: int) -> int:
    later = np.flatnonzero(window.voiced[frame:])
    return frame + min(MARGIN, int(later[0]) // 2) if len(later) else len(window.frames)
