"""The log-mel spectrogram that Whisper was trained on."""

import numpy as np

from engines.types.messages import Floats

N_FFT = 400  # samples in one transform: 25 ms
HOP_LENGTH = 160  # samples between two: 10 ms
_HANN = np.hanning(N_FFT + 1)[:-1].astype(np.float32)


def log_mel(samples: Floats, filters: Floats, frames: int) -> Floats:
    """[bands, frames], with silence after the samples."""
    padded = np.pad(np.pad(samples, (N_FFT // 2, 0), "reflect"), (0, N_FFT))
    slices = np.lib.stride_tricks.sliding_window_view(padded, N_FFT)[::HOP_LENGTH][:frames]
    power = np.zeros((len(filters), frames), np.float32)
    power[:, : len(slices)] = filters @ (np.abs(np.fft.rfft(slices * _HANN)) ** 2).T
    levels = np.log10(np.maximum(power, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)
