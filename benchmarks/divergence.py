"""How far a model's predictions on real prose are from those of its F16 file."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from benchmarks.harness import Figures
from benchmarks.materials import files_of, prose
from engines import Settings
from engines.models.kernels import install
from engines.types.messages import Floats
from engines.worker.logits import log_softmax
from native import kernels
from native.llama.context import ContextOptions, LlamaContext
from native.llama.model import LlamaModel

WINDOW = 512  # tokens

install(Settings().cache_dir)  # as a worker does, before a conversion can load llama.cpp


@contextmanager
def opened(name: str, threads: int, *, stock: bool = False) -> Iterator[tuple[LlamaContext, list[int]]]:
    """A context with room for one window, and the prose as its tokens. `stock` leaves all work to ggml's kernels."""
    options = ContextOptions(cells=WINDOW, slots=1, batch=WINDOW, threads=threads, flash=stock)
    # Mapped weights are repacked by ggml, as in llama-server. The others are laid out by Quartet, as in a worker.
    with closing(LlamaModel(files_of(name, "chat").weights, mmap=stock)) as model:
        if stock:
            kernels.fall_back(kernels.WORK)
        with closing(LlamaContext(model, options)) as context:
            yield context, model.vocabulary.encode(prose())


class Reference:
    """The F16 file's predictions after each token of the prose's first window."""

    def __init__(self, f16: str, threads: int) -> None:
        self._threads = threads
        self.ids, logits = self._predict(f16, stock=True)
        self._logprobs = [log_softmax(row) for row in logits]

    def judge(self, name: str, *, stock: bool = False) -> Figures:
        return self.judge_logits(self._predict(name, stock=stock)[1])

    def judge_logits(self, logits: Floats) -> Figures:
        """They are [WINDOW, vocabulary], for `ids`."""
        rows = list(zip(self._logprobs, logits, strict=True))
        return {
            "KL from F16, nats": float(np.mean([divergence(exact, log_softmax(row)) for exact, row in rows])),
            "% same top token": 100 * float(np.mean([exact.argmax() == row.argmax() for exact, row in rows])),
        }

    def _predict(self, name: str, *, stock: bool) -> tuple[list[int], Floats]:
        with opened(name, self._threads, stock=stock) as (context, tokens):
            ids = np.array(tokens[:WINDOW], np.int32)
            logits = context.decode(ids, np.zeros_like(ids), np.arange(WINDOW), np.ones_like(ids))
            return tokens[:WINDOW], logits.copy()


def divergence(exact: Floats, rough: Floats) -> float:
    """Kullback and Leibler's, in nats, between two rows of log-probabilities."""
    return float((np.exp(exact) * (exact - rough)).sum())
