"""A model's output head on its own, on ggml's products."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from native.binding import NativeError
from native.llama.ggml import F32, ArenaParams, ggml
from native.llama.gguf_index import StoredTensor

MAX_STATES = 64  # in one call
_GRAPH_BYTES = 4_000_000  # for the tensors' headers, the graph and the product's scratch space


class OutputHead:
    """Owns a copy of the head's weights, in the type that they are stored in."""

    def __init__(self, weights: StoredTensor, width: int, vocabulary_size: int) -> None:
        self._width = width
        self._vocabulary_size = vocabulary_size
        self._arena = ggml().ggml_init(ArenaParams(size=weights.data.nbytes + _GRAPH_BYTES))
        self._weights = ggml().ggml_new_tensor_2d(self._arena, weights.ggml_type, width, vocabulary_size)
        ctypes.memmove(ggml().ggml_get_data(self._weights), weights.data.ctypes.data, weights.data.nbytes)
        # Kept between calls, since fresh pages would cost a tenth of the time.
        floats = MAX_STATES * (vocabulary_size + 2 * width) + 64 * vocabulary_size
        self._scratch = np.empty(4 * floats + _GRAPH_BYTES, np.uint8)

    def probabilities(self, states: NDArray[np.float32], threads: int, *, soft_cap: float = 0) -> NDArray[np.float32]:
        """[states, width] to [states, vocabulary], valid until the next call. Logits are held within any `soft_cap`."""
        library = ggml()
        states = np.ascontiguousarray(states, np.float32)
        if len(states) > MAX_STATES or states.shape[1] != self._width:  # ggml would abort
            raise ValueError(f"states of the shape {states.shape}")
        arena = library.ggml_init(ArenaParams(size=self._scratch.nbytes, buffer=self._scratch.ctypes.data))
        try:
            inputs = library.ggml_new_tensor_2d(arena, F32, self._width, len(states))
            ctypes.memmove(library.ggml_get_data(inputs), states.ctypes.data, states.nbytes)
            logits = library.ggml_mul_mat(arena, self._weights, inputs)
            if soft_cap:
                bounded = library.ggml_tanh_inplace(arena, library.ggml_scale_inplace(arena, logits, 1 / soft_cap))
                logits = library.ggml_scale_inplace(arena, bounded, soft_cap)
            result = library.ggml_soft_max_inplace(arena, logits)
            graph = library.ggml_new_graph(arena)
            library.ggml_build_forward_expand(graph, result)
            if library.ggml_graph_compute_with_ctx(arena, graph, threads):
                raise NativeError("the output head failed")
            values = ctypes.cast(library.ggml_get_data(result), ctypes.POINTER(ctypes.c_float))
            return np.ctypeslib.as_array(values, (len(states), self._vocabulary_size))
        finally:
            library.ggml_free(arena)

    def close(self) -> None:
        ggml().ggml_free(self._arena)
