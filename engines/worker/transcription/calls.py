"""Telling a call with one speaker on each channel from other stereo, and parting its two sides."""

from dataclasses import dataclass

import numpy as np

from engines.media.audio import RATE, Block
from engines.types.messages import Floats

SPAN = RATE // 8  # samples over which the channels' levels are compared
APART = 4.0  # one side is speaking alone when its level is this many times the other's: 12 dB
ACTIVE = 0.03  # of the loud spans' level; below it nobody is speaking
MIN_ALONE_SHARE = 0.7
MIN_ALONE_SPANS = 4  # for each side
ECHO_MARGIN = 3.0


@dataclass(frozen=True)
class StereoCall:
    """A stereo recording whose channels are two speakers."""

    echoes: tuple[float, float]  # for each channel, the share of the other's level that leaks into it

    def sides(self, block: Block) -> Floats:
        """[2, samples], with each side silenced where it holds only the other's echo, which would be heard twice."""
        channels = _stereo(block)
        levels = _levels(channels)
        own = levels > ECHO_MARGIN * np.array(self.echoes)[:, None] * levels[::-1]
        return np.asarray(channels * np.repeat(own, SPAN, axis=1)[:, : channels.shape[1]], np.float32)


class CallDetector:
    """Compares the two channels over a whole recording."""

    def __init__(self) -> None:
        self._levels: list[Floats] = []

    def add(self, block: Block) -> bool:
        """False once the recording cannot be a call."""
        if len(block.channels) != 2 and block.channels.any():
            self._levels.clear()
            return False
        self._levels.append(_levels(_stereo(block)))
        return True

    def call(self) -> StereoCall | None:
        if not self._levels:
            return None
        levels = np.concatenate(self._levels, axis=1)  # [2, spans]
        louder = levels.max(axis=0)
        active = louder > ACTIVE * np.quantile(louder, 0.98)
        alone = (levels > APART * levels[::-1]) & active
        if alone.sum(axis=1).min() < MIN_ALONE_SPANS or alone.sum() < MIN_ALONE_SHARE * active.sum():
            return None
        leaks = levels.min(axis=0) / np.maximum(louder, 1e-9)
        return StereoCall((float(np.median(leaks[alone[1]])), float(np.median(leaks[alone[0]]))))


def _stereo(block: Block) -> Floats:
    """The silence that fills a gap has one channel."""
    return block.channels[[0, -1]]


def _levels(channels: Floats) -> Floats:
    padded = np.pad(channels, ((0, 0), (0, -channels.shape[1] % SPAN)))
    return np.asarray(padded.reshape(2, -1, SPAN).std(axis=2))
