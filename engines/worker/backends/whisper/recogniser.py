"""Whisper's encoder over a window: at the window's own length, or thoroughly, at the 30 s that it was trained on."""

import math
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager

from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.types.capabilities import Capability
from engines.types.errors import Unavailable
from engines.types.limits import MEGABYTE
from engines.types.model import ModelInfo, WorkerSpec
from engines.worker.backends.whisper.encoding import WhisperEncoding, log_mel
from engines.worker.backends.whisper.model_file import ModelFile, read_model_file
from engines.worker.backends.whisper.vocabulary import TICK, WhisperVocabulary
from engines.worker.transcription.recogniser import Encoding, Lane
from engines.worker.transcription.runner import SpeechRunner
from engines.worker.transcription.window import Window
from native.binding import NativeError
from native.whisper.library import check_versions
from native.whisper.model import WhisperModel, WhisperState, has_gpu

MAX_LANES = 4  # each holds its own buffers
SPARE_POSITIONS = 128  # of silence after the speech, from which the decoder learns that it has ended
MIN_POSITIONS = 256


def uses_gpu(spec: WorkerSpec) -> bool:
    try:
        check_versions()  # this is the first call of all into the library
    except NativeError as error:
        raise Unavailable(str(error)) from None
    return spec.wants_gpu and has_gpu()


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    return SpeechRunner(WhisperRecogniser(files, spec), spec.limits)


class WhisperRecogniser:
    """A Whisper model in whisper.cpp's format."""

    def __init__(self, files: ModelFiles, spec: WorkerSpec) -> None:
        path = files.weights[0]
        gpu = uses_gpu(spec)
        speaker_turns = "tdrz" in f"{spec.name} {path.name}"
        self._file = read_model_file(path)
        try:
            self._model = WhisperModel(path, self._file.vocabulary_size, gpu=gpu)
        except NativeError:
            raise Unavailable("whisper.cpp could not load it. The server's log has the details.") from None
        self._vocabulary = WhisperVocabulary(self._file, speaker_turns=speaker_turns)
        self.languages: Collection[str] = tuple(self._vocabulary.languages) or ("en",)
        self.max_lanes = 1 if gpu else MAX_LANES
        card = (("Weights", f"{files.size / MEGABYTE:,.0f} MB"), ("Runs on", "GPU" if gpu else "CPU"))
        self.info = ModelInfo("whisper.cpp", capabilities_of(self._file, speaker_turns=speaker_turns), card=card)

    @contextmanager
    def encode(self, window: Window, lane: Lane, *, thorough: bool = False) -> Iterator[Encoding]:
        needed = max(MIN_POSITIONS, math.ceil(window.seconds / TICK) + SPARE_POSITIONS)
        positions = self._file.positions if thorough else min(needed, self._file.positions)
        mel = log_mel(window.samples(), self._file.filters, 2 * positions)
        with closing(WhisperState(self._model)) as state:
            state.encode(mel, lane.threads(), lane.stopped.is_set)
            yield WhisperEncoding(state, self._vocabulary, window, lane, thorough=thorough)

    def close(self) -> None:
        self._model.close()


def capabilities_of(file: ModelFile, *, speaker_turns: bool) -> frozenset[Capability]:
    capabilities = {
        Capability.WORDS,
        Capability.PROMPT,
        Capability.BEAM_SIZE,
        Capability.TEMPERATURE,
        Capability.VOICE_DETECTION,
        Capability.TRACK,
    }
    if file.multilingual:
        capabilities.add(Capability.LANGUAGE)
    if file.multilingual and not file.distilled:
        capabilities.add(Capability.TRANSLATE)
    if speaker_turns:
        capabilities.add(Capability.SPEAKER_TURNS)
    return frozenset(capabilities)
