"""The one account of the KV pool: which slot holds which prefix, and whether its cells are in the pool."""

import sys
from dataclasses import dataclass, field

from engines.worker.generation.decoder import Capacity, KvPool, KvSwap
from engines.worker.generation.prompt.cells import Cells

CUT_MARGIN = 64  # cells freed beyond the need, so that the answers do not cut an idle slot at every step


@dataclass(frozen=True)
class Author:
    """Whose a text is. Were a cached prefix served to anyone else, its length would tell them what it holds."""

    visitor: str = ""
    public_cells: int = 0  # at its start, the template and system prompt of the server's owner, which anyone may reuse
    adapter: int = 0  # the handle of the one that its cells are computed with, if any


@dataclass(eq=False)
class Slot:
    """A place in the model's memory for one sequence. It keeps its cells after that sequence has ended."""

    number: int
    keys: list[int] = field(default_factory=list)  # of the cells that it holds
    author: Author = field(default_factory=Author)
    busy: bool = False
    swapped: object | None = None  # its cells, while they are out of the pool

    def __len__(self) -> int:
        return len(self.keys)


class PrefixCache:
    """Hands out slots, each already holding as much of its prompt as its author may take from any slot."""

    def __init__(self, pool: KvPool, capacity: Capacity) -> None:
        self._pool = pool
        self._swap: KvSwap | None = pool.swap
        self._capacity = capacity
        self.slots = [Slot(number) for number in range(capacity.slots)]  # least recently used first

    def claim(self, prompt: Cells, author: Author, reusable: int = sys.maxsize) -> Slot:
        """No more than the first `reusable` cells come from the cache."""
        # The last cell is always evaluated again, since its logits are not kept.
        most = prompt.boundary(min(reusable, len(prompt) - 1))
        matches = {slot: self._shared(slot, prompt, min(most, _open_to(author, slot))) for slot in self.slots}

        def is_own(slot: Slot) -> bool:
            return not slot.busy and slot.author.visitor == author.visitor

        source = max(matches, key=lambda slot: (matches[slot], is_own(slot), not slot.busy, -len(slot)))
        shared = matches[source]
        # Cutting into another conversation would cost its owner a whole prefill; a short tail is no loss.
        takes_over = shared and is_own(source) and len(source) - shared <= shared // 4
        slot = source if takes_over else self._least_valuable()
        slot.busy = True
        slot.author = author
        if not shared or slot is not source:
            self._empty(slot)
        if shared:
            self._fill(slot, source, shared, prompt.position(shared))
        return slot

    def release(self, slot: Slot) -> None:
        """What the slot holds stays, for as long as there is room."""
        slot.busy = False
        self.slots.remove(slot)
        self.slots.append(slot)

    def checkpoint(self, source: Slot, position: int) -> None:
        """Keep what a running slot holds now, in an idle one. It replaces an earlier turn of the same conversation."""

        def is_superseded(slot: Slot) -> bool:
            half = len(slot) // 2
            return half > 0 and slot.author == source.author and slot.keys[:half] == source.keys[:half]

        if idle := self._idle():
            slot = next(filter(is_superseded, idle), self._least_valuable())
            self._empty(slot)
            self._fill(slot, source, len(source), position)
            slot.author = source.author
            self.release(slot)

    def record(self, slot: Slot, cells: Cells, evaluated: int, kept: int) -> None:
        """The pool now holds `evaluated` cells for the slot, of which the first `kept` are those of `cells`."""
        slot.keys += cells.keys[len(slot) : kept]
        if kept < evaluated:
            self._pool.cut(slot.number, cells.position(kept))

    def cut(self, slot: Slot, length: int) -> None:
        """Keep the first `length` cells of a slot that is in the pool and holds only tokens."""
        if length < len(slot):
            self._pool.cut(slot.number, length)
            del slot.keys[length:]

    def shrink_to(self, cells: int) -> None:
        """Cut back idle slots, least recently used first, until they hold at most `cells`, in the pool or out."""
        idle = self._idle()
        excess = sum(map(len, idle)) - cells
        for slot in idle:
            if excess <= 0:
                return
            kept = len(slot) - excess - CUT_MARGIN
            excess -= len(slot)
            # A long prompt that made way for a short one then loses little more than the short one needs.
            if kept > 0 and slot.swapped is None and self.can_cut(len(slot)) and min(slot.keys) >= 0:
                self.cut(slot, kept)
            else:
                self._empty(slot)

    def can_cut(self, length: int) -> bool:
        """Whether a slot of so many cells can be cut back."""
        window = self._capacity.sliding_window
        return self._capacity.can_cut and (not window or length < window)

    def swap_out_idle(self) -> None:
        if not self._swap:
            return
        for slot in self._idle():
            if slot.keys and slot.swapped is None:
                slot.swapped = self._swap.swap_out(slot.number)

    def _fill(self, slot: Slot, source: Slot, length: int, position: int) -> None:
        """Give `slot`, which is empty or is `source` itself, the first `length` cells of `source`."""
        if self._swap and source.swapped is not None:
            self.swap_out_idle()
            self._swap.swap_in(slot.number, source.swapped)
            slot.swapped = None
        elif slot is not source:
            self._pool.copy(source.number, slot.number, position)
            slot.keys = source.keys[:length]
            return
        if length < len(source):
            self._pool.cut(slot.number, position)
        slot.keys = source.keys[:length]

    def _empty(self, slot: Slot) -> None:
        if slot.keys and slot.swapped is None:
            self._pool.cut(slot.number, 0)
        slot.keys = []
        slot.swapped = None

    def _idle(self) -> list[Slot]:
        return [slot for slot in self.slots if not slot.busy]

    def _least_valuable(self) -> Slot:
        """An empty slot, or else the least recently used."""
        return min(self._idle(), key=lambda slot: bool(slot.keys))

    def _shared(self, slot: Slot, prompt: Cells, most: int) -> int:
        """How many of the prompt's first cells could be taken from this slot."""
        if slot.swapped is not None and not self._can_swap_in(slot):
            return 0
        limit = min(len(slot), most)
        pairs = zip(range(limit), slot.keys, prompt.keys, strict=False)
        shared = prompt.boundary(next((cell for cell, ours, theirs in pairs if ours != theirs), limit))
        return shared if self.can_cut(len(slot)) or shared == len(slot) else 0

    def _can_swap_in(self, slot: Slot) -> bool:
        """A slot comes back whole before it can be cut, so all of it must fit beside the running ones."""
        running = sum(len(other) for other in self.slots if other.busy)
        return running + len(slot) <= self._capacity.cells


def _open_to(author: Author, slot: Slot) -> int:
    """How many of the slot's first cells the author may take."""
    if slot.author.adapter != author.adapter:
        return 0
    if slot.author.visitor == author.visitor:
        return len(slot)
    return min(slot.author.public_cells, author.public_cells)
