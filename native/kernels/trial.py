"""`python -m native.kernels.trial LIBRARY` checks and times the kernels against llama.cpp's own, and prints JSON.

It is a program of its own because the kernels must be loaded before llama.cpp is.
"""

import json
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from native import kernels
from native.binding import NativeError
from native.kernels.graphs import Graphs
from native.llama.ggml import ggml

WIDTH = 1024
COLUMNS = (1, 64)  # as in decoding, and in reading a prompt
HEAD_WIDTH = 64
RANK = 16
RUNS = 7
TOLERANCE = 0.05  # of the largest result; ggml rounds activations more coarsely for some formats
_random = np.random.default_rng(0)


def _normal(*shape: int) -> np.ndarray:
    return _random.standard_normal(shape, np.float32)


def _speed_up(graphs: Graphs, ours: int, theirs: int) -> float:
    """Of one node over its twin, in this thread's CPU time, since other workers may be loading. 0 if it is wrong."""
    best = {ours: math.inf, theirs: math.inf}
    built = {node: graphs.graph(node) for node in best}
    before = kernels.nodes_run()
    for _ in range(RUNS):
        for node, graph in built.items():
            kernels.fall_back(() if node == ours else kernels.WORK)
            began = time.thread_time()
            graphs.run(graph)
            best[node] = min(best[node], time.thread_time() - began)
    if kernels.nodes_run() != before + RUNS:
        raise NativeError("llama.cpp does not call them")
    expected = graphs.read(theirs)
    is_right = np.allclose(graphs.read(ours), expected, atol=TOLERANCE * np.abs(expected).max())
    return best[theirs] / best[ours] if is_right else 0


def _twins(graphs: Graphs, operation: str, *arguments: object) -> float:
    return _speed_up(graphs, graphs.node(operation, *arguments), graphs.node(operation, *arguments))


def _products(graphs: Graphs, name: str) -> Iterator[float]:
    rows = np.tile(graphs.quantised(_normal(32, WIDTH), name), (WIDTH // 32, 1))
    ours = graphs.weights(rows, name)
    theirs = graphs.weights(rows, name, repacked=True)
    for columns in COLUMNS:
        inputs = graphs.tensor(_normal(columns, WIDTH))
        yield _speed_up(graphs, graphs.node("mul_mat", ours, inputs), graphs.node("mul_mat", theirs, inputs))


def _attention(graphs: Graphs) -> Iterator[float]:
    cache = graphs.tensor(_normal(2, WIDTH, HEAD_WIDTH).astype(np.float16))
    for tokens in COLUMNS:
        queries = graphs.tensor(_normal(4, tokens, HEAD_WIDTH))
        yield _twins(graphs, "flash_attn_ext", queries, cache, cache, None, HEAD_WIDTH**-0.5, 0, 0)


def _the_rest(graphs: Graphs) -> Iterator[float]:
    """The steps that only encoders and adapters have. A product of halves is a convolution."""
    values = _normal(64, WIDTH)
    floats = graphs.tensor(values)
    halves = graphs.tensor(values.astype(np.float16))
    yield _twins(graphs, "gelu", floats)
    yield _twins(graphs, "norm", floats, 1e-5)
    yield _twins(graphs, "mul_mat", halves, halves)
    yield _twins(graphs, "mul_mat", graphs.tensor(_normal(WIDTH, RANK)), graphs.tensor(_normal(1, RANK)))


def speed_ups() -> dict[str, float]:
    """For each kind of work: times llama.cpp's speed, as the geometric mean of its cases. 0 if any is wrong."""
    kernels.allow_packing()
    with Graphs(ggml()) as graphs:
        ratios = {name: list(_products(graphs, name)) for name in kernels.FORMATS}
        ratios["attention"] = list(_attention(graphs))
        ratios["the rest"] = list(_the_rest(graphs))
    return {name: math.prod(each) ** (1 / len(each)) for name, each in ratios.items()}


if __name__ == "__main__":
    try:
        kernels.preload(Path(sys.argv[1]))
        print(json.dumps(speed_ups()))
    except NativeError as error:
        sys.exit(str(error))
