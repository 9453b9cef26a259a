"""A step's entries as runs of the graph, one for each sequence."""

from collections.abc import Sequence
from dataclasses import dataclass

from engines.types.capabilities import Capability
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
    all_logits: bool  # False: only those of a run's last token come out


class OnnxDecoder:
    """A Decoder with a cache of its own for each slot."""

    swap = None

    def __init__(self, model: OnnxModel, vocabulary: Vocabulary, capacity: Capacity, defaults: Sampling) -> None:
        self.vocabulary = vocabulary
        self.capacity = capacity
        self.capabilities = NumpySampler.capabilities | FROM_LOGITS
        if model.all_logits:
            self.capabilities |= {Capability.ECHO}
        self._model = model
        self._defaults = defaults
        self._answer_mark = vocabulary.control_tokens.get("<sop>")
        self._caches: dict[int, OnnxCache] = {}
        self._prefixes: dict[int, int] = {}  # by slot: the tokens before ChatGLM's <sop>

    def decode(self, entries: Sequence[BatchEntry], threads: int) -> list[Floats]:
        """ONNX Runtime fixes its threads when a session opens, so `threads` has no effect."""
        return [self._decode(entry) for entry in entries]

    def cut(self, slot: int, position: int) -> None:
        if position:
            self._caches[slot].length = position
        else:
            del self._caches[slot]

    def copy(self, source: int, target: int, position: int) -> None:
        self._caches[target] = self._caches[source].prefix(position)

    def sampler(self, sampling: Sampling, history: Sequence[int]) -> NumpySampler:
        return NumpySampler(sampling.over(self._defaults), history)

    def close(self) -> None:
        self._caches.clear()
        self._model.session.close()

    def _decode(self, entry: BatchEntry) -> Floats:
        assert isinstance(entry.span, Tokens)
        model = self._model
        slot = entry.slot
        ids = entry.span.ids
        if not entry.position:
            self._caches[slot] = OnnxCache(model.session, model.layout)
            self._prefixes[slot] = ids.index(self._answer_mark) if self._answer_mark in ids else len(ids)
        feeds = model.graph.feeds(ids, entry.position, self._prefixes.get(slot, 0), entry.outputs)
        # The table of embeddings is often padded beyond the last token.
        return self._caches[slot].run(feeds, len(ids), entry.outputs)[:, : self.vocabulary.size]
