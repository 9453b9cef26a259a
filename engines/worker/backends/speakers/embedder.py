"""An ONNX graph as the pipeline's VoiceEmbedder."""

import logging

import numpy as np

from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.types.errors import Unavailable
from engines.types.limits import MEGABYTE
from engines.types.messages import Floats
from engines.types.model import ModelInfo, WorkerSpec
from engines.worker.backends.speakers.filter_banks import BANDS, filter_banks
from engines.worker.transcription.speakers.runner import SpeakerRunner
from native.errors import NativeError
from native.onnx import CPU, OnnxSession

log = logging.getLogger("quartet.worker")

NOT_A_SPEAKER_MODEL = f"A speaker model is an ONNX graph that takes [batch, frames, {BANDS}] floats and gives a vector."
_INPUTS = ([("float", (None, BANDS))], [("float", (None, None))])  # an export may leave the bands open too


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    return SpeakerRunner(OnnxEmbedder(files), spec)


class OnnxEmbedder:
    """Each call runs on the caller's thread alone, so that several can run at once."""

    def __init__(self, files: ModelFiles) -> None:
        if files.backend != "onnx":
            raise Unavailable(NOT_A_SPEAKER_MODEL)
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
