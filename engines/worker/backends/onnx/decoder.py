"""A step's pieces as runs of the graph, one for each sequence."""

from collections.abc import Sequence
from dataclasses import dataclass

from engines.types.messages import Floats, Tokens
from engines.types.sampling import Sampling
from engines.worker.backends.onnx.graph import Graph
from engines.worker.generation.decoder import FROM_LOGITS, BatchEntry, Capacity, Vocabulary
from engines.worker.generation.output.numpy_sampler import NumpySampler
from native.onnx import CacheLayout, OnnxCache, OnnxSession


@dataclass(frozen=True)
class OnnxModel:
    session: OnnxSession
    graph: Graph
    layout: CacheLayout


class OnnxDecoder:
    """A Decoder with a cache of its own for each slot."""

    capabilities = NumpySampler.capabilities | FROM_LOGITS

    def __init__(self, model: OnnxModel, vocabulary: Vocabulary, capacity: Capacity, defaults: Sampling) -> None:
        self.vocabulary, self.capacity = vocabulary, capacity
        self._model, self._defaults = model, defaults
        self._answer_mark = vocabulary.control_tokens.get("<sop>")
        self._caches: dict[int, OnnxCache] = {}
        self._prefixes: dict[int, int] = {}  # by slot: the tokens before ChatGLM's <sop>

    def decode(self, pieces: Sequence[BatchEntry], threads: int) -> list[Floats]:
        """ONNX Runtime fixes its threads when a session opens, so `threads` has no effect."""
        return [self._decode(piece) for piece in pieces]

    def cut(self, slot: int, position: int) -> None:
        if position:
            self._caches[slot].length = position
        else:
            del self._caches[slot]

    def copy(self, source: int, target: int, position: int) -> None:
        self._caches[target] = self._caches[source].prefix(position)

    def rest(self) -> None:
        pass

    def sampler(self, sampling: Sampling, history: Sequence[int]) -> NumpySampler:
        return NumpySampler(sampling.over(self._defaults), history)

    def close(self) -> None:
        self._caches.clear()
        self._model.session.close()

    def _decode(self, piece: BatchEntry) -> Floats:
        assert isinstance(piece.span, Tokens)
        model, slot, ids = self._model, piece.slot, piece.span.ids
        if not piece.position:
            self._caches[slot] = OnnxCache(model.session, model.layout)
            self._prefixes[slot] = ids.index(self._answer_mark) if self._answer_mark in ids else len(ids)
        feeds = model.graph.feeds(ids, piece.position, self._prefixes.get(slot, 0))
        # The table of embeddings is often padded beyond the last token.
        return self._caches[slot].run(feeds, len(ids), piece.outputs)[:, : self.vocabulary.size]
