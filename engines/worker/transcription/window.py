"""A window: the stretch of speech that a recogniser hears at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engines.media.audio import RATE
from engines.types.messages import Floats
from engines.worker.transcription.gain import levelled_by_utterance
from native.whisper.vad import FRAME

Flags = NDArray[np.bool_]

FRAME_SECONDS = FRAME / RATE  # 32 ms
MAX_FRAMES = round(20 / FRAME_SECONDS)  # attention makes each second of a longer window cost more
MARGIN = 10  # frames kept on each side of speech; the rest of a pause is left out

MIN_HALF_SECONDS = 0.7  # of speech
UNBROKEN_SECONDS = 6.0  # longer speech may be halved even where it has no pause


@dataclass(frozen=True, eq=False)
class Window:
    """Up to 20 s of one channel's speech, with its pauses shortened."""

    frames: Floats  # [n, FRAME]
    origins: NDArray[np.int64]  # [n], each frame's number in the recording
    voiced: Flags  # [n]
    channel: int = 0

    @classmethod
    def joined(cls, windows: Sequence["Window"]) -> "Window":
        frames = np.concatenate([window.frames for window in windows])
        origins = np.concatenate([window.origins for window in windows])
        voiced = np.concatenate([window.voiced for window in windows])
        return cls(frames, origins, voiced, windows[0].channel).part(0, MAX_FRAMES)

    @property
    def seconds(self) -> float:
        return len(self.frames) * FRAME_SECONDS

    @property
    def speech_seconds(self) -> float:
        return float(self.voiced.sum()) * FRAME_SECONDS

    @property
    def speech_end(self) -> float:
        """Seconds from the start of the window."""
        return float(np.flatnonzero(self.voiced)[-1] + 1) * FRAME_SECONDS

    @property
    def times(self) -> tuple[float, float]:
        """Where its speech starts and ends in the recording."""
        spoken = self.origins[self.voiced]
        return seconds_at(spoken[0]), seconds_at(spoken[-1] + 1)

    def samples(self) -> Floats:
        return levelled_by_utterance(self.frames, runs(self.voiced)).ravel()

    def part(self, first: int, last: int | None = None) -> "Window":
        kept = slice(first, last)
        return replace(self, frames=self.frames[kept], origins=self.origins[kept], voiced=self.voiced[kept])

    def between(self, start: float, end: float) -> Flags:
        """The frames that lie between two times of the recording."""
        return (self.origins >= round(start / FRAME_SECONDS)) & (self.origins < round(end / FRAME_SECONDS))

    def halves(self) -> list["Window"]:
        """Cut at a long pause near the middle. Empty if there is too little speech to cut."""
        before = np.cumsum(self.voiced) * FRAME_SECONDS
        lesser = np.minimum(before, self.speech_seconds - before)  # the smaller half of a cut at each frame
        cuts = {
            (first + last) // 2: (self.origins[last - 1] + 1 - self.origins[first]) * np.sqrt(lesser[first])
            for first, last in runs(~self.voiced)
            if lesser[first] >= MIN_HALF_SECONDS
        }
        if cuts:
            cut = max(cuts, key=cuts.__getitem__)
        elif self.speech_seconds > UNBROKEN_SECONDS:
            loudness = np.convolve(self.frames.std(axis=1), np.ones(5), "same")
            cut = int(np.where(lesser > self.speech_seconds / 3, loudness, np.inf).argmin())
        else:
            return []
        return [self.part(0, cut), self.part(cut)]


def seconds_at(frame: int | np.integer) -> float:
    return round(float(frame) * FRAME_SECONDS, 3)


def runs(flags: Flags) -> list[tuple[int, int]]:
    """Where each run of true values starts and stops."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
