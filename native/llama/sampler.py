"""llama.cpp's samplers, applied to logits held in numpy."""

import ctypes
from collections.abc import Iterable, Sequence
from typing import Any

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
        array = self._apply(logits)
        token = int(array.data[max(0, array.selected)].id)
        self.accept(token)
        return token

    def candidates(self, logits: NDArray[np.float32]) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The ids that a chain with no XTC and no final choice leaves, and their logits. Valid until the next call."""
        left = self._candidates[: self._apply(logits).size]
        return left["id"], left["logit"]

    def accept(self, token: int) -> None:
        llama().llama_sampler_accept(self._chain, token)

    def close(self) -> None:
        llama().llama_sampler_free(self._chain)

    def _apply(self, logits: NDArray[np.float32]) -> Any:
        lib = llama()
        self._candidates["id"] = self._ids
        self._candidates["logit"] = logits
        data = self._candidates.ctypes.data_as(lib.llama_token_data_p)
        array = lib.llama_token_data_array(data, len(logits), -1, False)
        lib.llama_sampler_apply(self._chain, ctypes.byref(array))
        return array
