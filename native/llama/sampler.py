"""llama.cpp's samplers, applied to logits held in numpy."""

import ctypes
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from native.errors import NativeError
from native.llama.library import failure, llama
from native.llama.model import LlamaVocabulary

Stage = tuple[str, tuple[object, ...]]  # what follows `llama_sampler_init_`, and the arguments


class LlamaSampler:
    """Owns a chain of samplers, and a grammar's."""

    def __init__(
        self, vocabulary: LlamaVocabulary, stages: Sequence[Stage], grammar: str | None, history: Iterable[int]
    ) -> None:
        lib = llama()
        self._grammar = grammar and lib.llama_sampler_init_grammar(vocabulary.handle, grammar.encode(), b"root")
        if grammar and not self._grammar:
            raise failure("cannot parse the grammar")
        self._chain = lib.llama_sampler_chain_init(lib.llama_sampler_chain_default_params())
        for name, arguments in stages:
            lib.llama_sampler_chain_add(self._chain, getattr(lib, f"llama_sampler_init_{name}")(*arguments))
        for token in history:
            lib.llama_sampler_accept(self._chain, token)
        self._ids = np.arange(vocabulary.size, dtype=np.int32)
        self._candidates = np.zeros(vocabulary.size, np.dtype(lib.llama_token_data))

    def sample(self, logits: NDArray[np.float32], among: NDArray[np.intp] | None = None) -> int:
        """Choose a token and remember it. `among` names the only tokens that the stages could choose."""
        token = self._choose(logits, self._ids if among is None else among, self._chain)
        # Testing the whole vocabulary against a grammar takes many times longer than testing the one choice.
        if self._grammar and not self._allows(token, logits):
            token = self._choose(logits, self._ids, self._grammar, self._chain)
            if not self._allows(token, logits):  # accepting it would abort
                raise NativeError("the grammar allows no token here")
        for sampler in filter(None, (self._grammar, self._chain)):
            llama().llama_sampler_accept(sampler, token)
        return token

    def close(self) -> None:
        for sampler in filter(None, (self._grammar, self._chain)):
            llama().llama_sampler_free(sampler)

    def _allows(self, token: int, logits: NDArray[np.float32]) -> bool:
        self._choose(logits, np.array([token]), self._grammar)
        return bool(np.isfinite(self._candidates["logit"][0]))

    def _choose(self, logits: NDArray[np.float32], ids: NDArray[np.integer], *samplers: object) -> int:
        lib = llama()
        candidates = self._candidates[: len(ids)]
        candidates["id"] = ids
        candidates["logit"] = logits if ids is self._ids else logits[ids]
        array = lib.llama_token_data_array(candidates.ctypes.data_as(lib.llama_token_data_p), len(ids), -1, False)
        for sampler in samplers:
            lib.llama_sampler_apply(sampler, ctypes.byref(array))
        return int(array.data[max(0, array.selected)].id)
