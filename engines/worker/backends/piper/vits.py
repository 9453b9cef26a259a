"""The two halves of a Piper voice: phonemes to frames, and frames to samples. See models/convert/voice.py."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from piper import PiperConfig

from engines.models.files import ModelFiles
from engines.types.errors import Unavailable
from engines.types.messages import Floats
from native.binding import NativeError
from native.onnx import CPU, Array, OnnxSession

log = logging.getLogger("quartet.worker")

# Frames, of about 12 ms each.
FIRST_CHUNK = 32
LONGEST_CHUNK = 128
MARGIN = 12  # on each side of a chunk: as far as the largest of Piper's vocoders looks


class Vits:
    """It runs on one thread, which leaves the other cores to the model that writes the text."""

    def __init__(self, files: ModelFiles, config: PiperConfig) -> None:
        self._scales = np.array([config.noise_scale, config.length_scale, config.noise_w_scale], np.float32)
        try:
            self._encoder, self._vocoder = (OnnxSession(half, [CPU], threads=1, arena=False) for half in files.weights)
        except NativeError as error:
            log.error("%s", error)
            raise Unavailable("ONNX Runtime could not load it. The server's log has the details.") from None
        (self._frames,) = self._vocoder.inputs
        (self._samples,) = self._vocoder.outputs

    def encode(self, phoneme_ids: Sequence[int], speaker: int) -> Floats:
        """[1, channels, frames]."""
        feeds: dict[str, Array] = {
            "input": np.array([phoneme_ids], np.int64),
            "input_lengths": np.array([len(phoneme_ids)], np.int64),
            "scales": self._scales,
            "sid": np.array([speaker], np.int64),
        }
        return self._encoder.run(self._frames, {name: feeds[name] for name in self._encoder.inputs})

    def vocode(self, frames: Floats) -> Iterator[tuple[Floats, float]]:
        """Samples in growing chunks, each with the fraction of the frames that is done."""
        total = frames.shape[2]
        start = 0
        while start < total:
            end = min(total, start + min(FIRST_CHUNK + start, LONGEST_CHUNK))
            first = max(0, start - MARGIN)
            chunk = frames[:, :, first : end + MARGIN]
            samples = self._vocoder.run(self._samples, {self._frames: chunk}).reshape(chunk.shape[2], -1)
            yield samples[start - first : end - first].ravel(), end / total
            start = end

    def close(self) -> None:
        self._encoder.close()
        self._vocoder.close()
