"""An ONNX graph as the pipeline's VoiceEmbedder, and the filter banks of Kaldi that WeSpeaker's models take."""

import logging
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engines.media.audio import RATE
from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.types.errors import Unavailable
from engines.types.limits import MEGABYTE
from engines.types.messages import Floats
from engines.types.model import ModelInfo, WorkerSpec
from engines.worker.transcription.speakers.runner import SpeakerRunner
from native.binding import NativeError
from native.onnx import CPU, OnnxSession

BANDS = 80
FRAME_LENGTH = RATE * 25 // 1000
HOP_LENGTH = RATE * 10 // 1000
N_FFT = 512
LOWEST_HZ = 20
PRE_EMPHASIS = 0.97
FULL_SCALE = 2**15  # Kaldi takes samples as 16-bit numbers


def filter_banks(samples: Floats) -> Floats:
    """[frames, BANDS]."""
    frames = sliding_window_view(samples * FULL_SCALE, FRAME_LENGTH)[::HOP_LENGTH]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames -= PRE_EMPHASIS * np.pad(frames[:, :-1], ((0, 0), (1, 0)), "edge")
    power = np.abs(np.fft.rfft(frames * np.hamming(FRAME_LENGTH), N_FFT)) ** 2
    return np.asarray(np.log(np.maximum(power @ _triangles(), np.finfo(np.float32).eps)), np.float32)


@cache
def _triangles() -> Floats:
    """[frequencies, BANDS], evenly spaced and straight on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(N_FFT, 1 / RATE) / 700)
    edges, step = np.linspace(np.log1p(LOWEST_HZ / 700), mels[-1], BANDS + 2, retstep=True)
    return np.asarray(np.maximum(0, 1 - np.abs(mels[:, None] - edges[1:-1]) / step), np.float32)


log = logging.getLogger("quartet.worker")

NOT_A_SPEAKER_MODEL = f"A speaker model is an ONNX graph that takes [batch, frames, {BANDS}] floats and gives a vector."
_INPUTS = ([("float", (None, BANDS))], [("float", (None, None))])  # an export may leave the bands open too


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    return SpeakerRunner(OnnxEmbedder(files), spec)


class OnnxEmbedder:
    """Each call runs on the caller's thread alone, so that several can run at once."""

    def __init__(self, files: ModelFiles) -> None:
        try:
            self._session = OnnxSession(files.weights[0], [CPU], threads=1)
        except NativeError as error:
            log.error("%s", error)
            raise Unavailable("ONNX Runtime could not load it. The server's log has the details.") from None
        inputs = self._session.inputs
        vectors = [name for name, port in self._session.outputs.items() if len(port.shape) == 2]
        if [(port.kind, port.shape[1:]) for port in inputs.values()] not in _INPUTS or not vectors:
            raise Unavailable(NOT_A_SPEAKER_MODEL)
        (self._input,) = inputs
        self._output = vectors[-1]
        self.info = ModelInfo("ONNX Runtime", card=(("Weights", f"{files.size / MEGABYTE:,.0f} MB"),))

    def embed(self, samples: Floats) -> Floats:
        features = filter_banks(samples)
        features -= features.mean(axis=0)  # which takes out the microphone and the loudness
        (vectors,) = self._session.handle.run([self._output], {self._input: features[None]})
        return np.asarray(vectors[0], np.float32)

    def close(self) -> None:
        self._session.close()
