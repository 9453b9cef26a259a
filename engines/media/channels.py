"""Mixing a recording's channels to one, by what each of them holds."""

from collections.abc import Sequence

import numpy as np

from engines.types.messages import Floats

SURROUND_WEIGHT = 0.15  # of all the other channels together, beside a film's centre channel
CANCELLED = 0.25  # a mix this much weaker than its loudest channel has lost it


def mixed(channels: Floats, names: Sequence[str] = ()) -> Floats:
    """[channels, samples] to [samples]. `names` are FFmpeg's: FC is the centre, and LFE the subwoofer."""
    if len(channels) == 1:
        return np.asarray(channels[0])
    if "FC" not in names:
        return _mean(channels)
    centre: Floats = channels[names.index("FC")]
    others = [place for place, name in enumerate(names) if name not in ("FC", "LFE")]
    if not others:
        return centre
    return centre + np.float32(SURROUND_WEIGHT) * _mean(channels[others])


def _mean(channels: Floats) -> Floats:
    """Channels wired in opposite phase cancel each other, and many idle ones drown the one in use."""
    mean: Floats = channels.mean(axis=0)
    loudest: Floats = channels[channels.std(axis=1).argmax()]
    return mean if mean.std() > CANCELLED * loudest.std() else loudest
