"""A context that holds one sequence at a time.

Alone in the KV pool, and read in chunks of one size, a sequence gives the same bits whatever else is running.
Adapters act on a whole context, so this is also where they can be one request's own.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from engines.types.adaptation import Lora
from engines.types.messages import Floats, Rows, Tokens
from engines.types.sampling import Sampling
from engines.worker.backends.llama.decoder import LlamaDecoder
from engines.worker.backends.llama.lab.architectures import TapPoints
from engines.worker.backends.llama.lab.edits import Edit, Places, TensorEdit
from engines.worker.generation.decoder import BatchEntry, Sampler
from native.llama.context import LlamaContext
from native.llama.taps import Taps


@dataclass(eq=False)
class PrivateCells:
    """One sequence's KV cells."""

    saved: Any = None  # while another sequence has the context


class IsolatedContext:
    """Swaps the cells of whichever sequence is to be evaluated into slot 0. The other slots are for its branches."""

    def __init__(
        self,
        decoder: LlamaDecoder,
        context: LlamaContext,
        taps: Taps,
        points: TapPoints | None,
        adapters: Mapping[str, int],
        branches: int,
    ) -> None:
        self.branches = branches  # the most in one step
        self._points = points  # None: this architecture cannot be watched
        self.decoder = decoder
        self._context = context
        self._taps = taps
        self._adapters = adapters  # handles, by name
        self._resident: PrivateCells | None = None

    def decode(
        self, cells: PrivateCells, entry: BatchEntry, threads: int, edits: Sequence[Edit], last: str = ""
    ) -> Floats:
        """With `last`, the work ends at that point, and the logits mean nothing."""
        self._bring_in(cells)
        return self._evaluate([replace(entry, slot=0)], threads, edits, last=last)

    def branch(
        self,
        cells: PrivateCells,
        branches: Sequence[Sequence[BatchEntry]],
        threads: int,
        edits: Sequence[Edit],
        first: str,
    ) -> Floats:
        """The logits after each branch: entries in a slot of their own, which go on from a prefix of `cells`."""
        self._bring_in(cells)
        logits: dict[int, Floats] = {}  # by slot
        try:
            for opening, *_ in branches:
                self._context.copy(0, opening.slot, opening.position)
            for step in zip_longest(*branches):
                entries = [entry for entry in step if entry]
                tokens = [entry for entry in entries if isinstance(entry.span, Tokens)]
                alone = [[entry] for entry in entries if isinstance(entry.span, Rows)]  # as the decoder runs them
                for batch in filter(None, [tokens, *alone]):
                    ended = [entry.slot for entry in batch if entry.outputs]
                    logits |= dict(zip(ended, self._evaluate(batch, threads, edits, first=first), strict=True))
        finally:
            for opening, *_ in branches:
                self._context.cut(opening.slot, 0)
        return np.stack([logits[opening.slot] for opening, *_ in branches])

    def present(self, points: Collection[str], threads: int) -> set[str]:
        """Those that this model's graph has. A block may lack attention, or have experts for its MLP."""
        found: set[str] = set()
        probes = [TensorEdit(point, partial(lambda point, *_: found.add(point), point)) for point in points]
        cells = PrivateCells()
        self.decode(cells, BatchEntry(0, 0, Tokens((0,)), outputs=1), threads, probes)
        self.forget(cells)
        return found

    def cut(self, cells: PrivateCells, position: int) -> None:
        self._bring_in(cells)
        self._context.cut(0, position)

    def copy(self, cells: PrivateCells) -> PrivateCells:
        return PrivateCells(self._context.save(0) if cells is self._resident else cells.saved)

    def forget(self, cells: PrivateCells) -> None:
        if cells is self._resident:
            self._resident = None

    def _evaluate(self, batch: list[BatchEntry], threads: int, edits: Sequence[Edit], **bounds: str) -> Floats:
        self._context.set_adapters({self._adapters[each.name]: each.scale for each in edits if isinstance(each, Lora)})
        by_point = defaultdict(list)
        for edit in edits:
            if isinstance(edit, TensorEdit):
                by_point[edit.point].append(edit)
        every_row, output_rows = _places(batch, outputs=False), _places(batch, outputs=True)

        def apply(point: str, rows: Floats) -> None:
            places = output_rows if len(rows) < len(every_row.slots) else every_row
            for edit in by_point[point]:
                edit.apply(rows, places)

        # Where the graph has no node for the input, the rows themselves are edited.
        if isinstance(span := batch[0].span, Rows) and self._points and not self._points.input_is_computed:
            apply(self._points.input, values := span.values.copy())
            batch = [replace(batch[0], span=replace(span, values=values))]
        with self._taps.watching({point: partial(apply, point) for point in by_point}, **bounds):
            return np.concatenate(self.decoder.decode(batch, threads))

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
    """A Decoder for one list of edits. Its slots are its own, so no other can reuse their cells."""

    swap = None

    def __init__(self, context: IsolatedContext, edits: Sequence[Edit]) -> None:
        self.vocabulary = context.decoder.vocabulary
        self.capacity = context.decoder.capacity
        self.capabilities = context.decoder.capabilities
        self._context = context
        self._edits = edits
        self._slots: defaultdict[int, PrivateCells] = defaultdict(PrivateCells)

    def decode(self, entries: Sequence[BatchEntry], threads: int) -> list[Floats]:
        return [self._context.decode(self._slots[entry.slot], entry, threads, self._edits) for entry in entries]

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


def _places(batch: Sequence[BatchEntry], *, outputs: bool) -> Places:
    """Of all the batch's rows, or of those whose outputs are wanted, which are all that the last block keeps."""
    counts = [entry.outputs if outputs else len(entry.span) for entry in batch]
    ends = [entry.position + len(entry.span) for entry in batch]
    positions = [np.arange(end - count, end) for end, count in zip(ends, counts, strict=True)]
    return Places(np.repeat([entry.slot for entry in batch], counts), np.concatenate(positions))
