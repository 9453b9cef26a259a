"""Sampling in numpy, for back ends whose library has no sampler. The stages keep llama.cpp's order."""

from collections import Counter, deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engines.types.capabilities import Capability
from engines.types.messages import Floats
from engines.types.sampling import Sampling

Ids = NDArray[np.intp]


class NumpySampler:
    """One answer's sampler: penalties, top-k, top-p, min-p, then temperature."""

    capabilities = frozenset(
        {Capability.TEMPERATURE, Capability.TOP_K, Capability.TOP_P, Capability.MIN_P}
        | {
            Capability.REPEAT_PENALTY,
            Capability.REPEAT_LAST_N,
            Capability.FREQUENCY_PENALTY,
            Capability.PRESENCE_PENALTY,
        }
    )

    def __init__(self, sampling: Sampling, history: Sequence[int]) -> None:
        self._sampling = sampling
        self._recent = deque(history, sampling.penalty_window)
        self._random = np.random.default_rng(None if sampling.seed is None else sampling.seed % 2**64)

    def sample(self, logits: Floats) -> int:
        self._penalise(logits)
        temperature = self._sampling.temperature
        token = self._draw(logits, temperature) if temperature else int(logits.argmax())
        self._recent.append(token)
        return token

    def close(self) -> None:
        pass

    def _penalise(self, logits: Floats) -> None:
        sampling = self._sampling
        repeat = sampling.repeat_penalty or 1
        frequency = sampling.frequency_penalty or 0
        presence = sampling.presence_penalty or 0
        if self._recent and (repeat, frequency, presence) != (1, 0, 0):
            ids, counts = np.array(list(Counter(self._recent).items())).T
            seen = logits[ids]
            logits[ids] = np.where(seen > 0, seen / repeat, seen * repeat) - counts * frequency - presence

    def _draw(self, logits: Floats, temperature: float) -> int:
        sampling = self._sampling
        ids = _largest(logits, sampling.top_k or len(logits))
        # With the best score at zero, no exponential overflows, however small the temperature.
        scores = logits[ids].astype(np.float64) - logits.max()
        if sampling.top_p is not None and sampling.top_p < 1:
            kept = _nucleus(np.exp(scores), sampling.top_p)
            ids = ids[kept]
            scores = scores[kept]
        if sampling.min_p:
            likely = scores >= np.log(sampling.min_p)
            ids = ids[likely]
            scores = scores[likely]
        totals = np.exp(scores / max(temperature, 1e-30)).cumsum()
        return int(ids[totals.searchsorted(self._random.random() * totals[-1], side="right")])


def _largest(values: NDArray[np.floating], count: int) -> Ids:
    """Where the `count` largest values are, in no order."""
    return np.argpartition(values, -count)[-count:] if count < len(values) else np.arange(len(values))


def _nucleus(weights: NDArray[np.float64], share: float) -> Ids:
    """The fewest entries that hold `share` of the weight. They are seldom many, so only the heaviest are sorted."""
    wanted = share * weights.sum()
    count = 64
    while True:
        heaviest = _largest(weights, count)
        heaviest = heaviest[np.argsort(-weights[heaviest], kind="stable")]
        totals = weights[heaviest].cumsum()
        if totals[-1] >= wanted or count >= len(weights):
            return heaviest[: totals.searchsorted(wanted) + 1]
        count *= 8
