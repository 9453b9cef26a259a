"""A Sampling as a chain of llama.cpp's samplers."""

import secrets
from collections.abc import Iterator, Sequence

from engines.types.messages import Floats
from engines.types.sampling import Sampling
from native.llama.model import LlamaVocabulary
from native.llama.sampler import LlamaSampler, Stage

# llama.cpp's own values, for the fields that are left out.
LIBRARY_DEFAULTS = Sampling(mirostat_tau=5.0, mirostat_eta=0.1, xtc_threshold=0.1)
MIROSTAT_CANDIDATES = 100
NO_PENALTIES = (1, 0, 0)


class ChainSampler:
    """One answer's sampler."""

    def __init__(self, vocabulary: LlamaVocabulary, sampling: Sampling, history: Sequence[int]) -> None:
        window = sampling.penalty_window
        penalties = sampling.repeat_penalty or 1, sampling.frequency_penalty or 0, sampling.presence_penalty or 0
        stages = list(_stages(sampling.over(LIBRARY_DEFAULTS), vocabulary.size))
        if penalties != NO_PENALTIES:
            stages.insert(0, ("penalties", (vocabulary.size, window, *penalties)))
        self._greedy = stages == [("greedy", ())]
        self._native = LlamaSampler(vocabulary, stages, history[-window:] if window else ())

    def sample(self, logits: Floats) -> int:
        return int(logits.argmax()) if self._greedy else self._native.sample(logits)

    def close(self) -> None:
        self._native.close()


def _stages(sampling: Sampling, vocabulary_size: int) -> Iterator[Stage]:
    """In llama.cpp's usual order."""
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
