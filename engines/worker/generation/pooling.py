"""A text's vector, from a model that generates."""

from collections.abc import Iterable

import numpy as np

from engines.types.messages import Floats, Span
from engines.worker.generation.batcher import Task
from engines.worker.generation.prefix_cache import Author
from engines.worker.generation.sequence import Outputs, Sequence


class Pooling(Task):
    """The mean of a text's final hidden states."""

    def __init__(self, spans: Iterable[Span], author: Author) -> None:
        super().__init__(Sequence(spans, author, Outputs.HIDDEN_STATES))
        self._sums: list[Floats] = []  # [width], one for each step

    def consume(self, outputs: Floats) -> None:
        self._sums.append(outputs.sum(axis=0))
        self.done = len(outputs) == self.sequence.pending

    def restart(self) -> None:
        self._sums.clear()

    def vector(self) -> Floats:
        """[width], of unit length."""
        total: Floats = np.sum(self._sums, axis=0)
        return total / np.float32(np.linalg.norm(total) or 1)
