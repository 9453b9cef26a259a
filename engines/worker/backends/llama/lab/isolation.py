"""A context that holds one sequence at a time.

Alone in the KV pool, and read in chunks of one size, a sequence gives the same bits whatever else is running.
Adapters act on a whole context, so this is also where they can be one request's own.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from engines.types.adaptation import Lora, Steering
from engines.types.messages import Floats, Span, Tokens
from engines.types.sampling import Sampling
from engines.worker.backends.llama.decoder import LlamaDecoder
from engines.worker.backends.llama.lab.architectures import TapPoints
from engines.worker.generation.decoder import BatchEntry, Sampler
from native.llama.context import LlamaContext
from native.llama.taps import Taps, Watcher


@dataclass(eq=False)
class PrivateCells:
    """One sequence's KV cells."""

    saved: Any = None  # while another sequence has the context


class IsolatedContext:
    """Swaps the cells of whichever sequence is to be evaluated into the only slot."""

    def __init__(
        self,
        decoder: LlamaDecoder,
        context: LlamaContext,
        taps: Taps,
        points: TapPoints | None,
        adapters: Mapping[str, int],
    ) -> None:
        self.points = points  # None: this architecture cannot be watched
        self.decoder = decoder
        self._context = context
        self._taps = taps
        self._adapters = adapters  # handles, by name
        self._resident: PrivateCells | None = None

    def decode(
        self,
        cells: PrivateCells,
        entry: BatchEntry,
        threads: int,
        watchers: Mapping[str, Watcher],
        loras: Sequence[Lora] = (),
    ) -> Floats:
        self._bring_in(cells)
        self._context.set_adapters({self._adapters[lora.name]: lora.scale for lora in loras})
        entry = replace(entry, slot=0, span=self._watched_input(entry.span, watchers))
        with self._taps.watching(watchers):
            [outputs] = self.decoder.decode([entry], threads)
        return outputs.copy()

    def cut(self, cells: PrivateCells, position: int) -> None:
        self._bring_in(cells)
        self._context.cut(0, position)

    def copy(self, cells: PrivateCells) -> PrivateCells:
        return PrivateCells(self._context.save(0) if cells is self._resident else cells.saved)

    def forget(self, cells: PrivateCells) -> None:
        if cells is self._resident:
            self._resident = None

    def _watched_input(self, span: Span, watchers: Mapping[str, Watcher]) -> Span:
        """Where the graph has no node for the input, its watcher is shown the rows themselves."""
        points = self.points
        if isinstance(span, Tokens) or not points or points.input_is_computed or points.input not in watchers:
            return span
        changed = watchers[points.input](span.values.copy())
        return span if changed is None else replace(span, values=changed)

    def _bring_in(self, cells: PrivateCells) -> None:
        if cells is self._resident:
            return
        if self._resident:
            self._resident.saved = self._context.save(0)
        self._context.clear()
        if cells.saved is not None:
            self._context.swap_in(0, cells.saved)
        cells.saved = None
        self._resident = cells


class AdaptedDecoder:
    """A Decoder for one choice of steering and adapters. Its slots are its own, so no other can reuse their cells."""

    swap = None

    def __init__(self, context: IsolatedContext, sampling: Sampling) -> None:
        self.vocabulary = context.decoder.vocabulary
        self.capacity = context.decoder.capacity
        self.capabilities = context.decoder.capabilities
        self._context = context
        self._loras = sampling.lora
        self._watchers = _steering_watchers(sampling.steering, context.points) if context.points else {}
        self._slots: defaultdict[int, PrivateCells] = defaultdict(PrivateCells)

    def decode(self, entries: Sequence[BatchEntry], threads: int) -> list[Floats]:
        decode = self._context.decode
        return [decode(self._slots[entry.slot], entry, threads, self._watchers, self._loras) for entry in entries]

    def cut(self, slot: int, position: int) -> None:
        if position:
            self._context.cut(self._slots[slot], position)
        else:
            self._context.forget(self._slots.pop(slot))

    def copy(self, source: int, target: int, position: int) -> None:
        self._slots[target] = self._context.copy(self._slots[source])
        self.cut(target, position)

    def sampler(self, sampling: Sampling, history: Sequence[int]) -> Sampler:
        return self._context.decoder.sampler(sampling, history)

    def close(self) -> None:
        for cells in self._slots.values():
            self._context.forget(cells)


def _steering_watchers(steering: Sequence[Steering], points: TapPoints) -> dict[str, Watcher]:
    totals: dict[int, Floats] = {}
    for each in steering:
        totals[each.layer] = totals.get(each.layer, 0) + np.float32(each.scale) * np.array(each.vector, np.float32)
    return {points.state(layer): partial(np.add, total) for layer, total in totals.items()}
