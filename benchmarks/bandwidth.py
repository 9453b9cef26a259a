"""The speed at which a file's weights could be read once for each token, if memory alone set the pace."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import Figures

BYTES_EACH = 400_000_000  # for each thread; far more than any CPU's cache
PASSES = 5
LIMIT = "Reading the whole file"


def bytes_per_second(threads: int) -> float:
    """The best pass of plain reading."""
    arrays = [np.ones(BYTES_EACH // 8, np.int64) for _ in range(threads)]
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(PASSES):
            began = time.perf_counter()
            list(pool.map(np.max, arrays))
            times.append(time.perf_counter() - began)
    return threads * BYTES_EACH / min(times)


def limit(weights: Path, threads: int) -> dict[str, Callable[[], Figures]]:
    """As a contender, so that it is measured in the same rounds as the servers."""

    def figures() -> Figures:
        speed = bytes_per_second(threads)
        return {"tokens/s": speed / weights.stat().st_size, "GB/s": speed / 1e9}

    return {LIMIT: figures}
