"""The token table: the rows that tokens stand for, and the tokens that rows are near."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engines.protocol.runner import JobSteps
from engines.types.events import Neighbours, TableScale
from engines.types.messages import Floats, Rows
from engines.worker.generation.decoder import Vocabulary

BLOCK = 4096  # tokens dequantised in one turn, so that memory stays small and other streams keep flowing
SAMPLE = 2048  # tokens from which the norms are estimated


class TokenTable:
    def __init__(self, vocabulary: Vocabulary, read: Callable[[NDArray[np.intp]], Floats]) -> None:
        self._vocabulary = vocabulary
        self._read = read

    def rows(self, ids: Sequence[int]) -> Floats:
        return self._read(np.asarray(ids, np.intp))

    @cached_property
    def scale(self) -> TableScale:
        rows = self._read(np.linspace(0, self._vocabulary.size - 1, SAMPLE).astype(np.intp))
        low, median, high = np.percentile(np.linalg.norm(rows, axis=1), [1, 50, 99]).tolist()
        return TableScale(rows.shape[1], low, median, high)

    def survey(self, rows: Rows | None, count: int) -> JobSteps:
        yield self.scale
        if rows is None:
            return
        queries = _unit(rows.values)
        scores, ids = np.empty((len(rows), 0), np.float32), np.empty((len(rows), 0), np.intp)  # the best so far
        for start in range(0, self._vocabulary.size, BLOCK):
            block = np.arange(start, min(start + BLOCK, self._vocabulary.size))
            scores = np.hstack([scores, queries @ _unit(self._read(block)).T])
            ids = np.hstack([ids, np.broadcast_to(block, (len(rows), len(block)))])
            best = np.argpartition(-scores, count, axis=1)[:, :count]
            scores, ids = np.take_along_axis(scores, best, 1), np.take_along_axis(ids, best, 1)
            yield None
        yield Neighbours(tuple(map(self._ranked, ids.tolist(), scores.tolist())))

    def _ranked(self, ids: list[int], scores: list[float]) -> tuple[tuple[int, str, float], ...]:
        texts = (self._vocabulary.piece(token, special=True).decode(errors="replace") for token in ids)
        return tuple(sorted(zip(ids, texts, scores, strict=True), key=lambda entry: -entry[2]))


def _unit(rows: Floats) -> Floats:
    norms = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(norms, 1e-30), np.float32)
