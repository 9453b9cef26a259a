"""llama.cpp's samplers, applied to logits held in numpy."""

import ctypes
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from native.llama.library import llama
from native.llama.model import LlamaVocabulary

Stage = tuple[str, tuple[object, ...]]  # what follows `llama_sampler_init_`, and the arguments


class LlamaSampler:
    """Owns a chain of samplers."""

    def __init__(self, vocabulary: LlamaVocabulary, stages: Sequence[Stage], history: Iterable[int]) -> None:
        lib = llama()
        self._chain = lib.llama_sampler_chain_init(lib.llama_sampler_chain_default_params())
        for name, arguments in stages:
            lib.llama_sampler_chain_add(self._chain, getattr(lib, f"llama_sampler_init_{name}")(*arguments))
        for token in history:
            lib.llama_sampler_accept(self._chain, token)
        self._ids = np.arange(vocabulary.size, dtype=np.int32)
        self._candidates = np.zeros(vocabulary.size, np.dtype(lib.llama_token_data))

    def sample(self, logits: NDArray[np.float32]) -> int:
        """Choose a token and remember it."""
        lib = llama()
        self._candidates["id"] = self._ids
        self._candidates["logit"] = logits
        data = self._candidates.ctypes.data_as(lib.llama_token_data_p)
        array = lib.llama_token_data_array(data, len(logits), -1, False)
        lib.llama_sampler_apply(self._chain, ctypes.byref(array))
        token = int(array.data[max(0, array.selected)].id)
        lib.llama_sampler_accept(self._chain, token)
        return token

    def close(self) -> None:
        llama().llama_sampler_free(self._chain)
