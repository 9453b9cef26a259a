"""Pictures to rows: each distinct tile of a visitor is encoded once, and a job pauses between tiles."""

import hashlib
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from engines.protocol.heartbeat import heartbeat
from engines.types.events import Progress
from engines.types.messages import Picture, Rows, Span, Tokens
from engines.worker.generation.prompt.builder import PromptPart

PATCHES_PER_ROW = 16  # at most, in the projectors that llama.cpp runs

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Tile:
    """One pass of the image encoder that has yet to run. Its pixels are cut only once the prompt is known to fit."""

    rows: int
    cut: Callable[[], Pixels]
    chunk: int  # which of the projector's chunks of those pixels
    encode: Callable[[Pixels, int, int], Rows]  # from the pixels, the chunk and a number of threads

    def __len__(self) -> int:
        return self.rows

    @cached_property
    def key(self) -> Hashable:
        """Equal for tiles that would give equal rows."""
        pixels = np.ascontiguousarray(self.cut())
        return pixels.shape, hashlib.sha256(pixels.data).digest(), self.chunk


Layout = list[Tokens | Tile]


class TileEncoder:
    """Turns the pictures of a prompt into rows, through a cache of each visitor's encoded tiles."""

    def __init__(self, lay_out: Callable[[Picture], Layout], cache_bytes: int, weight_share: float = 1) -> None:
        """`weight_share` is the image encoder's part of the model's bytes."""
        self._cells_per_row = PATCHES_PER_ROW * weight_share
        self._lay_out = lay_out
        self._layouts: WeakKeyDictionary[Picture, Layout] = WeakKeyDictionary()
        self._cache: LRUCache[Hashable, Rows] = LRUCache(cache_bytes, lambda rows: rows.values.nbytes)

    def size(self, picture: Picture) -> int:
        return sum(map(len, self._layout(picture)))

    def expand(
        self, parts: Sequence[PromptPart], visitor: str, threads: Callable[[], int]
    ) -> Generator[object, None, tuple[list[Span], int]]:
        """The spans, with pictures replaced, and the number of tiles that were not in the cache."""
        items = [item for part in parts for item in (self._layout(part) if isinstance(part, Picture) else [part])]
        tiles = {(visitor, item.key): item for item in items if isinstance(item, Tile)}
        rows = {key: self._cache[key] for key in tiles if key in self._cache}
        missing = [(key, tile) for key, tile in tiles.items() if key not in rows]
        encoded = 0
        for number, (key, tile) in enumerate(missing):
            if number:
                yield None
            yield Progress(f"Looking at tile {number + 1} of {len(missing)}", number / len(missing))
            # Another job, such as the one begun at upload, may have got there during a pause.
            if key in self._cache:
                rows[key] = self._cache[key]
                continue
            with heartbeat.forward_pass(self._cells_per_row * tile.rows):
                rows[key] = tile.encode(tile.cut(), tile.chunk, threads())
            encoded += 1
            if rows[key].values.nbytes <= self._cache.maxsize:
                self._cache[key] = rows[key]
        return [rows[visitor, item.key] if isinstance(item, Tile) else item for item in items], encoded

    def _layout(self, picture: Picture) -> Layout:
        if picture not in self._layouts:
            self._layouts[picture] = self._lay_out(picture)
        return self._layouts[picture]
