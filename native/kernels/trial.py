"""`python -m native.kernels.trial LIBRARY` times the kernels against llama.cpp's own, and prints the result as JSON.

It is a program of its own because the kernels must be loaded before llama.cpp is.
"""

import json
import math
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from native import kernels
from native.binding import NativeError
from native.kernels.graphs import Graphs
from native.llama.ggml import ggml

WIDTH = 1024
COLUMNS = (1, 64)  # as in decoding, and in reading a prompt
HEAD_WIDTH = 64
RUNS = 7
TOLERANCE = 0.05  # of the largest result; ggml rounds activations more coarsely for some formats
_random = np.random.default_rng(0)


def _normal(*shape: int) -> np.ndarray:
    return _random.standard_normal(shape, np.float32)


def _speed_up(graphs: Graphs, ours: int, theirs: int) -> float:
    """Of one node over its twin, in this thread's CPU time, since other workers may be loading."""
    best = {ours: math.inf, theirs: math.inf}
    built = {node: graphs.graph(node) for node in best}
    before = kernels.nodes_run()
    for _ in range(RUNS):
        for node, graph in built.items():
            kernels.cede(() if node == ours else kernels.WORK)
            began = time.thread_time()
            graphs.run(graph)
            best[node] = min(best[node], time.thread_time() - began)
    if kernels.nodes_run() != before + RUNS:
        raise NativeError("llama.cpp does not call them")
    expected = graphs.read(theirs)
    if not np.allclose(graphs.read(ours), expected, atol=TOLERANCE * np.abs(expected).max()):
        raise NativeError("their results differ from llama.cpp's")
    return best[theirs] / best[ours]


def _products(graphs: Graphs, name: str) -> Iterable[float]:
    rows = np.tile(graphs.quantised(_normal(32, WIDTH), name), (WIDTH // 32, 1))
    ours = graphs.weights(rows, name)
    theirs = graphs.weights(rows, name, repacked=True)
    for columns in COLUMNS:
        inputs = graphs.tensor(_normal(columns, WIDTH))
        yield _speed_up(graphs, graphs.node("mul_mat", ours, inputs), graphs.node("mul_mat", theirs, inputs))


def _attention(graphs: Graphs) -> Iterable[float]:
    cache = graphs.tensor(_normal(2, WIDTH, HEAD_WIDTH).astype(np.float16))
    for tokens in COLUMNS:
        arguments = (graphs.tensor(_normal(4, tokens, HEAD_WIDTH)), cache, cache, None, HEAD_WIDTH**-0.5, 0, 0)
        yield _speed_up(graphs, graphs.node("flash_attn_ext", *arguments), graphs.node("flash_attn_ext", *arguments))


def speed_ups() -> dict[str, float]:
    """For each format and for attention: times llama.cpp's speed, as the geometric mean of decoding and reading."""
    kernels.allow_packing()
    with Graphs(ggml()) as graphs:
        ratios = {name: list(_products(graphs, name)) for name in kernels.FORMATS}
        ratios["attention"] = list(_attention(graphs))
    return {name: math.prod(each) ** (1 / len(each)) for name, each in ratios.items()}


if __name__ == "__main__":
    try:
        kernels.preload(Path(sys.argv[1]))
        print(json.dumps(speed_ups()))
    except NativeError as error:
        sys.exit(str(error))
