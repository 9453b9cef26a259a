"""A step's pieces as llama.cpp batches, and a Sampling as a chain of its samplers."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from engines.types.capabilities import Capability
from engines.types.errors import BadInput
from engines.types.messages import Floats, Rows, Tokens
from engines.types.sampling import DEFAULT_SAMPLING, SAMPLING_RANGES, Sampling
from engines.worker.backends.llama.kv_swap import KvSwap
from engines.worker.generation.decoder import FROM_LOGITS, BatchEntry, Capacity
from native.errors import NativeError
from native.llama.context import LlamaContext
from native.llama.model import LlamaVocabulary
from native.llama.sampler import LlamaSampler, Stage


class LlamaDecoder:
    """A Decoder whose slots are the sequences of one llama.cpp context."""

    capabilities = FROM_LOGITS | {*map(Capability, SAMPLING_RANGES), Capability.GRAMMAR, Capability.EMBEDDINGS}

    def __init__(
        self, vocabulary: LlamaVocabulary, context: LlamaContext, capacity: Capacity, handles: ExitStack
    ) -> None:
        self.vocabulary, self.capacity = vocabulary, capacity
        self._context, self._handles = context, handles
        self._swap = None if context.flash else KvSwap(context)

    def decode(self, pieces: Sequence[BatchEntry], threads: int) -> list[Floats]:
        self._context.set_threads(threads)
        if self._swap:
            self._swap.keep_only([piece.slot for piece in pieces])
        batches = list(self._batches(pieces))
        results: list[Floats] = []
        for batch in batches:
            outputs = self._decode(batch)
            if batch is not batches[-1]:  # the next call overwrites the library's buffer
                outputs = outputs.copy()
            results += np.split(outputs, np.cumsum([piece.outputs for piece in batch[:-1]], dtype=int))
        return results

    def cut(self, slot: int, position: int) -> None:
        (self._swap or self._context).cut(slot, position)

    def copy(self, source: int, target: int, position: int) -> None:
        (self._swap or self._context).copy(source, target, position)

    def rest(self) -> None:
        if self._swap:
            self._swap.keep_only([])

    def sampler(self, sampling: Sampling, history: Sequence[int]) -> "_Sampler":
        return _Sampler(self.vocabulary, sampling.over(DEFAULT_SAMPLING), history)

    def close(self) -> None:
        self._handles.close()

    def _batches(self, pieces: Sequence[BatchEntry]) -> Iterator[list[BatchEntry]]:
        """Tokens of many sequences share a batch. Rows, and pieces that want hidden states, go alone."""
        batch: list[BatchEntry] = []
        for piece in pieces:
            shared = all(isinstance(each.span, Tokens) and not each.hidden for each in (*batch[:1], piece))
            if batch and not (shared and sum(len(each.span) for each in (*batch, piece)) <= self.capacity.batch):
                yield batch
                batch = []
            batch.append(piece)
        yield batch

    def _decode(self, batch: list[BatchEntry]) -> Floats:
        slots = [piece.slot for piece in batch for _ in range(len(piece.span))]
        positions = [piece.position + index for piece in batch for index in range(len(piece.span))]
        wanted = [index >= len(piece.span) - piece.outputs for piece in batch for index in range(len(piece.span))]
        first = batch[0]
        if isinstance(rows := first.span, Rows):
            places = positions if rows.positions is None else rows.positions + first.position
            return self._context.decode(rows.values, slots, places, wanted, causal=rows.causal)
        ids = [token for piece in batch if isinstance(piece.span, Tokens) for token in piece.span.ids]
        return self._context.decode(np.array(ids, np.int32), slots, positions, wanted, hidden=first.hidden)


class _Sampler:
    def __init__(self, vocabulary: LlamaVocabulary, sampling: Sampling, history: Sequence[int]) -> None:
        window = sampling.penalty_window
        penalties = sampling.repeat_penalty or 1, sampling.frequency_penalty or 0, sampling.presence_penalty or 0
        stages = list(_stages(sampling, vocabulary.size))
        self._greedy = stages[0][0] == "greedy" and penalties == (1, 0, 0)
        if penalties != (1, 0, 0):
            stages.insert(0, ("penalties", (vocabulary.size, window, *penalties)))
        try:
            self._native = LlamaSampler(vocabulary, stages, sampling.grammar, history[-window:] if window else ())
        except NativeError:
            raise BadInput("The grammar is not valid GBNF. It needs a rule named root and no left recursion.") from None

    def sample(self, logits: Floats) -> int:
        try:
            return self._native.sample(logits, np.array([logits.argmax()]) if self._greedy else None)
        except NativeError:
            raise BadInput("The grammar allows no token of this model's vocabulary here.") from None

    def close(self) -> None:
        self._native.close()


def _stages(sampling: Sampling, vocabulary_size: int) -> Iterator[Stage]:
    """In llama.cpp's usual order."""
    # The library takes 32 bits, and reads all ones as "choose at random".
    seed = (secrets.randbits(32) if sampling.seed is None else sampling.seed) % 0xFFFFFFFF
    if not sampling.temperature:
        yield "greedy", ()
        return
    temperature = "temp", (max(sampling.temperature, 1e-4),)
    if sampling.mirostat:
        target = seed, sampling.mirostat_tau or 5.0, sampling.mirostat_eta or 0.1
        yield temperature
        yield ("mirostat", (vocabulary_size, *target, 100)) if sampling.mirostat == 1 else ("mirostat_v2", target)
        return
    yield "top_k", (sampling.top_k or 0,)
    for name, value in (("typical", sampling.typical_p), ("top_p", sampling.top_p), ("min_p", sampling.min_p)):
        if value is not None:
            yield name, (value, 1)
    if sampling.xtc_probability:
        threshold = 0.1 if sampling.xtc_threshold is None else sampling.xtc_threshold
        yield "xtc", (sampling.xtc_probability, threshold, 1, seed)
    yield temperature
    yield "dist", (seed,)
