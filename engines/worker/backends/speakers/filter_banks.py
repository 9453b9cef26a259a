"""Kaldi's log-mel filter banks, with the settings that WeSpeaker's models were trained on."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engines.media.audio import RATE
from engines.types.messages import Floats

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
