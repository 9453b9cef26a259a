"""A recording's speech, packed into windows that end at pauses."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engines.media.audio import RATE
from engines.types.messages import Floats
from native.whisper.vad import FRAME

FRAME_SECONDS = FRAME / RATE  # 32 ms; the lengths below are in frames
LONGEST = round(20 / FRAME_SECONDS)  # attention makes each second of a longer window cost more
MARGIN = 10  # kept on each side of speech; the rest of a pause is left out
LONG_PAUSE = round(3 / FRAME_SECONDS)  # ends a window, so that no word can be placed on its wrong side
LEAST_SPEECH = 4  # less than this is a click or a cough
ONSET, RELEASE = 0.5, 0.3  # probabilities at which speech starts and ends
PEAK, MAX_GAIN = 0.5, 500.0


@dataclass(frozen=True, eq=False)
class Window:
    frames: Floats  # [n, FRAME]
    origins: NDArray[np.int64]  # [n], each frame's number in the recording
    voiced: NDArray[np.bool_]  # [n]

    @property
    def seconds(self) -> float:
        return len(self.frames) * FRAME_SECONDS

    @property
    def speech_end(self) -> float:
        return float(np.flatnonzero(self.voiced)[-1] + 1) * FRAME_SECONDS

    def after(self, seconds: float) -> "Window":
        first = round(seconds / FRAME_SECONDS)
        return Window(self.frames[first:], self.origins[first:], self.voiced[first:])


@dataclass(frozen=True, eq=False)
class _Frame:
    samples: Floats
    number: int
    probability: float
    voiced: bool


def amplified(samples: Floats) -> Floats:
    """Neither Silero nor Whisper hears very quiet speech."""
    centred = samples - samples.mean()
    return np.asarray(centred * min(MAX_GAIN, PEAK / max(1e-9, float(np.abs(centred).max()))), np.float32)


def find_windows(blocks: Iterable[Floats], detect: Callable[[Floats], Floats]) -> Iterator[Window | None]:
    """None follows each block, so that the caller can attend to other work during a long silence."""
    kept: list[_Frame] = []
    lead: deque[_Frame] = deque(maxlen=MARGIN)
    quiet = LONG_PAUSE  # frames since the last speech
    for frames in _judged(blocks, detect):
        for frame in frames:
            quiet = 0 if frame.voiced else quiet + 1
            if quiet <= MARGIN:
                kept += [*lead, frame]
                lead.clear()
            else:
                lead.append(frame)
            if quiet == LONG_PAUSE or len(kept) > LONGEST:
                cut = _best_pause(kept) if len(kept) > LONGEST else len(kept)
                yield from _window(kept[:cut])
                del kept[:cut]
        yield None
    yield from _window(kept)


def _judged(blocks: Iterable[Floats], detect: Callable[[Floats], Floats]) -> Iterator[list[_Frame]]:
    rest, number, voiced = np.zeros(0, np.float32), 0, False
    for block in blocks:
        samples = np.concatenate([rest, block])
        whole, rest = np.split(samples, [len(samples) // FRAME * FRAME])
        frames, judged = whole.reshape(-1, FRAME), []
        for frame, probability in zip(frames, detect(amplified(frames)) if len(frames) else (), strict=True):
            voiced = probability > (RELEASE if voiced else ONSET)
            judged.append(_Frame(frame, number, probability, voiced))
            number += 1
        yield judged


def _best_pause(frames: list[_Frame]) -> int:
    """The middle of the longest, quietest stretch in the window's last third."""
    speech = np.convolve([frame.probability for frame in frames], np.hanning(2 * MARGIN + 1), "valid")
    first = 2 * LONGEST // 3
    return first + int(speech[first:].argmin()) + MARGIN


def _window(frames: list[_Frame]) -> Iterator[Window]:
    voiced = np.array([frame.voiced for frame in frames], bool)
    if voiced.sum() >= LEAST_SPEECH:
        yield Window(np.stack([frame.samples for frame in frames]), np.array([f.number for f in frames]), voiced)
