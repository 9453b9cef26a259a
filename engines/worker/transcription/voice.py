"""Voice detection: one channel's speech, packed into windows that end in pauses."""

from array import array
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from engines.media.audio import Recording
from engines.media.decoding import mixed
from engines.types.messages import Floats
from engines.types.transcription import Notice
from engines.worker.transcription.calls import StereoCall
from engines.worker.transcription.gain import levelled
from engines.worker.transcription.window import FRAME_SECONDS, MARGIN, MAX_FRAMES, Window, runs, seconds_at
from native.whisper.vad import FRAME, VoiceDetector

Detector = Callable[[Floats], Floats]  # [n, FRAME] to the probability that each frame is speech

# In frames.
LONG_PAUSE = round(3 / FRAME_SECONDS)  # ends a window, so that no word can be placed on its wrong side
MIN_SPEECH = 4  # less than this is a click or a cough
MIN_SOUND = round(2.5 / FRAME_SECONDS)  # a loud stretch that is left out gets a notice from this length

# Probabilities at which speech starts and ends.
ONSET = 0.5
RELEASE = 0.3

# Root mean squares.
SILENT = 1e-4  # once amplified, so nothing but digital silence is below it
AUDIBLE = 0.002
LOUD_SHARE = 0.3  # of the speech's level

NOT_SPEECH = "Sound that was not taken for speech was left out. If it holds words, turn voice detection off."


def any_sound(frames: Floats) -> Floats:
    """Stands in when voice detection is off. Quieter frames are less likely, so that windows end in them."""
    levels = frames.std(axis=1)
    return np.asarray(np.where(levels > SILENT, 0.6 + np.minimum(levels, 0.4), 0), np.float32)


@dataclass(frozen=True, eq=False)
class _Frame:
    samples: Floats
    number: int
    probability: float
    voiced: bool


class WindowPacker:
    """Takes a channel's samples in order, and gives its windows as they fill."""

    def __init__(self, detect: Detector, channel: int = 0) -> None:
        self._detect = detect
        self._channel = channel
        self._remainder = np.zeros(0, np.float32)  # less than a frame
        self._kept: list[_Frame] = []  # of the window that is filling
        self._lead_in: deque[_Frame] = deque(maxlen=MARGIN)  # the end of a pause
        self._pause = LONG_PAUSE  # frames since the last speech
        self._levels = array("f")  # of every frame so far
        self._sent = bytearray()  # for every frame so far, whether it went into a window

    def add(self, samples: Floats) -> list[Window]:
        samples = np.concatenate([self._remainder, samples])
        whole, self._remainder = np.split(samples, [len(samples) // FRAME * FRAME])
        if not len(whole):
            return []
        frames = whole.reshape(-1, FRAME)
        first = len(self._levels)
        self._levels.extend(frames.std(axis=1).tolist())
        self._sent += bytes(len(frames))
        windows = []
        for place, probability in enumerate(self._detect(levelled(frames))):
            voiced = probability > (ONSET if self._pause else RELEASE)
            self._take(_Frame(frames[place], first + place, probability, voiced))
            if len(self._kept) > MAX_FRAMES:
                windows += self._cut(self._best_pause())
            if self._pause == LONG_PAUSE:
                windows += self.flush()
        return windows

    def flush(self) -> list[Window]:
        return self._cut(len(self._kept))

    def left_out(self) -> list[Notice]:
        """The long, loud stretches that went into no window. Singing is one kind."""
        levels = np.array(self._levels)
        sent = np.array(self._sent, bool)
        if len(levels) < MIN_SOUND:
            return []
        speech_level = float(np.median(levels[sent])) if sent.any() else 0.0
        loud = (levels > max(AUDIBLE, LOUD_SHARE * speech_level)) & ~sent
        joined = loud.copy()
        for first, last in runs(~loud):  # a breath between two lines does not end a song
            if first > 0 and last < len(loud) and last - first < MIN_SOUND and not sent[first:last].any():
                joined[first:last] = True
        stretches = [(first, last) for first, last in runs(joined) if loud[first:last].sum() >= MIN_SOUND]
        return [Notice(NOT_SPEECH, seconds_at(first), seconds_at(last)) for first, last in stretches]

    def _take(self, frame: _Frame) -> None:
        self._pause = 0 if frame.voiced else self._pause + 1
        if self._pause <= MARGIN:
            self._kept += [*self._lead_in, frame]
            self._lead_in.clear()
        else:
            self._lead_in.append(frame)

    def _best_pause(self) -> int:
        """The middle of the longest, quietest stretch in the window's last third."""
        speech = np.convolve([frame.probability for frame in self._kept], np.hanning(2 * MARGIN + 1), "valid")
        first = 2 * MAX_FRAMES // 3
        return first + int(speech[first:].argmin()) + MARGIN

    def _cut(self, count: int) -> list[Window]:
        frames = self._kept[:count]
        del self._kept[:count]
        voiced = np.array([frame.voiced for frame in frames], bool)
        if voiced.sum() < MIN_SPEECH:
            return []
        for frame in frames:
            self._sent[frame.number] = True
        origins = np.array([frame.number for frame in frames])
        return [Window(np.stack([frame.samples for frame in frames]), origins, voiced, self._channel)]


class WindowReader:
    """The windows that have been found and not yet taken. Each side of a call has its own."""

    def __init__(self, recording: Recording, call: StereoCall | None, *, voice_detection: bool) -> None:
        self.recording = recording
        self.ready: deque[Window] = deque()
        self.ended = False
        self._call = call
        self._opened = ExitStack()
        self._blocks = self._opened.enter_context(closing(recording.unmixed()))
        self._packers = [WindowPacker(self._detector(voice_detection), side) for side in range(2 if call else 1)]

    @property
    def speech_seconds(self) -> float:
        return sum(window.speech_seconds for window in self.ready)

    def read(self) -> None:
        """One block, so that the worker can attend to other jobs during a long silence."""
        block = next(self._blocks, None)
        if block is None:
            self.ended = True
            windows = [window for packer in self._packers for window in packer.flush()]
        else:
            sides = list(self._call.sides(block)) if self._call else [mixed(block.channels, block.names)]
            windows = [window for packer, side in zip(self._packers, sides, strict=True) for window in packer.add(side)]
        self.ready += sorted(windows, key=lambda window: window.times)

    def notices(self) -> list[Notice]:
        return self.recording.notices + [notice for packer in self._packers for notice in packer.left_out()]

    def close(self) -> None:
        self._opened.close()

    def _detector(self, voice_detection: bool) -> Detector:
        return self._opened.enter_context(closing(VoiceDetector())).probabilities if voice_detection else any_sound
