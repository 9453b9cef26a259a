"""Keeping idle conversations out of the KV pool.

On a CPU, attention as plain matrix products decodes a third faster than flash attention after a thousand tokens.
But it reads every cell in the pool, whoever owns it. So only running sequences stay there.
"""

from collections.abc import Collection
from typing import Any

from native.llama.context import LlamaContext


class KvSwap:
    def __init__(self, context: LlamaContext) -> None:
        self._context = context
        self._pooled: set[int] = set()
        self._running: set[int] = set()
        self._swapped: dict[int, Any] = {}

    def keep_only(self, slots: Collection[int]) -> None:
        """Call before each step. Cells that lie among others' are slow to move, so that waits for a newcomer."""
        if not slots or not self._running.issuperset(slots):
            for slot in self._pooled.difference(slots):
                self._swapped[slot] = self._context.swap_out(slot)
            self._pooled.intersection_update(slots)
            for slot in slots:
                self._fetch(slot)
        self._running = set(slots)

    def cut(self, slot: int, position: int) -> None:
        if position:
            self._fetch(slot)
        else:
            self._swapped.pop(slot, None)
            self._pooled.discard(slot)
            self._running.discard(slot)
        self._context.cut(slot, position)

    def copy(self, source: int, target: int, position: int) -> None:
        if source in self._swapped:
            self._context.swap_in(target, self._swapped[source])
            self._context.cut(target, position)
        else:
            self._context.copy(source, target, position)
        self._pooled.add(target)

    def _fetch(self, slot: int) -> None:
        if slot in self._swapped:
            self._context.swap_in(slot, self._swapped.pop(slot))
        self._pooled.add(slot)
