"""Amplifying speech, and a distant voice more than a near one. Neither Silero nor Whisper hears very quiet speech."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engines.types.messages import Floats

PEAK = 0.5
MAX_GAIN = 500.0
QUIET = 1 / 8  # a voice further below the loudest is raised to this share of it
RADIUS = 8  # frames on each side, over which a level is taken


def levelled(frames: Floats) -> Floats:
    """[n, FRAME], each amplified by the level around it. This raises pauses too, which a voice detector can bear."""
    centred = frames - frames.mean()
    peaks = np.abs(centred).max(axis=1)
    nearby = sliding_window_view(np.pad(peaks, RADIUS), 2 * RADIUS + 1).max(axis=1)
    return _amplified(centred, range(len(frames)), nearby)


def levelled_by_utterance(frames: Floats, utterances: Sequence[tuple[int, int]]) -> Floats:
    """[n, FRAME], with one gain for each range of frames, so that soft syllables and pauses stay soft."""
    centred = frames - frames.mean()
    peaks = np.abs(centred).max(axis=1)
    places = [place for first, last in utterances for place in range(first, last)]
    levels = np.concatenate([np.full(last - first, peaks[first:last].max()) for first, last in utterances])
    return _amplified(centred, places, levels)


def _amplified(frames: Floats, places: Sequence[int], levels: Floats) -> Floats:
    """`levels` are those of the frames at `places`. Between them the gain glides."""
    reference = np.minimum(np.abs(frames).max(), levels / QUIET)
    gains = PEAK / np.maximum(reference, PEAK / MAX_GAIN)
    centres = (np.array(places) + 0.5) * frames.shape[1]
    glide = np.interp(np.arange(frames.size), centres, gains).reshape(frames.shape)
    return np.asarray(np.clip(frames * glide, -PEAK, PEAK), np.float32)
