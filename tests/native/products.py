"""`python -m tests.native.products OUT.npz [CACHE]` saves matrix products made by both ggmls in one process.

With a cache folder, Quartet's kernels are loaded first.
"""

import ctypes
import itertools
import sys
from ctypes import c_bool, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from engines.models.kernels import built
from native.kernels import preload
from native.llama.library import llama
from native.signatures import declare
from native.whisper.library import whisper

F32, F16, Q8_0 = 0, 1, 8
BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", 32)])


class Arena(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


SIGNATURES = {
    "ggml_init": (c_void_p, Arena),
    "ggml_free": (None, c_void_p),
    "ggml_new_tensor_3d": (c_void_p, c_void_p, c_int, c_int64, c_int64, c_int64),
    "ggml_get_data": (c_void_p, c_void_p),
    "ggml_permute": (c_void_p, c_void_p, c_void_p, c_int, c_int, c_int, c_int),
    "ggml_mul_mat": (c_void_p, c_void_p, c_void_p, c_void_p),
    "ggml_new_graph": (c_void_p, c_void_p),
    "ggml_build_forward_expand": (None, c_void_p, c_void_p),
    "ggml_graph_compute_with_ctx": (c_int, c_void_p, c_void_p, c_int),
}


def product(ggml, left, right, threads):
    """Both are [rows, heads, values], as a KV cache is. The result is [heads, right's rows, left's rows]."""
    context = ggml.ggml_init(Arena(64_000_000))

    def tensor(array):
        kind, values = {BLOCK: (Q8_0, 32), np.dtype("f2"): (F16, 1), np.dtype("f4"): (F32, 1)}[array.dtype]
        made = ggml.ggml_new_tensor_3d(context, kind, array.shape[2] * values, array.shape[1], array.shape[0])
        ctypes.memmove(ggml.ggml_get_data(made), array.ctypes.data, array.nbytes)
        return ggml.ggml_permute(context, made, 0, 2, 1, 3)

    result, graph = ggml.ggml_mul_mat(context, tensor(left), tensor(right)), ggml.ggml_new_graph(context)
    ggml.ggml_build_forward_expand(graph, result)
    assert ggml.ggml_graph_compute_with_ctx(context, graph, threads) == 0
    shape = right.shape[1], len(right), len(left)
    values = np.frombuffer(ctypes.string_at(ggml.ggml_get_data(result), 4 * int(np.prod(shape))), "f4")
    ggml.ggml_free(context)
    return values.reshape(shape)


def cases():
    """Heights that leave rows over or threads idle, every tile of columns, and more columns than are cached."""
    random = np.random.default_rng(0)
    for height, width, columns in itertools.product((7, 8, 13, 67), (32, 960, 8192), (1, 2, 3, 4, 5, 38)):
        weights = np.zeros((height, 1, width // 32), BLOCK)
        weights["scale"] = random.normal(0, 0.01, weights.shape)
        weights["values"] = random.integers(-128, 128, (*weights.shape, 32))
        yield f"q8 {height} {width} {columns}", weights, random.standard_normal((columns, 1, width), "f4")
    for cells, width, sharing, tokens in itertools.product((16, 40, 256), (12, 64, 80), (1, 3, 4), (1, 2, 7)):
        cache = random.normal(0, 1, (cells, 2, width)).astype("f2")
        # Rounded, since some releases of ggml round them.
        queries = random.normal(0, 1, (tokens, 2 * sharing, width)).astype("f2").astype("f4")
        yield f"attention {cells} {width} {sharing} {tokens}", cache, queries


if __name__ == "__main__":
    if sys.argv[2:]:
        preload(built(Path(sys.argv[2])))
    libraries = {"llama": declare(llama()._lib, SIGNATURES), "whisper": declare(whisper(), SIGNATURES)}
    results = {
        f"{library} {name} {threads}": product(ggml, left, right, threads)
        for name, left, right in cases()
        for library, ggml in libraries.items()
        for threads in (1, 3)
    }
    np.savez(sys.argv[1], **results)
