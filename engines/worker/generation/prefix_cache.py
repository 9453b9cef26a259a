"""Which slot of the model's memory holds which prefix."""

from dataclasses import dataclass

from engines.worker.generation.decoder import Capacity, Memory
from engines.worker.generation.prompt.cells import Prompt


@dataclass(eq=False)
class Slot:
    number: int
    prompt: Prompt
    length: int = 0  # cells of `prompt` that the memory holds
    busy: bool = False


class PrefixCache:
    def __init__(self, memory: Memory, capacity: Capacity) -> None:
        self._memory = memory
        self._can_cut = capacity.can_cut
        self.slots = [Slot(number, Prompt(())) for number in range(capacity.slots)]  # least recently used first

    def claim(self, prompt: Prompt, *, reuse: bool = True) -> Slot:
        """A slot that holds as much of `prompt` as any slot did."""
        # The last cell is always evaluated again, since its logits are not kept.
        most = prompt.boundary(len(prompt) - 1) if reuse else 0
        matches = ((self._shared(slot, prompt, most), slot) for slot in self.slots)
        shared, source = max(matches, key=lambda match: (match[0], not match[1].busy, -match[1].length))
        # Cutting into another conversation would cost its owner a whole prefill; a short tail is no loss.
        if shared and not source.busy and source.length - shared <= shared // 4:
            slot = source
        else:
            slot = min((slot for slot in self.slots if not slot.busy), key=lambda slot: slot.length > 0)
        if slot is source:
            self.cut(slot, shared)
        else:
            self.cut(slot, 0)
            if shared:
                self._memory.copy(source.number, slot.number, prompt.position(shared))
        slot.prompt, slot.length, slot.busy = prompt, shared, True
        return slot

    def release(self, slot: Slot) -> None:
        """What the slot holds stays, for as long as there is room."""
        slot.busy = False
        self.slots.remove(slot)
        self.slots.append(slot)

    def cut(self, slot: Slot, length: int) -> None:
        if length < slot.length:
            self._memory.cut(slot.number, slot.prompt.position(length))
        slot.length = length

    def shrink_to(self, cells: int) -> None:
        """Empty idle slots, least recently used first, until they hold at most `cells`."""
        idle = [slot for slot in self.slots if not slot.busy]
        excess = sum(slot.length for slot in idle) - cells
        for slot in idle:
            if excess <= 0:
                return
            excess -= slot.length
            self.cut(slot, 0)

    def _shared(self, slot: Slot, prompt: Prompt, most: int) -> int:
        limit = min(slot.length, most)
        pairs = zip(range(limit), slot.prompt.keys, prompt.keys, strict=False)
        shared = prompt.boundary(next((cell for cell, ours, theirs in pairs if ours != theirs), limit))
        return shared if self._can_cut or shared == slot.length else 0
