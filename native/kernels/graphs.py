"""Single operations on either library's ggml, with their tensors placed as a model's would be."""

import ctypes
from contextlib import ExitStack
from ctypes import c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType
from numpy.typing import NDArray

from native.binding import NativeError, Signature, declare
from native.layouts import layouts
from native.llama.ggml import ArenaParams

_HEADER_BYTES = 1_000_000  # for tensors' headers and graphs; their values lie in buffers
_WEIGHTS = 1  # enum ggml_backend_buffer_usage
_SIGNATURES: dict[str, Signature] = {
    "ggml_init": (c_void_p, ArenaParams),
    "ggml_free": (None, c_void_p),
    "ggml_new_tensor": (c_void_p, c_void_p, c_int, c_int, c_void_p),
    "ggml_mul_mat": (c_void_p, c_void_p, c_void_p, c_void_p),
    "ggml_flash_attn_ext": (c_void_p, *[c_void_p] * 5, c_float, c_float, c_float),
    "ggml_gelu": (c_void_p, c_void_p, c_void_p),
    "ggml_norm": (c_void_p, c_void_p, c_void_p, c_float),
    "ggml_nbytes": (c_size_t, c_void_p),
    "ggml_quantize_chunk": (c_size_t, c_int, c_void_p, c_void_p, c_int64, c_int64, c_int64, c_void_p),
    "ggml_new_graph": (c_void_p, c_void_p),
    "ggml_build_forward_expand": (None, c_void_p, c_void_p),
    "ggml_backend_cpu_init": (c_void_p,),
    "ggml_backend_cpu_buffer_type": (c_void_p,),
    "ggml_backend_cpu_set_n_threads": (None, c_void_p, c_int),
    "ggml_backend_free": (None, c_void_p),
    "ggml_backend_supports_op": (c_bool, c_void_p, c_void_p),
    "ggml_backend_alloc_ctx_tensors_from_buft": (c_void_p, c_void_p, c_void_p),
    "ggml_backend_buffer_set_usage": (None, c_void_p, c_int),
    "ggml_backend_buffer_free": (None, c_void_p),
    "ggml_backend_tensor_set": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "ggml_backend_tensor_get": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "ggml_backend_graph_compute": (c_int, c_void_p, c_void_p),
}


class Graphs(ExitStack):
    """Owns a CPU back end and the tensors made through it. Shapes are numpy's, with the fastest axis last."""

    def __init__(self, library: ctypes.CDLL, threads: int = 1) -> None:
        super().__init__()
        self.ggml = declare(library, _SIGNATURES)
        self._backend = self.ggml.ggml_backend_cpu_init()
        self.callback(self.ggml.ggml_backend_free, self._backend)
        self.ggml.ggml_backend_cpu_set_n_threads(self._backend, threads)

    def tensor(self, values: NDArray[Any]) -> int:
        """Of floats, halves or 32-bit integers."""
        kind = GGMLQuantizationType[f"{values.dtype.kind.upper()}{8 * values.itemsize}"]
        made, _ = self._allocate(kind, values.shape, self.ggml.ggml_backend_cpu_buffer_type())
        self._fill(made, np.ascontiguousarray(values))
        return made

    def quantised(self, values: NDArray[np.float32], name: str) -> NDArray[np.uint8]:
        """[rows, width] to [rows, bytes], by ggml's own quantiser."""
        kind = GGMLQuantizationType[name]
        block, block_bytes = GGML_QUANT_SIZES[kind]
        rows = np.empty((len(values), values.shape[1] // block * block_bytes), np.uint8)
        self.ggml.ggml_quantize_chunk(kind, values.ctypes.data, rows.ctypes.data, 0, *values.shape, None)
        return rows

    def weights(self, rows: NDArray[np.uint8], name: str, *, repacked: bool = False) -> int:
        """`rows` may be a stack of matrices. `repacked`: in the layout that ggml prefers on this CPU, if it has one."""
        kind = GGMLQuantizationType[name]
        block, block_bytes = GGML_QUANT_SIZES[kind]
        width = rows.shape[-1] // block_bytes * block
        column = self.tensor(np.zeros((1, width), np.float32))
        for buffer_type in [*(layouts(self.ggml) if repacked else ()), self.ggml.ggml_backend_cpu_buffer_type()]:
            made, buffer = self._allocate(kind, (*rows.shape[:-1], width), buffer_type)
            if not repacked or self._supports(self.ggml.ggml_mul_mat(self._arena(), made, column)):
                break
        self.ggml.ggml_backend_buffer_set_usage(buffer, _WEIGHTS)
        self._fill(made, rows)
        return made

    def node(self, operation: str, *arguments: object) -> int:
        """`operation` is a function of ggml whose signature is declared, without its prefix."""
        arena = self._arena()
        made: int = getattr(self.ggml, f"ggml_{operation}")(arena, *arguments)
        self._give_buffer(arena, self.ggml.ggml_backend_cpu_buffer_type())
        return made

    def graph(self, node: int) -> int:
        made: int = self.ggml.ggml_new_graph(self._arena())
        self.ggml.ggml_build_forward_expand(made, node)
        return made

    def run(self, graph: int) -> None:
        if self.ggml.ggml_backend_graph_compute(self._backend, graph):
            raise NativeError("a graph failed")

    def read(self, tensor: int) -> NDArray[np.float32]:
        """Flat."""
        values = np.empty(self.ggml.ggml_nbytes(tensor) // 4, np.float32)
        self.ggml.ggml_backend_tensor_get(tensor, values.ctypes.data, 0, values.nbytes)
        return values

    def _supports(self, node: int) -> bool:
        return bool(self.ggml.ggml_backend_supports_op(self._backend, node))

    def _arena(self) -> int:
        arena: int = self.ggml.ggml_init(ArenaParams(size=_HEADER_BYTES, no_alloc=True))
        self.callback(self.ggml.ggml_free, arena)
        return arena

    def _allocate(self, kind: int, shape: tuple[int, ...], buffer_type: int) -> tuple[int, int]:
        """A tensor, and the buffer that holds it alone."""
        arena = self._arena()
        made = self.ggml.ggml_new_tensor(arena, kind, len(shape), (c_int64 * len(shape))(*reversed(shape)))
        return made, self._give_buffer(arena, buffer_type)

    def _give_buffer(self, arena: int, buffer_type: int) -> int:
        buffer: int = self.ggml.ggml_backend_alloc_ctx_tensors_from_buft(arena, buffer_type)
        self.callback(self.ggml.ggml_backend_buffer_free, buffer)
        return buffer

    def _fill(self, tensor: int, values: NDArray[Any]) -> None:
        self.ggml.ggml_backend_tensor_set(tensor, values.ctypes.data, 0, values.nbytes)
