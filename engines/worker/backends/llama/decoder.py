"""A step's entries as llama.cpp batches."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from engines.types.capabilities import Capability
from engines.types.messages import Floats, Rows, Tokens
from engines.types.sampling import DEFAULT_SAMPLING, SAMPLING_RANGES, Sampling
from engines.worker.backends.llama.sampler import ChainSampler, GumbelSampler
from engines.worker.generation.decoder import FROM_LOGITS, BatchEntry, Capacity, Sampler
from native.llama.context import LlamaContext
from native.llama.model import LlamaVocabulary


class LlamaDecoder:
    """A Decoder whose slots are the sequences of one llama.cpp context."""

    capabilities = FROM_LOGITS | {
        *map(Capability, SAMPLING_RANGES),
        Capability.EMBEDDINGS,
        Capability.ECHO,
    }

    def __init__(
        self,
        vocabulary: LlamaVocabulary,
        context: LlamaContext,
        capacity: Capacity,
        handles: ExitStack,
        *,
        has_draft: bool = False,
    ) -> None:
        self.vocabulary = vocabulary
        self.capacity = capacity
        # Plain attention reads every cell in the pool, whoever owns it, so idle ones are swapped out.
        self.swap = None if context.flash else context
        self._context = context
        self._handles = handles
        self._has_draft = has_draft
        self._adapter = 0

    def decode(self, entries: Sequence[BatchEntry], threads: int) -> list[Floats]:
        self._context.set_threads(threads)
        if (adapter := entries[0].adapter) != self._adapter:
            self._adapter = adapter
            self._context.set_adapters({adapter: 1.0} if adapter else {})
        batches = list(self._batches(entries))
        results: list[Floats] = []
        for batch in batches:
            outputs = self._decode(batch)
            if batch is not batches[-1]:  # the next call overwrites the library's buffer
                outputs = outputs.copy()
            results += np.split(outputs, np.cumsum([entry.outputs for entry in batch[:-1]], dtype=int))
        return results

    def cut(self, slot: int, position: int) -> None:
        self._context.cut(slot, position)

    def copy(self, source: int, target: int, position: int) -> None:
        self._context.copy(source, target, position)

    def sampler(self, sampling: Sampling, history: Sequence[int]) -> Sampler:
        sampling = sampling.over(DEFAULT_SAMPLING)
        kind = GumbelSampler if self._has_draft and GumbelSampler.suits(sampling) else ChainSampler
        return kind(self.vocabulary, sampling, history)

    def close(self) -> None:
        self._handles.close()

    def _batches(self, entries: Sequence[BatchEntry]) -> Iterator[list[BatchEntry]]:
        """Tokens of many sequences share a batch. Rows, and entries that want hidden states, go alone."""
        batch: list[BatchEntry] = []
        for entry in entries:
            cells = sum(len(each.span) for each in (*batch, entry))
            if batch and not (_can_share(batch[0]) and _can_share(entry) and cells <= self.capacity.batch):
                yield batch
                batch = []
            batch.append(entry)
        yield batch

    def _decode(self, batch: list[BatchEntry]) -> Floats:
        slots = [entry.slot for entry in batch for _ in range(len(entry.span))]
        positions = [entry.position + index for entry in batch for index in range(len(entry.span))]
        wanted = [index >= len(entry.span) - entry.outputs for entry in batch for index in range(len(entry.span))]
        first = batch[0]
        shortlist = any(wanted) and all(entry.shortlist for entry in batch if entry.outputs)
        if isinstance(rows := first.span, Rows):
            places = positions if rows.positions is None else rows.positions + first.position
            return self._context.decode(rows.values, slots, places, wanted, causal=rows.causal, shortlist=shortlist)
        ids = np.array([id_ for entry in batch if isinstance(entry.span, Tokens) for id_ in entry.span.ids], np.int32)
        return self._context.decode(ids, slots, positions, wanted, hidden=first.hidden, shortlist=shortlist)


def _can_share(entry: BatchEntry) -> bool:
    return isinstance(entry.span, Tokens) and not entry.hidden
