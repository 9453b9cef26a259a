"""Bare samples, as a socket carries them."""

import io
from dataclasses import dataclass
from typing import Literal

import av
import numpy as np
import soundfile

from engines.types.errors import BadInput
from engines.types.messages import Floats


@dataclass(frozen=True)
class PcmFormat:
    rate: int
    coding: Literal["PCM_16", "ULAW", "ALAW"] = "PCM_16"  # libsndfile's names; 16 bits are little-endian
    channels: Literal[1, 2] = 1

    def decode(self, data: bytes) -> Floats:
        """[channels, samples]."""
        if len(data) % (self.channels * (2 if self.coding == "PCM_16" else 1)):
            raise BadInput("The audio ends in the middle of a sample.")
        layout = {"format": "RAW", "subtype": self.coding, "samplerate": self.rate, "channels": self.channels}
        samples, _ = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, **layout)
        return np.ascontiguousarray(samples.T)

    def encode(self, samples: Floats) -> bytes:
        buffer = io.BytesIO()
        soundfile.write(buffer, samples.T.clip(-1, 1), self.rate, self.coding, format="RAW")
        return buffer.getvalue()


class Resampler:
    """For audio that comes in pieces, as [channels, samples]. It holds back a millisecond or two."""

    def __init__(self, source: PcmFormat, rate: int) -> None:
        self._source = source
        self._layout = "mono" if source.channels == 1 else "stereo"
        self._resampler = av.AudioResampler("fltp", self._layout, rate)

    def __call__(self, data: bytes) -> Floats:
        samples = self._source.decode(data)
        if not samples.size:
            return samples
        frame = av.AudioFrame.from_ndarray(samples, "fltp", self._layout)
        frame.sample_rate = self._source.rate
        pieces = [piece.to_ndarray() for piece in self._resampler.resample(frame)]
        return np.concatenate([samples[:, :0], *pieces], axis=1)
