"""A recording read into windows, a block at a time."""

from collections import deque
from contextlib import ExitStack, closing

from engines.media.audio import Recording
from engines.media.channels import mixed
from engines.types.transcription import Notice
from engines.worker.transcription.calls import StereoCall
from engines.worker.transcription.voice import Detector, WindowPacker, any_sound
from engines.worker.transcription.window import Window
from native.whisper.vad import VoiceDetector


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
