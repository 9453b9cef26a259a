"""The log-mel spectrogram that Whisper was trained on."""

import numpy as np

from engines.types.messages import Floats

SPAN, HOP = 400, 160  # samples in one transform, and between two
_HANN = np.hanning(SPAN + 1)[:-1].astype(np.float32)


def log_mel(samples: Floats, filters: Floats, frames: int) -> Floats:
    """[bands, frames], with silence after the samples."""
    padded = np.pad(np.pad(samples, (SPAN // 2, 0), "reflect"), (0, SPAN))
    spans = np.lib.stride_tricks.sliding_window_view(padded, SPAN)[::HOP][:frames]
    power = np.zeros((len(filters), frames), np.float32)
    power[:, : len(spans)] = filters @ (np.abs(np.fft.rfft(spans * _HANN)) ** 2).T
    levels = np.log10(np.maximum(power, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)
