"""A Sampling as a chain of llama.cpp's samplers."""

import secrets
from collections.abc import Iterator, Sequence

import numpy as np

from engines.types.messages import Floats
from engines.types.sampling import Sampling
from engines.worker.logits import best_and_share
from native.llama.model import LlamaVocabulary
from native.llama.sampler import LlamaSampler, Stage

# llama.cpp's own values, for the fields that are left out.
LIBRARY_DEFAULTS = Sampling(mirostat_tau=5.0, mirostat_eta=0.1, xtc_threshold=0.1)
MIROSTAT_CANDIDATES = 100
NO_PENALTIES = (1, 0, 0)
SUPPRESSION = 1e9  # finite, so that a grammar which allows only a suppressed token still has one to choose


class ChainSampler:
    """One answer's sampler."""

    def __init__(self, vocabulary: LlamaVocabulary, sampling: Sampling, history: Sequence[int]) -> None:
        stages = list(_stages(sampling, vocabulary.size))
        self._suppressed = vocabulary.suppressed
        self._greedy = stages == [("greedy", ())]
        self._native = LlamaSampler(vocabulary, stages, _recent(history, sampling))

    def sample(self, logits: Floats) -> int:
        logits[self._suppressed] -= SUPPRESSION
        return int(logits.argmax()) if self._greedy else self._native.sample(logits)

    def close(self) -> None:
        self._native.close()


class GumbelSampler:
    """The same distribution, drawn as the largest of logit plus Gumbel noise. Each place in the answer has its noise.

    Two models that share the noise choose alike far more often than one's draw is the other's likeliest token.
    """

    def __init__(self, vocabulary: LlamaVocabulary, sampling: Sampling, history: Sequence[int]) -> None:
        *filters, _draw = _stages(sampling, vocabulary.size)
        self._native = LlamaSampler(vocabulary, filters, _recent(history, sampling))
        self._seed = secrets.randbits(64) if sampling.seed is None else sampling.seed % 2**64
        self._place = 0
        self._suppressed = vocabulary.suppressed

    @staticmethod
    def suits(sampling: Sampling) -> bool:
        """Mirostat and XTC draw random numbers of their own."""
        return bool(sampling.temperature) and not sampling.mirostat and not sampling.xtc_probability

    def sample(self, logits: Floats) -> int:
        token, _ = self.guess(logits, 0)
        self._native.accept(token)
        self._place += 1
        return token

    def guess(self, logits: Floats, ahead: int) -> tuple[int, float]:
        logits[self._suppressed] -= SUPPRESSION
        ids, scores = self._native.candidates(logits)
        uniform = np.random.default_rng((self._place + ahead, self._seed)).random(len(logits))[ids]
        best, share = best_and_share(scores - np.log(-np.log(uniform)))
        return int(ids[best]), share

    def close(self) -> None:
        self._native.close()


def _recent(history: Sequence[int], sampling: Sampling) -> Sequence[int]:
    return history[-sampling.penalty_window :] if sampling.penalty_window else ()


def _stages(sampling: Sampling, vocabulary_size: int) -> Iterator[Stage]:
    """In llama.cpp's usual order."""
    sampling = sampling.over(LIBRARY_DEFAULTS)
    penalties = sampling.repeat_penalty or 1, sampling.frequency_penalty or 0, sampling.presence_penalty or 0
    if penalties != NO_PENALTIES:
        yield "penalties", (vocabulary_size, sampling.penalty_window, *penalties)
    if not sampling.temperature:
        yield "greedy", ()
        return
    # The library takes 32 bits, and reads all ones as "choose at random".
    seed = (secrets.randbits(32) if sampling.seed is None else sampling.seed) % 0xFFFFFFFF
    temperature = "temp", (max(sampling.temperature, 1e-4),)
    if sampling.mirostat:
        target = seed, sampling.mirostat_tau, sampling.mirostat_eta
        yield temperature
        if sampling.mirostat == 1:
            yield "mirostat", (vocabulary_size, *target, MIROSTAT_CANDIDATES)
        else:
            yield "mirostat_v2", target
        return
    yield "top_k", (sampling.top_k or 0,)
    for name, value in (("typical", sampling.typical_p), ("top_p", sampling.top_p), ("min_p", sampling.min_p)):
        if value is not None:
            yield name, (value, 1)
    if sampling.xtc_probability:
        yield "xtc", (sampling.xtc_probability, sampling.xtc_threshold, 1, seed)
    yield temperature
    yield "dist", (seed,)
